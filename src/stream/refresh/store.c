/*
 * store.c
 *	  Reading a key's stored sessions, in time order.
 *
 * Sessions that fail HAVING are in a table of their own, and we merge the two scans.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "stream/compat.h"
#include "stream/refresh/holds.h"
#include "stream/refresh/part_scan.h"
#include "stream/refresh/store.h"
#include "stream/refresh/totals.h"

const char *const status_names[NUM_STATUSES] = {"open", "closed", "final"};
const char *const change_names[NUM_FEED_CHANGES] = {"",		  "opened",	 "updated",
													"closed", "revised", "retracted"};

struct Store
{
	const Stream *stream;
	MemoryContext context;
	Snapshot snapshot;
	PartScan sessions;
	PartScan hidden;
	PartScan reopened;
	PartScan totals;
	TotalsFormat *format; /* NULL if the view needs no working totals */
	Session *wide;		  /* NULL in the columns that the tables lack */
	ScanKeyData keys[MAX_KEYS + 1];
	Session *key;	/* what the scan keys point into */
	PartScan *next; /* the one with the key's next session, after look_ahead() */
};

static bool
text_is(Datum value, bool isnull, const char *word)
{
	text *name = isnull ? NULL : DatumGetTextPP(value);

	return name != NULL && VARSIZE_ANY_EXHDR(name) == strlen(word) &&
		   memcmp(VARDATA_ANY(name), word, VARSIZE_ANY_EXHDR(name)) == 0;
}

Status
status_from_text(Datum value, bool isnull)
{
	for (Status status = 0; status < NUM_STATUSES; status++)
		if (text_is(value, isnull, status_names[status]))
			return status;
	ereport(
		ERROR, errcode(ERRCODE_DATA_CORRUPTED),
		errmsg("a stream holds a session whose status is not open, closed or final"));
	pg_unreachable();
}

/* Of a row whose columns are as in link_columns(). */
static Status
status_of_row(const Definition *definition, const Datum *values, const bool *isnull)
{
	int column = definition->shown->natts + 1;

	return status_from_text(values[column], isnull[column]);
}

void
stored_free(Stored *stored)
{
	if (stored->reported != NULL && stored->reported != stored->session)
		pfree(stored->reported);
	pfree(stored->session);
	pfree(stored);
}

/*
 * The store allocates in the current context, and must be closed in the subtransaction
 * that opened it.  In a refresh it sees what has been written until now.
 */
Store *
store_open(const Stream *stream)
{
	Store *store = palloc0(sizeof(Store));
	int nkeys = stream->definition->nkeys;

	store->stream = stream;
	store->context = CurrentMemoryContext;
	store->snapshot = RegisterSnapshot(stream->changing ? GetTransactionSnapshot()
														: GetActiveSnapshot());
	store->wide = session_blank(stream->definition);
	part_scan_open(&store->sessions, stream, PART_SESSIONS, store->snapshot);
	part_scan_open(&store->hidden, stream, PART_HIDDEN, store->snapshot);
	part_scan_open(&store->reopened, stream, PART_REOPENED, store->snapshot);
	part_scan_open(&store->totals, stream, PART_TOTALS, store->snapshot);
	if (stream->definition->folds)
		store->format = totals_format(stream->definition);

	for (int i = 0; i < nkeys; i++)
	{
		Relation index = store->sessions.index;
		Oid equals = get_opfamily_member(index->rd_opfamily[i], index->rd_opcintype[i],
										 index->rd_opcintype[i], BTEqualStrategyNumber);

		ScanKeyEntryInitialize(&store->keys[i], 0, i + 1, BTEqualStrategyNumber,
							   InvalidOid, index->rd_indcollation[i],
							   get_opcode(equals), 0);
	}
	ScanKeyInit(&store->keys[nkeys], nkeys + 1, BTGreaterStrategyNumber,
				F_TIMESTAMPTZ_GT, 0);
	return store;
}

/* Have the scan keys select this session's key. */
static void
set_key(Store *store, const Session *key)
{
	const Definition *definition = store->stream->definition;

	if (store->key != NULL)
		pfree(store->key);
	store->key = session_copy(definition, key);
	for (int i = 0; i < definition->nkeys; i++)
	{
		int column = definition->keys[i];

		store->keys[i].sk_argument = store->key->values[column];
		store->keys[i].sk_flags =
			store->key->isnull[column] ? SK_ISNULL | SK_SEARCHNULL : 0;
	}
}

