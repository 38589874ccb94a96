/*
 * entry_exit.c
 *	  session_first and session_last.
 *
 * They work on parts while their values fit in a word, as a row's do (see
 * partition/record.h): a by-value type, or a varlena of up to 8 bytes.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "core/edge.h"
#include "fold/fold.h"

typedef struct EdgeFold
{
	EdgeOrder *order;
	MemoryContext context;
	Edge edge;
} EdgeFold;

typedef struct EdgePart
{
	uint64 known;
	int64 time;
	uint64 value;
} EdgePart;

static void
begin_edge(Fold *fold, bool last)
{
	EdgeFold *self = fold->extra = palloc0(sizeof(EdgeFold));

	self->context = CurrentMemoryContext;
	self->order = edge_order_create(last, fold->call->aggtype, fold->call->inputcollid,
									self->context);
}

static void
begin_first(Fold *fold, EState *estate)
{
	begin_edge(fold, false);
}

static void
begin_last(Fold *fold, EState *estate)
{
	begin_edge(fold, true);
}

/* Only the best of the rows is copied. */
static void
add_edge(Fold *fold, const Column *arguments, int rows)
{
	EdgeFold *self = fold->extra;
	const Datum *values = arguments[0].values;
	const int64 *times = (const int64 *) arguments[1].values;
	const bool *no_time = column_nulls(&arguments[1]);
	int best = -1;

	for (int row = 0; row < rows; row++)
		if (!no_time[row] &&
			(best < 0 || edge_prefers(self->order, times[row], values[row], times[best],
									  values[best])))
			best = row;
	if (best >= 0)
		edge_add(&self->edge, self->order, times[best], values[best], self->context);
}

/* The copy lasts until the next group's rows are added. */
static NullableDatum
finish_edge(Fold *fold)
{
	Edge *edge = &((EdgeFold *) fold->extra)->edge;
	NullableDatum result = {edge->value.value, !edge->known};

	edge->known = false;
	return result;
}

static inline Datum
part_value(const EdgeOrder *order, const EdgePart *part)
{
	return order->by_value ? part->value : PointerGetDatum(&part->value);
}

static pg_attribute_always_inline void
offer_to_part(const EdgeOrder *order, bool last, char *state, int64 time, Datum value)
{
	EdgePart *part = (EdgePart *) state;

	if (!part->known || edge_prefers_toward(last, order, time, value, part->time,
											part_value(order, part)))
		*part = (EdgePart){
			true, time, order->by_value ? value : load_word(DatumGetPointer(value), 0)};
}

static void
add_edge_to_parts(Fold *fold, char *const *parts, Size offset, const Datum *values,
				  const Column *second, const uint16 *rows, int count)
{
	const EdgeOrder *order = ((EdgeFold *) fold->extra)->order;
	const int64 *times = (const int64 *) second->values;

	if (rows != NULL || second->has_nulls)
		for (int i = 0; i < count; i++)
		{
			int row = rows != NULL ? rows[i] : i;

			if (!column_nulls(second)[row])
				offer_to_part(order, order->last, parts[row] + offset, times[row],
							  values[row]);
		}
	else if (order->last)
		for (int row = 0; row < count; row++)
			offer_to_part(order, true, parts[row] + offset, times[row], values[row]);
	else
		for (int row = 0; row < count; row++)
			offer_to_part(order, false, parts[row] + offset, times[row], values[row]);
}

static void
combine_edge(Fold *fold, const FoldState *state)
{
	EdgeFold *self = fold->extra;
	const EdgePart *part = (const EdgePart *) state;

	if (part->known)
		edge_add(&self->edge, self->order, part->time, part_value(self->order, part),
				 self->context);
}

#define EDGE_METHODS \
	.arguments = 2, .add = add_edge, .finish = finish_edge, \
	.part_size = sizeof(EdgePart), .add_pairs_to_parts = add_edge_to_parts, \
	.combine = combine_edge

const FoldMethods fold_session_first = {.begin = begin_first, EDGE_METHODS};
const FoldMethods fold_session_last = {.begin = begin_last, EDGE_METHODS};
