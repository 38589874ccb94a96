/*
 * budget.h
 *	  When SessionRecent gives up, so that SessionChoice reads all rows instead.
 */
#ifndef SESSIONWIN_BUDGET_H
#define SESSIONWIN_BUDGET_H

#include "nodes/recent/period.h"

/* What a search may cost.  If it fails, the query is this much slower than a full read. */
#define SEARCH_ALLOWANCE 0.2

/* And what it may cost if nothing suggests that it will succeed. */
#define LONG_SHOT_ALLOWANCE 0.015

/* A period with more of the history than this is "wide": filtering by it saves little. */
#define WIDE_SHARE 0.5

/* What the planner expects work to cost.  The unit is the cost of reading all rows. */
typedef struct Budget
{
	bool limited;
	Period history;		/* the times that statistics know; may be empty */
	Period reach;		/* the subplans find no rows outside this */
	double per_history; /* READ_PERIOD's scans over all of that history */
	double per_read;	/* and the least that they cost, however short the span */
	double all_rows;	/* handling all the rows that those would return */
	double per_row;		/* handling one */
	double per_key;		/* READ_KEY, as a part of READ_PERIOD over the same span */
	double allowance;	/* what a search may cost */

	/* For a join; otherwise zero */
	double per_restart; /* starting the session nodes again */
	double per_rescan;	/* going through the full read's result again instead */
	double
		join_allowance; /* by how much the first may exceed the second, over all scans */
} Budget;

typedef struct Spending
{
	double periods;	  /* for a join, what earlier scans cost beyond per_rescan too */
	double searching; /* the rounds, whose number cannot be foreseen */
	double rows;	  /* those that the rounds found */
} Spending;

extern double budget_cost(const Budget *budget, Period span);
extern void budget_begin_scan(const Budget *budget, Spending *spent);
extern bool budget_allows(const Budget *budget, const Spending *spent, Period span);
extern int64 budget_length(const Budget *budget, double cost);
extern Period budget_search_span(const Budget *budget, Side inward);

#endif /* SESSIONWIN_BUDGET_H */
