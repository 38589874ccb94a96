/*
 * state.c
 *	  A stream's settings and progress: the one row of its state table.
 *
 * The settings are also the defaults of their columns, and the first refresh inserts
 * the row, so a stream works after a restore of only its schema.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "core/ticks.h"
#include "stream/catalog/sql.h"
#include "stream/catalog/state.h"

static const struct
{
	const char *name;
	Oid type;
	const char *initial; /* NULL for a column that may be null */
} fields[NUM_FIELDS] = {
	[FIELD_WATERMARK_FROM] = {"watermark_from", TEXTOID, "clock"},
	[FIELD_WATERMARK_DELAY] = {"watermark_delay", INTERVALOID, "0"},
	[FIELD_ALLOWED_LATENESS] = {"allowed_lateness", INTERVALOID, NULL},
	[FIELD_RETENTION] = {"retention", INTERVALOID, NULL},
	[FIELD_EMIT] = {"emit", TEXTOID, "closed"},
	[FIELD_REFRESH_EVERY] = {"refresh_every", INTERVALOID, NULL},
	[FIELD_WATERMARK] = {"watermark", TIMESTAMPTZOID, "-infinity"},
	[FIELD_HORIZON] = {"horizon", TIMESTAMPTZOID, "-infinity"},
	[FIELD_FINGERPRINT] = {"fingerprint", INT8OID, "0"},
	[FIELD_LAST_SESSION_ID] = {"last_session_id", INT8OID, "0"},
	[FIELD_LAST_CHANGE_ID] = {"last_change_id", INT8OID, "0"},
	[FIELD_LAST_REFRESH] = {"last_refresh", TIMESTAMPTZOID, NULL},
	[FIELD_SEARCH_PATH] = {"search_path", TEXTOID, ""},
	[FIELD_UNFILLED_SINCE] = {"unfilled_since", TIMESTAMPTZOID, "-infinity"},
	[FIELD_STORAGE] = {"storage", INT8OID, "0"},
	[FIELD_LEAVES] = {"leaves", INT8ARRAYOID, "{}"},
	[FIELD_LOOKUPS] = {"lookups", INT8ARRAYOID, "{}"},
	[FIELD_PRUNED] = {"pruned", TIMESTAMPTZOID, "-infinity"},
	[FIELD_PURGED] = {"purged", TIMESTAMPTZOID, "-infinity"},
	[FIELD_FROZEN] = {"frozen", TIMESTAMPTZOID, "-infinity"},
	[FIELD_LONGEST] = {"longest", INT8OID, "0"},
	[FIELD_MERGE_AFTER] = {"merge_after", INT8OID, "0"},
	[FIELD_FUTURE] = {"future", TIMESTAMPTZARRAYOID, "{}"},
	[FIELD_EMITTED] = {"emitted", INT8OID, "0"},
	[FIELD_LAST_REBUILD] = {"last_rebuild", TIMESTAMPTZOID, NULL},
	[FIELD_REBUILD_REASON] = {"rebuild_reason", TEXTOID, NULL}};

const char *
state_field_name(Field field)
{
	return fields[field].name;
}

/* Did 0.1.0 have it? */
bool
state_field_is_old(Field field)
{
	return field <= FIELD_RETENTION ||
		   (field >= FIELD_WATERMARK && field <= FIELD_LAST_REFRESH);
}

NullableDatum
setting_default(Field field)
{
	Oid input;
	Oid parameter;

	if (fields[field].initial == NULL)
		return (NullableDatum){0, true};
	getTypeInputInfo(fields[field].type, &input, &parameter);
	return (NullableDatum){
		OidInputFunctionCall(input, (char *) fields[field].initial, parameter, -1),
		false};
}

/* Which of three words a setting is. */
static int
read_choice(const NullableDatum *values, Field field, const char *const names[3])
{
	for (int i = 0; !values[field].isnull && i < 3; i++)
		if (strcmp(TextDatumGetCString(values[field].value), names[i]) == 0)
			return i;
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s must be '%s', '%s' or '%s'", fields[field].name, names[0],
				   names[1], names[2]));
	pg_unreachable();
}

