/*
 * queue.c
 *	  The table of events that were inserted or deleted since the last refresh.
 *
 * Its columns are origin, deleted, e1 ... en, a1 ... an.  A row holds one event's
 * inputs in the e columns, or a batch of events as arrays in the a columns, which
 * spares a bulk load and its refresh a heap tuple for each event.  A row of NULLs
 * says that something changed which could not be queued.
 *
 * A row trigger cannot tell that it has seen a statement's last row, so batches wait
 * in memory until they are large, their (sub)transaction commits, or it reads the
 * queue.  Subtransaction ids only rise: those at or above the current one are its own
 * or its children's.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "stream/queue.h"
#include "stream/sql.h"

/* The columns */
#define QUEUE_ORIGIN 0
#define QUEUE_DELETED 1
#define QUEUE_INPUTS 2

/* A statement's first events go in singly; most statements have no more. */
#define SINGLE_EVENTS 8

#define MAX_WAITING_BYTES (256 * 1024)

typedef struct Batch
{
	MemoryContext context;
	Queue queue;
	bool deleted;
	SubTransactionId made_in;
	SubTransactionId written_in; /* a child that may yet abort, or invalid */
	ArrayBuildState *arrays[FLEXIBLE_ARRAY_MEMBER];
} Batch;

static List *batches;
static Size waiting_bytes;

/* Rises whenever a writer's batches may have been written or freed. */
static uint64 generation = 1;

/* There are no a columns if an input is itself an array. */
TupleDesc
queue_layout(const Definition *definition)
{
	int count = definition->queued;
	Oid *arrays = palloc(count * sizeof(Oid));
	bool batched = true;
	TupleDesc layout;

	for (int i = 0; i < count; i++)
	{
		arrays[i] =
			get_array_type(getBaseType(exprType(list_nth(definition->inputs, i))));
		batched &= OidIsValid(arrays[i]);
	}

	layout = CreateTemplateTupleDesc(QUEUE_INPUTS + (batched ? 2 : 1) * count);
	describe_column(layout, QUEUE_ORIGIN, "origin", OIDOID, InvalidOid);
	describe_column(layout, QUEUE_DELETED, "deleted", BOOLOID, InvalidOid);
	for (int i = 0; i < count; i++)
	{
		Node *input = list_nth(definition->inputs, i);

		describe_column(layout, QUEUE_INPUTS + i, psprintf("e%d", i + 1),
						exprType(input), exprCollation(input));
		if (batched)
			describe_column(layout, QUEUE_INPUTS + count + i, psprintf("a%d", i + 1),
							arrays[i], exprCollation(input));
	}
	return layout;
}

bool
queue_fits(Relation table, TupleDesc layout)
{
	return RelationGetNumberOfAttributes(table) == layout->natts &&
		   columns_match(table, 0, layout);
}

static bool
has_batches(const Link *link)
{
	return get_attnum(link->parts[PART_QUEUE], "a1") != InvalidAttrNumber;
}

/* A FROM item with a row for each event: deleted, e1, e2 ... */
char *
queue_events(const Link *link, const Definition *definition)
{
	char *table = link_part(link, PART_QUEUE);
	List *singles = list_make1("e1");
	List *arrays = list_make1(
		psprintf("%s(a1)", sql_name(link->extension_schema, "session_stream_times")));
	char *query;

	for (int i = 2; i <= definition->queued; i++)
	{
		singles = lappend(singles, psprintf("e%d", i));
		arrays = lappend(arrays, psprintf("unnest(a%d)", i));
	}
	query = psprintf("SELECT deleted, %s FROM ONLY %s WHERE e1 IS NOT NULL",
					 sql_list(singles), table);
	if (has_batches(link))
		query =
			psprintf("%s UNION ALL SELECT deleted, %s FROM ONLY %s WHERE e1 IS NULL",
					 query, sql_list(arrays), table);
	return psprintf("(%s) event", query);
}

/* A subquery that counts the events. */
char *
queue_length(const Link *link)
{
	return psprintf("(SELECT count(e1) + %s FROM ONLY %s)",
					has_batches(link) ? "coalesce(sum(cardinality(a1)), 0)" : "0",
					link_part(link, PART_QUEUE));
}

/* We go straight to the heap, so the table must ask for nothing more. */
static void
check_bare_heap(Relation table)
{
	TupleConstr *constraints = RelationGetDescr(table)->constr;

	if (table->rd_tableam != GetHeapamTableAmRoutine() ||
		(constraints && constraints->has_not_null) ||
		RelationGetIndexList(table) != NIL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("stream queue \"%s\" has been altered",
					   RelationGetRelationName(table)),
				errhint("It must be a heap table with no index or NOT NULL column."));
}

