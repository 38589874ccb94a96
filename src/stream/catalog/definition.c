/*
 * definition.c
 *	  What a stream's view says, taken apart.
 *
 * Nothing is stored about the view: each refresh reads it afresh.  Reading runs none
 * of its code, so a monitor may do it too.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "core/splitter.h"
#include "planner/marker.h"
#include "stream/catalog/definition.h"
#include "stream/catalog/exprs.h"
#include "stream/catalog/link.h"
#include "stream/catalog/rowset.h"

static void __attribute__((noreturn))
refuse(const Definition *definition, const char *detail, const char *hint)
{
	refuse_view(definition->view, detail, hint);
}

static void
check_clauses(const Definition *definition)
{
	const char *later = "Leave it out, and apply it when you read the stream's table.";
	const Query *query = definition->query;

	if (query->distinctClause)
		refuse(definition, "It has DISTINCT.", later);
	if (query->limitCount || query->limitOffset)
		refuse(definition, "It has LIMIT or OFFSET.", later);
	if (query->hasWindowFuncs)
		refuse(definition, "It has a window function.", later);
	if (query->hasTargetSRFs)
		refuse(definition, "It has a set-returning function.", later);
	if (query->groupingSets)
		refuse(definition, "It has grouping sets.", "Make a stream for each grouping.");
	if (query->setOperations)
		refuse(definition, "It has a set operation.",
			   "Put what the events have in common in one table, and read it directly "
			   "or through a view.");
}

/* With ORDER BY go the columns that only it needs. */
static void
drop_order(Query *query)
{
	ListCell *cell;

	query->sortClause = NIL;
	foreach (cell, query->targetList)
	{
		const TargetEntry *target = lfirst(cell);

		if (target->resjunk &&
			!get_sortgroupref_clause_noerr(target->ressortgroupref, query->groupClause))
			query->targetList = foreach_delete_current(query->targetList, cell);
	}
}

static void
read_source(Definition *definition)
{
	Query *query = definition->query;
	Flattened flat;

	drop_order(query);
	flat = flatten_view(definition->view, query);
	definition->source = flattened_table(&flat, flat.source)->table;
	definition->only = !list_member_int(flat.inherited, flat.source);
	definition->views = flat.views;
	definition->lookups = joins_rewrite(query, &flat);
	definition->filter = (Expr *) query->jointree->quals;
	definition->reads = columns_in(
		(Node *) list_make3(query->targetList, query->havingQual, query->jointree),
		SOURCE_RELATION);
}

static void
read_session(Definition *definition, const FuncExpr *call)
{
	HeapTuple function;
	List *arguments;

	if (call->funcresulttype != TSTZRANGEOID)
		refuse(definition, "Its time is not a timestamptz.",
			   "Convert it, with AT TIME ZONE 'UTC' or to_timestamp().");

	function = SearchSysCache1(PROCOID, ObjectIdGetDatum(call->funcid));
	if (!HeapTupleIsValid(function))
		elog(ERROR, "cache lookup failed for function %u", call->funcid);
	arguments = expand_function_arguments(call->args, false, TSTZRANGEOID, function);
	ReleaseSysCache(function);

	arguments = rule_arguments(arguments);
	definition->time = list_nth(arguments, ARG_TIME);
	definition->gap = list_nth(arguments, ARG_GAP);
	definition->max_length = list_nth(arguments, ARG_MAX_LENGTH);
	definition->max_events = list_nth(arguments, ARG_MAX_EVENTS);
	definition->starts_when = list_nth(arguments, ARG_STARTS_WHEN);
	definition->ends_when = list_nth(arguments, ARG_ENDS_WHEN);
	definition->split_on = list_nth(arguments, ARG_SPLIT_ON);
}

/* Note a grouping expression as the session or as a key. */
static void
read_grouping(Definition *definition, const TargetEntry *target)
{
	if (target->resjunk)
		refuse(definition, "It does not output everything that it groups by.",
			   "Add each key, and the session, to the select list.");
	if (definition->time == NULL && is_session_call((Node *) target->expr))
	{
		definition->session = target->resno - 1;
		read_session(definition, (FuncExpr *) target->expr);
		return;
	}

	if (contains_session_call((Node *) target->expr))
		refuse(
			definition, "It groups by an expression of session().",
			"Group by session() itself, once, and leave the expression in the select list.");
	if (definition->nkeys == MAX_KEYS)
		refuse(definition, psprintf("It has more than %d keys.", MAX_KEYS),
			   "Combine some of them in an array or a composite type.");
	if (!OidIsValid(lookup_type_cache(exprType((Node *) target->expr), TYPECACHE_LT_OPR)
						->lt_opr))
		refuse(definition, psprintf("Key \"%s\" cannot be sorted.", target->resname),
			   "Cast it to a type that has a btree operator class.");
	definition->keys[definition->nkeys++] = target->resno - 1;
}

