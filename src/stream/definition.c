/*
 * definition.c
 *	  What a stream's view says, taken apart.
 *
 * A view that cannot be a stream is not an error here, because writes to the source
 * must go on after somebody has replaced a stream's view with such a one.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "planner/citus.h"
#include "planner/filter.h"
#include "planner/marker.h"
#include "stream/definition.h"
#include "stream/sql.h"

static bool
refuse(Refusal *refusal, const char *detail, const char *hint)
{
	*refusal = (Refusal){detail, hint};
	return false;
}

static bool
check_clauses(const Query *query, Refusal *refusal)
{
	const char *later = "Leave it out, and apply it when you read the stream's table.";

	if (query->havingQual)
		return refuse(refusal, "It has HAVING.", later);
	if (query->distinctClause)
		return refuse(refusal, "It has DISTINCT.", later);
	if (query->limitCount || query->limitOffset)
		return refuse(refusal, "It has LIMIT or OFFSET.", later);
	if (query->hasWindowFuncs)
		return refuse(refusal, "It has a window function.", later);
	if (query->hasTargetSRFs)
		return refuse(refusal, "It has a set-returning function.", later);
	if (query->groupingSets)
		return refuse(refusal, "It has grouping sets.",
					  "Make a stream for each grouping.");
	if (query->hasSubLinks || query->cteList || query->setOperations)
		return refuse(refusal, "It has a subquery, WITH or a set operation.",
					  "Store what sessions depend on in a column of the table.");
	return true;
}

/* Find the table, and renumber the query's references to it. */
static bool
read_source(Definition *definition, Query *query, Refusal *refusal)
{
	List *from = query->jointree->fromlist;
	RangeTblEntry *table = NULL;
	int number = 0;

	if (list_length(from) == 1 && IsA(linitial(from), RangeTblRef))
	{
		number = linitial_node(RangeTblRef, from)->rtindex;
		table = rt_fetch(number, query->rtable);
	}
	if (table == NULL || table->rtekind != RTE_RELATION || table->tablesample ||
		!(table->relkind == RELKIND_RELATION ||
		  (table->relkind == RELKIND_PARTITIONED_TABLE && table->inh)))
		return refuse(refusal,
					  "It does not read one whole table, plain or partitioned.",
					  "Select from the table itself, and join others to the stream's "
					  "table when you read it.");

	LockRelationOid(table->relid, AccessShareLock);
	if (is_citus_table(table->relid))
		return refuse(refusal,
					  "Its table is distributed, so a trigger here sees no rows.",
					  "Make the stream over a local table.");
	definition->source = table->relid;
	definition->only = !table->inh;

	query->targetList =
		(List *) flatten_group_exprs(NULL, query, (Node *) query->targetList);
	ChangeVarNodes((Node *) query->targetList, number, 1, 0);
	ChangeVarNodes(query->jointree->quals, number, 1, 0);
	definition->filter = (Expr *) query->jointree->quals;
	return true;
}

static bool
read_session(Definition *definition, const FuncExpr *call, Refusal *refusal)
{
	HeapTuple function;
	List *arguments;

	if (call->funcresulttype != TSTZRANGEOID)
		return refuse(refusal, "Its time is not a timestamptz.",
					  "Convert it, with AT TIME ZONE 'UTC' or to_timestamp().");

	function = SearchSysCache1(PROCOID, ObjectIdGetDatum(call->funcid));
	if (!HeapTupleIsValid(function))
		elog(ERROR, "cache lookup failed for function %u", call->funcid);
	arguments = expand_function_arguments(call->args, false, TSTZRANGEOID, function);
	ReleaseSysCache(function);

	definition->time = linitial(arguments);
	definition->gap = lsecond(arguments);
	definition->max_length = lthird(arguments);
	return true;
}

/* Note a grouping expression as the session or as a key. */
static bool
read_grouping(Definition *definition, const TargetEntry *target, Refusal *refusal)
{
	int i = target->resno - 1;

	if (target->resjunk)
		return refuse(refusal, "It does not output everything that it groups by.",
					  "Add each key, and the session, to the select list.");
	if (definition->time == NULL && is_session_call((Node *) target->expr))
	{
		definition->columns[i].kind = COLUMN_SESSION;
		definition->session = i;
		return read_session(definition, (FuncExpr *) target->expr, refusal);
	}

	if (definition->nkeys == MAX_KEYS)
		return refuse(refusal, psprintf("It has more than %d keys.", MAX_KEYS),
					  "Combine some of them in an array or a composite type.");
	if (!OidIsValid(lookup_type_cache(exprType((Node *) target->expr), TYPECACHE_LT_OPR)
						->lt_opr))
		return refuse(refusal,
					  psprintf("Key \"%s\" cannot be sorted.", target->resname),
					  "Cast it to a type that has a btree operator class.");
	definition->columns[i].kind = COLUMN_KEY;
	definition->keys[definition->nkeys++] = i;
	return true;
}

