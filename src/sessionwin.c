/*
 * sessionwin.c
 *	  The library's entry point.
 */
#include "postgres.h"

#include "fmgr.h"

#include "planner/path.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	planner_init();
}
