/*
 * Statements do not go through SPI's plan cache, for two reasons. Their text is
 * parsed under one search_path and run under another, the owner's, which the
 * owner's functions may need. And the best plan depends on the stores' sizes.
 * Kept plans go when stream.c drops the stream table from its cache, as on any
 * invalidation that could concern them.
 */
#include "postgres.h"

#include "access/relation.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "ext/catalog/catalog.h"
#include "ext/common/compat.h"
#include "ext/common/role.h"
#include "ext/common/stopwatch.h"
#include "ext/execute/activity.h"
#include "ext/execute/frozen_changes.h"
#include "ext/execute/join_order.h"
#include "ext/execute/stable_call.h"
#include "ext/execute/statement.h"
#include "ext/execute/table_locks.h"
#include "ext/execute/user_code.h"

#define MAX_KEPT_PLANS 6

/*
 * A plan serves for stores that are up to this many times larger or smaller than those
 * it was made for. Small sizes vary most and matter least, so a few rows are added to both.
 */
#define SIZE_TOLERANCE 3
#define SIZE_SLACK 8

/*
 * A plan that runs this many times longer than it took to make is made afresh
 * each time. That costs little, and replaces one that its tables have outgrown.
 */
#define REPLAN_RATIO 20

typedef struct KeptPlan
{
	MemoryContext memory;
	List	   *sizes;			/* of the stores, when it was made */
	double		planning_ms;
	PlannedStmt *plan;
} KeptPlan;

typedef struct Receiver
{
	DestReceiver base;
	RowSink		sink;
} Receiver;

static void
check_columns(DestReceiver *self, int operation, TupleDesc actual)
{
	TupleDesc	wanted = ((Receiver *) self)->sink.desc;

	if (actual->natts != wanted->natts)
		elog(ERROR, "statement returns %d columns, not %d", actual->natts, wanted->natts);
	for (int i = 0; i < wanted->natts; i++)
		if (TupleDescAttr(actual, i)->atttypid != TupleDescAttr(wanted, i)->atttypid)
			elog(ERROR, "statement returns type %u in column %d, not %u",
				 TupleDescAttr(actual, i)->atttypid, i + 1, TupleDescAttr(wanted, i)->atttypid);
}

static bool
receive_row(TupleTableSlot *slot, DestReceiver *self)
{
	RowSink    *sink = &((Receiver *) self)->sink;

	activity_row(PHASE_QUERYING);
	slot_getallattrs(slot);
	sink->receive(sink->arg, slot->tts_values, slot->tts_isnull, 1);
	return true;
}

static void
do_nothing(DestReceiver *self)
{
}

Query *
statement_analyze(const char *sql, QueryEnvironment *stores)
{
	int			level = settings_enter_exact_sql();
	List	   *parsed = pg_parse_query(sql);
	Query	   *query;

	if (list_length(parsed) != 1 || !IsA(linitial_node(RawStmt, parsed)->stmt, SelectStmt))
		elog(ERROR, "a plan's statement must be one SELECT");
	query = parse_analyze_fixedparams(linitial(parsed), sql, NULL, 0, stores);
	if (query->commandType != CMD_SELECT || query->hasModifyingCTE)
		elog(ERROR, "a plan's statement must only read");
	AtEOXact_GUC(false, level);
	return query;
}

/* A session may have turned these off for its own queries. Refreshes need them to find the changed rows cheaply. */
static const char *const planner_methods[] = {
	"enable_seqscan", "enable_indexscan", "enable_indexonlyscan", "enable_bitmapscan", "enable_nestloop",
	"enable_hashjoin", "enable_mergejoin", "enable_hashagg", "enable_sort", "enable_material", "enable_partition_pruning"
};

/* A SELECT from a materialized view would read its rows, so the query is taken from the view's rule. */
static Query *
query_of_view(Oid relid)
{
	Relation	view = relation_open(relid, AccessShareLock);
	Query	   *query = copyObject(view_query(view));

	relation_close(view, NoLock);
	AcquireRewriteLocks(query, true, false);
	return query;
}

