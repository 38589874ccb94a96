/*
 * worker.c
 *	  The background worker that refreshes one owner's streams in one database.
 *
 * It connects as that owner, rather than switching to it, because deferred triggers run
 * at commit with the rights of the connection.
 *
 * It visits a stream only if something may be due, which it learns in three ways.  A
 * writer sets the stream's bit in the roster.  What fires no trigger, such as TRUNCATE or
 * a new view, sends an invalidation message.  And each visit works out when the clock
 * will next close a session.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "stream/capture/roster.h"
#include "stream/compat.h"
#include "stream/worker/due.h"
#include "stream/worker/start.h"
#include "stream/worker/visit.h"
#include "stream/worker/yield.h"

/* Invalidation messages wake nobody, so we ask for them once a period, within limits. */
#define MIN_NAP (USECS_PER_SEC / 100)
#define MAX_NAP USECS_PER_SEC

/* A stream that is restored or changes hands announces itself to nobody. */
#define CENSUS_EVERY (10 * USECS_PER_SEC)

/* Well below deadlock_timeout, so that it is the worker that gives way. */
#define LOCK_TIMEOUT "100ms"

extern PGDLLEXPORT void sessionwin_worker_main(Datum argument);

static Post post;
static bool connected;
static Oid extension;
static List *watches;
static TimestampTz next_census;

/* Until this transaction and all before it have ended, one may commit unannounced. */
static TransactionId unannounced;

/* The owner may have mended the stream, or changed its period, so do not wait. */
static void
note_catalog_change(Watch *watch)
{
	watch->due = DT_NOBEGIN;
	if (watch->back_off != 0)
		watch->not_before = DT_NOBEGIN;
}

static void
on_relation_change(Datum arg, Oid relation)
{
	ListCell *cell;

	foreach (cell, watches)
		if (!OidIsValid(relation) ||
			list_member_oid(((Watch *) lfirst(cell))->relations, relation))
			note_catalog_change(lfirst(cell));
}

static void
on_function_change(Datum arg, int cache, uint32 hash)
{
	on_relation_change(arg, InvalidOid);
}

static Watch *
find_or_add_watch(const Link *link)
{
	MemoryContext caller;
	ListCell *cell;
	Watch *watch;

	foreach (cell, watches)
		if (((Watch *) lfirst(cell))->link == link->id)
			return lfirst(cell);
	caller = MemoryContextSwitchTo(TopMemoryContext);
	watch = palloc(sizeof(Watch));
	*watch = (Watch){.link = link->id,
					 .sessions = link->parts[PART_SESSIONS],
					 .due = DT_NOBEGIN,
					 .not_before = DT_NOBEGIN};
	watches = lappend(watches, watch);
	MemoryContextSwitchTo(caller);
	return watch;
}

/*
 * Returns the extension's schema.  We start again if it has been dropped while we waited
 * for its lock, or created since we found none.
 */
static Oid
check_extension(void)
{
	Oid schema;

	if (find_extension(&schema) != extension)
		proc_exit(1);
	return schema;
}

/* Watch all of our owner's streams.  The first visit tells whether they want that. */
static void
take_census(void)
{
	Oid schema = check_extension();
	List *links = OidIsValid(schema) ? links_of_all_streams(schema) : NIL;
	ListCell *cell;

	foreach (cell, links)
		if (((Link *) lfirst(cell))->owner == post.owner)
			(void) find_or_add_watch(lfirst(cell));
	workers_start(links, post.owner);
	roster_start_waiting();
	next_census = GetCurrentTimestamp() + CENSUS_EVERY;
}

/* How many transactions up to this one are still in progress? */
static uint32
count_in_progress(TransactionId last)
{
	Snapshot snapshot = GetTransactionSnapshot();
	uint32 count =
		TransactionIdPrecedes(last, snapshot->xmax) ? 0 : last - snapshot->xmax + 1;

	for (uint32 i = 0; i < snapshot->xcnt; i++)
		count += TransactionIdPrecedesOrEquals(snapshot->xip[i], last);
	return count;
}

/* Has one of those ended that would not tell us?  "newest" adds to them, if valid. */
static bool
one_ended_unannounced(TransactionId newest)
{
	static uint32 in_progress;
	uint32 before = in_progress;

	if (TransactionIdFollows(newest, unannounced))
		unannounced = newest;
	if (!TransactionIdIsValid(unannounced))
		return false;
	in_progress = count_in_progress(unannounced);
	if (in_progress == 0)
		unannounced = InvalidTransactionId;
	return in_progress != before || TransactionIdIsValid(newest);
}

