/*
 * widening.c
 *	  Which rows SessionRecent reads and returns, and why those are enough.
 *
 * Let "gap" be the longest that any row has.  A "stretch" is a series of one key's rows,
 * each less than a gap from the next, with a silence of a gap or more on either side.
 * No rule remembers anything across such a silence, so a stretch has the same sessions
 * by itself as in the whole table.  The node returns whole stretches, in no order, and
 * among them all that hold a wanted session.  So every session that the nodes above
 * find is a true one, and the query's own conditions and LIMIT choose among them.
 *
 * For a period, it first keeps all rows of period_events().  Then it widens each side
 * in rounds.  A round reads the next span of time, sorts it outward, and keeps the rows
 * that continue a stretch.  A side is done when no key is open there.
 *
 * For a limit, it starts at the first or the last time and has only one side.  Its
 * rounds keep all rows until enough stretches are complete, that is, lie a gap inside
 * what was read.  Each has a session, and a session with no row in what was read both
 * starts and ends further on than all of those.  Then it widens as above.
 *
 * No row is returned before all are found.  So if the node gives up, no part of a
 * session has reached an aggregate or a condition.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/typcache.h"

#include "nodes/recent/recent_node.h"

/* Each round reads this many times as long a span as the one before. */
#define GROWTH 4

/* The first round after a period reads two gaps, or this part of the period if longer. */
#define FIRST_STEP_DIVISOR 16

/* A round that costs more than this, of a full read, is worth sampling for. */
#define SAMPLING_COST 0.002

/* Everything up to this position has been read. */
static void
advance(Frontier *frontier, int64 position)
{
	frontier->done = position == PG_INT64_MAX;
	frontier->unread = position + !frontier->done;
}

/* Ask the budget, and note the span for EXPLAIN. */
static bool
may_read(RecentNode *node, Period span)
{
	if (!budget_allows(&node->plan.budget, &node->spent, span))
		return false;
	node->extent = (Period){Min(node->extent.from, span.from),
							Max(node->extent.to, span.to), false};
	return true;
}

/* A RowReceiver. */
static void
keep_row(RecentNode *node, int64 time)
{
	tuplestore_puttupleslot(node->found, node->row);
}

/* A RowReceiver that also opens the row's key, at any side that it is near. */
static void
keep_period_row(RecentNode *node, int64 time)
{
	keep_row(node, time);

	/* The rows of a single key's period could not be priced in advance. */
	if (node->plan.budget.all_rows == 0 && node->plan.budget.join_allowance > 0)
		node->spent.rows += node->plan.budget.per_row;
	for (Side side = 0; side < SIDES; side++)
	{
		const Frontier *frontier = &node->frontiers[side];
		int64 position = position_on(side, time);

		if (!frontier->done && within_gap(position, frontier->unread, node->gap))
			edges_reach(&node->edges, edges_find(&node->edges, node->row, true), side,
						position);
	}
}

/* A RowReceiver that adds to the round the rows that may be kept. */
static void
collect_row(RecentNode *node, int64 time)
{
	const EdgeKey *key;

	node->outermost = Min(node->outermost, position_on(node->side, time));
	if (--node->room < 0)
		return;
	key = edges_find(&node->edges, node->row, node->searching);
	if (node->probe != NULL ? key == node->probe
							: node->searching || (key != NULL && key->open[node->side]))
		tuplesort_puttupleslot(node->sort, node->row);
}

/* Collect the rows of all keys with READ_PERIOD, or else those of each open key. */
static bool
collect_rows(RecentNode *node, ReadKind kind, Period span)
{
	ListCell *cell;

	node->probe = NULL;
	if (kind == READ_PERIOD)
		return read_rows(node, kind, span, collect_row);
	foreach (cell, node->edges.open[node->side])
	{
		node->probe = lfirst(cell);
		edges_set_params(&node->edges, node->probe,
						 node->node.css.ss.ps.state->es_param_exec_vals);
		if (!read_rows(node, kind, span, collect_row))
			return false;
	}
	return true;
}

