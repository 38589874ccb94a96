/*
 * grouper.c
 *	  Reading a spool key by key, and each key's items in time order.
 *
 * A partition is taken whole: its keys are numbered, a counting sort brings each
 * key's records together, and a key is sorted by time when its turn comes.  There
 * is never a sort of everything.  Bundles are sorted whole before their rows are
 * listed, which mostly leaves nothing more to sort.
 *
 * A partition that does not fit in memory is divided by more bits of the hash,
 * into a spool of its own.  That cannot help if one key is too big, so each
 * division also diverts the first key that it meets to an external sort.  A key
 * that dominates a partition soon comes first, and every division makes progress.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "core/memory.h"
#include "partition/grouper.h"

/* Memory to group an item: its place in the array, and scratch space to sort that. */
#define BYTES_PER_ITEM (2 * sizeof(TimedItem))

/*
 * Memory for a key.  The table of keys may be only half full when it doubles, and then
 * has both arrays at once: six entries to a key.  There is also its KeySpan.
 * "firsts" takes less than the old array, which is gone by then.
 */
#define BYTES_PER_KEY (6 * sizeof(KeyEntry) + sizeof(KeySpan))

#define MIN_ROOM ((Size) 48 * 1024)
#define PREFETCH_KEYS 8
#define PREFETCH_ITEMS 16
#define PREFETCH_BUNDLES 3
#define PREFETCH_BUNDLE_BYTES 384

/* Bundles are worth sorting if they have this many rows on average. */
#define SORTED_BUNDLE_ROWS 4

/* A key's part of "records", which has room for all its items. */
typedef struct KeySpan
{
	uint32 start;
	uint32 records_end;
} KeySpan;

typedef struct Level
{
	Spool *spool;
	int next_partition;
} Level;

static void
push_level(Grouper *grouper, Spool *spool)
{
	MemoryContext caller = MemoryContextSwitchTo(grouper->context);
	Level *level = MemoryContextAllocZero(spool->context, sizeof(Level));

	level->spool = spool;
	grouper->levels = lappend(grouper->levels, level);
	MemoryContextSwitchTo(caller);
}

static void
pop_level(Grouper *grouper)
{
	Spool *spool = ((Level *) llast(grouper->levels))->spool;

	grouper->file_bytes += spool->file_bytes;
	grouper->levels = list_delete_last(grouper->levels);
	spool_destroy(spool);
}

static Size
memory_in_use(Grouper *grouper)
{
	Size bytes = MemoryContextMemAllocated(grouper->context, true);

	grouper->peak_bytes = Max(grouper->peak_bytes, bytes);
	return bytes;
}

/*
 * The current memory context must hold the spool, and all else that counts
 * towards the limit.
 */
Grouper *
grouper_create(const RecordLayout *layout, KeyFormat *keys, Ties ties, Spool *spool,
			   Size limit)
{
	Grouper *grouper = palloc0(sizeof(Grouper));

	grouper->layout = layout;
	grouper->keys = keys;
	grouper->ties = ties;
	grouper->limit = limit;
	grouper->context = CurrentMemoryContext;
	grouper->partition_context = AllocSetContextCreate(
		CurrentMemoryContext, "session partition", ALLOCSET_SMALL_SIZES);

	grouper->workspace_context = AllocSetContextCreate(
		CurrentMemoryContext, "session workspace", ALLOCSET_SMALL_SIZES);

	grouper->tie_order = palloc0(sizeof(SortSupportData) * ties.count);
	for (int i = 0; i < ties.count; i++)
	{
		SortSupport order = &grouper->tie_order[i];

		order->ssup_cxt = CurrentMemoryContext;
		order->ssup_collation = ties.columns[i].collation;
		order->ssup_nulls_first = ties.columns[i].nulls_first;
		PrepareSortSupportFromOrderingOp(ties.columns[i].sortop, order);
	}

	if (spool)
		push_level(grouper, spool);
	return grouper;
}

static void
leave_partition(Grouper *grouper)
{
	if (grouper->key_sort)
		key_sort_end(grouper->key_sort);
	grouper->key_sort = NULL;
	grouper->items_of_key = (Cursor){0};
	grouper->nkeys = grouper->next_key = 0;
	MemoryContextReset(grouper->partition_context);
}

