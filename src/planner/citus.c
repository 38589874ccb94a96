/*
 * citus.c
 *	  Refusing GROUP BY session() where Citus would cut sessions into pieces.
 *
 * Citus runs a grouped query on each shard, and then merges groups that are equal.
 * Parts of one session are not equal, so that is right only if all the rows of a
 * key are in one shard.  We get to check because Citus first has the server plan
 * the query on the coordinator, as if the tables were local.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_namespace.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/paths.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat.h"
#include "planner/citus.h"

/* Does Citus manage the table?  If it shards it by a column, that is set too. */
static bool
look_up_table(Oid table, Var **column)
{
	Oid catalog_id = get_relname_relid("pg_dist_partition", PG_CATALOG_NAMESPACE);
	Relation catalog;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	*column = NULL;
	if (!OidIsValid(catalog_id))
		return false;

	catalog = table_open(catalog_id, AccessShareLock);
	ScanKeyInit(&key, get_attnum(catalog_id, "logicalrelid"), BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(table));
	scan = systable_beginscan(catalog, InvalidOid, false, NULL, 1, &key);
	if ((row = systable_getnext(scan)) != NULL)
	{
		bool isnull;
		Datum partkey = heap_getattr(row, get_attnum(catalog_id, "partkey"),
									 RelationGetDescr(catalog), &isnull);

		if (!isnull)
			*column = castNode(Var, stringToNode(TextDatumGetCString(partkey)));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return row != NULL;
}

bool
is_citus_table(Oid table)
{
	Var *column;

	return look_up_table(table, &column);
}

/* An outer join could give its columns a NULL in every shard. */
static bool
can_be_null_extended(PlannerInfo *root, Index relid)
{
	ListCell *cell;

	foreach (cell, root->join_info_list)
	{
		SpecialJoinInfo *join = lfirst(cell);

		if (bms_is_member(relid, join->syn_righthand) ||
			(join->jointype == JOIN_FULL && bms_is_member(relid, join->syn_lefthand)))
			return true;
	}
	return false;
}

static Var *
as_column(Node *expression)
{
	while (IsA(expression, RelabelType))
		expression = (Node *) ((RelabelType *) expression)->arg;
	return IsA(expression, Var) ? (Var *) expression : NULL;
}

static bool
lists_column(List *expressions, const Var *column)
{
	ListCell *cell;

	foreach (cell, expressions)
	{
		Var *var = as_column(lfirst(cell));

		if (var && var->varno == column->varno && var->varattno == column->varattno)
			return true;
	}
	return false;
}

/* Is the column a key, or equated to a key or to a constant? */
static bool
is_fixed_by_keys(PlannerInfo *root, List *keys, const Var *column)
{
	ListCell *class_cell;
	ListCell *cell;

	foreach (class_cell, root->eq_classes)
	{
		EquivalenceClass *equals = lfirst(class_cell);
		List *members = NIL;
		bool fixed = false;

		foreach (cell, equals->ec_members)
		{
			Node *member = (Node *) ((EquivalenceMember *) lfirst(cell))->em_expr;

			members = lappend(members, member);
			fixed |= IsA(member, Const) ||
					 (as_column(member) && lists_column(keys, as_column(member)));
		}
		if (fixed && lists_column(members, column))
			return true;
	}
	return lists_column(keys, column);
}

/* The expressions in a subquery that the keys fix. */
static List *
keys_in_subquery(PlannerInfo *root, List *keys, RelOptInfo *rel)
{
	List *inner = NIL;
	ListCell *cell;

	foreach (cell, rel->subroot->parse->targetList)
	{
		TargetEntry *output = lfirst(cell);
		Var column = {.varno = rel->relid, .varattno = output->resno};

		if (is_fixed_by_keys(root, keys, &column))
			inner = lappend(inner, output->expr);
	}
	return inner;
}

void
check_keys_confine_shards(PlannerInfo *root, List *keys)
{
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		RelOptInfo *rel = root->simple_rel_array[relid];
		RangeTblEntry *rte = root->simple_rte_array[relid];
		bool nullable;
		Var *column;

		if (rel == NULL)
			continue;
		nullable = can_be_null_extended(root, relid);
		if (rte->rtekind == RTE_SUBQUERY && rel->subroot != NULL)
			check_keys_confine_shards(
				rel->subroot, nullable ? NIL : keys_in_subquery(root, keys, rel));

		if (rte->rtekind != RTE_RELATION || !look_up_table(rte->relid, &column) ||
			column == NULL)
			continue;
		column->varno = relid;
		if (nullable || !is_fixed_by_keys(root, keys, column))
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg(
					"session() over distributed table \"%s\" must also be grouped by "
					"its distribution column \"%s\"",
					get_rel_name(rte->relid),
					get_attname(rte->relid, column->varattno, false)),
				errdetail("Otherwise each shard would find only parts of sessions."),
				errhint(
					"Use session_window() on the shards and session_merge() above it, "
					"or read the table through WITH ... AS MATERIALIZED."));
	}
}
