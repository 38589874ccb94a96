/*
 * window.c
 *	  The window functions, which treat a row's session as its frame.
 *
 * Each function walks its partition once.  Those that need only the past read the
 * current row, or its instant if steps must be whole instants (see core/step.h).
 * The others read to the end of a session when they stand on its
 * first row, and then answer from what they have kept.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/execnodes.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "windowapi.h"

#include "core/splitter.h"
#include "window/window.h"

#define RELEASE_ROWS 32

/*
 * How a WindowObject begins.  The struct is private to nodeWindowAgg.c, and the
 * window API has no other way to the ExprContext in which it evaluates arguments.
 */
typedef struct WindowObjectHead
{
	NodeTag type;
	WindowAggState *winstate;
} WindowObjectHead;

/* What a function knows about its call; kept in fn_extra. */
typedef struct Call
{
	TimeKind kind;
	int time_argument; /* the other RuleArguments follow it */
	bool given[RULE_ARGUMENTS];
	bool gap_varies;  /* may it differ from row to row? */
	bool rule_varies; /* likewise for max_length or max_events */
	bool has_marks;
	bool by_instants;
	Splitter *splitter;
	int16 value_length; /* type of the value argument, if there is one */
	bool value_by_value;
	ExprContext *econtext; /* in which the arguments are evaluated */
	MemoryContext scratch; /* its per-tuple memory while reading ahead */
} Call;

/* A function's progress through one partition.  It starts out as zeros. */
typedef struct Walk
{
	MarkedRun session; /* of the current row, as far as it has been read */
	int64 number;	   /* of that session */
	int64 rows_left;   /* that have been read into it after the current row */

	const MarkedRun *waiting; /* the step that was read ahead and begins the next */
	MarkedRun instant;		  /* the last that was read, if steps are instants */

	MarkedRun event;   /* the last row read that had a time */
	bool event_waits;  /* it was read ahead, and begins the next instant */
	bool events_ended; /* a NULL time has followed it */
	int64 gap;
	Rule rule;

	int64 released;		 /* rows before this position are not needed */
	NullableDatum value; /* the session's first or last value */
} Walk;

static void
describe_rule(Call *call, FmgrInfo *flinfo)
{
	List *arguments = rule_arguments(castNode(WindowFunc, flinfo->fn_expr)->args);

	for (int i = 0; i < RULE_ARGUMENTS; i++)
		call->given[i] = argument_is_given(list_nth(arguments, i));
	call->gap_varies = !get_fn_expr_arg_stable(flinfo, call->time_argument + ARG_GAP);
	for (int i = ARG_MAX_LENGTH; i <= ARG_MAX_EVENTS; i++)
		call->rule_varies |=
			call->given[i] && !get_fn_expr_arg_stable(flinfo, call->time_argument + i);
	call->by_instants = call->given[ARG_STARTS_WHEN] || call->given[ARG_SPLIT_ON];
	call->has_marks = call->by_instants || call->given[ARG_ENDS_WHEN];
	if (call->given[ARG_SPLIT_ON])
	{
		MemoryContext caller = MemoryContextSwitchTo(flinfo->fn_mcxt);

		call->splitter = splitter_create(list_nth(arguments, ARG_SPLIT_ON));
		MemoryContextSwitchTo(caller);
	}
}

static pg_noinline const Call *
describe_call(FunctionCallInfo fcinfo)
{
	FmgrInfo *flinfo = fcinfo->flinfo;
	Call *call = MemoryContextAllocZero(flinfo->fn_mcxt, sizeof(Call));

	call->time_argument = first_rule_argument(PG_NARGS());
	call->kind = time_kind_of_argument(fcinfo, call->time_argument);
	describe_rule(call, flinfo);
	get_typlenbyval(get_fn_expr_argtype(flinfo, 0), &call->value_length,
					&call->value_by_value);
	call->econtext =
		((WindowObjectHead *) PG_WINDOW_OBJECT())->winstate->ss.ps.ps_ExprContext;
	Assert(call->econtext->ecxt_per_tuple_memory == CurrentMemoryContext);
	call->scratch = AllocSetContextCreate(flinfo->fn_mcxt, "session read-ahead",
										  ALLOCSET_DEFAULT_SIZES);
	return flinfo->fn_extra = call;
}

static inline const Call *
get_call(FunctionCallInfo fcinfo)
{
	const Call *call = fcinfo->flinfo->fn_extra;

	return likely(call != NULL) ? call : describe_call(fcinfo);
}

static inline Walk *
get_walk(FunctionCallInfo fcinfo)
{
	return WinGetPartitionLocalMemory(PG_WINDOW_OBJECT(), sizeof(Walk));
}

/* An argument on the row this far after the current one; NULL past the end. */
static inline NullableDatum
read_argument(WindowObject window, int argument, int64 ahead)
{
	NullableDatum result;

	if (ahead == 0)
		result.value = WinGetFuncArgCurrent(window, argument, &result.isnull);
	else
		result.value = WinGetFuncArgInPartition(
			window, argument, ahead, WINDOW_SEEK_CURRENT, false, &result.isnull, NULL);
	return result;
}

