/*
 * traces.c
 *	  How far each key's events reach in the leaves whose bounds do not tell.
 *
 * When a leaf is pruned its rows have gone before we hear of it, and nothing that is left
 * shows which sessions they were in: a session may lose a row from its middle, and come
 * out the same.  So for each leaf that is "traced" (see bounds.c) we record that ahead of
 * time, in NAME_traces.  A trace says that a key has had an event at some time in a leaf.
 *
 * A key's final sessions are always its first, so only its latest trace in a leaf matters.
 * The exception is a time in the future, which pruning passes over and which therefore
 * must not stand for earlier ones.  A row that is deleted leaves its trace until the next
 * rebuild; that can make a session final early, but never changes one.
 *
 * To be cheap, a refresh only appends: one trace for each key and leaf that it has seen.
 * Once more have been added than the last merge left, it merges them again.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "stream/catalog/owner.h"
#include "stream/catalog/sql.h"
#include "stream/refresh/load.h"
#include "stream/refresh/query.h"
#include "stream/refresh/rebuild.h"
#include "stream/refresh/revisions.h"
#include "stream/refresh/traces.h"

/* Fewer traces are not worth a merge. */
#define FEW_TRACES 5000

struct Tracer
{
	Stream *stream;
	Leaves leaves;	  /* those that are traced */
	const Leaf *last; /* the one of those that the previous event was in, or NULL */
	TimestampTz present;
	MemoryContext context;
	TupleDesc columns; /* the keys and the leaf */
	Tally *latest;	   /* of such rows, each with a time for its balance */
	Rows *rows;		   /* the same columns, and the time */
	List *touched;	   /* the leaves that have new traces */
};

/* Of these leaves, it attends to those that are traced. */
Tracer *
tracer_begin(Stream *stream, Leaves leaves, TimestampTz now)
{
	static const Oid own[] = {INT8OID, TIMESTAMPTZOID};
	TupleDesc keys = describe_keys(stream->definition);
	Tracer *tracer = palloc(sizeof(Tracer));

	*tracer = (Tracer){.stream = stream,
					   .leaves = leaves_traced(leaves),
					   .present = present_time(stream, now),
					   .context = CurrentMemoryContext,
					   .columns = describe_row(keys, 1, own),
					   .rows = rows_create(describe_row(keys, 2, own))};
	tracer->latest = tally_create(tracer->columns);
	return tracer;
}

static void
put_trace(Tracer *tracer, const Datum *key_and_leaf, const bool *nulls,
		  TimestampTz time)
{
	int count = tracer->columns->natts;
	MemoryContext caller = MemoryContextSwitchTo(tracer->context);
	Datum values[MAX_KEYS + 2];
	bool isnull[MAX_KEYS + 2] = {0};

	memcpy(values, key_and_leaf, count * sizeof(Datum));
	memcpy(isnull, nulls, count * sizeof(bool));
	values[count] = TimestampTzGetDatum(time);
	rows_put(tracer->rows, values, isnull);
	tracer->touched =
		list_append_unique_oid(tracer->touched, (Oid) DatumGetInt64(values[count - 1]));
	MemoryContextSwitchTo(caller);
}

static void
put_latest(Tracer *tracer)
{
	ListCell *cell;

	foreach (cell, tracer->latest->rows)
	{
		const TalliedRow *row = lfirst(cell);

		put_trace(tracer, row->values, row->isnull, row->balance);
	}
	tally_end(tracer->latest);
}

static void
note_trace(Tracer *tracer, const Event *event, Oid leaf)
{
	const Definition *definition = tracer->stream->definition;
	int known = list_length(tracer->latest->rows);
	Datum values[MAX_KEYS + 1];
	bool isnull[MAX_KEYS + 1];
	TalliedRow *row;

	session_get_key(definition, event->key, values, isnull);
	values[definition->nkeys] = Int64GetDatum(leaf);
	isnull[definition->nkeys] = false;
	if (event->time > tracer->present)
		put_trace(tracer, values, isnull, event->time);
	else if ((row = tally_enter(tracer->latest, values, isnull)) == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(tracer->context);

		put_trace(tracer, values, isnull, event->time);
		put_latest(tracer);
		tracer->latest = tally_create(tracer->columns);
		MemoryContextSwitchTo(caller);
	}
	else if (list_length(tracer->latest->rows) > known || event->time > row->balance)
		row->balance = event->time;
}

