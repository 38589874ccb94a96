/*
 * verify.c
 *	  session_stream_verify().
 *
 * A check is worth little if it shares the mistakes of what it checks.  So we select
 * from the view by its name, as a user would, and compare in SQL.  Only where one of its
 * sessions spans the key's frontier, or where it fails, do we go the way of a rebuild.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/snapmgr.h"

#include "stream/capture/backlog.h"
#include "stream/capture/queue.h"
#include "stream/catalog/owner.h"
#include "stream/catalog/sql.h"
#include "stream/refresh/affected.h"
#include "stream/refresh/holds.h"
#include "stream/refresh/query.h"
#include "stream/refresh/rebuild.h"
#include "stream/refresh/revisions.h"
#include "stream/refresh/widen.h"
#include "stream/result.h"

/* How a row counts in the comparison.  A stored session counts 1. */
#define SIDE_EXPECTED (-1)
#define SIDE_UNCHECKED 0

typedef struct Verifying
{
	Stream *stream;
	const Definition *shown; /* before it was widened */
	Leaves leaves;
	Rows *input; /* the view's columns, and the side */
	KeyMap *unchecked;
	KeyMap *spanning; /* keys with a session of the view that spans their frontier */
	Sorter *sessions;
	Store *store;
	bool any_rounded;
} Verifying;

/* Give an expected row the stored session's floats, where only rounding sets them apart. */
static void
overlook_rounding(const Verifying *state, const Session *session, Datum *values)
{
	TupleDesc columns = state->shown->row;
	Stored *stored;

	store_seek(state->store, session, session->start);
	if ((stored = store_next(state->store, session->start + 1)) == NULL)
		return;
	for (int i = 0; i < columns->natts; i++)
		if (!session->isnull[i] && !stored->session->isnull[i] &&
			differ_by_rounding(state->shown, i, session->values[i],
							   stored->session->values[i]))
			values[i] = stored->session->values[i];
	stored_free(stored);
}

static void
put_side(Verifying *state, const Session *session, int side)
{
	int count = state->stream->definition->shown->natts;
	Datum values[MaxTupleAttributeNumber];
	bool isnull[MaxTupleAttributeNumber];

	for (int i = 0; i < count; i++)
	{
		values[i] = session->values[i];
		isnull[i] =
			session->isnull[i] || (side == SIDE_UNCHECKED &&
								   !definition_has_key(state->stream->definition, i));
	}
	if (side == SIDE_EXPECTED && state->any_rounded)
		overlook_rounding(state, session, values);
	values[count] = Int32GetDatum(side);
	isnull[count] = false;
	rows_put(state->input, values, isnull);
}

static void
leave_unchecked(void *arg, const Session *key, const char *message)
{
	Verifying *state = arg;

	keymap_enter(state->unchecked, key ? key : state->stream->holds->keyless.entry.key);
}

static void
note_queued(void *state, const Event *event)
{
	leave_unchecked(state, event->key, NULL);
}

/* The keys with queued rows or changed look-ups, and those that are held. */
static void
find_unchecked(Verifying *state)
{
	const Stream *stream = state->stream;
	Chunk *chunk = screen_begin(stream->definition, screen_inputs(stream->definition),
								note_queued, state);
	Rows *affected = NULL;
	ListCell *cell;

	backlog_read(stream->link, chunk, NULL, NULL);
	chunk_end(chunk);
	if (revisions_load(state->stream) == NULL)
		(void) affected_find(stream, NULL, &affected);
	if (affected != NULL)
		affected_screen(stream, affected, true, screen_inputs(stream->definition),
						note_queued, state);
	foreach (cell, stream->holds->map->entries)
		leave_unchecked(state, ((Hold *) lfirst(cell))->entry.key, NULL);
}

static void
select_from_view(void *arg)
{
	Verifying *state = arg;

	read_query(psprintf("SELECT * FROM %s", sql_relation(state->stream->link->view)),
			   NULL, state->shown->row, sorter_put_row, state->sessions);
}

/* The view as if it had no HAVING. */
static void
select_hidden_too(void *arg)
{
	Verifying *state = arg;
	Stream whole = *state->stream;

	whole.state.marks.horizon = whole.state.frozen = DT_NOBEGIN;
	run_view(whole.definition, plan_after_frontiers(&whole, DT_NOBEGIN), NULL, NULL,
			 sorter_put_row, state->sessions);
}

/* Note the keys that span their frontier, and perhaps expect the others' sessions. */
static bool
read_view(Verifying *state, const Definition *definition, Work select, bool expect)
{
	Session *session = session_blank(state->stream->definition);
	Store *store = state->store;
	bool failed;

	state->sessions = sorter_begin(definition, NULL);
	failed = attempt_view(select, state) != NULL;
	while (!failed && sorter_next(state->sessions))
	{
		const Session *found = &state->sessions->session;
		bool early;

		memcpy(session->values, found->values,
			   state->shown->row->natts * sizeof(Datum));
		memcpy(session->isnull, found->isnull, state->shown->row->natts);
		session->start = found->start;
		early = store_is_late(store, session, found->start);
		if (early && !store_is_late(store, session, found->end - 1))
			keymap_enter(state->spanning, session);
		else if (expect && !early && !keymap_find(state->spanning, session))
			put_side(state, session, SIDE_EXPECTED);
	}
	sorter_end(state->sessions);
	return !failed;
}

