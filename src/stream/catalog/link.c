/*
 * link.c
 *	  Reading and writing the record of a stream's relations and columns.
 *
 * A stream is recorded in a view that is never run, its link:
 *
 *	 SELECT NULL::session_stream_link AS link, 1 AS number, 'v'::regclass AS definition,
 *			ROW(sessions.k, sessions.batch) IS NULL AS grouped,
 *			ROW() IS NULL AS source_own,
 *			ROW(source.k, source.ts) IS NULL AS source,
 *			ROW(sessions.session_id, sessions.status) IS NULL AS sessions_own,
 *			ROW(sessions.k, sessions.batch, sessions.total) IS NULL AS sessions,
 *			...
 *	 FROM t source, s sessions, s_feed feed, ..., partners lookup1
 *	 WHERE false AND ROW(1, lookup1.id, lookup1.gap) IS NULL
 *
 * Each look-up table has such a condition, with its trigger's number and its columns.
 *
 * The server thus follows renames, refuses to drop or retype a column that we use,
 * and dumps it all in a working order, whatever columns the owner has added.  0.1.0's
 * link had the row type of each part instead.
 *
 * We read the rule from the catalog, and so need no lock.  Anyone can write such a
 * view, so it speaks only for relations that share its owner.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteSupport.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "stream/catalog/exprs.h"
#include "stream/catalog/link.h"
#include "stream/catalog/owner.h"
#include "stream/catalog/sql.h"
#include "stream/compat.h"

#define MARKER_TYPE "session_stream_link"
#define OVERFLOW_NAME "session_stream_overflow" /* see capture/overflow.c */

/* The link's columns.  Two follow for each part. */
enum
{
	LINK_MARKER,
	LINK_NUMBER,
	LINK_VIEW,
	LINK_GROUPING,
	LINK_PARTS
};

const PartKind part_kinds[NUM_PARTS] = {
	[PART_SOURCE] = {.name = "source"},
	[PART_SESSIONS] = {"sessions", MIRROR_VIEW, {"session_id", "status"}},
	[PART_FEED] = {"feed",
				   MIRROR_VIEW,
				   {"session_id", "change", "change_id", "merged_into"}},
	[PART_LATE] = {"late", MIRROR_KEYS, {"event_time", "seen_at"}},
	[PART_ERRORS] = {"errors", MIRROR_KEYS, {"message", "seen_at"}},
	[PART_HELD] = {"held", MIRROR_KEYS, {"message", "seen_at", "event_time"}},
	[PART_TRACES] = {"traces", MIRROR_KEYS, {"leaf", "event_time"}},
	[PART_REOPENED] = {"reopened", MIRROR_VIEW, {"session_id", "change"}},
	[PART_HIDDEN] = {"hidden", MIRROR_VIEW, {"session_id", "status"}},
	[PART_TOTALS] = {"totals", MIRROR_NOTHING, {"session_id", "totals"}},
	[PART_STATE] = {.name = "state"},
	[PART_QUEUE] = {.name = "queue"}};

Oid
extension_schema(FunctionCallInfo fcinfo)
{
	return get_func_namespace(fcinfo->flinfo->fn_oid);
}

/* The type of every link's first column. */
Oid
link_marker_type(Oid schema)
{
	return get_rel_type_id(get_relname_relid(MARKER_TYPE, schema));
}

/* InvalidOid before ALTER EXTENSION UPDATE, when anyone might have taken its name. */
Oid
overflow_relation(Oid schema)
{
	Oid relation = get_relname_relid(OVERFLOW_NAME, schema);

	return get_rel_relkind(relation) == RELKIND_MATVIEW &&
				   relation_owner(relation) ==
					   relation_owner(get_relname_relid(MARKER_TYPE, schema))
			   ? relation
			   : InvalidOid;
}

static Query *
read_rule(Oid view)
{
	HeapTuple rule = SearchSysCache2(RULERELNAME, ObjectIdGetDatum(view),
									 CStringGetDatum(ViewSelectRuleName));
	bool isnull;
	char *action;

	if (!HeapTupleIsValid(rule))
		return NULL;
	action = TextDatumGetCString(
		SysCacheGetAttr(RULERELNAME, rule, Anum_pg_rewrite_ev_action, &isnull));
	ReleaseSysCache(rule);
	return linitial_node(Query, stringToNode(action));
}

static Expr *
output(const Query *query, int i)
{
	return list_nth_node(TargetEntry, query->targetList, i)->expr;
}

