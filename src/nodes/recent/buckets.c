/*
 * buckets.c
 *	  The full read's result, kept for the remaining rows of a join.
 *
 * The rows are divided by the hashes of the join's equalities, and a scan returns only
 * the bucket that the outer row hashes to.  The join still tests every row.  Without an
 * equality there is just one bucket.
 *
 * A hash join that spills puts off outer rows, which we cannot do under a nested loop.
 * So whenever memory is full, each bucket's rows go to one file as a "chunk", which begins
 * with the place of the bucket's chunk before.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "nodes/recent/buckets.h"
#include "partition/file.h"

/* There is a bucket for so many bytes of memory, so that a chunk is worth its read. */
#define BYTES_PER_BUCKET 1024
#define MOST_BUCKETS 65536

typedef struct BucketChunk
{
	int64 rows; /* zero if there is no such chunk */
	FilePlace place;
} BucketChunk;

typedef struct Bucket
{
	List *rows; /* MinimalTuples */
	BucketChunk last_chunk;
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
	int64 rows_in_chunk;
	BucketChunk next_chunk;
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
write_chunks(Buckets *self)
{
	if (self->file == NULL)
		self->file = BufFileCreateTemp(false);
	for (int i = 0; i < self->count; i++)
	{
		Bucket *bucket = &self->buckets[i];
		BucketChunk chunk = {.rows = list_length(bucket->rows)};
		ListCell *cell;

		if (chunk.rows == 0)
			continue;
		chunk.place = file_tell(self->file);
		BufFileWrite(self->file, &bucket->last_chunk, sizeof(BucketChunk));
		foreach (cell, bucket->rows)
			BufFileWrite(self->file, lfirst(cell),
						 ((MinimalTuple) lfirst(cell))->t_len);
		*bucket = (Bucket){NIL, chunk};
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
			write_chunks(self);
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
	self->rows_in_chunk = 0;
	self->next_chunk = bucket->last_chunk;
}

static void
open_next_chunk(Buckets *self)
{
	file_seek(self->file, self->next_chunk.place);
	self->rows_in_chunk = self->next_chunk.rows;
	file_read(self->file, &self->next_chunk, sizeof(BucketChunk));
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
	if (self->rows_in_chunk == 0 && self->next_chunk.rows == 0)
		return NULL;
	if (self->rows_in_chunk == 0)
		open_next_chunk(self);
	self->rows_in_chunk--;
	file_read(self->file, &length, sizeof(length));
	row = palloc(length);
	row->t_len = length;
	file_read(self->file, (char *) row + sizeof(length), length - sizeof(length));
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
