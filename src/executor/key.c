/*
 * key.c
 *	  Turning the key columns of a row into words, and back.
 *
 * Each column takes a number of words that its first word decides, so no key is
 * the beginning of another.  A NULL is written as zeros and marked in a final
 * word, which keeps it apart from every value.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "executor/record.h"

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
	layout->key_capacity = BATCH_ROWS;
	layout->key_words = palloc(sizeof(uint64) * layout->key_capacity);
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

static inline uint64 *
room_for(RecordLayout *layout, Size used, Size words)
{
	if (unlikely(used + words > layout->key_capacity))
	{
		layout->key_capacity = Max(used + words, 2 * layout->key_capacity);
		layout->key_words =
			repalloc_huge(layout->key_words, sizeof(uint64) * layout->key_capacity);
	}
	return layout->key_words + used;
}

/* Append bytes, after "skip" bytes that the caller fills in; returns the words. */
static inline Size
put_bytes(RecordLayout *layout, Size used, Size skip, const void *bytes, Size size)
{
	Size words = WORDS_FOR_BYTES(skip + size);
	uint64 *out = room_for(layout, used, words);

	out[words - 1] = 0;
	memcpy((char *) out + skip, bytes, size);
	return words;
}

/* Append a varlena with the one header that its length and type call for. */
static Size
put_varlena(RecordLayout *layout, Size used, const Column *column, Datum datum)
{
	struct varlena *value = PG_DETOAST_DATUM_PACKED(datum);
	Size size = VARSIZE_ANY_EXHDR(value);
	bool is_short = column->packable && size + VARHDRSZ_SHORT <= VARATT_SHORT_MAX;
	Size words = put_bytes(layout, used, is_short ? VARHDRSZ_SHORT : VARHDRSZ,
						   VARDATA_ANY(value), size);

	if (is_short)
		SET_VARSIZE_SHORT(layout->key_words + used, size + VARHDRSZ_SHORT);
	else
		SET_VARSIZE(layout->key_words + used, size + VARHDRSZ);
	if (PointerGetDatum(value) != datum)
		pfree(value);
	return words;
}

static inline Size
put_value(RecordLayout *layout, Size used, const Column *column, Datum value)
{
	Pointer pointer = DatumGetPointer(value);

	if (column->by_value)
	{
		/* The unused bits of a Datum depend on where it came from. */
		int unused = BITS_PER_BYTE * (sizeof(Datum) - column->length);

		*room_for(layout, used, 1) = (int64) (value << unused) >> unused;
		return 1;
	}
	if (column->length != -1)
		return put_bytes(layout, used, 0, pointer,
						 att_addlength_pointer(0, column->length, pointer));
	if (likely(VARATT_IS_SHORT(pointer) && !VARATT_IS_EXTERNAL(pointer) &&
			   column->packable))
		return put_bytes(layout, used, 0, pointer, VARSIZE_SHORT(pointer));
	return put_varlena(layout, used, column, value);
}

static inline Size
put_key(RecordLayout *layout, Size used, int row)
{
	Size length = 0;
	uint64 nulls = 0;

	for (int i = 0; i < layout->nkeys; i++)
	{
		const Column *column = layout->keys[i].column;

		if (unlikely(column->isnull[row]))
		{
			Size words = WORDS_FOR_BYTES(Max(column->length, 1));

			memset(room_for(layout, used + length, words), 0, sizeof(uint64) * words);
			length += words;
			nulls |= UINT64CONST(1) << i;
		}
		else
			length += put_value(layout, used + length, column, column->values[row]);
	}
	if (unlikely(nulls != 0))
		*room_for(layout, used + length++, 1) = nulls;
	return length;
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

/* Make the keys of a batch.  They are valid as long as its values are. */
void
keys_encode(RecordLayout *layout, Batch *batch, int rows, Key *keys)
{
	const Column *only = layout->nkeys == 1 ? layout->keys[0].column : NULL;
	MemoryContext caller;
	Size used = 0;

	/* A bigint is its own key. */
	if (only && layout->bytewise && only->by_value && only->length == sizeof(uint64) &&
		!only->has_nulls)
	{
		const uint64 *words = (const uint64 *) only->values;

		for (int row = 0; row < rows; row++)
			keys[row] = (Key){&words[row], 1, key_hash(&words[row], 1)};
		return;
	}

	caller = MemoryContextSwitchTo(batch->context);
	for (int row = 0; row < rows; row++)
		used += keys[row].length = put_key(layout, used, row);

	used = 0;
	for (int row = 0; row < rows; row++)
	{
		Key *key = &keys[row];

		key->words = layout->key_words + used;
		key->hash = layout->bytewise ? key_hash(key->words, key->length)
									 : hash_by_operators(layout, row);
		used += key->length;
	}
	MemoryContextSwitchTo(caller);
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
