/*
 * reads.c
 *	  Planning SessionRecent's subplans.
 *
 * Each is the query level's FROM and WHERE with a few more conditions, planned as a
 * subquery.  So indexes, partitions, joins and row security are the server's business.
 *
 * No copy of the query as it was parsed is to be had, since the library may be loaded
 * only while it is being planned.  We copy the preprocessed one, which can be
 * preprocessed again if it is as plain as check_rereadable() demands.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planmain.h"
#include "optimizer/planner.h"
#include "optimizer/prep.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "nodes/recent/compat.h"
#include "planner/recent/request.h"

/* The range table indexes in a join tree, of its joins as well. */
static bool
collect_relids(Node *node, Bitmapset **relids)
{
	if (node == NULL)
		return false;
	if (IsA(node, RangeTblRef))
		*relids = bms_add_member(*relids, ((RangeTblRef *) node)->rtindex);
	else if (IsA(node, JoinExpr) && ((JoinExpr *) node)->rtindex != 0)
		*relids = bms_add_member(*relids, ((JoinExpr *) node)->rtindex);
	return expression_tree_walker(node, collect_relids, relids);
}

static bool
belongs_to_its_level(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	return IsA(node, SubPlan) || IsA(node, PlaceHolderVar) ||
		   expression_tree_walker(node, belongs_to_its_level, NULL);
}

/*
 * A foreign table need not give two scans one snapshot.  And TimescaleDB and Citus keep
 * their own planning state in fields that a table's entry has no other use for.
 */
static bool
has_special_tables(const Query *query)
{
	ListCell *cell;

	foreach (cell, query->rtable)
	{
		RangeTblEntry *rte = lfirst(cell);

		if (rte->rtekind == RTE_RELATION &&
			(rte->relkind == RELKIND_FOREIGN_TABLE || rte->ctename != NULL ||
			 rte->values_lists != NIL))
			return true;
	}
	return false;
}

/* Can the level's rows be planned again, and are they the same however often read? */
FullRead
check_rereadable(const Request *request)
{
	Query *query = request->root->parse;
	List *expressions = list_make2(query->jointree, request->target->exprs);
	List *tables = NIL;
	Bitmapset *relids = NULL;

	if (has_special_tables(query))
		return FULL_READ_FROM;
	collect_relids((Node *) query->jointree, &relids);
	for (int i = -1; (i = bms_next_member(relids, i)) >= 0;)
	{
		RangeTblEntry *rte = rt_fetch(i, query->rtable);

		if (rte->rtekind == RTE_JOIN)
			continue;

		/* From 18 on, removing a self-join leaves the join tree without its meaning. */
		if (rte->rtekind != RTE_RELATION || rte->tablesample != NULL ||
			list_member_oid(tables, rte->relid))
			return FULL_READ_FROM;
		tables = lappend_oid(tables, rte->relid);
		expressions = lappend(expressions, rte->securityQuals);
	}
	if (query->hasTargetSRFs || query->rowMarks != NIL ||
		belongs_to_its_level((Node *) expressions, NULL) ||
		contain_volatile_functions((Node *) expressions))
		return FULL_READ_EXPRESSION;
	return FULL_READ_NONE;
}

/* Preprocessing turns conditions into lists, but does not accept those. */
static bool
restore_conditions(Node *node, void *unused)
{
	Node **quals;

	if (node == NULL ||
		!(IsA(node, List) || IsA(node, FromExpr) || IsA(node, JoinExpr)))
		return false;
	expression_tree_walker(node, restore_conditions, NULL);
	if (IsA(node, List))
		return false;
	quals =
		IsA(node, FromExpr) ? &((FromExpr *) node)->quals : &((JoinExpr *) node)->quals;
	if (*quals != NULL && IsA(*quals, List))
		*quals = (Node *) make_ands_explicit((List *) *quals);
	return false;
}

/* An entry that the join tree does not use, such as a partition's, only keeps its place. */
static RangeTblEntry *
copy_entry(RangeTblEntry *original, bool used)
{
	RangeTblEntry *rte = used ? copyObject(original) : makeNode(RangeTblEntry);
	ListCell *cell;

	if (!used)
	{
		rte->rtekind = RTE_RESULT;
		rte->eref = makeAlias("unused", NIL);

		/* A flattened LATERAL subquery leaves conditions that the planner must expect. */
		rte->lateral = original->lateral;
	}
	foreach (cell, rte->securityQuals)
		lfirst(cell) = make_ands_explicit(lfirst(cell));
	return rte;
}

static Query *
make_query(PlannerInfo *root, List *outputs, FromExpr *from, List *quals)
{
	Query *query = makeNode(Query);
	Bitmapset *relids = NULL;
	ListCell *cell;

	query->commandType = CMD_SELECT;
	query->jointree = copyObject(from);
	query->jointree->quals =
		(Node *) list_concat((List *) query->jointree->quals, copyObject(quals));
	restore_conditions((Node *) query->jointree, NULL);

	collect_relids((Node *) from, &relids);
	foreach (cell, root->parse->rtable)
		query->rtable =
			lappend(query->rtable,
					copy_entry(lfirst(cell),
							   bms_is_member(foreach_current_index(cell) + 1, relids)));
	copy_permissions(query, root->parse);

	foreach (cell, outputs)
		query->targetList =
			lappend(query->targetList,
					makeTargetEntry(copyObject(lfirst(cell)),
									foreach_current_index(cell) + 1, NULL, false));
	return query;
}

