/*
 * path.c
 *	  Building a SessionPath, and turning it into a plan.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
#include "utils/typcache.h"

#include "planner/path.h"

static Plan *
plan_session_path(PlannerInfo *root, RelOptInfo *rel, CustomPath *custom, List *tlist,
				  List *clauses, List *inputs)
{
	SessionPath *path = (SessionPath *) custom;
	CustomScan *scan = makeNode(CustomScan);
	ListCell *cell;

	scan->scan.plan.targetlist = tlist;
	scan->scan.plan.qual =
		list_concat(extract_actual_clauses(clauses, false), path->filter);
	outerPlan(scan) = inputs != NIL ? linitial(inputs) : NULL;
	scan->flags = custom->flags;
	scan->methods = path->methods;
	scan->custom_exprs = path->expressions;
	scan->custom_private = session_plan_pack(&path->plan);
	foreach (cell, path->columns)
		scan->custom_scan_tlist =
			lappend(scan->custom_scan_tlist,
					makeTargetEntry(copyObject(lfirst(cell)),
									foreach_current_index(cell) + 1, NULL, false));
	return (Plan *) scan;
}

static const CustomPathMethods path_methods = {
	.CustomName = "Session",
	.PlanCustomPath = plan_session_path,
};

/* The path starts out with the rows and costs of its input, if it has one. */
SessionPath *
create_session_path(const CustomScanMethods *methods, RelOptInfo *rel,
					PathTarget *target, Path *input)
{
	SessionPath *result = palloc0(sizeof(SessionPath));
	Path *path = &result->custom.path;

	NodeSetTag(result, T_CustomPath);
	result->custom.flags = CUSTOMPATH_SUPPORT_PROJECTION;
	result->custom.methods = &path_methods;
	result->methods = methods;
	result->plan.gap_column = result->plan.max_length_column = NO_COLUMN;

	path->pathtype = T_CustomScan;
	path->parent = rel;
	path->pathtarget = target;
	path->parallel_safe = rel->consider_parallel;
	if (input != NULL)
	{
		result->custom.custom_paths = list_make1(input);
		path->parallel_safe &= input->parallel_safe;
		path->parallel_workers = input->parallel_workers;
		path->rows = input->rows;
		path->startup_cost = input->startup_cost;
		path->total_cost = input->total_cost;
		inherit_disabled_nodes(path, input);
	}
	return result;
}

/* The column of a path that has this expression, or NO_COLUMN. */
int
input_column(Path *input, Expr *expression)
{
	ListCell *cell;

	foreach (cell, input->pathtarget->exprs)
		if (equal(lfirst(cell), expression))
			return foreach_current_index(cell);
	return NO_COLUMN;
}

static int
required_column(Path *input, Expr *expression)
{
	int column = input_column(input, expression);

	if (column == NO_COLUMN)
		elog(ERROR, "session node's input lacks a column");
	return column;
}

static bool
equality_is_bytewise(Oid type, Oid eqop, Oid collation)
{
	if (eqop != lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr)
		return false;
	switch (type)
	{
		case BOOLOID:
		case BYTEAOID:
		case DATEOID:
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case OIDOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
		case UUIDOID:
			return true;
		case TEXTOID:
		case VARCHAROID:
			return OidIsValid(collation) && get_collation_isdeterministic(collation);
		default:
			return type_is_enum(type);
	}
}

/* Describe SortGroupClauses, whose expressions are in tlist and in the input. */
OrderColumn *
order_columns(Path *input, List *clauses, List *tlist)
{
	OrderColumn *columns = palloc0(sizeof(OrderColumn) * list_length(clauses));
	ListCell *cell;

	foreach (cell, clauses)
	{
		SortGroupClause *clause = lfirst(cell);
		Node *expression = get_sortgroupclause_expr(clause, tlist);
		OrderColumn *column = &columns[foreach_current_index(cell)];

		column->column = required_column(input, (Expr *) expression);
		column->eqop = clause->eqop;
		column->sortop = clause->sortop;
		column->collation = exprCollation(expression);
		column->nulls_first = clause->nulls_first;
		column->bytewise = equality_is_bytewise(getBaseType(exprType(expression)),
												clause->eqop, column->collation);
	}
	return columns;
}

/* Can a node compute this gap or max_length once, instead of reading a column? */
bool
is_same_for_all_rows(PlannerInfo *root, Expr *expression)
{
	ListCell *cell;

	if (IsA(expression, Const))
		return true;

	/* setrefs.c would make any part that is also a key read the scan slot. */
	foreach (cell, key_expressions(root, root->parse->groupClause))
		if (!contain_var_clause(lfirst(cell)))
			return false;

	return !contain_var_clause((Node *) expression) &&
		   !contain_volatile_functions((Node *) expression) &&
		   !contain_subplans((Node *) expression) &&
		   !expression_returns_set((Node *) expression);
}

static int
argument_column(PlannerInfo *root, SessionPath *path, Path *input, Expr *argument)
{
	if (!is_same_for_all_rows(root, argument))
		return required_column(input, argument);
	path->expressions = lappend(path->expressions, argument);
	return NO_COLUMN;
}

/* Tell a node where to find the keys, the time, the gap and max_length. */
void
set_session_arguments(PlannerInfo *root, SessionPath *path, Path *input,
					  const SessionGrouping *grouping)
{
	SessionPlan *plan = &path->plan;

	plan->nkeys = list_length(grouping->keys);
	plan->keys = order_columns(input, grouping->keys, root->processed_tlist);
	plan->kind = time_kind_of_type(getBaseType(exprType((Node *) grouping->time)));
	plan->time_column = required_column(input, grouping->time);
	plan->gap_column = argument_column(root, path, input, grouping->gap);
	plan->max_length_column = argument_column(root, path, input, grouping->max_length);
}

void
add_output(SessionPath *path, void *expression, OutputKind kind, int source)
{
	SessionPlan *plan = &path->plan;
	Size size = sizeof(Output) * (plan->noutputs + 1);

	plan->outputs = plan->outputs ? repalloc(plan->outputs, size) : palloc(size);
	plan->outputs[plan->noutputs++] = (Output){kind, source};
	path->columns = lappend(path->columns, expression);
}

/* Finish a path whose rows are the groups: filter them, and charge for the output. */
void
apply_having(PlannerInfo *root, SessionPath *session_path)
{
	Path *path = &session_path->custom.path;
	QualCost cost;

	session_path->filter = (List *) root->parse->havingQual;
	cost_qual_eval(&cost, session_path->filter, root);
	path->startup_cost += cost.startup + path->pathtarget->cost.startup;
	path->total_cost += cost.startup + path->pathtarget->cost.startup +
						path->rows * (cpu_tuple_cost + cost.per_tuple);
	path->rows =
		clamp_row_est(path->rows * clauselist_selectivity(root, session_path->filter, 0,
														  JOIN_INNER, NULL));
	path->total_cost += path->rows * path->pathtarget->cost.per_tuple;
}

/*
 * There are at least as many sessions as keys, and at most as many as rows.
 * Statistics cannot tell how bursty a key's events are, so we take the geometric
 * mean, which is the guess that is wrong by the smallest factor.
 */
double
estimate_groups(PlannerInfo *root, const SessionGrouping *grouping, double rows)
{
	double keys = estimate_num_groups(root, key_expressions(root, grouping->keys), rows,
									  NULL, NULL);

	return grouping->call ? clamp_row_est(sqrt(keys * rows)) : keys;
}
