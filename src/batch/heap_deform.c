/*
 * heap_deform.c
 *	  Taking the tuples of a heap page apart, an attribute at a time.
 *
 * The server walks along one tuple, deciding anew at each attribute what kind it is,
 * and each offset has to wait for the one before.  Here one tight loop takes the same
 * attribute from every tuple, so the rows are independent and the processor overlaps
 * them.  NULLs are handled without branches, since they cannot be predicted.  Loops
 * may thus read a little past a tuple's end, which heap.c makes safe.
 */
#include "postgres.h"

#include "access/tupmacs.h"
#include "nodes/bitmapset.h"
#include "port/pg_bswap.h"

#include "batch/heap_deform.h"

#define WORD_BITS 64
#define NO_STEP ((Step){1, 0})

static uint8
alignment_in_bytes(char alignment)
{
	return att_align_nominal(1, alignment);
}

/* "wanted" has attribute numbers less one, which also index "columns". */
void
deform_init(Deformer *deformer, TupleDesc descriptor, Column *columns,
			const Bitmapset *wanted)
{
	Copies copies = {0};

	deformer->columns = columns;
	deformer->nattributes = bms_is_empty(wanted) ? 0 : bms_prev_member(wanted, -1) + 1;
	deformer->attributes = palloc(sizeof(Attribute) * deformer->nattributes);
	for (int i = 0; i < deformer->nattributes; i++)
	{
		Form_pg_attribute form = TupleDescAttr(descriptor, i);
		Attribute *attribute = &deformer->attributes[i];
		NullableDatum missing;

		*attribute = (Attribute){form->attlen, alignment_in_bytes(form->attalign),
								 bms_is_member(i, wanted), NULL};
		if (!attribute->wanted)
			continue;
		column_allocate(&columns[i], form->atttypid);
		missing.value = getmissingattr(descriptor, i + 1, &missing.isnull);
		if (missing.isnull)
			continue;
		if (copies.context == NULL)
			copies_reset(&copies);
		attribute->missing = palloc(sizeof(Column));
		column_allocate(attribute->missing, form->atttypid);
		column_store(attribute->missing, 0, missing, &copies);
	}
}

/* The word of a tuple's header that has its number of attributes, flags and length. */
#define SHAPE_WORD (offsetof(HeapTupleHeaderData, t_hoff) / sizeof(uint64))

StaticAssertDecl(offsetof(HeapTupleHeaderData, t_infomask2) / sizeof(uint64) ==
					 SHAPE_WORD,
				 "a tuple's shape must be in one word");

typedef union Header
{
	HeapTupleHeaderData tuple;
	uint64 words[SHAPE_WORD + 1];
} Header;

/*
 * The OR and the AND of the tuples' headers tell whether they are alike.  The AND of
 * their numbers of attributes may be less than the least, which only costs time.
 */
void
deform_begin(Deformer *deformer)
{
	const int rows = deformer->rows;
	Header any = {.words[SHAPE_WORD] = 0};
	Header all = {.words[SHAPE_WORD] = PG_UINT64_MAX};

	for (int row = 0; row < rows; row++)
	{
		const char *tuple = (const char *) deformer->tuples[row];
		uint64 shape = load_word(tuple, SHAPE_WORD);

		any.words[SHAPE_WORD] |= shape;
		all.words[SHAPE_WORD] &= shape;
		deformer->cursors[row] = tuple;
	}
	deformer->step = (Step){MAXIMUM_ALIGNOF, all.tuple.t_hoff};
	if (any.tuple.t_hoff != all.tuple.t_hoff)
	{
		for (int row = 0; row < rows; row++)
			deformer->cursors[row] += deformer->tuples[row]->t_hoff;
		deformer->step.after = 0;
	}
	read_ahead();
	deformer->lacking =
		(int) HeapTupleHeaderGetNatts(&all.tuple) < deformer->nattributes;
	deformer->irregular =
		deformer->lacking || (any.tuple.t_infomask & HEAP_HASNULL) != 0;
	deformer->in_all = PG_UINT64_MAX;
	deformer->next = 0;
}

/*
 * Find which of the 64 attributes from "next" on each tuple has.  It is "simple" if they
 * are the first 64, and no tuple ends before the last that is wanted.
 */
