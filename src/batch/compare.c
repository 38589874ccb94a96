/*
 * compare.c
 *	  Comparisons and IN lists, over a batch.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "batch/vector.h"
#include "core/ordinal.h"
#include "core/scaled.h"

/* Past this length the server's own search of a list, which hashes, is faster. */
#define MAX_IN_LIST 16

/* The outcomes for which an operator is true. */
#define LESS 1
#define EQUAL 2
#define GREATER 4

typedef struct Comparison
{
	Vector vector;
	Vector *left;
	Vector *right;
	int true_for;
	OrdinalKind left_kind;
	OrdinalKind right_kind;
	Vector *slow; /* for a batch with values that the loop cannot take */
} Comparison;

/* Evaluate the operands, set the result's NULLs, and return the number of rows. */
static inline int
evaluate_operands(Comparison *self, const bool *skip)
{
	const Column *left = vector_evaluate(self->left, skip);
	const Column *right = vector_evaluate(self->right, skip);
	const bool *left_nulls = column_nulls(left);
	const bool *right_nulls = column_nulls(right);
	bool *isnull = self->vector.result->isnull;
	int rows = self->vector.scope->rows;

	self->vector.result->has_nulls = left->has_nulls || right->has_nulls;
	if (self->vector.result->has_nulls)
		for (int row = 0; row < rows; row++)
			isnull[row] = left_nulls[row] | right_nulls[row];
	return rows;
}

static void
compare_slowly(Comparison *self, const bool *skip)
{
	const Column *result = vector_evaluate(self->slow, skip);
	int rows = self->vector.scope->rows;

	memcpy(self->vector.result->values, result->values, sizeof(Datum) * rows);
	memcpy(self->vector.result->isnull, column_nulls(result), sizeof(bool) * rows);
	self->vector.result->has_nulls = result->has_nulls;
}

#define OUTCOME(true_for, a, b) (((true_for) >> (((a) > (b)) + ((a) >= (b)))) & 1)

static void
compare_integers(Vector *vector, const bool *skip)
{
	Comparison *self = (Comparison *) vector;
	int rows = evaluate_operands(self, skip);
	const int64 *left = (const int64 *) self->left->result->values;
	const int64 *right = (const int64 *) self->right->result->values;
	Datum *result = vector->result->values;
	int true_for = self->true_for;

	for (int row = 0; row < rows; row++)
		result[row] = OUTCOME(true_for, left[row], right[row]);
}

/* Adding zero turns -0 into 0. */
static inline int64
float_ordinal(OrdinalKind kind, Datum value)
{
	return ordinal_from_datum(ORDINAL_FLOAT8,
							  Float8GetDatum(float_from_datum(kind, value) + 0.0));
}

static void
compare_floats(Vector *vector, const bool *skip)
{
	Comparison *self = (Comparison *) vector;
	int rows = evaluate_operands(self, skip);

	for (int row = 0; row < rows; row++)
	{
		int64 a = float_ordinal(self->left_kind, self->left->result->values[row]);
		int64 b = float_ordinal(self->right_kind, self->right->result->values[row]);

		vector->result->values[row] = OUTCOME(self->true_for, a, b);
	}
}

/* The right operand is the same on all rows. */
static void
compare_numerics(Vector *vector, const bool *skip)
{
	Comparison *self = (Comparison *) vector;
	int rows = evaluate_operands(self, skip);
	const Column *left = self->left->result;
	const Column *right = self->right->result;
	uint16 selected[BATCH_ROWS];
	int count = select_rows(column_nulls(left), rows, selected);
	int128 b;

	if (right->has_nulls || !numerics_are_small(right->values, NULL, 1) ||
		!numerics_are_small(left->values, selected, count))
	{
		compare_slowly(self, skip);
		return;
	}
	b = scaled_from_small(right->values[0]);
	for (int i = 0; i < count; i++)
	{
		int128 a = scaled_from_small(left->values[selected[i]]);

		vector->result->values[selected[i]] = OUTCOME(self->true_for, a, b);
	}
}

/* A short header holds the length, so the first words of two values tell them apart. */
static pg_attribute_always_inline void
match_words(Comparison *self, int rows, Pointer constant, int words)
{
	const Datum *values = self->left->result->values;
	Datum *result = self->vector.result->values;
	Datum negated = self->true_for != EQUAL;
	uint64 wanted[PADDED_WORDS];
	uint64 masks[PADDED_WORDS];

	for (int i = 0; i < words; i++)
	{
		wanted[i] = load_word(constant, i);
		masks[i] = byte_mask(VARSIZE_1B(constant), i);
	}
	for (int row = 0; row < rows; row++)
	{
		uint64 differences = 0;

		for (int i = 0; i < words; i++)
			differences |=
				(load_word(DatumGetPointer(values[row]), i) ^ wanted[i]) & masks[i];
		result[row] = (Datum) (differences == 0) ^ negated;
	}
}

