#include "postgres.h"

#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "ext/execute/apply.h"
#include "ext/execute/frozen_rows.h"

/* When a row froze, as against the span of the changes. */
typedef enum WhenFrozen
{
	NOT_YET, MEANWHILE, BEFORE
} WhenFrozen;

typedef struct Filter
{
	Run		   *run;
	Freezing   *freezing;
	const FrozenSpec *spec;
	Writer	   *writer;
	Netting    *netting;
	int			weight_column;	/* or -1, if the rows have none */
	bool		judged;			/* every change behind the rows was judged as of its commit */
	bool		unfrozen_goes;
	bool		frozen_goes;
} Filter;

FrozenTest *
frozen_rows_test(Execution *execution)
{
	Stream	   *stream = execution->stream;
	TupleDesc	columns = stream->plan->result->desc;

	return frozen_test_create(frozen_analyze(frozen_where(stream->settings), columns), columns, execution->freezing.from, execution->freezing.to);
}

/* The statements of a plan read the clock only where they read the source that decides which rows are frozen. */
void
frozen_rows_before_statement(Run *run, Statement *statement)
{
	Freezing   *freezing = &run->execution->freezing;
	const FrozenSpec *spec = &run->execution->stream->plan->frozen;

	frozen_set_clock(freezing->from);
	freezing->read_source |= strstr(statement->sql, "frozen_clock(") != NULL;
	if (OidIsValid(statement->view) && spec->bound != NULL && freezing->scope == FREEZING_ON)
		statement->frozen = spec;
}

bool
frozen_rows_has(const Run *run, const Datum *values, const bool *nulls)
{
	return run->frozen != NULL && frozen_at(run->frozen, values, nulls, run->execution->freezing.to);
}

static WhenFrozen
when_frozen(const Filter *filter, const Datum *values, const bool *nulls)
{
	const Freezing *freezing = filter->freezing;

	if (!frozen_rows_has(filter->run, values, nulls))
		return NOT_YET;
	return freezing->from == freezing->to || frozen_at(filter->run->frozen, values, nulls, freezing->from) ? BEFORE : MEANWHILE;
}

/* A frozen row that comes is of interest only if it may be what an update has made of a row that was not frozen. */
static void
add_row(void *arg, Datum *values, bool *nulls, int64 weight)
{
	Filter	   *filter = arg;
	WhenFrozen	when = when_frozen(filter, values, nulls);

	if (filter->weight_column >= 0)
		weight *= DatumGetInt64(values[filter->weight_column]);
	filter->freezing->in_doubt |= when == MEANWHILE && filter->freezing->lost_changes;
	filter->unfrozen_goes |= weight < 0 && when == NOT_YET;
	filter->frozen_goes |= weight < 0 && when != NOT_YET;
	if (when != BEFORE || (!filter->spec->grouped && filter->freezing->has_updates && (weight > 0 || filter->weight_column >= 0)))
		netting_add(filter->netting, values, nulls, weight);
}

static bool
has_frozen_row_with_key(Filter *filter, const NetRow *row)
{
	NetRow		present;

	if (!writer_has_key(filter->writer))
		return false;
	writer_seek(filter->writer, row);
	while (writer_next(filter->writer, &present))
		if (frozen_rows_has(filter->run, present.values, present.nulls))
			return true;
	return false;
}

/* A FULL refresh nets no frozen row of the table against the query's rows, so a row that comes may be there already. */
static bool
is_already_present(Filter *filter, const NetRow *row)
{
	NetRow		present;

	if (filter->weight_column >= 0)
		return false;
	writer_seek(filter->writer, row);
	while (writer_next(filter->writer, &present))
		if (same_row(filter->run->execution->stream->plan->result->desc, &present, row))
			return true;
	return false;
}

/* Without a key, nothing but their coming together ties a row's last version to the one before. */
static bool
may_have_frozen_by_update(const Filter *filter)
{
	if (writer_has_key(filter->writer))
		return filter->freezing->may_hide_inserts;
	return filter->weight_column >= 0 && filter->unfrozen_goes && !filter->frozen_goes;
}

