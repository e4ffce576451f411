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
#include "utils/portal.h"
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

static void
maintain(List *due)
{
	bool		read_only = XactReadOnly;
	List	   *streams;
	Moment		moment;
	ListCell   *cell;

	/* The transaction may have turned read-only after it wrote. */
	XactReadOnly = false;
	PushActiveSnapshot(GetTransactionSnapshot());
	streams = moment_lock(due);
	moment = moment_take(streams, true);
	foreach(cell, streams)
		refresh_stream(lfirst(cell), &moment, (RefreshRequest) {0});
	moment_release(&moment);
	PopActiveSnapshot();
	XactReadOnly = read_only;
}

/*
 * Write out the staged changes, and return the tables that are due. Changes to
 * those just maintained make none due: their readers came after them in that round.
 */
static List *
seal(List *maintained)
{
	List	   *due;

	PushActiveSnapshot(GetTransactionSnapshot());
	due = due_tables(list_difference_oid(staging_seal(), maintained));
	PopActiveSnapshot();
	return due;
}

static void
before_commit(bool prepare)
{
	MemoryContext caller;
	int			rounds = 0;

	if (staging_is_empty() && invalidated == NIL)
		return;
	caller = MemoryContextSwitchTo(TopTransactionContext);
	for (List *due = seal(NIL); due != NIL; due = seal(due))
	{
		if (++rounds > MAX_ROUNDS)
			ereport(ERROR,
					(errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
					 errmsg("stream tables maintained on commit keep changing their own sources"),
					 errhint("Look for a trigger on a stream table that writes to a table it reads.")));
		maintain(due);
		/* PostgreSQL has already closed the cursors, and users' triggers may have opened more. */
		while (PreCommit_Portals(prepare))
			continue;
	}
	MemoryContextSwitchTo(caller);
}

static void
on_transaction(XactEvent event, void *arg)
{
	pinned_release();
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
		before_commit(event == XACT_EVENT_PRE_PREPARE);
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
