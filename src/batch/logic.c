/*
 * logic.c
 *	  AND, OR, NOT, the IS tests, CASE and COALESCE, over a batch.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "batch/vector.h"

/* AND or OR. */
typedef struct Junction
{
	Vector vector;
	List *operands;
	bool deciding; /* the value of an operand that decides the result */
} Junction;

/* A function of one operand that has three values, or of which only NULL matters. */
typedef struct Test
{
	Vector vector;
	Vector *operand;
	bool if_true;
	bool if_false;
	bool if_null;
	bool keeps_null;
} Test;

typedef struct Choice
{
	Vector vector;
	List *conditions;
	List *results; /* one for each condition, and then ELSE unless that is NULL */
	Datum *own_values;
} Choice;

/* Set excluded[] where it is set in skip[], or the condition is not true. */
static void
exclude_unless(const Column *condition, int rows, const bool *skip, bool *excluded)
{
	const Datum *values = condition->values;
	const bool *isnull = column_nulls(condition);

	if (skip == no_rows && isnull == no_rows)
		for (int row = 0; row < rows; row++)
			excluded[row] = ~values[row] & 1;
	else
		for (int row = 0; row < rows; row++)
			excluded[row] = skip[row] | isnull[row] | (~values[row] & 1);
}

/* List the rows that pass each of some Vectors in turn, as in ExecQual(). */
int
filter_rows(List *conditions, int count, uint16 *rows)
{
	bool excluded[BATCH_ROWS];
	const bool *skip = no_rows;
	ListCell *cell;

	foreach (cell, conditions)
	{
		Vector *condition = lfirst(cell);
		const Column *result;

		condition->scope->rows = count;
		result = vector_evaluate(condition, skip);
		Assert(condition->scope->rows == count);
		if (list_length(conditions) == 1 && !result->has_nulls)
			return select_true(result->values, count, rows);
		exclude_unless(result, count, skip, excluded);
		skip = excluded;
	}
	return select_rows(skip, count, rows);
}

static void
join_rows(Vector *vector, const bool *skip)
{
	Junction *self = (Junction *) vector;
	Column *result = vector->result;
	int rows = vector->scope->rows;
	bool deciding = self->deciding;
	bool decided[BATCH_ROWS];
	bool unknown[BATCH_ROWS];
	ListCell *cell;

	memcpy(decided, skip, rows);
	memset(unknown, false, rows);
	result->has_nulls = false;
	foreach (cell, self->operands)
	{
		const Column *operand = vector_evaluate(lfirst(cell), decided);
		const bool *isnull = column_nulls(operand);

		for (int row = 0; row < rows; row++)
		{
			decided[row] |= (!isnull[row]) & ((operand->values[row] != 0) == deciding);
			unknown[row] |= isnull[row];
		}
		result->has_nulls |= operand->has_nulls;
	}
	for (int row = 0; row < rows; row++)
	{
		result->values[row] = decided[row] == deciding;
		result->isnull[row] = unknown[row] & !decided[row];
	}
}

static Vector *
compile_junction(BoolExpr *junction, Scope *scope)
{
	Junction *self = vector_create(sizeof(Junction), join_rows, BOOLOID, scope);
	ListCell *cell;

	self->deciding = junction->boolop == OR_EXPR;
	foreach (cell, junction->args)
		self->operands = lappend(self->operands, vector_compile(lfirst(cell), scope));
	return &self->vector;
}

static void
test_rows(Vector *vector, const bool *skip)
{
	Test *self = (Test *) vector;
	const Column *operand = vector_evaluate(self->operand, skip);
	const bool *isnull = column_nulls(operand);
	const bool outcomes[4] = {self->if_false, self->if_true, self->if_null,
							  self->if_null};
	int rows = vector->scope->rows;

	for (int row = 0; row < rows; row++)
		vector->result->values[row] =
			outcomes[2 * isnull[row] + (operand->values[row] != 0)];
	vector->result->isnull = operand->isnull;
	vector->result->has_nulls = self->keeps_null && operand->has_nulls;
}

static Vector *
compile_test(Expr *operand, Test test, Scope *scope)
{
	Test *self;

	if ((test.operand = vector_operand(operand, scope)) == NULL)
		return NULL;
	self = vector_create(sizeof(Test), test_rows, BOOLOID, scope);
	test.vector = self->vector;
	*self = test;
	return &self->vector;
}

static const Test boolean_tests[] = {
	[IS_TRUE] = {.if_true = true},
	[IS_NOT_TRUE] = {.if_false = true, .if_null = true},
	[IS_FALSE] = {.if_false = true},
	[IS_NOT_FALSE] = {.if_true = true, .if_null = true},
	[IS_UNKNOWN] = {.if_null = true},
	[IS_NOT_UNKNOWN] = {.if_true = true, .if_false = true},
};

