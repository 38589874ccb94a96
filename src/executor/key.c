/*
 * key.c
 *	  Turning the key columns of a row into words, and back.
 *
 * Each column takes a number of words that its first word decides, so no key is
 * the beginning of another.  A NULL is written as zeros and marked in a final
 * word, which keeps it apart from every value.
 */
#include "postgres.h"

#include "port/pg_bswap.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "executor/record.h"

#define BLOCK_WORDS 1024

/* Converts between a word in memory and one whose first byte is the lowest. */
#ifdef WORDS_BIGENDIAN
#define little_endian(word) pg_bswap64(word)
#else
#define little_endian(word) (word)
#endif

void
layout_set_keys(RecordLayout *layout, const SessionPlan *plan, Batch *batch)
{
	layout->nkeys = plan->nkeys;
	layout->keys = palloc(sizeof(KeyColumn) * plan->nkeys);
	layout->bytewise = true;
	for (int i = 0; i < plan->nkeys; i++)
	{
		layout->keys[i].column = &batch->columns[plan->keys[i].column];
		layout->keys[i].collation = plan->keys[i].collation;
		layout->bytewise &= plan->keys[i].bytewise;
	}
	layout->key_block = palloc(sizeof(uint64) * BLOCK_WORDS);
	if (layout->bytewise)
		return;

	layout->compare_context = AllocSetContextCreate(
		CurrentMemoryContext, "session keys", ALLOCSET_DEFAULT_SIZES);
	for (int i = 0; i < plan->nkeys; i++)
	{
		Oid left;
		Oid right;

		if (!get_op_hash_functions(plan->keys[i].eqop, &left, &right))
			elog(ERROR, "no hash function for operator %u", plan->keys[i].eqop);
		fmgr_info(left, &layout->keys[i].hash);
		fmgr_info(get_opcode(plan->keys[i].eqop), &layout->keys[i].equal);
	}
}

/* Writes one key after another, and hashes each on the way. */
typedef struct KeyWriter
{
	uint64 *start; /* of the current key */
	uint64 *next;
	uint64 *end;
	uint64 hash;
} KeyWriter;

/* Move the current key to a new block.  Earlier keys stay where they are. */
static pg_noinline KeyWriter
new_block(KeyWriter writer, Size words)
{
	Size done = writer.next - writer.start;
	Size length = Max(done + words, BLOCK_WORDS);
	uint64 *block = palloc_extended(sizeof(uint64) * length, MCXT_ALLOC_HUGE);

	memcpy(block, writer.start, sizeof(uint64) * done);
	return (KeyWriter){block, block + done, block + length, writer.hash};
}

static inline void
make_room(KeyWriter *writer, Size words)
{
	if (unlikely(words > (Size) (writer->end - writer->next)))
		*writer = new_block(*writer, words);
}

static inline void
put_word(KeyWriter *writer, uint64 word)
{
	*writer->next++ = word;
	writer->hash = key_hash_step(writer->hash, word);
}

/* The last 1 to 7 of "size" bytes as a word, without reading past them. */
static inline uint64
last_bytes(const char *bytes, Size size)
{
	Size count = size % sizeof(uint64);
	uint64 word = 0;

	if (size > sizeof(uint64))
	{
		memcpy(&word, bytes + size - sizeof(uint64), sizeof(uint64));
		word = little_endian(word) >> BITS_PER_BYTE * (sizeof(uint64) - count);
	}
	else
		while (count-- > 0)
			word = word << BITS_PER_BYTE | (uint8) bytes[count];
	return little_endian(word);
}

static pg_attribute_always_inline void
put_bytes(KeyWriter *writer, const char *bytes, Size size)
{
	make_room(writer, WORDS_FOR_BYTES(size));
	for (Size i = 0; i + sizeof(uint64) <= size; i += sizeof(uint64))
	{
		uint64 word;

		memcpy(&word, bytes + i, sizeof(uint64));
		put_word(writer, word);
	}
	if (size % sizeof(uint64) != 0)
		put_word(writer, last_bytes(bytes, size));
}

/* Detoast a varlena, and give it the one header that its length and type call for. */
static pg_noinline Pointer
canonical_varlena(const Column *column, Datum datum)
{
	struct varlena *value = PG_DETOAST_DATUM(datum);
	Pointer packed;

	if (!column->packable || !VARATT_CAN_MAKE_SHORT(value))
		return (Pointer) value;
	packed = palloc(VARATT_CONVERTED_SHORT_SIZE(value));
	SET_VARSIZE_SHORT(packed, VARATT_CONVERTED_SHORT_SIZE(value));
	memcpy(VARDATA_SHORT(packed), VARDATA(value), VARSIZE(value) - VARHDRSZ);
	return packed;
}