static inline NullableDatum
read_optional(FunctionCallInfo fcinfo, RuleArgument argument, int64 ahead)
{
	const Call *call = get_call(fcinfo);

	return call->given[argument] ? read_argument(PG_WINDOW_OBJECT(),
												 call->time_argument + argument, ahead)
								 : (NullableDatum){0, true};
}

static Rule
read_rule(FunctionCallInfo fcinfo, int64 time, int64 ahead)
{
	TimeKind kind = get_call(fcinfo)->kind;
	NullableDatum length = read_optional(fcinfo, ARG_MAX_LENGTH, ahead);
	Rule rule = {.max_length =
					 ticks_from_max_length_at(kind, time, length.value, length.isnull)};

	rule.max_events = convert_max_events(kind, EVENT_AT(time),
										 read_optional(fcinfo, ARG_MAX_EVENTS, ahead));
	return rule;
}

static Marks
read_marks(FunctionCallInfo fcinfo, int64 ahead)
{
	Marks marks = mark_if(read_optional(fcinfo, ARG_STARTS_WHEN, ahead), MARK_STARTS);

	marks |= mark_if(read_optional(fcinfo, ARG_ENDS_WHEN, ahead), MARK_ENDS);
	return marks | splitter_marks(get_call(fcinfo)->splitter,
								  read_optional(fcinfo, ARG_SPLIT_ON, ahead));
}

/* Read a row into walk->event, or return false if it has no time. */
static bool
read_event(FunctionCallInfo fcinfo, Walk *walk, int64 ahead)
{
	WindowObject window = PG_WINDOW_OBJECT();
	const Call *call = get_call(fcinfo);
	bool first = walk->event.run.events == 0;
	NullableDatum argument = read_argument(window, call->time_argument, ahead);
	int64 time;

	if (argument.isnull)
	{
		walk->events_ended = !first;
		return false;
	}
	time = ticks_from_time(call->kind, argument.value);
	if (!first && (time < walk->event.run.start || walk->events_ended))
		report_bad_window_order(fcinfo->flinfo->fn_oid);

	if (first || call->gap_varies)
	{
		argument = read_argument(window, call->time_argument + ARG_GAP, ahead);
		walk->gap =
			ticks_from_gap_at(call->kind, time, argument.value, argument.isnull);
	}
	if (first || call->rule_varies)
	{
		Rule rule = read_rule(fcinfo, time, ahead);

		if (first)
			walk->rule = rule;
		check_same_rule(call->kind, time, &walk->rule, &rule);
	}

	walk->event.run = run_from_claim(time, claim_end(call->kind, time, walk->gap));
	if (call->has_marks)
		walk->event.marks = read_marks(fcinfo, ahead);
	return true;
}

/* Let the server forget the rows before this one.  Doing it for each is slow. */
static inline void
release_rows(WindowObject window, Walk *walk)
{
	int64 position = WinGetCurrentPosition(window);

	if (position >= walk->released + RELEASE_ROWS)
		WinSetMarkPosition(window, walk->released = position);
}

/*
 * Begin to read ahead, and return the memory for leave_scratch() to put back.
 *
 * The server resets its per-tuple memory only between the rows that it returns, so
 * whatever the arguments allocate there would pile up for a whole session.  Nor may
 * we reset it, as it holds the results of the window's other functions.  So we put
 * our own in its place.  Switching to ours would not be enough, because a sub-select
 * switches back to the ExprContext's.  After an error the node is not run again.
 */
static inline MemoryContext
enter_scratch(const Call *call)
{
	call->econtext->ecxt_per_tuple_memory = call->scratch;
	return MemoryContextSwitchTo(call->scratch);
}

static inline void
leave_scratch(const Call *call, MemoryContext per_tuple)
{
	call->econtext->ecxt_per_tuple_memory = per_tuple;
	MemoryContextSwitchTo(per_tuple);
}

/* As read_event(), between those two. */
static inline bool
read_event_ahead(FunctionCallInfo fcinfo, Walk *walk, int64 ahead)
{
	MemoryContext scratch = get_call(fcinfo)->scratch;

	/* The server counts rows ahead in an int. */
	if (unlikely(ahead == PG_INT32_MAX))
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("session has too many events for a window function"),
				errhint("Use GROUP BY session(), which has no such limit."));
	if (unlikely(!scratch->isReset))
		MemoryContextReset(scratch);
	return read_event(fcinfo, walk, ahead);
}

static bool
read_instant(FunctionCallInfo fcinfo, Walk *walk, int64 ahead)
{
	if (!walk->event_waits && !read_event_ahead(fcinfo, walk, ahead))
		return false;
	walk->instant = walk->event;
	while ((walk->event_waits = read_event_ahead(fcinfo, walk, ++ahead)) &&
		   walk->event.run.start == walk->instant.run.start)
		instant_add(&walk->instant, &walk->event);
	return true;
}

/* Read the step that begins so far ahead, or return NULL if that row has no time. */
static inline const MarkedRun *
read_step(FunctionCallInfo fcinfo, Walk *walk, int64 ahead)
{
	if (get_call(fcinfo)->by_instants)
		return read_instant(fcinfo, walk, ahead) ? &walk->instant : NULL;
	return read_event_ahead(fcinfo, walk, ahead) ? &walk->event : NULL;
}

