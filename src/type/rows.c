/*
 * rows.c
 *	  The set-returning functions, sessions() and session_pauses().
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "type/detoast.h"
#include "type/rows.h"

static void
open_set(SessionRows *rows, NullableDatum value)
{
	SessionSet *set = value.isnull ? NULL : cached_set_copy(value.value);

	rows->next = set ? set->sessions : NULL;
	rows->end = set ? set->sessions + set_count(set) : NULL;
}

/* The value and the current memory context must outlast the reading. */
void
session_rows_open(SessionRows *rows, NullableDatum value, bool keyed)
{
	*rows = (SessionRows){.context = CurrentMemoryContext};
	if (!keyed)
		open_set(rows, value);
	else if (!value.isnull)
		rows->keyed_sets =
			array_create_iterator(DatumGetArrayTypeP(value.value), 0, NULL);
}

static bool
open_next_keyed_set(SessionRows *rows)
{
	MemoryContext caller = MemoryContextSwitchTo(rows->context);
	NullableDatum element;
	bool found = array_iterate(rows->keyed_sets, &element.value, &element.isnull);

	if (found && !element.isnull)
	{
		HeapTupleHeader record = DatumGetHeapTupleHeader(element.value);
		NullableDatum set;

		rows->key.value = GetAttributeByNum(record, 1, &rows->key.isnull);
		set.value = GetAttributeByNum(record, 2, &set.isnull);
		open_set(rows, set);
	}
	MemoryContextSwitchTo(caller);
	return found;
}

/* Fill in the columns of the next row, or return false if there is none. */
bool
session_rows_next(SessionRows *rows, Datum *values, bool *isnull)
{
	while (rows->next == rows->end)
		if (rows->keyed_sets == NULL || !open_next_keyed_set(rows))
			return false;

	if (rows->keyed_sets)
	{
		*values++ = rows->key.value;
		*isnull++ = rows->key.isnull;
	}
	values[0] = Int64GetDatum(rows->next->start);
	values[1] = Int64GetDatum(rows->next->last);
	values[2] = Int64GetDatum(rows->next->end);
	values[3] = Int64GetDatum(rows->next->events);
	memset(isnull, false, SET_FIELDS * sizeof(bool));
	rows->next++;
	return true;
}

/*
 * Set up to return a tuplestore.  Unlike InitMaterializedSRF(), this does not
 * consult the catalogs, which matters to a function that is called for every key.
 */
static ReturnSetInfo *
begin_result(FunctionCallInfo fcinfo)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	MemoryContext caller;

	if (result == NULL || !IsA(result, ReturnSetInfo) || result->expectedDesc == NULL ||
		!(result->allowedModes & SFRM_Materialize))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("set-valued function called in context that cannot accept a set"));

	caller = MemoryContextSwitchTo(result->econtext->ecxt_per_query_memory);
	result->returnMode = SFRM_Materialize;
	result->setDesc = CreateTupleDescCopy(result->expectedDesc);
	result->setResult = tuplestore_begin_heap(
		(result->allowedModes & SFRM_Materialize_Random) != 0, false, work_mem);
	MemoryContextSwitchTo(caller);
	return result;
}

static Datum
return_sessions(FunctionCallInfo fcinfo, bool keyed)
{
	ReturnSetInfo *result = begin_result(fcinfo);
	Datum values[MAX_SESSION_COLUMNS];
	bool isnull[MAX_SESSION_COLUMNS];
	SessionRows rows;

	session_rows_open(&rows, fcinfo->args[0], keyed);
	while (session_rows_next(&rows, values, isnull))
	{
		CHECK_FOR_INTERRUPTS();
		tuplestore_putvalues(result->setResult, result->setDesc, values, isnull);
	}
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(sessions_rows);
Datum
sessions_rows(PG_FUNCTION_ARGS)
{
	return return_sessions(fcinfo, false);
}

PG_FUNCTION_INFO_V1(sessions_keyed_rows);
Datum
sessions_keyed_rows(PG_FUNCTION_ARGS)
{
	return return_sessions(fcinfo, true);
}

PG_FUNCTION_INFO_V1(session_pauses);
Datum
session_pauses(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = begin_result(fcinfo);
	const SessionSet *set = PG_GETARG_SET(0);

	for (int i = 1; i < set_count(set); i++)
	{
		Datum values[2] = {Int64GetDatum(set->sessions[i - 1].last),
						   Int64GetDatum(set->sessions[i].start)};
		bool isnull[2] = {false, false};

		CHECK_FOR_INTERRUPTS();
		tuplestore_putvalues(result->setResult, result->setDesc, values, isnull);
	}
	return (Datum) 0;
}

/* Planner support: count the rows of a constant.  Otherwise ROWS stands. */
PG_FUNCTION_INFO_V1(sessions_support);
Datum
sessions_support(PG_FUNCTION_ARGS)
{
	SupportRequestRows *request = (SupportRequestRows *) PG_GETARG_POINTER(0);
	Const *argument;
	Datum values[MAX_SESSION_COLUMNS];
	bool isnull[MAX_SESSION_COLUMNS];
	SessionRows rows;

	if (!IsA(request, SupportRequestRows) || !IsA(request->node, FuncExpr))
		PG_RETURN_POINTER(NULL);
	argument = linitial(((FuncExpr *) request->node)->args);
	if (!IsA(argument, Const))
		PG_RETURN_POINTER(NULL);

	session_rows_open(&rows,
					  (NullableDatum){argument->constvalue, argument->constisnull},
					  type_is_array(argument->consttype));
	for (request->rows = 0; session_rows_next(&rows, values, isnull); request->rows++)
		CHECK_FOR_INTERRUPTS();
	PG_RETURN_POINTER(request);
}