/* Of the rows with one key, call off those that must not be written. */
static void
filter_key(void *arg, NetRow *going, int going_count, NetRow *coming, int coming_count)
{
	Filter	   *filter = arg;
	int64		replaced = 0;
	bool		frozen_goes = false;
	bool		doubt = false;

	for (NetRow *row = going; row < going + going_count; row++)
	{
		WhenFrozen	when = when_frozen(filter, row->values, row->nulls);

		if (when == NOT_YET || (when == MEANWHILE && filter->judged))
		{
			replaced += row->weight;
			continue;
		}
		row->weight = 0;
		frozen_goes = true;
		doubt |= when == MEANWHILE;
	}
	for (NetRow *row = coming; row < coming + coming_count; row++)
	{
		WhenFrozen	when = when_frozen(filter, row->values, row->nulls);

		if (when == NOT_YET || (filter->judged && (when == MEANWHILE || filter->spec->row_wise)))
			continue;
		if (replaced > 0 && !filter->spec->grouped && writer_has_key(filter->writer))
			replaced -= row->weight = is_already_present(filter, row) ? 0 : Min(row->weight, replaced);
		else if (frozen_goes || (when == BEFORE && !may_have_frozen_by_update(filter)) || has_frozen_row_with_key(filter, row))
			row->weight = 0;
		else
			doubt = true;
	}
	filter->freezing->in_doubt |= doubt;
}

static void
insert_if_frozen(void *arg, Datum *values, bool *nulls, int64 copies)
{
	Filter	   *filter = arg;

	if (frozen_rows_has(filter->run, values, nulls))
		writer_insert(filter->writer, values, nulls, copies);
}

/* DDL can change the hash of a composite key, so the rows that later refreshes will look up are written again. */
static void
add_present_rows(Filter *filter)
{
	bool		rewrite = filter->run->execution->distrust_indexes && writer_key_has_fields(filter->writer);
	NetRow		row;

	writer_seek_all(filter->writer);
	while (writer_next(filter->writer, &row))
		if (rewrite && !frozen_rows_has(filter->run, row.values, row.nulls))
			writer_delete(filter->writer);
		else
			add_row(filter, row.values, row.nulls, -1);
}

void
frozen_rows_write(Run *run, Step *step, Writer *writer)
{
	Freezing   *freezing = &run->execution->freezing;
	RefreshPlan *plan = run->execution->stream->plan;
	TupleDesc	columns = step->table->desc;
	Filter		filter = {run, freezing, &plan->frozen, writer,.weight_column = step->op == STEP_APPLY ? columns->natts : -1};

	if (freezing->scope == FREEZING_FILL_FROZEN)
	{
		run_statements(run, step, NULL, (RowSink) {columns, false, insert_if_frozen, &filter});
		return;
	}
	filter.netting = netting_begin(columns, columns->natts, writer_key(writer), run->work_kb);
	if (step->op == STEP_APPLY)
	{
		run_statements(run, step, plan->memory, (RowSink) {((StoreSpec *) list_nth(plan->stores, step->store))->desc, true, add_row, &filter});
		filter.judged = plan->frozen.store != NULL && !freezing->unjudged && !(freezing->left_out && freezing->read_source);
	}
	else
	{
		run_statements(run, step, NULL, (RowSink) {columns, true, add_row, &filter});
		add_present_rows(&filter);
	}
	apply_with_callback(writer, filter.netting, columns, Max(run->work_kb / 4, MIN_MEMORY_KB), filter_key, &filter);
	netting_end(filter.netting);
}

/* Time can only freeze a row, so the moment when it did is found by bisection. */
static TimestampTz
time_of_freezing(FrozenTest *test, const NetRow *row, TimestampTz after, TimestampTz by)
{
	while (by - after > 1)
	{
		TimestampTz middle = after + (by - after) / 2;

		*(frozen_at(test, row->values, row->nulls, middle) ? &by : &after) = middle;
	}
	return by;
}

bool
frozen_rows_all_frozen_by(Execution *execution, TimestampTz now, TimestampTz *at)
{
	Run			run = begin_run(execution);
	bool		has_rows = false;
	Writer	   *writer;
	NetRow		row;

	push_snapshot_with_own_writes(execution->snapshot);
	writer = writer_open(execution->stream->plan->result, execution->batch_size, &execution->written);
	*at = SetEpochTimestamp();
	writer_seek_all(writer);
	while (*at < now && writer_next(writer, &row))
	{
		has_rows = true;
		if (!frozen_at(run.frozen, row.values, row.nulls, *at))
			*at = time_of_freezing(run.frozen, &row, *at, now);
	}
	writer_close(writer);
	PopActiveSnapshot();
	end_run(&run);
	return has_rows;
}
