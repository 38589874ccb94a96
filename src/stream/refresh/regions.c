/*
 * regions.c
 *	  Changing the sessions that runs of queued events touch.
 *
 * A region is a stretch of one key's time that holds stored sessions and runs, and that
 * no other overlaps.  Every source row after the frontier lies in one or the other, so
 * a region can be recomputed alone: by combining its pieces, or by rereading its rows.
 *
 * Nothing is remembered from one session to the next, except that a row can cut off the
 * session before its own.  If the view allows that, a region also takes in the session
 * that ends where its first run begins, and any run that begins where it ends.
 */
#include "postgres.h"

#include "executor/instrument.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "core/run.h"
#include "stream/catalog/indexes.h"
#include "stream/catalog/owner.h"
#include "stream/refresh/holds.h"
#include "stream/refresh/query.h"
#include "stream/refresh/regions.h"
#include "stream/refresh/slices.h"
#include "stream/refresh/stepper.h"
#include "stream/refresh/walk.h"

/* A rebuild spends on so many rows about what a reread does on visiting one page. */
#define ROWS_PER_PAGE_VISIT 4
#define FEW_PAGE_VISITS 10000

/* A plan_region(), for keys that are NULL in these places, and regions within a span. */
typedef struct RegionPlan
{
	uint32 nulls;
	Run within;
	PlannedStmt *plan;
} RegionPlan;

typedef struct Applying
{
	Means means;
	Sorter *reread;
	Stepper *stepper;	/* NULL unless the view folds and is capped */
	bool touching;		/* does a region take in what it only touches? */
	int scans;			/* rereads without an index that serves */
	int64 page_visits;	/* by all rereads */
	double source_rows; /* 0 until we need to know */
} Applying;

typedef struct Region
{
	Run span;
	TimestampTz changed_until; /* its runs end by then */
	bool complete;			   /* do its pieces tell all? */
	List *pieces;			   /* its stored sessions and runs, while they do */
	List *olds; /* the stored sessions, if they may have to stay as they are */
} Region;

static void
region_absorb(Region *region, const Session *session)
{
	region->span.start = Min(region->span.start, session->start);
	region->span.end = Max(region->span.end, session->end);
}

/* Take in the next stored session, if it starts before this time. */
static Stored *
take_stored(Walk *walk, Region *region, TimestampTz before)
{
	Stored *old = store_next(walk->store, before);

	if (old == NULL)
		return NULL;
	region_absorb(region, old->session);
	if (((Applying *) walk->arg)->means.source)
		changes_offer_old(walk->changes, old);
	else
		region->olds = lappend(region->olds, old);
	return old;
}

static bool
reaches_next_run(const Walk *walk, const Region *region)
{
	return sorter_is_at_key(walk->sorter, walk->key) &&
		   walk->sorter->session.start - ((Applying *) walk->arg)->touching <
			   region->span.end;
}

static void
take_run(Walk *walk, Region *region)
{
	region_absorb(region, &walk->sorter->session);
	region->changed_until = Max(region->changed_until, walk->sorter->session.end);
	sorter_next(walk->sorter);
}

/* Take in the stored sessions and runs that overlap.  Were there any? */
static bool
extend_region(Walk *walk, Region *region)
{
	for (bool extended = false;; extended = true)
	{
		Stored *old = take_stored(walk, region, region->span.end);

		if (old != NULL)
		{
			region->complete = region->complete && store_load_totals(walk->store, old);
			if (region->complete)
				region->pieces = lappend(region->pieces, old->session);
		}
		else if (reaches_next_run(walk, region))
		{
			region->complete &= run_is_complete(walk->sorter);
			if (region->complete)
				region->pieces =
					lappend(region->pieces, session_copy(walk->stream->definition,
														 &walk->sorter->session));
			take_run(walk, region);
		}
		else
			return extended;
	}
}

/*
 * Add the region's instants one by one to the stored session that it begins with, if
 * any.  False if we meet something else; the region is then what is still to be done.
 */
static bool
append_to_region(Walk *walk, Region *region)
{
	Stepper *stepper = ((Applying *) walk->arg)->stepper;
	Sorter *runs = walk->sorter;
	Stored *old = take_stored(walk, region, runs->session.start + 1);
	Session session;

	region->complete = false;
	if (old != NULL && !store_load_totals(walk->store, old))
		return false;
	stepper_begin(stepper, old ? old->session : NULL);
	while (reaches_next_run(walk, region))
	{
		TimestampTz time = runs->session.start;
		Step step;

		do
		{
			if (!run_is_complete(runs))
				return false;
			stepper_gather(stepper, &runs->session);
			take_run(walk, region);
		} while (runs->session.start == time && sorter_is_at_key(runs, walk->key));
		if (take_stored(walk, region, region->span.end) != NULL ||
			(step = stepper_step(stepper, &session)) == STEP_REFUSED)
			return false;
		if (step == STEP_BEGAN)
		{
			changes_offer_new(walk->changes, &session);
			region->span.start = time;
		}
	}
	check_key_size(walk->stream->definition, walk->key);
	session = stepper_finish(stepper);
	changes_offer_new(walk->changes, &session);
	return true;
}

