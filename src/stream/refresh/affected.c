/*
 * affected.c
 *	  The source rows that changes to look-up tables affect.
 *
 * To the view, such a row has been updated.  So we screen it as removed twice, joined as
 * it was counted and as it is now, and the sessions on both sides are reread.
 *
 * It is enough to search with the tables as they are now.  Of the look-ups that differ
 * for a row, take the first.  Those before it are the same, so its probes are too, and
 * they equal the key of a row that has come or gone.
 *
 * A row whose insert is still queued has not been counted, and is about to be joined as
 * things are now.  Leaving it out matters, because an order often comes together with its
 * first events, and those can be added to their sessions without any reread.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "stream/catalog/exprs.h"
#include "stream/catalog/hypertable.h"
#include "stream/catalog/indexes.h"
#include "stream/catalog/owner.h"
#include "stream/refresh/affected.h"
#include "stream/refresh/query.h"
#include "stream/refresh/rebuild.h"
#include "stream/refresh/revisions.h"

/* Rereading a row's session costs about what rebuilding this many rows does. */
#define REREAD_COST 10
#define FEW_ROWS 10000

/* Without an index, each row is compared with all of them. */
#define FEW_KEYS 200

typedef struct Search
{
	const Stream *stream;
	const Leaves *leaves;
	TimestampTz earliest; /* of the frontiers */
	const Revision *revision;
	Tally *found; /* by the search for that revision */
	Rows *rows;
} Search;

/* It does no harm to keep a row that we might have left out. */
static void
note_found(void *arg, Datum *values, bool *isnull)
{
	const Search *state = arg;
	TalliedRow *row = tally_enter(state->found, values, isnull);

	if (row != NULL)
		row->balance++;
	else
		rows_put(state->rows, values, isnull);
}

/*
 * "Probe i = ANY (its values in the changed keys)", or NULL if SQL could not say that.
 * A computed probe is no help, and could fail on a row that the filter has yet to reject.
 */
static Node *
probe_is_changed(const Revision *revision, int i)
{
	const OpExpr *equality = list_nth(revision->lookup->equalities, i);
	Oid type = exprType(linitial(equality->args));
	ScalarArrayOpExpr *test = makeNode(ScalarArrayOpExpr);
	ArrayBuildState *values = initArrayResult(type, CurrentMemoryContext, false);

	test->opno = get_commutator(equality->opno);
	if (bare_column(lsecond(equality->args)) == NULL || !OidIsValid(test->opno) ||
		!OidIsValid(get_array_type(type)))
		return NULL;
	for (int row = 0; row < revision->count; row++)
		accumArrayResult(values, revision->versions[row].values[revision->keys[i]],
						 false, type, CurrentMemoryContext);
	test->useOr = true;
	test->inputcollid = equality->inputcollid;
	test->args = list_make2(copyObject(lsecond(equality->args)),
							makeConst(get_array_type(type), -1, get_typcollation(type),
									  -1, makeArrayResult(values, CurrentMemoryContext),
									  false, false));
	return (Node *) test;
}

/*
 * Once a compressed chunk has been written to, TimescaleDB cannot search it for the rows
 * of a join, and unpacks all of the hypertable.  It can search for constants, so add a few
 * keys to the view's filter as well.
 */
static const Definition *
narrowed_to_keys(const Definition *definition, const Revision *revision)
{
	Definition *narrow;
	FromExpr *from;

	if (revision->count > FEW_KEYS || !is_hypertable(definition->source))
		return definition;
	narrow = memcpy(palloc(sizeof(Definition)), definition, sizeof(Definition));
	narrow->query = copyObject(definition->query);
	from = narrow->query->jointree;
	for (int i = 0; i < list_length(revision->lookup->equalities); i++)
		from->quals = make_and_qual(from->quals, probe_is_changed(revision, i));
	return narrow;
}

