/*
 * survey.c
 *	  Noticing the changes to a stream that fire no trigger.
 *
 * TRUNCATE and a rewrite give a table a new file.  Replacing the view or a function,
 * and disabling the trigger, write a new catalog row, whose xmin and ctid together
 * tell it from the old one even within one transaction.  A restore changes them all.
 * We hash these into versions, which the next refresh compares with its own.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "common/hashfn.h"
#include "lib/qunique.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteSupport.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "stream/catalog/hypertable.h"
#include "stream/catalog/locks.h"
#include "stream/catalog/sql.h"
#include "stream/catalog/survey.h"
#include "stream/catalog/triggers.h"
#include "stream/compat.h"

static void
note(int64 *version, uint32 high, uint32 low)
{
	uint64 value = (uint64) high << 32 | low;
	uint64 hash =
		hash_bytes_extended((unsigned char *) &value, sizeof(value), *version);

	*version = (int64) (hash >> 1 | 1);
}

/*
 * Add an object's catalog row to a version.  We see the newest catalogs, so we must not
 * read data that is older, and record it as up to date; a rewritten table would even
 * seem to be empty.
 */
static void
note_object(Survey *survey, int64 *version, Oid catalog, Oid object)
{
	Relation relation = relation_open(catalog, AccessShareLock);
	HeapTuple row = get_catalog_object_by_oid(relation, 1, object);
	TransactionId writer;

	relation_close(relation, AccessShareLock);
	if (row == NULL)
		elog(ERROR, "could not find object %u in catalog %u", object, catalog);

	writer = HeapTupleHeaderGetXmin(row->t_data);
	if (TransactionIdIsCurrentTransactionId(writer))
		survey->uncommitted = true;
	else if (XidInMVCCSnapshot(writer, GetActiveSnapshot()))
		survey->stale = true;
	note(version, object, HeapTupleHeaderGetRawXmin(row->t_data));
	note(version, ItemPointerGetBlockNumber(&row->t_self),
		 ItemPointerGetOffsetNumber(&row->t_self));
	heap_freetuple(row);
}

/* Under READ COMMITTED our lock is older than the snapshot, which settles it. */
static void
check_not_rewritten(Survey *survey, Oid table)
{
	int64 unused = 0;

	if (IsolationUsesXactSnapshot())
		note_object(survey, &unused, RelationRelationId, table);
}

static bool
note_function(Oid function, void *survey)
{
	if (function >= FirstNormalObjectId)
		note_object(survey, &((Survey *) survey)->fingerprint, ProcedureRelationId,
					function);
	return false;
}

static bool
note_functions(Node *node, void *survey)
{
	return node != NULL && (check_functions_in_node(node, note_function, survey) ||
							expression_tree_walker(node, note_functions, survey));
}

static void
check_leaf(const Survey *survey, const Stream *stream, Relation table)
{
	const char *name = RelationGetRelationName(table);

	if (RelationGetRelid(table) != stream->definition->source &&
		!table->rd_rel->relispartition && !survey->hypertable)
		report_broken(stream->link,
					  psprintf("Table \"%s\" inherits from its source.", name),
					  "Use declarative partitioning, or FROM ONLY in the view.");
	if (table->rd_rel->relkind != RELKIND_RELATION || !RelationIsPermanent(table))
		report_broken(stream->link,
					  psprintf("Table \"%s\" is foreign, unlogged or temporary, so its "
							   "rows can change without a trace.",
							   name),
					  "Use an ordinary, logged table.");
}

static const Trigger *
working_trigger(const Link *link, Relation table)
{
	const Trigger *trigger = trigger_find(link, table);
	const char *name = RelationGetRelationName(table);

	if (trigger == NULL)
		report_broken(link, psprintf("Table \"%s\" lacks the stream's trigger.", name),
					  "Run session_stream_alter() on the stream, to make it again.");
	if (trigger->tgenabled != TRIGGER_FIRES_ALWAYS &&
		trigger->tgenabled != TRIGGER_FIRES_ON_ORIGIN)
		report_broken(link, psprintf("Its trigger on table \"%s\" is disabled.", name),
					  psprintf("Run ALTER TABLE %s ENABLE ALWAYS TRIGGER %s. The next "
							   "refresh then catches up.",
							   sql_relation(RelationGetRelid(table)),
							   quote_identifier(trigger->tgname)));
	return trigger;
}