/* Give the rows that are not excluded the values of one branch. */
static void
take_branch(Choice *self, Vector *branch, const bool *excluded, bool first)
{
	const Column *from = vector_evaluate(branch, excluded);
	const bool *isnull = column_nulls(from);
	Column *result = self->vector.result;
	const Datum *before = result->values;
	const Datum *values = from->values;
	Datum *after = self->own_values;
	bool *nulls = result->isnull;
	int rows = self->vector.scope->rows;

	if (first)
	{
		/* The excluded rows are NULL so far, so their values do not matter. */
		result->values = from->values;
		result->size_bits = from->size_bits;
		if (!from->has_nulls)
			memcpy(nulls, excluded, rows);
		else
			for (int row = 0; row < rows; row++)
				nulls[row] = excluded[row] | isnull[row];
		return;
	}
	for (int row = 0; row < rows; row++)
	{
		Datum keep = -(Datum) excluded[row];

		after[row] = (before[row] & keep) | (values[row] & ~keep);
		nulls[row] &= excluded[row] | isnull[row];
	}
	result->values = after;
	result->size_bits |= from->size_bits;
}

static void
choose_rows(Vector *vector, const bool *skip)
{
	Choice *self = (Choice *) vector;
	bool done[BATCH_ROWS];
	bool excluded[BATCH_ROWS];
	const Column *condition;
	ListCell *cell;

	foreach (cell, self->results)
	{
		int i = foreach_current_index(cell);

		if (i == list_length(self->conditions))
		{
			take_branch(self, lfirst(cell), skip, i == 0);
			break;
		}
		condition = vector_evaluate(list_nth(self->conditions, i), skip);
		exclude_unless(condition, vector->scope->rows, skip, excluded);
		take_branch(self, lfirst(cell), excluded, i == 0);
		if (lnext(self->results, cell) != NULL)
			for (int row = 0; row < vector->scope->rows; row++)
				done[row] = skip[row] | !excluded[row];
		skip = done;
	}
	vector->result->has_nulls =
		memchr(vector->result->isnull, true, vector->scope->rows) != NULL;
}

/* "results" has one more entry than "conditions", for ELSE. */
static Vector *
compile_choice(List *conditions, List *results, Scope *scope)
{
	Choice *self =
		vector_create(sizeof(Choice), choose_rows, exprType(linitial(results)), scope);
	Const *otherwise = llast(results);
	ListCell *cell;

	self->own_values = self->vector.result->values;
	if (IsA(otherwise, Const) && otherwise->constisnull)
		results = list_truncate(list_copy(results), list_length(conditions));
	foreach (cell, conditions)
		self->conditions =
			lappend(self->conditions, vector_compile(lfirst(cell), scope));
	foreach (cell, results)
		self->results = lappend(self->results, vector_compile(lfirst(cell), scope));
	return &self->vector;
}

/* Turn a WHEN of "CASE column WHEN value" into a condition, or return NULL. */
static Expr *
compare_with(Expr *column, Expr *when)
{
	OpExpr *comparison = (OpExpr *) copyObject(when);

	if (!IsA(strip_relabeling(column), Var) || !IsA(comparison, OpExpr) ||
		!IsA(strip_relabeling(linitial(comparison->args)), CaseTestExpr))
		return NULL;
	linitial(comparison->args) = column;
	return (Expr *) comparison;
}

static Vector *
compile_case(CaseExpr *choice, Scope *scope)
{
	List *conditions = NIL;
	List *results = NIL;
	ListCell *cell;

	foreach (cell, choice->args)
	{
		CaseWhen *branch = lfirst(cell);
		Expr *condition =
			choice->arg ? compare_with(choice->arg, branch->expr) : branch->expr;

		if (condition == NULL)
			return NULL;
		conditions = lappend(conditions, condition);
		results = lappend(results, branch->result);
	}
	return compile_choice(conditions, lappend(results, choice->defresult), scope);
}

/* COALESCE is a CASE, if its operands cost nothing to evaluate twice. */
static Vector *
compile_coalesce(CoalesceExpr *choice, Scope *scope)
{
	List *conditions = NIL;

	for (int i = 0; i < list_length(choice->args) - 1; i++)
	{
		NullTest *test = makeNode(NullTest);

		test->arg = list_nth(choice->args, i);
		test->nulltesttype = IS_NOT_NULL;
		if (!IsA(strip_relabeling(test->arg), Var))
			return NULL;
		conditions = lappend(conditions, test);
	}
	return compile_choice(conditions, choice->args, scope);
}

Vector *
compile_logic(Expr *expression, Scope *scope)
{
	NullTest *null_test = (NullTest *) expression;
	BooleanTest *boolean_test = (BooleanTest *) expression;

	switch (nodeTag(expression))
	{
		case T_BoolExpr:
			if (!is_notclause(expression))
				return compile_junction((BoolExpr *) expression, scope);
			return compile_test(get_notclausearg(expression),
								(Test){.if_false = true, .keeps_null = true}, scope);
		case T_BooleanTest:
			return compile_test(boolean_test->arg,
								boolean_tests[boolean_test->booltesttype], scope);
		case T_NullTest:
			if (null_test->argisrow)
				return NULL;
			return compile_test(
				null_test->arg,
				boolean_tests[null_test->nulltesttype == IS_NULL ? IS_UNKNOWN
																 : IS_NOT_UNKNOWN],
				scope);
		case T_CaseExpr:
			return compile_case((CaseExpr *) expression, scope);
		case T_CoalesceExpr:
			return compile_coalesce((CoalesceExpr *) expression, scope);
		default:
			return NULL;
	}
}
