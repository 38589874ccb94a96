/*
 * mixture.c
 *	  A mixture of distributions, fitted to the logarithm of the pauses.
 *
 * The fit is by expectation-maximization over the cells of a spectrum, so its cost
 * does not depend on the number of events.  It starts with one normal component on
 * each side of the valley.  Real peaks are seldom normal, and a tail that is fitted
 * badly moves the crossing point far.  So for as long as the Bayesian information
 * criterion improves, we split a component or change its shape.  Nothing is random.
 *
 * Rounding both its ends turns a pause of x units into one of k, with probability
 * 1 - |x - k| where that is positive.  The expectation step undoes this for ties
 * and the shortest pauses, sharing them out among the cells they may have come from.
 */
#include "postgres.h"

#include <float.h>

#include "miscadmin.h"

#include "advice/mixture.h"

/* In cells.  A narrower component could hide between their middles. */
#define MIN_DEVIATION 0.7

/* Keeps a density positive however far it is from every component. */
#define MIN_DENSITY 1e-200

/* Steps to compare the possible changes, and to finish a fit. */
#define TRIAL_STEPS 20
#define MAX_STEPS 300

/* A step that gains less log likelihood than this ends a fit. */
#define MIN_GAIN 0.001

/* Changes to make at most, and the least by which one must improve the criterion. */
#define MAX_CHANGES (2 * MAX_COMPONENTS)
#define MIN_IMPROVEMENT 1.0

#define PARAMETERS_PER_COMPONENT 3

/* The logarithm of an exponential variable whose mean is 1, in cells. */
#define CELLS_PER_E (CELLS_PER_OCTAVE / M_LN2)
#define EXPONENTIAL_MEAN (-0.5772156649 * CELLS_PER_E)
#define EXPONENTIAL_DEVIATION (1.2825498302 * CELLS_PER_E)

typedef struct Moments
{
	double count;
	double sum;
	double squares;
	double lengths; /* the sum of lengths, where the others are of positions */
} Moments;

/* The cells that may hold pauses, in order, and room for one step's work on them. */
typedef struct Fit
{
	const Spectrum *spectrum;
	int count;
	int coarse_count; /* COARSE_CELLS, or 0 if no pause is that short */
	int cells[CELLS];
	double lengths[CELLS];

	double parts[CELLS][MAX_COMPONENTS]; /* each component's density */
	double density[CELLS];				 /* their sum */
	double pauses[CELLS];				 /* how many are thought to lie there */
} Fit;

/* A component's density is its scale times e to the power of its exponent. */
static inline double
component_scale(const Component *component)
{
	if (component->shape == SHAPE_EXPONENTIAL)
		return component->pauses / CELLS_PER_E;
	return component->pauses / (component->deviation * sqrt(2 * M_PI));
}

static inline double
component_exponent(const Component *component, double position)
{
	double z;

	if (component->shape == SHAPE_EXPONENTIAL)
	{
		z = (position - component->mean + EXPONENTIAL_MEAN) / CELLS_PER_E;
		return z - exp(z);
	}
	z = (position - component->mean) / component->deviation;
	return -0.5 * z * z;
}

/* The logarithm of the pauses per cell; far from all peaks they would underflow. */
double
mixture_log_density(const Mixture *mixture, double position)
{
	double total = -DBL_MAX;

	for (int i = 0; i < mixture->count; i++)
	{
		const Component *component = &mixture->components[i];
		double part =
			log(component_scale(component)) + component_exponent(component, position);

		total = Max(total, part) + log1p(exp(-fabs(total - part)));
	}
	return total;
}

static inline void
add_to_moments(Moments *moments, double position, double length, double pauses)
{
	moments->count += pauses;
	moments->sum += pauses * position;
	moments->squares += pauses * position * position;
	moments->lengths += pauses * length;
}

/* The most likely component of a shape.  It may have lost all its pauses to others. */
static Component
component_from_moments(Shape shape, const Moments *moments)
{
	double pauses = Max(moments->count, MIN_DENSITY);
	double mean = moments->sum / pauses;
	double variance = moments->squares / pauses - mean * mean;

	if (shape == SHAPE_EXPONENTIAL && moments->lengths > 0)
		return (Component){shape, pauses,
						   position_of_length(moments->lengths / pauses) +
							   EXPONENTIAL_MEAN,
						   EXPONENTIAL_DEVIATION};
	return (Component){SHAPE_NORMAL, pauses, mean,
					   sqrt(Max(variance, MIN_DEVIATION * MIN_DEVIATION))};
}

static Fit *
create_fit(const Spectrum *spectrum)
{
	Fit *fit = palloc(sizeof(Fit));

	fit->spectrum = spectrum;
	fit->count = fit->coarse_count = 0;
	for (int length = 0; length < COARSE_LENGTHS; length++)
		if (spectrum->coarse[length] != 0)
			fit->coarse_count = COARSE_CELLS;

	for (int cell = 0; cell < CELLS; cell++)
	{
		if (cell >= fit->coarse_count && spectrum->cells[cell] == 0)
			continue;
		fit->cells[fit->count] = cell;
		fit->lengths[fit->count++] = length_at_position(middle_of_cell(cell));
	}
	return fit;
}

static void
compute_densities(Fit *fit, const Mixture *mixture)
{
	for (int i = 0; i < fit->count; i++)
		fit->density[i] = MIN_DENSITY;
	for (int c = 0; c < mixture->count; c++)
	{
		const Component *component = &mixture->components[c];
		double scale = component_scale(component);

		for (int i = 0; i < fit->count; i++)
		{
			fit->parts[i][c] =
				scale *
				exp(component_exponent(component, middle_of_cell(fit->cells[i])));
			fit->density[i] += fit->parts[i][c];
		}
	}
}

