/*
 * datums.h
 *	  Building the records that the two aggregates return.
 */
#ifndef SESSIONWIN_DATUMS_H
#define SESSIONWIN_DATUMS_H

#include "access/htup_details.h"
#include "funcapi.h"
#include "utils/typcache.h"

#include "core/ticks.h"

/* A length of time as a value of the gap's type. */
static inline Datum
pause_datum(TimeKind kind, int64 ticks)
{
	Interval *interval;

	if (kind == TIME_INT8)
		return Int64GetDatum(ticks);
	interval = palloc(sizeof(Interval));
	*interval = (Interval){.day = ticks / USECS_PER_DAY, .time = ticks % USECS_PER_DAY};
	return IntervalPGetDatum(interval);
}

static inline Datum
form_record(Oid type, Datum *values, bool *isnull)
{
	TupleDesc descriptor = lookup_rowtype_tupdesc(type, -1);
	HeapTuple record = heap_form_tuple(descriptor, values, isnull);

	ReleaseTupleDesc(descriptor);
	return HeapTupleGetDatum(record);
}

#endif /* SESSIONWIN_DATUMS_H */
