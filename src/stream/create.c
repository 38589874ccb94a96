/*
 * create.c
 *	  session_stream_create() and session_stream_drop().
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/varlena.h"

#include "core/ticks.h"
#include "stream/queries.h"
#include "stream/queue.h"
#include "stream/source.h"
#include "stream/store.h"

#define MAX_NAME_LENGTH ((int) (NAMEDATALEN - sizeof("_feed")))

typedef struct Creating
{
	const char *name;
	Oid schema;
	Link link;
	const Definition *definition;
} Creating;

static void
read_name(Creating *stream, text *name)
{
	RangeVar *relation = makeRangeVarFromNameList(textToQualifiedNameList(name));

	stream->name = relation->relname;
	stream->schema = RangeVarGetCreationNamespace(relation);
	if (strlen(stream->name) > MAX_NAME_LENGTH)
		ereport(ERROR, errcode(ERRCODE_NAME_TOO_LONG),
				errmsg("stream name \"%s\" is too long", stream->name),
				errhint("Use at most %d bytes, to leave room for \"_feed\".",
						MAX_NAME_LENGTH));
	if (isAnyTempNamespace(stream->schema))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a stream cannot be temporary"),
				errdetail("Every session that writes to the source must reach it."));
}

/* Returns the view's owner, whose code the stream will run, and so whose it is. */
static Oid
lock_view(Oid view)
{
	check_relation_owner(view, GetUserId());
	LockRelationOid(view, AccessShareLock);
	check_relation_owner(view, GetUserId());
	if (get_rel_relkind(view) != RELKIND_VIEW ||
		get_rel_persistence(view) == RELPERSISTENCE_TEMP)
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("\"%s\" is not a permanent view", get_rel_name(view)),
			errhint("Define the sessions with CREATE VIEW ... GROUP BY session()."));
	return relation_owner(view);
}

static void
check_column_names(const Creating *stream)
{
	static const char *const taken[] = {"session_id", "status",		 "change_id",
										"change",	  "merged_into", "event_time",
										"seen_at"};
	Oid view = stream->link.parts[PART_VIEW];

	for (size_t i = 0; i < lengthof(taken); i++)
		if (get_attnum(view, taken[i]) != InvalidAttrNumber)
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
					errmsg("a stream has a column \"%s\" of its own", taken[i]),
					errhint("Rename that column of view \"%s\".", get_rel_name(view)));
}

/* With a bad constant, the stream would refuse every write. */
static void
check_constants(const Definition *definition)
{
	Const *gap = (Const *) expression_planner(definition->gap);
	Const *max_length = (Const *) expression_planner(definition->max_length);

	if (IsA(gap, Const))
		(void) ticks_from_gap(TIME_TIMESTAMPTZ, gap->constvalue, gap->constisnull);
	if (IsA(max_length, Const))
		(void) ticks_from_max_length(TIME_TIMESTAMPTZ, max_length->constvalue,
									 max_length->constisnull);
}

/* A free name for one of the stream's internal relations. */
static char *
internal_name(const Creating *stream, const char *label)
{
	return ChooseRelationName(stream->name, NULL, label, stream->schema, false);
}

static char *
column_definition(Form_pg_attribute column)
{
	return psprintf("%s %s%s%s", quote_identifier(NameStr(column->attname)),
					format_type_with_typemod(column->atttypid, column->atttypmod),
					OidIsValid(column->attcollation) ? " COLLATE " : "",
					OidIsValid(column->attcollation)
						? generate_collation_name(column->attcollation)
						: "");
}

/* Returns the table's name for SQL. */
static char *
create_table(Creating *stream, Part part, const char *name, const char *columns)
{
	char *table = sql_name(stream->schema, name);

	sql_run("CREATE TABLE %s (%s) USING heap", table, columns);
	stream->link.parts[part] = get_relname_relid(name, stream->schema);
	return table;
}

