/*
 * store.c
 *	  Reading a key's stored sessions, in time order.
 *
 * We scan the index on the keys and the session's end ourselves: a query for each
 * key would cost ten times as much, and a join cannot use an index for NULL keys.
 * Sessions that fail HAVING are in a table of their own, and we merge the two scans.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "stream/catalog/parts.h"
#include "stream/catalog/sql.h"
#include "stream/compat.h"
#include "stream/refresh/holds.h"
#include "stream/refresh/store.h"
#include "stream/refresh/totals.h"

const char *const status_names[NUM_STATUSES] = {"open", "closed", "final"};
const char *const change_names[NUM_FEED_CHANGES] = {"",		  "opened",	 "updated",
													"closed", "revised", "retracted"};

typedef struct Lookup
{
	Part part;
	Relation index; /* NULL if the table is empty, and so not looked at */
	IndexScanDesc scan;
	TupleTableSlot *row;
	List *columns; /* as in link_columns() */
	Datum *values; /* of those columns, in the row that was found */
	bool *isnull;

	/* for the sessions of a key */
	Session ahead; /* the row that the scan stands on, if it has values */
	bool exhausted;
} Lookup;

struct Store
{
	const Stream *stream;
	MemoryContext context;
	Snapshot snapshot;
	int level; /* of the subtransaction that owns its pins */
	Lookup sessions;
	Lookup hidden;
	Lookup reopened;
	Lookup totals;
	TotalsFormat *format; /* NULL if the view needs no working totals */
	Session *wide;		  /* NULL in the columns that the tables lack */
	ScanKeyData keys[MAX_KEYS + 1];
	Session *key; /* what the scan keys point into */
	Lookup *next; /* the one with the key's next session, after look_ahead() */
};

/* The store that session_stream_is_late() consults. */
static Store *judge;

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

void
stored_free(Stored *stored)
{
	if (stored->reported != NULL && stored->reported != stored->session)
		pfree(stored->reported);
	pfree(stored->session);
	pfree(stored);
}

/* Is this a whole btree on just these columns, in the order that their types give? */
static bool
index_has_columns(Relation table, Relation index, List *columns)
{
	ListCell *cell;

	if (index->rd_rel->relam != BTREE_AM_OID || !index->rd_index->indisvalid ||
		IndexRelationGetNumberOfKeyAttributes(index) != list_length(columns) ||
		RelationGetIndexPredicate(index) != NIL)
		return false;

	foreach (cell, columns)
	{
		int i = foreach_current_index(cell);
		int number = lfirst_int(cell);
		Form_pg_attribute column =
			number ? TupleDescAttr(RelationGetDescr(table), number - 1) : NULL;
		Oid type = column ? column->atttypid : TIMESTAMPTZOID;

		if (index->rd_index->indkey.values[i] != number ||
			index->rd_indoption[i] != 0 ||
			index->rd_indcollation[i] != (column ? column->attcollation : InvalidOid) ||
			index->rd_opfamily[i] !=
				lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf)
			return false;
	}
	return true;
}

/* Is the index's expression, if it has one, the end of the session? */
static bool
index_has_session_end(Relation index, const Link *link, Part part)
{
	List *expressions = RelationGetIndexExpressions(index);
	FuncExpr *call = expressions ? linitial(expressions) : NULL;

	return call == NULL || (IsA(call, FuncExpr) && call->funcid == F_UPPER_ANYRANGE &&
							IsA(linitial(call->args), Var) &&
							linitial_node(Var, call->args)->varattno ==
								llast_int(link_grouping(link, part)));
}

static void __attribute__((noreturn))
report_lost_index(const Stream *stream, Part part, bool by_key)
{
	const Link *link = stream->link;

	report_broken(link,
				  psprintf("Table \"%s\" has lost an index.",
						   RelationGetRelationName(stream->tables[part])),
				  by_key ? psprintf("Run %s.", sessions_index_statement(link, part))
						 : psprintf("Run ALTER TABLE %s ADD PRIMARY KEY (%s).",
									link_part(link, part), link_own(link, part, 0)));
}

