/*
 * link.h
 *	  The relations and columns that make up a stream.
 */
#ifndef SESSIONWIN_STREAM_LINK_H
#define SESSIONWIN_STREAM_LINK_H

#include "fmgr.h"
#include "nodes/pg_list.h"

/* This order is stored, as that of the link's FROM list. */
typedef enum Part
{
	PART_SOURCE,
	PART_SESSIONS,
	PART_FEED,
	PART_LATE,
	PART_ERRORS,
	PART_HELD,
	PART_TRACES,   /* see refresh/traces.c */
	PART_REOPENED, /* what the feed last said of sessions that are open */
	PART_HIDDEN,   /* the sessions that fail HAVING */
	PART_TOTALS,   /* see refresh/totals.c */
	PART_STATE,
	PART_QUEUE
} Part;

#define NUM_PARTS (PART_QUEUE + 1)

/* A batch in the queue has an 18-byte TOAST pointer for each column, all on one page. */
#define MAX_CAPTURED (BLCKSZ / 32)

/* The formats of 0.1.0 and of today */
#define OLD_FORMAT 1
#define CURRENT_FORMAT 2

/* What a part's columns mirror, after the columns that are its own. */
typedef enum Mirror
{
	MIRROR_NOTHING,
	MIRROR_KEYS,
	MIRROR_VIEW
} Mirror;

typedef struct PartKind
{
	const char *name;
	Mirror mirror;
	const char *own[4];
} PartKind;

extern const PartKind part_kinds[NUM_PARTS];

/* A look-up table that has a trigger of the stream. */
typedef struct Followed
{
	Oid table;
	int number;
	List *columns; /* those that are captured */
} Followed;

/* In the old format a link has no number, errors or held keys, and no columns but the source's. */
typedef struct Link
{
	Oid id;
	Oid owner;
	Oid extension_schema;
	int format;
	int number;	  /* tells the streams of one source apart */
	Oid old_link; /* while an old stream is being converted: what its trigger names */
	Oid view;
	Oid parts[NUM_PARTS];

	/* These are lists of attribute numbers. */
	List *own[NUM_PARTS];	  /* as in part_kinds */
	List *mirrors[NUM_PARTS]; /* of the source: the columns that are captured */
	List *grouping;			  /* of the sessions table: the keys, then the session */

	List *followed;
} Link;

/* link.c */
extern Oid extension_schema(FunctionCallInfo fcinfo);
extern Oid overflow_relation(Oid schema);
extern Oid link_marker_type(Oid schema);
extern bool link_read(Link *link, Oid id, Oid schema);
extern void link_write(Link *link, const char *name);

/* link_find.c */
extern List *links_of_all_streams(Oid schema);
extern List *links_of_source(Oid source, Oid schema);
extern Link *link_of_sessions(Oid sessions, Oid schema);
extern Link *link_of_lookup(const Link *link, Oid table);
extern List *link_and_lookups(const Link *link);

/* link_names.c */
extern char *link_name(const Link *link);
extern char *link_part(const Link *link, Part part);
extern char *link_own(const Link *link, Part part, int i);
extern char *link_mirrors(const Link *link, Part part);
extern char *link_columns(const Link *link, Part part);
extern char *link_session(const Link *link);
extern List *link_grouping(const Link *link, Part part);
extern char *link_session_of(const Link *link, Part part);
extern char *link_keys(const Link *link, Part part);
extern char *link_all_sessions(const Link *link);

#endif /* SESSIONWIN_STREAM_LINK_H */
