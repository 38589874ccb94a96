/*
 * inspect.c
 *	  session_stream_verify() and the view session_streams.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/snapmgr.h"

#include "stream/queries.h"
#include "stream/queue.h"
#include "stream/store.h"

/* Rows that a set-returning function's caller will read. */
static Rows *
begin_result(FunctionCallInfo fcinfo)
{
	ReturnSetInfo *call = (ReturnSetInfo *) fcinfo->resultinfo;
	MemoryContext caller;
	Rows *rows;

	if (call == NULL || !IsA(call, ReturnSetInfo) ||
		!(call->allowedModes & SFRM_Materialize))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("set-valued function called in context that cannot accept a set"));

	caller = MemoryContextSwitchTo(call->econtext->ecxt_per_query_memory);
	if (get_call_result_type(fcinfo, NULL, &call->setDesc) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	rows = rows_create(call->setDesc);
	call->setResult = rows->store;
	call->returnMode = SFRM_Materialize;
	MemoryContextSwitchTo(caller);
	return rows;
}

PG_FUNCTION_INFO_V1(session_stream_verify);
Datum
session_stream_verify(PG_FUNCTION_ARGS)
{
	Link *link = link_open(fcinfo, AccessShareLock);
	Rows *result = begin_result(fcinfo);
	Caller caller = sql_begin(link->owner);
	Stream *stream;

	queue_flush();
	PushActiveSnapshot(GetTransactionSnapshot());
	stream = stream_open(link, false);
	read_with_frontiers(stream, result, query_differences(stream));
	PopActiveSnapshot();
	sql_end(caller);
	return (Datum) 0;
}

static void
add_status(Rows *result, const Link *link)
{
	Caller caller = sql_begin(link->owner);

	rows_run(result,
			 psprintf("SELECT %u::regclass, %u::regclass, %u::regrole, watermark_from, "
					  "watermark_delay, allowed_lateness, retention, "
					  "nullif(watermark, '-infinity'), %s, counts.*, last_refresh "
					  "FROM (SELECT count(*) FILTER (WHERE status = 'open'), "
					  "count(*) FILTER (WHERE status = 'closed'), "
					  "count(*) FILTER (WHERE status = 'final') FROM %s) counts "
					  "LEFT JOIN %s ON true",
					  link->parts[PART_SESSIONS], link->parts[PART_VIEW], link->owner,
					  queue_length(link), link_part(link, PART_SESSIONS),
					  link_part(link, PART_STATE)));
	sql_end(caller);
}

PG_FUNCTION_INFO_V1(session_stream_status);
Datum
session_stream_status(PG_FUNCTION_ARGS)
{
	Rows *result = begin_result(fcinfo);
	ListCell *cell;

	queue_flush();
	foreach (cell, link_list(extension_schema(fcinfo)))
	{
		Link *link = lfirst(cell);

		if (!has_privs_of_role(GetUserId(), link->owner) &&
			!has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS))
			continue;

		/* It may be dropped while we wait. */
		LockRelationOid(link->parts[PART_SESSIONS], AccessShareLock);
		if (link_read(link, link->id, link->extension_schema))
			add_status(result, link);
	}
	return (Datum) 0;
}
