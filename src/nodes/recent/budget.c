/*
 * budget.c
 *	  When SessionRecent gives up, so that SessionChoice reads all rows instead.
 *
 * The planner cannot see a period that comes from a parameter, a single key that is
 * never silent, or a key that has no rows.  So each read is priced before it is run,
 * from its share of the history.  Only speed depends on these estimates.
 */
#include "postgres.h"

#include "utils/float.h"

#include "nodes/recent/budget.h"

/* The cost of READ_PERIOD. */
double
budget_cost(const Budget *budget, Period span)
{
	double share = period_share(budget->history, span);

	return Max(budget->per_read, budget->per_history * share) +
		   budget->all_rows * share;
}

/* One full read would serve all the scans of a join, so they share a budget. */
void
budget_begin_scan(const Budget *budget, Spending *spent)
{
	double debt = spent->periods + spent->searching + spent->rows +
				  budget->per_restart - budget->per_rescan;

	*spent = (Spending){0};
	if (budget->join_allowance > 0)
		spent->periods =
			debt > budget->join_allowance ? get_float8_infinity() : Max(debt, 0);
}

/* May a span be read, whose cost has been added?  Most periods need a round on each side. */
bool
budget_allows(const Budget *budget, const Spending *spent, Period span)
{
	return !budget->limited ||
		   (span.from >= budget->reach.from && span.to <= budget->reach.to &&
			spent->periods <= 1 && spent->rows <= 1 &&
			spent->searching <= budget->allowance + SIDES * budget->per_read);
}

/* How long a span READ_PERIOD can read at this cost. */
int64
budget_length(const Budget *budget, double cost)
{
	if (!budget->limited || budget->history.empty || budget->per_history <= cost)
		return PG_INT64_MAX;
	return ticks_from_double(period_length(budget->history) * cost /
							 budget->per_history);
}

/* The times among which the first or the last row may be sought. */
Period
budget_search_span(const Budget *budget, Side inward)
{
	Period span = budget->reach;
	int64 length = budget_length(budget, budget->allowance);

	if (length == PG_INT64_MAX)
		return span;
	if (inward == LATER)
		span.to = Min(span.to, clamp_ticks((int128) budget->history.from + length));
	else
		span.from = Max(span.from, clamp_ticks((int128) budget->history.to - length));
	return span;
}
