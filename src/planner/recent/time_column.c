/*
 * time_column.c
 *	  The column behind a session's time, and what the planner knows of it.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/pathnode.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
#include "utils/typcache.h"

#include "batch/vector.h"
#include "core/conversion.h"
#include "planner/recent/request.h"

/* A time zone in POSIX form can be a week from UTC. */
#define MAX_ZONE_OFFSET (8.0 * USECS_PER_DAY)

/* In buckets of the average length. */
#define LONGEST_OUTER_BUCKET 10

#define UNIX_EPOCH ((double) (UNIX_EPOCH_JDATE - POSTGRES_EPOCH_JDATE) * USECS_PER_DAY)

/* An integer without its cast to bigint. */
Expr *
without_widening(Expr *expression)
{
	FuncExpr *cast = (FuncExpr *) expression;

	if (IsA(cast, FuncExpr) &&
		(cast->funcid == F_INT8_INT2 || cast->funcid == F_INT8_INT4))
		return linitial(cast->args);
	return expression;
}

/*
 * Follow a scale by one more step, or return false if float8 cannot hold the result.  Any
 * error at all tells scale_bound() to allow for float8's and numeric's own.
 */
static bool
rescale(Scale *scale, double factor, double offset, double error)
{
	scale->factor *= factor;
	scale->offset = scale->offset * factor + offset;
	scale->error = Max(scale->error * factor + error, DBL_MIN);
	return isnormal(scale->factor) && isfinite(scale->offset) && isfinite(scale->error);
}

static bool
apply_function(Scale *scale, const FuncExpr *call)
{
	switch (call->funcid)
	{
		case F_INT8_INT2:
		case F_INT8_INT4:
		case F_NUMERIC_INT4:
		case F_NUMERIC_INT8:
		case F_TIMESTAMP_DATE:
		case F_TIMEZONE_TEXT_TIMESTAMP:
		case F_TIMEZONE_TEXT_TIMESTAMPTZ:
			return true;
		case F_FLOAT8_FLOAT4:
		case F_FLOAT8_INT2:
		case F_FLOAT8_INT4:
		case F_FLOAT8_INT8:
		case F_FLOAT8_NUMERIC:
			return rescale(scale, 1, 0, 0);
		case F_INT8_FLOAT4:
		case F_INT8_FLOAT8:
		case F_INT8_NUMERIC:
			return rescale(scale, 1, 0, 1);
		case F_DATE_TIMESTAMP:
			return rescale(scale, 1, 0, USECS_PER_DAY);
		case F_TIMESTAMPTZ_DATE:
			return rescale(scale, 1, 0, MAX_ZONE_OFFSET);
		case F_TIMESTAMP_TIMESTAMP_INT4:
		case F_TIMESTAMPTZ_TIMESTAMPTZ_INT4:
			return rescale(scale, 1, 0, USECS_PER_SEC);
		case F_TO_TIMESTAMP_FLOAT8:
			return rescale(scale, USECS_PER_SEC, UNIX_EPOCH, 1);
		default:
			return false;
	}
}

static bool
apply_operator(Scale *scale, const OpExpr *operation)
{
	const Const *operand = lsecond_node(Const, operation->args);
	double number = number_from_datum(operand->consttype, operand->constvalue);

	switch (operation->opfuncid)
	{
		case F_FLOAT8MUL:
		case F_INT4MUL:
		case F_INT84MUL:
		case F_INT8MUL:
		case F_NUMERIC_MUL:
			return rescale(scale, number, 0, 0);
		case F_FLOAT8DIV:
		case F_NUMERIC_DIV:
			return rescale(scale, 1 / number, 0, 0);
		case F_INT4DIV:
		case F_INT84DIV:
		case F_INT8DIV:
			return rescale(scale, 1 / number, 0, 1);
		default:
			return false;
	}
}

/* The type that has all of another's values, and a btree operator for comparing the two. */
static Oid
comparison_type(Oid type)
{
	return type == INT2OID || type == INT4OID ? INT8OID
		   : type == FLOAT4OID				  ? FLOAT8OID
		   : type == DATEOID				  ? TIMESTAMPOID
											  : type;
}

/* The column that a time is, or is converted from, and how; else NULL. */
Expr *
find_time_column(Expr *time, Scale *scale)
{
	Expr *input = conversion_input(time);
	Expr *column;

	check_stack_depth();
	if (IsA(strip_relabeling(time), Var))
	{
		*scale = (Scale){.type = comparison_type(getBaseType(exprType((Node *) time))),
						 .factor = 1};
		return time;
	}
	if (input == NULL || (column = find_time_column(input, scale)) == NULL)
		return NULL;
	if (IsA(time, FuncExpr))
		return apply_function(scale, (FuncExpr *) time) ? column : NULL;
	if (IsA(time, OpExpr))
		return apply_operator(scale, (OpExpr *) time) ? column : NULL;
	return column;
}

