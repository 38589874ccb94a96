/*
 * rowset.h
 *	  Rows on their way into or out of a query.
 */
#ifndef SESSIONWIN_STREAM_ROWSET_H
#define SESSIONWIN_STREAM_ROWSET_H

#include "executor/tuptable.h"
#include "tcop/dest.h"
#include "utils/queryenvironment.h"
#include "utils/resowner.h"
#include "utils/tuplestore.h"

/* The name under which a statement reads a Rows. */
#define INPUT_NAME "input"

/* Rows of known types, which go to disk beyond work_mem. */
typedef struct Rows
{
	TupleDesc columns;
	Tuplestorestate *store;
	TupleTableSlot *slot;
	Datum *values; /* of the row that rows_next() found */
	bool *isnull;
} Rows;

/* Takes one row of a query's result. */
typedef void (*RowHandler)(void *arg, Datum *values, bool *isnull);

extern void describe_column(TupleDesc columns, int i, const char *name, Oid type,
							Oid collation);
extern TupleDesc describe_row(TupleDesc first, int count, const Oid *types);

extern Rows *rows_create(TupleDesc columns);
extern void rows_put(void *rows, Datum *values, bool *isnull);
extern bool rows_next(Rows *rows);
extern void rows_rewind(Rows *rows);
extern void rows_clear(Rows *rows);
extern void rows_end(Rows *rows);
extern EphemeralNamedRelation rows_as_input(Rows *rows);
extern void rows_write(Rows *rows, const char *statement);

extern DestReceiver *row_receiver(TupleDesc columns, RowHandler handler, void *arg);
extern void read_query(const char *query, Rows *input, TupleDesc columns,
					   RowHandler handler, void *arg);
extern Rows *rows_from_query(const char *query, TupleDesc columns);
extern int64 int64_from_query(const char *query, Oid type, int64 otherwise);

static inline int64
rows_count(Rows *rows)
{
	return tuplestore_tuple_count(rows->store);
}

#endif /* SESSIONWIN_STREAM_ROWSET_H */
