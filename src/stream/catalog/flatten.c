/*
 * flatten.c
 *	  Reducing a view's FROM clause to its source and a list of look-up tables.
 *
 * Views, subqueries and WITH queries are replaced by what they compute, and every join
 * becomes a left join on a unique key and nothing else.  What an inner join adds to that
 * is a condition.  What an outer join adds is a "guard" on each use of its nullable side.
 * Thus
 *
 *	 SELECT p.gap, r.name FROM m JOIN p ON p.id = m.p LEFT JOIN r ON r.id = p.r AND r.live
 *
 * becomes
 *
 *	 SELECT p.gap, CASE WHEN r.id IS NOT NULL AND r.live THEN r.name END
 *	 FROM m LEFT JOIN p ON p.id = m.p LEFT JOIN r ON r.id = p.r WHERE p.id IS NOT NULL
 *
 * So the rest of a stream sees one row for each row of the source, with more columns.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "planner/marker.h"
#include "stream/catalog/exprs.h"
#include "stream/catalog/flatten.h"
#include "stream/catalog/guards.h"
#include "stream/catalog/owner.h"
#include "stream/catalog/sql.h"
#include "stream/compat.h"

/* What an entry of a range table stands for. */
typedef struct Referent
{
	int table;
	struct Level *inner; /* instead, for anything but a table */
	List *guards;		 /* the Scopes that can null it so far, innermost first */
} Referent;

typedef struct Level
{
	Flattened *flat;
	const struct Level *outer; /* the one in whose text it stands */
	const Query *query;
	Referent *items; /* by range table index */
} Level;

static Bitmapset *read_item(Level *level, Node *node, Scope *scope);

void
refuse_view(Oid view, const char *detail, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("view \"%s\" cannot define a stream", get_rel_name(view)),
			errdetail("%s", detail), errhint("%s", hint));
}

/* A table's own columns are NULL anyway when its row is not found. */
static Node *
guard(const Scope *scope, Node *value)
{
	if (IsA(value, Var) && list_length(scope->conditions) == 1 &&
		bms_membership(scope->tables) == BMS_SINGLETON &&
		bms_is_member((int) ((Var *) value)->varno, scope->tables))
		return value;
	return (Node *) only_when(copyObject(all_of(scope->conditions)), (Expr *) value);
}

/* Rewrite an expression of one query level to read the tables themselves. */
static Node *
substitute(Node *node, void *context)
{
	Level *level = context;
	const Var *var = (const Var *) node;
	const RangeTblEntry *entry;
	const Referent *item;
	ListCell *cell;

	if (node == NULL)
		return NULL;
	if (IsA(node, SubLink))
		refuse_view(level->flat->view, "It has a subquery in an expression.",
					"Join the table on a unique key instead.");
	if (!IsA(node, Var))
		return expression_tree_mutator(node, substitute, context);

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	entry = rt_fetch(var->varno, level->query->rtable);
	item = &level->items[var->varno];

	/* A trigger sees no value in a virtual generated column. */
	if (var->varattno <= 0 ||
		(item->table && get_attgenerated(entry->relid, var->varattno) == 'v'))
		refuse_view(level->flat->view,
					"It reads a whole row, a system column or a virtual column.",
					"Use the table's stored columns.");
	if (entry->rtekind == RTE_JOIN)
		return substitute(list_nth(entry->joinaliasvars, var->varattno - 1), level);
	if (item->table)
		node = (Node *) column_of_table(entry->relid, item->table, var->varattno);
	else
		node = substitute(
			(Node *) get_tle_by_resno(item->inner->query->targetList, var->varattno)
				->expr,
			item->inner);
	foreach (cell, item->guards)
		node = guard(lfirst(cell), node);
	return node;
}

static void
add_conditions(Level *level, Node *conditions, Scope *scope)
{
	scope->conditions = list_concat(
		scope->conditions, conjuncts_of((Expr *) substitute(conditions, level)));
}

/* Give each of these tables its key, from the scope's conditions. */
static void
find_keys(Flattened *flat, Scope *scope, Bitmapset *left)
{
	while (!bms_is_empty(left))
	{
		Bitmapset *unknown = add_dependents(flat, bms_copy(left));
		int table = -1;

		while (
			(table = bms_next_member(left, table)) >= 0 &&
			!lookup_find_key(flattened_table(flat, table), &scope->conditions, unknown))
			;
		if (table < 0)
			refuse_view(
				flat->view,
				psprintf("It does not join table \"%s\" on a unique key.",
						 get_rel_name(
							 flattened_table(flat, bms_next_member(left, -1))->table)),
				"Compare each column of its primary key, or of a unique constraint "
				"that is not deferrable, with = to a value from the other tables. "
				"If their types differ, cast the value to the column's. "
				"Keep the table of events on the left of a left join.");
		if (scope->nullable)
			guard_probes(flattened_table(flat, table), scope, unknown);
		left = bms_del_member(left, table);
	}
}

