/*
 * batch.h
 *	  Reading a plan's rows a few hundred at a time, into columns.
 */
#ifndef SESSIONWIN_BATCH_H
#define SESSIONWIN_BATCH_H

#include "access/htup_details.h"
#include "nodes/execnodes.h"

#define BATCH_ROWS MaxHeapTuplesPerPage

typedef struct Column
{
	int16 length; /* as in pg_type */
	bool by_value;
	bool packable;	/* may its values have short varlena headers? */
	bool has_nulls; /* in this batch; if not, isnull is all false */
	bool isnull[BATCH_ROWS];
	Datum values[BATCH_ROWS];
} Column;

typedef struct Batch
{
	int ncolumns;
	Column *columns;
	MemoryContext context; /* is reset for each batch */

	/* private */
	PlanState *input;
	bool exhausted;
	struct PageReader *pages;
} Batch;

extern Batch *batch_create(PlanState *input);
extern int batch_read(Batch *batch);

/* pages.c */
extern struct PageReader *page_reader_create(PlanState *input);
extern int page_reader_read(struct PageReader *reader, Batch *batch);

static inline void
column_set(Column *column, int row, Datum value, bool isnull)
{
	column->values[row] = value;
	if (unlikely(isnull))
		column->isnull[row] = column->has_nulls = true;
}

#endif /* SESSIONWIN_BATCH_H */
