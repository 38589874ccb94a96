/*
 * locks.c
 *	  Taking several locks without a deadlock.
 *
 * No order of locking is safe from writers: one may write to a partition before its
 * parent, or read a stream's table between two writes.  Nor is any safe from a migration,
 * which may alter a table and its view in either order.  So we never wait long for one
 * lock while we hold another.  We let go of them all, wait, and begin again.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_rewrite.h"
#include "miscadmin.h"
#include "rewrite/rewriteSupport.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/resowner.h"
#include "utils/syscache.h"

#include "stream/catalog/depends.h"
#include "stream/catalog/locks.h"
#include "stream/catalog/owner.h"
#include "stream/compat.h"

/* Long enough for a short transaction, and far below any deadlock_timeout. */
#define BRIEF_WAIT "10ms"

typedef struct Lock
{
	Oid relation;
	LOCKMODE mode;
} Lock;

List *
locks_add(List *locks, Oid relation, LOCKMODE mode)
{
	Lock *lock = palloc(sizeof(Lock));

	*lock = (Lock){relation, mode};
	return lappend(locks, lock);
}

/*
 * A table, and then its partitions.  Without locks, find_all_inheritors() fails if one of
 * them is dropped meanwhile.
 */
List *
tree_without_locks(Oid table)
{
	List *tables = list_make1_oid(table);
	ListCell *cell;

	foreach (cell, tables)
		if (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(lfirst_oid(cell))))
			tables = list_concat(tables,
								 find_inheritance_children(lfirst_oid(cell), NoLock));
	return tables;
}

List *
locks_add_tree(List *locks, Oid table, LOCKMODE mode)
{
	ListCell *cell;

	foreach (cell, tree_without_locks(table))
		locks = locks_add(locks, lfirst_oid(cell), mode);
	return locks;
}

/* Add the views of this owner on which a view's rule depends. */
static List *
add_inner_views(List *views, Oid view, Oid owner)
{
	ListCell *cell;

	foreach (cell, relations_used_by(RewriteRelationId,
									 get_rewrite_oid(view, ViewSelectRuleName, true)))
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_VIEW &&
			relation_owner(lfirst_oid(cell)) == owner)
			views = list_append_unique_oid(views, lfirst_oid(cell));
	return views;
}

/* A view, and the views under it, for reading. */
List *
locks_add_views(List *locks, Oid view, Oid owner)
{
	List *views = list_make1_oid(view);

	for (int i = 0; i < list_length(views); i++)
	{
		locks = locks_add(locks, list_nth_oid(views, i), AccessShareLock);
		views = add_inner_views(views, list_nth_oid(views, i), owner);
	}
	return locks;
}

bool
locks_are_same(List *a, List *b)
{
	if (list_length(a) != list_length(b))
		return false;
	for (int i = 0; i < list_length(a); i++)
		if (memcmp(list_nth(a, i), list_nth(b, i), sizeof(Lock)) != 0)
			return false;
	return true;
}

static void
wait_briefly(void *arg)
{
	const Lock *lock = arg;
	int level = NewGUCNestLevel();

	pin_setting("lock_timeout", BRIEF_WAIT);
	LockRelationOid(lock->relation, lock->mode);

	/* The timeout may have struck just as the lock was granted. */
	CHECK_FOR_INTERRUPTS();
	AtEOXact_GUC(false, level);
}

/*
 * A subtransaction leaves its lock to the transaction's resource owner.  We can release
 * only what the current one has, which is usually a portal's, so move it there.
 */
static bool
take_soon(Lock *lock)
{
	ResourceOwner current = CurrentResourceOwner;

	if (ConditionalLockRelationOid(lock->relation, lock->mode))
		return true;
	if (attempt(wait_briefly, lock) != NULL)
		return false;
	LockRelationOid(lock->relation, lock->mode);
	CurrentResourceOwner = CurTransactionResourceOwner;
	UnlockRelationOid(lock->relation, lock->mode);
	CurrentResourceOwner = current;
	return true;
}

static void
release_first(List *locks, int count)
{
	while (count-- > 0)
		UnlockRelationOid(((Lock *) list_nth(locks, count))->relation,
						  ((Lock *) list_nth(locks, count))->mode);
}

/*
 * Take them all, or else none and return the one that is busy.  A brief wait succeeds
 * amid short transactions that always overlap, where a conditional lock never would.
 */
static Lock *
take_all_or_none(List *locks)
{
	ListCell *cell;

	foreach (cell, locks)
	{
		Lock *lock = lfirst(cell);

		if (take_soon(lock))
			continue;
		release_first(locks, foreach_current_index(cell));
		return lock;
	}
	return NULL;
}

/* Take the locks, unless that needs a noticeable wait. */
bool
locks_try(List *locks)
{
	return take_all_or_none(locks) == NULL;
}

void
locks_take(List *locks)
{
	Lock *busy = linitial(locks);

	while (busy != NULL)
	{
		Lock *held = busy;

		LockRelationOid(held->relation, held->mode);
		busy = take_all_or_none(locks);
		UnlockRelationOid(held->relation, held->mode);
	}
}

void
locks_release(List *locks)
{
	release_first(locks, list_length(locks));
}

/*
 * Watch a table's writers out, without waiting for them or needing a moment with none.
 *
 * Returns a transaction to be passed in again later, or 0 once all that were writing at
 * the first call, with BEFORE_ALL_WRITERS, have ended.  We stay with one until it has, and
 * then go on to a higher backend, so no backend is watched for a second time.
 */
int64
next_writer(Oid table, int64 last)
{
	VirtualTransactionId *writers;
	LOCKTAG tag;
	int64 next = 0;
	int count;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, table);
	writers = GetLockConflicts(&tag, ShareLock, &count);
	for (int i = 0; i < count; i++)
	{
		/* A prepared transaction may have -1 for its backend. */
		int64 writer =
			(int64) (backend_of(writers[i]) + 2) << 32 | writers[i].localTransactionId;

		if (writer == last)
			return last;
		if (writer >> 32 > last >> 32 && (next == 0 || writer < next))
			next = writer;
	}
	return next;
}
