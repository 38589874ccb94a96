/*
 * losses.h
 *	  Finding the sessions that have lost rows to pruning.
 */
#ifndef SESSIONWIN_STREAM_LOSSES_H
#define SESSIONWIN_STREAM_LOSSES_H

#include "stream/refresh/partitions.h"
#include "stream/refresh/sorter.h"

/*
 * These add keys, each with a "start": its sessions that begin earlier have lost rows.  The
 * second may make closed sessions final instead, and puts those that begin in the future
 * aside, for the third.
 */
extern void find_losses_by_delete(Stream *stream, TimestampTz horizon, Sorter *losses);
extern void find_losses_by_partition(Stream *stream, const Partitions *partitions,
									 TimestampTz now, Sorter *losses, Sorter *future);
extern bool find_losses_in_future(Stream *stream, Sorter *future, TimestampTz now,
								  Sorter *losses);

#endif /* SESSIONWIN_STREAM_LOSSES_H */
