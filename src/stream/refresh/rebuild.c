/*
 * rebuild.c
 *	  Comparing every session that is not final with the view.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "stream/catalog/owner.h"
#include "stream/catalog/sql.h"
#include "stream/refresh/holds.h"
#include "stream/refresh/late.h"
#include "stream/refresh/query.h"
#include "stream/refresh/rebuild.h"
#include "stream/refresh/walk.h"

typedef struct Evaluation
{
	const Stream *stream;
	TimestampTz earliest; /* of the frontiers */
	Sorter *sessions;

	/* only if the view has failed */
	Store *store;
	Sorter *events;
	FailureHandler handler;
	void *arg;
} Evaluation;

/* Pass the source's events to the handler.  Some before "from" may be left out. */
void
screen_source(const Stream *stream, Leaves leaves, TimestampTz from,
			  EventHandler handler, void *arg)
{
	Chunk *chunk = screen_begin(stream->definition, screen_inputs(stream->definition),
								handler, arg);

	for (int i = 0; i < leaves.count; i++)
		if (leaves.items[i].until > from)
			chunk_add_table(chunk, leaf_tag(&leaves.items[i], 0),
							(Oid) leaves.items[i].table);
	chunk_end(chunk);
}

/* This spares old partitions, and most look-ups of a key's own frontier. */
TimestampTz
earliest_frontier(const Stream *stream)
{
	const Link *link = stream->link;
	TimestampTz earliest = holds_least_horizon(stream);
	TimestampTz first_start;

	if (earliest == DT_NOBEGIN)
		return earliest;
	first_start = int64_from_query(psprintf("SELECT min(pg_catalog.lower(%s)) FROM %s "
											"WHERE pg_catalog.upper(%s) > %s",
											link_session(link), link_all_sessions(link),
											link_session(link), sql_time(earliest)),
								   TIMESTAMPTZOID, DT_NOEND);
	return Min(earliest, first_start);
}

static void
run_whole_view(void *arg)
{
	Evaluation *state = arg;

	run_view(state->stream->definition,
			 plan_after_frontiers(state->stream, state->earliest), NULL, NULL,
			 sorter_put_row, state->sessions);
}

static void
try_whole_view(void *state)
{
	with_frontiers(((Evaluation *) state)->stream, run_whole_view, state);
}

/* A row that fails here is kept: the view is the judge, and may never evaluate it. */
static void
collect_event(void *arg, const Event *event)
{
	Evaluation *state = arg;

	if (event->has_time && event->time < state->earliest)
		return;
	if (event->key == NULL)
		state->handler(state->arg, NULL, event->error);
	else if (!event->has_time || !store_is_late(state->store, event->key, event->time))
		events_put(state->events, event);
}

/* The view over the rows at or after their frontiers, less the keys that it fails for. */
Sorter *
sessions_after_frontiers(const Stream *stream, Leaves leaves, FailureHandler handler,
						 void *arg)
{
	Evaluation state = {.stream = stream,
						.earliest = earliest_frontier(stream),
						.sessions = sorter_begin(stream->definition, NULL),
						.handler = handler,
						.arg = arg};

	if (attempt_view(try_whole_view, &state) == NULL)
		return state.sessions;

	sorter_reset(state.sessions);
	state.store = store_open(stream);
	state.events = events_begin(stream->definition);
	screen_source(stream, leaves, state.earliest, collect_event, &state);
	store_close(state.store);
	events_evaluate(state.events, state.sessions, handler, arg);
	return state.sessions;
}

/* Offer the key's stored sessions that start before this one ends. */
static void
offer_stored(Walk *walk, const Session *session)
{
	Stored *old;

	while ((old = store_next(walk->store, session->end)) != NULL)
	{
		changes_offer_old(walk->changes, old);
		if (old->session->end <= session->start)
			changes_settle(walk->changes);
	}
}

/* A key that has stored sessions ends with a row at infinity, which takes the rest. */
static void
compare_key(Walk *walk)
{
	const Session *session = &walk->sorter->session;

	check_key_size(walk->stream->definition, walk->key);
	(void) store_seek_frontier(walk->store, walk->key);
	for (; sorter_is_at_key(walk->sorter, walk->key); sorter_next(walk->sorter))
	{
		offer_stored(walk, session);
		if (session->start != DT_NOEND)
			changes_offer_new(walk->changes, session);
	}
}

void
rebuild(Stream *stream, Leaves leaves, Changes *changes)
{
	Sorter *sessions;

	holds_retry_all(stream);
	changes_overlook_rounding(changes);
	sessions = sessions_after_frontiers(stream, leaves, hold_fail, stream);
	sort_unfinished_keys(stream, "true", sessions, DT_NOEND);
	walk_keys(stream, changes, sessions, compare_key, NULL);
}
