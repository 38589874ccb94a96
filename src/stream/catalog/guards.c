/*
 * guards.c
 *	  Keeping a flattened view from failing where the view itself does not.
 *
 * The server applies some conditions early: those on the nullable side of a join before
 * it joins that side's tables to each other, and those of a materialized WITH query, a
 * "fence", before anything reads it.  They may be what keeps a cast from failing.
 * Flattening loses that order, so an expression that could fail becomes
 *
 *	 CASE WHEN conditions THEN expression END
 *
 * No result changes.  Where the conditions do not hold, the whole side is NULL anyway, or
 * the row is filtered out.
 */
#include "postgres.h"

#include "optimizer/clauses.h"

#include "stream/catalog/exprs.h"
#include "stream/catalog/guards.h"

static Node *
guarded(List *conditions, Node *value)
{
	return contain_leaked_vars(value)
			   ? (Node *) only_when(copyObject(all_of(conditions)), (Expr *) value)
			   : value;
}

/* Add the tables whose probes lead back to one of these. */
Bitmapset *
add_dependents(const Flattened *flat, Bitmapset *tables)
{
	ListCell *cell;

	foreach (cell, flat->tables)
	{
		const LookupTable *lookup = lfirst(cell);

		if (!bms_is_member(lookup->relation, tables) &&
			bms_overlap(relations_in((Node *) lookup_probes(lookup)), tables))
			return add_dependents(flat, bms_add_member(tables, lookup->relation));
	}
	return tables;
}

/* Guard a table's probes by those of the scope's conditions that can be known by then. */
void
guard_probes(LookupTable *lookup, const Scope *scope, const Bitmapset *unknown)
{
	Bitmapset *known = bms_difference(scope->tables, unknown);
	List *conditions = NIL;
	ListCell *cell;

	foreach (cell, scope->conditions)
		if (bms_is_subset(relations_in(lfirst(cell)), known))
			conditions = lappend(conditions, lfirst(cell));
	foreach (cell, lookup->equalities)
	{
		List *operands = lfirst_node(OpExpr, cell)->args;

		lsecond(operands) = guarded(conditions, lsecond(operands));
	}
}

/* The same for those of these tables whose probes read the scope.  All have their keys. */
void
guard_tables(const Flattened *flat, const Scope *scope, const Bitmapset *tables)
{
	int table = -1;

	while ((table = bms_next_member(tables, table)) >= 0)
	{
		LookupTable *lookup = flattened_table(flat, table);

		if (bms_overlap(relations_in((Node *) lookup_probes(lookup)), scope->tables))
			guard_probes(lookup, scope,
						 add_dependents(flat, bms_make_singleton(table)));
	}
}

/* A fence's equalities have by now given way to tests that a row was found. */
static List *
conditions_of(const Scope *fence, List *all)
{
	List *conditions = NIL;
	ListCell *cell;

	foreach (cell, all)
		if (list_member_ptr(fence->conditions, lfirst(cell)) ||
			(IsA(lfirst(cell), NullTest) && !contain_leaked_vars(lfirst(cell)) &&
			 bms_is_subset(relations_in(lfirst(cell)), fence->tables)))
			conditions = lappend(conditions, lfirst(cell));
	return conditions;
}

/* Guard the conditions and probes that read a fence.  Inner fences come first. */
void
guard_fences(Flattened *flat, List *fences)
{
	Bitmapset *all = bms_add_range(NULL, 1, list_length(flat->tables));
	List *bare = list_copy(flat->conditions);
	ListCell *cell;

	foreach (cell, fences)
	{
		Scope *fence = lfirst(cell);
		ListCell *original;
		ListCell *condition;

		fence->conditions = conditions_of(fence, bare);
		forboth (original, bare, condition, flat->conditions)
			if (!list_member_ptr(fence->conditions, lfirst(original)) &&
				bms_overlap(relations_in(lfirst(original)), fence->tables))
				lfirst(condition) = guarded(fence->conditions, lfirst(condition));

		/* The planner filters a single table before it joins it. */
		if (bms_membership(fence->tables) == BMS_MULTIPLE)
			guard_tables(flat, fence, bms_difference(all, fence->tables));
	}
}
