/*
 * apply.c
 *	  Finding the sessions that a refresh must change.
 *
 * README.md says what a region is, and when it is folded or reread.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "core/run.h"
#include "stream/apply.h"
#include "stream/fold.h"
#include "stream/queries.h"
#include "stream/source.h"

/* A plan of query_region(), for keys that are NULL in these places. */
typedef struct RegionPlan
{
	uint64 nulls;
	SPIPlanPtr plan;
} RegionPlan;

typedef struct Applying
{
	const Definition *definition;
	Changes *changes;
	Store *store;
	MemoryContext context; /* outlasts a region */
	Rows *runs;			   /* from query_queued_runs() */
	Session run;		   /* the next of them; no values after the last */
	Folder *folder;		   /* NULL if the view does not fold */
	List *plans;
	Rows *reread;
} Applying;

typedef struct Region
{
	const Session *key;
	Run span;
	bool folds;
	List *pieces; /* its stored sessions and queued runs, while it folds */
} Region;

static MemoryContext
create_scratch(void)
{
	return AllocSetContextCreate(CurrentMemoryContext, "stream sessions",
								 ALLOCSET_DEFAULT_SIZES);
}

static void
next_run(Applying *state)
{
	state->run.values = NULL;
	if (rows_next(state->runs))
		state->run = session_from_values(state->definition, state->runs->values,
										 state->runs->isnull);
}

static bool
region_absorb(Region *region, const Session *session)
{
	Run claim = run_from_claim(session->start, session->end);

	return run_absorb(&region->span, &claim);
}

/* Take in the stored sessions and queued runs that overlap.  Were there any? */
static bool
extend_region(Applying *state, Region *region)
{
	const Definition *definition = state->definition;

	for (bool extended = false;; extended = true)
	{
		Stored *old = store_next(state->store, region->span.end);

		if (old != NULL)
		{
			region_absorb(region, old->session);
			if (region->folds)
				region->pieces = lappend(region->pieces, old->session);
			changes_offer_old(state->changes, old);
		}
		else if (state->run.values != NULL &&
				 store_has_key(state->store, &state->run) &&
				 region_absorb(region, &state->run))
		{
			region->folds &= !DatumGetBool(state->runs->values[definition->row->natts]);
			if (region->folds)
				region->pieces =
					lappend(region->pieces, session_copy(definition, &state->run));
			next_run(state);
		}
		else
			return extended;
	}
}

static ParamListInfo
region_parameters(const Definition *definition, const Session *key, TimestampTz from,
				  TimestampTz until)
{
	ParamListInfo list = makeParamList(definition->nkeys + 2);

	list->params[0] =
		(ParamExternData){TimestampTzGetDatum(from), false, 0, TIMESTAMPTZOID};
	list->params[1] =
		(ParamExternData){TimestampTzGetDatum(until), false, 0, TIMESTAMPTZOID};
	for (int i = 0; i < definition->nkeys; i++)
	{
		int column = definition->keys[i];

		list->params[i + 2] =
			(ParamExternData){key->values[column], key->isnull[column], 0,
							  TupleDescAttr(definition->row, column)->atttypid};
	}
	return list;
}

static SPIPlanPtr
region_plan(Applying *state, const Session *key, ParamListInfo parameters)
{
	Oid types[MAX_KEYS + 2];
	uint64 nulls = 0;
	MemoryContext caller;
	RegionPlan *entry;
	ListCell *cell;

	for (int i = 0; i < parameters->numParams; i++)
	{
		types[i] = parameters->params[i].ptype;
		nulls = nulls << 1 | parameters->params[i].isnull;
	}
	foreach (cell, state->plans)
		if (((RegionPlan *) lfirst(cell))->nulls == nulls)
			return ((RegionPlan *) lfirst(cell))->plan;

	caller = MemoryContextSwitchTo(state->context);
	entry = palloc(sizeof(RegionPlan));
	entry->nulls = nulls;
	entry->plan =
		SPI_prepare_cursor(query_region(state->definition, key->isnull),
						   parameters->numParams, types, CURSOR_OPT_GENERIC_PLAN);
	state->plans = lappend(state->plans, entry);
	MemoryContextSwitchTo(caller);
	return entry->plan;
}

/*
 * Offer the sessions of the region's source rows.  Under a max_length, the last may
 * now reach into what follows; then the region grows, and we go on from its start.
 */
static void
reread_region(Applying *state, Region *region)
{
	const Definition *definition = state->definition;
	TimestampTz from = region->span.start;
	bool again = true;

	while (again)
	{
		ParamListInfo parameters =
			region_parameters(definition, region->key, from, region->span.end);

		rows_read_plan(state->reread, region_plan(state, region->key, parameters),
					   parameters);
		again = false;
		while (!again && rows_next(state->reread))
		{
			Session session = session_from_values(definition, state->reread->values,
												  state->reread->isnull);

			region_absorb(region, &session);
			from = session.start;
			again = extend_region(state, region);
			if (!again)
				changes_offer_new(state->changes, &session);
		}
		rows_clear(state->reread);
	}
}

