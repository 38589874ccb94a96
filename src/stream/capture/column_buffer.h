/*
 * column_buffer.h
 *	  Building an array of one column's values, without a copy of each.
 */
#ifndef SESSIONWIN_STREAM_COLUMN_BUFFER_H
#define SESSIONWIN_STREAM_COLUMN_BUFFER_H

#include "access/tupdesc.h"
#include "access/tupmacs.h"
#include "lib/stringinfo.h"
#include "nodes/bitmapset.h"
#include "utils/array.h"

#include "stream/compat.h"

typedef struct ColumnBuffer
{
	Oid type;
	int length; /* -1 if it varies */
	bool by_value;
	int alignment;
	StringInfoData data; /* the elements, laid out as in an array */
	Bitmapset *nulls;
} ColumnBuffer;

static inline void
column_begin(ColumnBuffer *buffer, Form_pg_attribute type)
{
	*buffer = (ColumnBuffer){.type = type->atttypid,
							 .length = type->attlen,
							 .by_value = type->attbyval,
							 .alignment = (int) att_align_nominal(1, type->attalign)};
	initStringInfo(&buffer->data);
}

static inline void
column_reset(ColumnBuffer *buffer)
{
	resetStringInfo(&buffer->data);
	bms_free(buffer->nulls);
	buffer->nulls = NULL;
}

static inline void
column_append_null(ColumnBuffer *buffer, int row, MemoryContext context)
{
	MemoryContext caller = MemoryContextSwitchTo(context);

	buffer->nulls = bms_add_member(buffer->nulls, row);
	MemoryContextSwitchTo(caller);
}

/* The value must not be toasted, but may have a short header.  Returns its size. */
static inline int
column_append(ColumnBuffer *buffer, Datum value)
{
	StringInfo data = &buffer->data;
	int size = buffer->length > 0
				   ? buffer->length
				   : (int) (VARHDRSZ + VARSIZE_ANY_EXHDR(DatumGetPointer(value)));
	int padded = (int) TYPEALIGN(buffer->alignment, size);
	char *place;

	if (unlikely(data->len + size + MAXIMUM_ALIGNOF >= data->maxlen))
		enlargeStringInfo(data, size + MAXIMUM_ALIGNOF);
	place = data->data + data->len;
	data->len += padded;

	/* This clears the padding, without a branch on how much there is. */
	memset(place + size, 0, MAXIMUM_ALIGNOF);
	if (buffer->by_value)
		store_att_byval(place, value, size);
	else if (buffer->length > 0)
		memcpy(place, DatumGetPointer(value), size);
	else
	{
		SET_VARSIZE(place, size);
		memcpy(place + VARHDRSZ, VARDATA_ANY(DatumGetPointer(value)), size - VARHDRSZ);
	}
	return padded;
}

static inline Datum
column_to_array(const ColumnBuffer *buffer, int count)
{
	bool has_nulls = buffer->nulls != NULL;
	int header =
		(int) (has_nulls ? ARR_OVERHEAD_WITHNULLS(1, count) : ARR_OVERHEAD_NONULLS(1));
	ArrayType *array = palloc(header + buffer->data.len);

	memset(array, 0, header);
	SET_VARSIZE(array, header + buffer->data.len);
	array->ndim = 1;
	array->dataoffset = has_nulls ? header : 0;
	array->elemtype = buffer->type;
	ARR_DIMS(array)[0] = count;
	ARR_LBOUND(array)[0] = 1;
	for (int i = 0; has_nulls && i < count; i++)
		ARR_NULLBITMAP(array)[i / 8] |= !bms_is_member(i, buffer->nulls) << (i % 8);
	memcpy(ARR_DATA_PTR(array), buffer->data.data, buffer->data.len);
	return PointerGetDatum(array);
}

#endif /* SESSIONWIN_STREAM_COLUMN_BUFFER_H */
