/*
 * intake.h
 *	  Sorting out the backlog's events.
 */
#ifndef SESSIONWIN_STREAM_INTAKE_H
#define SESSIONWIN_STREAM_INTAKE_H

#include "stream/refresh/ahead.h"
#include "stream/refresh/marks.h"
#include "stream/refresh/partitions.h"
#include "stream/refresh/regions.h"

#define NO_KEY "a row's key cannot be computed"
#define NO_INDEX "the source has no index on the keys and the time"

/* What intake_backlog() found.  Without runs, only a rebuild will do. */
typedef struct Intake
{
	Sorter *runs;
	Means means;
	const char *rebuild_for;
} Intake;

extern Intake intake_backlog(Stream *stream, const Partitions *partitions,
							 const Backlog *backlog, const Ahead *ahead, Rows *affected,
							 Times *times, bool rebuilding);
extern KeyMap *intake_first_times(const Stream *stream);
extern KeyMap *intake_pruned(Stream *stream, const Partitions *partitions,
							 Times *times);

#endif /* SESSIONWIN_STREAM_INTAKE_H */
