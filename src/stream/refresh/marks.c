/*
 * marks.c
 *	  Moving the watermark and the horizon, and what follows from that.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/int.h"
#include "port/pg_bitutils.h"
#include "utils/guc.h"

#include "stream/catalog/owner.h"
#include "stream/catalog/rowset.h"
#include "stream/catalog/sql.h"
#include "stream/refresh/holds.h"
#include "stream/refresh/marks.h"

/* This takes in the times that earlier refreshes found to be in the future. */
Times
times_begin(const State *state, TimestampTz now)
{
	Times times = {now, DT_NOBEGIN, NULL, CurrentMemoryContext};
	int count;
	const int64 *kept = int64s_from_array(state->future, &count);

	for (int i = 0; i < count; i++)
		times_note(&times, kept[i]);
	return times;
}

/*
 * A future time counts once the clock has passed it, so it must be kept until then.  To
 * bound their number, we keep only the latest of those that are about equally far off.
 * The others then count late, by at most a sixteenth of how early they came.
 */
void
times_note_future(Times *times, TimestampTz time)
{
	uint64 lead = (uint64) time - (uint64) times->now;
	int power = pg_leftmost_one_pos64(lead);
	int bucket = 16 * power + (int) (lead << (63 - power) >> 59 & 15);

	if (times->future == NULL)
		times->future = MemoryContextAllocZero(times->context,
											   FUTURE_BUCKETS * sizeof(TimestampTz));
	times->future[bucket] = Max(times->future[bucket], time);
}

/* The later of the clock and the newest event. */
TimestampTz
times_newest(const Times *times)
{
	TimestampTz newest = times->now;

	for (int i = 0; times->future != NULL && i < FUTURE_BUCKETS; i++)
		newest = Max(newest, times->future[i]);
	return newest;
}

ArrayType *
times_to_keep(const Times *times, const State *state)
{
	bool wanted = state->settings.watermark_from == WATERMARK_EVENTS;
	int64 kept[FUTURE_BUCKETS];
	int count = 0;

	for (int i = 0; wanted && times->future != NULL && i < FUTURE_BUCKETS; i++)
		if (times->future[i] > times->now)
			kept[count++] = times->future[i];
	return array_from_int64s(kept, count, TIMESTAMPTZOID);
}

/* -infinity if that would be before any time. */
static TimestampTz
earlier_by(TimestampTz time, int64 length)
{
	if (length == FOREVER || pg_sub_s64_overflow(time, length, &time) ||
		!IS_VALID_TIMESTAMP(time))
		return DT_NOBEGIN;
	return time;
}

Marks
marks_advance(const State *state, const Times *times, TimestampTz requested)
{
	const Settings *settings = &state->settings;
	Marks marks = state->marks;
	TimestampTz seen = DT_NOBEGIN;

	if (settings->watermark_from == WATERMARK_CLOCK)
		seen = times->now;
	else if (settings->watermark_from == WATERMARK_EVENTS)
		seen = times->latest;

	marks.watermark = Max(marks.watermark, requested);
	marks.watermark = Max(marks.watermark, earlier_by(seen, settings->watermark_delay));
	marks.horizon =
		Max(marks.horizon, earlier_by(marks.watermark, settings->allowed_lateness));
	return marks;
}

/* What the watermark would have been, had create filled the stream. */
TimestampTz
watermark_at_create(const State *state, const Times *times)
{
	Times then = {.now = state->unfilled_since,
				  .latest = Min(times->latest, state->unfilled_since)};

	return marks_advance(state, &then, DT_NOBEGIN).watermark;
}

/*
 * Prepare a rebuild of the final sessions that end after "since".  The clock or the
 * events will give the watermark anew.  A manual one has only the clock to be ahead of.
 */
void
marks_set_back(Stream *stream, TimestampTz since, TimestampTz now)
{
	State *state = &stream->state;
	ListCell *cell;

	stream->thaw = since;

	/* What was pruned cannot be recomputed, and what was purged must not come back. */
	state->marks.horizon =
		Min(state->marks.horizon, Max(since, Max(state->pruned, state->purged)));
	foreach (cell, stream->holds->map->entries)
		((Hold *) lfirst(cell))->horizon =
			Min(((Hold *) lfirst(cell))->horizon, state->marks.horizon);

	if (state->settings.watermark_from != WATERMARK_MANUAL)
		state->marks.watermark = DT_NOBEGIN;
	else if (state->marks.watermark > now)
		state->marks.watermark = Min(state->marks.watermark, since);
}