static Level *
read_level(Flattened *flat, const Level *outer, const Query *query, Scope *scope)
{
	Level *level = palloc(sizeof(Level));
	ListCell *cell;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	*level = (Level){flat, outer, query,
					 palloc0((list_length(query->rtable) + 1) * sizeof(Referent))};
	foreach (cell, query->jointree->fromlist)
		(void) read_item(level, lfirst(cell), scope);
	add_conditions(level, query->jointree->quals, scope);
	return level;
}

static Level *
read_subquery(const Level *outer, const Query *query, Scope *scope)
{
	if (query->hasAggs || query->groupClause || query->groupingSets ||
		query->havingQual || query->distinctClause || query->limitCount ||
		query->limitOffset || query->hasWindowFuncs || query->hasTargetSRFs ||
		query->setOperations || query->rowMarks)
		refuse_view(outer->flat->view,
					"It reads a view or subquery that does more than filter, rename, "
					"compute and join.",
					"Make the stream on the view that has GROUP BY session(), and let "
					"that read one row for each event.");
	return read_level(outer->flat, outer, query, scope);
}

/* The tables that have been met since there were so many. */
static Bitmapset *
tables_since(const Flattened *flat, int count)
{
	return bms_add_range(NULL, count + 1, list_length(flat->tables));
}

/* A WITH query that the server materializes: it filters before its reader sees a row. */
static Level *
read_fence(const Level *outer, const Query *query, Scope *scope)
{
	int tables = list_length(outer->flat->tables);
	int conditions = list_length(scope->conditions);
	Level *level = read_subquery(outer, query, scope);
	Scope *fence = palloc0(sizeof(Scope));

	fence->tables = tables_since(outer->flat, tables);
	fence->conditions = list_copy_tail(scope->conditions, conditions);
	scope->fences = lappend(scope->fences, fence);
	return level;
}

/* A view's WITH query only reads, and so is as good as a subquery at each use. */
static Level *
read_cte(const Level *level, const RangeTblEntry *entry, Scope *scope)
{
	ListCell *cell;

	for (Index i = 0; i < entry->ctelevelsup; i++)
		level = level->outer;
	foreach (cell, level->query->cteList)
	{
		const CommonTableExpr *cte = lfirst(cell);

		if (strcmp(cte->ctename, entry->ctename) != 0)
			continue;
		if (cte->ctematerialized == CTEMaterializeAlways ||
			(cte->ctematerialized == CTEMaterializeDefault && cte->cterefcount > 1))
			return read_fence(level, castNode(Query, cte->ctequery), scope);
		return read_subquery(level, castNode(Query, cte->ctequery), scope);
	}
	elog(ERROR, "could not find CTE \"%s\"", entry->ctename);
}

/* Whoever owns a view can replace it, and so have the stream run any code. */
static const Query *
inner_view_query(Flattened *flat, Relation view)
{
	Oid owner = relation_owner(flat->view);

	if (view->rd_rel->relowner != owner)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("views \"%s\" and \"%s\" must have the same owner",
					   get_rel_name(flat->view), RelationGetRelationName(view)),
				errhint("Run ALTER VIEW %s OWNER TO %s.",
						sql_relation(RelationGetRelid(view)),
						quote_identifier(GetUserNameFromId(owner, false))));
	if (RelationIsSecurityView(view))
		refuse_view(flat->view, "It reads a view that is a security barrier.",
					"Read that view's table instead.");
	flat->views = list_append_unique_oid(flat->views, RelationGetRelid(view));
	return copyObject(get_view_query(view));
}

static void
read_relation(Level *level, const RangeTblEntry *entry, Referent *item, Scope *scope)
{
	Flattened *flat = level->flat;
	Relation relation = relation_open(entry->relid, AccessShareLock);
	const Query *query = relation->rd_rel->relkind == RELKIND_VIEW
							 ? inner_view_query(flat, relation)
							 : NULL;
	LookupTable *table = palloc0(sizeof(LookupTable));

	relation_close(relation, NoLock);
	if (query != NULL)
	{
		item->inner = read_subquery(level, query, scope);
		return;
	}
	flat->tables = lappend(flat->tables, table);
	table->table = entry->relid;
	table->relation = item->table = list_length(flat->tables);
	if (entry->inh)
		flat->inherited = lappend_int(flat->inherited, item->table);
	scope->tables = bms_add_member(scope->tables, item->table);
}

static Bitmapset *
read_join(Level *level, const JoinExpr *join, Scope *scope)
{
	bool swap = join->jointype == JOIN_RIGHT;
	Scope *side = join->jointype == JOIN_INNER ? scope : palloc0(sizeof(Scope));
	Bitmapset *kept;
	Bitmapset *nullable;
	int before;
	int i = -1;

	if (join->jointype == JOIN_FULL)
		refuse_view(level->flat->view, "It has a full join.",
					"Use an inner or a left join.");
	kept = read_item(level, swap ? join->rarg : join->larg, scope);
	before = list_length(level->flat->tables);
	nullable = read_item(level, swap ? join->larg : join->rarg, side);
	add_conditions(level, join->quals, side);
	if (side != scope)
	{
		side->nullable = true;
		find_keys(level->flat, side, bms_copy(side->tables));
		guard_tables(level->flat, side,
					 bms_difference(tables_since(level->flat, before), side->tables));
		while ((i = bms_next_member(nullable, i)) >= 0)
			level->items[i].guards = lappend(level->items[i].guards, side);
	}
	return bms_union(kept, nullable);
}

