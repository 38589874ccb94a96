/*
 * reshape.c
 *	  Giving a stream's tables the columns of another view.
 *
 * Columns are matched by name, and the tables are altered in place, so ids, unread feed
 * rows and whatever the owner has added all stay.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "stream/catalog/sql.h"
#include "stream/catalog/stream.h"
#include "stream/reshape.h"

#define NEW_COLUMN (-1)

typedef struct Type
{
	Oid id;
	int32 typmod;
	Oid collation;
} Type;

typedef struct Reshaping
{
	const Link *old;
	const Definition *definition;
	int *places;		/* of each of the view's columns among the old, or NEW_COLUMN */
	int keys[MAX_KEYS]; /* the view's columns, in the order of the old keys */
} Reshaping;

static Type
type_of(Oid relation, int column)
{
	Type type;

	get_atttypetypmodcoll(relation, (AttrNumber) column, &type.id, &type.typmod,
						  &type.collation);
	return type;
}

/* An old column goes by its name in the old view, or else by that in the table. */
static int
find_old_column(const Reshaping *state, const char *name, Bitmapset *taken)
{
	List *columns = state->old->mirrors[PART_SESSIONS];
	int place = get_attnum(state->old->view, name) - 1;
	AttrNumber stored = get_attnum(state->old->parts[PART_SESSIONS], name);

	if (place >= 0 && place < list_length(columns) && !bms_is_member(place, taken))
		return place;
	for (place = 0; place < list_length(columns); place++)
		if (list_nth_int(columns, place) == stored && !bms_is_member(place, taken))
			return place;
	return NEW_COLUMN;
}

static void
match_columns(Reshaping *state)
{
	int count = state->definition->row->natts;
	Bitmapset *taken = NULL;

	state->places = palloc(count * sizeof(int));
	for (int i = 0; i < count; i++)
	{
		char *name = get_attname(state->definition->view, (AttrNumber) (i + 1), false);

		state->places[i] = find_old_column(state, name, taken);
		if (state->places[i] != NEW_COLUMN)
			taken = bms_add_member(taken, state->places[i]);
	}
}

/* The view's column that takes over this column of the sessions table, or -1. */
static int
heir_of(const Reshaping *state, int stored)
{
	for (int i = 0; i < state->definition->row->natts; i++)
		if (state->places[i] != NEW_COLUMN &&
			list_nth_int(state->old->mirrors[PART_SESSIONS], state->places[i]) ==
				stored)
			return i;
	return -1;
}

static void
match_keys(Reshaping *state)
{
	const Definition *definition = state->definition;
	List *grouping = state->old->grouping;
	bool same = list_length(grouping) == definition->nkeys + 1 &&
				heir_of(state, llast_int(grouping)) == definition->session;

	for (int i = 0; same && i < definition->nkeys; i++)
	{
		state->keys[i] = heir_of(state, list_nth_int(grouping, i));
		same = definition_has_key(definition, state->keys[i]);
	}
	if (!same)
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				errmsg("view \"%s\" has other keys than stream \"%s\"",
					   get_rel_name(definition->view), link_name(state->old)),
				errdetail("The keys and the session must keep their names."),
				errhint("Create another stream for other keys."));
}

/* Can every value of one type be had in the other? */
static bool
widens(Type from, Type to)
{
	from.id = getBaseTypeAndTypmod(from.id, &from.typmod);
	to.id = getBaseTypeAndTypmod(to.id, &to.typmod);
	if (from.id != to.id || to.typmod < 0)
		return to.typmod < 0 && can_coerce_type(1, &from.id, &to.id, COERCION_IMPLICIT);
	if (from.id == NUMERICOID && from.typmod >= 0)
	{
		/* The precision is in the upper half, and the scale in the lower. */
		int more_digits = (to.typmod >> 16) - (from.typmod >> 16);
		int more_scale = (to.typmod & 0xffff) - (from.typmod & 0xffff);

		return more_scale >= 0 && more_digits >= more_scale;
	}
	return from.typmod >= 0 && to.typmod >= from.typmod;
}

