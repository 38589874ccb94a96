/*
 * trial.c
 *	  Finding out whether expressions raise an error.
 *
 * SessionRecent needs the value of every branch of a gap, but the full read evaluates a
 * branch only for the rows that take it.  So an error in one must not be the query's.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "utils/resowner.h"

#include "nodes/recent/trial.h"

static void
evaluate_once(List *expressions, ParamListInfo parameters)
{
	EState *estate = CreateExecutorState();
	bool isnull;
	ListCell *cell;

	estate->es_param_list_info = parameters;
	foreach (cell, expressions)
		ExecEvalExprSwitchContext(ExecPrepareExpr(lfirst(cell), estate),
								  GetPerTupleExprContext(estate), &isnull);
	FreeExecutorState(estate);
}

/* A cancel request or a serialization failure is about the statement, and must end it. */
static bool
concerns_statement(const ErrorData *error)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	return category == ERRCODE_OPERATOR_INTERVENTION ||
		   category == ERRCODE_TRANSACTION_ROLLBACK;
}

/*
 * The expressions must have no Vars, PARAM_EXECs or volatile functions.  In parallel mode
 * there can be no subtransaction, so the answer is no.
 */
bool
all_evaluate_without_error(List *expressions, ParamListInfo parameters)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	if (expressions == NIL || IsInParallelMode())
		return expressions == NIL;
	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		evaluate_once(expressions, parameters);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;

	if (error != NULL && concerns_statement(error))
		ReThrowError(error);
	return error == NULL;
}
