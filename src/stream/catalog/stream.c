/*
 * stream.c
 *	  An open stream: its parts, locked and checked, and its definition.
 *
 * The owner's code runs in the midst of a refresh, from the view and from triggers,
 * and C code must not find a table changed under it.  So every part stays open from
 * the check of its columns to the end.  The server then refuses to alter, truncate or
 * drop it, as it does any relation that a query of the same session is using.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "stream/catalog/locks.h"
#include "stream/catalog/owner.h"
#include "stream/catalog/sql.h"
#include "stream/catalog/stream.h"

void
report_broken(const Link *link, const char *detail, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("stream \"%s\" cannot follow its view", link_name(link)),
			errdetail("%s", detail), errhint("%s", hint));
}

/* The library may be newer than the extension's SQL objects. */
void
check_extension_updated(Oid schema)
{
	if (!OidIsValid(overflow_relation(schema)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("streams need ALTER EXTENSION sessionwin UPDATE"),
				errdetail("The extension is older than its library. Writes go on, and "
						  "streams catch up afterwards."),
				errhint("Run ALTER EXTENSION sessionwin UPDATE."));
}

static Link *
find_link(Oid sessions, Oid schema)
{
	Link *link;

	check_relation_owner(sessions, GetUserId());
	link = link_of_sessions(sessions, schema);
	if (link == NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a session stream", get_rel_name(sessions)),
				errhint("See session_streams. A stream is listed only while its table "
						"and its link view have the same owner."));
	return link;
}

/*
 * All that the caller will need, so that it does not come to wait for one lock while it
 * holds others.  Anyone can write a link, so it gets to lock only what its owner could.
 */
static List *
list_locks(const Link *link, Access access)
{
	static const struct
	{
		LOCKMODE link;
		LOCKMODE tables;
	} modes[] = {[ACCESS_READ] = {AccessShareLock, AccessShareLock},
				 [ACCESS_REFRESH] = {ShareUpdateExclusiveLock, RowExclusiveLock},
				 [ACCESS_ALTER] = {AccessExclusiveLock, AccessExclusiveLock},
				 [ACCESS_DROP] = {AccessExclusiveLock, AccessExclusiveLock}};
	bool drops_trigger =
		access == ACCESS_DROP || (access == ACCESS_ALTER && link->format == OLD_FORMAT);
	List *locks = NIL;
	ListCell *cell;

	foreach (cell, link_and_lookups(link))
	{
		Oid table = ((Link *) lfirst(cell))->parts[PART_SOURCE];

		if (has_privs_of_role(link->owner, relation_owner(table)))
			locks = locks_add_tree(
				locks, table, drops_trigger ? AccessExclusiveLock : AccessShareLock);
	}
	locks = locks_add_views(locks, link->view, link->owner);
	locks = locks_add(locks, link->id, modes[access].link);
	for (Part part = PART_SESSIONS; part < NUM_PARTS; part++)
		if (relation_owner(link->parts[part]) == link->owner)
			locks = locks_add(locks, link->parts[part], modes[access].tables);
	return locks;
}

/*
 * Lock the stream that is a function's first argument, if the caller owns it.  Whoever
 * changes a stream has a lock on its link that conflicts with itself: its turn.
 */
Link *
stream_lock(FunctionCallInfo fcinfo, Access access)
{
	Oid schema = extension_schema(fcinfo);
	List *held = NIL;

	if (PG_ARGISNULL(0))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("stream must not be null"));
	check_extension_updated(schema);

	/* Strangers get no lock, and much can happen while we wait for ours. */
	for (;;)
	{
		Link *link = find_link(PG_GETARG_OID(0), schema);
		List *needed = list_locks(link, access);

		if (locks_are_same(held, needed))
			return link;
		locks_release(held);
		locks_take(needed);
		held = needed;
	}
}

static void
check_owner(const Link *link, Oid relation)
{
	if (relation_owner(relation) != link->owner)
		report_broken(
			link,
			psprintf("The stream and \"%s\" have different owners.",
					 get_rel_name(relation)),
			psprintf("Run ALTER TABLE %s OWNER TO %s, or give the stream and "
					 "its view to that relation's owner.",
					 sql_relation(relation),
					 quote_identifier(GetUserNameFromId(link->owner, false))));
}

/*
 * A table's owner can have code run by whoever uses it, and a queue holds a copy of
 * its rows.  So one role must own it all.
 */
void
stream_check_owners(const Link *link)
{
	check_owner(link, link->view);
	for (Part part = 0; part < NUM_PARTS; part++)
		if (OidIsValid(link->parts[part]))
			check_owner(link, link->parts[part]);
}

static void __attribute__((noreturn)) report_misfit(const Stream *stream, Part part)
{
	report_broken(stream->link,
				  psprintf("The view needs another table, keys or columns than \"%s\".",
						   RelationGetRelationName(stream->tables[part])),
				  "Run session_stream_alter() on the stream, or undo the change.");
}

