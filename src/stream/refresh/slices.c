/*
 * slices.c
 *	  Grouping queued events into runs.
 *
 * A run is a session of the queued events alone, with their totals if the view folds.
 * Runs need not be as long as they could be, since those that overlap are merged later,
 * together with the stored sessions.  So we take the events a slice at a time, which
 * bounds the memory, and compute the totals with the folds that queries use.
 *
 * Removed events have slices of their own, without totals.  In a capped view only single
 * instants can be added to a session, so there a run with totals has only one time.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_agg.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "core/run.h"
#include "fold/fold.h"
#include "fold/merge.h"
#include "stream/catalog/owner.h"
#include "stream/catalog/rowset.h"
#include "stream/refresh/bins.h"
#include "stream/refresh/query.h"
#include "stream/refresh/slices.h"

/* A small slice stays in the processor's cache; it grows if it cuts runs too short. */
#define FIRST_SLICE (32 * 1024)
#define LARGEST_SLICE (512 * 1024)
#define SHORTEST_MEAN_RUN 12

/* How a total is computed for a run. */
typedef struct Folder
{
	int column;
	Aggref *call; /* without FILTER */
	int nargs;
	int values[MAX_FOLD_ARGUMENTS]; /* its arguments' places in a BinnedEvent */
	Column arguments[MAX_FOLD_ARGUMENTS];
	Fold fold;
} Folder;

typedef struct Slice
{
	Runs *runs;
	Bins *bins;
	int capacity;
	int found;	   /* runs in those events */
	bool complete; /* are they to have totals? */
} Slice;

struct Runs
{
	const Definition *definition;
	List *inputs;
	List *arguments; /* those of the inputs that totals take */
	List *folders;
	Copies copies;
	Slice inserts;
	Slice others;
	Session *run;
	Sorter *sorter;
	bool rereads; /* is any run incomplete? */
};

/* The place of an expression in a list, to which it is added if need be. */
static int
find_or_add(List **list, Expr *expression)
{
	ListCell *cell;

	foreach (cell, *list)
		if (equal(lfirst(cell), expression))
			return foreach_current_index(cell);
	*list = lappend(*list, expression);
	return list_length(*list) - 1;
}

/* The aggregate without its FILTER, which instead makes the arguments NULL. */
static Aggref *
without_filter(const Aggref *original)
{
	Aggref *call = copyObject((Aggref *) original);
	Expr *filter = call->aggfilter;
	Expr *counted = (Expr *) makeBoolConst(true, false);
	Oid types[FUNC_MAX_ARGS];
	ListCell *cell;

	/* To count values, we need not copy them. */
	if (call->aggfnoid == F_COUNT_ANY)
		counted = only_when(make_is_not_null(aggregate_argument(call, 0)), counted);
	if (call->aggfnoid == F_COUNT_ANY || (call->aggstar && filter != NULL))
		call = make_aggregate(F_COUNT_ANY, list_make1(counted), NULL);
	call->aggfilter = NULL;
	foreach (cell, call->args)
		lfirst_node(TargetEntry, cell)->expr =
			only_when(filter, lfirst_node(TargetEntry, cell)->expr);

	/* In a query, the planner sees to this. */
	call->aggtranstype = resolve_aggregate_transtype(
		call->aggfnoid,
		GetSysCacheOid1(AGGFNOID, Anum_pg_aggregate_aggtranstype,
						ObjectIdGetDatum(call->aggfnoid)),
		types, get_aggregate_argtypes(call, types));
	return call;
}

static Folder *
folder_create(Runs *runs, const Total *total)
{
	Folder *folder = palloc0(sizeof(Folder));

	folder->column = total->column;
	folder->call = without_filter(total->call);
	folder->nargs = list_length(folder->call->args);
	column_allocate(&folder->arguments[0], BOOLOID);
	for (int i = 0; i < folder->nargs; i++)
	{
		Expr *argument = aggregate_argument(folder->call, i);

		folder->values[i] = find_or_add(&runs->arguments, argument);
		column_allocate(&folder->arguments[i], exprType((Node *) argument));
	}
	return folder;
}

/* Without arguments, a slice has no totals. */
static Slice
slice_create(Runs *runs, List *arguments, bool complete)
{
	TupleDesc values = CreateTemplateTupleDesc(list_length(arguments));
	int *places = palloc(values->natts * sizeof(int));

	for (int i = 0; i < values->natts; i++)
	{
		places[i] = find_or_add(&runs->inputs, list_nth(arguments, i));
		describe_column(values, i, "value", exprType(list_nth(arguments, i)),
						InvalidOid);
	}
	return (Slice){.runs = runs,
				   .bins = bins_create(describe_keys(runs->definition), values, places),
				   .capacity = FIRST_SLICE,
				   .complete = complete};
}

/* The combiner is NULL if the view has none. */
Runs *
runs_begin(const Definition *definition, const Combiner *combiner)
{
	static const Oid flag = BOOLOID;
	Runs *runs = palloc0(sizeof(Runs));
	ListCell *cell;

	runs->definition = definition;
	runs->inputs = screen_inputs(definition);
	foreach (cell, combiner ? combiner->totals : NIL)
		runs->folders = lappend(runs->folders, folder_create(runs, lfirst(cell)));
	copies_reset(&runs->copies);
	runs->inserts = slice_create(runs, runs->arguments, combiner != NULL);
	runs->others = slice_create(runs, NIL, false);
	runs->run = session_blank(definition);
	runs->sorter = sorter_begin(definition, describe_row(NULL, 1, &flag));
	return runs;
}

