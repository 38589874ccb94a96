/*
 * triggers.c
 *	  Making, finding and removing the trigger on a stream's source.
 *
 *	 CREATE TRIGGER s_capture AFTER INSERT OR UPDATE OR DELETE ON t
 *		 FOR EACH ROW EXECUTE FUNCTION session_stream_capture('1')
 *
 * It is a row trigger, enabled ALWAYS, because no other kind sees writes straight into
 * a partition or those of logical replication.  It names no relation, only its link's
 * number, so a dump of the source alone can be restored; the trigger is then idle.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "commands/trigger.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

#include "stream/catalog/depends.h"
#include "stream/catalog/hypertable.h"
#include "stream/catalog/locks.h"
#include "stream/catalog/sql.h"
#include "stream/catalog/triggers.h"

#define CAPTURE_FUNCTION "session_stream_capture"
#define CAPTURE_TYPE \
	(TRIGGER_TYPE_ROW | TRIGGER_TYPE_INSERT | TRIGGER_TYPE_DELETE | TRIGGER_TYPE_UPDATE)

/* The number that is a trigger's argument, or 0. */
int
trigger_number(const Trigger *trigger)
{
	return trigger->tgnargs == 1 ? (int) strtol(trigger->tgargs[0], NULL, 10) : 0;
}

/* 0.1.0 named the link in WHEN ('...'::regclass IS NOT NULL).  InvalidOid if not. */
Oid
trigger_old_link(const Trigger *trigger)
{
	NullTest *test = trigger->tgqual ? stringToNode(trigger->tgqual) : NULL;
	Const *name;

	if (test == NULL || !IsA(test, NullTest) || !IsA(test->arg, Const))
		return InvalidOid;
	name = (Const *) test->arg;
	return name->consttype == REGCLASSOID && !name->constisnull
			   ? DatumGetObjectId(name->constvalue)
			   : InvalidOid;
}

static bool
calls_capture(const Trigger *trigger)
{
	return strcmp(get_func_name(trigger->tgfoid), CAPTURE_FUNCTION) == 0;
}

/* The table that a trigger was made on.  On a partition or a chunk it may be a copy. */
Oid
trigger_source(const Trigger *trigger, Relation table)
{
	Oid source = RelationGetRelid(table);
	Relation catalog;

	if (!trigger->tgisclone)
	{
		Oid hypertable = hypertable_of(source);

		return OidIsValid(hypertable) ? hypertable : source;
	}
	catalog = table_open(TriggerRelationId, AccessShareLock);
	for (Oid id = trigger->tgoid; OidIsValid(id);)
	{
		HeapTuple row = get_catalog_object_by_oid(catalog, Anum_pg_trigger_oid, id);

		source = row ? ((Form_pg_trigger) GETSTRUCT(row))->tgrelid : InvalidOid;
		id = row ? ((Form_pg_trigger) GETSTRUCT(row))->tgparentid : InvalidOid;
	}
	table_close(catalog, AccessShareLock);
	return source;
}

/*
 * Copies of a table's triggers that call our function.  Any catalog access may free the
 * relcache's own, whatever lock we hold: ANALYZE is enough to have its entry rebuilt.
 */
static List *
capture_triggers(Relation table)
{
	TriggerDesc *all = CopyTriggerDesc(table->trigdesc);
	List *triggers = NIL;

	for (int i = 0; all != NULL && i < all->numtriggers; i++)
		if (calls_capture(&all->triggers[i]))
			triggers = lappend(triggers, &all->triggers[i]);
	return triggers;
}

/* The triggers that belong to this link, on its source or on a table under that. */
static List *
triggers_of(const Link *link, Relation table)
{
	List *triggers = NIL;
	ListCell *cell;

	foreach (cell, capture_triggers(table))
	{
		Trigger *trigger = lfirst(cell);

		if ((OidIsValid(link->old_link) ? trigger_old_link(trigger) == link->old_link
										: trigger_number(trigger) == link->number) &&
			(!table->rd_rel->relispartition ||
			 trigger_source(trigger, table) == link->parts[PART_SOURCE]))
			triggers = lappend(triggers, trigger);
	}
	return triggers;
}

