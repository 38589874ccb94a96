/*
 * buckets.h
 *	  The full read's result, kept for the remaining rows of a join.
 */
#ifndef SESSIONWIN_BUCKETS_H
#define SESSIONWIN_BUCKETS_H

#include "nodes/execnodes.h"

typedef struct Buckets Buckets;

extern int buckets_wanted(List *hashes);
extern Buckets *buckets_create(PlanState *input, List *row_hashes, List *outer_hashes);
extern bool buckets_are_current(const Buckets *buckets);
extern void buckets_begin_scan(Buckets *buckets);
extern TupleTableSlot *buckets_next(Buckets *buckets);
extern void buckets_clear(Buckets *buckets);

#endif /* SESSIONWIN_BUCKETS_H */