/*
 * The nearest bounds of partitions around a stretch of time.  A plan that has these as
 * constants leaves out the other partitions.  With parameters alone it would take long to
 * make, and TimescaleDB would examine every chunk again for each reread.
 */
static Run
bounds_around(Leaves leaves, TimestampTz from, TimestampTz until)
{
	Run bounds = {.start = DT_NOBEGIN, .end = DT_NOEND};

	for (int i = 0; i < leaves.count; i++)
	{
		if (leaves.items[i].from <= from)
			bounds.start = Max(bounds.start, leaves.items[i].from);
		if (leaves.items[i].until >= until)
			bounds.end = Min(bounds.end, leaves.items[i].until);
	}
	return bounds;
}

static PlannedStmt *
region_plan(Walk *walk, TimestampTz from, TimestampTz until)
{
	const Definition *definition = walk->stream->definition;
	Means *means = &((Applying *) walk->arg)->means;
	Run within = bounds_around(means->leaves, from, until);
	uint32 nulls = 0;
	MemoryContext caller;
	RegionPlan *entry;
	ListCell *cell;
	int level;

	for (int i = 0; i < definition->nkeys; i++)
		nulls = nulls << 1 | walk->key->isnull[definition->keys[i]];
	foreach (cell, walk->cache)
	{
		entry = lfirst(cell);
		if (entry->nulls == nulls && entry->within.start == within.start &&
			entry->within.end == within.end)
			return entry->plan;
	}

	caller = MemoryContextSwitchTo(walk->context);
	level = pin_index_plans();
	entry = palloc(sizeof(RegionPlan));
	entry->nulls = nulls;
	entry->within = within;
	entry->plan = plan_region(definition, walk->key, within, means->indexed);
	walk->cache = lappend(walk->cache, entry);
	AtEOXact_GUC(false, level);
	MemoryContextSwitchTo(caller);

	/* If bounds do not prune, as for some expressions, one plan had better serve all. */
	if (list_length(entry->plan->relationOids) > means->leaves.count / 2)
		means->leaves.count = 0;
	return entry->plan;
}

static int64
page_visits(void)
{
	return pgBufferUsage.shared_blks_hit + pgBufferUsage.shared_blks_read;
}

/*
 * Whether an index finds the rows of a looked-up key shows only in use.  The key's column
 * may have no index in its own table, thousands of rows there may share a value, and no
 * index leads to the events that join nothing.
 */
static bool
rereads_cost_too_much(Applying *state, const Definition *definition)
{
	if (state->page_visits <= FEW_PAGE_VISITS || !definition_looks_up_key(definition))
		return false;
	if (state->source_rows == 0)
		state->source_rows = source_estimate_rows(definition);
	return (double) state->page_visits * ROWS_PER_PAGE_VISIT > state->source_rows;
}

/* Is one more reread cheaper than a rebuild? */
static bool
may_reread(Walk *walk)
{
	Applying *state = walk->arg;

	if (state->means.indexed == 0 && state->scans == 0)
		state->means.indexed = source_indexed_by(walk->stream->definition);
	if (state->means.indexed == 0 ||
		rereads_cost_too_much(state, walk->stream->definition))
		state->scans++;
	return state->scans <= MAX_SCANS;
}

/*
 * Offer the sessions of the region's source rows.  In a capped view the last may now
 * reach into what follows; then the region grows, and we go on from its start.  Past the
 * runs, a session that starts as an old one did is that one, and so are all after it.
 */
static void
reread_region(Walk *walk, Region *region)
{
	const Definition *definition = walk->stream->definition;
	Applying *state = walk->arg;
	Sorter *reread = state->reread;
	TimestampTz from = region->span.start;
	bool again = true;

	region->complete = false;
	while (again && may_reread(walk))
	{
		int64 visits = page_visits();

		sorter_reset(reread);
		run_view(definition, region_plan(walk, from, region->span.end),
				 region_parameters(definition, walk->key, from, region->span.end), NULL,
				 sorter_put_row, reread);
		state->page_visits += page_visits() - visits;
		again = false;
		while (!again && sorter_next(reread))
		{
			from = reread->session.start;
			if (from >= region->changed_until &&
				changes_spare_from(walk->changes, from))
				return;
			check_key_size(definition, walk->key);
			region_absorb(region, &reread->session);
			again = extend_region(walk, region);
			if (!again)
				changes_offer_new(walk->changes, &reread->session);
		}
	}
}

