/*
 * changes.c
 *	  From old and new sessions to ids, statuses and the feed.
 *
 * Hidden sessions, which fail HAVING, pass their ids only to each other.  So a session
 * that enters the table is new to a consumer, and one that leaves it is gone for good.
 */
#include "postgres.h"

#include "common/int.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/datum.h"

#include "stream/refresh/changes.h"
#include "stream/refresh/outputs.h"
#include "stream/refresh/totals.h"

typedef struct Ids
{
	int64 session;
	int64 change;
} Ids;

struct Changes
{
	Stream *stream;
	Marks marks;	 /* the new ones */
	dlist_head olds; /* offered, and not yet retired */
	Outputs *outputs;
	Datum statuses[NUM_STATUSES]; /* as text */
	Datum feed_changes[NUM_FEED_CHANGES];
	TotalsFormat *format; /* NULL if the view needs no working totals */
	bool any_totals;	  /* might some be stored? */
	bool overlook_rounding;
	TimestampTz quiet_until;
	const KeyMap *first_times;
	Ids before_all;
	Ids before_key;
};

/* This takes ids from the stream. */
Changes *
changes_begin(Stream *stream, Marks marks)
{
	Changes *changes = palloc(sizeof(Changes));

	*changes = (Changes){.stream = stream,
						 .marks = marks,
						 .quiet_until = DT_NOBEGIN,
						 .outputs = outputs_begin(stream)};
	changes->before_all =
		(Ids){stream->state.last_session_id, stream->state.last_change_id};
	dlist_init(&changes->olds);
	for (Status status = 0; status < NUM_STATUSES; status++)
		changes->statuses[status] = CStringGetTextDatum(status_names[status]);
	for (FeedChange change = FEED_OPENED; change < NUM_FEED_CHANGES; change++)
		changes->feed_changes[change] = CStringGetTextDatum(change_names[change]);
	changes->format = totals_format(stream->definition);
	changes->any_totals = RelationGetNumberOfBlocks(stream->tables[PART_TOTALS]) > 0;
	return changes;
}

/*
 * For the first fill: sessions that end by this time count as reported, unless their
 * key has had an earlier row queued since the stream was created.
 */
void
changes_keep_quiet(Changes *changes, TimestampTz until, const KeyMap *first_times)
{
	changes->quiet_until = until;
	changes->first_times = first_times;
}

/*
 * For a rebuild, which adds floats in another order than earlier refreshes did.  The table
 * gets the new last digits, but they are no news for the feed.
 */
void
changes_overlook_rounding(Changes *changes)
{
	changes->overlook_rounding = true;
}

static bool
is_news(const Changes *changes, const Session *session)
{
	const FirstTime *first;

	if (session->end > changes->quiet_until)
		return true;
	first = keymap_find(changes->first_times, session);
	return first != NULL && first->time < session->end;
}

static Status
status_at(Marks marks, TimestampTz session_end)
{
	return session_end <= marks.horizon		? STATUS_FINAL
		   : session_end <= marks.watermark ? STATUS_CLOSED
											: STATUS_OPEN;
}

static void
put_session(Changes *changes, Output output, const Session *session, int64 id,
			Status status)
{
	outputs_put(changes->outputs, output, session,
				(Own){.id = id, .label = changes->statuses[status]});
}

static void
feed(Changes *changes, FeedChange change, const Session *session, int64 id,
	 int64 merged_into)
{
	State *state = &changes->stream->state;

	if (is_news(changes, session))
		outputs_put(changes->outputs, INSERT_FEED, session,
					(Own){id, changes->feed_changes[change], ++state->last_change_id,
						  merged_into});
}

/* The keys are equal already, though perhaps not identical. */
static bool
sessions_differ(const Definition *definition, const Session *a, const Session *b,
				bool overlook_rounding)
{
	for (int i = 0; i < definition->shown->natts; i++)
	{
		Form_pg_attribute type = TupleDescAttr(definition->row, i);

		if (definition_has_key(definition, i))
			continue;
		if (a->isnull[i] != b->isnull[i])
			return true;
		if (a->isnull[i] ||
			datum_image_eq(a->values[i], b->values[i], type->attbyval, type->attlen))
			continue;
		if (!overlook_rounding ||
			!differ_by_rounding(definition, i, a->values[i], b->values[i]))
			return true;
	}
	return false;
}