static bool
read_columns(Definition *definition, const Query *query, Refusal *refusal)
{
	int count = count_nonjunk_tlist_entries(query->targetList);
	ListCell *cell;

	definition->row = CreateTemplateTupleDesc(count);
	definition->columns = palloc0(count * sizeof(Column));
	foreach (cell, query->targetList)
	{
		TargetEntry *target = lfirst(cell);
		Node *expression = (Node *) target->expr;

		if (get_sortgroupref_clause_noerr(target->ressortgroupref,
										  query->groupClause) &&
			!read_grouping(definition, target, refusal))
			return false;
		if (target->resjunk)
			continue;
		definition->columns[target->resno - 1].expression = target->expr;
		describe_column(definition->row, target->resno - 1,
						psprintf("c%d", target->resno), exprType(expression),
						exprCollation(expression));
	}
	if (definition->time == NULL)
		return refuse(refusal, "It has no GROUP BY session().",
					  "Write SELECT key, session(ts, gap) AS s, ... GROUP BY key, s.");
	return true;
}

/* For replace_columns(): which kinds of column may stand in, and did that suffice? */
typedef struct Replacing
{
	const Definition *definition;
	int kinds;
	bool incomplete;
} Replacing;

/* Rewrite an expression to read the view's own columns, where it contains them. */
static Node *
replace_columns(Node *node, void *context)
{
	Replacing *replacing = context;
	const Definition *definition = replacing->definition;

	if (node == NULL)
		return NULL;
	for (int i = 0; i < definition->row->natts; i++)
	{
		const Column *column = &definition->columns[i];

		if ((replacing->kinds & (1 << column->kind)) && equal(node, column->expression))
			return (Node *) makeVar(1, i + 1,
									TupleDescAttr(definition->row, i)->atttypid, -1,
									exprCollation(node), 0);
	}
	if (IsA(node, Var) || IsA(node, Aggref) || IsA(node, GroupingFunc))
		replacing->incomplete = true;
	return expression_tree_mutator(node, replace_columns, context);
}

/* The expression in terms of those kinds of column, or NULL if it needs more. */
static Expr *
derive(const Definition *definition, Expr *expression, int kinds)
{
	Replacing replacing = {definition, kinds, false};
	Node *derived = replace_columns((Node *) expression, &replacing);

	return replacing.incomplete ? NULL : (Expr *) derived;
}

static bool
check_expressions(Definition *definition, Refusal *refusal)
{
	List *all = list_make4(definition->filter, definition->time, definition->gap,
						   definition->max_length);
	Replacing session = {definition, 1 << COLUMN_SESSION, false};
	int bit = -1;

	for (int i = 0; i < definition->row->natts; i++)
		all = lappend(all, definition->columns[i].expression);
	pull_varattnos((Node *) all, 1, &definition->reads);

	/* session() is declared volatile only to keep the planner from moving it. */
	all = (List *) replace_columns((Node *) all, &session);
	if (contain_mutable_functions((Node *) expression_planner((Expr *) all)))
		return refuse(
			refusal, "It uses a function or cast that is not immutable.",
			"Store the value in a column of the table, or compute it when you "
			"read the stream's table.");

	while ((bit = bms_next_member(definition->reads, bit)) >= 0)
	{
		AttrNumber column = bit + FirstLowInvalidHeapAttributeNumber;

		/* A trigger sees no value in a virtual generated column. */
		if (column <= 0 || get_attgenerated(definition->source, column) == 'v')
			return refuse(refusal,
						  "It reads a whole row, a system column or a virtual column.",
						  "Use the table's stored columns.");
	}

	if (derive(definition, definition->max_length, 1 << COLUMN_KEY) == NULL)
		return refuse(refusal, "Its max_length may vary within a key.",
					  "Use a constant, or an expression of the keys.");
	return true;
}

/* The function that joins two of an aggregate's results, or InvalidOid. */
static Oid
combine_function(const Aggref *call)
{
	static const char *const idempotent[] = {"min", "max", "bool_and", "bool_or",
											 "every"};
	const char *name = get_func_name(call->aggfnoid);

	if (get_func_namespace(call->aggfnoid) != PG_CATALOG_NAMESPACE ||
		call->aggdistinct || call->aggorder)
		return InvalidOid;
	if (strcmp(name, "count") == 0 || strcmp(name, "sum") == 0)
		return get_opcode(OpernameGetOprid(list_make1(makeString("+")), call->aggtype,
										   call->aggtype));

	for (size_t i = 0; i < lengthof(idempotent); i++)
		if (strcmp(name, idempotent[i]) == 0)
			return GetSysCacheOid1(AGGFNOID, Anum_pg_aggregate_aggcombinefn,
								   ObjectIdGetDatum(call->aggfnoid));
	return InvalidOid;
}