/* The density of the pauses in a coarse cell that would be rounded to "length". */
static inline double
rounded_density(const Fit *fit, int cell, int length)
{
	return fit->density[cell] * Max(1 - fabs(fit->lengths[cell] - length), 0);
}

/* Fill in fit->pauses, and return the log likelihood of the densities. */
static double
place_pauses(Fit *fit)
{
	double log_likelihood = 0;

	memset(fit->pauses, 0, fit->coarse_count * sizeof(double));
	for (int length = 0; length < COARSE_LENGTHS; length++)
	{
		double pauses = fit->spectrum->coarse[length];
		double total = 0;

		if (pauses == 0)
			continue;
		for (int cell = 0; cell < fit->coarse_count; cell++)
			total += rounded_density(fit, cell, length);
		for (int cell = 0; cell < fit->coarse_count; cell++)
			fit->pauses[cell] += pauses / total * rounded_density(fit, cell, length);
		log_likelihood += pauses * log(total);
	}

	for (int i = fit->coarse_count; i < fit->count; i++)
	{
		fit->pauses[i] = fit->spectrum->cells[fit->cells[i]];
		log_likelihood += fit->pauses[i] * log(fit->density[i]);
	}
	return log_likelihood;
}

static void
update_components(const Fit *fit, Mixture *mixture)
{
	for (int c = 0; c < mixture->count; c++)
	{
		Moments moments = {0};

		for (int i = 0; i < fit->count; i++)
			add_to_moments(&moments, middle_of_cell(fit->cells[i]), fit->lengths[i],
						   fit->pauses[i] * fit->parts[i][c] / fit->density[i]);
		mixture->components[c] =
			component_from_moments(mixture->components[c].shape, &moments);
	}
}

static void
improve_mixture(Fit *fit, Mixture *mixture, int steps)
{
	double before = -DBL_MAX;

	for (;;)
	{
		CHECK_FOR_INTERRUPTS();
		compute_densities(fit, mixture);
		mixture->log_likelihood = place_pauses(fit);
		if (steps-- == 0 || mixture->log_likelihood < before + MIN_GAIN)
			return;
		before = mixture->log_likelihood;
		update_components(fit, mixture);
	}
}

/* Replace a component by two normal ones that together have its mean and variance. */
static Mixture
split_component(const Mixture *mixture, int which)
{
	Mixture result = *mixture;
	Component whole = mixture->components[which];
	Component half = {SHAPE_NORMAL, whole.pauses / 2, whole.mean,
					  Max(0.6 * whole.deviation, MIN_DEVIATION)};

	result.components[which] = result.components[result.count] = half;
	result.components[which].mean -= 0.8 * whole.deviation;
	result.components[result.count++].mean += 0.8 * whole.deviation;
	return result;
}

static Mixture
reshape_component(const Mixture *mixture, int which)
{
	Mixture result = *mixture;
	Shape *shape = &result.components[which].shape;

	*shape = *shape == SHAPE_NORMAL ? SHAPE_EXPONENTIAL : SHAPE_NORMAL;
	return result;
}

/* The Bayesian information criterion, scaled as a log likelihood: more is better. */
static double
criterion(const Fit *fit, const Mixture *mixture)
{
	double pauses = fit->spectrum->pauses + fit->spectrum->coarse[0];

	return mixture->log_likelihood -
		   PARAMETERS_PER_COMPONENT * mixture->count * log(pauses) / 2;
}

static void
try_change(Fit *fit, Mixture trial, Mixture *best)
{
	improve_mixture(fit, &trial, TRIAL_STEPS);
	if (criterion(fit, &trial) > criterion(fit, best))
		*best = trial;
}

static Mixture
best_change(Fit *fit, const Mixture *mixture)
{
	Mixture best = {.log_likelihood = -DBL_MAX};

	for (int c = 0; c < mixture->count; c++)
	{
		try_change(fit, reshape_component(mixture, c), &best);
		if (mixture->count < MAX_COMPONENTS)
			try_change(fit, split_component(mixture, c), &best);
	}
	improve_mixture(fit, &best, MAX_STEPS);
	return best;
}

/* The normal component for the pauses in a range of cells, and some ties. */
static Component
guess_component(const Spectrum *spectrum, int first, int last, int64 ties)
{
	Moments moments = {0};

	add_to_moments(&moments, position_of_length(0.25), 0, ties);
	for (int cell = first; cell <= last; cell++)
		add_to_moments(&moments, middle_of_cell(cell), 0, spectrum->cells[cell]);
	return component_from_moments(SHAPE_NORMAL, &moments);
}

/* There must be pauses on both sides of the dividing cell. */
Mixture
fit_mixture(const Spectrum *spectrum, int dividing_cell)
{
	Fit *fit = create_fit(spectrum);
	Mixture mixture = {.count = 2};
	Mixture exponentials;

	mixture.components[0] =
		guess_component(spectrum, 0, dividing_cell, spectrum->coarse[0]);
	mixture.components[1] = guess_component(spectrum, dividing_cell + 1, CELLS - 1, 0);
	improve_mixture(fit, &mixture, MAX_STEPS);

	/* Two exponentials are hard to reach by single changes. */
	exponentials = reshape_component(&mixture, 0);
	try_change(fit, reshape_component(&exponentials, 1), &mixture);

	for (int i = 0; i < MAX_CHANGES; i++)
	{
		Mixture changed = best_change(fit, &mixture);

		if (criterion(fit, &changed) < criterion(fit, &mixture) + MIN_IMPROVEMENT)
			break;
		mixture = changed;
	}
	pfree(fit);
	return mixture;
}
