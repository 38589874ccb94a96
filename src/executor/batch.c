/*
 * batch.c
 *	  Reading a plan's rows a few hundred at a time, into columns.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/datum.h"

#include "compat.h"
#include "executor/batch.h"

/* A batch ends early once it has copied this much. */
#define BATCH_BYTES (32 * 1024)

/* Make a batch in the current memory context, to read the input once. */
Batch *
batch_create(PlanState *input)
{
	TupleDesc descriptor = ExecGetResultType(input);
	Batch *batch = palloc0(sizeof(Batch));

	batch->ncolumns = descriptor->natts;
	batch->columns = palloc(sizeof(Column) * descriptor->natts);
	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(descriptor, i);
		Column *column = &batch->columns[i];

		column->length = attribute->attlen;
		column->by_value = attribute->attbyval;
		column->packable = attribute->attstorage != TYPSTORAGE_PLAIN;
		column->has_nulls = true;
	}
	batch->context = AllocSetContextCreate(CurrentMemoryContext, "session batch",
										   ALLOCSET_DEFAULT_SIZES);
	batch->input = input;
	batch->pages = page_reader_create(input);
	return batch;
}

/* Copy a row, whose values last only until the next; returns the bytes taken. */
static Size
copy_row(Batch *batch, int row, TupleTableSlot *slot)
{
	Size bytes = 0;

	slot_getallattrs(slot);
	for (int i = 0; i < batch->ncolumns; i++)
	{
		Column *column = &batch->columns[i];
		Datum value = slot->tts_values[i];

		if (!column->by_value && !slot->tts_isnull[i])
		{
			MemoryContext caller = MemoryContextSwitchTo(batch->context);

			value = datumCopy(value, false, column->length);
			bytes += att_addlength_datum(0, column->length, value);
			MemoryContextSwitchTo(caller);
		}
		column_set(column, row, value, slot->tts_isnull[i]);
	}
	return bytes;
}

/*
 * Read the next rows and return their number, or zero at the end.  The values are
 * valid until the next call.  Like ExecProcNode(), this must be called in the
 * query's memory context.
 */
int
batch_read(Batch *batch)
{
	int rows = 0;
	Size bytes = 0;

	CHECK_FOR_INTERRUPTS();
	MemoryContextReset(batch->context);
	for (int i = 0; i < batch->ncolumns; i++)
	{
		if (batch->columns[i].has_nulls)
			memset(batch->columns[i].isnull, false, BATCH_ROWS * sizeof(bool));
		batch->columns[i].has_nulls = false;
	}

	while (!batch->exhausted && rows < BATCH_ROWS && bytes < BATCH_BYTES)
	{
		TupleTableSlot *slot = ExecProcNode(batch->input);

		if (TupIsNull(slot))
			batch->exhausted = true;
		else if (batch->pages)
			return page_reader_read(batch->pages, batch);
		else
			bytes += copy_row(batch, rows++, slot);
	}
	return rows;
}
