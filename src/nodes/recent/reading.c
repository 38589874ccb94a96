/*
 * reading.c
 *	  Running SessionRecent's subplans, and evaluating its expressions.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "batch/reader.h"
#include "nodes/recent/recent_node.h"

/* Start a subplan again, with the values that its parameters now have. */
static PlanState *
restart(RecentNode *node, int kind)
{
	SubPlanState *read = list_nth(node->reads, kind);
	PlanState *input = read->planstate;
	ListCell *cell;

	foreach (cell, read->subplan->parParam)
		input->chgParam = bms_add_member(input->chgParam, lfirst_int(cell));
	ExecReScan(input);
	return input;
}

/* Set the times between which subplans read.  This ends the read before. */
static void
set_span(RecentNode *node, Period span)
{
	ParamExecData *params = node->node.css.ss.ps.state->es_param_exec_vals;
	MemoryContext caller = MemoryContextSwitchTo(node->read_context);

	MemoryContextReset(node->read_context);
	params[node->plan.from_param] =
		(ParamExecData){.value = scale_bound(&node->plan.scale, span.from, EARLIER)};
	params[node->plan.to_param] =
		(ParamExecData){.value = scale_bound(&node->plan.scale, span.to, LATER)};
	MemoryContextSwitchTo(caller);
}

/* Reading by the page checks privileges again, so only the query's own user may do it. */
static Reader *
open_reader(RecentNode *node, PlanState *input)
{
	MemoryContext caller = MemoryContextSwitchTo(node->read_context);
	Bitmapset *all = bms_add_range(NULL, 0, node->row->tts_tupleDescriptor->natts - 1);
	Reader *reader = GetUserId() == node->user ? reader_create(input, all)
											   : slot_reader_create(input, all);

	MemoryContextSwitchTo(caller);
	return reader;
}

static void
load_row(TupleTableSlot *slot, const Reader *reader, int row)
{
	ExecClearTuple(slot);
	for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++)
		slot_set(slot, i,
				 (NullableDatum){reader->columns[i].values[row],
								 column_nulls(&reader->columns[i])[row]});
	ExecStoreVirtualTuple(slot);
}

/*
 * Pass on each of a subplan's rows in a span, which READ_UNTIMED ignores.  Returns false
 * if the keys outgrew their memory.  The rest is then dropped, but still read, since a
 * Reader releases its buffers only at the end.
 */
bool
read_rows(RecentNode *node, ReadKind kind, Period span, RowReceiver receive)
{
	Reader *reader;
	int rows;

	set_span(node, span);
	reader = open_reader(node, restart(node, kind));
	while ((rows = reader_read(reader)) > 0)
	{
		const Datum *times = reader->columns[node->plan.time_column].values;

		if (edges_overflow(&node->edges))
			continue;
		for (int row = 0; row < rows; row++)
		{
			int64 time = unchecked_ticks(node->plan.kind, times[row]);

			if (kind != READ_UNTIMED && (time < span.from || time > span.to))
				continue;
			load_row(node->row, reader, row);
			receive(node, time);
		}
		ResetExprContext(node->node.css.ss.ps.ps_ExprContext);
	}
	return !edges_overflow(&node->edges);
}

/* The time of the outermost row in or very near a span, if there is one. */
bool
read_edge(RecentNode *node, Period span, int64 *time)
{
	TupleTableSlot *row;
	bool isnull;

	set_span(node, span);
	row = ExecProcNode(restart(node, READ_EDGE));
	if (TupIsNull(row))
		return false;
	*time = unchecked_ticks(node->plan.kind, slot_getattr(row, 1, &isnull));
	return true;
}

static NullableDatum
evaluate(RecentNode *node, ExprState *expression)
{
	NullableDatum result;

	result.value = ExecEvalExprSwitchContext(
		expression, node->node.css.ss.ps.ps_ExprContext, &result.isnull);
	return result;
}

static int64
read_gap_column(RecentNode *node, int read, GapUnit unit, int64 gap)
{
	PlanState *input = restart(node, read);

	for (;;)
	{
		TupleTableSlot *row = ExecProcNode(input);
		NullableDatum value;

		if (TupIsNull(row))
			return gap;
		value.value = slot_getattr(row, 1, &value.isnull);
		gap = longer_gap(gap, unit, value);
	}
}

int64
read_longest_gap(RecentNode *node)
{
	int64 gap = 1;
	int source = 0;
	ListCell *cell;

	foreach (cell, node->gaps)
		gap = longer_gap(gap, gap_unit(node->plan.gap_units, source++),
						 evaluate(node, lfirst(cell)));
	for (int i = READ_GAPS; i < list_length(node->reads); i++)
		gap = read_gap_column(node, i, gap_unit(node->plan.gap_units, source++), gap);
	return gap;
}

Period
read_period(RecentNode *node)
{
	Period period = ALL_TIME;
	ListCell *cell;

	foreach (cell, node->bounds)
		narrow_by_bound(&period, &node->plan, foreach_current_index(cell),
						evaluate(node, lfirst(cell)));
	return period;
}

/* How many sessions are wanted.  LIMIT NULL is no limit, and OFFSET NULL no offset. */
int64
read_limit(RecentNode *node)
{
	int64 wanted = 0;
	ListCell *cell;

	foreach (cell, node->limits)
	{
		NullableDatum count = evaluate(node, lfirst(cell));

		if (!count.isnull)
			wanted = clamp_ticks((int128) wanted + DatumGetInt64(count.value));
		else if (foreach_current_index(cell) == 0)
			wanted = PG_INT64_MAX;
	}
	return wanted;
}