static void
search(void *arg)
{
	const Search *state = arg;
	const Stream *stream = state->stream;
	Rows *keys = revision_keys(state->revision);

	run_plan(plan_joining(narrowed_to_keys(stream->definition, state->revision),
						  state->revision->lookup, keys, state->earliest),
			 NULL, keys, state->rows->columns, note_found, arg);
	rows_end(keys);
}

static uint8
select_inserts(void *arg, Oid origin, Change change)
{
	const Leaves *leaves = ((Search *) arg)->leaves;

	return change == CHANGE_INSERT && leaves != NULL &&
		   leaves_find(*leaves, origin) != NULL;
}

/*
 * An insert may stand for another row that looks the same, if its own has been removed
 * since.  But then that removal has the session reread.
 */
static void
discount_inserts(void *found, const Chunk *chunk)
{
	Size width = chunk->columns->natts;

	for (int i = 0; i < chunk->count; i++)
	{
		TalliedRow *row =
			tally_find(found, chunk->values + i * width, chunk->isnull + i * width);

		if (row != NULL)
			row->balance--;
	}
}

static void
keep_counted_rows(Search *state)
{
	Chunk *chunk =
		chunk_begin(state->stream->definition, discount_inserts, state->found);
	ListCell *cell;

	if (state->found->rows != NIL)
		backlog_read(state->stream->link, chunk, select_inserts, state);
	chunk_end(chunk);
	foreach (cell, state->found->rows)
	{
		const TalliedRow *row = lfirst(cell);

		if (row->balance > 0)
			rows_put(state->rows, unconstify(Datum *, row->values),
					 unconstify(bool *, row->isnull));
	}
}

/* False if the view fails for a row on the way. */
static bool
search_all(Search *state)
{
	ListCell *cell;

	foreach (cell, state->stream->revisions)
	{
		state->revision = lfirst(cell);
		state->found = tally_create(state->rows->columns);
		if (attempt_view(search, state) != NULL)
			return false;
		keep_counted_rows(state);
		tally_end(state->found);
	}
	return true;
}

/*
 * Find the rows, as in a Chunk; NULL if no look-up table has changed.  Returns why a
 * rebuild is better, or NULL; there are then no rows either.  Without the
 * leaves whose queued inserts count, it leaves out no row and does not weigh the cost.
 */
const char *
affected_find(const Stream *stream, const Leaves *leaves, Rows **rows)
{
	Search state = {.stream = stream, .leaves = leaves};
	const char *why = NULL;

	*rows = NULL;
	if (stream->revisions == NIL)
		return NULL;
	state.rows = rows_create(describe_reads(stream->definition));
	state.earliest = earliest_frontier(stream);
	if (!search_all(&state))
		why = "a look-up table changed while the view failed for some row";
	else if (leaves != NULL && rows_count(state.rows) > FEW_ROWS &&
			 (double) rows_count(state.rows) * REREAD_COST >
				 source_estimate_rows(stream->definition))
		why = "a change to a look-up table affected many rows";
	if (why == NULL)
		*rows = state.rows;
	else
		rows_end(state.rows);
	return why;
}

static uint8
select_removals(void *uses, Oid origin, Change change)
{
	return change == CHANGE_INSERT ? 0 : *(uint8 *) uses;
}

/*
 * Pass on the rows' events, with these "uses", and end the rows.  The queued removals
 * are passed on too, as they were counted; the caller joins them only as they are now.
 */
void
affected_screen(const Stream *stream, Rows *rows, uint8 uses, List *inputs,
				EventHandler handler, void *arg)
{
	Chunk *before = screen_as_counted(stream, inputs, handler, arg);
	Chunk *now = screen_begin(stream->definition, inputs, handler, arg);

	backlog_read(stream->link, before, select_removals, &uses);
	while (rows_next(rows))
	{
		chunk_add_row(before, (Tag){.change = CHANGE_REPLACE, .uses = uses},
					  rows->values, rows->isnull);
		chunk_add_row(now, (Tag){.change = CHANGE_REJOIN, .uses = uses}, rows->values,
					  rows->isnull);
	}
	chunk_end(before);
	chunk_end(now);
	rows_end(rows);
}
