/*
 * memory.h
 *	  Allocating blocks of many megabytes.
 */
#ifndef SESSIONWIN_MEMORY_H
#define SESSIONWIN_MEMORY_H

#include <sys/mman.h>

#define HUGE_PAGE_BYTES (2 * 1024 * 1024)

/* Faulting in small pages takes longer than filling them, so ask for large ones. */
static inline void *
allocate_block(MemoryContext context, Size size)
{
	char *block = MemoryContextAllocHuge(context, size);

#ifdef MADV_HUGEPAGE
	uintptr_t first = TYPEALIGN(HUGE_PAGE_BYTES, block);
	uintptr_t end = TYPEALIGN_DOWN(HUGE_PAGE_BYTES, block + size);

	if (first < end)
		(void) madvise((void *) first, end - first, MADV_HUGEPAGE);
#endif
	return block;
}

#endif /* SESSIONWIN_MEMORY_H */