/* Is this row of the round, which come in order, to be kept? */
static bool
take_row(RecentNode *node, TupleTableSlot *row)
{
	Side side = node->side;
	EdgeKey *key = edges_find(&node->edges, row, false);
	bool isnull;
	Datum time = slot_getattr(row, node->plan.time_column + 1, &isnull);
	int64 position = position_on(side, unchecked_ticks(node->plan.kind, time));

	if (!key->open[side] || !within_gap(key->reach[side], position, node->gap))
	{
		if (!node->searching)
			return false;
		node->stretches++;
	}
	edges_reach(&node->edges, key, side, position);
	return true;
}

static void
keep_sorted_rows(RecentNode *node)
{
	tuplesort_performsort(node->sort);
	while (tuplesort_gettupleslot(node->sort, true, false, node->stored, NULL))
	{
		CHECK_FOR_INTERRUPTS();
		ResetExprContext(node->node.css.ss.ps.ps_ExprContext);
		if (take_row(node, node->stored))
			tuplestore_puttupleslot(node->found, node->stored);
		node->spent.rows += node->plan.budget.per_row;
	}
}

static Tuplesortstate *
begin_sort(const RecentNode *node)
{
	TypeCacheEntry *type =
		lookup_type_cache(node->plan.kind == TIME_DATE ? DATEOID : INT8OID,
						  TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);

	return tuplesort_begin_heap(node->row->tts_tupleDescriptor, 1,
								&(AttrNumber){node->plan.time_column + 1},
								node->side == LATER ? &type->lt_opr : &type->gt_opr,
								&(Oid){InvalidOid}, &(bool){false}, work_mem, NULL, 0);
}

/* A read's cost as a part of READ_PERIOD's.  sample_ahead() prices READ_WHOLE_KEY. */
static double
relative_cost(const RecentNode *node, ReadKind kind)
{
	if (kind == READ_KEY)
		return node->plan.budget.per_key * list_length(node->edges.open[node->side]);
	return kind == READ_PERIOD ? 1 : 0;
}

static double
round_cost(const RecentNode *node, ReadKind kind, int64 last)
{
	Period span = span_on(node->side, node->frontiers[node->side].unread, last);

	return budget_cost(&node->plan.budget, span) * relative_cost(node, kind);
}

/*
 * Read node->side as far as the position "last", or return false to give up.  If that
 * has more than "room" rows, keep none, and only move the frontier to the first.
 */
static bool
read_round(RecentNode *node, ReadKind kind, int64 last, int64 room)
{
	Frontier *frontier = &node->frontiers[node->side];
	Period span = span_on(node->side, frontier->unread, last);
	bool complete;

	node->spent.searching += round_cost(node, kind, last);
	if (!may_read(node, span))
		return false;
	node->rounds++;
	node->sort = begin_sort(node);
	node->room = room;
	node->outermost = last;
	complete = collect_rows(node, kind, span);

	if (node->room < 0)
		frontier->unread = node->outermost;
	else if (complete)
	{
		keep_sorted_rows(node);
		advance(frontier, last);
		frontier->step = clamp_ticks((int128) frontier->step * GROWTH);
	}
	ExecClearTuple(node->stored);
	tuplesort_end(node->sort);
	return complete;
}

/* The next round's last position.  It uses up the subplans' reach before it passes that. */
static int64
end_of_round(const RecentNode *node, Side side)
{
	const Frontier *frontier = &node->frontiers[side];
	Period reach = node->plan.budget.reach;
	int64 limit = position_on(side, side == LATER ? reach.to : reach.from);
	int64 last = clamp_ticks((int128) frontier->unread + frontier->step - 1);

	return frontier->unread <= limit ? Min(last, limit) : last;
}

/* Choose how to read on from the frontier, and do so, or return false to give up. */
static bool
next_round(RecentNode *node)
{
	Frontier *frontier = &node->frontiers[node->side];
	int64 last = end_of_round(node, node->side);
	bool by_key = !node->searching &&
				  list_length(node->edges.open[node->side]) <= node->plan.few_keys &&
				  edges_allow_probes(&node->edges, node->side);
	ReadKind kind = by_key ? READ_KEY : READ_PERIOD;
	Outlook outlook = OUTLOOK_ENDS;

	if (!node->searching && !frontier->sampled &&
		round_cost(node, kind, last) > SAMPLING_COST)
	{
		outlook = sample_ahead(node);
		frontier->sampled = outlook != OUTLOOK_MIXED;
	}
	if (outlook == OUTLOOK_WHOLE_KEYS)
		return read_round(node, READ_WHOLE_KEY, PG_INT64_MAX, PG_INT64_MAX);
	return outlook != OUTLOOK_ENDLESS && read_round(node, kind, last, PG_INT64_MAX);
}

