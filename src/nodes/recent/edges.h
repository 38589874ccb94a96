/*
 * edges.h
 *	  The keys whose rows come near an edge of what SessionRecent has read.
 */
#ifndef SESSIONWIN_EDGES_H
#define SESSIONWIN_EDGES_H

#include "nodes/execnodes.h"

#include "nodes/recent/recent_plan.h"

typedef struct EdgeKey
{
	MinimalTuple values;
	bool has_null; /* in a column that READ_KEY would compare */

	/* By side: may an unread row continue the key's rows, and where do those end? */
	bool open[SIDES];
	int64 reach[SIDES];

	int samples; /* in how many successive ones it had a row */
} EdgeKey;

typedef struct Edges
{
	const RecentPlan *plan;
	MemoryContext context; /* lasts for one search */
	TupleHashTable table;
	TupleTableSlot *sought;
	TupleTableSlot *probed; /* holds the values of READ_KEY's parameters */
	List *open[SIDES];		/* EdgeKeys */
} Edges;

extern void edges_init(Edges *edges, const RecentPlan *plan, ScanState *parent);
extern void edges_reset(Edges *edges);
extern bool edges_overflow(const Edges *edges);
extern EdgeKey *edges_find(Edges *edges, TupleTableSlot *row, bool create);
extern void edges_reach(Edges *edges, EdgeKey *key, Side side, int64 position);
extern void edges_close(Edges *edges, Side side, int64 unread, int64 gap);
extern bool edges_allow_probes(const Edges *edges, Side side);
extern void edges_set_params(Edges *edges, const EdgeKey *key, ParamExecData *params);

/*
 * A "position" is a time as one side sees it: further out is greater.  Inverting the
 * bits reverses the order without overflow, and also turns a position back into a time.
 */
static inline int64
position_on(Side side, int64 time)
{
	return side == LATER ? time : ~time;
}

/* The times from one position to another that is further out. */
static inline Period
span_on(Side side, int64 inner, int64 outer)
{
	return side == LATER ? (Period){inner, outer, false}
						 : (Period){~outer, ~inner, false};
}

static inline bool
within_gap(int64 inner, int64 outer, int64 gap)
{
	return (int128) outer - inner < gap;
}

#endif /* SESSIONWIN_EDGES_H */
