/*
 * marker.c
 *	  Recognising session(), and refusing the uses that cannot be sessionized.
 *
 * session() is only a marker for the planner hook, and is never meant to run: by
 * itself it could return no more than one row's claim.  So its body raises an
 * error, which makes a plan that we failed to replace fail rather than mislead.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"

#include "compat.h"
#include "planner/marker.h"

static void __attribute__((noreturn)) refuse(const char *message, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg_internal("%s", message), errhint("%s", hint));
}

static void __attribute__((noreturn)) refuse_outside_group_by(void)
{
	refuse("session() is allowed only as an item of GROUP BY",
		   "Write GROUP BY key, session(ts, gap). For the session of each row, use "
		   "session_range(ts, gap) OVER (PARTITION BY key ORDER BY ts).");
}

static void __attribute__((noreturn)) refuse_second_call(void)
{
	refuse("session() cannot be used with different arguments in one query level",
		   "Put each GROUP BY session() in a subquery of its own, or call "
		   "session_window() once for each gap.");
}

PG_FUNCTION_INFO_V1(session_marker);
Datum
session_marker(PG_FUNCTION_ARGS)
{
	refuse_outside_group_by();
}

/*
 * The planner calls this while it simplifies expressions.  That loads the library,
 * in time for the hooks to see the same statement.
 */
PG_FUNCTION_INFO_V1(session_support);
Datum
session_support(PG_FUNCTION_ARGS)
{
	SupportRequestSimplify *request = (SupportRequestSimplify *) PG_GETARG_POINTER(0);

	/* Without a query we cannot tell; Citus simplifies target lists in that way. */
	if (IsA(request, SupportRequestSimplify) && request->root != NULL &&
		request->root->parse != NULL && request->root->parse->groupClause == NIL)
		refuse_outside_group_by();
	PG_RETURN_POINTER(NULL);
}

/* This holds whatever the function is called, and whichever schema it is in. */
bool
function_is(Oid function, PGFunction implementation)
{
	FmgrInfo info;

	if (function < FirstNormalObjectId)
		return false;
	fmgr_info(function, &info);
	return info.fn_addr == implementation;
}

bool
is_session_call(Node *node)
{
	FuncExpr *call = (FuncExpr *) node;

	return node != NULL && IsA(node, FuncExpr) &&
		   (call->funcresulttype == TSTZRANGEOID ||
			call->funcresulttype == TSRANGEOID ||
			call->funcresulttype == INT8RANGEOID) &&
		   function_is(call->funcid, session_marker);
}

static bool
contains_session_call(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	return is_session_call(node) ||
		   expression_tree_walker(node, contains_session_call, NULL);
}

/* Returns false if the query level does not group by session(). */
bool
find_session_grouping(PlannerInfo *root, SessionGrouping *grouping)
{
	ListCell *cell;

	*grouping = (SessionGrouping){0};
	foreach (cell, planned_group_clause(root))
	{
		Node *item = get_sortgroupclause_expr(lfirst(cell), root->processed_tlist);

		if (!is_session_call(item))
			grouping->keys = lappend(grouping->keys, lfirst(cell));
		else if (grouping->call == NULL)
		{
			grouping->call = (FuncExpr *) item;
			grouping->clause = lfirst(cell);
		}
		else if (!equal(item, grouping->call))
			refuse_second_call();
	}
	if (grouping->call == NULL)
		return false;

	grouping->time = linitial(grouping->call->args);
	grouping->gap = lsecond(grouping->call->args);
	grouping->max_length = lthird(grouping->call->args);
	return true;
}

/* These grouping clauses, less session(). */
List *
key_clauses(PlannerInfo *root, List *clauses)
{
	List *keys = NIL;
	ListCell *cell;

	foreach (cell, clauses)
		if (!is_session_call(
				get_sortgroupclause_expr(lfirst(cell), root->processed_tlist)))
			keys = lappend(keys, lfirst(cell));
	return keys;
}

