/*
 * queries.c
 *	  The text of the queries that find a stream's sessions.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/typcache.h"

#include "stream/queries.h"
#include "stream/queue.h"
#include "stream/sql.h"

/* An expression over the source table, in parentheses. */
char *
query_expression(const Definition *definition, Expr *expression)
{
	List *context = deparse_context_for("source", definition->source);

	return psprintf("(%s)",
					deparse_expression((Node *) expression, context, false, true));
}

/* c1, c2 ... */
char *
query_columns(const Definition *definition, const char *prefix)
{
	List *columns = NIL;

	for (int i = 0; i < definition->row->natts; i++)
		columns = lappend(columns, psprintf("%sc%d", prefix, i + 1));
	return sql_list(columns);
}

static char *
stored_name(const Stream *stream, int column)
{
	return pstrdup(
		sql_column(stream->link->parts[PART_SESSIONS], stored_column(column)));
}

/* The names that the view's columns have in the sessions table. */
char *
query_stored_columns(const Stream *stream)
{
	List *columns = NIL;

	for (int i = 0; i < stream->definition->row->natts; i++)
		columns = lappend(columns, stored_name(stream, i));
	return sql_list(columns);
}

static char *
cast_to_column(const Definition *definition, int column, const char *value)
{
	return psprintf("%s::%s", value,
					sql_type(TupleDescAttr(definition->row, column)->atttypid));
}

/* A key, as its base type, of a source row or a queued event. */
static char *
key_of(const Definition *definition, int key, bool queued)
{
	int column = definition->keys[key];

	if (queued)
		return psprintf("e%d", INPUT_KEY(key) + 1);
	return cast_to_column(
		definition, column,
		query_expression(definition, definition->columns[column].expression));
}

/* A condition: is a source row, or a queued event, before its key's frontier? */
static char *
is_late(const Stream *stream, bool queued)
{
	const Definition *definition = stream->definition;
	char *time = queued ? "e1" : query_expression(definition, definition->time);
	List *keys = NIL;

	for (int i = 0; i < definition->nkeys; i++)
		keys = lappend(keys, key_of(definition, i, queued));
	return psprintf("(%s < %s AND %s(%s, ROW(%s)))", time,
					sql_time(stream->marks.horizon),
					sql_name(stream->link->extension_schema, "session_stream_is_late"),
					time, sql_list(keys));
}

/* The places of the keys, and then "last", for GROUP BY or ORDER BY. */
static char *
keys_and(const Definition *definition, const char *prefix, char *last)
{
	List *items = NIL;

	for (int i = 0; i < definition->nkeys; i++)
		items = lappend(items, psprintf("%s%d", prefix, definition->keys[i] + 1));
	return sql_list(lappend(items, last));
}

static char *
group_by_session(const Definition *definition)
{
	return psprintf("GROUP BY %s",
					keys_and(definition, "", psprintf("%d", definition->session + 1)));
}

/* Put a query's sessions in order of key and time. */
static char *
in_order(const Definition *definition, const char *query)
{
	char *start = psprintf("lower(c%d)", definition->session + 1);

	return psprintf("SELECT * FROM (%s) session(%s) ORDER BY %s", query,
					query_columns(definition, ""), keys_and(definition, "c", start));
}

/* FROM and WHERE, for the view's events that meet a condition. */
static char *
from_source(const Definition *definition, const char *condition)
{
	return psprintf(
		"FROM %s%s source WHERE %s AND %s", definition->only ? "ONLY " : "",
		sql_relation(definition->source),
		definition->filter ? query_expression(definition, definition->filter) : "true",
		condition);
}

/* The view, over those of its events that meet a condition. */
static char *
view_where(const Definition *definition, const char *condition)
{
	List *columns = NIL;
	List *casts = NIL;

	for (int i = 0; i < definition->row->natts; i++)
	{
		columns = lappend(
			columns, query_expression(definition, definition->columns[i].expression));
		casts = lappend(casts, cast_to_column(definition, i, psprintf("c%d", i + 1)));
	}
	return psprintf("SELECT %s FROM (SELECT %s %s %s) view(%s)", sql_list(casts),
					sql_list(columns), from_source(definition, condition),
					group_by_session(definition), query_columns(definition, ""));
}