/*
 * Write a row whose inputs begin at column "first".  Without a layout, or if the table
 * no longer has it, write the row of NULLs.
 */
static void
write_row(const Queue *queue, bool deleted, int first, const NullableDatum *inputs)
{
	Relation table = try_table_open(queue->table, RowExclusiveLock);
	Datum values[MaxHeapAttributeNumber];
	bool isnull[MaxHeapAttributeNumber];
	HeapTuple tuple;

	/* This transaction may have dropped the stream since it began a batch. */
	if (table == NULL)
		return;
	check_bare_heap(table);

	memset(isnull, true, RelationGetNumberOfAttributes(table));
	if (queue->layout != NULL && queue_fits(table, queue->layout))
	{
		values[QUEUE_ORIGIN] = ObjectIdGetDatum(queue->origin);
		values[QUEUE_DELETED] = BoolGetDatum(deleted);
		isnull[QUEUE_ORIGIN] = isnull[QUEUE_DELETED] = false;
		for (int i = 0; i < queue->inputs; i++)
		{
			values[first + i] = inputs[i].value;
			isnull[first + i] = inputs[i].isnull;
		}
	}
	tuple = heap_form_tuple(RelationGetDescr(table), values, isnull);
	simple_heap_insert(table, tuple);
	heap_freetuple(tuple);
	table_close(table, NoLock);
}

void
queue_put_unknown(Oid table)
{
	write_row(&(Queue){.table = table}, false, 0, NULL);
}

static void
write_batch(Batch *batch)
{
	MemoryContext caller = MemoryContextSwitchTo(batch->context);
	int count = batch->queue.inputs;
	NullableDatum *arrays = palloc0(count * sizeof(NullableDatum));

	for (int i = 0; i < count; i++)
		arrays[i].value =
			makeMdArrayResult(batch->arrays[i], 1, &batch->arrays[i]->nelems,
							  (int[]){1}, batch->context, false);

	/* Writing to a TOAST table takes a snapshot, and there is none at commit. */
	PushActiveSnapshot(GetTransactionSnapshot());
	write_row(&batch->queue, batch->deleted, QUEUE_INPUTS + count, arrays);
	PopActiveSnapshot();
	MemoryContextSwitchTo(caller);
}

/* Write the batches that were made in or after this subtransaction. */
static void
write_batches(SubTransactionId since)
{
	SubTransactionId current = GetCurrentSubTransactionId();
	ListCell *cell;

	generation++;
	waiting_bytes = 0;
	foreach (cell, batches)
	{
		Batch *batch = lfirst(cell);

		if (batch->made_in < since)
			continue;
		if (batch->written_in == InvalidSubTransactionId)
		{
			write_batch(batch);
			batch->written_in = current;
		}

		/* A parent's batch is kept, to be written again if we abort. */
		if (batch->made_in >= current)
		{
			batches = foreach_delete_current(batches, cell);
			MemoryContextDelete(batch->context);
		}
	}
}

/* Let this transaction see its own events. */
void
queue_flush(void)
{
	write_batches(TopSubTransactionId);
	CommandCounterIncrement();
}

static void
at_transaction_event(XactEvent event, void *arg)
{
	if (batches == NIL)
		return;
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
		write_batches(TopSubTransactionId);
	batches = NIL;
	waiting_bytes = 0;
}

static void
at_subtransaction_event(SubXactEvent event, SubTransactionId id,
						SubTransactionId parent, void *arg)
{
	ListCell *cell;

	if (batches == NIL)
		return;
	if (event == SUBXACT_EVENT_PRE_COMMIT_SUB &&
		((Batch *) llast(batches))->made_in >= id)
		write_batches(id);
	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;

	foreach (cell, batches)
	{
		Batch *batch = lfirst(cell);

		if (batch->written_in >= id)
			batch->written_in = InvalidSubTransactionId;
		if (batch->made_in >= id)
		{
			batches = foreach_delete_current(batches, cell);
			MemoryContextDelete(batch->context);
			generation++;
		}
	}
}

