/*
 * partitions.h
 *	  What has become of the source's partitions since the last refresh.
 */
#ifndef SESSIONWIN_STREAM_PARTITIONS_H
#define SESSIONWIN_STREAM_PARTITIONS_H

#include "stream/capture/backlog.h"
#include "stream/catalog/survey.h"

typedef struct Partitions
{
	Leaves all;
	Leaves kept;	/* the queue tells what has happened in these */
	Leaves fresh;	/* none of their rows has been counted */
	Leaves gone;	/* as they were known; they are not among the kept */
	Leaves pruned;	/* some of those */
	bool truncated; /* a hypertable, whose chunks have thus not been pruned */

	/* The times of the pruned leaves that are not traced; empty if there are none. */
	TimestampTz pruned_from;
	TimestampTz pruned_until;
	bool pruned_first; /* did no other leaf have earlier events? */

	const char *lost; /* why rows that were counted may be gone, or NULL */
} Partitions;

extern Partitions partitions_compare(const Stream *stream, const Survey *survey,
									 const Backlog *backlog, bool distrust);
extern bool partitions_missed_one(const Stream *stream, const Partitions *partitions);
extern Leaves leaves_from_array(ArrayType *array);
extern ArrayType *leaves_to_keep(Leaves leaves);

#endif /* SESSIONWIN_STREAM_PARTITIONS_H */
