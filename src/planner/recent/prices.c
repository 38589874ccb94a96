/*
 * prices.c
 *	  What SessionRecent's reads cost beside the full read, for nodes/recent/budget.c.
 *
 * That depends on how each scans the table that has the time.  Of a partitioned table we
 * look at the largest partition.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "planner/recent/request.h"

/*
 * Measured on the benchmark's messages.  The session nodes read a table by the page, so
 * much faster than its cost says.  And keeping a row takes as long as so many of those.
 */
#define BATCH_SPEEDUP 1.5
#define KEEPING_SLOWDOWN 3.5

/* Finding the sessions of a table's rows takes so many times as long as scanning them. */
#define GROUPING_SLOWDOWN 1.5

/* Fetching so many rows through an index takes as long as planning the reads. */
#define FEW_ROWS 2000

typedef enum Access
{
	ACCESS_WHOLE, /* all of each partition that the span touches */
	ACCESS_TIME,  /* by an index on the time */
	ACCESS_KEY	  /* by an index that other conditions narrow first */
} Access;

/* The cheapest scan of the time's table in a query level, whether or not it is parallel. */
static Path *
largest_scan(const Request *request, PlannerInfo *root)
{
	int relid = (int) time_var(request)->varno;
	RelOptInfo *largest = find_base_rel(root, relid);
	Path *path;

	for (int i = 1; i < root->simple_rel_array_size; i++)
	{
		RelOptInfo *rel = root->simple_rel_array[i];

		if (rel != NULL && bms_is_member(relid, rel->top_parent_relids) &&
			rel->cheapest_total_path != NULL && !root->simple_rte_array[i]->inh &&
			(!IS_OTHER_REL(largest) || rel->pages > largest->pages))
			largest = rel;
	}
	for (path = largest->cheapest_total_path;;)
		if (IsA(path, ProjectionPath))
			path = ((ProjectionPath *) path)->subpath;
		else if (IsA(path, GatherPath))
			path = ((GatherPath *) path)->subpath;
		else
			return path;
}

static bool
limits_span(const Request *request, const IndexClause *clause)
{
	Expr *test = clause->rinfo->clause;
	Param *value = IsA(test, OpExpr) ? (Param *) get_rightop(test) : NULL;

	return value != NULL && IsA(value, Param) && value->paramkind == PARAM_EXEC &&
		   value->paramid == request->plan.from_param;
}

static Access
access_of(const Request *request, const Read *read)
{
	Path *path = largest_scan(request, read->root);
	List *clauses;
	ListCell *cell;

	if (IsA(path, BitmapHeapPath))
		path = ((BitmapHeapPath *) path)->bitmapqual;
	if (IsA(path, BitmapAndPath))
		return ACCESS_TIME;
	clauses = IsA(path, IndexPath) ? ((IndexPath *) path)->indexclauses : NIL;
	if (clauses == NIL || (linitial_node(IndexClause, clauses)->indexcol > 0 &&
						   ((IndexPath *) path)->indexinfo->sortopfamily != NULL))
		return ACCESS_WHOLE;
	foreach (cell, clauses)
		if (limits_span(request, lfirst(cell)))
			return lfirst_node(IndexClause, cell)->indexcol ==
						   linitial_node(IndexClause, clauses)->indexcol
					   ? ACCESS_TIME
					   : ACCESS_KEY;
	return ACCESS_WHOLE;
}

/* Does no index narrow a read to its span? */
bool
reads_whole_tables(const Request *request, const Read *read)
{
	return access_of(request, read) == ACCESS_WHOLE;
}

/* Is READ_WHOLE_KEY worth planning?  It needs a second index, and every partition. */
bool
may_read_whole_keys(const Request *request, const Read *period, const Read *key)
{
	const Budget *budget = &request->plan.budget;

	return key != NULL && budget->limited && period_is_all_time(budget->reach) &&
		   access_of(request, period) == ACCESS_TIME &&
		   access_of(request, key) != ACCESS_KEY &&
		   list_length(largest_scan(request, key->root)->parent->indexlist) > 1;
}

/* The names of the time's table, of its columns that are keys, and of the time. */
static List *
key_index_names(const Request *request)
{
	Var *time = time_var(request);
	Oid table = planner_rt_fetch(time->varno, request->root)->relid;
	List *names = NIL;
	ListCell *cell;

	foreach (cell, request->plan.key_columns)
	{
		Var *key = (Var *) strip_relabeling(
			list_nth(request->target->exprs, lfirst_int(cell)));

		if (IsA(key, Var) && key->varno == time->varno && key->varattno > 0)
			names =
				lappend(names, makeString(get_attname(table, key->varattno, false)));
	}
	if (names == NIL)
		return NIL;
	names = lappend(names, makeString(get_attname(table, time->varattno, false)));
	return lcons(makeString(get_rel_name(table)), names);
}

/* An index scan over all times, in serial scans of the kind that the full read has. */
static double
index_slowdown(const Request *request, const Read *read, const Path *full)
{
	const Path *scan = largest_scan(request, read->root);
	Cost descent = 2 * random_page_cost;
	Cost all_times = (scan->total_cost - descent) / DEFAULT_RANGE_INEQ_SEL;

	return Max(all_times / Max(full->total_cost, 1), 1);
}

/* Does an index already leave the full read so little that nothing could be gained? */
bool
full_read_is_short(const Request *request)
{
	return request->all_rows < FEW_ROWS &&
		   request->full->total_cost < FEW_ROWS * random_page_cost &&
		   largest_scan(request, request->root)->pathtype != T_SeqScan;
}

/* Fill in the plan's budget, few_keys and missing_index. */
void
set_prices(Request *request, List *reads)
{
	Budget *budget = &request->plan.budget;
	const Read *period = list_nth(reads, READ_PERIOD);
	const Read *key = list_nth(reads, READ_KEY);
	const Path *full = largest_scan(request, request->root);
	bool batched = full->pathtype == T_SeqScan;
	double processes = IsA(request->full, GatherPath) ? 2 : 1;
	double scanned =
		find_base_rel(request->root, (int) time_var(request)->varno)->tuples;

	scanned = Max(scanned, Max(request->all_rows, 1));
	budget->allowance = SEARCH_ALLOWANCE;
	if (reads_whole_tables(request, period))
	{
		budget->per_history =
			processes / (1 + GROUPING_SLOWDOWN * request->all_rows / scanned);
		budget->per_read = budget->per_history / partitions_by_time(request);
	}
	else if (access_of(request, period) == ACCESS_TIME)
		budget->per_history = processes * (batched ? BATCH_SPEEDUP : 1) *
							  index_slowdown(request, period, full);

	budget->per_row = batched ? processes * KEEPING_SLOWDOWN / scanned
							  : 1 / clamp_row_est(request->all_rows);
	if (budget->per_history > 0)
		budget->all_rows = budget->per_row * request->all_rows;
	if (key != NULL && key->path->total_cost > 0)
	{
		request->plan.few_keys =
			Max(period->path->total_cost / key->path->total_cost, 1);
		budget->per_key =
			access_of(request, key) == ACCESS_KEY ? 0 : 1 / request->plan.few_keys;
	}
	if (access_of(request, key != NULL ? key : period) != ACCESS_KEY)
		request->plan.missing_index = key_index_names(request);
}
