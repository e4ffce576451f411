#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "ext/lock/deadlock.h"
#include "ext/lock/retry.h"

#define MAX_TRIES 200

/* A deadlock that survives the rollback is left for the other side to lose, if that side runs DDL and this one does not. */
#define MAX_DEADLOCKS 10
#define MAX_DEADLOCKS_IF_YIELDING 3

typedef struct RetryState
{
	Work		work;
	void	   *arg;
	MemoryContext memory;
	List	   *busy;			/* the relations that earlier tries found locked, the latest first */
	List	   *busy_modes;
	int			deadlocks;
	bool		try_again;
} RetryState;

/* NULL outside retry_until_done(). */
static RetryState *tries;

static void
try_once(void *arg)
{
	for (int i = 0; i < list_length(tries->busy); i++)
	{
		LOCKTAG		tag;

		SET_LOCKTAG_RELATION(tag, MyDatabaseId, list_nth_oid(tries->busy, i));
		lock_ahead_of_ddl(&tag, list_nth_int(tries->busy_modes, i));
	}

	/* A deadlock can also come from a lock that the planner or a user's trigger waits for. */
	if (tries->deadlocks > 0)
		work_ahead_of_ddl(tries->work, tries->arg);
	else
		tries->work(tries->arg);
}

ErrorData *
retry_until_done(Work work, void *arg)
{
	RetryState	these = {work, arg, CurrentMemoryContext};
	RetryState *outer = tries;
	ErrorData  *volatile error = NULL;

	tries = &these;
	PG_TRY();
	{
		for (int count = 1; (error = in_subtransaction(try_once, NULL)) != NULL; count++)
		{
			if (error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED)
				these.try_again = ++these.deadlocks < (deadlock_is_yielding() ? MAX_DEADLOCKS_IF_YIELDING : MAX_DEADLOCKS);
			if (!these.try_again || count == MAX_TRIES)
				break;
			these.try_again = false;
		}
	}
	PG_FINALLY();
	{
		tries = outer;
	}
	PG_END_TRY();
	return error;
}

void
retry_after_error(void)
{
	if (tries != NULL)
		tries->try_again = true;
}

void
lock_or_retry(Oid relid, LOCKMODE mode)
{
	MemoryContext caller;

	if (tries == NULL)
		LockRelationOid(relid, mode);
	if (tries == NULL || ConditionalLockRelationOid(relid, mode))
		return;

	caller = MemoryContextSwitchTo(tries->memory);
	tries->busy = lcons_oid(relid, tries->busy);
	tries->busy_modes = lcons_int(mode, tries->busy_modes);
	MemoryContextSwitchTo(caller);
	retry_after_error();
	ereport(ERROR,
			(errcode(ERRCODE_LOCK_NOT_AVAILABLE),
			 errmsg("could not obtain lock on relation \"%s\"", get_rel_name(relid))));
}

/* The relation's file as the snapshot knows it. A relation that is newer than the snapshot has only had its present one. */
static Oid
file_under(Snapshot snapshot, Form_pg_class present)
{
	Relation	classes = table_open(RelationRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple	row;
	Oid			file;

	ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(present->oid));
	scan = systable_beginscan(classes, ClassOidIndexId, true, snapshot, 1, &key);
	row = systable_getnext(scan);
	file = row != NULL ? ((Form_pg_class) GETSTRUCT(row))->relfilenode : present->relfilenode;
	systable_endscan(scan);
	table_close(classes, AccessShareLock);
	return file;
}

/* TRUNCATE, a rewriting ALTER TABLE and pg_repack leave a new file that looks empty to older snapshots. */
static bool
has_same_file(Oid relid, Snapshot snapshot)
{
	HeapTuple	row = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	TransactionId writer;
	bool		same;

	if (row == NULL)
		return false;
	writer = HeapTupleHeaderGetXmin(row->t_data);
	same = !XidInMVCCSnapshot(writer, snapshot) || TransactionIdIsCurrentTransactionId(writer) ||
		file_under(snapshot, (Form_pg_class) GETSTRUCT(row)) == ((Form_pg_class) GETSTRUCT(row))->relfilenode;
	ReleaseSysCache(row);
	return same;
}

void
lock_for_snapshot(Oid relid, LOCKMODE mode)
{
	lock_or_retry(relid, mode);
	if (has_same_file(relid, GetActiveSnapshot()))
		return;
	retry_after_error();
	ereport(ERROR,
			(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			 errmsg("could not serialize access due to concurrent DDL"),
			 errdetail("A table that the refresh uses was truncated, rewritten or dropped after the snapshot was taken."),
			 errhint("Retry the transaction.")));
}
