/*
 * estimate.c
 *	  The cost of SessionRecent.
 *
 * Its subplans' own costs are for a span of unknown times: the server takes that for
 * half a percent of the rows, in every partition.  So where we can guess the times, we
 * plan the read once more with those as constants, only to see what it costs.
 */
#include "postgres.h"

#include "catalog/pg_statistic.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "nodes/recent/edges.h"
#include "nodes/recent/trial.h"
#include "planner/recent/request.h"

/* Guesses: the sessions that an unknown LIMIT wants, and the rows read for each. */
#define UNKNOWN_LIMIT 100
#define ROWS_PER_SESSION 100

/* Guesses: the rounds of widening, and the keys that are open in each. */
#define ROUNDS 2
#define OPEN_KEYS 10

/* A first round with this many times the expected rows shows that statistics are stale. */
#define STALE_FACTOR 8

/* Of a table with many partitions, the subplans have only those near the expected span. */
#define MANY_PARTITIONS 100
#define NEAR_PARTITIONS 16

/* For one key's first or last sessions, fewer will do: those within so many gaps, or one. */
#define NEAR_GAPS 1000

/* What a key takes in the node's table beside its values: an entry, a tuple and its edges. */
#define KEY_OVERHEAD 96

static bool
estimate_value(const Request *request, Node *expression, NullableDatum *value)
{
	Const *known = (Const *) estimate_expression_value(request->root, expression);

	if (!IsA(known, Const))
		return false;
	*value = (NullableDatum){known->constvalue, known->constisnull};
	return true;
}

/* The longest of a gap and those that ANALYZE saw in a column. */
static int64
longest_known_gap(const Request *request, Node *gaps, GapUnit unit, int64 gap)
{
	static const int kinds[] = {STATISTIC_KIND_MCV, STATISTIC_KIND_HISTOGRAM};
	VariableStatData column;
	AttStatsSlot slot;

	examine_variable(request->root, gaps, 0, &column);
	for (Size k = 0; HeapTupleIsValid(column.statsTuple) && k < lengthof(kinds); k++)
	{
		if (!get_attstatsslot(&slot, column.statsTuple, kinds[k], InvalidOid,
							  ATTSTATSSLOT_VALUES))
			continue;
		for (int i = 0; i < slot.nvalues; i++)
			gap = longer_gap(gap, unit, (NullableDatum){slot.values[i], false});
		free_attstatsslot(&slot);
	}
	ReleaseVariableStats(column);
	return gap;
}

int64
guess_gap(const Request *request)
{
	bool safe = all_evaluate_without_error(request->plan.doubtful_gaps,
										   request->root->glob->boundParams);
	NullableDatum value;
	int64 gap = 1;
	ListCell *cell;

	foreach (cell, request->plan.gaps)
		if ((safe || IsA(lfirst(cell), Const)) &&
			estimate_value(request, lfirst(cell), &value))
			gap = longer_gap(
				gap, gap_unit(request->plan.gap_units, foreach_current_index(cell)),
				value);
	foreach (cell, request->gap_columns)
		gap = longest_known_gap(
			request, lfirst(cell),
			gap_unit(request->column_units, foreach_current_index(cell)), gap);
	return gap;
}

static bool
guess_period(const Request *request, Period *span)
{
	const RecentPlan *plan = &request->plan;
	NullableDatum value;
	ListCell *cell;

	*span = ALL_TIME;
	foreach (cell, plan->bounds)
	{
		if (!estimate_value(request, lfirst(cell), &value))
			return false;
		narrow_by_bound(span, plan, foreach_current_index(cell), value);
	}
	*span = span->empty ? (Period){0} : period_events(*span, request->likely_gap);
	return true;
}

/* The span that a limit needs if rows are spread evenly.  Sets the plan's hints. */
static bool
guess_limit(Request *request, Period *span)
{
	RecentPlan *plan = &request->plan;
	Period times = plan->budget.history;
	double rows = 0;
	NullableDatum count;
	ListCell *cell;

	if (times.empty)
		return false;
	foreach (cell, plan->limits)
		rows += ROWS_PER_SESSION *
				(estimate_value(request, lfirst(cell), &count) && !count.isnull
					 ? Max((double) DatumGetInt64(count.value), 0)
					 : UNKNOWN_LIMIT);
	plan->first_rows = ticks_from_double(STALE_FACTOR * rows);
	plan->first_step = ticks_from_double(
		Min(rows / clamp_row_est(request->all_rows), 1) * period_length(times));

	*span = ALL_TIME;
	if (plan->inward == LATER)
		plan->edge_hint = span->to =
			clamp_ticks((int128) times.from + plan->first_step);
	else
		plan->edge_hint = span->from =
			clamp_ticks((int128) times.to - plan->first_step);
	return true;
}

