/*
 * histogram.c
 *	  The final function of session_gap_histogram().
 *
 * Each bin is about twice as wide as the one before, with edges at round numbers.
 * Bars grow with the square root of the count: pauses between sessions are far
 * fewer than those within, and would not show on a linear scale.  They are ASCII,
 * which every pair of server and client encodings can carry.
 */
#include "postgres.h"

#include <math.h>

#include "port/pg_bitutils.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "advice/pauses.h"
#include "advice/datums.h"

#define MAX_BINS 72
#define BAR_WIDTH 40

/* Bin 0 is for ties, and the last bin has no end. */
typedef struct Histogram
{
	TimeKind kind;
	int count;
	int64 from[MAX_BINS];
	int64 pauses[MAX_BINS];
	int bin_of_bit[64]; /* the bin that holds each power of two */
} Histogram;

/* Add the bins from one unit up to the next. */
static void
add_bins(Histogram *histogram, int64 unit, int64 next_unit)
{
	static const int64 multiples[] = {1, 2, 4, 8, 15, 30, 60, 125, 250, 500};

	for (size_t i = 0; i < lengthof(multiples) && multiples[i] < next_unit / unit; i++)
		histogram->from[histogram->count++] = multiples[i] * unit;
}

static void
lay_out_bins(Histogram *histogram)
{
	int64 unit = 1;

	histogram->count = 1;
	if (histogram->kind == TIME_INT8)
	{
		for (; unit <= PG_INT64_MAX / 1000; unit *= 1000)
			add_bins(histogram, unit, unit * 1000);
	}
	else
	{
		for (; unit < USECS_PER_SEC; unit *= 1000)
			add_bins(histogram, unit, unit * 1000);
		add_bins(histogram, USECS_PER_SEC, USECS_PER_MINUTE);
		add_bins(histogram, USECS_PER_MINUTE, USECS_PER_HOUR);
		add_bins(histogram, USECS_PER_HOUR, USECS_PER_DAY);
		for (unit = USECS_PER_DAY; unit <= PG_INT64_MAX / 1000; unit *= 1000)
			add_bins(histogram, unit, unit * 1000);
	}
	add_bins(histogram, unit, PG_INT64_MAX);
}

/* The bin of a pause, searching upward from a bin that is not past it. */
static inline int
find_bin(const Histogram *histogram, int bin, uint64 pause)
{
	while (bin + 1 < histogram->count && (uint64) histogram->from[bin + 1] <= pause)
		bin++;
	return bin;
}

static void
count_pause(Pause pause, void *arg)
{
	Histogram *histogram = arg;
	uint64 length = pause.length;
	int start = length == 0 ? 0 : histogram->bin_of_bit[pg_leftmost_one_pos64(length)];

	histogram->pauses[find_bin(histogram, start, length)]++;
}

static Datum
draw_bar(int64 pauses, int64 most)
{
	char bar[BAR_WIDTH];

	memset(bar, '#', sizeof(bar));
	return PointerGetDatum(cstring_to_text_with_len(
		bar, (int) ceil(BAR_WIDTH * sqrt((double) pauses / (double) most))));
}

/* The record for a bin, stretched up to the bin "next". */
static Datum
bin_record(const Histogram *histogram, int bin, int next, int64 most, Oid type)
{
	bool endless = next == histogram->count;
	Datum values[] = {pause_datum(histogram->kind, histogram->from[bin]),
					  endless ? 0 : pause_datum(histogram->kind, histogram->from[next]),
					  Int64GetDatum(histogram->pauses[bin]),
					  draw_bar(histogram->pauses[bin], most)};
	bool isnull[] = {false, endless, false, false};

	return form_record(type, values, isnull);
}

PG_FUNCTION_INFO_V1(session_gap_histogram_final);
Datum
session_gap_histogram_final(PG_FUNCTION_ARGS)
{
	EventLog *log = (EventLog *) PG_GETARG_POINTER(0);
	Oid type = get_element_type(get_func_rettype(fcinfo->flinfo->fn_oid));
	Histogram histogram = {.kind = log->kind};
	Datum records[MAX_BINS];
	int count = 0;
	int first = 0;
	int last = -1;
	int64 most = 0;

	lay_out_bins(&histogram);
	for (int bit = 0; bit < 64; bit++)
		histogram.bin_of_bit[bit] = find_bin(&histogram, 0, UINT64CONST(1) << bit);
	visit_pauses(log, count_pause, &histogram);

	for (int bin = 0; bin < histogram.count; bin++)
	{
		most = Max(most, histogram.pauses[bin]);
		if (bin == 0 || histogram.pauses[bin] == 0)
			continue;
		if (first == 0)
			first = bin;
		last = bin;
	}

	/* The bin for ties takes in the empty ones above it. */
	if (histogram.pauses[0] != 0)
		records[count++] = bin_record(&histogram, 0, Max(first, 1), most, type);
	for (int bin = first; bin <= last; bin++)
		records[count++] = bin_record(&histogram, bin, bin + 1, most, type);

	PG_RETURN_ARRAYTYPE_P(
		construct_array(records, count, type, -1, false, TYPALIGN_DOUBLE));
}
