/*
 * depends.h
 *	  Reading pg_depend.
 */
#ifndef SESSIONWIN_STREAM_DEPENDS_H
#define SESSIONWIN_STREAM_DEPENDS_H

#include "nodes/pg_list.h"

extern List *rules_using(Oid catalog, Oid object);
extern List *relations_used_by(Oid catalog, Oid object);

#endif /* SESSIONWIN_STREAM_DEPENDS_H */
