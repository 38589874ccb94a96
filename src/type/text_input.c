/*
 * text_input.c
 *	  Reading the text form of a set.
 *
 * This goes through the server's JSON lexer and not through jsonb, whose arrays are
 * too small for a large set.  What it accepts depends on no setting.
 *
 * A function here that returns false has saved a soft error in the caller's
 * escontext.  Without one, the error is thrown.
 */
#include "postgres.h"

#include "common/jsonapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/jsonfuncs.h"

#include "type/compat.h"
#include "type/set.h"
#include "type/textsize.h"

typedef struct Reader
{
	JsonLexContext *lexer;
	TimeKind kind;
	Node *escontext;
} Reader;

static bool
reject_text(const Reader *reader, const char *detail)
{
	ereturn(reader->escontext, false, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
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
static bool
read_time(const Reader *reader, char *text, Datum *time)
{
	TimeKind kind = reader->kind;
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
		ereturn(reader->escontext, false, errcode(ERRCODE_INVALID_DATETIME_FORMAT),
				errmsg("invalid time in set of sessions: \"%s\"", text),
				kind == TIME_TIMESTAMPTZ
					? errhint("Write ISO 8601 with an offset, such as "
							  "\"2026-03-02T09:00:00+00:00\".")
					: errhint("Write ISO 8601 without an offset, such as "
							  "\"2026-03-02T09:00:00\"."));

	/* timezone_abbreviations could give Z another meaning. */
	if (zulu)
		text = psprintf("%.*s+00%s", (int) (zone - text), text, zone + 1);

	return DirectInputFunctionCallSafe(zoned ? timestamptz_in : timestamp_in, text,
									   InvalidOid, -1, reader->escontext, time);
}

static bool
next_token(const Reader *reader)
{
	JsonParseErrorType error = json_lex(reader->lexer);

	if (error != JSON_SUCCESS)
		json_errsave_error(error, reader->lexer, reader->escontext);
	return error == JSON_SUCCESS;
}

static inline bool
at_token(const Reader *reader, JsonTokenType token)
{
	return reader->lexer->token_type == token;
}

static bool
require_token(const Reader *reader, JsonTokenType token, const char *what)
{
	const JsonLexContext *lexer = reader->lexer;

	return at_token(reader, token) ||
		   reject_text(
			   reader,
			   psprintf("Expected %s at byte %d.", what,
						(int) (lexer->prev_token_terminator - lexer->input) + 1));
}

static bool
skip_token(const Reader *reader, JsonTokenType token, const char *what)
{
	return require_token(reader, token, what) && next_token(reader);
}

static bool
read_value(const Reader *reader, int field, Datum *value)
{
	const JsonLexContext *lexer = reader->lexer;
	char *digits;

	if (reader->kind != TIME_INT8 && field != EVENTS_FIELD)
		return require_token(reader, JSON_TOKEN_STRING, "a time in quotes") &&
			   read_time(reader, lexer->strval->data, value);

	if (!require_token(reader, JSON_TOKEN_NUMBER, "an integer"))
		return false;
	digits = pnstrdup(lexer->token_start, lexer->token_terminator - lexer->token_start);
	return DirectInputFunctionCallSafe(int8in, digits, InvalidOid, -1,
									   reader->escontext, value);
}

/* Read a name and its value into the one of "fields" that it names. */
static bool
read_field(const Reader *reader, Datum *fields, bool *seen)
{
	const char *name;
	int field = 0;

	if (!require_token(reader, JSON_TOKEN_STRING, "a field name"))
		return false;
	name = reader->lexer->strval->data;
	while (strcmp(name, set_field_names[field]) != 0)
		if (++field == SET_FIELDS)
			return reject_text(reader, psprintf("There is no field \"%s\".", name));
	if (seen[field])
		return reject_text(reader, psprintf("Field \"%s\" is repeated.", name));
	seen[field] = true;

	return next_token(reader) && skip_token(reader, JSON_TOKEN_COLON, "\":\"") &&
		   read_value(reader, field, &fields[field]) && next_token(reader);
}

static bool
read_session(const Reader *reader, Run *session)
{
	Datum fields[SET_FIELDS] = {0};
	bool seen[SET_FIELDS] = {false};

	if (!require_token(reader, JSON_TOKEN_OBJECT_START, "\"{\""))
		return false;
	do
	{
		/* The token to step over is the brace, and from then on a comma. */
		if (!next_token(reader) || !read_field(reader, fields, seen))
			return false;
	} while (at_token(reader, JSON_TOKEN_COMMA));
	if (!skip_token(reader, JSON_TOKEN_OBJECT_END, "\",\" or \"}\""))
		return false;

	for (int field = 0; field < SET_FIELDS; field++)
		if (!seen[field])
			return reject_text(
				reader, psprintf("Field \"%s\" is missing.", set_field_names[field]));
	*session = (Run){DatumGetInt64(fields[0]), DatumGetInt64(fields[1]),
					 DatumGetInt64(fields[2]), DatumGetInt64(fields[3])};
	return true;
}

/* Append the array's sessions to a buffer.  This resets the current memory context. */
static bool
read_sessions(const Reader *reader, StringInfo sessions)
{
	if (!next_token(reader) || !skip_token(reader, JSON_TOKEN_ARRAY_START, "\"[\""))
		return false;
	for (bool more = !at_token(reader, JSON_TOKEN_ARRAY_END); more;)
	{
		Run session;

		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(CurrentMemoryContext);
		if (!read_session(reader, &session))
			return false;
		appendBinaryStringInfo(sessions, (char *) &session, sizeof(Run));
		more = at_token(reader, JSON_TOKEN_COMMA);
		if (more && !next_token(reader))
			return false;
	}
	return skip_token(reader, JSON_TOKEN_ARRAY_END, "\",\" or \"]\"") &&
		   require_token(reader, JSON_TOKEN_END, "the end of the input");
}

static Datum
read_set(FunctionCallInfo fcinfo, TimeKind kind)
{
	char *json = PG_GETARG_CSTRING(0);
	Reader reader = {new_json_lexer(json, strlen(json)), kind, fcinfo->context};
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch =
		AllocSetContextCreate(caller, "session input", ALLOCSET_SMALL_SIZES);
	StringInfoData sessions;
	SessionSet *set;
	bool parsed;

	initStringInfo(&sessions);
	MemoryContextSwitchTo(scratch);
	parsed = read_sessions(&reader, &sessions);
	MemoryContextSwitchTo(caller);

	/* A soft error is saved in the context that was current, so that has to stay. */
	if (!parsed)
		PG_RETURN_NULL();
	MemoryContextDelete(scratch);

	set = set_allocate(kind, sessions.len / sizeof(Run));
	memcpy(set->sessions, sessions.data, sessions.len);
	pfree(sessions.data);
	if (!set_check(set, ERRCODE_INVALID_TEXT_REPRESENTATION, reader.escontext) ||
		!check_dumpable(kind, set->sessions, set_count(set), reader.escontext))
		PG_RETURN_NULL();
	PG_RETURN_POINTER(set);
}

PG_FUNCTION_INFO_V1(tstzsessions_in);
Datum
tstzsessions_in(PG_FUNCTION_ARGS)
{
	return read_set(fcinfo, TIME_TIMESTAMPTZ);
}

PG_FUNCTION_INFO_V1(tssessions_in);
Datum
tssessions_in(PG_FUNCTION_ARGS)
{
	return read_set(fcinfo, TIME_TIMESTAMP);
}

PG_FUNCTION_INFO_V1(int8sessions_in);
Datum
int8sessions_in(PG_FUNCTION_ARGS)
{
	return read_set(fcinfo, TIME_INT8);
}
