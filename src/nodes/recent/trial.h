/*
 * trial.h
 *	  Finding out whether expressions raise an error.
 */
#ifndef SESSIONWIN_TRIAL_H
#define SESSIONWIN_TRIAL_H

#include "nodes/params.h"
#include "nodes/pg_list.h"

extern bool all_evaluate_without_error(List *expressions, ParamListInfo parameters);

#endif /* SESSIONWIN_TRIAL_H */
