/*
 * stream.h
 *	  An open stream: its parts, its definition and its state row.
 */
#ifndef SESSIONWIN_STREAM_H
#define SESSIONWIN_STREAM_H

#include "datatype/timestamp.h"

#include "stream/definition.h"
#include "stream/link.h"

/* The allowed_lateness or retention of a stream that has none. */
#define FOREVER PG_INT64_MAX

typedef enum WatermarkFrom
{
	WATERMARK_CLOCK,
	WATERMARK_EVENTS,
	WATERMARK_MANUAL
} WatermarkFrom;

typedef enum Status
{
	STATUS_OPEN,
	STATUS_CLOSED,
	STATUS_FINAL
} Status;

/* Lengths are in microseconds. */
typedef struct Settings
{
	WatermarkFrom watermark_from;
	int64 watermark_delay;
	int64 allowed_lateness;
	int64 retention;
} Settings;

#define NUM_SETTINGS 4

/* Both begin at -infinity, and never go back. */
typedef struct Marks
{
	TimestampTz watermark;
	TimestampTz horizon; /* the watermark less the allowed lateness */
} Marks;

typedef struct Stream
{
	const Link *link;
	const Definition *definition;
	Settings settings;
	Marks marks; /* as the last refresh left them */
	int64 fingerprint;
	int64 last_session_id;
	int64 last_change_id;
} Stream;

extern Settings settings_from_values(const NullableDatum *values);
extern char *stream_state_columns(const NullableDatum *settings);
extern Stream *stream_open(const Link *link, bool to_refresh);
extern void stream_save(const Stream *stream);

extern int64 stream_refresh(const Link *link, TimestampTz requested, bool report);

static inline Status
status_at(Marks marks, TimestampTz session_end)
{
	return session_end <= marks.horizon		? STATUS_FINAL
		   : session_end <= marks.watermark ? STATUS_CLOSED
											: STATUS_OPEN;
}

/* In the sessions table, the view's columns follow session_id. */
static inline AttrNumber
stored_column(int column)
{
	return column + 2;
}

#endif /* SESSIONWIN_STREAM_H */
