/*
 * link.c
 *	  The relations that make up a stream, and whose they are.
 *
 * The link is a view of NULLs.  Its first column has the type session_stream_link,
 * and each of the others the row type of one part.  The capture trigger names it in
 * a WHEN clause.  The server thus follows renames, refuses to drop a part, takes the
 * trigger away under CASCADE, and dumps it all in a working order.
 *
 * Anyone can write such a view, so it speaks only for parts that share its owner.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "stream/link.h"
#include "stream/sql.h"

#define MARKER_TYPE "session_stream_link"

static const char *const part_names[NUM_PARTS] = {
	"definition", "sessions", "feed", "late", "queue", "reopened", "state"};

Oid
extension_schema(FunctionCallInfo fcinfo)
{
	return get_func_namespace(fcinfo->flinfo->fn_oid);
}

/* InvalidOid if there is no such relation. */
Oid
relation_owner(Oid relation)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));
	Oid owner;

	if (!HeapTupleIsValid(tuple))
		return InvalidOid;
	owner = ((Form_pg_class) GETSTRUCT(tuple))->relowner;
	ReleaseSysCache(tuple);
	return owner;
}

void
check_relation_owner(Oid relation, Oid role)
{
	Oid owner = relation_owner(relation);

	if (!OidIsValid(owner))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", relation));
	if (!has_privs_of_role(role, owner))
		aclcheck_error(ACLCHECK_NOT_OWNER,
					   get_relkind_objtype(get_rel_relkind(relation)),
					   get_rel_name(relation));
}

/* After its first "offset" columns, does the table have these, or domains of them? */
bool
columns_match(Relation table, int offset, TupleDesc columns)
{
	if (RelationGetNumberOfAttributes(table) < offset + columns->natts)
		return false;
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute want = TupleDescAttr(columns, i);
		Form_pg_attribute have = TupleDescAttr(RelationGetDescr(table), offset + i);

		if (have->attisdropped || have->attcollation != want->attcollation ||
			(have->atttypid != want->atttypid &&
			 getBaseType(have->atttypid) != want->atttypid))
			return false;
	}
	return true;
}

static Oid
marker_type(Oid schema)
{
	return get_rel_type_id(get_relname_relid(MARKER_TYPE, schema));
}

/* Create the view for a link whose parts are known, beside the sessions table. */
void
link_create(Link *link, const char *name)
{
	Oid schema = get_rel_namespace(link->parts[PART_SESSIONS]);
	List *columns = list_make1(
		psprintf("NULL::%s AS link", sql_name(link->extension_schema, MARKER_TYPE)));

	for (Part part = 0; part < NUM_PARTS; part++)
		columns = lappend(columns, psprintf("NULL::%s AS %s", link_part(link, part),
											part_names[part]));
	sql_run("CREATE VIEW %s AS SELECT %s", sql_name(schema, name), sql_list(columns));
	link->id = get_relname_relid(name, schema);
}

/*
 * Make the tables go when the view or the sessions table is dropped with CASCADE.
 * No SQL says this, so a dump forgets it, and the next refresh says it again.
 */
void
link_tie_tables(const Link *link)
{
	for (Part part = PART_SESSIONS; part < NUM_PARTS; part++)
	{
		ObjectAddress table;
		ObjectAddress needed;

		ObjectAddressSet(table, RelationRelationId, link->parts[part]);
		ObjectAddressSet(
			needed, RelationRelationId,
			link->parts[part == PART_SESSIONS ? PART_VIEW : PART_SESSIONS]);
		deleteDependencyRecordsForSpecific(RelationRelationId, table.objectId,
										   DEPENDENCY_NORMAL, RelationRelationId,
										   needed.objectId);
		recordDependencyOn(&table, &needed, DEPENDENCY_NORMAL);
	}
}

/* False if this relation is not a link.  Takes no locks. */
bool
link_read(Link *link, Oid id, Oid schema)
{
	*link = (Link){.id = id, .owner = relation_owner(id), .extension_schema = schema};
	if (get_rel_relkind(id) != RELKIND_VIEW ||
		get_atttype(id, 1) != marker_type(schema))
		return false;

	for (Part part = 0; part < NUM_PARTS; part++)
	{
		link->parts[part] = get_typ_typrelid(get_atttype(id, part + 2));
		if (get_rel_relkind(link->parts[part]) !=
			(part == PART_VIEW ? RELKIND_VIEW : RELKIND_RELATION))
			return false;
	}
	return true;
}