/* Removes all files.  Reading on finds no more keys. */
void
grouper_close(Grouper *grouper)
{
	leave_partition(grouper);
	while (grouper->levels != NIL)
		pop_level(grouper);
	grouper->file_bytes = 0;
}

/* How much has been written to files, until the grouper is closed. */
int64
grouper_file_bytes(const Grouper *grouper)
{
	int64 bytes = grouper->file_bytes;
	ListCell *cell;

	foreach (cell, grouper->levels)
		bytes += ((Level *) lfirst(cell))->spool->file_bytes;
	return bytes;
}

/* Read the chunks in files into one, and link it ahead of those in memory. */
static const Chunk *
load_chunks(Spool *spool, int number, Chunk *loaded)
{
	Partition *partition = &spool->partitions[number];
	Size unread = partition->file_words;
	ListCell *cell;

	loaded->next = partition->first;
	loaded->length = unread;

	/* A chain runs backwards, so fill from the end to keep the input's order. */
	foreach (cell, spool_file_chains(spool, number))
	{
		FileChain chain = *(FileChain *) lfirst(cell);

		while (chain.last.length > 0)
			chain_read(&chain, &loaded->words[unread -= chain.last.length]);
	}
	return loaded;
}

/*
 * Prefetch what a later record will look up, and its length in words from the same place
 * in the next chunk.  Returns the record after it.  Unless this is inlined early, GCC
 * finds that it has no effect, and drops the calls.
 */
static pg_attribute_always_inline const Record *
prefetch_record(const KeyTable *table, const Chunk *chunk, const Record *record)
{
	Size offset = (const uint64 *) record - chunk->words;

	if (offset == chunk->length)
		return record;
	__builtin_prefetch(keytable_home(table, (Key){.hash = record->hash}));
	for (Size word = 0; chunk->next != NULL && word < record_length(record); word += 8)
		__builtin_prefetch(&chunk->next->words[offset + word], 0, 2);
	return record + record_length(record);
}

/*
 * Number the key of each record, and find each key's first record and number of items.
 * Returns false if there are too many keys.
 */
static bool
number_keys(Grouper *grouper, const Chunk *chunks, uint32 *numbers, uint32 *counts,
			const Record **firsts)
{
	const RecordLayout layout = *grouper->layout; /* a copy stays in registers */
	Size max_keys = grouper->max_keys;
	KeyTable *table = grouper->table;
	uint32 nkeys = 0;
	uint32 flags = 0;

	for (const Chunk *chunk = chunks; chunk; chunk = chunk->next)
	{
		const Record *later = (const Record *) chunk->words;

		for (int i = 0; i < PREFETCH_KEYS; i++)
			later = prefetch_record(table, chunk, later);
		foreach_record (record, chunk->words, chunk->length)
		{
			uint32 number = keytable_number(table, record_key(&layout, record));

			CHECK_FOR_INTERRUPTS();
			later = prefetch_record(table, chunk, later);
			if (unlikely(number >= max_keys))
				return false;
			counts[nkeys] = 0;
			firsts[nkeys] = record;
			nkeys += number == nkeys;
			counts[number] += record_items(record);
			flags |= record->info;
			*numbers++ = number;
		}
	}
	grouper->nkeys = nkeys;
	grouper->tags = flags & ITEM_TAGS;
	return true;
}

/* Bring each key's records together, unless there are too many keys. */
static bool
group_partition(Grouper *grouper, Spool *spool, int number)
{
	uint32 count = spool->cursors[number].items;
	TimedItem *records = (TimedItem *) grouper->workspace;
	TimedItem *scratch = records + count + 1;
	const Chunk *chunks = load_chunks(spool, number, (Chunk *) (scratch + count));
	uint32 *numbers =
		(uint32 *) scratch; /* these three are not needed once sorting begins */
	uint32 *counts = numbers + count;
	const Record **firsts = (const Record **) (counts + count);
	KeySpan *spans;
	uint32 start = 0;

	if (!number_keys(grouper, chunks, numbers, counts, firsts))
		return false;
	spans = palloc_extended(sizeof(KeySpan) * (grouper->nkeys + 1), MCXT_ALLOC_HUGE);
	for (uint32 k = 0; k < grouper->nkeys; start += counts[k++])
		spans[k] = (KeySpan){start, start};
	Assert(start == count);
	spans[grouper->nkeys] = (KeySpan){count, count};

	for (const Chunk *chunk = chunks; chunk; chunk = chunk->next)
	{
		CHECK_FOR_INTERRUPTS();
		foreach_record (record, chunk->words, chunk->length)
			records[spans[*numbers++].records_end++] = record_as_item(record);
	}
	grouper->records = records;
	grouper->scratch = scratch;
	grouper->spans = spans;
	grouper->firsts =
		palloc_extended(sizeof(Record *) * grouper->nkeys, MCXT_ALLOC_HUGE);
	memcpy(grouper->firsts, firsts, sizeof(Record *) * grouper->nkeys);
	return true;
}

