/*
 * detoast.h
 *	  Reading a function's argument that is a set, through a cache of stored sets.
 */
#ifndef SESSIONWIN_DETOAST_H
#define SESSIONWIN_DETOAST_H

#include "type/set.h"

/* Only the last two sets that were got are valid, so do not keep one between calls. */
#define PG_GETARG_SET(n) cached_set(PG_GETARG_DATUM(n))
#define PG_FREE_SET(set, n) cached_set_release(set, PG_GETARG_DATUM(n))

extern const SessionSet *cached_set(Datum value);
extern void cached_set_release(const SessionSet *set, Datum value);
extern SessionSet *cached_set_copy(Datum value);
extern int64 cached_set_events(Datum value);

#endif /* SESSIONWIN_DETOAST_H */