/* Each of these parts has an id and one more column of its own, which we read in C. */
static void
check_own_columns(const Stream *stream, Part part)
{
	const Link *link = stream->link;

	if (get_atttype(link->parts[part], linitial_int(link->own[part])) != INT8OID ||
		get_atttype(link->parts[part], lsecond_int(link->own[part])) !=
			(part == PART_TOTALS ? BYTEAOID : TEXTOID))
		report_broken(link, "Its link has been altered.",
					  "Drop the stream and create it again.");
}

/* Sessions are found by key and end, for which column 0 stands, and the rest by id. */
static void
lookup_open(Store *store, Lookup *lookup, Part part)
{
	const Link *link = store->stream->link;
	Relation table = store->stream->tables[part];
	bool by_key = part == PART_SESSIONS || part == PART_HIDDEN;
	List *keys = by_key ? lappend_int(list_delete_last(link_grouping(link, part)), 0)
						: list_make1_int(linitial_int(link->own[part]));
	ListCell *cell;

	*lookup = (Lookup){.part = part, .exhausted = true};
	if (part != PART_SESSIONS && RelationGetNumberOfBlocks(table) == 0)
		return;
	check_own_columns(store->stream, part);
	lookup->columns = list_concat_copy(part == PART_TOTALS ? NIL : link->mirrors[part],
									   link->own[part]);
	lookup->values = palloc(list_length(lookup->columns) * sizeof(Datum));
	lookup->isnull = palloc(list_length(lookup->columns));
	foreach (cell, RelationGetIndexList(table))
	{
		lookup->index = index_open(lfirst_oid(cell), AccessShareLock);
		if (index_has_columns(table, lookup->index, keys) &&
			index_has_session_end(lookup->index, link, part))
		{
			lookup->row = table_slot_create(table, NULL);
			lookup->scan = begin_index_scan(table, lookup->index, store->snapshot,
											list_length(keys));
			return;
		}
		index_close(lookup->index, AccessShareLock);
	}
	report_lost_index(store->stream, part, by_key);
}

static bool
lookup_next(Lookup *lookup)
{
	ListCell *cell;

	if (!index_getnext_slot(lookup->scan, ForwardScanDirection, lookup->row))
		return false;
	foreach (cell, lookup->columns)
		lookup->values[foreach_current_index(cell)] =
			slot_getattr(lookup->row, lfirst_int(cell),
						 &lookup->isnull[foreach_current_index(cell)]);
	return true;
}

static bool
lookup_id(Lookup *lookup, int64 id)
{
	ScanKeyData key;

	if (lookup->index == NULL)
		return false;
	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(id));
	index_rescan(lookup->scan, &key, 1, NULL, 0);
	return lookup_next(lookup);
}

