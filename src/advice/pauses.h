/*
 * pauses.h
 *	  The pauses between the successive events of each key.
 */
#ifndef SESSIONWIN_PAUSES_H
#define SESSIONWIN_PAUSES_H

#include "core/ticks.h"

/* The state of session_suggest_gap() and session_gap_histogram(). */
typedef struct EventLog EventLog;

/*
 * Receives a pause in ticks, which is 0 for a tie.  Each key has its own "note", for
 * the visitor to keep from one pause to the next; it starts as 0.
 */
typedef void (*PauseVisitor)(uint64 pause, int *note, void *arg);

extern TimeKind eventlog_kind(const EventLog *log);
extern uint64 eventlog_resolution(const EventLog *log);
extern void visit_pauses(EventLog *log, PauseVisitor visit, void *arg);

#endif /* SESSIONWIN_PAUSES_H */
