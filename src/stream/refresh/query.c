/*
 * query.c
 *	  Running the view over a part of its rows.
 *
 * We add conditions to the view's own query tree, or change what it reads, and plan
 * that.  Printing it as SQL would not do: IS DISTINCT FROM, NULLIF and CASE x WHEN
 * cannot name their operator's schema, so that citext's = would come back as text's.
 */
#include "postgres.h"

#include "access/attmap.h"
#include "access/stratnum.h"
#include "access/sysattr.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "parser/parse_func.h"
#include "rewrite/rewriteManip.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "stream/catalog/hypertable.h"
#include "stream/catalog/indexes.h"
#include "stream/compat.h"
#include "stream/refresh/query.h"
#include "stream/refresh/store.h"

/* What error reports and EXPLAIN show as the query's text. */
#define QUERY_TEXT "/* the view of a session stream */"

/* A plan to be run in the active snapshot. */
static PlannedStmt *
plan_query(const Definition *definition, Query *query, int options)
{
	PlannedStmt *plan = pg_plan_query(query, QUERY_TEXT, options, NULL);

	if (is_hypertable(definition->source))
		hypertable_check_plan(plan->relationOids);
	return plan;
}

/* A copy that reads a row of definition->reads, instead of a row of the source. */
Node *
over_reads(const Definition *definition, Node *node)
{
	AttrMap *map = make_attrmap(llast_int(definition->reads));
	bool whole_row;
	ListCell *cell;

	foreach (cell, definition->reads)
		map->attnums[lfirst_int(cell) - 1] =
			(AttrNumber) (foreach_current_index(cell) + 1);
	return map_variable_attnos(node, 1, 0, map, InvalidOid, &whole_row);
}

static Expr *
relabel(Expr *value, Oid type)
{
	return exprType((Node *) value) == type
			   ? value
			   : (Expr *) makeRelabelType(value, type, -1,
										  exprCollation((Node *) value),
										  COERCE_IMPLICIT_CAST);
}

/* Compare two values of a type, as its default btree operator class does. */
static Expr *
compare(Oid type, Expr *left, int16 strategy, Expr *right)
{
	TypeCacheEntry *entry = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY);
	Oid input = entry->btree_opintype;
	Oid member = get_opfamily_member(entry->btree_opf, input, input, strategy);

	if (get_typtype(input) != TYPTYPE_PSEUDO)
		type = input;
	return make_opclause(member, BOOLOID, false, relabel(copyObject(left), type),
						 relabel(right, type), InvalidOid,
						 exprCollation((Node *) left));
}

static Expr *
time_is(const Definition *definition, int16 strategy, Expr *other)
{
	return compare(TIMESTAMPTZOID, definition->time, strategy, other);
}

static Expr *
time_constant(TimestampTz time)
{
	return (Expr *) makeConst(TIMESTAMPTZOID, -1, InvalidOid, sizeof(TimestampTz),
							  TimestampTzGetDatum(time), false, true);
}

static Expr *
parameter(int number, Oid type)
{
	Param *param = makeNode(Param);

	param->paramkind = PARAM_EXTERN;
	param->paramid = number;
	param->paramtype = type;
	param->paramtypmod = -1;
	param->paramcollid = get_typcollation(type);
	return (Expr *) param;
}

/* Conditions to add to the view. */
typedef struct Restriction
{
	List *safe; /* those that cannot fail */
	List *unsafe;
} Restriction;

static void
add_condition(Restriction *restriction, Expr *condition, bool safe)
{
	List **conditions = safe ? &restriction->safe : &restriction->unsafe;

	*conditions = lappend(*conditions, condition);
}

/* Make those parts of the filter that could fail wait for a condition. */
static void
guard_filter(Query *query, Expr *condition)
{
	List *conditions = list_make1(condition);
	ListCell *cell;

	foreach (cell, conjuncts_of((Expr *) query->jointree->quals))
		conditions =
			lappend(conditions, contain_leaked_vars(lfirst(cell))
									? only_when(copyObject(condition), lfirst(cell))
									: lfirst(cell));
	query->jointree->quals = (Node *) all_of(conditions);
}

