/*
 * hypertable.c
 *	  What streams need to know of TimescaleDB.
 *
 * A hypertable is an empty table, from which its chunks inherit.  To a stream they are
 * partitions, with these differences:
 *
 * - Writers make them.  Each gets a copy of our trigger that does not name its original,
 *	 and that is not enabled ALWAYS until a refresh has seen it.
 * - Their bounds are CHECK constraints.
 * - A compressed one keeps rows in another table, which only a query finds.
 * - TRUNCATE of the hypertable drops them.
 * - A plan for a compressed one may not suit a snapshot that is older than the plan.
 *
 * We do not link with TimescaleDB, and of its catalog read only which tables are
 * hypertables, and where a chunk keeps its rows.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "executor/spi.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/typcache.h"
#include "utils/uuid.h"

#include "stream/catalog/hypertable.h"
#include "stream/catalog/owner.h"
#include "stream/catalog/sql.h"

#define ROWS_PER_FETCH 256
#define UUID_TIME_BYTES 6
#define CATALOG_SCHEMA "_timescaledb_catalog"

/* The status of a chunk that has only compressed rows, in order */
#define FULLY_COMPRESSED 1

/* InvalidOid without TimescaleDB, when anyone might have taken its name. */
static Oid
hypertable_catalog(void)
{
	Oid catalog =
		get_relname_relid("hypertable", get_namespace_oid(CATALOG_SCHEMA, true));
	Oid extension =
		OidIsValid(catalog) ? get_extension_oid("timescaledb", true) : InvalidOid;

	return OidIsValid(extension) &&
				   getExtensionOfObject(RelationRelationId, catalog) == extension
			   ? catalog
			   : InvalidOid;
}

static Oid
catalog_table(const char *name)
{
	return get_relname_relid(name, get_namespace_oid(CATALOG_SCHEMA, false));
}

/* This runs no query, so writers and monitors may ask too. */
bool
is_hypertable(Oid relation)
{
	Oid catalog = hypertable_catalog();
	ScanKeyData keys[2];
	Relation table;
	SysScanDesc scan;
	bool found;

	if (!OidIsValid(catalog) || get_rel_relkind(relation) != RELKIND_RELATION)
		return false;
	ScanKeyInit(&keys[0], get_attnum(catalog, "table_name"), BTEqualStrategyNumber,
				F_NAMEEQ, CStringGetDatum(get_rel_name(relation)));
	ScanKeyInit(&keys[1], get_attnum(catalog, "schema_name"), BTEqualStrategyNumber,
				F_NAMEEQ,
				CStringGetDatum(get_namespace_name(get_rel_namespace(relation))));
	table = table_open(catalog, AccessShareLock);
	scan = systable_beginscan(table, InvalidOid, false, NULL, lengthof(keys), keys);
	found = systable_getnext(scan) != NULL;
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	return found;
}

/* InvalidOid if the table is not a chunk. */
Oid
hypertable_of(Oid chunk)
{
	Oid parent;

	if (!OidIsValid(hypertable_catalog()) || !has_superclass(chunk))
		return InvalidOid;

	/* Despite its name, this finds any table's first parent. */
	parent = get_partition_parent(chunk, true);
	return is_hypertable(parent) ? parent : InvalidOid;
}

/* The number of the file of a chunk's compressed rows, or 0.  TRUNCATE changes only that. */
Oid
hypertable_compressed_file(Oid chunk)
{
	Oid catalog = catalog_table("compression_settings");
	AttrNumber column = get_attnum(catalog, "compress_relid");
	Oid file = InvalidOid;
	ScanKeyData key;
	Relation table;
	SysScanDesc scan;
	HeapTuple row;
	bool isnull;

	if (column == InvalidAttrNumber)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a stream over a hypertable needs TimescaleDB 2.19 or later"));
	ScanKeyInit(&key, get_attnum(catalog, "relid"), BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(chunk));
	table = table_open(catalog, AccessShareLock);
	scan =
		systable_beginscan(table, RelationGetReplicaIndex(table), true, NULL, 1, &key);
	if ((row = systable_getnext(scan)) != NULL)
		row =
			SearchSysCache1(RELOID, heap_getattr(row, column, table->rd_att, &isnull));
	if (row != NULL)
	{
		file = ((Form_pg_class) GETSTRUCT(row))->relfilenode;
		ReleaseSysCache(row);
	}
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	return file;
}

