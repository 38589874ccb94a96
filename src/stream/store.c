/*
 * store.c
 *	  Reading a key's stored sessions, in time order.
 *
 * We scan the index on the keys and the session's end ourselves: a query for each
 * key would cost ten times as much, and a join cannot use an index for NULL keys.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rangetypes.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "compat.h"
#include "stream/store.h"

typedef struct Lookup
{
	Relation table;
	Relation index;
	IndexScanDesc scan;
	TupleTableSlot *row;
} Lookup;

struct Store
{
	const Stream *stream;
	MemoryContext context;
	Lookup sessions;
	Lookup reopened;
	ScanKeyData keys[MAX_KEYS + 1];
	Session *key;  /* what the scan keys point into */
	Session ahead; /* the row that the scan stands on, if it has values */
	bool exhausted;
};

/* The store that session_stream_is_late() consults. */
static Store *judge;

/* The session points into the arrays. */
Session
session_from_values(const Definition *definition, Datum *values, bool *isnull)
{
	RangeBound start = {.infinite = true};
	RangeBound end = {0};
	bool empty = false;

	if (!isnull[definition->session])
	{
		RangeType *range = DatumGetRangeTypeP(values[definition->session]);

		range_deserialize(lookup_type_cache(TSTZRANGEOID, TYPECACHE_RANGE_INFO), range,
						  &start, &end, &empty);
		if ((Pointer) range != DatumGetPointer(values[definition->session]))
			pfree(range);
	}
	if (empty || start.infinite || end.infinite)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("a stream holds a session that is null, empty or unbounded"),
				errhint("Drop the stream and create it again."));
	return (Session){DatumGetTimestampTz(start.val), DatumGetTimestampTz(end.val),
					 values, isnull};
}

/* The copy is one allocation. */
Session *
session_copy(const Definition *definition, const Session *session)
{
	TupleDesc row = definition->row;
	Size header =
		MAXALIGN(sizeof(Session) + row->natts * (sizeof(Datum) + sizeof(bool)));
	Size size = header;
	Session *copy;
	char *next;

	for (int i = 0; i < row->natts; i++)
		if (!session->isnull[i] && !TupleDescAttr(row, i)->attbyval)
			size += MAXALIGN(
				datumGetSize(session->values[i], false, TupleDescAttr(row, i)->attlen));

	copy = palloc(size);
	*copy = *session;
	copy->values = memcpy(copy + 1, session->values, row->natts * sizeof(Datum));
	copy->isnull = memcpy(copy->values + row->natts, session->isnull, row->natts);
	next = (char *) copy + header;
	for (int i = 0; i < row->natts; i++)
	{
		if (session->isnull[i] || TupleDescAttr(row, i)->attbyval)
			continue;
		size = datumGetSize(session->values[i], false, TupleDescAttr(row, i)->attlen);
		copy->values[i] =
			PointerGetDatum(memcpy(next, DatumGetPointer(session->values[i]), size));
		next += MAXALIGN(size);
	}
	return copy;
}

void
stored_free(Stored *stored)
{
	if (stored->reported != NULL && stored->reported != stored->session)
		pfree(stored->reported);
	pfree(stored->session);
	pfree(stored);
}

char *
store_index_statement(const Link *link, const Definition *definition)
{
	Oid table = link->parts[PART_SESSIONS];
	List *columns = NIL;

	for (int i = 0; i < definition->nkeys; i++)
		columns = lappend(
			columns, pstrdup(sql_column(table, stored_column(definition->keys[i]))));
	columns = lappend(
		columns,
		psprintf("upper(%s)", sql_column(table, stored_column(definition->session))));
	return psprintf("CREATE INDEX ON %s (%s)", sql_relation(table), sql_list(columns));
}

