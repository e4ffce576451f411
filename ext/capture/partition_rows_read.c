/* Finding the rows of partitions that came or went under a stream table in the change buffer, and deleting them. */
#include "postgres.h"

#include "access/detoast.h"
#include "access/xact.h"
#include "common/hashfn.h"
#include "fmgr.h"
#include "utils/snapmgr.h"

#include "ext/capture/partition_rows.h"
#include "ext/capture/partition_rows_recipient.h"
#include "ext/catalog/progress.h"
#include "ext/lock/locks.h"

/* A table that became an input, and the changes to it that were made before. */
typedef struct PartitionArrival
{
	Oid			source;
	NameData	store;
	Frontier	before;
} PartitionArrival;

/* What the callbacks below work on. Each uses some of the fields. */
typedef struct PartitionRowsScan
{
	Oid			relid;
	MemoryContext memory;
	Pending    *pending;
	const char *store;
	uint32		types;
	PartitionRowsCallback callback;
	void	   *arg;
	const Frontier *after;
	bool		found;
} PartitionRowsScan;

static PartitionRowsRecipient *
recipient_in(const BufferRow *row)
{
	return (PartitionRowsRecipient *) PG_DETOAST_DATUM_COPY(PointerGetDatum(row->origins));
}

static void
add_arrival(const PartitionRowsScan *scan, const PartitionRowsRecipient *recipient, const BufferRow *row)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->memory);
	PartitionArrival *arrival = palloc(sizeof(PartitionArrival));

	*arrival = (PartitionArrival) {recipient->source, recipient->store, {(StoredSnapshot *) PG_DETOAST_DATUM_COPY(PointerGetDatum(row->data)), row->xid, row->seq}};
	scan->pending->arrivals = lappend(scan->pending->arrivals, arrival);
	MemoryContextSwitchTo(caller);
}

static bool
measure_row(void *arg, const BufferRow *row)
{
	PartitionRowsScan *scan = arg;
	Pending    *pending = scan->pending;
	PartitionRowsRecipient *recipient = recipient_in(row);

	if (recipient->relid != scan->relid)
		return false;
	pending->has_partition_rows = true;
	pending->left_out_frozen_rows |= recipient->left_out_frozen_rows;
	pending->buffer_rows++;
	pending->changes += row->changes;
	pending->growth += row->growth;
	if (recipient->kind == PARTITION_ROWS_ARRIVAL)
		add_arrival(scan, recipient, row);
	if (recipient->kind != PARTITION_ROWS_CHUNK)
		return false;

	/* The command's own time is that of its invalidation. */
	pending->bytes += toast_raw_datum_size(PointerGetDatum(row->data));
	if (row->committed_at != 0)
		samples_add(pending->commits, row->committed_at, 1);
	return false;
}

void
partition_rows_measure(Oid relid, Pending *pending, const Frontier *frontier, Snapshot snapshot)
{
	buffer_scan(PARTITION_ROWS_KEY, frontier, snapshot, measure_row, &(PartitionRowsScan) {relid, CurrentMemoryContext, pending});
}

bool
partition_rows_precedes_arrival(const Pending *pending, const Input *input, const BufferRow *row)
{
	ListCell   *cell;

	foreach(cell, pending->arrivals)
	{
		PartitionArrival *arrival = lfirst(cell);

		if (arrival->source == input->source && strcmp(NameStr(arrival->store), input->store) == 0 &&
			frontier_covers(&arrival->before, row->xid, row->seq))
			return true;
	}
	return false;
}

static bool
pass_on_chunk(void *arg, const BufferRow *row)
{
	PartitionRowsScan *scan = arg;
	PartitionRowsRecipient *recipient = recipient_in(row);
	BufferRow	chunk = *row;

	if (recipient->relid != scan->relid || recipient->kind != PARTITION_ROWS_CHUNK || strcmp(NameStr(recipient->store), scan->store) != 0)
		return false;
	if (recipient->types != scan->types)
		elog(ERROR, "the rows of a partition were captured for another plan");
	chunk.origins = NULL;
	scan->callback(scan->arg, &(Input) {recipient->source, NameStr(recipient->store), recipient->attnums, recipient->count}, &chunk);
	return false;
}

