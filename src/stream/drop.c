/*
 * drop.c
 *	  session_stream_drop().
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "stream/catalog/owner.h"
#include "stream/catalog/rowset.h"
#include "stream/catalog/sql.h"
#include "stream/catalog/stream.h"
#include "stream/catalog/triggers.h"

static void
mention_unread_feed(const Link *link)
{
	int64 count = int64_from_query(
		psprintf("SELECT count(*) FROM ONLY %s", link_part(link, PART_FEED)), INT8OID,
		0);

	if (count > 0)
		ereport(NOTICE,
				errmsg("dropping the unread rows of \"%s\": " INT64_FORMAT,
					   get_rel_name(link->parts[PART_FEED]), count),
				errhint("session_stream_alter() changes a stream and keeps its feed."));
}

PG_FUNCTION_INFO_V1(session_stream_drop);
Datum
session_stream_drop(PG_FUNCTION_ARGS)
{
	Link *link = stream_lock(fcinfo, ACCESS_DROP);
	Caller caller = become_owner(link->owner);
	List *names = NIL;
	ListCell *cell;

	for (Part part = PART_SESSIONS; part < NUM_PARTS; part++)
	{
		if (!OidIsValid(link->parts[part]))
			continue;
		check_relation_owner(link->parts[part], link->owner);
		names = lappend(names, link_part(link, part));
	}
	mention_unread_feed(link);

	/* A source that has changed hands loses its trigger only if that is tied to us. */
	foreach (cell, link->format == OLD_FORMAT ? NIL : link_and_lookups(link))
		if (relation_owner(((Link *) lfirst(cell))->parts[PART_SOURCE]) == link->owner)
			triggers_drop(lfirst(cell));
	performDeletion(&(ObjectAddress){RelationRelationId, link->id, 0}, DROP_CASCADE,
					PERFORM_DELETION_QUIETLY);
	sql_run("DROP TABLE %s", sql_list(names));
	become_caller(caller);
	PG_RETURN_VOID();
}
