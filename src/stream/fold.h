/*
 * fold.h
 *	  Merging sessions from their columns alone, for a view that allows it.
 */
#ifndef SESSIONWIN_FOLD_H
#define SESSIONWIN_FOLD_H

#include "stream/store.h"

typedef struct Folder Folder;

extern Folder *folder_create(const Definition *definition);
extern Session fold_sessions(Folder *folder, List *pieces, TimestampTz start,
							 TimestampTz end);

#endif /* SESSIONWIN_FOLD_H */
