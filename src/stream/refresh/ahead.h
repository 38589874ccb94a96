/*
 * ahead.h
 *	  Counting, ahead of pruning, the queued rows that it would make late.
 */
#ifndef SESSIONWIN_STREAM_AHEAD_H
#define SESSIONWIN_STREAM_AHEAD_H

#include "stream/refresh/partitions.h"
#include "stream/refresh/screen.h"

typedef struct Ahead Ahead;

extern Ahead *count_ahead(Stream *stream, const Partitions *partitions,
						  const KeyMap *unsettled);
extern bool ahead_has_counted(const Ahead *ahead, const Event *event);

#endif /* SESSIONWIN_STREAM_AHEAD_H */
