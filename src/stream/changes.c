/*
 * changes.c
 *	  From old and new sessions to ids, statuses and the feed.
 *
 * Changes are collected, and then written with one statement for each kind, so the
 * triggers, constraints and further columns that an owner adds to the tables work.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/guc.h"

#include "stream/changes.h"
#include "stream/queries.h"

#define NO_SESSION 0

typedef enum Output
{
	DELETE_SESSION,
	UPDATE_SESSION,
	INSERT_SESSION,
	DELETE_REOPENED,
	INSERT_REOPENED,
	INSERT_FEED
} Output;

#define NUM_OUTPUTS (INSERT_FEED + 1)

typedef enum FeedChange
{
	FEED_CLOSED,
	FEED_REVISED,
	FEED_RETRACTED
} FeedChange;

/* An output's row has the view's columns, and then these as x1, x2 ... */
typedef struct Extra
{
	int64 id;
	int64 label; /* a Status or a FeedChange */
	int64 change_id;
	int64 merged_into;
} Extra;

struct Changes
{
	Stream *stream;
	Marks marks; /* the new ones */
	bool report;
	dlist_head olds; /* offered, and not yet retired */
	Rows *outputs[NUM_OUTPUTS];
	Datum *values;
	bool *isnull;
};

/* This takes ids from the stream.  Without "report", the feed gets nothing. */
Changes *
changes_begin(Stream *stream, Marks marks, bool report)
{
	static const Oid extra[] = {INT8OID, INT8OID, INT8OID, INT8OID};
	TupleDesc columns = describe_row(stream->definition->row, lengthof(extra), extra);
	Changes *changes = palloc(sizeof(Changes));

	*changes = (Changes){.stream = stream, .marks = marks, .report = report};
	dlist_init(&changes->olds);
	for (Output output = 0; output < NUM_OUTPUTS; output++)
		changes->outputs[output] = rows_create(columns);
	changes->values = palloc(columns->natts * sizeof(Datum));
	changes->isnull = palloc0(columns->natts * sizeof(bool));
	return changes;
}

static void
put(Changes *changes, Output output, const Session *session, Extra extra)
{
	int count = changes->stream->definition->row->natts;
	Rows *rows = changes->outputs[output];
	Datum *values = changes->values;

	memcpy(values, session->values, count * sizeof(Datum));
	memcpy(changes->isnull, session->isnull, count * sizeof(bool));
	values[count] = Int64GetDatum(extra.id);
	values[count + 1] = Int64GetDatum(extra.label);
	values[count + 2] = Int64GetDatum(extra.change_id);
	values[count + 3] = Int64GetDatum(extra.merged_into);
	tuplestore_putvalues(rows->store, rows->columns, values, changes->isnull);
}

static void
feed(Changes *changes, FeedChange change, const Session *session, int64 id,
	 int64 merged_into)
{
	if (changes->report)
		put(changes, INSERT_FEED, session,
			(Extra){id, change, ++changes->stream->last_change_id, merged_into});
}

/* The keys are equal already, though perhaps not identical. */
static bool
sessions_differ(const Definition *definition, const Session *a, const Session *b)
{
	for (int i = 0; i < definition->row->natts; i++)
	{
		Form_pg_attribute type = TupleDescAttr(definition->row, i);

		if (definition->columns[i].kind == COLUMN_KEY)
			continue;
		if (a->isnull[i] != b->isnull[i] ||
			(!a->isnull[i] &&
			 !datum_image_eq(a->values[i], b->values[i], type->attbyval, type->attlen)))
			return true;
	}
	return false;
}

static bool
is_reopened(const Stored *old)
{
	return old != NULL && old->status == STATUS_OPEN && old->reported != NULL;
}

/* Store a session in place of an old one, if there is one. */
static void
replace(Changes *changes, const Stored *old, const Session *session, int64 id)
{
	const Definition *definition = changes->stream->definition;
	const Session *reported = old ? old->reported : NULL;
	Status status = status_at(changes->marks, session->end);
	Extra extra = {.id = id, .label = status};

	if (old == NULL)
		put(changes, INSERT_SESSION, session, extra);
	else if (status != old->status ||
			 sessions_differ(definition, old->session, session))
		put(changes, UPDATE_SESSION, session, extra);

	if (status == STATUS_OPEN)
	{
		if (reported != NULL && !is_reopened(old))
			put(changes, INSERT_REOPENED, reported, extra);
		return;
	}

	if (is_reopened(old))
		put(changes, DELETE_REOPENED, reported, extra);
	if (reported == NULL)
		feed(changes, FEED_CLOSED, session, id, NO_SESSION);
	else if (sessions_differ(definition, reported, session))
		feed(changes, FEED_REVISED, session, id, NO_SESSION);
}

