#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "ext/capture/invalidation.h"
#include "ext/capture/partition_rows.h"
#include "ext/capture/staging.h"
#include "ext/catalog/catalog.h"
#include "ext/catalog/progress.h"
#include "ext/common/reasons.h"
#include "ext/common/settings.h"
#include "ext/lock/retry.h"
#include "ext/refresh/frozen_span.h"
#include "ext/refresh/history.h"
#include "ext/refresh/key_conflict.h"
#include "ext/refresh/mode.h"
#include "ext/refresh/refresh.h"
#include "ext/refresh/source_rows.h"
#include "ext/stream/errors.h"
#include "ext/worker/wakeups.h"

#define DEFAULT_BATCH_SIZE 250000
#define DEFAULT_ROW_WIDTH 64
#define SHOW_PHASES_FROM_CHANGES 1000

typedef struct Refresh
{
	Stream	   *stream;
	const Moment *moment;
	RefreshRequest request;
	Progress	progress;
	Pending		pending;
	Execution	execution;
	bool		has_frozen_rows;
	UnappliedChanges unapplied;	/* only if it has */
	int64		own_seq;
	TimestampTz started_at;
} Refresh;

static bool refreshing;

bool
refresh_is_running(void)
{
	return refreshing;
}

void
refresh_check_not_nested(void)
{
	if (refreshing)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_IN_USE),
				 errmsg("cannot refresh a stream table from inside a refresh")));
}

/*
 * In a parallel worker a VOLATILE function would take snapshots of its own. In the
 * leader it could not start a command, as the refresh's transaction has written.
 * The table's own limit is applied here, since the worker may have decided before it was set.
 */
static int
allowed_concurrency(const Stream *stream, int wanted)
{
	if (stream->concurrency > 0)
		wanted = Min(wanted, stream->concurrency);
	return stream->calls_volatile_code ? 1 : Max(Min(wanted, pgt_max_dynamic_refresh_workers), 1);
}

static Execution
execution_for(Stream *stream, const Moment *moment, const RefreshRequest *request)
{
	int			batch_size = request->batch_size > 0 ? request->batch_size : stream->batch_size;
	int			concurrency = request->concurrency > 0 ? request->concurrency : stream->concurrency;

	return (Execution)
	{
		.stream = stream,
			.snapshot = moment->snapshot,
			.memory_kb = request->memory_kb > 0 ? request->memory_kb : Min(pgt_memory_budget_mb, INT_MAX / 1024) * 1024,
			.batch_size = batch_size > 0 ? batch_size : DEFAULT_BATCH_SIZE,
			.concurrency = allowed_concurrency(stream, concurrency),
			.row_width = DEFAULT_ROW_WIDTH
	};
}

/* The delta evaluates functions and row policies on deleted rows, which is right only while the tables that they read are unchanged. */
static bool
lookup_changed(const Refresh *refresh)
{
	ListCell   *input;
	ListCell   *store;

	foreach(store, refresh->stream->plan->lookups)
		foreach(input, refresh->stream->inputs)
			if (strcmp(((Input *) lfirst(input))->store, lfirst(store)) == 0 &&
				list_member_oid(refresh->pending.sources, ((Input *) lfirst(input))->source))
				return true;
	return false;
}

/* Why the changes in the buffer cannot bring the table up to date, or NULL. */
static const char *
forced_reason(const Refresh *refresh, const char *invalid)
{
	if (refresh->progress.data_as_of == 0)
		return REASON_FIRST_REFRESH;
	if (invalid != NULL)
		return invalid;
	if (refresh->progress.frontier.snapshot == NULL)
		return REASON_SCHEMA_CHANGED;
	return lookup_changed(refresh) ? REASON_LOOKUP_CHANGED : NULL;
}

static void
run_delta(void *arg)
{
	Refresh    *refresh = arg;

	execute_delta(&refresh->execution, &refresh->pending, &refresh->progress.frontier);
}

static void
run_fill(void *arg)
{
	execute_fill(&((Refresh *) arg)->execution);
}

