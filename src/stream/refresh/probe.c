/*
 * probe.c
 *	  Finding the row of a look-up table that an event joins.
 *
 * Many events share a few rows, so the answers are cached.  The cache compares probes
 * as bytes, which needs nothing of their type; equal ones that differ so are merely
 * looked up twice.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "stream/capture/chunk.h"
#include "stream/compat.h"
#include "stream/refresh/probe.h"

typedef struct Answer
{
	const Datum *probes;
	const TalliedRow *row; /* NULL if there is none */
	uint32 hash;
	char status;
} Answer;

struct Prober
{
	const LookupTable *lookup;
	const Revision *undo;
	int nkeys;
	int16 lengths[INDEX_MAX_KEYS]; /* of the probes' types */
	bool by_value[INDEX_MAX_KEYS];
	ScanKeyData keys[INDEX_MAX_KEYS];
	TupleDesc columns;

	MemoryContext context;
	struct answers_hash *answers;

	/* The scan is gone if the subtransaction that began it has ended. */
	SubTransactionId scanning_in;
	IndexScanDesc scan;
	TupleTableSlot *row;
};

static inline uint32
hash_probes(const Prober *prober, const Datum *probes)
{
	uint32 hash = 0;

	for (int i = 0; i < prober->nkeys; i++)
		hash = hash_combine(
			hash, datum_image_hash(probes[i], prober->by_value[i], prober->lengths[i]));
	return hash;
}

static inline bool
same_probes(const Prober *prober, const Datum *a, const Datum *b)
{
	for (int i = 0; i < prober->nkeys; i++)
		if (!datum_image_eq(a[i], b[i], prober->by_value[i], prober->lengths[i]))
			return false;
	return true;
}

#define SH_PREFIX answers
#define SH_ELEMENT_TYPE Answer
#define SH_KEY_TYPE const Datum *
#define SH_KEY probes
#define SH_HASH_KEY(table, key) hash_probes((table)->private_data, key)
#define SH_EQUAL(table, a, b) same_probes((table)->private_data, a, b)
#define SH_STORE_HASH
#define SH_GET_HASH(table, entry) ((entry)->hash)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* With "undo", it answers as the table would have at the last refresh. */
Prober *
prober_create(const LookupTable *lookup, const Revision *undo)
{
	Prober *prober = palloc0(sizeof(Prober));
	Relation index = index_open(lookup->index, NoLock);
	Definition table = definition_of_lookup(lookup);

	prober->lookup = lookup;
	prober->undo = undo;
	prober->nkeys = list_length(lookup->equalities);
	prober->columns = describe_reads(&table);
	for (int i = 0; i < prober->nkeys; i++)
	{
		const OpExpr *equality = list_nth(lookup->equalities, i);

		get_typlenbyval(exprType(lsecond(equality->args)), &prober->lengths[i],
						&prober->by_value[i]);
		ScanKeyEntryInitialize(&prober->keys[i], 0, i + 1, BTEqualStrategyNumber,
							   lookup_probe_type(lookup, i), index->rd_indcollation[i],
							   equality->opfuncid, 0);
	}
	index_close(index, NoLock);
	prober->context = AllocSetContextCreate(CurrentMemoryContext, "stream look-up",
											ALLOCSET_DEFAULT_SIZES);
	prober->answers = answers_create(prober->context, 256, prober);
	return prober;
}

/* Put the key's row in "values" and "isnull", if it has one. */
static bool
read_row(Prober *prober, const Datum *probes, Datum *values, bool *isnull)
{
	ListCell *cell;

	if (prober->scanning_in != GetCurrentSubTransactionId())
	{
		Relation table = table_open(prober->lookup->table, NoLock);

		prober->row = table_slot_create(table, NULL);
		prober->scan =
			begin_index_scan(table, index_open(prober->lookup->index, NoLock),
							 GetActiveSnapshot(), prober->nkeys);
		prober->scanning_in = GetCurrentSubTransactionId();
	}
	for (int i = 0; i < prober->nkeys; i++)
		prober->keys[i].sk_argument = probes[i];
	index_rescan(prober->scan, prober->keys, prober->nkeys, NULL, 0);
	if (!index_getnext_slot(prober->scan, ForwardScanDirection, prober->row))
		return false;
	foreach (cell, prober->lookup->reads)
		values[foreach_current_index(cell)] = slot_getattr(
			prober->row, lfirst_int(cell), &isnull[foreach_current_index(cell)]);
	return true;
}

/* The entry is made last, so that an error leaves none behind. */
static const Answer *
add_answer(Prober *prober, const Datum *probes, Datum *values, bool *isnull)
{
	const TalliedRow *row = &(TalliedRow){.values = values, .isnull = isnull};
	const TalliedRow *before;
	MemoryContext caller;
	Answer *answer;
	Datum *key;
	bool found;

	if (prober->undo != NULL && revision_find(prober->undo, probes, &before))
		row = before;
	else if (!read_row(prober, probes, values, isnull))
		row = NULL;

	caller = MemoryContextSwitchTo(prober->context);
	key = palloc(prober->nkeys * sizeof(Datum));
	for (int i = 0; i < prober->nkeys; i++)
		key[i] = datumCopy(probes[i], prober->by_value[i], prober->lengths[i]);
	row = row ? tallied_row_copy(prober->columns, row->values, row->isnull) : NULL;
	answer = answers_insert(prober->answers, key, &found);
	answer->row = row;
	MemoryContextSwitchTo(caller);
	return answer;
}

/*
 * Give a value for each of the table's "reads": NULLs if no row has this key, or if
 * "probes" is NULL.  They last until prober_trim().
 */
void
prober_find(Prober *prober, const Datum *probes, Datum *values, bool *isnull)
{
	const Answer *answer = probes ? answers_lookup(prober->answers, probes) : NULL;
	int width = prober->columns->natts;

	if (probes != NULL && answer == NULL)
		answer = add_answer(prober, probes, values, isnull);
	if (answer == NULL || answer->row == NULL)
	{
		memset(isnull, true, width);
		return;
	}
	for (int i = 0; i < width; i++)
	{
		values[i] = answer->row->values[i];
		isnull[i] = answer->row->isnull[i];
	}
}

/* Call this before the end of a subtransaction in which there may have been a search. */
void
prober_pause(Prober *prober)
{
	Relation table;
	Relation index;

	if (prober->scanning_in != GetCurrentSubTransactionId())
		return;
	prober->scanning_in = InvalidSubTransactionId;
	table = prober->scan->heapRelation;
	index = prober->scan->indexRelation;
	ExecDropSingleTupleTableSlot(prober->row);
	index_endscan(prober->scan);
	index_close(index, NoLock);
	table_close(table, NoLock);
}

/* Empty the cache if it has outgrown what a hash join may use. */
void
prober_trim(Prober *prober)
{
	if (MemoryContextMemAllocated(prober->context, false) <= get_hash_memory_limit())
		return;
	MemoryContextReset(prober->context);
	prober->answers = answers_create(prober->context, 256, prober);
}
