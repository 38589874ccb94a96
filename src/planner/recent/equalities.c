/*
 * equalities.c
 *	  Using the equalities of a join that also gives the sessions a period.
 *
 * One on a key narrows SessionRecent's reads to that key.  And if the node gives up, all
 * of them hash the full read's result.  The scan above still enforces them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "planner/recent/request.h"

/*
 * Add a condition for the reads if the join fixes this key, and say whether it does.  It
 * must take or leave a key's rows together.  And it will see rows that the level's HAVING
 * would have hidden, as in a security barrier.
 */
bool
fix_key_by_join(Request *request, Expr *key, Oid equality)
{
	ListCell *cell;

	foreach (cell, request->equalities)
	{
		OpExpr *test = copyObject(lfirst_node(OpExpr, cell));
		Expr *side = linitial(test->args);
		Var *column = (Var *) strip_relabeling(side);

		if (!IsA(column, Var) || !equal(output_of(request, column), key) ||
			!IsA(strip_relabeling(key), Var) ||
			!equality_ops_are_compatible(test->opno, equality) ||
			test->inputcollid != exprCollation((Node *) key) ||
			!get_func_leakproof(get_opcode(test->opno)))
			continue;
		linitial(test->args) = makeRelabelType(key, exprType((Node *) side), -1,
											   test->inputcollid, COERCE_IMPLICIT_CAST);
		request->join_quals = lappend(request->join_quals, test);
		return true;
	}
	return false;
}

static Expr *
hash_call(Oid function, Node *argument, Oid collation)
{
	return (Expr *) makeFuncExpr(function, INT4OID, list_make1(argument), InvalidOid,
								 collation, COERCE_EXPLICIT_CALL);
}

/* Set the request's hashes, for rows that have the columns of its full path. */
void
hash_equalities(Request *request)
{
	ListCell *cell;

	foreach (cell, request->equalities)
	{
		OpExpr *test = copyObject(lfirst_node(OpExpr, cell));
		Var *column = linitial(pull_var_clause(linitial(test->args), 0));
		int position = column_in(request->full->pathtarget, output_of(request, column));
		RegProcedure left;
		RegProcedure right;

		if (position == NO_COLUMN || !get_op_hash_functions(test->opno, &left, &right))
			continue;
		column->varno = INDEX_VAR;
		column->varattno = (AttrNumber) (position + 1);

		/* That may be the same value under another label, as varchar is for text. */
		column->vartype =
			exprType(list_nth(request->full->pathtarget->exprs, position));
		request->row_hashes =
			lappend(request->row_hashes,
					hash_call(left, linitial(test->args), test->inputcollid));
		request->outer_hashes =
			lappend(request->outer_hashes,
					hash_call(right, lsecond(test->args), test->inputcollid));
	}
}
