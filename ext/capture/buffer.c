#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "ext/capture/buffer.h"
#include "ext/capture/shared_row.h"
#include "ext/capture/source_set.h"
#include "ext/capture/unwritten.h"
#include "ext/catalog/catalog.h"
#include "ext/common/compat.h"

/* The first three make up the index. */
enum
{
	CHANGE_SOURCE, CHANGE_XID, CHANGE_SEQ, CHANGE_CHANGES, CHANGE_GROWTH,
	CHANGE_COMMITTED_AT, CHANGE_ORIGINS, CHANGE_DATA, CHANGE_COLUMNS
};

/*
 * This is on every writer's path, so it does without the executor. But REINDEX
 * CONCURRENTLY adds a second index, and a row that missed it would be lost.
 */
static void
insert_row(Relation table, Datum *values, bool *nulls)
{
	HeapTuple	tuple = heap_form_tuple(RelationGetDescr(table), values, nulls);
	List	   *indexes = RelationGetIndexList(table);

	if (list_length(indexes) == 1)
	{
		Relation	index = index_open(linitial_oid(indexes), RowExclusiveLock);

		simple_heap_insert(table, tuple);
		index_insert(index, values, nulls, &tuple->t_self, table, UNIQUE_CHECK_NO, false, NULL);
		index_close(index, NoLock);
	}
	else
		CatalogTupleInsert(table, tuple);
	list_free(indexes);
	heap_freetuple(tuple);
}

void
buffer_insert(const BufferRow *row)
{
	Oid			relid = catalog_relid("change");
	Datum		values[CHANGE_COLUMNS] = {
		ObjectIdGetDatum(row->source), UInt64GetDatum(row->xid != 0 ? row->xid : U64FromFullTransactionId(GetTopFullTransactionId())),
		Int64GetDatum(row->seq), Int32GetDatum(row->changes), Int32GetDatum(row->growth),
		TimestampTzGetDatum(row->committed_at), PointerGetDatum(row->origins), PointerGetDatum(row->data)
	};
	bool		nulls[CHANGE_COLUMNS] = {
		[CHANGE_COMMITTED_AT] = row->committed_at == 0,[CHANGE_ORIGINS] = row->origins == NULL
	};
	Relation	table;

	/* The transaction may have dropped the extension since it wrote. */
	if (!OidIsValid(relid) || (OidIsValid(row->source) && unwritten_keep(row)))
		return;
	table = table_open(relid, RowExclusiveLock);
	insert_row(table, values, nulls);
	table_close(table, NoLock);
}

typedef struct BufferScan
{
	Oid			source;			/* or InvalidOid, to visit whole rows */
	Snapshot	snapshot;
	const Frontier *frontier;
	BufferCallback callback;
	void	   *arg;
	Relation	table;
	Relation	index;
	IndexScanDesc scan;
	TupleTableSlot *slot;
	MemoryContext row_memory;
	int64		rows_found;
} BufferScan;

static void
begin_scan(BufferScan *scan, int nkeys)
{
	scan->table = table_open(catalog_relid("change"), AccessShareLock);
	scan->index = index_open(catalog_relid("change_pkey"), AccessShareLock);
	scan->scan = compat_index_beginscan(scan->table, scan->index, scan->snapshot, nkeys);
	scan->slot = table_slot_create(scan->table, NULL);
	scan->row_memory = AllocSetContextCreate(CurrentMemoryContext, "pg_trickle chunk", ALLOCSET_DEFAULT_SIZES);
}

static void
end_scan(BufferScan *scan)
{
	MemoryContextDelete(scan->row_memory);
	ExecDropSingleTupleTableSlot(scan->slot);
	index_endscan(scan->scan);
	index_close(scan->index, NoLock);
	table_close(scan->table, NoLock);
}

static BufferRow
row_in(TupleTableSlot *slot)
{
	Datum	   *values = slot->tts_values;

	slot_getallattrs(slot);
	return (BufferRow)
	{
		.source = DatumGetObjectId(values[CHANGE_SOURCE]),
			.xid = DatumGetUInt64(values[CHANGE_XID]),
			.seq = DatumGetInt64(values[CHANGE_SEQ]),
			.changes = DatumGetInt32(values[CHANGE_CHANGES]),
			.growth = DatumGetInt32(values[CHANGE_GROWTH]),
			.committed_at = slot->tts_isnull[CHANGE_COMMITTED_AT] ? 0 : DatumGetTimestampTz(values[CHANGE_COMMITTED_AT]),
			.origins = slot->tts_isnull[CHANGE_ORIGINS] ? NULL : (bytea *) DatumGetPointer(values[CHANGE_ORIGINS]),
			.data = (bytea *) DatumGetPointer(values[CHANGE_DATA])
	};
}