/*
 * A copy of the view with more conditions.  The safe ones go before its filter, so that
 * this never sees a row that is none of our business.  The others go after it, as it may
 * be what makes a cast safe.
 *
 * A security barrier does the former, unless a condition reads a look-up table.  Then the
 * way to the source's rows is through the join, and behind a barrier no index may be
 * searched with an operator that is not leakproof, such as numeric's or citext's =.
 */
static Query *
restricted_view(const Definition *definition, Restriction restriction)
{
	Query *query = copyObject(definition->query);
	Expr *safe = all_of(restriction.safe);
	ListCell *cell;

	foreach (cell, restriction.unsafe)
		query->jointree->quals = make_and_qual(
			query->jointree->quals,
			(Node *) only_when(copyObject(definition->filter), lfirst(cell)));
	if (!reads_only_source((Node *) safe))
		guard_filter(query, safe);
	else if (safe != NULL)
		linitial_node(RangeTblEntry, query->rtable)->securityQuals = list_make1(safe);
	return query;
}

static bool
is_column(Expr *expression)
{
	return IsA(expression, Var) && ((Var *) expression)->varno == SOURCE_RELATION;
}

static Expr *
converted_is(const Definition *definition, int16 strategy, Expr *bound)
{
	return compare_time_column(copyObject(definition->converted), &definition->scale,
							   strategy, bound);
}

/*
 * Leave out the events on one side of a time.  A time's own column, if it has one, gets
 * the condition too, for indexes and pruning.
 */
static void
add_limit(Restriction *restriction, const Definition *definition, Side side,
		  TimestampTz time)
{
	int16 strategy =
		side == EARLIER ? BTGreaterEqualStrategyNumber : BTLessEqualStrategyNumber;

	if (time == (side == EARLIER ? DT_NOBEGIN : DT_NOEND))
		return;
	add_condition(restriction, time_is(definition, strategy, time_constant(time)),
				  is_column(definition->time));
	if (definition->converted != NULL)
		add_condition(restriction,
					  converted_is(definition, strategy,
								   time_column_bound(&definition->scale, time, side)),
					  true);
}

/* Rows up to infinity include those at infinity, for which the view must fail. */
static TimestampTz
last_before(TimestampTz until)
{
	return until == DT_NOEND ? until : until - 1;
}