/* The value of a constant of this type, or 0. */
static Datum
read_constant(const Expr *expression, Oid type)
{
	const Const *constant = (const Const *) expression;

	return IsA(constant, Const) && constant->consttype == type && !constant->constisnull
			   ? constant->constvalue
			   : 0;
}

/* The fields of "ROW(...) IS NULL". */
static bool
read_fields(const Expr *expression, List **fields)
{
	const NullTest *test = (const NullTest *) expression;

	if (!IsA(test, NullTest) || !IsA(test->arg, RowExpr))
		return false;
	*fields = ((RowExpr *) test->arg)->args;
	return true;
}

/* The fields must be columns of one relation. */
static bool
read_columns(List *fields, int relation, List **columns)
{
	ListCell *cell;

	foreach (cell, fields)
	{
		Var *column = lfirst(cell);

		if (!IsA(column, Var) || (int) column->varno != relation ||
			column->varattno <= 0)
			return false;
		*columns = lappend_int(*columns, column->varattno);
	}
	return true;
}

static bool
read_row(const Expr *expression, int relation, List **columns)
{
	List *fields;

	return read_fields(expression, &fields) && read_columns(fields, relation, columns);
}

static bool
read_followed(Link *link, const Query *query, int i, const Expr *condition)
{
	RangeTblRef *item = list_nth(query->jointree->fromlist, NUM_PARTS + i);
	Followed *followed = palloc0(sizeof(Followed));
	List *fields;

	if (!IsA(item, RangeTblRef) || !read_fields(condition, &fields) || fields == NIL)
		return false;
	followed->table = rt_fetch(item->rtindex, query->rtable)->relid;
	followed->number = DatumGetInt32(read_constant(linitial(fields), INT4OID));
	link->followed = lappend(link->followed, followed);
	return list_length(fields) <= MAX_CAPTURED + 1 &&
		   get_rel_relkind(followed->table) == RELKIND_RELATION &&
		   read_columns(list_copy_tail(fields, 1), item->rtindex, &followed->columns);
}

static bool
read_part(Link *link, const Query *query, Part part)
{
	RangeTblRef *item = list_nth(query->jointree->fromlist, part);
	int own = 0;

	if (!IsA(item, RangeTblRef))
		return false;
	link->parts[part] = rt_fetch(item->rtindex, query->rtable)->relid;
	while (own < (int) lengthof(part_kinds[part].own) && part_kinds[part].own[own])
		own++;

	if (part == PART_SESSIONS &&
		!read_row(output(query, LINK_GROUPING), item->rtindex, &link->grouping))
		return false;
	return read_row(output(query, LINK_PARTS + 2 * part), item->rtindex,
					&link->own[part]) &&
		   list_length(link->own[part]) == own &&
		   read_row(output(query, LINK_PARTS + 2 * part + 1), item->rtindex,
					&link->mirrors[part]) &&
		   (part == PART_SOURCE ||
			get_rel_relkind(link->parts[part]) == RELKIND_RELATION);
}

static bool
read_current_format(Link *link)
{
	Query *query = read_rule(link->id);
	List *conditions = query ? conjuncts_of((Expr *) query->jointree->quals) : NIL;

	if (conditions == NIL ||
		list_length(query->targetList) != LINK_PARTS + 2 * NUM_PARTS ||
		list_length(query->jointree->fromlist) !=
			NUM_PARTS + list_length(conditions) - 1)
		return false;
	link->format = CURRENT_FORMAT;
	link->number = DatumGetInt32(read_constant(output(query, LINK_NUMBER), INT4OID));
	link->view = DatumGetObjectId(read_constant(output(query, LINK_VIEW), REGCLASSOID));
	for (Part part = 0; part < NUM_PARTS; part++)
		if (!read_part(link, query, part))
			return false;
	for (int i = 1; i < list_length(conditions); i++)
		if (!read_followed(link, query, i - 1, list_nth(conditions, i)))
			return false;
	return link->grouping != NIL &&
		   list_length(link->mirrors[PART_SOURCE]) <= MAX_CAPTURED;
}