/* Read an item of a FROM clause.  Returns the range table indexes of its leaves. */
static Bitmapset *
read_item(Level *level, Node *node, Scope *scope)
{
	const RangeTblEntry *entry;
	int i;

	if (IsA(node, JoinExpr))
		return read_join(level, (JoinExpr *) node, scope);
	i = castNode(RangeTblRef, node)->rtindex;
	entry = rt_fetch(i, level->query->rtable);
	if (entry->rtekind == RTE_SUBQUERY && !entry->lateral)
		level->items[i].inner = read_subquery(level, entry->subquery, scope);
	else if (entry->rtekind == RTE_CTE)
		level->items[i].inner = read_cte(level, entry, scope);
	else if (entry->rtekind == RTE_RELATION && entry->tablesample == NULL)
		read_relation(level, entry, &level->items[i], scope);
	else
		refuse_view(level->flat->view,
					"It reads a function, VALUES, a sample or a LATERAL subquery.",
					"Read tables, and views that filter, rename, compute and join.");
	return bms_make_singleton(i);
}

static Node *
time_argument(const FuncExpr *call)
{
	ListCell *cell;

	foreach (cell, call->args)
		if (IsA(lfirst(cell), NamedArgExpr) &&
			((NamedArgExpr *) lfirst(cell))->argnumber == 0)
			return (Node *) ((NamedArgExpr *) lfirst(cell))->arg;
	return linitial(call->args);
}

/* The source is the table that the time comes from. */
static int
find_source(const Flattened *flat, const Query *query, const Scope *scope)
{
	FuncExpr *call = session_call_in((Node *) query->targetList);
	Bitmapset *tables = call ? relations_in(time_argument(call)) : NULL;
	int source;

	if (bms_is_empty(tables))
		tables = scope->tables;
	if (!bms_get_singleton_member(tables, &source) ||
		!bms_is_member(source, scope->tables))
		refuse_view(flat->view, "It has no session() whose time comes from one table.",
					"Take the time from the table of events, and join the others to "
					"that.");
	return source;
}

typedef struct Grouping
{
	const FuncExpr *session;
	List *expressions;
} Grouping;

static Node *
aggregate_ungrouped(Node *node, void *context)
{
	const Grouping *grouping = context;

	if (node == NULL || IsA(node, Aggref) || IsA(node, GroupingFunc) ||
		IsA(node, SubLink) || is_session_call(node) ||
		list_member(grouping->expressions, node))
		return node;
	if (IsA(node, Var) &&
		OidIsValid(lookup_type_cache(exprType(node), TYPECACHE_CMP_PROC)->cmp_proc))
		return (Node *) session_edge(grouping->session, "session_first", (Expr *) node,
									 (Expr *) time_argument(grouping->session));
	return expression_tree_mutator(node, aggregate_ungrouped, context);
}

/*
 * A view that groups by a primary key may use the table's other columns as they are.  New
 * events can only be added to a session whose outputs follow from keys and aggregates, so
 * we take each such column from the session's first row, if its type has the order that
 * session_first() needs.
 */
static void
aggregate_dependents(Query *query)
{
	Grouping grouping = {
		session_call_in((Node *) query->targetList),
		get_sortgrouplist_exprs(query->groupClause, query->targetList)};

	if (query->constraintDeps == NIL || grouping.session == NULL ||
		grouping.session->funcresulttype != TSTZRANGEOID)
		return;
	query->targetList =
		(List *) aggregate_ungrouped((Node *) query->targetList, &grouping);
	query->havingQual = aggregate_ungrouped(query->havingQual, &grouping);
	query->hasAggs = true;
}

/* This rewrites the query's target list and HAVING, and locks all that it reads. */
Flattened
flatten_view(Oid view, Query *query)
{
	Flattened flat = {.view = view};
	Scope scope = {0};
	Level *level = read_level(&flat, NULL, query, &scope);

	query->cteList = NIL;
	query->targetList =
		(List *) flatten_group_exprs(NULL, query, (Node *) query->targetList);
	query->havingQual = flatten_group_exprs(NULL, query, query->havingQual);
	forget_group_rte(query);
	aggregate_dependents(query);
	query->targetList = (List *) substitute((Node *) query->targetList, level);
	query->havingQual = substitute(query->havingQual, level);

	flat.source = find_source(&flat, query, &scope);
	find_keys(&flat, &scope, bms_del_member(scope.tables, flat.source));
	flat.conditions = scope.conditions;
	guard_fences(&flat, scope.fences);
	return flat;
}
