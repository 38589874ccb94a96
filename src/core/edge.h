/*
 * edge.h
 *	  The value at the earliest or the latest time, from rows in any order.
 *
 * Among rows with that time it is the least or the greatest value, so that no result
 * depends on the order of ties.
 */
#ifndef SESSIONWIN_EDGE_H
#define SESSIONWIN_EDGE_H

#include "core/kept.h"

/* Which edge is wanted, and of what type. */
typedef struct EdgeOrder
{
	bool last;
	Oid type;
	int16 length;
	bool by_value;
	Oid collation;
	FmgrInfo *compare;
	MemoryContext scratch; /* for calls of that */
} EdgeOrder;

/* It starts out as zeros. */
typedef struct Edge
{
	bool known;
	int64 time; /* as stored, not in ticks: it is only compared */
	Kept value;
} Edge;

extern EdgeOrder *edge_order_create(bool last, Oid type, Oid collation,
									MemoryContext context);
extern bool edge_wins_tie(const EdgeOrder *order, Datum value, Datum best);

/* As edge_prefers(), for a loop that has order->last as a constant. */
static inline bool
edge_prefers_toward(bool last, const EdgeOrder *order, int64 time, Datum value,
					int64 best_time, Datum best)
{
	if (unlikely(time == best_time))
		return edge_wins_tie(order, value, best);
	return (time > best_time) == last;
}

/* Is a row further out than the best so far? */
static inline bool
edge_prefers(const EdgeOrder *order, int64 time, Datum value, int64 best_time,
			 Datum best)
{
	return edge_prefers_toward(order->last, order, time, value, best_time, best);
}

/* Add a row.  If its value is needed, that is copied to "context". */
static inline void
edge_add(Edge *edge, const EdgeOrder *order, int64 time, Datum value,
		 MemoryContext context)
{
	if (edge->known && !edge_prefers(order, time, value, edge->time, edge->value.value))
		return;
	edge->known = true;
	edge->time = time;
	keep_datum(&edge->value, value, order->by_value, order->length, context);
}

#endif /* SESSIONWIN_EDGE_H */