static void
read_columns(Definition *definition)
{
	const Query *query = definition->query;
	int count = count_nonjunk_tlist_entries(query->targetList);
	ListCell *cell;

	definition->row = definition->shown = CreateTemplateTupleDesc(count);
	definition->columns = palloc0(count * sizeof(Expr *));
	foreach (cell, query->targetList)
	{
		TargetEntry *target = lfirst(cell);
		Node *expression = (Node *) target->expr;

		if (get_sortgroupref_clause_noerr(target->ressortgroupref, query->groupClause))
			read_grouping(definition, target);
		definition->columns[target->resno - 1] = target->expr;
		describe_column(definition->row, target->resno - 1,
						psprintf("c%d", target->resno), exprType(expression),
						exprCollation(expression));
	}
	if (definition->time == NULL)
		refuse(definition, "It has no GROUP BY session().",
			   "Write SELECT key, session(ts, gap) AS s, ... GROUP BY key, s.");
}

/* A session that fails HAVING may yet grow, so we need the condition as a value. */
static void
read_having(Definition *definition)
{
	Query *query = definition->query;
	AttrNumber place = (AttrNumber) (definition->shown->natts + 1);

	definition->having = (Expr *) query->havingQual;
	query->havingQual = NULL;
	if (definition->having != NULL)
		query->targetList = lappend(
			query->targetList, makeTargetEntry(definition->having, place, NULL, true));
}

static void
check_reads(const Definition *definition)
{
	if (definition->reads == NIL)
		refuse(definition, "It reads no column.", "Take the time from the table.");
	if (list_length(definition->reads) > MAX_CAPTURED)
		refuse(definition, psprintf("It reads more than %d columns.", MAX_CAPTURED),
			   "Divide its aggregates among several streams.");
}

typedef struct Deriving
{
	const Definition *definition;
	const Bitmapset *columns;
	bool incomplete;
} Deriving;

/* Rewrite an expression to read these columns of the view, where it contains them. */
static Node *
replace_columns(Node *node, void *context)
{
	Deriving *deriving = context;
	const Definition *definition = deriving->definition;
	int i = -1;

	if (node == NULL)
		return NULL;
	while ((i = bms_next_member(deriving->columns, i)) >= 0)
		if (equal(node, definition->columns[i]))
			return (Node *) makeVar(1, i + 1,
									TupleDescAttr(definition->row, i)->atttypid, -1,
									exprCollation(node), 0);
	if (IsA(node, Var) || IsA(node, Aggref) || IsA(node, GroupingFunc))
		deriving->incomplete = true;
	return expression_tree_mutator(node, replace_columns, context);
}

/* The expression in terms of these columns of the view, or NULL if it needs more. */
Expr *
definition_derive(const Definition *definition, Expr *expression,
				  const Bitmapset *columns)
{
	Deriving deriving = {definition, columns, false};
	Node *derived = replace_columns((Node *) expression, &deriving);

	return deriving.incomplete ? NULL : (Expr *) derived;
}

static bool
groups_by_column(const Definition *definition, const Var *column)
{
	for (int i = 0; i < definition->nkeys; i++)
	{
		const Var *key = bare_column((Node *) definition_key(definition, i));

		if (key && key->varno == column->varno && key->varattno == column->varattno)
			return true;
	}
	return false;
}

/*
 * May the expression differ between rows of one key?  A look-up table's columns do not if
 * its probes do not, or if the view groups by the table's own key.
 */
static bool
varies_within_key(Node *node, void *context)
{
	const Definition *definition = context;
	const LookupTable *lookup;
	bool grouped = true;

	for (int i = 0; node != NULL && i < definition->nkeys; i++)
		if (equal(node, definition_key(definition, i)))
			return false;
	if (node == NULL || !IsA(node, Var))
		return expression_tree_walker(node, varies_within_key, context);
	lookup = definition_lookup(definition, (int) ((Var *) node)->varno);
	if (lookup == NULL)
		return true;
	for (int i = 0; i < list_length(lookup->equalities); i++)
		grouped &= groups_by_column(definition, lookup_key(lookup, i));
	return !grouped && varies_within_key((Node *) lookup_probes(lookup), context);
}

