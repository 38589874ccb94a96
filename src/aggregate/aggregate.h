/*
 * aggregate.h
 *	  What the session aggregates have in common.
 */
#ifndef SESSIONWIN_AGGREGATE_H
#define SESSIONWIN_AGGREGATE_H

#include "fmgr.h"
#include "lib/stringinfo.h"

#include "compat.h"

/* The state in argument n, or NULL before the first input. */
#define PG_GETARG_STATE(n) (PG_ARGISNULL(n) ? NULL : (void *) PG_GETARG_POINTER(n))

extern PGDLLEXPORT Datum session_window_transition(PG_FUNCTION_ARGS);

/* The memory context in which a state must live. */
static inline MemoryContext
aggregate_context(FunctionCallInfo fcinfo)
{
	MemoryContext context;

	if (!AggCheckCallContext(fcinfo, &context))
		elog(ERROR, "aggregate function called in non-aggregate context");
	return context;
}

static inline Datum
return_state(FunctionCallInfo fcinfo, void *state)
{
	fcinfo->isnull = state == NULL;
	return PointerGetDatum(state);
}

/* A serialized state, ready for the pq_getmsg functions. */
static inline StringInfoData
open_serialized_state(bytea *state)
{
	return (StringInfoData){.data = VARDATA_ANY(state),
							.len = VARSIZE_ANY_EXHDR(state)};
}

#endif /* SESSIONWIN_AGGREGATE_H */