static Datum
catalog_value(TupleTableSlot *row, const char *column)
{
	bool isnull;

	return slot_getattr(row, get_attnum(row->tts_tableOid, column), &isnull);
}

/* The table for a row of the catalog of chunks, which has names before version 2.29. */
static Oid
chunk_of_row(TupleTableSlot *row)
{
	if (get_attnum(row->tts_tableOid, "relid") != InvalidAttrNumber)
		return DatumGetObjectId(catalog_value(row, "relid"));
	return get_relname_relid(
		DatumGetCString(catalog_value(row, "table_name")),
		get_namespace_oid(DatumGetCString(catalog_value(row, "schema_name")), true));
}

/*
 * Call this after planning a query that is to read these tables in the active snapshot.
 *
 * TimescaleDB plans by a chunk's newest status, which tells whether it has uncompressed
 * rows.  Recompression moves those, and changes the status, without waiting for readers.
 * If it has committed since the snapshot was taken, the plan finds the rows in neither
 * place, and we would retract their sessions for good.  From FULLY_COMPRESSED, any change
 * that our lock allows only makes a plan look in more places.
 */
void
hypertable_check_plan(List *tables)
{
	Relation catalog = table_open(catalog_table("chunk"), AccessShareLock);
	TupleTableSlot *row = table_slot_create(catalog, NULL);
	TableScanDesc scan = table_beginscan(catalog, GetActiveSnapshot(), 0, NULL);

	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
		if (!table_tuple_satisfies_snapshot(catalog, row, SnapshotSelf) &&
			DatumGetInt32(catalog_value(row, "status")) != FULLY_COMPRESSED &&
			list_member_oid(tables, chunk_of_row(row)))
			ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("could not serialize access due to concurrent compression "
						   "of chunk \"%s\"",
						   get_rel_name(chunk_of_row(row))),
					errhint("The transaction might succeed if retried."));
	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
}

/* The constant of "key >= constant" or "key < constant", or NULL. */
static Const *
read_limit(Node *condition, int strategy, Node **key)
{
	OpExpr *comparison = (OpExpr *) condition;
	Const *limit;
	Oid family;

	if (!is_opclause(condition) || list_length(comparison->args) != 2)
		return NULL;
	*key = linitial(comparison->args);
	limit = lsecond(comparison->args);
	family = lookup_type_cache(exprType(*key), TYPECACHE_BTREE_OPFAMILY)->btree_opf;
	return IsA(limit, Const) && !limit->constisnull &&
				   (limit->constbyval || limit->consttype == UUIDOID) &&
				   limit->consttype == exprType(*key) &&
				   get_op_opfamily_strategy(comparison->opno, family) == strategy
			   ? limit
			   : NULL;
}

/* TimescaleDB's bounds are integers, also in the time that leads a version 7 UUID. */
static int64
rank_of_limit(const Const *limit)
{
	int64 rank = 0;

	if (limit->consttype != UUIDOID)
		return DatumGetInt64(limit->constvalue);
	for (int i = 0; i < UUID_TIME_BYTES; i++)
		rank = rank << BITS_PER_BYTE | DatumGetUUIDP(limit->constvalue)->data[i];
	return rank;
}

