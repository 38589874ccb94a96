/*
 * parts.c
 *	  Creating a stream's tables.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "stream/catalog/parts.h"
#include "stream/catalog/rowset.h"
#include "stream/catalog/sql.h"

/* A free name such as NAME_queue, shortened if need be. */
char *
part_free_name(const Link *link, const char *label)
{
	return ChooseRelationName(link_name(link), NULL, label,
							  get_rel_namespace(link->parts[PART_SESSIONS]), false);
}

/* Default privileges were not meant for copies of the source's data. */
static void
revoke_default_privileges(Oid relation)
{
	static const Oid type = TEXTOID;
	Rows *grantees = rows_from_query(
		psprintf(
			"SELECT DISTINCT coalesce(nullif(grantee, 0::oid)::regrole::text, 'PUBLIC') "
			"FROM pg_class, aclexplode(relacl) "
			"WHERE oid = '%u' AND grantee <> relowner",
			relation),
		describe_row(NULL, 1, &type));

	while (rows_next(grantees))
		sql_run("REVOKE ALL ON %s FROM %s", sql_relation(relation),
				TextDatumGetCString(grantees->values[0]));
	rows_end(grantees);
}

static Oid
create_table(Oid schema, const char *name, List *columns)
{
	Oid table;

	sql_run("CREATE TABLE %s (%s) USING heap", sql_name(schema, name),
			sql_list(columns));
	table = get_relname_relid(name, schema);
	revoke_default_privileges(table);
	return table;
}

/* Create a part beside the sessions table, and return its name for SQL. */
char *
part_create(Link *link, Part part, const char *name, List *columns)
{
	link->parts[part] = create_table(
		get_rel_namespace(link->parts[PART_SESSIONS]),
		name ? name : part_free_name(link, part_kinds[part].name), columns);
	return link_part(link, part);
}

void
parts_check_names(Oid view)
{
	static const char *const taken[] = {"session_id", "status",		 "change_id",
										"change",	  "merged_into", "event_time",
										"seen_at"};

	for (size_t i = 0; i < lengthof(taken); i++)
		if (get_attnum(view, taken[i]) != InvalidAttrNumber)
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
					errmsg("a stream has a column \"%s\" of its own", taken[i]),
					errhint("Rename that column of view \"%s\".", get_rel_name(view)));
}

/* The type for a column of the view, where it may be null whatever its domain says. */
static char *
nullable_type(const Definition *definition, int i)
{
	Form_pg_attribute base = TupleDescAttr(definition->shown, i);

	return get_atttype(definition->view, (AttrNumber) (i + 1)) == base->atttypid
			   ? sql_column_type(definition->view, (AttrNumber) (i + 1))
			   : sql_type(base->atttypid, -1, base->attcollation);
}

/*
 * Definitions of the key columns.  "taken" is NULL, or a name that the table has for a
 * column of its own but that a view may use too; its keys may then be null as well.
 */
static List *
key_columns(const Definition *definition, const char *taken)
{
	List *columns = NIL;

	for (int i = 0; i < definition->nkeys; i++)
	{
		AttrNumber column = definition->keys[i] + 1;
		char *name = sql_column(definition->view, column);
		char *type = taken ? nullable_type(definition, column - 1)
						   : sql_column_type(definition->view, column);

		if (taken != NULL && strcmp(name, taken) == 0)
			name = psprintf("%s_as_key", name);
		columns = lappend(columns, psprintf("%s %s", name, type));
	}
	return columns;
}

/* A table without a primary key may yet be in a publication of all tables. */
static char *
create_list(Link *link, Part part, const char *name, List *keys, char *own)
{
	char *table = part_create(link, part, name, lappend(keys, own));

	sql_run("ALTER TABLE %s REPLICA IDENTITY FULL", table);
	return table;
}

static List *
consecutive(int first, int count)
{
	List *columns = NIL;

	for (int i = 0; i < count; i++)
		columns = lappend_int(columns, first + i);
	return columns;
}

