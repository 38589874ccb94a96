/*
 * period.h
 *	  The times that a query's conditions leave for its sessions.
 */
#ifndef SESSIONWIN_PERIOD_H
#define SESSIONWIN_PERIOD_H

#include "core/ticks.h"

/* The two ways to go in time. */
typedef enum Side
{
	EARLIER,
	LATER,
	SIDES
} Side;

/* A session can qualify only if it ends at "from" or later, and starts by "to". */
typedef struct Period
{
	int64 from;
	int64 to;
	bool empty; /* none can */
} Period;

#define ALL_TIME ((Period){PG_INT64_MIN, PG_INT64_MAX, false})

/* What a condition's value, a time or a range of times, says of the period. */
typedef enum BoundKind
{
	BOUND_NONE,
	BOUND_FROM,
	BOUND_TO,
	BOUND_AT,
	BOUND_OVERLAPS,
	BOUND_CONTAINS /* the same, except that every session contains an empty range */
} BoundKind;

/* A gap, or a number of which it is a multiple. */
typedef struct GapUnit
{
	bool is_interval; /* else an integer */
	int64 factor;
} GapUnit;

extern void period_narrow(Period *period, BoundKind kind, NullableDatum value);
extern Period period_events(Period period, int64 gap);
extern double period_share(Period whole, Period part);
extern int64 longer_gap(int64 longest, GapUnit unit, NullableDatum gap);
extern int64 unchecked_ticks(TimeKind kind, Datum time);
extern Datum bound_from_ticks(TimeKind kind, int64 ticks);

static inline int64
clamp_ticks(int128 ticks)
{
	return Max(PG_INT64_MIN, Min(PG_INT64_MAX, ticks));
}

/* NaN counts as the latest time, as it does in an index. */
static inline int64
ticks_from_double(double ticks)
{
	if (FLOAT8_FITS_IN_INT64(ticks))
		return (int64) ticks;
	return ticks < 0 ? PG_INT64_MIN : PG_INT64_MAX;
}

static inline bool
period_is_all_time(Period period)
{
	return period.from == PG_INT64_MIN && period.to == PG_INT64_MAX;
}

static inline double
period_length(Period period)
{
	return (double) period.to - (double) period.from;
}

#endif /* SESSIONWIN_PERIOD_H */