/* A length is checked like a gap, but may be zero. */
static int64
read_length(const NullableDatum *values, Field field)
{
	Interval zero = {0};
	int sign;

	if (values[field].isnull)
		return FOREVER;
	sign = DatumGetInt32(DirectFunctionCall2(interval_cmp, values[field].value,
											 IntervalPGetDatum(&zero)));
	if (sign < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must not be negative", fields[field].name));
	if (sign == 0)
		return 0;
	return ticks_from_span(TIME_TIMESTAMPTZ, values[field].value, false,
						   fields[field].name);
}

Settings
settings_from_values(const NullableDatum *values)
{
	static const char *const sources[] = {"clock", "events", "manual"};
	static const char *const emits[] = {"closed", "opened", "updated"};
	Settings settings;

	settings.watermark_from = read_choice(values, FIELD_WATERMARK_FROM, sources);
	settings.watermark_delay = read_length(values, FIELD_WATERMARK_DELAY);
	settings.allowed_lateness = read_length(values, FIELD_ALLOWED_LATENESS);
	settings.retention = read_length(values, FIELD_RETENTION);
	settings.emit = read_choice(values, FIELD_EMIT, emits);
	settings.refresh_every = read_length(values, FIELD_REFRESH_EVERY);

	if (values[FIELD_WATERMARK_DELAY].isnull)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("watermark_delay must not be null"));
	if (settings.watermark_from == WATERMARK_MANUAL && settings.watermark_delay != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a manual watermark has no watermark_delay"),
				errhint("Subtract the delay from the watermark that you pass."));
	if (settings.retention != FOREVER && settings.allowed_lateness == FOREVER)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("retention needs allowed_lateness"),
			errdetail("Only final sessions are deleted, and without allowed_lateness "
					  "none is ever final."));
	return settings;
}

static char *
literal(Field field, NullableDatum value)
{
	Oid output;
	bool varlena;

	if (value.isnull)
		return "NULL";
	getTypeOutputInfo(fields[field].type, &output, &varlena);
	return quote_literal_cstr(OidOutputFunctionCall(output, value.value));
}

/* The table's column definitions. */
List *
state_columns(const NullableDatum *settings)
{
	List *columns = list_make1(psprintf(
		"format_version integer PRIMARY KEY DEFAULT %d CHECK (format_version = %d)",
		CURRENT_FORMAT, CURRENT_FORMAT));

	for (Field field = 0; field < NUM_FIELDS; field++)
	{
		const char *initial = fields[field].initial;

		columns = lappend(columns, psprintf("%s %s %s DEFAULT %s", fields[field].name,
											format_type_be(fields[field].type),
											initial ? "NOT NULL" : "",
											field < NUM_SETTINGS
												? literal(field, settings[field])
											: initial ? quote_literal_cstr(initial)
													  : "NULL"));
	}
	return columns;
}

/* Change a setting, or the search path. */
void
state_set(const Link *link, Field field, NullableDatum value)
{
	char *table = link_part(link, PART_STATE);

	sql_run("ALTER TABLE %s ALTER %s SET DEFAULT %s", table, fields[field].name,
			literal(field, value));
	sql_run("UPDATE %s SET %s = DEFAULT", table, fields[field].name);
}

/* A value for FIELD_SEARCH_PATH.  Take it before become_owner(). */
NullableDatum
callers_search_path(void)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, fetch_search_path(false))
		if (!isAnyTempNamespace(lfirst_oid(cell)))
			names = lappend(
				names, (char *) quote_identifier(get_namespace_name(lfirst_oid(cell))));
	return (NullableDatum){CStringGetTextDatum(sql_list(names)), false};
}

