/*
 * rowset.c
 *	  Rows on their way into or out of a query.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "stream/catalog/rowset.h"
#include "stream/catalog/sql.h"

typedef struct Receiver
{
	DestReceiver methods;
	TupleDesc columns;
	RowHandler handler;
	void *arg;
} Receiver;

/* Our rows hold base types, because they have NULLs that a domain might refuse. */
void
describe_column(TupleDesc columns, int i, const char *name, Oid type, Oid collation)
{
	TupleDescInitEntry(columns, i + 1, name, getBaseType(type), -1, 0);
	if (OidIsValid(collation))
		TupleDescInitEntryCollation(columns, i + 1, collation);
}

/* The columns "first", if any, and then x1, x2 ... of these types. */
TupleDesc
describe_row(TupleDesc first, int count, const Oid *types)
{
	int offset = first ? first->natts : 0;
	TupleDesc columns = CreateTemplateTupleDesc(offset + count);

	for (int i = 0; i < offset; i++)
		TupleDescCopyEntry(columns, i + 1, first, i + 1);
	for (int i = 0; i < count; i++)
		describe_column(columns, offset + i, psprintf("x%d", i + 1), types[i],
						InvalidOid);
	return columns;
}

Rows *
rows_create(TupleDesc columns)
{
	Rows *rows = palloc(sizeof(Rows));

	rows->columns = columns;
	rows->store = tuplestore_begin_heap(true, false, work_mem);
	rows->slot = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);
	rows->values = rows->slot->tts_values;
	rows->isnull = rows->slot->tts_isnull;
	return rows;
}

/* This is a RowHandler. */
void
rows_put(void *rows, Datum *values, bool *isnull)
{
	tuplestore_putvalues(((Rows *) rows)->store, ((Rows *) rows)->columns, values,
						 isnull);
}

/* The row lasts until the next call, whatever becomes of the current context. */
bool
rows_next(Rows *rows)
{
	MemoryContext context = MemoryContextSwitchTo(rows->slot->tts_mcxt);
	bool found = tuplestore_gettupleslot(rows->store, true, false, rows->slot);

	MemoryContextSwitchTo(context);
	if (found)
		slot_getallattrs(rows->slot);
	CHECK_FOR_INTERRUPTS();
	return found;
}

/* Go back to the first row, also after a query has read them. */
void
rows_rewind(Rows *rows)
{
	tuplestore_select_read_pointer(rows->store, 0);
	tuplestore_rescan(rows->store);
}

/*
 * Every query that read the rows has left a read pointer in the tuplestore, so it is
 * replaced.  The new one belongs to the current resource owner.
 */
void
rows_clear(Rows *rows)
{
	MemoryContext context = MemoryContextSwitchTo(rows->slot->tts_mcxt);

	ExecClearTuple(rows->slot);
	tuplestore_end(rows->store);
	rows->store = tuplestore_begin_heap(false, false, work_mem);
	MemoryContextSwitchTo(context);
}

void
rows_end(Rows *rows)
{
	ExecDropSingleTupleTableSlot(rows->slot);
	tuplestore_end(rows->store);
}

EphemeralNamedRelation
rows_as_input(Rows *rows)
{
	EphemeralNamedRelation input = palloc0(sizeof(EphemeralNamedRelationData));

	input->md.name = INPUT_NAME;
	input->md.tupdesc = rows->columns;
	input->md.enrtype = ENR_NAMED_TUPLESTORE;
	input->md.enrtuples = (double) rows_count(rows);
	input->reldata = rows->store;
	return input;
}

/* Run a statement, which may read "input".  An error leaves that unregistered too. */
static void
execute(const char *statement, Rows *input, const SPIExecuteOptions *options)
{
	MemoryContext context = CurrentMemoryContext;

	SPI_connect();
	if (input != NULL)
		sql_check(SPI_register_relation(rows_as_input(input)));
	sql_check(SPI_execute_extended(statement, options));
	SPI_finish();
	MemoryContextSwitchTo(context);
}

/* If there are rows, run a statement that reads them as "input", and forget them. */
void
rows_write(Rows *rows, const char *statement)
{
	if (rows_count(rows) == 0)
		return;
	execute(statement, rows, &(SPIExecuteOptions){0});
	rows_clear(rows);
}

/* A query names its tables, and the owner's code may have put others in their place. */
static void
check_columns(DestReceiver *self, int operation, TupleDesc actual)
{
	TupleDesc expected = ((Receiver *) self)->columns;
	bool same = actual->natts == expected->natts;

	for (int i = 0; same && i < actual->natts; i++)
		same = getBaseType(TupleDescAttr(actual, i)->atttypid) ==
			   getBaseType(TupleDescAttr(expected, i)->atttypid);
	if (!same)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("a table of the stream has been altered"));
}

static bool
receive_row(TupleTableSlot *row, DestReceiver *self)
{
	Receiver *receiver = (Receiver *) self;

	slot_getallattrs(row);
	receiver->handler(receiver->arg, row->tts_values, row->tts_isnull);
	return true;
}

static void
do_nothing(DestReceiver *self)
{
}

/* A destination that checks a result's types, and passes each row to the handler. */
DestReceiver *
row_receiver(TupleDesc columns, RowHandler handler, void *arg)
{
	Receiver *receiver = palloc(sizeof(Receiver));

	*receiver =
		(Receiver){{receive_row, check_columns, do_nothing, do_nothing, DestTuplestore},
				   columns,
				   handler,
				   arg};
	return &receiver->methods;
}

/* Run a query in the active snapshot.  "input" may be NULL. */
void
read_query(const char *query, Rows *input, TupleDesc columns, RowHandler handler,
		   void *arg)
{
	execute(query, input,
			&(SPIExecuteOptions){.read_only = true,
								 .dest = row_receiver(columns, handler, arg)});
}

/* The result of a query that takes a new snapshot, and so sees what we have written. */
Rows *
rows_from_query(const char *query, TupleDesc columns)
{
	Rows *rows = rows_create(columns);

	execute(query, NULL,
			&(SPIExecuteOptions){.dest = row_receiver(columns, rows_put, rows)});
	return rows;
}

/* The same, for one bigint or timestamptz.  "otherwise" stands for NULL. */
int64
int64_from_query(const char *query, Oid type, int64 otherwise)
{
	Rows *row = rows_from_query(query, describe_row(NULL, 1, &type));
	int64 value =
		rows_next(row) && !row->isnull[0] ? DatumGetInt64(row->values[0]) : otherwise;

	rows_end(row);
	return value;
}