/* Those that we would not visit yet anyway. */
static StreamSet
resting_streams(void)
{
	TimestampTz now = GetCurrentTimestamp();
	StreamSet resting = 0;
	ListCell *cell;

	foreach (cell, watches)
		if (((Watch *) lfirst(cell))->not_before > now)
			resting |= STREAM_BIT(((Watch *) lfirst(cell))->sessions);
	return resting;
}

/* Mark the streams that need a visit.  A transaction takes in invalidation messages. */
static void
gather_news(void)
{
	TransactionId newest;
	StreamSet written = roster_take_news(resting_streams(), &newest);
	bool summoned = written == ALL_STREAMS;
	StreamSet known = 0;
	ListCell *cell;

	/* Transactions that are under way may not know that a stream has a worker. */
	if (summoned)
	{
		newest = ReadNextTransactionId();
		TransactionIdRetreat(newest);
	}
	StartTransactionCommand();
	if (one_ended_unannounced(newest))
		written = ALL_STREAMS;
	foreach (cell, watches)
	{
		Watch *watch = lfirst(cell);

		known |= STREAM_BIT(watch->sessions);
		if ((written & STREAM_BIT(watch->sessions)) != 0)
			watch->due = DT_NOBEGIN;
		if (summoned)
			watch->not_before = DT_NOBEGIN;
	}
	if ((written & ~known) != 0 || GetCurrentTimestamp() >= next_census)
		take_census();
	CommitTransactionCommand();
}

/* Returns when to look again. */
static TimestampTz
visit_due_streams(Oid schema)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz next = now + MAX_NAP;
	ListCell *cell;

	foreach (cell, watches)
	{
		Watch *watch = lfirst(cell);

		if (Max(watch->due, watch->not_before) <= now && !visit(watch, schema))
		{
			watches = foreach_delete_current(watches, cell);
			list_free(watch->relations);
			pfree(watch);
			continue;
		}
		next = Min(next, Max(watch->due, watch->not_before));
		next = Min(next, later_by(now, Max(watch->period, MIN_NAP)));
	}
	return next;
}

static void
sleep_until(TimestampTz time)
{
	/* Autovacuum goes by these counts. */
	pgstat_report_stat(false);
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 TimestampDifferenceMilliseconds(GetCurrentTimestamp(), time),
					 PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);

	/* There is nothing to cancel, and this forgets any request to. */
	yield_resume();
	CHECK_FOR_INTERRUPTS();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
}

static void
leave_roster(int code, Datum arg)
{
	roster_leave(connected ? WORKER_STARTING : WORKER_REFUSED);
}

/*
 * The postmaster restarts a worker unless it exits with 0.  But the database or the role
 * may be gone for good, so we leave it to the next write to try again.
 */
static void
stay_away_if_refused(int code, Datum arg)
{
	if (!connected && code != 0)
		proc_exit(0);
}

/* This outranks the server's, the database's and the role's settings. */
static void
override_setting(const char *name, const char *value)
{
	SetConfigOption(name, value, PGC_USERSET, PGC_S_OVERRIDE);
}

static void
connect_as_owner(void)
{
	/* To connect is to wait for whoever copies or moves the database, however long. */
	override_setting("lock_timeout", "0");

	/* These would end the process, and so let one stream starve the others. */
	override_setting("exit_on_error", "off");
#if PG_VERSION_NUM >= 170000
	override_setting("transaction_timeout", "0");
#endif
	override_setting("default_transaction_isolation", "read committed");

	on_proc_exit(stay_away_if_refused, 0);
	before_shmem_exit(leave_roster, 0);
	BackgroundWorkerInitializeConnectionByOid(post.database, post.owner,
											  BGWORKER_BYPASS_ROLELOGINCHECK);
	connected = true;
	CacheRegisterRelcacheCallback(on_relation_change, 0);
	CacheRegisterSyscacheCallback(PROCOID, on_function_change, 0);
}

/* Returns the extension's schema. */
static Oid
hold_extension(void)
{
	Oid schema;

	StartTransactionCommand();
	extension = find_extension(&schema);
	yield_begin(extension);
	schema = check_extension();
	CommitTransactionCommand();
	return schema;
}

void
sessionwin_worker_main(Datum argument)
{
	Oid schema;

	memcpy(&post, MyBgworkerEntry->bgw_extra, sizeof(Post));
	handle_signals();
	if (!roster_join(post))
		return;
	connect_as_owner();
	schema = hold_extension();
	override_setting("lock_timeout", LOCK_TIMEOUT);
	for (;;)
	{
		TimestampTz next;

		gather_news();
		next = visit_due_streams(schema);
		if (watches == NIL && !TransactionIdIsValid(unannounced) && roster_retire())
			return;
		sleep_until(next);
	}
}
