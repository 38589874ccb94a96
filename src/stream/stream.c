/*
 * stream.c
 *	  An open stream: its parts, its definition and its state row.
 *
 * The settings are the defaults of the state table's columns, and the first refresh
 * inserts the row, so a stream also works after a restore of only its schema.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "core/ticks.h"
#include "stream/queue.h"
#include "stream/sql.h"
#include "stream/stream.h"

#define STATE_COLUMNS \
	"watermark_from, watermark_delay, allowed_lateness, retention, " \
	"watermark, horizon, fingerprint, last_session_id, last_change_id"

static WatermarkFrom
read_watermark_from(NullableDatum value)
{
	static const char *const names[] = {"clock", "events", "manual"};

	for (WatermarkFrom from = 0; !value.isnull && from < lengthof(names); from++)
		if (strcmp(TextDatumGetCString(value.value), names[from]) == 0)
			return from;
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("watermark_from must be 'clock', 'events' or 'manual'"));
	pg_unreachable();
}

/* A length is checked like a gap, but may be zero. */
static int64
read_length(NullableDatum value, const char *name)
{
	Interval zero = {0};
	int sign;

	if (value.isnull)
		return FOREVER;
	sign = DatumGetInt32(
		DirectFunctionCall2(interval_cmp, value.value, IntervalPGetDatum(&zero)));
	if (sign < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must not be negative", name));
	if (sign == 0)
		return 0;
	return ticks_from_span(TIME_TIMESTAMPTZ, value.value, false, name);
}

/* The values are in the order of session_stream_create()'s arguments. */
Settings
settings_from_values(const NullableDatum *values)
{
	Settings settings;

	settings.watermark_from = read_watermark_from(values[0]);
	settings.watermark_delay = read_length(values[1], "watermark_delay");
	settings.allowed_lateness = read_length(values[2], "allowed_lateness");
	settings.retention = read_length(values[3], "retention");

	if (values[1].isnull)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("watermark_delay must not be null"));
	if (settings.watermark_from == WATERMARK_MANUAL && settings.watermark_delay != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a manual watermark has no watermark_delay"),
				errhint("Subtract the delay from the watermark that you pass."));
	if (settings.retention != FOREVER && settings.allowed_lateness == FOREVER)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("retention needs allowed_lateness"),
			errdetail("Only final sessions are deleted, and without allowed_lateness "
					  "none is ever final."));
	return settings;
}

static const char *
sql_interval(NullableDatum value)
{
	return value.isnull ? "NULL"
						: quote_literal_cstr(DatumGetCString(
							  DirectFunctionCall1(interval_out, value.value)));
}

/* The state table's column definitions. */
char *
stream_state_columns(const NullableDatum *settings)
{
	return psprintf(
		"format_version integer PRIMARY KEY DEFAULT 1 CHECK (format_version = 1), "
		"watermark_from text NOT NULL DEFAULT %s, "
		"watermark_delay interval NOT NULL DEFAULT %s, "
		"allowed_lateness interval DEFAULT %s, "
		"retention interval DEFAULT %s, "
		"watermark timestamptz NOT NULL DEFAULT '-infinity', "
		"horizon timestamptz NOT NULL DEFAULT '-infinity', "
		"fingerprint bigint NOT NULL DEFAULT 0, "
		"last_session_id bigint NOT NULL DEFAULT 0, "
		"last_change_id bigint NOT NULL DEFAULT 0, "
		"last_refresh timestamptz",
		quote_literal_cstr(TextDatumGetCString(settings[0].value)),
		sql_interval(settings[1]), sql_interval(settings[2]),
		sql_interval(settings[3]));
}

/* Refreshes take turns here.  In a transaction snapshot, the loser gets an error. */
static void
read_state(Stream *stream, bool lock)
{
	static const Oid types[] = {TEXTOID,	 INTERVALOID,	 INTERVALOID,
								INTERVALOID, TIMESTAMPTZOID, TIMESTAMPTZOID,
								INT8OID,	 INT8OID,		 INT8OID};
	Rows *row = rows_create(describe_row(NULL, lengthof(types), types));
	char *table = link_part(stream->link, PART_STATE);

	if (lock)
		rows_run(row,
				 psprintf("INSERT INTO %s DEFAULT VALUES ON CONFLICT (format_version) "
						  "DO UPDATE SET format_version = 1 RETURNING " STATE_COLUMNS,
						  table));
	else
		rows_read(row, psprintf("SELECT " STATE_COLUMNS " FROM %s", table));

	stream->marks = (Marks){DT_NOBEGIN, DT_NOBEGIN};
	if (rows_next(row))
	{
		const Datum *progress = row->values + NUM_SETTINGS;
		NullableDatum settings[NUM_SETTINGS];

		for (int i = 0; i < NUM_SETTINGS; i++)
			settings[i] = (NullableDatum){row->values[i], row->isnull[i]};
		stream->settings = settings_from_values(settings);
		stream->marks.watermark = DatumGetTimestampTz(progress[0]);
		stream->marks.horizon = DatumGetTimestampTz(progress[1]);
		stream->fingerprint = DatumGetInt64(progress[2]);
		stream->last_session_id = DatumGetInt64(progress[3]);
		stream->last_change_id = DatumGetInt64(progress[4]);
	}
	rows_end(row);
}

/* Check the tables that C code reads. */
static void
check_layout(const Stream *stream, Part part)
{
	static const Oid id_type = INT8OID;
	Relation table = table_open(stream->link->parts[part], AccessShareLock);
	bool fits;

	if (part == PART_QUEUE)
		fits = queue_fits(table, queue_layout(stream->definition));
	else
		fits = columns_match(table, 0, describe_row(NULL, 1, &id_type)) &&
			   columns_match(table, 1, stream->definition->row);
	if (!fits)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("view \"%s\" no longer fits stream \"%s\"",
					   get_rel_name(stream->link->parts[PART_VIEW]),
					   link_name(stream->link)),
				errdetail("It needs other columns than table \"%s\" has.",
						  RelationGetRelationName(table)),
				errhint("Undo the change, or drop the stream and create it again."));
	table_close(table, NoLock);
}

Stream *
stream_open(const Link *link, bool to_refresh)
{
	Stream *stream = palloc0(sizeof(Stream));

	stream->link = link;
	link_check_owners(link);
	read_state(stream, to_refresh);
	stream->definition = definition_read(link->parts[PART_VIEW]);
	check_layout(stream, PART_REOPENED);
	check_layout(stream, PART_SESSIONS);
	check_layout(stream, PART_QUEUE);
	return stream;
}

void
stream_save(const Stream *stream)
{
	sql_run("UPDATE %s SET watermark = %s, horizon = %s, fingerprint = " INT64_FORMAT
			", last_session_id = " INT64_FORMAT ", last_change_id = " INT64_FORMAT
			", last_refresh = clock_timestamp()",
			link_part(stream->link, PART_STATE), sql_time(stream->marks.watermark),
			sql_time(stream->marks.horizon), stream->fingerprint,
			stream->last_session_id, stream->last_change_id);
}