List *
key_expressions(PlannerInfo *root, List *clauses)
{
	return get_sortgrouplist_exprs(key_clauses(root, clauses), root->processed_tlist);
}

typedef struct ColumnSearch
{
	List *keys;
	GroupedColumns found;
} ColumnSearch;

static bool
search_columns(Node *node, ColumnSearch *search)
{
	GroupedColumns *found = &search->found;

	if (node == NULL || list_member(search->keys, node))
		return false;
	if (is_session_call(node))
		found->sessions = list_append_unique(found->sessions, node);
	else if (IsA(node, Aggref) || IsA(node, GroupingFunc))
		found->aggregates = list_append_unique(found->aggregates, node);
	else if (IsA(node, Var) || IsA(node, PlaceHolderVar))
		found->others = list_append_unique(found->others, node);
	else
		return expression_tree_walker(node, search_columns, search);
	return false;
}

/* The columns that these expressions, and HAVING, need from the grouping. */
GroupedColumns
find_grouped_columns(PlannerInfo *root, List *expressions)
{
	ColumnSearch search = {.keys = key_expressions(root, root->parse->groupClause)};

	search_columns((Node *) expressions, &search);
	search_columns(root->parse->havingQual, &search);
	return search.found;
}

static bool
contains_subselect(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	return IsA(node, SubPlan) ||
		   (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC) ||
		   expression_tree_walker(node, contains_subselect, NULL);
}

/*
 * Was this call written just as the one in GROUP BY?  By now each copy of a
 * sub-select has a plan of its own, so the two may no longer be equal.  But if the
 * call reads a column that is not grouped, the parser has vouched for it.
 */
static bool
repeats_grouping(PlannerInfo *root, const SessionGrouping *grouping, FuncExpr *call)
{
	ColumnSearch search = {.keys = key_expressions(root, root->parse->groupClause)};

	if (equal(call, grouping->call))
		return true;
	search_columns((Node *) call->args, &search);
	return contains_subselect((Node *) call, NULL) && search.found.others != NIL &&
		   root->parse->constraintDeps == NIL;
}

/* Refuse every call in a grouped query that is not its grouping->call. */
void
check_session_calls(PlannerInfo *root, const SessionGrouping *grouping)
{
	Query *query = root->parse;
	List *keys;
	List *nested;
	GroupedColumns columns;
	ListCell *cell;

	if (contains_session_call((Node *) query->jointree, NULL))
		refuse("session() is not allowed in WHERE or in a join condition",
			   "Put a condition on the session in HAVING.");
	if (grouping->call == NULL)
	{
		if (contains_session_call((Node *) root->processed_tlist, NULL) ||
			contains_session_call(query->havingQual, NULL))
			refuse_outside_group_by();
		return;
	}

	if (query->groupingSets != NIL)
		refuse(
			"session() cannot be used with grouping sets",
			"Use session_window(), which works under ROLLUP, or group by session() in "
			"a subquery and roll its rows up.");

	keys = key_expressions(root, query->groupClause);
	foreach (cell, keys)
		if (equal(strip_implicit_coercions(lfirst(cell)),
				  strip_implicit_coercions((Node *) grouping->time)))
			refuse("cannot group by both session() and its time",
				   "Remove the time from GROUP BY. For the session of each row, use "
				   "session_range(ts, gap) OVER (PARTITION BY key ORDER BY ts).");

	columns = find_grouped_columns(root, root->processed_tlist);
	nested = list_concat_copy(keys, grouping->call->args);
	foreach (cell, columns.aggregates)
		if (IsA(lfirst(cell), Aggref))
			nested = lappend(nested, lfirst(cell));
	if (contains_session_call((Node *) nested, NULL))
		refuse(
			"session() cannot be used inside an aggregate or a grouping expression",
			"Group by session() in a subquery, and use its result in the outer query.");
	foreach (cell, columns.sessions)
		if (!repeats_grouping(root, grouping, lfirst(cell)))
			refuse_second_call();
}
