/*
 * recent_plan.h
 *	  What the planner tells SessionRecent.
 */
#ifndef SESSIONWIN_RECENT_PLAN_H
#define SESSIONWIN_RECENT_PLAN_H

#include "nodes/extensible.h"

#include "nodes/recent/budget.h"
#include "nodes/recent/scale.h"

/* The node's subplans.  The first four return the columns of its scan slot. */
typedef enum ReadKind
{
	READ_PERIOD,	/* the rows between two times */
	READ_KEY,		/* likewise, but for one key; optional */
	READ_WHOLE_KEY, /* a key's rows at all times, if no index has both; optional */
	READ_UNTIMED,	/* with a limit: the rows without a time */
	READ_EDGE,		/* with a limit: the first or the last time between two; optional */
	READ_GAPS		/* this and any further one: a table's column of gaps */
} ReadKind;

#define NO_PARAM (-1)

typedef struct RecentPlan
{
	TimeKind kind;
	Scale scale;
	Budget budget;
	int time_column;
	int from_param; /* the PARAM_EXECs that give a subplan its times */
	int to_param;
	double few_keys; /* READ_KEY is the cheaper for up to so many */

	/* With a limit */
	Side inward;	  /* the way from the first wanted session to the others */
	int64 edge_hint;  /* there is probably a row at this time, or further out */
	int64 first_rows; /* but not more than so many */
	int64 first_step; /* how long a time to read at first, at least */

	/* Like SessionPlan's, these expressions are kept from setrefs.c. */
	List *bounds;
	List *bound_kinds;
	List *limits;		 /* LIMIT, and OFFSET if any; NIL if there are bounds */
	List *gaps;			 /* no row's gap is longer than all of these and of READ_GAPS */
	List *gap_units;	 /* for each of both; see gap_unit() */
	List *doubtful_gaps; /* those of "gaps" that are to be tried first; see trial.c */

	List *key_columns;
	List *key_operators;
	List *key_params;	 /* for READ_KEY; NO_PARAM for a key that it ignores */
	List *reads;		 /* by ReadKind, a SubPlan or NULL */
	List *missing_index; /* for EXPLAIN: Strings, a table and its columns; or NIL */
} RecentPlan;

/* What SessionChoice changes in the full read if the period proves to be wide. */
typedef enum WidePlan
{
	WIDE_UNCHANGED,
	WIDE_UNFILTERED, /* the node under its Gather need not test the period */
	WIDE_SERIAL		 /* and sending all rows would cost more than workers save */
} WidePlan;

extern List *recent_plan_pack(const RecentPlan *plan);
extern void recent_plan_unpack(RecentPlan *plan, List *packed);
extern Node *gap_unit_pack(GapUnit unit);
extern GapUnit gap_unit(List *units, int n);
extern void narrow_by_bound(Period *period, const RecentPlan *plan, int n,
							NullableDatum value);

extern const CustomScanMethods session_choice_methods;
extern const CustomScanMethods session_recent_methods;

#endif /* SESSIONWIN_RECENT_PLAN_H */
