/*
 * hypertable.h
 *	  What streams need to know of TimescaleDB.
 */
#ifndef SESSIONWIN_STREAM_HYPERTABLE_H
#define SESSIONWIN_STREAM_HYPERTABLE_H

#include "nodes/primnodes.h"
#include "stream/catalog/rowset.h"

/* The values of one of its hypertable's dimensions that a chunk holds. */
typedef struct Slab
{
	Node *key; /* an expression over the hypertable, as relation 1 */
	Const *from;
	Const *until;
	int64 rank; /* lower for a lower range */
} Slab;

extern bool is_hypertable(Oid relation);
extern Oid hypertable_of(Oid chunk);
extern Oid hypertable_compressed_file(Oid chunk);
extern void hypertable_check_plan(List *tables);
extern List *hypertable_slabs(Oid hypertable, Oid chunk);
extern void hypertable_read(Oid chunk, List *columns, bool first_only,
							RowHandler handler, void *arg);
extern bool hypertables_are_restoring(void);
extern void hypertables_show_all_rows(void);

#endif /* SESSIONWIN_STREAM_HYPERTABLE_H */
