/*
 * heap_blocks.c
 *	  Pinning the blocks of a sequential scan, one after another.
 *
 * The scan's descriptor still chooses the first block and the buffer strategy, and
 * divides the blocks among workers.  What we add pays during a "streak", in which each
 * block's buffer comes soon after that of the block before.  That is usual, since buffers
 * are handed out in order: upwards, or downwards if a DROP has freed them, and by turns
 * with an index or another worker.  Elsewhere it costs next to nothing.
 *
 * - Looking a block up misses the processor's cache several times, which is a third of a
 *   simple query.  While a streak lasts, we try the next few buffers first.
 *
 * - A new worker has none of the buffers in its page tables.  It maps a streak's with
 *   one call instead of many faults, and unmaps them as it goes.  Otherwise it would do
 *   that when it exits, while the leader can only wait.
 */
#include "postgres.h"

#include <sys/mman.h>

#include "access/parallel.h"
#include "access/syncscan.h"
#include "access/tableam.h"
#include "pgstat.h"
#include "port/pg_bitutils.h"
#include "storage/buf_internals.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "batch/heap_blocks.h"
#include "compat.h"

/* A process of a parallel scan takes up to this many blocks at once, and maps as many. */
#define CHUNK_BLOCKS 128
#define MIN_CHUNKS 128

/* A streak passes over fewer buffers than this. */
#define STREAK_REACH 8

/* A streak must be this long for a worker to count on it. */
#define MAPPED_STREAK 16

/* A multiple of the size of a memory page, on any system. */
#define MAPPING_UNIT 65536

typedef struct Mapping
{
	Buffer first;
	Buffer end;
} Mapping;

struct Blocks
{
	HeapScanDesc heap;
	BlockNumber chosen;	 /* how many have been */
	BlockNumber waiting; /* one that is chosen but not pinned, if valid */
	bool exhausted;

	Buffer last;
	BlockNumber last_block;
	int direction;	 /* of the buffers' numbers: 1 or -1 */
	int64 streak;	 /* its length so far */
	uint32 unbroken; /* how many have come with none going to another process */
	Mapping mapped[2];
	struct ReadStream *stream;
};

static BlockNumber
choose_shared_block(Blocks *blocks)
{
	HeapScanDesc heap = blocks->heap;
	Relation table = heap->rs_base.rs_rd;
	ParallelBlockTableScanDesc shared =
		(ParallelBlockTableScanDesc) heap->rs_base.rs_parallel;
	ParallelBlockTableScanWorker own = heap->rs_parallelworkerdata;

	if (blocks->chosen == 0)
	{
		uint32 chunk = pg_prevpower2_32(Max(heap->rs_nblocks / MIN_CHUNKS, 1));

		table_block_parallelscan_startblock_init(table, own, shared);
		own->phsw_chunk_size = Max(own->phsw_chunk_size, Min(chunk, CHUNK_BLOCKS));
	}
	return table_block_parallelscan_nextpage(table, own, shared);
}

static BlockNumber
choose_block(Blocks *blocks)
{
	HeapScanDesc heap = blocks->heap;
	BlockNumber block = blocks->waiting;

	blocks->waiting = InvalidBlockNumber;
	if (block != InvalidBlockNumber || blocks->exhausted)
		return block;

	if (heap->rs_base.rs_parallel != NULL)
		block = choose_shared_block(blocks);
	else if (heap->rs_nblocks > 0)
	{
		block = ((uint64) heap->rs_startblock + blocks->chosen) % heap->rs_nblocks;
		if (heap->rs_base.rs_flags & SO_ALLOW_SYNC)
			ss_report_location(heap->rs_base.rs_rd, block);
		if (blocks->chosen == heap->rs_nblocks)
			block = InvalidBlockNumber;
	}
	blocks->chosen++;
	blocks->exhausted = block == InvalidBlockNumber;
	return block;
}

/* Where a block is if the streak goes on and passes over no buffer. */
static inline int64
expected_buffer(const Blocks *blocks, BlockNumber block)
{
	return blocks->last + blocks->direction * ((int64) block - blocks->last_block);
}

/*
 * The buffer that would continue the streak, if a look without any lock suggests that
 * it has the block.  ReadRecentBuffer() does not count as a use, so a buffer that is
 * about to be evicted goes the usual way.
 */
static Buffer
guess_buffer(const Blocks *blocks, BlockNumber block)
{
	int64 guess = expected_buffer(blocks, block);

	if (blocks->streak == 0 || block == InvalidBlockNumber ||
		RelationUsesLocalBuffers(blocks->heap->rs_base.rs_rd))
		return InvalidBuffer;
	for (int i = 0; i < STREAK_REACH && guess >= 1 && guess <= NBuffers; i++)
	{
		BufferDesc *header = GetBufferDescriptor(guess - 1);

		__builtin_prefetch((BufferDescPadded *) header +
							   STREAK_REACH * (ptrdiff_t) blocks->direction,
						   1);
		if (header->tag.blockNum == block)
			return BUF_STATE_GET_USAGECOUNT(pg_atomic_read_u32(&header->state)) > 0
					   ? guess
					   : InvalidBuffer;
		guess += blocks->direction;
	}
	return InvalidBuffer;
}

