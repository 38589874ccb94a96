/*
 * aggregate.c
 *	  The aggregates session_window(ts, gap) and session_merge(set).
 *
 * Both keep a RunList.  It is serialized in the binary form of a set, and
 * deserialized as a set, which is what the combine function takes.
 */
#include "postgres.h"

#include "libpq/pqformat.h"

#include "aggregate/aggregate.h"
#include "type/detoast.h"

static RunList *
create_state(FunctionCallInfo fcinfo, TimeKind kind)
{
	MemoryContext context = aggregate_context(fcinfo);
	RunList *state = MemoryContextAlloc(context, sizeof(RunList));

	runlist_init(state, kind, context);
	return state;
}

PG_FUNCTION_INFO_V1(session_window_transition);
Datum
session_window_transition(PG_FUNCTION_ARGS)
{
	RunList *state = PG_GETARG_STATE(0);
	Run event;

	if (PG_ARGISNULL(1))
		return return_state(fcinfo, state);
	if (unlikely(state == NULL))
		state = create_state(fcinfo, aggregate_time_kind(fcinfo, 1));

	event = event_from_arguments(fcinfo, 1, state->kind);
	runlist_add(state, &event);
	PG_RETURN_POINTER(state);
}

static RunList *
add_set(FunctionCallInfo fcinfo, RunList *state, const SessionSet *set)
{
	if (state == NULL)
		state = create_state(fcinfo, set->kind);
	runlist_add_all(state, set->sessions, set_count(set));
	return state;
}

PG_FUNCTION_INFO_V1(session_merge_transition);
Datum
session_merge_transition(PG_FUNCTION_ARGS)
{
	RunList *state = PG_GETARG_STATE(0);

	if (PG_ARGISNULL(1))
		return return_state(fcinfo, state);
	PG_RETURN_POINTER(add_set(fcinfo, state, PG_GETARG_SET(1)));
}

PG_FUNCTION_INFO_V1(session_window_combine);
Datum
session_window_combine(PG_FUNCTION_ARGS)
{
	RunList *state = PG_GETARG_STATE(0);

	if (PG_ARGISNULL(1))
		return return_state(fcinfo, state);
	PG_RETURN_POINTER(add_set(fcinfo, state, PG_GETARG_STATE(1)));
}

PG_FUNCTION_INFO_V1(session_window_serialize);
Datum
session_window_serialize(PG_FUNCTION_ARGS)
{
	RunList *state = PG_GETARG_STATE(0);
	const Run *sessions;
	int count = runlist_sessions(state, &sessions);
	StringInfoData out;

	pq_begintypsend(&out);
	set_write_binary(&out, state->kind, sessions, count);
	PG_RETURN_BYTEA_P(pq_endtypsend(&out));
}

PG_FUNCTION_INFO_V1(session_window_deserialize);
Datum
session_window_deserialize(PG_FUNCTION_ARGS)
{
	StringInfoData in = open_serialized_state(PG_GETARG_BYTEA_PP(0));
	SessionSet *set = set_read_binary(&in);

	pq_getmsgend(&in);
	PG_RETURN_POINTER(set);
}

PG_FUNCTION_INFO_V1(session_window_final);
Datum
session_window_final(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(set_from_runlist(PG_GETARG_STATE(0)));
}
