/*
 * mixture.h
 *	  A mixture of distributions, fitted to the logarithm of the pauses.
 */
#ifndef SESSIONWIN_MIXTURE_H
#define SESSIONWIN_MIXTURE_H

#include "advice/spectrum.h"

#define MAX_COMPONENTS 8

typedef enum Shape
{
	SHAPE_NORMAL,	  /* the logarithm of the pauses is normal */
	SHAPE_EXPONENTIAL /* the pauses are exponential, as between random arrivals */
} Shape;

typedef struct Component
{
	Shape shape;
	double pauses; /* how many it accounts for */

	/* Of their positions.  An exponential has only one deviation. */
	double mean;
	double deviation;
} Component;

typedef struct Mixture
{
	int count;
	Component components[MAX_COMPONENTS];
	double log_likelihood; /* up to a constant */
} Mixture;

extern Mixture fit_mixture(const Spectrum *spectrum, int dividing_cell);
extern double mixture_log_density(const Mixture *mixture, double position);

#endif /* SESSIONWIN_MIXTURE_H */
