#include "postgres.h"

#include "access/xact.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "ext/catalog/catalog.h"
#include "ext/common/stopwatch.h"
#include "ext/execute/activity.h"
#include "ext/execute/apply.h"
#include "ext/execute/frozen_rows.h"
#include "ext/execute/load.h"
#include "ext/execute/run.h"
#include "ext/execute/terms.h"
#include "ext/execute/user_code.h"

#define TUPLE_OVERHEAD 48

/* A side table is analysed when a fill writes this many rows; autovacuum sees to the rest. */
#define ANALYZE_AFTER_ROWS 1000

void
push_snapshot_with_own_writes(Snapshot snapshot)
{
	CommandCounterIncrement();
	PushCopiedSnapshot(snapshot);
	UpdateActiveSnapshotCommandId();
}

/*
 * Half of the memory is shared by the stores. A quarter goes to a netting, and
 * an eighth to each sort or hash of a statement's processes.
 */
Run
begin_run(Execution *execution)
{
	Stream	   *stream = execution->stream;
	int64		batch_kb = (int64) execution->batch_size * (execution->row_width + TUPLE_OVERHEAD) / 1024;
	int			store_kb = execution->memory_kb / 2 / Max(list_length(stream->plan->stores), 2);
	bool		reparse = stream->plan->time_literals && settings_read_times_differently(stream->settings);
	Run			run = {execution, role_enter_owner(stream->owner, stream->settings),.reparse = reparse};

	run.work_kb = Max(execution->memory_kb / 4, MIN_MEMORY_KB);
	run.stores = stores_create(stream->plan, Max(Min(store_kb, batch_kb), MIN_MEMORY_KB));
	setting_force("work_mem", psprintf("%d", Max(run.work_kb / 2 / execution->concurrency, MIN_MEMORY_KB)));
	setting_force("max_parallel_workers_per_gather", psprintf("%d", execution->concurrency - 1));
	setting_force("gin_fuzzy_search_limit", "0");
	setting_force("jit", "off");
	if (execution->freezing.scope != FREEZING_OFF)
		run.frozen = frozen_rows_test(execution);
	return run;
}

static void
show_start(Run *run, bool full, List *steps)
{
	if (run->execution->show_phases)
		activity_begin(run->execution->stream->relid, full, list_length(steps));
}

static void
show_step(Run *run, int step, const char *label)
{
	if (run->execution->show_phases)
		activity_step(step, label ? label : "running the query");
}

void
end_run(Run *run)
{
	if (run->execution->show_phases)
		activity_end();
	stores_destroy(run->stores);
	role_leave(run->scope);
}

void
run_statements(Run *run, Step *step, MemoryContext keep, RowSink sink)
{
	List	   *statements = step_statements(step, run->stores, run->execution->stream->plan->replan ? NULL : keep);
	ListCell   *cell;

	user_code_enter(run->execution->stream, run->reparse);
	PG_TRY();
	{
		foreach(cell, statements)
		{
			int			workers;

			if (run->frozen != NULL)
				frozen_rows_before_statement(run, lfirst(cell));
			workers = stores_run(run->stores, lfirst(cell), sink);
			run->execution->workers = Max(run->execution->workers, workers);
		}
	}
	PG_FINALLY();
	{
		user_code_leave(run->execution->stream, run->reparse);
	}
	PG_END_TRY();
}

static TupleDesc
store_desc(Run *run, int store)
{
	return ((StoreSpec *) list_nth(run->execution->stream->plan->stores, store))->desc;
}

static Netting *
begin_store_netting(Run *run, int store)
{
	return netting_begin(store_desc(run, store), store_desc(run, store)->natts - 1, NULL, run->work_kb);
}

static void
run_net(Run *run, Step *step)
{
	Netting    *netting = begin_store_netting(run, step->store);

	store_read(run->stores, step->store, netting);
	store_replace(run->stores, step->store, netting);
}

static void
check_store_fits(TupleDesc store, TupleDesc table)
{
	bool		fits = store->natts == table->natts + 1;

	for (int i = 0; fits && i < table->natts; i++)
		fits = TupleDescAttr(store, i)->atttypid == TupleDescAttr(table, i)->atttypid;
	if (!fits)
		elog(ERROR, "plan applies a store to a table with other columns");
}

static void
analyze_side_table(const TableSpec *table)
{
	SPI_connect();
	SPI_execute(psprintf("ANALYZE (SKIP_LOCKED) %s", quote_qualified_identifier(STORE_SCHEMA, table->name)), false, 0);
	SPI_finish();
}

static void
net_changes(Run *run, Step *step, Netting *netting)
{
	TupleDesc	desc = store_desc(run, step->store);

	check_store_fits(desc, step->table->desc);
	if (step->sql == NIL)
		store_read(run->stores, step->store, netting);
	else
		run_statements(run, step, run->execution->stream->plan->memory, (RowSink) {desc, true, netting_add_weighted, netting});
}

/* The stream table's rows are hashed by their images, and only the image of a composite value depends on the catalog. */
static bool
starts_empty(const Execution *execution, const TableSpec *table, Writer *writer)
{
	if (execution->distrust_indexes && (table->name != NULL || writer_key_has_fields(writer)))
		return true;
	return writer_pages(writer) == 0 && execution->concurrency == 1;
}