static pg_attribute_always_inline void
put_value(KeyWriter *writer, const Column *column, Datum value)
{
	Pointer pointer = DatumGetPointer(value);

	if (column->by_value)
	{
		make_room(writer, 1);
		put_word(writer, value);
	}
	else if (column->length == -1 && column->packable && VARATT_IS_SHORT(pointer) &&
			 !VARATT_IS_EXTERNAL(pointer))
		put_bytes(writer, pointer, VARSIZE_SHORT(pointer));
	else
	{
		if (column->length == -1)
			pointer = canonical_varlena(column, value);
		put_bytes(writer, pointer, att_addlength_pointer(0, column->length, pointer));
	}
}

static pg_attribute_always_inline Key
put_key(KeyWriter *writer, const KeyColumn *columns, int ncolumns, int row)
{
	uint64 nulls = 0;

	writer->start = writer->next;
	writer->hash = 0;
	for (int i = 0; i < ncolumns; i++)
	{
		const Column *column = columns[i].column;

		if (likely(!column->isnull[row]))
		{
			put_value(writer, column, column->values[row]);
			continue;
		}
		for (int bytes = 0; bytes < Max(column->length, 1); bytes += sizeof(uint64))
		{
			make_room(writer, 1);
			put_word(writer, 0);
		}
		nulls |= UINT64CONST(1) << i;
	}
	if (unlikely(nulls != 0))
	{
		make_room(writer, 1);
		put_word(writer, nulls);
	}
	return (Key){writer->start, writer->next - writer->start,
				 key_hash_finish(writer->hash)};
}

/* Hash a row's key with the functions that go with its equality operators. */
static uint32
hash_by_operators(RecordLayout *layout, int row)
{
	uint64 state = 0;

	for (int i = 0; i < layout->nkeys; i++)
	{
		KeyColumn *key = &layout->keys[i];
		Datum hash = key->column->isnull[row]
						 ? 0
						 : FunctionCall1Coll(&key->hash, key->collation,
											 key->column->values[row]);

		state = key_hash_step(state, DatumGetUInt32(hash));
	}
	return key_hash_finish(state);
}

/*
 * Make the keys of a batch, which are valid as long as its values are.  Returns
 * true if each is known to be a single word.
 */
bool
keys_encode(RecordLayout *layout, Batch *batch, int rows, Key *keys)
{
	bool single = layout->nkeys == 1;
	const Column *only = single ? layout->keys[0].column : NULL;
	MemoryContext caller;
	KeyWriter writer = {layout->key_block, layout->key_block,
						layout->key_block + BLOCK_WORDS, 0};

	/* An integer is its own key. */
	if (single && layout->bytewise && only->by_value && !only->has_nulls)
	{
		const uint64 *words = (const uint64 *) only->values;

		for (int row = 0; row < rows; row++)
			keys[row] = (Key){&words[row], 1, key_hash(&words[row], 1)};
		return true;
	}

	caller = MemoryContextSwitchTo(batch->context);
	if (single)
		for (int row = 0; row < rows; row++)
			keys[row] = put_key(&writer, layout->keys, 1, row);
	else
		for (int row = 0; row < rows; row++)
			keys[row] = put_key(&writer, layout->keys, layout->nkeys, row);

	if (!layout->bytewise)
		for (int row = 0; row < rows; row++)
			keys[row].hash = hash_by_operators(layout, row);
	MemoryContextSwitchTo(caller);
	return false;
}

/* The by-reference columns point into the key's words. */
void
key_decode(const RecordLayout *layout, Key key, NullableDatum *columns)
{
	const uint64 *word = key.words;

	for (int i = 0; i < layout->nkeys; i++)
	{
		const Column *column = layout->keys[i].column;

		columns[i].value = column->by_value ? *word : PointerGetDatum(word);
		columns[i].isnull = false;
		if (column->length < 0 && *word == 0)
			word++;
		else
			word += WORDS_FOR_BYTES(
				att_addlength_pointer(0, column->length, (const char *) word));
	}
	if (word < key.words + key.length)
		for (int i = 0; i < layout->nkeys; i++)
			columns[i].isnull = (*word >> i) & 1;
}

/* Are two keys equal, as GROUP BY sees it?  This is a KeysMatch. */
bool
keys_match(Key a, Key b, void *arg)
{
	RecordLayout *layout = arg;
	NullableDatum x[MAX_HASHED_KEYS];
	NullableDatum y[MAX_HASHED_KEYS];
	MemoryContext caller;
	bool equal = true;

	if (layout->bytewise)
		return keys_identical(a, b);

	key_decode(layout, a, x);
	key_decode(layout, b, y);
	caller = MemoryContextSwitchTo(layout->compare_context);
	for (int i = 0; equal && i < layout->nkeys; i++)
	{
		KeyColumn *key = &layout->keys[i];

		if (x[i].isnull || y[i].isnull)
			equal = x[i].isnull == y[i].isnull;
		else
			equal = DatumGetBool(
				FunctionCall2Coll(&key->equal, key->collation, x[i].value, y[i].value));
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(layout->compare_context);
	return equal;
}
