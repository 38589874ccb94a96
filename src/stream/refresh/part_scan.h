/*
 * part_scan.h
 *	  Index scans on a stream's own tables.
 */
#ifndef SESSIONWIN_STREAM_PART_SCAN_H
#define SESSIONWIN_STREAM_PART_SCAN_H

#include "access/genam.h"
#include "executor/tuptable.h"

#include "stream/catalog/stream.h"
#include "stream/refresh/session.h"

typedef struct PartScan
{
	Part part;
	Relation index; /* NULL if the table is empty, and so not looked at */
	IndexScanDesc desc;
	TupleTableSlot *row;
	List *columns; /* as in link_columns() */
	Datum *values; /* of those columns, in the row that was found */
	bool *isnull;

	/* for the sessions of a key */
	Session ahead; /* the row that the scan stands on, if it has values */
	bool exhausted;
} PartScan;

extern void part_scan_open(PartScan *scan, const Stream *stream, Part part,
						   Snapshot snapshot);
extern void part_scan_seek(PartScan *scan, ScanKey keys, int count);
extern bool part_scan_next(PartScan *scan, ScanDirection direction);
extern bool part_scan_id(PartScan *scan, int64 id);
extern void part_scan_close(PartScan *scan);

#endif /* SESSIONWIN_STREAM_PART_SCAN_H */
