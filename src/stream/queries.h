/*
 * queries.h
 *	  The text of the queries that find a stream's sessions.
 *
 * Those that return sessions have the columns of Definition.row.
 */
#ifndef SESSIONWIN_QUERIES_H
#define SESSIONWIN_QUERIES_H

#include "stream/stream.h"

extern char *query_expression(const Definition *definition, Expr *expression);
extern char *query_columns(const Definition *definition, const char *prefix);
extern char *query_stored_columns(const Stream *stream);

extern char *query_queued_runs(const Stream *stream, bool maybe_late);
extern char *query_late_events(const Stream *stream);
extern char *query_region(const Definition *definition, const bool *isnull);
extern char *query_all_sessions(const Stream *stream);
extern char *query_latest_event(const Stream *stream, TimestampTz now);
extern char *query_due_sessions(const Stream *stream, Marks marks);
extern char *query_differences(const Stream *stream);

#endif /* SESSIONWIN_QUERIES_H */