static void
lookup_close(Lookup *lookup)
{
	if (lookup->index == NULL)
		return;
	ExecDropSingleTupleTableSlot(lookup->row);
	index_endscan(lookup->scan);
	index_close(lookup->index, NoLock);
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
	store->level = GetCurrentTransactionNestLevel();
	store->snapshot = RegisterSnapshot(stream->changing ? GetTransactionSnapshot()
														: GetActiveSnapshot());
	store->wide = session_blank(stream->definition);
	lookup_open(store, &store->sessions, PART_SESSIONS);
	lookup_open(store, &store->hidden, PART_HIDDEN);
	lookup_open(store, &store->reopened, PART_REOPENED);
	lookup_open(store, &store->totals, PART_TOTALS);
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

static void
lookup_seek(Lookup *lookup, ScanKey keys, int count)
{
	if (lookup->index == NULL)
		return;
	index_rescan(lookup->scan, keys, count, NULL, 0);
	lookup->ahead.values = NULL;
	lookup->exhausted = false;
}

/* Go to the first session that has this one's key, and ends after the given time. */
void
store_seek(Store *store, const Session *key, TimestampTz after)
{
	const Definition *definition = store->stream->definition;
	MemoryContext caller = MemoryContextSwitchTo(store->context);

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
	store->keys[definition->nkeys].sk_argument = TimestampTzGetDatum(after);
	lookup_seek(&store->sessions, store->keys, definition->nkeys + 1);
	lookup_seek(&store->hidden, store->keys, definition->nkeys + 1);
	MemoryContextSwitchTo(caller);
}

static bool
lookup_peek(Store *store, Lookup *lookup)
{
	if (lookup->ahead.values == NULL && !lookup->exhausted)
	{
		MemoryContext caller = MemoryContextSwitchTo(store->context);

		lookup->exhausted = !lookup_next(lookup);
		if (!lookup->exhausted)
			lookup->ahead = session_from_values(store->stream->definition,
												lookup->values, lookup->isnull);
		MemoryContextSwitchTo(caller);
	}
	return !lookup->exhausted;
}

/* Is there another session of the key? */
static bool
look_ahead(Store *store)
{
	store->next = lookup_peek(store, &store->sessions) ? &store->sessions : NULL;
	if (lookup_peek(store, &store->hidden) &&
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
	int status = stream->definition->shown->natts + 1;

	return status_from_text(ahead->values[status], ahead->isnull[status]) ==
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

/*
 * Go to the key's first session that is not final, and return its frontier.  That is
 * the horizon, or the start of a session that spans it.  But if pruning has made later
 * sessions final, it is the end of the last of those.
 */
TimestampTz
store_seek_frontier(Store *store, const Session *key)
{
	TimestampTz frontier = horizon_of(store, key);

	store_seek(store, key, frontier);
	while (look_ahead(store) && stays_final(store))
	{
		frontier = store->next->ahead.end;
		store->next->ahead.values = NULL;
	}
	return store->next ? Min(frontier, store->next->ahead.start) : frontier;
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
	Lookup *lookup = &store->reopened;
	int owed = store->stream->definition->shown->natts + 1;

	if (stored->status != STATUS_OPEN)
		stored->reported = stored->session;
	else if (lookup_id(lookup, stored->id))
	{
		stored->reported = copy_row(store, lookup->values, lookup->isnull);
		for (FeedChange change = FEED_CLOSED; change <= FEED_REVISED; change++)
			if (text_is(lookup->values[owed], lookup->isnull[owed],
						change_names[change]))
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
	stored->status = status_from_text(values[count + 1], isnull[count + 1]);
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
	Lookup *lookup = &store->totals;
	MemoryContext caller;
	bool found;

	if (store->format == NULL)
		return true;
	caller = MemoryContextSwitchTo(store->context);
	found = stored->status == STATUS_OPEN && lookup_id(lookup, stored->id) &&
			!lookup->isnull[1];
	MemoryContextSwitchTo(caller);
	return found && totals_unpack(store->format, DatumGetByteaPP(lookup->values[1]),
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
	lookup_close(&store->sessions);
	lookup_close(&store->hidden);
	lookup_close(&store->reopened);
	lookup_close(&store->totals);
	UnregisterSnapshot(store->snapshot);
}

/* Do work whose queries may call session_stream_is_late(). */
void
with_frontiers(const Stream *stream, void (*work)(void *), void *arg)
{
	Store *outer = judge;

	judge = store_open(stream);
	PG_TRY();
	{
		work(arg);
		store_close(judge);
	}
	PG_FINALLY();
	{
		judge = outer;
	}
	PG_END_TRY();
}

/* The key in a record, whose types we cannot take on trust. */
static Session *
key_from_record(const Definition *definition, HeapTupleHeader record)
{
	Session *key = session_blank(definition);
	TupleDesc fields = lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(record),
											  HeapTupleHeaderGetTypMod(record));
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(record),
						   .t_data = record};

	for (int i = 0; i < definition->nkeys; i++)
	{
		int column = definition->keys[i];

		if (i >= fields->natts || TupleDescAttr(fields, i)->attisdropped ||
			getBaseType(TupleDescAttr(fields, i)->atttypid) !=
				TupleDescAttr(definition->row, column)->atttypid)
			elog(ERROR, "record does not hold the stream's key");
		key->values[column] = heap_getattr(&tuple, i + 1, fields, &key->isnull[column]);
	}
	ReleaseTupleDesc(fields);
	return key;
}

/* Is a time before its key's frontier? */
PG_FUNCTION_INFO_V1(session_stream_is_late);
Datum
session_stream_is_late(PG_FUNCTION_ARGS)
{
	TimestampTz time = PG_GETARG_TIMESTAMPTZ(0);

	if (judge == NULL || judge->level != GetCurrentTransactionNestLevel())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("session_stream_is_late() is for a stream's own queries"));
	PG_RETURN_BOOL(store_is_late(
		judge, key_from_record(judge->stream->definition, PG_GETARG_HEAPTUPLEHEADER(1)),
		time));
}
