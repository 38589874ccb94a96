/*
 * spool.c
 *	  Records divided into partitions by the hash of their key.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "core/memory.h"
#include "partition/spool.h"

/* A partition of this size is grouped within the processor's cache. */
#define IDEAL_PARTITION_BYTES (1024 * 1024)

#define MIN_PARTITION_BITS 3
#define MIN_CHUNK_BYTES 2048
#define MAX_CHUNK_BYTES (32 * 1024)
#define MIN_SLAB_BYTES ((Size) 32 * 1024)
#define MAX_SLAB_BYTES ((Size) 64 * 1024 * 1024)

/* Choose the partitions and chunks for about this many bytes of records. */
SpoolShape
spool_shape(double bytes, Size budget, int used_bits)
{
	double ideal = Min(IDEAL_PARTITION_BYTES, budget / 4);
	int bits = MIN_PARTITION_BITS;
	Size chunk = MIN_CHUNK_BYTES;

	while (bits < MAX_PARTITION_BITS && bytes > ideal * (1 << bits) &&
		   (Size) 2 * BLCKSZ << bits <= budget)
		bits++;
	while (chunk < MAX_CHUNK_BYTES && bytes > 8.0 * (chunk << bits) &&
		   2 * chunk << bits <= budget)
		chunk *= 2;

	/* Chunks are a little short of a power of two, so that they share no cache sets. */
	return (SpoolShape){.used_bits = Min(used_bits, 32),
						.bits = bits,
						.chunk_words =
							(chunk - PG_CACHE_LINE_SIZE / 2 - sizeof(Chunk)) /
							sizeof(uint64),
						.budget = Max(budget, chunk << bits)};
}

Spool *
spool_create(SpoolShape shape)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "session spool",
												  ALLOCSET_SMALL_SIZES);
	Spool *spool = MemoryContextAllocZero(context, sizeof(Spool));

	spool->shape = shape;
	spool->context = context;
	spool->cursors = MemoryContextAllocZero(context, sizeof(WriteCursor) << shape.bits);
	spool->partitions =
		MemoryContextAllocZero(context, sizeof(Partition) << shape.bits);
	spool->slabs =
		AllocSetContextCreate(context, "session chunks", ALLOCSET_SMALL_SIZES);
	return spool;
}

void
spool_destroy(Spool *spool)
{
	ListCell *cell;

	if (spool->file)
		BufFileClose(spool->file);
	foreach (cell, spool->other_files)
		BufFileClose(lfirst(cell));
	MemoryContextDelete(spool->context);
}

static inline Size
chunk_bytes(Size words)
{
	return sizeof(Chunk) + sizeof(uint64) * words;
}

/*
 * Make a chunk with room for "length" words.  A record that is longer than the usual
 * chunk gets one of its own.  Returns NULL if the budget is spent, unless "force" is set.
 */
static Chunk *
allocate_chunk(Spool *spool, Size length, bool force)
{
	Size size = chunk_bytes(Max(length, spool->shape.chunk_words));
	Size room = spool->shape.budget - Min(spool->slab_bytes, spool->shape.budget);
	Chunk *chunk = spool->free_chunks;

	if (length > spool->shape.chunk_words)
	{
		if (room < size && !force)
			return NULL;
		spool->slab_bytes += size;
		spool->longest_chunk = Max(spool->longest_chunk, length);
		return MemoryContextAllocHuge(spool->slabs, size + VALUE_PADDING);
	}
	if (chunk != NULL)
	{
		spool->free_chunks = chunk->next;
		return chunk;
	}

	if ((Size) (spool->slab_end - spool->slab_next) < size)
	{
		Size slab = Min(Max(3 * spool->slab_bytes, MIN_SLAB_BYTES), MAX_SLAB_BYTES);

		if (room < size && !force)
			return NULL;
		slab = Max(Min(slab, room), size);
		spool->slab_next = allocate_block(spool->slabs, slab + VALUE_PADDING);
		spool->slab_end = spool->slab_next + slab;
		spool->slab_bytes += slab;
	}
	chunk = (Chunk *) spool->slab_next;
	spool->slab_next += size;
	return chunk;
}

void
spool_free_chunk(Spool *spool, Chunk *chunk)
{
	if (chunk->length > spool->shape.chunk_words)
	{
		spool->slab_bytes -= chunk_bytes(chunk->length);
		pfree(chunk);
		return;
	}
	chunk->next = spool->free_chunks;
	spool->free_chunks = chunk;
}

static void
write_to_file(Spool *spool, Partition *partition, const uint64 *words, Size length)
{
	if (length == 0)
		return;
	if (spool->file == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(spool->context);

		spool->file = spool->fileset
						  ? shared_file_create(spool->fileset, spool->file_name)
						  : BufFileCreateTemp(false);
		MemoryContextSwitchTo(caller);
	}

	CHECK_FOR_INTERRUPTS();
	file_seek(spool->file, spool->file_end);
	BufFileWrite(spool->file, &partition->spilled, sizeof(ChunkLink));
	BufFileWrite(spool->file, (void *) words, sizeof(uint64) * length);

	partition->spilled = (ChunkLink){spool->file_end, length};
	partition->file_words += length;
	spool->file_end = file_tell(spool->file);
	spool->file_bytes += sizeof(ChunkLink) + sizeof(uint64) * length;
}

