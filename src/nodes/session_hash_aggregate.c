/*
 * session_hash_aggregate.c
 *	  SessionHashAggregate: sessions and their aggregates, in one node.
 *
 * It returns a row for each session for GROUP BY session(), and a row for each key for
 * session_window().  If every fold can work on parts, events are folded into runs as
 * they are read.  Otherwise, and for the events that no run takes, it keeps rows.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "nodes/scout.h"
#include "type/set.h"

typedef struct NodeFold
{
	Fold fold;
	const FoldPlan *plan;
	Size offset; /* of its state in a run */
	int nwords;
	int words[MAX_FOLD_ARGUMENTS];
	int filter_word;
	NullableDatum result;

	/* The rows of the current batch that go to its parts; NULL if all do */
	const uint16 *rows;
	int count;
	uint16 selected[BATCH_ROWS];
} NodeFold;

typedef struct HashAggregateNode
{
	HashedNode hashed;
	NodeFold *folds;
	bool in_parts;
	RunWriter *runs;

	Scout scout;
	Cursor cursor;	  /* follows the scout */
	int64 rows;		  /* of the current group */
	RunList sessions; /* of the key, for session_window() */
	TickRange range;
	Column arguments[MAX_FOLD_ARGUMENTS];
	Column filter;
} HashAggregateNode;

static void
begin_fold(HashAggregateNode *agg, int number, EState *estate)
{
	HashedNode *node = &agg->hashed;
	NodeFold *self = &agg->folds[number];
	const FoldPlan *plan = &node->node.plan.folds[number];
	Expr *expression = list_nth(node->node.plan.folded, number);
	const FoldMethods *methods = fold_methods_for(expression);
	bool timed = methods->with_time != NULL && node->node.plan.nties == 0;

	if (timed)
	{
		methods = methods->with_time;
		self->words[self->nwords++] = TIME_WORD;
	}
	self->plan = plan;
	self->fold = (Fold){.methods = methods,
						.call = fold_call_of(expression),
						.reversed = plan->reversed};
	if (methods->begin != NULL)
		methods->begin(&self->fold, estate);
	for (int i = 0; i < plan->nargs; i++)
		self->words[self->nwords++] = hashed_add_word(node, plan->args[i]);
	if (methods->takes_flags)
		self->words[self->nwords++] = hashed_add_flags(node, plan->flags, plan->nflags);
	self->filter_word =
		plan->filter == NO_COLUMN ? NO_WORD : hashed_add_word(node, plan->filter);

	agg->in_parts &= methods->part_size > 0 && (timed || !plan->in_order);
	self->offset = sizeof(uint64) * node->layout.run_words;
	node->layout.run_words += WORDS_FOR_BYTES(methods->part_size);
}

static void
hash_aggregate_begin(CustomScanState *css, EState *estate, int eflags)
{
	HashAggregateNode *agg = (HashAggregateNode *) css;
	HashedNode *node = &agg->hashed;

	hashed_begin(css, estate, eflags);
	node_skip_projection(&node->node);
	node->layout.run_words = sizeof(Run) / sizeof(uint64);
	agg->in_parts = !rule_varies(&node->node) && !node->node.beyond_length;
	agg->folds = palloc0(sizeof(NodeFold) * node->node.plan.nfolds);
	for (int i = 0; i < node->node.plan.nfolds; i++)
		begin_fold(agg, i, estate);

	for (int i = 0; i < MAX_FOLD_ARGUMENTS; i++)
		column_allocate(&agg->arguments[i], INT8OID);
	column_allocate(&agg->filter, BOOLOID);
}

static inline const Column *
word_column(const HashAggregateNode *agg, int word)
{
	return agg->hashed.layout.columns[word];
}

/* Choose each fold's rows, which have a time and a value.  Can the parts take them all? */
static bool
parts_accept_batch(HashAggregateNode *agg, int rows)
{
	const Column *times = &agg->hashed.events.times;

	for (int i = 0; i < agg->hashed.node.plan.nfolds; i++)
	{
		NodeFold *self = &agg->folds[i];
		const Column *input = word_column(agg, self->words[0]);
		const bool *excluded = column_nulls(
			self->filter_word != NO_WORD ? word_column(agg, self->filter_word) : input);
		bool either[BATCH_ROWS];

		for (int row = 0; times->has_nulls && row < rows; row++)
			either[row] = excluded[row] | times->isnull[row];
		excluded = times->has_nulls ? either : excluded;
		self->rows = excluded != no_rows ? self->selected : NULL;
		self->count =
			self->rows != NULL ? select_rows(excluded, rows, self->selected) : rows;
		if (self->fold.methods->accepts != NULL &&
			!self->fold.methods->accepts(input->values, self->rows, self->count))
			return false;
		if (self->fold.methods->add_pairs_to_parts != NULL &&
			!(fits_in_word(input) && fits_in_word(word_column(agg, self->words[1]))))
			return false;
	}
	return true;
}

