/*
 * bounds.c
 *	  The stretch of time that a partition of the source holds.
 *
 * When a partition has been dropped the catalogs no longer say what it held, so each
 * refresh works that out for the partitions that are new, and stores it.
 *
 * Ranges of the event time tell what times a partition holds.  Ranges of anything else
 * but a key, such as the time of arrival or an id, at least tell which is the oldest.
 *
 * A partition is not pruned while another under the same table has its times.  So if it is
 * the source itself that is divided by time, the bounds tell which sessions lose rows.
 * Otherwise, and if two partitions share the instant on their bound, the leaf is "traced":
 * refresh/traces.c records whose events it has.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "partitioning/partdesc.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/syscache.h"

#include "stream/catalog/bounds.h"
#include "stream/catalog/hypertable.h"
#include "stream/catalog/owner.h"

/* The view's time for a row that lies on a bound. */
typedef struct Conversion
{
	Node *key; /* the partition key, as an expression over the source */
	Const *bound;
	Expr *time;
	bool incomplete; /* the time needs more than the key */
	Const *result;
} Conversion;

static Node *
replace_key(Node *node, void *context)
{
	Conversion *conversion = context;

	if (node == NULL)
		return NULL;
	if (IsA(node, Var) && IsA(conversion->key, Var)
			? ((Var *) node)->varattno == ((Var *) conversion->key)->varattno
			: equal(node, conversion->key))
		return (Node *) conversion->bound;
	conversion->incomplete |= IsA(node, Var);
	return expression_tree_mutator(node, replace_key, context);
}

/* Does an expression follow from the key alone? */
static bool
follows_from(Expr *expression, Node *key)
{
	Conversion conversion = {.key = key,
							 .bound = makeNullConst(exprType(key), -1, InvalidOid)};

	(void) replace_key((Node *) expression, &conversion);
	return !conversion.incomplete;
}

static void
convert(void *arg)
{
	Conversion *conversion = arg;
	Expr *time = (Expr *) replace_key((Node *) conversion->time, conversion);

	conversion->result = (Const *) evaluate_expr(expression_planner(time),
												 TIMESTAMPTZOID, -1, InvalidOid);
}

/* False if the value is no time. */
static bool
time_at(Expr *time, Node *key, Const *value, TimestampTz *result)
{
	Conversion conversion = {.key = key, .bound = value, .time = time};

	if (attempt_view(convert, &conversion) != NULL || conversion.result->constisnull)
		return false;
	*result = DatumGetTimestampTz(conversion.result->constvalue);
	return true;
}

/* If the time is rounded down, the last value below a bound may have the bound's time. */
static bool
reaches_bound(Expr *time, Node *key, Const *bound, TimestampTz bound_time)
{
	Oid type = bound->consttype;
	Const *last = copyObject(bound);
	TimestampTz last_time;

	last->constvalue--;
	return (type == INT4OID || type == INT8OID || type == DATEOID ||
			type == TIMESTAMPOID || type == TIMESTAMPTZOID) &&
		   bound->constbyval && time_at(time, key, last, &last_time) &&
		   last_time == bound_time;
}

static bool
time_at_bound(Expr *time, Node *key, List *datums, TimestampTz *result)
{
	PartitionRangeDatum *datum = linitial_node(PartitionRangeDatum, datums);

	if (datum->kind == PARTITION_RANGE_DATUM_VALUE)
		return time_at(time, key, (Const *) datum->value, result);
	*result = datum->kind == PARTITION_RANGE_DATUM_MINVALUE ? DT_NOBEGIN : DT_NOEND;
	return true;
}

/* Narrow a leaf to these times, and to "until" itself if it is shared.  False if there are none. */
static bool
narrow_leaf(Leaf *leaf, TimestampTz from, TimestampTz until, bool shared)
{
	if (from >= until + shared)
		return false;
	leaf->from = Max(leaf->from, from);
	leaf->until = Min(leaf->until, until + shared);
	leaf->traced |= shared;
	return true;
}

/* The first column of the key of a table that is partitioned by range, or NULL. */
static Node *
range_key(Oid source, Oid parent)
{
	Relation table = table_open(parent, NoLock);
	Relation root = table_open(source, NoLock);
	PartitionKey key = RelationGetPartitionKey(table);
	List *expressions = NIL;

	if (key->strategy == PARTITION_STRATEGY_RANGE)
		expressions = key->partattrs[0] == 0
						  ? copyObject(key->partexprs)
						  : list_make1(makeVar(1, key->partattrs[0], key->parttypid[0],
											   -1, key->parttypcoll[0], 0));
	expressions = map_partition_varattnos(expressions, 1, root, table);
	table_close(root, NoLock);
	table_close(table, NoLock);
	return expressions ? linitial(expressions) : NULL;
}

