/*
 * numeric.c
 *	  sum, avg, min and max of numeric.
 *
 * Small values (see core/scaled.h) are folded as integers, and only they go into parts.
 * The rest, NaN and the infinities among them, are kept apart in a numeric and go
 * through the server's own arithmetic, which also puts the two together at the end.
 *
 * A small value is under 2^94, so 2^32 of them cannot overflow a state.  A part has at
 * most 2^30, and a group's sum is moved to the numeric in time.
 * Unlike the server's, a sum fails as soon as it passes 10^131072, and not only if it
 * ends there.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "utils/datum.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"

#include "core/scaled.h"
#include "fold/fold.h"

#define LARGE_SUM ((int128) 1 << 125)

typedef struct Rest
{
	Datum value; /* zero if there has been none */
	MemoryContext scratch;
} Rest;

static void
begin_rest(Fold *fold, EState *estate)
{
	Rest *rest = fold->extra = palloc0(sizeof(Rest));

	rest->scratch = AllocSetContextCreate(CurrentMemoryContext, "session numeric",
										  ALLOCSET_SMALL_SIZES);
}

static void
add_to_rest(Fold *fold, PGFunction operation, Datum value)
{
	Rest *rest = fold->extra;
	MemoryContext caller = MemoryContextSwitchTo(rest->scratch);

	value = rest->value == 0 ? PointerGetDatum(PG_DETOAST_DATUM(value))
							 : DirectFunctionCall2(operation, rest->value, value);
	MemoryContextSwitchTo(GetMemoryChunkContext(rest));
	value = datumCopy(value, false, -1);
	if (rest->value != 0)
		pfree(DatumGetPointer(rest->value));
	rest->value = value;
	MemoryContextSwitchTo(caller);
	MemoryContextReset(rest->scratch);
}

/* The small values as a numeric.  A sum is shown with the most decimals of any input. */
static Datum
small_result(const FoldState *state)
{
	return numeric_from_scaled(state->exact, pg_leftmost_one_pos64(state->scales));
}

static NullableDatum
finish_with(Fold *fold, PGFunction operation)
{
	Rest *rest = fold->extra;
	Datum result;

	if (likely(rest->value == 0))
		return fold->state.scales == 0 ? FOLD_NULL
									   : FOLD_RESULT(small_result(&fold->state));
	if (fold->state.scales != 0)
		add_to_rest(fold, operation, small_result(&fold->state));
	result = datumCopy(rest->value, false, -1);
	pfree(DatumGetPointer(rest->value));
	rest->value = 0;
	return FOLD_RESULT(result);
}

/* Inlined, so that "step" is too. */
static pg_attribute_always_inline void
add_values(Fold *fold, const Column *column, int rows, void (*step)(FoldState *, Datum),
		   PGFunction operation)
{
	FoldState state = fold->state;

	for (int row = 0; row < rows; row++)
	{
		if (likely(numeric_is_small(column->values[row])))
			step(&state, column->values[row]);
		else
		{
			state.count++;
			add_to_rest(fold, operation, column->values[row]);
		}
	}
	fold->state = state;
}

static inline void
sum_step(FoldState *state, Datum value)
{
	uint64 scale = UINT64CONST(1) << small_scale(value);

	state->exact += scaled_from_small(value);
	state->scales |= scale;
	state->count++;
}
DEFINE_ADD_TO_PARTS(sum);

static void
avoid_overflow(Fold *fold)
{
	if (likely(fold->state.exact < LARGE_SUM && fold->state.exact > -LARGE_SUM))
		return;
	add_to_rest(fold, numeric_add, small_result(&fold->state));
	fold->state.exact = 0;
}

static void
sum_add(Fold *fold, const Column *arguments, int rows)
{
	add_values(fold, arguments, rows, sum_step, numeric_add);
	avoid_overflow(fold);
}

static void
combine_sums(Fold *fold, const FoldState *part)
{
	fold->state.count += part->count;
	fold->state.exact += part->exact;
	fold->state.scales |= part->scales;
	avoid_overflow(fold);
}

static NullableDatum
finish_sum(Fold *fold)
{
	return finish_with(fold, numeric_add);
}

static NullableDatum
finish_avg(Fold *fold)
{
	NullableDatum sum = finish_sum(fold);

	if (sum.isnull)
		return sum;
	return FOLD_RESULT(DirectFunctionCall2(numeric_div, sum.value,
										   numeric_from_int128(fold->state.count)));
}

#define NUMERIC_LOOPS(name) \
	LOOPS(name, scales), .begin = begin_rest, .accepts = numerics_are_small

const FoldMethods fold_sum_numeric = {NUMERIC_LOOPS(sum), .combine = combine_sums,
									  .finish = finish_sum};
const FoldMethods fold_avg_numeric = {NUMERIC_LOOPS(sum), .combine = combine_sums,
									  .finish = finish_avg};

/* For min and max, "scales" has the one bit of the value that is kept. */
#define DEFINE_EXTREME(name, better, operation) \
	static inline void name##_keep(FoldState *state, int128 value, uint64 scales) \
	{ \
		if (state->scales == 0 || value better state->exact) \
		{ \
			state->exact = value; \
			state->scales = scales; \
		} \
	} \
	static inline void name##_step(FoldState *state, Datum value) \
	{ \
		name##_keep(state, scaled_from_small(value), \
					UINT64CONST(1) << small_scale(value)); \
	} \
	DEFINE_ADD_TO_PARTS(name); \
	static void name##_add(Fold *fold, const Column *arguments, int rows) \
	{ \
		add_values(fold, arguments, rows, name##_step, operation); \
	} \
	static void name##_combine(Fold *fold, const FoldState *part) \
	{ \
		if (part->scales != 0) \
			name##_keep(&fold->state, part->exact, part->scales); \
	} \
	static NullableDatum name##_finish(Fold *fold) \
	{ \
		return finish_with(fold, operation); \
	} \
	const FoldMethods fold_##name = {NUMERIC_LOOPS(name), .combine = name##_combine, \
									 .finish = name##_finish}

DEFINE_EXTREME(min_numeric, <=, numeric_smaller);
DEFINE_EXTREME(max_numeric, >=, numeric_larger);
