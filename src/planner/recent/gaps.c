/*
 * gaps.c
 *	  Finding values of which the greatest is at least as long as any row's gap.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "planner/recent/request.h"

static bool
depends_on_rows(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	return IsA(node, Var) || IsA(node, PlaceHolderVar) || IsA(node, Aggref) ||
		   IsA(node, GroupingFunc) || IsA(node, WindowFunc) || IsA(node, SubPlan) ||
		   expression_tree_walker(node, depends_on_rows, NULL);
}

/* Can SessionRecent compute this before it reads a row? */
bool
is_fixed_for_scan(Node *node)
{
	return !depends_on_rows(node, NULL) && !contain_volatile_functions(node);
}

/* least() ignores a NULL, so as a limit that stands for the longest gap there is. */
static Expr *
unlimited_if_null(Expr *limit)
{
	CoalesceExpr *choice = makeNode(CoalesceExpr);
	Interval *interval = palloc0(sizeof(Interval));
	bool ticks = getBaseType(exprType((Node *) limit)) != INTERVALOID;
	Oid type = ticks ? INT8OID : INTERVALOID;

	interval->time = PG_INT64_MAX;
	choice->coalescetype = type;
	choice->args = list_make2(
		coerce_to_target_type(NULL, (Node *) limit, exprType((Node *) limit), type, -1,
							  COERCION_IMPLICIT, COERCE_IMPLICIT_CAST, -1),
		makeConst(type, -1, InvalidOid, ticks ? sizeof(int64) : sizeof(Interval),
				  ticks ? Int64GetDatum(PG_INT64_MAX) : IntervalPGetDatum(interval),
				  false, ticks));
	return (Expr *) choice;
}

/* The expressions of which this one returns one, or NIL if it is not of that kind. */
static List *
alternatives(Expr *gap)
{
	List *results;
	ListCell *cell;

	if (IsA(gap, CoalesceExpr))
		return ((CoalesceExpr *) gap)->args;
	if (IsA(gap, MinMaxExpr))
		return ((MinMaxExpr *) gap)->args;
	if (!IsA(gap, CaseExpr))
		return NIL;
	results = list_make1(((CaseExpr *) gap)->defresult);
	foreach (cell, ((CaseExpr *) gap)->args)
		results = lappend(results, lfirst_node(CaseWhen, cell)->result);
	return results;
}

/*
 * Can the value be computed without risking an error that the full read would not raise?
 * A constant, a statement's parameter and an outer row's column can.  So can a sub-select
 * if the full read is parallel, since a Gather runs all that its workers might need.
 */
static bool
is_harmless(const Request *request, Expr *value)
{
	PlannerInfo *root = request->root;
	Param *param = (Param *) strip_relabeling(value);
	ListCell *cell;

	if (!IsA(param, Param))
		return IsA(param, Const);
	if (param->paramkind == PARAM_EXTERN || IsA(request->full, GatherPath))
		return true;
	while ((root = root->parent_root) != NULL)
		foreach (cell, root->plan_params)
			if (lfirst_node(PlannerParamItem, cell)->paramId == param->paramid)
				return true;
	return false;
}

static bool
is_gap_type(Oid type)
{
	return type == INTERVALOID || type == INT8OID || type == INT4OID || type == INT2OID;
}

static bool
find_param(Node *node, ParamKind *kind)
{
	if (node == NULL)
		return false;
	return (IsA(node, Param) && ((Param *) node)->paramkind == *kind) ||
		   expression_tree_walker(node, find_param, kind);
}

bool
has_params(Node *node, ParamKind kind)
{
	return find_param(node, &kind);
}

/*
 * Can the node compute this value?  It evaluates every branch, so one that only some rows
 * take must not fail.  If only trying can tell, this has the node do so when it starts.
 */
static bool
accept_value(Request *request, Expr *value, bool always_taken)
{
	if (!is_gap_type(getBaseType(exprType((Node *) value))) ||
		!is_fixed_for_scan((Node *) value))
		return false;
	if (always_taken || is_harmless(request, value))
		return true;
	if (has_params((Node *) value, PARAM_EXEC))
		return false;
	request->plan.doubtful_gaps =
		lappend(request->plan.doubtful_gaps, copyObject(value));
	return true;
}

/* A constant in ticks or rounded up; zero if it is not a positive constant. */
static int64
constant_factor(Expr *expression)
{
	Const *number = (Const *) expression;

	if (!IsA(number, Const) || number->constisnull)
		return 0;
	if (number->consttype == FLOAT8OID)
		return Max(ticks_from_double(ceil(DatumGetFloat8(number->constvalue))), 0);
	if (!is_gap_type(number->consttype))
		return 0;
	return longer_gap(0, (GapUnit){number->consttype == INTERVALOID, 1},
					  (NullableDatum){number->constvalue, false});
}

