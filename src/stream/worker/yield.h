/*
 * yield.h
 *	  Giving way when someone needs the database, or the extension, for themselves.
 */
#ifndef SESSIONWIN_STREAM_YIELD_H
#define SESSIONWIN_STREAM_YIELD_H

extern void yield_begin(Oid extension_id);
extern void yield_allow_cancel(void);
extern void yield_suspend(void);
extern bool yield_is_asked(void);
extern void yield_abort_transaction(void);
extern void yield_resume(void);

#endif /* SESSIONWIN_STREAM_YIELD_H */
