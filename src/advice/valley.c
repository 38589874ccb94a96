/*
 * valley.c
 *	  Whether, and where, the pauses fall into short ones and long ones.
 *
 * Take the logarithm of both a pause's length and its count.  Pauses of one kind then
 * make a concave curve, whether their law is exponential, log-normal, gamma, Weibull
 * or Pareto, and blurring keeps it so.  We therefore stretch a string over the curve,
 * its upper convex hull, and a valley is where the curve sags below the string.
 *
 * Unlike a search for a minimum, this also finds a valley in the side of a higher peak,
 * such as the one that nights put at a day.
 *
 * Ties are no evidence, since they share a session whatever the gap.
 */
#include "postgres.h"

#include "advice/valley.h"

/*
 * The standard deviation of the blur, in cells.  The least is just enough to join a
 * period with twice that period, as rounding or a missed heartbeat produce.  Below
 * AMPLE_PAUSES it widens as the fifth root of their number falls, which is the usual
 * rule for estimating a density.
 */
#define MIN_BLUR 4.5
#define MAX_BLUR 9
#define AMPLE_PAUSES 4000.0
#define BLUR_REACH 6 /* in standard deviations */

/*
 * The square root of a blurred count has a standard error of 0.42, whatever its size.
 * The string rests over two of those below the counts, and the floor is put as far above
 * them, so that chance makes no valley.
 */
#define NOISE 0.95

/* The string rests only on counts of at least this, and so not on a few stray times. */
#define MIN_RIM 5

/* Depths are natural logarithms: 0.1 is a tenth or so below the string. */
#define MIN_DEPTH 0.1
#define BOTTOM_DEPTH 0.1 /* the bottom is what lies within this of the deepest cell */

/* In cells: nearly a factor of 3, and so more than one missed heartbeat leaves empty. */
#define MIN_EMPTY 12

/* Keys must cross the valley this often at least, compared with shuffled pauses. */
#define MIN_CROSSING 0.1

/* A gap must join this share of the pauses at least, or it hardly makes sessions. */
#define MIN_JOINED 0.15

/* A valley counts for less if it cuts off a smaller share of the pauses than this. */
#define FULL_SHARE 0.05

/* A peak has died away where it stands above the floor by this much of its height. */
#define FOOT_OF_PEAK 0.015

/* With fewer pauses than this, only a deep valley can be told from chance. */
#define FEW_PAUSES 500

/* The cells under one straight stretch of the string. */
typedef struct Sag
{
	int first;
	int deepest;
	int last;
	double depth[CELLS]; /* set from "first" to "last" */
} Sag;

/* The square root of each cell's count, where pauses weigh from 1 down by distance. */
static void
blur_cells(const Spectrum *spectrum, double *root)
{
	double scarcity = fmax(AMPLE_PAUSES / Max(spectrum->pauses, 1), 1);
	double blur = fmin(MIN_BLUR * pow(scarcity, 0.2), MAX_BLUR);
	int reach = (int) (BLUR_REACH * blur);
	double weight[BLUR_REACH * MAX_BLUR + 1];

	for (int offset = 0; offset <= reach; offset++)
		weight[offset] = exp(-0.5 * (offset / blur) * (offset / blur));
	memset(root, 0, CELLS * sizeof(double));
	for (int from = 0; from < CELLS; from++)
		if (spectrum->cells[from] != 0)
			for (int to = Max(from - reach, 0); to < Min(from + reach + 1, CELLS); to++)
				root[to] += spectrum->cells[from] * weight[abs(to - from)];
	for (int cell = 0; cell < CELLS; cell++)
		if (root[cell] > 0)
			root[cell] = sqrt(root[cell]);
}

static double
rim_height(const double *root, int cell)
{
	return 2 * log(root[cell] - NOISE);
}

/* The height at "cell" of a string that rests on two others. */
static double
string_height(const double *root, int first, int last, int cell)
{
	return (rim_height(root, first) * (last - cell) +
			rim_height(root, last) * (cell - first)) /
		   (last - first);
}

/* List the cells on which the string rests, in order, and return how many they are. */
static int
stretch_string(const double *root, int *rims)
{
	int count = 0;

	for (int cell = 0; cell < CELLS; cell++)
	{
		if (root[cell] * root[cell] < MIN_RIM)
			continue;
		while (count >= 2 &&
			   string_height(root, rims[count - 2], cell, rims[count - 1]) >=
				   rim_height(root, rims[count - 1]))
			count--;
		rims[count++] = cell;
	}
	return count;
}

static void
measure_sag(Sag *sag, const double *root, int first, int last)
{
	sag->first = sag->deepest = first;
	sag->last = last;
	for (int cell = first; cell <= last; cell++)
	{
		sag->depth[cell] =
			string_height(root, first, last, cell) - 2 * log(root[cell] + NOISE);
		if (sag->depth[cell] > sag->depth[sag->deepest])
			sag->deepest = cell;
	}
}