/* Go to the first session that has this one's key, and ends after the given time. */
void
store_seek(Store *store, const Session *key, TimestampTz after)
{
	int nkeys = store->stream->definition->nkeys;
	MemoryContext caller = MemoryContextSwitchTo(store->context);

	set_key(store, key);
	store->keys[nkeys].sk_argument = TimestampTzGetDatum(after);
	part_scan_seek(&store->sessions, store->keys, nkeys + 1);
	part_scan_seek(&store->hidden, store->keys, nkeys + 1);
	MemoryContextSwitchTo(caller);
}

static bool
peek(Store *store, PartScan *scan)
{
	if (scan->ahead.values == NULL && !scan->exhausted)
	{
		MemoryContext caller = MemoryContextSwitchTo(store->context);

		scan->exhausted = !part_scan_next(scan, ForwardScanDirection);
		if (!scan->exhausted)
			scan->ahead = session_from_values(store->stream->definition, scan->values,
											  scan->isnull);
		MemoryContextSwitchTo(caller);
	}
	return !scan->exhausted;
}

/* Is there another session of the key? */
static bool
look_ahead(Store *store)
{
	store->next = peek(store, &store->sessions) ? &store->sessions : NULL;
	if (peek(store, &store->hidden) &&
		(store->next == NULL || store->hidden.ahead.end < store->next->ahead.end))
		store->next = &store->hidden;
	return store->next != NULL;
}

static bool
may_have_lost_rows(const Stream *stream, const Session *session)
{
	const Erased *erased = stream->erased ? keymap_find(stream->erased, session) : NULL;

	return session->start < stream->state.pruned ||
		   (erased != NULL && session->start <= erased->time);
}

static bool
stays_final(const Store *store)
{
	const Stream *stream = store->stream;
	const Session *ahead = &store->next->ahead;

	return status_of_row(stream->definition, ahead->values, ahead->isnull) ==
			   STATUS_FINAL &&
		   (ahead->end <= stream->thaw || may_have_lost_rows(stream, ahead));
}

/* Like store_seek(), but stop at a session that ends just then, unless it is final. */
void
store_seek_touching(Store *store, const Session *key, TimestampTz time)
{
	store_seek(store, key, time - 1);
	if (look_ahead(store) && stays_final(store))
		store->next->ahead.values = NULL;
}

static TimestampTz
horizon_of(const Store *store, const Session *key)
{
	const Hold *hold = hold_find(store->stream, key);

	return hold ? hold->horizon : store->stream->state.marks.horizon;
}

/* Every session of the key that ends by "frontier" is final. */
static TimestampTz
seek_frontier_after(Store *store, const Session *key, TimestampTz frontier)
{
	store_seek(store, key, frontier);
	while (look_ahead(store) && stays_final(store))
	{
		frontier = store->next->ahead.end;
		store->next->ahead.values = NULL;
	}
	return store->next ? Min(frontier, store->next->ahead.start) : frontier;
}

/*
 * Go to the key's first session that is not final, and return its frontier.  That is
 * the horizon, or the start of a session that spans it.  But if pruning has made later
 * sessions final, it is the end of the last of those.
 */
TimestampTz
store_seek_frontier(Store *store, const Session *key)
{
	return seek_frontier_after(store, key, horizon_of(store, key));
}

/* The end of the last final session that these scan keys select, or -infinity. */
static TimestampTz
last_final_end(Store *store, PartScan *scan, ScanKey keys)
{
	const Definition *definition = store->stream->definition;

	part_scan_seek(scan, keys, definition->nkeys + 1);
	while (scan->index != NULL && part_scan_next(scan, BackwardScanDirection))
		if (status_of_row(definition, scan->values, scan->isnull) == STATUS_FINAL)
			return session_from_values(definition, scan->values, scan->isnull).end;
	return DT_NOBEGIN;
}

/*
 * The same, but by searching back from a time near the frontier.  Without allowed_lateness
 * there is no horizon, and the search forward passes all that was ever pruned.
 */
