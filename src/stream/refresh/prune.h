/*
 * prune.h
 *	  Making final the sessions that have lost their oldest rows.
 */
#ifndef SESSIONWIN_STREAM_PRUNE_H
#define SESSIONWIN_STREAM_PRUNE_H

#include "stream/refresh/partitions.h"

extern bool prune(Stream *stream, const Partitions *partitions, const Backlog *backlog,
				  Marks marks, TimestampTz now);
extern void spare_pruned_sessions(Stream *stream);

#endif /* SESSIONWIN_STREAM_PRUNE_H */
