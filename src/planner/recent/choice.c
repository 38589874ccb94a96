/*
 * choice.c
 *	  The path for SessionChoice, which has a level's paths over few rows and over all.
 *
 * If the period comes from a join in the parent query, the level's own relations must not
 * get that path, since it works only under a nested loop.  It waits in the Request until
 * the parent makes the paths of its scan, and becomes a parameterized one there.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"
#include "utils/selfuncs.h"

#include "core/column.h"
#include "nodes/recent/buckets.h"
#include "nodes/recent/compat.h"
#include "planner/path.h"
#include "planner/recent/recent.h"
#include "planner/recent/request.h"

/* Starting the session nodes again for a join's next row takes as long as many rows. */
#define RESTART_COST (2000 * cpu_tuple_cost)

/* Planning so many, at about 0.1 ms each, takes about as long as reading a short period. */
#define FEW_PARTITIONS 25

/* As in add_path(). */
#define COST_FUZZ 1.01

/* Where a level keeps its Request: in an upper relation that the server never asks for. */
static Request **
request_of(PlannerInfo *root)
{
	RelOptInfo *holder = fetch_upper_rel(root, UPPERREL_FINAL, bms_make_singleton(0));

	return (Request **) &holder->fdw_private;
}

/*
 * Without SessionChoice, the parent's scan and its conditions could be under the Gather.
 * These nodes can test them there instead, so that workers send only the period's rows.
 */
static bool
can_filter(const CustomScanMethods *methods)
{
	return methods == &session_hash_aggregate_methods ||
		   methods == &session_aggregate_methods || methods == &session_window_methods;
}

/*
 * Set the path to fall back on.  add_path() prefers a sorted one to a Gather of about the
 * same cost, but that order is of no use here, and the hashed nodes are the faster.
 */
void
choose_full_path(Request *request, RelOptInfo *rel)
{
	Path *cheapest = request->full = linitial(rel->pathlist);
	Cost limit = cheapest->total_cost * COST_FUZZ;
	double sent = cheapest->rows;
	Path *partial;
	Path *gather;

	if (rel->partial_pathlist == NIL)
		return;
	partial = linitial(rel->partial_pathlist);
	if (request->conditions != NIL && is_session_path(partial) &&
		can_filter(((SessionPath *) partial)->methods))
		sent = clamp_row_est(sent * DEFAULT_RANGE_INEQ_SEL);
	gather = (Path *) create_gather_path(request->root, rel, partial,
										 partial->pathtarget, NULL, &sent);
	gather->rows = cheapest->rows;
	if (gather->total_cost <= limit)
		request->full = gather;
	request->is_serial_if_wide =
		gather->total_cost + parallel_tuple_cost * (gather->rows - sent) > limit;
}

/* Empty "rel" for the paths over few rows, until add_choice_path(). */
void
set_full_paths_aside(Request *request, RelOptInfo *rel)
{
	request->rel = rel;
	request->full_paths = rel->pathlist;
	request->full_partial_paths = rel->partial_pathlist;
	rel->pathlist = rel->partial_pathlist = NIL;
	*request_of(request->root) = request;
}

/* Returns how much of this to undo for a wide period.  A HAVING clause must stay. */
static WidePlan
filter_in_workers(const Request *request, Plan *full)
{
	Plan *partial = outerPlan(full);
	bool has_having;

	if (request->conditions == NIL || !IsA(full, Gather) || !IsA(partial, CustomScan) ||
		!can_filter(((CustomScan *) partial)->methods))
		return WIDE_UNCHANGED;
	has_having = partial->qual != NIL;
	partial->qual = list_concat_copy(partial->qual, copyObject(request->conditions));
	return has_having					? WIDE_UNCHANGED
		   : request->is_serial_if_wide ? WIDE_SERIAL
										: WIDE_UNFILTERED;
}

static Plan *
plan_choice_path(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist,
				 List *clauses, List *inputs)
{
	const Request *request = *request_of(root);
	CustomScan *scan = makeNode(CustomScan);
	WidePlan wide = filter_in_workers(request, lsecond(inputs));
	List *columns = NIL;
	ListCell *cell;

	scan->scan.plan.targetlist = tlist;
	scan->flags = path->flags;
	scan->methods = &session_choice_methods;
	outerPlan(scan) = linitial(inputs);
	innerPlan(scan) = lsecond(inputs);
	scan->custom_scan_tlist = copyObject(outerPlan(scan)->targetlist);
	foreach (cell, scan->custom_scan_tlist)
	{
		TargetEntry *column = flatCopyTargetEntry(lfirst(cell));

		column->expr = (Expr *) makeVarFromTargetEntry(OUTER_VAR, column);
		columns = lappend(columns, column);
	}
	scan->custom_private =
		list_make5(columns, makeInteger(request->outer_rels != NULL),
				   request->row_hashes, request->outer_hashes, makeInteger(wide));

	/* These copies are not run.  They tell the planner which Params the node needs. */
	scan->custom_exprs = copyObject(request->outer_hashes);
	return (Plan *) scan;
}

static const CustomPathMethods choice_path_methods = {
	.CustomName = "SessionChoice",
	.PlanCustomPath = plan_choice_path,
};

/* It has the rows of the full path, as the estimates of the conditions above expect. */
static Path *
create_choice_path(RelOptInfo *rel, Path *few, Path *full)
{
	CustomPath *choice = makeNode(CustomPath);

	Assert(equal(few->pathtarget->exprs, full->pathtarget->exprs));
	choice->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	choice->methods = &choice_path_methods;
	choice->custom_paths = list_make2(few, full);
	choice->path.pathtype = T_CustomScan;
	choice->path.parent = rel;
	choice->path.pathtarget = few->pathtarget;
	choice->path.rows = full->rows;
	choice->path.startup_cost = few->startup_cost;
	choice->path.total_cost = few->total_cost;
	inherit_disabled_nodes(&choice->path, few);
	return &choice->path;
}