/* The right operand is the same on all rows, and the operator is = or <>. */
static void
compare_texts(Vector *vector, const bool *skip)
{
	Comparison *self = (Comparison *) vector;
	int rows = evaluate_operands(self, skip);
	const Column *right = self->right->result;

	if (right->has_nulls || right->size_bits >= VALUE_PADDING ||
		self->left->result->size_bits >= LONG_VALUES)
		compare_slowly(self, skip);
	else if (right->size_bits < sizeof(uint64))
		match_words(self, rows, DatumGetPointer(right->values[0]), 1);
	else
		match_words(self, rows, DatumGetPointer(right->values[0]), PADDED_WORDS);
}

/* What an operator means in the type's default btree family, or zero. */
static int
outcomes_of(Oid operator, Oid type)
{
	static const int by_strategy[] = {[BTLessStrategyNumber] = LESS,
									  [BTLessEqualStrategyNumber] = LESS | EQUAL,
									  [BTEqualStrategyNumber] = EQUAL,
									  [BTGreaterEqualStrategyNumber] = GREATER | EQUAL,
									  [BTGreaterStrategyNumber] = GREATER};
	Oid family = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;

	if (get_op_opfamily_strategy(get_negator(operator), family) ==
		BTEqualStrategyNumber)
		return LESS | GREATER;
	return by_strategy[get_op_opfamily_strategy(operator, family)];
}

static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

static bool
is_float(Oid type)
{
	return type == FLOAT4OID || type == FLOAT8OID;
}

static VectorLoop
choose_loop(const OpExpr *comparison, Oid left, Oid right, int true_for)
{
	bool equality = true_for == EQUAL || true_for == (LESS | GREATER);

	if (true_for == 0)
		return NULL;
	if (is_float(left) && is_float(right))
		return compare_floats;
	if (is_integer(left) && is_integer(right))
		return compare_integers;

	/* A date is not in the units of a timestamp, nor that in those of a timestamptz. */
	if (left != right)
		return NULL;
	if (ordinal_kind(left) == ORDINAL_INTEGER || (left == ANYENUMOID && equality))
		return compare_integers;

	if (contain_var_clause(lsecond(comparison->args)))
		return NULL;
	if (left == NUMERICOID)
		return compare_numerics;
	if (left == TEXTOID && equality && OidIsValid(comparison->inputcollid) &&
		get_collation_isdeterministic(comparison->inputcollid))
		return compare_texts;
	return NULL;
}

Vector *
compile_comparison(OpExpr *comparison, Scope *scope)
{
	Oid left_type;
	Oid right_type;
	int true_for;
	VectorLoop loop;
	Vector *left;
	Comparison *self;

	/* Only the server's own operators are known not to fail. */
	if (list_length(comparison->args) != 2 || comparison->opno >= FirstGenbkiObjectId)
		return NULL;
	op_input_types(comparison->opno, &left_type, &right_type);
	true_for = outcomes_of(comparison->opno, left_type);
	loop = choose_loop(comparison, left_type, right_type, true_for);
	if (loop == NULL ||
		(left = vector_operand(linitial(comparison->args), scope)) == NULL)
		return NULL;

	self = vector_create(sizeof(Comparison), loop, BOOLOID, scope);
	self->left = left;
	self->right = vector_compile(lsecond(comparison->args), scope);
	self->true_for = true_for;
	self->left_kind = ordinal_kind(left_type);
	self->right_kind = ordinal_kind(right_type);
	if (loop == compare_numerics || loop == compare_texts)
		self->slow = vector_interpret((Expr *) comparison, scope);
	return &self->vector;
}

/* Write "column IN (constants)" as an OR of comparisons, and NOT IN as an AND. */
Expr *
expand_in_list(ScalarArrayOpExpr *test)
{
	Expr *column = linitial(test->args);
	Const *list = lsecond(test->args);
	ArrayType *array;
	ArrayIterator elements;
	NullableDatum element;
	int16 length;
	bool by_value;
	List *comparisons = NIL;

	if (!IsA(strip_relabeling(column), Var) || !IsA(list, Const) || list->constisnull)
		return NULL;
	array = DatumGetArrayTypeP(list->constvalue);
	if (ARR_NDIM(array) != 1 || ARR_DIMS(array)[0] > MAX_IN_LIST)
		return NULL;

	get_typlenbyval(ARR_ELEMTYPE(array), &length, &by_value);
	elements = array_create_iterator(array, 0, NULL);
	while (array_iterate(elements, &element.value, &element.isnull))
	{
		Const *value = makeConst(ARR_ELEMTYPE(array), -1, list->constcollid, length,
								 element.value, element.isnull, by_value);
		OpExpr *comparison =
			(OpExpr *) make_opclause(test->opno, BOOLOID, false, column, (Expr *) value,
									 InvalidOid, test->inputcollid);

		set_opfuncid(comparison);
		comparisons = lappend(comparisons, comparison);
	}
	return makeBoolExpr(test->useOr ? OR_EXPR : AND_EXPR, comparisons, -1);
}
