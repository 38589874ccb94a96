/*
 * ahead.c
 *	  Counting, ahead of pruning, the queued rows that it would make late.
 *
 * Nothing tells whether a queued row came before a partition went or after.  As a rule we
 * take it for later, so that it starts a new session.  But a row that falls inside a session
 * which is about to become final would then be late.  So if a key has such a row, all its
 * queued rows are counted first, as far as that can be done without rereading the source.
 */
#include "postgres.h"

#include "core/run.h"
#include "stream/refresh/ahead.h"
#include "stream/refresh/holds.h"
#include "stream/refresh/regions.h"
#include "stream/refresh/slices.h"

/* A key whose rows are counted ahead, but for those that were late already. */
typedef struct EarlyKey
{
	KeyEntry entry;
	TimestampTz frontier;
} EarlyKey;

struct Ahead
{
	const Stream *stream;
	Leaves kept;
	TimestampTz until; /* no session that starts later has lost rows */
	KeyMap *keys;
	const KeyMap *unsettled;
	KeyMap *skipped;
	Store *store;
	Runs *runs;
};

static uint8
select_kept(void *arg, Oid origin, Change change)
{
	return leaves_find(((Ahead *) arg)->kept, origin) != NULL;
}

static void
read_kept(Ahead *ahead, List *inputs, EventHandler handler)
{
	Chunk *chunk = screen_begin(ahead->stream->definition, inputs, handler, ahead);

	backlog_read(ahead->stream->link, chunk, select_kept, ahead);
	chunk_end(chunk);
}

/* Pruning cuts an open session off after its last event, so a row beyond that is not late. */
static void
note_key(void *arg, const Event *event)
{
	Ahead *ahead = arg;
	Stored *old;

	if (event->error != NULL || event->tag.change != CHANGE_INSERT ||
		keymap_find(ahead->keys, event->key) != NULL ||
		hold_find(ahead->stream, event->key) != NULL)
		return;
	store_seek(ahead->store, event->key, event->time);
	if ((old = store_next(ahead->store, Min(event->time + 1, ahead->until))) == NULL)
		return;
	if (old->status == STATUS_CLOSED ||
		(old->status == STATUS_OPEN &&
		 event_claim(ahead->stream->definition, event).end <= old->session->end))
		((EarlyKey *) keymap_enter(ahead->keys, event->key))->frontier =
			store_seek_frontier(ahead->store, event->key);
	stored_free(old);
}

static bool
is_early(const Ahead *ahead, const Event *event)
{
	const EarlyKey *key = event->error ? NULL : keymap_find(ahead->keys, event->key);

	return key != NULL && event->time >= key->frontier &&
		   !was_skipped(ahead->stream, ahead->unsettled, event);
}

static void
put_if_early(void *arg, const Event *event)
{
	Ahead *ahead = arg;

	if (is_early(ahead, event))
		runs_put(ahead->runs, event);
}

/*
 * The queue must tell all that has happened in the kept leaves.  NULL if there was nothing to do.
 *
 * "unsettled" has the regions where changes in the pruned leaves could not be applied.  We
 * leave those alone: an UPDATE may have moved a row from there, which would count twice.
 */
Ahead *
count_ahead(Stream *stream, const Partitions *partitions, const KeyMap *unsettled)
{
	const Definition *definition = stream->definition;
	Means means = means_without_source(definition);
	Ahead *ahead = palloc(sizeof(Ahead));
	Changes *changes;
	bool rereads;

	if (means.combiner == NULL)
		return NULL;
	*ahead = (Ahead){.stream = stream,
					 .kept = partitions->kept,
					 .until = DT_NOBEGIN,
					 .keys = keymap_create(definition, sizeof(EarlyKey)),
					 .unsettled = unsettled,
					 .skipped = means.skipped,
					 .store = store_open(stream)};
	for (int i = 0; i < partitions->pruned.count; i++)
		ahead->until = Max(ahead->until, partitions->pruned.items[i].until);
	read_kept(ahead, screen_inputs(definition), note_key);
	store_close(ahead->store);
	if (ahead->keys->entries == NIL)
		return NULL;

	ahead->runs = runs_begin(definition, means.combiner);
	read_kept(ahead, runs_inputs(ahead->runs), put_if_early);
	changes = changes_begin(stream, stream->state.marks);
	(void) apply_runs(stream, changes, runs_end(ahead->runs, &rereads), means);
	changes_end(changes);
	return ahead;
}

bool
ahead_has_counted(const Ahead *ahead, const Event *event)
{
	return is_early(ahead, event) &&
		   leaves_find(ahead->kept, event->tag.origin) != NULL &&
		   !was_skipped(ahead->stream, ahead->skipped, event);
}
