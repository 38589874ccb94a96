/*
 * yield.c
 *	  Giving way when someone needs the database, or the extension, for themselves.
 *
 * Dropping, renaming, moving or copying a database locks it, and then fails unless
 * everyone else leaves within five seconds.  Dropping the extension locks that first.
 * So the worker holds a weak lock on both, and a timer watches for anyone who waits for
 * either.  The worker then cancels its refresh, if need be, and lets go.
 *
 * The server checks a command's rights only once it has the lock, so we cannot yet tell
 * whether the command will go ahead.  We find out by asking for the locks again.  If that
 * takes long, the timer ends the process.  The postmaster restarts it, and it then waits
 * in its turn, as any new connection would.
 *
 * A signal handler cannot call the lock manager, so it reads the locks' wait masks
 * directly.  A LOCK stays where it is for as long as we hold it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_database.h"
#include "catalog/pg_extension.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lock.h"
#include "utils/guc.h"
#include "utils/timeout.h"

#include "stream/catalog/owner.h"
#include "stream/compat.h"
#include "stream/worker/yield.h"

#define WATCH_MS 200

/* The ticks of the timer within which we must have the database's lock back. */
#define PATIENCE 2

typedef struct Hold
{
	LOCKTAG tag;
	LOCKMODE mode;
	volatile LOCKMASK conflicts;
	const volatile LOCK *volatile lock; /* NULL unless we have it */
} Hold;

static Hold database = {.mode = RowExclusiveLock};
static Hold extension = {.mode = AccessShareLock};
static TimeoutId timer;
static volatile sig_atomic_t cancellable;

/* Counts the ticks from when we are asked to let go, or ask for the database's lock. */
static volatile sig_atomic_t overdue;

static bool
is_wanted(const Hold *hold)
{
	return hold->lock != NULL && (hold->lock->waitMask & hold->conflicts) != 0;
}

static void
check_for_waiters(void)
{
	if (proc_exit_inprogress)
		return;
	if (overdue > 0 || is_wanted(&database) || is_wanted(&extension))
	{
		if (++overdue > PATIENCE)
			ProcDiePending = InterruptPending = true;
		else if (cancellable)
			QueryCancelPending = InterruptPending = true;
	}
	enable_timeout_after(timer, WATCH_MS);
}

static void
take(Hold *hold)
{
	LOCALLOCK *local;

	(void) lock_for_session(&hold->tag, hold->mode, &local);
	hold->conflicts = GetLocksMethodTable(local->lock)->conflictTab[hold->mode];
	hold->lock = local->lock;
}

/* Whoever has the extension's lock does not wait for us to go, so that may take long. */
static void
take_both(void)
{
	int level = NewGUCNestLevel();

	pin_setting("lock_timeout", "0");
	overdue = 1;
	take(&database);
	overdue = 0;
	take(&extension);
	AtEOXact_GUC(false, level);
}

/* The timer must stop reading the locks before we lose them. */
static void
stop_watching(void)
{
	cancellable = false;
	database.lock = extension.lock = NULL;
	overdue = 0;
}

/* Until yield_resume(), nobody waits for us, and nothing interrupts us. */
void
yield_suspend(void)
{
	stop_watching();
	LockReleaseSession(DEFAULT_LOCKMETHOD);
}

/* On exit, the server releases a session's locks only if they are advisory. */
static void
release_on_exit(int code, Datum arg)
{
	yield_suspend();
}

/* Call this in a transaction. */
void
yield_begin(Oid extension_id)
{
	SET_LOCKTAG_OBJECT(database.tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
	SET_LOCKTAG_OBJECT(extension.tag, MyDatabaseId, ExtensionRelationId, extension_id,
					   0);
	on_shmem_exit(release_on_exit, 0);
	timer = RegisterTimeout(USER_TIMEOUT, check_for_waiters);
	enable_timeout_after(timer, WATCH_MS);
	take_both();
}

/* Until yield_resume(), a waiter cancels what we are doing. */
void
yield_allow_cancel(void)
{
	cancellable = true;
}

bool
yield_is_asked(void)
{
	return overdue > 0;
}

/* An abort releases even the session's locks. */
void
yield_abort_transaction(void)
{
	stop_watching();
	QueryCancelPending = false;
	AbortOutOfAnyTransaction();
}

/* Between transactions, let any waiter go first, and see that we have the locks. */
void
yield_resume(void)
{
	cancellable = false;
	QueryCancelPending = false;
	if (database.lock != NULL && overdue == 0)
		return;
	yield_suspend();
	StartTransactionCommand();
	take_both();
	CommitTransactionCommand();
}
