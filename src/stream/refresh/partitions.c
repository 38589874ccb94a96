/*
 * partitions.c
 *	  What has become of the source's partitions since the last refresh.
 *
 * A leaf whose version has changed counts as one that went and another that came,
 * unless its rows have merely moved to a new file.
 *
 * A leaf that came may have been attached with rows, or filled through the trigger
 * since.  We need not know which: we read it, and ignore what it has queued.  One that
 * went matters only if it had rows.  Then it was either pruned, or we must rebuild.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "stream/catalog/bounds.h"
#include "stream/catalog/hypertable.h"
#include "stream/catalog/locks.h"
#include "stream/refresh/partitions.h"

#define LEAF_FIELDS ((int) (sizeof(Leaf) / sizeof(int64)))

static bool
heap_has_rows(Oid relation)
{
	Relation table = table_open(relation, NoLock);
	TupleTableSlot *row = table_slot_create(table, NULL);
	TableScanDesc scan = table_beginscan(table, GetActiveSnapshot(), 0, NULL);
	bool found = table_scan_getnextslot(scan, ForwardScanDirection, row);

	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	table_close(table, NoLock);
	return found;
}

static void
note_row(void *found, Datum *values, bool *isnull)
{
	*(bool *) found = true;
}

static bool
has_rows(Oid relation)
{
	bool found = heap_has_rows(relation);

	if (!found && OidIsValid(hypertable_of(relation)))
		hypertable_read(relation, NIL, true, note_row, &found);
	return found;
}

static Leaves
no_leaves(int capacity)
{
	return (Leaves){palloc(capacity * sizeof(Leaf)), 0};
}

static void
add_leaf(Leaves *leaves, const Leaf *leaf)
{
	leaves->items[leaves->count++] = *leaf;
}

/*
 * Was this leaf the oldest of its kind?  Its peers are the leaves under the table that
 * it divided.  If there are none, as after a restore, any leaf with bounds is.
 */
static bool
was_oldest_by_time(Leaves all, const Leaf *gone)
{
	bool has_peers = false;

	for (int i = 0; i < all.count; i++)
		has_peers |= all.items[i].divided == gone->divided;
	for (int i = 0; i < all.count; i++)
	{
		const Leaf *leaf = &all.items[i];

		if (!leaf_is_bounded(leaf) || (has_peers && leaf->divided != gone->divided))
			continue;

		/*
		 * With further columns in the key, neighbours share an instant.  And a leaf that
		 * only catches stray old rows is like a default partition.
		 */
		if (leaf->occupied && leaf->from < gone->until - 1 &&
			(leaf->from != DT_NOBEGIN || leaf->until > gone->from))
			return false;
	}
	return true;
}

/* Ranks change as partitions come and go, so compare those of last time. */
static bool
was_oldest_by_rank(const Partitions *partitions, Leaves known, const Leaf *gone)
{
	for (int i = 0; i < known.count; i++)
	{
		const Leaf *peer = &known.items[i];

		if (peer->divided == gone->divided &&
			(peer->rank == gone->rank || (peer->rank < gone->rank && peer->occupied)) &&
			leaves_find_table(partitions->all, (Oid) peer->table) != NULL)
			return false;
	}
	return true;
}

static bool
was_pruned(const Partitions *partitions, Leaves known, const Leaf *gone)
{
	if (gone->divided == InvalidOid || partitions->truncated ||
		leaves_find_table(partitions->all, (Oid) gone->table) != NULL)
		return false;
	return leaf_is_bounded(gone) ? was_oldest_by_time(partitions->all, gone)
								 : was_oldest_by_rank(partitions, known, gone);
}

static void
note_gone(Partitions *partitions, Leaves known, const Leaf *gone,
		  const Backlog *backlog)
{
	char *name = get_rel_name((Oid) gone->table);

	add_leaf(&partitions->gone, gone);
	if (!gone->occupied && !list_member_oid(backlog->inserted_by, (Oid) gone->trigger))
		return;
	if (was_pruned(partitions, known, gone))
		add_leaf(&partitions->pruned, gone);
	else if (gone->occupied && partitions->truncated)
		partitions->lost = "the hypertable was truncated";
	else if (gone->occupied && name == NULL)
		partitions->lost = "a partition was dropped";
	else if (gone->occupied)
		partitions->lost = psprintf(
			"table \"%s\" was truncated, rewritten or detached, or its trigger altered",
			name);
}

/* Did no other leaf have events from before the end of what was pruned? */
static bool
were_first(const Partitions *partitions, Leaves known)
{
	for (int i = 0; i < known.count; i++)
		if (known.items[i].occupied && known.items[i].from < partitions->pruned_until &&
			leaves_find(partitions->pruned, (Oid) known.items[i].trigger) == NULL)
			return false;
	return true;
}