/* Visit the transactions from first to last. */
static void
scan_range(BufferScan *scan, Oid key, uint64 first, uint64 last)
{
	ScanKeyData keys[3];

	ScanKeyInit(&keys[0], CHANGE_SOURCE + 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(key));
	ScanKeyInit(&keys[1], CHANGE_XID + 1, BTGreaterEqualStrategyNumber, F_XID8GE, UInt64GetDatum(first));
	ScanKeyInit(&keys[2], CHANGE_XID + 1, BTLessEqualStrategyNumber, F_XID8LE, UInt64GetDatum(last));
	index_rescan(scan->scan, keys, lengthof(keys), NULL, 0);
	while (index_getnext_slot(scan->scan, ForwardScanDirection, scan->slot))
	{
		BufferRow	row = row_in(scan->slot);
		MemoryContext caller;

		CHECK_FOR_INTERRUPTS();
		if (scan->frontier != NULL && frontier_covers(scan->frontier, row.xid, row.seq))
			continue;
		scan->rows_found++;
		caller = MemoryContextSwitchTo(scan->row_memory);
		row.sources = shared_row_sources(&row);
		if ((!OidIsValid(scan->source) || shared_row_select(&row, scan->source)) && scan->callback(scan->arg, &row))
		{
			LockRelationOid(RelationGetRelid(scan->table), RowExclusiveLock);
			catalog_try_delete(scan->table, &scan->slot->tts_tid, scan->snapshot);
		}
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scan->row_memory);
	}
}

/*
 * Only the transactions that the frontier did not see are looked up. So the
 * cost does not grow with what slower consumers still need, nor with the dead
 * rows that a long-open transaction keeps from VACUUM.
 */
static void
scan_past_frontier(BufferScan *scan, Oid key)
{
	const Frontier *frontier = scan->frontier;
	const StoredSnapshot *seen = frontier->snapshot;
	Frontier	without_own = {.snapshot = frontier->snapshot};

	/* The last refresher may have written on, and a snapshot never lists its own transaction as running. */
	if (frontier_covers(&without_own, frontier->own_xid, 1))
		scan_range(scan, key, frontier->own_xid, frontier->own_xid);
	for (uint32 i = 0; seen != NULL && i < seen->nxip; i++)
	{
		uint64		first = seen->xip[i];

		while (i + 1 < seen->nxip && seen->xip[i + 1] == seen->xip[i] + 1)
			i++;
		scan_range(scan, key, first, seen->xip[i]);
	}
	scan_range(scan, key, seen != NULL ? seen->xmax : 0, PG_UINT64_MAX);
}

/* Returns those of the keys that had rows. */
static List *
scan_keys(BufferScan scan, List *keys)
{
	List	   *found = NIL;
	ListCell   *cell;

	begin_scan(&scan, 3);
	foreach(cell, keys)
	{
		scan.rows_found = 0;
		scan_past_frontier(&scan, lfirst_oid(cell));
		if (scan.rows_found > 0)
			found = lappend_oid(found, lfirst_oid(cell));
	}
	end_scan(&scan);
	return found;
}

List *
buffer_scan(Oid source, const Frontier *frontier, Snapshot snapshot, BufferCallback callback, void *arg)
{
	List	   *keys = scan_keys((BufferScan) {source, snapshot, frontier, callback, arg}, source_keys(source));

	unwritten_scan(source, frontier, callback, arg);
	return keys;
}

void
buffer_rescan(Oid source, List *keys, const Frontier *frontier, Snapshot snapshot, BufferCallback callback, void *arg)
{
	if (keys != NIL)
		scan_keys((BufferScan) {source, snapshot, frontier, callback, arg}, keys);
	unwritten_scan(source, frontier, callback, arg);
}

void
buffer_scan_before(Oid key, uint64 xid, Snapshot snapshot, BufferCallback callback, void *arg)
{
	BufferScan	scan = {InvalidOid, snapshot, NULL, callback, arg};

	begin_scan(&scan, 3);
	scan_range(&scan, key, 0, xid - 1);
	end_scan(&scan);
}

Oid
buffer_next_key(Oid after, Snapshot snapshot, List **sources)
{
	BufferScan	scan = {.snapshot = snapshot};
	BufferRow	row = {0};
	ScanKeyData later;

	begin_scan(&scan, 1);
	ScanKeyInit(&later, CHANGE_SOURCE + 1, BTGreaterStrategyNumber, F_OIDGT, ObjectIdGetDatum(after));
	index_rescan(scan.scan, &later, 1, NULL, 0);
	if (index_getnext_slot(scan.scan, ForwardScanDirection, scan.slot))
	{
		row = row_in(scan.slot);
		*sources = shared_row_sources(&row);
	}
	end_scan(&scan);
	return row.source;
}
