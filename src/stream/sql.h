/*
 * sql.h
 *	  Writing SQL, running it as a stream's owner, and holding its rows.
 */
#ifndef SESSIONWIN_SQL_H
#define SESSIONWIN_SQL_H

#include "executor/spi.h"
#include "utils/tuplestore.h"

#include "stream/link.h"

/* Rows of known types, which go to disk beyond work_mem. */
typedef struct Rows
{
	TupleDesc columns;
	Tuplestorestate *store;
	TupleTableSlot *slot;
	Datum *values; /* of the row that rows_next() found */
	bool *isnull;
} Rows;

extern void pin_setting(const char *name, const char *value);
extern Caller sql_begin(Oid owner);
extern void sql_end(Caller caller);
extern int sql_prefer_indexes(void);
extern void sql_run(const char *format, ...) pg_attribute_printf(1, 2);

extern char *sql_name(Oid schema, const char *name);
extern char *sql_relation(Oid relation);
extern const char *sql_column(Oid relation, AttrNumber column);
extern char *sql_type(Oid type);
extern char *sql_time(TimestampTz time);
extern char *sql_list(List *items);

extern void describe_column(TupleDesc columns, int i, const char *name, Oid type,
							Oid collation);
extern TupleDesc describe_row(TupleDesc first, int count, const Oid *types);

extern Rows *rows_create(TupleDesc columns);
extern void rows_read(Rows *rows, const char *query);
extern void rows_read_plan(Rows *rows, SPIPlanPtr plan, ParamListInfo parameters);
extern void rows_run(Rows *rows, const char *statement);
extern void rows_write(Rows *rows, const char *statement);
extern bool rows_next(Rows *rows);
extern void rows_clear(Rows *rows);
extern void rows_end(Rows *rows);

#endif /* SESSIONWIN_SQL_H */
