/*
 * demand.c
 *	  Finding which sessions a query wants: those of a period, or the first or last few.
 *
 * The evidence is in the level that makes the sessions, or in the one that scans it as a
 * subquery, where it may be a join clause.  It is only read:
 * conditions and limits stay where they are.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/subselect.h"
#include "parser/parse_coerce.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "nodes/recent/compat.h"
#include "planner/marker.h"
#include "planner/recent/request.h"
#include "window/window.h"

typedef enum Subject
{
	SUBJECT_OTHER,
	SUBJECT_SESSION,
	SUBJECT_POINT /* its start, its end, or the time of one of its rows */
} Subject;

/* The level whose expressions are being looked at. */
typedef struct Level
{
	Request *request;
	PlannerInfo *root;
	RelOptInfo *scan; /* of the sessions' level; NULL in that level itself */
	bool joined;	  /* are the conditions that scan's join clauses? */
} Level;

/*
 * The relation of the parent query for which this level is being planned, if any.
 *
 * The server does not say.  But once a query's equivalence classes are complete, only
 * set_base_rel_sizes() plans subqueries for it, in range table order, so it is the first
 * without a plan.  The members of a UNION ALL come out of that order.
 */
static RelOptInfo *
find_scan(PlannerInfo *root)
{
	PlannerInfo *parent = root->parent_root;
	RelOptInfo *first = NULL;

	if (parent == NULL || !parent->ec_merging_done ||
		parent->parse->setOperations != NULL)
		return NULL;
	for (int i = 1; i < parent->simple_rel_array_size; i++)
	{
		RelOptInfo *rel = parent->simple_rel_array[i];

		if (rel == NULL || !IS_SIMPLE_REL(rel) || rel->rtekind != RTE_SUBQUERY ||
			parent->simple_rte_array[i]->inh || rel->subroot != NULL ||
			rel->pathlist != NIL)
			continue;
		if (IS_OTHER_REL(rel))
			return NULL;
		if (first == NULL)
			first = rel;
	}
	return first;
}

/* The expression of the sessions' level that a column of its scan stands for, or NULL. */
Expr *
output_of(const Request *request, const Var *column)
{
	TargetEntry *output =
		get_tle_by_resno(request->root->processed_tlist, column->varattno);

	return output != NULL ? output->expr : NULL;
}

static Subject
subject_of(Node *node, const Level *level)
{
	const Request *request = level->request;
	FuncExpr *call = (FuncExpr *) node;

	if (IsA(node, Var) && level->scan != NULL)
	{
		Expr *output = output_of(request, (Var *) node);

		if ((Index) ((Var *) node)->varno != level->scan->relid || output == NULL)
			return SUBJECT_OTHER;
		return subject_of((Node *) output, &(Level){.request = level->request});
	}
	if (IsA(node, FuncExpr) &&
		(call->funcid == F_LOWER_ANYRANGE || call->funcid == F_UPPER_ANYRANGE))
		return subject_of(linitial(call->args), level) == SUBJECT_SESSION
				   ? SUBJECT_POINT
				   : SUBJECT_OTHER;

	/* The outer level may have sessions of its own. */
	if (level->scan != NULL)
		return SUBJECT_OTHER;
	if (!IsA(linitial(request->calls), WindowFunc))
		return is_session_call(node) ? SUBJECT_SESSION : SUBJECT_OTHER;
	if (IsA(node, WindowFunc) &&
		function_is(((WindowFunc *) node)->winfnoid, session_range))
		return SUBJECT_SESSION;
	return equal(node, request->time) || equal(node, without_widening(request->time))
			   ? SUBJECT_POINT
			   : SUBJECT_OTHER;
}

static bool
mentions_sessions(Node *node, Level *level)
{
	return node != NULL && (subject_of(node, level) != SUBJECT_OTHER ||
							expression_tree_walker(node, mentions_sessions, level));
}

