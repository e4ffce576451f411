/*
 * Deleting the buffer rows that all of a source's consumers have taken.
 *
 * It waits for no lock, and leaves what it cannot have to the worker's sweep. A
 * frontier that is read here can only have moved on since, which errs towards
 * keeping a row, and locks.h says how a consumer that is being added is kept safe.
 */
#include "postgres.h"

#include "access/xact.h"
#include "fmgr.h"
#include "utils/snapmgr.h"

#include "ext/capture/buffer.h"
#include "ext/capture/capture.h"
#include "ext/capture/partition_rows.h"
#include "ext/capture/pending.h"
#include "ext/catalog/progress.h"
#include "ext/lock/locks.h"

/* A source's consumers. Their frontiers are read only until one of them lags. */
typedef struct Consumers
{
	Oid			source;
	bool		locked;			/* if not, one is being added, and every row must stay */
	List	   *unread;
	List	   *frontiers;
	bool		have_own_rows;	/* a row of this transaction's may have been deleted */
} Consumers;

/* One pass over the buffer. A row can be shared, so it can meet sources besides those that it set out for. */
typedef struct DeletePass
{
	MemoryContext memory;
	Oid			refreshed;		/* a table whose new frontier is not stored yet, or InvalidOid */
	Frontier   *new_frontier;
	List	   *consumers;		/* of each source met so far */
} DeletePass;

static Consumers *
consumers_of(DeletePass *pass, Oid source)
{
	MemoryContext caller;
	Consumers  *consumers;
	ListCell   *cell;

	foreach(cell, pass->consumers)
		if (((Consumers *) lfirst(cell))->source == source)
			return lfirst(cell);

	caller = MemoryContextSwitchTo(pass->memory);
	consumers = palloc(sizeof(Consumers));
	*consumers = (Consumers) {source, try_lock_source_consumers(source)};
	consumers->unread = consumers->locked ? capture_consumers(source) : NIL;
	if (list_member_oid(consumers->unread, pass->refreshed))
	{
		consumers->unread = list_delete_oid(consumers->unread, pass->refreshed);
		consumers->frontiers = list_make1(pass->new_frontier);
	}
	pass->consumers = lappend(pass->consumers, consumers);
	MemoryContextSwitchTo(caller);
	return consumers;
}

static void
unlock_all(DeletePass *pass)
{
	ListCell   *cell;

	foreach(cell, pass->consumers)
	{
		Consumers  *consumers = lfirst(cell);

		if (consumers->locked && !consumers->have_own_rows)
			unlock_source_consumers(consumers->source);
	}
	pass->consumers = NIL;
}

static Frontier *
read_next_frontier(DeletePass *pass, Consumers *consumers)
{
	MemoryContext caller = MemoryContextSwitchTo(pass->memory);
	Frontier   *frontier = NULL;

	while (frontier == NULL && consumers->unread != NIL)
	{
		Progress   *progress = palloc(sizeof(Progress));

		if (progress_read(llast_oid(consumers->unread), NULL, progress) && progress->frontier.snapshot != NULL)
		{
			frontier = &progress->frontier;
			consumers->frontiers = lappend(consumers->frontiers, frontier);
		}
		consumers->unread = list_delete_last(consumers->unread);
	}
	MemoryContextSwitchTo(caller);
	return frontier;
}

/*
 * A row with no changes only gives the commit's time to the transaction's earlier rows. A table
 * that was refreshed in that transaction may have taken them all, and then no refresh is due
 * that would pass it. Only the sweep sees a shared row whole, and so can tell that it is empty.
 */
static bool
is_done_with(const DeletePass *pass, const Frontier *frontier, const BufferRow *row)
{
	bool		only_time = row->changes == 0 && !OidIsValid(pass->refreshed);

	return frontier_covers(frontier, row->xid, only_time ? row->seq - 1 : row->seq);
}

static bool
consumers_have_row(DeletePass *pass, Consumers *consumers, const BufferRow *row)
{
	Frontier   *frontier;

	if (!consumers->locked)
		return false;

	/* The one read last is the likeliest to lag. */
	for (int i = list_length(consumers->frontiers) - 1; i >= 0; i--)
		if (!is_done_with(pass, list_nth(consumers->frontiers, i), row))
			return false;
	while ((frontier = read_next_frontier(pass, consumers)) != NULL)
		if (!is_done_with(pass, frontier, row))
			return false;
	consumers->have_own_rows |= row->xid == U64FromFullTransactionId(GetTopFullTransactionIdIfAny());
	return true;
}

static bool
all_have_row(void *pass, const BufferRow *row)
{
	ListCell   *cell;

	foreach(cell, row->sources)
		if (!consumers_have_row(pass, consumers_of(pass, lfirst_oid(cell)), row))
			return false;
	return true;
}

/*
 * The last consumer to take a change deletes it. Two that take it at once each
 * see the other's old frontier, and leave it to the sweep.
 */
void
pending_release(Oid relid, const Pending *pending, const Frontier *before, Frontier *after, Snapshot snapshot)
{
	DeletePass	pass = {CurrentMemoryContext, relid, after};
	ListCell   *cell;

	if (pending->has_partition_rows)
		partition_rows_release(relid, before, after, snapshot);
	foreach(cell, pending->sources)
	{
		if (consumers_of(&pass, lfirst_oid(cell))->locked)
			pending_scan(pending, lfirst_oid(cell), before, snapshot, all_have_row, &pass);
		unlock_all(&pass);
	}
}

/* Some consumer of the sources has taken no row from this transaction on. */
static uint64
first_unconsumed_xid(DeletePass *pass, List *sources)
{
	uint64		first = PG_UINT64_MAX;
	ListCell   *cell;

	foreach(cell, sources)
	{
		Consumers  *consumers = consumers_of(pass, lfirst_oid(cell));
		Frontier   *frontier;

		if (!consumers->locked)
			return FirstNormalTransactionId;
		while ((frontier = read_next_frontier(pass, consumers)) != NULL)
			first = Min(first, Max(frontier->snapshot->xmax, frontier->own_xid + 1));
	}
	return first;
}

/* delete_consumed_changes() */
PG_FUNCTION_INFO_V1(pgt_delete_consumed_changes);
Datum
pgt_delete_consumed_changes(PG_FUNCTION_ARGS)
{
	Snapshot	snapshot = GetActiveSnapshot();
	DeletePass	pass = {CurrentMemoryContext};
	List	   *sources;

	partition_rows_sweep(snapshot);
	for (Oid key = InvalidOid; OidIsValid(key = buffer_next_key(key, snapshot, &sources));)
	{
		buffer_scan_before(key, first_unconsumed_xid(&pass, sources), snapshot, all_have_row, &pass);
		unlock_all(&pass);
	}
	PG_RETURN_VOID();
}
