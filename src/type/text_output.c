/*
 * text_output.c
 *	  Writing the text form of a set: a JSON array with an object for each session.
 *
 * Times are ISO 8601 in UTC, so that they depend on neither TimeZone nor DateStyle.
 * textsize.c must know the length of whatever is written here.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/json.h"

#include "type/detoast.h"
#include "type/textsize.h"

static void
write_field(StringInfo out, TimeKind kind, int field, int64 value)
{
	char buffer[MAXDATELEN + 1];
	int utc = 0;

	appendStringInfoString(out, field == 0 ? "{\"" : ", \"");
	appendStringInfoString(out, set_field_names[field]);
	appendStringInfoString(out, "\": ");

	if (kind == TIME_INT8 || field == EVENTS_FIELD)
		appendBinaryStringInfo(out, buffer, pg_lltoa(value, buffer));
	else
		escape_json(out, JsonEncodeDateTime(buffer, Int64GetDatum(value),
											kind == TIME_TIMESTAMPTZ ? TIMESTAMPTZOID
																	 : TIMESTAMPOID,
											&utc));
}

static char *
set_to_cstring(const SessionSet *set)
{
	Size size = text_size(set->kind, set->sessions, set_count(set));
	StringInfoData out;

	if (size >= MaxAllocSize)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("set of sessions is too large to write as text"),
			errdetail("Its %d sessions would take %zu bytes, and the limit is 1 GB.",
					  set_count(set), size),
			errhint("Read it with sessions(), and store those as rows or as several "
					"smaller sets."));

	initStringInfo(&out);
	enlargeStringInfo(&out, size);
	appendStringInfoChar(&out, '[');
	for (int i = 0; i < set_count(set); i++)
	{
		const Run *run = &set->sessions[i];
		const int64 values[SET_FIELDS] = {run->start, run->last, run->end, run->events};

		CHECK_FOR_INTERRUPTS();
		if (i > 0)
			appendStringInfoString(&out, ", ");
		for (int field = 0; field < SET_FIELDS; field++)
			write_field(&out, set->kind, field, values[field]);
		appendStringInfoChar(&out, '}');
	}
	appendStringInfoChar(&out, ']');
	Assert(out.len == size);
	return out.data;
}

PG_FUNCTION_INFO_V1(sessions_out);
Datum
sessions_out(PG_FUNCTION_ARGS)
{
	PG_RETURN_CSTRING(set_to_cstring(PG_GETARG_SET(0)));
}

PG_FUNCTION_INFO_V1(sessions_to_json);
Datum
sessions_to_json(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(set_to_cstring(PG_GETARG_SET(0))));
}

PG_FUNCTION_INFO_V1(sessions_to_jsonb);
Datum
sessions_to_jsonb(PG_FUNCTION_ARGS)
{
	return DirectFunctionCall1(jsonb_in,
							   CStringGetDatum(set_to_cstring(PG_GETARG_SET(0))));
}
