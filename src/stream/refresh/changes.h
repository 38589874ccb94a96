/*
 * changes.h
 *	  From old and new sessions to ids, statuses and the feed.
 */
#ifndef SESSIONWIN_STREAM_CHANGES_H
#define SESSIONWIN_STREAM_CHANGES_H

#include "stream/refresh/store.h"

typedef struct Changes Changes;

/* The earliest time that a key has in the queue. */
typedef struct FirstTime
{
	KeyEntry entry;
	TimestampTz time;
} FirstTime;

extern Changes *changes_begin(Stream *stream, Marks marks);
extern void changes_keep_quiet(Changes *changes, TimestampTz until,
							   const KeyMap *first_times);
extern void changes_overlook_rounding(Changes *changes);

/*
 * Offer one key's old and new sessions, each kind in time order, and each old one
 * before the new ones that it overlaps.  Then settle: old sessions that no new one
 * has replaced are gone.
 */
extern void changes_offer_old(Changes *changes, Stored *old);
extern void changes_offer_new(Changes *changes, const Session *session);
extern bool changes_spare_from(Changes *changes, TimestampTz time);
extern void changes_settle(Changes *changes);

extern void changes_advance(Changes *changes, Stored *old);
extern void changes_finalize(Changes *changes, Stored *old, const Session *session);

/* All that was offered since changes_begin_key() can be taken back. */
extern void changes_begin_key(Changes *changes);
extern void changes_undo_key(Changes *changes);
extern void changes_undo_all(Changes *changes);

extern void changes_write_updates(Changes *changes);
extern void changes_end(Changes *changes);

#endif /* SESSIONWIN_STREAM_CHANGES_H */