/* Compare the column with a value of the scale's type. */
Expr *
compare_time_column(Expr *column, const Scale *scale, int16 strategy, Expr *bound)
{
	Oid family = lookup_type_cache(scale->type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
	Oid member = get_opfamily_member(family, getBaseType(exprType((Node *) column)),
									 scale->type, strategy);

	return make_opclause(member, BOOLOID, false, column, bound, InvalidOid, InvalidOid);
}

/* scale_bound() as a constant. */
Expr *
time_column_bound(const Scale *scale, int64 ticks, Side side)
{
	return (Expr *) makeConst(scale->type, -1, InvalidOid, get_typlen(scale->type),
							  scale_bound(scale, ticks, side), false,
							  get_typbyval(scale->type));
}

/* A few mistyped years would make every period look short, so cut the outer buckets down. */
static Period
histogram_times(const Request *request, const AttStatsSlot *histogram)
{
	Oid type = getBaseType(exprType((Node *) request->column));
	const Scale *scale = &request->plan.scale;
	const Datum *values = histogram->values;
	int last = histogram->nvalues - 1;
	Period all = {scale_ticks(scale, type, values[0]),
				  scale_ticks(scale, type, values[last]), false};
	Period inner;
	double bucket;

	if (last <= 2)
		return all;
	inner = (Period){scale_ticks(scale, type, values[1]),
					 scale_ticks(scale, type, values[last - 1]), false};
	bucket = LONGEST_OUTER_BUCKET * period_length(inner) / (last - 2);
	return (Period){Max(all.from, ticks_from_double((double) inner.from - bucket)),
					Min(all.to, ticks_from_double((double) inner.to + bucket)), false};
}

/* Extend a period to the values that ANALYZE saw in a column, if it saw any. */
static bool
add_known_times(const Request *request, Node *column, Period *times)
{
	VariableStatData statistics;
	AttStatsSlot histogram;
	bool found;

	examine_variable(request->root, column, 0, &statistics);
	found = HeapTupleIsValid(statistics.statsTuple) &&
			get_attstatsslot(&histogram, statistics.statsTuple,
							 STATISTIC_KIND_HISTOGRAM, InvalidOid, ATTSTATSSLOT_VALUES);
	if (found)
	{
		Period seen = histogram_times(request, &histogram);

		*times = (Period){Min(times->from, seen.from), Max(times->to, seen.to), false};
		free_attstatsslot(&histogram);
	}
	ReleaseVariableStats(statistics);
	return found;
}

/* The column that the time is converted from. */
Var *
time_var(const Request *request)
{
	return castNode(Var, strip_relabeling(request->column));
}

static bool
add_partition_times(const Request *request, const RelOptInfo *partition, Period *times)
{
	Var *column = time_var(request);
	AppendRelInfo *mapping;

	if (partition == NULL)
		return false;
	mapping = request->root->append_rel_array[partition->relid];
	return add_known_times(
		request, list_nth(mapping->translated_vars, column->varattno - 1), times);
}

static RelOptInfo *
time_table(const Request *request)
{
	return find_base_rel(request->root, time_var(request)->varno);
}

/* Into how many partitions the time divides its table, of which a short span reads one. */
int
partitions_by_time(const Request *request)
{
	RelOptInfo *table = time_table(request);

	if (table->part_scheme == NULL || table->part_rels == NULL ||
		table->part_scheme->strategy != PARTITION_STRATEGY_RANGE ||
		!list_member(table->partexprs[0], strip_relabeling(request->column)))
		return 1;
	return Max(table->nparts, 1);
}

/*
 * From the first to the last time that ANALYZE saw.  Autovacuum analyzes partitions but
 * not their parent, so the outermost of those know best.
 */
Period
known_times(const Request *request)
{
	RelOptInfo **partitions = time_table(request)->part_rels;
	int count = partitions_by_time(request);
	Period times = {PG_INT64_MAX, PG_INT64_MIN, true};

	add_known_times(request, (Node *) request->column, &times);
	for (int i = 0; count > 1 && i < count; i++)
		if (add_partition_times(request, partitions[i], &times))
			break;
	for (int i = count - 1; count > 1 && i >= 0; i--)
		if (add_partition_times(request, partitions[i], &times))
			break;
	times.empty = period_length(times) <= 0;
	return times;
}
