#include "postgres.h"

#include "fmgr.h"
#include "utils/timestamp.h"

#include "ext/capture/partition_rows.h"
#include "ext/catalog/catalog.h"
#include "ext/common/reasons.h"
#include "ext/common/role.h"
#include "ext/execute/frozen_rows.h"
#include "ext/refresh/frozen_span.h"

static void
add_time(Times *times, TimestampTz at)
{
	times->first = times->first == 0 ? at : Min(times->first, at);
	times->last = Max(times->last, at);
}

/* A change that an upstream refresh made dates from the commits behind it, so that a late upstream table leaves no hole. */
static bool
note_row(void *arg, const BufferRow *row)
{
	UnappliedChanges *unapplied = arg;
	bool		found;
	CommitTime *commit = hash_search(unapplied->commit_times, &row->xid, HASH_ENTER, &found);
	TimestampTz at = row->committed_at;

	if (at != 0 && row->origins != NULL)
	{
		Samples    *origins = samples_create();

		samples_add_packed(origins, DatumGetByteaPP(PointerGetDatum(row->origins)));
		at = Min(at, samples_quantiles(origins).oldest);
	}
	if (!found)
		*commit = (CommitTime) {row->xid};
	commit->at = Max(commit->at, at);
	commit->changes += row->changes;
	unapplied->has_updates |= row->changes != row->growth;
	return false;
}

static void
note_partition_row(void *unapplied, const Input *unused, const BufferRow *row)
{
	note_row(unapplied, row);
}

static void
read_changes(UnappliedChanges *unapplied, const Progress *progress, Snapshot snapshot)
{
	List	   *sources = inputs_sources(inputs_read(progress->relid));
	Pending		partition_rows = {.commits = samples_create()};
	HASH_SEQ_STATUS all;
	CommitTime *commit;
	ListCell   *cell;

	foreach(cell, sources)
		buffer_scan(lfirst_oid(cell), &progress->frontier, snapshot, note_row, unapplied);
	partition_rows_scan_times(progress->relid, &progress->frontier, snapshot, note_partition_row, unapplied);
	partition_rows_measure(progress->relid, &partition_rows, &progress->frontier, snapshot);
	unapplied->left_out_rows = partition_rows.left_out_frozen_rows;

	/* Only this transaction's own changes have no time yet. */
	hash_seq_init(&all, unapplied->commit_times);
	while ((commit = hash_seq_search(&all)) != NULL)
	{
		if (commit->at == 0)
			commit->at = GetCurrentTimestamp();
		if (commit->changes > 0)
			add_time(&unapplied->changes, commit->at);
		else
			hash_search(unapplied->commit_times, &commit->xid, HASH_REMOVE, NULL);
	}
}

static void
read_invalidations(UnappliedChanges *unapplied, Oid relid, Snapshot snapshot)
{
	CatalogScan scan;

	catalog_begin(&scan, "invalidation", "invalidation_relid", relid, snapshot, AccessShareLock);
	while (catalog_next(&scan))
	{
		char	   *reason = catalog_text(&scan, INVALIDATION_REASON);

		if (reason == NULL)
			continue;
		add_time(&unapplied->invalidations, DatumGetTimestampTz(scan.values[INVALIDATION_NOTED_AT]));
		unapplied->only_truncations &= strcmp(reason, REASON_SOURCE_TRUNCATED) == 0;
		unapplied->overflowed |= strcmp(reason, REASON_BUFFER_OVERFLOW) == 0;
		unapplied->unseen |= strcmp(reason, REASON_CAPTURE_DISABLED) == 0 || strcmp(reason, REASON_STATE_MISSING) == 0;
		unapplied->starts_over |= strcmp(reason, REASON_TABLE_TRUNCATED) == 0;
	}
	catalog_end(&scan);
}

UnappliedChanges
unapplied_read(const Progress *progress, Snapshot snapshot, TimestampTz now)
{
	HASHCTL		options = {.keysize = sizeof(uint64),.entrysize = sizeof(CommitTime),.hcxt = CurrentMemoryContext};
	UnappliedChanges unapplied = {
		now, hash_create("pg_trickle commit times", 16, &options, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT),
		.only_truncations = progress->frontier.snapshot != NULL,.starts_over = progress->data_as_of == 0
	};

	if (progress->frontier.snapshot != NULL)
		read_changes(&unapplied, progress, snapshot);
	read_invalidations(&unapplied, progress->relid, snapshot);
	return unapplied;
}

/* A truncation is still to be dealt with, and so are the changes after it. */
void
unapplied_clear_changes(UnappliedChanges *unapplied)
{
	TimestampTz last = unapplied->invalidations.first != 0 && unapplied->changes.last > unapplied->invalidations.first ? unapplied->changes.last : 0;

	unapplied->changes = (Times) {last, last};
	unapplied->has_updates = false;
}

