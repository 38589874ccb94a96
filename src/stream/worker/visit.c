/*
 * visit.c
 *	  The worker's look at one stream, and its refresh if one is due.
 *
 * A visit is one transaction.  It must not hold up the worker's other streams, so it
 * comes back later if the stream is locked.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "pgstat.h"
#include "rewrite/rewriteHandler.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "stream/capture/wake.h"
#include "stream/catalog/locks.h"
#include "stream/catalog/owner.h"
#include "stream/catalog/sql.h"
#include "stream/refresh/refresh.h"
#include "stream/worker/due.h"
#include "stream/worker/failures.h"
#include "stream/worker/visit.h"
#include "stream/worker/yield.h"

/* The least time from one visit to the next, by how it went. */
#define IDLE_RETRY (USECS_PER_SEC / 100)
#define LOCKED_RETRY (USECS_PER_SEC / 50)
#define MIN_BACK_OFF (USECS_PER_SEC / 10)
#define MAX_BACK_OFF (30 * USECS_PER_SEC)

/*
 * Any role can make us give way, with a DROP DATABASE that is bound to fail.  Lest that
 * starve a stream whose refresh takes long, it works only so many times in a row.
 */
#define MAX_FALSE_ALARMS 3

typedef enum Outcome
{
	VISIT_DONE,
	VISIT_LOCKED,
	VISIT_GONE /* the stream is no longer for this worker to refresh */
} Outcome;

/* What a view reads, or a table's partitions. */
static List *
relations_under(Oid relation)
{
	List *relations;
	List *functions;
	bool row_security;
	Relation view;

	if (!OidIsValid(relation_owner(relation)))
		return NIL;
	if (get_rel_relkind(relation) != RELKIND_VIEW)
		return find_inheritance_children(relation, NoLock);
	view = table_open(relation, NoLock);
	extract_query_dependencies(copyObject((Node *) get_view_query(view)), &relations,
							   &functions, &row_security);
	table_close(view, NoLock);
	return relations;
}

/* Lock all that the link leads to, without waiting, and watch it from now on. */
static bool
lock_and_watch(Watch *watch)
{
	List *relations = list_make1_oid(watch->link);
	MemoryContext caller;

	for (int i = 0; i < list_length(relations); i++)
	{
		if (!ConditionalLockRelationOid(list_nth_oid(relations, i), AccessShareLock))
			return false;
		relations = list_concat_unique_oid(relations,
										   relations_under(list_nth_oid(relations, i)));
	}
	caller = MemoryContextSwitchTo(TopMemoryContext);
	list_free(watch->relations);
	watch->relations = list_copy(relations);
	MemoryContextSwitchTo(caller);
	return true;
}

/*
 * A refresh fails if a chunk is recompressed under it; see hypertable_check_plan().  The
 * next has more to do, so it could go on failing.  But TimescaleDB changes a chunk's
 * status only if it can get an exclusive lock, which for this once we deny it.
 */
static void
hold_off_recompression(const Watch *watch)
{
	ListCell *cell;

	foreach (cell, watch->relations)
		(void) ConditionalLockRelationOid(lfirst_oid(cell), RowShareLock);
}

/* The turn, and the right to write.  CREATE INDEX, for one, lets us only read. */
static bool
lock_for_refresh(const Link *link)
{
	List *locks = locks_add(NIL, link->id, ShareUpdateExclusiveLock);

	for (Part part = PART_SESSIONS; part < NUM_PARTS; part++)
		locks = locks_add(locks, link->parts[part], RowExclusiveLock);
	return locks_try(locks);
}

