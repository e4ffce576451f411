/*
 * The work must run after the deferred triggers, which may write to sources. It
 * must also run before the pre-commit callbacks, because it runs users' code and
 * can fail, and postgres_fdw commits its remote transactions in such a callback.
 * Between the two, PostgreSQL closes the transaction's portals, and then fires
 * whatever triggers that has deferred. So the work is the cleanup function of a
 * portal that has no query.
 */
#include "postgres.h"

#include "access/xact.h"
#include "fmgr.h"
#include "utils/memutils.h"
#include "utils/portal.h"

#include "ext/capture/commit_work.h"

CommitWork		commit_work;

static void (*work) (void);
static Portal scheduled;

void
commit_work_init(void (*before_commit) (void))
{
	work = before_commit;
}

/* An abort calls this too. */
static void
clean_up(Portal portal)
{
	portal->cleanup = NULL;
	scheduled = NULL;
	if (!IsTransactionState())
		return;
	commit_work.committing = true;
	work();
	commit_work.committing = false;
}

void
commit_work_schedule(void)
{
	if (scheduled != NULL || commit_work.committing)
		return;

	/* CreateNewPortal() would use up a number, and so change the names of the writer's cursors. */
	scheduled = CreatePortal("<pg_trickle commit>", true, true);
	scheduled->status = PORTAL_DONE;
	scheduled->visible = false;
	scheduled->cleanup = clean_up;

	/* It must outlive the rollback of any savepoint. */
	scheduled->createSubid = scheduled->activeSubid = TopSubTransactionId;
	scheduled->createLevel = 1;
	ResourceOwnerNewParent(scheduled->resowner, TopTransactionResourceOwner);
}

void
commit_work_add(List **list, Oid relid)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	*list = list_append_unique_oid(*list, relid);
	MemoryContextSwitchTo(caller);
	commit_work_schedule();
}

bool
commit_work_cancel(void)
{
	Portal		portal = scheduled;

	if (portal == NULL)
		return false;
	scheduled = NULL;
	portal->cleanup = NULL;
	PortalDrop(portal, false);
	return true;
}

void
commit_work_end_transaction(void)
{
	commit_work = (CommitWork) {0};
	scheduled = NULL;
}

/* invalidated_by_transaction(relid oid) → boolean */
PG_FUNCTION_INFO_V1(pgt_invalidated_by_transaction);
Datum
pgt_invalidated_by_transaction(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(list_member_oid(commit_work.invalidated, PG_GETARG_OID(0)));
}

/* switch_to_on_commit_at_commit(relid oid), before the inputs of a table that becomes 'on_commit' are set */
PG_FUNCTION_INFO_V1(pgt_switch_to_on_commit_at_commit);
Datum
pgt_switch_to_on_commit_at_commit(PG_FUNCTION_ARGS)
{
	commit_work_add(&commit_work.becoming_on_commit, PG_GETARG_OID(0));
	PG_RETURN_VOID();
}

/* is_committing() → boolean */
PG_FUNCTION_INFO_V1(pgt_is_committing);
Datum
pgt_is_committing(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(commit_work.committing);
}

/* clean_up_at_commit(relid oid). Cleaning up locks out readers, and so is left until the locks are about to be released. */
PG_FUNCTION_INFO_V1(pgt_clean_up_at_commit);
Datum
pgt_clean_up_at_commit(PG_FUNCTION_ARGS)
{
	commit_work_add(&commit_work.released, PG_GETARG_OID(0));
	PG_RETURN_VOID();
}
