/*
 * session.c
 *	  Rows of the view: copying them, and finding them by key.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "access/detoast.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/rangetypes.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "stream/refresh/session.h"

/* What surely fits in the sessions table's index. */
#define MAX_KEY_BYTES (BLCKSZ / 4)

/* The session points into the arrays. */
Session
session_from_values(const Definition *definition, Datum *values, bool *isnull)
{
	RangeBound start = {.infinite = true};
	RangeBound end = {0};
	bool empty = false;

	if (!isnull[definition->session])
	{
		RangeType *range = DatumGetRangeTypeP(values[definition->session]);

		range_deserialize(lookup_type_cache(TSTZRANGEOID, TYPECACHE_RANGE_INFO), range,
						  &start, &end, &empty);
		if ((Pointer) range != DatumGetPointer(values[definition->session]))
			pfree(range);
	}
	if (empty || start.infinite || end.infinite ||
		DatumGetTimestampTz(start.val) >= DatumGetTimestampTz(end.val))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("a stream holds a session that is null, empty or unbounded"),
				errhint("Drop the stream and create it again."));
	return (Session){DatumGetTimestampTz(start.val), DatumGetTimestampTz(end.val),
					 values, isnull};
}

/* The copy is one allocation. */
Session *
session_copy(const Definition *definition, const Session *session)
{
	TupleDesc row = definition->row;
	Size header =
		MAXALIGN(sizeof(Session) + row->natts * (sizeof(Datum) + sizeof(bool)));
	Size size = header;
	Session *copy;
	char *next;

	for (int i = 0; i < row->natts; i++)
		if (!session->isnull[i] && !TupleDescAttr(row, i)->attbyval)
			size += MAXALIGN(
				datumGetSize(session->values[i], false, TupleDescAttr(row, i)->attlen));

	copy = palloc(size);
	*copy = *session;
	copy->values = memcpy(copy + 1, session->values, row->natts * sizeof(Datum));
	copy->isnull = memcpy(copy->values + row->natts, session->isnull, row->natts);
	next = (char *) copy + header;
	for (int i = 0; i < row->natts; i++)
	{
		if (session->isnull[i] || TupleDescAttr(row, i)->attbyval)
			continue;
		size = datumGetSize(session->values[i], false, TupleDescAttr(row, i)->attlen);
		copy->values[i] =
			PointerGetDatum(memcpy(next, DatumGetPointer(session->values[i]), size));
		next += MAXALIGN(size);
	}
	return copy;
}

/* A session of NULLs, to be given a key. */
Session *
session_blank(const Definition *definition)
{
	int count = definition->row->natts;
	Session *session = palloc0(sizeof(Session));

	session->values = palloc0(count * sizeof(Datum));
	session->isnull = memset(palloc(count), true, count);
	return session;
}

/* These two convert from and to the key's values, side by side. */
void
session_set_key(const Definition *definition, Session *session, const Datum *values,
				const bool *isnull)
{
	for (int i = 0; i < definition->nkeys; i++)
	{
		session->values[definition->keys[i]] = values[i];
		session->isnull[definition->keys[i]] = isnull[i];
	}
}

void
session_get_key(const Definition *definition, const Session *session, Datum *values,
				bool *isnull)
{
	for (int i = 0; i < definition->nkeys; i++)
	{
		values[i] = session->values[definition->keys[i]];
		isnull[i] = session->isnull[definition->keys[i]];
	}
}

/* The key's columns, side by side, as k1, k2 ... */
TupleDesc
describe_keys(const Definition *definition)
{
	TupleDesc columns = CreateTemplateTupleDesc(definition->nkeys);

	for (int i = 0; i < definition->nkeys; i++)
	{
		TupleDescCopyEntry(columns, i + 1, definition->row, definition->keys[i] + 1);
		namestrcpy(&TupleDescAttr(columns, i)->attname, psprintf("k%d", i + 1));
	}
	return columns;
}

void
check_key_size(const Definition *definition, const Session *key)
{
	Size size = 0;

	for (int i = 0; i < definition->nkeys; i++)
	{
		int column = definition->keys[i];
		int length = TupleDescAttr(definition->row, column)->attlen;

		if (!key->isnull[column])
			size += length == -1 ? toast_raw_datum_size(key->values[column])
								 : (Size) length;
	}
	if (size > MAX_KEY_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("key of %zu bytes exceeds a stream's maximum of %d", size,
					   MAX_KEY_BYTES));
}

static bool
is_float(Oid type)
{
	return type == FLOAT4OID || type == FLOAT8OID;
}

