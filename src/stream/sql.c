/*
 * sql.c
 *	  Writing SQL, running it as a stream's owner, and holding its rows.
 */
#include "postgres.h"

#include "executor/tstoreReceiver.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "stream/sql.h"

/* Set a parameter until the current nesting level ends. */
void
pin_setting(const char *name, const char *value)
{
	(void) set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
							 true, 0, false);
}

/* What is allocated from here on is freed by sql_end(). */
Caller
sql_begin(Oid owner)
{
	Caller caller = become_owner(owner, true);

	/* The view's constants must survive being printed and read back. */
	pin_setting("datestyle", "ISO");
	pin_setting("intervalstyle", "postgres");
	pin_setting("extra_float_digits", "3");
	pin_setting("array_nulls", "on");

	pin_setting("row_security", "off");
	pin_setting("jit", "off");
	SPI_connect();
	return caller;
}

void
sql_end(Caller caller)
{
	SPI_finish();
	become_caller(caller);
}

/*
 * For statements that must cost what they touch, whatever the statistics say.
 * Returns a level for AtEOXact_GUC().
 */
int
sql_prefer_indexes(void)
{
	int level = NewGUCNestLevel();

	pin_setting("enable_seqscan", "off");
	pin_setting("enable_hashjoin", "off");
	pin_setting("enable_mergejoin", "off");
	pin_setting("enable_nestloop", "on");
	return level;
}

static void
check_result(int result)
{
	if (result < 0)
		elog(ERROR, "could not run a stream's SQL: %s", SPI_result_code_string(result));
}

void
sql_run(const char *format, ...)
{
	StringInfoData statement;
	int needed = 0;

	initStringInfo(&statement);
	do
	{
		va_list arguments;

		enlargeStringInfo(&statement, needed);
		va_start(arguments, format);
		needed = appendStringInfoVA(&statement, format, arguments);
		va_end(arguments);
	} while (needed != 0);
	check_result(SPI_execute(statement.data, false, 0));
}

char *
sql_name(Oid schema, const char *name)
{
	return quote_qualified_identifier(get_namespace_name(schema), name);
}

char *
sql_relation(Oid relation)
{
	char *name = get_rel_name(relation);

	if (name == NULL)
		elog(ERROR, "cache lookup failed for relation %u", relation);
	return sql_name(get_rel_namespace(relation), name);
}

const char *
sql_column(Oid relation, AttrNumber column)
{
	return quote_identifier(get_attname(relation, column, false));
}

/* Without a length, so that a cast to it cuts nothing off. */
char *
sql_type(Oid type)
{
	return format_type_with_typemod(type, -1);
}

char *
sql_time(TimestampTz time)
{
	Datum text = DirectFunctionCall1(timestamptz_out, TimestampTzGetDatum(time));

	return psprintf("'%s'::timestamptz", DatumGetCString(text));
}

char *
sql_list(List *items)
{
	StringInfoData list;
	ListCell *cell;

	initStringInfo(&list);
	foreach (cell, items)
		appendStringInfo(&list, "%s%s", list.len > 0 ? ", " : "",
						 (char *) lfirst(cell));
	return list.data;
}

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

/* Add the result of a plan, or else of a text.  The receiver checks its types. */
static void
receive(Rows *rows, SPIPlanPtr plan, const char *text, SPIExecuteOptions options)
{
	MemoryContext context = CurrentMemoryContext;

	options.dest = CreateDestReceiver(DestTuplestore);
	SetTuplestoreDestReceiverParams(options.dest, rows->store, context, false,
									rows->columns,
									"a table of the stream has been altered");
	check_result(plan ? SPI_execute_plan_extended(plan, &options)
					  : SPI_execute_extended(text, &options));
	options.dest->rDestroy(options.dest);
	MemoryContextSwitchTo(context);
}

/* Add a query's rows, as the active snapshot sees them. */
void
rows_read(Rows *rows, const char *query)
{
	receive(rows, NULL, query, (SPIExecuteOptions){.read_only = true});
}

void
rows_read_plan(Rows *rows, SPIPlanPtr plan, ParamListInfo parameters)
{
	receive(rows, plan, NULL,
			(SPIExecuteOptions){.params = parameters, .read_only = true});
}

/* Add the rows of a statement that takes its own snapshot, and may write. */
void
rows_run(Rows *rows, const char *statement)
{
	receive(rows, NULL, statement, (SPIExecuteOptions){0});
}

/* If there are rows, run a statement that reads them as "input", and forget them. */
void
rows_write(Rows *rows, const char *statement)
{
	EphemeralNamedRelationData input = {
		.md = {.name = "input",
			   .tupdesc = rows->columns,
			   .enrtype = ENR_NAMED_TUPLESTORE,
			   .enrtuples = tuplestore_tuple_count(rows->store)},
		.reldata = rows->store};

	if (input.md.enrtuples == 0)
		return;
	check_result(SPI_register_relation(&input));
	sql_run("%s", statement);
	check_result(SPI_unregister_relation(input.md.name));
	rows_clear(rows);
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

void
rows_clear(Rows *rows)
{
	ExecClearTuple(rows->slot);
	tuplestore_clear(rows->store);
}

void
rows_end(Rows *rows)
{
	ExecDropSingleTupleTableSlot(rows->slot);
	tuplestore_end(rows->store);
}
