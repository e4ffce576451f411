#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/datum.h"
#include "utils/fmgrprotos.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "locks.h"
#include "moment.h"
#include "progress.h"
#include "refresh.h"

static List *
open_all(List *relids)
{
	List	   *streams = NIL;
	ListCell   *cell;

	foreach(cell, relids)
	{
		Stream	   *stream = stream_open(lfirst_oid(cell));

		if (stream != NULL)
			streams = lappend(streams, stream);
	}
	return streams;
}

/*
 * A running statement's rows are visible before their triggers have captured
 * them, and so are those of a foreign key's cascade. Outside both, the triggers
 * that are pending are deferred ones, which are not ours.
 */
static void
check_no_uncaptured_writes(Oid source)
{
	Relation	table = relation_open(source, NoLock);
	bool		in_use = table->rd_refcnt > 1 || DatumGetInt32(DirectFunctionCall1(pg_trigger_depth, (Datum) 0)) > 0;

	relation_close(table, NoLock);
	if (in_use && AfterTriggerPendingOnRel(source))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_IN_USE),
				 errmsg("cannot refresh a stream table from inside a statement that changes \"%s\"", get_rel_name(source)),
				 errhint("Refresh after the statement, or use target_freshness => 'on_commit'.")));
}

bool
has_frontier(const Stream *stream)
{
	Progress	progress;

	return progress_read(stream->relid, NULL, &progress) && progress.frontier.snapshot != NULL;
}

/*
 * The relations come first, so that one who holds a refresh lock waits for no
 * DDL, and then the refresh locks, in an order that all callers share.
 */
List *
moment_lock(List *relids)
{
	List	   *sorted = list_copy(relids);
	List	   *streams;
	ListCell   *cell;

	PreventCommandIfReadOnly("refresh of a stream table");
	PreventCommandIfParallelMode("refresh of a stream table");
	refresh_check_not_nested();

	list_sort(sorted, list_oid_cmp);
	open_all(sorted);
	foreach(cell, sorted)
		lock_refresh(lfirst_oid(cell));
	streams = open_all(relids);

	foreach(cell, streams)
	{
		Stream	   *stream = lfirst(cell);
		bool		joining = !has_frontier(stream);
		ListCell   *source;

		foreach(source, stream->sources)
		{
			check_no_uncaptured_writes(lfirst_oid(source));
			if (joining)
				lock_source_joining(lfirst_oid(source));
		}
	}
	return streams;
}

/*
 * Whether the transaction's snapshot can be the table's next frontier. It cannot
 * be its first, nor follow a later one that this same transaction gave it.
 */
static bool
callers_snapshot_serves(const Stream *stream)
{
	Snapshot	snapshot = GetTransactionSnapshot();
	StoredSnapshot *own = snapshot_store(snapshot);
	Progress	latest;
	Progress	seen;

	if (!progress_read(stream->relid, NULL, &latest) || !progress_read(stream->relid, snapshot, &seen) ||
		!ItemPointerEquals(&latest.tid, &seen.tid))
		ereport(ERROR,
				(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				 errmsg("could not serialize access due to a concurrent refresh of \"%s\"", get_rel_name(stream->relid)),
				 errhint("Retry the transaction.")));
	return latest.frontier.snapshot != NULL &&
		(latest.frontier.own_xid != U64FromFullTransactionId(GetTopFullTransactionIdIfAny()) ||
		 datumIsEqual(PointerGetDatum(own), PointerGetDatum(latest.frontier.snapshot), false, -1));
}

Moment
moment_take(List *streams, bool latest)
{
	bool		repeatable = !latest && IsolationUsesXactSnapshot();
	Moment		moment = {.at = GetCurrentTimestamp(),.is_callers = repeatable};
	ListCell   *cell;

	CommandCounterIncrement();
	foreach(cell, streams)
		if (repeatable && !callers_snapshot_serves(lfirst(cell)))
			moment.is_callers = false;
	if (moment.is_callers)
		moment.at = GetCurrentTransactionStartTimestamp();
	moment.snapshot = RegisterSnapshot(moment.is_callers ? GetTransactionSnapshot() : GetLatestSnapshot());
	return moment;
}

void
moment_release(Moment *moment)
{
	UnregisterSnapshot(moment->snapshot);
}