/* Can every column of a merged session be had from the columns of its pieces? */
static bool
plan_folding(Definition *definition)
{
	if (!IsA(definition->max_length, Const) ||
		!((Const *) definition->max_length)->constisnull)
		return false;

	for (int i = 0; i < definition->row->natts; i++)
	{
		Column *column = &definition->columns[i];

		if (IsA(column->expression, Aggref))
			column->combine = combine_function((Aggref *) column->expression);
		if (OidIsValid(column->combine))
			column->kind = COLUMN_TOTAL;
	}
	for (int i = 0; i < definition->row->natts; i++)
	{
		Column *column = &definition->columns[i];

		if (column->kind != COLUMN_OTHER)
			continue;
		column->derived = derive(definition, column->expression, ~(1 << COLUMN_OTHER));
		if (column->derived == NULL)
			return false;
	}
	return true;
}

/* The value that a total takes from an event.  Each of them ignores NULLs. */
static Expr *
total_input(const Aggref *call)
{
	Expr *counted = (Expr *) makeBoolConst(true, false);
	Expr *value =
		call->aggstar ? counted : linitial_node(TargetEntry, call->args)->expr;

	if (!call->aggstar && strcmp(get_func_name(call->aggfnoid), "count") == 0)
	{
		NullTest *test = makeNode(NullTest);

		test->arg = value;
		test->nulltesttype = IS_NOT_NULL;
		value = only_when((Expr *) test, counted);
	}
	return only_when(call->aggfilter, value);
}

/* The place of an input, which is added if it is new. */
static int
input_number(Definition *definition, Expr *input)
{
	ListCell *cell;

	foreach (cell, definition->inputs)
		if (equal(lfirst(cell), input))
			return foreach_current_index(cell);
	definition->inputs = lappend(definition->inputs, input);
	return list_length(definition->inputs) - 1;
}

/* An argument that raises an error must stop its write, and not a later refresh. */
static void
add_aggregate_arguments(Definition *definition, Expr *expression)
{
	ListCell *calls;
	ListCell *arguments;

	foreach (calls, pull_var_clause((Node *) expression, PVC_INCLUDE_AGGREGATES))
	{
		Aggref *call = lfirst(calls);

		if (!IsA(call, Aggref))
			continue;
		if (call->aggfilter)
			input_number(definition, call->aggfilter);
		foreach (arguments, call->args)
			input_number(
				definition,
				only_when(call->aggfilter, lfirst_node(TargetEntry, arguments)->expr));
	}
}

/* The queued inputs are the columns of existing queues: their order must not change. */
static void
plan_inputs(Definition *definition)
{
	definition->inputs = list_make1(definition->time);
	for (int i = 0; i < definition->nkeys; i++)
	{
		Column *key = &definition->columns[definition->keys[i]];

		key->input = INPUT_KEY(i);
		definition->inputs = lappend(definition->inputs, key->expression);
	}
	if (contain_var_clause((Node *) definition->gap))
		input_number(definition, definition->gap);
	for (int i = 0; definition->folds && i < definition->row->natts; i++)
	{
		Column *column = &definition->columns[i];

		/* count(*) counts the times, which are never NULL. */
		if (column->kind == COLUMN_TOTAL)
		{
			Aggref *call = (Aggref *) column->expression;

			column->input = call->aggstar && call->aggfilter == NULL
								? INPUT_TIME
								: input_number(definition, total_input(call));
		}
	}

	definition->queued = list_length(definition->inputs);
	definition->gap_input = input_number(definition, definition->gap);
	definition->max_length_input = input_number(definition, definition->max_length);
	for (int i = 0; !definition->folds && i < definition->row->natts; i++)
		add_aggregate_arguments(definition, definition->columns[i].expression);
}

/*
 * Lock and read a view; NULL if it cannot be a stream.  This evaluates its constant
 * expressions, so the caller must have become its owner.
 */
Definition *
definition_try(Oid view, Refusal *refusal)
{
	Relation relation = relation_open(view, AccessShareLock);
	Query *query = copyObject(get_view_query(relation));
	Definition *definition = palloc0(sizeof(Definition));

	relation_close(relation, NoLock);
	if (!check_clauses(query, refusal) || !read_source(definition, query, refusal) ||
		!read_columns(definition, query, refusal) ||
		!check_expressions(definition, refusal))
		return NULL;
	definition->folds = plan_folding(definition);
	plan_inputs(definition);
	return definition;
}

Definition *
definition_read(Oid view)
{
	Refusal refusal;
	Definition *definition = definition_try(view, &refusal);

	if (definition == NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("view \"%s\" cannot define a stream", get_rel_name(view)),
				errdetail("%s", refusal.detail), errhint("%s", refusal.hint));
	return definition;
}
