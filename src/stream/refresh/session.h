/*
 * session.h
 *	  Rows of the view: copying them, and finding them by key.
 */
#ifndef SESSIONWIN_STREAM_SESSION_H
#define SESSIONWIN_STREAM_SESSION_H

#include "datatype/timestamp.h"
#include "lib/rbtree.h"
#include "utils/sortsupport.h"

#include "stream/catalog/definition.h"

/* A row of the widened view.  One that stands for a key alone has NULL in the other columns. */
typedef struct Session
{
	TimestampTz start;
	TimestampTz end;
	Datum *values;
	bool *isnull;
} Session;

/* A map's entries begin with this. */
typedef struct KeyEntry
{
	RBTNode node;
	const Session *key;
} KeyEntry;

/* A tree, because a key's type need not have a hash function. */
typedef struct KeyMap
{
	const Definition *definition;
	SortSupport order;
	RBTree *tree;
	Size entry_size;
	MemoryContext context;
	List *entries; /* in order of arrival */
} KeyMap;

extern Session session_from_values(const Definition *definition, Datum *values,
								   bool *isnull);
extern Session *session_blank(const Definition *definition);
extern Session *session_copy(const Definition *definition, const Session *session);
extern void session_set_key(const Definition *definition, Session *session,
							const Datum *values, const bool *isnull);
extern void session_get_key(const Definition *definition, const Session *session,
							Datum *values, bool *isnull);
extern void check_key_size(const Definition *definition, const Session *key);
extern bool column_is_rounded(const Definition *definition, int column);
extern bool differ_by_rounding(const Definition *definition, int column, Datum a,
							   Datum b);
extern TupleDesc describe_keys(const Definition *definition);

extern Oid key_operator(const Definition *definition, int key);
extern SortSupport key_order(const Definition *definition);
extern int compare_keys(const Definition *definition, SortSupport order,
						const Session *a, const Session *b);

extern KeyMap *keymap_create(const Definition *definition, Size entry_size);
extern void *keymap_find(const KeyMap *map, const Session *key);
extern void *keymap_enter(KeyMap *map, const Session *key);

/* Does a session that has been computed fail HAVING? */
static inline bool
session_is_hidden(const Definition *definition, const Session *session)
{
	int last = definition->row->natts - 1;

	return definition->having != NULL &&
		   (session->isnull[last] || !DatumGetBool(session->values[last]));
}

#endif /* SESSIONWIN_STREAM_SESSION_H */
