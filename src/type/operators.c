/*
 * operators.c
 *	  Comparing, hashing, merging and asking about sets.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "type/detoast.h"

static int
compare_sessions(const Run *a, const Run *b)
{
	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	if (a->last != b->last)
		return a->last < b->last ? -1 : 1;
	if (a->end != b->end)
		return a->end < b->end ? -1 : 1;
	return (a->events > b->events) - (a->events < b->events);
}

/* Compare the two arguments session by session, as arrays are compared. */
static int
compare_sets(FunctionCallInfo fcinfo)
{
	const SessionSet *a = PG_GETARG_SET(0);
	const SessionSet *b = PG_GETARG_SET(1);
	int common = Min(set_count(a), set_count(b));
	int result = 0;

	/* The cache returns the same pointer for the same stored set. */
	for (int i = 0; a != b && i < common && result == 0; i++)
		result = compare_sessions(&a->sessions[i], &b->sessions[i]);
	if (result == 0)
		result = (set_count(a) > common) - (set_count(b) > common);

	/* Index support functions must not leak. */
	PG_FREE_SET(a, 0);
	PG_FREE_SET(b, 1);
	return result;
}

#define SET_COMPARISON(name, op) \
	PG_FUNCTION_INFO_V1(name); \
	Datum name(PG_FUNCTION_ARGS) \
	{ \
		PG_RETURN_BOOL(compare_sets(fcinfo) op 0); \
	} \
	extern int no_such_variable

SET_COMPARISON(sessions_eq, ==);
SET_COMPARISON(sessions_ne, !=);
SET_COMPARISON(sessions_lt, <);
SET_COMPARISON(sessions_le, <=);
SET_COMPARISON(sessions_gt, >);
SET_COMPARISON(sessions_ge, >=);

PG_FUNCTION_INFO_V1(sessions_cmp);
Datum
sessions_cmp(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT32(compare_sets(fcinfo));
}

/* Hashes are stored in indexes, so they cover the sessions and not the version. */
static uint64
hash_set(FunctionCallInfo fcinfo, uint64 seed)
{
	const SessionSet *set = PG_GETARG_SET(0);
	uint64 hash = hash_bytes_extended((const unsigned char *) set->sessions,
									  sizeof(Run) * set_count(set), seed);

	PG_FREE_SET(set, 0);
	return hash;
}

PG_FUNCTION_INFO_V1(sessions_hash);
Datum
sessions_hash(PG_FUNCTION_ARGS)
{
	PG_RETURN_UINT32((uint32) hash_set(fcinfo, 0));
}

PG_FUNCTION_INFO_V1(sessions_hash_extended);
Datum
sessions_hash_extended(PG_FUNCTION_ARGS)
{
	PG_RETURN_UINT64(hash_set(fcinfo, PG_GETARG_INT64(1)));
}

/* set + set */
PG_FUNCTION_INFO_V1(sessions_add);
Datum
sessions_add(PG_FUNCTION_ARGS)
{
	const SessionSet *a = PG_GETARG_SET(0);
	const SessionSet *b = PG_GETARG_SET(1);
	RunList list;

	runlist_init(&list, a->kind, CurrentMemoryContext);
	runlist_add_all(&list, a->sessions, set_count(a));
	runlist_add_all(&list, b->sessions, set_count(b));
	PG_RETURN_POINTER(set_from_runlist(&list));
}

PG_FUNCTION_INFO_V1(session_at);
Datum
session_at(PG_FUNCTION_ARGS)
{
	const SessionSet *set = PG_GETARG_SET(0);
	int64 time = PG_GETARG_INT64(1);
	int i = set_search(set, time);

	if (i == set_count(set) || time < set->sessions[i].start)
		PG_RETURN_NULL();
	return range_from_ticks(set->kind, set->sessions[i].start, set->sessions[i].end);
}

PG_FUNCTION_INFO_V1(num_sessions);
Datum
num_sessions(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(set_count(PG_GETARG_SET(0)));
}

PG_FUNCTION_INFO_V1(num_events);
Datum
num_events(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(cached_set_events(PG_GETARG_DATUM(0)));
}