static bool
emit_has_risen(const State *state)
{
	return state->settings.emit > state->emitted;
}

/* Open sessions are due a report too, if emit has come to ask for more. */
static Rows *
read_due_sessions(const Stream *stream, Part part, Marks marks)
{
	static const Oid own[] = {INT8OID, TEXTOID};
	const Link *link = stream->link;
	const State *state = &stream->state;
	char *end = psprintf("pg_catalog.upper(%s)", link_session_of(link, part));
	char *status = link_own(link, part, 1);
	int level = pin_index_plans();
	Rows *rows = rows_from_query(
		psprintf("SELECT %s FROM ONLY %s "
				 "WHERE %s > %s AND %s <= %s AND %s = 'open' "
				 "OR %s > %s AND %s <= %s AND %s <> 'final' ORDER BY %s, %s",
				 link_columns(link, part), link_part(link, part), end,
				 sql_time(state->marks.watermark), end,
				 sql_time(emit_has_risen(state) ? DT_NOEND : marks.watermark), status,
				 end, sql_time(state->marks.horizon), end, sql_time(marks.horizon),
				 status, end, link_own(link, part, 0)),
		describe_row(stream->definition->shown, lengthof(own), own));

	AtEOXact_GUC(false, level);
	return rows;
}

static void
advance_sessions(const Stream *stream, Part part, Marks marks, Changes *changes)
{
	Rows *rows = read_due_sessions(stream, part, marks);
	Store *store = store_open(stream);

	while (rows_next(rows))
	{
		Stored *old = store_row(store, part, rows->values, rows->isnull);

		if (key_is_failing(stream, old->session))
			stored_free(old);
		else
			changes_advance(changes, old);
	}
	store_close(store);
	rows_end(rows);
}

/* Close and finalize the sessions that the marks pass on their way to these. */
void
offer_due_sessions(const Stream *stream, Marks marks, Changes *changes)
{
	if (marks.watermark == stream->state.marks.watermark &&
		marks.horizon == stream->state.marks.horizon && !emit_has_risen(&stream->state))
		return;
	advance_sessions(stream, PART_SESSIONS, marks, changes);
	if (may_hide_sessions(stream))
		advance_sessions(stream, PART_HIDDEN, marks, changes);
}

/*
 * No session that ends earlier is left to purge.  Without this bound, each refresh would
 * wade through the index entries of all that was purged since the last VACUUM.  The terms
 * are for a retention that was shortened, one that was lengthened, and a key that failed.
 */
static TimestampTz
purged_before(const Stream *stream)
{
	const State *state = &stream->state;
	TimestampTz watermark = DatumGetTimestampTz(state->fields[FIELD_WATERMARK].value);
	TimestampTz last_time = earlier_by(watermark, state->settings.retention);
	TimestampTz held = holds_least_horizon(stream);

	return Min(state->purged, Min(last_time, held));
}

static void
purge_sessions(Stream *stream, Part part, TimestampTz from, TimestampTz until)
{
	const Link *link = stream->link;
	char *end = psprintf("pg_catalog.upper(%s)", link_session_of(link, part));
	TimestampTz last = int64_from_query(
		psprintf("WITH purged(ended) AS (DELETE FROM %s WHERE %s BETWEEN %s AND %s "
				 "AND %s = 'final' RETURNING %s) SELECT max(ended) FROM purged",
				 link_part(link, part), end, sql_time(from), sql_time(until),
				 link_own(link, part, 1), end),
		TIMESTAMPTZOID, DT_NOBEGIN);

	stream->state.purged = Max(stream->state.purged, last);
}

/* Delete what is past its retention. */
void
purge(Stream *stream, TimestampTz now)
{
	const Link *link = stream->link;
	const State *state = &stream->state;
	TimestampTz ended = earlier_by(state->marks.watermark, state->settings.retention);
	TimestampTz from = purged_before(stream);
	int level;

	if (state->settings.retention == FOREVER)
		return;

	/* A final session that ends after the horizon must stay, to mark a frontier. */
	level = pin_index_plans();
	purge_sessions(stream, PART_SESSIONS, from, Min(ended, state->marks.horizon));
	if (may_hide_sessions(stream))
		purge_sessions(stream, PART_HIDDEN, from, Min(ended, state->marks.horizon));
	sql_run("DELETE FROM %s WHERE %s <= %s", link_part(link, PART_LATE),
			link_own(link, PART_LATE, 1),
			sql_time(earlier_by(now, state->settings.retention)));
	AtEOXact_GUC(false, level);
}