/* Fill in the link's columns, for tables that are laid out as they were created. */
static void
note_columns(Link *link, const Definition *definition)
{
	int count = definition->shown->natts;
	int nkeys = definition->nkeys;

	link->mirrors[PART_SESSIONS] = consecutive(2, count);
	link->own[PART_SESSIONS] = list_make2_int(1, count + 2);
	link->mirrors[PART_FEED] = consecutive(5, count);
	link->own[PART_FEED] = list_make4_int(4, 2, 1, 3);
	link->mirrors[PART_REOPENED] = consecutive(2, count);
	link->own[PART_REOPENED] = list_make2_int(1, count + 2);
	link->mirrors[PART_HIDDEN] = consecutive(2, count);
	link->own[PART_HIDDEN] = list_make2_int(1, count + 2);
	link->own[PART_TOTALS] = consecutive(1, 2);
	for (Part part = PART_LATE; part <= PART_TRACES; part++)
	{
		link->mirrors[part] = consecutive(1, nkeys);
		link->own[part] = consecutive(nkeys + 1, part == PART_HELD ? 3 : 2);
	}

	link->grouping = NIL;
	for (int i = 0; i < nkeys; i++)
		link->grouping = lappend_int(link->grouping, definition->keys[i] + 2);
	link->grouping = lappend_int(link->grouping, definition->session + 2);
}

/* For the sessions table, or the hidden one. */
char *
sessions_index_statement(const Link *link, Part part)
{
	return psprintf("CREATE INDEX ON %s (%spg_catalog.upper(%s))",
					link_part(link, part), link_keys(link, part),
					link_session_of(link, part));
}

static void
index_sessions(const Link *link, Part part)
{
	sql_run("%s", sessions_index_statement(link, part));
	if (list_length(link->grouping) > 1)
		sql_run("CREATE INDEX ON %s (pg_catalog.upper(%s))", link_part(link, part),
				link_session_of(link, part));
}

/* With room on its page, a session closes and becomes final without new index entries. */
static void
leave_room_for_updates(const Link *link, Part part)
{
	sql_run("ALTER TABLE %s SET (fillfactor = 90)", link_part(link, part));
}

/* Add what 0.1.0 lacked, but for the state and the queue. */
void
parts_complete(Link *link, const Definition *definition)
{
	List *hidden = list_make1("session_id bigint PRIMARY KEY");

	for (int i = 0; i < definition->shown->natts; i++)
		hidden =
			lappend(hidden, psprintf("%s %s",
									 sql_column(definition->view, (AttrNumber) (i + 1)),
									 nullable_type(definition, i)));
	part_create(link, PART_HIDDEN, NULL, lappend(hidden, "status text NOT NULL"));
	part_create(link, PART_TOTALS, NULL,
				list_make1("session_id bigint PRIMARY KEY, totals bytea NOT NULL"));
	create_list(link, PART_ERRORS, NULL, key_columns(definition, "message"),
				"message text NOT NULL, seen_at timestamptz NOT NULL");
	create_list(link, PART_HELD, NULL, key_columns(definition, "message"),
				"message text NOT NULL, seen_at timestamptz NOT NULL, "
				"event_time timestamptz");
	sql_run("CREATE INDEX ON %s (leaf)",
			create_list(link, PART_TRACES, NULL, key_columns(definition, "leaf"),
						"leaf bigint NOT NULL, event_time timestamptz NOT NULL"));
	sql_run("ALTER TABLE %s ADD change text", link_part(link, PART_REOPENED));
	note_columns(link, definition);
	index_sessions(link, PART_HIDDEN);
	leave_room_for_updates(link, PART_HIDDEN);
}

/* Create every table but the state and the queue. */
void
parts_create(Link *link, const Definition *definition, Oid schema, const char *name)
{
	char *like = psprintf("LIKE %s", sql_relation(definition->view));
	char *late;

	link->parts[PART_SESSIONS] = create_table(
		schema, name,
		list_make3("session_id bigint PRIMARY KEY", like, "status text NOT NULL"));
	part_create(link, PART_FEED, psprintf("%s_feed", name),
				list_make2("change_id bigint PRIMARY KEY, change text NOT NULL, "
						   "merged_into bigint, session_id bigint NOT NULL",
						   like));
	part_create(link, PART_REOPENED, NULL,
				list_make2("session_id bigint PRIMARY KEY", like));
	late = create_list(link, PART_LATE, psprintf("%s_late", name),
					   key_columns(definition, NULL),
					   "event_time timestamptz NOT NULL, seen_at timestamptz NOT NULL");
	parts_complete(link, definition);
	index_sessions(link, PART_SESSIONS);
	leave_room_for_updates(link, PART_SESSIONS);
	sql_run("CREATE INDEX ON %s (seen_at)", late);
}