/* The times that the node reads first, if they can be told now. */
static bool
guess_span(Request *request, Period *span)
{
	return request->plan.limits != NIL ? guess_limit(request, span)
									   : guess_period(request, span);
}

/*
 * The times that the subplans are to be able to read.  Each plans every partition that it
 * may need, which with many takes longer than the query.  A side that is near the end of
 * the history stays open, for the rows that will come while the plan is cached.
 */
Period
choose_reach(Request *request)
{
	Period history = request->plan.budget.history;
	int partitions = partitions_by_time(request);
	double width = period_length(history) / partitions;
	double margin = width * NEAR_PARTITIONS;
	bool one_key = request->plan.limits != NIL && request->key_quals == NIL;
	Period reach = ALL_TIME;
	Period span;

	if (!request->plan.budget.limited ||
		partitions <= (one_key ? 1 : MANY_PARTITIONS) || history.empty ||
		!guess_span(request, &span))
		return reach;
	if (one_key)
		margin = Min(margin, Max(width, NEAR_GAPS * (double) request->likely_gap));
	if ((double) span.from - margin > (double) history.from)
		reach.from = ticks_from_double((double) Min(span.from, history.to) - margin);
	if ((double) span.to + margin < (double) history.to)
		reach.to = ticks_from_double((double) Max(span.to, history.from) + margin);
	return reach;
}

static Cost
cost_of(List *reads, int kind)
{
	const Read *read = list_nth(reads, kind);

	return read != NULL ? read->path->total_cost : 0;
}

static double
count_keys(const Request *request, List *keys, double rows)
{
	return estimate_num_groups(
		request->root, get_sortgrouplist_exprs(keys, request->root->processed_tlist),
		clamp_row_est(rows), NULL, NULL);
}

/*
 * Say from statistics alone whether the reads are worth planning, which takes as long
 * as planning the query several times.  "keys" are SortGroupClauses, among which is none
 * that WHERE fixes.
 */
bool
reads_may_pay(const Request *request, List *keys)
{
	Period times = request->plan.budget.history;
	bool one_key = keys == NIL && request->root->parse->jointree->quals != NULL;
	double key_bytes = KEY_OVERHEAD + request->target->width;
	double all_rows = request->all_rows;
	Period span;
	double gap_rows;

	if (times.empty)
		return true;
	if (request->plan.limits == NIL && guess_period(request, &span) &&
		period_share(times, span) > WIDE_SHARE)
		return false;

	/* Keys with an event in every gap, on average, may have sessions that span the table. */
	gap_rows = all_rows * (double) request->likely_gap / period_length(times);
	if (!one_key && gap_rows >= count_keys(request, keys, all_rows))
		return false;

	/* The node holds the keys of about two gaps, and cannot spill them. */
	return count_keys(request, keys, Min(2 * gap_rows, all_rows)) * key_bytes <=
		   get_hash_memory_limit();
}

/*
 * Are the rows that a limit looks for so thinly spread among others that the search is
 * not expected to meet even one session?  A key without rows has the same estimate.
 */
static bool
is_long_shot(const Request *request)
{
	const Budget *budget = &request->plan.budget;

	return request->plan.limits != NIL && budget->per_read == 0 &&
		   budget->per_history * ROWS_PER_SESSION >
			   SEARCH_ALLOWANCE * request->all_rows;
}

/*
 * Set the path's rows and costs, and drop READ_EDGE unless an index makes it cheap.
 * Returns false if the node would give up at once.
 */
bool
estimate_reads(Request *request, List *reads, Path *path)
{
	RecentPlan *plan = &request->plan;
	Path *first = ((Read *) list_nth(reads, READ_PERIOD))->path;
	Cost span_cost = first->total_cost / partitions_by_time(request);
	Cost round_cost = span_cost * Min(OPEN_KEYS / Max(plan->few_keys, 1), 1);
	Period span;

	if (is_long_shot(request))
		plan->budget.allowance = LONG_SHOT_ALLOWANCE;
	inherit_disabled_nodes(path, first);
	if (guess_span(request, &span))
	{
		if (plan->budget.limited && plan->limits == NIL &&
			budget_cost(&plan->budget, span) > 1)
			return false;
		first = plan_rows(request, during(request, span))->path;
		span_cost = first->total_cost;

		/* If an index finds the edge, short rounds are cheap too. */
		if (list_nth(reads, READ_EDGE) != NULL && cost_of(reads, READ_EDGE) < span_cost)
			plan->first_step = 0;
		else
			lfirst(list_nth_cell(reads, READ_EDGE)) = NULL;
	}

	path->rows = clamp_row_est(first->rows);
	path->total_cost =
		span_cost + ROUNDS * Min(round_cost, span_cost) + path->rows * cpu_tuple_cost;
	for (int i = READ_UNTIMED; i < list_length(reads); i++)
		path->total_cost += cost_of(reads, i);
	path->startup_cost = path->total_cost;
	return true;
}
