/*
 * chunk.h
 *	  Rows of the source, a few thousand at a time.
 */
#ifndef SESSIONWIN_STREAM_CHUNK_H
#define SESSIONWIN_STREAM_CHUNK_H

#include "stream/capture/layout.h"
#include "stream/catalog/definition.h"

/* What a row is, and what its reader wants done with it. */
typedef struct Tag
{
	char change; /* a Change */
	uint8 uses;	 /* 0 to leave the row out; otherwise the reader's own */
	Oid origin;	 /* the trigger of its leaf, if that is known */
} Tag;

typedef struct Chunk Chunk;
typedef void (*ChunkHandler)(void *arg, const Chunk *chunk);

/* A row has a value for each of definition->reads. */
struct Chunk
{
	const Definition *definition;
	TupleDesc columns;
	int count;
	Datum *values; /* row after row */
	bool *isnull;
	Tag *tags;

	int capacity;
	Size bytes;
	MemoryContext context; /* for the values, and for the handler */
	ChunkHandler handler;
	void *arg;
};

extern TupleDesc describe_reads(const Definition *definition);
extern Chunk *chunk_begin(const Definition *definition, ChunkHandler handler,
						  void *arg);
extern void chunk_add_queued(Chunk *chunk, Tag tag, const Layout *layout,
							 const Datum *values, const bool *isnull);
extern void chunk_add_row(Chunk *chunk, Tag tag, const Datum *values,
						  const bool *isnull);
extern void chunk_add_table(Chunk *chunk, Tag tag, Oid table);
extern void chunk_end(Chunk *chunk);

#endif /* SESSIONWIN_STREAM_CHUNK_H */