/* Run part of the plan. Returns NULL, or an error that recomputing may avoid. */
static ErrorData *
attempt(Refresh *refresh, Work part)
{
	Execution	before = refresh->execution;
	ErrorData  *error = in_subtransaction(part, refresh);

	if (error == NULL)
		return NULL;

	/* A wrong plan can break the table's constraints, which the query may not. */
	if (!query_may_succeed(error) &&
		!(refresh->request.repair && ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION))
		ReThrowError(error);
	ereport(LOG_SERVER_ONLY,
			(errmsg("%s of stream table \"%s\" failed, so it is recomputed: %s",
					part == run_delta ? "differential refresh" : "rebuild of the side tables",
					get_rel_name(refresh->stream->relid), error->message),
			 errhidestmt(true)));
	refresh->execution = before;
	return error;
}

/* Returns whether it worked. If not, the request has become one for a FULL refresh. */
static bool
refresh_differentially(Refresh *refresh)
{
	ErrorData  *error = NULL;

	if (refresh->request.no_fallback)
		run_delta(refresh);
	else
		error = attempt(refresh, run_delta);
	if (error != NULL)
		force_full(&refresh->request, error->sqlerrcode == ERRCODE_DATA_CORRUPTED || error->sqlerrcode == ERRCODE_INDEX_CORRUPTED ?
				   REASON_DATA_CORRUPTED : REASON_DIFFERENTIAL_FAILED);
	return error == NULL;
}

/*
 * Only the changes can tell a row that froze while they were pending what it must hold.
 * So they are applied where they can be, even before a FULL refresh, and the cost model
 * cannot make that cheaper by choosing FULL.
 */
static void
take_changes_before_freezing(Refresh *refresh, bool forced, bool from_query)
{
	Stream	   *stream = refresh->stream;
	RefreshRequest *request = &refresh->request;
	Freezing   *freezing = &refresh->execution.freezing;

	if (from_query || !stream->plan->incremental || !refresh->progress.side_tables_valid || stream->plan->hashes_differ ||
		!refresh->unapplied.only_truncations || lookup_changed(refresh))
		return;
	span_of_delta(&refresh->execution, &refresh->unapplied, &refresh->progress);
	if (request->mode == MODE_FULL && !forced && !request->repair)
	{
		request->mode = MODE_DIFFERENTIAL;
		request->reason = NULL;
		request->predicted_ms = 0;
	}
	if (request->mode == MODE_FULL && refresh->pending.changes > 0 && (freezing->from < freezing->to || !stream->plan->frozen.grouped) &&
		attempt(refresh, run_delta) == NULL)
		unapplied_clear_changes(&refresh->unapplied);
}

/* PostgreSQL's own REFRESH runs a query with the session's parallel workers, and a user's FULL refresh must not be slower. */
static void
use_parallel_workers_of_session(Refresh *refresh)
{
	if (!refresh->request.by_worker && !refresh->request.at_commit && refresh->stream->concurrency == 0)
		refresh->execution.concurrency = allowed_concurrency(refresh->stream, max_parallel_workers_per_gather + 1);
}

static void
run(Refresh *refresh, bool forced)
{
	Stream	   *stream = refresh->stream;
	Progress   *progress = &refresh->progress;
	RefreshRequest *request = &refresh->request;
	bool		from_query = request->from_query || stream_always_recomputes(stream);
	bool		tried_differential;

	if (refresh->has_frozen_rows)
		take_changes_before_freezing(refresh, forced, from_query);
	tried_differential = request->mode == MODE_DIFFERENTIAL;
	if (tried_differential && refresh_differentially(refresh))
		return;
	if (refresh->has_frozen_rows)
		span_of_fill(&refresh->execution, &refresh->unapplied, progress, from_query);

	/* A first fill gains more from writing its rows as they come, which a parallel query rules out. */
	if (progress->data_as_of != 0)
		use_parallel_workers_of_session(refresh);

	/* DDL on a user-defined type can change the hash of a stored value. */
	refresh->execution.distrust_indexes = progress->data_as_of != 0 &&
		(tried_differential || request->repair || !progress->side_tables_valid || stream->plan->hashes_differ ||
		 (forced && stream->type_hashes != NIL));
	progress->side_tables_valid = stream->plan->incremental && !from_query && attempt(refresh, run_fill) == NULL;
	if (!progress->side_tables_valid)
	{
		if (get_rel_relkind(stream->relid) == RELKIND_MATVIEW)
			use_parallel_workers_of_session(refresh);
		execute_query(&refresh->execution);
		progress->side_tables_valid = stream->plan->incremental && stream->plan->side_tables == NIL;
	}
}

