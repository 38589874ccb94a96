/*
 * valley.h
 *	  Whether, and roughly where, the pauses fall into short ones and long ones.
 */
#ifndef SESSIONWIN_VALLEY_H
#define SESSIONWIN_VALLEY_H

#include "advice/spectrum.h"

typedef struct Valley
{
	/* Cells: the peaks on either side, and the lowest point. */
	int first;
	int deepest;
	int last;

	/* Pauses per cell: at its deepest, and on the lower of its peaks. */
	double floor;
	double rim;
} Valley;

extern bool find_valley(const Spectrum *spectrum, Valley *valley);

#endif /* SESSIONWIN_VALLEY_H */