/* Read on until no key is open on a side, and enough stretches are complete. */
static bool
widen(RecentNode *node, Side side)
{
	Frontier *frontier = &node->frontiers[side];

	node->side = side;
	while (!frontier->done)
	{
		int open;

		edges_close(&node->edges, side, frontier->unread, node->gap);
		open = list_length(node->edges.open[side]);
		node->searching = node->wanted > 0 && node->stretches - open < node->wanted;
		if (!node->searching && open == 0)
			break;
		if (!next_round(node))
			return false;
	}
	return true;
}

static bool
find_period(RecentNode *node)
{
	const Budget *budget = &node->plan.budget;
	Period period = period_events(read_period(node), node->gap);

	/* A period may be endless, so take only its part of the history. */
	double share = period_share(budget->history, period);
	double length = share * period_length(budget->history);

	if (period.empty)
		return true;
	node->is_wide = share > WIDE_SHARE;
	node->spent.periods += budget_cost(budget, period);
	if (!may_read(node, period))
		return false;

	node->frontiers[EARLIER] = node->frontiers[LATER] =
		(Frontier){.step = ticks_from_double(
					   Max(2.0 * (double) node->gap, length / FIRST_STEP_DIVISOR))};
	advance(&node->frontiers[EARLIER], position_on(EARLIER, period.from));
	advance(&node->frontiers[LATER], position_on(LATER, period.to));
	return read_rows(node, READ_PERIOD, period, keep_period_row) &&
		   widen(node, EARLIER) && widen(node, LATER);
}

/* Move the frontier to the outermost row, which an index finds. */
static bool
skip_to_edge(RecentNode *node, Frontier *frontier)
{
	Period span = budget_search_span(&node->plan.budget, node->side);
	int64 time;

	Assert(node->side == LATER ? span.from == PG_INT64_MIN : span.to == PG_INT64_MAX);
	if (read_edge(node, span, &time))
	{
		frontier->unread = position_on(node->side, time);
		return true;
	}
	frontier->done = true;
	return period_is_all_time(span);
}

/*
 * Without such an index, finding the edge costs as much as a round.  So the first round
 * takes all from the end of time to the plan's hint, unless the hint proves stale.
 */
static bool
find_limit(RecentNode *node)
{
	const RecentPlan *plan = &node->plan;
	Frontier *frontier = &node->frontiers[plan->inward];

	node->side = plan->inward;
	node->searching = true;
	*frontier =
		(Frontier){.unread = PG_INT64_MIN,
				   .step = clamp_ticks(Max((int128) node->gap * 2, plan->first_step))};
	if (list_nth(node->reads, READ_EDGE) != NULL
			? !skip_to_edge(node, frontier)
			: !read_round(node, READ_PERIOD, position_on(plan->inward, plan->edge_hint),
						  plan->first_rows))
		return false;

	/* Their NULL sessions may sort first. */
	return read_rows(node, READ_UNTIMED, ALL_TIME, keep_row) &&
		   widen(node, plan->inward);
}

/* Fill node->found, or return false if that takes too long or too much memory. */
bool
find_recent_rows(RecentNode *node)
{
	if (node->gaps_fail)
		return false;
	budget_begin_scan(&node->plan.budget, &node->spent);
	node->stretches = 0;
	node->wanted = read_limit(node);
	node->gap = read_longest_gap(node);
	node->longest_gap = Max(node->longest_gap, node->gap);
	if (node->limits != NIL ? find_limit(node) : find_period(node))
		return true;
	node->search_failed |= node->spent.periods <= 1 && !edges_overflow(&node->edges);

	/* SessionChoice asks again only when a new full read would be needed. */
	node->spent = (Spending){0};
	return false;
}