/* A refresh is followed by another visit, which finds out when the next one is due. */
static Outcome
refresh_if_due(Watch *watch, Link *link)
{
	TimestampTz now = GetCurrentTimestamp();
	Due due;

	/* From here on, a change that we might not see sets this back. */
	watch->due = DT_NOEND;
	due = stream_due(link);
	watch->period = due.period;
	watch->due = Min(watch->due, due.at);
	watch->not_before = now + Min(due.period, IDLE_RETRY);
	if (due.at > now)
		return VISIT_DONE;
	if (!lock_for_refresh(link))
		return VISIT_LOCKED;

	pgstat_report_activity(
		STATE_RUNNING, psprintf("refresh stream %s", link_part(link, PART_SESSIONS)));
	stream_refresh(link, PLAIN_REFRESH);
	watch->not_before = later_by(now, due.period);
	return VISIT_DONE;
}

static Outcome
visit_in_transaction(Watch *watch, Oid schema)
{
	Outcome outcome;
	Caller caller;
	Link link;

	if (!ConditionalLockRelationOid(watch->link, AccessShareLock))
		return VISIT_LOCKED;
	if (!link_read(&link, watch->link, schema) || !wants_worker(&link))
		return VISIT_GONE;
	if (link.owner != GetSessionUserId())
	{
		wake_at_commit(link.owner, STREAM_BIT(watch->sessions));
		return VISIT_GONE;
	}
	if (!lock_and_watch(watch))
		return VISIT_LOCKED;
	if (watch->back_off != 0)
		hold_off_recompression(watch);

	PushActiveSnapshot(GetTransactionSnapshot());
	caller = become_owner(link.owner);
	outcome = refresh_if_due(watch, &link);
	become_caller(caller);
	PopActiveSnapshot();
	return outcome;
}

/* The others get at least as much time as a failing stream takes. */
static void
back_off(Watch *watch, TimestampTz began)
{
	TimestampTz now = GetCurrentTimestamp();

	watch->back_off = Min(Max(2 * watch->back_off, MIN_BACK_OFF), MAX_BACK_OFF);
	watch->not_before = now + Max(watch->back_off, now - began);
}

/* Clean up as the server does after a client's statement fails. */
static void
recover(Watch *watch, TimestampTz began)
{
	ErrorData *error;
	bool gave_way;

	HOLD_INTERRUPTS();
	MemoryContextSwitchTo(TopMemoryContext);
	error = CopyErrorData();
	gave_way = yield_is_asked() && error->sqlerrcode == ERRCODE_QUERY_CANCELED;
	if (!gave_way)
		EmitErrorReport();
	FlushErrorState();
	yield_abort_transaction();
	RESUME_INTERRUPTS();

	/* If the process outlives the next yield_resume(), the alarm was false. */
	watch->due = DT_NOBEGIN;
	if (gave_way)
		watch->false_alarms++;
	else
	{
		failure_set(watch->link, error->message);
		back_off(watch, began);
		watch->false_alarms = 0;
	}
	FreeErrorData(error);
}

static void
name_stream(void *watch)
{
	errcontext("refreshing the session stream with OID %u",
			   ((Watch *) watch)->sessions);
}

/* False if the stream is no longer for this worker to refresh. */
bool
visit(Watch *watch, Oid schema)
{
	ErrorContextCallback context = {error_context_stack, name_stream, watch};
	TimestampTz began = GetCurrentTimestamp();
	volatile Outcome outcome = VISIT_DONE;

	PG_TRY();
	{
		error_context_stack = &context;
		if (watch->false_alarms < MAX_FALSE_ALARMS)
			yield_allow_cancel();
		else
			yield_suspend();
		SetCurrentStatementStartTimestamp();
		StartTransactionCommand();
		outcome = visit_in_transaction(watch, schema);
		CommitTransactionCommand();
		if (outcome == VISIT_LOCKED)
			watch->not_before = began + LOCKED_RETRY;
		else
		{
			watch->back_off = 0;
			watch->false_alarms = 0;
			failure_clear(watch->link);
		}
	}
	PG_CATCH();
	{
		recover(watch, began);
	}
	PG_END_TRY();
	yield_resume();
	pgstat_report_activity(STATE_IDLE, NULL);
	return outcome != VISIT_GONE;
}