/* A row that the view fails for is traced too, as an earlier view may have counted it. */
void
tracer_note(Tracer *tracer, const Event *event)
{
	if (tracer->leaves.count == 0 || event->tag.change != CHANGE_INSERT ||
		event->key == NULL || !event->has_time)
		return;
	if (tracer->last == NULL || tracer->last->trigger != event->tag.origin)
		tracer->last = leaves_find(tracer->leaves, event->tag.origin);
	if (tracer->last != NULL)
		note_trace(tracer, event, event->tag.origin);
}

void
tracer_note_erased(Tracer *tracer, const Event *event)
{
	note_trace(tracer, event, ERASED);
}

static void
note_event(void *tracer, const Event *event)
{
	tracer_note(tracer, event);
}

typedef struct Rejoining
{
	const Stream *stream;
	TimestampTz earliest;
	Rows *rows; /* as in a Chunk, and then the table that each is in */
} Rejoining;

static void
find_rejoined(void *arg)
{
	const Rejoining *state = arg;
	ListCell *cell;

	foreach (cell, state->stream->revisions)
	{
		const Revision *revision = lfirst(cell);
		Rows *keys = revision_keys(revision);

		run_plan(plan_joining_with_table(state->stream->definition, revision->lookup,
										 keys, state->earliest),
				 NULL, keys, state->rows->columns, rows_put, state->rows);
		rows_end(keys);
	}
}

/* Can a look-up table decide whether a row counts, and for what key and time? */
static bool
looks_up_traces(const Definition *definition)
{
	return definition_looks_up_key(definition) ||
		   !reads_only_source(
			   (Node *) list_make2(definition->time, definition->filter));
}

/*
 * Trace anew the rows whose look-ups have changed.  If that fails, so has the same search
 * in affected_find(), and the refresh is a rebuild.
 */
void
tracer_note_rejoined(Tracer *tracer)
{
	static const Oid table = OIDOID;
	const Stream *stream = tracer->stream;
	const Definition *definition = stream->definition;
	int width = list_length(definition->reads);
	Rejoining state = {.stream = stream};
	Chunk *chunk;

	if (tracer->leaves.count == 0 || !looks_up_traces(definition))
		return;
	state.earliest = earliest_frontier(stream);
	state.rows = rows_create(describe_row(describe_reads(definition), 1, &table));
	(void) attempt_view(find_rejoined, &state);
	chunk = screen_begin(definition, screen_inputs(definition), note_event, tracer);
	while (rows_next(state.rows))
	{
		const Leaf *leaf = leaves_find_table(
			tracer->leaves, DatumGetObjectId(state.rows->values[width]));

		if (leaf != NULL)
			chunk_add_row(chunk, leaf_tag(leaf, 0), state.rows->values,
						  state.rows->isnull);
	}
	chunk_end(chunk);
	rows_end(state.rows);
}

/* The condition for the traces of these leaves. */
static char *
is_one_of(const Link *link, List *leaves)
{
	List *numbers = NIL;
	ListCell *cell;

	foreach (cell, leaves)
		numbers = lappend(numbers, psprintf("%u", lfirst_oid(cell)));
	return psprintf("%s IN (%s)", link_own(link, PART_TRACES, 0), sql_list(numbers));
}

/*
 * Merge the traces of the leaves that we have added to, and return how many are left.
 *
 * No rebuild reaches back past "pruned", so an erased row from before then needs no trace.
 * Nor does any reach past "purged"; by moving "pruned" up to that, retention bounds these too.
 */
