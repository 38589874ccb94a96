/*
 * pages.c
 *	  Taking a whole heap page at a time from a sequential scan.
 *
 * When a scan reaches a page, the heap access method pins it and lists the tuples
 * on it that are visible.  If the scan has no filter and returns plain columns,
 * all that the executor would do for the rest of the page is to pass those tuples
 * up one by one, which takes several times longer than sessionizing them.  So we
 * let the scan return the first, read them all from its list, and mark the list
 * as used up.  Visibility, locking and the division of pages among workers remain
 * the scan's business.  Row-level security is a filter, and so rules this out.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "compat.h"
#include "executor/batch.h"

#define PREFETCH_STEP 64

typedef struct PageReader
{
	ScanState *scan;
	int *attributes; /* of the table, from zero, for each column */
	int needed;		 /* the last of those, plus one */

	/* Where each column is in a tuple without NULLs, unless that can vary */
	int *offsets;
	bool offsets_fixed;

	Buffer last_buffer;
} PageReader;

/* The offset of an attribute in every tuple without NULLs, or -1. */
static int
fixed_offset(TupleDesc descriptor, int number)
{
	Form_pg_attribute attribute = TupleDescAttr(descriptor, number);
	int offset = 0;
	int aligned;

	for (int i = 0; i < number; i++)
	{
		Form_pg_attribute earlier = TupleDescAttr(descriptor, i);

		if (earlier->attlen < 0)
			return -1;
		offset = att_align_nominal(offset, earlier->attalign) + earlier->attlen;
	}

	/* A varlena is padded only if it has a long header. */
	aligned = att_align_nominal(offset, attribute->attalign);
	return attribute->attlen > 0 || aligned == offset ? aligned : -1;
}

/* Returns NULL unless the input is a scan that can be read in this way. */
PageReader *
page_reader_create(PlanState *input)
{
	ScanState *scan = (ScanState *) input;
	List *columns = input->plan->targetlist;
	PageReader *reader;
	ListCell *cell;

	if (!IsA(input, SeqScanState) || input->qual != NULL ||
		scan->ss_currentRelation->rd_tableam != GetHeapamTableAmRoutine() ||
		!IsMVCCSnapshot(input->state->es_snapshot) || input->state->es_epq_active)
		return NULL;

	reader = palloc0(sizeof(PageReader));
	reader->scan = scan;
	reader->attributes = palloc(sizeof(int) * list_length(columns));
	reader->offsets = palloc(sizeof(int) * list_length(columns));
	reader->offsets_fixed = true;
	foreach (cell, columns)
	{
		Var *var = (Var *) lfirst_node(TargetEntry, cell)->expr;
		int i = foreach_current_index(cell);

		while (IsA(var, RelabelType))
			var = (Var *) ((RelabelType *) var)->arg;
		if (!IsA(var, Var) || var->varattno <= 0)
			return NULL;
		reader->attributes[i] = var->varattno - 1;
		reader->needed = Max(reader->needed, var->varattno);
		reader->offsets[i] =
			fixed_offset(RelationGetDescr(scan->ss_currentRelation), var->varattno - 1);
		reader->offsets_fixed &= reader->offsets[i] >= 0;
	}
	return reader;
}

static void
read_at_offset(Column *column, char **data, int rows, int offset)
{
#define READ_ALL(by_value, length) \
	for (int row = 0; row < rows; row++) \
	column->values[row] = fetch_att(data[row] + offset, by_value, length)

	/* Constant arguments let the compiler make tight loops of the usual cases. */
	if (!column->by_value)
		READ_ALL(false, -1);
	else if (column->length == sizeof(int64))
		READ_ALL(true, sizeof(int64));
	else
		READ_ALL(true, column->length);
}

/* The scan's own slot knows about NULLs, varlenas and added columns. */
static void
read_through_slot(PageReader *reader, Batch *batch, HeapTupleHeader *tuples, int rows)
{
	TupleTableSlot *slot = reader->scan->ss_ScanTupleSlot;
	HeapScanDesc heap = (HeapScanDesc) reader->scan->ss_currentScanDesc;

	for (int row = 0; row < rows; row++)
	{
		heap->rs_ctup.t_data = tuples[row];
		ExecStoreBufferHeapTuple(&heap->rs_ctup, slot, heap->rs_cbuf);
		slot_getsomeattrs(slot, reader->needed);
		for (int i = 0; i < batch->ncolumns; i++)
			column_set(&batch->columns[i], row, slot->tts_values[reader->attributes[i]],
					   slot->tts_isnull[reader->attributes[i]]);
	}
}

/*
 * Waiting for memory is most of the cost here.  Pages that were loaded in order
 * sit in consecutive buffers, so we can often guess the next one and prefetch it.
 * Without a guess, this returns the current page, which is harmless.
 */
static const char *
guess_next_page(PageReader *reader, Buffer buffer)
{
	bool in_order =
		buffer == reader->last_buffer + 1 && buffer > 0 && buffer < NBuffers;

	reader->last_buffer = buffer;
	return BufferGetPage(in_order ? buffer + 1 : buffer);
}

/* Read the row that the scan has just returned, and the rest of its page. */
int
page_reader_read(PageReader *reader, Batch *batch)
{
	HeapScanDesc heap = (HeapScanDesc) reader->scan->ss_currentScanDesc;
	Page page = BufferGetPage(heap->rs_cbuf);
	const OffsetNumber *visible = heap->rs_vistuples + heap->rs_cindex;
	int rows = heap->rs_ntuples - heap->rs_cindex;
	HeapTupleHeader tuples[BATCH_ROWS];
	char *data[BATCH_ROWS];
	const char *ahead = guess_next_page(reader, heap->rs_cbuf);
	int flags = 0;
	int fewest = reader->needed; /* attributes in a tuple */

	Assert(heap->rs_base.rs_flags & SO_ALLOW_PAGEMODE);
	for (int row = 0; row < rows; row++)
	{
		HeapTupleHeader tuple =
			(HeapTupleHeader) PageGetItem(page, PageGetItemId(page, visible[row]));

		__builtin_prefetch(ahead + ((char *) tuple - page), 0, 2);
		tuples[row] = tuple;
		data[row] = (char *) tuple + tuple->t_hoff;
		flags |= tuple->t_infomask;
		fewest = Min(fewest, (int) HeapTupleHeaderGetNatts(tuple));
	}

	if (reader->offsets_fixed && !(flags & HEAP_HASNULL) && fewest == reader->needed)
		for (int i = 0; i < batch->ncolumns; i++)
			read_at_offset(&batch->columns[i], data, rows, reader->offsets[i]);
	else
		read_through_slot(reader, batch, tuples, rows);

	for (int offset = 0; offset < ((PageHeader) page)->pd_lower;
		 offset += PREFETCH_STEP)
		__builtin_prefetch(ahead + offset, 0, 2);

	/* Account for the rows as if the scan had returned them. */
	heap->rs_cindex = heap->rs_ntuples - 1;
	if (heap->rs_base.rs_rd->pgstat_info)
		pgstat_tuples_returned(heap->rs_base.rs_rd) += rows - 1;
	if (reader->scan->ps.instrument)
		InstrUpdateTupleCount(reader->scan->ps.instrument, rows - 1);
	return rows;
}