void
store_seek_frontier_near(Store *store, const Session *key, TimestampTz time)
{
	int nkeys = store->stream->definition->nkeys;
	TimestampTz frontier = horizon_of(store, key);
	MemoryContext caller = MemoryContextSwitchTo(store->context);
	ScanKeyData keys[MAX_KEYS + 1];
	TimestampTz shown;
	TimestampTz hidden;

	set_key(store, key);
	memcpy(keys, store->keys, nkeys * sizeof(ScanKeyData));
	ScanKeyInit(&keys[nkeys], nkeys + 1, BTLessEqualStrategyNumber, F_TIMESTAMPTZ_LE,
				TimestampTzGetDatum(time));
	shown = last_final_end(store, &store->sessions, keys);
	hidden = last_final_end(store, &store->hidden, keys);
	MemoryContextSwitchTo(caller);
	(void) seek_frontier_after(store, key, Max(frontier, Max(shown, hidden)));
}

/* Is a time before the key's frontier?  A key's final sessions are its first. */
bool
store_is_late(Store *store, const Session *key, TimestampTz time)
{
	TimestampTz horizon;

	if (time >= latest_frontier(store->stream))
		return false;
	horizon = horizon_of(store, key);
	store_seek(store, key, Max(time, horizon));
	if (!look_ahead(store))
		return time < horizon;
	return stays_final(store) || time < Min(horizon, store->next->ahead.start);
}

/* Copy a row that begins with the view's columns. */
static Session *
copy_row(Store *store, Datum *values, bool *isnull)
{
	const Definition *definition = store->stream->definition;
	Session *wide = store->wide;

	memcpy(wide->values, values, definition->shown->natts * sizeof(Datum));
	memcpy(wide->isnull, isnull, definition->shown->natts);
	*wide = session_from_values(definition, wide->values, wide->isnull);
	return session_copy(definition, wide);
}

static void
find_last_report(Store *store, Stored *stored)
{
	PartScan *scan = &store->reopened;
	int owed = store->stream->definition->shown->natts + 1;

	if (stored->status != STATUS_OPEN)
		stored->reported = stored->session;
	else if (part_scan_id(scan, stored->id))
	{
		stored->reported = copy_row(store, scan->values, scan->isnull);
		for (FeedChange change = FEED_CLOSED; change <= FEED_REVISED; change++)
			if (text_is(scan->values[owed], scan->isnull[owed], change_names[change]))
				stored->owed = change;
	}
}

/*
 * Copy a row of the sessions table or the hidden one, with its columns as link_columns()
 * has them.  The caller frees it with stored_free().
 */
Stored *
store_row(Store *store, Part part, Datum *values, bool *isnull)
{
	MemoryContext caller = MemoryContextSwitchTo(store->context);
	Stored *stored = palloc0(sizeof(Stored));
	int count = store->stream->definition->shown->natts;

	stored->session = copy_row(store, values, isnull);
	stored->id = DatumGetInt64(values[count]);
	stored->status = status_of_row(store->stream->definition, values, isnull);
	stored->hidden = part == PART_HIDDEN;
	if (!stored->hidden)
		find_last_report(store, stored);
	MemoryContextSwitchTo(caller);
	return stored;
}

/* Take the key's next session, if it starts before this time. */
Stored *
store_next(Store *store, TimestampTz before)
{
	CHECK_FOR_INTERRUPTS();
	if (!look_ahead(store) || store->next->ahead.start >= before)
		return NULL;
	store->next->ahead.values = NULL;
	return store_row(store, store->next->part, store->next->values,
					 store->next->isnull);
}

/* Give a session its working totals, in the current context.  False if it has none. */
bool
store_load_totals(Store *store, Stored *stored)
{
	PartScan *scan = &store->totals;
	MemoryContext caller;
	bool found;

	if (store->format == NULL)
		return true;
	caller = MemoryContextSwitchTo(store->context);
	found = stored->status == STATUS_OPEN && part_scan_id(scan, stored->id) &&
			!scan->isnull[1];
	MemoryContextSwitchTo(caller);
	return found && totals_unpack(store->format, DatumGetByteaPP(scan->values[1]),
								  stored->session);
}

/* Has store_next() found that the key has no more sessions at all? */
bool
store_is_past_key(const Store *store)
{
	return store->sessions.exhausted && store->hidden.exhausted;
}

void
store_close(Store *store)
{
	part_scan_close(&store->sessions);
	part_scan_close(&store->hidden);
	part_scan_close(&store->reopened);
	part_scan_close(&store->totals);
	UnregisterSnapshot(store->snapshot);
}
