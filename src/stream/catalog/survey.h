/*
 * survey.h
 *	  Noticing the changes to a stream that fire no trigger.
 */
#ifndef SESSIONWIN_STREAM_SURVEY_H
#define SESSIONWIN_STREAM_SURVEY_H

#include "stream/catalog/stream.h"

/* A table that holds rows of the source: the source itself, a partition or a chunk. */
typedef struct Leaf
{
	/* These are all of one size, because the state stores leaves as a bigint[]. */
	int64 trigger; /* its OID marks the leaf's rows in the queue */
	int64 table;
	int64 name;	   /* a hash of it, which alone survives a restore */
	int64 version; /* changes whenever rows may have come or gone unseen */
	int64 capture; /* the version of its trigger; this and the files make up its own */
	int64 file;
	int64 compressed_file; /* of a chunk, or 0 */
	int64 writer;	/* one that may not know the trigger to be enabled ALWAYS, or 0 */
	int64 occupied; /* did it have a row, when it was last refreshed? */

	/* For a range partition that ages; see bounds.c. */
	int64 divided;	  /* the ancestor that has the ranges, or 0 */
	int64 rank;		  /* lower for older ones under that */
	TimestampTz from; /* of its events; infinite unless the ranges are of their time */
	TimestampTz until;
	int64 traced; /* may other leaves that stay have events of the same times? */
} Leaf;

/* In order of trigger. */
typedef struct Leaves
{
	Leaf *items;
	int count;
} Leaves;

/* A version or fingerprint that matches none. */
#define NO_VERSION 0

typedef struct Survey
{
	int64 fingerprint;
	Leaves leaves;
	Leaves lookups; /* the look-up tables, which have no bounds */
	bool hypertable;
	bool stale;		  /* something changed after the active snapshot was taken */
	bool uncommitted; /* something was changed by this transaction */
	bool not_always;  /* a trigger would miss the writes of logical replication */
} Survey;

extern List *source_tables(const Definition *definition, LOCKMODE mode);
extern void source_check_kind(const Definition *definition);
extern Survey survey_stream(const Stream *stream);
extern Survey survey_in_new_snapshot(const Stream *stream);
extern Survey survey_and_mend(const Stream *stream);
extern int64 storage_version(const Link *link);
extern Leaf *leaves_find(Leaves leaves, Oid trigger);
extern Leaf *leaves_find_table(Leaves leaves, Oid table);
extern Leaves leaves_traced(Leaves leaves);

#endif /* SESSIONWIN_STREAM_SURVEY_H */
