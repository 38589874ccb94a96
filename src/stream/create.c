/*
 * create.c
 *	  session_stream_create().
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/varlena.h"

#include "stream/capture/layout.h"
#include "stream/catalog/follow.h"
#include "stream/catalog/indexes.h"
#include "stream/catalog/owner.h"
#include "stream/catalog/parts.h"
#include "stream/catalog/sql.h"
#include "stream/catalog/survey.h"
#include "stream/catalog/triggers.h"
#include "stream/create.h"
#include "stream/refresh/refresh.h"
#include "stream/refresh/widen.h"
#include "stream/worker/start.h"

#define MAX_NAME_LENGTH ((int) (NAMEDATALEN - sizeof("_feed")))

/* The arguments */
#define ARG_NAME 0
#define ARG_VIEW 1
#define ARG_SETTINGS 2
#define ARG_FILL (ARG_SETTINGS + NUM_SETTINGS)

void
require_read_committed(const char *function)
{
	if (IsolationUsesXactSnapshot())
		ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_STATE),
				errmsg("%s() needs isolation level READ COMMITTED", function),
				errdetail("An older snapshot would miss rows that were written before "
						  "the stream could capture them."));
}

/* Returns the view's owner, whose code the stream will run, and so whose it is. */
Oid
lock_new_view(Oid view)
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

/* Check all that can be checked beforehand.  The caller has become the view's owner. */
Definition *
read_new_view(Oid view, NullableDatum search_path)
{
	Definition *definition = definition_read(view);
	Oid source = definition->source;

	if (relation_owner(source) != relation_owner(view))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("view \"%s\" and table \"%s\" must have the same owner",
				   get_rel_name(view), get_rel_name(source)),
			errdetail("A stream runs as its view's owner, and the table's owner could "
					  "have it run any code."),
			errhint(
				"Run ALTER VIEW %s OWNER TO %s.", sql_relation(view),
				quote_identifier(GetUserNameFromId(relation_owner(source), false))));
	source_check_kind(definition);
	parts_check_names(view);
	pin_search_path(TextDatumGetCString(search_path.value));
	definition_check_expressions(definition);
	pin_search_path("");
	return definition;
}

void
suggest_index(const Definition *definition)
{
	if (source_indexed_by(definition) != 0)
		return;
	ereport(NOTICE,
			errmsg("table \"%s\" has no index that finds a session's rows",
				   get_rel_name(definition->source)),
			errdetail(definition_widen(definition)->folds
						  ? "A refresh after an update or delete will scan the table."
						  : "A refresh after any write will scan the table."),
			errhint("%s", source_index_statement(definition)));
}

/* Returns the schema. */
static Oid
check_name(const RangeVar *name)
{
	Oid schema = RangeVarGetCreationNamespace(name);

	if (strlen(name->relname) > MAX_NAME_LENGTH)
		ereport(ERROR, errcode(ERRCODE_NAME_TOO_LONG),
				errmsg("stream name \"%s\" is too long", name->relname),
				errhint("Use at most %d bytes, to leave room for \"_feed\".",
						MAX_NAME_LENGTH));
	if (isAnyTempNamespace(schema))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a stream cannot be temporary"),
				errdetail("Every session that writes to the source must reach it."));
	return schema;
}

static void
check_arguments(FunctionCallInfo fcinfo)
{
	check_extension_updated(extension_schema(fcinfo));
	if (PG_ARGISNULL(ARG_NAME) || PG_ARGISNULL(ARG_VIEW) || PG_ARGISNULL(ARG_FILL))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("a stream's name, view and fill must not be null"));
	require_read_committed("session_stream_create");
	(void) settings_from_values(&fcinfo->args[ARG_SETTINGS]);
}

/* The tables come first, since writers wait from when we choose the trigger's number. */
static void
start_capture(Link *link, const Definition *definition)
{
	Stream *stream;

	link->parts[PART_SOURCE] = definition->source;
	queue_create(link, definition->reads);
	follow_lock(&(Link){0}, definition);
	link->number = trigger_free_number(definition->source, link->extension_schema);
	link_write(link, part_free_name(link, "link"));
	triggers_create(link);
	follow_lookups(link, definition->lookups);
	tie_parts(link);

	/* Refuse now what the first refresh would. */
	stream = stream_open(link);
	(void) survey_in_new_snapshot(stream);
	PopActiveSnapshot();
	stream_close(stream);
}

PG_FUNCTION_INFO_V1(session_stream_create);
Datum
session_stream_create(PG_FUNCTION_ARGS)
{
	Link link = {.extension_schema = extension_schema(fcinfo)};
	NullableDatum search_path = callers_search_path();
	Definition *definition;
	RangeVar *name;
	Caller caller;
	Oid schema;

	check_arguments(fcinfo);
	name =
		makeRangeVarFromNameList(textToQualifiedNameList(PG_GETARG_TEXT_PP(ARG_NAME)));
	schema = check_name(name);
	link.view = PG_GETARG_OID(ARG_VIEW);
	link.owner = lock_new_view(link.view);

	caller = become_owner(link.owner);
	definition = read_new_view(link.view, search_path);
	parts_create(&link, definition, schema, name->relname);
	part_create(&link, PART_STATE, NULL, state_columns(&fcinfo->args[ARG_SETTINGS]));
	state_set(&link, FIELD_SEARCH_PATH, search_path);
	sql_run("INSERT INTO %s (%s) VALUES (clock_timestamp())",
			link_part(&link, PART_STATE), state_field_name(FIELD_UNFILLED_SINCE));
	worker_summon(&link);
	start_capture(&link, definition);

	if (PG_GETARG_BOOL(ARG_FILL))
		stream_refresh(&link, PLAIN_REFRESH);
	pin_search_path(TextDatumGetCString(search_path.value));
	suggest_index(definition);
	become_caller(caller);
	PG_RETURN_OID(link.parts[PART_SESSIONS]);
}
