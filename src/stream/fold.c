/*
 * fold.c
 *	  Merging sessions from their columns alone, for a view that allows it.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "core/ticks.h"
#include "stream/fold.h"

struct Folder
{
	const Definition *definition;
	FmgrInfo *combine;	 /* by column, for totals */
	ExprState **derived; /* by column, for the others */
	ExprContext *context;
};

Folder *
folder_create(const Definition *definition)
{
	int count = definition->row->natts;
	Folder *folder = palloc(sizeof(Folder));

	folder->definition = definition;
	folder->combine = palloc(count * sizeof(FmgrInfo));
	folder->derived = palloc0(count * sizeof(ExprState *));
	folder->context = CreateStandaloneExprContext();
	folder->context->ecxt_scantuple =
		MakeSingleTupleTableSlot(definition->row, &TTSOpsVirtual);

	for (int i = 0; i < count; i++)
	{
		const Column *column = &definition->columns[i];

		if (column->kind == COLUMN_TOTAL)
			fmgr_info(column->combine, &folder->combine[i]);
		else if (column->kind == COLUMN_OTHER)
			folder->derived[i] =
				ExecInitExpr(expression_planner(column->derived), NULL);
	}
	return folder;
}

static void
add_totals(Folder *folder, Session *sum, const Session *piece)
{
	const Definition *definition = folder->definition;

	for (int i = 0; i < definition->row->natts; i++)
	{
		if (definition->columns[i].kind != COLUMN_TOTAL || piece->isnull[i])
			continue;
		sum->values[i] =
			sum->isnull[i]
				? piece->values[i]
				: FunctionCall2Coll(&folder->combine[i],
									TupleDescAttr(definition->row, i)->attcollation,
									sum->values[i], piece->values[i]);
		sum->isnull[i] = false;
	}
}

/*
 * The session that these pieces make, which together cover [start, end).  It points
 * into them and into the current context, and lasts until the next call.
 */
Session
fold_sessions(Folder *folder, List *pieces, TimestampTz start, TimestampTz end)
{
	const Definition *definition = folder->definition;
	TupleTableSlot *row = ExecClearTuple(folder->context->ecxt_scantuple);
	Session sum = {start, end, row->tts_values, row->tts_isnull};
	const Session *first = linitial(pieces);
	int count = definition->row->natts;
	ListCell *cell;

	memcpy(sum.values, first->values, count * sizeof(Datum));
	memcpy(sum.isnull, first->isnull, count * sizeof(bool));
	for_each_from (cell, pieces, 1)
		add_totals(folder, &sum, lfirst(cell));
	sum.values[definition->session] = range_from_ticks(TIME_TIMESTAMPTZ, start, end);

	ExecStoreVirtualTuple(row);
	ResetExprContext(folder->context);
	for (int i = 0; i < count; i++)
		if (folder->derived[i] != NULL)
			sum.values[i] = ExecEvalExprSwitchContext(folder->derived[i],
													  folder->context, &sum.isnull[i]);
	return sum;
}