/*
 * Is this a generic plan that would serve a wide period worse than a custom one?  What
 * boils the sessions down can run in a full read's workers, but not above a SessionChoice.
 * With many partitions, planning each time would cost short periods more than that.
 */
static bool
needs_custom_plans(const Request *request)
{
	if (!IsA(request->full, GatherPath) ||
		!has_params((Node *) request->plan.bounds, PARAM_EXTERN) ||
		partitions_by_time(request) > FEW_PARTITIONS)
		return false;
	for (PlannerInfo *root = request->root->parent_root; root != NULL;
		 root = root->parent_root)
		if (root->parse->hasAggs || root->parse->groupClause != NIL ||
			root->parse->distinctClause != NIL || root->parse->limitCount != NULL)
			return true;
	return false;
}

/*
 * The plan cache takes a generic plan if it costs less than the custom ones did, so the
 * wider their periods, the surer it would take one that is priced for a short period.  We
 * price it for the widest, and leave no rival, for those who can only have a generic plan.
 */
static void
price_for_widest_period(Path *choice, const Path *full)
{
	choice->startup_cost = full->startup_cost;
	choice->total_cost = full->total_cost + parallel_tuple_cost * full->rows;
}

static void
set_only_path(RelOptInfo *rel, Path *path)
{
	rel->pathlist = list_make1(path);
	rel->partial_pathlist = NIL;
}

/* Call this when the caller of recent_input() has added its paths to "rel". */
void
add_choice_path(PlannerInfo *root, RelOptInfo *rel)
{
	Request *request = *request_of(root);
	Path *few;
	Path *choice;

	if (request == NULL || request->rel != rel)
		return;
	few = linitial(rel->pathlist);
	rel->pathlist = request->full_paths;
	rel->partial_pathlist = request->full_partial_paths;
	choice = create_choice_path(rel, few, request->full);

	if (request->outer_rels != NULL)
	{
		hash_equalities(request);
		request->joined = choice;
	}
	else if (!request->plan.budget.limited)
		set_only_path(rel, choice);
	else if (compare_path_costs(few, request->full, TOTAL_COST) >= 0)
		return;
	else if (needs_custom_plans(request))
	{
		price_for_widest_period(choice, request->full);
		set_only_path(rel, choice);
	}
	else
	{
		/* add_path() would free the full path when the new one beats it. */
		rel->pathlist = list_delete_ptr(rel->pathlist, request->full);
		add_path(rel, choice);
	}
}

static bool
has_equijoin(const RelOptInfo *rel)
{
	ListCell *cell;

	foreach (cell, rel->joininfo)
		if (lfirst_node(RestrictInfo, cell)->mergeopfamilies != NIL ||
			OidIsValid(lfirst_node(RestrictInfo, cell)->hashjoinoperator))
			return true;
	return rel->has_eclass_joins;
}

static double
outer_rows(PlannerInfo *root, const Request *request)
{
	double rows = 1;

	foreach_member (relid, request->outer_rels)
		rows *= clamp_row_est(find_base_rel(root, relid)->rows);
	return rows;
}

/*
 * The cost for one outer row.  If the other way to join is a nested loop over all
 * sessions, the node is never much worse than that, since it gives up in time.  Then a
 * guess at the outer rows, such as a function's 1000, must not speak against it, nor make
 * the query seem worth compiling.  So we charge all of them for half of one full read.
 */
static Cost
cost_per_loop(PlannerInfo *root, const RelOptInfo *rel, const Request *request)
{
	const Budget *budget = &request->plan.budget;
	Cost shared = request->full->total_cost / 2 / outer_rows(root, request);

	if (budget->per_read >= budget->per_row * request->full->rows || has_equijoin(rel))
		return RESTART_COST + request->joined->total_cost;
	return RESTART_COST + Min(shared, request->joined->total_cost);
}

/*
 * The scans of a join share a budget.  Where a hash join was the alternative, it has
 * room for only about the outer rows that made this path look better.
 */
static void
set_join_budget(PlannerInfo *root, Request *request, Cost per_loop)
{
	Budget *budget = &request->plan.budget;
	Cost full = Max(request->full->total_cost, 1);
	double expected = outer_rows(root, request) * per_loop / full;

	budget->per_restart = RESTART_COST / full;
	budget->per_rescan =
		budget->per_row * request->full->rows / buckets_wanted(request->row_hashes);
	budget->join_allowance =
		request->row_hashes == NIL ? 1 : Max(2 * expected, SEARCH_ALLOWANCE);
}

/* Give the scan of a subquery a parameterized path, if a join gives it a period. */
void
add_joined_path(PlannerInfo *root, RelOptInfo *rel)
{
	PlannerInfo *level = rel->subroot;
	Request *request = level != NULL ? *request_of(level) : NULL;
	Path *path;

	if (request == NULL || request->joined == NULL || IS_DUMMY_REL(rel))
		return;
	path = (Path *) create_projection_path(
		level, request->joined->parent, request->joined,
		create_pathtarget(level, level->processed_tlist));
	path = (Path *) subquery_scan_path(root, rel, path, request->outer_rels);
	path->startup_cost = path->total_cost = cost_per_loop(root, rel, request);
	set_join_budget(root, request, path->total_cost);
	if (!request->plan.budget.limited)
	{
		path->startup_cost = path->total_cost = 0;
		clear_disabled_nodes(path);
	}
	add_path(rel, path);
}