/* NULL unless the constraint is "key >= from AND key < until". */
static Slab *
read_slab(List *conditions)
{
	Slab *slab = palloc(sizeof(Slab));
	Node *key = NULL;

	if (list_length(conditions) != 2)
		return NULL;
	slab->from =
		read_limit(linitial(conditions), BTGreaterEqualStrategyNumber, &slab->key);
	slab->until = read_limit(lsecond(conditions), BTLessStrategyNumber, &key);
	if (slab->from == NULL || slab->until == NULL || !equal(key, slab->key))
		return NULL;
	slab->rank = rank_of_limit(slab->from);
	return slab;
}

static bool
is_hash(const Node *key)
{
	return IsA(key, FuncExpr) &&
		   strncmp(get_func_name(((const FuncExpr *) key)->funcid), "get_partition_",
				   strlen("get_partition_")) == 0;
}

/* A Slab for each dimension that goes by range.  The caller has locked both tables. */
List *
hypertable_slabs(Oid hypertable, Oid chunk)
{
	Relation root = table_open(hypertable, NoLock);
	Relation table = table_open(chunk, NoLock);
	const TupleConstr *constraints =
		CreateTupleDescCopyConstr(RelationGetDescr(table))->constr;
	List *checks = NIL;
	List *slabs = NIL;
	ListCell *cell;

	for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
		if (!OidIsValid(get_relation_constraint_oid(
				hypertable, constraints->check[i].ccname, true)))
			checks = lappend(checks, stringToNode(constraints->check[i].ccbin));
	foreach (cell, map_partition_varattnos(checks, 1, root, table))
	{
		Slab *slab = read_slab(make_ands_implicit(expression_planner(lfirst(cell))));

		if (slab != NULL && !is_hash(slab->key))
			slabs = lappend(slabs, slab);
	}
	table_close(table, NoLock);
	table_close(root, NoLock);
	return slabs;
}

/*
 * Pass on these columns of a chunk's rows in the active snapshot.  Between two fetches of
 * a cursor, unlike in the midst of a query, the handler may do anything.
 */
void
hypertable_read(Oid chunk, List *columns, bool first_only, RowHandler handler,
				void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	Datum *values = palloc(list_length(columns) * sizeof(Datum));
	bool *isnull = palloc(list_length(columns));
	Portal cursor = SPI_cursor_open_with_args(
		NULL,
		psprintf("SELECT %s FROM %s %s", sql_list(columns), sql_relation(chunk),
				 first_only ? "LIMIT 1" : ""),
		0, NULL, NULL, NULL, true, CURSOR_OPT_NO_SCROLL);
	uint64 count;

	hypertable_check_plan(list_make1_oid(chunk));
	PinPortal(cursor);
	do
	{
		SPITupleTable *rows;

		SPI_cursor_fetch(cursor, true, ROWS_PER_FETCH);
		MemoryContextSwitchTo(caller);
		rows = SPI_tuptable;
		count = rows->numvals;
		for (uint64 i = 0; i < count; i++)
		{
			heap_deform_tuple(rows->vals[i], rows->tupdesc, values, isnull);
			handler(arg, values, isnull);
		}
		SPI_freetuptable(rows);
	} while (count == ROWS_PER_FETCH);
	UnpinPortal(cursor);
	SPI_cursor_close(cursor);
	MemoryContextSwitchTo(caller);
}

static bool
setting_is(const char *name, const char *value)
{
	const char *actual = GetConfigOption(name, true, false);

	return actual != NULL && strcmp(actual, value) == 0;
}

/* TimescaleDB then stands aside, and compressed chunks seem to be empty. */
bool
hypertables_are_restoring(void)
{
	return setting_is("timescaledb.restoring", "on");
}

/* With one of these off they do too.  This lasts until the current nesting level ends. */
void
hypertables_show_all_rows(void)
{
	static const char *const names[] = {"timescaledb.enable_optimizations",
										"timescaledb.enable_columnarscan",
										"timescaledb.enable_transparent_decompression"};

	for (size_t i = 0; i < lengthof(names); i++)
		if (setting_is(names[i], "off"))
			pin_setting(names[i], "on");
}
