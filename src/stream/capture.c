/*
 * capture.c
 *	  The row trigger that checks a write to the source, and queues it.
 *
 * It is a row trigger, enabled ALWAYS, because no other kind sees writes straight
 * into a partition or those of logical replication.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/partition.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "storage/lmgr.h"
#include "utils/datum.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "core/run.h"
#include "stream/queue.h"

/* What surely fits in the sessions table's index. */
#define MAX_KEY_BYTES (BLCKSZ / 4)

typedef enum Action
{
	ACTION_IGNORE,	/* the trigger has no right to the queue */
	ACTION_UNKNOWN, /* the view cannot be used; say only that something changed */
	ACTION_QUEUE
} Action;

/* What one trigger does.  Expressions are planned, and read the trigger's table. */
typedef struct Capture
{
	Oid trigger; /* the hash key */
	Action action;
	Link link;
	Queue queue;
	const Definition *definition;
	Expr *filter;
	List *inputs;
	Bitmapset *reads;
	bool runs_user_code;
} Capture;

/* Its state during one statement. */
typedef struct Capturing
{
	const Capture *capture;
	QueueWriter writer;
	ExprContext *context;
	ExprState *filter;
	ExprState **states; /* NULL for a plain column or constant */
	NullableDatum *inputs;
} Capturing;

/* Captures are kept, all together, until a relation that one of them used changes. */
static struct
{
	MemoryContext context;
	HTAB *captures;
	List *relations;
	bool valid;
} cache;

static void
on_relation_change(Datum arg, Oid relation)
{
	if (!OidIsValid(relation) || list_member_oid(cache.relations, relation))
		cache.valid = false;
}

static void
on_function_change(Datum arg, int catalog, uint32 hash)
{
	cache.valid = false;
}

static void
reset_cache(void)
{
	HASHCTL shape = {.keysize = sizeof(Oid), .entrysize = sizeof(Capture)};

	shape.hcxt = AllocSetContextCreate(CacheMemoryContext, "stream captures",
									   ALLOCSET_SMALL_SIZES);
	cache.captures = hash_create("stream captures", 8, &shape,
								 HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	cache.relations = NIL;

	/* A statement that is under way may still use the old ones. */
	if (cache.context != NULL)
		MemoryContextSetParent(cache.context, TopTransactionContext);
	else
	{
		CacheRegisterRelcacheCallback(on_relation_change, 0);
		CacheRegisterSyscacheCallback(PROCOID, on_function_change, 0);
	}
	cache.context = shape.hcxt;
	cache.valid = true;
}

static void
watch_relation(Oid relation)
{
	MemoryContext caller = MemoryContextSwitchTo(cache.context);

	cache.relations = list_append_unique_oid(cache.relations, relation);
	MemoryContextSwitchTo(caller);
}

/* Neither the view nor the queue may change until our events are committed. */
static void
lock_parts(const Link *link)
{
	LockRelationOid(link->parts[PART_VIEW], AccessShareLock);
	LockRelationOid(link->parts[PART_QUEUE], RowExclusiveLock);
}

static bool
is_user_function(Oid function, void *context)
{
	return function >= FirstGenbkiObjectId;
}

static bool
has_user_code(Node *node, void *context)
{
	return node != NULL && (IsA(node, CoerceToDomain) ||
							check_functions_in_node(node, is_user_function, NULL) ||
							expression_tree_walker(node, has_user_code, NULL));
}

/* Fit the view's expressions to this table, which is the source or a partition. */
static void
plan_expressions(Capture *capture, Relation table)
{
	const Definition *definition = capture->definition;
	Relation source = table_open(definition->source, NoLock);
	List *all = lcons(definition->filter, list_copy(definition->inputs));
	int bit = -1;

	all = map_partition_varattnos(all, 1, table, source);
	all = (List *) expression_planner((Expr *) all);
	capture->runs_user_code = has_user_code((Node *) all, NULL);
	capture->filter = linitial(all);
	capture->inputs = list_delete_first(all);

	while ((bit = bms_next_member(definition->reads, bit)) >= 0)
	{
		char *name = get_attname(definition->source,
								 bit + FirstLowInvalidHeapAttributeNumber, false);

		capture->reads =
			bms_add_member(capture->reads, get_attnum(RelationGetRelid(table), name));
	}
	table_close(source, NoLock);
}

/* Decide what the trigger does.  The caller has become the link's owner. */
static Action
plan_capture(Capture *capture, Relation table)
{
	const Link *link = &capture->link;
	Oid relation = RelationGetRelid(table);
	Definition *definition = NULL;
	Refusal refusal;

	if (relation_owner(link->parts[PART_QUEUE]) != link->owner)
		return ACTION_IGNORE;
	if (relation_owner(link->parts[PART_VIEW]) == link->owner)
		definition = definition_try(link->parts[PART_VIEW], &refusal);
	if (definition == NULL)
		return ACTION_UNKNOWN;
	if (relation != definition->source &&
		!list_member_oid(get_partition_ancestors(relation), definition->source))
		return ACTION_IGNORE;

	capture->definition = definition;
	capture->queue = (Queue){link->parts[PART_QUEUE], capture->trigger,
							 queue_layout(definition), definition->queued};
	plan_expressions(capture, table);
	return ACTION_QUEUE;
}

static const Capture *
build_capture(const TriggerData *call, Oid schema)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "stream capture", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Capture capture = {.trigger = call->tg_trigger->tgoid};
	Oid link = link_of_trigger(call->tg_trigger);
	Caller user;

	watch_relation(RelationGetRelid(call->tg_relation));
	watch_relation(link);
	if (!link_read(&capture.link, link, schema))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("trigger \"%s\" does not belong to a stream",
					   call->tg_trigger->tgname),
				errhint("Drop it, and let session_stream_create() make the trigger."));
	watch_relation(capture.link.parts[PART_VIEW]);
	watch_relation(capture.link.parts[PART_QUEUE]);
	lock_parts(&capture.link);

	user = become_owner(capture.link.owner, true);
	capture.action = plan_capture(&capture, call->tg_relation);
	become_caller(user);

	MemoryContextSwitchTo(caller);
	MemoryContextSetParent(context, cache.context);
	return memcpy(hash_search(cache.captures, &capture.trigger, HASH_ENTER, NULL),
				  &capture, sizeof(Capture));
}