static pg_attribute_always_inline void
read_null_bitmaps(Deformer *deformer, bool simple)
{
	int first = simple ? 0 : deformer->next;
	int rows = deformer->rows;
	uint64 in_all = PG_UINT64_MAX;

	for (int row = 0; row < rows; row++)
	{
		HeapTupleHeader tuple = deformer->tuples[row];
		int count =
			simple ? WORD_BITS : Max((int) HeapTupleHeaderGetNatts(tuple) - first, 0);
		uint64 all = count >= WORD_BITS ? PG_UINT64_MAX : (UINT64CONST(1) << count) - 1;
		uint64 no_bitmap = (uint64) (tuple->t_infomask & HEAP_HASNULL) - 1;
		uint64 bitmap =
			load_word(tuple->t_bits, first / WORD_BITS & ~no_bitmap & -(count > 0));

		StaticAssertStmt(HEAP_HASNULL == 1, "no_bitmap must be all ones or zero");
#ifdef WORDS_BIGENDIAN
		bitmap = pg_bswap64(bitmap);
#endif
		deformer->present[row] = (bitmap | no_bitmap) & all;
		in_all &= deformer->present[row];
	}
	deformer->in_all = in_all;
}

static inline const char *
align_pointer(const char *pointer, uintptr_t alignment)
{
	return (const char *) TYPEALIGN(alignment, pointer);
}

static inline const char *
take_step(Step step, const char *cursor)
{
	return align_pointer(cursor, step.alignment) + step.after;
}

/* Make the pending step end at a multiple of "alignment", and return it. */
static Step
pad_step(Deformer *deformer, uintptr_t alignment)
{
	Step step = deformer->step;
	const int rows = deformer->rows;

	if (alignment <= step.alignment)
		return deformer->step =
				   (Step){step.alignment, TYPEALIGN(alignment, step.after)};

	/* The padding now differs from row to row, so catch up first. */
	for (int row = 0; step.after > 0 && row < rows; row++)
		deformer->cursors[row] = take_step(step, deformer->cursors[row]);
	return deformer->step = (Step){alignment, 0};
}

/* A length of zero stands for a by-reference type. */
static pg_attribute_always_inline Datum
fetch_fixed(const char *pointer, int length)
{
	return length == 0 ? PointerGetDatum(pointer) : fetch_att(pointer, true, length);
}

/*
 * The loop for a fixed-width attribute, inlined so that its last arguments can be
 * constants.  "values" is NULL if it is not wanted.
 */
static pg_attribute_always_inline void
fixed_loop(Deformer *deformer, const Attribute *attribute, Datum *values, int length,
		   bool nulls)
{
	const char **cursors = deformer->cursors;
	const int rows = deformer->rows;
	Step step = deformer->step;
	const int bit = deformer->next % WORD_BITS;
	const uintptr_t alignment = attribute->alignment;
	const int width = attribute->length;

	if (!nulls)
	{
		step = pad_step(deformer, alignment);
		for (int row = 0; values != NULL && row < rows; row++)
			values[row] = fetch_fixed(take_step(step, cursors[row]), length);
		if (values != NULL)
			read_ahead();
		deformer->step.after += width;
		return;
	}

	for (int row = 0; row < rows; row++)
	{
		const char *unaligned = take_step(step, cursors[row]);
		const char *start = align_pointer(unaligned, alignment);
		intptr_t present = -(intptr_t) (deformer->present[row] >> bit & 1);

		if (values != NULL)
			values[row] = fetch_fixed(start, length);
		cursors[row] = unaligned + ((start + width - unaligned) & present);
	}
	deformer->step = NO_STEP;
}

static pg_attribute_always_inline void
take_fixed(Deformer *deformer, const Attribute *attribute, Column *column, bool nulls)
{
	if (!attribute->wanted)
		fixed_loop(deformer, attribute, NULL, 0, nulls);
	else if (!column->by_value)
		fixed_loop(deformer, attribute, column->values, 0, nulls);
	else if (attribute->length == sizeof(int64))
		fixed_loop(deformer, attribute, column->values, sizeof(int64), nulls);
	else if (attribute->length == sizeof(int32))
		fixed_loop(deformer, attribute, column->values, sizeof(int32), nulls);
	else if (attribute->length == sizeof(int16))
		fixed_loop(deformer, attribute, column->values, sizeof(int16), nulls);
	else
		fixed_loop(deformer, attribute, column->values, sizeof(char), nulls);
}