static void
create_sessions(Creating *stream)
{
	const Definition *definition = stream->definition;
	Oid view = stream->link.parts[PART_VIEW];
	char *columns = psprintf("LIKE %s", sql_relation(view));
	char *table = create_table(
		stream, PART_SESSIONS, stream->name,
		psprintf("session_id bigint PRIMARY KEY, %s, status text NOT NULL", columns));

	sql_run("%s", store_index_statement(&stream->link, definition));
	if (definition->nkeys > 0)
		sql_run("CREATE INDEX ON %s (upper(%s))", table,
				sql_column(view, definition->session + 1));

	create_table(stream, PART_FEED, psprintf("%s_feed", stream->name),
				 psprintf("change_id bigint PRIMARY KEY, change text NOT NULL, "
						  "merged_into bigint, session_id bigint NOT NULL, %s",
						  columns));
	create_table(stream, PART_REOPENED, internal_name(stream, "reopened"),
				 psprintf("session_id bigint PRIMARY KEY, %s", columns));
}

/* This table and the queue have no key, and may be in a publication of all tables. */
static void
create_late(Creating *stream)
{
	const Definition *definition = stream->definition;
	Relation view = table_open(stream->link.parts[PART_VIEW], NoLock);
	List *columns = NIL;
	char *table;

	for (int i = 0; i < definition->nkeys; i++)
		columns = lappend(columns, column_definition(TupleDescAttr(
									   RelationGetDescr(view), definition->keys[i])));
	table_close(view, NoLock);

	columns = lappend(columns,
					  "event_time timestamptz NOT NULL, seen_at timestamptz NOT NULL");
	table = create_table(stream, PART_LATE, psprintf("%s_late", stream->name),
						 sql_list(columns));
	sql_run("CREATE INDEX ON %s (seen_at)", table);
	sql_run("ALTER TABLE %s REPLICA IDENTITY FULL", table);
}

static void
create_queue(Creating *stream)
{
	TupleDesc layout = queue_layout(stream->definition);
	List *columns = NIL;
	List *options = list_make1("REPLICA IDENTITY FULL");
	char *table;

	for (int i = 0; i < layout->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(layout, i);

		columns = lappend(columns, column_definition(column));

		/* Nothing stays here long enough to be worth compressing. */
		if (column->attstorage == TYPSTORAGE_EXTENDED)
			options = lappend(options, psprintf("ALTER %s SET STORAGE EXTERNAL",
												NameStr(column->attname)));
	}
	table = create_table(stream, PART_QUEUE, internal_name(stream, "queue"),
						 sql_list(columns));
	sql_run("ALTER TABLE %s %s", table, sql_list(options));
}

/* Default privileges were not meant for copies of the source's data. */
static void
revoke_default_privileges(const Link *link)
{
	static const Oid type = TEXTOID;
	Rows *statements = rows_create(describe_row(NULL, 1, &type));
	List *tables = NIL;

	for (Part part = PART_SESSIONS; part < NUM_PARTS; part++)
		tables = lappend(tables, psprintf("%u", link->parts[part]));
	rows_run(
		statements,
		psprintf("SELECT DISTINCT format('REVOKE ALL ON %%s FROM %%s', oid::regclass, "
				 "coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC')) "
				 "FROM pg_class, aclexplode(relacl) "
				 "WHERE oid = ANY ('{%s}') AND grantee <> relowner",
				 sql_list(tables)));
	while (rows_next(statements))
		sql_run("%s", TextDatumGetCString(statements->values[0]));
	rows_end(statements);
}

