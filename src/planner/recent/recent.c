/*
 * recent.c
 *	  The path for SessionRecent, which stands in for a query level's scans and joins.
 *
 * The session nodes get paths on top of it as well as on the full input, and choice.c
 * joins the two.  nodes/recent/widening.c says why both give the same result.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/paramassign.h"
#include "optimizer/paths.h"
#include "optimizer/tlist.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "planner/marker.h"
#include "planner/path.h"
#include "planner/recent/recent.h"
#include "planner/recent/request.h"
#include "window/window.h"

typedef enum ReadRecent
{
	RECENT_NEVER,
	RECENT_AUTO,
	RECENT_ALWAYS
} ReadRecent;

typedef struct RecentPath
{
	CustomPath custom;
	Request *request;
	List *reads; /* by ReadKind, a Read or NULL */
} RecentPath;

static int read_recent = RECENT_AUTO;

void
recent_init(void)
{
	static const struct config_enum_entry options[] = {{"never", RECENT_NEVER, false},
													   {"auto", RECENT_AUTO, false},
													   {"always", RECENT_ALWAYS, false},
													   {NULL, 0, false}};

	DefineCustomEnumVariable(
		"sessionwin.read_recent",
		"Lets a query read only the rows near the sessions that it wants.",
		"With auto, it does so if that is estimated to be cheaper.", &read_recent,
		RECENT_AUTO, options, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	RegisterCustomScanMethods(&session_choice_methods);
	RegisterCustomScanMethods(&session_recent_methods);
}

/* Have EXPLAIN give the reason, at the topmost node that shows the time. */
static void
note_full_read(Path *path, FullRead reason)
{
	SessionPath *session = (SessionPath *) path;

	if (IsA(path, GatherPath))
		note_full_read(((GatherPath *) path)->subpath, reason);
	else if (IsA(path, AggPath))
		note_full_read(((AggPath *) path)->subpath, reason);
	else if (IsA(path, WindowAggPath))
		note_full_read(((WindowAggPath *) path)->subpath, reason);
	else if (is_session_path(path) && session->methods == &session_aggregate_methods)
		note_full_read(path_input(session), reason);
	else if (is_session_path(path))
		session->plan.full_read = reason;
}

static Plan *
plan_recent_path(PlannerInfo *root, RelOptInfo *rel, CustomPath *custom, List *tlist,
				 List *clauses, List *inputs)
{
	RecentPath *path = (RecentPath *) custom;
	RecentPlan plan = path->request->plan;
	CustomScan *scan = makeNode(CustomScan);
	ListCell *cell;

	/* The full path, which is planned after this one, was not chosen after all. */
	note_full_read(path->request->full, FULL_READ_NONE);

	plan.gap_units = list_concat_copy(plan.gap_units, path->request->column_units);
	foreach (cell, path->reads)
		plan.reads = lappend(
			plan.reads, lfirst(cell) == NULL
							? NULL
							: finish_read(path->request, lfirst(cell),
										  Min(foreach_current_index(cell), READ_GAPS)));

	scan->scan.plan.targetlist = tlist;
	scan->flags = custom->flags;
	scan->methods = &session_recent_methods;
	scan->custom_scan_tlist =
		make_tlist_from_pathtarget(copy_pathtarget(path->request->target));
	scan->custom_private = recent_plan_pack(&plan);

	/* These copies are not run.  They tell the planner which Params the node needs. */
	scan->custom_exprs = (List *) copyObject(
		list_make4(plan.reads, plan.bounds, plan.limits, plan.gaps));
	return (Plan *) scan;
}

static const CustomPathMethods recent_path_methods = {
	.CustomName = "SessionRecent",
	.PlanCustomPath = plan_recent_path,
};

/*
 * A condition that finds one value of a key, and in *param the parameter for that.
 * Only a column gets one: an expression might fail on the rows that WHERE rejects.
 */
static List *
key_condition(PlannerInfo *root, Expr *key, Oid equality, int *param)
{
	Oid collation = exprCollation((Node *) key);
	Oid type;
	Oid right_type;
	Param *value;

	op_input_types(equality, &type, &right_type);
	if (!IsA(strip_relabeling(key), Var) || type == RECORDOID)
		return NIL;
	key = canonicalize_ec_expression(key, type, collation);
	value = generate_new_exec_param(root, exprType((Node *) key), -1, collation);
	*param = value->paramid;
	return list_make1(make_opclause(equality, BOOLOID, false, key, (Expr *) value,
									InvalidOid, collation));
}

static bool
is_fixed_by_where(PlannerInfo *root, SortGroupClause *key)
{
	return OidIsValid(key->sortop) &&
		   make_pathkeys_for_sortclauses(root, list_make1(key),
										 root->processed_tlist) == NIL;
}

static void
describe_keys(Request *request, List *keys)
{
	RecentPlan *plan = &request->plan;
	ListCell *cell;

	foreach (cell, keys)
	{
		SortGroupClause *clause = lfirst(cell);
		Expr *key =
			(Expr *) get_sortgroupclause_expr(clause, request->root->processed_tlist);
		int column = 0;
		int param = NO_PARAM;

		/* Not column_in(): a relabeling can change the collation. */
		while (!equal(list_nth(request->target->exprs, column), key))
			column++;
		if (!is_fixed_by_where(request->root, clause) &&
			!fix_key_by_join(request, key, clause->eqop))
			request->key_quals =
				list_concat(request->key_quals,
							key_condition(request->root, key, clause->eqop, &param));
		plan->key_columns = lappend_int(plan->key_columns, column);
		plan->key_operators = lappend_oid(plan->key_operators, clause->eqop);
		plan->key_params = lappend_int(plan->key_params, param);
	}
}

/* The conditions of a read whose times are the node's parameters. */
static List *
span_conditions(Request *request)
{
	RecentPlan *plan = &request->plan;
	Param *from =
		generate_new_exec_param(request->root, plan->scale.type, -1, InvalidOid);
	Param *to =
		generate_new_exec_param(request->root, plan->scale.type, -1, InvalidOid);
	List *span = between(request, (Expr *) from, (Expr *) to);
	Period reach = plan->budget.reach = choose_reach(request);

	plan->from_param = from->paramid;
	plan->to_param = to->paramid;
	if (period_is_all_time(reach))
		return span;
	return list_concat(span, during(request, reach));
}

static Expr *
time_is(const Request *request, NullTestType type)
{
	NullTest *test = makeNode(NullTest);

	test->arg = request->column;
	test->nulltesttype = type;
	return (Expr *) test;
}

/* READ_WHOLE_KEY, if an index on the key alone makes that cheap. */
static Read *
plan_whole_key(Request *request, const Read *period, const Read *key)
{
	Read *read;

	if (!may_read_whole_keys(request, period, key))
		return NULL;
	read = plan_rows(
		request, lappend(list_copy(request->key_quals), time_is(request, IS_NOT_NULL)));
	return read->path->total_cost < request->full->total_cost * SEARCH_ALLOWANCE ? read
																				 : NULL;
}

static List *
plan_reads(Request *request)
{
	List *span = span_conditions(request);
	Read *period = plan_rows(request, span);
	Read *key = request->key_quals != NIL
					? plan_rows(request, list_concat_copy(request->key_quals, span))
					: NULL;
	bool has_limit = request->plan.limits != NIL;
	bool by_edge =
		request->plan.budget.history.empty || !reads_whole_tables(request, period);
	List *untimed = list_make1(time_is(request, IS_NULL));
	List *reads;
	ListCell *cell;

	reads = list_make5(period, key, plan_whole_key(request, period, key),
					   has_limit ? plan_rows(request, untimed) : NULL,
					   has_limit && by_edge ? plan_edge(request, span) : NULL);
	foreach (cell, request->gap_columns)
		reads = lappend(reads, plan_gaps(request, lfirst(cell)));
	return reads;
}

/* NULL if it proves to be of no use. */
static Path *
create_recent_path(Request *request, RelOptInfo *rel, List *keys, PathTarget *target)
{
	RecentPath *result = palloc0(sizeof(RecentPath));
	Path *path = &result->custom.path;

	NodeSetTag(result, T_CustomPath);
	result->custom.flags = CUSTOMPATH_SUPPORT_PROJECTION;
	result->custom.methods = &recent_path_methods;
	result->request = request;
	describe_keys(request, keys);
	result->reads = plan_reads(request);
	set_prices(request, result->reads);

	path->pathtype = T_CustomScan;
	path->parent = rel;
	path->pathtarget = target;
	return estimate_reads(request, result->reads, path) ? path : NULL;
}

static List *
arguments_of(Node *call)
{
	return rule_arguments(IsA(call, WindowFunc) ? ((WindowFunc *) call)->args
												: ((FuncExpr *) call)->args);
}

/* Is a window function's result decided by the row's own session? */
static bool
needs_only_session(const WindowFunc *call)
{
	Oid function = call->winfnoid;

	return function_is(function, session_range) ||
		   function_is(function, session_size) ||
		   function_is(function, session_row_number) ||
		   function_is(function, session_first_value) ||
		   function_is(function, session_last_value);
}

/* SessionChoice's projection finds columns by equal(), which is wrong for volatile ones. */
static bool
has_distinct_columns(const Path *path)
{
	List *seen = NIL;
	ListCell *cell;

	foreach (cell, path->pathtarget->exprs)
	{
		if (list_member(seen, lfirst(cell)) && is_volatile_beside_session(lfirst(cell)))
			return false;
		seen = lappend(seen, lfirst(cell));
	}
	return true;
}

static FullRead
check_request(Request *request, List *keys)
{
	Query *query = request->root->parse;
	List *key_exprs = get_sortgrouplist_exprs(keys, request->root->processed_tlist);
	FullRead reason;
	ListCell *cell;

	if (read_recent == RECENT_NEVER)
		return FULL_READ_SETTING;
	if (IsA(linitial(request->calls), WindowFunc) && query->groupClause != NIL)
		return FULL_READ_HISTORY;
	if ((reason = check_rereadable(request)) != FULL_READ_NONE)
		return reason;
	if (!has_distinct_columns(request->full))
		return FULL_READ_EXPRESSION;
	if (request->column == NULL)
		return FULL_READ_TIME;
	if (!grouping_is_hashable(keys) ||
		list_difference(key_exprs, request->target->exprs) != NIL)
		return FULL_READ_KEYS;

	foreach (cell, request->calls)
	{
		if (IsA(lfirst(cell), WindowFunc) && !needs_only_session(lfirst(cell)))
			return FULL_READ_HISTORY;
		if (!equal(linitial(arguments_of(lfirst(cell))), request->time))
			return FULL_READ_TIME;
		if (!bound_gap(request, list_nth(arguments_of(lfirst(cell)), ARG_GAP)))
			return FULL_READ_GAP;
	}
	return FULL_READ_NONE;
}

static Request *
create_request(PlannerInfo *root, RelOptInfo *input_rel, List *calls, Expr *time)
{
	Request *request = palloc0(sizeof(Request));
	Oid type = getBaseType(exprType((Node *) time));

	request->root = root;
	request->target = copy_pathtarget(input_rel->cheapest_total_path->pathtarget);
	request->all_rows = input_rel->cheapest_total_path->rows;
	request->calls = calls;
	request->time = time;
	request->column = find_time_column(time, &request->plan.scale);
	request->bound_type = type == DATEOID ? TIMESTAMPOID : type;
	request->plan.kind = time_kind_of_type(type);

	/* A window's input may have only the column that its time is converted from. */
	if (column_in(request->target, time) == NO_COLUMN)
		add_column_to_pathtarget(request->target, time, 0);
	request->plan.time_column = column_in(request->target, time);
	return request;
}

/* The path for a request that passes all checks, unless reading everything is cheaper. */
static Path *
path_if_worthwhile(Request *request, RelOptInfo *input_rel, RelOptInfo *rel, List *keys)
{
	Budget *budget = &request->plan.budget;

	budget->limited = read_recent == RECENT_AUTO;
	budget->history = known_times(request);
	request->likely_gap = guess_gap(request);
	if (budget->limited &&
		(full_read_is_short(request) || !reads_may_pay(request, keys)))
		return NULL;
	return create_recent_path(request, rel, keys,
							  input_rel->cheapest_total_path->pathtarget);
}

/*
 * Call this when "rel" has its paths over all of input_rel.  If fewer rows will do, it
 * returns a stand-in for input_rel, over which the caller is to add paths as well, and
 * then to call add_choice_path().
 *
 * "keys" are SortGroupClauses.  "calls" is the level's session(), or else the functions
 * of its only window, which is in order of "time".
 */
RelOptInfo *
recent_input(PlannerInfo *root, RelOptInfo *input_rel, RelOptInfo *rel, List *keys,
			 Expr *time, List *calls)
{
	Request *request = create_request(root, input_rel, calls, time);
	FullRead reason = find_demand(request);
	bool wanted = request->plan.bounds != NIL || request->plan.limits != NIL;
	RelOptInfo *recent;
	Path *path;
	ListCell *cell;

	if (IS_DUMMY_REL(input_rel) || (!wanted && reason == FULL_READ_NONE))
		return NULL;
	choose_full_path(request, rel);
	if (wanted)
		reason = check_request(request, keys);
	foreach (cell, list_concat_copy(rel->pathlist, rel->partial_pathlist))
		note_full_read(lfirst(cell),
					   reason != FULL_READ_NONE ? reason : FULL_READ_COST);
	if (reason != FULL_READ_NONE ||
		(path = path_if_worthwhile(request, input_rel, rel, keys)) == NULL)
		return NULL;

	set_full_paths_aside(request, rel);
	recent = makeNode(RelOptInfo);
	*recent = *input_rel;
	recent->cheapest_total_path = recent->cheapest_startup_path = path;
	recent->pathlist = list_make1(path);
	recent->partial_pathlist = NIL;
	return recent;
}
