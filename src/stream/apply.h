/*
 * apply.h
 *	  Finding the sessions that a refresh must change.
 */
#ifndef SESSIONWIN_APPLY_H
#define SESSIONWIN_APPLY_H

#include "stream/changes.h"
#include "stream/queue.h"

/* These read in the active snapshot. */
extern bool apply_queue(const Stream *stream, const Backlog *backlog, Changes *changes);
extern void apply_source(const Stream *stream, Changes *changes);
extern void apply_marks(const Stream *stream, Marks marks, Changes *changes);

#endif /* SESSIONWIN_APPLY_H */
