/*
 * column.c
 *	  Filling the columns of a batch.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/expandeddatum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "core/column.h"

const bool no_rows[BATCH_ROWS];
const uint8 leading_ones[2 * VALUE_PADDING] = {[0 ... VALUE_PADDING - 1] = 0xff};

/* What a by-reference NULL points to. */
static const uint64 nothing[PADDED_WORDS];

/* Set up a column whose arrays will be somebody else's. */
void
column_describe(Column *column, Oid type)
{
	*column = (Column){0};
	get_typlenbyval(type, &column->length, &column->by_value);
	column->packable = column->length == -1 && get_typstorage(type) != TYPSTORAGE_PLAIN;
}

void
column_allocate(Column *column, Oid type)
{
	column_describe(column, type);
	column->values = palloc(sizeof(Datum) * BATCH_ROWS);
	column->isnull = palloc(sizeof(bool) * BATCH_ROWS);
}

/* Forget the last batch's copies.  The first call must be in a lasting context. */
void
copies_reset(Copies *copies)
{
	if (copies->context == NULL)
		copies->context = AllocSetContextCreate(CurrentMemoryContext, "session copies",
												ALLOCSET_SMALL_SIZES);
	MemoryContextReset(copies->context);
	copies->bytes = 0;
}

static inline char *
make_room(Copies *copies, Size size)
{
	Size start = copies->bytes;

	copies->bytes += MAXALIGN(size);
	if (unlikely(copies->bytes > COPIES_BYTES))
		return MemoryContextAllocHuge(copies->context, size + VALUE_PADDING);
	if (unlikely(copies->block == NULL))
		copies->block = MemoryContextAlloc(MemoryContextGetParent(copies->context),
										   COPIES_BYTES + VALUE_PADDING);
	return copies->block + start;
}

/* Copy a varlena, with a short header if it can have one, as a heap tuple would. */
static Pointer
copy_varlena(Column *column, Pointer value, Copies *copies)
{
	Size size;
	Pointer copy;

	if (unlikely(VARATT_IS_EXTERNAL_EXPANDED(value)))
	{
		ExpandedObjectHeader *object = DatumGetEOHP(PointerGetDatum(value));

		size = EOH_get_flat_size(object);
		EOH_flatten_into(object, copy = make_room(copies, size), size);
	}
	else if (column->packable && VARATT_CAN_MAKE_SHORT(value))
	{
		size = VARATT_CONVERTED_SHORT_SIZE(value);
		copy = make_room(copies, size);
		SET_VARSIZE_SHORT(copy, size);
		memcpy(VARDATA_SHORT(copy), VARDATA(value), size - VARHDRSZ_SHORT);
	}
	else
	{
		size = VARSIZE_ANY(value);
		copy = memcpy(make_room(copies, size), value, size);
	}
	column->size_bits |= is_short_varlena(copy) ? size - 1 : LONG_VALUES;
	return copy;
}

/* Set a row of a column to a copy of a value that came from the executor. */
void
column_store(Column *column, int row, NullableDatum value, Copies *copies)
{
	Pointer pointer = DatumGetPointer(value.value);

	column->isnull[row] = value.isnull;
	column->has_nulls |= value.isnull;
	if (column->by_value)
	{
		/* The unused bits of a Datum depend on the function that made it. */
		int unused = BITS_PER_BYTE * (sizeof(Datum) - column->length);

		column->values[row] = (int64) (value.value << unused) >> unused;
	}
	else if (value.isnull)
		column->values[row] = PointerGetDatum(nothing);
	else if (column->length == -1)
		column->values[row] = PointerGetDatum(copy_varlena(column, pointer, copies));
	else
	{
		Size size = att_addlength_pointer(0, column->length, pointer);

		column->values[row] =
			PointerGetDatum(memcpy(make_room(copies, size), pointer, size));
	}
}

/* Keep some rows, which are in ascending order.  The two may be the same column. */
void
column_select(Column *to, const Column *from, const uint16 *rows, int count)
{
	Datum *values = to->values;
	const Datum *source = from->values;

	for (int i = 0; i < count; i++)
		values[i] = source[rows[i]];
	if (from->has_nulls)
		for (int i = 0; i < count; i++)
			to->isnull[i] = from->isnull[rows[i]];
	to->has_nulls = from->has_nulls;
	to->size_bits = from->size_bits;
}

/* The numbers of the bits that are set in each of 0 to 15. */
static const uint16 set_bits[16][4] = {
	{0}, {0},	 {1},	 {0, 1},	{2},	{0, 2},	   {1, 2},	  {0, 1, 2},
	{3}, {0, 3}, {1, 3}, {0, 1, 3}, {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3}};

/* 1 or 0, from an array of exclusions or else of boolean Datums. */
static pg_attribute_always_inline Size
is_chosen(const void *flags, bool exclusions, int row)
{
	return exclusions ? 1 - (Size) ((const bool *) flags)[row]
					  : ((const Datum *) flags)[row] & 1;
}

/* Four rows are listed at once, as a word, of which later ones overwrite what is unused. */
static pg_attribute_always_inline int
list_chosen(const void *flags, bool exclusions, int count, uint16 *rows)
{
	const uint64 in_each = UINT64CONST(0x0001000100010001);
	Size listed = 0;
	int row = 0;

	for (; row + 4 <= count; row += 4)
	{
		Size bits = 0;
		uint64 numbers;

		for (int i = 0; i < 4; i++)
			bits += is_chosen(flags, exclusions, row + i) << i;
		numbers = load_word(set_bits[bits], 0) + row * in_each;
		memcpy(rows + listed, &numbers, sizeof(numbers));
		listed += pg_number_of_ones[bits];
	}
	for (; row < count; row++)
	{
		rows[listed] = row;
		listed += is_chosen(flags, exclusions, row);
	}
	return listed;
}

/* List the rows that are not excluded, and return their number. */
int
select_rows(const bool *excluded, int count, uint16 *rows)
{
	return list_chosen(excluded, true, count, rows);
}

/* Likewise for those whose value is true. */
int
select_true(const Datum *values, int count, uint16 *rows)
{
	return list_chosen(values, false, count, rows);
}

/* Are two values of an expression equal exactly if, detoasted, they are the same bytes? */
bool
equality_is_bytewise(const Node *expression, Oid eqop)
{
	int32 typmod = exprTypmod(expression);
	Oid type = getBaseTypeAndTypmod(exprType(expression), &typmod);
	Oid collation = exprCollation(expression);

	if (eqop != lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr)
		return false;
	switch (type)
	{
		case BOOLOID:
		case BYTEAOID:
		case DATEOID:
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case OIDOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
		case UUIDOID:
			return true;
		case BPCHAROID:
		case TEXTOID:
		case VARCHAROID:
			/* Trailing blanks do not count in char, but char(n) has a fixed number. */
			return (type != BPCHAROID || typmod >= 0) && OidIsValid(collation) &&
				   get_collation_isdeterministic(collation);
		default:
			return type_is_enum(type);
	}
}
