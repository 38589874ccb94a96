/*
 * source.c
 *	  What the catalogs say about a stream's source table.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "common/hashfn.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "stream/source.h"
#include "stream/sql.h"

#define CAPTURE_TYPE \
	(TRIGGER_TYPE_ROW | TRIGGER_TYPE_INSERT | TRIGGER_TYPE_DELETE | TRIGGER_TYPE_UPDATE)

static void
report_unusable(const Stream *stream, const char *detail, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("stream \"%s\" cannot follow table \"%s\"", link_name(stream->link),
				   get_rel_name(stream->definition->source)),
			errdetail("%s", detail), errhint("%s", hint));
}

static void
note(Survey *survey, uint32 high, uint32 low)
{
	uint64 value = (uint64) high << 32 | low;
	uint64 hash = hash_bytes_extended((unsigned char *) &value, sizeof(value),
									  survey->fingerprint);

	survey->fingerprint = (int64) (hash >> 1 | 1);
}

/*
 * The transaction that wrote an object's catalog row.  We see the newest catalogs,
 * so we must not read data that is older, and record it as up to date.
 */
static TransactionId
catalog_version(Oid catalog, Oid object)
{
	Relation relation = relation_open(catalog, AccessShareLock);
	HeapTuple row = get_catalog_object_by_oid(relation, 1, object);
	TransactionId writer;

	relation_close(relation, AccessShareLock);
	if (row == NULL)
		elog(ERROR, "could not find object %u in catalog %u", object, catalog);

	writer = HeapTupleHeaderGetXmin(row->t_data);
	if (IsolationUsesXactSnapshot() && !TransactionIdIsCurrentTransactionId(writer) &&
		XidInMVCCSnapshot(writer, GetTransactionSnapshot()))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to a concurrent change to a "
					   "stream's source or definition"),
				errhint("The transaction might succeed if retried."));
	return HeapTupleHeaderGetRawXmin(row->t_data);
}

static void
note_object(Survey *survey, Oid catalog, Oid object)
{
	note(survey, object, catalog_version(catalog, object));
}

static const Trigger *
find_trigger(const Stream *stream, Relation table)
{
	for (int i = 0; table->trigdesc && i < table->trigdesc->numtriggers; i++)
	{
		const Trigger *trigger = &table->trigdesc->triggers[i];

		if (trigger->tgtype == CAPTURE_TYPE && trigger->tgnattr == 0 &&
			link_of_trigger(trigger) == stream->link->id)
			return trigger;
	}
	report_unusable(stream,
					psprintf("Table \"%s\" lacks the stream's trigger.",
							 RelationGetRelationName(table)),
					"Drop the stream and create it again.");
	pg_unreachable();
}

static void
check_table(const Stream *stream, Relation table)
{
	const char *name = RelationGetRelationName(table);

	if (RelationGetRelid(table) != stream->definition->source &&
		!table->rd_rel->relispartition)
		report_unusable(stream, psprintf("Table \"%s\" inherits from it.", name),
						"Use declarative partitioning, or FROM ONLY in the view.");
	if (table->rd_rel->relkind != RELKIND_RELATION || !RelationIsPermanent(table))
		report_unusable(
			stream,
			psprintf("Table \"%s\" is foreign, unlogged or temporary, so its "
					 "rows can change without a trace.",
					 name),
			"Use an ordinary, logged table.");

	/* We would see rows for which the trigger has yet to fire, and count them twice. */
	if (table->rd_refcnt > 1 && CheckRelationLockedByMe(table, RowExclusiveLock, false))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("cannot refresh stream \"%s\" while this session is writing to "
					   "table \"%s\"",
					   link_name(stream->link), name),
				errhint("Refresh in a statement of its own."));
}

