/*
 * part_scan.c
 *	  Index scans on a stream's own tables.
 *
 * We scan the indexes ourselves: a query for each key would cost ten times as much, and a
 * join cannot use an index for NULL keys.  The owner may have replaced any index, so we
 * take one by its definition and not by its name.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "storage/bufmgr.h"
#include "utils/fmgroids.h"
#include "utils/typcache.h"

#include "stream/catalog/parts.h"
#include "stream/compat.h"
#include "stream/refresh/part_scan.h"

/* Is this a whole btree on just these columns, in the order that their types give? */
static bool
index_has_columns(Relation table, Relation index, List *columns)
{
	ListCell *cell;

	if (index->rd_rel->relam != BTREE_AM_OID || !index->rd_index->indisvalid ||
		IndexRelationGetNumberOfKeyAttributes(index) != list_length(columns) ||
		RelationGetIndexPredicate(index) != NIL)
		return false;

	foreach (cell, columns)
	{
		int i = foreach_current_index(cell);
		int number = lfirst_int(cell);
		Form_pg_attribute column =
			number ? TupleDescAttr(RelationGetDescr(table), number - 1) : NULL;
		Oid type = column ? column->atttypid : TIMESTAMPTZOID;

		if (index->rd_index->indkey.values[i] != number ||
			index->rd_indoption[i] != 0 ||
			index->rd_indcollation[i] != (column ? column->attcollation : InvalidOid) ||
			index->rd_opfamily[i] !=
				lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf)
			return false;
	}
	return true;
}

/* Is the index's expression, if it has one, the end of the session? */
static bool
index_has_session_end(Relation index, const Link *link, Part part)
{
	List *expressions = RelationGetIndexExpressions(index);
	FuncExpr *call = expressions ? linitial(expressions) : NULL;

	return call == NULL || (IsA(call, FuncExpr) && call->funcid == F_UPPER_ANYRANGE &&
							IsA(linitial(call->args), Var) &&
							linitial_node(Var, call->args)->varattno ==
								llast_int(link_grouping(link, part)));
}

static void __attribute__((noreturn))
report_lost_index(const Stream *stream, Part part, bool by_key)
{
	const Link *link = stream->link;

	report_broken(link,
				  psprintf("Table \"%s\" has lost an index.",
						   RelationGetRelationName(stream->tables[part])),
				  by_key ? psprintf("Run %s.", sessions_index_statement(link, part))
						 : psprintf("Run ALTER TABLE %s ADD PRIMARY KEY (%s).",
									link_part(link, part), link_own(link, part, 0)));
}

/* Sessions are found by key and end, for which column 0 stands, and the rest by id. */
void
part_scan_open(PartScan *scan, const Stream *stream, Part part, Snapshot snapshot)
{
	const Link *link = stream->link;
	Relation table = stream->tables[part];
	bool by_key = part == PART_SESSIONS || part == PART_HIDDEN;
	List *keys = by_key ? lappend_int(list_delete_last(link_grouping(link, part)), 0)
						: list_make1_int(linitial_int(link->own[part]));
	ListCell *cell;

	*scan = (PartScan){.part = part, .exhausted = true};
	if (part != PART_SESSIONS && RelationGetNumberOfBlocks(table) == 0)
		return;
	scan->columns = list_concat_copy(part == PART_TOTALS ? NIL : link->mirrors[part],
									 link->own[part]);
	scan->values = palloc(list_length(scan->columns) * sizeof(Datum));
	scan->isnull = palloc(list_length(scan->columns));
	foreach (cell, RelationGetIndexList(table))
	{
		scan->index = index_open(lfirst_oid(cell), AccessShareLock);
		if (index_has_columns(table, scan->index, keys) &&
			index_has_session_end(scan->index, link, part))
		{
			scan->row = table_slot_create(table, NULL);
			scan->desc =
				begin_index_scan(table, scan->index, snapshot, list_length(keys));
			return;
		}
		index_close(scan->index, AccessShareLock);
	}
	report_lost_index(stream, part, by_key);
}

bool
part_scan_next(PartScan *scan, ScanDirection direction)
{
	ListCell *cell;

	if (!index_getnext_slot(scan->desc, direction, scan->row))
		return false;
	foreach (cell, scan->columns)
		scan->values[foreach_current_index(cell)] = slot_getattr(
			scan->row, lfirst_int(cell), &scan->isnull[foreach_current_index(cell)]);
	return true;
}

bool
part_scan_id(PartScan *scan, int64 id)
{
	ScanKeyData key;

	if (scan->index == NULL)
		return false;
	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(id));
	index_rescan(scan->desc, &key, 1, NULL, 0);
	return part_scan_next(scan, ForwardScanDirection);
}

void
part_scan_close(PartScan *scan)
{
	if (scan->index == NULL)
		return;
	ExecDropSingleTupleTableSlot(scan->row);
	index_endscan(scan->desc);
	index_close(scan->index, NoLock);
}

void
part_scan_seek(PartScan *scan, ScanKey keys, int count)
{
	if (scan->index == NULL)
		return;
	index_rescan(scan->desc, keys, count, NULL, 0);
	scan->ahead.values = NULL;
	scan->exhausted = false;
}
