/*
 * compat.h
 *	  Differences between the PostgreSQL majors that only streams meet.
 */
#ifndef SESSIONWIN_STREAM_COMPAT_H
#define SESSIONWIN_STREAM_COMPAT_H

#include "../compat.h"

#if PG_VERSION_NUM >= 160000
#define take_range_table(query, parser) \
	((query)->rtable = (parser)->p_rtable, \
	 (query)->rteperminfos = (parser)->p_rteperminfos)
#define mark_nullable_by(var, join) ((var)->varnullingrels = bms_make_singleton(join))
#else
#define take_range_table(query, parser) ((query)->rtable = (parser)->p_rtable)
#define mark_nullable_by(var, join) ((void) 0)
#endif

#if PG_VERSION_NUM >= 170000
#define backend_of(vxid) ((vxid).procNumber)
#else
#define backend_of(vxid) ((vxid).backendId)
#define BGWORKER_BYPASS_ROLELOGINCHECK 0
#endif

#if PG_VERSION_NUM >= 180000
#define lock_for_session(tag, mode, local) \
	LockAcquireExtended(tag, mode, true, false, true, local, false)
#define forget_group_rte(query) ((query)->hasGroupRTE = false)
#define run_to_completion(query) ExecutorRun(query, ForwardScanDirection, 0)
#else
#define lock_for_session(tag, mode, local) \
	LockAcquireExtended(tag, mode, true, false, true, local)
#define forget_group_rte(query) ((void) 0)
#define run_to_completion(query) ExecutorRun(query, ForwardScanDirection, 0, true)
#endif

#endif /* SESSIONWIN_STREAM_COMPAT_H */
