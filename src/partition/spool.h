/*
 * spool.h
 *	  Records divided into partitions by the hash of their key.
 *
 * A partition is a list of chunks in memory and, once the spool's budget is spent,
 * chains of chunks in temporary files.
 */
#ifndef SESSIONWIN_SPOOL_H
#define SESSIONWIN_SPOOL_H

#include "storage/sharedfileset.h"

#include "partition/file.h"
#include "partition/record.h"

#define MAX_PARTITION_BITS 10
#define MAX_PARTITIONS (1 << MAX_PARTITION_BITS)

typedef struct SpoolShape
{
	int used_bits; /* of the hash, by the spools that this one divides further */
	int bits;	   /* there are 2^bits partitions */
	Size chunk_words;
	Size budget; /* bytes of memory */
} SpoolShape;

typedef struct Chunk
{
	struct Chunk *next;
	Size length;
	uint64 words[FLEXIBLE_ARRAY_MEMBER];
} Chunk;

/* Where a chunk is in a file.  Each one there links to the one before it. */
typedef struct ChunkLink
{
	FilePlace place;
	Size length; /* in words; zero if there is no chunk */
} ChunkLink;

typedef struct FileChain
{
	BufFile *file;
	ChunkLink last;
} FileChain;

/* The part of a partition that every record touches, kept apart to save cache. */
typedef struct WriteCursor
{
	uint64 *next;
	uint64 *end;
	int64 items; /* rows and runs */
} WriteCursor;

typedef struct Partition
{
	Chunk *first;
	Chunk *last;
	ChunkLink spilled; /* in the spool's own file */
	List *chains;	   /* of FileChain, in other files */
	int64 file_words;  /* in both */
} Partition;

typedef struct Spool
{
	SpoolShape shape;
	WriteCursor *cursors;
	Partition *partitions;

	MemoryContext context;
	MemoryContext slabs; /* chunks are cut from large blocks */
	Size slab_bytes;
	char *slab_next;
	char *slab_end;
	Chunk *free_chunks;
	Size longest_chunk; /* in words, of those that are longer than usual */

	SharedFileSet *fileset; /* if others will read the file, and under what name */
	const char *file_name;
	BufFile *file;
	FilePlace file_end;
	int64 file_bytes;
	List *other_files;
} Spool;

extern SpoolShape spool_shape(double bytes, Size budget, int used_bits);
extern Spool *spool_create(SpoolShape shape);
extern void spool_destroy(Spool *spool);
extern Record *spool_reserve_slow(Spool *spool, int partition, Size length);
extern void spool_finish_writing(Spool *spool);
extern void spool_spill(Spool *spool, int partition);
extern void spool_spill_all(Spool *spool);
extern Chunk *spool_take_chunk(Spool *spool, int partition);
extern void spool_free_chunk(Spool *spool, Chunk *chunk);
extern void spool_add_chunk(Spool *spool, int partition, const uint64 *words,
							Size length);
extern void spool_add_chain(Spool *spool, int partition, BufFile *file, ChunkLink last,
							int64 words);
extern List *spool_file_chains(Spool *spool, int partition);
extern void chain_read(FileChain *chain, uint64 *words);

static inline int
spool_partitions(const Spool *spool)
{
	return 1 << spool->shape.bits;
}

/* The table of keys uses the low bits of the hash, so we take the high ones. */
static inline int
spool_partition_of(const Spool *spool, uint32 hash)
{
	return (uint32) ((uint64) hash << spool->shape.used_bits) >>
		   (32 - spool->shape.bits);
}

/* Room for a record of so many items, which the caller must fill in before the next call. */
static inline Record *
spool_reserve(Spool *spool, uint32 hash, Size length, uint32 items)
{
	int partition = spool_partition_of(spool, hash);
	WriteCursor *cursor = &spool->cursors[partition];
	uint64 *words = cursor->next;

	cursor->items += items;
	if (unlikely(length > (Size) (cursor->end - words)))
		return spool_reserve_slow(spool, partition, length);
	cursor->next = words + length;

	/* There are more partitions than the processor can follow by itself. */
	__builtin_prefetch(words + 16, 1);
	return (Record *) words;
}

static inline void
spool_copy_record(Spool *spool, const Record *record)
{
	Size length = record_length(record);

	memcpy(spool_reserve(spool, record->hash, length, record_items(record)), record,
		   sizeof(uint64) * length);
}

#endif /* SESSIONWIN_SPOOL_H */
