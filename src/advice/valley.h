/*
 * valley.h
 *	  Whether, and where, the pauses fall into short ones and long ones.
 */
#ifndef SESSIONWIN_VALLEY_H
#define SESSIONWIN_VALLEY_H

#include "advice/spectrum.h"

typedef struct Valley
{
	int foot;	   /* the cell at which the peak of short pauses has died away */
	double bottom; /* the position around which it is deepest */
} Valley;

typedef enum ValleySearch
{
	VALLEY_FOUND,
	VALLEY_NONE,
	VALLEY_TOO_FEW_PAUSES,
	VALLEY_NOT_CROSSED /* no key goes back and forth across it */
} ValleySearch;

extern ValleySearch find_valley(const Spectrum *spectrum, Valley *best);

#endif /* SESSIONWIN_VALLEY_H */
