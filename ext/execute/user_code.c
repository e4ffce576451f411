#include "postgres.h"

#include "catalog/pg_operator.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/plancache.h"
#include "utils/snapmgr.h"

#include "ext/common/role.h"
#include "ext/execute/user_code.h"

#if PG_VERSION_NUM >= 180000
#define RUN_PARAMETERS QueryDesc *query, ScanDirection direction, uint64 count
#define RUN_ARGUMENTS query, direction, count
#else
#define RUN_PARAMETERS QueryDesc *query, ScanDirection direction, uint64 count, bool once
#define RUN_ARGUMENTS query, direction, count, once
#endif

static Jsonb *settings;			/* those of the stream table whose statement is running */
static Snapshot snapshot;		/* that statement's, if its functions read tables */

static ExecutorStart_hook_type next_executor_start;
static ExecutorRun_hook_type next_executor_run;

static bool
shares_snapshot(const QueryDesc *query)
{
	return snapshot != NULL && query->operation == CMD_SELECT && !query->plannedstmt->hasModifyingCTE && query->plannedstmt->rowMarks == NIL;
}

/*
 * A VOLATILE function takes a new snapshot for each of its statements. It could then
 * see a commit that the refresh does not, and give a row that matches no state of the
 * sources. So its queries get the refresh's snapshot, as a STABLE function's do.
 */
static void
executor_start(QueryDesc *query, int flags)
{
	bool		shares = shares_snapshot(query);

	if (shares)
	{
		PushCopiedSnapshot(snapshot);
		UnregisterSnapshot(query->snapshot);
		query->snapshot = RegisterSnapshot(GetActiveSnapshot());
	}
	next_executor_start(query, flags);
	if (shares)
		PopActiveSnapshot();
}

/* The executor expects the query's snapshot to be the active one, and gives that one to parallel workers. */
static void
executor_run(RUN_PARAMETERS)
{
	bool		shares = shares_snapshot(query);

	if (shares)
		PushActiveSnapshot(query->snapshot);
	next_executor_run(RUN_ARGUMENTS);
	if (shares)
		PopActiveSnapshot();
}

void
user_code_init(void)
{
	next_executor_start = ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = executor_start;
	next_executor_run = ExecutorRun_hook ? ExecutorRun_hook : standard_ExecutorRun;
	ExecutorRun_hook = executor_run;
}

/*
 * A function's cached plan can hold a value from an earlier time, or from other
 * settings. The refresh must not use the session's values, nor leave its own behind.
 */
static void
discard_plans(const Stream *stream, bool reparse)
{
	if (reparse)
		ResetPlanCache();
	else
		stream_discard_function_plans(stream);
}

/* discard_cached_plans() has every session of the database parse its cached statements again, as DDL on an operator does. */
PG_FUNCTION_INFO_V1(pgt_discard_cached_plans);
Datum
pgt_discard_cached_plans(PG_FUNCTION_ARGS)
{
	CacheInvalidateCatalog(OperatorRelationId);
	PG_RETURN_VOID();
}

void
user_code_enter(const Stream *stream, bool reparse)
{
	discard_plans(stream, reparse);
	settings = stream->settings;
	snapshot = stream->plan->functions_read_tables ? GetActiveSnapshot() : NULL;
}

void
user_code_leave(const Stream *stream, bool reparse)
{
	settings = NULL;
	snapshot = NULL;
	discard_plans(stream, reparse);
}

/* A session cannot lose a setting once it has had it. So the call is given a name that no setting can have. */
static void
hide_if_unset(FuncExpr *call)
{
	Const	   *name = linitial(call->args);

	if (IsA(name, Const) && !name->constisnull && setting_was_unset(settings, TextDatumGetCString(name->constvalue)))
		name->constvalue = CStringGetTextDatum(psprintf("%s (not set at creation)", TextDatumGetCString(name->constvalue)));
}

static bool
prepare(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, prepare, unused, 0);
	if (IsA(node, FuncExpr) && (((FuncExpr *) node)->funcid == F_CURRENT_SETTING_TEXT || ((FuncExpr *) node)->funcid == F_CURRENT_SETTING_TEXT_BOOL))
		hide_if_unset((FuncExpr *) node);
	return expression_tree_walker(node, prepare, unused);
}

void
user_code_prepare(Query *query)
{
	if (settings != NULL)
		prepare((Node *) query, NULL);
}
