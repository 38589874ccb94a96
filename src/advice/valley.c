/*
 * valley.c
 *	  Whether, and roughly where, the pauses fall into short ones and long ones.
 *
 * A mixture can be fitted to anything: random traffic is skewed on a logarithmic
 * scale, and two normal distributions fit it much better than one.  So the
 * evidence must come from the counts themselves.  We blur them, pour water on the
 * result, and judge each pool.
 *
 * Ties are no evidence, since they share a session whatever the gap.
 */
#include "postgres.h"

#include "advice/valley.h"

/*
 * Standard deviations of the blur, in cells.  The first is just enough to join a
 * period with twice that period, as rounding or a missed heartbeat produce.  The
 * second gathers enough pauses to judge a small sample.
 */
static const double blurs[] = {4.5, 9.0};

/* The floor must be this much of the rim or less, and by this many standard errors. */
#define MAX_FLOOR 0.8
#define MIN_SIGNIFICANCE 3.5

/* Keys must cross the valley this often at least, compared with shuffled pauses. */
#define MIN_CROSSING 0.1

/* A valley counts for less if it cuts off a smaller share of the pauses than this. */
#define FULL_SHARE 0.05

/* A height is a count of pauses, each weighed from 1 down by its distance. */
static void
blur_cells(const Spectrum *spectrum, double blur, double *height)
{
	double weight[CELLS];

	for (int cell = 0; cell < CELLS; cell++)
	{
		weight[cell] = exp(-0.5 * (cell / blur) * (cell / blur));
		height[cell] = 0;
	}
	for (int from = 0; from < CELLS; from++)
		if (spectrum->cells[from] != 0)
			for (int to = 0; to < CELLS; to++)
				height[to] += spectrum->cells[from] * weight[abs(to - from)];
}

/* The level at which water would stand in each cell. */
static void
pour_water(const double *height, double *level)
{
	double highest = 0;

	for (int cell = 0; cell < CELLS; cell++)
		level[cell] = highest = Max(highest, height[cell]);
	highest = 0;
	for (int cell = CELLS - 1; cell >= 0; cell--)
	{
		highest = Max(highest, height[cell]);
		level[cell] = Min(level[cell], highest);
	}
}

/* A likelihood-ratio test of whether two counts have the same mean. */
static bool
is_deep(double floor, double rim)
{
	double mean = (floor + rim) / 2;
	double deviance = 2 * rim * log(rim / mean);

	if (floor > 0)
		deviance += 2 * floor * (log(floor) - log(mean));
	return floor <= MAX_FLOOR * rim && deviance >= MIN_SIGNIFICANCE * MIN_SIGNIFICANCE;
}

static double
share_up_to(const Spectrum *spectrum, int last)
{
	int64 pauses = 0;

	for (int cell = 0; cell <= last; cell++)
		pauses += spectrum->cells[cell];
	return (double) pauses / spectrum->pauses;
}

/* Fast keys beside slow keys make a valley too, but no key has sessions. */
static bool
is_crossed(const Spectrum *spectrum, int cell)
{
	double shorter = share_up_to(spectrum, cell);

	return spectrum->spanning[cell] >=
		   MIN_CROSSING * 2 * shorter * (1 - shorter) * spectrum->pairs;
}

/* Explore the pool that begins at valley->first.  Returns its width at full depth. */
static double
measure_pool(const double *height, const double *level, Valley *valley)
{
	double width = 0;

	valley->deepest = valley->first;
	for (int cell = valley->first; cell < CELLS && height[cell] < level[cell]; cell++)
	{
		width += 1 - height[cell] / level[cell];
		if (height[cell] < height[valley->deepest])
			valley->deepest = cell;
		valley->last = cell;
	}
	return width;
}

/* The widest valley is the best, unless only a few stray times lie beyond it. */
static double
merit_of_valley(const Spectrum *spectrum, int deepest, double width)
{
	double shorter = share_up_to(spectrum, deepest);

	return width * fmin(fmin(shorter, 1 - shorter), FULL_SHARE);
}

/* The peak that is reached by going uphill from a cell, in one direction. */
static int
climb(const double *height, int cell, int direction)
{
	while (cell + direction >= 0 && cell + direction < CELLS &&
		   height[cell + direction] > height[cell])
		cell += direction;
	return cell;
}

static bool
find_best_pool(const Spectrum *spectrum, double blur, Valley *best)
{
	double cells_per_height = blur * sqrt(2 * M_PI);
	double height[CELLS];
	double level[CELLS];
	double best_merit = 0;

	blur_cells(spectrum, blur, height);
	pour_water(height, level);

	for (int cell = 0; cell < CELLS; cell++)
	{
		Valley pool = {.first = cell, .last = cell};
		double width;
		double merit;

		if (height[cell] >= level[cell])
			continue;
		width = measure_pool(height, level, &pool);
		merit = merit_of_valley(spectrum, pool.deepest, width);
		if (merit > best_merit && is_deep(height[pool.deepest], level[cell]) &&
			is_crossed(spectrum, pool.deepest))
		{
			*best = (Valley){.first = climb(height, pool.first, -1),
							 .deepest = pool.deepest,
							 .last = climb(height, pool.last, 1),
							 .floor = height[pool.deepest] / cells_per_height,
							 .rim = level[cell] / cells_per_height};
			best_merit = merit;
		}
		cell = pool.last;
	}
	return best_merit > 0;
}

/* False if there is none that chance could not have made. */
bool
find_valley(const Spectrum *spectrum, Valley *valley)
{
	for (size_t i = 0; i < lengthof(blurs); i++)
		if (find_best_pool(spectrum, blurs[i], valley))
			return true;
	return false;
}