/* FROM and WHERE, for the stored sessions that are not final. */
static char *
from_unfinished(const Stream *stream)
{
	return psprintf("FROM %s WHERE upper(%s) > %s",
					link_part(stream->link, PART_SESSIONS),
					stored_name(stream, stream->definition->session),
					sql_time(stream->marks.horizon));
}

/* The view, over the source rows at or after their frontiers. */
static char *
view_after_frontiers(const Stream *stream)
{
	const Definition *definition = stream->definition;
	char *time = query_expression(definition, definition->time);

	if (stream->marks.horizon == DT_NOBEGIN)
		return view_where(definition, psprintf("%s IS NOT NULL", time));

	/* The earliest frontier spares old partitions, and most calls of the function. */
	return view_where(definition,
					  psprintf("%s >= (SELECT least(min(lower(%s)), %s) %s) AND NOT %s",
							   time, stored_name(stream, definition->session),
							   sql_time(stream->marks.horizon), from_unfinished(stream),
							   is_late(stream, false)));
}

/* One of the view's columns over queued events, or NULL if they do not give it. */
static char *
queued_column(const Stream *stream, int i)
{
	const Definition *definition = stream->definition;
	const Column *column = &definition->columns[i];

	if (column->kind == COLUMN_KEY)
		return psprintf("e%d", column->input + 1);
	if (column->kind == COLUMN_SESSION)
		return psprintf("%s(e1, %s, NULL::interval)",
						sql_name(stream->link->extension_schema, "session"),
						definition->gap_input < definition->queued
							? psprintf("e%d", definition->gap_input + 1)
							: query_expression(definition, definition->gap));
	if (column->kind == COLUMN_TOTAL && definition->folds)
		return psprintf("%s(e%d)",
						get_func_name(((Aggref *) column->expression)->aggfnoid),
						column->input + 1);
	return cast_to_column(definition, i, "NULL");
}

/* The sessions of the queued events alone, each followed by: does it hold a delete? */
char *
query_queued_runs(const Stream *stream, bool maybe_late)
{
	const Definition *definition = stream->definition;
	List *columns = NIL;

	for (int i = 0; i < definition->row->natts; i++)
		columns = lappend(columns, queued_column(stream, i));
	return in_order(definition,
					psprintf("SELECT %s, bool_or(deleted) FROM %s WHERE NOT %s %s",
							 sql_list(columns), queue_events(stream->link, definition),
							 maybe_late ? is_late(stream, true) : "false",
							 group_by_session(definition)));
}

/* The keys and time of each queued insert that is late. */
char *
query_late_events(const Stream *stream)
{
	List *columns = NIL;

	for (int i = 0; i < stream->definition->nkeys; i++)
		columns = lappend(columns, key_of(stream->definition, i, true));
	return psprintf(
		"SELECT %s FROM %s WHERE NOT deleted AND %s", sql_list(lappend(columns, "e1")),
		queue_events(stream->link, stream->definition), is_late(stream, true));
}

/*
 * The sessions of the source rows from $1 until $2 that have the key $3, $4 ...
 * "isnull" is that of a session with the key, as an index needs IS NULL spelled out.
 */
char *
query_region(const Definition *definition, const bool *isnull)
{
	char *time = query_expression(definition, definition->time);
	StringInfoData condition;

	initStringInfo(&condition);
	appendStringInfo(&condition, "%s >= $1 AND %s < $2", time, time);
	for (int i = 0; i < definition->nkeys; i++)
	{
		Oid type = TupleDescAttr(definition->row, definition->keys[i])->atttypid;
		char *key = psprintf("(%s)", key_of(definition, i, false));

		/* Unlike IS NULL, this does not look inside a composite value. */
		if (isnull[definition->keys[i]])
			appendStringInfo(&condition, " AND %s IS NOT DISTINCT FROM NULL", key);
		else
		{
			appendStringInfoString(&condition, " AND ");
			generate_operator_clause(&condition, key, type,
									 lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr,
									 psprintf("$%d", i + 3), type);
		}
	}
	return in_order(definition, view_where(definition, condition.data));
}