void
partition_rows_scan(Oid relid, const char *store, TupleDesc columns, const Frontier *frontier, Snapshot snapshot,
		   PartitionRowsCallback callback, void *arg)
{
	PartitionRowsScan scan = {relid,.store = store,.callback = callback,.arg = arg};

	for (int i = 0; i < columns->natts - 1; i++)
		scan.types = hash_combine(scan.types, TupleDescAttr(columns, i)->atttypid);
	buffer_scan(PARTITION_ROWS_KEY, frontier, snapshot, pass_on_chunk, &scan);
}

static bool
pass_on_time(void *arg, const BufferRow *row)
{
	PartitionRowsScan *scan = arg;
	PartitionRowsRecipient *recipient = recipient_in(row);
	BufferRow	plain = *row;

	plain.origins = NULL;
	if (recipient->left_out_frozen_rows)
		plain.changes = plain.growth = 1;
	if (recipient->relid == scan->relid)
		scan->callback(scan->arg, NULL, &plain);
	return false;
}

void
partition_rows_scan_times(Oid relid, const Frontier *frontier, Snapshot snapshot, PartitionRowsCallback callback, void *arg)
{
	buffer_scan(PARTITION_ROWS_KEY, frontier, snapshot, pass_on_time, &(PartitionRowsScan) {relid,.callback = callback,.arg = arg});
}

static bool
find_note(void *arg, const BufferRow *row)
{
	PartitionRowsScan *scan = arg;
	PartitionRowsRecipient *recipient = recipient_in(row);

	scan->found |= recipient->relid == scan->relid && recipient->kind != PARTITION_ROWS_CHUNK;
	return false;
}

bool
partition_rows_since(Oid relid, Snapshot snapshot)
{
	Frontier	seen = {snapshot_store(snapshot), U64FromFullTransactionId(GetTopFullTransactionIdIfAny()), PG_INT64_MAX};
	Snapshot	latest = RegisterSnapshot(GetLatestSnapshot());
	PartitionRowsScan scan = {relid};

	buffer_scan(PARTITION_ROWS_KEY, &seen, latest, find_note, &scan);
	UnregisterSnapshot(latest);
	return scan.found;
}

static bool
is_consumed(void *arg, const BufferRow *row)
{
	PartitionRowsScan *scan = arg;

	return recipient_in(row)->relid == scan->relid && frontier_covers(scan->after, row->xid, row->seq);
}

void
partition_rows_release(Oid relid, const Frontier *before, const Frontier *after, Snapshot snapshot)
{
	buffer_scan(PARTITION_ROWS_KEY, before, snapshot, is_consumed, &(PartitionRowsScan) {relid,.after = after});
}

/* A table without a frontier needs no row, unless a refresh under an older snapshot is giving it one. */
static bool
is_unwanted(void *arg, const BufferRow *row)
{
	Oid			relid = recipient_in(row)->relid;
	Progress	progress;
	bool		unwanted;

	if (!progress_read(relid, NULL, &progress) || frontier_covers(&progress.frontier, row->xid, row->seq))
		return true;
	if (progress.frontier.snapshot != NULL || !try_lock_refresh(relid))
		return false;
	unwanted = !progress_read(relid, NULL, &progress) || progress.frontier.snapshot == NULL;
	UnlockDatabaseObject(RelationRelationId, relid, REFRESH_LOCK, ExclusiveLock);
	return unwanted;
}

void
partition_rows_sweep(Snapshot snapshot)
{
	buffer_scan_before(PARTITION_ROWS_KEY, PG_UINT64_MAX, snapshot, is_unwanted, NULL);
}
