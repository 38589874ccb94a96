/*
 * traces.h
 *	  How far each key's events reach in the leaves whose bounds do not tell.
 */
#ifndef SESSIONWIN_STREAM_TRACES_H
#define SESSIONWIN_STREAM_TRACES_H

#include "stream/catalog/rowset.h"
#include "stream/catalog/survey.h"
#include "stream/refresh/screen.h"

/* Stands for a leaf in the traces of rows that were pruned by DELETE. */
#define ERASED InvalidOid

typedef struct Tracer Tracer;

/* Takes a trace: the key has had an event at that time. */
typedef void (*TraceHandler)(void *arg, const Session *key, TimestampTz time);

extern Tracer *tracer_begin(Stream *stream, Leaves leaves, TimestampTz now);
extern void tracer_note(Tracer *tracer, const Event *event);
extern void tracer_note_erased(Tracer *tracer, const Event *event);
extern void tracer_note_rejoined(Tracer *tracer);
extern void tracer_end(Tracer *tracer);

extern void traces_redo(Stream *stream, Leaves leaves, TimestampTz now);
extern void traces_read(const Stream *stream, Oid leaf, TraceHandler handler,
						void *arg);
extern void traces_forget(const Stream *stream, Leaves leaves);

/* Later times are in the future. */
static inline TimestampTz
present_time(const Stream *stream, TimestampTz now)
{
	return Max(now, stream->state.marks.watermark);
}

#endif /* SESSIONWIN_STREAM_TRACES_H */
