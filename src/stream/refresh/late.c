/*
 * late.c
 *	  Telling in a query which rows are late, and keeping the list of them.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "stream/catalog/sql.h"
#include "stream/refresh/late.h"

/* What session_stream_is_late() consults. */
typedef struct Judge
{
	const Definition *definition;
	Store *store;
	int level; /* of the subtransaction that owns the store's pins; 0 without one */
} Judge;

static Judge judge;

/* Do work whose queries may call session_stream_is_late(). */
void
with_frontiers(const Stream *stream, void (*work)(void *), void *arg)
{
	Judge outer = judge;

	judge = (Judge){stream->definition, store_open(stream),
					GetCurrentTransactionNestLevel()};
	PG_TRY();
	{
		work(arg);
		store_close(judge.store);
	}
	PG_FINALLY();
	{
		judge = outer;
	}
	PG_END_TRY();
}

/* The key in a record, whose types we cannot take on trust. */
static Session *
key_from_record(const Definition *definition, HeapTupleHeader record)
{
	Session *key = session_blank(definition);
	TupleDesc fields = lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(record),
											  HeapTupleHeaderGetTypMod(record));
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(record),
						   .t_data = record};

	for (int i = 0; i < definition->nkeys; i++)
	{
		int column = definition->keys[i];

		if (i >= fields->natts || TupleDescAttr(fields, i)->attisdropped ||
			getBaseType(TupleDescAttr(fields, i)->atttypid) !=
				TupleDescAttr(definition->row, column)->atttypid)
			elog(ERROR, "record does not hold the stream's key");
		key->values[column] = heap_getattr(&tuple, i + 1, fields, &key->isnull[column]);
	}
	ReleaseTupleDesc(fields);
	return key;
}

/* Is a time before its key's frontier? */
PG_FUNCTION_INFO_V1(session_stream_is_late);
Datum
session_stream_is_late(PG_FUNCTION_ARGS)
{
	TimestampTz time = PG_GETARG_TIMESTAMPTZ(0);

	if (judge.level != GetCurrentTransactionNestLevel())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("session_stream_is_late() is for a stream's own queries"));
	PG_RETURN_BOOL(store_is_late(
		judge.store, key_from_record(judge.definition, PG_GETARG_HEAPTUPLEHEADER(1)),
		time));
}

LateRows
late_begin(const Stream *stream)
{
	static const Oid time = TIMESTAMPTZOID;

	return (LateRows){
		stream, latest_frontier(stream) == DT_NOBEGIN ? NULL : store_open(stream),
		rows_create(describe_row(describe_keys(stream->definition), 1, &time))};
}

void
late_add(LateRows *late, const Session *key, TimestampTz time)
{
	const Definition *definition = late->stream->definition;
	Datum values[MAX_KEYS + 1];
	bool isnull[MAX_KEYS + 1] = {0};

	session_get_key(definition, key, values, isnull);
	values[definition->nkeys] = TimestampTzGetDatum(time);
	rows_put(late->rows, values, isnull);
}

void
late_end(LateRows *late, TimestampTz now)
{
	const Link *link = late->stream->link;

	if (late->store != NULL)
		store_close(late->store);
	if (rows_count(late->rows) > 0)
		rows_write(late->rows, psprintf("INSERT INTO %s (%s) SELECT *, %s FROM input",
										link_part(link, PART_LATE),
										link_columns(link, PART_LATE), sql_time(now)));
	rows_end(late->rows);
}

static void
delete_taken_in(void *arg)
{
	const Stream *stream = arg;
	const Link *link = stream->link;
	char *time = link_own(link, PART_LATE, 0);

	sql_run("DELETE FROM %s WHERE %s >= %s AND NOT %s(%s, ROW(%s))",
			link_part(link, PART_LATE), time, sql_time(stream->state.pruned),
			sql_name(link->extension_schema, "session_stream_is_late"), time,
			link_mirrors(link, PART_LATE));
}

/*
 * Remove the rows that are no longer late, now that the frontiers have gone back.  One from
 * the pruned time may be listed because its partition went before it could be counted.
 */
void
late_take_in(const Stream *stream)
{
	with_frontiers(stream, delete_taken_in, unconstify(Stream *, stream));
}
