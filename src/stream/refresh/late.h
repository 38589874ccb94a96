/*
 * late.h
 *	  Telling in a query which rows are late, and keeping the list of them.
 */
#ifndef SESSIONWIN_STREAM_LATE_H
#define SESSIONWIN_STREAM_LATE_H

#include "stream/catalog/rowset.h"
#include "stream/refresh/store.h"

typedef struct LateRows
{
	const Stream *stream;
	Store *store; /* NULL if nothing can be late */
	Rows *rows;
} LateRows;

extern void with_frontiers(const Stream *stream, void (*work)(void *), void *arg);

extern LateRows late_begin(const Stream *stream);
extern void late_add(LateRows *late, const Session *key, TimestampTz time);
extern void late_end(LateRows *late, TimestampTz now);
extern void late_take_in(const Stream *stream);

/* Is the time before its key's frontier? */
static inline bool
is_late(LateRows *late, const Session *key, TimestampTz time)
{
	return time < latest_frontier(late->stream) &&
		   store_is_late(late->store, key, time);
}

#endif /* SESSIONWIN_STREAM_LATE_H */
