/*
 * queue.c
 *	  Adding a writer's rows to a queue.
 *
 * A row trigger cannot tell that it has seen a statement's last row, so batches wait
 * in memory until they are full, their (sub)transaction commits, or it reads the
 * queue.  Subtransaction ids only rise: those at or above the current one are its own
 * or its children's.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "stream/capture/column_buffer.h"
#include "stream/capture/queue.h"

/* A statement's first rows go in singly; most statements have no more. */
#define SINGLE_ROWS 8

/*
 * A batch should fill one page without being toasted, which costs several inserts.  Its
 * row also has a header, and for each column that of an array, with a bit for each row.
 */
#define BATCH_BYTES(columns, rows) (BLCKSZ - 128 - (columns) * (40 + (rows) / 8))

/* This limits a batch of NULLs. */
#define MAX_BATCH_ROWS BLCKSZ

/* Each statement leaves up to one batch of each kind unfinished. */
#define MAX_WAITING_BATCHES 64

typedef struct Batch
{
	MemoryContext context;
	Destination destination;
	Oid origin;
	Change change;
	int rows;
	int bytes;
	SubTransactionId made_in;
	SubTransactionId written_in; /* a child that may yet abort, or invalid */
	ColumnBuffer columns[FLEXIBLE_ARRAY_MEMBER];
} Batch;

static List *batches;

/* Rises whenever a writer's batches may have been written or freed. */
static uint64 generation = 1;

/* The queue, locked until we commit; or NULL if we cannot have it now. */
static Relation
open_queue(const Destination *destination)
{
	Relation queue;

	if (!OidIsValid(destination->queue) ||
		!ConditionalLockRelationOid(destination->queue, RowExclusiveLock))
		return NULL;
	queue = try_table_open(destination->queue, NoLock);
	if (queue == NULL || (queue->rd_rel->relowner == destination->owner &&
						  layout_fits(destination->layout, queue)))
		return queue;
	table_close(queue, NoLock);
	return NULL;
}

/* Write a row whose values begin at column "first". */
static void
write_row(const Destination *destination, Oid origin, Change change, int first,
		  const Datum *captured, const bool *captured_null)
{
	const Layout *layout = destination->layout;
	Relation queue = open_queue(destination);
	Datum values[MaxHeapAttributeNumber];
	bool isnull[MaxHeapAttributeNumber];
	HeapTuple row;

	memset(isnull, true, layout->row->natts);
	values[QUEUE_ORIGIN] = ObjectIdGetDatum(origin);
	values[QUEUE_CHANGE] = CharGetDatum((char) change);
	isnull[QUEUE_ORIGIN] = isnull[QUEUE_CHANGE] = false;
	memcpy(values + first, captured, layout->count * sizeof(Datum));
	memcpy(isnull + first, captured_null, layout->count);
	row = heap_form_tuple(layout->row, values, isnull);

	if (queue == NULL)
		overflow_put(destination, row);
	else
	{
		simple_heap_insert(queue, row);
		table_close(queue, NoLock);
	}
	heap_freetuple(row);
}

static void
write_batch(const Batch *batch)
{
	int count = batch->destination.layout->count;
	Datum arrays[MAX_CAPTURED];
	bool isnull[MAX_CAPTURED] = {0};

	if (batch->rows == 0)
		return;
	for (int i = 0; i < count; i++)
		arrays[i] = column_to_array(&batch->columns[i], batch->rows);

	/* Writing to a TOAST table takes a snapshot, and there is none at commit. */
	PushActiveSnapshot(ActiveSnapshotSet() ? GetActiveSnapshot()
										   : GetTransactionSnapshot());
	write_row(&batch->destination, batch->origin, batch->change, QUEUE_VALUES + count,
			  arrays, isnull);
	PopActiveSnapshot();
	for (int i = 0; i < count; i++)
		pfree(DatumGetPointer(arrays[i]));
}

