/*
 * refresh.c
 *	  session_stream_refresh(): apply changes, advance the watermark, close and purge.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "commands/async.h"
#include "commands/tablecmds.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "core/ticks.h"
#include "stream/apply.h"
#include "stream/queries.h"
#include "stream/source.h"

typedef struct Refresh
{
	Stream *stream;
	Survey survey;
	TimestampTz now;
	Backlog backlog;
	bool rebuild;
	Marks marks; /* the new ones */
} Refresh;

/* -infinity if that would be before any time. */
static TimestampTz
earlier_by(TimestampTz time, int64 length)
{
	if (length == FOREVER || pg_sub_s64_overflow(time, length, &time) ||
		!IS_VALID_TIMESTAMP(time))
		return DT_NOBEGIN;
	return time;
}

static TimestampTz
latest_event(const Refresh *refresh)
{
	static const Oid type = TIMESTAMPTZOID;
	TimestampTz latest = refresh->backlog.latest;
	Rows *row;

	if (!refresh->rebuild)
		return latest;
	row = rows_create(describe_row(NULL, 1, &type));
	rows_read(row, query_latest_event(refresh->stream, refresh->now));
	if (rows_next(row))
		latest = Max(latest, DatumGetTimestampTz(row->values[0]));
	rows_end(row);
	return latest;
}

static Marks
advance_marks(const Refresh *refresh, TimestampTz requested)
{
	const Settings *settings = &refresh->stream->settings;
	Marks marks = refresh->stream->marks;
	TimestampTz seen = DT_NOBEGIN;

	if (settings->watermark_from == WATERMARK_CLOCK)
		seen = refresh->now;
	else if (settings->watermark_from == WATERMARK_EVENTS)
		seen = latest_event(refresh);

	marks.watermark = Max(marks.watermark, requested);
	marks.watermark = Max(marks.watermark, earlier_by(seen, settings->watermark_delay));
	marks.horizon =
		Max(marks.horizon, earlier_by(marks.watermark, settings->allowed_lateness));
	return marks;
}

static void
list_late_events(const Refresh *refresh)
{
	const Stream *stream = refresh->stream;
	const Definition *definition = stream->definition;
	Oid types[MAX_KEYS + 1];
	Rows *events;

	for (int i = 0; i < definition->nkeys; i++)
		types[i] = TupleDescAttr(definition->row, definition->keys[i])->atttypid;
	types[definition->nkeys] = TIMESTAMPTZOID;

	events = rows_create(describe_row(NULL, definition->nkeys + 1, types));
	read_with_frontiers(stream, events, query_late_events(stream));
	rows_write(events,
			   psprintf("INSERT INTO %s SELECT *, %s FROM input",
						link_part(stream->link, PART_LATE), sql_time(refresh->now)));
	rows_end(events);
}

/* Everything that reads the queue or the source, all in the active snapshot. */
static void
read_changes(Refresh *refresh, Changes *changes)
{
	Stream *stream = refresh->stream;
	bool partitioned =
		get_rel_relkind(stream->definition->source) == RELKIND_PARTITIONED_TABLE;

	if (refresh->backlog.empty && !refresh->rebuild)
		return;
	if (refresh->rebuild || !apply_queue(stream, &refresh->backlog, changes))
		apply_source(stream, changes);
	if (refresh->backlog.earliest < stream->marks.horizon)
		list_late_events(refresh);

	/* Our locks allow ATTACH, so we may have read a partition that we did not note. */
	if (partitioned && source_survey(stream).fingerprint != refresh->survey.fingerprint)
		refresh->survey.fleeting = true;
}

static void
purge(const Refresh *refresh)
{
	const Stream *stream = refresh->stream;
	int64 retention = stream->settings.retention;
	TimestampTz ended = earlier_by(refresh->marks.watermark, retention);
	int level = sql_prefer_indexes();

	sql_run("DELETE FROM %s WHERE upper(%s) <= %s",
			link_part(stream->link, PART_SESSIONS),
			sql_column(stream->link->parts[PART_SESSIONS],
					   stored_column(stream->definition->session)),
			sql_time(Min(ended, refresh->marks.horizon)));
	sql_run("DELETE FROM %s WHERE seen_at <= %s", link_part(stream->link, PART_LATE),
			sql_time(earlier_by(refresh->now, retention)));
	AtEOXact_GUC(false, level);
}

static void
push_new_snapshot(void)
{
	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
}

static void
refresh_sessions(Refresh *refresh, TimestampTz requested, bool report)
{
	Stream *stream = refresh->stream;
	Changes *changes;

	/* The clock is read first, so what committed before it is in the snapshot. */
	refresh->now = GetCurrentTimestamp();
	push_new_snapshot();
	refresh->backlog = queue_take(stream->link->parts[PART_QUEUE],
								  refresh->survey.triggers, refresh->now);
	refresh->rebuild = refresh->backlog.incomplete ||
					   refresh->survey.fingerprint != stream->fingerprint;
	refresh->marks = advance_marks(refresh, requested);
	changes = changes_begin(stream, refresh->marks, report);
	read_changes(refresh, changes);
	PopActiveSnapshot();
	changes_write(changes);

	if (refresh->marks.watermark != stream->marks.watermark ||
		refresh->marks.horizon != stream->marks.horizon)
	{
		push_new_snapshot();
		apply_marks(stream, refresh->marks, changes);
		PopActiveSnapshot();
		changes_write(changes);
	}
	changes_end(changes);
}

/*
 * Returns the number of new feed rows.  "requested" is -infinity for no watermark.
 * The caller has called sql_begin().
 */
int64
stream_refresh(const Link *link, TimestampTz requested, bool report)
{
	Relation state = table_open(link->parts[PART_STATE], RowExclusiveLock);
	Refresh refresh = {0};
	Stream *stream;
	int64 last_change_id;

	/* Keeping this open stops a trigger on the feed from refreshing in our midst. */
	CheckTableNotInUse(state, "refresh the stream of");
	refresh.stream = stream = stream_open(link, true);
	refresh.survey = source_survey(stream);
	last_change_id = stream->last_change_id;

	queue_flush();
	refresh_sessions(&refresh, requested, report);
	if (stream->settings.retention != FOREVER)
		purge(&refresh);
	if (refresh.rebuild)
		link_tie_tables(link);

	stream->marks = refresh.marks;
	stream->fingerprint =
		refresh.survey.fleeting ? NO_FINGERPRINT : refresh.survey.fingerprint;
	stream_save(stream);
	if (stream->last_change_id != last_change_id)
		Async_Notify(get_rel_name(link->parts[PART_FEED]),
					 psprintf(INT64_FORMAT, stream->last_change_id));
	table_close(state, NoLock);
	return stream->last_change_id - last_change_id;
}

PG_FUNCTION_INFO_V1(session_stream_refresh);
Datum
session_stream_refresh(PG_FUNCTION_ARGS)
{
	TimestampTz requested = PG_ARGISNULL(1) ? DT_NOBEGIN : PG_GETARG_TIMESTAMPTZ(1);
	Link *link = link_open(fcinfo, RowExclusiveLock);
	Caller caller;
	int64 changes;

	if (TIMESTAMP_IS_NOEND(requested))
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("watermark must not be infinity"),
				errdetail("A watermark never goes back."),
				errhint("Pass a time after the end of the last session."));

	caller = sql_begin(link->owner);
	changes = stream_refresh(link, requested, true);
	sql_end(caller);
	PG_RETURN_INT64(changes);
}
