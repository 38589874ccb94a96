/*
 * window.h
 *	  The order that the session window functions need.
 */
#ifndef SESSIONWIN_WINDOW_H
#define SESSIONWIN_WINDOW_H

#include "fmgr.h"

/* Every session window function ends with the arguments ts, gap and max_length. */
#define SESSION_ARGUMENTS 3

extern PGDLLEXPORT Datum session_order_support(PG_FUNCTION_ARGS);
extern void report_bad_window_order(Oid function) __attribute__((noreturn, cold));

#endif /* SESSIONWIN_WINDOW_H */
