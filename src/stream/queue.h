/*
 * queue.h
 *	  The table of events that were inserted or deleted since the last refresh.
 */
#ifndef SESSIONWIN_QUEUE_H
#define SESSIONWIN_QUEUE_H

#include "datatype/timestamp.h"

#include "stream/definition.h"
#include "stream/link.h"

/* Where one trigger's events go. */
typedef struct Queue
{
	Oid table;
	Oid origin; /* the trigger */
	TupleDesc layout;
	int inputs;
} Queue;

/* One statement's way into a queue.  It begins as zeros, but for the queue. */
typedef struct QueueWriter
{
	const Queue *queue;
	int64 events;
	uint64 generation;		  /* of the batches */
	struct Batch *batches[2]; /* for inserts and for deletes */
} QueueWriter;

/* What a refresh found in the queue. */
typedef struct Backlog
{
	bool empty;
	bool deletes;
	bool incomplete;	  /* the queue does not tell the whole story */
	TimestampTz earliest; /* of all events */
	TimestampTz latest;	  /* of the inserts that are not in the future */
} Backlog;

extern TupleDesc queue_layout(const Definition *definition);
extern bool queue_fits(Relation table, TupleDesc layout);
extern char *queue_events(const Link *link, const Definition *definition);
extern char *queue_length(const Link *link);

extern void queue_put(QueueWriter *writer, bool deleted, const NullableDatum *inputs);
extern void queue_put_unknown(Oid table);
extern void queue_flush(void);
extern Backlog queue_take(Oid queue, List *origins, TimestampTz now);

#endif /* SESSIONWIN_QUEUE_H */