/* An apply step writes weighted rows; a replace step, a statement's rows less the table's own. */
static void
run_write(Run *run, Step *step)
{
	TableSpec  *table = step->table;
	WriteCounts side = {0};
	Writer	   *writer = writer_open(table, run->execution->batch_size, table->name ? &side : &run->execution->written);

	if (table->name == NULL && run->frozen != NULL)
		frozen_rows_write(run, step, writer);
	else if (step->op == STEP_REPLACE && starts_empty(run->execution, table, writer))
	{
		/* These are for building the indexes afterwards. */
		setting_force("maintenance_work_mem", psprintf("%d", Max(run->work_kb, 1024)));
		setting_force("max_parallel_maintenance_workers", "0");
		writer_delete_all(writer);
		writer_begin_load(writer);
		run_statements(run, step, NULL, (RowSink) {table->desc, false, writer_insert, writer});
	}
	else
	{
		Netting    *netting = netting_begin(table->desc, table->desc->natts, writer_key(writer), run->work_kb);

		if (step->op == STEP_APPLY)
			net_changes(run, step, netting);
		else
		{
			run_statements(run, step, NULL, (RowSink) {table->desc, true, netting_add, netting});
			activity_phase(PHASE_READING_TABLE);
			writer_scan(writer, netting_add, netting);
		}
		activity_phase(PHASE_WRITING);
		apply_netting(writer, netting, table->desc, Max(run->work_kb / 4, MIN_MEMORY_KB));
		netting_end(netting);
	}
	writer_close(writer);
	if (step->op == STEP_REPLACE && side.rows >= ANALYZE_AFTER_ROWS)
		analyze_side_table(table);
}

static bool
has_work(Run *run, const Step *step)
{
	ListCell   *cell;

	if (step->sql == NIL && step->store >= 0 && store_rows(run->stores, step->store) == 0)
		return false;
	foreach(cell, step->when)
		if (store_rows(run->stores, lfirst_int(cell)) > 0)
			return true;
	return step->when == NIL;
}

static void run_steps(Run *run, List *steps, int within);

/* Like the query, a loop over a recursion that has no end runs until it is cancelled. */
static void
run_loop(Run *run, Step *step, int number)
{
	MemoryContext round = AllocSetContextCreate(CurrentMemoryContext, "pg_trickle loop", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(round);

	while (has_work(run, step))
	{
		CHECK_FOR_INTERRUPTS();
		run_steps(run, step->steps, number);
		MemoryContextReset(round);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(round);
}

static void
run_clear(Run *run, Step *step)
{
	ListCell   *cell;

	foreach(cell, step->stores)
		store_clear(run->stores, lfirst_int(cell));
}

/* The steps of a loop are shown under its number, which is given as within. That is 0 for the others. */
static void
run_steps(Run *run, List *steps, int within)
{
	Execution  *execution = run->execution;
	ListCell   *cell;

	foreach(cell, steps)
	{
		Step	   *step = lfirst(cell);
		int			number = within > 0 ? within : foreach_current_index(cell) + 1;
		Stopwatch	watch = stopwatch_start();
		double		ms;

		if (!has_work(run, step))
			continue;
		show_step(run, number, step->label);
		push_snapshot_with_own_writes(execution->snapshot);
		if (step->op == STEP_SELECT)
			run_statements(run, step, execution->stream->plan->memory, store_sink(run->stores, step->store));
		else if (step->op == STEP_NET)
			run_net(run, step);
		else if (step->op == STEP_LOOP)
			run_loop(run, step, number);
		else if (step->op == STEP_CLEAR)
			run_clear(run, step);
		else
			run_write(run, step);
		PopActiveSnapshot();

		ms = stopwatch_lap_ms(&watch);
		if (ms > execution->dominant_ms)
		{
			execution->dominant = step->label;
			execution->dominant_ms = ms;
		}
	}
}

void
execute_delta(Execution *execution, const Pending *pending, const Frontier *frontier)
{
	RefreshPlan *plan = execution->stream->plan;
	Run			run = begin_run(execution);

	show_start(&run, false, plan->delta);
	show_step(&run, 0, "reading changes");
	push_snapshot_with_own_writes(execution->snapshot);
	load_changes(&run, pending, frontier);
	PopActiveSnapshot();
	run_steps(&run, plan->frozen.purge, 0);
	execution->freezing.read_source = false;
	run_steps(&run, plan->delta, 0);
	end_run(&run);
}

void
execute_fill(Execution *execution)
{
	Run			run = begin_run(execution);

	show_start(&run, true, execution->stream->plan->fill);
	run_steps(&run, execution->stream->plan->fill, 0);
	end_run(&run);
}

Step *
query_step(const Stream *stream)
{
	Step	   *step = palloc(sizeof(Step));
	Fragment   *sql = palloc0(sizeof(Fragment));
	Step	   *last = stream->plan->fill ? llast(stream->plan->fill) : NULL;

	sql->text = psprintf("the query of %s", quote_identifier(get_rel_name(stream->relid)));
	*step = (Step) {.op = STEP_REPLACE,.label = last ? last->label : NULL,.sql = list_make1(sql),.view = stream->view,
		.table = stream->plan->result};
	return step;
}

void
execute_query(Execution *execution)
{
	Run			run = begin_run(execution);
	List	   *steps = list_make1(query_step(execution->stream));

	show_start(&run, true, steps);
	run_steps(&run, steps, 0);
	end_run(&run);
}
