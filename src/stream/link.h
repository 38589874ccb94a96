/*
 * link.h
 *	  The relations that make up a stream, and whose they are.
 */
#ifndef SESSIONWIN_LINK_H
#define SESSIONWIN_LINK_H

#include "fmgr.h"
#include "utils/rel.h"

/* This order is stored, as that of the link's columns. */
typedef enum Part
{
	PART_VIEW,
	PART_SESSIONS,
	PART_FEED,
	PART_LATE,
	PART_QUEUE,
	PART_REOPENED,
	PART_STATE
} Part;

#define NUM_PARTS (PART_STATE + 1)

typedef struct Link
{
	Oid id;
	Oid owner;
	Oid extension_schema;
	Oid parts[NUM_PARTS];
} Link;

/* Who we were before we became a stream's owner. */
typedef struct Caller
{
	Oid user;
	int security;
	int settings; /* the nesting level to undo, or 0 */
} Caller;

extern Oid extension_schema(FunctionCallInfo fcinfo);
extern Oid relation_owner(Oid relation);
extern void check_relation_owner(Oid relation, Oid role);
extern bool columns_match(Relation table, int offset, TupleDesc columns);

extern void link_create(Link *link, const char *name);
extern void link_tie_tables(const Link *link);
extern bool link_read(Link *link, Oid id, Oid schema);
extern Link *link_open(FunctionCallInfo fcinfo, LOCKMODE mode);
extern List *link_list(Oid schema);
extern Oid link_of_trigger(const Trigger *trigger);
extern void link_check_owners(const Link *link);
extern char *link_name(const Link *link);
extern char *link_part(const Link *link, Part part);

extern Caller become_owner(Oid owner, bool pin_search_path);
extern void become_caller(Caller caller);

#endif /* SESSIONWIN_LINK_H */
