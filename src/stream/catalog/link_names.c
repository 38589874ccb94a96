/*
 * link_names.c
 *	  The names that a stream's tables and columns have now, quoted for SQL.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "stream/catalog/link.h"
#include "stream/catalog/sql.h"

/* The stream's name, unquoted, for messages. */
char *
link_name(const Link *link)
{
	return get_rel_name(link->parts[PART_SESSIONS]);
}

char *
link_part(const Link *link, Part part)
{
	return sql_relation(link->parts[part]);
}

char *
link_own(const Link *link, Part part, int i)
{
	return sql_column(link->parts[part], list_nth_int(link->own[part], i));
}

char *
link_mirrors(const Link *link, Part part)
{
	return sql_list(sql_columns(link->parts[part], link->mirrors[part], ""));
}

/* The columns that mirror the view or its keys, and then the part's own. */
char *
link_columns(const Link *link, Part part)
{
	return sql_list(sql_columns(
		link->parts[part], list_concat_copy(link->mirrors[part], link->own[part]), ""));
}

char *
link_session(const Link *link)
{
	return sql_column(link->parts[PART_SESSIONS], llast_int(link->grouping));
}

/* The keys and then the session, in a part that mirrors the view. */
List *
link_grouping(const Link *link, Part part)
{
	List *columns = NIL;
	ListCell *cell;
	ListCell *shown;
	ListCell *mirror;

	foreach (cell, link->grouping)
		forboth (shown, link->mirrors[PART_SESSIONS], mirror, link->mirrors[part])
			if (lfirst_int(shown) == lfirst_int(cell))
				columns = lappend_int(columns, lfirst_int(mirror));
	return columns;
}

char *
link_session_of(const Link *link, Part part)
{
	return sql_column(link->parts[part], llast_int(link_grouping(link, part)));
}

/* Each is followed by a comma. */
char *
link_keys(const Link *link, Part part)
{
	List *keys = list_delete_last(link_grouping(link, part));

	return sql_list(lappend(sql_columns(link->parts[part], keys, ""), ""));
}

/* A subquery for the keys, session and status of all sessions, hidden or not. */
char *
link_all_sessions(const Link *link)
{
	return psprintf("(SELECT %s%s, %s FROM ONLY %s UNION ALL "
					"SELECT %s%s, %s FROM ONLY %s) sessions",
					link_keys(link, PART_SESSIONS), link_session(link),
					link_own(link, PART_SESSIONS, 1), link_part(link, PART_SESSIONS),
					link_keys(link, PART_HIDDEN), link_session_of(link, PART_HIDDEN),
					link_own(link, PART_HIDDEN, 1), link_part(link, PART_HIDDEN));
}
