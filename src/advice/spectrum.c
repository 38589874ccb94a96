/*
 * spectrum.c
 *	  Pauses counted on a fine logarithmic scale.
 */
#include "postgres.h"

#include "advice/spectrum.h"

/* A key's note is the cell of its last pause that was not a tie, which is never 0. */
static void
count_pause(uint64 pause, int *previous, void *arg)
{
	Spectrum *spectrum = arg;
	int cell;

	if (pause == 0)
	{
		spectrum->coarse[0]++;
		return;
	}

	cell = (int) position_of_length((double) pause / (double) spectrum->resolution);
	spectrum->pauses++;
	spectrum->cells[cell]++;
	if (cell < COARSE_CELLS)
		spectrum->coarse[pause / spectrum->resolution]++;

	/* Only the two ends of a span are marked here; a running sum fills in the rest. */
	if (*previous != 0)
	{
		spectrum->pairs++;
		spectrum->spanning[Min(cell, *previous)]++;
		spectrum->spanning[Max(cell, *previous)]--;
	}
	*previous = cell;
}

Spectrum *
measure_spectrum(EventLog *log)
{
	Spectrum *spectrum = palloc0(sizeof(Spectrum));

	spectrum->resolution = eventlog_resolution(log);
	visit_pauses(log, count_pause, spectrum);
	for (int cell = 1; cell < CELLS; cell++)
		spectrum->spanning[cell] += spectrum->spanning[cell - 1];
	return spectrum;
}