/* This waits for the source's writers, and holds off others until we commit. */
static void
create_trigger(const Creating *stream)
{
	Oid source = stream->definition->source;
	char *name = makeObjectName(stream->name, NULL, "capture");

	for (int i = 1; OidIsValid(get_trigger_oid(source, name, true)); i++)
		name = makeObjectName(stream->name, NULL, psprintf("capture%d", i));

	sql_run("CREATE TRIGGER %s AFTER INSERT OR UPDATE OR DELETE ON %s FOR EACH ROW "
			"WHEN (%s::regclass IS NOT NULL) EXECUTE FUNCTION %s()",
			quote_identifier(name), sql_relation(source),
			quote_literal_cstr(sql_relation(stream->link.id)),
			sql_name(stream->link.extension_schema, "session_stream_capture"));
	sql_run("ALTER TABLE %s ENABLE ALWAYS TRIGGER %s", sql_relation(source),
			quote_identifier(name));
}

static void
suggest_index(const Definition *definition)
{
	List *context = deparse_context_for("source", definition->source);
	List *columns = NIL;

	for (int i = 0; i <= definition->nkeys; i++)
	{
		Expr *input = list_nth(definition->inputs,
							   i < definition->nkeys ? INPUT_KEY(i) : INPUT_TIME);

		columns =
			lappend(columns, IsA(input, Var) ? deparse_expression((Node *) input,
																  context, false, false)
											 : query_expression(definition, input));
	}
	ereport(NOTICE,
			errmsg("table \"%s\" has no index that finds a session's rows",
				   get_rel_name(definition->source)),
			errdetail(definition->folds
						  ? "A refresh after an update or delete will scan the table."
						  : "A refresh after any write will scan the table."),
			errhint("CREATE INDEX ON %s (%s);", sql_relation(definition->source),
					sql_list(columns)));
}

PG_FUNCTION_INFO_V1(session_stream_create);
Datum
session_stream_create(PG_FUNCTION_ARGS)
{
	const NullableDatum *settings = &fcinfo->args[2];
	Creating stream = {.link.extension_schema = extension_schema(fcinfo)};
	Link *link = &stream.link;
	Caller caller;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("a stream's name and view must not be null"));
	if (IsolationUsesXactSnapshot())
		ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_STATE),
				errmsg("a stream must be created at isolation level READ COMMITTED"),
				errdetail("An older snapshot would miss rows that were written before "
						  "the stream's trigger existed."));
	(void) settings_from_values(settings);
	read_name(&stream, PG_GETARG_TEXT_PP(0));
	link->parts[PART_VIEW] = PG_GETARG_OID(1);
	link->owner = lock_view(link->parts[PART_VIEW]);

	caller = sql_begin(link->owner);
	stream.definition = definition_read(link->parts[PART_VIEW]);
	check_relation_owner(stream.definition->source, link->owner);
	check_column_names(&stream);
	check_constants(stream.definition);

	create_sessions(&stream);
	create_late(&stream);
	create_queue(&stream);
	create_table(&stream, PART_STATE, internal_name(&stream, "state"),
				 stream_state_columns(settings));
	revoke_default_privileges(link);
	link_create(link, internal_name(&stream, "link"));
	create_trigger(&stream);

	stream_refresh(link, DT_NOBEGIN, false);
	if (!source_is_indexed(stream.definition))
		suggest_index(stream.definition);
	sql_end(caller);
	PG_RETURN_OID(link->parts[PART_SESSIONS]);
}

PG_FUNCTION_INFO_V1(session_stream_drop);
Datum
session_stream_drop(PG_FUNCTION_ARGS)
{
	Link *link = link_open(fcinfo, AccessExclusiveLock);
	Caller caller = sql_begin(link->owner);
	List *tables = NIL;

	for (Part part = PART_SESSIONS; part < NUM_PARTS; part++)
		tables = lappend(tables, link_part(link, part));

	/* The trigger goes first, so we wait for writers before we lock their queue. */
	performDeletion(&(ObjectAddress){RelationRelationId, link->id, 0}, DROP_CASCADE,
					PERFORM_DELETION_QUIETLY);
	sql_run("DROP TABLE %s", sql_list(tables));
	sql_end(caller);
	PG_RETURN_VOID();
}
