/*
 * revisions.h
 *	  How the look-up tables differ from what the last refresh saw.
 */
#ifndef SESSIONWIN_STREAM_REVISIONS_H
#define SESSIONWIN_STREAM_REVISIONS_H

#include "stream/catalog/rowset.h"
#include "stream/catalog/stream.h"
#include "stream/refresh/tally.h"

/* The rows of one table that have come or gone, in order of key. */
typedef struct Revision
{
	const LookupTable *lookup;
	TupleDesc columns; /* the table's "reads" */
	int *keys;		   /* the places of the key's columns among those */
	TalliedRow *versions;
	int count;

	/* For each column of the key: its collation, and two comparison functions. */
	Oid *collations;
	FmgrInfo *with_key;
	FmgrInfo *with_probe;
} Revision;

extern const char *revisions_load(Stream *stream);
extern const Revision *revision_of(List *revisions, const LookupTable *lookup);
extern Rows *revision_keys(const Revision *revision);
extern bool revision_find(const Revision *revision, const Datum *probes,
						  const TalliedRow **before);

#endif /* SESSIONWIN_STREAM_REVISIONS_H */