/*
 * A restore gives every trigger and table a new OID.  Give the known leaves those of the
 * tables that have their names, or they would all seem to have been pruned.  One that has
 * gone must not seem to be there because another has come by its OID.
 */
static Leaves
follow_restore(Leaves all, Leaves known)
{
	Leaves restored = {palloc(known.count * sizeof(Leaf)), known.count};

	memcpy(restored.items, known.items, known.count * sizeof(Leaf));
	for (int i = 0; i < known.count; i++)
		for (const Leaf *twin = all.items; twin < all.items + all.count; twin++)
		{
			if (twin->name != known.items[i].name)
				continue;
			if (twin->occupied)
				restored.items[i].table = twin->table;
			for (int j = 0; j < known.count; j++)
			{
				if (twin->occupied && known.items[j].divided == known.items[i].divided)
					restored.items[j].divided = twin->divided;
				if (restored.items[j].table == twin->table &&
					known.items[j].name != twin->name)
					restored.items[j].table = InvalidOid;
			}
		}
	return restored;
}

/* Sort out the leaves that have gone. */
static void
compare_known(Partitions *partitions, Leaves known, const Backlog *backlog)
{
	partitions->gone = no_leaves(known.count);
	partitions->pruned = no_leaves(known.count);
	if (partitions->kept.count == 0)
		known = follow_restore(partitions->all, known);
	for (int i = 0; i < known.count; i++)
		if (leaves_find(partitions->kept, (Oid) known.items[i].trigger) == NULL)
			note_gone(partitions, known, &known.items[i], backlog);

	partitions->pruned_from = DT_NOEND;
	partitions->pruned_until = DT_NOBEGIN;
	for (int i = 0; i < partitions->pruned.count; i++)
	{
		const Leaf *leaf = &partitions->pruned.items[i];

		if (leaf->traced)
			continue;
		partitions->pruned_from = Min(partitions->pruned_from, leaf->from);
		partitions->pruned_until = Max(partitions->pruned_until, leaf->until);
	}
	partitions->pruned_first = were_first(partitions, known);
}

/* Bring what we know of a leaf up to date.  A plain source can never be dropped. */
static void
carry_over(const Stream *stream, Leaf *leaf, const Leaf *known, const Backlog *backlog)
{
	Oid trigger = (Oid) leaf->trigger;
	int64 name = leaf->name;

	*leaf = *known;
	leaf->name = name;
	leaf->occupied |= list_member_oid(backlog->inserted_by, trigger);
	if (leaf->table != stream->definition->source &&
		list_member_oid(backlog->removed_by, trigger))
		leaf->occupied = has_rows((Oid) leaf->table);
}

/*
 * A replicated write that was under way when we enabled the trigger ALWAYS may not have
 * fired it.  Once no such write can be left, have the next refresh read the leaf again.
 */
static void
watch_writers(const Survey *survey, Leaves leaves, Leaves known)
{
	for (int i = 0; i < known.count; i++)
	{
		const Leaf *before = &known.items[i];
		Leaf *leaf = leaves_find(leaves, (Oid) before->trigger);

		if (before->writer == 0 || leaf == NULL)
			continue;
		leaf->writer = survey->uncommitted
						   ? BEFORE_ALL_WRITERS
						   : next_writer((Oid) leaf->table, before->writer);
		if (leaf->writer == 0)
			leaf->version = NO_VERSION;
	}
}

static bool
reads_generated_column(const Definition *definition)
{
	ListCell *cell;

	foreach (cell, definition->reads)
		if (get_attgenerated(definition->source, (AttrNumber) lfirst_int(cell)))
			return true;
	return false;
}

/*
 * Has a leaf in a new file the same rows, as after VACUUM FULL or compression?  The link
 * keeps ALTER TABLE from changing their values, but for those that are generated.  And
 * after TRUNCATE it would have no rows but those whose inserts are queued, unless it was
 * a compressed chunk: then the rows that were not compressed remain.
 */
static bool
has_only_moved(const Stream *stream, const Leaf *leaf, const Leaf *before,
			   const Backlog *backlog)
{
	return leaf->capture == before->capture && leaf->occupied && before->occupied &&
		   leaf->from == before->from && leaf->until == before->until &&
		   (leaf->divided == InvalidOid || leaf_is_bounded(leaf)) &&
		   !list_member_oid(backlog->inserted_by, (Oid) leaf->trigger) &&
		   !reads_generated_column(stream->definition) &&
		   before->compressed_file == InvalidOid &&
		   (leaf->compressed_file == InvalidOid || !heap_has_rows((Oid) leaf->table));
}

static bool
are_comparable(const Leaf *leaf, const Leaf *before)
{
	return before != NULL && before->table == leaf->table &&
		   before->version != NO_VERSION && leaf->version != NO_VERSION;
}