/*
 * Some DDL takes no lock that stops a refresh, and a caller's snapshot can be
 * older than a TRUNCATE. Either way the statements may not have read one state.
 */
static void
check_inputs_held_still(Refresh *refresh)
{
	CommandCounterIncrement();
	if (stream_is_unchanged(refresh->stream) && !partition_rows_since(refresh->stream->relid, refresh->moment->snapshot) &&
		!(refresh->moment->is_callers && invalidations_read(refresh->stream->relid, NULL, NULL, false) != NULL))
		return;
	retry_after_error();
	ereport(ERROR,
			(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			 errmsg("could not refresh stream table \"%s\" due to concurrent DDL", get_rel_name(refresh->stream->relid)),
			 errhint("Retry the transaction.")));
}

static int64
record(Refresh *refresh)
{
	Progress   *progress = &refresh->progress;
	Quantiles	commits = samples_quantiles(refresh->pending.commits);
	HistoryEntry entry = {
		.request = &refresh->request,.execution = &refresh->execution,.commits = &commits,
		.started_at = refresh->started_at,.finished_at = GetCurrentTimestamp(),
		.changes = refresh->pending.changes,.source_rows = progress->source_rows
	};
	double		ms = (entry.finished_at - entry.started_at) / 1000.0;

	progress->last_refresh_at = entry.finished_at;
	mode_note_cost(progress, refresh->stream, &refresh->request, ms);
	if (refresh->request.mode == MODE_DIFFERENTIAL)
		progress->diff_refreshes++;
	else
	{
		progress->full_refreshes++;
		progress->last_full_reason = refresh->request.reason;
		progress->last_full_ms = ms;
		progress->last_full_rows = progress->source_rows;
	}
	/* For its consumers, the clock started at the base tables. */
	if (refresh->stream->scheduled && commits.count > 0)
		staging_set_origins(progress->relid, &commits);
	return history_add(&entry, progress->full_refreshes + progress->diff_refreshes);
}

/* Find out what there is to do. Returns the reason that forces FULL, if any. */
static const char *
find_work(Refresh *refresh)
{
	Stream	   *stream = refresh->stream;
	Progress   *progress = &refresh->progress;
	const char *forced;

	refresh->own_seq = staging_flush();
	push_snapshot_with_own_writes(refresh->moment->snapshot);
	if (!progress_read(stream->relid, NULL, progress))
		elog(ERROR, "stream table %u has no progress", stream->relid);
	refresh->pending = pending_measure(stream->relid, stream->sources, &progress->frontier, GetActiveSnapshot());
	if (refresh->moment->is_callers)
		check_keys_are_unique(stream, &refresh->pending, &progress->frontier);
	refresh->has_frozen_rows = frozen_where(stream->settings) != NULL;
	if (refresh->has_frozen_rows)
		refresh->unapplied = unapplied_read(progress, GetActiveSnapshot(), refresh->moment->at);
	forced = forced_reason(refresh, invalidations_read(stream->relid, GetActiveSnapshot(), refresh->pending.commits, true));
	if (progress->data_as_of == 0)
	{
		refresh->pending.changes = 0;
		refresh->pending.commits = samples_create();
	}
	if (refresh->pending.changes > 0)
		refresh->execution.row_width = refresh->pending.bytes / refresh->pending.changes;
	mode_note_growth(progress, refresh->pending.growth);
	progress->source_rows = forced != NULL || stream->sources == NIL ?
		source_rows(stream) : progress->source_rows + refresh->pending.growth;
	PopActiveSnapshot();
	return forced;
}

