/*
 * The first comparison is byte for byte, and usually finds nothing. But a query
 * can have several right results. So if rows differ, the Go package verifier
 * writes a statement that returns only those that are wrong, and probes that say
 * whether it could miss a right result. This file runs them, as the owner.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"

#include "ext/catalog/catalog.h"
#include "ext/catalog/privileged.h"
#include "ext/common/json.h"
#include "ext/common/subtransaction.h"
#include "ext/execute/compare.h"
#include "ext/execute/frozen_rows.h"

/* Rows that a statement can read by name. They spill to a temporary file. */
typedef EphemeralNamedRelation Rows;

typedef struct Comparer
{
	Run			run;
	TableSpec  *table;
	Rows		differing;		/* with a weight, which is positive if the row is missing */
	Rows		stored;			/* the stream table's, whatever row policies it has */
	Rows		attempt;		/* what the running statement has found, in the form of differing */
	Rows		wrong;			/* the fewest rows that a statement has found */
	bool		judged;			/* a statement has run to its end */
	char	   *doubt;
} Comparer;

/* The columns are named c1, c2 and so on. */
static Rows
rows_create(const Comparer *comparer, char *name, bool weighted)
{
	TupleDesc	columns = comparer->table->desc;
	TupleDesc	desc = CreateTemplateTupleDesc(columns->natts + weighted);
	Rows		rows = palloc0(sizeof(*rows));

	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		TupleDescInitEntry(desc, i + 1, psprintf("c%d", i + 1), column->atttypid, column->atttypmod, 0);
		TupleDescInitEntryCollation(desc, i + 1, column->attcollation);
	}
	if (weighted)
		TupleDescInitEntry(desc, desc->natts, "weight", INT8OID, -1, 0);
	rows->md = (EphemeralNamedRelationMetadataData) {.name = name,.tupdesc = desc,.enrtype = ENR_NAMED_TUPLESTORE};
	rows->reldata = tuplestore_begin_heap(false, false, comparer->run.work_kb);
	return rows;
}

static void
rows_add(void *arg, Datum *values, bool *nulls, int64 weight)
{
	Rows		rows = arg;

	tuplestore_putvalues(rows->reldata, rows->md.tupdesc, values, nulls);
	rows->md.enrtuples++;
}

/* Frozen rows are not compared. */
typedef struct Unfrozen
{
	Run		   *run;
	void		(*receive) (void *arg, Datum *values, bool *nulls, int64 weight);
	void	   *arg;
} Unfrozen;

static void
pass_if_unfrozen(void *arg, Datum *values, bool *nulls, int64 weight)
{
	Unfrozen   *unfrozen = arg;

	if (!frozen_rows_has(unfrozen->run, values, nulls))
		unfrozen->receive(unfrozen->arg, values, nulls, weight);
}

static void
run_sql(char *sql, Rows input, RowSink sink)
{
	QueryEnvironment *scope = create_queryEnv();

	register_ENR(scope, input);
	statement_run(&(Statement) {.sql = sql}, scope, NIL, sink);
}

static void
scan_table(Comparer *comparer, void (*receive) (void *, Datum *, bool *, int64), void *arg)
{
	Execution  *execution = comparer->run.execution;
	Writer	   *writer = writer_open(comparer->table, execution->batch_size, &execution->written);

	writer_scan(writer, receive, arg);
	writer_close(writer);
}

static void
compare_exactly(Comparer *comparer)
{
	TupleDesc	desc = comparer->table->desc;
	Netting    *netting = netting_begin(desc, desc->natts, NULL, comparer->run.work_kb);
	Datum	   *values = palloc((desc->natts + 1) * sizeof(Datum));
	bool	   *nulls = palloc0((desc->natts + 1) * sizeof(bool));
	Unfrozen	unfrozen = {&comparer->run, netting_add, netting};
	NetRow		row;

	run_statements(&comparer->run, query_step(comparer->run.execution->stream), NULL, (RowSink) {desc, true, pass_if_unfrozen, &unfrozen});
	scan_table(comparer, pass_if_unfrozen, &unfrozen);
	while (netting_next(netting, &row))
	{
		memcpy(values, row.values, desc->natts * sizeof(Datum));
		memcpy(nulls, row.nulls, desc->natts * sizeof(bool));
		values[desc->natts] = Int64GetDatum(row.weight);
		rows_add(comparer->differing, values, nulls, 1);
	}
	netting_end(netting);
}

static void
note_row(void *found, Datum *values, bool *nulls, int64 weight)
{
	*(bool *) found = true;
}

/* Run a verifier.Comparison's statement, and say whether it found fewer rows than those before it. */
static bool
find_wrong_rows(Comparer *comparer, char *statement)
{
	Rows		found = comparer->attempt;

	if (!comparer->judged)
		scan_table(comparer, rows_add, comparer->stored);
	tuplestore_clear(found->reldata);
	found->md.enrtuples = 0;
	run_sql(statement, comparer->stored, (RowSink) {found->md.tupdesc, true, pass_if_unfrozen, &(Unfrozen) {&comparer->run, rows_add, found}});
	if (comparer->judged && found->md.enrtuples >= comparer->wrong->md.enrtuples)
		return false;
	comparer->attempt = comparer->wrong;
	comparer->wrong = found;
	comparer->judged = true;
	return true;
}