static void
check_cap(Definition *definition, Expr *cap, const char *name)
{
	if (varies_within_key((Node *) cap, definition))
		refuse(definition, psprintf("Its %s may vary within a key.", name),
			   "Use a constant, an expression of the keys, or a column of a table that "
			   "is joined on them.");
}

/* Lock a view and all that it reads, and read it.  It is an error if it cannot be a stream. */
Definition *
definition_read(Oid view)
{
	Relation relation = relation_open(view, AccessShareLock);
	Definition *definition = palloc0(sizeof(Definition));

	definition->view = view;
	definition->query = copyObject(get_view_query(relation));
	relation_close(relation, NoLock);
	check_clauses(definition);
	read_source(definition);
	read_columns(definition);
	read_having(definition);
	check_reads(definition);
	check_cap(definition, definition->max_length, "max_length");
	check_cap(definition, definition->max_events, "max_events");
	return definition;
}

/*
 * This evaluates the view's constants, so the caller must have become its owner.  It also
 * fills in "converted".
 */
void
definition_check_expressions(Definition *definition)
{
	List *all =
		list_concat(list_make4(definition->filter, definition->query->targetList,
							   definition->time, definition->gap),
					list_make5(definition->max_length, definition->max_events,
							   definition->starts_when, definition->ends_when,
							   definition->split_on));
	Deriving session = {definition, bms_make_singleton(definition->session), false};
	Const *gap = (Const *) expression_planner(definition->gap);
	Const *max_length = (Const *) expression_planner(definition->max_length);
	Const *max_events = (Const *) expression_planner(definition->max_events);

	for (int i = 0; i < list_length(definition->lookups); i++)
		all = lappend(all,
					  ((LookupTable *) list_nth(definition->lookups, i))->equalities);

	/* session() is declared volatile only to keep the planner from moving it. */
	all = (List *) replace_columns((Node *) all, &session);
	if (contain_mutable_functions((Node *) expression_planner((Expr *) all)))
		refuse(definition, "It uses a function or cast that is not immutable.",
			   "Store the value in a column of the table, or compute it when you "
			   "read the stream's table.");

	if (!IsA(definition->time, Var))
		definition->converted =
			find_time_column(expression_planner(definition->time), &definition->scale);

	/* A bad constant is the fault of the view, and not of each key in turn. */
	if (IsA(gap, Const))
		(void) ticks_from_gap(TIME_TIMESTAMPTZ, gap->constvalue, gap->constisnull);
	if (IsA(max_length, Const))
		(void) ticks_from_max_length(TIME_TIMESTAMPTZ, max_length->constvalue,
									 max_length->constisnull);
	if (IsA(max_events, Const))
		(void) convert_max_events(
			TIME_TIMESTAMPTZ, (NullableDatum){0, true},
			(NullableDatum){max_events->constvalue, max_events->constisnull});
	if (argument_is_given(definition->split_on))
		(void) splitter_create(definition->split_on);
}

/* The look-up table that has this varno, or NULL. */
const LookupTable *
definition_lookup(const Definition *definition, int relation)
{
	ListCell *cell;

	foreach (cell, definition->lookups)
		if (((LookupTable *) lfirst(cell))->relation == relation)
			return lfirst(cell);
	return NULL;
}

/* Is this column of the view a key? */
bool
definition_has_key(const Definition *definition, int column)
{
	for (int i = 0; i < definition->nkeys; i++)
		if (definition->keys[i] == column)
			return true;
	return false;
}

/* Does a key depend on a look-up table? */
bool
definition_looks_up_key(const Definition *definition)
{
	for (int i = 0; i < definition->nkeys; i++)
		if (!reads_only_source((Node *) definition_key(definition, i)))
			return true;
	return false;
}

/* Can a session end before the gap has passed? */
bool
definition_is_capped(const Definition *definition)
{
	return argument_is_given(definition->max_length) ||
		   argument_is_given(definition->max_events) ||
		   argument_is_given(definition->ends_when) || definition_cuts(definition);
}

/* Can a row end the session before its own, so that the two only touch? */
bool
definition_cuts(const Definition *definition)
{
	return argument_is_given(definition->starts_when) ||
		   argument_is_given(definition->split_on);
}
