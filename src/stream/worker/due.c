/*
 * due.c
 *	  When a refresh would next have something to do.
 *
 * Every refresh writes, if only the time, so the worker asks here first.  This only
 * reads, and takes no transaction id.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/int.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "stream/capture/backlog.h"
#include "stream/catalog/owner.h"
#include "stream/catalog/rowset.h"
#include "stream/catalog/sql.h"
#include "stream/catalog/survey.h"
#include "stream/catalog/triggers.h"
#include "stream/refresh/partitions.h"
#include "stream/refresh/store.h"
#include "stream/worker/due.h"

/* Infinity if that would be after any time. */
TimestampTz
later_by(TimestampTz time, int64 length)
{
	if (length == FOREVER || pg_add_s64_overflow(time, length, &time))
		return DT_NOEND;
	return time;
}

/* Has a partition come or gone, or a table been truncated or rewritten? */
static bool
leaves_differ(Leaves leaves, ArrayType *stored)
{
	Leaves known = leaves_from_array(stored);

	if (known.count != leaves.count)
		return true;
	for (int i = 0; i < leaves.count; i++)
	{
		const Leaf *before = &known.items[i];

		if (leaves.items[i].trigger != before->trigger ||
			leaves.items[i].version != before->version ||
			before->version == NO_VERSION || before->writer != 0)
			return true;
	}
	return false;
}

static bool
lookups_have_backlog(const Stream *stream)
{
	ListCell *cell;

	for_each_from (cell, link_and_lookups(stream->link), 1)
		if (backlog_length(lfirst(cell)) > 0)
			return true;
	return false;
}

static bool
has_backlog(const Stream *stream)
{
	Backlog backlog = backlog_summarize(stream->link, stream->definition);

	return !backlog_is_empty(&backlog) || backlog.incomplete ||
		   lookups_have_backlog(stream);
}

/*
 * A restore loads the tables one by one.  A refresh in between would insert rows that
 * are yet to be loaded, or retract sessions whose source rows are.  Nothing marks the end
 * of a restore, so we wait for a write that one of the new triggers has captured; the
 * rows of a restored queue name the old ones.  pg_upgrade also unties a stream, but
 * since PostgreSQL 15 it keeps the files.
 */
static bool
may_be_restoring(const Stream *stream, bool has_state)
{
	Backlog backlog;
	Leaves leaves;
	ListCell *cell;

	if ((has_state && storage_version(stream->link) == stream->state.storage) ||
		parts_are_tied(stream->link) || lookups_have_backlog(stream))
		return false;
	backlog = backlog_summarize(stream->link, stream->definition);
	if (backlog_is_empty(&backlog))
		return true;
	leaves = survey_stream(stream).leaves;
	foreach (cell, list_concat(backlog.inserted_by, backlog.removed_by))
		if (leaves_find(leaves, lfirst_oid(cell)) != NULL)
			return false;
	return true;
}

static bool
has_changed(const Stream *stream)
{
	const State *state = &stream->state;
	Survey survey;

	if (has_backlog(stream) || state->unfilled_since != DT_NOBEGIN ||
		state->settings.emit != state->emitted ||
		storage_version(stream->link) != state->storage)
		return true;
	survey = survey_stream(stream);
	return survey.fingerprint != state->fingerprint ||
		   leaves_differ(survey.leaves, state->leaves) ||
		   leaves_differ(survey.lookups, state->lookups);
}

/* The least value of an indexed time, in the rows that meet a condition; or infinity. */
static TimestampTz
first_time(const Link *link, Part part, const char *time, const char *condition)
{
	static const Oid type = TIMESTAMPTZOID;
	int level = pin_index_plans();
	Rows *rows =
		rows_from_query(psprintf("SELECT %s FROM ONLY %s WHERE %s ORDER BY 1 LIMIT 1",
								 time, link_part(link, part), condition),
						describe_row(NULL, 1, &type));
	TimestampTz first =
		rows_next(rows) ? DatumGetTimestampTz(rows->values[0]) : DT_NOEND;

	rows_end(rows);
	AtEOXact_GUC(false, level);
	return first;
}

/*
 * The time that is "length" after the first end of a session past "bound".  A session
 * that the horizon has passed without making it final is a failing key's, and waits for
 * a write.
 */
static TimestampTz
next_end(const Stream *stream, Part part, TimestampTz bound, int64 length)
{
	const Link *link = stream->link;
	char *end = psprintf("pg_catalog.upper(%s)", link_session_of(link, part));
	char *condition =
		psprintf("%s > %s AND (%s > %s OR %s = 'final')", end, sql_time(bound), end,
				 sql_time(stream->state.marks.horizon), link_own(link, part, 1));

	return length == FOREVER ? DT_NOEND
							 : later_by(first_time(link, part, end, condition), length);
}

/* The watermark at which one of the part's sessions next becomes final or is purged. */
static TimestampTz
next_expiry(const Stream *stream, Part part)
{
	const State *state = &stream->state;
	int64 lateness = state->settings.allowed_lateness;
	TimestampTz is_final = next_end(stream, part, state->marks.horizon, lateness);
	TimestampTz is_purged =
		next_end(stream, part, state->purged, Max(state->settings.retention, lateness));

	return Min(is_final, is_purged);
}

/* The same for any session, or one closes.  Nobody can tell when a hidden one does. */
static TimestampTz
next_watermark(const Stream *stream)
{
	TimestampTz closes =
		next_end(stream, PART_SESSIONS, stream->state.marks.watermark, 0);
	TimestampTz shown = next_expiry(stream, PART_SESSIONS);
	TimestampTz hidden =
		may_hide_sessions(stream) ? next_expiry(stream, PART_HIDDEN) : DT_NOEND;

	return Min(closes, Min(shown, hidden));
}

/* When the clock alone next gives a refresh something to do. */
static TimestampTz
next_by_clock(const Stream *stream)
{
	const State *state = &stream->state;
	const Settings *settings = &state->settings;
	TimestampTz watermark = next_watermark(stream);
	TimestampTz next = DT_NOEND;
	TimestampTz late = DT_NOEND;
	int count;
	const int64 *future = int64s_from_array(state->future, &count);

	/* allowed_lateness or retention has been shortened since the last refresh. */
	if (watermark <= state->marks.watermark)
		return DT_NOBEGIN;
	if (settings->watermark_from == WATERMARK_CLOCK)
		next = later_by(watermark, settings->watermark_delay);
	for (int i = 0; i < count; i++)
		next = Min(next, future[i]);
	if (settings->retention != FOREVER)
		late = first_time(stream->link, PART_LATE, link_own(stream->link, PART_LATE, 1),
						  "true");
	return Min(next, later_by(late, settings->retention));
}

/* The caller is the owner, and has pushed a snapshot since locking the stream. */
Due
stream_due(Link *link)
{
	Stream *stream = stream_open(link);
	Due due = {DT_NOBEGIN, 0};

	/* After a restore of only the schema, the first refresh inserts the state. */
	bool has_state = state_find(link, &stream->state);

	if (has_state)
		due.period = stream->state.settings.refresh_every;
	if (due.period == FOREVER || may_be_restoring(stream, has_state))
		due = (Due){DT_NOEND, FOREVER};
	else if (has_state && !has_changed(stream))
		due.at = next_by_clock(stream);
	stream_close(stream);
	return due;
}