static Buffer
pin_by_guess(Blocks *blocks)
{
	Relation table = blocks->heap->rs_base.rs_rd;
	BlockNumber block = choose_block(blocks);
	Buffer guess = guess_buffer(blocks, block);

	if (BufferIsValid(guess) &&
		ReadRecentBuffer(relation_locator(table), MAIN_FORKNUM, block, guess))
	{
		pgstat_count_buffer_read(table);
		pgstat_count_buffer_hit(table);
		return guess;
	}
	blocks->waiting = block;
	blocks->streak = 0;
	return InvalidBuffer;
}

#if PG_VERSION_NUM >= 170000

/* A read stream combines and starts reads early.  It pauses when guessing would work. */
static BlockNumber
block_for_stream(ReadStream *stream, void *arg, void *per_buffer_data)
{
	Blocks *blocks = arg;
	BlockNumber block = choose_block(blocks);

	if (!BufferIsValid(guess_buffer(blocks, block)))
		return block;
	blocks->waiting = block;
	return InvalidBlockNumber;
}

static Buffer
pin_block(Blocks *blocks)
{
	HeapScanDesc heap = blocks->heap;

	for (;;)
	{
		Buffer buffer;

		if (blocks->stream == NULL)
		{
			MemoryContext caller;

			if (BufferIsValid(buffer = pin_by_guess(blocks)) ||
				blocks->waiting == InvalidBlockNumber)
				return buffer;
			caller = MemoryContextSwitchTo(GetMemoryChunkContext(blocks));
			blocks->stream = read_stream_begin_relation(
				READ_STREAM_SEQUENTIAL, heap->rs_strategy, heap->rs_base.rs_rd,
				MAIN_FORKNUM, block_for_stream, blocks, 0);
			MemoryContextSwitchTo(caller);
		}
		if (BufferIsValid(buffer = read_stream_next_buffer(blocks->stream, NULL)))
			return buffer;
		read_stream_end(blocks->stream);
		blocks->stream = NULL;
	}
}

#else

static Buffer
pin_block(Blocks *blocks)
{
	Buffer buffer = pin_by_guess(blocks);

	if (BufferIsValid(buffer) || blocks->waiting == InvalidBlockNumber)
		return buffer;
	return ReadBufferExtended(blocks->heap->rs_base.rs_rd, MAIN_FORKNUM,
							  choose_block(blocks), RBM_NORMAL,
							  blocks->heap->rs_strategy);
}

#endif

#ifdef MADV_POPULATE_READ

/* On shared memory, both kinds of advice change only this process's page tables. */
static void
advise(Mapping buffers, int advice)
{
	uintptr_t base = (uintptr_t) BufferBlocks;
	uintptr_t first =
		TYPEALIGN(MAPPING_UNIT, base + (Size) BLCKSZ * (buffers.first - 1));
	uintptr_t end = TYPEALIGN(MAPPING_UNIT, base + (Size) BLCKSZ * (buffers.end - 1));

	if (first < end && end <= base + (Size) BLCKSZ * NBuffers)
		(void) madvise((void *) first, end - first, advice);
}

/*
 * Map the rest of the worker's chunk or, if it seems to have the table to itself, more.
 * The last stretch stays mapped too, as our caller is still reading its end.
 */
static void
map_ahead(Blocks *blocks, Buffer buffer)
{
	ParallelBlockTableScanWorker own = blocks->heap->rs_parallelworkerdata;
	Mapping *mapped = blocks->mapped;
	int count;

	if (own == NULL || (buffer >= mapped[0].first && buffer < mapped[0].end) ||
		blocks->stream != NULL)
		return;
	advise(mapped[1], MADV_DONTNEED);
	mapped[1] = mapped[0];
	count = Min(Max(own->phsw_chunk_remaining + 1, blocks->unbroken), CHUNK_BLOCKS);
	mapped[0] = blocks->direction > 0
					? (Mapping){buffer, buffer + count}
					: (Mapping){Max(buffer + 1 - count, 1), buffer + 1};
	advise(mapped[0], MADV_POPULATE_READ);
}

#else
#define map_ahead(blocks, buffer) ((void) 0)
#endif

Blocks *
blocks_begin(HeapScanDesc heap)
{
	Blocks *blocks = palloc0(sizeof(Blocks));

	blocks->heap = heap;
	blocks->direction = 1;
	blocks->waiting = InvalidBlockNumber;
	return blocks;
}

/* Pin the scan's next block, or return InvalidBuffer at its end. */
Buffer
blocks_next(Blocks *blocks)
{
	Buffer buffer = pin_block(blocks);
	BlockNumber block;
	int64 passed;

	if (!BufferIsValid(buffer))
		return InvalidBuffer;
	block = BufferGetBlockNumber(buffer);
	passed = (buffer - expected_buffer(blocks, block)) * blocks->direction;
	if (passed >= 0 && passed < STREAK_REACH)
		blocks->streak++;
	else
	{
		blocks->streak = 0;
		blocks->direction = buffer < blocks->last ? -1 : 1;
	}
	blocks->unbroken = block == blocks->last_block + 1 ? blocks->unbroken + 1 : 0;
	blocks->last = buffer;
	blocks->last_block = block;
	if (blocks->streak >= MAPPED_STREAK && IsParallelWorker())
		map_ahead(blocks, buffer);
	return buffer;
}
