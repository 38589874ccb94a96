/*
 * sampling.c
 *	  Telling early that a key's stretch is too long for the rounds.
 *
 * Statistics cannot tell a key that is never silent from one that is busy in bursts, and
 * the rounds learn it only by spending all their allowance.  But a stretch has a row in
 * every span of one gap that it crosses.  So we read a few such spans, spread over what
 * the rounds can afford.  A key that has no row in one of them ends before it.  One that
 * has a row in all probably goes on.  Only speed depends on the answer.
 */
#include "postgres.h"

#include "nodes/recent/recent_node.h"

#define SAMPLES 6

/* Samples are taken only if they lie at least so many gaps apart. */
#define LEAST_SPACING 8

/* A RowReceiver. */
static void
sample_row(RecentNode *node, int64 time)
{
	EdgeKey *key = edges_find(&node->edges, node->row, false);

	if (key == NULL || !key->open[node->side])
		return;
	node->sampled_rows++;
	if (key->samples == node->samples)
	{
		key->samples++;
		node->persists = true;
	}
}

/*
 * What to do about an open key that had a row in every sample.  READ_WHOLE_KEY must wait
 * until only such keys are open, and their rows, read once for each side, must be few.
 */
static Outlook
outlook_for_endless(const RecentNode *node)
{
	const Budget *budget = &node->plan.budget;
	double rows = (double) node->sampled_rows / SAMPLES *
				  period_length(budget->history) / (double) node->gap;
	ListCell *cell;

	if (list_nth(node->reads, READ_WHOLE_KEY) == NULL)
		return OUTLOOK_ENDLESS;
	foreach (cell, node->edges.open[node->side])
		if (((EdgeKey *) lfirst(cell))->samples < SAMPLES)
			return OUTLOOK_MIXED;
	return edges_allow_probes(&node->edges, node->side) &&
				   SIDES * rows * budget->per_row <= SEARCH_ALLOWANCE
			   ? OUTLOOK_WHOLE_KEYS
			   : OUTLOOK_ENDLESS;
}

/* How far the rounds could follow a single key; PG_INT64_MAX if to the end. */
static int64
affordable_length(const RecentNode *node)
{
	const Budget *budget = &node->plan.budget;
	Period rest = span_on(node->side, node->frontiers[node->side].unread, PG_INT64_MAX);
	double part = list_nth(node->reads, READ_KEY) != NULL ? budget->per_key : 1;

	if (part * budget_cost(budget, rest) <= budget->allowance)
		return PG_INT64_MAX;
	return budget_length(budget, budget->allowance / part);
}

/* Look beyond the frontier of node->side, if an index on the time makes that cheap. */
Outlook
sample_ahead(RecentNode *node)
{
	int64 length = affordable_length(node);
	int64 spacing = length / SAMPLES;
	int64 start = node->frontiers[node->side].unread;
	ListCell *cell;

	if (length == PG_INT64_MAX || node->plan.budget.per_read > 0 ||
		spacing / LEAST_SPACING < node->gap)
		return OUTLOOK_ENDS;
	foreach (cell, node->edges.open[node->side])
		((EdgeKey *) lfirst(cell))->samples = 0;
	node->sampled_rows = 0;
	for (node->samples = 0; node->samples < SAMPLES; node->samples++)
	{
		start = clamp_ticks((int128) start + spacing);
		node->persists = false;
		read_rows(
			node, READ_PERIOD,
			span_on(node->side, start, clamp_ticks((int128) start + node->gap - 1)),
			sample_row);
		if (!node->persists)
			return OUTLOOK_ENDS;
	}
	return outlook_for_endless(node);
}
