/*
 * refresh.c
 *	  Bringing a stream up to date.
 *
 * The queue and the source are read in one snapshot, in which a source row is queued
 * exactly if no earlier refresh saw it.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "commands/tablecmds.h"
#include "commands/trigger.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "stream/capture/queue.h"
#include "stream/catalog/owner.h"
#include "stream/catalog/triggers.h"
#include "stream/refresh/affected.h"
#include "stream/refresh/holds.h"
#include "stream/refresh/intake.h"
#include "stream/refresh/late.h"
#include "stream/refresh/notify.h"
#include "stream/refresh/outputs.h"
#include "stream/refresh/prune.h"
#include "stream/refresh/rebuild.h"
#include "stream/refresh/refresh.h"
#include "stream/refresh/revisions.h"
#include "stream/refresh/traces.h"
#include "stream/refresh/widen.h"

typedef struct Refresh
{
	Stream *stream;
	Request request;
	Survey survey;
	Backlog backlog;
	Partitions partitions;
	Times times;
	Ahead *ahead;
	Rows *affected;
	const char *rebuild_for;
} Refresh;

/*
 * A foreign key's action leaves its triggers to the statement that set it off.  Outside
 * a trigger, any that are pending are deferred, which ours never is.
 */
static bool
has_pending_triggers(Relation table)
{
	return DatumGetInt32(OidFunctionCall0(F_PG_TRIGGER_DEPTH)) > 0 &&
		   AfterTriggerPendingOnRel(RelationGetRelid(table));
}

/* We would see rows for which the trigger has yet to fire, and count them twice. */
static void
check_not_writing(const Stream *stream, Leaves leaves)
{
	for (int i = 0; i < leaves.count; i++)
	{
		Relation table = table_open((Oid) leaves.items[i].table, NoLock);
		int ours = table == stream->tables[PART_SOURCE] ? 2 : 1;

		for (int j = 0; j < list_length(stream->lookups); j++)
			ours += table == list_nth(stream->lookups, j);
		if (CheckRelationLockedByMe(table, RowExclusiveLock, false) &&
			(table->rd_refcnt > ours || has_pending_triggers(table)))
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("cannot refresh stream \"%s\" while this session is writing to "
					   "table \"%s\"",
					   link_name(stream->link), RelationGetRelationName(table)),
				errhint("Refresh in a statement of its own."));
		table_close(table, NoLock);
	}
}

/* Take the snapshot, and read all that describes the stream. */
static void
begin_refresh(Refresh *refresh, Link *link)
{
	Stream *stream = refresh->stream = stream_open(link);
	TimestampTz now;

	/* Its being open stops a trigger on the feed from refreshing in our midst. */
	CheckTableNotInUse(stream->tables[PART_STATE], "refresh the stream of");
	stream->changing = true;
	state_lock(link);
	queue_flush();

	/* What had committed by this time must be in the snapshot, or it could be late. */
	now = IsolationUsesXactSnapshot() ? GetCurrentTransactionStartTimestamp()
									  : GetCurrentTimestamp();
	refresh->survey = survey_and_mend(stream);
	check_not_writing(stream, refresh->survey.leaves);
	check_not_writing(stream, refresh->survey.lookups);
	stream->state = state_read(link);
	refresh->times = times_begin(&stream->state, now);

	source_check_kind(stream->definition);
	pin_search_path(stream->state.search_path);
	definition_check_expressions(stream->definition);
	stream->definition = definition_widen(stream->definition);
	check_constraints_at_once(stream);
	holds_load(stream);
}

/* Why nothing but the sessions themselves can be trusted, or NULL. */
static const char *
why_start_over(const Refresh *refresh)
{
	const State *state = &refresh->stream->state;

	if (state->unfilled_since != DT_NOBEGIN)
		return "the stream was created";
	if (refresh->request.rebuild_for != NULL)
		return refresh->request.rebuild_for;
	if (refresh->survey.fingerprint != state->fingerprint)
		return "the view or a function was replaced, or the stream restored";
	if (refresh->backlog.incomplete ||
		storage_version(refresh->stream->link) != state->storage)
		return "the queue was altered, or missed a write";
	return NULL;
}

static void
note_time(void *times, const Event *event)
{
	if (event->error == NULL)
		times_note(times, event->time);
}

/* A slip of the finger would make every session final, and every new row late. */
static void
check_watermark(const Refresh *refresh)
{
	const Stream *stream = refresh->stream;
	Times times = {refresh->times.now, DT_NOBEGIN, NULL, CurrentMemoryContext};
	TimestampTz requested = refresh->request.watermark;

	if (stream->state.settings.allowed_lateness == FOREVER ||
		requested <= Max(times.now + USECS_PER_DAY, stream->state.marks.watermark))
		return;
	screen_source(stream, refresh->partitions.all, requested - USECS_PER_DAY - 1,
				  note_time, &times);
	if (requested - USECS_PER_DAY > times_newest(&times))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("watermark is more than a day past both the clock and the newest "
				   "event"),
			errdetail("Every session would become final, and every new row late."),
			errhint("Pass an earlier watermark."));
}

/* The first reason is the one that is recorded.  NULL is none. */
static void
rebuild_for(Refresh *refresh, const char *reason)
{
	if (refresh->rebuild_for == NULL)
		refresh->rebuild_for = reason;
}

