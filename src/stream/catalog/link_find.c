/*
 * link_find.c
 *	  Finding the links of streams.
 *
 * There is no catalog of streams, but pg_depend leads from a relation, or from the marker
 * type, to the rules of the views that use it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_class.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "stream/catalog/depends.h"
#include "stream/catalog/link.h"
#include "stream/catalog/owner.h"

static List *
links_using(Oid catalog, Oid object, Oid schema)
{
	Relation rules = table_open(RewriteRelationId, AccessShareLock);
	List *links = NIL;
	ListCell *cell;

	foreach (cell, rules_using(catalog, object))
	{
		HeapTuple rule =
			get_catalog_object_by_oid(rules, Anum_pg_rewrite_oid, lfirst_oid(cell));
		Link *link = palloc(sizeof(Link));

		if (rule != NULL &&
			link_read(link, ((Form_pg_rewrite) GETSTRUCT(rule))->ev_class, schema))
			links = lappend(links, link);
	}
	table_close(rules, AccessShareLock);
	return links;
}

List *
links_of_all_streams(Oid schema)
{
	List *links = links_using(TypeRelationId, link_marker_type(schema), schema);
	ListCell *cell;

	foreach (cell, links)
	{
		Link *link = lfirst(cell);

		if (link->owner != relation_owner(link->parts[PART_SESSIONS]))
			links = foreach_delete_current(links, cell);
	}
	return links;
}

/*
 * A look-up table is captured just as a source is, so it gets a copy of the link in which
 * it is one.  Having no queue, its few changes go to the overflow.  NULL if the stream
 * does not follow the table.
 */
Link *
link_of_lookup(const Link *link, Oid table)
{
	ListCell *cell;

	foreach (cell, link->followed)
	{
		const Followed *followed = lfirst(cell);
		Link *copy;

		if (followed->table != table)
			continue;
		copy = memcpy(palloc(sizeof(Link)), link, sizeof(Link));
		copy->number = followed->number;
		copy->parts[PART_SOURCE] = table;
		copy->parts[PART_QUEUE] = InvalidOid;
		copy->mirrors[PART_SOURCE] = followed->columns;
		copy->followed = NIL;
		return copy;
	}
	return NULL;
}

/* A link for each table that has the stream's trigger. */
List *
link_and_lookups(const Link *link)
{
	List *links = list_make1((Link *) link);
	ListCell *cell;

	foreach (cell, link->followed)
		links =
			lappend(links, link_of_lookup(link, ((Followed *) lfirst(cell))->table));
	return links;
}

/* The links that claim this table as a source or a look-up table, whoever owns them. */
List *
links_of_source(Oid source, Oid schema)
{
	List *links = NIL;
	ListCell *cell;

	foreach (cell, links_using(RelationRelationId, source, schema))
	{
		Link *link = lfirst(cell);

		if (link->parts[PART_SOURCE] != source)
			link = link_of_lookup(link, source);
		if (link != NULL && link->format != OLD_FORMAT)
			links = lappend(links, link);
	}
	return links;
}

/* The link of the stream that has this sessions table, or NULL. */
Link *
link_of_sessions(Oid sessions, Oid schema)
{
	ListCell *cell;

	foreach (cell, list_concat(
					   links_using(RelationRelationId, sessions, schema),
					   links_using(TypeRelationId, get_rel_type_id(sessions), schema)))
	{
		Link *link = lfirst(cell);

		if (link->parts[PART_SESSIONS] == sessions &&
			link->owner == relation_owner(sessions))
			return link;
	}
	return NULL;
}
