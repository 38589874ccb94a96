/*
 * detoast.c
 *	  Reading a function's argument that is a set, through a cache of stored sets.
 *
 * A join of events to stored sets passes the same toasted value for row after row.
 * Fetching and decompressing it each time would make session_at() linear in the set.
 *
 * One cache serves the backend until its transaction ends.  One for each call site
 * would multiply the memory by the number of partitions, and would outlive the query
 * where the FmgrInfo belongs to an index or to the type cache.  It is limited as a
 * hash table is, but always has room for the last two sets.  When it is full it evicts
 * an arbitrary set: a join often visits its keys in rotation, and then the least
 * recently used is the next one needed.
 *
 * A set is found by the bytes of its datum, never by their address.  For a value that
 * is compressed in line, those bytes are the value.  A TOAST pointer names one value
 * only until that is removed, since its OID can come round again.  No value that we
 * could see is vacuumed while our xmin stays the same, our lock keeps others from
 * truncating it, and whatever we do ourselves takes a new command.  So the key of a
 * pointer includes the xmin and the command ID.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/datum.h"

#include "type/detoast.h"

#define FIRST_SIZE 16
#define NOT_COUNTED (-1)

typedef struct SetKey
{
	const struct varlena *stored;
	TransactionId xmin;
	CommandId command;
} SetKey;

typedef struct CachedSet
{
	MemoryContext context; /* holds this struct and all that it points to */
	SetKey key;
	const SessionSet *set;
	int64 events; /* in all its sessions, or NOT_COUNTED */
} CachedSet;

typedef struct SetEntry
{
	SetKey key;
	CachedSet *cached;
	uint32 hash;
	char status;
} SetEntry;

static inline bool
same_key(SetKey a, SetKey b)
{
	return a.xmin == b.xmin && a.command == b.command &&
		   VARSIZE_ANY(a.stored) == VARSIZE_ANY(b.stored) &&
		   memcmp(a.stored, b.stored, VARSIZE_ANY(a.stored)) == 0;
}

static inline uint32
hash_key(SetKey key)
{
	return hash_bytes((const unsigned char *) key.stored, VARSIZE_ANY(key.stored)) ^
		   hash_bytes_uint32(key.xmin + key.command);
}

#define SH_PREFIX sethash
#define SH_ELEMENT_TYPE SetEntry
#define SH_KEY_TYPE SetKey
#define SH_KEY key
#define SH_HASH_KEY(tb, k) hash_key(k)
#define SH_EQUAL(tb, a, b) same_key(a, b)
#define SH_STORE_HASH
#define SH_GET_HASH(tb, entry) ((entry)->hash)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

typedef struct SetCache
{
	sethash_hash *table;
	CachedSet *latest; /* the last that was returned, which must not be evicted */
	Size size;		   /* of the contexts of all sets */
	uint32 evictions;
	MemoryContextCallback at_end;
} SetCache;

static SetCache *cache;

static void
forget_cache(void *arg)
{
	cache = NULL;
}

static void
create_cache(void)
{
	SetCache *created = MemoryContextAllocZero(TopTransactionContext, sizeof(SetCache));

	created->table = sethash_create(TopTransactionContext, FIRST_SIZE, NULL);
	created->at_end.func = forget_cache;
	MemoryContextRegisterResetCallback(TopTransactionContext, &created->at_end);
	cache = created;
}

/* Evict sets until this many more bytes fit, or only the latest is left. */
static void
make_room(Size size)
{
	while (cache->table->members > 1 && cache->size + size > get_hash_memory_limit())
	{
		uint32 place = hash_bytes_uint32(cache->evictions++) & cache->table->sizemask;
		SetEntry *entry = &cache->table->data[place];
		MemoryContext context;

		if (entry->status != sethash_SH_IN_USE || entry->cached == cache->latest)
			continue;
		context = entry->cached->context;
		sethash_delete_item(cache->table, entry);
		cache->size -= MemoryContextMemAllocated(context, true);
		MemoryContextDelete(context);
	}
}

/* Its context is the caller's child until nothing can fail, so an error leaks none. */
static CachedSet *
load_set(SetKey key, uint32 hash)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "stored set of sessions", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	CachedSet *cached = palloc(sizeof(CachedSet));
	Datum value = PointerGetDatum(key.stored);
	bool found;

	key.stored = (struct varlena *) DatumGetPointer(datumCopy(value, false, -1));
	*cached = (CachedSet){context, key, set_from_datum(value), NOT_COUNTED};
	MemoryContextSwitchTo(caller);

	make_room(MemoryContextMemAllocated(context, true));
	sethash_insert_hash(cache->table, key, hash, &found)->cached = cached;
	Assert(!found);
	cache->size += MemoryContextMemAllocated(context, true);
	MemoryContextSetParent(context, TopTransactionContext);
	return cached;
}

/* The other forms of a datum are in memory already, and not compressed. */
static inline bool
is_stored(Datum value)
{
	return VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(value)) ||
		   VARATT_IS_COMPRESSED(DatumGetPointer(value));
}

static CachedSet *
find_set(Datum value)
{
	SetKey key = {.stored = (struct varlena *) DatumGetPointer(value)};

	if (VARATT_IS_EXTERNAL(key.stored))
	{
		key.xmin = MyProc->xmin;
		key.command = GetCurrentCommandId(false);
	}
	if (cache == NULL)
		create_cache();
	if (cache->latest == NULL || !same_key(cache->latest->key, key))
	{
		uint32 hash = hash_key(key);
		SetEntry *entry = sethash_lookup_hash(cache->table, key, hash);

		cache->latest = entry ? entry->cached : load_set(key, hash);
	}
	return cache->latest;
}

const SessionSet *
cached_set(Datum value)
{
	return is_stored(value) ? find_set(value)->set : set_from_datum(value);
}

/* Free what cached_set() returned for a value, if that was a private copy. */
void
cached_set_release(const SessionSet *set, Datum value)
{
	if (!is_stored(value) && PointerGetDatum(set) != value)
		pfree(unconstify(SessionSet *, set));
}

/* For a caller that keeps the set, which then lasts as a detoasted value would. */
SessionSet *
cached_set_copy(Datum value)
{
	if (is_stored(value))
		value = datumCopy(PointerGetDatum(find_set(value)->set), false, -1);
	return set_from_datum(value);
}

/* The number of events in a set.  For a stored one they are added up only once. */
int64
cached_set_events(Datum value)
{
	CachedSet *cached;

	if (!is_stored(value))
		return set_events(set_from_datum(value));
	cached = find_set(value);
	if (cached->events == NOT_COUNTED)
		cached->events = set_events(cached->set);
	return cached->events;
}