/* A session that HAVING leaves out can span a frontier too. */
static void
find_expected(Verifying *state)
{
	const Stream *stream = state->stream;
	const Session *session;
	bool failed =
		(state->shown->having != NULL && latest_frontier(stream) != DT_NOBEGIN &&
		 !read_view(state, stream->definition, select_hidden_too, false)) ||
		!read_view(state, state->shown, select_from_view, true);

	if (!failed && state->spanning->entries == NIL)
		return;
	state->sessions =
		sessions_after_frontiers(stream, state->leaves, leave_unchecked, state);
	session = &state->sessions->session;
	while (sorter_next(state->sessions))
		if ((failed || keymap_find(state->spanning, session)) &&
			!session_is_hidden(stream->definition, session))
			put_side(state, session, SIDE_EXPECTED);
	sorter_end(state->sessions);
}

/* Columns other than keys are compared as jsonb, which needs no equality of theirs. */
static char *
comparison(const Stream *stream)
{
	const Definition *definition = stream->definition;
	const Link *link = stream->link;
	List *names =
		sql_columns(link->parts[PART_SESSIONS], link->mirrors[PART_SESSIONS], "");
	char *columns = sql_list(sql_numbered("c", 1, definition->shown->natts));
	char *status = link_own(link, PART_SESSIONS, 1);
	List *named[2] = {NIL, NIL}; /* all columns, and the keys */
	List *keys = list_make1("true::boolean");
	List *others = NIL;

	for (int i = 0; i < definition->shown->natts; i++)
	{
		char *column = psprintf("c%d AS %s", i + 1, (char *) list_nth(names, i));

		named[0] = lappend(named[0], column);
		if (definition_has_key(definition, i))
		{
			named[1] = lappend(named[1], column);
			keys = lappend(keys, psprintf("c%d", i + 1));
		}
		else
			others = lappend(others, psprintf("c%d", i + 1));
	}
	return psprintf(
		"SELECT (ARRAY['missing', 'unchecked', 'unexpected'])[side + 2], id, "
		"CASE side WHEN 0 THEN (SELECT pg_catalog.to_jsonb(shown.*) FROM (SELECT %s) shown) "
		"ELSE (SELECT pg_catalog.to_jsonb(shown.*) FROM (SELECT %s, status) shown) END "
		"FROM (SELECT *, bool_or(side = 0) OVER (PARTITION BY %s) AS unchecked, "
		"sum(side) OVER (PARTITION BY %s, status, pg_catalog.to_jsonb(ROW(%s))) AS balance "
		"FROM (SELECT %s, 1 FROM ONLY %s WHERE %s <> 'final' "
		"UNION ALL SELECT %s, NULL, "
		"CASE WHEN pg_catalog.upper(c%d) > %s THEN 'open' ELSE 'closed' END, x1 FROM input"
		") sides(%s, id, status, side)) judged "
		"WHERE side = 0 OR NOT unchecked AND balance <> 0 ORDER BY %s, c%d, side",
		sql_list(named[1]), sql_list(named[0]), sql_list(keys), sql_list(keys),
		sql_list(others), link_columns(link, PART_SESSIONS),
		link_part(link, PART_SESSIONS), status, columns, definition->session + 1,
		sql_time(stream->state.marks.watermark), columns, sql_list(keys),
		definition->session + 1);
}

static bool
any_is_rounded(const Definition *definition)
{
	for (int i = 0; i < definition->row->natts; i++)
		if (column_is_rounded(definition, i))
			return true;
	return false;
}

PG_FUNCTION_INFO_V1(session_stream_verify);
Datum
session_stream_verify(PG_FUNCTION_ARGS)
{
	static const Oid side = INT4OID;
	Link *link = stream_lock(fcinfo, ACCESS_READ);
	Rows *result = begin_result(fcinfo);
	Caller caller = become_owner(link->owner);
	Stream *stream = stream_open(link);
	Verifying state = {.stream = stream};
	ListCell *cell;

	queue_flush();
	state.leaves = survey_in_new_snapshot(stream).leaves;
	stream->state = state_read(link);
	pin_search_path(stream->state.search_path);
	state.shown = stream->definition;
	stream->definition = definition_widen(state.shown);
	holds_load(stream);

	state.input = rows_create(describe_row(state.shown->row, 1, &side));
	state.unchecked = keymap_create(stream->definition, sizeof(KeyEntry));
	state.spanning = keymap_create(stream->definition, sizeof(KeyEntry));
	find_unchecked(&state);
	state.any_rounded = any_is_rounded(state.shown);
	state.store = store_open(stream);
	find_expected(&state);
	store_close(state.store);
	foreach (cell, state.unchecked->entries)
		put_side(&state, ((KeyEntry *) lfirst(cell))->key, SIDE_UNCHECKED);
	read_query(comparison(stream), state.input, result->columns, rows_put, result);

	rows_end(state.input);
	PopActiveSnapshot();
	stream_close(stream);
	become_caller(caller);
	return (Datum) 0;
}
