/*
 * session_recent.c
 *	  SessionRecent: returns only the rows that the wanted sessions can depend on.
 *
 * It has no outer plan.  It runs its subplans as often as widening.c needs.
 */
#include "postgres.h"

#include "commands/explain.h"
#include "executor/nodeSubplan.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "nodes/recent/recent_node.h"
#include "nodes/recent/trial.h"

static void
recent_begin(CustomScanState *css, EState *estate, int eflags)
{
	RecentNode *node = (RecentNode *) css;
	PlanState *state = &css->ss.ps;
	ListCell *cell;

	node->node.slot = css->ss.ss_ScanTupleSlot;
	node->bounds = ExecInitExprList(node->plan.bounds, state);
	node->limits = ExecInitExprList(node->plan.limits, state);
	node->gaps = ExecInitExprList(node->plan.gaps, state);
	node->user = GetUserId();

	/* Once the plan runs, it may be in parallel mode. */
	node->gaps_fail = !(eflags & EXEC_FLAG_EXPLAIN_ONLY) &&
					  !all_evaluate_without_error(node->plan.doubtful_gaps,
												  estate->es_param_list_info);
	node->read_context = AllocSetContextCreate(
		CurrentMemoryContext, "SessionRecent read", ALLOCSET_DEFAULT_SIZES);
	node->row = ExecInitExtraTupleSlot(estate, node->node.slot->tts_tupleDescriptor,
									   &TTSOpsVirtual);
	node->stored = ExecInitExtraTupleSlot(estate, node->node.slot->tts_tupleDescriptor,
										  &TTSOpsMinimalTuple);
	node->extent = (Period){PG_INT64_MAX, PG_INT64_MIN, true};
	edges_init(&node->edges, &node->plan, &css->ss);

	/* The executor starts and ends subplans, and tells those in subPlan of changes. */
	foreach (cell, node->plan.reads)
	{
		SubPlanState *read = lfirst(cell) ? ExecInitSubPlan(lfirst(cell), state) : NULL;

		node->reads = lappend(node->reads, read);
		if (read != NULL)
			state->subPlan = lappend(state->subPlan, read);
	}
}

/*
 * Find the rows of the SessionRecent at the bottom of a plan, before the plan is run.
 * Returns that node.  If it has given up, the plan must not be run.
 */
const RecentNode *
recent_search(PlanState *state)
{
	RecentNode *node;

	/* Nodes leave a rescan for changed parameters until they first run their input. */
	for (;; state = outerPlanState(state))
	{
		if (state->chgParam != NULL)
			ExecReScan(state);
		if (outerPlanState(state) == NULL)
			break;
	}
	if (!IsA(state, CustomScanState) ||
		((CustomScan *) state->plan)->methods != &session_recent_methods)
		elog(ERROR, "SessionChoice has no SessionRecent");

	node = (RecentNode *) state;
	if (node->found == NULL)
	{
		node->found = tuplestore_begin_heap(false, false, work_mem);
		node->gave_up = !find_recent_rows(node);
		edges_reset(&node->edges);
	}
	return node;
}

static inline bool
recent_fill(CustomScanState *css, TupleTableSlot *slot)
{
	RecentNode *node = (RecentNode *) css;

	return tuplestore_gettupleslot(node->found, true, false, node->stored) &&
		   borrow_row(slot, node->stored);
}

static TupleTableSlot *
recent_exec(CustomScanState *css)
{
	RecentNode *node = (RecentNode *) css;

	if (unlikely(node->found == NULL || node->gave_up))
		elog(ERROR, "SessionRecent was run without its rows");
	return node_next_row(css, recent_fill);
}

/* This serves for the end too. */
static void
recent_rescan(CustomScanState *css)
{
	RecentNode *node = (RecentNode *) css;

	ExecClearTuple(node->stored);
	if (node->found != NULL)
		tuplestore_end(node->found);
	node->found = NULL;
}

static void
explain_time(const char *label, TimeKind kind, int64 ticks, ExplainState *es)
{
	PGFunction output = kind == TIME_INT8		   ? int8out
						: kind == TIME_TIMESTAMPTZ ? timestamptz_out
												   : timestamp_out;

	ExplainPropertyText(
		label,
		DatumGetCString(DirectFunctionCall1(output, bound_from_ticks(kind, ticks))),
		es);
}

/* As in CREATE INDEX, after ON. */
static char *
index_text(List *names)
{
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	for_each_from (cell, names, 1)
		appendStringInfo(&text, "%s%s", text.len > 0 ? ", " : "",
						 quote_identifier(strVal(lfirst(cell))));
	return psprintf("%s (%s)", quote_identifier(strVal(linitial(names))), text.data);
}

static void
recent_explain(CustomScanState *css, List *ancestors, ExplainState *es)
{
	const RecentNode *node = (RecentNode *) css;
	Interval gap = {.time = node->longest_gap};

	ExplainPropertyText("Reads",
						node->plan.limits == NIL	 ? "the sessions of a period"
						: node->plan.inward == LATER ? "the first sessions"
													 : "the last sessions",
						es);
	if (node->search_failed && node->plan.missing_index != NIL)
		ExplainPropertyText("Missing Index", index_text(node->plan.missing_index), es);
	if (!es->analyze || node->extent.empty)
		return;
	ExplainPropertyText("Longest Gap",
						node->plan.kind == TIME_INT8
							? psprintf(INT64_FORMAT, node->longest_gap)
							: DatumGetCString(DirectFunctionCall1(
								  interval_out, IntervalPGetDatum(&gap))),
						es);
	explain_time("Read From", node->plan.kind, node->extent.from, es);
	explain_time("Read To", node->plan.kind, node->extent.to, es);
	ExplainPropertyInteger("Rounds", NULL, node->rounds, es);
}

static const CustomExecMethods recent_exec_methods = {
	.CustomName = "SessionRecent",
	.BeginCustomScan = recent_begin,
	.ExecCustomScan = recent_exec,
	.EndCustomScan = recent_rescan,
	.ReScanCustomScan = recent_rescan,
	.ExplainCustomScan = recent_explain,
};

static Node *
recent_create(CustomScan *scan)
{
	RecentNode *node = palloc0(sizeof(RecentNode));

	NodeSetTag(node, T_CustomScanState);
	node->node.css.methods = &recent_exec_methods;
	recent_plan_unpack(&node->plan, scan->custom_private);
	return (Node *) node;
}

const CustomScanMethods session_recent_methods = {"SessionRecent", recent_create};
