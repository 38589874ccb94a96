/*
 * events.c
 *	  Checking the arguments of session() as a node reads them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/lsyscache.h"

#include "nodes/events.h"

#define MAX_SHOWN_BYTES 64

static NullableDatum
key_value(const KeyContext *context, int i)
{
	NullableDatum value;

	if (context->decoded != NULL)
		return context->decoded[i];
	if (context->columns != NULL)
		return (NullableDatum){context->columns[i].values[context->row],
							   column_nulls(&context->columns[i])[context->row]};
	value.value =
		slot_getattr(context->slot, context->plan->keys[i].column + 1, &value.isnull);
	return value;
}

static void
append_key_value(StringInfo text, Oid type, NullableDatum value)
{
	Oid output;
	bool varlena;
	char *shown;
	int length;

	if (value.isnull)
	{
		appendStringInfoString(text, "null");
		return;
	}
	getTypeOutputInfo(type, &output, &varlena);
	shown = OidOutputFunctionCall(output, value.value);
	length = pg_mbcliplen(shown, strlen(shown), MAX_SHOWN_BYTES);
	appendStringInfo(text, "\"%.*s%s\"", length, shown, shown[length] ? "..." : "");
}

/* The only errors under a KeyContext are our own checks', so catalogs can be read. */
static void
name_key(void *arg)
{
	KeyContext *context = arg;
	const SessionPlan *plan = context->plan;
	StringInfoData text;

	/* Should we fail in turn, do not come here again. */
	context->plan = NULL;
	if (plan == NULL || plan->nkeys == 0 || !may_see_keys(plan))
		return;

	initStringInfo(&text);
	for (int i = 0; i < plan->nkeys; i++)
	{
		KeyContext source = *context;

		source.plan = plan;
		appendStringInfoString(&text, i > 0 ? ", " : "");
		append_key_value(&text, plan->keys[i].type, key_value(&source, i));
	}
	errcontext("session key %s", text.data);
}

/* The caller has set where the key is. */
void
push_key_context(KeyContext *context, const SessionPlan *plan)
{
	context->plan = plan;
	context->callback = (ErrorContextCallback){error_context_stack, name_key, context};
	error_context_stack = &context->callback;
}

/* NULL for an argument that varies. */
static NullableDatum
evaluate_constant(SessionNode *node, RuleArgument argument)
{
	NullableDatum result = {0, true};

	if (!argument_varies(node, argument))
		result.value =
			ExecEvalExprSwitchContext(list_nth(node->constants, argument),
									  node->css.ss.ps.ps_ExprContext, &result.isnull);
	return result;
}

void
node_compute_constants(SessionNode *node)
{
	TimeKind kind = node->plan.kind;
	NullableDatum constant = evaluate_constant(node, ARG_GAP);

	if (!argument_varies(node, ARG_GAP))
		node->gap = ticks_from_gap(kind, constant.value, constant.isnull);
	constant = evaluate_constant(node, ARG_MAX_LENGTH);
	node->rule.max_length =
		ticks_from_max_length(kind, constant.value, constant.isnull);
	node->rule.max_events =
		convert_max_events(kind, NO_EVENT, evaluate_constant(node, ARG_MAX_EVENTS));
	node->marks = mark_if(evaluate_constant(node, ARG_STARTS_WHEN), MARK_STARTS) |
				  mark_if(evaluate_constant(node, ARG_ENDS_WHEN), MARK_ENDS);
	node->constants_known = true;
}

void
events_init(Events *events)
{
	column_allocate(&events->times, INT8OID);
	column_allocate(&events->ends, INT8OID);
	column_allocate(&events->max_lengths, INT8OID);
	column_allocate(&events->max_events, INT8OID);
	events->own_times = events->times.values;
	events->claims.times = &events->times;
}

/*
 * Times and gaps of less than this many ticks, either side of zero, are valid and so is
 * their sum.  For timestamps that is over 2,000 years.
 */
static inline uint64
usual_limit(TimeKind kind)
{
	return UINT64CONST(1) << (kind == TIME_INT8 ? 61 : 56);
}

