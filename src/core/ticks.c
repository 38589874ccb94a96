/*
 * ticks.c
 *	  The SQL types behind ticks, and the errors for bad times and gaps.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/rangetypes.h"
#include "utils/syscache.h"

#include "core/ticks.h"

TimeKind
time_kind_of_type(Oid type)
{
	switch (type)
	{
		case TIMESTAMPTZOID:
			return TIME_TIMESTAMPTZ;
		case TIMESTAMPOID:
			return TIME_TIMESTAMP;
		case INT8OID:
			return TIME_INT8;
		case DATEOID:
			return TIME_DATE;
		default:
			elog(ERROR, "type %u is not a session time type", type);
	}
	pg_unreachable();
}

/*
 * One C function serves every time type, so it asks which it was declared with.  The
 * catalog always knows; fn_expr is optional, and Citus's workers leave it out.
 */
TimeKind
time_kind_of_argument(FunctionCallInfo fcinfo, int n)
{
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(fcinfo->flinfo->fn_oid));
	Oid type;

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for function %u", fcinfo->flinfo->fn_oid);
	type = ((Form_pg_proc) GETSTRUCT(row))->proargtypes.values[n];
	ReleaseSysCache(row);
	return time_kind_of_type(type);
}

/* Build the range [start, end), given that start < end. */
Datum
range_from_ticks(TimeKind kind, int64 start, int64 end)
{
	return write_range(palloc(sizeof(TickRange)), kind, start, end);
}

static char *
show_time(TimeKind kind, Datum time)
{
	PGFunction output = kind == TIME_TIMESTAMPTZ ? timestamptz_out
						: kind == TIME_TIMESTAMP ? timestamp_out
						: kind == TIME_DATE		 ? date_out
												 : int8out;

	return DatumGetCString(DirectFunctionCall1(output, time));
}

/* For ereport(): a sentence, which may be empty, and then the event's time if any. */
static int
errdetail_event(const char *sentence, TimeKind kind, NullableDatum event)
{
	if (event.isnull)
		return *sentence ? errdetail_internal("%s", sentence) : 0;
	if (kind == TIME_DATE)
		event.value = DateADTGetDatum(DatumGetInt64(event.value) / USECS_PER_DAY);
	return errdetail("%s%sThe event's time is \"%s\".", sentence, *sentence ? " " : "",
					 show_time(kind, event.value));
}

void
report_bad_time(TimeKind kind, Datum time)
{
	ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
			errmsg("event time is infinite or out of range"),
			errdetail("The event's time is \"%s\".", show_time(kind, time)),
			errhint("Filter such rows out, or make their time NULL."));
}

void
report_bad_span(TimeKind kind, NullableDatum event, Datum span, bool isnull,
				const char *name)
{
	PGFunction output = kind == TIME_INT8 ? int8out : interval_out;
	char *shown;

	if (isnull)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("session %s must not be null", name),
				errdetail_event("", kind, event),
				errhint("Use COALESCE to give such rows a default %s.", name));

	shown = psprintf("The %s is \"%s\"", name,
					 DatumGetCString(DirectFunctionCall1(output, span)));

	if (kind != TIME_INT8)
	{
		const Interval *interval = DatumGetIntervalP(span);

		if (INTERVAL_NOT_FINITE(interval))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("session %s must be finite", name),
					errdetail_event("", kind, event),
					errhint("Use a long interval, such as '36500 days'."));
		if (interval->month != 0)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("session %s must not contain months or years", name),
					errdetail_event(psprintf("%s, and months differ in length.", shown),
									kind, event),
					errhint("Use days instead, such as '30 days'."));
		if ((double) interval->day * USECS_PER_DAY + (double) interval->time > 0x1p62)
			ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
					errmsg("session %s is out of range", name),
					errdetail_event(psprintf("%s.", shown), kind, event),
					errhint("Use a shorter %s.", name));
	}

	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("session %s must be greater than zero", name),
			errdetail_event(psprintf("%s.", shown), kind, event),
			errhint("The shortest %s is %s.", name,
					kind == TIME_INT8 ? "1" : "'1 microsecond'"));
}

void
report_bad_end(TimeKind kind, int64 time)
{
	ereport(ERROR,
			errcode(kind == TIME_INT8 ? ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE
									  : ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
			errmsg("event time plus session gap is out of range"),
			errdetail_event("", kind, EVENT_AT(time)),
			errhint("Use a shorter gap, or filter out times this far in the future."));
}

void
report_bad_max_events(TimeKind kind, NullableDatum event, int64 max_events)
{
	ereport(
		ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		errmsg("session max_events must be at least 1"),
		errdetail_event(psprintf("It is " INT64_FORMAT ".", max_events), kind, event),
		errhint("Use NULL for sessions of any size."));
}

void
report_varying_limit(TimeKind kind, NullableDatum event, const char *name)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("session %s must not vary within a key", name),
			errdetail_event("", kind, event),
			errhint("Use a constant, or an expression that depends only on the key."));
}