static const Capture *
find_capture(FunctionCallInfo fcinfo)
{
	const TriggerData *call = (TriggerData *) fcinfo->context;
	const Capture *capture = NULL;

	if (cache.valid)
		capture =
			hash_search(cache.captures, &call->tg_trigger->tgoid, HASH_FIND, NULL);
	if (capture != NULL)
		lock_parts(&capture->link);

	/* Taking a lock also brings news of changes. */
	if (!cache.valid)
		reset_cache();
	else if (capture != NULL)
		return capture;
	return build_capture(call, extension_schema(fcinfo));
}

static void
begin_expressions(Capturing *state)
{
	const Capture *capture = state->capture;
	Caller user = become_owner(capture->link.owner, capture->runs_user_code);
	int count = list_length(capture->inputs);

	state->writer.queue = &capture->queue;
	state->context = CreateStandaloneExprContext();
	state->filter = ExecInitExpr(capture->filter, NULL);
	state->inputs = palloc(count * sizeof(NullableDatum));
	state->states = palloc0(count * sizeof(ExprState *));
	for (int i = 0; i < count; i++)
	{
		Expr *input = list_nth(capture->inputs, i);

		if (!IsA(input, Var) && !IsA(input, Const))
			state->states[i] = ExecInitExpr(input, NULL);
	}
	become_caller(user);
}

static Capturing *
begin_statement(FunctionCallInfo fcinfo)
{
	const Capture *capture = find_capture(fcinfo);
	MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
	Capturing *state = palloc0(sizeof(Capturing));

	state->capture = capture;
	if (capture->action == ACTION_QUEUE)
		begin_expressions(state);
	else if (capture->action == ACTION_UNKNOWN)
		queue_put_unknown(capture->link.parts[PART_QUEUE]);
	MemoryContextSwitchTo(caller);
	return state;
}

/* Evaluate the inputs from "first" up to "end". */
static inline void
evaluate(Capturing *state, int first, int end)
{
	for (int i = first; i < end; i++)
	{
		Expr *expression = list_nth(state->capture->inputs, i);
		NullableDatum *input = &state->inputs[i];

		if (state->states[i] != NULL)
			input->value =
				ExecEvalExpr(state->states[i], state->context, &input->isnull);
		else if (IsA(expression, Var))
			input->value = slot_getattr(state->context->ecxt_scantuple,
										((Var *) expression)->varattno, &input->isnull);
		else
			*input = (NullableDatum){((Const *) expression)->constvalue,
									 ((Const *) expression)->constisnull};
	}
}

/* Is the row an event of the view?  If so, evaluate its time and keys. */
static bool
read_event(Capturing *state, TupleTableSlot *row)
{
	bool isnull = false;

	state->context->ecxt_scantuple = row;
	if (state->filter != NULL &&
		(!DatumGetBool(ExecEvalExpr(state->filter, state->context, &isnull)) || isnull))
		return false;
	evaluate(state, INPUT_TIME, INPUT_KEY(0));
	if (state->inputs[INPUT_TIME].isnull)
		return false;
	evaluate(state, INPUT_KEY(0), INPUT_KEY(state->capture->definition->nkeys));
	return true;
}