/* No further new session overlaps this old one. */
static void
retire(Changes *changes, Stored *old)
{
	if (!old->survives)
	{
		put(changes, DELETE_SESSION, old->session, (Extra){.id = old->id});
		if (is_reopened(old))
			put(changes, DELETE_REOPENED, old->reported, (Extra){.id = old->id});
		if (old->reported != NULL)
			feed(changes, FEED_RETRACTED, old->reported, old->id, old->merged_into);
	}
	dlist_delete(&old->node);
	stored_free(old);
}

/* Retire the old sessions that end by this time, but for one. */
static void
retire_until(Changes *changes, TimestampTz time, const Stored *spared)
{
	dlist_mutable_iter olds;

	dlist_foreach_modify(olds, &changes->olds)
	{
		Stored *old = dlist_container(Stored, node, olds.cur);

		if (old->session->end > time)
			break;
		if (old != spared)
			retire(changes, old);
	}
}

void
changes_offer_old(Changes *changes, Stored *old)
{
	dlist_push_tail(&changes->olds, &old->node);
}

static bool
has_better_id(const Stored *a, const Stored *b)
{
	if ((a->reported != NULL) != (b->reported != NULL))
		return a->reported != NULL;
	return a->id < b->id;
}

void
changes_offer_new(Changes *changes, const Session *session)
{
	Stored *heir = NULL;
	dlist_iter olds;
	int64 id;

	retire_until(changes, session->start, NULL);
	dlist_foreach (olds, &changes->olds)
	{
		Stored *old = dlist_container(Stored, node, olds.cur);

		if (old->session->start >= session->end)
			break;
		if (!old->survives && (heir == NULL || has_better_id(old, heir)))
			heir = old;
	}
	id = heir ? heir->id : ++changes->stream->last_session_id;

	dlist_foreach (olds, &changes->olds)
	{
		Stored *old = dlist_container(Stored, node, olds.cur);

		if (old->session->start >= session->end)
			break;
		old->survives |= old == heir;
		if (old->merged_into == NO_SESSION)
			old->merged_into = id;
	}

	/* A consumer hears of the merged sessions before it hears of the result. */
	retire_until(changes, session->end, heir);
	replace(changes, heir, session, id);
}

void
changes_settle(Changes *changes)
{
	retire_until(changes, DT_NOEND, NULL);
}

static char *
output_statement(const Stream *stream, Output output)
{
	const char *status = "(ARRAY['open', 'closed', 'final'])[input.x2 + 1]";
	char *columns = query_columns(stream->definition, "input.");
	char *table = link_part(stream->link, output == INSERT_FEED		  ? PART_FEED
										  : output >= DELETE_REOPENED ? PART_REOPENED
																	  : PART_SESSIONS);

	switch (output)
	{
		case DELETE_SESSION:
		case DELETE_REOPENED:
			return psprintf(
				"DELETE FROM %s s USING input WHERE s.session_id = input.x1", table);
		case UPDATE_SESSION:
			return psprintf("UPDATE %s s SET (%s, status) = (%s, %s) "
							"FROM input WHERE s.session_id = input.x1",
							table, query_stored_columns(stream), columns, status);
		case INSERT_SESSION:
			return psprintf("INSERT INTO %s SELECT x1, %s, %s FROM input", table,
							columns, status);
		case INSERT_REOPENED:
			return psprintf("INSERT INTO %s SELECT x1, %s FROM input", table, columns);
		case INSERT_FEED:
			return psprintf("INSERT INTO %s SELECT x3, "
							"(ARRAY['closed', 'revised', 'retracted'])[x2 + 1], "
							"nullif(x4, 0), x1, %s FROM input",
							table, columns);
	}
	pg_unreachable();
}

void
changes_write(Changes *changes)
{
	int level = sql_prefer_indexes();

	for (Output output = 0; output < NUM_OUTPUTS; output++)
		rows_write(changes->outputs[output], output_statement(changes->stream, output));
	AtEOXact_GUC(false, level);
}

void
changes_end(Changes *changes)
{
	for (Output output = 0; output < NUM_OUTPUTS; output++)
		rows_end(changes->outputs[output]);
}