static PartitionBoundSpec *
read_bound(Oid partition)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(partition));
	bool isnull;
	Datum value;
	PartitionBoundSpec *bound;

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for relation %u", partition);
	value = SysCacheGetAttr(RELOID, row, Anum_pg_class_relpartbound, &isnull);
	bound = isnull ? NULL : stringToNode(TextDatumGetCString(value));
	ReleaseSysCache(row);
	return bound;
}

static bool
is_view_key(const Definition *definition, Node *key)
{
	for (int i = 0; i < definition->nkeys; i++)
		if (contain_var_clause((Node *) definition_key(definition, i)) &&
			follows_from(definition_key(definition, i), key))
			return true;
	return false;
}

/* The server keeps range partitions in order. */
static int
rank_of(Oid parent, Oid child)
{
	Relation table = table_open(parent, NoLock);
	PartitionDesc children = RelationGetPartitionDesc(table, false);
	int rank = 0;

	while (rank < children->nparts && children->oids[rank] != child)
		rank++;
	table_close(table, NoLock);
	return rank;
}

/* With further columns in the key, the upper bound's own time may be inside. */
static bool
find_times(const Definition *definition, Node *key, const PartitionBoundSpec *bound,
		   Leaf *leaf)
{
	List *upper = bound->upperdatums;
	TimestampTz from;
	TimestampTz until;

	if (!time_at_bound(definition->time, key, bound->lowerdatums, &from) ||
		!time_at_bound(definition->time, key, upper, &until))
		return false;
	if (until == DT_NOEND)
		return narrow_leaf(leaf, from, until, false);
	return narrow_leaf(
		leaf, from, until,
		list_length(upper) > 1
			? lsecond_node(PartitionRangeDatum, upper)->kind !=
				  PARTITION_RANGE_DATUM_MINVALUE
			: reaches_bound(definition->time, key,
							(Const *) linitial_node(PartitionRangeDatum, upper)->value,
							until));
}

static void
find_chunk_bounds(const Definition *definition, Leaf *leaf)
{
	ListCell *cell;

	foreach (cell, hypertable_slabs(definition->source, (Oid) leaf->table))
	{
		const Slab *slab = lfirst(cell);
		TimestampTz from;
		TimestampTz until;

		if (follows_from(definition->time, slab->key) &&
			time_at(definition->time, slab->key, slab->from, &from) &&
			time_at(definition->time, slab->key, slab->until, &until) &&
			narrow_leaf(leaf, from, until,
						until != DT_NOEND && reaches_bound(definition->time, slab->key,
														   slab->until, until)))
			leaf->divided = definition->source;
		else if (leaf->divided == InvalidOid && !is_view_key(definition, slab->key))
		{
			leaf->divided = definition->source;
			leaf->rank = slab->rank;
		}
	}
}

/*
 * Go up through the ancestors.  The furthest that divides time is the one that counts,
 * or failing that the nearest with other ranges.  A default partition ages only with its
 * parent.  If it takes stray times, it would span those of all its siblings, and keep
 * them from being the oldest; so it is given no times.
 */
static void
find_partition_bounds(const Definition *definition, Leaf *leaf)
{
	bool strays = false;

	for (Oid child = (Oid) leaf->table, parent; child != definition->source;
		 child = parent)
	{
		Node *key =
			range_key(definition->source, parent = get_partition_parent(child, true));
		PartitionBoundSpec *bound = key ? read_bound(child) : NULL;
		bool by_time = bound != NULL && follows_from(definition->time, key);

		if (bound == NULL || (by_time ? strays : is_view_key(definition, key)))
			continue;
		if (bound->is_default)
			strays |= by_time;
		else if (by_time && find_times(definition, key, bound, leaf))
			leaf->divided = parent;
		else if (leaf->divided == InvalidOid)
		{
			leaf->divided = parent;
			leaf->rank = rank_of(parent, child);
		}
	}
}

void
leaf_find_bounds(const Definition *definition, Leaf *leaf)
{
	leaf->divided = InvalidOid;
	leaf->rank = 0;
	leaf->from = DT_NOBEGIN;
	leaf->until = DT_NOEND;
	leaf->traced = false;
	if (OidIsValid(hypertable_of((Oid) leaf->table)))
		find_chunk_bounds(definition, leaf);
	else
		find_partition_bounds(definition, leaf);
	leaf->traced |= leaf->divided != InvalidOid &&
					(leaf->divided != definition->source || !leaf_is_bounded(leaf));
}