/* The view's columns, with NULLs for all but the keys of stored or queued rows. */
static char *
only_keys(const Stream *stream, bool queued)
{
	const Definition *definition = stream->definition;
	List *columns = NIL;

	for (int i = 0; i < definition->row->natts; i++)
	{
		char *value = "NULL";

		if (definition->columns[i].kind == COLUMN_KEY)
			value = queued ? queued_column(stream, i) : stored_name(stream, i);
		columns = lappend(columns, cast_to_column(definition, i, value));
	}
	return psprintf("SELECT %s %s GROUP BY %s", sql_list(columns),
					queued ? psprintf("FROM %s", queue_events(stream->link, definition))
						   : from_unfinished(stream),
					keys_and(definition, "", psprintf("%d", definition->session + 1)));
}

/*
 * Every session that should be stored and is not final.  A row with a NULL session
 * follows for each key that has such sessions now, so that none is overlooked.
 */
char *
query_all_sessions(const Stream *stream)
{
	return in_order(stream->definition,
					psprintf("%s UNION ALL %s", view_after_frontiers(stream),
							 only_keys(stream, false)));
}

/* The greatest event time that is not in the future, if it could move the watermark. */
char *
query_latest_event(const Stream *stream, TimestampTz now)
{
	char *time = query_expression(stream->definition, stream->definition->time);
	char *condition = psprintf("%s > %s AND %s <= %s", time,
							   sql_time(stream->marks.watermark), time, sql_time(now));

	return psprintf("SELECT coalesce(max(%s), '-infinity')::timestamptz %s", time,
					from_source(stream->definition, condition));
}

/* The id and columns of each stored session whose status the new marks change. */
char *
query_due_sessions(const Stream *stream, Marks marks)
{
	const Definition *definition = stream->definition;
	char *end = psprintf("upper(%s)", stored_name(stream, definition->session));
	List *columns = NIL;

	for (int i = 0; i < definition->row->natts; i++)
		columns =
			lappend(columns, cast_to_column(definition, i, stored_name(stream, i)));
	return psprintf("SELECT session_id, %s FROM %s "
					"WHERE %s > %s AND %s <= %s AND status = 'open' "
					"OR %s > %s AND %s <= %s AND status <> 'final' ORDER BY %s, 1",
					sql_list(columns), link_part(stream->link, PART_SESSIONS), end,
					sql_time(stream->marks.watermark), end, sql_time(marks.watermark),
					end, sql_time(stream->marks.horizon), end, sql_time(marks.horizon),
					end);
}

/*
 * The rows of session_stream_verify().  Stored sessions count 1, the view's -1 and a
 * key with queued events 0.  Columns other than keys are compared as jsonb, which
 * works for types that have no equality.
 */
char *
query_differences(const Stream *stream)
{
	const Definition *definition = stream->definition;
	char *columns = query_columns(definition, "");
	List *named = NIL;
	List *compared = NIL;

	for (int i = 0; i < definition->row->natts; i++)
	{
		named = lappend(named, psprintf("c%d AS %s", i + 1, stored_name(stream, i)));
		if (definition->columns[i].kind != COLUMN_KEY)
			compared = lappend(compared, psprintf("c%d", i + 1));
	}
	return psprintf(
		"SELECT CASE WHEN side > 0 THEN 'unexpected' ELSE 'missing' END, id, "
		"(SELECT to_jsonb(shown.*) FROM (SELECT %s, status) shown) "
		"FROM (SELECT *, bool_or(side = 0) OVER (PARTITION BY %s) AS queued, "
		"sum(side) OVER (PARTITION BY %s) AS balance "
		"FROM (SELECT 1, session_id, status, %s %s "
		"UNION ALL SELECT -1, NULL, "
		"CASE WHEN upper(c%d) > %s THEN 'open' ELSE 'closed' END, * FROM (%s) expected "
		"UNION ALL SELECT 0, NULL, NULL, * FROM (%s) queued) sides(side, id, status, %s)"
		") judged WHERE NOT queued AND balance <> 0 ORDER BY %s",
		sql_list(named), keys_and(definition, "c", "true::boolean"),
		keys_and(definition, "c",
				 psprintf("status, to_jsonb(ROW(%s))", sql_list(compared))),
		query_stored_columns(stream), from_unfinished(stream), definition->session + 1,
		sql_time(stream->marks.watermark), view_after_frontiers(stream),
		only_keys(stream, true), columns,
		keys_and(definition, "c", psprintf("c%d, side", definition->session + 1)));
}