static int64
merge_traces(const Tracer *tracer)
{
	State *state = &tracer->stream->state;
	const Link *link = tracer->stream->link;
	char *table = link_part(link, PART_TRACES);
	char *leaf = link_own(link, PART_TRACES, 0);
	char *time = link_own(link, PART_TRACES, 1);
	char *group = sql_list(lappend(
		sql_columns(link->parts[PART_TRACES], link->mirrors[PART_TRACES], ""), leaf));

	if (list_member_oid(tracer->touched, ERASED))
		state->pruned = Max(state->pruned, state->purged);
	return int64_from_query(
		psprintf("WITH old AS (DELETE FROM %s WHERE %s RETURNING *), "
				 "new AS (INSERT INTO %s (%s) SELECT %s, max(%s) FROM old "
				 "WHERE %s <> %u OR %s >= %s "
				 "GROUP BY %s, CASE WHEN %s > %s THEN %s END RETURNING 1) "
				 "SELECT count(*) FROM new",
				 table, is_one_of(link, tracer->touched), table,
				 link_columns(link, PART_TRACES), group, time, leaf, ERASED, time,
				 sql_time(state->pruned), group, time, sql_time(tracer->present), time),
		INT8OID, 0);
}

/* Returns how many traces that was. */
static int64
write_traces(Tracer *tracer)
{
	const Link *link = tracer->stream->link;
	int64 count;

	put_latest(tracer);
	count = rows_count(tracer->rows);
	if (count > 0 && !load_rows(tracer->rows, tracer->stream->tables[PART_TRACES],
								list_concat_copy(link->mirrors[PART_TRACES],
												 link->own[PART_TRACES])))
		rows_write(tracer->rows, psprintf("INSERT INTO %s (%s) TABLE input",
										  link_part(link, PART_TRACES),
										  link_columns(link, PART_TRACES)));
	rows_end(tracer->rows);
	return count;
}

/* One refresh's traces are merged already, so it takes those of several to gain anything. */
void
tracer_end(Tracer *tracer)
{
	State *state = &tracer->stream->state;
	int64 count = write_traces(tracer);

	state->merge_after -= count;
	if (count > 0 && -state->merge_after > Max(FEW_TRACES, 3 * count))
		state->merge_after = merge_traces(tracer);
}

static bool
has_traces(const Stream *stream)
{
	return RelationGetNumberOfBlocks(stream->tables[PART_TRACES]) > 0;
}

/* For a rebuild: read the leaves, and replace all traces but those of erased rows. */
void
traces_redo(Stream *stream, Leaves leaves, TimestampTz now)
{
	const Link *link = stream->link;
	Tracer *tracer = tracer_begin(stream, leaves, now);

	if (has_traces(stream))
		sql_run("DELETE FROM %s WHERE %s <> %u", link_part(link, PART_TRACES),
				link_own(link, PART_TRACES, 0), ERASED);
	if (tracer->leaves.count > 0)
		screen_source(stream, tracer->leaves, earliest_frontier(stream), note_event,
					  tracer);
	stream->state.merge_after = write_traces(tracer);
}

/* Pass on the traces of one leaf, or of ERASED.  A key may have several.  No session has an infinite time. */
void
traces_read(const Stream *stream, Oid leaf, TraceHandler handler, void *arg)
{
	static const Oid own[] = {INT8OID, TIMESTAMPTZOID};
	const Definition *definition = stream->definition;
	const Link *link = stream->link;
	Session *key = session_blank(definition);
	Rows *rows = rows_from_query(
		psprintf("SELECT %s FROM %s WHERE %s", link_columns(link, PART_TRACES),
				 link_part(link, PART_TRACES), is_one_of(link, list_make1_oid(leaf))),
		describe_row(describe_keys(definition), lengthof(own), own));

	while (rows_next(rows))
	{
		TimestampTz time = DatumGetTimestampTz(rows->values[definition->nkeys + 1]);

		session_set_key(definition, key, rows->values, rows->isnull);
		if (!TIMESTAMP_NOT_FINITE(time))
			handler(arg, key, time);
	}
	rows_end(rows);
}

void
traces_forget(const Stream *stream, Leaves leaves)
{
	List *traced = NIL;

	for (int i = 0; i < leaves.count; i++)
		if (leaves.items[i].traced)
			traced = lappend_oid(traced, (Oid) leaves.items[i].trigger);
	if (traced != NIL)
		sql_run("DELETE FROM %s WHERE %s", link_part(stream->link, PART_TRACES),
				is_one_of(stream->link, traced));
}
