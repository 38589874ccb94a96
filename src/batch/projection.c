/*
 * projection.c
 *	  A Reader that computes expressions of another's columns.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "batch/reader.h"
#include "batch/vector.h"

typedef struct Projection
{
	Reader reader;
	Reader *input;
	Scope scope;
	Vector **vectors;
	int *used; /* the input columns that they read */
	int nused;

	/* Large results cut a batch short, and the rest of it waits here. */
	int first;
	int input_rows;
	int limit; /* on the next batch, so that little is evaluated only to be cut off */
} Projection;

static int
read_projected(Reader *reader)
{
	Projection *self = (Projection *) reader;
	Scope *scope = &self->scope;

	if (self->first == self->input_rows)
	{
		self->first = 0;
		if ((self->input_rows = reader_read(self->input)) == 0)
			return 0;
	}

	for (int i = 0; i < self->nused; i++)
		scope->columns[self->used[i]] = self->input->columns[self->used[i]];
	for (int i = 0; unlikely(self->first > 0) && i < self->nused; i++)
	{
		scope->columns[self->used[i]].values += self->first;
		scope->columns[self->used[i]].isnull += self->first;
	}
	scope->rows = Min(self->input_rows - self->first, self->limit);
	for (int i = 0; i < reader->ncolumns; i++)
		if (self->vectors[i] != NULL)
			reader->columns[i] = *vector_evaluate(self->vectors[i], no_rows);

	self->first += scope->rows;
	if (self->first < self->input_rows)
		self->limit = 2 * scope->rows;
	return scope->rows;
}

/* The columns that expressions need of an input, or of a join's two. */
Bitmapset *
columns_read_by(List *expressions, int inner_start)
{
	Bitmapset *columns = NULL;
	ListCell *cell;

	foreach (cell, pull_var_clause((Node *) expressions, 0))
		columns = bms_add_member(columns, column_of_var(lfirst(cell), inner_start));
	return columns;
}

/*
 * The result has a column for each of "expressions", and then one for each of
 * "detoasted", whose values are as vector_detoast() leaves them.  The column of a NULL
 * in the list is never set.
 */
Reader *
projection_create(Reader *input, List *expressions, List *detoasted, int inner_start,
				  ExprContext *context)
{
	List *all = list_concat_copy(expressions, detoasted);
	Projection *self =
		reader_allocate(sizeof(Projection), read_projected, list_length(all));
	ListCell *cell;

	self->input = input;
	self->limit = BATCH_ROWS;
	self->scope = (Scope){.columns = palloc(sizeof(Column) * input->ncolumns),
						  .inner_start = inner_start,
						  .context = context};
	self->vectors = palloc0(sizeof(Vector *) * list_length(all));
	foreach (cell, all)
	{
		int i = foreach_current_index(cell);

		if (lfirst(cell) == NULL)
			continue;
		self->vectors[i] = vector_compile(lfirst(cell), &self->scope);
		if (i >= list_length(expressions))
			self->vectors[i] = vector_detoast(self->vectors[i], exprType(lfirst(cell)));
	}

	self->used = palloc(sizeof(int) * bms_num_members(self->scope.used));
	foreach_member (column, self->scope.used)
		self->used[self->nused++] = column;
	return &self->reader;
}
