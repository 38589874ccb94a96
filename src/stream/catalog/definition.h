/*
 * definition.h
 *	  What a stream's view says, taken apart.
 */
#ifndef SESSIONWIN_STREAM_DEFINITION_H
#define SESSIONWIN_STREAM_DEFINITION_H

#include "access/tupdesc.h"

#include "planner/recent/time_column.h"
#include "stream/catalog/joins.h"

/* The sessions table has an index on the keys and one more column. */
#define MAX_KEYS (INDEX_MAX_KEYS - 1)

/* Expressions read the source as SOURCE_RELATION, and each look-up table as its own. */
typedef struct Definition
{
	Oid view;
	Query *query;  /* as joins.c leaves it, and with no ORDER BY */
	List *views;   /* the OIDs of the views that it reads */
	List *lookups; /* LookupTables, each after those that its probes read */
	Oid source;
	bool only;	  /* FROM ONLY */
	List *reads;  /* the attribute numbers of the source's columns that it uses */
	Expr *filter; /* NULL without a WHERE */
	Expr *time;
	Expr *converted; /* the column whose order the time keeps, if it is not the time */
	Scale scale;	 /* from the one to the other */
	Expr *gap;
	Expr *max_length; /* this and the next four are NULL constants by default */
	Expr *max_events;
	Expr *starts_when;
	Expr *ends_when;
	Expr *split_on;
	Expr *having; /* NULL without one; it is last in the query's target list */

	TupleDesc shown; /* the view's columns, as c1, c2 ... */
	TupleDesc row;	 /* the same, and any that definition_widen() has added */
	Expr **columns;	 /* their expressions */
	int session;	 /* these are places among the columns */
	int keys[MAX_KEYS];
	int nkeys;
	bool folds; /* known once it is widened */
} Definition;

extern Definition *definition_read(Oid view);
extern void definition_check_expressions(Definition *definition);
extern const LookupTable *definition_lookup(const Definition *definition, int relation);
extern bool definition_has_key(const Definition *definition, int column);
extern bool definition_looks_up_key(const Definition *definition);
extern bool definition_is_capped(const Definition *definition);
extern bool definition_cuts(const Definition *definition);
extern Expr *definition_derive(const Definition *definition, Expr *expression,
							   const Bitmapset *columns);

/* Enough of a definition to read a look-up table's rows as if it were a source. */
static inline Definition
definition_of_lookup(const LookupTable *lookup)
{
	return (Definition){.source = lookup->table, .only = true, .reads = lookup->reads};
}

static inline Expr *
definition_key(const Definition *definition, int key)
{
	return definition->columns[definition->keys[key]];
}

#endif /* SESSIONWIN_STREAM_DEFINITION_H */
