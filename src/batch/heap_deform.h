/*
 * heap_deform.h
 *	  Taking the tuples of a heap page apart, an attribute at a time.
 */
#ifndef SESSIONWIN_HEAP_DEFORM_H
#define SESSIONWIN_HEAP_DEFORM_H

#include "access/tupdesc.h"

#include "core/column.h"

typedef struct Attribute
{
	int16 length;
	uint8 alignment; /* in bytes */
	bool wanted;
	Column *missing; /* in row 0, its value in tuples that are older than it */
} Attribute;

/* Round an address up to a multiple of "alignment", and then add "after". */
typedef struct Step
{
	uintptr_t alignment;
	Size after;
} Step;

typedef struct Deformer
{
	Attribute *attributes;
	Column *columns; /* by attribute; only the wanted ones have arrays */
	int nattributes; /* up to the last that is wanted */

	/* The caller sets these, and then calls deform_begin(). */
	int rows;
	HeapTupleHeader tuples[BATCH_ROWS];

	/*
	 * Attribute "next" begins, before its own padding, one step on from cursors[row].
	 * Fixed-width attributes mostly just lengthen the step, and touch no cursor.
	 */
	int next;
	Step step;
	const char *cursors[BATCH_ROWS];

	/* If some tuple has NULLs or lacks attributes, a bit for each of 64 that it has. */
	bool irregular;
	bool lacking; /* may some lack attributes that are wanted? */
	uint64 in_all;
	uint64 present[BATCH_ROWS];
} Deformer;

extern void deform_init(Deformer *deformer, TupleDesc descriptor, Column *columns,
						const Bitmapset *wanted);
extern void deform_begin(Deformer *deformer);
extern void deform_until(Deformer *deformer, int end);
extern void deform_select(Deformer *deformer, const uint16 *rows, int count);

#endif /* SESSIONWIN_HEAP_DEFORM_H */
