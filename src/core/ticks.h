/*
 * ticks.h
 *	  Times and gaps as 64-bit integers, and every check made on them.
 *
 * A tick is a microsecond for the date and time types, and 1 for bigint.  No
 * conversion here looks at the time zone: a day is always 24 hours.
 */
#ifndef SESSIONWIN_TICKS_H
#define SESSIONWIN_TICKS_H

#include "catalog/pg_type.h"
#include "common/int.h"
#include "utils/date.h"
#include "utils/rangetypes.h"
#include "utils/timestamp.h"

#include "compat.h"

/* The first three numbers are stored in sets, and must never change. */
typedef enum TimeKind
{
	TIME_TIMESTAMPTZ = 1,
	TIME_TIMESTAMP = 2,
	TIME_INT8 = 3,
	TIME_DATE = 4
} TimeKind;

/* The limits of sessions that have none; every real one is positive. */
#define NO_MAX_LENGTH 0
#define NO_MAX_EVENTS 0

extern TimeKind time_kind_of_type(Oid type);
extern TimeKind time_kind_of_argument(FunctionCallInfo fcinfo, int n);
extern Datum range_from_ticks(TimeKind kind, int64 start, int64 end);

/*
 * These raise the errors for the inline checks below.  An "event" is the time, in
 * ticks, of the row that the error is about.
 */
#define EVENT_AT(time) ((NullableDatum){Int64GetDatum(time), false})
#define NO_EVENT ((NullableDatum){0, true})

extern void report_bad_time(TimeKind kind, Datum time) __attribute__((noreturn, cold));
extern void report_bad_span(TimeKind kind, NullableDatum event, Datum span, bool isnull,
							const char *name) __attribute__((noreturn, cold));
extern void report_bad_end(TimeKind kind, int64 time) __attribute__((noreturn, cold));
extern void report_bad_max_events(TimeKind kind, NullableDatum event, int64 max_events)
	__attribute__((noreturn, cold));
extern void report_varying_limit(TimeKind kind, NullableDatum event, const char *name)
	__attribute__((noreturn, cold));

/* The on-disk form of a range of times, which pg_upgrade keeps fixed. */
typedef struct TickRange
{
	RangeType header;
	int64 lower;
	int64 upper;
	char flags;
} TickRange;

/* As range_from_ticks().  make_range() would take longer than finding the session. */
static inline Datum
write_range(TickRange *range, TimeKind kind, int64 start, int64 end)
{
	Assert(start < end);
	SET_VARSIZE(range, offsetof(TickRange, flags) + sizeof(char));
	range->header.rangetypid = kind == TIME_TIMESTAMPTZ ? TSTZRANGEOID
							   : kind == TIME_INT8		? INT8RANGEOID
														: TSRANGEOID;
	range->lower = start;
	range->upper = end;
	range->flags = RANGE_LB_INC;
	return PointerGetDatum(range);
}

/* The kind of a session's bounds: sessions of dates end at timestamps. */
static inline TimeKind
bound_kind(TimeKind kind)
{
	return kind == TIME_DATE ? TIME_TIMESTAMP : kind;
}

static inline bool
ticks_are_valid(TimeKind kind, int64 ticks)
{
	return kind == TIME_INT8 || IS_VALID_TIMESTAMP(ticks);
}

/* Convert an event's time, which must not be NULL. */
static inline int64
ticks_from_time(TimeKind kind, Datum time)
{
	int64 ticks = DatumGetInt64(time);

	if (kind == TIME_DATE &&
		unlikely(pg_mul_s64_overflow(DatumGetDateADT(time), USECS_PER_DAY, &ticks)))
		report_bad_time(kind, time);
	if (unlikely(!ticks_are_valid(kind, ticks)))
		report_bad_time(kind, time);
	return ticks;
}

/* Convert a length of time that must be positive; errors call it "name". */
static inline int64
convert_span(TimeKind kind, NullableDatum event, Datum span, bool isnull,
			 const char *name)
{
	int64 ticks = DatumGetInt64(span);

	if (unlikely(isnull))
		report_bad_span(kind, event, span, isnull, name);
	if (kind != TIME_INT8)
	{
		const Interval *interval = DatumGetIntervalP(span);

		if (unlikely(interval->month != 0 ||
					 pg_mul_s64_overflow(interval->day, USECS_PER_DAY, &ticks) ||
					 pg_add_s64_overflow(ticks, interval->time, &ticks)))
			report_bad_span(kind, event, span, isnull, name);
	}
	if (unlikely(ticks <= 0))
		report_bad_span(kind, event, span, isnull, name);
	return ticks;
}

/* These three are for a value that belongs to no row, such as a constant. */
static inline int64
ticks_from_span(TimeKind kind, Datum span, bool isnull, const char *name)
{
	return convert_span(kind, NO_EVENT, span, isnull, name);
}

static inline int64
ticks_from_gap(TimeKind kind, Datum gap, bool isnull)
{
	return ticks_from_span(kind, gap, isnull, "gap");
}

static inline int64
ticks_from_max_length(TimeKind kind, Datum max_length, bool isnull)
{
	return isnull ? NO_MAX_LENGTH
				  : ticks_from_span(kind, max_length, false, "max_length");
}

/* These are for the values of an event.  Their errors name its time. */
static inline int64
ticks_from_gap_at(TimeKind kind, int64 time, Datum gap, bool isnull)
{
	return convert_span(kind, EVENT_AT(time), gap, isnull, "gap");
}

static inline int64
ticks_from_max_length_at(TimeKind kind, int64 time, Datum max_length, bool isnull)
{
	return isnull ? NO_MAX_LENGTH
				  : convert_span(kind, EVENT_AT(time), max_length, false, "max_length");
}

static inline int64
convert_max_events(TimeKind kind, NullableDatum event, NullableDatum max_events)
{
	if (max_events.isnull)
		return NO_MAX_EVENTS;
	if (unlikely(DatumGetInt64(max_events.value) < 1))
		report_bad_max_events(kind, event, DatumGetInt64(max_events.value));
	return DatumGetInt64(max_events.value);
}

/* The exclusive end of the span that an event claims. */
static inline int64
claim_end(TimeKind kind, int64 time, int64 gap)
{
	int64 end;

	if (unlikely(pg_add_s64_overflow(time, gap, &end) || !ticks_are_valid(kind, end)))
		report_bad_end(kind, time);
	return end;
}

#endif /* SESSIONWIN_TICKS_H */
