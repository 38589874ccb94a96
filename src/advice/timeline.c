/*
 * timeline.c
 *	  session_timeline(): a set of sessions, drawn as one line of text.
 *
 * The marks are ASCII, which every pair of server and client encodings can carry.
 * Positions are 128-bit, since a range of bigint can be wider than a bigint.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/rangetypes.h"

#include "type/detoast.h"

#define MAX_WIDTH 10000

#define MARK_NOTHING '.'
#define MARK_WAITING '-' /* from the last event to the session's end */
#define MARK_ACTIVE '='	 /* from the first event to the last */

/* Marks for a column in which one, two, three ... sessions start. */
static const char start_marks[] = "|23456789*";

typedef struct Timeline
{
	int128 from;
	int128 to; /* exclusive */
	int width;
	char *marks;
} Timeline;

/* Set the period from a range.  The set's own bounds stand in for missing ones. */
static void
set_period(Timeline *timeline, FunctionCallInfo fcinfo, const RangeType *range,
		   const SessionSet *set)
{
	RangeBound lower;
	RangeBound upper;
	bool empty;
	int count = set_count(set);

	range_deserialize(range_get_typcache(fcinfo, RangeTypeGetOid(range)), range, &lower,
					  &upper, &empty);
	if (empty)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("timeline period must not be empty"),
				errhint("Use '(,)' to draw from the first session to the last."));

	if (!lower.infinite && ticks_are_valid(set->kind, DatumGetInt64(lower.val)))
		timeline->from = (int128) DatumGetInt64(lower.val) + !lower.inclusive;
	else
		timeline->from = count > 0 ? set->sessions[0].start : 0;

	if (!upper.infinite && ticks_are_valid(set->kind, DatumGetInt64(upper.val)))
		timeline->to = (int128) DatumGetInt64(upper.val) + upper.inclusive;
	else
		timeline->to = count > 0 ? set->sessions[count - 1].end : 0;
}

/* The column in which a tick of the period begins. */
static int
column_of(const Timeline *timeline, int128 tick)
{
	return (tick - timeline->from) * timeline->width / (timeline->to - timeline->from);
}

/* Mark the columns that [from, to) touches, but keep what says more. */
static void
draw_span(Timeline *timeline, int128 from, int128 to, char mark)
{
	int128 length = timeline->to - timeline->from;
	int end;

	from = Max(from, timeline->from);
	to = Min(to, timeline->to);
	if (from >= to)
		return;

	end = ((to - timeline->from) * timeline->width + length - 1) / length;
	for (int column = column_of(timeline, from); column < end; column++)
		if (timeline->marks[column] == MARK_NOTHING ||
			timeline->marks[column] == MARK_WAITING)
			timeline->marks[column] = mark;
}

static void
draw_start(Timeline *timeline, int128 start)
{
	char *mark;
	const char *earlier;

	if (start < timeline->from || start >= timeline->to)
		return;
	mark = &timeline->marks[column_of(timeline, start)];
	earlier = strchr(start_marks, *mark);
	if (earlier == NULL)
		*mark = start_marks[0];
	else if (earlier[1] != '\0')
		*mark = earlier[1];
}

PG_FUNCTION_INFO_V1(session_timeline);
Datum
session_timeline(PG_FUNCTION_ARGS)
{
	const SessionSet *set = PG_GETARG_SET(0);
	Timeline timeline = {.width = PG_GETARG_INT32(2)};
	text *result;

	if (timeline.width < 1 || timeline.width > MAX_WIDTH)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("timeline width must be between 1 and %d", MAX_WIDTH),
				errdetail("The width is %d.", timeline.width),
				errhint("The width is a number of characters."));
	set_period(&timeline, fcinfo, PG_GETARG_RANGE_P(1), set);

	result = palloc(VARHDRSZ + timeline.width);
	SET_VARSIZE(result, VARHDRSZ + timeline.width);
	timeline.marks = memset(VARDATA(result), MARK_NOTHING, timeline.width);

	for (int i = set_search(set, Min(timeline.from, PG_INT64_MAX));
		 i < set_count(set) && set->sessions[i].start < timeline.to; i++)
	{
		const Run *session = &set->sessions[i];

		CHECK_FOR_INTERRUPTS();
		draw_span(&timeline, session->start, session->end, MARK_WAITING);
		draw_span(&timeline, session->start, session->last + 1, MARK_ACTIVE);
		draw_start(&timeline, session->start);
	}
	PG_RETURN_TEXT_P(result);
}