/* The trigger that captures this table's rows, or NULL. */
const Trigger *
trigger_find(const Link *link, Relation table)
{
	ListCell *cell;

	foreach (cell, triggers_of(link, table))
	{
		const Trigger *trigger = lfirst(cell);

		if (trigger->tgtype == CAPTURE_TYPE && trigger->tgnattr == 0 &&
			(trigger->tgqual == NULL || OidIsValid(link->old_link)) &&
			!trigger->tgdeferrable)
			return trigger;
	}
	return NULL;
}

bool
trigger_exists(const Link *link)
{
	Relation source = table_open(link->parts[PART_SOURCE], AccessShareLock);
	bool found = trigger_find(link, source) != NULL;

	table_close(source, NoLock);
	return found;
}

/* This waits for the source's writers, and holds off others until we commit. */
int
trigger_free_number(Oid source, Oid schema)
{
	Relation table;
	int highest = 0;
	ListCell *cell;

	locks_take(locks_add_tree(NIL, source, ShareRowExclusiveLock));
	table = table_open(source, NoLock);
	foreach (cell, capture_triggers(table))
		highest = Max(highest, trigger_number(lfirst(cell)));

	/* A stream whose trigger was dropped keeps its number too. */
	foreach (cell, links_of_source(source, schema))
		if (((Link *) lfirst(cell))->owner == table->rd_rel->relowner)
			highest = Max(highest, ((Link *) lfirst(cell))->number);
	table_close(table, NoLock);
	return highest + 1;
}

static char *
create_trigger(const Link *link, const char *label, const char *events,
			   const char *level)
{
	char *name = makeObjectName(link_name(link), NULL, label);

	for (int i = 1; OidIsValid(get_trigger_oid(link->parts[PART_SOURCE], name, true));
		 i++)
		name = makeObjectName(link_name(link), NULL, psprintf("%s%d", label, i));
	sql_run("CREATE TRIGGER %s %s ON %s FOR EACH %s EXECUTE FUNCTION %s('%d')",
			quote_identifier(name), events, link_part(link, PART_SOURCE), level,
			sql_name(link->extension_schema, CAPTURE_FUNCTION), link->number);
	return name;
}

/* Until late in 2.28, TimescaleDB refuses this ALTER TABLE if compression is enabled. */
static void
enable_always(const Link *link, const char *name)
{
	Oid source = link->parts[PART_SOURCE];

	if (is_hypertable(source))
		trigger_enable_always(link, find_all_inheritors(source, AccessShareLock, NULL));
	else
		sql_run("ALTER TABLE %s ENABLE ALWAYS TRIGGER %s", link_part(link, PART_SOURCE),
				quote_identifier(name));
}

/*
 * A partitioned source gets a second trigger, which does nothing.  When CASCADE drops
 * a row trigger, it locks the partitions before their parent, and so deadlocks with a
 * writer.  But it drops the newest object first, and this one is on the parent alone.
 *
 * So does a hypertable.  Unless that has two triggers, COPY may compress rows directly,
 * and then fires none.  A plain table's second trigger speeds up COPY; see capture/copy.c.
 */
void
triggers_create(const Link *link)
{
	enable_always(link, create_trigger(link, "capture",
									   "AFTER INSERT OR UPDATE OR DELETE", "ROW"));
	if (get_rel_relkind(link->parts[PART_SOURCE]) == RELKIND_PARTITIONED_TABLE ||
		is_hypertable(link->parts[PART_SOURCE]))
		create_trigger(link, "guard", "AFTER TRUNCATE", "STATEMENT");
	else
		create_trigger(link, "copy", "BEFORE INSERT", "STATEMENT");
}