/* The links whose given column has this type, and that own their sessions table. */
static List *
links_by_column(AttrNumber column, Oid type, Oid schema)
{
	Relation catalog = table_open(DependRelationId, AccessShareLock);
	List *links = NIL;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(TypeRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(type));
	scan = systable_beginscan(catalog, DependReferenceIndexId, true, NULL, 2, keys);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_depend user = (Form_pg_depend) GETSTRUCT(tuple);
		Link link;

		if (user->classid == RelationRelationId && user->objsubid == column &&
			link_read(&link, user->objid, schema) &&
			link.owner == relation_owner(link.parts[PART_SESSIONS]))
			links = lappend(links, memcpy(palloc(sizeof(Link)), &link, sizeof(Link)));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return links;
}

List *
link_list(Oid schema)
{
	return links_by_column(1, marker_type(schema), schema);
}

/* Lock the stream that is a function's first argument, if the caller owns it. */
Link *
link_open(FunctionCallInfo fcinfo, LOCKMODE mode)
{
	Oid sessions = PG_GETARG_OID(0);
	List *links;

	if (PG_ARGISNULL(0))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("stream must not be null"));

	/* Strangers get no lock, and much can happen while we wait for ours. */
	check_relation_owner(sessions, GetUserId());
	LockRelationOid(sessions, mode);
	check_relation_owner(sessions, GetUserId());

	links = links_by_column(PART_SESSIONS + 2, get_rel_type_id(sessions),
							extension_schema(fcinfo));
	if (links == NIL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a session stream", get_rel_name(sessions)),
				errhint("See session_streams. A stream is listed only while its table "
						"and its link view have the same owner."));
	return linitial(links);
}

/* The relation in a trigger's WHEN ('...'::regclass IS NOT NULL), or InvalidOid. */
Oid
link_of_trigger(const Trigger *trigger)
{
	NullTest *test = trigger->tgqual ? stringToNode(trigger->tgqual) : NULL;
	Const *name;

	if (test == NULL || !IsA(test, NullTest) || test->nulltesttype != IS_NOT_NULL ||
		!IsA(test->arg, Const))
		return InvalidOid;
	name = (Const *) test->arg;
	return name->consttype == REGCLASSOID && !name->constisnull
			   ? DatumGetObjectId(name->constvalue)
			   : InvalidOid;
}

void
link_check_owners(const Link *link)
{
	for (Part part = 0; part < NUM_PARTS; part++)
	{
		LockRelationOid(link->parts[part], AccessShareLock);
		if (relation_owner(link->parts[part]) != link->owner)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("the parts of stream \"%s\" have different owners",
						   link_name(link)),
					errhint("Run ALTER TABLE %s OWNER TO %s.", link_part(link, part),
							quote_identifier(GetUserNameFromId(link->owner, false))));
	}
}

/* The stream's name, for messages. */
char *
link_name(const Link *link)
{
	return get_rel_name(link->parts[PART_SESSIONS]);
}

/* A part's name, for SQL. */
char *
link_part(const Link *link, Part part)
{
	return sql_relation(link->parts[part]);
}

/* An error undoes this too. */
Caller
become_owner(Oid owner, bool pin_search_path)
{
	Caller caller = {0};

	GetUserIdAndSecContext(&caller.user, &caller.security);
	SetUserIdAndSecContext(owner, caller.security | SECURITY_LOCAL_USERID_CHANGE |
									  SECURITY_RESTRICTED_OPERATION);
	if (pin_search_path)
	{
		caller.settings = NewGUCNestLevel();
		pin_setting("search_path", "pg_catalog, pg_temp");
	}
	return caller;
}

void
become_caller(Caller caller)
{
	if (caller.settings != 0)
		AtEOXact_GUC(false, caller.settings);
	SetUserIdAndSecContext(caller.user, caller.security);
}
