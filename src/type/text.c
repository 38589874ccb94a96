/*
 * text.c
 *	  The text form of a set: a JSON array with an object for each session.
 *
 * Times are ISO 8601 in both directions, and are written in UTC, so that neither
 * direction depends on TimeZone or DateStyle.  Input goes through the server's
 * JSON lexer and not through jsonb, whose arrays are too small for a large set.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/jsonapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/json.h"
#include "utils/jsonfuncs.h"

#include "type/set.h"

#define FIELDS 4
#define EVENTS_FIELD 3

/* In the order of Run's members. */
static const char *const field_names[FIELDS] = {"session_start", "last_event",
												"session_end", "events"};

static void
write_field(StringInfo out, TimeKind kind, int field, int64 value)
{
	char buffer[MAXDATELEN + 1];
	int utc = 0;

	appendStringInfoString(out, field == 0 ? "{\"" : ", \"");
	appendStringInfoString(out, field_names[field]);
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
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfoChar(&out, '[');
	for (int i = 0; i < set_count(set); i++)
	{
		const Run *run = &set->sessions[i];
		const int64 values[FIELDS] = {run->start, run->last, run->end, run->events};

		CHECK_FOR_INTERRUPTS();
		if (i > 0)
			appendStringInfoString(&out, ", ");
		for (int field = 0; field < FIELDS; field++)
			write_field(&out, set->kind, field, values[field]);
		appendStringInfoChar(&out, '}');
	}
	appendStringInfoChar(&out, ']');
	return out.data;
}

static void __attribute__((noreturn)) report_bad_text(const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
			errmsg("invalid set of sessions"), errdetail_internal("%s", detail),
			errhint("A set is a JSON array of objects with the fields session_start, "
					"last_event, session_end and events."));
}

/* Step over a pattern, in which 9 is any digit, if the text starts with it. */
static bool
skip_pattern(const char **text, const char *pattern)
{
	const char *c = *text;

	for (; *pattern; pattern++, c++)
		if (*pattern == '9' ? !isdigit((unsigned char) *c) : *c != *pattern)
			return false;
	*text = c;
	return true;
}

static bool
skip_digits(const char **text, const char *pattern)
{
	if (!skip_pattern(text, pattern))
		return false;
	*text += strspn(*text, "0123456789");
	return true;
}

static bool
skip_offset(const char **text)
{
	if (!skip_pattern(text, "+99") && !skip_pattern(text, "-99"))
		return false;
	if (!skip_pattern(text, "99") && skip_pattern(text, ":99"))
		skip_pattern(text, ":99");
	return true;
}

/*
 * Read a time.  The server's parser checks the values; we only make sure that
 * the text has a shape which it reads alike under all settings.
 */
