/*
 * guards.h
 *	  Keeping a flattened view from failing where the view itself does not.
 */
#ifndef SESSIONWIN_STREAM_GUARDS_H
#define SESSIONWIN_STREAM_GUARDS_H

#include "stream/catalog/flatten.h"

/* A whole FROM clause, the nullable side of an outer join, or a fence. */
typedef struct Scope
{
	Bitmapset *tables; /* but for a fence, less those of the nullable sides inside it */
	List *conditions;
	List *fences; /* a Scope for each materialized WITH query in it */
	bool nullable;
} Scope;

extern Bitmapset *add_dependents(const Flattened *flat, Bitmapset *tables);
extern void guard_probes(LookupTable *lookup, const Scope *scope,
						 const Bitmapset *unknown);
extern void guard_tables(const Flattened *flat, const Scope *scope,
						 const Bitmapset *tables);
extern void guard_fences(Flattened *flat, List *fences);

#endif /* SESSIONWIN_STREAM_GUARDS_H */