/* An old link does not name the source or its columns, but its view does. */
static void
read_old_source(Link *link)
{
	Query *query = read_rule(link->view);
	RangeTblRef *item =
		query && query->jointree->fromlist ? linitial(query->jointree->fromlist) : NULL;

	if (item == NULL || !IsA(item, RangeTblRef) || query->hasSubLinks)
		return;
	link->parts[PART_SOURCE] = rt_fetch(item->rtindex, query->rtable)->relid;
	link->mirrors[PART_SOURCE] =
		columns_in((Node *) list_make2(
					   flatten_group_exprs(NULL, query, (Node *) query->targetList),
					   query->jointree->quals),
				   item->rtindex);
	while (link->mirrors[PART_SOURCE] != NIL &&
		   linitial_int(link->mirrors[PART_SOURCE]) <= 0)
		link->mirrors[PART_SOURCE] = list_delete_first(link->mirrors[PART_SOURCE]);
}

static bool
read_old_format(Link *link)
{
	static const Part parts[] = {PART_SESSIONS, PART_FEED,	   PART_LATE,
								 PART_QUEUE,	PART_REOPENED, PART_STATE};

	link->format = OLD_FORMAT;
	link->view = get_typ_typrelid(get_atttype(link->id, 2));
	for (int i = 0; i < (int) lengthof(parts); i++)
	{
		link->parts[parts[i]] = get_typ_typrelid(get_atttype(link->id, i + 3));
		if (get_rel_relkind(link->parts[parts[i]]) != RELKIND_RELATION)
			return false;
	}
	if (get_rel_relkind(link->view) == RELKIND_VIEW)
		read_old_source(link);
	return true;
}

/* False if this relation is not a link. */
bool
link_read(Link *link, Oid id, Oid schema)
{
	*link = (Link){.id = id, .owner = relation_owner(id), .extension_schema = schema};
	if (get_rel_relkind(id) != RELKIND_VIEW ||
		get_rel_persistence(id) == RELPERSISTENCE_TEMP ||
		get_atttype(id, LINK_MARKER + 1) != link_marker_type(schema))
		return false;
	return (get_atttype(id, LINK_NUMBER + 1) == INT4OID ? read_current_format(link)
														: read_old_format(link)) &&
		   get_rel_relkind(link->view) == RELKIND_VIEW;
}

static char *
write_row(const Link *link, Part part, List *columns, const char *name)
{
	char *prefix = psprintf("%s.", part_kinds[part].name);

	return psprintf("ROW(%s) IS NULL AS %s",
					sql_list(sql_columns(link->parts[part], columns, prefix)), name);
}

/* Add the look-up tables to a FROM list, and return their conditions. */
static char *
write_followed(const Link *link, List **tables)
{
	char *conditions = "";
	ListCell *cell;

	foreach (cell, link->followed)
	{
		const Followed *followed = lfirst(cell);
		char *alias = psprintf("lookup%d", foreach_current_index(cell) + 1);
		List *fields =
			sql_columns(followed->table, followed->columns, psprintf("%s.", alias));

		*tables =
			lappend(*tables, psprintf("%s %s", sql_relation(followed->table), alias));
		conditions =
			psprintf("%s AND ROW(%s) IS NULL", conditions,
					 sql_list(lcons(psprintf("%d", followed->number), fields)));
	}
	return conditions;
}

/* Replace the link's view or, given a name, make it beside the sessions table. */
void
link_write(Link *link, const char *name)
{
	Oid schema = get_rel_namespace(link->parts[PART_SESSIONS]);
	List *columns =
		list_make1(write_row(link, PART_SESSIONS, link->grouping, "grouped"));
	List *tables = NIL;
	char *conditions;

	for (Part part = 0; part < NUM_PARTS; part++)
	{
		const char *alias = part_kinds[part].name;

		columns = lappend(
			columns, write_row(link, part, link->own[part], psprintf("%s_own", alias)));
		columns = lappend(columns, write_row(link, part, link->mirrors[part], alias));
		tables = lappend(tables, psprintf("%s %s", link_part(link, part), alias));
	}
	conditions = write_followed(link, &tables);
	sql_run("CREATE %s VIEW %s AS SELECT NULL::%s AS link, %d AS number, "
			"%s::regclass AS definition, %s FROM %s WHERE false%s",
			name ? "" : "OR REPLACE",
			name ? sql_name(schema, name) : sql_relation(link->id),
			sql_name(link->extension_schema, MARKER_TYPE), link->number,
			quote_literal_cstr(sql_relation(link->view)), sql_list(columns),
			sql_list(tables), conditions);
	if (name != NULL)
		link->id = get_relname_relid(name, schema);
	link->format = CURRENT_FORMAT;
}
