/*
 * recent_node.h
 *	  The state of SessionRecent.
 */
#ifndef SESSIONWIN_RECENT_NODE_H
#define SESSIONWIN_RECENT_NODE_H

#include "utils/tuplesort.h"
#include "utils/tuplestore.h"

#include "nodes/node.h"
#include "nodes/recent/edges.h"

typedef struct Frontier
{
	bool done;
	bool sampled; /* has sampling.c looked beyond it? */
	int64 unread; /* the first position that has not been read */
	int64 step;
} Frontier;

typedef struct RecentNode
{
	SessionNode node; /* only for node_next_row() */
	RecentPlan plan;
	List *bounds; /* ExprStates of the plan's lists */
	List *limits;
	List *gaps;
	List *reads; /* SubPlanStates, or NULLs */
	Oid user;	 /* who started the query */
	MemoryContext read_context;
	TupleTableSlot *row;	/* from a subplan */
	TupleTableSlot *stored; /* from "sort" or "found" */
	Edges edges;
	Spending spent;
	bool gaps_fail; /* does one of the plan's doubtful_gaps? */

	/* The current scan */
	Tuplestorestate *found; /* the rows to return; NULL before the search */
	bool gave_up;
	bool is_wide; /* the period */
	int64 gap;
	int64 wanted;	 /* sessions, with a limit; otherwise zero */
	int64 stretches; /* of which a row was found while searching */
	Frontier frontiers[SIDES];

	/* The current round */
	Tuplesortstate *sort;
	Side side;
	bool searching;		  /* are too few stretches complete? */
	const EdgeKey *probe; /* the key that READ_KEY is reading, if any */
	int64 room;			  /* how many more rows it may sort */
	int64 outermost;	  /* the least position among its rows */

	/* The current sample */
	int samples;		/* how many came before it */
	bool persists;		/* has an open key a row in it, and in all of those? */
	int64 sampled_rows; /* of open keys, in all */

	/* For EXPLAIN, over all scans */
	Period extent;
	int64 longest_gap;
	int64 rounds;
	bool search_failed;
} RecentNode;

/* Receives node->row.  "time" means nothing if the row has none. */
typedef void (*RowReceiver)(RecentNode *node, int64 time);

/* reading.c */
extern bool read_rows(RecentNode *node, ReadKind kind, Period span,
					  RowReceiver receive);
extern bool read_edge(RecentNode *node, Period span, int64 *time);
extern int64 read_longest_gap(RecentNode *node);
extern Period read_period(RecentNode *node);
extern int64 read_limit(RecentNode *node);

/* sampling.c */
typedef enum Outlook
{
	OUTLOOK_ENDS,		/* or nothing is known */
	OUTLOOK_ENDLESS,	/* an open key goes on further than the rounds can follow */
	OUTLOOK_WHOLE_KEYS, /* likewise, but READ_WHOLE_KEY can */
	OUTLOOK_MIXED /* ask again after a round, when the keys that do end have closed */
} Outlook;

extern Outlook sample_ahead(RecentNode *node);

/* widening.c */
extern bool find_recent_rows(RecentNode *node);

/* session_recent.c */
extern const RecentNode *recent_search(PlanState *state);

/* For node_next_row(): give its slot the values of another. */
static inline bool
borrow_row(TupleTableSlot *slot, TupleTableSlot *row)
{
	if (TupIsNull(row))
		return false;
	slot_getallattrs(row);
	for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++)
		slot_set(slot, i, (NullableDatum){row->tts_values[i], row->tts_isnull[i]});
	return true;
}

#endif /* SESSIONWIN_RECENT_NODE_H */
