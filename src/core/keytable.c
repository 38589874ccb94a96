/*
 * keytable.c
 *	  The table of keys: numbers distinct keys 0, 1, 2 ... as they are first seen.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "compat.h"
#include "core/keytable.h"
#include "core/memory.h"

#define FIRST_SIZE 128

struct TextKeys
{
	KeyTable *table;
	MemoryContext context;
	const text **texts; /* by number */
	uint32 capacity;
	uint64 *probe; /* room to pad the key being looked up */
	Size probe_length;
};

static inline bool
keys_equal(const KeyTable *table, Key a, Key b)
{
	return keys_identical(a, b) || (table->match && table->match(a, b, table->arg));
}

#define SH_PREFIX keyhash
#define SH_ELEMENT_TYPE KeyEntry
#define SH_KEY_TYPE Key
#define SH_KEY key
#define SH_HASH_KEY(tb, k) ((k).hash)
#define SH_EQUAL(tb, a, b) keys_equal((tb)->private_data, a, b)
#define SH_STORE_HASH
#define SH_GET_HASH(tb, entry) ((entry)->key.hash)
#define SH_SCOPE extern
#define SH_USE_NONDEFAULT_ALLOCATOR
#define SH_DEFINE
#include "lib/simplehash.h"

void *
keyhash_allocate(keyhash_hash *hash, Size size)
{
	return memset(allocate_block(hash->ctx, size), 0, size);
}

void
keyhash_free(keyhash_hash *hash, void *entries)
{
	pfree(entries);
}

KeyTable *
keytable_create(MemoryContext context, KeysMatch match, void *arg)
{
	KeyTable *table = MemoryContextAlloc(context, sizeof(KeyTable));

	table->hash = keyhash_create(context, FIRST_SIZE, table);
	table->match = match;
	table->arg = arg;
	return table;
}

static inline KeyEntry *
enter_key(KeyTable *table, Key key, bool *found)
{
	KeyEntry *entry = keyhash_insert_hash(table->hash, key, key.hash, found);

	if (!*found)
		entry->number = table->hash->members - 1;
	return entry;
}

uint32
keytable_enter(KeyTable *table, Key key)
{
	bool found;

	return enter_key(table, key, &found)->number;
}

uint32
keytable_count(const KeyTable *table)
{
	return table->hash->members;
}

/* Empty the table, and size it for as many keys again to be found quickly. */
void
keytable_reset(KeyTable *table)
{
	uint64 size = table->hash->size;
	bool crowded = table->hash->members > size / (size <= 2 * FIRST_SIZE ? 8 : 2);

	keyhash_reset(table->hash);
	if (crowded)
		keyhash_grow(table->hash, 2 * size);
}

TextKeys *
textkeys_create(MemoryContext context)
{
	TextKeys *keys = MemoryContextAlloc(context, sizeof(TextKeys));

	keys->table = keytable_create(context, NULL, NULL);
	keys->context = context;
	keys->capacity = keys->probe_length = FIRST_SIZE;
	keys->texts = MemoryContextAlloc(context, FIRST_SIZE * sizeof(text *));
	keys->probe = MemoryContextAlloc(context, FIRST_SIZE * sizeof(uint64));
	return keys;
}

/*
 * The number of a text, or of NULL if "bytes" is NULL.  The words of a key are
 * the text with its header, and there are none for NULL.
 */
uint32
textkeys_number(TextKeys *keys, const char *bytes, int length)
{
	Key key = {.length = bytes ? WORDS_FOR_BYTES((Size) VARHDRSZ + length) : 0};
	Size size = key.length * sizeof(uint64);
	KeyEntry *entry;
	bool found;

	if (key.length > keys->probe_length)
	{
		keys->probe = repalloc_huge(keys->probe, size);
		keys->probe_length = key.length;
	}
	if (bytes)
	{
		keys->probe[key.length - 1] = 0;
		SET_VARSIZE(keys->probe, VARHDRSZ + length);
		memcpy((char *) keys->probe + VARHDRSZ, bytes, length);
	}
	key.words = keys->probe;
	key.hash = key_hash(key.words, key.length);

	entry = enter_key(keys->table, key, &found);
	if (found)
		return entry->number;

	entry->key.words =
		bytes ? memcpy(MemoryContextAllocHuge(keys->context, size), key.words, size)
			  : NULL;
	if (entry->number == keys->capacity)
	{
		keys->texts = repalloc_huge(keys->texts, 2 * sizeof(text *) * keys->capacity);
		keys->capacity *= 2;
	}
	keys->texts[entry->number] = (const text *) entry->key.words;
	return entry->number;
}

uint32
textkeys_number_datum(TextKeys *keys, NullableDatum key)
{
	text *value;

	if (key.isnull)
		return textkeys_number(keys, NULL, 0);
	value = DatumGetTextPP(key.value);
	return textkeys_number(keys, VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value));
}

uint32
textkeys_count(const TextKeys *keys)
{
	return keytable_count(keys->table);
}

/* The text that has this number, or NULL for the NULL key. */
const text *
textkeys_text(const TextKeys *keys, uint32 number)
{
	return keys->texts[number];
}