static void
add_batch_to_parts(HashAggregateNode *agg, char *const *runs)
{
	for (int i = 0; i < agg->hashed.node.plan.nfolds; i++)
	{
		NodeFold *self = &agg->folds[i];
		const FoldMethods *methods = self->fold.methods;
		const Datum *values = word_column(agg, self->words[0])->values;

		read_ahead();
		if (methods->add_pairs_to_parts != NULL)
			methods->add_pairs_to_parts(&self->fold, runs, self->offset, values,
										word_column(agg, self->words[1]), self->rows,
										self->count);
		else
			methods->add_to_parts(runs, self->offset, values, self->rows, self->count);
	}
}

/* A BatchWriter. */
static void
write_batch(HashedNode *node, int rows)
{
	HashAggregateNode *agg = (HashAggregateNode *) node;
	const Column *times = &node->events.times;
	char *const *runs;

	if (!agg->in_parts || !rule_allows_runs(&node->node.rule) ||
		!parts_accept_batch(agg, rows))
	{
		bundler_add(node->bundler, rows);
		return;
	}
	runs = run_writer_add(agg->runs, &node->events.claims, rows);
	if (runs != NULL)
		add_batch_to_parts(agg, runs);
	if (runs == NULL || times->has_nulls)
		bundler_add_singly(node->bundler, rows, runs == NULL ? NULL : times->isnull);
}

static pg_noinline void
read_input(HashAggregateNode *agg)
{
	HashedNode *node = &agg->hashed;
	MemoryContext caller;

	hashed_start_input(node);
	caller = MemoryContextSwitchTo(node->context);
	if (agg->in_parts)
		agg->runs = run_writer_create(&node->layout, node->keys, node->spool,
									  hashed_cache_budget());
	runlist_init(&agg->sessions, node->node.plan.kind, node->context);
	MemoryContextSwitchTo(caller);

	hashed_read_input(node, write_batch);
	if (agg->in_parts)
		run_writer_finish(agg->runs);
	hashed_finish_input(node);
	agg->scout = (Scout){0};
}

/* Give a fold its arguments from some rows, less those that it is not to see. */
static inline void
add_rows(HashAggregateNode *agg, NodeFold *self, const TimedItem *rows, int count)
{
	const RecordLayout *layout = &agg->hashed.layout;
	uint32 tags = agg->hashed.grouper->tags;
	const Column *decides = self->fold.methods->wants_nulls ? NULL : agg->arguments;

	for (int i = 0; i < self->nwords; i++)
		items_gather(layout, rows, count, tags, self->words[i], &agg->arguments[i]);
	if (self->filter_word != NO_WORD)
	{
		items_gather(layout, rows, count, tags, self->filter_word, &agg->filter);
		decides = &agg->filter;
	}

	if (decides != NULL && decides->has_nulls)
	{
		uint16 selected[BATCH_ROWS];

		count = select_rows(decides->isnull, count, selected);
		agg->arguments->has_nulls &= decides != agg->arguments;
		for (int i = 0; i < self->nwords; i++)
			column_select(&agg->arguments[i], &agg->arguments[i], selected, count);
	}
	if (count > 0)
		self->fold.methods->add(&self->fold, agg->arguments, count);
}

/* Combine the runs among some items, and list the rest in "rows". */
static int
combine_runs(HashAggregateNode *agg, const TimedItem *items, int count, TimedItem *rows)
{
	int nrows = 0;

	for (int n = 0; n < count; n++)
	{
		const char *run = (const char *) item_words(&items[n]);

		if (!(item_tags(&items[n]) & RECORD_RUN))
		{
			rows[nrows++] = items[n];
			continue;
		}
		for (int i = 0; i < agg->hashed.node.plan.nfolds; i++)
		{
			NodeFold *self = &agg->folds[i];

			self->fold.methods->combine(&self->fold,
										(const FoldState *) (run + self->offset));
		}
	}
	return nrows;
}