/* What to give screen_begin(). */
List *
runs_inputs(const Runs *runs)
{
	return runs->inputs;
}

/* Give a fold a batch of these events, less those without a value.  How many was that? */
static int
fold_batch(Runs *runs, Folder *folder, const TimedItem *events, int count)
{
	int taken = 0;
	int rows = 0;

	if (runs->copies.bytes > 0)
		copies_reset(&runs->copies);
	for (int i = 0; i < folder->nargs; i++)
		column_clear(&folder->arguments[i]);
	if (folder->nargs == 0)
		rows = taken = Min(count, BATCH_ROWS);
	for (; taken < count && rows < BATCH_ROWS && runs->copies.bytes < COPIES_BYTES;
		 taken++)
	{
		const NullableDatum *values =
			((const BinnedEvent *) events[taken].item)->values;

		if (values[folder->values[0]].isnull)
			continue;
		for (int i = 0; i < folder->nargs; i++)
			column_store(&folder->arguments[i], rows, values[folder->values[i]],
						 &runs->copies);
		rows++;
	}
	if (rows > 0)
		folder->fold.methods->add(&folder->fold, folder->arguments, rows);
	return taken;
}

/* Its range is left NULL, as that would only take room in the sorter. */
static void
put_run(Slice *slice, const TimedItem *events, int count, TimestampTz end)
{
	Runs *runs = slice->runs;
	Session *run = runs->run;
	ListCell *cell;

	foreach (cell, runs->folders)
	{
		Folder *folder = lfirst(cell);
		NullableDatum total = FOLD_NULL;

		if (slice->complete)
		{
			for (int done = 0; done < count;)
				done += fold_batch(runs, folder, events + done, count - done);
			total = folder->fold.methods->finish(&folder->fold);
			folder->fold.state = (FoldState){0};
		}
		run->values[folder->column] = total.value;
		run->isnull[folder->column] = total.isnull;
	}
	run->start = events->time;
	run->end = end;
	sorter_put(runs->sorter, run, &(Datum){BoolGetDatum(!slice->complete)},
			   &(bool){false});
	runs->rereads |= !slice->complete;
	slice->found++;
}

/* The current context is reset after each run. */
static void
put_runs(Slice *slice, const Bin *bin, bool instants)
{
	session_set_key(slice->runs->definition, slice->runs->run, bin->key, bin->key_null);
	for (int first = 0, next = 0; first < bin->count; first = next)
	{
		Run run = EMPTY_RUN;

		for (; next < bin->count; next++)
		{
			const BinnedEvent *event = bin->events[next].item;

			if (next == first)
				run = run_from_claim(event->time, event->end);
			else if ((instants && event->time != run.start) ||
					 !run_absorb_claim(&run, event->time, event->end))
				break;
		}
		put_run(slice, bin->events + first, next - first, run.end);
		MemoryContextReset(CurrentMemoryContext);
		CHECK_FOR_INTERRUPTS();
	}
}

/* The folds begin anew for each slice, as an error leaves them in any state. */
static void
fold_slice(void *arg)
{
	Slice *slice = arg;
	bool instants = slice->complete && definition_is_capped(slice->runs->definition);
	MemoryContext caller = MemoryContextSwitchTo(slice->bins->context);
	EState *estate = CreateExecutorState();
	ListCell *cell;

	MemoryContextSwitchTo(estate->es_query_cxt);
	foreach (cell, slice->complete ? slice->runs->folders : NIL)
	{
		Folder *folder = lfirst(cell);

		folder->fold = (Fold){.methods = fold_methods_for((Expr *) folder->call),
							  .call = folder->call};
		if (folder->fold.methods->begin != NULL)
			folder->fold.methods->begin(&folder->fold, estate);
	}
	MemoryContextSwitchTo(GetPerTupleMemoryContext(estate));
	for (int i = 0; i < slice->bins->nbins; i++)
		put_runs(slice, &slice->bins->bins[i], instants);
	MemoryContextSwitchTo(caller);
	FreeExecutorState(estate);
	if (!instants && slice->found * SHORTEST_MEAN_RUN > slice->capacity)
		slice->capacity = Min(2 * slice->capacity, LARGEST_SLICE);
}

/*
 * A sum may overflow, even on rows that have since been deleted.  Then the slice's
 * sessions are all reread, which also makes harmless the runs that came before the
 * error.
 */
static void
group_slice(Slice *slice)
{
	if (slice->bins->count == 0)
		return;
	bins_sort(slice->bins);
	slice->found = 0;
	if (attempt_view(fold_slice, slice) != NULL)
		fold_slice(&(Slice){.runs = slice->runs, .bins = slice->bins});
	bins_clear(slice->bins);
}

/* The event must not have an error. */
void
runs_put(Runs *runs, const Event *event)
{
	Slice *slice = event->tag.change == CHANGE_INSERT ? &runs->inserts : &runs->others;
	Run claim = event_claim(runs->definition, event);

	bins_put(slice->bins, claim.start, claim.end, INPUT_KEYS, event->inputs,
			 event->isnull);
	if (slice->bins->count == slice->capacity ||
		bins_size(slice->bins) > (Size) work_mem * 1024)
		group_slice(slice);
}

/* The runs, to which the caller may add.  Says whether any is incomplete. */
Sorter *
runs_end(Runs *runs, bool *rereads)
{
	group_slice(&runs->inserts);
	group_slice(&runs->others);
	*rereads = runs->rereads;
	return runs->sorter;
}
