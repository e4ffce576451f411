#include "postgres.h"

#include "access/xact.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "ext/capture/shared_row.h"
#include "ext/capture/source_set.h"
#include "ext/capture/unwritten.h"
#include "ext/common/compat.h"

/* This bounds the memory, and the time that a scan spends on other sources' rows. */
#define MAX_ROWS 128
#define MAX_ROW_BYTES BLCKSZ

/* Like a heap tuple, a row knows the subtransactions that added and deleted it. */
typedef struct UnwrittenRow
{
	BufferRow	row;
	SubTransactionId added_in;
	SubTransactionId deleted_in;
} UnwrittenRow;

static bool keeping;
static List *rows;				/* in TopTransactionContext */

void
unwritten_begin(void)
{
	keeping = true;
}

static bytea *
copy_bytes(bytea *bytes)
{
	return bytes != NULL ? (bytea *) DatumGetPointer(datumCopy(PointerGetDatum(bytes), false, -1)) : NULL;
}

bool
unwritten_keep(const BufferRow *row)
{
	MemoryContext caller;
	UnwrittenRow *kept;

	if (!keeping || list_length(rows) == MAX_ROWS || VARSIZE(row->data) > MAX_ROW_BYTES)
		return false;
	caller = MemoryContextSwitchTo(TopTransactionContext);
	kept = palloc(sizeof(UnwrittenRow));
	*kept = (UnwrittenRow) {*row, GetCurrentSubTransactionId(), InvalidSubTransactionId};
	kept->row.xid = U64FromFullTransactionId(GetTopFullTransactionId());
	kept->row.data = copy_bytes(row->data);
	kept->row.origins = copy_bytes(row->origins);
	kept->row.sources = list_make1_oid(row->source);
	rows = lappend(rows, kept);
	MemoryContextSwitchTo(caller);
	return true;
}

void
unwritten_scan(Oid source, const Frontier *frontier, BufferCallback callback, void *arg)
{
	ListCell   *cell;

	foreach(cell, rows)
	{
		UnwrittenRow *kept = lfirst(cell);

		if (kept->row.source == source && kept->deleted_in == InvalidSubTransactionId &&
			!frontier_covers(frontier, kept->row.xid, kept->row.seq) && callback(arg, &kept->row))
			kept->deleted_in = GetCurrentSubTransactionId();
	}
}

int64
unwritten_changes_consumed(Oid source)
{
	int64		changes = 0;
	ListCell   *cell;

	foreach(cell, rows)
	{
		UnwrittenRow *kept = lfirst(cell);

		if (kept->row.source == source && kept->deleted_in != InvalidSubTransactionId)
			changes += kept->row.changes;
	}
	return changes;
}

static int
by_source(const ListCell *a, const ListCell *b)
{
	Oid			left = ((BufferRow *) lfirst(a))->source;
	Oid			right = ((BufferRow *) lfirst(b))->source;

	return (left > right) - (left < right);
}

static void
write_together(List *small)
{
	List	   *sources = NIL;
	Oid			key = InvalidOid;
	ListCell   *cell;

	list_sort(small, by_source);
	foreach(cell, small)
		sources = lappend_oid(sources, ((BufferRow *) lfirst(cell))->source);
	if (list_length(small) > 1)
		key = source_set_key(sources);
	if (OidIsValid(key))
	{
		BufferRow	shared = shared_row_join(key, small);

		buffer_insert(&shared);
	}
	else
		foreach(cell, small)
			buffer_insert(lfirst(cell));
}

/* Rows that staging_flush_at_commit() made at one time have the same number, and only those can share a row. */
void
unwritten_write(void)
{
	List	   *small = NIL;
	int			small_bytes = 0;
	ListCell   *cell;

	keeping = false;
	foreach(cell, rows)
	{
		UnwrittenRow *kept = lfirst(cell);
		BufferRow  *row = &kept->row;

		if (kept->deleted_in != InvalidSubTransactionId)
			continue;
		if (row->origins == NULL && small_bytes + VARSIZE(row->data) <= MAX_SHARED_BYTES &&
			(small == NIL || ((BufferRow *) linitial(small))->seq == row->seq))
		{
			small = lappend(small, row);
			small_bytes += VARSIZE(row->data);
		}
		else
			buffer_insert(row);
	}
	rows = NIL;
	write_together(small);
}

/* A subtransaction's descendants have greater IDs, and whatever else has one has already been rolled back. */
void
unwritten_abort_subtransaction(SubTransactionId id)
{
	ListCell   *cell;

	foreach(cell, rows)
	{
		UnwrittenRow *kept = lfirst(cell);

		if (kept->added_in >= id)
			rows = foreach_delete_current(rows, cell);
		else if (kept->deleted_in >= id)
			kept->deleted_in = InvalidSubTransactionId;
	}
}

void
unwritten_end_transaction(void)
{
	keeping = false;
	rows = NIL;
}