/* How many cells without any pause lie together at a sag's deepest point? */
static int
empty_width(const Spectrum *spectrum, const Sag *sag)
{
	int first = sag->deepest;
	int end = sag->deepest;

	while (first > sag->first && spectrum->cells[first - 1] == 0)
		first--;
	while (end < sag->last && spectrum->cells[end] == 0)
		end++;
	return end - first;
}

/*
 * A tail that only falls more slowly than before sags too, but has no peak beyond.  The
 * blur can hide the rise to a small peak near a large one, but a tail is never empty.
 */
static bool
is_valley(const Spectrum *spectrum, const Sag *sag, const double *root)
{
	if (sag->depth[sag->deepest] < MIN_DEPTH)
		return false;
	if (empty_width(spectrum, sag) >= MIN_EMPTY)
		return true;
	for (int cell = sag->deepest; cell <= sag->last; cell++)
		if (root[cell] > root[sag->deepest] + 2 * NOISE)
			return true;
	return false;
}

static double
share_up_to(const Spectrum *spectrum, int last)
{
	return (double) sum_cells(spectrum->cells, 0, last + 1) / spectrum->pauses;
}

static bool
joins_enough(const Spectrum *spectrum, int cell)
{
	return spectrum->ties + sum_cells(spectrum->cells, 0, cell + 1) >=
		   MIN_JOINED * (spectrum->ties + spectrum->pauses);
}

/* Fast keys beside slow keys, or a change of pace, make a valley too, but no sessions. */
static bool
is_crossed(const Spectrum *spectrum, int cell)
{
	double shorter = share_up_to(spectrum, cell);

	return spectrum->spanning[cell] >=
		   MIN_CROSSING * 2 * shorter * (1 - shorter) * spectrum->pairs;
}

/*
 * A wide and deep valley is good, unless only a few pauses lie beyond it.  Most pauses
 * are within sessions, so a valley with few below it is more likely to mark a burst
 * inside a session, such as the rows that one click writes.
 */
static double
merit_of_valley(const Spectrum *spectrum, const Sag *sag)
{
	double shorter = share_up_to(spectrum, sag->deepest);
	double area = 0;

	for (int cell = sag->first; cell <= sag->last; cell++)
		area += fmax(1 - exp(-sag->depth[cell]), 0);
	return area * shorter * fmin(1 - shorter, FULL_SHARE);
}

/* The position of the bottom's centre, which is steadier than its deepest cell. */
static double
find_bottom(const Sag *sag)
{
	double level = sag->depth[sag->deepest] - BOTTOM_DEPTH;
	double area = 0;
	double moment = 0;
	int cell = sag->deepest;

	while (cell > sag->first && sag->depth[cell - 1] > level)
		cell--;
	for (; cell <= sag->last && sag->depth[cell] > level; cell++)
	{
		area += sag->depth[cell] - level;
		moment += (sag->depth[cell] - level) * (cell + 0.5);
	}
	return moment / area;
}

/*
 * Where a wide floor is deepest is still partly chance.  The slope that leads down to
 * it is steep and made of many pauses, so its foot is much the same in every sample.
 */
static int
find_foot(const Spectrum *spectrum, const Sag *sag, const double *root)
{
	double peak = 0;
	double limit;
	int foot = sag->first;

	for (int cell = 0; cell <= sag->deepest; cell++)
	{
		peak = Max(peak, root[cell]);
		if (cell > foot && root[cell] > root[foot])
			foot = cell;
	}
	limit = root[sag->deepest] * root[sag->deepest] + FOOT_OF_PEAK * peak * peak;
	while (root[foot] * root[foot] > limit)
		foot++;

	/* The blur spreads a peak over cells in which there are no pauses. */
	while (foot > 0 && spectrum->cells[foot - 1] == 0)
		foot--;
	return foot;
}

ValleySearch
find_valley(const Spectrum *spectrum, Valley *best)
{
	double root[CELLS];
	int rims[CELLS];
	int rim_count;
	Sag sag = {0};
	double best_merit = 0;
	ValleySearch failure =
		spectrum->pauses < FEW_PAUSES ? VALLEY_TOO_FEW_PAUSES : VALLEY_NONE;

	blur_cells(spectrum, root);
	rim_count = stretch_string(root, rims);
	for (int i = 1; i < rim_count; i++)
	{
		double merit;

		measure_sag(&sag, root, rims[i - 1], rims[i]);
		if (!is_valley(spectrum, &sag, root) || !joins_enough(spectrum, sag.deepest))
			continue;
		merit = merit_of_valley(spectrum, &sag);
		if (!is_crossed(spectrum, sag.deepest))
			failure = VALLEY_NOT_CROSSED;
		else if (merit > best_merit)
		{
			*best = (Valley){find_foot(spectrum, &sag, root), find_bottom(&sag)};
			best_merit = merit;
		}
	}
	return best_merit > 0 ? VALLEY_FOUND : failure;
}
