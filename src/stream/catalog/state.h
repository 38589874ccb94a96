/*
 * state.h
 *	  A stream's settings and progress: the one row of its state table.
 */
#ifndef SESSIONWIN_STREAM_STATE_H
#define SESSIONWIN_STREAM_STATE_H

#include "utils/array.h"
#include "utils/timestamp.h"

#include "stream/catalog/link.h"

/* The allowed_lateness, retention or refresh_every of a stream that has none. */
#define FOREVER PG_INT64_MAX

typedef enum WatermarkFrom
{
	WATERMARK_CLOCK,
	WATERMARK_EVENTS,
	WATERMARK_MANUAL
} WatermarkFrom;

/* What the feed reports of an open session.  Each includes those before it. */
typedef enum Emit
{
	EMIT_CLOSED,
	EMIT_OPENED,
	EMIT_UPDATED
} Emit;

/* The settings come first, in the order of session_stream_create()'s arguments. */
typedef enum Field
{
	FIELD_WATERMARK_FROM,
	FIELD_WATERMARK_DELAY,
	FIELD_ALLOWED_LATENESS,
	FIELD_RETENTION,
	FIELD_EMIT,
	FIELD_REFRESH_EVERY,
	FIELD_WATERMARK,
	FIELD_HORIZON,
	FIELD_FINGERPRINT,
	FIELD_LAST_SESSION_ID,
	FIELD_LAST_CHANGE_ID,
	FIELD_LAST_REFRESH,
	FIELD_SEARCH_PATH,
	FIELD_UNFILLED_SINCE,
	FIELD_STORAGE,
	FIELD_LEAVES,
	FIELD_LOOKUPS,
	FIELD_PRUNED,
	FIELD_PURGED,
	FIELD_FROZEN,
	FIELD_LONGEST,
	FIELD_MERGE_AFTER,
	FIELD_FUTURE,
	FIELD_EMITTED,
	FIELD_LAST_REBUILD,
	FIELD_REBUILD_REASON
} Field;

#define NUM_SETTINGS (FIELD_REFRESH_EVERY + 1)
#define NUM_FIELDS (FIELD_REBUILD_REASON + 1)

/* Lengths are in microseconds. */
typedef struct Settings
{
	WatermarkFrom watermark_from;
	int64 watermark_delay;
	int64 allowed_lateness;
	int64 retention;
	Emit emit;
	int64 refresh_every;
} Settings;

/* Both begin at -infinity, and only session_stream_rebuild() sets them back. */
typedef struct Marks
{
	TimestampTz watermark;
	TimestampTz horizon; /* sessions that end by then are final */
} Marks;

typedef struct State
{
	NullableDatum fields[NUM_FIELDS]; /* as they were read */
	Settings settings;
	char *search_path;

	/* state_save() writes the rest. */
	Marks marks;
	int64 last_session_id;
	int64 last_change_id;
	TimestampTz unfilled_since; /* the time of create; -infinity once it is filled */
	int64 fingerprint;			/* of the view and its functions; see survey.c */
	int64 storage;				/* of the files that hold queued rows */
	ArrayType *leaves;			/* the source's partitions, as last seen */
	ArrayType *lookups;			/* the look-up tables, likewise */
	TimestampTz pruned; /* sessions that start earlier may have lost a partition */
	TimestampTz purged; /* the last end of a session that retention deleted */
	TimestampTz frozen; /* no final session ends later, unless by the horizon */
	int64 longest;		/* no session that is not final is longer */
	int64 merge_after;	/* so many more traces; see refresh/traces.c */
	ArrayType *future;	/* event times that the clock has yet to pass */
	int64 emitted;		/* the Emit of the last refresh */
} State;

extern const char *state_field_name(Field field);
extern bool state_field_is_old(Field field);
extern NullableDatum setting_default(Field field);
extern Settings settings_from_values(const NullableDatum *values);
extern List *state_columns(const NullableDatum *settings);
extern void state_set(const Link *link, Field field, NullableDatum value);
extern NullableDatum callers_search_path(void);

extern void state_lock(const Link *link);
extern bool state_read_fields(const Link *link, NullableDatum *fields);
extern bool state_find(const Link *link, State *state);
extern State state_read(const Link *link);
extern void state_save(const Link *link, const State *state, const char *rebuilt_for);

extern ArrayType *array_from_int64s(const int64 *values, int count, Oid type);
extern int64 *int64s_from_array(ArrayType *array, int *count);

#endif /* SESSIONWIN_STREAM_STATE_H */