/* Likewise for a varlena, which is padded unless it has a one-byte header. */
static pg_attribute_always_inline void
varlena_loop(Deformer *deformer, const Attribute *attribute, Column *column, bool nulls)
{
	const char **cursors = deformer->cursors;
	Datum *values = column != NULL ? column->values : NULL;
	const int rows = deformer->rows;
	Step step = deformer->step;
	const int bit = deformer->next % WORD_BITS;
	Size size_bits = 0;

	for (int row = 0; row < rows; row++)
	{
		const char *start = take_step(step, cursors[row]);
		Size present = nulls ? deformer->present[row] >> bit & 1 : 1;
		Size rest = short_size_less_one(start) & -present;

		if (unlikely(rest >= LONG_VALUES))
		{
			if (!VARATT_NOT_PAD_BYTE(start))
				start = align_pointer(start, attribute->alignment);
			rest = VARSIZE_ANY(start) - 1;
			size_bits |= LONG_VALUES;
		}
		cursors[row] = start + rest + present;
		if (column != NULL)
		{
			values[row] = PointerGetDatum(start);
			size_bits |= rest;
		}
	}
	if (column != NULL)
		column->size_bits = size_bits;
	read_ahead();
	deformer->step = NO_STEP;
}

static pg_attribute_always_inline void
take_attribute(Deformer *deformer, const Attribute *attribute, Column *column,
			   bool nulls)
{
	if (attribute->length > 0)
		take_fixed(deformer, attribute, column, nulls);
	else if (attribute->wanted)
		varlena_loop(deformer, attribute, column, nulls);
	else
		varlena_loop(deformer, attribute, NULL, nulls);
}

/* Mark the absent values NULL, or give them the default of ALTER TABLE ADD COLUMN. */
static void
mark_absent(Deformer *deformer, const Attribute *attribute, Column *column)
{
	bool *isnull = column->isnull;
	const int rows = deformer->rows;
	const int bit = deformer->next % WORD_BITS;

	for (int row = 0; row < rows; row++)
		isnull[row] = ~deformer->present[row] >> bit & 1;
	if (attribute->missing == NULL)
		return;

	column->size_bits |= attribute->missing->size_bits;
	for (int row = 0; row < rows; row++)
		if ((int) HeapTupleHeaderGetNatts(deformer->tuples[row]) <= deformer->next)
		{
			column->values[row] = attribute->missing->values[0];
			isnull[row] = false;
		}
}

/* Fill the wanted columns up to, but not including, attribute "end". */
void
deform_until(Deformer *deformer, int end)
{
	Assert(end <= deformer->nattributes);
	for (; deformer->next < end; deformer->next++)
	{
		const Attribute *attribute = &deformer->attributes[deformer->next];
		Column *column = &deformer->columns[deformer->next];

		if (deformer->irregular && !deformer->lacking && deformer->next == 0)
			read_null_bitmaps(deformer, true);
		else if (deformer->irregular && deformer->next % WORD_BITS == 0)
			read_null_bitmaps(deformer, false);
		column->has_nulls = !(deformer->in_all >> deformer->next % WORD_BITS & 1);
		if (!column->has_nulls)
			take_attribute(deformer, attribute, column, false);
		else
		{
			take_attribute(deformer, attribute, column, true);
			if (attribute->wanted)
				mark_absent(deformer, attribute, column);
		}
	}
}

/* Go on with only these rows.  The columns that are filled already are left alone. */
void
deform_select(Deformer *deformer, const uint16 *rows, int count)
{
	deformer->rows = count;
	if (deformer->next == deformer->nattributes)
		return;
	for (int i = 0; i < count; i++)
		deformer->cursors[i] = deformer->cursors[rows[i]];
	for (int i = 0; deformer->irregular && i < count; i++)
	{
		deformer->tuples[i] = deformer->tuples[rows[i]];
		deformer->present[i] = deformer->present[rows[i]];
	}
}
