#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "fmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "ext/catalog/catalog.h"
#include "ext/refresh/history.h"

#define KEPT_REFRESHES 1000
#define TRIM_EVERY 200

/*
 * A row of history is a third of the WAL of a small refresh. So of the differential
 * refreshes in writers' commits, a burst of this many is recorded, and then ten a second.
 */
#define RECORDED_BURST 200
#define RECORDED_EVERY_US 100000

enum
{
	RELID, ID, REFRESH_MODE, STARTED_AT, FINISHED_AT, REASON, CHANGED_ROWS, DELTA_ROWS, SOURCE_ROWS,
	ROW_WIDTH, PREDICTED_MS, BATCHES, WORKERS, DOMINANT, SAMPLE_COUNT, SAMPLE_MS, ERROR_TEXT, COLUMNS
};

/* How long the commits waited, shortest first. */
static Datum
waits_ms(const HistoryEntry *entry)
{
	const Quantiles *commits = entry->commits;
	Datum		waits[SAMPLE_QUANTILES];

	for (int i = 0; i < commits->count; i++)
		waits[i] = Float4GetDatum(Max(entry->finished_at - commits->at[commits->count - 1 - i], 0) / 1000.0);
	return PointerGetDatum(construct_array(waits, commits->count, FLOAT4OID, sizeof(float4), true, TYPALIGN_INT));
}

/* Delete all but the newest rows. This runs in writers' commits too, so it waits for nobody. */
static void
trim(Oid relid)
{
	Relation	table = table_open(catalog_relid("history"), RowExclusiveLock);
	Relation	index = index_open(catalog_relid("history_pkey"), AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple	row;

	ScanKeyInit(&key, RELID + 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
	scan = systable_beginscan_ordered(table, index, GetActiveSnapshot(), 1, &key);
	for (int newer = 0; (row = systable_getnext_ordered(scan, BackwardScanDirection)) != NULL; newer++)
		if (newer >= KEPT_REFRESHES)
			catalog_try_delete(table, &row->t_self, GetActiveSnapshot());
	systable_endscan_ordered(scan);
	index_close(index, NoLock);
	table_close(table, NoLock);
}

/*
 * The table's greatest ID, or zero if that is below the given one. A B-tree scan collects all
 * the matching entries of a page before it returns one, so the bound saves a few hundred.
 * Also says whether that refresh was a differential one that worked.
 */
static int64
newest_id(Oid relid, int64 least, bool *routine)
{
	CatalogScan newest;
	int64		id = 0;

	*routine = false;
	catalog_begin_from(&newest, "history", "history_pkey", relid, least);
	if (catalog_previous(&newest))
	{
		id = DatumGetInt64(newest.values[ID]);
		*routine = newest.nulls[REASON] && newest.nulls[ERROR_TEXT];
	}
	catalog_end(&newest);
	return id;
}

/*
 * A sequence would change what lastval() returns to a writer. The time serves
 * instead, since it also keeps IDs growing after the history is truncated.
 *
 * The ID of a refresh at commit is spaced from the last one. So IDs run ahead of
 * the clock during a burst, and how far ahead tells when the burst is used up.
 * This then returns zero.
 */
static int64
next_id(Oid relid, bool may_skip)
{
	bool		routine;
	int64		now = GetCurrentTimestamp();
	int64		gap = may_skip ? RECORDED_EVERY_US : 1;

	if (may_skip && newest_id(relid, now + RECORDED_BURST * gap, &routine) != 0 && routine)
		return 0;
	return Max(now, newest_id(relid, now - gap, &routine) + gap);
}

static void
insert_entry(const HistoryEntry *entry, int64 id)
{
	const RefreshRequest *request = entry->request;
	const Execution *execution = entry->execution;
	Datum		values[COLUMNS] = {
		[RELID] = ObjectIdGetDatum(execution->stream->relid),
		[ID] = Int64GetDatum(id),
		[REFRESH_MODE] = CStringGetTextDatum(refresh_mode_names[request->mode]),
		[STARTED_AT] = TimestampTzGetDatum(entry->started_at),
		[FINISHED_AT] = TimestampTzGetDatum(entry->finished_at),
		[REASON] = request->reason ? CStringGetTextDatum(request->reason) : (Datum) 0,
		[CHANGED_ROWS] = Int64GetDatum(entry->changes),
		[DELTA_ROWS] = Int64GetDatum(execution->written.rows),
		[SOURCE_ROWS] = Int64GetDatum(entry->source_rows),
		[ROW_WIDTH] = Int32GetDatum(execution->row_width),
		[PREDICTED_MS] = Float8GetDatum(request->predicted_ms),
		[BATCHES] = Int32GetDatum(execution->written.batches),
		[WORKERS] = Int32GetDatum(execution->workers),
		[DOMINANT] = execution->dominant ? CStringGetTextDatum(execution->dominant) : (Datum) 0,
		[SAMPLE_COUNT] = Int64GetDatum(entry->commits->commits),
		[SAMPLE_MS] = waits_ms(entry)
	};
	bool		nulls[COLUMNS] = {
		[REASON] = request->reason == NULL,
		[ROW_WIDTH] = entry->changes == 0,
		[PREDICTED_MS] = request->predicted_ms <= 0,
		[DOMINANT] = execution->dominant == NULL,
		[ERROR_TEXT] = true
	};

	catalog_insert("history", values, nulls);
}

int64
history_add(const HistoryEntry *entry, int64 refreshes)
{
	Oid			relid = entry->execution->stream->relid;
	int64		id = next_id(relid, entry->request->at_commit && entry->request->mode == MODE_DIFFERENTIAL);

	if (id != 0)
		insert_entry(entry, id);
	if (refreshes % TRIM_EVERY == 0)
		trim(relid);
	return id;
}

/* trim_history(relid oid) */
PG_FUNCTION_INFO_V1(pgt_trim_history);
Datum
pgt_trim_history(PG_FUNCTION_ARGS)
{
	trim(PG_GETARG_OID(0));
	PG_RETURN_VOID();
}

/* next_history_id(relid oid) → bigint */
PG_FUNCTION_INFO_V1(pgt_next_history_id);
Datum
pgt_next_history_id(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(next_id(PG_GETARG_OID(0), false));
}
