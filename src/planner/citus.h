/*
 * citus.h
 *	  Recognising tables that Citus has distributed.
 */
#ifndef SESSIONWIN_CITUS_H
#define SESSIONWIN_CITUS_H

#include "nodes/pathnodes.h"

extern bool is_citus_table(Oid table);
extern void check_keys_confine_shards(PlannerInfo *root, List *keys);

#endif /* SESSIONWIN_CITUS_H */
