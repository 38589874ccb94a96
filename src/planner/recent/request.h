/*
 * request.h
 *	  What the files of this folder work out about one query level.
 */
#ifndef SESSIONWIN_REQUEST_H
#define SESSIONWIN_REQUEST_H

#include "nodes/pathnodes.h"

#include "batch/vector.h"
#include "nodes/recent/reasons.h"
#include "nodes/recent/recent_plan.h"
#include "planner/recent/time_column.h"

typedef struct Request
{
	PlannerInfo *root;
	PathTarget *target; /* the columns of the rows, among which is the time */
	List *calls;		/* session(), or all of the level's window functions */
	Expr *time;			/* their argument */
	Expr *column;		/* what that is converted from; NULL if it is no column */
	Oid bound_type;
	double all_rows;
	int64 likely_gap;
	List *gap_columns;	/* columns of joined tables, for READ_GAPS */
	List *column_units; /* their part of the plan's gap_units */
	List *conditions;	/* the parent's that gave bounds, in this level's terms */
	List *key_quals;	/* for READ_KEY */
	RecentPlan plan;

	/* The level's paths over all rows, set aside while it gets those over few. */
	RelOptInfo *rel;
	List *full_paths;
	List *full_partial_paths;
	Path *full;				/* the cheapest */
	bool is_serial_if_wide; /* is that a Gather only because it filters? */

	/* If the period comes from a join in the parent query */
	Relids outer_rels;
	List *
		equalities; /* OpExprs: the scan's column or a bound of it, and an outer value */
	List *join_quals; /* those on keys, as conditions of the reads */
	List *row_hashes; /* of their sides, for nodes/recent/buckets.c */
	List *outer_hashes;
	Path *joined;
} Request;

/* A planned subquery. */
typedef struct Read
{
	PlannerInfo *root;
	Path *path;
	List *params; /* the ids of those that SessionRecent sets */
} Read;

/* demand.c */
extern Expr *output_of(const Request *request, const Var *column);
extern FullRead find_demand(Request *request);

/* equalities.c */
extern bool fix_key_by_join(Request *request, Expr *key, Oid equality);
extern void hash_equalities(Request *request);

/* gaps.c */
extern bool is_fixed_for_scan(Node *node);
extern bool has_params(Node *node, ParamKind kind);
extern bool bound_gap(Request *request, Expr *gap);

/* time_column.c */
extern Expr *without_widening(Expr *expression);
extern Period known_times(const Request *request);
extern Var *time_var(const Request *request);
extern int partitions_by_time(const Request *request);

/* reads.c */
extern FullRead check_rereadable(const Request *request);
extern List *between(const Request *request, Expr *from, Expr *to);
extern List *during(const Request *request, Period span);
extern Read *plan_rows(const Request *request, List *quals);
extern Read *plan_edge(const Request *request, List *quals);
extern Read *plan_gaps(const Request *request, Expr *column);
extern SubPlan *finish_read(const Request *request, const Read *read, ReadKind kind);

/* estimate.c */
extern int64 guess_gap(const Request *request);
extern bool reads_may_pay(const Request *request, List *keys);
extern Period choose_reach(Request *request);
extern bool estimate_reads(Request *request, List *reads, Path *path);

/* prices.c */
extern bool reads_whole_tables(const Request *request, const Read *read);
extern bool may_read_whole_keys(const Request *request, const Read *period,
								const Read *key);
extern bool full_read_is_short(const Request *request);
extern void set_prices(Request *request, List *reads);

/* choice.c */
extern void choose_full_path(Request *request, RelOptInfo *rel);
extern void set_full_paths_aside(Request *request, RelOptInfo *rel);

/* A column's position in a target, whatever its relabelings, or NO_COLUMN. */
static inline int
column_in(const PathTarget *target, Expr *expression)
{
	ListCell *cell;

	foreach (cell, target->exprs)
		if (equal(strip_relabeling(lfirst(cell)), strip_relabeling(expression)))
			return foreach_current_index(cell);
	return NO_COLUMN;
}

#endif /* SESSIONWIN_REQUEST_H */