static Expr *
call_is_late(const Stream *stream)
{
	static const Oid types[] = {TIMESTAMPTZOID, RECORDOID};
	const Definition *definition = stream->definition;
	List *name =
		list_make2(makeString(get_namespace_name(stream->link->extension_schema)),
				   makeString("session_stream_is_late"));
	RowExpr *key = makeNode(RowExpr);

	key->row_typeid = RECORDOID;
	for (int i = 0; i < definition->nkeys; i++)
	{
		key->args = lappend(key->args, copyObject(definition_key(definition, i)));
		key->colnames = lappend(key->colnames, makeString(psprintf("k%d", i + 1)));
	}
	return (Expr *) makeFuncExpr(LookupFuncName(name, lengthof(types), types, false),
								 BOOLOID, list_make2(copyObject(definition->time), key),
								 InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
}

/*
 * The view over the rows at or after their frontiers, none of which is before
 * "earliest".  Run it within with_frontiers().
 */
PlannedStmt *
plan_after_frontiers(const Stream *stream, TimestampTz earliest)
{
	const Definition *definition = stream->definition;
	Restriction restriction = {0};
	Expr *recent = time_is(definition, BTGreaterEqualStrategyNumber,
						   time_constant(latest_frontier(stream)));

	add_limit(&restriction, definition, EARLIER, earliest);
	if (latest_frontier(stream) != DT_NOBEGIN)
		add_condition(
			&restriction,
			make_orclause(list_make2(recent, make_notclause(call_is_late(stream)))),
			false);
	return plan_query(definition, restricted_view(definition, restriction),
					  CURSOR_OPT_PARALLEL_OK);
}

static Expr *
key_is(const Definition *definition, int i, bool isnull)
{
	Oid type = TupleDescAttr(definition->row, definition->keys[i])->atttypid;
	Expr *key = relabel(copyObject(definition_key(definition, i)), type);

	return isnull ? null_test(key, IS_NULL)
				  : compare(type, key, BTEqualStrategyNumber, parameter(i + 5, type));
}

/* Can key i be computed for any row, even one that the filter rejects? */
static bool
key_is_safe(const Definition *definition, int i, uint64 indexed)
{
	Node *key = (Node *) definition_key(definition, i);

	return bare_column(key) != NULL ||
		   (reads_only_source(key) && (indexed & INDEXED_KEY(i)));
}

/*
 * The view over one key's rows in a stretch of time; see region_parameters().  The
 * plan serves the keys that are NULL where this one is, and the stretches "within".
 * "indexed" is the result of source_indexed_by(): what an index holds has been computed
 * without error before.
 */
PlannedStmt *
plan_region(const Definition *definition, const Session *key, Run within,
			uint64 indexed)
{
	Restriction restriction = {0};
	bool time_safe = is_column(definition->time) || (indexed & INDEXED_TIME);

	for (int i = 0; i < definition->nkeys; i++)
		add_condition(&restriction,
					  key_is(definition, i, key->isnull[definition->keys[i]]),
					  key_is_safe(definition, i, indexed));
	add_condition(
		&restriction,
		time_is(definition, BTGreaterEqualStrategyNumber, parameter(1, TIMESTAMPTZOID)),
		time_safe);
	add_condition(
		&restriction,
		time_is(definition, BTLessEqualStrategyNumber, parameter(2, TIMESTAMPTZOID)),
		time_safe);
	if (definition->converted != NULL)
		restriction.safe = list_concat(
			restriction.safe,
			list_make2(converted_is(definition, BTGreaterEqualStrategyNumber,
									parameter(3, definition->scale.type)),
					   converted_is(definition, BTLessEqualStrategyNumber,
									parameter(4, definition->scale.type))));
	add_limit(&restriction, definition, EARLIER, within.start);
	add_limit(&restriction, definition, LATER, last_before(within.end));
	return plan_query(definition, restricted_view(definition, restriction), 0);
}

ParamListInfo
region_parameters(const Definition *definition, const Session *key, TimestampTz from,
				  TimestampTz until)
{
	ParamListInfo list = makeParamList(definition->nkeys + 4);
	TimestampTz last = last_before(until);

	for (Side side = 0; side < SIDES; side++)
	{
		TimestampTz time = side == EARLIER ? from : last;

		list->params[side] =
			(ParamExternData){TimestampTzGetDatum(time), false, 0, TIMESTAMPTZOID};
		list->params[SIDES + side] =
			definition->converted == NULL
				? (ParamExternData){.isnull = true}
				: (ParamExternData){scale_bound(&definition->scale, time, side), false,
									0, definition->scale.type};
	}
	for (int i = 0; i < definition->nkeys; i++)
	{
		int column = definition->keys[i];
		Oid type = TupleDescAttr(definition->row, column)->atttypid;

		list->params[i + 4] =
			(ParamExternData){key->values[column], key->isnull[column], 0, type};
	}
	return list;
}

static RangeTblEntry *
input_entry(Rows *input)
{
	RangeTblEntry *table = makeNode(RangeTblEntry);

	table->rtekind = RTE_NAMEDTUPLESTORE;
	table->enrname = INPUT_NAME;
	table->enrtuples = (double) rows_count(input);
	table->eref = makeAlias(INPUT_NAME, NIL);
	for (int i = 0; i < input->columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(input->columns, i);

		table->eref->colnames =
			lappend(table->eref->colnames, makeString(NameStr(column->attname)));
		table->coltypes = lappend_oid(table->coltypes, column->atttypid);
		table->coltypmods = lappend_int(table->coltypmods, column->atttypmod);
		table->colcollations = lappend_oid(table->colcollations, column->attcollation);
	}
	return table;
}

/* The view over rows that look like these, whose columns are describe_reads(). */
PlannedStmt *
plan_over_input(const Definition *definition, Rows *input)
{
	Query *query =
		(Query *) over_reads(definition, (Node *) copyObject(definition->query));

	linitial(query->rtable) = input_entry(input);
	return plan_query(definition, query, 0);
}

/* The look-up table's equalities, with the input's columns in place of its own. */
static List *
input_equals_probes(const LookupTable *lookup, int input)
{
	LookupTable copy = {.equalities = copyObject(lookup->equalities)};

	for (int i = 0; i < list_length(copy.equalities); i++)
	{
		Var *key = lookup_key(&copy, i);

		*key = *makeVar(input, (AttrNumber) (i + 1), key->vartype, key->vartypmod,
						key->varcollid, 0);
	}
	return copy.equalities;
}

/*
 * The source's rows, as describe_reads() has them, that probe a look-up table for one of
 * these keys.  The planner removes the joins that this leaves without a use.
 */
static Query *
rows_joining(const Definition *definition, const LookupTable *lookup, Rows *keys,
			 TimestampTz earliest)
{
	Query *query = copyObject(definition->query);
	RangeTblRef *input = makeNode(RangeTblRef);
	Restriction recent = {0};
	List *conditions;
	ListCell *cell;

	query->rtable = lappend(query->rtable, input_entry(keys));
	input->rtindex = list_length(query->rtable);
	conditions = input_equals_probes(lookup, input->rtindex);
	foreach (cell, conjuncts_of((Expr *) query->jointree->quals))
		if (reads_only_source(lfirst(cell)))
			conditions = lappend(conditions, lfirst(cell));
	add_limit(&recent, definition, EARLIER, earliest);
	conditions = list_concat(conditions, list_concat(recent.safe, recent.unsafe));
	query->jointree = makeFromExpr(lappend(query->jointree->fromlist, input),
								   (Node *) all_of(conditions));

	query->targetList = query->groupClause = NIL;
	query->hasAggs = false;
	foreach (cell, definition->reads)
		query->targetList =
			lappend(query->targetList,
					makeTargetEntry(
						(Expr *) column_of_table(definition->source, SOURCE_RELATION,
												 lfirst_int(cell)),
						(AttrNumber) (foreach_current_index(cell) + 1), NULL, false));
	return query;
}

PlannedStmt *
plan_joining(const Definition *definition, const LookupTable *lookup, Rows *keys,
			 TimestampTz earliest)
{
	return plan_query(definition, rows_joining(definition, lookup, keys, earliest), 0);
}

/* The same, with each row's tableoid as one more column. */
PlannedStmt *
plan_joining_with_table(const Definition *definition, const LookupTable *lookup,
						Rows *keys, TimestampTz earliest)
{
	Query *query = rows_joining(definition, lookup, keys, earliest);
	Var *table =
		makeVar(SOURCE_RELATION, TableOidAttributeNumber, OIDOID, -1, InvalidOid, 0);

	query->targetList =
		lappend(query->targetList,
				makeTargetEntry((Expr *) table,
								(AttrNumber) (list_length(query->targetList) + 1), NULL,
								false));
	return plan_query(definition, query, 0);
}

/* Run one of these plans in the active snapshot. */
void
run_plan(PlannedStmt *plan, ParamListInfo parameters, Rows *input, TupleDesc columns,
		 RowHandler handler, void *arg)
{
	QueryEnvironment *environment = NULL;
	QueryDesc *query;

	if (input != NULL)
	{
		environment = create_queryEnv();
		register_ENR(environment, rows_as_input(input));
	}
	query = CreateQueryDesc(plan, QUERY_TEXT, GetActiveSnapshot(), InvalidSnapshot,
							row_receiver(columns, handler, arg), parameters,
							environment, 0);
	ExecutorStart(query, 0);
	run_to_completion(query);
	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
}

/* The same, for a plan whose rows are the view's. */
void
run_view(const Definition *definition, PlannedStmt *plan, ParamListInfo parameters,
		 Rows *input, RowHandler handler, void *arg)
{
	run_plan(plan, parameters, input, definition->row, handler, arg);
}