/* The one argument of make_interval() that is not zero, and in *factor its unit. */
static Expr *
interval_field(List *arguments, int64 *factor)
{
	static const int64 units[] = {0,
								  0,
								  7 * USECS_PER_DAY,
								  USECS_PER_DAY,
								  USECS_PER_HOUR,
								  USECS_PER_MINUTE,
								  USECS_PER_SEC};
	Expr *field = NULL;
	ListCell *cell;

	foreach (cell, arguments)
	{
		Const *zero = lfirst(cell);

		if (IsA(zero, Const) && zero->constvalue == 0)
			continue;
		if (field != NULL)
			return NULL;
		field = lfirst(cell);
		*factor = units[foreach_current_index(cell)];
	}
	return field;
}

/* What an expression is a multiple of, and in *factor by how much at most; else NULL. */
static Expr *
multiplied(Expr *gap, int64 *factor)
{
	FuncExpr *call = (FuncExpr *) gap;
	OpExpr *product = (OpExpr *) gap;

	*factor = 1;
	if (IsA(gap, FuncExpr) && call->funcid == F_MAKE_INTERVAL)
		return interval_field(call->args, factor);
	if (IsA(gap, FuncExpr))
		return call->funcid == F_FLOAT8_INT2 || call->funcid == F_FLOAT8_INT4 ||
					   call->funcid == F_FLOAT8_INT8 || call->funcid == F_INT4_INT2 ||
					   without_widening(gap) != gap
				   ? linitial(call->args)
				   : NULL;
	if (!IsA(gap, OpExpr))
		return NULL;
	switch (product->opfuncid)
	{
		case F_INT24MUL:
		case F_INT42MUL:
		case F_INT48MUL:
		case F_INT4MUL:
		case F_INT84MUL:
		case F_INT8MUL:
		case F_INTERVAL_MUL:
		case F_MUL_D_INTERVAL:
			if ((*factor = constant_factor(linitial(product->args))) > 0)
				return lsecond(product->args);
			*factor = constant_factor(lsecond(product->args));
			return linitial(product->args);
		default:
			return NULL;
	}
}

static Node *
unit_of(Expr *source, int64 factor)
{
	return gap_unit_pack(
		(GapUnit){getBaseType(exprType((Node *) source)) == INTERVALOID, factor});
}

static bool
add_value(Request *request, Expr *value, int64 factor)
{
	request->plan.gaps = lappend(request->plan.gaps, copyObject(value));
	request->plan.gap_units = lappend(request->plan.gap_units, unit_of(value, factor));
	return true;
}

/* It is read from its table alone, where no outer join makes it NULL. */
static bool
add_column(Request *request, const Var *var, int64 factor)
{
	Var *column = makeVar(var->varno, var->varattno, var->vartype, var->vartypmod,
						  var->varcollid, 0);

	request->gap_columns = lappend(request->gap_columns, column);
	request->column_units =
		lappend(request->column_units, unit_of((Expr *) column, factor));
	return is_gap_type(getBaseType(var->vartype)) &&
		   var->varno != time_var(request)->varno;
}

/* Is the nth of an expression's alternatives evaluated whenever the expression is? */
static bool
is_unconditional(const Expr *gap, int n)
{
	return IsA(gap, MinMaxExpr) || (IsA(gap, CoalesceExpr) && n == 0);
}

/* Find a bound for "factor" times an expression. */
static bool
bound_multiple(Request *request, Expr *gap, int64 factor, bool always_taken)
{
	Expr *part;
	int64 times;
	ListCell *cell;

	check_stack_depth();
	if (accept_value(request, gap, always_taken))
		return add_value(request, gap, factor);
	gap = strip_relabeling(gap);
	if (IsA(gap, Var))
		return add_column(request, (Var *) gap, factor);
	if ((part = multiplied(gap, &times)) != NULL)
		return times > 0 &&
			   bound_multiple(request, part, clamp_ticks((int128) factor * times),
							  always_taken);

	if (IsA(gap, MinMaxExpr) && ((MinMaxExpr *) gap)->op == IS_LEAST)
		foreach (cell, alternatives(gap))
			if (accept_value(request, lfirst(cell), always_taken))
				return add_value(request, unlimited_if_null(lfirst(cell)), factor);
	foreach (cell, alternatives(gap))
		if (!bound_multiple(request, lfirst(cell), factor,
							always_taken &&
								is_unconditional(gap, foreach_current_index(cell))))
			return false;
	return alternatives(gap) != NIL;
}

/* Add to the plan's gaps and the request's gap_columns, or return false. */
bool
bound_gap(Request *request, Expr *gap)
{
	return bound_multiple(request, gap, 1, true);
}
