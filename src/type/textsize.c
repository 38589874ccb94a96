/*
 * textsize.c
 *	  The length of a set's text form, and the limit that a dump puts on it.
 *
 * A session takes 32 bytes in a set and up to 196 as text, so a set can be small
 * enough to store and too large for pg_dump to write.  We refuse to make one.  The
 * limit is on the exact length, and not on a number of sessions that is always safe,
 * so that a set which is already in a dump can be restored.
 *
 * Writing a gigabyte to measure it would take seconds, so the length is computed.
 * text_output.c asserts that it agrees with what is written.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datetime.h"

#include "type/compat.h"
#include "type/textsize.h"

#define LENGTH(literal) (sizeof(literal) - 1)

/* A session without its four values, and with the separator that follows it. */
#define FRAME_SIZE \
	LENGTH("{\"session_start\": , \"last_event\": , \"session_end\": , \"events\": }, ")
#define MAX_SESSION_SIZE \
	(FRAME_SIZE + 3 * LENGTH("\"4713-01-01T00:00:00.999999+00:00 BC\"") + \
	 LENGTH("9223372036854775807"))

/*
 * In an array of records, record_out() doubles each quote and backslash, array_out()
 * puts a backslash before each of those, and COPY doubles every backslash.
 */
#define NESTED_QUOTE_SIZE 6
#define NESTED_BACKSLASH_SIZE 8

/* A record's own text in COPY, with both fields in quotes, and the comma after it. */
#define RECORD_FRAME_SIZE LENGTH("\"(\\\\\"\\\\\",\\\\\"\\\\\")\",")

static inline Size
integer_size(int64 value)
{
	char digits[MAXINT8LEN + 1];

	return pg_lltoa(value, digits);
}

/* The first moment of a year AD. */
static inline Timestamp
year_start(int year)
{
	int64 before = year - 1;
	int64 days = before * 365 + before / 4 - before / 100 + before / 400;

	/* Timestamps count from the year 2000, which 730,119 days of the era precede. */
	return (days - 730119) * USECS_PER_DAY;
}

static inline Size
time_size(TimeKind kind, int64 time)
{
	Size size = LENGTH("\"2026-03-02T09:00:00\"");
	int64 fraction = time % USECS_PER_SEC;

	if (kind == TIME_INT8)
		return integer_size(time);
	if (kind == TIME_TIMESTAMPTZ)
		size += LENGTH("+00:00");
	if (time < year_start(1))
		size += LENGTH(" BC");
	size += (time >= year_start(10000)) + (time >= year_start(100000));

	/* Trailing zeros are left out.  A negative remainder has as many of them. */
	if (fraction != 0)
		for (size += LENGTH(".999999"); fraction % 10 == 0; fraction /= 10)
			size--;
	return size;
}

/* The length of the text form of these sessions.  COPY escapes nothing in it. */
Size
text_size(TimeKind kind, const Run *sessions, int count)
{
	/* The brackets take the place of the last separator. */
	Size size = count == 0 ? LENGTH("[]") : FRAME_SIZE * count;

	for (const Run *run = sessions; run < sessions + count; run++)
	{
		CHECK_FOR_INTERRUPTS();
		size += time_size(kind, run->start) + time_size(kind, run->last) +
				time_size(kind, run->end) + integer_size(run->events);
	}
	return size;
}

/* The most that a key, which may be NULL, and its set add to a keyed array in COPY. */
Size
keyed_text_size(const text *key, TimeKind kind, const Run *sessions, int count)
{
	/* Four field names are in quotes, and so are three times unless they are numbers. */
	Size quotes = (Size) count * 2 * (kind == TIME_INT8 ? 4 : 7);
	Size size = RECORD_FRAME_SIZE + text_size(kind, sessions, count) +
				quotes * (NESTED_QUOTE_SIZE - 1);
	Size length = key ? VARSIZE_ANY_EXHDR(key) : 0;

	for (Size i = 0; i < length; i++)
	{
		unsigned char c = VARDATA_ANY(key)[i];

		size += c == '"'	? NESTED_QUOTE_SIZE
				: c == '\\' ? NESTED_BACKSLASH_SIZE
				: c < ' '	? 2
							: 1;
	}
	return size;
}

/* Refuse a value whose text is this long.  The error is soft if escontext asks. */
bool
check_text_size(Size size, int64 sessions, Node *escontext)
{
	if (size > MAX_TEXT_SIZE)
		ereturn(escontext, false, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("too many sessions for one value"),
				errdetail("Its %lld sessions would take %zu bytes as text, and a dump "
						  "can hold at most %zu.",
						  (long long) sessions, size, MAX_TEXT_SIZE),
				errhint("Use GROUP BY session(), which returns a row for each session, "
						"or keep a set for each key and period."));
	return true;
}

/* Likewise for a set of these sessions.  Most sets are too small to need measuring. */
bool
check_dumpable(TimeKind kind, const Run *sessions, int count, Node *escontext)
{
	return count * MAX_SESSION_SIZE <= MAX_TEXT_SIZE ||
		   check_text_size(text_size(kind, sessions, count), count, escontext);
}