static Form_pg_attribute
column_of(const Stream *stream, Part part, int column)
{
	TupleDesc columns = RelationGetDescr(stream->tables[part]);

	if (column > columns->natts || TupleDescAttr(columns, column - 1)->attisdropped)
		report_misfit(stream, part);
	return TupleDescAttr(columns, column - 1);
}

/* A new view may list its keys in another order than the index has them. */
static void
match_grouping(Stream *stream)
{
	Definition *definition = stream->definition;
	const Link *link = stream->link;
	int places[MAX_KEYS + 1];
	ListCell *cell;

	if (list_length(link->grouping) != definition->nkeys + 1 ||
		list_length(link->mirrors[PART_SESSIONS]) != definition->row->natts)
		report_misfit(stream, PART_SESSIONS);
	foreach (cell, link->grouping)
	{
		int i = foreach_current_index(cell);
		int place = definition->row->natts - 1;

		while (place >= 0 &&
			   list_nth_int(link->mirrors[PART_SESSIONS], place) != lfirst_int(cell))
			place--;
		if (i < definition->nkeys ? !definition_has_key(definition, place)
								  : place != definition->session)
			report_misfit(stream, PART_SESSIONS);
		places[i] = place;
	}
	memcpy(definition->keys, places, definition->nkeys * sizeof(int));
}

static void
check_mirror(const Stream *stream, Part part)
{
	const Definition *definition = stream->definition;
	bool keys = part_kinds[part].mirror == MIRROR_KEYS;
	List *columns = stream->link->mirrors[part];
	ListCell *cell;

	if (list_length(columns) != (keys ? definition->nkeys : definition->row->natts))
		report_misfit(stream, part);
	foreach (cell, columns)
	{
		int i = foreach_current_index(cell);
		Form_pg_attribute want =
			TupleDescAttr(definition->row, keys ? definition->keys[i] : i);
		Form_pg_attribute have = column_of(stream, part, lfirst_int(cell));

		if (have->attcollation != want->attcollation ||
			getBaseType(have->atttypid) != want->atttypid)
			report_misfit(stream, part);
	}
}

/* Of the columns that are a part's own, C code reads these without a query. */
static void
check_own(const Stream *stream, Part part, int i, Oid type)
{
	if (column_of(stream, part, list_nth_int(stream->link->own[part], i))->atttypid !=
		type)
		report_misfit(stream, part);
}

static void
open_lookup(Stream *stream, const LookupTable *lookup)
{
	const Link *link = link_of_lookup(stream->link, lookup->table);

	if (link == NULL || list_difference_int(lookup->reads, link->mirrors[PART_SOURCE]))
		report_broken(stream->link,
					  psprintf("The view has come to read table \"%s\", or more of it.",
							   get_rel_name(lookup->table)),
					  "Run session_stream_alter() on the stream, or undo the change.");
	stream->lookups = lappend(stream->lookups, relation_open(lookup->table, NoLock));
}

static void
check_parts(Stream *stream)
{
	if (stream->definition->source != stream->link->parts[PART_SOURCE])
		report_misfit(stream, PART_SOURCE);
	match_grouping(stream);
	for (Part part = PART_SESSIONS; part < PART_QUEUE; part++)
	{
		if (part_kinds[part].mirror != MIRROR_NOTHING)
			check_mirror(stream, part);
		if (!RelationIsPermanent(stream->tables[part]))
			report_broken(
				stream->link,
				psprintf("Table \"%s\" is unlogged, so a crash would empty it.",
						 RelationGetRelationName(stream->tables[part])),
				psprintf("Run ALTER TABLE %s SET LOGGED.",
						 link_part(stream->link, part)));
	}
	for (Part part = PART_SESSIONS; part < NUM_PARTS; part++)
		if (part == PART_SESSIONS || part == PART_REOPENED || part == PART_HIDDEN ||
			part == PART_TOTALS)
		{
			check_own(stream, part, 0, INT8OID);
			check_own(stream, part, 1, part == PART_TOTALS ? BYTEAOID : TEXTOID);
		}
}

/* This runs none of the owner's code.  The caller goes on to read the state. */
Stream *
stream_open(Link *link)
{
	Stream *stream = palloc0(sizeof(Stream));

	if (link->format == OLD_FORMAT)
		report_broken(link, "It has not been refreshed since version 0.1.0.",
					  "Run session_stream_refresh().");
	stream->link = link;
	stream->thaw = DT_NOEND;
	stream->view = relation_open(link->view, AccessShareLock);
	for (Part part = 0; part < NUM_PARTS; part++)
		stream->tables[part] = relation_open(link->parts[part], AccessShareLock);
	stream_check_owners(link);
	stream->definition = definition_read(link->view);
	check_parts(stream);
	for (int i = 0; i < list_length(stream->definition->lookups); i++)
		open_lookup(stream, list_nth(stream->definition->lookups, i));
	return stream;
}

void
stream_close(Stream *stream)
{
	relation_close(stream->view, NoLock);
	for (int i = 0; i < list_length(stream->lookups); i++)
		relation_close(list_nth(stream->lookups, i), NoLock);
	for (Part part = 0; part < NUM_PARTS; part++)
		relation_close(stream->tables[part], NoLock);
}
