/*
 * intake.c
 *	  Sorting out the backlog's events.
 *
 * An event may be late, belong to a key that has to be retried, or join a run.  A row
 * that fails here only makes its key a suspect, as it may have been deleted since.
 */
#include "postgres.h"

#include "core/run.h"
#include "stream/catalog/indexes.h"
#include "stream/refresh/affected.h"
#include "stream/refresh/holds.h"
#include "stream/refresh/intake.h"
#include "stream/refresh/isolate.h"
#include "stream/refresh/late.h"
#include "stream/refresh/slices.h"
#include "stream/refresh/traces.h"

/* What to do with a row */
#define USE_LIST 0x01  /* list it, if it is late */
#define USE_COUNT 0x02 /* it belongs in the sessions, if it is not */

typedef struct Sorting
{
	Stream *stream;
	const Partitions *partitions;
	Times *times;
	LateRows late;
	Runs *runs;			/* NULL in a rebuild */
	Tracer *tracer;		/* likewise */
	Sorter *whole;		/* for inserts, if the view itself is to run over them */
	Rows *affected;		/* by changes to look-up tables, or NULL */
	const Ahead *ahead; /* or NULL */
	KeyMap *skipped;
	int retries;
	bool keyless_removed;
} Sorting;

/* Note an event's time, and list it if it is late.  Is there more to do? */
static inline bool
is_to_be_counted(Sorting *state, const Event *event)
{
	bool inserted = event->tag.change == CHANGE_INSERT;
	bool counted = state->ahead != NULL && ahead_has_counted(state->ahead, event);

	if ((inserted || event->tag.change == CHANGE_REJOIN) && event->error == NULL &&
		(event->tag.uses & USE_COUNT))
		times_note(state->times, event->time);
	if (!counted && event->key != NULL && event->has_time &&
		is_late(&state->late, event->key, event->time))
	{
		if (inserted && (event->tag.uses & USE_LIST))
			late_add(&state->late, event->key, event->time);
		return false;
	}
	if (!(event->tag.uses & USE_COUNT) || state->runs == NULL)
		return false;
	tracer_note(state->tracer, event);
	return !counted;
}

static void
sort_event(void *arg, const Event *event)
{
	Sorting *state = arg;
	const Hold *hold;

	if (!is_to_be_counted(state, event))
		return;
	if (event->key == NULL)
	{
		if (event->tag.change == CHANGE_INSERT)
			hold_fail(state->stream, NULL, event->error);
		else
			state->keyless_removed = true;
		return;
	}

	hold = hold_find(state->stream, event->key);
	if (hold == NULL && event->error == NULL)
		runs_put(state->runs, event);
	else if (hold == NULL || !hold->tried)
	{
		hold_retry(state->stream, event->key);
		state->retries++;
	}
}

static uint8
select_queued(void *arg, Oid origin, Change change)
{
	const Sorting *state = arg;

	if (leaves_find(state->partitions->kept, origin) != NULL)
		return USE_LIST | USE_COUNT;
	return leaves_find(state->partitions->pruned, origin) != NULL ? 0 : USE_LIST;
}

static void
read_events(Sorting *state)
{
	const Definition *definition = state->stream->definition;
	Leaves fresh = state->partitions->fresh;
	List *inputs = state->runs ? runs_inputs(state->runs) : screen_inputs(definition);
	Chunk *chunk = screen_begin(definition, inputs, sort_event, state);

	state->late = late_begin(state->stream);
	backlog_read(state->stream->link, chunk, select_queued, state);
	for (int i = 0; i < fresh.count; i++)
		chunk_add_table(chunk, leaf_tag(&fresh.items[i], USE_COUNT),
						(Oid) fresh.items[i].table);
	chunk_end(chunk);
	if (state->affected != NULL)
		affected_screen(state->stream, state->affected, USE_COUNT, inputs, sort_event,
						state);
	late_end(&state->late, state->times->now);
}

/* Why the regions cannot be reread one by one, or NULL. */
static const char *
why_not_reread(const Sorting *state, Means *means, bool rereads)
{
	const Stream *stream = state->stream;

	if (state->keyless_removed)
		return NO_KEY;
	if (!rereads && state->retries == 0)
		return NULL;

	means->indexed = source_indexed_by(stream->definition);
	return means->indexed == 0 && (rereads || state->retries > MAX_SCANS) ? NO_INDEX
																		  : NULL;
}

