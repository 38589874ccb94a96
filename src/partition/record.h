/*
 * record.h
 *	  The packed forms in which rows wait for their key's turn.
 *
 * Everything here is a whole number of 64-bit words, and holds no pointers.
 *
 * A row has a word for its time and one for each value.  A by-value type is in that
 * word, and so is a varlena of up to 8 bytes.  A row with NULLs or longer values is
 * "extended": it goes on with its length in words as a uint32, a bit for each word that
 * is NULL, and then the long values.  The word of a long value is its offset in bytes
 * from the row, which, being a multiple of 8 and small, never looks like a short header.
 *
 * A record has a header, a body, and a key as key.c writes it.  The body is one of:
 *
 *	a row
 *	RECORD_BUNDLE	a Bundle, and that many rows, either all extended or none
 *	RECORD_RUN		a Run of events, and the state of each aggregate over them
 *
 * Rows and runs are "items".  Both begin with a time, by which they are sorted.
 */
#ifndef SESSIONWIN_RECORD_H
#define SESSIONWIN_RECORD_H

#include "core/column.h"
#include "core/keytable.h"
#include "core/run.h"
#include "core/timesort.h"

#define RECORD_EXTENDED 0x1
#define RECORD_RUN 0x2
#define RECORD_BUNDLE 0x4
#define RECORD_FLAG_BITS 4

/* The flags that an item's pointer, which is aligned, carries in its low bits. */
#define ITEM_TAGS (RECORD_EXTENDED | RECORD_RUN)
#define RECORD_TAGS (ITEM_TAGS | RECORD_BUNDLE)

/* The time of a row that has none.  It sorts last, and no event can have it. */
#define NO_TIME PG_INT64_MAX

#define TIME_WORD 0
#define NO_WORD (-1)

typedef struct Record
{
	uint32 hash;
	uint32 info; /* the length in words, above the flags */
	uint64 body[FLEXIBLE_ARRAY_MEMBER];
} Record;

typedef struct Bundle
{
	uint32 rows;
	uint32 words; /* that they take */
} Bundle;

StaticAssertDecl(sizeof(Record) == sizeof(uint64) && sizeof(Bundle) == sizeof(uint64),
				 "a header must be one word");
StaticAssertDecl(offsetof(Run, start) == TIME_WORD, "a run must begin with its time");

typedef struct RecordLayout
{
	int nwords;				/* of a row that is not extended */
	const Column **columns; /* that each is taken from */
	int run_words;			/* of a Run with its states */
} RecordLayout;

/* A batch as rows. */
typedef struct PackedRows
{
	bool extended;
	bool uniform; /* are all as short as can be?  Then "lengths" is not set. */
	Size shortest;
	Size longest;
	Size words; /* of all */
	Size lengths[BATCH_ROWS];
	uint64 *places[BATCH_ROWS]; /* set by the caller of rows_pack() */
} PackedRows;

extern void rows_measure(const RecordLayout *layout, int rows, bool extend,
						 PackedRows *packed);
extern void rows_pack(const RecordLayout *layout, int rows, const PackedRows *packed);
extern void items_gather(const RecordLayout *layout, const TimedItem *items, int count,
						 uint32 tags, int word, Column *column);

/* The words of a row that has no long value. */
static inline Size
shortest_row(const RecordLayout *layout, bool extended)
{
	return layout->nwords +
		   (extended ? WORDS_FOR_BYTES(sizeof(uint32) + BITMAPLEN(layout->nwords)) : 0);
}

static inline Size
packed_length(const PackedRows *packed, int row)
{
	return packed->uniform ? packed->shortest : packed->lengths[row];
}

static inline uint32
record_info(Size body_words, Key key, uint32 flags)
{
	return (1 + body_words + key.length) << RECORD_FLAG_BITS | flags;
}

static inline uint32
record_length(const Record *record)
{
	return record->info >> RECORD_FLAG_BITS;
}