static void
check_key_size(const Capturing *state)
{
	const Definition *definition = state->capture->definition;
	Size size = 0;

	for (int i = 0; i < definition->nkeys; i++)
	{
		int length = TupleDescAttr(definition->row, definition->keys[i])->attlen;
		NullableDatum key = state->inputs[INPUT_KEY(i)];

		if (!key.isnull)
			size += length == -1 ? toast_raw_datum_size(key.value) : (Size) length;
	}
	if (size > MAX_KEY_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("key of %zu bytes exceeds the maximum of %d for stream \"%s\"",
					   size, MAX_KEY_BYTES, link_name(&state->capture->link)),
				errhint("Group by a hash of the value."));
}

static void
capture_insert(Capturing *state, TupleTableSlot *row)
{
	const Definition *definition = state->capture->definition;
	const NullableDatum *gap = &state->inputs[definition->gap_input];
	const NullableDatum *max_length = &state->inputs[definition->max_length_input];

	if (!read_event(state, row))
		return;
	evaluate(state, INPUT_KEY(definition->nkeys), list_length(definition->inputs));
	(void) run_from_event(TIME_TIMESTAMPTZ, state->inputs[INPUT_TIME].value, gap->value,
						  gap->isnull);
	(void) ticks_from_max_length(TIME_TIMESTAMPTZ, max_length->value,
								 max_length->isnull);
	check_key_size(state);
	queue_put(&state->writer, false, state->inputs);
}

/*
 * A delete only has to point at the session that held it, so its gap is the shortest.
 * That also lets a bad row be deleted, should one have got in behind our back.
 */
static void
capture_delete(Capturing *state, TupleTableSlot *row)
{
	static const Interval shortest = {.time = 1};
	const Definition *definition = state->capture->definition;

	if (!read_event(state, row))
		return;
	for (int i = INPUT_KEY(definition->nkeys); i < definition->queued; i++)
		state->inputs[i] =
			(NullableDatum){PointerGetDatum(&shortest), i != definition->gap_input};
	queue_put(&state->writer, true, state->inputs);
}

static bool
view_sees_change(const Capture *capture, TupleTableSlot *old, TupleTableSlot *new)
{
	int column = -1;

	while ((column = bms_next_member(capture->reads, column)) >= 0)
	{
		Form_pg_attribute type = TupleDescAttr(old->tts_tupleDescriptor, column - 1);
		NullableDatum before;
		NullableDatum after;

		before.value = slot_getattr(old, column, &before.isnull);
		after.value = slot_getattr(new, column, &after.isnull);
		if (before.isnull != after.isnull ||
			(!before.isnull &&
			 !datum_image_eq(before.value, after.value, type->attbyval, type->attlen)))
			return true;
	}
	return false;
}

static void
capture_row(Capturing *state, const TriggerData *call)
{
	const Capture *capture = state->capture;

	/* Pinning costs more than all the rest, and built-in functions do not need it. */
	Caller user = become_owner(capture->link.owner, capture->runs_user_code);
	MemoryContext caller = MemoryContextSwitchTo(state->context->ecxt_per_tuple_memory);

	if (TRIGGER_FIRED_BY_INSERT(call->tg_event))
		capture_insert(state, call->tg_trigslot);
	else if (TRIGGER_FIRED_BY_DELETE(call->tg_event))
		capture_delete(state, call->tg_trigslot);
	else if (view_sees_change(capture, call->tg_trigslot, call->tg_newslot))
	{
		capture_delete(state, call->tg_trigslot);
		capture_insert(state, call->tg_newslot);
	}
	MemoryContextSwitchTo(caller);
	ResetExprContext(state->context);
	become_caller(user);
}

PG_FUNCTION_INFO_V1(session_stream_capture);
Datum
session_stream_capture(PG_FUNCTION_ARGS)
{
	const TriggerData *call = (TriggerData *) fcinfo->context;
	Capturing *state = fcinfo->flinfo->fn_extra;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_AFTER(call->tg_event) ||
		!TRIGGER_FIRED_FOR_ROW(call->tg_event))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("session_stream_capture() must be fired AFTER each row"));

	if (state == NULL)
		fcinfo->flinfo->fn_extra = state = begin_statement(fcinfo);
	if (state->capture->action == ACTION_QUEUE)
		capture_row(state, call);
	return PointerGetDatum(NULL);
}