/* The earliest and the latest of all that is pending, or the present if nothing is. */
static Times
pending_times(const UnappliedChanges *unapplied)
{
	Times		times = unapplied->changes;

	if (unapplied->invalidations.first != 0)
	{
		add_time(&times, unapplied->invalidations.first);
		add_time(&times, unapplied->invalidations.last);
	}
	return times.first != 0 ? times : (Times) {unapplied->now, unapplied->now};
}

static TimestampTz
advance(const Progress *progress, Expr *condition, TimestampTz to)
{
	return progress->frozen_as_of != 0 ? frozen_advance(condition, progress->frozen_as_of, to) : to;
}

TimestampTz
unapplied_frozen_before_pending(const UnappliedChanges *unapplied, const Progress *progress, Expr *condition)
{
	return unapplied->starts_over ? unapplied->now : advance(progress, condition, pending_times(unapplied).first);
}

/* Returns whether the condition reads the clock. If it does not, no row can freeze within a span. */
static bool
set_span(Execution *execution, const Progress *progress, Times span)
{
	Stream	   *stream = execution->stream;
	RoleScope	scope = role_enter_owner(stream->owner, stream->settings);
	Expr	   *condition = frozen_analyze(frozen_where(stream->settings), stream->plan->result->desc);
	Freezing   *freezing = &execution->freezing;
	bool		reads_clock = frozen_reads_clock(condition);

	*freezing = (Freezing) {FREEZING_ON,.in_doubt = freezing->in_doubt};
	freezing->from = advance(progress, condition, reads_clock ? span.first : span.last);
	freezing->to = frozen_advance(condition, freezing->from, span.last);
	role_leave(scope);
	return reads_clock;
}

/* A query that reads the clock, or something that is not captured, may have changed at any time since the last refresh. */
static Times
span_of_changes(const Stream *stream, const UnappliedChanges *unapplied, const Progress *progress)
{
	Times		span = pending_times(unapplied);

	if (stream->on_clock || unapplied->unseen)
		add_time(&span, progress->data_as_of);
	if (stream->on_clock || !unapplied->only_truncations)
		add_time(&span, unapplied->now);
	return span;
}

void
span_of_delta(Execution *execution, const UnappliedChanges *unapplied, const Progress *progress)
{
	Freezing   *freezing = &execution->freezing;
	bool		reads_clock = set_span(execution, progress, span_of_changes(execution->stream, unapplied, progress));

	freezing->commit_times = unapplied->commit_times;
	freezing->has_updates = unapplied->has_updates;
	freezing->may_hide_inserts = !reads_clock && hash_get_num_entries(unapplied->commit_times) > 1;
	freezing->unjudged = execution->stream->on_clock;
	freezing->left_out = unapplied->left_out_rows || unapplied->invalidations.first != 0;
}

/*
 * An empty table gets every row. One that has rows, as after a restore, was last
 * refreshed at an unknown time. But any row that it lacks, and that froze before its
 * own last row did, came too late or was deleted on purpose.
 */
static void
start_over(Execution *execution, TimestampTz now, bool from_query)
{
	Freezing   *freezing = &execution->freezing;
	const FrozenSpec *spec = &execution->stream->plan->frozen;
	Progress	none = {0};
	TimestampTz from;

	set_span(execution, &none, (Times) {now, now});
	if (frozen_rows_all_frozen_by(execution, now, &from))
	{
		set_span(execution, &none, (Times) {from, now});
		freezing->has_updates = true;
	}
	else if (from_query || spec->store == NULL || spec->row_wise)
		freezing->scope = FREEZING_OFF;
	else
	{
		freezing->scope = FREEZING_FILL_FROZEN;
		execute_query(execution);
		freezing->scope = FREEZING_ON;
	}
}

void
span_of_fill(Execution *execution, const UnappliedChanges *unapplied, const Progress *progress, bool from_query)
{
	Freezing   *freezing = &execution->freezing;
	bool		reads_clock;

	if (unapplied->starts_over)
	{
		start_over(execution, unapplied->now, from_query);
		return;
	}
	reads_clock = set_span(execution, progress, span_of_changes(execution->stream, unapplied, progress));
	freezing->lost_changes = unapplied->overflowed;
	freezing->has_updates = unapplied->has_updates || !unapplied->only_truncations || execution->stream->on_clock;
	freezing->may_hide_inserts = !reads_clock &&
		(unapplied->overflowed || (unapplied->has_updates && hash_get_num_entries(unapplied->commit_times) > 1));
}

void
span_of_comparison(Execution *execution, TimestampTz now)
{
	Progress	progress = {0};

	progress_read(execution->stream->relid, NULL, &progress);
	set_span(execution, &progress, (Times) {now, now});
}