static int64
read_time(const char *text, TimeKind kind)
{
	const char *c = text;
	const char *zone;
	bool iso;
	bool zulu;
	bool zoned;

	iso = skip_digits(&c, "9999") && skip_pattern(&c, "-99-99") &&
		  (skip_pattern(&c, "T99:99:99") || skip_pattern(&c, " 99:99:99"));
	skip_digits(&c, ".9");
	zone = c;
	zulu = skip_pattern(&c, "Z");
	zoned = zulu || skip_offset(&c);
	skip_pattern(&c, " BC");

	if (!iso || *c != '\0' || zoned != (kind == TIME_TIMESTAMPTZ))
		ereport(ERROR, errcode(ERRCODE_INVALID_DATETIME_FORMAT),
				errmsg("invalid time in set of sessions: \"%s\"", text),
				kind == TIME_TIMESTAMPTZ
					? errhint("Write ISO 8601 with an offset, such as "
							  "\"2026-03-02T09:00:00+00:00\".")
					: errhint("Write ISO 8601 without an offset, such as "
							  "\"2026-03-02T09:00:00\"."));

	/* timezone_abbreviations could give Z another meaning. */
	if (zulu)
		text = psprintf("%.*s+00%s", (int) (zone - text), text, zone + 1);

	return DatumGetInt64(DirectFunctionCall3(
		zoned ? timestamptz_in : timestamp_in, CStringGetDatum(text),
		ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
}

static void
next_token(JsonLexContext *lexer)
{
	JsonParseErrorType error = json_lex(lexer);

	if (error != JSON_SUCCESS)
		json_errsave_error(error, lexer, NULL);
}

static bool
accept_token(JsonLexContext *lexer, JsonTokenType token)
{
	if (lexer->token_type != token)
		return false;
	next_token(lexer);
	return true;
}

static void
require_token(JsonLexContext *lexer, JsonTokenType token, const char *what)
{
	if (lexer->token_type != token)
		report_bad_text(
			psprintf("Expected %s at byte %d.", what,
					 (int) (lexer->prev_token_terminator - lexer->input) + 1));
}

static void
expect_token(JsonLexContext *lexer, JsonTokenType token, const char *what)
{
	require_token(lexer, token, what);
	next_token(lexer);
}

static int
read_field_name(JsonLexContext *lexer)
{
	require_token(lexer, JSON_TOKEN_STRING, "a field name");
	for (int field = 0; field < FIELDS; field++)
		if (strcmp(lexer->strval->data, field_names[field]) == 0)
			return field;
	report_bad_text(psprintf("There is no field \"%s\".", lexer->strval->data));
}

static int64
read_value(JsonLexContext *lexer, TimeKind kind, int field)
{
	char *digits;

	if (kind != TIME_INT8 && field != EVENTS_FIELD)
	{
		require_token(lexer, JSON_TOKEN_STRING, "a time in quotes");
		return read_time(lexer->strval->data, kind);
	}

	require_token(lexer, JSON_TOKEN_NUMBER, "an integer");
	digits = pnstrdup(lexer->token_start, lexer->token_terminator - lexer->token_start);
	return DatumGetInt64(DirectFunctionCall1(int8in, CStringGetDatum(digits)));
}

static Run
read_session(JsonLexContext *lexer, TimeKind kind)
{
	int64 values[FIELDS] = {0};
	bool seen[FIELDS] = {false};

	expect_token(lexer, JSON_TOKEN_OBJECT_START, "\"{\"");
	do
	{
		int field = read_field_name(lexer);

		if (seen[field])
			report_bad_text(psprintf("Field \"%s\" is repeated.", field_names[field]));
		seen[field] = true;
		next_token(lexer);
		expect_token(lexer, JSON_TOKEN_COLON, "\":\"");
		values[field] = read_value(lexer, kind, field);
		next_token(lexer);
	} while (accept_token(lexer, JSON_TOKEN_COMMA));
	expect_token(lexer, JSON_TOKEN_OBJECT_END, "\",\" or \"}\"");

	for (int field = 0; field < FIELDS; field++)
		if (!seen[field])
			report_bad_text(psprintf("Field \"%s\" is missing.", field_names[field]));
	return (Run){values[0], values[1], values[2], values[3]};
}

static Datum
read_set(char *json, TimeKind kind)
{
	JsonLexContext *lexer = new_json_lexer(json, strlen(json));
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "session input",
												  ALLOCSET_SMALL_SIZES);
	StringInfoData sessions;
	SessionSet *set;

	initStringInfo(&sessions);
	next_token(lexer);
	expect_token(lexer, JSON_TOKEN_ARRAY_START, "\"[\"");
	if (lexer->token_type != JSON_TOKEN_ARRAY_END)
	{
		do
		{
			MemoryContext caller = MemoryContextSwitchTo(scratch);
			Run session = read_session(lexer, kind);

			MemoryContextSwitchTo(caller);
			MemoryContextReset(scratch);
			appendBinaryStringInfo(&sessions, (char *) &session, sizeof(Run));
			CHECK_FOR_INTERRUPTS();
		} while (accept_token(lexer, JSON_TOKEN_COMMA));
	}
	expect_token(lexer, JSON_TOKEN_ARRAY_END, "\",\" or \"]\"");
	require_token(lexer, JSON_TOKEN_END, "the end of the input");
	MemoryContextDelete(scratch);

	set = set_allocate(kind, sessions.len / sizeof(Run));
	memcpy(set->sessions, sessions.data, sessions.len);
	pfree(sessions.data);
	set_check(set, ERRCODE_INVALID_TEXT_REPRESENTATION);
	return PointerGetDatum(set);
}

PG_FUNCTION_INFO_V1(tstzsessions_in);
Datum
tstzsessions_in(PG_FUNCTION_ARGS)
{
	return read_set(PG_GETARG_CSTRING(0), TIME_TIMESTAMPTZ);
}

PG_FUNCTION_INFO_V1(tssessions_in);
Datum
tssessions_in(PG_FUNCTION_ARGS)
{
	return read_set(PG_GETARG_CSTRING(0), TIME_TIMESTAMP);
}

PG_FUNCTION_INFO_V1(int8sessions_in);
Datum
int8sessions_in(PG_FUNCTION_ARGS)
{
	return read_set(PG_GETARG_CSTRING(0), TIME_INT8);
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
