/*
 * rows.h
 *	  Reading a set, or an array of keyed sets, as the rows of sessions().
 */
#ifndef SESSIONWIN_ROWS_H
#define SESSIONWIN_ROWS_H

#include "utils/array.h"

#include "type/set.h"

#define MAX_SESSION_COLUMNS 5

typedef struct SessionRows
{
	ArrayIterator keyed_sets; /* NULL when reading one plain set */
	NullableDatum key;
	const Run *next; /* what is left of the current set */
	const Run *end;
	MemoryContext context;
} SessionRows;

extern void session_rows_open(SessionRows *rows, NullableDatum value, bool keyed);
extern bool session_rows_next(SessionRows *rows, Datum *values, bool *isnull);

extern PGDLLEXPORT Datum sessions_rows(PG_FUNCTION_ARGS);
extern PGDLLEXPORT Datum sessions_keyed_rows(PG_FUNCTION_ARGS);

#endif /* SESSIONWIN_ROWS_H */
