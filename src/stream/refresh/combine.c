/*
 * combine.c
 *	  Merging sessions from their columns alone, for a view that allows it.
 *
 * This is only ever a faster way to the result that rereading the source would give.
 */
#include "postgres.h"

#include "optimizer/optimizer.h"

#include "core/ticks.h"
#include "fold/merge.h"
#include "stream/refresh/combine.h"
#include "stream/refresh/widen.h"

/* Edges come first, so that they are compared before their times are merged. */
static List *
find_totals(const Definition *definition)
{
	List *totals = NIL;

	for (int i = 0; i < totals_end(definition); i++)
	{
		const Aggref *call = (Aggref *) definition->columns[i];
		Merge merge = IsA(call, Aggref) ? merge_for(call) : (Merge){0};
		Total *total = palloc(sizeof(Total));

		*total = (Total){.column = i, .call = call};
		if (merge.kind == MERGE_BY_FUNCTION)
		{
			fmgr_info(merge.function, &total->combine);
			totals = lappend(totals, total);
		}
		else if (merge.kind == MERGE_FIRST || merge.kind == MERGE_LAST)
		{
			total->edge = edge_order_create(merge.kind == MERGE_LAST, call->aggtype,
											call->inputcollid, CurrentMemoryContext);
			total->time_column = column_with(definition, edge_time(call));
			totals = lcons(total, totals);
		}
	}
	return totals;
}

/* NULL if the expression needs more than these columns. */
static ExprState *
plan_derived(const Combiner *combiner, Expr *expression, const Bitmapset *known)
{
	Expr *derived = definition_derive(
		combiner->definition,
		combiner->totals != NIL ? without_averages(expression) : expression, known);

	return derived ? ExecInitExpr(expression_planner(derived), NULL) : NULL;
}

/* Derive what can be from the keys, the session and these.  Returns them all. */
static Bitmapset *
plan_columns(Combiner *combiner, Bitmapset *known)
{
	const Definition *definition = combiner->definition;

	known = bms_add_member(known, definition->session);
	for (int i = 0; i < definition->nkeys; i++)
		known = bms_add_member(known, definition->keys[i]);
	combiner->derived = palloc0(definition->shown->natts * sizeof(ExprState *));
	for (int i = 0; i < definition->shown->natts; i++)
		if (!bms_is_member(i, known))
			combiner->derived[i] =
				plan_derived(combiner, definition->columns[i], known);
	combiner->context = CreateStandaloneExprContext();
	combiner->context->ecxt_scantuple =
		MakeSingleTupleTableSlot(definition->row, &TTSOpsVirtual);
	return known;
}

/* NULL unless every column of a merged session can be had from those of its pieces. */
Combiner *
combiner_create(const Definition *definition)
{
	Combiner *combiner = palloc(sizeof(Combiner));
	Bitmapset *known = NULL;
	ListCell *cell;

	if (!definition->folds)
		return NULL;
	*combiner = (Combiner){.definition = definition, .totals = find_totals(definition)};
	foreach (cell, combiner->totals)
		known = bms_add_member(known, ((Total *) lfirst(cell))->column);
	known = plan_columns(combiner, known);
	combiner->having = plan_derived(combiner, definition->having, known);
	return combiner;
}

/* A combiner for one stored session, which gives it another range.  Every view has this. */
Combiner *
deriver_create(const Definition *definition)
{
	Combiner *combiner = palloc(sizeof(Combiner));
	Bitmapset *known = NULL;

	*combiner = (Combiner){.definition = definition};
	for (int i = 0; i < definition->shown->natts; i++)
		if (IsA(definition->columns[i], Aggref))
			known = bms_add_member(known, i);
	(void) plan_columns(combiner, known);
	return combiner;
}

static Datum
merge_total(Total *total, const Session *a, const Session *b)
{
	Datum first = a->values[total->column];
	Datum second = b->values[total->column];

	if (total->edge == NULL)
		return FunctionCall2Coll(&total->combine, total->call->inputcollid, first,
								 second);
	return edge_prefers(total->edge, DatumGetInt64(b->values[total->time_column]),
						second, DatumGetInt64(a->values[total->time_column]), first)
			   ? second
			   : first;
}

/* The sum then points into the piece, and into the current context. */
void
combine_totals(const Combiner *combiner, Session *sum, const Session *piece)
{
	ListCell *cell;

	foreach (cell, combiner->totals)
	{
		Total *total = lfirst(cell);
		int i = total->column;

		if (piece->isnull[i])
			continue;
		sum->values[i] =
			sum->isnull[i] ? piece->values[i] : merge_total(total, sum, piece);
		sum->isnull[i] = false;
	}
}

static void
derive_columns(const Combiner *combiner, Session *sum)
{
	const Definition *definition = combiner->definition;
	int having = totals_end(definition);
	bool hidden = false;

	ResetExprContext(combiner->context);
	if (combiner->having != NULL)
	{
		sum->values[having] = ExecEvalExprSwitchContext(
			combiner->having, combiner->context, &sum->isnull[having]);
		hidden = session_is_hidden(definition, sum);
	}
	for (int i = 0; i < definition->shown->natts; i++)
	{
		if (combiner->derived[i] == NULL)
			continue;
		if (hidden)
			sum->isnull[i] = true;
		else
			sum->values[i] = ExecEvalExprSwitchContext(
				combiner->derived[i], combiner->context, &sum->isnull[i]);
	}
}

/*
 * The session that these pieces make, which together cover [start, end).  It points
 * into them and into the current context, and lasts until the next call.
 */
Session
combine_sessions(Combiner *combiner, List *pieces, TimestampTz start, TimestampTz end)
{
	const Definition *definition = combiner->definition;
	TupleTableSlot *row = ExecClearTuple(combiner->context->ecxt_scantuple);
	Session sum = {start, end, row->tts_values, row->tts_isnull};
	const Session *first = linitial(pieces);
	int count = definition->row->natts;
	ListCell *cell;

	memcpy(sum.values, first->values, count * sizeof(Datum));
	memcpy(sum.isnull, first->isnull, count * sizeof(bool));
	for_each_from (cell, pieces, 1)
		combine_totals(combiner, &sum, lfirst(cell));
	sum.values[definition->session] = range_from_ticks(TIME_TIMESTAMPTZ, start, end);
	sum.isnull[definition->session] = false;
	ExecStoreVirtualTuple(row);
	derive_columns(combiner, &sum);
	return sum;
}