static bool
is_reopened(const Stored *old)
{
	return old != NULL && old->status == STATUS_OPEN && old->reported != NULL;
}

/* Remember what the feed last said of an open session. */
static void
note_report(Changes *changes, const Session *reported, int64 id, FeedChange owed)
{
	outputs_put(changes->outputs, INSERT_REOPENED, reported,
				(Own){.id = id, .label = changes->feed_changes[owed]});
}

static void
forget_report(Changes *changes, const Stored *old)
{
	if (is_reopened(old))
		put_session(changes, DELETE_REOPENED, old->reported, old->id, old->status);
}

/*
 * Tell the feed of a session in the table.  An id gets "closed" only once, so that a
 * consumer can act on that, and "opened" or "updated" is never its last word.
 */
static void
report(Changes *changes, const Stored *old, const Session *session, int64 id,
	   Status status)
{
	const Session *reported = old ? old->reported : NULL;
	FeedChange owed = reported ? old->owed : FEED_CLOSED;
	Emit emit = changes->stream->state.settings.emit;
	bool differs =
		reported == NULL || sessions_differ(changes->stream->definition, reported,
											session, changes->overlook_rounding);
	FeedChange closing = owed == FEED_CLOSED ? FEED_CLOSED : FEED_REVISED;

	if (status != STATUS_OPEN)
	{
		forget_report(changes, old);
		if (differs || owed != FEED_NOTHING)
			feed(changes, closing, session, id, NO_SESSION);
	}
	else if (differs && emit >= (reported ? EMIT_UPDATED : EMIT_OPENED))
	{
		forget_report(changes, old);
		note_report(changes, session, id, closing);
		feed(changes, reported ? FEED_UPDATED : FEED_OPENED, session, id, NO_SESSION);
	}
	else if (reported != NULL && !is_reopened(old))
		note_report(changes, reported, id, FEED_NOTHING);
}

static void
forget_totals(Changes *changes, const Stored *old)
{
	if (changes->any_totals && old != NULL && old->status == STATUS_OPEN)
		outputs_put_totals(changes->outputs, old->id, NULL);
}

/* Store a session in place of an old one, if there is one. */
static void
replace(Changes *changes, const Stored *old, const Stored *new)
{
	const Session *session = new->session;
	State *state = &changes->stream->state;
	int64 length;

	if (pg_sub_s64_overflow(session->end, session->start, &length))
		length = FOREVER;
	state->longest = Max(state->longest, length);

	if (old == NULL)
		put_session(changes, new->hidden ? INSERT_HIDDEN : INSERT_SESSION, session,
					new->id, new->status);
	else if (new->status != old->status ||
			 sessions_differ(changes->stream->definition, old->session, session, false))
		put_session(changes,
					new->hidden						   ? UPDATE_HIDDEN
					: session->end > old->session->end ? EXTEND_SESSION
													   : UPDATE_SESSION,
					session, new->id, new->status);
	if (!new->hidden)
		report(changes, old, session, new->id, new->status);
	if (new->status != STATUS_OPEN)
		forget_totals(changes, old);
}

/* Rows seldom come for a session that has closed, so only open ones keep their totals. */
static void
keep_totals(Changes *changes, const Stored *old, const Stored *new)
{
	bytea *totals;

	if (new->status != STATUS_OPEN)
		return;
	if (changes->format == NULL)
	{
		forget_totals(changes, old);
		return;
	}
	totals = totals_pack(changes->format, new->session);
	outputs_put_totals(changes->outputs, new->id, totals);
	pfree(totals);
}