/* The server's plain aggregates that give a float all add, but for min and max. */
static bool
adds_floats(Node *node, void *unused)
{
	const Aggref *call = (const Aggref *) node;

	if (node == NULL || !IsA(node, Aggref))
		return expression_tree_walker(node, adds_floats, NULL);
	return is_float(call->aggtype) && call->aggkind == AGGKIND_NORMAL &&
		   call->aggfnoid < FirstGenbkiObjectId && call->aggfnoid != F_MIN_FLOAT4 &&
		   call->aggfnoid != F_MIN_FLOAT8 && call->aggfnoid != F_MAX_FLOAT4 &&
		   call->aggfnoid != F_MAX_FLOAT8;
}

/* Can the last digits of a column depend on the order in which rows are added? */
bool
column_is_rounded(const Definition *definition, int column)
{
	return is_float(TupleDescAttr(definition->row, column)->atttypid) &&
		   adds_floats((Node *) definition->columns[column], NULL);
}

/*
 * Might these two values of a column be one sum, added in two orders?
 *
 * A sum of n floats is typically off by sqrt(n) units in its last place, so this allows for
 * sessions of a thousand reals, and a million doubles.  Whole numbers add up exactly for as
 * long as the type can hold them all.
 */
bool
differ_by_rounding(const Definition *definition, int column, Datum a, Datum b)
{
	bool real = TupleDescAttr(definition->row, column)->atttypid == FLOAT4OID;
	double first;
	double second;
	double unit;

	if (!column_is_rounded(definition, column))
		return false;
	first = real ? DatumGetFloat4(a) : DatumGetFloat8(a);
	second = real ? DatumGetFloat4(b) : DatumGetFloat8(b);
	unit = (real ? FLT_EPSILON : DBL_EPSILON) * Min(fabs(first), fabs(second));
	if (unit < 2 && first == rint(first) && second == rint(second))
		return false;
	return fabs(first - second) < unit * (real ? 32 : 1024);
}

/* The "less than" of a key. */
Oid
key_operator(const Definition *definition, int key)
{
	Oid type = TupleDescAttr(definition->row, definition->keys[key])->atttypid;

	return lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr;
}

/* For compare_keys(). */
SortSupport
key_order(const Definition *definition)
{
	SortSupport order = palloc0(definition->nkeys * sizeof(SortSupportData));

	for (int i = 0; i < definition->nkeys; i++)
	{
		order[i].ssup_cxt = CurrentMemoryContext;
		order[i].ssup_collation =
			TupleDescAttr(definition->row, definition->keys[i])->attcollation;
		PrepareSortSupportFromOrderingOp(key_operator(definition, i), &order[i]);
	}
	return order;
}

int
compare_keys(const Definition *definition, SortSupport order, const Session *a,
			 const Session *b)
{
	int result = 0;

	for (int i = 0; result == 0 && i < definition->nkeys; i++)
	{
		int column = definition->keys[i];

		result = ApplySortComparator(a->values[column], a->isnull[column],
									 b->values[column], b->isnull[column], &order[i]);
	}
	return result;
}

static int
compare_entries(const RBTNode *a, const RBTNode *b, void *arg)
{
	const KeyMap *map = arg;

	return compare_keys(map->definition, map->order, ((const KeyEntry *) a)->key,
						((const KeyEntry *) b)->key);
}

static RBTNode *
allocate_entry(void *map)
{
	return palloc(((KeyMap *) map)->entry_size);
}

KeyMap *
keymap_create(const Definition *definition, Size entry_size)
{
	KeyMap *map = palloc(sizeof(KeyMap));

	*map = (KeyMap){
		definition,
		key_order(definition),
		rbt_create(entry_size, compare_entries, NULL, allocate_entry, NULL, map),
		entry_size,
		CurrentMemoryContext,
		NIL};
	return map;
}

/* The key's entry, or NULL. */
void *
keymap_find(const KeyMap *map, const Session *key)
{
	return rbt_find(map->tree, &(KeyEntry){.key = key}.node);
}

/* The key's entry.  If it is new, what follows the KeyEntry is zeros. */
void *
keymap_enter(KeyMap *map, const Session *key)
{
	KeyEntry *entry = keymap_find(map, key);
	MemoryContext caller;
	KeyEntry *model;
	bool is_new;

	if (entry != NULL)
		return entry;
	caller = MemoryContextSwitchTo(map->context);
	model = palloc0(map->entry_size);
	model->key = session_copy(map->definition, key);
	entry = (KeyEntry *) rbt_insert(map->tree, &model->node, &is_new);
	map->entries = lappend(map->entries, entry);
	pfree(model);
	MemoryContextSwitchTo(caller);
	return entry;
}
