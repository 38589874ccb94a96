/*
 * regions.h
 *	  Changing the sessions that runs of queued events touch.
 */
#ifndef SESSIONWIN_STREAM_REGIONS_H
#define SESSIONWIN_STREAM_REGIONS_H

#include "stream/catalog/survey.h"
#include "stream/refresh/changes.h"
#include "stream/refresh/combine.h"
#include "stream/refresh/screen.h"
#include "stream/refresh/sorter.h"

/* Without an index, a reread takes a scan, and a rebuild is worth about so many. */
#define MAX_SCANS 4

/* The regions of a key, as Runs, that were left as they were. */
typedef struct Unapplied
{
	KeyEntry entry;
	List *spans;
} Unapplied;

/* The ways to a region's sessions. */
typedef struct Means
{
	Combiner *combiner; /* NULL if the view has none */
	bool source;		/* false if the rows are no longer there to be reread */
	uint64 indexed;		/* from source_indexed_by(), or 0 if we have not asked */
	Leaves leaves;		/* of the source */
	KeyMap *skipped; /* without the source: gets an Unapplied for a key that needs it */
} Means;

extern Means means_without_source(const Definition *definition);
extern bool apply_runs(Stream *stream, Changes *changes, Sorter *runs, Means means);
extern bool was_skipped(const Stream *stream, const KeyMap *skipped,
						const Event *event);

#endif /* SESSIONWIN_STREAM_REGIONS_H */
