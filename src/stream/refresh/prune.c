/*
 * prune.c
 *	  Making final the sessions that have lost their oldest rows.
 *
 * Such a session can no longer be recomputed, so it must never be again.  It becomes
 * final, as do the earlier ones of its key, and its end becomes the key's frontier.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "core/ticks.h"
#include "stream/catalog/owner.h"
#include "stream/catalog/sql.h"
#include "stream/refresh/combine.h"
#include "stream/refresh/losses.h"
#include "stream/refresh/prune.h"
#include "stream/refresh/rebuild.h"
#include "stream/refresh/traces.h"

/* An open session whose last event has to be looked for. */
typedef struct Search
{
	KeyEntry entry;
	Stored *session;
	TimestampTz end; /* its new one, as far as we know */
	bool found;		 /* has it any row left? */
} Search;

/* How many more rows the source has at one time than the session has counted. */
typedef struct Surplus
{
	Search *search; /* these two are the hash key */
	TimestampTz time;
	int64 rows;
} Surplus;

typedef struct Pruning
{
	Stream *stream;
	const Partitions *partitions;
	TimestampTz watermark; /* what this refresh will reach at least */
	int64 gap;	  /* 0 unless every session ends so long after its last event */
	Sorter *keys; /* each with a "start" before which it has lost rows */
	Changes *changes;
	Combiner *deriver;
	Session *cut; /* the one that is being made final */
	MemoryContext scratch;
	KeyMap *searches;
	HTAB *surpluses;
} Pruning;

static void
derive_columns(void *arg)
{
	Pruning *state = arg;
	Session *cut = state->cut;

	*cut = combine_sessions(state->deriver, list_make1(cut), cut->start, cut->end);
}

/* Columns that follow from the range change with it, unless that is an error. */
static void
finalize_at(Pruning *state, Stored *old, TimestampTz end)
{
	const Definition *definition = state->stream->definition;
	MemoryContext caller = MemoryContextSwitchTo(state->scratch);
	State *progress = &state->stream->state;

	state->cut = session_copy(definition, old->session);
	state->cut->end = end;
	state->cut->values[definition->session] =
		range_from_ticks(TIME_TIMESTAMPTZ, old->session->start, end);
	if (end != old->session->end)
		(void) attempt_view(derive_columns, state);
	if (state->partitions->pruned.count > 0)
		progress->pruned = Max(progress->pruned, old->session->start + 1);
	progress->frozen = Max(progress->frozen, end);
	changes_finalize(state->changes, old, state->cut);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(state->scratch);
}

/* A session that was open, and would stay so, ends a tick after its last event. */
static void
finalize(Pruning *state, Stored *old, TimestampTz lost_before)
{
	TimestampTz end = old->session->end;

	/* If the gap varies and all its rows have gone, nothing tells its last event. */
	if (old->status != STATUS_OPEN ||
		(end <= lost_before && (end <= state->watermark || state->gap == 0)))
		finalize_at(state, old, end);
	else if (state->gap != 0)
		finalize_at(state, old, Max(end - state->gap, old->session->start) + 1);
	else
	{
		Search *search = keymap_enter(state->searches, old->session);

		search->session = old;
		search->end = lost_before;
	}
}

static void
finalize_keys(Pruning *state, Store *store)
{
	Sorter *keys = state->keys;

	sorter_next(keys);
	while (keys->found)
	{
		Session *key = session_copy(state->stream->definition, &keys->session);
		Stored *old;

		for (; sorter_is_at_key(keys, key); sorter_next(keys))
			key->start = keys->session.start;
		store_seek_frontier_near(store, key, key->start);
		while ((old = store_next(store, key->start)) != NULL)
			finalize(state, old, key->start);
		pfree(key);
	}
	sorter_end(keys);
}

/* The search for the session that an event lies in, or NULL. */
static Search *
find_search(const Pruning *state, const Event *event)
{
	Search *search = event->error ? NULL : keymap_find(state->searches, event->key);

	return search != NULL && event->time >= search->session->session->start &&
				   event->time < search->session->session->end
			   ? search
			   : NULL;
}

static uint8
select_kept(void *arg, Oid origin, Change change)
{
	return leaves_find(((Pruning *) arg)->partitions->kept, origin) != NULL;
}

static void
note_queued(void *arg, const Event *event)
{
	Pruning *state = arg;
	Surplus key = {find_search(state, event), event->time, 0};
	Surplus *surplus;
	bool found;

	if (key.search == NULL)
		return;
	surplus = hash_search(state->surpluses, &key, HASH_ENTER, &found);
	surplus->rows =
		(found ? surplus->rows : 0) + (event->tag.change == CHANGE_INSERT ? 1 : -1);
}

static void
note_stored(void *arg, const Event *event)
{
	Pruning *state = arg;
	Surplus key = {find_search(state, event), event->time, 0};
	Surplus *surplus;

	if (key.search == NULL)
		return;
	surplus = hash_search(state->surpluses, &key, HASH_FIND, NULL);
	if (surplus != NULL && surplus->rows-- > 0)
		return;
	key.search->end = Max(key.search->end, event->time + 1);
	key.search->found = true;
}

/*
 * If the gap varies, only the source knows a session's last event.  But it also has the
 * rows that are queued, which are to start a new session.
 */
