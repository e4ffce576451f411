#include "postgres.h"

#include "access/xact.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/timeout.h"

#include "ext/lock/latest_state.h"
#include "ext/lock/locks.h"
#include "ext/lock/retry.h"
#include "ext/refresh/on_commit.h"
#include "ext/refresh/refresh.h"
#include "ext/stream/errors.h"

typedef struct OnCommitRound
{
	List	   *relids;
	FindDue		find_due;		/* if set, it gives relids, and the on_commit switch lock is taken */
	void	   *arg;
	RefreshRequest request;
} OnCommitRound;

/*
 * The transaction that hands a table over may have locked some of the due tables,
 * and may go on to lock others. So the writer waits for the on_commit switch lock and for
 * the tables one after the other, and for neither while it holds the other.
 */
static List *
lock_with_on_commit_switch(OnCommitRound *round)
{
	LOCKTAG		switch_lock = on_commit_switch_lock();
	List	   *streams;

	lock_ahead_of_ddl(&switch_lock, RowExclusiveLock);
	LockRelease(&switch_lock, RowExclusiveLock, false);
	round->relids = round->find_due(round->arg);
	streams = moment_lock(round->relids);
	if (try_lock_on_commit_switch() && equal(round->relids, round->find_due(round->arg)))
		return streams;
	retry_after_error();
	ereport(ERROR,
			(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			 errmsg("could not serialize access due to concurrent creation of stream tables"),
			 errhint("Retry the transaction.")));
}

static void
refresh_all(void *arg)
{
	OnCommitRound *round = arg;
	List	   *streams;
	Moment		moment;
	ListCell   *cell;

	/* These last until the subtransaction ends. A notice from the owner's code could show values to the writer. */
	if (client_min_messages < ERROR)
		(void) set_config_option("client_min_messages", "error", PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	if (SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA)
		(void) set_config_option("session_replication_role", "origin", PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);

	streams = round->find_due != NULL ? lock_with_on_commit_switch(round) : moment_lock(round->relids);
	moment = moment_take(streams, true);

	/*
	 * A table may have been paused, or given another target, while this transaction waited
	 * for it. One that a restore has left unfilled is the worker's, as its sources may be loading.
	 */
	foreach(cell, streams)
		if (((Stream *) lfirst(cell))->on_commit && was_ever_filled(lfirst(cell)))
			refresh_stream(lfirst(cell), &moment, round->request);
	moment_release(&moment);
}

static void
try_round(void *round)
{
	work_on_latest_state(refresh_all, round);
}

/*
 * The writer's deferred triggers have all fired. The owner's triggers run in a
 * restricted operation, which may defer nothing, whatever the writer has set.
 */
static void
check_constraints_immediately(void)
{
	ConstraintsSetStmt all_immediate = {.type = T_ConstraintsSetStmt};

	AfterTriggerSetState(&all_immediate);
}

/* PostgreSQL stops the timer of a statement before it commits. Returns whether this has started it again. */
static bool
restart_statement_timeout(void)
{
	if (StatementTimeout <= 0 || MyBackendType != B_BACKEND || get_timeout_active(STATEMENT_TIMEOUT))
		return false;
	enable_timeout_after(STATEMENT_TIMEOUT, StatementTimeout);
	return true;
}

/*
 * To fall back to FULL, a differential refresh needs a subtransaction, and each
 * takes a transaction ID. So all the tables first share one, with no fallback.
 */
static List *
run_round(OnCommitRound round)
{
	bool		read_only = XactReadOnly;
	bool		timed = restart_statement_timeout();
	ErrorData  *error;

	/* The transaction may have turned read-only after it wrote. */
	XactReadOnly = false;
	check_constraints_immediately();
	round.request = (RefreshRequest) {.at_commit = true,.no_fallback = true};
	error = retry_until_done(try_round, &round);
	if (error != NULL && query_may_succeed(error))
	{
		round.request.no_fallback = false;
		error = retry_until_done(try_round, &round);
	}
	XactReadOnly = read_only;
	if (timed)
		disable_timeout(STATEMENT_TIMEOUT, false);
	if (error != NULL)
		raise_refresh_error(error, GetUserId(), InvalidOid);
	return round.relids;
}

void
on_commit_refresh(List *relids)
{
	run_round((OnCommitRound) {.relids = relids});
}

List *
on_commit_refresh_after_on_commit_switch(FindDue find_due, void *arg)
{
	return run_round((OnCommitRound) {.find_due = find_due,.arg = arg});
}
