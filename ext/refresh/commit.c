/*
 * Before a commit, and after its deferred triggers, the staged changes go to
 * the buffer and the 'on_commit' stream tables over them are refreshed.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "ext/capture/commit_work.h"
#include "ext/capture/capture.h"
#include "ext/capture/staging.h"
#include "ext/capture/unwritten.h"
#include "ext/catalog/catalog.h"
#include "ext/catalog/privileged.h"
#include "ext/common/subtransaction.h"
#include "ext/lock/deadlock.h"
#include "ext/lock/locks.h"
#include "ext/lock/backoff_lock.h"
#include "ext/partition/follow.h"
#include "ext/refresh/commit.h"
#include "ext/refresh/on_commit.h"
#include "ext/refresh/pinned.h"
#include "ext/stream/stream.h"

/* Triggers on a stream table can write to sources, and so call for another round. */
#define MAX_ROUNDS 100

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
add_if_on_commit(List *order, List *relids)
{
	ListCell   *cell;

	foreach(cell, relids)
		if (is_maintained_on_commit(lfirst_oid(cell)))
			order = add_downstream(order, list_make1_oid(lfirst_oid(cell)));
	return order;
}

/* What makes stream tables due in a round of refreshes. */
typedef struct Causes
{
	List	   *changed;		/* the sources that were written since the last round */
	List	   *requested;
	List	   *last_round;
} Causes;

/* A table that was refreshed in the last round came after the stream tables that it reads, and so has their changes. */
static List *
due_tables(void *arg)
{
	const Causes *causes = arg;
	List	   *due = NIL;
	ListCell   *cell;

	foreach(cell, causes->changed)
	{
		List	   *consumers = capture_on_commit_consumers(lfirst_oid(cell));

		if (list_member_oid(causes->last_round, lfirst_oid(cell)))
			consumers = list_difference_oid(consumers, causes->last_round);
		due = add_downstream(due, consumers);
	}
	return add_if_on_commit(due, causes->requested);
}

/* Write out the staged changes, refresh the tables that are due, and return those. */
static List *
refresh_round(List *last_round)
{
	List	   *changed = staging_flush_at_commit();
	Causes		causes = {changed, commit_work.to_refresh, last_round};
	List	   *due = due_tables(&causes);

	commit_work.to_refresh = NIL;
	if (commit_work.saw_new_consumer)
		return on_commit_refresh_after_on_commit_switch(due_tables, &causes);
	if (due != NIL)
		on_commit_refresh(due);
	return due;
}

/*
 * Writers have gone on committing since these tables were filled, without
 * maintaining them. From this commit on they will. In between, no writer may commit,
 * so the tables catch up once before writers are stopped, and once after.
 */
static void
switch_to_on_commit(void)
{
	List	   *tables = add_if_on_commit(NIL, commit_work.becoming_on_commit);

	if (tables == NIL)
		return;
	on_commit_refresh(tables);
	lock_tag_with_backoff(on_commit_switch_lock(), ShareLock);
	commit_work.to_refresh = list_concat(commit_work.to_refresh, tables);
}

static void
abort_with_an_id(void *arg)
{
	GetCurrentTransactionId();
	ereport(ERROR, (errmsg_internal("rolling back")));
}

/*
 * PostgreSQL leaves out a partition that is being detached once the snapshot no
 * longer counts the detaching transaction as running. That transaction's own
 * snapshots stop doing so when any later transaction ID has ended.
 */
static void
follow_detached_partition(void)
{
	List	   *consumers = list_copy(commit_work.invalidated);
	ListCell   *cell;

	(void) in_subtransaction(abort_with_an_id, NULL);
	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());
	foreach(cell, consumers)
		if (catalog_version() >= 2)
			follow_hierarchy(lfirst_oid(cell));
	PopActiveSnapshot();
}

/* The transaction may have gone on to drop the extension, or turned read-only. */
static void
clean_up(void)
{
	ListCell   *cell;

	if (commit_work.released == NIL || XactReadOnly || !OidIsValid(catalog_relid("stream")))
		return;
	foreach(cell, commit_work.released)
		system_select("SELECT " INTERNAL_SCHEMA ".drop_index_of_released($1)", lfirst_oid(cell), 0, 0);
	system_select("SELECT " INTERNAL_SCHEMA ".drop_idle_triggers()", InvalidOid, 0, 0);
	commit_work.released = NIL;
}

static void
before_commit(void)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	int			rounds = 0;

	if (commit_work.detaching)
		follow_detached_partition();
	PushActiveSnapshot(GetTransactionSnapshot());
	unwritten_begin();
	switch_to_on_commit();
	for (List *done = refresh_round(NIL); done != NIL; done = refresh_round(done))
		if (++rounds > MAX_ROUNDS)
			ereport(ERROR,
					(errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
					 errmsg("stream tables maintained on commit keep changing their own sources"),
					 errhint("Look for a trigger on a stream table that writes to a table it reads.")));
	unwritten_write();
	clean_up();
	PopActiveSnapshot();
	MemoryContextSwitchTo(caller);
}

static void
on_transaction(XactEvent event, void *arg)
{
	pinned_release();

	/* Another extension's callback may have written to a source, after the portals were closed. */
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
	{
		if (commit_work_cancel())
			before_commit();
		commit_work_cancel();
		return;
	}
	staging_end_transaction();
	unwritten_end_transaction();
	stream_end_transaction();
	commit_work_end_transaction();
	deadlock_end_transaction();
}

static void
on_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_COMMIT_SUB || event == SUBXACT_EVENT_ABORT_SUB)
		staging_end_subtransaction(id, parent, event == SUBXACT_EVENT_COMMIT_SUB);
	if (event == SUBXACT_EVENT_ABORT_SUB)
		unwritten_abort_subtransaction(id);
}

void
commit_init(void)
{
	commit_work_init(before_commit);
	RegisterXactCallback(on_transaction, NULL);
	RegisterSubXactCallback(on_subtransaction, NULL);
}
