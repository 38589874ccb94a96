/*
 * session_choice.c
 *	  SessionChoice: runs one of two plans for the same sessions.
 *
 * The outer plan ends in a SessionRecent, and the inner one reads all rows.  The inner
 * one is run only if that node gives up, which it does before it returns any row.
 */
#include "postgres.h"

#include "commands/explain.h"
#include "jit/jit.h"

#include "nodes/recent/buckets.h"
#include "nodes/recent/recent_node.h"

typedef struct ChoiceNode
{
	SessionNode node;  /* only for node_next_row() */
	PlanState *full;   /* the inner plan */
	PlanState *chosen; /* NULL at the start of a scan */
	Buckets *buckets;  /* for a join: what the inner plan returned */
	int64 full_reads;  /* for EXPLAIN */
} ChoiceNode;

/* The items of custom_private. */
enum
{
	CHOICE_COLUMNS,
	CHOICE_IS_JOINED,
	CHOICE_ROW_HASHES,
	CHOICE_OUTER_HASHES
};

static void
choice_begin(CustomScanState *css, EState *estate, int eflags)
{
	ChoiceNode *node = (ChoiceNode *) css;
	Plan *plan = css->ss.ps.plan;
	List *private = ((CustomScan *) plan)->custom_private;
	int jit_flags = estate->es_jit_flags;

	/* One plan has few rows and the other is not expected to run, so compile neither. */
	estate->es_jit_flags = PGJIT_NONE;
	node->node.slot = css->ss.ss_ScanTupleSlot;
	outerPlanState(css) = ExecInitNode(outerPlan(plan), estate, eflags);
	node->full = innerPlanState(css) = ExecInitNode(innerPlan(plan), estate, eflags);
	estate->es_jit_flags = jit_flags;
	if (intVal(list_nth(private, CHOICE_IS_JOINED)))
		node->buckets = buckets_create(node->full, list_nth(private, CHOICE_ROW_HASHES),
									   list_nth(private, CHOICE_OUTER_HASHES));
}

static inline bool
reads_buckets(const ChoiceNode *node)
{
	return node->buckets != NULL && node->chosen == node->full;
}

static inline bool
choice_fill(CustomScanState *css, TupleTableSlot *slot)
{
	ChoiceNode *node = (ChoiceNode *) css;

	return borrow_row(slot, reads_buckets(node) ? buckets_next(node->buckets)
												: ExecProcNode(node->chosen));
}

static TupleTableSlot *
choice_exec(CustomScanState *css)
{
	ChoiceNode *node = (ChoiceNode *) css;

	if (node->chosen == NULL)
	{
		bool found = !(node->buckets != NULL && buckets_are_current(node->buckets)) &&
					 recent_search(outerPlanState(css));

		node->chosen = found ? outerPlanState(css) : node->full;
		node->full_reads += !found;
		if (reads_buckets(node))
			buckets_begin_scan(node->buckets);
	}
	return node_next_row(css, choice_fill);
}

static void
choice_rescan(CustomScanState *css)
{
	ChoiceNode *node = (ChoiceNode *) css;

	if (node->chosen != NULL && node->chosen->chgParam == NULL && !reads_buckets(node))
		ExecReScan(node->chosen);
	node->chosen = NULL;
}

static void
choice_end(CustomScanState *css)
{
	ChoiceNode *node = (ChoiceNode *) css;

	if (node->buckets != NULL)
		buckets_clear(node->buckets);
	ExecEndNode(outerPlanState(css));
	ExecEndNode(node->full);
}

static void
choice_explain(CustomScanState *css, List *ancestors, ExplainState *es)
{
	const ChoiceNode *node = (ChoiceNode *) css;

	if (!es->analyze)
		return;
	ExplainPropertyInteger("Full Reads", NULL, node->full_reads, es);

	/* The query is over.  A plan that it never ran, with all its partitions, is clutter. */
	if (node->full_reads == 0 && !es->verbose)
		innerPlanState(css) = NULL;
}

static const CustomExecMethods choice_exec_methods = {
	.CustomName = "SessionChoice",
	.BeginCustomScan = choice_begin,
	.ExecCustomScan = choice_exec,
	.EndCustomScan = choice_end,
	.ReScanCustomScan = choice_rescan,
	.ExplainCustomScan = choice_explain,
};

static Node *
choice_create(CustomScan *scan)
{
	ChoiceNode *node = palloc0(sizeof(ChoiceNode));

	NodeSetTag(node, T_CustomScanState);
	node->node.css.methods = &choice_exec_methods;

	/* As in node_create(), EXPLAIN is to follow the columns down to the outer plan. */
	scan->custom_scan_tlist = list_nth(scan->custom_private, CHOICE_COLUMNS);
	return (Node *) node;
}

const CustomScanMethods session_choice_methods = {"SessionChoice", choice_create};