/* No further new session overlaps this old one. */
static void
retire(Changes *changes, Stored *old)
{
	if (!old->survives)
	{
		put_session(changes, old->hidden ? DELETE_HIDDEN : DELETE_SESSION, old->session,
					old->id, old->status);
		forget_report(changes, old);
		forget_totals(changes, old);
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

/* The old session whose id a new one takes, or NULL. */
static Stored *
find_heir(Changes *changes, const Stored *new)
{
	Stored *heir = NULL;
	dlist_iter olds;

	dlist_foreach (olds, &changes->olds)
	{
		Stored *old = dlist_container(Stored, node, olds.cur);

		if (old->session->start >= new->session->end)
			break;
		if (!old->survives && old->hidden == new->hidden &&
			(heir == NULL || has_better_id(old, heir)))
			heir = old;
	}
	return heir;
}

/* The session has been computed, and so has all its columns. */
void
changes_offer_new(Changes *changes, const Session *session)
{
	Stored new = {.session = unconstify(Session *, session),
				  .status = status_at(changes->marks, session->end),
				  .hidden = session_is_hidden(changes->stream->definition, session)};
	Stored *heir;
	dlist_iter olds;

	retire_until(changes, session->start, NULL);
	heir = find_heir(changes, &new);
	new.id = heir ? heir->id : ++changes->stream->state.last_session_id;

	dlist_foreach (olds, &changes->olds)
	{
		Stored *old = dlist_container(Stored, node, olds.cur);

		if (old->session->start >= session->end)
			break;
		old->survives |= old == heir;
		if (old->merged_into == NO_SESSION && !new.hidden)
			old->merged_into = new.id;
	}

	/* A consumer hears of the merged sessions before it hears of the result. */
	retire_until(changes, session->end, heir);
	replace(changes, heir, &new);
	keep_totals(changes, heir, &new);
}

/* If an old session starts just then, take it and the later ones back, unchanged. */
bool
changes_spare_from(Changes *changes, TimestampTz time)
{
	bool found = false;
	dlist_mutable_iter olds;

	dlist_foreach_modify(olds, &changes->olds)
	{
		Stored *old = dlist_container(Stored, node, olds.cur);

		found |= old->session->start == time;
		if (!found && old->session->start > time)
			break;
		if (found)
		{
			dlist_delete(&old->node);
			stored_free(old);
		}
	}
	return found;
}

void
changes_settle(Changes *changes)
{
	retire_until(changes, DT_NOEND, NULL);
}

static void
restate(Changes *changes, Stored *old, const Session *session, Status status)
{
	replace(changes, old,
			&(Stored){.session = unconstify(Session *, session),
					  .id = old->id,
					  .status = status,
					  .hidden = old->hidden});
	stored_free(old);
}

/* Give a session the status that the marks say.  That frees it. */
void
changes_advance(Changes *changes, Stored *old)
{
	restate(changes, old, old->session, status_at(changes->marks, old->session->end));
}

/* Replace a session by a final one, whatever the marks say.  That frees it. */
void
changes_finalize(Changes *changes, Stored *old, const Session *session)
{
	restate(changes, old, session, STATUS_FINAL);
}

void
changes_begin_key(Changes *changes)
{
	const State *state = &changes->stream->state;

	Assert(dlist_is_empty(&changes->olds));
	changes->before_key = (Ids){state->last_session_id, state->last_change_id};
	outputs_mark(changes->outputs);
}

static void
give_back_ids(Changes *changes, Ids last)
{
	dlist_init(&changes->olds);
	changes->stream->state.last_session_id = last.session;
	changes->stream->state.last_change_id = last.change;
}

void
changes_undo_key(Changes *changes)
{
	give_back_ids(changes, changes->before_key);
	outputs_undo(changes->outputs);
}

/* Nothing must have been written yet. */
void
changes_undo_all(Changes *changes)
{
	give_back_ids(changes, changes->before_all);
	outputs_end(changes->outputs);
	changes->outputs = outputs_begin(changes->stream);
}

/* Write what has become of the old sessions so far. */
void
changes_write_updates(Changes *changes)
{
	outputs_write(changes->outputs, INSERT_SESSION);
}

/* Write everything. */
void
changes_end(Changes *changes)
{
	outputs_write(changes->outputs, NUM_OUTPUTS);
	outputs_end(changes->outputs);
}
