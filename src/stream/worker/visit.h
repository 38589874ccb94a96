/*
 * visit.h
 *	  The worker's look at one stream, and its refresh if one is due.
 */
#ifndef SESSIONWIN_STREAM_VISIT_H
#define SESSIONWIN_STREAM_VISIT_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

/* What the worker remembers of a stream. */
typedef struct Watch
{
	Oid link;
	Oid sessions;
	List *relations;		/* a change to any of these calls for a visit */
	int64 period;			/* refresh_every */
	TimestampTz due;		/* when there may be something to do */
	TimestampTz not_before; /* a period after the last refresh, or a back-off */
	int64 back_off;			/* 0 unless the last visit failed */
	int false_alarms;		/* how many visits in a row have given way for nothing */
} Watch;

extern bool visit(Watch *watch, Oid schema);

#endif /* SESSIONWIN_STREAM_VISIT_H */