/* "quals" are those of the query's conditions whose Params SessionRecent sets. */
static Read *
plan_query(PlannerInfo *root, Query *query, List *quals)
{
	Read *read = palloc0(sizeof(Read));
	List *plan_params = root->plan_params;
	bool parallel = root->glob->parallelModeOK;
	ListCell *cell;

	/* This is how a subquery learns which parameters its parent provides. */
	root->plan_params = NIL;
	foreach (cell, quals)
	{
		Node *value = IsA(lfirst(cell), OpExpr) ? get_rightop(lfirst(cell)) : NULL;
		PlannerParamItem *item;

		if (value == NULL || !IsA(value, Param))
			continue;
		item = makeNode(PlannerParamItem);
		item->item = value;
		item->paramId = ((Param *) value)->paramid;
		root->plan_params = lappend(root->plan_params, item);
		read->params = lappend_int(read->params, item->paramId);
	}

	/* Workers would not be sent those, and would be started for every round. */
	root->glob->parallelModeOK = false;
	read->root = plan_subquery(root, query);
	root->glob->parallelModeOK = parallel;
	root->plan_params = plan_params;

	read->path = fetch_upper_rel(read->root, UPPERREL_FINAL, NULL)->cheapest_total_path;
	return read;
}

/* The conditions for rows from one time to another, both included. */
List *
between(const Request *request, Expr *from, Expr *to)
{
	return list_make2(compare_time_column(request->column, &request->plan.scale,
										  BTGreaterEqualStrategyNumber, from),
					  compare_time_column(request->column, &request->plan.scale,
										  BTLessEqualStrategyNumber, to));
}

/* Likewise for times that are known now, so that the planner can prune partitions. */
List *
during(const Request *request, Period span)
{
	return between(request, time_column_bound(&request->plan.scale, span.from, EARLIER),
				   time_column_bound(&request->plan.scale, span.to, LATER));
}

/* The level's FROM and WHERE, for only the key that a join asks for. */
static Query *
make_level_query(const Request *request, List *outputs, List *quals)
{
	return make_query(request->root, outputs, request->root->parse->jointree,
					  list_concat_copy(request->join_quals, quals));
}

/* The level's rows that also meet these conditions. */
Read *
plan_rows(const Request *request, List *quals)
{
	return plan_query(request->root,
					  make_level_query(request, request->target->exprs, quals), quals);
}

/* The time of the outermost of those. */
Read *
plan_edge(const Request *request, List *quals)
{
	Query *query =
		make_level_query(request, list_make2(request->time, request->column), quals);
	TypeCacheEntry *type =
		lookup_type_cache(exprType((Node *) request->column),
						  TYPECACHE_EQ_OPR | TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
	SortGroupClause *order = makeNode(SortGroupClause);

	order->tleSortGroupRef = 1;
	lsecond_node(TargetEntry, query->targetList)->ressortgroupref = 1;
	order->eqop = type->eq_opr;
	order->nulls_first = request->plan.inward == EARLIER;
	order->sortop = order->nulls_first ? type->gt_opr : type->lt_opr;
	set_reverse_sort(order, order->nulls_first);
	query->sortClause = list_make1(order);
	query->limitOption = LIMIT_OPTION_COUNT;
	query->limitCount = (Node *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64),
										   Int64GetDatum(1), false, true);
	return plan_query(request->root, query, quals);
}

/* A column of one of the level's tables, on all of its rows that the user may see. */
Read *
plan_gaps(const Request *request, Expr *column)
{
	RangeTblRef *table = makeNode(RangeTblRef);

	table->rtindex = castNode(Var, column)->varno;
	return plan_query(request->root,
					  make_query(request->root, list_make1(column),
								 makeFromExpr(list_make1(table), NULL), NIL),
					  NIL);
}

/* Make a subplan of a read, once its SessionRecent has been chosen. */
SubPlan *
finish_read(const Request *request, const Read *read, ReadKind kind)
{
	static const char *const names[] = {
		[READ_PERIOD] = "Rows of a Span",		[READ_KEY] = "Rows of a Key",
		[READ_WHOLE_KEY] = "All Rows of a Key", [READ_UNTIMED] = "Rows without a Time",
		[READ_EDGE] = "Outermost Time",			[READ_GAPS] = "Gaps"};
	PlannerGlobal *glob = request->root->glob;
	Plan *plan = create_plan(read->root, read->path);
	SubPlan *subplan = makeNode(SubPlan);
	ListCell *cell;

	glob->subplans = lappend(glob->subplans, plan);
	glob->subroots = lappend(glob->subroots, read->root);
	remember_subpath(glob, read->path);

	subplan->subLinkType = EXISTS_SUBLINK;
	subplan->plan_id = list_length(glob->subplans);
	subplan->plan_name = pstrdup(names[kind]);
	subplan->parParam = read->params;

	/* The arguments are never evaluated.  EXPLAIN shows them for the parameters. */
	foreach (cell, read->params)
	{
		const char *name = lfirst_int(cell) == request->plan.from_param ? "from"
						   : lfirst_int(cell) == request->plan.to_param ? "to"
																		: "key";

		subplan->args =
			lappend(subplan->args, makeConst(UNKNOWNOID, -1, InvalidOid, -2,
											 CStringGetDatum(name), false, false));
	}
	return subplan;
}