/* List the late rows and note the times.  Leave traces, and unless rebuilding find the runs. */
Intake
intake_backlog(Stream *stream, const Partitions *partitions, const Backlog *backlog,
			   const Ahead *ahead, Rows *affected, Times *times, bool rebuilding)
{
	Sorting state = {.stream = stream,
					 .partitions = partitions,
					 .times = times,
					 .ahead = ahead,
					 .affected = affected};
	Intake intake = {.means = {.source = true, .leaves = partitions->all}};
	bool rereads;

	if (rebuilding)
	{
		traces_redo(stream, partitions->all, times->now);
		if (!backlog_is_empty(backlog) && latest_frontier(stream) != DT_NOBEGIN)
			read_events(&state);
		return intake;
	}
	if (backlog_is_empty(backlog) && partitions->fresh.count == 0 && affected == NULL)
		return intake;

	intake.means.combiner = combiner_create(stream->definition);
	state.runs = runs_begin(stream->definition, intake.means.combiner);
	state.tracer = tracer_begin(stream, partitions->all, times->now);
	if (affected != NULL)
		tracer_note_rejoined(state.tracer);
	read_events(&state);
	tracer_end(state.tracer);
	intake.runs = runs_end(state.runs, &rereads);
	intake.rebuild_for = why_not_reread(&state, &intake.means, rereads);
	if (intake.rebuild_for != NULL)
	{
		sorter_end(intake.runs);
		intake.runs = NULL;
	}
	return intake;
}

static uint8
select_inserts(void *arg, Oid origin, Change change)
{
	return change == CHANGE_INSERT;
}

static void
note_first_time(void *map, const Event *event)
{
	FirstTime *first = event->error ? NULL : keymap_find(map, event->key);

	if (first != NULL)
		first->time = Min(first->time, event->time);
	else if (event->error == NULL)
		((FirstTime *) keymap_enter(map, event->key))->time = event->time;
}

/* A FirstTime for each key with queued inserts. */
KeyMap *
intake_first_times(const Stream *stream)
{
	const Definition *definition = stream->definition;
	KeyMap *map = keymap_create(definition, sizeof(FirstTime));
	Chunk *chunk =
		screen_begin(definition, screen_inputs(definition), note_first_time, map);

	backlog_read(stream->link, chunk, select_inserts, NULL);
	chunk_end(chunk);
	return map;
}

static uint8
select_pruned(void *arg, Oid origin, Change change)
{
	return leaves_find(((Sorting *) arg)->partitions->pruned, origin) != NULL
			   ? USE_COUNT
			   : 0;
}

static void
sort_pruned_event(void *arg, const Event *event)
{
	Sorting *state = arg;

	if (!is_to_be_counted(state, event) || event->error != NULL)
		return;
	if (state->whole != NULL && event->tag.change == CHANGE_INSERT)
		events_put(state->whole, event);
	else
		runs_put(state->runs, event);
}

static void
note_failure(void *skipped, const Session *key, const char *message)
{
	keymap_enter(skipped, key);
}

/* No rebuild can take such a row in, so it stays listed; see late_take_in(). */
static void
list_if_skipped(void *arg, const Event *event)
{
	Sorting *state = arg;
	State *progress = &state->stream->state;

	if (event->tag.change != CHANGE_INSERT || event->key == NULL || !event->has_time ||
		!(is_late(&state->late, event->key, event->time) ||
		  was_skipped(state->stream, state->skipped, event)))
		return;
	late_add(&state->late, event->key, event->time);
	if (event->time >= progress->pruned && event->time <= state->times->now &&
		event->error == NULL)
		progress->pruned = event->time + 1;
}

static void
read_pruned(Sorting *state, List *inputs, EventHandler handler)
{
	Chunk *chunk = screen_begin(state->stream->definition, inputs, handler, state);

	state->late = late_begin(state->stream);
	backlog_read(state->stream->link, chunk, select_pruned, state);
	chunk_end(chunk);
	late_end(&state->late, state->times->now);
}

/*
 * Count the rows that were still queued when their partition was pruned, as far as
 * that can be done without the source, and list the rest as late.  Returns the regions
 * of those, for was_skipped().
 */
KeyMap *
intake_pruned(Stream *stream, const Partitions *partitions, Times *times)
{
	const Definition *definition = stream->definition;
	Means means = means_without_source(definition);
	Sorting state = {.stream = stream,
					 .partitions = partitions,
					 .times = times,
					 .runs = runs_begin(definition, means.combiner),
					 .tracer = tracer_begin(stream, partitions->pruned, times->now),
					 .whole = means.combiner ? NULL : events_begin(definition),
					 .skipped = means.skipped};
	Changes *changes = changes_begin(stream, stream->state.marks);
	List *inputs = runs_inputs(state.runs);
	Sorter *runs;
	bool rereads;

	read_pruned(&state, inputs, sort_pruned_event);
	tracer_end(state.tracer);
	runs = runs_end(state.runs, &rereads);
	if (state.whole != NULL)
		events_evaluate(state.whole, runs, note_failure, means.skipped);
	(void) apply_runs(stream, changes, runs, means);
	read_pruned(&state, inputs, list_if_skipped);
	changes_end(changes);
	return means.skipped;
}
