/*
 * bounds.h
 *	  The stretch of time that a partition of the source holds.
 */
#ifndef SESSIONWIN_STREAM_BOUNDS_H
#define SESSIONWIN_STREAM_BOUNDS_H

#include "stream/catalog/survey.h"

extern void leaf_find_bounds(const Definition *definition, Leaf *leaf);

static inline bool
leaf_is_bounded(const Leaf *leaf)
{
	return leaf->from != DT_NOBEGIN || leaf->until != DT_NOEND;
}

#endif /* SESSIONWIN_STREAM_BOUNDS_H */
