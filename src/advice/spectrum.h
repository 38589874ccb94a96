/*
 * spectrum.h
 *	  Pauses counted on a fine logarithmic scale.
 *
 * The unit of length is the clock's resolution, which is a minute if times were
 * rounded to minutes.  A "position" is the logarithm of a length, scaled so that
 * cell c covers [c, c + 1).  The scale begins well below one unit, where the pauses
 * lie that rounding made ties.
 *
 * All counts are integers, so nothing drawn from them depends on row order.
 */
#ifndef SESSIONWIN_SPECTRUM_H
#define SESSIONWIN_SPECTRUM_H

#include <math.h>

#include "advice/pauses.h"

#define CELLS_PER_OCTAVE 8
#define OCTAVES_BELOW_UNIT 10
#define CELLS ((OCTAVES_BELOW_UNIT + 64) * CELLS_PER_OCTAVE + 1)

/* Rounding matters to pauses of fewer units than this, which fill the first cells. */
#define COARSE_OCTAVES 4
#define COARSE_LENGTHS (1 << COARSE_OCTAVES)
#define COARSE_CELLS ((OCTAVES_BELOW_UNIT + COARSE_OCTAVES) * CELLS_PER_OCTAVE)

typedef struct Spectrum
{
	uint64 resolution;			  /* in ticks; 0 if there are only ties */
	int64 pauses;				  /* not counting ties */
	int64 cells[CELLS];			  /* those pauses, by position */
	int64 coarse[COARSE_LENGTHS]; /* ties and the shortest pauses, by exact length */

	/* Pairs of successive pauses of one key, and how many span each cell. */
	int64 pairs;
	int64 spanning[CELLS];
} Spectrum;

extern Spectrum *measure_spectrum(EventLog *log);

static inline double
position_of_length(double units)
{
	return (log2(units) + OCTAVES_BELOW_UNIT) * CELLS_PER_OCTAVE;
}

static inline double
length_at_position(double position)
{
	return exp2(position / CELLS_PER_OCTAVE - OCTAVES_BELOW_UNIT);
}

static inline double
middle_of_cell(int cell)
{
	return cell + 0.5;
}

#endif /* SESSIONWIN_SPECTRUM_H */