#define foreach_record(record, words, length) \
	for (const Record *record = (const Record *) (words), \
					  *record##_end = (const Record *) ((words) + (length)); \
		 record < record##_end; record += record_length(record))

static inline uint32
record_items(const Record *record)
{
	return record->info & RECORD_BUNDLE ? ((const Bundle *) record->body)->rows : 1;
}

/* The length in words of a row or a run. */
static inline uint32
item_length(const RecordLayout *layout, const uint64 *words, uint32 flags)
{
	if (flags & RECORD_RUN)
		return layout->run_words;
	return flags & RECORD_EXTENDED ? *(const uint32 *) &words[layout->nwords]
								   : (uint32) layout->nwords;
}

static inline Key
record_key(const RecordLayout *layout, const Record *record)
{
	uint32 start = record->info & RECORD_BUNDLE
					   ? 1 + ((const Bundle *) record->body)->words
					   : item_length(layout, record->body, record->info);

	return (Key){&record->body[start], record_length(record) - 1 - start, record->hash};
}

static inline TimedItem
make_item(const uint64 *words, uint32 flags)
{
	return (TimedItem){words[TIME_WORD], (const char *) words + (flags & ITEM_TAGS)};
}

/* A record as one item.  That of a bundle has its first time, and RECORD_BUNDLE as a tag. */
static inline TimedItem
record_as_item(const Record *record)
{
	return (TimedItem){record->body[(record->info & RECORD_BUNDLE) != 0],
					   (const char *) record->body + (record->info & RECORD_TAGS)};
}

/* Write the items of a record, which is given so, to an array.  Returns their end. */
static inline TimedItem *
record_list_items(const RecordLayout *layout, TimedItem record, TimedItem *items)
{
	uint32 tags = (uintptr_t) record.item & RECORD_TAGS;
	const uint64 *words = (const uint64 *) ((const char *) record.item - tags);
	const Size shortest = shortest_row(layout, tags & RECORD_EXTENDED);
	Bundle bundle;
	TimedItem *end;

	if (!(tags & RECORD_BUNDLE))
	{
		*items = record;
		return items + 1;
	}
	bundle = *(const Bundle *) words++;
	end = items + bundle.rows;
	if (bundle.words == bundle.rows * shortest)
		for (; items < end; words += shortest)
			*items++ = make_item(words, tags);
	else
		for (; items < end; words += item_length(layout, words, RECORD_EXTENDED))
			*items++ = make_item(words, RECORD_EXTENDED);
	return end;
}

static inline uint32
item_tags(const TimedItem *item)
{
	return (uintptr_t) item->item & ITEM_TAGS;
}

static inline const uint64 *
item_words(const TimedItem *item)
{
	return (const uint64 *) ((uintptr_t) item->item & ~(uintptr_t) ITEM_TAGS);
}

static inline bool
row_is_null(const RecordLayout *layout, const uint64 *row, int word)
{
	const uint8 *nulls = (const uint8 *) &row[layout->nwords] + sizeof(uint32);

	return nulls[word / BITS_PER_BYTE] >> word % BITS_PER_BYTE & 1;
}

/* NULLs and long values cannot be predicted, so this has no branch. */
static inline Datum
row_reference(const uint64 *row, int word)
{
	uint64 in_word = -(uint64) VARATT_IS_1B(&row[word]);

	return PointerGetDatum((const char *) row + ((sizeof(uint64) * word & in_word) |
												 (row[word] & ~in_word)));
}

/* The item must be a row.  A by-reference value points into it. */
static inline NullableDatum
item_value(const RecordLayout *layout, const TimedItem *item, int word)
{
	const uint64 *row = item_words(item);

	Assert(!(item_tags(item) & RECORD_RUN));
	return (NullableDatum){layout->columns[word]->by_value ? row[word]
														   : row_reference(row, word),
						   item_tags(item) && row_is_null(layout, row, word)};
}

#endif /* SESSIONWIN_RECORD_H */
