/*
 * suggest.c
 *	  The final function of session_suggest_gap().
 *
 * The method follows Halfaker et al., "User Session Identification Based on Strong
 * Regularities in Inter-activity Time" (2015).  Components of the mixture below the
 * valley stand for the pauses within sessions, and the others for those between
 * sessions.  The gap is where the two are equally likely.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "advice/mixture.h"
#include "advice/result.h"
#include "advice/valley.h"

/* Searches move by this much of a cell, which is about 1% of a pause. */
#define STEP 0.125

/* The floor of a valley ends where it has risen this much of the way to the rim. */
#define FLOOR_RISE 0.1

/* On a clock with a resolution of one unit, a gap up to that joins only ties. */
#define MIN_GAP_UNITS 1.5

/* Leaves room to round up. */
#define MAX_GAP_TICKS 8e18

/* The components whose means are above the position, or else those below it. */
static Mixture
one_side(const Mixture *mixture, double position, bool above)
{
	Mixture side = {0};

	for (int i = 0; i < mixture->count; i++)
		if ((mixture->components[i].mean > position) == above)
			side.components[side.count++] = mixture->components[i];
	return side;
}

static bool
in_valley(const Valley *valley, double position)
{
	return position >= valley->first && position <= valley->last + 1;
}

/* The crossing point nearest the valley's deepest point, or failing one, that point. */
static double
find_crossing(const Mixture *mixture, const Valley *valley)
{
	double deepest = middle_of_cell(valley->deepest);
	Mixture within = one_side(mixture, deepest, false);
	Mixture between = one_side(mixture, deepest, true);
	double position = deepest;
	double direction = 0;

	while (in_valley(valley, position))
	{
		double step = mixture_log_density(&within, position) >
							  mixture_log_density(&between, position)
						  ? STEP
						  : -STEP;

		if (step == -direction)
			return position + step / 2;
		direction = step;
		position += step;
	}
	return deepest;
}

/* Walk from the gap to one end of the valley's floor. */
static double
find_floor_end(const Mixture *mixture, const Valley *valley, double gap, double step)
{
	double floor = Max(valley->floor, exp(mixture_log_density(mixture, gap)));
	double limit = log(floor + FLOOR_RISE * (valley->rim - valley->floor));
	double position = gap;

	while (in_valley(valley, position + step) &&
		   mixture_log_density(mixture, position + step) <= limit)
		position += step;
	return position;
}

/* Round to about two digits of a unit that people use, or for dates up to a day. */
static int64
round_gap(TimeKind kind, double ticks)
{
	static const int64 units[] = {USECS_PER_SEC, USECS_PER_MINUTE, USECS_PER_HOUR,
								  USECS_PER_DAY};
	int64 step = 1;

	if (kind == TIME_DATE)
		return USECS_PER_DAY * (int64) ceil(ticks / USECS_PER_DAY);

	for (size_t i = 0; kind != TIME_INT8 && i < lengthof(units); i++)
		if (units[i] <= ticks / 10)
			step = units[i];
	while (step <= ticks / 100)
		step *= 10;
	return step * (int64) round(ticks / step);
}

static Datum
gap_datum(TimeKind kind, const Spectrum *spectrum, double position)
{
	double ticks =
		Max(length_at_position(position), MIN_GAP_UNITS) * spectrum->resolution;

	return pause_datum(kind, round_gap(kind, Min(ticks, MAX_GAP_TICKS)));
}

PG_FUNCTION_INFO_V1(session_suggest_gap_final);
Datum
session_suggest_gap_final(PG_FUNCTION_ARGS)
{
	EventLog *log = (EventLog *) PG_GETARG_POINTER(0);
	TimeKind kind = eventlog_kind(log);
	Spectrum *spectrum = measure_spectrum(log);
	Valley valley;
	bool found = find_valley(spectrum, &valley);
	Datum values[3] = {0};
	bool isnull[3] = {!found, !found, !found};

	if (found)
	{
		Mixture mixture = fit_mixture(spectrum, valley.deepest);
		double gap = find_crossing(&mixture, &valley);

		values[0] = gap_datum(kind, spectrum, gap);
		values[1] =
			gap_datum(kind, spectrum, find_floor_end(&mixture, &valley, gap, -STEP));
		values[2] =
			gap_datum(kind, spectrum, find_floor_end(&mixture, &valley, gap, STEP));
	}
	pfree(spectrum);
	return form_record(get_func_rettype(fcinfo->flinfo->fn_oid), values, isnull);
}
