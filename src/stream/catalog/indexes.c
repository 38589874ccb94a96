/*
 * indexes.c
 *	  Whether the source has an index that finds one session's rows.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_am.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "storage/bufmgr.h"
#include "tcop/tcopprot.h"
#include "utils/ruleutils.h"

#include "stream/catalog/exprs.h"
#include "stream/catalog/indexes.h"
#include "stream/catalog/sql.h"
#include "stream/catalog/survey.h"

/*
 * What an index on the source must hold to find the rows that have some value of this.
 * For a column of a look-up table, that is what the table is joined on.
 */
static Expr *
as_source_has_it(const Definition *definition, Expr *key)
{
	const Var *column = bare_column((Node *) key);
	const LookupTable *lookup =
		column ? definition_lookup(definition, (int) column->varno) : NULL;

	if (lookup != NULL)
		return as_source_has_it(definition, linitial(lookup_probes(lookup)));
	return reads_only_source((Node *) key) ? key : NULL;
}

/* The view's filter, its time, the column behind that, and its keys.  Some may be NULL. */
static List *
list_expressions(const Definition *definition)
{
	List *expressions =
		list_make3(definition->filter, definition->time, definition->converted);

	for (int i = 0; i < definition->nkeys; i++)
		expressions = lappend(
			expressions, as_source_has_it(definition, definition_key(definition, i)));
	return expressions;
}

/* Does column i of the index hold this expression? */
static bool
index_column_is(Relation index, int i, Node *expression)
{
	const int16 *columns = index->rd_index->indkey.values;
	Node *wanted = strip_implicit_coercions(expression);
	int earlier = 0;

	if (expression == NULL || index->rd_indcollation[i] != exprCollation(expression))
		return false;
	if (columns[i] != 0)
		return IsA(wanted, Var) && ((Var *) wanted)->varattno == columns[i];
	for (int j = 0; j < i; j++)
		earlier += columns[j] == 0;
	return equal(wanted, strip_implicit_coercions(
							 list_nth(RelationGetIndexExpressions(index), earlier)));
}

/* It must begin with one or more of the keys and then the time, or perhaps with that. */
static uint64
index_finds(Relation index, List *expressions, bool time_suffices)
{
	int nkeys = list_length(expressions) - 3;
	uint64 keys = 0;

	if (index->rd_rel->relam != BTREE_AM_OID || !index->rd_index->indisvalid ||
		!predicate_implied_by(RelationGetIndexPredicate(index),
							  make_ands_implicit(linitial(expressions)), false))
		return 0;

	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		uint64 before = keys;

		if (index_column_is(index, i, lsecond(expressions)))
			return i > 0 || time_suffices ? keys | INDEXED_TIME : 0;
		if (index_column_is(index, i, lthird(expressions)))
			return i > 0 || time_suffices ? keys | INDEXED_CONVERTED : 0;
		for (int key = 0; key < nkeys; key++)
			if (index_column_is(index, i, list_nth(expressions, key + 3)))
				keys |= INDEXED_KEY(key);
		if (keys == before)
			break;
	}
	return 0;
}

static uint64
table_indexed_by(Relation table, List *expressions, bool time_suffices)
{
	uint64 best = 0;
	ListCell *cell;

	foreach (cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		uint64 found = index_finds(index, expressions, time_suffices);

		best = Max(best, found);
		index_close(index, AccessShareLock);
	}
	return best;
}

/*
 * Which of the time and the keys can be looked up, by an index on the source or on
 * each partition that is not empty?  0 if a session's rows take a scan to find.
 */
uint64
source_indexed_by(const Definition *definition)
{
	Relation source = table_open(definition->source, NoLock);
	List *expressions =
		(List *) expression_planner((Expr *) list_expressions(definition));
	bool time_suffices = definition->nkeys == 0 || definition_looks_up_key(definition);
	uint64 result = table_indexed_by(source, expressions, time_suffices);
	bool first = true;
	ListCell *cell;

	foreach (cell, result == 0 ? source_tables(definition, AccessShareLock) : NIL)
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);

		if (table->rd_rel->relkind == RELKIND_RELATION &&
			RelationGetNumberOfBlocks(table) > 0)
		{
			uint64 found = table_indexed_by(
				table, map_partition_varattnos(expressions, 1, table, source),
				time_suffices);

			result = first ? found : result & found;
			first = false;
		}
		table_close(table, NoLock);
	}
	table_close(source, NoLock);
	return result;
}

/* How many rows the source has.  Only a plan reckons with those that are compressed. */
double
source_estimate_rows(const Definition *definition)
{
	Query *query = copyObject(definition->query);
	RangeTblRef *source = makeNode(RangeTblRef);

	source->rtindex = SOURCE_RELATION;
	query->rtable = list_truncate(query->rtable, SOURCE_RELATION);
	query->jointree = makeFromExpr(list_make1(source), NULL);
	query->targetList = query->groupClause = NIL;
	query->hasAggs = false;
	return pg_plan_query(query, NULL, 0, NULL)->planTree->plan_rows;
}

/* A statement for the user to run. */
char *
source_index_statement(const Definition *definition)
{
	List *context = deparse_context_for("source", definition->source);
	List *columns = NIL;

	for (int i = 0; i <= definition->nkeys; i++)
	{
		Expr *column = i < definition->nkeys
						   ? as_source_has_it(definition, definition_key(definition, i))
					   : definition->converted ? definition->converted
											   : definition->time;
		char *text;

		if (column == NULL)
			continue;
		text = deparse_expression((Node *) column, context, false, false);
		columns = lappend(columns, IsA(column, Var) ? text : psprintf("(%s)", text));
	}
	return psprintf("CREATE INDEX ON %s (%s);", sql_relation(definition->source),
					sql_list(columns));
}