static void
survey_table(Survey *survey, const Stream *stream, Relation table)
{
	const Trigger *trigger;

	check_table(stream, table);
	trigger = find_trigger(stream, table);
	if (trigger->tgenabled != TRIGGER_FIRES_ALWAYS)
		report_unusable(
			stream,
			psprintf("Its trigger on table \"%s\" is not enabled ALWAYS.",
					 RelationGetRelationName(table)),
			psprintf("Run ALTER TABLE %s ENABLE ALWAYS TRIGGER %s. The next "
					 "refresh then catches up.",
					 sql_relation(RelationGetRelid(table)),
					 quote_identifier(trigger->tgname)));
	survey->triggers = lappend_oid(survey->triggers, trigger->tgoid);
	note_object(survey, TriggerRelationId, trigger->tgoid);

	/* TRUNCATE makes a new file, unless this transaction has just made one. */
	note(survey, RelationGetRelid(table), table->rd_rel->relfilenode);
	survey->fleeting |= table->rd_createSubid != InvalidSubTransactionId ||
						table->rd_newRelfilelocatorSubid != InvalidSubTransactionId;
	if (IsolationUsesXactSnapshot())
		(void) catalog_version(RelationRelationId, RelationGetRelid(table));
}

/* Lock the source and its partitions, and check that capture works on each. */
Survey
source_survey(const Stream *stream)
{
	const Link *link = stream->link;
	Oid source = stream->definition->source;
	Relation view = relation_open(link->parts[PART_VIEW], NoLock);
	Survey survey = {0};
	ListCell *cell;

	if (check_enable_rls(source, InvalidOid, true) == RLS_ENABLED)
		report_unusable(stream, "Row-level security applies to the stream's owner.",
						"Let a role that bypasses it own the view and the stream.");

	for (int i = 0; i < view->rd_rules->numLocks; i++)
		note_object(&survey, RewriteRelationId, view->rd_rules->rules[i]->ruleId);
	relation_close(view, NoLock);

	/* Capture stops while these two have different owners. */
	note_object(&survey, RelationRelationId, link->id);
	note_object(&survey, RelationRelationId, link->parts[PART_QUEUE]);

	foreach (cell, stream->definition->only
					   ? list_make1_oid(source)
					   : find_all_inheritors(source, AccessShareLock, NULL))
	{
		Relation table = relation_open(lfirst_oid(cell), NoLock);

		if (table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
			survey_table(&survey, stream, table);
		relation_close(table, NoLock);
	}
	return survey;
}

/* Does column i of the index hold this expression? */
static bool
index_column_is(Relation index, int i, Expr *expression)
{
	const int16 *columns = index->rd_index->indkey.values;
	Node *wanted = strip_implicit_coercions((Node *) expression_planner(expression));
	int earlier = 0;

	if (index->rd_indcollation[i] != exprCollation((Node *) expression))
		return false;
	if (columns[i] != 0)
		return IsA(wanted, Var) && ((Var *) wanted)->varattno == columns[i];
	for (int j = 0; j < i; j++)
		earlier += columns[j] == 0;
	return equal(wanted, strip_implicit_coercions(
							 list_nth(RelationGetIndexExpressions(index), earlier)));
}

/* It must begin with one or more of the keys, if there are any, and then the time. */
static bool
index_finds_sessions(Relation index, const Definition *definition)
{
	List *conditions = make_ands_implicit(expression_planner(definition->filter));

	if (index->rd_rel->relam != BTREE_AM_OID || !index->rd_index->indisvalid ||
		!predicate_implied_by(RelationGetIndexPredicate(index), conditions, false))
		return false;

	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		bool is_key = false;

		if (index_column_is(index, i, definition->time))
			return i > 0 || definition->nkeys == 0;
		for (int key = 0; key < definition->nkeys; key++)
			is_key |=
				index_column_is(index, i, list_nth(definition->inputs, INPUT_KEY(key)));
		if (!is_key)
			break;
	}
	return false;
}

/* Can one session's rows be found without a scan of the table? */
bool
source_is_indexed(const Definition *definition)
{
	Relation source = relation_open(definition->source, NoLock);
	bool found = false;
	ListCell *cell;

	foreach (cell, RelationGetIndexList(source))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		found = found || index_finds_sessions(index, definition);
		index_close(index, AccessShareLock);
	}
	relation_close(source, NoLock);
	return found;
}
