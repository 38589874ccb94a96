/*
 * timesort.h
 *	  Sorting by a 64-bit time, in linear time.
 */
#ifndef SESSIONWIN_TIMESORT_H
#define SESSIONWIN_TIMESORT_H

typedef struct TimedItem
{
	int64 time;
	const void *item;
} TimedItem;

/* The sort is stable.  "scratch" must have room for "count" items too. */
extern void sort_by_time(TimedItem *items, TimedItem *scratch, size_t count);

#endif /* SESSIONWIN_TIMESORT_H */
