/*
 * edges.c
 *	  The keys whose rows come near an edge of what SessionRecent has read.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "nodes/recent/compat.h"
#include "nodes/recent/edges.h"

#define INITIAL_KEYS 64

void
edges_init(Edges *edges, const RecentPlan *plan, ScanState *parent)
{
	int nkeys = list_length(plan->key_columns);
	TupleDesc keys = CreateTemplateTupleDesc(nkeys);
	AttrNumber *columns = palloc(sizeof(AttrNumber) * nkeys);
	Oid *operators = palloc(sizeof(Oid) * nkeys);
	Oid *collations = palloc(sizeof(Oid) * nkeys);
	EState *estate = parent->ps.state;
	Oid *equality;
	FmgrInfo *hashes;

	for (int i = 0; i < nkeys; i++)
	{
		columns[i] = i + 1;
		TupleDescCopyEntry(keys, i + 1, parent->ss_ScanTupleSlot->tts_tupleDescriptor,
						   list_nth_int(plan->key_columns, i) + 1);
		operators[i] = list_nth_oid(plan->key_operators, i);
		collations[i] = TupleDescAttr(keys, i)->attcollation;
	}
	execTuplesHashPrepare(nkeys, operators, &equality, &hashes);

	edges->plan = plan;
	edges->context = AllocSetContextCreate(CurrentMemoryContext, "SessionRecent keys",
										   ALLOCSET_DEFAULT_SIZES);
	edges->sought = ExecInitExtraTupleSlot(estate, keys, &TTSOpsMinimalTuple);
	edges->probed = ExecInitExtraTupleSlot(estate, keys, &TTSOpsMinimalTuple);
	edges->table = build_tuple_hash_table(
		&parent->ps, keys, nkeys, columns, equality, hashes, collations, INITIAL_KEYS,
		sizeof(EdgeKey), CurrentMemoryContext, edges->context,
		parent->ps.ps_ExprContext->ecxt_per_tuple_memory, false);
}

void
edges_reset(Edges *edges)
{
	ExecClearTuple(edges->probed);
	ResetTupleHashTable(edges->table);
	MemoryContextReset(edges->context);
	edges->open[EARLIER] = edges->open[LATER] = NIL;
}

/* The keys cannot be spilled.  Once this is true, it stays so until edges_reset(). */
bool
edges_overflow(const Edges *edges)
{
	/* The table keeps its size from scan to scan, so count it as half full instead. */
	Size buckets = 2 * sizeof(TupleHashEntryData) * edges->table->hashtab->members;

	return MemoryContextMemAllocated(edges->context, true) + buckets >
		   get_hash_memory_limit();
}

/* A row's key; NULL if it is new and not to be created. */
EdgeKey *
edges_find(Edges *edges, TupleTableSlot *row, bool create)
{
	TupleTableSlot *sought = ExecClearTuple(edges->sought);
	bool has_null = false;
	bool is_new = false;
	TupleHashEntry entry;
	EdgeKey *key;

	for (int i = 0; i < list_length(edges->plan->key_columns); i++)
	{
		sought->tts_values[i] = slot_getattr(
			row, list_nth_int(edges->plan->key_columns, i) + 1, &sought->tts_isnull[i]);
		has_null |= sought->tts_isnull[i] &&
					list_nth_int(edges->plan->key_params, i) != NO_PARAM;
	}
	entry = LookupTupleHashEntry(edges->table, ExecStoreVirtualTuple(sought),
								 create ? &is_new : NULL, NULL);
	if (!is_new)
		return entry != NULL ? entry_data(edges->table, entry) : NULL;

	key = new_entry_data(edges->table, entry, sizeof(EdgeKey));
	*key = (EdgeKey){.values = entry->firstTuple, .has_null = has_null};
	return key;
}

/* Note that a row of the key, at this position, is returned. */
void
edges_reach(Edges *edges, EdgeKey *key, Side side, int64 position)
{
	MemoryContext caller;

	if (key->open[side])
	{
		key->reach[side] = Max(key->reach[side], position);
		return;
	}
	key->open[side] = true;
	key->reach[side] = position;
	caller = MemoryContextSwitchTo(edges->context);
	edges->open[side] = lappend(edges->open[side], key);
	MemoryContextSwitchTo(caller);
}

/* Close the keys that are silent for a whole gap before the first unread position. */
void
edges_close(Edges *edges, Side side, int64 unread, int64 gap)
{
	int kept = 0;
	ListCell *cell;

	foreach (cell, edges->open[side])
	{
		EdgeKey *key = lfirst(cell);

		key->open[side] = within_gap(key->reach[side], unread, gap);
		if (key->open[side])
			lfirst(list_nth_cell(edges->open[side], kept++)) = key;
	}
	edges->open[side] = list_truncate(edges->open[side], kept);
}

/* Can the open keys be read one by one?  Equality cannot find a NULL. */
bool
edges_allow_probes(const Edges *edges, Side side)
{
	ListCell *cell;

	foreach (cell, edges->open[side])
		if (((EdgeKey *) lfirst(cell))->has_null)
			return false;
	return true;
}

/* Make READ_KEY read this key. */
void
edges_set_params(Edges *edges, const EdgeKey *key, ParamExecData *params)
{
	ListCell *cell;

	ExecStoreMinimalTuple(key->values, edges->probed, false);
	foreach (cell, edges->plan->key_params)
		if (lfirst_int(cell) != NO_PARAM)
			params[lfirst_int(cell)].value =
				slot_getattr(edges->probed, foreach_current_index(cell) + 1,
							 &params[lfirst_int(cell)].isnull);
}