/* Pruning comes first: all that follows takes the source's rows for the whole truth. */
static void
follow_pruning(Refresh *refresh)
{
	Stream *stream = refresh->stream;
	const Partitions *partitions = &refresh->partitions;

	if (partitions->pruned.count > 0 && !backlog_is_empty(&refresh->backlog))
	{
		KeyMap *skipped = intake_pruned(stream, partitions, &refresh->times);

		if (refresh->rebuild_for == NULL && stream->revisions == NIL)
			refresh->ahead = count_ahead(stream, partitions, skipped);
	}
	if (!prune(
			stream, partitions, &refresh->backlog,
			marks_advance(&stream->state, &refresh->times, refresh->request.watermark),
			refresh->times.now))
		rebuild_for(refresh, "a partition was pruned that had events in the future");
	traces_forget(stream, partitions->gone);

	/* The rows that the view failed for may have been among them. */
	if (partitions->pruned.count > 0 &&
		(stream->holds->map->entries != NIL || stream->holds->keyless.listed))
		rebuild_for(refresh,
					"a partition was pruned while the view failed for some key");
	if (refresh->request.since != DT_NOEND)
	{
		marks_set_back(stream, refresh->request.since, refresh->times.now);
		spare_pruned_sessions(stream);
		late_take_in(stream);
	}
}

static void
follow_changes(Refresh *refresh)
{
	Stream *stream = refresh->stream;
	State *state = &stream->state;
	Leaves leaves = refresh->partitions.all;
	Intake intake = intake_backlog(stream, &refresh->partitions, &refresh->backlog,
								   refresh->ahead, refresh->affected, &refresh->times,
								   refresh->rebuild_for != NULL);
	Changes *changes;
	Marks marks;

	if (refresh->rebuild_for == NULL)
		refresh->rebuild_for = intake.rebuild_for;
	else if (state->settings.watermark_from == WATERMARK_EVENTS)
		screen_source(stream, leaves, state->marks.watermark, note_time,
					  &refresh->times);

	marks = marks_advance(state, &refresh->times, refresh->request.watermark);
	changes = changes_begin(stream, marks);
	if (state->unfilled_since != DT_NOBEGIN)
		changes_keep_quiet(changes, watermark_at_create(state, &refresh->times),
						   intake_first_times(stream));
	if (intake.runs != NULL)
	{
		if (!apply_runs(stream, changes, intake.runs, intake.means))
			refresh->rebuild_for = NO_INDEX;
		else if (holds_are_in_doubt(stream))
			refresh->rebuild_for = NO_KEY;
		if (refresh->rebuild_for != NULL)
			changes_undo_all(changes);
	}
	if (refresh->rebuild_for != NULL)
		rebuild(stream, leaves, changes);
	if ((refresh->rebuild_for != NULL || intake.runs != NULL) &&
		partitions_missed_one(stream, &refresh->partitions))
		refresh->survey.fingerprint = NO_VERSION;

	changes_write_updates(changes);
	offer_due_sessions(stream, marks, changes);
	changes_end(changes);
	state->marks = marks;
	state->emitted = state->settings.emit;
}

/* What alters the stream's relations has to wait until they are closed. */
static void
end_refresh(Refresh *refresh)
{
	Stream *stream = refresh->stream;
	State *state = &stream->state;

	holds_save(stream);
	purge(stream, refresh->times.now);
	stream_close(stream);
	pin_search_path("");
	backlog_remove(stream->link, stream->definition);
	PopActiveSnapshot();

	if (refresh->survey.fingerprint != state->fingerprint)
		tie_parts(stream->link);

	state->unfilled_since = DT_NOBEGIN;
	state->fingerprint = refresh->survey.fingerprint;
	state->storage = storage_version(stream->link);
	state->leaves = leaves_to_keep(refresh->partitions.all);
	state->lookups = leaves_to_keep(refresh->survey.lookups);
	state->future = times_to_keep(&refresh->times, state);
	state_save(stream->link, state, refresh->rebuild_for);
}

/* Returns the number of new feed rows.  The caller has the turn, and is the owner. */
int64
stream_refresh(Link *link, Request request)
{
	Refresh refresh = {.request = request};
	State *state;
	int64 before;

	begin_refresh(&refresh, link);
	state = &refresh.stream->state;
	before = state->last_change_id;

	refresh.backlog = backlog_summarize(link, refresh.stream->definition);
	refresh.rebuild_for = why_start_over(&refresh);
	refresh.partitions = partitions_compare(
		refresh.stream, &refresh.survey, &refresh.backlog, refresh.rebuild_for != NULL);
	rebuild_for(&refresh, refresh.partitions.lost);
	rebuild_for(&refresh, revisions_load(refresh.stream));
	check_watermark(&refresh);
	follow_pruning(&refresh);
	if (refresh.rebuild_for == NULL)
		refresh.rebuild_for =
			affected_find(refresh.stream, &refresh.partitions.kept, &refresh.affected);
	follow_changes(&refresh);
	end_refresh(&refresh);

	if (state->last_change_id != before)
		notify_at_commit(get_rel_name(link->parts[PART_FEED]), state->last_change_id);
	return state->last_change_id - before;
}