/* Make sure of the row.  In a transaction snapshot that missed a refresh, this fails. */
void
state_lock(const Link *link)
{
	sql_run("INSERT INTO %s DEFAULT VALUES ON CONFLICT (format_version) "
			"DO UPDATE SET format_version = DEFAULT",
			link_part(link, PART_STATE));
}

static NullableDatum
read_field(const Link *link, TupleTableSlot *row, Field field)
{
	AttrNumber column = get_attnum(link->parts[PART_STATE], fields[field].name);
	Form_pg_attribute type = NULL;
	NullableDatum value = {0, true};

	if (column > 0)
	{
		type = TupleDescAttr(row->tts_tupleDescriptor, column - 1);
		value.value = slot_getattr(row, column, &value.isnull);
	}
	if (type == NULL || type->atttypid != fields[field].type ||
		(value.isnull && fields[field].initial != NULL))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("column \"%s\" of table \"%s\" has been altered",
					   fields[field].name, get_rel_name(link->parts[PART_STATE])),
				errhint("Undo the change, or drop the stream and create it again."));

	if (!value.isnull)
		value.value = type->attlen == -1
						  ? PointerGetDatum(PG_DETOAST_DATUM_COPY(value.value))
						  : datumCopy(value.value, type->attbyval, type->attlen);
	return value;
}

/*
 * Read the row in the active snapshot, without a query.  False if there is none yet.
 * Settings that the stream's format lacks have their defaults, and other fields are null.
 */
bool
state_read_fields(const Link *link, NullableDatum *values)
{
	Relation table = table_open(link->parts[PART_STATE], AccessShareLock);
	TupleTableSlot *row = table_slot_create(table, NULL);
	TableScanDesc scan = table_beginscan(table, GetActiveSnapshot(), 0, NULL);
	bool found = table_scan_getnextslot(scan, ForwardScanDirection, row);

	for (Field field = 0; field < NUM_FIELDS; field++)
		if (found && (link->format != OLD_FORMAT || state_field_is_old(field)))
			values[field] = read_field(link, row, field);
		else
			values[field] = field < NUM_SETTINGS ? setting_default(field)
												 : (NullableDatum){0, true};
	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	table_close(table, NoLock);
	return found;
}

/* False if there is no row yet. */
bool
state_find(const Link *link, State *state)
{
	const NullableDatum *values = state->fields;

	if (!state_read_fields(link, state->fields))
		return false;
	state->settings = settings_from_values(values);
	state->search_path = TextDatumGetCString(values[FIELD_SEARCH_PATH].value);
	state->marks.watermark = DatumGetTimestampTz(values[FIELD_WATERMARK].value);
	state->marks.horizon = DatumGetTimestampTz(values[FIELD_HORIZON].value);
	state->last_session_id = DatumGetInt64(values[FIELD_LAST_SESSION_ID].value);
	state->last_change_id = DatumGetInt64(values[FIELD_LAST_CHANGE_ID].value);
	state->unfilled_since = DatumGetTimestampTz(values[FIELD_UNFILLED_SINCE].value);
	state->fingerprint = DatumGetInt64(values[FIELD_FINGERPRINT].value);
	state->storage = DatumGetInt64(values[FIELD_STORAGE].value);
	state->leaves = DatumGetArrayTypeP(values[FIELD_LEAVES].value);
	state->lookups = DatumGetArrayTypeP(values[FIELD_LOOKUPS].value);
	state->pruned = DatumGetTimestampTz(values[FIELD_PRUNED].value);
	state->purged = DatumGetTimestampTz(values[FIELD_PURGED].value);
	state->frozen = DatumGetTimestampTz(values[FIELD_FROZEN].value);
	state->longest = DatumGetInt64(values[FIELD_LONGEST].value);
	state->merge_after = DatumGetInt64(values[FIELD_MERGE_AFTER].value);
	state->future = DatumGetArrayTypeP(values[FIELD_FUTURE].value);
	state->emitted = DatumGetInt64(values[FIELD_EMITTED].value);
	return true;
}

