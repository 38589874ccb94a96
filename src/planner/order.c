/*
 * order.c
 *	  Getting from the scans and joins the columns and the order that sessions need.
 *
 * The planner takes session() for an ordinary grouping expression: it looks for
 * paths that are sorted by it, and computes it below the grouping.  What we need
 * is paths sorted by its time, and its arguments as columns.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/tlist.h"
#include "utils/typcache.h"

#include "planner/path.h"

/* A sortgroupref for the time, which has no target entry of its own. */
static Index
time_reference(PlannerInfo *root)
{
	Index last = 0;
	ListCell *cell;

	foreach (cell, root->processed_tlist)
		last = Max(last, lfirst_node(TargetEntry, cell)->ressortgroupref);
	return last + 1;
}

/* The order by keys and then by time.  The keys must be sortable. */
List *
session_pathkeys(PlannerInfo *root, const SessionGrouping *grouping)
{
	TypeCacheEntry *type = lookup_type_cache(exprType((Node *) grouping->time),
											 TYPECACHE_EQ_OPR | TYPECACHE_LT_OPR);
	TargetEntry *time = makeTargetEntry(grouping->time, 0, NULL, true);
	SortGroupClause *ascending = makeNode(SortGroupClause);

	time->ressortgroupref = ascending->tleSortGroupRef = time_reference(root);
	ascending->eqop = type->eq_opr;
	ascending->sortop = type->lt_opr;
	return make_pathkeys_for_sortclauses(
		root, lappend(list_copy(grouping->keys), ascending),
		lappend(list_copy(root->processed_tlist), time));
}

/*
 * Make that the order for which paths are kept.  There is no hook between the
 * planner's own choice and its first paths, so if "rel" is a plain table that has
 * paths already, look at its indexes again.
 */
void
ask_for_session_order(PlannerInfo *root, RelOptInfo *rel)
{
	SessionGrouping grouping;
	List *pathkeys;
	RangeTblEntry *rte;

	if (root->parse->groupClause == NIL || root->parse->groupingSets != NIL ||
		!root->ec_merging_done || !find_session_grouping(root, &grouping) ||
		!grouping_is_sortable(grouping.keys))
		return;

	pathkeys = session_pathkeys(root, &grouping);
	if (compare_pathkeys(pathkeys, root->query_pathkeys) == PATHKEYS_EQUAL)
		return;
	root->query_pathkeys = pathkeys;
	rte = root->simple_rte_array[rel->relid];
	if (rel->pathlist != NIL && !IS_DUMMY_REL(rel) && !rte->inh &&
		rte->tablesample == NULL)
		create_index_paths(root, rel);
}

/*
 * Replace session() by its arguments in the output of the scans and joins.
 *
 * Every path of the relation that outputs it shares the relation's PathTarget,
 * from the projection above each scan to Append and Gather, so we change that in
 * place, and likewise in each partition.
 */
void
remove_marker(PlannerInfo *root, RelOptInfo *rel, const SessionGrouping *grouping)
{
	PathTarget *target = rel->reltarget;
	FuncExpr *call = NULL;
	ListCell *cell;

	foreach (cell, target->exprs)
	{
		if (!is_session_call(lfirst(cell)))
			continue;
		call = lfirst(cell);
		lfirst(cell) = linitial(call->args);
		target->sortgrouprefs[foreach_current_index(cell)] = time_reference(root);
	}
	if (call == NULL)
		return;

	if (!is_same_for_all_rows(root, grouping->gap))
		add_column_to_pathtarget(target, lsecond(call->args), 0);
	if (!is_same_for_all_rows(root, grouping->max_length))
		add_column_to_pathtarget(target, lthird(call->args), 0);
	target->has_volatile_expr = VOLATILITY_UNKNOWN;
	set_pathtarget_cost_width(root, target);

	for (int i = 0; rel->part_rels != NULL && i < rel->nparts; i++)
		if (rel->part_rels[i] != NULL)
			remove_marker(root, rel->part_rels[i], grouping);
}
