/*
 * query.h
 *	  Running the view over a part of its rows.
 */
#ifndef SESSIONWIN_STREAM_QUERY_H
#define SESSIONWIN_STREAM_QUERY_H

#include "nodes/params.h"
#include "nodes/plannodes.h"

#include "core/run.h"
#include "stream/catalog/exprs.h"
#include "stream/catalog/rowset.h"
#include "stream/catalog/stream.h"
#include "stream/refresh/session.h"

extern Node *over_reads(const Definition *definition, Node *node);

extern PlannedStmt *plan_after_frontiers(const Stream *stream, TimestampTz earliest);
extern PlannedStmt *plan_region(const Definition *definition, const Session *key,
								Run within, uint64 indexed);
extern ParamListInfo region_parameters(const Definition *definition, const Session *key,
									   TimestampTz from, TimestampTz until);
extern PlannedStmt *plan_over_input(const Definition *definition, Rows *input);
extern PlannedStmt *plan_joining(const Definition *definition,
								 const LookupTable *lookup, Rows *keys,
								 TimestampTz earliest);
extern PlannedStmt *plan_joining_with_table(const Definition *definition,
											const LookupTable *lookup, Rows *keys,
											TimestampTz earliest);
extern void run_plan(PlannedStmt *plan, ParamListInfo parameters, Rows *input,
					 TupleDesc columns, RowHandler handler, void *arg);
extern void run_view(const Definition *definition, PlannedStmt *plan,
					 ParamListInfo parameters, Rows *input, RowHandler handler,
					 void *arg);

#endif /* SESSIONWIN_STREAM_QUERY_H */
