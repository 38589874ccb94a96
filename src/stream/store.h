/*
 * store.h
 *	  Reading a key's stored sessions, in time order.
 */
#ifndef SESSIONWIN_STORE_H
#define SESSIONWIN_STORE_H

#include "lib/ilist.h"

#include "stream/sql.h"
#include "stream/stream.h"

/* A row of the view. */
typedef struct Session
{
	TimestampTz start;
	TimestampTz end;
	Datum *values;
	bool *isnull;
} Session;

/* A row of the sessions table. */
typedef struct Stored
{
	Session *session;
	int64 id;
	Status status;
	Session *reported; /* what the feed last said of it, or NULL */

	/* for changes.c */
	dlist_node node;
	bool survives;
	int64 merged_into;
} Stored;

typedef struct Store Store;

extern Session session_from_values(const Definition *definition, Datum *values,
								   bool *isnull);
extern Session *session_copy(const Definition *definition, const Session *session);
extern void stored_free(Stored *stored);

extern char *store_index_statement(const Link *link, const Definition *definition);
extern Store *store_open(const Stream *stream);
extern void store_seek(Store *store, const Session *key, TimestampTz after);
extern Stored *store_next(Store *store, TimestampTz before);
extern Stored *store_row(Store *store, Datum *values, bool *isnull);
extern bool store_has_key(Store *store, const Session *session);
extern void store_close(Store *store);

extern void read_with_frontiers(const Stream *stream, Rows *rows, const char *query);

#endif /* SESSIONWIN_STORE_H */