void
triggers_drop(const Link *link)
{
	Relation source;
	List *names = NIL;
	ListCell *cell;

	locks_take(locks_add_tree(NIL, link->parts[PART_SOURCE], AccessExclusiveLock));
	source = table_open(link->parts[PART_SOURCE], NoLock);
	foreach (cell, triggers_of(link, source))
		names = lappend(names, pstrdup(((Trigger *) lfirst(cell))->tgname));
	table_close(source, NoLock);
	foreach (cell, names)
		sql_run("DROP TRIGGER %s ON %s", quote_identifier(lfirst(cell)),
				link_part(link, PART_SOURCE));
}

/* The trigger on this table, if it fires only for ordinary writes. */
static Oid
trigger_on_origin(const Link *link, Oid relation)
{
	Relation table = table_open(relation, NoLock);
	const Trigger *trigger = trigger_find(link, table);
	Oid found = trigger && trigger->tgenabled == TRIGGER_FIRES_ON_ORIGIN
					? trigger->tgoid
					: InvalidOid;

	table_close(table, NoLock);
	return found;
}

static void
store_always(Oid trigger, Oid table)
{
	Relation catalog = table_open(TriggerRelationId, RowExclusiveLock);
	HeapTuple row = get_catalog_object_by_oid(catalog, Anum_pg_trigger_oid, trigger);

	if (row == NULL)
		elog(ERROR, "could not find trigger %u", trigger);
	((Form_pg_trigger) GETSTRUCT(row))->tgenabled = TRIGGER_FIRES_ALWAYS;
	CatalogTupleUpdate(catalog, &row->t_self, row);
	CacheInvalidateRelcacheByRelid(table);
	table_close(catalog, RowExclusiveLock);
}

/*
 * Undo the harm of ENABLE TRIGGER USER on these tables, which the caller has locked.
 *
 * ALTER TABLE would hold writers up until we commit, so we update the catalog ourselves,
 * under a lock that only keeps others from doing the same.  A writer that is under way
 * goes on with the trigger as it was, and partitions.c makes up for that.
 */
void
trigger_enable_always(const Link *link, List *tables)
{
	ListCell *cell;

	foreach (cell, tables)
	{
		Oid table = lfirst_oid(cell);
		Oid trigger = trigger_on_origin(link, table);

		if (OidIsValid(trigger) && locks_try(locks_add(NIL, table, RowExclusiveLock)) &&
			trigger_on_origin(link, table) == trigger)
			store_always(trigger, table);
	}
	CommandCounterIncrement();
}

static void
depend(Oid catalog, Oid object, Oid relation)
{
	ObjectAddress dependent = {catalog, object, 0};
	ObjectAddress needed = {RelationRelationId, relation, 0};

	deleteDependencyRecordsForSpecific(catalog, object, DEPENDENCY_NORMAL,
									   RelationRelationId, relation);
	recordDependencyOn(&dependent, &needed, DEPENDENCY_NORMAL);
}

static void
tie_triggers(const Link *link)
{
	Relation source = table_open(link->parts[PART_SOURCE], AccessShareLock);
	List *triggers = NIL;
	ListCell *cell;

	foreach (cell, triggers_of(link, source))
		triggers = lappend_oid(triggers, ((Trigger *) lfirst(cell))->tgoid);
	table_close(source, NoLock);
	foreach (cell, triggers)
		depend(TriggerRelationId, lfirst_oid(cell), link->id);
}

/*
 * Make the tables go when the view or the sessions table is dropped with CASCADE, and
 * the triggers when the link is.  No SQL says this, so a dump forgets it, and the next
 * refresh says it again.
 */
void
tie_parts(const Link *link)
{
	ListCell *cell;

	foreach (cell, link_and_lookups(link))
		tie_triggers(lfirst(cell));
	for (Part part = PART_SESSIONS; part < NUM_PARTS; part++)
		depend(RelationRelationId, link->parts[part],
			   part == PART_SESSIONS ? link->view : link->parts[PART_SESSIONS]);
	CommandCounterIncrement();
}

/* False from the start of a restore until a refresh or session_stream_alter(). */
bool
parts_are_tied(const Link *link)
{
	return list_member_oid(
		relations_used_by(RelationRelationId, link->parts[PART_SESSIONS]), link->view);
}