/* Give the folds the items that the scout has just passed. */
static pg_noinline void
add_items(HashAggregateNode *agg)
{
	Cursor *cursor = &agg->cursor;
	int nfolds = agg->hashed.node.plan.nfolds;

	for (int64 left = agg->scout.items; left > 0 && cursor_has_items(cursor);)
	{
		TimedItem rows[BATCH_ROWS];
		const TimedItem *items = cursor->next;
		int count = Min(Min(left, cursor->end - items), BATCH_ROWS);

		CHECK_FOR_INTERRUPTS();
		cursor->next += count;
		left -= count;
		if (agg->hashed.grouper->tags & RECORD_RUN)
		{
			count = combine_runs(agg, items, count, rows);
			items = rows;
		}
		for (int i = 0; count > 0 && i < nfolds; i++)
			add_rows(agg, &agg->folds[i], items, count);
	}
}

/* Add to the group what the scout has just found. */
static inline void
add_session(HashAggregateNode *agg)
{
	agg->rows += agg->scout.rows;
	if (agg->hashed.node.plan.nfolds > 0)
		add_items(agg);
}

/* Add the next group's rows to the folds, or return false if there is none. */
static bool
read_group(HashAggregateNode *agg)
{
	HashedNode *node = &agg->hashed;

	while (!scout_next(&agg->scout, node))
	{
		if (!hashed_next_key(node))
			return false;
		scout_begin(&agg->scout, node);
		agg->cursor = node->grouper->items_of_key;
	}

	agg->rows = 0;
	if (!node->node.plan.row_per_key)
	{
		add_session(agg);
		return true;
	}
	runlist_clear(&agg->sessions);
	do
	{
		add_session(agg);
		if (agg->scout.session.events != 0)
			runlist_add(&agg->sessions, &agg->scout.session);
	} while (scout_next(&agg->scout, node));
	return true;
}

/* Not a switch, since many processors are set not to predict an indirect jump. */
static inline NullableDatum
output_value(HashAggregateNode *agg, Output output)
{
	const Run *session = &agg->scout.session;

	if (output.kind == OUTPUT_KEY)
		return agg->hashed.key[output.source];
	if (output.kind == OUTPUT_RANGE && session->events > 0)
		return FOLD_RESULT(write_range(&agg->range, agg->hashed.node.plan.kind,
									   session->start, session->end));
	if (output.kind == OUTPUT_COUNT)
		return FOLD_RESULT(Int64GetDatum(agg->rows));
	if (output.kind == OUTPUT_FOLD)
		return agg->folds[output.source].result;
	if (output.kind == OUTPUT_SET && !runlist_is_empty(&agg->sessions))
		return FOLD_RESULT(PointerGetDatum(set_from_runlist(&agg->sessions)));
	return FOLD_NULL;
}

static inline bool
hash_aggregate_fill(CustomScanState *css, TupleTableSlot *slot)
{
	HashAggregateNode *agg = (HashAggregateNode *) css;
	const SessionNode *node = &agg->hashed.node;
	MemoryContext caller;

	if (unlikely(agg->hashed.grouper == NULL))
		read_input(agg);
	if (!read_group(agg))
		return false;

	caller = MemoryContextSwitchTo(node_row_context(css));
	for (int i = 0; i < node->plan.nfolds; i++)
	{
		Fold *fold = &agg->folds[i].fold;

		agg->folds[i].result = fold->methods->finish(fold);
		memset(&fold->state, 0, sizeof(FoldState));
	}
	for (int i = 0; i < node->noutputs; i++)
		slot_set(slot, i, output_value(agg, node->outputs[i]));
	MemoryContextSwitchTo(caller);
	return true;
}

static TupleTableSlot *
hash_aggregate_exec(CustomScanState *css)
{
	return node_next_row(css, hash_aggregate_fill);
}

static const CustomExecMethods hash_aggregate_exec_methods = {
	.CustomName = "SessionHashAggregate",
	.BeginCustomScan = hash_aggregate_begin,
	.ExecCustomScan = hash_aggregate_exec,
	HASHED_NODE_METHODS,
};

static Node *
hash_aggregate_create(CustomScan *scan)
{
	return node_create(scan, sizeof(HashAggregateNode), &hash_aggregate_exec_methods);
}

const CustomScanMethods session_hash_aggregate_methods = {"SessionHashAggregate",
														  hash_aggregate_create};
