/*
 * suggest.c
 *	  The final function of session_suggest_gap().
 *
 * All gaps on the floor of a valley make much the same sessions, but a shorter gap
 * closes them sooner.  So we suggest one a little above the floor's low end.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "advice/datums.h"
#include "advice/valley.h"

/* A stretch of a valley is floor if it holds no more than this share of the pauses. */
#define FLOOR_SHARE 0.005

/* From "low" to "high", the number of sessions changes by this much at most. */
#define RANGE_SHARE 0.05

/* Leaves room to round up. */
#define MAX_GAP_TICKS 8e18

/* The length at a position, to about two digits of a unit that people use. */
static int64
round_length(TimeKind kind, double position, double (*to_integer)(double))
{
	static const int64 units[] = {USECS_PER_SEC, USECS_PER_MINUTE, USECS_PER_HOUR,
								  USECS_PER_DAY};
	double ticks = Min(length_at_position(position), MAX_GAP_TICKS);
	int64 step = kind == TIME_DATE ? USECS_PER_DAY : 1;

	for (size_t i = 0; kind != TIME_INT8 && i < lengthof(units); i++)
		if (units[i] <= ticks / 10)
			step = Max(step, units[i]);
	while (step <= ticks / 100)
		step *= 10;
	return step * (int64) to_integer(ticks / step);
}

static bool
is_floor(const Spectrum *spectrum, int first, int end)
{
	return sum_cells(spectrum->cells, first, end) <= FLOOR_SHARE * spectrum->pauses;
}

/*
 * Go down from the bottom along the floor, which a narrow or shallow valley hardly has.
 * If there is room, stop at twice the foot, as a margin for pauses longer than any so far.
 */
static int64
choose_gap(TimeKind kind, const Spectrum *spectrum, const Valley *valley)
{
	int end = (int) valley->bottom + 1;
	int cell = end;

	while (cell > valley->foot && is_floor(spectrum, cell - 1, end) &&
		   (cell > valley->foot + CELLS_PER_DOUBLING ||
			!is_floor(spectrum, valley->foot, cell)))
		cell--;
	return round_length(kind, fmin(cell, valley->bottom), ceil);
}

/*
 * The furthest cell from the gap's, in one direction, up to which few enough pauses
 * lie.  Each pause as long as the gap begins a session, even one that spans a hole.
 * We do not know on which side of the gap the pauses in its own cell are, so we count
 * them as changing sides but not as sessions, which keeps the promise either way.
 */
static int
furthest_cell(const Spectrum *spectrum, int64 gap, int direction)
{
	int cell = cell_of_length(gap);
	double allowed = RANGE_SHARE * sum_cells(spectrum->with_holes, cell + 1, CELLS);
	int64 passed = 0;

	for (; cell >= 0 && cell < CELLS; cell += direction)
	{
		passed += spectrum->with_holes[cell];
		if (passed > allowed)
			break;
	}
	return cell - direction;
}

/* Give each reason once in a query, which may have a group for each of many keys. */
static void
explain_no_gap(FmgrInfo *flinfo, ValleySearch reason)
{
	static const struct
	{
		const char *cause;
		const char *hint;
	} reasons[] = {
		[VALLEY_TOO_FEW_PAUSES] = {"there are too few pauses to tell",
								   "Use more rows."},
		[VALLEY_NOT_CROSSED] =
			{"short and long pauses do not alternate within a key",
			 "Ask separately for fast and slow keys, or for fast and slow periods."},
		[VALLEY_NONE] =
			{"the pauses do not fall into short ones and long ones",
			 "Use a period that holds many sessions, or choose the gap by how long "
			 "you can wait."},
	};
	bool *given;

	if (flinfo->fn_extra == NULL)
		flinfo->fn_extra =
			MemoryContextAllocZero(flinfo->fn_mcxt, lengthof(reasons) * sizeof(bool));
	given = flinfo->fn_extra;
	if (!given[reason])
		ereport(NOTICE, errmsg("no gap is suggested where %s", reasons[reason].cause),
				errhint("%s", reasons[reason].hint));
	given[reason] = true;
}

PG_FUNCTION_INFO_V1(session_suggest_gap_final);
Datum
session_suggest_gap_final(PG_FUNCTION_ARGS)
{
	EventLog *log = (EventLog *) PG_GETARG_POINTER(0);
	TimeKind kind = log->kind;
	Spectrum *spectrum = measure_spectrum(log);
	Valley valley = {0};
	ValleySearch search = find_valley(spectrum, &valley);
	bool found = search == VALLEY_FOUND;
	Datum values[3] = {0};
	bool isnull[3] = {!found, !found, !found};

	if (found)
	{
		int64 gap = choose_gap(kind, spectrum, &valley);
		int64 low = round_length(kind, furthest_cell(spectrum, gap, -1), ceil);
		int64 high = round_length(kind, furthest_cell(spectrum, gap, 1) + 1, floor);

		values[0] = pause_datum(kind, gap);
		values[1] = pause_datum(kind, Min(low, gap));
		values[2] = pause_datum(kind, Max(high, gap));
	}
	else
		explain_no_gap(fcinfo->flinfo, search);
	pfree(spectrum);
	return form_record(get_func_rettype(fcinfo->flinfo->fn_oid), values, isnull);
}