static PlannedStmt *
make_plan(const Statement *statement, QueryEnvironment *stores, int options)
{
	const char *sql = statement->sql;
	Query	   *query = linitial(QueryRewrite(OidIsValid(statement->view) ? query_of_view(statement->view) : statement_analyze(sql, stores)));

	lock_tables_of_query(query);
	user_code_prepare(query);
	if (statement->stores != NULL && !OidIsValid(statement->view))
		make_calls_stable(query);
	if (statement->frozen != NULL)
		frozen_restrict_query(query, statement->frozen);
	for (int i = 0; i < lengthof(planner_methods); i++)
		setting_force(planner_methods[i], "on");
	setting_force("random_page_cost", "1.1");
	if (statement->stores != NULL)
	{
		/* Past these limits the planner joins some tables whole, before it meets the changes. */
		setting_force("from_collapse_limit", "100");
		setting_force("join_collapse_limit", "100");
	}
	return plan_from_changes(query, sql, stores, options);
}

static bool
count_workers(PlanState *node, void *most)
{
	if (IsA(node, GatherState))
		*(int *) most = Max(*(int *) most, ((GatherState *) node)->nworkers_launched);
	if (IsA(node, GatherMergeState))
		*(int *) most = Max(*(int *) most, ((GatherMergeState *) node)->nworkers_launched);
	return planstate_tree_walker(node, count_workers, most);
}

static int
run_plan(PlannedStmt *plan, const char *sql, QueryEnvironment *stores, RowSink sink)
{
	Receiver	receiver = {{receive_row, check_columns, do_nothing, do_nothing, DestNone}, sink};
	QueryDesc  *query = CreateQueryDesc(plan, sql, GetActiveSnapshot(), InvalidSnapshot,
										&receiver.base, NULL, stores, 0);
	int			workers = 0;

	ExecutorStart(query, 0);
	compat_executor_run(query);
	if (plan->parallelModeNeeded)
		count_workers(query->planstate, &workers);
	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
	return workers;
}

static void
discard(Statement *statement, KeptPlan *kept)
{
	statement->plans = list_delete_ptr(statement->plans, kept);
	MemoryContextDelete(kept->memory);
}

static void
keep_plan(Statement *statement, KeptPlan made)
{
	MemoryContext caller;
	KeptPlan   *kept;

	if (list_length(statement->plans) == MAX_KEPT_PLANS)
		discard(statement, linitial(statement->plans));
	made.memory = AllocSetContextCreate(statement->memory, "pg_trickle query plan", ALLOCSET_SMALL_SIZES);
	caller = MemoryContextSwitchTo(made.memory);
	made.plan = copyObject(made.plan);
	made.sizes = list_copy(made.sizes);
	kept = memcpy(palloc(sizeof(made)), &made, sizeof(made));
	MemoryContextSwitchTo(statement->memory);
	statement->plans = lappend(statement->plans, kept);
	MemoryContextSwitchTo(caller);
}

static bool
similar_sizes(List *these, List *those)
{
	for (int i = 0; i < list_length(these); i++)
	{
		int64		a = (int64) list_nth_int(these, i) + SIZE_SLACK;
		int64		b = (int64) list_nth_int(those, i) + SIZE_SLACK;

		if (a > SIZE_TOLERANCE * b || b > SIZE_TOLERANCE * a)
			return false;
	}
	return true;
}

/* The plan's tables are locked. Taking those locks may bring the invalidation that makes it stale. */
static KeptPlan *
find_plan(Statement *statement, List *sizes)
{
	ListCell   *cell;

	foreach(cell, statement->plans)
	{
		KeptPlan   *kept = lfirst(cell);

		if (!similar_sizes(kept->sizes, sizes) || *statement->stale)
			continue;
		lock_tables_of_plan(kept->plan);
		return *statement->stale ? NULL : kept;
	}
	return NULL;
}

int
statement_run(Statement *statement, QueryEnvironment *stores, List *sizes, RowSink sink)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "pg_trickle statement", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	KeptPlan   *kept = find_plan(statement, sizes);
	KeptPlan	used = kept ? *kept : (KeptPlan) {.sizes = sizes};
	Stopwatch	watch = stopwatch_start();
	bool		worth_keeping;
	int			workers;

	if (kept == NULL)
	{
		used.plan = make_plan(statement, stores, sink.parallel ? CURSOR_OPT_PARALLEL_OK : 0);
		used.planning_ms = stopwatch_lap_ms(&watch);
	}
	workers = run_plan(used.plan, statement->sql, stores, sink);
	worth_keeping = stopwatch_lap_ms(&watch) < REPLAN_RATIO * used.planning_ms;

	if (kept != NULL && !worth_keeping)
		discard(statement, kept);
	if (kept == NULL && statement->memory != NULL && worth_keeping &&
		!used.plan->transientPlan && !used.plan->parallelModeNeeded)
		keep_plan(statement, used);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return workers;
}
