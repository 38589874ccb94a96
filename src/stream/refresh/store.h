/*
 * store.h
 *	  Reading a key's stored sessions, in time order.
 */
#ifndef SESSIONWIN_STREAM_STORE_H
#define SESSIONWIN_STREAM_STORE_H

#include "lib/ilist.h"
#include "storage/bufmgr.h"

#include "stream/catalog/stream.h"
#include "stream/refresh/session.h"

typedef enum Status
{
	STATUS_OPEN,
	STATUS_CLOSED,
	STATUS_FINAL
} Status;

#define NUM_STATUSES (STATUS_FINAL + 1)

extern const char *const status_names[NUM_STATUSES];

typedef enum FeedChange
{
	FEED_NOTHING,
	FEED_OPENED,
	FEED_UPDATED,
	FEED_CLOSED,
	FEED_REVISED,
	FEED_RETRACTED
} FeedChange;

#define NUM_FEED_CHANGES (FEED_RETRACTED + 1)

extern const char *const change_names[NUM_FEED_CHANGES];

/* A row of the sessions table, or of the hidden one.  It lacks its working totals. */
typedef struct Stored
{
	Session *session;
	int64 id;
	Status status;
	bool hidden;
	Session *reported; /* what the feed last said of it, or NULL */
	FeedChange owed; /* if that was "opened" or "updated": what is due when it closes */

	/* for changes.c */
	dlist_node node;
	bool survives;
	int64 merged_into;
} Stored;

/* An entry of Stream.erased: the latest row of a key that was pruned by DELETE. */
typedef struct Erased
{
	KeyEntry entry;
	TimestampTz time;
} Erased;

typedef struct Store Store;

extern Status status_from_text(Datum text, bool isnull);
extern void stored_free(Stored *stored);

extern Store *store_open(const Stream *stream);
extern void store_seek(Store *store, const Session *key, TimestampTz after);
extern void store_seek_touching(Store *store, const Session *key, TimestampTz time);
extern TimestampTz store_seek_frontier(Store *store, const Session *key);
extern void store_seek_frontier_near(Store *store, const Session *key,
									 TimestampTz time);
extern bool store_is_late(Store *store, const Session *key, TimestampTz time);
extern Stored *store_next(Store *store, TimestampTz before);
extern bool store_is_past_key(const Store *store);
extern Stored *store_row(Store *store, Part part, Datum *values, bool *isnull);
extern bool store_load_totals(Store *store, Stored *stored);
extern void store_close(Store *store);

static inline bool
may_hide_sessions(const Stream *stream)
{
	return RelationGetNumberOfBlocks(stream->tables[PART_HIDDEN]) > 0;
}

/* No frontier is later than this. */
static inline TimestampTz
latest_frontier(const Stream *stream)
{
	return Max(stream->state.marks.horizon, stream->state.frozen);
}

#endif /* SESSIONWIN_STREAM_STORE_H */