/* Are all times usual ones?  */
static bool
times_are_usual(TimeKind kind, const Column *times, int rows)
{
	const uint64 limit = usual_limit(kind);
	const bool *isnull = column_nulls(times);
	uint64 bits = 0;

	if (times->has_nulls)
		for (int row = 0; row < rows; row++)
			bits |= (times->values[row] + limit) & (isnull[row] - (uint64) 1);
	else
		for (int row = 0; row < rows; row++)
			bits |= times->values[row] + limit;
	return kind != TIME_DATE && bits < 2 * limit;
}

/* Set the ends of the claims, and say whether all gaps were usual ones. */
static bool
claim_usual_gaps(TimeKind kind, const Column *gaps, int rows, Events *events)
{
	const Datum *times = events->times.values;
	const Datum *values = gaps->values;
	Datum *ends = events->ends.values;
	uint64 bits = 0;
	uint32 unusual = 0;

	if (gaps->has_nulls)
		return false;
	for (int row = 0; row < rows; row++)
	{
		uint64 gap = values[row];

		if (kind != TIME_INT8)
		{
			const Interval *interval = DatumGetIntervalP(values[row]);

			/* A negative number of days counts as many. */
			unusual |= interval->month | (uint32) interval->day >> 16;
			gap = (uint64) interval->day * USECS_PER_DAY + interval->time;
		}
		bits |= gap - 1;
		ends[row] = times[row] + gap;
	}
	return unusual == 0 && bits < usual_limit(kind);
}

/* Check the usual batch quickly.  False means only that check_rows() must decide. */
static bool
check_usual_rows(SessionNode *node, const Column *columns, int rows, Events *events)
{
	TimeKind kind = node->plan.kind;

	if (rule_varies(node) || !times_are_usual(kind, &events->times, rows))
		return false;
	if (!argument_varies(node, ARG_GAP))
		return (uint64) node->gap < usual_limit(kind);
	return claim_usual_gaps(kind, &columns[node->plan.arguments[ARG_GAP]], rows,
							events);
}

static void
check_rows(SessionNode *node, const Column *columns, const Column *keys, int rows,
		   Events *events)
{
	const SessionNode local = *node; /* the loop's stores cannot change this */
	const bool *no_time = column_nulls(&events->times);
	KeyContext context = {.columns = keys};
	const Column *sources[ARG_MAX_EVENTS + 1];

	for (int i = 0; i <= ARG_MAX_EVENTS; i++)
		sources[i] =
			&columns[node->plan.arguments[argument_varies(node, i) ? i : ARG_TIME]];
	events->times.values = events->own_times;

	push_key_context(&context, &node->plan);
	for (int row = 0; row < rows; row++)
	{
		NullableDatum arguments[ARG_MAX_EVENTS + 1];
		Rule rule = {0};
		Run event = EMPTY_RUN;

		context.row = row;
		for (int i = 0; i <= ARG_MAX_EVENTS; i++)
			arguments[i] =
				(NullableDatum){sources[i]->values[row], column_nulls(sources[i])[row]};
		if (likely(!no_time[row]))
			event = check_event(&local, arguments, &rule);
		events->own_times[row] = Int64GetDatum(event.start);
		events->ends.values[row] = Int64GetDatum(event.end);
		events->max_lengths.values[row] = Int64GetDatum(rule.max_length);
		events->max_events.values[row] = Int64GetDatum(rule.max_events);
	}
	pop_key_context(&context);
}

/* Check a batch, whose keys are in "keys", and turn its arguments into ticks. */
void
events_check(SessionNode *node, const Column *columns, const Column *keys, int rows,
			 Events *events)
{
	const Column *times = &columns[node->plan.arguments[ARG_TIME]];
	bool gap_varies = argument_varies(node, ARG_GAP);

	events->times.values = times->values;
	events->times.isnull = times->isnull;
	events->times.has_nulls = times->has_nulls;
	if (unlikely(!node->constants_known) &&
		memchr(column_nulls(times), false, rows) != NULL)
		node_compute_constants(node);

	read_ahead();
	if (!check_usual_rows(node, columns, rows, events))
		check_rows(node, columns, keys, rows, events);
	events->claims.gap = node->gap;
	events->claims.ends = gap_varies ? (const int64 *) events->ends.values : NULL;
}