static void
search_last_events(Pruning *state)
{
	const Definition *definition = state->stream->definition;
	HASHCTL shape = {.keysize = offsetof(Surplus, rows),
					 .entrysize = sizeof(Surplus),
					 .hcxt = CurrentMemoryContext};
	Chunk *chunk =
		screen_begin(definition, screen_inputs(definition), note_queued, state);
	TimestampTz from = DT_NOEND;
	ListCell *cell;

	state->surpluses = hash_create("stream surpluses", 64, &shape,
								   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	backlog_read(state->stream->link, chunk, select_kept, state);
	chunk_end(chunk);

	foreach (cell, state->searches->entries)
		from = Min(from, ((Search *) lfirst(cell))->end);
	screen_source(state->stream, state->partitions->kept, from, note_stored, state);
	foreach (cell, state->searches->entries)
	{
		const Search *search = lfirst(cell);

		/* If DELETE has taken all its rows, not all need have counted as pruned. */
		finalize_at(state, search->session,
					search->found || state->partitions->pruned.count > 0
						? search->end
						: search->session->session->end);
	}
	hash_destroy(state->surpluses);
}

static int64
constant_gap(const Definition *definition)
{
	const Const *gap = (Const *) expression_planner(definition->gap);

	return IsA(gap, Const) && !definition_is_capped(definition)
			   ? ticks_from_gap(TIME_TIMESTAMPTZ, gap->constvalue, gap->constisnull)
			   : 0;
}

/* This ends state->keys. */
static void
finalize_losses(Pruning *state)
{
	Stream *stream = state->stream;
	Store *store = store_open(stream);

	state->searches = keymap_create(stream->definition, sizeof(Search));
	state->changes = changes_begin(stream, stream->state.marks);
	finalize_keys(state, store);
	store_close(store);
	if (state->searches->entries != NIL)
		search_last_events(state);
	changes_end(state->changes);
}

/*
 * "marks" are what this refresh will reach at least.  The clock's horizon moves between
 * refreshes too, so a deleted row is judged by the new one.  False if the refresh has
 * to be a rebuild.
 */
bool
prune(Stream *stream, const Partitions *partitions, const Backlog *backlog, Marks marks,
	  TimestampTz now)
{
	const State *progress = &stream->state;
	TimestampTz horizon = progress->settings.watermark_from == WATERMARK_CLOCK
							  ? marks.horizon
							  : progress->marks.horizon;
	bool deletes = backlog->deletes && progress->settings.allowed_lateness != FOREVER &&
				   horizon != DT_NOBEGIN;
	Pruning state = {
		.stream = stream, .partitions = partitions, .watermark = marks.watermark};
	Sorter *future;
	bool followed = true;

	if (!deletes && partitions->pruned.count == 0)
		return true;
	state.keys = sorter_begin(stream->definition, NULL);
	future = sorter_begin(stream->definition, NULL);
	if (deletes)
		find_losses_by_delete(stream, horizon, state.keys);
	if (partitions->pruned.count > 0)
		find_losses_by_partition(stream, partitions, now, state.keys, future);

	state.gap = constant_gap(stream->definition);
	state.deriver = deriver_create(stream->definition);
	state.scratch = AllocSetContextCreate(CurrentMemoryContext, "stream pruning",
										  ALLOCSET_DEFAULT_SIZES);
	finalize_losses(&state);

	if (sorter_next(future))
	{
		state.keys = sorter_begin(stream->definition, NULL);
		followed = find_losses_in_future(stream, future, now, state.keys);
		finalize_losses(&state);
	}
	sorter_end(future);
	return followed;
}

typedef struct Sparing
{
	Stream *stream;
	Store *store;
} Sparing;

static void
spare_erased(void *arg, const Session *key, TimestampTz time)
{
	const Sparing *state = arg;
	Stream *stream = state->stream;
	Stored *stored;

	store_seek(state->store, key, stream->state.marks.horizon);
	while ((stored = store_next(state->store, time + 1)) != NULL)
	{
		bool is_new = keymap_find(stream->erased, key) == NULL;
		Erased *erased = keymap_enter(stream->erased, key);

		erased->time = is_new ? time : Max(erased->time, time);
		stream->state.frozen = Max(stream->state.frozen, stored->session->end);
		stored_free(stored);
	}
}

/*
 * Once the horizon has been set back, the final sessions after it are recomputed.  Those that
 * have lost rows must not be, and must go on marking their keys' frontiers.
 */
void
spare_pruned_sessions(Stream *stream)
{
	State *progress = &stream->state;
	Sparing state = {stream, store_open(stream)};
	char *session = link_session(stream->link);
	TimestampTz last = int64_from_query(
		psprintf("SELECT max(pg_catalog.upper(%s)) FROM %s "
				 "WHERE pg_catalog.upper(%s) > %s AND pg_catalog.lower(%s) < %s",
				 session, link_all_sessions(stream->link), session,
				 sql_time(progress->marks.horizon), session,
				 sql_time(progress->pruned)),
		TIMESTAMPTZOID, DT_NOBEGIN);

	progress->frozen = Max(progress->frozen, last);
	stream->erased = keymap_create(stream->definition, sizeof(Erased));
	traces_read(stream, ERASED, spare_erased, &state);
	store_close(state.store);
}