/* The clause that gives a part's column the type of the view's, or NULL if it has it. */
static char *
retype(const Reshaping *state, Part part, int column, int i)
{
	Oid table = state->old->parts[part];
	Type from = type_of(table, column);
	Type to = type_of(state->definition->view, i + 1);

	if ((part == PART_ERRORS || part == PART_HELD || part == PART_TRACES ||
		 part == PART_HIDDEN) &&
		to.id != getBaseType(to.id))
		to = (Type){getBaseType(to.id), -1, to.collation};
	if (from.id != to.id && from.id == getBaseType(to.id))
		to = (Type){from.id, -1, to.collation};
	if (from.id == to.id && from.typmod == to.typmod && from.collation == to.collation)
		return NULL;
	if (!widens(from, to))
		ereport(
			ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("column \"%s\" of stream \"%s\" cannot change from %s to %s",
				   get_attname(table, (AttrNumber) column, false),
				   link_name(state->old),
				   format_type_with_typemod(from.id, from.typmod),
				   format_type_with_typemod(to.id, to.typmod)),
			errdetail("Final sessions and unread feed rows must keep their values."),
			errhint("Give the column a new name in the view."));
	return psprintf("ALTER %s TYPE %s", sql_column(table, (AttrNumber) column),
					sql_type(to.id, to.typmod, to.collation));
}

/* The column is NULL in the rows that are there, which a domain might refuse. */
static char *
add_column(const Definition *definition, int i)
{
	Type type = type_of(definition->view, i + 1);

	if (type.id != getBaseType(type.id))
		type = (Type){getBaseType(type.id), -1, type.collation};
	return psprintf("ADD %s %s", sql_column(definition->view, (AttrNumber) (i + 1)),
					sql_type(type.id, type.typmod, type.collation));
}

/* The clauses of an ALTER TABLE for one part. */
static List *
plan_part(const Reshaping *state, Part part)
{
	const Definition *definition = state->definition;
	List *columns = state->old->mirrors[part];
	List *clauses = NIL;
	ListCell *cell;

	foreach (cell, columns)
	{
		int place = foreach_current_index(cell);
		int i = part_kinds[part].mirror == MIRROR_KEYS
					? state->keys[place]
					: heir_of(state,
							  list_nth_int(state->old->mirrors[PART_SESSIONS], place));
		char *clause =
			i >= 0 ? retype(state, part, lfirst_int(cell), i)
				   : psprintf("DROP %s", sql_column(state->old->parts[part],
													(AttrNumber) lfirst_int(cell)));

		if (clause != NULL)
			clauses = lappend(clauses, clause);
	}
	for (int i = 0;
		 part_kinds[part].mirror == MIRROR_VIEW && i < definition->row->natts; i++)
		if (state->places[i] == NEW_COLUMN)
			clauses = lappend(clauses, add_column(definition, i));
	return clauses;
}

/* A part's columns in the order of the view's, once it has them all. */
static List *
new_mirrors(const Reshaping *state, Part part)
{
	List *columns = NIL;

	for (int i = 0; i < state->definition->row->natts; i++)
		columns = lappend_int(
			columns, state->places[i] != NEW_COLUMN
						 ? list_nth_int(state->old->mirrors[part], state->places[i])
						 : get_attnum(state->old->parts[part],
									  get_attname(state->definition->view,
												  (AttrNumber) (i + 1), false)));
	return columns;
}

/* Anyone can write a link, so it may not have as many columns as it should. */
static void
check_mirrors(const Link *link)
{
	for (Part part = 0; part < NUM_PARTS; part++)
		if (part_kinds[part].mirror != MIRROR_NOTHING &&
			list_length(link->mirrors[part]) !=
				(part_kinds[part].mirror == MIRROR_KEYS
					 ? list_length(link->grouping) - 1
					 : list_length(link->mirrors[PART_SESSIONS])))
			report_broken(link, "Its link has been altered.",
						  "Drop the stream and create it again.");
}

/* Point the link at the view, and write it.  Did any table change? */
bool
reshape_tables(Link *link, const Definition *definition)
{
	Link old = *link;
	Link bare = *link;
	Reshaping state = {.old = &old, .definition = definition};
	List *clauses[NUM_PARTS] = {NIL};
	bool changes = false;

	check_mirrors(link);
	match_columns(&state);
	match_keys(&state);
	for (Part part = PART_SESSIONS; part <= PART_HIDDEN; part++)
	{
		clauses[part] = plan_part(&state, part);
		changes |= clauses[part] != NIL;
		bare.mirrors[part] = NIL;
	}

	/* The server will not alter a column that the link uses. */
	bare.grouping = NIL;
	if (changes)
		link_write(&bare, NULL);
	for (Part part = PART_SESSIONS; part <= PART_HIDDEN; part++)
	{
		if (clauses[part] != NIL)
			sql_run("ALTER TABLE %s %s", link_part(link, part),
					sql_list(clauses[part]));
		if (part_kinds[part].mirror == MIRROR_VIEW)
			link->mirrors[part] = new_mirrors(&state, part);
	}
	link->view = definition->view;
	link_write(link, NULL);
	return changes;
}
