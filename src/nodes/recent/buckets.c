/*
 * buckets.c
 *	  The full read's result, kept for the remaining rows of a join.
 *
 * The rows are divided by the hashes of the join's equalities, and a scan returns only
 * the bucket that the outer row hashes to.  The join still tests every row.  Without an
 * equality there is just one bucket.
 *
 * A hash join that spills puts off outer rows, which we cannot do under a nested loop.
 * So whenever memory is full, each bucket's rows go to one file as a "run", which begins
 * with the place of the bucket's run before.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/buffile.h"
#include "utils/memutils.h"

#include "nodes/recent/buckets.h"

/* There is a bucket for so many bytes of memory, so that a run is worth its read. */
#define BYTES_PER_BUCKET 1024
#define MOST_BUCKETS 65536

typedef struct Run
{
	int rows; /* zero if there is no such run */
	int segment;
	off_t offset;
} Run;

typedef struct Bucket
{
	List *rows; /* MinimalTuples */
	Run last_run;
} Bucket;

struct Buckets
{
	PlanState *input;
	ExprContext *context;
	List *row_hashes;	/* ExprStates, over a row of the input */
	List *outer_hashes; /* and over the Params that the join sets */
	int count;
	Bucket *buckets; /* NULL until the input has been read */
	MemoryContext row_context;
	BufFile *file;
	TupleTableSlot *slot;

	/* What the current scan has still to return */
	List *rows;
	int rows_in_memory;
	int rows_in_run;
	Run next_run;
};

int
buckets_wanted(List *hashes)
{
	return hashes == NIL
			   ? 1
			   : (int) Min(get_hash_memory_limit() / BYTES_PER_BUCKET, MOST_BUCKETS);
}

Buckets *
buckets_create(PlanState *input, List *row_hashes, List *outer_hashes)
{
	Buckets *self = palloc0(sizeof(Buckets));

	self->input = input;
	self->context = CreateExprContext(input->state);
	self->row_hashes = ExecInitExprList(row_hashes, NULL);
	self->outer_hashes = ExecInitExprList(outer_hashes, NULL);
	self->count = buckets_wanted(row_hashes);
	self->row_context = AllocSetContextCreate(
		CurrentMemoryContext, "SessionChoice rows", ALLOCSET_DEFAULT_MINSIZE,
		ALLOCSET_DEFAULT_INITSIZE, ALLOCSET_DEFAULT_INITSIZE * 8);
	self->slot = ExecInitExtraTupleSlot(input->state, ExecGetResultType(input),
										&TTSOpsMinimalTuple);
	return self;
}

static Bucket *
bucket_of(const Buckets *self, List *hashes)
{
	uint32 combined = 0;
	ListCell *cell;

	ResetExprContext(self->context);
	foreach (cell, hashes)
	{
		bool isnull;
		Datum hash = ExecEvalExprSwitchContext(lfirst(cell), self->context, &isnull);

		combined = hash_combine(combined, isnull ? 0 : DatumGetUInt32(hash));
	}
	return &self->buckets[combined % self->count];
}

static void
write_runs(Buckets *self)
{
	if (self->file == NULL)
		self->file = BufFileCreateTemp(false);
	for (int i = 0; i < self->count; i++)
	{
		Bucket *bucket = &self->buckets[i];
		Run run = {.rows = list_length(bucket->rows)};
		ListCell *cell;

		if (run.rows == 0)
			continue;
		BufFileTell(self->file, &run.segment, &run.offset);
		BufFileWrite(self->file, &bucket->last_run, sizeof(Run));
		foreach (cell, bucket->rows)
			BufFileWrite(self->file, lfirst(cell),
						 ((MinimalTuple) lfirst(cell))->t_len);
		*bucket = (Bucket){NIL, run};
	}
	MemoryContextReset(self->row_context);
}

static void
fill(Buckets *self)
{
	Size limit = get_hash_memory_limit();

	self->buckets = palloc0(sizeof(Bucket) * self->count);
	for (;;)
	{
		TupleTableSlot *row = self->context->ecxt_scantuple = ExecProcNode(self->input);
		MemoryContext caller;
		Bucket *bucket;

		if (TupIsNull(row))
			return;
		bucket = bucket_of(self, self->row_hashes);
		caller = MemoryContextSwitchTo(self->row_context);
		bucket->rows = lappend(bucket->rows, ExecCopySlotMinimalTuple(row));
		MemoryContextSwitchTo(caller);
		if (MemoryContextMemAllocated(self->row_context, false) > limit)
			write_runs(self);
	}
}

/* Has the input been read, and are its own parameters still the same? */
bool
buckets_are_current(const Buckets *self)
{
	return self->buckets != NULL && self->input->chgParam == NULL;
}

void
buckets_begin_scan(Buckets *self)
{
	const Bucket *bucket;

	if (!buckets_are_current(self))
	{
		buckets_clear(self);
		fill(self);
	}
	bucket = bucket_of(self, self->outer_hashes);
	self->rows = bucket->rows;
	self->rows_in_memory = list_length(bucket->rows);
	self->rows_in_run = 0;
	self->next_run = bucket->last_run;
}

static void
read_bytes(BufFile *file, void *bytes, Size size)
{
	if (BufFileRead(file, bytes, size) != size)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not read from SessionChoice's temporary file"));
}

static void
open_next_run(Buckets *self)
{
	if (BufFileSeek(self->file, self->next_run.segment, self->next_run.offset,
					SEEK_SET) != 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not seek in SessionChoice's temporary file"));
	self->rows_in_run = self->next_run.rows;
	read_bytes(self->file, &self->next_run, sizeof(Run));
}

/* The scan's next row, or NULL. */
TupleTableSlot *
buckets_next(Buckets *self)
{
	MinimalTuple row;
	uint32 length;

	if (self->rows_in_memory > 0)
		return ExecStoreMinimalTuple(list_nth(self->rows, --self->rows_in_memory),
									 self->slot, false);
	if (self->rows_in_run == 0 && self->next_run.rows == 0)
		return NULL;
	if (self->rows_in_run == 0)
		open_next_run(self);
	self->rows_in_run--;
	read_bytes(self->file, &length, sizeof(length));
	row = palloc(length);
	row->t_len = length;
	read_bytes(self->file, (char *) row + sizeof(length), length - sizeof(length));
	return ExecStoreMinimalTuple(row, self->slot, true);
}

void
buckets_clear(Buckets *self)
{
	ExecClearTuple(self->slot);
	MemoryContextReset(self->row_context);
	if (self->file != NULL)
		BufFileClose(self->file);
	if (self->buckets != NULL)
		pfree(self->buckets);
	self->file = NULL;
	self->buckets = NULL;
}
