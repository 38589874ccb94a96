/*
 * stream.h
 *	  An open stream: its parts, locked and checked, and its definition.
 */
#ifndef SESSIONWIN_STREAM_STREAM_H
#define SESSIONWIN_STREAM_STREAM_H

#include "utils/rel.h"

#include "stream/catalog/definition.h"
#include "stream/catalog/state.h"

/* What a caller means to do. */
typedef enum Access
{
	ACCESS_READ,
	ACCESS_REFRESH,
	ACCESS_ALTER,
	ACCESS_DROP
} Access;

typedef struct Stream
{
	Link *link;
	Definition *definition;
	State state;
	Relation view;
	Relation tables[NUM_PARTS];
	List *lookups;		 /* a Relation for each of definition->lookups */
	List *revisions;	 /* of those; see refresh/revisions.c */
	struct Holds *holds; /* the failing keys; see refresh/holds.c */
	TimestampTz thaw;	 /* final sessions that end later are to be recomputed */
	struct KeyMap
		*erased;   /* but not those that these keys have lost rows of, or NULL */
	bool changing; /* by a refresh, which must see its own writes */
} Stream;

extern void check_extension_updated(Oid schema);
extern Link *stream_lock(FunctionCallInfo fcinfo, Access access);
extern void stream_check_owners(const Link *link);
extern Stream *stream_open(Link *link);
extern void stream_close(Stream *stream);
extern void report_broken(const Link *link, const char *detail, const char *hint)
	__attribute__((noreturn));

#endif /* SESSIONWIN_STREAM_STREAM_H */