static void
divide_chunk(Grouper *grouper, Spool *parts, const uint64 *words, Size length)
{
	foreach_record (record, words, length)
	{
		Key key = record_key(grouper->layout, record);

		if (grouper->key.words == NULL)
		{
			Size size = sizeof(uint64) * key.length;

			grouper->key = key;
			grouper->key.words = memcpy(palloc(size), key.words, size);
		}
		if (key.hash == grouper->key.hash &&
			keys_match(key, grouper->key, grouper->keys))
			key_sort_put(grouper->key_sort, record);
		else
			spool_copy_record(parts, record);
	}
}

/* Divide a partition that is all in files.  Its first key becomes current. */
static void
divide_partition(Grouper *grouper, Spool *spool, int number, Size room)
{
	SpoolShape shape =
		spool_shape(sizeof(uint64) * spool->partitions[number].file_words, room / 3,
					spool->shape.used_bits + spool->shape.bits);
	Spool *parts = spool_create(shape);
	uint64 *words = palloc(sizeof(uint64));
	Size capacity = 1;
	ListCell *cell;

	MemoryContextSetParent(parts->context, grouper->context);
	push_level(grouper, parts);
	grouper->key.words = NULL;
	grouper->key_sort = key_sort_begin(grouper->layout, &grouper->ties, room / 3);

	foreach (cell, spool_file_chains(spool, number))
	{
		FileChain chain = *(FileChain *) lfirst(cell);

		while (chain.last.length > 0)
		{
			Size length = chain.last.length;

			if (length > capacity)
				words = repalloc(words, sizeof(uint64) * (capacity = length));
			chain_read(&chain, words);
			divide_chunk(grouper, parts, words, length);
		}
	}
	spool_finish_writing(parts);
	grouper->file_bytes += key_sort_perform(grouper->key_sort, &grouper->items_of_key);
	grouper->tags = ITEM_TAGS;
}

/* Bytes left under the limit; with a tiny limit, enough to get on. */
static Size
memory_left(Grouper *grouper)
{
	Size used = memory_in_use(grouper);

	return Max(grouper->limit - Min(used, grouper->limit), MIN_ROOM);
}

static void
free_workspace(Grouper *grouper)
{
	MemoryContextReset(grouper->workspace_context);
	grouper->workspace_bytes = 0;
}

static bool
try_partition(Grouper *grouper, Spool *spool, int number)
{
	int64 items = spool->cursors[number].items;
	Size need = BYTES_PER_ITEM * (items + 1) + sizeof(Chunk) + VALUE_PADDING +
				sizeof(uint64) * spool->partitions[number].file_words;

	if (need <= grouper->workspace_bytes)
		keytable_reset(grouper->table);
	else
	{
		Size room;

		free_workspace(grouper);
		room = memory_left(grouper);
		if (need >= room || items > PG_INT32_MAX)
			return false;

		/* Leave a margin for the next partition, which will be about as large. */
		grouper->workspace_bytes = need + Min(need, room - need) / 4;
		grouper->workspace =
			allocate_block(grouper->workspace_context, grouper->workspace_bytes);
		grouper->table =
			keytable_create(grouper->workspace_context,
							grouper->keys->bytewise ? NULL : keys_match, grouper->keys);
		grouper->max_keys = (room - grouper->workspace_bytes) / BYTES_PER_KEY;
	}

	if (group_partition(grouper, spool, number))
		return true;
	free_workspace(grouper);
	return false;
}

