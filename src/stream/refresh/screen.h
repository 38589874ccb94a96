/*
 * screen.h
 *	  Turning rows into events, though the view may fail for some.
 */
#ifndef SESSIONWIN_STREAM_SCREEN_H
#define SESSIONWIN_STREAM_SCREEN_H

#include "core/run.h"
#include "stream/capture/chunk.h"
#include "stream/catalog/survey.h"
#include "stream/refresh/evaluator.h"
#include "stream/refresh/session.h"

/* A row that the view does not ignore. */
typedef struct Event
{
	Tag tag;
	const Datum *row; /* as in a Chunk */
	const bool *row_null;
	Datum *inputs; /* all valid, unless there is an error */
	bool *isnull;
	const char *error;	/* why the view fails for it, or NULL */
	const Session *key; /* NULL if even that fails */
	bool has_time;		/* always, unless there is an error */
	TimestampTz time;
} Event;

typedef void (*EventHandler)(void *arg, const Event *event);

extern List *screen_inputs(const Definition *definition);
extern Chunk *screen_begin(const Definition *definition, List *inputs,
						   EventHandler handler, void *arg);
extern Chunk *screen_as_counted(const Stream *stream, List *inputs,
								EventHandler handler, void *arg);

/* From the time of an event without an error, to that plus its gap. */
static inline Run
event_claim(const Definition *definition, const Event *event)
{
	return run_from_event(TIME_TIMESTAMPTZ, event->inputs[INPUT_TIME],
						  event->inputs[INPUT_GAP(definition)],
						  event->isnull[INPUT_GAP(definition)]);
}

/* For a row that is read from a leaf. */
static inline Tag
leaf_tag(const Leaf *leaf, uint8 uses)
{
	return (Tag){CHANGE_INSERT, uses, (Oid) leaf->trigger};
}

#endif /* SESSIONWIN_STREAM_SCREEN_H */