static Batch *
begin_batch(const Queue *queue, bool deleted)
{
	static bool registered = false;
	MemoryContext context = AllocSetContextCreate(TopTransactionContext, "stream batch",
												  ALLOCSET_START_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Batch *batch =
		palloc0(offsetof(Batch, arrays) + queue->inputs * sizeof(ArrayBuildState *));

	if (!registered)
	{
		RegisterXactCallback(at_transaction_event, NULL);
		RegisterSubXactCallback(at_subtransaction_event, NULL);
		registered = true;
	}

	batch->context = context;
	batch->queue = *queue;
	batch->queue.layout = CreateTupleDescCopy(queue->layout);
	batch->deleted = deleted;
	batch->made_in = GetCurrentSubTransactionId();
	for (int i = 0; i < queue->inputs; i++)
		batch->arrays[i] = initArrayResult(
			TupleDescAttr(queue->layout, QUEUE_INPUTS + i)->atttypid, context, false);

	MemoryContextSwitchTo(TopTransactionContext);
	batches = lappend(batches, batch);
	MemoryContextSwitchTo(caller);
	return batch;
}

void
queue_put(QueueWriter *writer, bool deleted, const NullableDatum *inputs)
{
	const Queue *queue = writer->queue;
	Batch *batch;

	if (writer->events++ < SINGLE_EVENTS ||
		queue->layout->natts == QUEUE_INPUTS + queue->inputs)
	{
		write_row(queue, deleted, QUEUE_INPUTS, inputs);
		return;
	}

	if (writer->generation != generation)
	{
		writer->batches[false] = writer->batches[true] = NULL;
		writer->generation = generation;
	}
	if (writer->batches[deleted] == NULL)
		writer->batches[deleted] = begin_batch(queue, deleted);
	batch = writer->batches[deleted];

	for (int i = 0; i < queue->inputs; i++)
	{
		ArrayBuildState *array = batch->arrays[i];

		accumArrayResult(array, inputs[i].value, inputs[i].isnull, array->element_type,
						 batch->context);
		waiting_bytes += array->typlen == -1 && !inputs[i].isnull
							 ? toast_raw_datum_size(inputs[i].value)
							 : (Size) abs(array->typlen);
	}
	if (waiting_bytes >= MAX_WAITING_BYTES)
		write_batches(batch->made_in);
}

static void
note_times(Backlog *backlog, bool deleted, const TimestampTz *times, int count,
		   TimestampTz now)
{
	backlog->deletes |= deleted;
	for (int i = 0; i < count; i++)
	{
		backlog->earliest = Min(backlog->earliest, times[i]);
		if (!deleted && times[i] <= now)
			backlog->latest = Max(backlog->latest, times[i]);
	}
}

static void
note_row(Backlog *backlog, TupleTableSlot *row, List *origins, TimestampTz now)
{
	const Datum *values = row->tts_values;
	const bool *isnull = row->tts_isnull;
	int columns = row->tts_tupleDescriptor->natts;
	int batch = QUEUE_INPUTS + (columns - QUEUE_INPUTS) / 2;
	bool deleted;

	slot_getsomeattrs(row, QUEUE_INPUTS + 1);
	backlog->empty = false;
	if (isnull[QUEUE_ORIGIN] ||
		!list_member_oid(origins, DatumGetObjectId(values[QUEUE_ORIGIN])))
		backlog->incomplete = true;

	deleted = DatumGetBool(values[QUEUE_DELETED]);
	if (!isnull[QUEUE_INPUTS])
	{
		TimestampTz time = DatumGetTimestampTz(values[QUEUE_INPUTS]);

		note_times(backlog, deleted, &time, 1, now);
	}
	else if (TupleDescAttr(row->tts_tupleDescriptor, batch)->atttypid ==
				 TIMESTAMPTZARRAYOID &&
			 !slot_attisnull(row, batch + 1))
	{
		ArrayType *times = DatumGetArrayTypePCopy(values[batch]);

		if (!ARR_HASNULL(times))
			note_times(backlog, deleted, (TimestampTz *) ARR_DATA_PTR(times),
					   ArrayGetNItems(ARR_NDIM(times), ARR_DIMS(times)), now);
		pfree(times);
	}
}

/*
 * Delete the rows that the active snapshot sees.  It goes on seeing them, since they
 * are deleted by its own command.  The table's layout must have been checked.
 */
Backlog
queue_take(Oid queue, List *origins, TimestampTz now)
{
	Backlog backlog = {.empty = true, .earliest = DT_NOEND, .latest = DT_NOBEGIN};
	Relation table = table_open(queue, RowExclusiveLock);
	TupleTableSlot *row = table_slot_create(table, NULL);
	TableScanDesc scan = table_beginscan(table, GetActiveSnapshot(), 0, NULL);

	check_bare_heap(table);
	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		CHECK_FOR_INTERRUPTS();
		note_row(&backlog, row, origins, now);
		simple_heap_delete(table, &row->tts_tid);
	}
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(row);
	table_close(table, NoLock);
	return backlog;
}
