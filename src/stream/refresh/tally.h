/*
 * tally.h
 *	  A number for each distinct row, such as how often it has come and gone.
 */
#ifndef SESSIONWIN_STREAM_TALLY_H
#define SESSIONWIN_STREAM_TALLY_H

#include "access/tupdesc.h"
#include "nodes/pg_list.h"

typedef struct TalliedRow
{
	const Datum *values;
	const bool *isnull;
	int64 balance; /* the caller's, and 0 at first */
} TalliedRow;

typedef struct Tally
{
	TupleDesc columns;
	List *rows; /* TalliedRows, in order of arrival */
	struct tallied_hash *table;
	MemoryContext context;
} Tally;

extern Tally *tally_create(TupleDesc columns);
extern TalliedRow *tally_find(const Tally *tally, const Datum *values,
							  const bool *isnull);
extern TalliedRow *tally_enter(Tally *tally, const Datum *values, const bool *isnull);
extern void tally_end(Tally *tally);
extern TalliedRow *tallied_row_copy(TupleDesc columns, const Datum *values,
									const bool *isnull);

#endif /* SESSIONWIN_STREAM_TALLY_H */
