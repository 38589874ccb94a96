/*
 * revisions.c
 *	  How the look-up tables differ from what the last refresh saw.
 *
 * The backlog has every version of a row that came or went, in no useful order.  One that
 * did both cancels out.  What is left of a key is at most the row that it had then, and
 * the row that it has now; so we can still join a source row as it was counted.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/nbtree.h"
#include "utils/lsyscache.h"

#include "stream/capture/backlog.h"
#include "stream/refresh/revisions.h"

typedef struct Loading
{
	Tally *tally;
	bool too_many; /* for the tally, by when a rebuild is the cheaper way too */
} Loading;

static void
find_comparison(Relation index, int i, Oid type, FmgrInfo *function)
{
	Oid procedure = get_opfamily_proc(index->rd_opfamily[i], index->rd_opcintype[i],
									  type, BTORDER_PROC);

	if (!OidIsValid(procedure))
		elog(ERROR, "missing support function %d(%u,%u) in opfamily %u", BTORDER_PROC,
			 index->rd_opcintype[i], type, index->rd_opfamily[i]);
	fmgr_info(procedure, function);
}

static Revision *
revision_create(const LookupTable *lookup, TupleDesc columns)
{
	Relation index = index_open(lookup->index, NoLock);
	int count = list_length(lookup->equalities);
	Revision *revision = palloc(sizeof(Revision));

	*revision = (Revision){.lookup = lookup,
						   .columns = columns,
						   .keys = palloc0(count * sizeof(int)),
						   .collations = palloc(count * sizeof(Oid)),
						   .with_key = palloc(count * sizeof(FmgrInfo)),
						   .with_probe = palloc(count * sizeof(FmgrInfo))};
	for (int i = 0; i < count; i++)
	{
		revision->keys[i] = lookup_place(lookup, lookup_key(lookup, i)->varattno);
		revision->collations[i] = index->rd_indcollation[i];
		find_comparison(index, i, index->rd_opcintype[i], &revision->with_key[i]);
		find_comparison(index, i, lookup_probe_type(lookup, i),
						&revision->with_probe[i]);
	}
	index_close(index, NoLock);
	return revision;
}

static void
add_versions(void *arg, const Chunk *chunk)
{
	Loading *state = arg;
	Size width = chunk->columns->natts;

	for (int i = 0; !state->too_many && i < chunk->count; i++)
	{
		TalliedRow *version = tally_enter(state->tally, chunk->values + i * width,
										  chunk->isnull + i * width);

		if (version == NULL)
			state->too_many = true;
		else
			version->balance += chunk->tags[i].change == CHANGE_INSERT ? 1 : -1;
	}
}

static int
compare_column(const Revision *revision, FmgrInfo *functions, int i,
			   const TalliedRow *version, Datum other)
{
	return DatumGetInt32(FunctionCall2Coll(&functions[i], revision->collations[i],
										   version->values[revision->keys[i]], other));
}

static int
compare_by_key(const void *a, const void *b, void *arg)
{
	const Revision *revision = arg;
	int order = 0;

	for (int i = 0; order == 0 && i < list_length(revision->lookup->equalities); i++)
		order = compare_column(revision, revision->with_key, i, a,
							   ((const TalliedRow *) b)->values[revision->keys[i]]);
	return order;
}

/* A row whose key has a NULL joins nothing. */
static bool
can_join(const Revision *revision, const TalliedRow *version)
{
	for (int i = 0; i < list_length(revision->lookup->equalities); i++)
		if (version->isnull[revision->keys[i]])
			return false;
	return true;
}

/* The versions point into the tally. */
static void
take_versions(Revision *revision, const Tally *tally)
{
	ListCell *cell;

	revision->versions = palloc(list_length(tally->rows) * sizeof(TalliedRow));
	foreach (cell, tally->rows)
	{
		const TalliedRow *version = lfirst(cell);

		if (version->balance != 0 && can_join(revision, version))
			revision->versions[revision->count++] = *version;
	}
	qsort_arg(revision->versions, revision->count, sizeof(TalliedRow), compare_by_key,
			  revision);
}

static const char *
load_revision(Stream *stream, const LookupTable *lookup)
{
	const Link *link = link_of_lookup(stream->link, lookup->table);
	Definition table = definition_of_lookup(lookup);
	Backlog backlog = backlog_summarize(link, &table);
	Loading state = {0};
	Revision *revision;
	Chunk *chunk;

	if (backlog.incomplete)
		return "the queue was altered, or missed a write";
	if (backlog_is_empty(&backlog))
		return NULL;
	chunk = chunk_begin(&table, add_versions, &state);
	state.tally = tally_create(chunk->columns);
	backlog_read(link, chunk, NULL, NULL);
	chunk_end(chunk);
	if (state.too_many)
		return "many rows of a look-up table changed";
	revision = revision_create(lookup, state.tally->columns);
	take_versions(revision, state.tally);
	if (revision->count > 0)
		stream->revisions = lappend(stream->revisions, revision);
	return NULL;
}

/* Set stream->revisions.  Returns why they are not the whole story, or NULL. */
const char *
revisions_load(Stream *stream)
{
	const char *why = NULL;
	ListCell *cell;

	foreach (cell, stream->definition->lookups)
		if (why == NULL)
			why = load_revision(stream, lfirst(cell));
	return why;
}

/* NULL if the table has not changed. */
const Revision *
revision_of(List *revisions, const LookupTable *lookup)
{
	ListCell *cell;

	foreach (cell, revisions)
		if (((Revision *) lfirst(cell))->lookup == lookup)
			return lfirst(cell);
	return NULL;
}

/* Is this the first version of its key? */
static bool
begins_key(const Revision *revision, int place)
{
	return place == 0 ||
		   compare_by_key(&revision->versions[place - 1], &revision->versions[place],
						  unconstify(Revision *, revision)) != 0;
}

static int
compare_with_probes(const Revision *revision, int place, const Datum *probes)
{
	int order = 0;

	for (int i = 0; order == 0 && i < list_length(revision->lookup->equalities); i++)
		order = compare_column(revision, revision->with_probe, i,
							   &revision->versions[place], probes[i]);
	return order;
}

/* Has this key's row changed?  If so "before" is the row that it had, or NULL. */
bool
revision_find(const Revision *revision, const Datum *probes, const TalliedRow **before)
{
	int low = 0;
	int end;

	for (int high = revision->count; low < high;)
	{
		int middle = (low + high) / 2;

		if (compare_with_probes(revision, middle, probes) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	*before = NULL;
	for (end = low;
		 end < revision->count && compare_with_probes(revision, end, probes) == 0;
		 end++)
		if (revision->versions[end].balance < 0)
			*before = &revision->versions[end];
	return end > low;
}

/* The keys of the rows that have come or gone, once each. */
Rows *
revision_keys(const Revision *revision)
{
	int count = list_length(revision->lookup->equalities);
	TupleDesc columns = CreateTemplateTupleDesc(count);
	bool isnull[INDEX_MAX_KEYS] = {0};
	Datum values[INDEX_MAX_KEYS];
	Rows *keys;

	for (int i = 0; i < count; i++)
		TupleDescCopyEntry(columns, i + 1, revision->columns, revision->keys[i] + 1);
	keys = rows_create(columns);
	for (int row = 0; row < revision->count; row++)
	{
		if (!begins_key(revision, row))
			continue;
		for (int i = 0; i < count; i++)
			values[i] = revision->versions[row].values[revision->keys[i]];
		rows_put(keys, values, isnull);
	}
	return keys;
}