/*
 * The time until which the clock alone cannot change the table, or 0. A table whose
 * sources are changing will be refreshed anyway, so it is spared the statement.
 */
static TimestampTz
forecast(Refresh *refresh)
{
	Stream	   *stream = refresh->stream;

	if (stream->plan->forecast == NULL || !stream->scheduled)
		return 0;

	/* A user's transaction may have begun long ago, and so set the table back in time. The worker must then look again. */
	if (!refresh->request.by_worker && stream->sources != NIL)
		wakeups_note_write(linitial_oid(stream->sources), 0);
	if (!refresh->request.by_worker || refresh->pending.changes > 0 || !refresh->progress.side_tables_valid)
		return 0;
	return execute_forecast(&refresh->execution);
}

static RefreshResult
refresh_and_record(Refresh *refresh)
{
	Progress   *progress = &refresh->progress;
	const char *forced = find_work(refresh);
	Frontier	before = progress->frontier;
	int64		history_id = 0;

	mode_choose(&refresh->request, refresh->stream, progress, refresh->pending.changes, forced);
	refresh->execution.show_phases = refresh->request.mode == MODE_FULL || refresh->pending.changes >= SHOW_PHASES_FROM_CHANGES;
	refresh->started_at = GetCurrentTimestamp();
	if (refresh->request.mode != MODE_NO_CHANGES)
		run(refresh, forced != NULL);
	else if (refresh->unapplied.left_out_rows)
		span_of_delta(&refresh->execution, &refresh->unapplied, progress);
	progress->frozen_as_of = Max(progress->frozen_as_of, refresh->execution.freezing.to);
	progress->frozen_in_doubt = refresh->execution.freezing.in_doubt || (progress->frozen_in_doubt && !refresh->request.repair);
	progress->unchanged_until = forecast(refresh);
	check_inputs_held_still(refresh);

	progress->frontier = (Frontier)
	{
		snapshot_store(refresh->moment->snapshot), U64FromFullTransactionId(GetTopFullTransactionId()), refresh->own_seq
	};
	push_snapshot_with_own_writes(refresh->moment->snapshot);
	pending_release(progress->relid, &refresh->pending, &before, &progress->frontier, GetActiveSnapshot());
	if (refresh->request.mode != MODE_NO_CHANGES)
		history_id = record(refresh);
	progress->data_as_of = refresh->moment->at;
	progress_write(progress);
	PopActiveSnapshot();
	CommandCounterIncrement();
	return (RefreshResult) {refresh->request.mode, refresh->request.reason, history_id, progress->unchanged_until};
}

RefreshResult
refresh_stream(Stream *stream, const Moment *moment, RefreshRequest request)
{
	MemoryContext memory = AllocSetContextCreate(CurrentMemoryContext, "pg_trickle refresh", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Refresh		refresh = {stream, moment, request,.execution = execution_for(stream, moment, &request)};
	RefreshResult result;

	blame_refresh_of(stream->relid, true);
	refreshing = true;
	PG_TRY();
	{
		result = refresh_and_record(&refresh);
	}
	PG_FINALLY();
	{
		refreshing = false;
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	if (result.reason != NULL)
		result.reason = pstrdup(result.reason);
	MemoryContextDelete(memory);
	return result;
}

void
refresh_examine(Stream *stream, const Moment *moment, Examiner examine, void *arg)
{
	Execution	execution = execution_for(stream, moment, &(RefreshRequest) {0});

	refreshing = true;
	PG_TRY();
	{
		if (frozen_where(stream->settings) != NULL)
			span_of_comparison(&execution, GetCurrentTimestamp());
		examine(&execution, arg);
	}
	PG_FINALLY();
	{
		refreshing = false;
	}
	PG_END_TRY();
}