State
state_read(const Link *link)
{
	State state = {0};

	if (!state_find(link, &state))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("stream \"%s\" has never been refreshed", link_name(link)),
				errhint("Run session_stream_refresh()."));
	return state;
}

/* An UPDATE of the fields that have changed. */
typedef struct Update
{
	const State *state;
	List *assignments;
	Oid types[NUM_FIELDS];
	Datum values[NUM_FIELDS];
} Update;

static void
assign(Update *update, Field field, Datum value)
{
	NullableDatum old = update->state->fields[field];
	int count = list_length(update->assignments);
	int16 length;
	bool by_value;

	get_typlenbyval(fields[field].type, &length, &by_value);
	if (!old.isnull && datumIsEqual(old.value, value, by_value, length))
		return;
	update->types[count] = fields[field].type;
	update->values[count] = value;
	update->assignments = lappend(update->assignments,
								  psprintf("%s = $%d", fields[field].name, count + 1));
}

/* Record a refresh.  "rebuilt_for" is the reason why it was a rebuild, or NULL. */
void
state_save(const Link *link, const State *state, const char *rebuilt_for)
{
	Datum now = TimestampTzGetDatum(GetCurrentTimestamp());
	Update update = {.state = state};

	assign(&update, FIELD_WATERMARK, TimestampTzGetDatum(state->marks.watermark));
	assign(&update, FIELD_HORIZON, TimestampTzGetDatum(state->marks.horizon));
	assign(&update, FIELD_LAST_SESSION_ID, Int64GetDatum(state->last_session_id));
	assign(&update, FIELD_LAST_CHANGE_ID, Int64GetDatum(state->last_change_id));
	assign(&update, FIELD_UNFILLED_SINCE, TimestampTzGetDatum(state->unfilled_since));
	assign(&update, FIELD_FINGERPRINT, Int64GetDatum(state->fingerprint));
	assign(&update, FIELD_STORAGE, Int64GetDatum(state->storage));
	assign(&update, FIELD_LEAVES, PointerGetDatum(state->leaves));
	assign(&update, FIELD_LOOKUPS, PointerGetDatum(state->lookups));
	assign(&update, FIELD_PRUNED, TimestampTzGetDatum(state->pruned));
	assign(&update, FIELD_PURGED, TimestampTzGetDatum(state->purged));
	assign(&update, FIELD_FROZEN, TimestampTzGetDatum(state->frozen));
	assign(&update, FIELD_LONGEST, Int64GetDatum(state->longest));
	assign(&update, FIELD_MERGE_AFTER, Int64GetDatum(state->merge_after));
	assign(&update, FIELD_FUTURE, PointerGetDatum(state->future));
	assign(&update, FIELD_EMITTED, Int64GetDatum(state->emitted));
	assign(&update, FIELD_LAST_REFRESH, now);
	if (rebuilt_for != NULL)
	{
		assign(&update, FIELD_LAST_REBUILD, now);
		assign(&update, FIELD_REBUILD_REASON, CStringGetTextDatum(rebuilt_for));
	}
	if (update.assignments != NIL)
		sql_check(SPI_execute_with_args(psprintf("UPDATE %s SET %s",
												 link_part(link, PART_STATE),
												 sql_list(update.assignments)),
										list_length(update.assignments), update.types,
										update.values, NULL, false, 0));
}

/* "type" is bigint or timestamptz. */
ArrayType *
array_from_int64s(const int64 *values, int count, Oid type)
{
	Datum *elements = palloc(count * sizeof(Datum));

	for (int i = 0; i < count; i++)
		elements[i] = Int64GetDatum(values[i]);
	return construct_array(elements, count, type, sizeof(int64), true, TYPALIGN_DOUBLE);
}

/* The result points into the array.  An array with NULLs counts as empty. */
int64 *
int64s_from_array(ArrayType *array, int *count)
{
	*count = ARR_HASNULL(array) ? 0 : ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	return (int64 *) ARR_DATA_PTR(array);
}
