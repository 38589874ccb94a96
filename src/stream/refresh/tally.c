/*
 * tally.c
 *	  A number for each distinct row, such as how often it has come and gone.
 *
 * Rows are compared as bytes.  That needs nothing of their types, and keeps apart values
 * such as 1.0 and 1.00, which are equal but which a view can tell apart.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "stream/refresh/tally.h"

/* Some 100,000 short rows. */
#define MAX_BYTES ((Size) 16 * 1024 * 1024)

typedef struct Entry
{
	TalliedRow *row;
	uint32 hash;
	char status;
} Entry;

/* traces.c looks up a row for each event, so avoid function calls for plain values. */
static inline uint32
hash_row(TupleDesc columns, const TalliedRow *row)
{
	uint32 hash = 0;

	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute type = TupleDescAttr(columns, i);
		uint64 value = row->values[i];

		if (!row->isnull[i])
			hash = murmurhash32(
				hash ^ (type->attbyval
							? (uint32) (value ^ value >> 32)
							: datum_image_hash(row->values[i], false, type->attlen)));
	}
	return hash;
}

static inline bool
is_same_row(TupleDesc columns, const TalliedRow *a, const TalliedRow *b)
{
	for (int i = 0; i < columns->natts; i++)
		if (a->isnull[i] != b->isnull[i] ||
			(!a->isnull[i] && a->values[i] != b->values[i] &&
			 !datum_image_eq(a->values[i], b->values[i],
							 TupleDescAttr(columns, i)->attbyval,
							 TupleDescAttr(columns, i)->attlen)))
			return false;
	return true;
}

#define SH_PREFIX tallied
#define SH_ELEMENT_TYPE Entry
#define SH_KEY_TYPE TalliedRow *
#define SH_KEY row
#define SH_HASH_KEY(table, key) hash_row((table)->private_data, key)
#define SH_EQUAL(table, a, b) is_same_row((table)->private_data, a, b)
#define SH_STORE_HASH
#define SH_GET_HASH(table, entry) ((entry)->hash)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

Tally *
tally_create(TupleDesc columns)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "stream tally",
												  ALLOCSET_DEFAULT_SIZES);
	Tally *tally = MemoryContextAlloc(context, sizeof(Tally));

	*tally = (Tally){columns, NIL, tallied_create(context, 16, columns), context};
	return tally;
}

/* NULL if the row was never entered. */
TalliedRow *
tally_find(const Tally *tally, const Datum *values, const bool *isnull)
{
	const Entry *entry = tallied_lookup(tally->table, &(TalliedRow){values, isnull, 0});

	return entry ? entry->row : NULL;
}

/* The values follow the TalliedRow, and the null flags follow them. */
TalliedRow *
tallied_row_copy(TupleDesc columns, const Datum *values, const bool *isnull)
{
	int width = columns->natts;
	TalliedRow *row =
		palloc0(sizeof(TalliedRow) + width * (sizeof(Datum) + sizeof(bool)));
	Datum *copies = (Datum *) (row + 1);

	for (int i = 0; i < width; i++)
		if (!isnull[i])
			copies[i] = datumCopy(values[i], TupleDescAttr(columns, i)->attbyval,
								  TupleDescAttr(columns, i)->attlen);
	row->values = copies;
	row->isnull = memcpy(copies + width, isnull, width);
	return row;
}

/* Find a row, or add it with a balance of 0.  NULL if there is no room for that. */
TalliedRow *
tally_enter(Tally *tally, const Datum *values, const bool *isnull)
{
	TalliedRow *row = tally_find(tally, values, isnull);
	MemoryContext caller;
	bool found;

	if (row != NULL || MemoryContextMemAllocated(tally->context, false) > MAX_BYTES)
		return row;
	caller = MemoryContextSwitchTo(tally->context);
	row = tallied_row_copy(tally->columns, values, isnull);
	tally->rows = lappend(tally->rows, row);
	(void) tallied_insert(tally->table, row, &found);
	MemoryContextSwitchTo(caller);
	return row;
}

void
tally_end(Tally *tally)
{
	MemoryContextDelete(tally->context);
}