/* Fill in what the survey does not tell of a leaf.  Does the queue tell the rest? */
static bool
examine_leaf(const Stream *stream, Leaf *leaf, const Leaf *before,
			 const Backlog *backlog, bool distrust)
{
	bool comparable = are_comparable(leaf, before);
	bool same = comparable && before->version == leaf->version;

	if (same && !distrust)
	{
		carry_over(stream, leaf, before, backlog);
		return true;
	}
	leaf_find_bounds(stream->definition, leaf);
	leaf->occupied = has_rows((Oid) leaf->table);
	return same ||
		   (comparable && !distrust && has_only_moved(stream, leaf, before, backlog));
}

/* That gives a hypertable a new file, and drops all its chunks. */
static bool
was_truncated(Leaves all, Leaves known, Oid hypertable)
{
	bool new_file = false;

	for (int i = 0; i < known.count; i++)
	{
		const Leaf *leaf = leaves_find(all, (Oid) known.items[i].trigger);

		if (leaf == NULL)
			continue;
		if (leaf->table != hypertable)
			return false;
		new_file = leaf->file != known.items[i].file;
	}
	return new_file;
}

Leaves
leaves_from_array(ArrayType *array)
{
	Leaves leaves;

	leaves.items = (Leaf *) int64s_from_array(array, &leaves.count);
	leaves.count /= LEAF_FIELDS;
	return leaves;
}

/* May a look-up table have changed without its trigger? */
static bool
compare_lookups(const Stream *stream, const Survey *survey)
{
	Leaves known = leaves_from_array(stream->state.lookups);
	bool changed = false;

	for (int i = 0; i < survey->lookups.count; i++)
	{
		const Leaf *leaf = &survey->lookups.items[i];
		const Leaf *before = leaves_find(known, (Oid) leaf->trigger);

		changed |= !are_comparable(leaf, before) || before->version != leaf->version;
	}
	watch_writers(survey, survey->lookups, known);
	return changed;
}

/* Ranks move as partitions come and go, and a chunk grows if another is merged in. */
static void
update_bounds(const Definition *definition, const Survey *survey)
{
	for (int i = 0; i < survey->leaves.count; i++)
	{
		Leaf *leaf = &survey->leaves.items[i];

		if (leaf->divided != InvalidOid &&
			(survey->hypertable || !leaf_is_bounded(leaf)))
			leaf_find_bounds(definition, leaf);
	}
}

/* With "distrust", what was stored about the leaves that are still there is not used. */
Partitions
partitions_compare(const Stream *stream, const Survey *survey, const Backlog *backlog,
				   bool distrust)
{
	Leaves known = leaves_from_array(stream->state.leaves);
	Partitions result = {.all = survey->leaves,
						 .kept = no_leaves(survey->leaves.count),
						 .fresh = no_leaves(survey->leaves.count)};

	for (int i = 0; i < result.all.count; i++)
	{
		Leaf *leaf = &result.all.items[i];
		const Leaf *before = leaves_find(known, (Oid) leaf->trigger);
		bool kept = examine_leaf(stream, leaf, before, backlog, distrust);

		if (kept || leaf->occupied)
			add_leaf(kept ? &result.kept : &result.fresh, leaf);

		/* Every new chunk needs its trigger enabled, which must not cost a rebuild. */
		if (survey->hypertable && before == NULL)
			leaf->writer = 0;
	}

	if (result.kept.count != known.count || result.kept.count != result.all.count)
		update_bounds(stream->definition, survey);
	result.truncated = survey->hypertable &&
					   was_truncated(result.all, known, stream->definition->source);
	compare_known(&result, known, backlog);
	watch_writers(survey, survey->leaves, known);
	if (compare_lookups(stream, survey))
		result.lost =
			"a look-up table was truncated or rewritten, or its trigger changed";
	return result;
}

/* Our locks allow ATTACH, so a query may have read a partition that we did not note. */
bool
partitions_missed_one(const Stream *stream, const Partitions *partitions)
{
	List *unknown = NIL;
	bool missed = false;
	ListCell *cell;

	foreach (cell, source_tables(stream->definition, AccessShareLock))
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_RELATION)
			unknown = lappend_oid(unknown, lfirst_oid(cell));
	if (list_length(unknown) == partitions->all.count)
		return false;

	for (int i = 0; i < partitions->all.count; i++)
		unknown = list_delete_oid(unknown, (Oid) partitions->all.items[i].table);
	foreach (cell, unknown)
		missed |= has_rows(lfirst_oid(cell));
	return missed;
}

ArrayType *
leaves_to_keep(Leaves leaves)
{
	return array_from_int64s((int64 *) leaves.items, leaves.count * LEAF_FIELDS,
							 INT8OID);
}