static void
combine_region(Walk *walk, Region *region)
{
	const Definition *definition = walk->stream->definition;
	Combiner *combiner = ((Applying *) walk->arg)->means.combiner;
	Session sum = combiner ? combine_sessions(combiner, region->pieces,
											  region->span.start, region->span.end)
						   : *(Session *) linitial(region->pieces);
	ListCell *cell;

	check_key_size(definition, walk->key);
	foreach (cell, region->olds)
		changes_offer_old(walk->changes, lfirst(cell));

	/* It points into the old sessions, which are freed as it replaces them. */
	changes_offer_new(walk->changes, session_copy(definition, &sum));
}

static void
skip_region(KeyMap *skipped, const Session *key, Run span)
{
	MemoryContext caller = MemoryContextSwitchTo(skipped->context);
	Unapplied *entry = keymap_enter(skipped, key);

	entry->spans =
		lappend(entry->spans, memcpy(palloc(sizeof(Run)), &span, sizeof(Run)));
	MemoryContextSwitchTo(caller);
}

/* Did the event go uncounted?  An entry without spans is for a key that the view failed for. */
bool
was_skipped(const Stream *stream, const KeyMap *skipped, const Event *event)
{
	const Unapplied *entry = keymap_find(skipped, event->key);
	ListCell *cell;

	if (event->error != NULL || key_is_failing(stream, event->key))
		return true;
	foreach (cell, entry ? entry->spans : NIL)
		if (event->time >= ((Run *) lfirst(cell))->start &&
			event->time < ((Run *) lfirst(cell))->end)
			return true;
	return entry != NULL && entry->spans == NIL;
}

/* In a capped view, even combining may find that it needs the source after all. */
Means
means_without_source(const Definition *definition)
{
	return (Means){.combiner = definition_is_capped(definition)
								   ? NULL
								   : combiner_create(definition),
				   .skipped = keymap_create(definition, sizeof(Unapplied))};
}

/* Without the source, a region that needs it stays as it is. */
static void
apply_region(Walk *walk, Region *region)
{
	const Applying *state = walk->arg;
	const Means *means = &state->means;

	if (region->complete && state->stepper != NULL && append_to_region(walk, region))
		return;
	extend_region(walk, region);
	if (region->complete && (means->combiner || list_length(region->pieces) == 1))
		combine_region(walk, region);
	else if (means->source)
		reread_region(walk, region);
	else
		skip_region(means->skipped, walk->key, region->span);
}

/* A key that is being retried is one region, from its frontier on. */
static void
apply_key(Walk *walk)
{
	const Applying *state = walk->arg;
	const Session *run = &walk->sorter->session;

	for (bool first = true; sorter_is_at_key(walk->sorter, walk->key); first = false)
	{
		Region region = {.span = run_from_claim(run->start, run->end),
						 .changed_until = run->end,
						 .complete = run->end != DT_NOEND};

		if (run->end == DT_NOEND)
		{
			region.span.start = store_seek_frontier(walk->store, walk->key);
			walk_skip_key(walk);
		}
		else if (first || !store_is_past_key(walk->store))
			(state->touching ? store_seek_touching : store_seek)(walk->store, walk->key,
																 run->start);
		apply_region(walk, &region);
		changes_settle(walk->changes);
		MemoryContextReset(walk->scratch);
	}
}

/*
 * This ends the sorter.  With the source, the keys that are to be retried are too.
 * False if we gave up for want of an index; what was offered must then be undone.
 */
bool
apply_runs(Stream *stream, Changes *changes, Sorter *runs, Means means)
{
	const Definition *definition = stream->definition;
	Applying state = {.means = means,
					  .reread = sorter_begin(definition, NULL),
					  .touching = means.source && definition_cuts(definition)};
	ListCell *cell;

	if (means.combiner != NULL && definition_is_capped(definition))
		state.stepper = stepper_create(means.combiner);
	foreach (cell, means.source ? stream->holds->map->entries : NIL)
	{
		const Hold *hold = lfirst(cell);
		Session all = {DT_NOBEGIN, DT_NOEND, hold->entry.key->values,
					   hold->entry.key->isnull};

		if (hold->tried)
			sorter_put(runs, &all, NULL, NULL);
	}
	walk_keys(stream, changes, runs, apply_key, &state);
	sorter_end(state.reread);
	return state.scans <= MAX_SCANS;
}
