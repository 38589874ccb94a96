/*
 * backlog.c
 *	  Reading a queue, and keeping it small.
 *
 * A stream's backlog is the rows of its queue and of the overflow that the active
 * snapshot sees.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "stream/capture/backlog.h"
#include "stream/capture/queue.h"
#include "stream/catalog/locks.h"
#include "stream/catalog/owner.h"
#include "stream/catalog/sql.h"
#include "stream/catalog/triggers.h"

/*
 * Every refresh scans the queue's heap, which VACUUM seldom gets to shorten while there
 * are writers.  Its TOAST table only takes up space.
 */
#define MAX_IDLE_BLOCKS (512 * 1024 / BLCKSZ)
#define MAX_IDLE_TOAST_BLOCKS (16 * 1024 * 1024 / BLCKSZ)

typedef struct Reading
{
	Chunk *chunk;
	Selector selector;
	void *arg;
} Reading;

typedef struct Moving
{
	Destination destination;
	Relation queue;
	TupleTableSlot *slot;
} Moving;

typedef struct Summary
{
	const Definition *definition;
	Backlog backlog;
} Summary;

/* A queue that no longer fits its layout counts as a row that could not be kept. */
static void
scan_queue(const Link *link, Snapshot snapshot, bool remove, QueuedHandler handler,
		   void *arg)
{
	const Layout *layout = destination_of(link).layout;
	Relation queue = table_open(link->parts[PART_QUEUE],
								remove ? RowExclusiveLock : AccessShareLock);
	TableScanDesc scan;
	HeapTuple row;

	if (!layout_fits(layout, queue))
	{
		handler(arg, NULL, NULL);
		table_close(queue, NoLock);
		return;
	}
	scan = table_beginscan_strat(queue, snapshot, 0, NULL, true, false);
	while ((row = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		handler(arg, layout, row);
		if (remove)
			simple_heap_delete(queue, &row->t_self);
	}
	table_endscan(scan);
	table_close(queue, NoLock);
}

static void
scan_backlog(const Link *link, QueuedHandler handler, void *arg)
{
	if (OidIsValid(link->parts[PART_QUEUE]))
		scan_queue(link, GetActiveSnapshot(), false, handler, arg);
	overflow_scan(link, false, handler, arg);
}

static Datum
field_of(const Layout *layout, HeapTuple row, int i)
{
	bool isnull;
	Datum value = heap_getattr(row, i + 1, layout->row, &isnull);

	return isnull ? 0 : value;
}

static bool
covers(const Layout *layout, List *columns)
{
	int found = 0;

	for (int i = 0; i < layout->count; i++)
		found += list_member_int(columns, layout->columns[i].column);
	return found == list_length(columns);
}

static void
note_row(void *arg, const Layout *layout, HeapTuple row)
{
	Summary *summary = arg;
	Backlog *backlog = &summary->backlog;
	MemoryContext caller;
	List **origins;
	Change change;

	if (row == NULL || !covers(layout, summary->definition->reads))
		backlog->incomplete = true;
	if (row == NULL)
		return;

	change = DatumGetChar(field_of(layout, row, QUEUE_CHANGE));
	backlog->deletes |= change == CHANGE_DELETE;
	origins = change == CHANGE_INSERT ? &backlog->inserted_by : &backlog->removed_by;
	caller = MemoryContextSwitchTo(GetMemoryChunkContext(summary));
	*origins = list_append_unique_oid(
		*origins, DatumGetObjectId(field_of(layout, row, QUEUE_ORIGIN)));
	MemoryContextSwitchTo(caller);
}

Backlog
backlog_summarize(const Link *link, const Definition *definition)
{
	Summary *summary = palloc0(sizeof(Summary));

	summary->definition = definition;
	scan_backlog(link, note_row, summary);
	return summary->backlog;
}

static void
read_row(void *arg, const Layout *layout, HeapTuple row)
{
	const Reading *reading = arg;
	Datum values[MaxHeapAttributeNumber];
	bool isnull[MaxHeapAttributeNumber];
	Tag tag;

	if (row == NULL)
		return;
	heap_deform_tuple(row, layout->row, values, isnull);
	tag.change = DatumGetChar(values[QUEUE_CHANGE]);
	tag.origin = DatumGetObjectId(values[QUEUE_ORIGIN]);
	tag.uses = reading->selector == NULL
				   ? 1
				   : reading->selector(reading->arg, tag.origin, tag.change);
	if (tag.uses != 0)
		chunk_add_queued(reading->chunk, tag, layout, values, isnull);
}

/* Add the rows of the backlog that the selector has a use for; without one, all. */
void
backlog_read(const Link *link, Chunk *chunk, Selector selector, void *arg)
{
	scan_backlog(link, read_row, &(Reading){chunk, selector, arg});
}

static void
count_row(void *length, const Layout *layout, HeapTuple row)
{
	Datum batch = row != NULL && layout->batched
					  ? field_of(layout, row, QUEUE_VALUES + layout->count)
					  : 0;
	struct varlena *header;
	ArrayType *array;

	if (batch == 0)
	{
		*(int64 *) length += row != NULL;
		return;
	}
	header = PG_DETOAST_DATUM_SLICE(batch, 0, ARR_OVERHEAD_NONULLS(MAXDIM));
	array = (ArrayType *) header;
	*(int64 *) length += ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	pfree(header);
}

/* The number of inserted and removed rows. */
int64
backlog_length(const Link *link)
{
	int64 length = 0;

	scan_backlog(link, count_row, &length);
	return length;
}

static void
move_if_unseen(void *arg, const Layout *layout, HeapTuple row)
{
	const Moving *moving = arg;

	if (row != NULL &&
		!table_tuple_fetch_row_version(moving->queue, &row->t_self, GetActiveSnapshot(),
									   moving->slot))
		overflow_put(&moving->destination, row);
}

/* Save what has been queued since the snapshot.  No writer is under way. */
static void
move_to_overflow(const Link *link)
{
	Relation queue = table_open(link->parts[PART_QUEUE], NoLock);
	Moving moving = {destination_of(link), queue, table_slot_create(queue, NULL)};

	queue_flush();
	scan_queue(link, SnapshotSelf, false, move_if_unseen, &moving);
	ExecDropSingleTupleTableSlot(moving.slot);
	table_close(queue, NoLock);
}

static void
ignore_row(void *arg, const Layout *layout, HeapTuple row)
{
}

/* Give the link a new queue, for these columns, under the old one's name. */
void
queue_replace(Link *link, List *columns)
{
	Oid old = link->parts[PART_QUEUE];
	char *name = get_rel_name(old);
	bool beside =
		get_rel_namespace(old) == get_rel_namespace(link->parts[PART_SESSIONS]);

	queue_create(link, columns);
	link_write(link, NULL);
	sql_run("DROP TABLE %s", sql_relation(old));
	if (beside)
		sql_run("ALTER TABLE %s RENAME TO %s", link_part(link, PART_QUEUE),
				quote_identifier(name));
	tie_parts(link);
}

static void
replace_in_copy(void *arg)
{
	Link *link = arg;
	List *columns = definition_read(link->view)->reads;

	move_to_overflow(link);
	queue_replace(link, columns);
}

/* This is DDL, for which the owner may lack the rights.  Rebuilds make up for that. */
static bool
try_to_replace(Link *link)
{
	Link copy = *link;
	ErrorData *error = attempt(replace_in_copy, &copy);

	if (error == NULL)
		*link = copy;
	else
		ereport(
			WARNING,
			errmsg(
				"each refresh of stream \"%s\" may be a rebuild until its queue can be replaced",
				link_name(link)),
			errdetail_internal("%s", error_text(error)));
	return error == NULL;
}

static bool
is_bloated(Relation queue)
{
	Relation toast;
	bool bloated = RelationGetNumberOfBlocks(queue) > MAX_IDLE_BLOCKS;

	if (bloated || !OidIsValid(queue->rd_rel->reltoastrelid))
		return bloated;
	toast = table_open(queue->rd_rel->reltoastrelid, AccessShareLock);
	bloated = RelationGetNumberOfBlocks(toast) > MAX_IDLE_TOAST_BLOCKS;
	table_close(toast, AccessShareLock);
	return bloated;
}

/*
 * Remove the backlog.  A queue that does not suit the view is replaced instead, and one
 * that has grown large is truncated, unless a writer has it now.  Until we commit,
 * writers then use the overflow.
 */
void
backlog_remove(Link *link, const Definition *definition)
{
	Relation queue = table_open(link->parts[PART_QUEUE], NoLock);
	bool suits = equal(link->mirrors[PART_SOURCE], definition->reads) &&
				 layout_fits(destination_of(link).layout, queue);
	bool bloated = queue->rd_refcnt == 1 && is_bloated(queue);
	List *locks = locks_add(NIL, link->parts[PART_QUEUE], AccessExclusiveLock);

	table_close(queue, NoLock);
	overflow_scan(link, true, ignore_row, NULL);
	if (!suits && locks_try(locks_add(locks, link->id, AccessExclusiveLock)) &&
		try_to_replace(link))
		return;
	if (suits && bloated && locks_try(locks))
	{
		move_to_overflow(link);
		sql_run("TRUNCATE ONLY %s", link_part(link, PART_QUEUE));
	}
	else
		scan_queue(link, GetActiveSnapshot(), true, ignore_row, NULL);
}