/* Read the last chunk of a chain into "words", and shorten the chain by it. */
void
chain_read(FileChain *chain, uint64 *words)
{
	Size size = sizeof(uint64) * chain->last.length;

	CHECK_FOR_INTERRUPTS();
	file_seek(chain->file, chain->last.place);
	file_read(chain->file, &chain->last, sizeof(ChunkLink));
	file_read(chain->file, words, size);
}

/* Unlink and return the partition's first chunk in memory, if there is one. */
Chunk *
spool_take_chunk(Spool *spool, int number)
{
	Partition *partition = &spool->partitions[number];
	Chunk *chunk = partition->first;

	if (chunk != NULL && (partition->first = chunk->next) == NULL)
		partition->last = NULL;
	return chunk;
}

/* Move a partition's chunks to the file, and keep their memory for others. */
void
spool_spill(Spool *spool, int number)
{
	Chunk *chunk;

	while ((chunk = spool_take_chunk(spool, number)) != NULL)
	{
		write_to_file(spool, &spool->partitions[number], chunk->words, chunk->length);
		spool_free_chunk(spool, chunk);
	}
}

static void
close_cursor(Spool *spool, int number)
{
	WriteCursor *cursor = &spool->cursors[number];
	Chunk *chunk = spool->partitions[number].last;

	if (chunk != NULL && cursor->next != NULL)
		chunk->length = cursor->next - chunk->words;
	cursor->next = cursor->end = NULL;
}

/* Add an empty chunk for "length" words to a partition, spilling if need be. */
static Chunk *
append_chunk(Spool *spool, int number, Size length)
{
	Partition *partition = &spool->partitions[number];
	Chunk *chunk;

	close_cursor(spool, number);
	chunk = allocate_chunk(spool, length, false);

	/*
	 * Spill this partition or, if it has nothing in memory, the next that has.
	 * Chunks of a partition without items are on their way to another process.
	 */
	for (int i = 0; chunk == NULL; i++)
	{
		int victim = (number + i) % spool_partitions(spool);

		if (spool->cursors[victim].items > 0)
		{
			close_cursor(spool, victim);
			spool_spill(spool, victim);
		}
		chunk = allocate_chunk(spool, length, i >= spool_partitions(spool));
	}

	chunk->next = NULL;
	chunk->length = 0;
	if (partition->last)
		partition->last->next = chunk;
	else
		partition->first = chunk;
	return partition->last = chunk;
}

Record *
spool_reserve_slow(Spool *spool, int number, Size length)
{
	Chunk *chunk;

	if (!AllocSizeIsValid(sizeof(uint64) * (length + 1) + VARHDRSZ))
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("row is too big to sessionize"),
				errdetail("A row, with its key uncompressed, is limited to 1 GB."));
	chunk = append_chunk(spool, number, length);
	spool->cursors[number].next = chunk->words + length;
	spool->cursors[number].end = chunk->words + Max(length, spool->shape.chunk_words);
	return (Record *) chunk->words;
}

/* Must come between the last spool_reserve() and any of the functions below. */
void
spool_finish_writing(Spool *spool)
{
	for (int i = 0; i < spool_partitions(spool); i++)
		close_cursor(spool, i);
}

/* Move every chunk to the file, and give their memory back. */
void
spool_spill_all(Spool *spool)
{
	for (int i = 0; i < spool_partitions(spool); i++)
		spool_spill(spool, i);
	MemoryContextReset(spool->slabs);
	spool->slab_bytes = 0;
	spool->slab_next = spool->slab_end = NULL;
	spool->free_chunks = NULL;
}

/* Add a copy of another spool's chunk.  The caller counts its items. */
void
spool_add_chunk(Spool *spool, int number, const uint64 *words, Size length)
{
	Chunk *chunk = spool->partitions[number].last;

	if (chunk == NULL || chunk->length + length > spool->shape.chunk_words)
		chunk = append_chunk(spool, number, length);
	memcpy(chunk->words + chunk->length, words, sizeof(uint64) * length);
	chunk->length += length;
}

/* Add chunks in a file.  The caller counts their items. */
void
spool_add_chain(Spool *spool, int number, BufFile *file, ChunkLink last, int64 words)
{
	Partition *partition = &spool->partitions[number];
	MemoryContext caller;
	FileChain *chain;

	if (last.length == 0)
		return;
	caller = MemoryContextSwitchTo(spool->context);
	chain = palloc(sizeof(FileChain));
	*chain = (FileChain){file, last};
	partition->chains = lappend(partition->chains, chain);
	partition->file_words += words;
	MemoryContextSwitchTo(caller);
}

/* All of a partition's chunks that are in files, as a list of FileChain. */
List *
spool_file_chains(Spool *spool, int number)
{
	Partition *partition = &spool->partitions[number];

	spool_add_chain(spool, number, spool->file, partition->spilled, 0);
	partition->spilled.length = 0;
	return partition->chains;
}