static void
enter_partition(Grouper *grouper, Spool *spool, int number)
{
	MemoryContext caller = MemoryContextSwitchTo(grouper->partition_context);
	bool grouped = try_partition(grouper, spool, number);

	if (!grouped && spool->slab_bytes > 0)
	{
		spool_spill_all(spool);
		grouped = try_partition(grouper, spool, number);
	}
	if (!grouped)
		divide_partition(grouper, spool, number, memory_left(grouper));
	(void) memory_in_use(grouper);
	MemoryContextSwitchTo(caller);
}

/* Move to the next partition that has records. */
static bool
next_partition(Grouper *grouper)
{
	leave_partition(grouper);
	while (grouper->levels != NIL)
	{
		Level *level = llast(grouper->levels);
		int number = level->next_partition++;

		/* What has been read must not be spilled to make room for the rest. */
		if (number > 0)
			level->spool->partitions[number - 1] = (Partition){0};

		if (number == spool_partitions(level->spool))
			pop_level(grouper);
		else if (level->spool->cursors[number].items > 0)
		{
			enter_partition(grouper, level->spool, number);
			return true;
		}
	}
	return false;
}

static int
compare_ties(const void *a, const void *b, void *arg)
{
	const Grouper *grouper = arg;
	int result = 0;

	CHECK_FOR_INTERRUPTS();
	for (int i = 0; result == 0 && i < grouper->ties.count; i++)
	{
		int word = grouper->ties.words[i];
		NullableDatum x = item_value(grouper->layout, a, word);
		NullableDatum y = item_value(grouper->layout, b, word);

		result = ApplySortComparator(x.value, x.isnull, y.value, y.isnull,
									 &grouper->tie_order[i]);
	}
	return result;
}

static void
sort_ties(Grouper *grouper, TimedItem *items, uint32 count)
{
	MemoryContext caller = MemoryContextSwitchTo(grouper->partition_context);

	for (uint32 first = 0, i = 1; i <= count; i++)
	{
		if (i < count && items[i].time == items[first].time)
			continue;
		if (i - first > 1)
			qsort_arg(items + first, i - first, sizeof(TimedItem), compare_ties,
					  grouper);
		first = i;
	}
	MemoryContextSwitchTo(caller);
}

static void
list_items(const RecordLayout *layout, const TimedItem *records, uint32 count,
		   TimedItem *items)
{
	for (uint32 i = 0; i < count; i++)
	{
		const char *later = records[Min(i + PREFETCH_BUNDLES, count - 1)].item;

		CHECK_FOR_INTERRUPTS();
		for (int offset = 0; offset < PREFETCH_BUNDLE_BYTES; offset += 64)
			__builtin_prefetch(later + offset);
		items = record_list_items(layout, records[i], items);
	}
}

/* Return a key's items in time order. */
static TimedItem *
sort_key(Grouper *grouper, KeySpan span, uint32 count)
{
	uint32 nrecords = span.records_end - span.start;
	TimedItem *records = grouper->records + span.start;

	if (nrecords == count || nrecords <= count / SORTED_BUNDLE_ROWS)
		sort_by_time(records, grouper->scratch, nrecords);

	/* A bundle has more than one row. */
	if (nrecords == count)
		return records;
	list_items(grouper->layout, records, nrecords, grouper->scratch);
	sort_by_time(grouper->scratch, records, count);
	return grouper->scratch;
}

/* Move to the next key, or return false if there is none. */
bool
grouper_next_key(Grouper *grouper)
{
	const KeySpan *span;
	TimedItem *items;
	uint32 count;

	if (grouper->next_key == grouper->nkeys)
	{
		if (!next_partition(grouper))
			return false;
		if (grouper->key_sort)
			return true;
	}

	span = &grouper->spans[grouper->next_key];
	count = span[1].start - span->start;
	items = sort_key(grouper, *span, count);
	if (grouper->ties.count > 0)
		sort_ties(grouper, items, count);
	grouper->items_of_key = (Cursor){.next = items, .end = items + count};
	grouper->key = record_key(grouper->layout, grouper->firsts[grouper->next_key++]);

	/* The next key's rows may be anywhere in the partition. */
	for (uint32 i = span[1].start;
		 i < Min(span[1].start + PREFETCH_ITEMS, span[1].records_end); i++)
		__builtin_prefetch(grouper->records[i].item);
	return true;
}