/* Write the batches that were made in or after this subtransaction. */
static void
write_batches(SubTransactionId since)
{
	SubTransactionId current = GetCurrentSubTransactionId();
	ListCell *cell;

	generation++;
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

/* Let this transaction see its own rows. */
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
begin_batch(const QueueWriter *writer, Change change)
{
	static bool registered = false;
	const Layout *layout = writer->destination->layout;
	MemoryContext context = AllocSetContextCreate(TopTransactionContext, "stream batch",
												  ALLOCSET_START_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Batch *batch =
		palloc0(offsetof(Batch, columns) + layout->count * sizeof(ColumnBuffer));

	if (!registered)
	{
		RegisterXactCallback(at_transaction_event, NULL);
		RegisterSubXactCallback(at_subtransaction_event, NULL);
		registered = true;
	}

	batch->context = context;
	batch->destination = *writer->destination;
	batch->destination.layout = layout = layout_create(layout->columns, layout->count);
	batch->origin = writer->origin;
	batch->change = change;
	batch->made_in = GetCurrentSubTransactionId();
	for (int i = 0; i < layout->count; i++)
		column_begin(&batch->columns[i], TupleDescAttr(layout->row, QUEUE_VALUES + i));

	MemoryContextSwitchTo(TopTransactionContext);
	batches = lappend(batches, batch);
	MemoryContextSwitchTo(caller);
	return batch;
}

static Batch *
find_batch(QueueWriter *writer, Change change)
{
	int i = change == CHANGE_INSERT ? 0 : change == CHANGE_DELETE ? 1 : 2;

	if (writer->batches[i] == NULL && list_length(batches) > MAX_WAITING_BATCHES)
		write_batches(GetCurrentSubTransactionId());
	if (writer->generation != generation)
	{
		memset(writer->batches, 0, sizeof(writer->batches));
		writer->generation = generation;
	}
	if (writer->batches[i] == NULL)
		writer->batches[i] = begin_batch(writer, change);
	return writer->batches[i];
}

/* An array cannot hold a value that is compressed or stored out of line. */
static bool
has_toasted_value(const Layout *layout, const Datum *values, const bool *isnull)
{
	for (int i = 0; i < layout->count; i++)
		if (TupleDescAttr(layout->row, QUEUE_VALUES + i)->attlen == -1 && !isnull[i] &&
			(VARATT_IS_EXTERNAL(DatumGetPointer(values[i])) ||
			 VARATT_IS_COMPRESSED(DatumGetPointer(values[i]))))
			return true;
	return false;
}

static void
write_single(const QueueWriter *writer, Change change, const Datum *values,
			 const bool *isnull)
{
	write_row(writer->destination, writer->origin, change, QUEUE_VALUES, values,
			  isnull);
}

/* For a row that the caller knows to have no toasted value. */
void
queue_put_plain(QueueWriter *writer, Change change, const Datum *values,
				const bool *isnull)
{
	int count = writer->destination->layout->count;
	int bytes = 0;
	Batch *batch;

	if (writer->rows++ < SINGLE_ROWS || !writer->destination->layout->batched)
	{
		write_single(writer, change, values, isnull);
		return;
	}

	batch = find_batch(writer, change);
	for (int i = 0; i < count; i++)
		if (likely(!isnull[i]))
			bytes += column_append(&batch->columns[i], values[i]);
		else
			column_append_null(&batch->columns[i], batch->rows, batch->context);
	batch->rows++;
	batch->bytes += bytes;

	/* It is full unless it has room for a row that is somewhat longer than this one. */
	if (batch->bytes + 2 * bytes < BATCH_BYTES(count, batch->rows) &&
		batch->rows < MAX_BATCH_ROWS)
		return;
	Assert(batch->made_in == GetCurrentSubTransactionId());
	write_batch(batch);
	for (int i = 0; i < count; i++)
		column_reset(&batch->columns[i]);
	batch->rows = batch->bytes = 0;
}

void
queue_put(QueueWriter *writer, Change change, const Datum *values, const bool *isnull)
{
	if (has_toasted_value(writer->destination->layout, values, isnull))
		write_single(writer, change, values, isnull);
	else
		queue_put_plain(writer, change, values, isnull);
}