static void
judge(void *arg)
{
	Comparer   *comparer = arg;
	CallResult	answer = system_select("SELECT " INTERNAL_SCHEMA ".comparison_for($1)", comparer->run.execution->stream->relid, 0, 0);
	List	   *comparisons = json_objects(&DatumGetJsonbP(answer.values[0])->root, "comparisons");
	List	   *doubts = NIL;
	ListCell   *cell;

	/* The planner cannot estimate the statements' joins, and would take nested loops that are quadratic. */
	setting_force("enable_nestloop", "off");
	foreach(cell, comparisons)
	{
		char	   *statement = json_text(lfirst(cell), "statement");

		if (statement == NULL || find_wrong_rows(comparer, statement))
			doubts = json_objects(lfirst(cell), "doubts");
		if (comparer->judged && comparer->wrong->md.enrtuples == 0)
			return;
	}
	foreach(cell, doubts)
	{
		char	   *probe = json_text(lfirst(cell), "probe");
		bool		applies = probe == NULL;

		/* It is set first, since it also stands if its probe fails. */
		comparer->doubt = json_text(lfirst(cell), "reason");
		if (probe != NULL)
			run_sql(probe, comparer->stored, (RowSink) {CreateTemplateTupleDesc(0), true, note_row, &applies});
		if (applies)
			return;
		comparer->doubt = NULL;
	}
}

/*
 * The statements read rows that the query does not, such as those past its LIMIT,
 * so they can fail where it succeeds. The exact differences then stand, in doubt.
 */
static void
try_to_judge(Comparer *comparer)
{
	ErrorData  *error = in_subtransaction(judge, comparer);

	if (error == NULL)
		return;
	if (ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_OPERATOR_INTERVENTION ||
		ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_TRANSACTION_ROLLBACK)
		ReThrowError(error);
	if (comparer->doubt == NULL)
		comparer->doubt = psprintf("the check for ties and float sums failed: %s", error->message);
}

static void
count_row(void *arg, Datum *values, bool *nulls, int64 copies)
{
	Comparison *found = arg;
	int64		weight = DatumGetInt64(values[0]);

	*(weight > 0 ? &found->missing : &found->extra) += llabs(weight);
}

/* The order puts a row next to its other version, and keeps a limit from cutting off one side. */
static char *
listing_sql(TupleDesc desc, const char *rows, int max_rows)
{
	StringInfoData columns;

	initStringInfo(&columns);
	for (int i = 0; i < desc->natts; i++)
		appendStringInfo(&columns, "%sc%d AS %s", i > 0 ? ", " : "", i + 1, quote_identifier(NameStr(TupleDescAttr(desc, i)->attname)));
	return psprintf("SELECT CASE WHEN d.weight > 0 THEN 'missing' ELSE 'extra' END, to_jsonb(r.*) "
					"FROM %s d, generate_series(1, least(abs(d.weight), %d)), LATERAL (SELECT %s) r ORDER BY 2, 1 DESC LIMIT %d",
					rows, max_rows, columns.data, max_rows);
}

Comparison
execute_list_differences(Execution *execution, int max_rows, RowSink sink)
{
	Comparer   *comparer = palloc0(sizeof(Comparer));
	TupleDesc	weight = CreateTemplateTupleDesc(1);
	Comparison	found = {0};
	Rows		counted;

	comparer->run = begin_run(execution);
	comparer->table = execution->stream->plan->result;
	comparer->differing = rows_create(comparer, "differing", true);
	comparer->stored = rows_create(comparer, "stored", false);
	comparer->attempt = rows_create(comparer, "wrong", true);
	comparer->wrong = rows_create(comparer, "wrong", true);
	push_snapshot_with_own_writes(execution->snapshot);

	compare_exactly(comparer);
	if (comparer->differing->md.enrtuples > 0 && catalog_version() >= 2)
		try_to_judge(comparer);
	found.doubt = comparer->doubt;

	counted = comparer->judged ? comparer->wrong : comparer->differing;
	TupleDescInitEntry(weight, 1, "weight", INT8OID, -1, 0);
	if (counted->md.enrtuples > 0)
		run_sql(psprintf("SELECT weight FROM %s", counted->md.name), counted, (RowSink) {weight, false, count_row, &found});
	if (max_rows > 0)
		run_sql(listing_sql(comparer->table->desc, counted->md.name, max_rows), counted, sink);

	PopActiveSnapshot();
	tuplestore_end(comparer->differing->reldata);
	tuplestore_end(comparer->stored->reldata);
	tuplestore_end(comparer->attempt->reldata);
	tuplestore_end(comparer->wrong->reldata);
	end_run(&comparer->run);
	return found;
}

Comparison
execute_compare(Execution *execution)
{
	return execute_list_differences(execution, 0, (RowSink) {0});
}