/* What "subject OPERATOR value" says of the period. */
static BoundKind
bound_kind_of(const Request *request, Subject subject, Oid operator)
{
	Oid function = get_opcode(operator);
	Oid family =
		lookup_type_cache(request->bound_type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;

	if (subject == SUBJECT_SESSION)
		return function == F_RANGE_OVERLAPS || function == F_RANGE_CONTAINED_BY
				   ? BOUND_OVERLAPS
			   : function == F_RANGE_CONTAINS	   ? BOUND_CONTAINS
			   : function == F_RANGE_CONTAINS_ELEM ? BOUND_AT
												   : BOUND_NONE;
	if (function == F_ELEM_CONTAINED_BY_RANGE)
		return BOUND_OVERLAPS;
	switch (get_op_opfamily_strategy(operator, family))
	{
		case BTLessStrategyNumber:
		case BTLessEqualStrategyNumber:
			return BOUND_TO;
		case BTEqualStrategyNumber:
			return BOUND_AT;
		case BTGreaterEqualStrategyNumber:
		case BTGreaterStrategyNumber:
			return BOUND_FROM;
		default:
			return BOUND_NONE;
	}
}

/* A value as the plan's bounds have it, or NULL if the session's bound is converted instead. */
static Node *
bound_value(const Request *request, BoundKind kind, Node *value)
{
	Oid type = request->bound_type;
	Oid given = getBaseType(exprType(value));

	if (kind == BOUND_OVERLAPS || kind == BOUND_CONTAINS)
		type = type == INT8OID		  ? INT8RANGEOID
			   : type == TIMESTAMPOID ? TSRANGEOID
									  : TSTZRANGEOID;
	else if (given == DATEOID || given == TIMESTAMPOID)
		type = given; /* narrow_by_bound() converts these */
	return coerce_to_target_type(NULL, copyObject(value), exprType(value), type, -1,
								 COERCION_IMPLICIT, COERCE_IMPLICIT_CAST, -1);
}

static Node *
hide_columns(Node *node, void *unused)
{
	if (node != NULL && IsA(node, Var))
		return makeBoolConst(false, true);
	return expression_tree_mutator(node, hide_columns, NULL);
}

/* Does a join clause's value need nothing but columns of the other relations? */
static bool
is_fixed_for_loop(const Level *level, Node *value)
{
	return is_fixed_for_scan(hide_columns(value, NULL)) &&
		   !bms_is_member((int) level->scan->relid, pull_varnos(level->root, value));
}

/* Take the other relations' columns in a value as a LATERAL subquery would. */
static Node *
with_outer_params(const Request *request, Node *value)
{
	value = copyObject(value);
	IncrementVarSublevelsUp(value, 1, 0);
	return SS_replace_correlation_vars(request->root, value);
}

static bool
add_bound(const Level *level, Node *left, Oid operator, Node * value)
{
	Request *request = level->request;
	Subject subject = subject_of(left, level);
	BoundKind kind;

	if (subject == SUBJECT_OTHER || !OidIsValid(operator) ||
		!(level->joined ? is_fixed_for_loop(level, value) : is_fixed_for_scan(value)) ||
		(kind = bound_kind_of(request, subject, operator)) == BOUND_NONE ||
		(value = bound_value(request, kind, value)) == NULL)
		return false;

	if (level->joined)
		value = with_outer_params(request, value);
	request->plan.bounds = lappend(request->plan.bounds, value);
	request->plan.bound_kinds = lappend_int(request->plan.bound_kinds, kind);
	return true;
}

static bool
add_condition(const Level *level, Expr *condition)
{
	OpExpr *test = (OpExpr *) condition;

	return IsA(test, OpExpr) && list_length(test->args) == 2 &&
		   (add_bound(level, linitial(test->args), test->opno, lsecond(test->args)) ||
			add_bound(level, lsecond(test->args), get_commutator(test->opno),
					  linitial(test->args)));
}

static List *
clauses_of(List *restrictions)
{
	List *clauses = NIL;
	ListCell *cell;

	foreach (cell, restrictions)
		clauses = lappend(clauses, lfirst_node(RestrictInfo, cell)->clause);
	return clauses;
}

static List *
conditions_of(const Level *level)
{
	return level->scan != NULL ? clauses_of(level->scan->baserestrictinfo)
							   : (List *) level->root->parse->havingQual;
}

static Node *
replace_outputs(Node *node, Request *request)
{
	if (node != NULL && IsA(node, Var))
		return (Node *) copyObject(output_of(request, (Var *) node));
	return expression_tree_mutator(node, replace_outputs, request);
}

static void
add_bounds(const Level *level)
{
	Request *request = level->request;
	ListCell *cell;

	foreach (cell, conditions_of(level))
		if (add_condition(level, lfirst(cell)) && level->scan != NULL &&
			is_parallel_safe(level->root, lfirst(cell)))
			request->conditions =
				lappend(request->conditions, replace_outputs(lfirst(cell), request));
}

static bool
is_session_point(PlannerInfo *root, RelOptInfo *rel, EquivalenceClass *class,
				 EquivalenceMember *member, void *level)
{
	return subject_of((Node *) member->em_expr, level) == SUBJECT_POINT;
}

/* The join clauses that a parameterized scan could have.  One equality is enough. */
static List *
join_clauses(Level *level)
{
	RelOptInfo *scan = level->scan;
	List *clauses = NIL;
	ListCell *cell;

	if (scan->has_eclass_joins)
		clauses = list_truncate(
			generate_implied_equalities_for_column(level->root, scan, is_session_point,
												   level, scan->lateral_referencers),
			1);
	foreach (cell, scan->joininfo)
		if (join_clause_is_movable_to(lfirst(cell), scan))
			clauses = lappend(clauses, lfirst(cell));
	return clauses;
}

/* Is this a column of the scan or a session's bound?  Neither can raise an error. */
static bool
is_plain_output(const Level *level, Node *node)
{
	Var *column = (Var *) strip_relabeling((Expr *) node);

	return subject_of(node, level) == SUBJECT_POINT ||
		   (IsA(column, Var) && (Index) column->varno == level->scan->relid &&
			column->varattno > 0);
}

static void
add_equality(const Level *level, const OpExpr *test, Node *output, Oid operator,
			 Node * value)
{
	Request *request = level->request;

	if (OidIsValid(operator) && is_plain_output(level, output) &&
		is_fixed_for_loop(level, value))
		request->equalities =
			lappend(request->equalities,
					make_opclause(operator, BOOLOID, false, (Expr *) output,
								  (Expr *) with_outer_params(request, value),
								  InvalidOid, test->inputcollid));
}

/* Find the hashable ones among the clauses that get_baserel_parampathinfo() will. */
static void
add_equalities(const Level *level)
{
	RelOptInfo *scan = level->scan;
	Relids outer = level->request->outer_rels;
	Relids both = bms_union(outer, scan->relids);
	ListCell *cell;

	foreach (cell, list_concat(implied_equalities(level->root, both, outer, scan),
							   scan->joininfo))
	{
		RestrictInfo *clause = lfirst(cell);
		OpExpr *test = (OpExpr *) clause->clause;

		if (!OidIsValid(clause->hashjoinoperator) ||
			!join_clause_is_movable_into(clause, scan->relids, both))
			continue;
		add_equality(level, test, linitial(test->args), test->opno,
					 lsecond(test->args));
		add_equality(level, test, lsecond(test->args), get_commutator(test->opno),
					 linitial(test->args));
	}
}

/*
 * Take bounds from the parent's join clauses.  add_joined_path() puts nothing above the
 * sessions but a projection.  And every path of a scan with LATERAL references would have
 * to be given the columns that we ask for.
 */
static void
add_join_bounds(Level level)
{
	Request *request = level.request;
	Query *query = request->root->parse;
	ListCell *cell;

	if (query->sortClause != NIL || query->distinctClause != NIL ||
		!bms_is_empty(level.scan->lateral_relids))
		return;
	level.joined = true;
	foreach (cell, join_clauses(&level))
	{
		RestrictInfo *clause = lfirst(cell);

		/* From 16 on, a column that an outer join can make NULL has its relid too. */
		if (bms_is_subset(clause->clause_relids, level.root->all_baserels) &&
			add_condition(&level, clause->clause))
			request->outer_rels = bms_add_members(
				request->outer_rels,
				bms_difference(clause->clause_relids, level.scan->relids));
	}
	if (request->outer_rels != NULL)
		add_equalities(&level);
}

static bool
has_limit(const Level *level)
{
	Query *query = level->root->parse;

	return query->limitCount != NULL && is_fixed_for_scan(query->limitCount) &&
		   is_fixed_for_scan(query->limitOffset);
}

/* Does the level's order begin with the session or a bound?  If so, set the way inward. */
static bool
has_order(const Level *level, Side *inward)
{
	Query *query = level->root->parse;
	SortGroupClause *first;
	Node *ordered;
	TypeCacheEntry *type;

	if (query->sortClause == NIL)
		return false;
	first = linitial(query->sortClause);
	ordered = get_sortgroupclause_expr(first, level->root->processed_tlist);
	if (subject_of(ordered, level) == SUBJECT_OTHER)
		return false;
	type = lookup_type_cache(exprType(ordered), TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
	*inward = first->sortop == type->lt_opr ? LATER : EARLIER;
	return first->sortop == type->lt_opr || first->sortop == type->gt_opr;
}

/* Does each session that comes into the level reach its LIMIT, unaffected by others? */
static bool
keeps_sessions(const Level *level)
{
	Query *query = level->root->parse;

	if (conditions_of(level) != NIL || query->distinctClause != NIL ||
		query->hasTargetSRFs)
		return false;
	if (level->scan == NULL)
		return query->groupClause == NIL || !query->hasWindowFuncs;
	return bms_membership(level->root->all_baserels) == BMS_SINGLETON &&
		   !query->hasWindowFuncs && !query->hasAggs && query->groupClause == NIL &&
		   query->groupingSets == NIL && !level->root->hasHavingQual;
}

/* Does leaving sessions out of this level change its rows for the other sessions? */
static bool
mixes_sessions(const Query *query)
{
	return query->limitCount != NULL || query->limitOffset != NULL ||
		   query->hasDistinctOn || (query->groupClause != NIL && query->hasWindowFuncs);
}

static FullRead
use_limit(const Level *level, bool exact)
{
	Query *query = level->root->parse;
	RecentPlan *plan = &level->request->plan;

	if (!exact)
		return FULL_READ_FILTERED;
	plan->limits = list_make1(copyObject(query->limitCount));
	if (query->limitOffset != NULL)
		plan->limits = lappend(plan->limits, copyObject(query->limitOffset));
	return FULL_READ_NONE;
}

/* Set the plan's bounds or its limits.  If there are none, the result may say why. */
FullRead
find_demand(Request *request)
{
	PlannerInfo *root = request->root;
	Level own = {request, root, NULL, false};
	Level outer = {request, root->parent_root, find_scan(root), false};
	bool mixed = mixes_sessions(root->parse);

	add_bounds(&own);
	if (outer.scan != NULL && !mixed)
		add_bounds(&outer);
	if (request->plan.bounds != NIL)
		return FULL_READ_NONE;

	if (has_limit(&own) && has_order(&own, &request->plan.inward))
		return use_limit(&own, keeps_sessions(&own));
	if (outer.scan != NULL && !mixed)
		add_join_bounds(outer);
	if (request->plan.bounds != NIL)
		return FULL_READ_NONE;

	/* An outer level that does not sort takes the rows in the order of the view. */
	if (outer.scan != NULL && has_limit(&outer) &&
		has_order(outer.root->parse->sortClause != NIL ? &outer : &own,
				  &request->plan.inward))
		return use_limit(&outer,
						 !mixed && keeps_sessions(&own) && keeps_sessions(&outer));

	if (mentions_sessions((Node *) conditions_of(&own), &own))
		return FULL_READ_CONDITION;
	if (outer.scan == NULL)
		return FULL_READ_NONE;
	if (mentions_sessions((Node *) conditions_of(&outer), &outer))
		return mixed ? FULL_READ_HISTORY : FULL_READ_CONDITION;
	return mentions_sessions((Node *) clauses_of(outer.scan->joininfo), &outer)
			   ? FULL_READ_JOINED
			   : FULL_READ_NONE;
}