static inline void
begin_session(Walk *walk, const MarkedRun *step)
{
	walk->session = NO_EVENTS;
	session_step(&walk->rule, &walk->session, step);
	walk->number++;
}

/*
 * Step to the current row, knowing as little as possible of later ones.  Returns NULL
 * if the row is in no session.
 */
static Walk *
walk_to_row(FunctionCallInfo fcinfo)
{
	const Call *call = get_call(fcinfo);
	Walk *walk = get_walk(fcinfo);
	const MarkedRun *step;

	if (walk->rows_left > 0)
	{
		walk->rows_left--;
		return walk;
	}

	release_rows(PG_WINDOW_OBJECT(), walk);
	if (call->by_instants)
	{
		MemoryContext per_tuple = enter_scratch(call);

		step = read_step(fcinfo, walk, 0);
		leave_scratch(call, per_tuple);
	}
	else
		step = read_event(fcinfo, walk, 0) ? &walk->event : NULL;
	if (step == NULL)
		return NULL;

	if (walk->number == 0 || !session_step(&walk->rule, &walk->session, step))
		begin_session(walk, step);
	walk->rows_left = step->run.events - 1;
	return walk;
}

/* As walk_to_row(), but with the row's whole session known. */
static Walk *
walk_to_session(FunctionCallInfo fcinfo)
{
	const Call *call = get_call(fcinfo);
	Walk *walk = get_walk(fcinfo);
	MemoryContext per_tuple;
	const MarkedRun *first;

	if (walk->rows_left > 0)
	{
		walk->rows_left--;
		return walk;
	}

	release_rows(PG_WINDOW_OBJECT(), walk);
	per_tuple = enter_scratch(call);
	first = walk->waiting != NULL ? walk->waiting : read_step(fcinfo, walk, 0);
	if (first != NULL)
	{
		begin_session(walk, first);
		do
			walk->waiting = read_step(fcinfo, walk, walk->session.run.events);
		while (walk->waiting != NULL &&
			   session_step(&walk->rule, &walk->session, walk->waiting));
		walk->rows_left = walk->session.run.events - 1;
	}
	leave_scratch(call, per_tuple);
	return first != NULL ? walk : NULL;
}

/* Of the current row, within its session. */
static inline int64
current_row_number(const Walk *walk)
{
	return walk->session.run.events - walk->rows_left;
}

/* The value argument of a row, which is read on the session's first row and kept. */
static Datum
kept_value(FunctionCallInfo fcinfo, Walk *walk, int64 ahead)
{
	if (current_row_number(walk) == 1)
	{
		const Call *call = get_call(fcinfo);
		NullableDatum value = read_argument(PG_WINDOW_OBJECT(), 0, ahead);

		if (!call->value_by_value)
		{
			MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(walk));

			if (walk->value.value != 0)
				pfree(DatumGetPointer(walk->value.value));
			value.value =
				value.isnull ? 0 : datumCopy(value.value, false, call->value_length);
			MemoryContextSwitchTo(caller);
		}
		walk->value = value;
	}
	fcinfo->isnull = walk->value.isnull;
	return walk->value.value;
}

PG_FUNCTION_INFO_V1(session_number);
Datum
session_number(PG_FUNCTION_ARGS)
{
	Walk *walk = walk_to_row(fcinfo);

	if (walk == NULL)
		PG_RETURN_NULL();
	PG_RETURN_INT64(walk->number);
}

PG_FUNCTION_INFO_V1(session_row_number);
Datum
session_row_number(PG_FUNCTION_ARGS)
{
	Walk *walk = walk_to_row(fcinfo);

	if (walk == NULL)
		PG_RETURN_NULL();
	PG_RETURN_INT64(current_row_number(walk));
}

PG_FUNCTION_INFO_V1(session_first_value);
Datum
session_first_value(PG_FUNCTION_ARGS)
{
	Walk *walk = walk_to_row(fcinfo);

	if (walk == NULL)
		PG_RETURN_NULL();
	return kept_value(fcinfo, walk, 0);
}

PG_FUNCTION_INFO_V1(session_range);
Datum
session_range(PG_FUNCTION_ARGS)
{
	Walk *walk = walk_to_session(fcinfo);

	if (walk == NULL)
		PG_RETURN_NULL();
	return range_from_ticks(get_call(fcinfo)->kind, walk->session.run.start,
							walk->session.run.end);
}

PG_FUNCTION_INFO_V1(session_size);
Datum
session_size(PG_FUNCTION_ARGS)
{
	Walk *walk = walk_to_session(fcinfo);

	if (walk == NULL)
		PG_RETURN_NULL();
	PG_RETURN_INT64(walk->session.run.events);
}

PG_FUNCTION_INFO_V1(session_last_value);
Datum
session_last_value(PG_FUNCTION_ARGS)
{
	Walk *walk = walk_to_session(fcinfo);

	if (walk == NULL)
		PG_RETURN_NULL();
	return kept_value(fcinfo, walk, walk->rows_left);
}
