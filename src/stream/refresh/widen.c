/*
 * widen.c
 *	  The columns that a refresh computes beside the view's own.
 *
 * A view's columns are not always enough to add rows to one of its sessions, and HAVING
 * leaves out sessions that may yet grow.  So for
 *
 *	 SELECT k, session(ts, gap) AS s, avg(v), 1 / max(v) ... HAVING min(v) > 0
 *
 * a refresh works with
 *
 *	 SELECT k, session(ts, gap) AS s, avg(v), CASE WHEN min(v) > 0 THEN 1 / max(v) END,
 *			sum(v), count(v), max(v), min(v), min(v) > 0 ...
 *
 * The added aggregates are the "working totals".  There are none unless the view
 * "folds", which is when merging totals gives all that it needs.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "fold/merge.h"
#include "stream/catalog/exprs.h"
#include "stream/catalog/rowset.h"
#include "stream/refresh/widen.h"

static Node *
replace_averages(Node *node, void *context)
{
	if (node != NULL && IsA(node, Aggref))
		return merge_for((Aggref *) node).kind == MERGE_AVERAGE
				   ? (Node *) average_from_totals((Aggref *) node)
				   : node;
	return expression_tree_mutator(node, replace_averages, context);
}

Expr *
without_averages(Expr *expression)
{
	return (Expr *) replace_averages((Node *) expression, NULL);
}

/* An argument of session() that is constant needs no total. */
static Expr *
argument_total(const char *aggregate, Expr *argument)
{
	Expr *simple = expression_planner(argument);

	return IsA(simple, Const)
			   ? simple
			   : (Expr *) make_builtin_aggregate(aggregate, argument, NULL);
}

/* An aggregate, or a constant. */
Expr *
fact_expression(const Definition *definition, Fact fact)
{
	switch (fact)
	{
		case FACT_LAST_TIME:
			return (Expr *) make_builtin_aggregate("max", definition->time, NULL);
		case FACT_EVENTS:
			return (Expr *) make_aggregate(F_COUNT_, NIL, NULL);
		case FACT_MAX_LENGTH:
			return argument_total("max", definition->max_length);
		case FACT_MAX_EVENTS:
			return argument_total("max", definition->max_events);
		case FACT_STARTS:
			return argument_total("bool_or", definition->starts_when);
		case FACT_ENDS:
			return argument_total("bool_or", definition->ends_when);
		default:
			if (IsA(definition->split_on, Const))
				return (Expr *) makeBoolConst(false, true);
			return session_edge(
				castNode(FuncExpr, definition->columns[definition->session]),
				fact == FACT_FIRST_VALUE ? "session_first" : "session_last",
				definition->split_on, definition->time);
	}
}

/* The column that this expression gives, or NO_COLUMN. */
int
column_with(const Definition *definition, const void *expression)
{
	for (int i = 0; i < totals_end(definition); i++)
		if (equal(definition->columns[i], expression))
			return i;
	return NO_COLUMN;
}

/* A copy of the definition with these further columns. */
static Definition *
with_columns(const Definition *definition, List *added)
{
	Definition *wide =
		memcpy(palloc(sizeof(Definition)), definition, sizeof(Definition));
	int count = definition->shown->natts;
	ListCell *cell;

	if (definition->having != NULL)
		added = lappend(list_copy(added), definition->having);
	wide->row = CreateTemplateTupleDesc(count + list_length(added));
	wide->columns = palloc(wide->row->natts * sizeof(Expr *));
	for (int i = 0; i < count; i++)
	{
		TupleDescCopyEntry(wide->row, i + 1, definition->shown, i + 1);
		wide->columns[i] = definition->columns[i];
	}
	foreach (cell, added)
	{
		describe_column(wide->row, count, psprintf("c%d", count + 1),
						exprType(lfirst(cell)), exprCollation(lfirst(cell)));
		wide->columns[count++] = lfirst(cell);
	}
	return wide;
}

/* Can the values of split_on be told apart by session_first() and session_last()? */
static bool
can_order_splits(const Definition *definition)
{
	return IsA(definition->split_on, Const) ||
		   OidIsValid(lookup_type_cache(exprType((Node *) definition->split_on),
										TYPECACHE_CMP_PROC)
						  ->cmp_proc);
}

/* Add the aggregates in an expression to a list.  True if one cannot be merged. */
static bool
collect_totals(Node *node, void *totals)
{
	MergeKind kind;

	if (node == NULL || !IsA(node, Aggref))
		return expression_tree_walker(node, collect_totals, totals);
	kind = merge_for((Aggref *) node).kind;
	*(List **) totals = list_append_unique(*(List **) totals, node);
	if (kind == MERGE_FIRST || kind == MERGE_LAST)
		*(List **) totals =
			list_append_unique(*(List **) totals, edge_time((Aggref *) node));

	/* An anonymous record could not be read back. */
	return kind == MERGE_NEVER || get_typtype(exprType(node)) == TYPTYPE_PSEUDO;
}

/* The definition with its working totals, or NULL if the view does not fold. */
static Definition *
with_totals(const Definition *definition)
{
	List *formulas = list_make1(without_averages(definition->having));
	List *shown = NIL;
	List *totals = NIL;
	Bitmapset *known = NULL;
	Definition *wide;

	for (int i = 0; i < definition->shown->natts; i++)
	{
		shown = lappend(shown, definition->columns[i]);
		formulas = lappend(formulas, without_averages(definition->columns[i]));
	}
	for (Fact fact = 0; definition_is_capped(definition) && fact < NUM_FACTS; fact++)
		formulas = lappend(formulas, fact_expression(definition, fact));
	if (!can_order_splits(definition) || collect_totals((Node *) formulas, &totals) ||
		list_length(shown) + list_length(totals) > MaxHeapAttributeNumber / 2)
		return NULL;

	wide = with_columns(definition, list_difference(totals, shown));
	for (int i = 0; i < totals_end(wide); i++)
		if (i == wide->session || definition_has_key(wide, i) ||
			list_member(totals, wide->columns[i]))
			known = bms_add_member(known, i);
	wide->folds = definition_derive(wide, (Expr *) formulas, known) != NULL;
	return wide->folds ? wide : NULL;
}

/* HAVING may be what keeps an output from dividing by zero. */
static void
widen_query(Definition *wide)
{
	Query *query = wide->query = copyObject(wide->query);
	int count = wide->shown->natts;
	ListCell *cell;

	query->targetList = list_truncate(query->targetList, count);
	foreach (cell, query->targetList)
	{
		TargetEntry *target = lfirst(cell);
		int i = foreach_current_index(cell);

		if (i != wide->session && !definition_has_key(wide, i) &&
			!IsA(target->expr, Aggref))
			target->expr = only_when(copyObject(wide->having), target->expr);
	}
	for (int i = count; i < wide->row->natts; i++)
		query->targetList = lappend(query->targetList,
									makeTargetEntry(copyObject(wide->columns[i]),
													(AttrNumber) (i + 1), NULL, false));
	query->hasAggs = contain_agg_clause((Node *) query->targetList);
}

/* This evaluates the view's constants, so the caller must have become its owner. */
Definition *
definition_widen(const Definition *definition)
{
	Definition *wide = with_totals(definition);

	if (wide == NULL)
		wide = with_columns(definition, NIL);
	widen_query(wide);
	return wide;
}
