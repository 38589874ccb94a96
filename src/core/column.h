/*
 * column.h
 *	  One column of a batch of rows.
 */
#ifndef SESSIONWIN_COLUMN_H
#define SESSIONWIN_COLUMN_H

#include "access/htup_details.h"
#include "port/pg_bitutils.h"

#include "compat.h"
#include "core/readahead.h"

/* A batch can hold all the rows of a heap page. */
#define BATCH_ROWS MaxHeapTuplesPerPage

/*
 * This many bytes can be read from the start of every by-reference value in a Column,
 * even a NULL one.  Loops can thus load short values as whole words, without a branch
 * on their length, and mask off what lies beyond.
 */
#define VALUE_PADDING 32
#define PADDED_WORDS (VALUE_PADDING / sizeof(uint64))

/* Set in size_bits if some value is not a varlena with a short header. */
#define LONG_VALUES 0x80

typedef struct Column
{
	Datum *values;	/* if by value, sign-extended, so they can be taken as int64 */
	bool *isnull;	/* means nothing unless has_nulls; see column_nulls() */
	bool has_nulls; /* may be set though none is */

	/*
	 * The OR of one less than each varlena's size.  So size_bits < 16 says that
	 * every value has a short header and, with it, at most 16 bytes.
	 */
	uint8 size_bits;

	int16 length; /* as in pg_type */
	bool by_value;
	bool packable; /* may its values have short varlena headers? */
} Column;

/* Columns are numbered from zero. */
#define NO_COLUMN (-1)

#define foreach_member(member, set) \
	for (int member = -1; (member = bms_next_member(set, member)) >= 0;)

/* A column that rows are grouped or ordered by. */
typedef struct OrderColumn
{
	int column;
	Oid type;
	Oid eqop;
	Oid sortop;
	Oid collation;
	bool nulls_first;
	bool bytewise; /* are equal values always the same bytes? */
} OrderColumn;

/* Room for copies of the by-reference values of one batch. */
typedef struct Copies
{
	MemoryContext context; /* for those that do not fit in the block */
	char *block;
	Size bytes;
} Copies;

/* A batch ends early once it has copied this much. */
#define COPIES_BYTES ((Size) 32 * 1024)

extern const bool no_rows[BATCH_ROWS];				/* all false */
extern const uint8 leading_ones[2 * VALUE_PADDING]; /* see byte_mask() */

extern void column_describe(Column *column, Oid type);
extern void column_allocate(Column *column, Oid type);
extern void column_store(Column *column, int row, NullableDatum value, Copies *copies);
extern void column_select(Column *to, const Column *from, const uint16 *rows,
						  int count);
extern int select_rows(const bool *excluded, int count, uint16 *rows);
extern int select_true(const Datum *values, int count, uint16 *rows);
extern void copies_reset(Copies *copies);
extern bool equality_is_bytewise(const Node *expression, Oid eqop);

static inline const bool *
column_nulls(const Column *column)
{
	return column->has_nulls ? column->isnull : no_rows;
}

/* Begin a batch, whose values column_store() will add. */
static inline void
column_clear(Column *column)
{
	column->has_nulls = false;
	column->size_bits = 0;
}

static inline uint64
load_word(const void *bytes, int index)
{
	uint64 word;

	memcpy(&word, (const char *) bytes + index * sizeof(uint64), sizeof(uint64));
	return word;
}

/* Keeps those bytes of word "index" that are among a value's first "size". */
static inline uint64
byte_mask(Size size, int index)
{
	Assert(size <= VALUE_PADDING && index < (int) PADDED_WORDS);
	return load_word(leading_ones + VALUE_PADDING - size, index);
}

/* Is it a varlena with a one-byte header, other than a TOAST pointer? */
static inline bool
is_short_varlena(const void *value)
{
	return VARATT_IS_1B(value) & !VARATT_IS_1B_E(value);
}

/* One less than the size of a short varlena, or at least LONG_VALUES for any other. */
static inline uint32
short_size_less_one(const void *value)
{
#ifdef WORDS_BIGENDIAN
	return *(const uint8 *) value - 0x81U;
#else
	/* The header is twice the size, plus one; and that of a TOAST pointer is 1. */
	return pg_rotate_right32(*(const uint8 *) value - 3U, 1);
#endif
}

static inline bool
is_varlena_in_word(const void *value)
{
	return short_size_less_one(value) < sizeof(uint64);
}

#endif /* SESSIONWIN_COLUMN_H */