/* Is this a whole btree on just these columns, in the order that their types give? */
static bool
index_has_columns(Relation table, Relation index, const AttrNumber *columns, int count)
{
	if (index->rd_rel->relam != BTREE_AM_OID || !index->rd_index->indisvalid ||
		RelationGetIndexPredicate(index) != NIL ||
		IndexRelationGetNumberOfKeyAttributes(index) != count)
		return false;

	for (int i = 0; i < count; i++)
	{
		Form_pg_attribute column =
			columns[i] ? TupleDescAttr(RelationGetDescr(table), columns[i] - 1) : NULL;
		Oid type = column ? column->atttypid : TIMESTAMPTZOID;

		if (index->rd_index->indkey.values[i] != columns[i] ||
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
index_has_session_end(Relation index, const Definition *definition)
{
	List *expressions = RelationGetIndexExpressions(index);
	FuncExpr *call = expressions ? linitial(expressions) : NULL;

	return call == NULL || (IsA(call, FuncExpr) && call->funcid == F_UPPER_ANYRANGE &&
							IsA(linitial(call->args), Var) &&
							linitial_node(Var, call->args)->varattno ==
								stored_column(definition->session));
}

/* Column 0 stands for the session's end.  False if there is no such index. */
static bool
lookup_open(Lookup *lookup, const Stream *stream, Part part, const AttrNumber *columns,
			int count)
{
	ListCell *cell;

	lookup->table = table_open(stream->link->parts[part], AccessShareLock);
	foreach (cell, RelationGetIndexList(lookup->table))
	{
		lookup->index = index_open(lfirst_oid(cell), AccessShareLock);
		if (index_has_columns(lookup->table, lookup->index, columns, count) &&
			index_has_session_end(lookup->index, stream->definition))
		{
			lookup->row = table_slot_create(lookup->table, NULL);
			lookup->scan = begin_index_scan(lookup->table, lookup->index,
											GetActiveSnapshot(), count);
			return true;
		}
		index_close(lookup->index, AccessShareLock);
	}
	return false;
}

static bool
lookup_next(Lookup *lookup)
{
	if (!index_getnext_slot(lookup->scan, ForwardScanDirection, lookup->row))
		return false;
	slot_getallattrs(lookup->row);
	return true;
}

static void
lookup_close(Lookup *lookup)
{
	ExecDropSingleTupleTableSlot(lookup->row);
	index_endscan(lookup->scan);
	index_close(lookup->index, NoLock);
	table_close(lookup->table, NoLock);
}

static void
report_missing_index(const Stream *stream, const char *statement)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("stream \"%s\" has lost an index", link_name(stream->link)),
			errhint("Run %s.", statement));
}

/* The store reads in the active snapshot, and allocates in the current context. */
Store *
store_open(const Stream *stream)
{
	const Definition *definition = stream->definition;
	Store *store = palloc0(sizeof(Store));
	AttrNumber columns[MAX_KEYS + 1] = {0};
	int nkeys = definition->nkeys;

	store->stream = stream;
	store->context = CurrentMemoryContext;
	for (int i = 0; i < nkeys; i++)
		columns[i] = stored_column(definition->keys[i]);
	if (!lookup_open(&store->sessions, stream, PART_SESSIONS, columns, nkeys + 1))
		report_missing_index(stream, store_index_statement(stream->link, definition));
	if (!lookup_open(&store->reopened, stream, PART_REOPENED, (AttrNumber[]){1}, 1))
		report_missing_index(stream,
							 psprintf("ALTER TABLE %s ADD PRIMARY KEY (session_id)",
									  link_part(stream->link, PART_REOPENED)));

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
set_key(Store *store, int i, Datum value, bool isnull)
{
	store->keys[i].sk_argument = value;
	store->keys[i].sk_flags = isnull ? SK_ISNULL | SK_SEARCHNULL : 0;
}

static void
restart_scan(Store *store, TimestampTz after)
{
	int nkeys = store->stream->definition->nkeys;

	set_key(store, nkeys, TimestampTzGetDatum(after), false);
	index_rescan(store->sessions.scan, store->keys, nkeys + 1, NULL, 0);
	store->ahead.values = NULL;
	store->exhausted = false;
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
		set_key(store, i, store->key->values[definition->keys[i]],
				store->key->isnull[definition->keys[i]]);
	restart_scan(store, after);
	MemoryContextSwitchTo(caller);
}

/* Does this session have the key that was last sought? */
bool
store_has_key(Store *store, const Session *session)
{
	const Definition *definition = store->stream->definition;

	for (int i = 0; i < definition->nkeys; i++)
	{
		ScanKey key = &store->keys[i];
		int column = definition->keys[i];

		if (session->isnull[column] != ((key->sk_flags & SK_ISNULL) != 0) ||
			(!session->isnull[column] &&
			 !DatumGetBool(FunctionCall2Coll(&key->sk_func, key->sk_collation,
											 session->values[column],
											 key->sk_argument))))
			return false;
	}
	return true;
}

static Session
session_of_row(const Store *store, Datum *values, bool *isnull)
{
	return session_from_values(store->stream->definition, values + 1, isnull + 1);
}

/* Is there another session of the key, and does it start before this time? */
static bool
look_ahead(Store *store, TimestampTz before)
{
	TupleTableSlot *row = store->sessions.row;

	if (store->ahead.values == NULL && !store->exhausted)
	{
		MemoryContext caller = MemoryContextSwitchTo(store->context);

		store->exhausted = !lookup_next(&store->sessions);
		if (!store->exhausted)
			store->ahead = session_of_row(store, row->tts_values, row->tts_isnull);
		MemoryContextSwitchTo(caller);
	}
	return !store->exhausted && store->ahead.start < before;
}

/* What the feed last said of a session that is open, or NULL. */
static Session *
find_reopened(Store *store, int64 id)
{
	TupleTableSlot *row = store->reopened.row;
	ScanKeyData key;
	Session session;

	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(id));
	index_rescan(store->reopened.scan, &key, 1, NULL, 0);
	if (!lookup_next(&store->reopened))
		return NULL;
	session = session_of_row(store, row->tts_values, row->tts_isnull);
	return session_copy(store->stream->definition, &session);
}

/* Copy a row of the sessions table.  The caller frees it with stored_free(). */
Stored *
store_row(Store *store, Datum *values, bool *isnull)
{
	MemoryContext caller = MemoryContextSwitchTo(store->context);
	Session session = session_of_row(store, values, isnull);
	Stored *stored = palloc0(sizeof(Stored));

	stored->session = session_copy(store->stream->definition, &session);
	stored->id = DatumGetInt64(values[0]);
	stored->status = status_at(store->stream->marks, session.end);
	stored->reported = stored->status == STATUS_OPEN ? find_reopened(store, stored->id)
													 : stored->session;
	MemoryContextSwitchTo(caller);
	return stored;
}

/* Take the key's next session, if it starts before this time. */
Stored *
store_next(Store *store, TimestampTz before)
{
	CHECK_FOR_INTERRUPTS();
	if (!look_ahead(store, before))
		return NULL;
	store->ahead.values = NULL;
	return store_row(store, store->sessions.row->tts_values,
					 store->sessions.row->tts_isnull);
}

void
store_close(Store *store)
{
	lookup_close(&store->sessions);
	lookup_close(&store->reopened);
}

/* Like rows_read(), for a query that may call session_stream_is_late(). */
void
read_with_frontiers(const Stream *stream, Rows *rows, const char *query)
{
	Store *outer = judge;

	judge = store_open(stream);
	PG_TRY();
	{
		rows_read(rows, query);
		store_close(judge);
	}
	PG_FINALLY();
	{
		judge = outer;
	}
	PG_END_TRY();
}

/* Look for the key in this record, whose types we cannot take on trust. */
static void
set_keys_from_record(Store *store, HeapTupleHeader record)
{
	const Definition *definition = store->stream->definition;
	TupleDesc fields = lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(record),
											  HeapTupleHeaderGetTypMod(record));
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(record),
						   .t_data = record};

	for (int i = 0; i < definition->nkeys; i++)
	{
		bool isnull;
		Datum value;

		if (i >= fields->natts ||
			TupleDescAttr(fields, i)->atttypid !=
				TupleDescAttr(definition->row, definition->keys[i])->atttypid)
			elog(ERROR, "record does not hold the stream's key");
		value = heap_getattr(&tuple, i + 1, fields, &isnull);
		set_key(store, i, value, isnull);
	}
	ReleaseTupleDesc(fields);
}

/* Is a time before its key's frontier? */
PG_FUNCTION_INFO_V1(session_stream_is_late);
Datum
session_stream_is_late(PG_FUNCTION_ARGS)
{
	TimestampTz time = PG_GETARG_TIMESTAMPTZ(0);

	if (judge == NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("session_stream_is_late() is for a stream's own queries"));
	if (time >= judge->stream->marks.horizon)
		PG_RETURN_BOOL(false);

	set_keys_from_record(judge, PG_GETARG_HEAPTUPLEHEADER(1));
	restart_scan(judge, judge->stream->marks.horizon);
	PG_RETURN_BOOL(!look_ahead(judge, time + 1));
}
