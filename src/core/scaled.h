/*
 * scaled.h
 *	  Everyday numerics as 128-bit integers, in units of 10^-16.
 *
 * This reads and writes the on-disk form of numeric, which pg_upgrade keeps fixed:
 * a 16-bit header, and then digits in base 10,000, of which the first counts
 * 10,000^weight.  A value is "small" if it has the short form of that header, a short
 * varlena header, at most four digits, and a weight from -1 to 2.  That takes in zero,
 * and from 0.0001 to 10^12 any 13 significant decimal digits.  All others, NaN and the
 * infinities among them, are left to the server's own arithmetic.
 */
#ifndef SESSIONWIN_SCALED_H
#define SESSIONWIN_SCALED_H

#include "core/column.h"

#define SCALED_DECIMALS 16

#define NUMERIC_BASE 10000
#define SHORT_FORM_MASK 0xC000
#define SHORT_FORM 0x8000
#define SHORT_NEGATIVE 0x2000
#define SHORT_SCALE_MASK 0x1F80
#define SHORT_SCALE_SHIFT 7
#define SHORT_WEIGHT_MASK 0x007F /* in two's complement */

#define SMALL_DIGITS 4
#define SMALL_HEADER_BYTES (VARHDRSZ_SHORT + sizeof(uint16))
#define SMALL_BYTES (uint32)(SMALL_HEADER_BYTES + SMALL_DIGITS * sizeof(int16))

extern bool numerics_are_small(const Datum *values, const uint16 *rows, int count);
extern Datum numeric_from_scaled(int128 value, int scale);
extern Datum numeric_from_int128(int128 value);

static inline uint16
short_header(Datum value)
{
	uint16 header;

	memcpy(&header, DatumGetPointer(value) + VARHDRSZ_SHORT, sizeof(header));
	return header;
}

/* The number of decimals that a small numeric is shown with. */
static inline int
small_scale(Datum value)
{
	return (short_header(value) & SHORT_SCALE_MASK) >> SHORT_SCALE_SHIFT;
}

/* What keeps any of some values from being small.  It begins as zeros. */
typedef struct Excess
{
	uint64 size;
	uint32 scale;
	uint32 form_and_weight;
} Excess;

/* Each addition takes a field that is too large into bits that are otherwise zero. */
static inline void
excess_add(Excess *excess, Datum value)
{
	uint32 header = short_header(value);

	excess->size |=
		(uint64) short_size_less_one(DatumGetPointer(value)) + 16 - SMALL_BYTES;
	excess->scale |= (header & SHORT_SCALE_MASK) + SHORT_SCALE_MASK -
					 (SCALED_DECIMALS << SHORT_SCALE_SHIFT);
	excess->form_and_weight |= (header + 1) ^ SHORT_FORM;
}

static inline bool
excess_is_none(Excess excess)
{
	return (excess.size / 16 | (excess.scale & SHORT_NEGATIVE) |
			(excess.form_and_weight &
			 (SHORT_FORM_MASK | (SHORT_WEIGHT_MASK & -SMALL_DIGITS)))) == 0;
}

/* The value must come from a Column. */
static inline bool
numeric_is_small(Datum value)
{
	Excess excess = {0};

	excess_add(&excess, value);
	return excess_is_none(excess);
}

/* A small numeric's value, which is less than 10^28, or 2^94. */
static inline int128
scaled_from_small(Datum value)
{
	static const int64 factors[2 * SMALL_DIGITS] = {
		1, 10000, 100000000, 1000000000000, -1, -10000, -100000000, -1000000000000};
	const uint64 even = UINT64CONST(0x0000ffff0000ffff);
	Pointer bytes = DatumGetPointer(value);
	uint32 header = short_header(value);
	uint64 digits = load_word(bytes + SMALL_HEADER_BYTES, 0) &
					byte_mask(VARSIZE_1B(bytes) - SMALL_HEADER_BYTES, 0);
	uint64 pairs;
	int64 mantissa;

	/* One multiplication joins the first digit to the second, and the third to the last. */
#ifdef WORDS_BIGENDIAN
	pairs = (digits >> 16 & even) * NUMERIC_BASE + (digits & even);
	mantissa = (pairs >> 32) * factors[2] + (uint32) pairs;
#else
	pairs = (digits & even) * NUMERIC_BASE + (digits >> 16 & even);
	mantissa = (uint32) pairs * factors[2] + (pairs >> 32);
#endif
	return (int128) mantissa *
		   factors[(header & SHORT_NEGATIVE) / (SHORT_NEGATIVE / SMALL_DIGITS) +
				   (header + 1) % SMALL_DIGITS];
}

#endif /* SESSIONWIN_SCALED_H */
