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
	CHOICE_OUTER_HASHES,
	CHOICE_WIDE_PLAN
};

/*
 * Have a node return its inputs' own slots, of whatever kind, if it would only copy them.
 * The server cannot tell if there is a constant, as for each column that is not used.
 */
static void
drop_idle_projection(PlanState *state)
{
	const Plan *plan = state->plan;
	List *inputs = outerPlan(plan)->targetlist;
	ListCell *cell;

	if (list_length(plan->targetlist) != list_length(inputs))
		return;
	foreach (cell, plan->targetlist)
	{
		Expr *column = lfirst_node(TargetEntry, cell)->expr;
		TargetEntry *input = list_nth(inputs, foreach_current_index(cell));

		if (IsA(column, Var) ? ((Var *) column)->varattno != input->resno
							 : !IsA(column, Const) || !equal(column, input->expr))
			return;
	}
	state->ps_ProjInfo = NULL;
	state->resultopsset = true;
	state->resultopsfixed = false;
}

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
	drop_idle_projection(&css->ss.ps);
	if (IsA(node->full, GatherState))
		drop_idle_projection(node->full);
	if (intVal(list_nth(private, CHOICE_IS_JOINED)))
		node->buckets = buckets_create(node->full, list_nth(private, CHOICE_ROW_HASHES),
									   list_nth(private, CHOICE_OUTER_HASHES));
}

static inline bool
reads_buckets(const ChoiceNode *node)
{
	return node->buckets != NULL && node->chosen == node->full;
}

static inline TupleTableSlot *
next_input(const ChoiceNode *node)
{
	return reads_buckets(node) ? buckets_next(node->buckets)
							   : ExecProcNode(node->chosen);
}

static inline bool
choice_fill(CustomScanState *css, TupleTableSlot *slot)
{
	return borrow_row(slot, next_input((ChoiceNode *) css));
}

/* Give a node a copy of its plan that it may change, since the original may be cached. */
static Plan *
own_plan(PlanState *state, Size size)
{
	return state->plan = memcpy(palloc(size), state->plan, size);
}

/*
 * Undo what filter_in_workers() planned.  The Gather must not have run yet: it reads
 * both plans when it first does, and from then on its scans share their state.
 */
static void
adapt_to_wide_period(ChoiceNode *node)
{
	List *private = ((CustomScan *) node->node.css.ss.ps.plan)->custom_private;
	WidePlan wide = intVal(list_nth(private, CHOICE_WIDE_PLAN));
	PlanState *partial = outerPlanState(node->full);

	if (wide == WIDE_UNCHANGED)
		return;
	own_plan(partial, sizeof(CustomScan))->qual = NIL;
	partial->qual = NULL;
	if (wide == WIDE_SERIAL)
		((Gather *) own_plan(node->full, sizeof(Gather)))->num_workers = 0;
}

static PlanState *
choose_plan(ChoiceNode *node)
{
	if (node->buckets == NULL || !buckets_are_current(node->buckets))
	{
		const RecentNode *recent = recent_search(outerPlanState(node));

		if (!recent->gave_up)
			return outerPlanState(node);
		if (recent->is_wide && node->full_reads == 0)
			adapt_to_wide_period(node);
	}
	node->full_reads++;
	return node->full;
}

static TupleTableSlot *
choice_exec(CustomScanState *css)
{
	ChoiceNode *node = (ChoiceNode *) css;

	if (node->chosen == NULL)
	{
		node->chosen = choose_plan(node);
		if (reads_buckets(node))
			buckets_begin_scan(node->buckets);
	}
	return css->ss.ps.ps_ProjInfo == NULL ? next_input(node)
										  : node_next_row(css, choice_fill);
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
