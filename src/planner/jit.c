/*
 * jit.c
 *	  Doing without JIT where it would compile a scan that is never run.
 *
 * The planner chooses JIT by the cost of the whole plan.  If most of that is a scan that
 * a hashed node reads by itself, compiling would take longer than the query.  So we apply
 * the server's threshold again, to the rest of the plan.
 *
 * The costs above a SessionChoice are for all the rows of its full read, and a join's for
 * a guess at its outer rows, so they grow with a history that is not expected to be read.
 * Such a plan is compiled only if some other scan is worth it.
 *
 * That must come before any node is initialized.  The first expression would load LLVM,
 * and from then on so would every parallel worker of the connection.  The planner's hook
 * will not do, as it misses the query that loads our library.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "jit/jit.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "batch/reader.h"
#include "nodes/recent/recent_plan.h"
#include "planner/path.h"

typedef bool (*PlanTest)(const Plan *plan, Cost least);

static ExecutorStart_hook_type next_start_hook;

static bool
has_methods(const Plan *plan, const CustomScanMethods *methods)
{
	return IsA(plan, CustomScan) && ((const CustomScan *) plan)->methods == methods;
}

static List *
children_of(const Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_Append:
			return ((const Append *) plan)->appendplans;
		case T_MergeAppend:
			return ((const MergeAppend *) plan)->mergeplans;
		case T_SubqueryScan:
			return list_make1(((const SubqueryScan *) plan)->subplan);
		case T_CustomScan:
			return lappend(list_copy(((const CustomScan *) plan)->custom_plans),
						   outerPlan(plan));
		default:
			return list_make2(outerPlan(plan), innerPlan(plan));
	}
}

static bool
have_node(List *plans, PlanTest test, Cost least)
{
	ListCell *cell;

	check_stack_depth();
	foreach (cell, plans)
	{
		const Plan *plan = lfirst(cell);

		if (plan != NULL &&
			(test(plan, least) || have_node(children_of(plan), test, least)))
			return true;
	}
	return false;
}

/* A PlanTest for a hashed node that reads by the page, and costs so much. */
static bool
is_batched(const Plan *plan, Cost least)
{
	return (has_methods(plan, &session_hash_aggregate_methods) ||
			has_methods(plan, &session_window_methods) ||
			has_methods(plan, &session_sort_methods)) &&
		   plan->total_cost >= least && plan_is_batched(outerPlan(plan));
}

/* A PlanTest. */
static bool
is_recent(const Plan *plan, Cost least)
{
	return has_methods(plan, &session_recent_methods);
}

/* A PlanTest for a scan or an Append that costs so much without a SessionRecent. */
static bool
is_other_scan(const Plan *plan, Cost least)
{
	return outerPlan(plan) == NULL && !IsA(plan, Result) && plan->total_cost >= least &&
		   !have_node(list_make1(unconstify(Plan *, plan)), is_recent, 0);
}

/* A SQL function starts every call in one lasting context, so we leave nothing there. */
static bool
is_not_worth_compiling(const PlannedStmt *statement)
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "session JIT decision", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Plan *top = statement->planTree;
	List *plans = lcons(top, list_copy(statement->subplans));
	bool result = have_node(plans, is_batched, top->total_cost - jit_above_cost) ||
				  (have_node(plans, is_recent, 0) &&
				   !have_node(list_make1(top), is_other_scan, jit_above_cost));

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return result;
}

/* The plan may be cached, and then keeps the decision as it does the planner's own. */
static void
start_executor(QueryDesc *query, int eflags)
{
	PlannedStmt *statement = query->plannedstmt;

	if (statement->jitFlags != PGJIT_NONE && is_not_worth_compiling(statement))
		statement->jitFlags = PGJIT_NONE;
	(next_start_hook ? next_start_hook : standard_ExecutorStart)(query, eflags);
}

/* Call this before a plan may get a hashed node.  Other connections need no hook. */
void
reconsider_jit_at_start(void)
{
	static bool hooked;

	if (hooked)
		return;
	next_start_hook = ExecutorStart_hook;
	ExecutorStart_hook = start_executor;
	hooked = true;
}
