/*
 * set.c
 *	  Building and checking sets of sessions.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "type/set.h"

SessionSet *
set_from_datum(Datum value)
{
	SessionSet *set = (SessionSet *) PG_DETOAST_DATUM(value);

	if (unlikely(set->version != SET_VERSION))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("set of sessions has unknown version %d", set->version),
			errhint("Install the sessionwin release that wrote it, or a later one."));
	return set;
}

/* The caller fills in the sessions. */
SessionSet *
set_allocate(TimeKind kind, int count)
{
	SessionSet *set;

	if (count > MAX_SESSIONS)
		report_too_many_sessions();
	set = palloc(SET_SIZE(count));
	SET_VARSIZE(set, SET_SIZE(count));
	set->version = SET_VERSION;
	set->kind = bound_kind(kind);
	set->unused = 0;
	return set;
}

int64
count_events(const Run *sessions, int count)
{
	int64 events = 0;

	for (int i = 0; i < count; i++)
		if (unlikely(pg_add_s64_overflow(events, sessions[i].events, &events)))
			report_too_many_events();
	return events;
}

SessionSet *
set_from_runlist(RunList *list)
{
	const Run *sessions;
	int count = runlist_sessions(list, &sessions);
	SessionSet *set = set_allocate(list->kind, count);

	(void) count_events(sessions, count); /* merged sets could overflow it */
	memcpy(set->sessions, sessions, sizeof(Run) * count);
	return set;
}

/* Say which invariant the i'th session breaks, if any. */
static const char *
find_fault(const SessionSet *set, int i, int64 *events)
{
	const Run *session = &set->sessions[i];

	if (!ticks_are_valid(set->kind, session->start) ||
		!ticks_are_valid(set->kind, session->end))
		return "has a time that is out of range";
	if (session->last < session->start)
		return "has its last event before its start";
	if (session->end <= session->last)
		return "does not end after its last event";
	if (session->events < 1)
		return "has no events";
	if (session->events == 1 && session->last != session->start)
		return "has one event but two event times";
	if (i > 0 && session->start < set->sessions[i - 1].end)
		return "starts before the previous one ends";
	if (pg_add_s64_overflow(*events, session->events, events))
		return "brings the number of events out of range";
	return NULL;
}

/* Check a set that came from outside. */
void
set_check(const SessionSet *set, int sqlstate)
{
	int64 events = 0;

	for (int i = 0; i < set_count(set); i++)
	{
		const char *fault = find_fault(set, i, &events);

		CHECK_FOR_INTERRUPTS();
		if (fault)
			ereport(ERROR, errcode(sqlstate), errmsg("invalid set of sessions"),
					errdetail("Session %d %s.", i + 1, fault));
	}
}
