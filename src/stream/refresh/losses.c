/*
 * losses.c
 *	  Finding the sessions that have lost rows to pruning.
 *
 * A deleted row is in the queue, but a dropped partition leaves nothing behind.  If it
 * alone held a stretch of time, the sessions there have lost rows.  Otherwise, as when each
 * tenant has partitions of its own or they go by the time of arrival, its traces tell.
 */
#include "postgres.h"

#include "common/int.h"
#include "utils/guc.h"

#include "stream/catalog/owner.h"
#include "stream/catalog/sql.h"
#include "stream/refresh/holds.h"
#include "stream/refresh/late.h"
#include "stream/refresh/losses.h"
#include "stream/refresh/traces.h"
#include "stream/refresh/walk.h"

typedef struct Finding
{
	Stream *stream;
	Store *store;
	TimestampTz before; /* no session that starts later is to become final */
	Sorter *losses;
	Tracer *tracer; /* for deleted rows */
	Sorter *future; /* the traces in sessions that start later */
} Finding;

static void
put_loss(Sorter *losses, const Session *key, TimestampTz time)
{
	sorter_put(losses, &(Session){time + 1, DT_NOEND, key->values, key->isnull}, NULL,
			   NULL);
}

/* The start of the key's stored session that a time lies in, or infinity. */
static TimestampTz
start_of_session_at(Store *store, const Session *key, TimestampTz time)
{
	Stored *stored;
	TimestampTz start;

	store_seek(store, key, time);
	if ((stored = store_next(store, time + 1)) == NULL)
		return DT_NOEND;
	start = stored->session->start;
	stored_free(stored);
	return start;
}

static uint8
select_deletes(void *arg, Oid origin, Change change)
{
	return change == CHANGE_DELETE;
}

/*
 * Deleting a bad row mends its key, however old the row is by now.  No session has
 * counted that row, whereas pruning takes the first row of one.
 */
static void
note_delete(void *arg, const Event *event)
{
	Finding *state = arg;

	if (event->error != NULL || event->time >= state->before)
		return;
	if (!store_is_late(state->store, event->key, event->time))
	{
		if (hold_find(state->stream, event->key) &&
			start_of_session_at(state->store, event->key, event->time) != event->time)
			return;
		put_loss(state->losses, event->key, event->time);
	}
	tracer_note_erased(state->tracer, event);
}

void
find_losses_by_delete(Stream *stream, TimestampTz horizon, Sorter *losses)
{
	Finding state = {.stream = stream,
					 .store = store_open(stream),
					 .before = horizon,
					 .losses = losses,
					 .tracer = tracer_begin(stream, (Leaves){0}, horizon)};
	Chunk *chunk = screen_as_counted(stream, screen_inputs(stream->definition),
									 note_delete, &state);

	backlog_read(stream->link, chunk, select_deletes, NULL);
	chunk_end(chunk);
	store_close(state.store);
	tracer_end(state.tracer);
}

/* The condition for sessions that end in (from, until], and start before "before". */
static char *
ending_between(const char *session, TimestampTz from, TimestampTz until,
			   TimestampTz before)
{
	return psprintf("pg_catalog.upper(%s) > %s AND pg_catalog.upper(%s) <= %s "
					"AND pg_catalog.lower(%s) < %s",
					session, sql_time(from), session, sql_time(until), session,
					sql_time(before));
}

static void
finalize_between(const Link *link, Part part, TimestampTz from, TimestampTz until,
				 TimestampTz before)
{
	char *status = link_own(link, part, 1);

	sql_run("UPDATE ONLY %s SET %s = 'final' WHERE %s AND %s = 'closed'",
			link_part(link, part), status,
			ending_between(link_session_of(link, part), from, until, before), status);
}

/*
 * Make final the closed sessions that start in the pruned time, and return a time by which
 * they all end.  Only their status changes, so one statement does.  It cannot see to the
 * earlier sessions of each key, or to those that a failing key has kept open.
 */
static TimestampTz
finalize_closed(Stream *stream, const Partitions *partitions, TimestampTz last_end)
{
	State *progress = &stream->state;
	TimestampTz from = Max(partitions->pruned_from, progress->marks.horizon);
	TimestampTz until = Min(last_end, progress->marks.watermark);
	TimestampTz before = Min(partitions->pruned_until, until);

	if (from >= before || !partitions->pruned_first ||
		stream->holds->map->entries != NIL)
		return partitions->pruned_from;
	finalize_between(stream->link, PART_SESSIONS, from, until, before);
	if (may_hide_sessions(stream))
		finalize_between(stream->link, PART_HIDDEN, from, until, before);
	progress->pruned = Max(progress->pruned, before);
	progress->frozen = Max(progress->frozen, until);
	return until;
}