static Leaf
survey_leaf(Survey *survey, const Stream *stream, Relation table)
{
	Leaf leaf = {.table = RelationGetRelid(table)};
	const char *name = RelationGetRelationName(table);
	const Trigger *trigger;
	bool always;

	check_leaf(survey, stream, table);
	trigger = working_trigger(stream->link, table);
	leaf.trigger = trigger->tgoid;
	leaf.name = (int64) hash_bytes_extended((const unsigned char *) name,
											(int) strlen(name), 0);
	always = trigger->tgenabled == TRIGGER_FIRES_ALWAYS;
	note_object(survey, &leaf.capture, TriggerRelationId, (Oid) leaf.trigger);
	leaf.file = table->rd_rel->relfilenode;
	if (survey->hypertable)
		leaf.compressed_file = hypertable_compressed_file(RelationGetRelid(table));
	leaf.version = leaf.capture;
	note(&leaf.version, leaf.file, leaf.compressed_file);
	check_not_rewritten(survey, RelationGetRelid(table));

	/* TRUNCATE keeps a file that this transaction made, so it could go unnoticed. */
	if (!always || table->rd_createSubid != InvalidSubTransactionId ||
		table->rd_newRelfilelocatorSubid != InvalidSubTransactionId)
		leaf.version = NO_VERSION;
	survey->not_always |= !always;
	return leaf;
}

static int
compare_leaves(const void *a, const void *b)
{
	int64 first = ((const Leaf *) a)->trigger;
	int64 second = ((const Leaf *) b)->trigger;

	return (first > second) - (first < second);
}

/* The leaf that has this trigger, or NULL. */
Leaf *
leaves_find(Leaves leaves, Oid trigger)
{
	return bsearch(&(Leaf){.trigger = trigger}, leaves.items, leaves.count,
				   sizeof(Leaf), compare_leaves);
}

/* The same by its table, which is slower. */
Leaf *
leaves_find_table(Leaves leaves, Oid table)
{
	for (int i = 0; i < leaves.count; i++)
		if (leaves.items[i].table == table)
			return &leaves.items[i];
	return NULL;
}

Leaves
leaves_traced(Leaves leaves)
{
	Leaves traced = {palloc(leaves.count * sizeof(Leaf)), 0};

	for (int i = 0; i < leaves.count; i++)
		if (leaves.items[i].traced)
			traced.items[traced.count++] = leaves.items[i];
	return traced;
}

/* The source and its partitions, at every level. */
List *
source_tables(const Definition *definition, LOCKMODE mode)
{
	return definition->only ? list_make1_oid(definition->source)
							: find_all_inheritors(definition->source, mode, NULL);
}

/* A hypertable has no rows of its own, and a chunk's triggers are its hypertable's. */
void
source_check_kind(const Definition *definition)
{
	Oid hypertable = hypertable_of(definition->source);

	if (definition->only && is_hypertable(definition->source))
		hypertable = definition->source;
	if (OidIsValid(hypertable))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a stream cannot follow a part of hypertable \"%s\"",
					   get_rel_name(hypertable)),
				errhint("Select from the hypertable itself, without ONLY."));
}

/* The queue is a way to read the source, and must not be one around its guards. */
static void
check_readable(const Stream *stream)
{
	Oid source = stream->definition->source;

	if (check_enable_rls(source, stream->link->owner, true) == RLS_ENABLED)
		report_broken(stream->link, "Row-level security applies to the stream's owner.",
					  "Give the owner BYPASSRLS, or do not FORCE it.");
	if (pg_class_aclcheck(source, stream->link->owner, ACL_SELECT) != ACLCHECK_OK)
		report_broken(stream->link, "Its owner may not read the source.",
					  "Grant the owner SELECT on the table.");
}

static void
note_definition(Survey *survey, const Definition *definition)
{
	ListCell *cell;

	foreach (cell, lcons_oid(definition->view, list_copy(definition->views)))
		note_object(survey, &survey->fingerprint, RewriteRelationId,
					get_rewrite_oid(lfirst_oid(cell), ViewSelectRuleName, false));
	note_functions(
		(Node *) list_make2(definition->query->targetList, definition->query->jointree),
		survey);
}