static void
apply_region(Applying *state)
{
	Region region = {.key = session_copy(state->definition, &state->run),
					 .span = run_from_claim(state->run.start, state->run.end),
					 .folds = state->folder != NULL};

	store_seek(state->store, region.key, region.span.start);
	extend_region(state, &region);
	if (region.folds)
	{
		Session sum = fold_sessions(state->folder, region.pieces, region.span.start,
									region.span.end);

		/* It points into the old sessions, which are freed as it replaces them. */
		changes_offer_new(state->changes, session_copy(state->definition, &sum));
	}
	else
		reread_region(state, &region);
	changes_settle(state->changes);
}

/*
 * Like read_with_frontiers(), but false after a data exception.  A sum may overflow
 * on rows that have since been deleted, and those must not block the queue forever.
 */
static bool
try_to_read(const Stream *stream, Rows *rows, const char *query)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	volatile bool succeeded = true;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		read_with_frontiers(stream, rows, query);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
		CurrentResourceOwner = owner;
		if (ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_DATA_EXCEPTION)
			ReThrowError(error);
		succeeded = false;
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	return succeeded;
}

static void
apply_runs(const Stream *stream, Rows *runs, Changes *changes)
{
	const Definition *definition = stream->definition;
	Applying state = {.definition = definition,
					  .changes = changes,
					  .store = store_open(stream),
					  .context = CurrentMemoryContext,
					  .runs = runs,
					  .folder = definition->folds ? folder_create(definition) : NULL,
					  .reread = rows_create(definition->row)};
	MemoryContext scratch = create_scratch();
	int level = sql_prefer_indexes();

	MemoryContextSwitchTo(scratch);
	next_run(&state);
	while (state.run.values != NULL)
	{
		apply_region(&state);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(state.context);

	AtEOXact_GUC(false, level);
	rows_end(state.reread);
	store_close(state.store);
}

/* Change the sessions that queued events touch.  False if only a rebuild will do. */
bool
apply_queue(const Stream *stream, const Backlog *backlog, Changes *changes)
{
	static const Oid deletes = BOOLOID;
	const Definition *definition = stream->definition;
	bool readable = true;
	char *query;
	Rows *runs;

	/* Without an index, each region would cost as much as all of them together. */
	if ((backlog->deletes || !definition->folds) && !source_is_indexed(definition))
		return false;

	runs = rows_create(describe_row(definition->row, 1, &deletes));
	query = query_queued_runs(stream, backlog->earliest < stream->marks.horizon);
	if (backlog->deletes)
		readable = try_to_read(stream, runs, query);
	else
		read_with_frontiers(stream, runs, query);
	if (readable)
		apply_runs(stream, runs, changes);
	rows_end(runs);
	return readable;
}

/* Offer the key's stored sessions that start before this one ends. */
static void
offer_stored(Store *store, Changes *changes, TimestampTz start, TimestampTz end)
{
	Stored *old;

	while ((old = store_next(store, end)) != NULL)
	{
		changes_offer_old(changes, old);
		if (old->session->end <= start)
			changes_settle(changes);
	}
}

/* Rebuild: compare every session that is not final with the view. */
void
apply_source(const Stream *stream, Changes *changes)
{
	const Definition *definition = stream->definition;
	Rows *rows = rows_create(definition->row);
	MemoryContext caller;
	Store *store;
	bool first = true;

	read_with_frontiers(stream, rows, query_all_sessions(stream));
	store = store_open(stream);
	caller = MemoryContextSwitchTo(create_scratch());
	for (; rows_next(rows); first = false)
	{
		Session session = {DT_NOEND, DT_NOEND, rows->values, rows->isnull};

		if (first || !store_has_key(store, &session))
			store_seek(store, &session, stream->marks.horizon);
		if (rows->isnull[definition->session])
		{
			offer_stored(store, changes, DT_NOEND, DT_NOEND);
			changes_settle(changes);
		}
		else
		{
			session = session_from_values(definition, rows->values, rows->isnull);
			offer_stored(store, changes, session.start, session.end);
			changes_offer_new(changes, &session);
		}
		MemoryContextReset(CurrentMemoryContext);
	}
	MemoryContextSwitchTo(caller);
	store_close(store);
	rows_end(rows);
}

/* Close and finalize the sessions that the marks pass on their way to these. */
void
apply_marks(const Stream *stream, Marks marks, Changes *changes)
{
	const Definition *definition = stream->definition;
	TupleDesc columns = CreateTemplateTupleDesc(definition->row->natts + 1);
	int level = sql_prefer_indexes();
	Store *store = store_open(stream);
	Rows *rows;

	describe_column(columns, 0, "session_id", INT8OID, InvalidOid);
	for (int i = 0; i < definition->row->natts; i++)
		TupleDescCopyEntry(columns, stored_column(i), definition->row, i + 1);
	rows = rows_create(columns);
	rows_read(rows, query_due_sessions(stream, marks));
	AtEOXact_GUC(false, level);

	while (rows_next(rows))
	{
		Stored *old = store_row(store, rows->values, rows->isnull);

		changes_offer_old(changes, old);
		changes_offer_new(changes, old->session);
		changes_settle(changes);
	}
	rows_end(rows);
	store_close(store);
}