/* The index is on a session's end, which the longest session ties to its start. */
static void
find_losses_in_stretch(Stream *stream, const Partitions *partitions, Sorter *losses)
{
	TimestampTz until = partitions->pruned_until;
	int level = pin_index_plans();
	TimestampTz last_end;
	TimestampTz from;

	if (pg_add_s64_overflow(until, stream->state.longest, &last_end) ||
		!IS_VALID_TIMESTAMP(last_end) || stream->state.longest == 0)
		last_end = DT_NOEND;
	from = finalize_closed(stream, partitions, last_end);
	if (from < last_end)
		sort_unfinished_keys(
			stream, ending_between(link_session(stream->link), from, last_end, until),
			losses, until);
	AtEOXact_GUC(false, level);
	stream->state.pruned =
		Max(stream->state.pruned, Min(until, stream->state.marks.horizon));
}

static void
note_trace(void *arg, const Session *key, TimestampTz time)
{
	Finding *state = arg;
	State *progress = &state->stream->state;

	if (time >= state->before)
	{
		TimestampTz start = start_of_session_at(state->store, key, time);

		if (start >= state->before && start != DT_NOEND)
			put_loss(state->future, key, time);
		if (start >= state->before)
			return;
	}
	progress->pruned = Max(progress->pruned, Min(time + 1, progress->marks.horizon));
	put_loss(state->losses, key, time);
}

void
find_losses_by_partition(Stream *stream, const Partitions *partitions, TimestampTz now,
						 Sorter *losses, Sorter *future)
{
	Leaves traced = leaves_traced(partitions->pruned);
	State *progress = &stream->state;
	Finding state = {.stream = stream, .losses = losses, .future = future};

	if (traced.count < partitions->pruned.count)
		find_losses_in_stretch(stream, partitions, losses);
	state.store = store_open(stream);
	for (const Leaf *leaf = traced.items; leaf < traced.items + traced.count; leaf++)
	{
		state.before = leaf->until;
		if (leaf->until == DT_NOEND)
			state.before = present_time(stream, now);
		else
			progress->pruned =
				Max(progress->pruned, Min(leaf->until, progress->marks.horizon));
		traces_read(stream, (Oid) leaf->trigger, note_trace, &state);
	}
	store_close(state.store);
}

/* Go through one key's future traces, while they are in its first unfinished sessions. */
static void
follow_fast_clock(Finding *state, const Session *key)
{
	Sorter *future = state->future;
	TimestampTz covered = store_seek_frontier(state->store, key);

	for (; sorter_is_at_key(future, key); sorter_next(future))
	{
		TimestampTz time = future->session.start - 1;
		Stored *first;

		if (time >= covered)
		{
			if ((first = store_next(state->store, state->before)) == NULL)
				return;
			covered = first->session->end;
			stored_free(first);
			if (time >= covered)
				return;
		}
		put_loss(state->losses, key, time);
	}
}

/*
 * To make a session in the future final makes its key's rows late until then.  That does no
 * harm if the key's clock is merely ahead, which we believe if it is by less than a day and
 * all its earlier sessions are final by now.  Otherwise the time is a slip, such as a mistyped
 * year, and we list the row.  Then this returns false, as only a rebuild can take it out.
 *
 * "future" stands on its first trace.
 */
bool
find_losses_in_future(Stream *stream, Sorter *future, TimestampTz now, Sorter *losses)
{
	Finding state = {.store = store_open(stream),
					 .before = present_time(stream, now + USECS_PER_DAY),
					 .losses = losses,
					 .future = future};
	LateRows late = late_begin(stream);
	bool followed;

	while (future->found)
	{
		Session *key = session_copy(stream->definition, &future->session);

		follow_fast_clock(&state, key);
		for (; sorter_is_at_key(future, key); sorter_next(future))
			late_add(&late, key, future->session.start - 1);
		pfree(key);
	}
	followed = rows_count(late.rows) == 0;
	store_close(state.store);
	late_end(&late, now);
	return followed;
}