static void
survey_lookups(Survey *survey, const Stream *stream)
{
	Leaves *leaves = &survey->lookups;

	leaves->items = palloc(list_length(stream->lookups) * sizeof(Leaf));
	for (int i = 0; i < list_length(stream->lookups); i++)
	{
		const LookupTable *lookup = list_nth(stream->definition->lookups, i);
		Definition definition = definition_of_lookup(lookup);
		Stream as_source = {.link = link_of_lookup(stream->link, lookup->table),
							.definition = &definition};

		check_readable(&as_source);
		check_not_rewritten(survey, lookup->index);
		leaves->items[i] =
			survey_leaf(survey, &as_source, list_nth(stream->lookups, i));
	}
	qsort(leaves->items, list_length(stream->lookups), sizeof(Leaf), compare_leaves);
	leaves->count = (int) qunique(leaves->items, list_length(stream->lookups),
								  sizeof(Leaf), compare_leaves);
}

/* Check that capture works on each leaf.  This runs none of the owner's code. */
Survey
survey_stream(const Stream *stream)
{
	const Definition *definition = stream->definition;
	List *tables = source_tables(definition, AccessShareLock);
	Survey survey = {.leaves.items = palloc(list_length(tables) * sizeof(Leaf))};
	ListCell *cell;

	check_readable(stream);
	survey.hypertable = is_hypertable(definition->source);
	if (survey.hypertable && hypertables_are_restoring())
		report_broken(stream->link, "TimescaleDB is in its mode for restoring.",
					  "Run timescaledb_post_restore().");
	note_definition(&survey, definition);
	survey_lookups(&survey, stream);
	for (Part part = PART_SESSIONS; part < NUM_PARTS; part++)
		check_not_rewritten(&survey, stream->link->parts[part]);

	foreach (cell, tables)
	{
		Relation table = relation_open(lfirst_oid(cell), NoLock);

		if (table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
			survey.leaves.items[survey.leaves.count++] =
				survey_leaf(&survey, stream, table);
		relation_close(table, NoLock);
	}
	qsort(survey.leaves.items, survey.leaves.count, sizeof(Leaf), compare_leaves);
	return survey;
}

/* Push a snapshot that is no older than anything in the survey. */
Survey
survey_in_new_snapshot(const Stream *stream)
{
	(void) source_tables(stream->definition, AccessShareLock);
	hypertables_show_all_rows();
	for (;;)
	{
		Survey survey;

		CommandCounterIncrement();
		PushActiveSnapshot(GetTransactionSnapshot());
		survey = survey_stream(stream);
		if (!survey.stale)
			return survey;
		if (IsolationUsesXactSnapshot())
			ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("could not serialize access due to a concurrent change to a "
						   "stream's tables or definition"),
					errhint("The transaction might succeed if retried."));
		PopActiveSnapshot();
	}
}

static void
watch_if_mended(Leaves leaves, Leaves unmended)
{
	for (int i = 0; i < leaves.count; i++)
	{
		Leaf *leaf = &leaves.items[i];
		const Leaf *before = leaves_find(unmended, (Oid) leaf->trigger);

		if (before != NULL && before->version != leaf->version)
			leaf->writer = BEFORE_ALL_WRITERS;
	}
}

/* The same, once the triggers that were merely enabled are enabled ALWAYS. */
Survey
survey_and_mend(const Stream *stream)
{
	Survey first = survey_in_new_snapshot(stream);
	Survey survey;

	if (!first.not_always)
		return first;
	PopActiveSnapshot();
	trigger_enable_always(stream->link,
						  source_tables(stream->definition, AccessShareLock));
	for (int i = 0; i < first.lookups.count; i++)
	{
		Oid table = (Oid) first.lookups.items[i].table;

		trigger_enable_always(link_of_lookup(stream->link, table),
							  list_make1_oid(table));
	}
	survey = survey_in_new_snapshot(stream);
	watch_if_mended(survey.leaves, first.leaves);
	watch_if_mended(survey.lookups, first.lookups);
	return survey;
}

/* A version of the files that hold queued rows and traces. */
int64
storage_version(const Link *link)
{
	Oid tables[] = {link->parts[PART_QUEUE], link->parts[PART_TRACES],
					overflow_relation(link->extension_schema)};
	int64 version = 0;

	for (size_t i = 0; i < lengthof(tables); i++)
	{
		Relation table = relation_open(tables[i], AccessShareLock);

		note(&version, tables[i], table->rd_rel->relfilenode);
		relation_close(table, NoLock);
	}
	return version;
}
