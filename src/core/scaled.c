/*
 * scaled.c
 *	  Everyday numerics as 128-bit integers; scaled.h gives the format.
 */
#include "postgres.h"

#include "core/scaled.h"

#define SCALED_ONE INT64CONST(10000000000000000)
#define FRACTION_DIGITS 4

/* 2^127 has 39 decimal digits. */
#define MAX_DIGITS (10 + FRACTION_DIGITS)

/* Are the values of these rows all small?  If "rows" is NULL, they are the first ones. */
bool
numerics_are_small(const Datum *values, const uint16 *rows, int count)
{
	Excess excess = {0};

	if (rows == NULL)
		for (int row = 0; row < count; row++)
			excess_add(&excess, values[row]);
	else
		for (int i = 0; i < count; i++)
			excess_add(&excess, values[rows[i]]);
	return excess_is_none(excess);
}

/* Make a numeric as the server would: in the short form, without zeros at either end. */
static Datum
make_numeric(bool negative, uint128 whole, uint64 fraction, int scale)
{
	uint16 digits[MAX_DIGITS];
	uint16 *end = digits + MAX_DIGITS;
	uint16 *first = end;
	int weight = -1;
	Pointer result = palloc(VARHDRSZ + sizeof(uint16) + sizeof(digits));
	uint16 *stored = (uint16 *) VARDATA(result);

	for (int i = 0; i < FRACTION_DIGITS; i++, fraction /= NUMERIC_BASE)
		*--first = fraction % NUMERIC_BASE;
	for (; unlikely(whole > PG_UINT64_MAX); whole /= NUMERIC_BASE, weight++)
		*--first = whole % NUMERIC_BASE;
	for (uint64 rest = whole; rest > 0; rest /= NUMERIC_BASE, weight++)
		*--first = rest % NUMERIC_BASE;

	for (; first < end && *first == 0; first++)
		weight--;
	while (end > first && end[-1] == 0)
		end--;

	*stored++ = SHORT_FORM | (negative ? SHORT_NEGATIVE : 0) |
				scale << SHORT_SCALE_SHIFT |
				(first < end ? weight & SHORT_WEIGHT_MASK : 0);
	while (first < end)
		*stored++ = *first++;
	SET_VARSIZE(result, (Pointer) stored - result);
	return PointerGetDatum(result);
}

static inline uint128
magnitude(int128 value)
{
	return value < 0 ? -(uint128) value : (uint128) value;
}

/* The value must have no more than "scale" decimals. */
Datum
numeric_from_scaled(int128 value, int scale)
{
	uint128 whole = magnitude(value) / SCALED_ONE;

	Assert(scale <= SCALED_DECIMALS);
	return make_numeric(value < 0, whole, magnitude(value) - whole * SCALED_ONE, scale);
}

Datum
numeric_from_int128(int128 value)
{
	return make_numeric(value < 0, magnitude(value), 0, 0);
}
