/*
 * record.c
 *	  From columns to rows and back; record.h gives the layout.
 */
#include "postgres.h"

#include "partition/record.h"

static inline bool
has_long_values(const Column *column)
{
	return !column->by_value &&
		   (column->length != -1 || column->size_bits >= sizeof(uint64));
}

/* The bytes that a value takes after the row's fixed part. */
static inline Size
long_value_bytes(const Column *column, int row)
{
	Pointer value = DatumGetPointer(column->values[row]);

	if (column_nulls(column)[row] ||
		(column->length == -1 && is_varlena_in_word(value)))
		return 0;
	return att_addlength_pointer(0, column->length, value);
}

/* Find the length of each row of the current batch.  "extend" forces that form. */
void
rows_measure(const RecordLayout *layout, int rows, bool extend, PackedRows *packed)
{
	Size *lengths = packed->lengths;

	packed->uniform = true;
	for (int i = 0; i < layout->nwords; i++)
	{
		extend |= layout->columns[i]->has_nulls;
		packed->uniform &= !has_long_values(layout->columns[i]);
	}
	packed->extended = extend || !packed->uniform;
	packed->shortest = packed->longest = shortest_row(layout, packed->extended);
	packed->words = packed->shortest * rows;
	if (packed->uniform)
		return;

	for (int row = 0; row < rows; row++)
		lengths[row] = packed->shortest;
	for (int i = 0; i < layout->nwords; i++)
	{
		const Column *column = layout->columns[i];

		for (int row = 0; has_long_values(column) && row < rows; row++)
			lengths[row] += WORDS_FOR_BYTES(long_value_bytes(column, row));
	}
	for (int row = 0; row < rows; row++)
	{
		packed->words += lengths[row] - packed->shortest;
		packed->longest = Max(packed->longest, lengths[row]);
	}
}

/* A row's length serves as the place of its next long value, until all are there. */
static void
pack_long_values(const RecordLayout *layout, int word, int rows, uint64 *const *places)
{
	const Column *column = layout->columns[word];

	for (int row = 0; row < rows; row++)
	{
		uint64 *start = places[row];
		uint32 *length = (uint32 *) &start[layout->nwords];
		Pointer value = DatumGetPointer(column->values[row]);
		Size size = long_value_bytes(column, row);

		if (size == 0)
		{
			start[word] = load_word(value, 0);
			continue;
		}
		start[word] = sizeof(uint64) * *length;
		start[*length + WORDS_FOR_BYTES(size) - 1] = 0;
		memcpy(&start[*length], value, size);
		*length += WORDS_FOR_BYTES(size);
	}
}

static void
pack_nulls(const RecordLayout *layout, int word, int rows, uint64 *const *places)
{
	const Size byte =
		sizeof(uint64) * layout->nwords + sizeof(uint32) + word / BITS_PER_BYTE;
	const uint64 instead = word == TIME_WORD ? NO_TIME : 0;
	const bool *isnull = layout->columns[word]->isnull;

	for (int row = 0; row < rows; row++)
	{
		uint64 *start = places[row];
		uint64 replace = -(uint64) isnull[row];

		start[word] = (start[word] & ~replace) | (instead & replace);
		((uint8 *) start)[byte] |= isnull[row] << word % BITS_PER_BYTE;
	}
}

/* Write the rows that rows_measure() has measured, each to its place. */
void
rows_pack(const RecordLayout *layout, int rows, const PackedRows *packed)
{
	uint64 *const *places = packed->places;

	for (Size i = layout->nwords; i < packed->shortest; i++)
	{
		uint32 halves[2] = {i == (Size) layout->nwords ? packed->shortest : 0, 0};
		uint64 word = load_word(halves, 0);

		for (int row = 0; row < rows; row++)
			places[row][i] = word;
	}

	for (int i = 0; i < layout->nwords; i++)
	{
		const Column *column = layout->columns[i];
		const Datum *values = column->values;

		read_ahead();
		if (column->by_value)
			for (int row = 0; row < rows; row++)
				places[row][i] = values[row];
		else if (!has_long_values(column))
			for (int row = 0; row < rows; row++)
				places[row][i] = load_word(DatumGetPointer(values[row]), 0);
		else
			pack_long_values(layout, i, rows, places);
		if (column->has_nulls)
			pack_nulls(layout, i, rows, places);
	}
}

/*
 * Fill a column with one word of some rows.  "tags" says whether any may be extended.
 * The column's size_bits are not kept up.
 */
void
items_gather(const RecordLayout *layout, const TimedItem *items, int count, uint32 tags,
			 int word, Column *column)
{
	const RecordLayout local = *layout; /* the loops' stores cannot change this */
	Datum *values = column->values;
	bool *isnull = column->isnull;
	bool by_value = layout->columns[word]->by_value;
	bool has_nulls = false;

	if (by_value)
		for (int i = 0; i < count; i++)
			values[i] = item_words(&items[i])[word];
	else if (!(tags & RECORD_EXTENDED))
		for (int i = 0; i < count; i++)
			values[i] = PointerGetDatum(&item_words(&items[i])[word]);
	else
		for (int i = 0; i < count; i++)
			values[i] = row_reference(item_words(&items[i]), word);

	for (int i = 0; (tags & RECORD_EXTENDED) && i < count; i++)
		has_nulls |= isnull[i] =
			item_tags(&items[i]) && row_is_null(&local, item_words(&items[i]), word);
	column->has_nulls = has_nulls;
}
