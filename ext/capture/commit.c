/*
 * Before a commit, and after its deferred triggers, the staged changes go to
 * the buffer and the 'on_commit' stream tables over them are refreshed.
 *
 * Each such refresh holds the table's lock until the commit is visible, and
 * reads the latest snapshot. So it sees the whole of every earlier writer, and
 * none of any later one, whatever the isolation level.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "capture.h"
#include "catalog.h"
#include "commit.h"
#include "pinned.h"
#include "refresh.h"
#include "staging.h"

/* Triggers on a stream table can write to sources, and so call for another round. */
#define MAX_ROUNDS 100

static List *invalidated;		/* in TopTransactionContext */

void
commit_note_invalidated(Oid relid)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	invalidated = list_append_unique_oid(invalidated, relid);
	MemoryContextSwitchTo(caller);
}

/* Put a stream table, and those maintained from it, before the ones that read them. */
static List *
add_downstream(List *order, List *relids)
{
	ListCell   *cell;

	check_stack_depth();
	foreach(cell, relids)
		if (!list_member_oid(order, lfirst_oid(cell)))
			order = lcons_oid(lfirst_oid(cell), add_downstream(order, capture_on_commit_consumers(lfirst_oid(cell))));
	return order;
}

static List *
due_tables(List *changed)
{
	List	   *due = NIL;
	ListCell   *cell;

	foreach(cell, changed)
		due = add_downstream(due, capture_on_commit_consumers(lfirst_oid(cell)));
	foreach(cell, invalidated)
		if (is_maintained_on_commit(lfirst_oid(cell)))
			due = add_downstream(due, list_make1_oid(lfirst_oid(cell)));
	invalidated = NIL;
	return due;
}

/* Returns the tables that changed meanwhile, other than those it refreshed. */
static List *
maintain(List *due)
{
	List	   *streams = moment_lock(due);
	Moment		moment = moment_take(streams, true);
	ListCell   *cell;

	foreach(cell, streams)
		refresh_stream(lfirst(cell), &moment, (RefreshRequest) {0});
	moment_release(&moment);
	return list_difference_oid(staging_seal(), due);
}

static void
before_commit(void)
{
	List	   *due;

	if (staging_is_empty() && invalidated == NIL)
		return;
	PushActiveSnapshot(GetTransactionSnapshot());
	due = due_tables(staging_seal());
	for (int round = 0; due != NIL; round++)
	{
		if (round == MAX_ROUNDS)
			ereport(ERROR,
					(errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
					 errmsg("stream tables maintained on commit keep changing their own sources"),
					 errhint("Look for a trigger on a stream table that writes to a table it reads.")));
		due = due_tables(maintain(due));
	}
	PopActiveSnapshot();
}

static void
on_transaction(XactEvent event, void *arg)
{
	pinned_release();
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
		before_commit();
	else
	{
		staging_end_transaction();
		stream_end_transaction();
		invalidated = NIL;
	}
}

static void
on_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_COMMIT_SUB || event == SUBXACT_EVENT_ABORT_SUB)
		staging_end_subtransaction(id, parent, event == SUBXACT_EVENT_COMMIT_SUB);
}

void
commit_init(void)
{
	RegisterXactCallback(on_transaction, NULL);
	RegisterSubXactCallback(on_subtransaction, NULL);
}
