#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "ext/capture/capture.h"
#include "ext/catalog/catalog.h"
#include "ext/catalog/progress.h"
#include "ext/common/json.h"
#include "ext/partition/consumer.h"

/* The position of plan.meaning, which is NULL until capture is set up. */
#define PLAN_SEMANTICS_DIGEST (PLAN_FUNCTIONS + 3)

static bool
read_plan(Consumer *consumer)
{
	CatalogScan row;
	bool		captured;
	ListCell   *cell;

	catalog_begin(&row, "plan", "plan_pkey", consumer->relid, NULL, AccessShareLock);
	captured = catalog_next(&row) && !row.nulls[PLAN_SEMANTICS_DIGEST];
	if (captured)
	{
		consumer->takes_changes &= DatumGetBool(row.values[PLAN_INCREMENTAL]);
		consumer->named = json_objects(&DatumGetJsonbPCopy(row.values[PLAN_PLAN])->root, "sources");
	}
	catalog_end(&row);
	foreach(cell, consumer->named)
	{
		JsonbContainer *source = lfirst(cell);
		NamedTable *named = lfirst(cell) = palloc(sizeof(NamedTable));

		*named = (NamedTable) {json_int(source, "relation"), json_bool(source, "inherit"), json_text(source, "store"),
			json_texts(source, "columns"), json_text(source, "where"), json_text(source, "frozen_if"),
			json_bool(source, "lookup") || json_bool(source, "table_oid")};
	}
	return captured;
}

Consumer *
consumer_read(Oid relid)
{
	Consumer   *consumer = palloc0(sizeof(Consumer));
	Progress	progress;
	CatalogScan row;

	if (!progress_read(relid, NULL, &progress))
		return NULL;
	*consumer = (Consumer) {relid,.frontier = progress.frontier,.inputs = inputs_read(relid)};
	catalog_begin(&row, "stream", "stream_pkey", relid, NULL, AccessShareLock);
	if (catalog_next(&row))
	{
		consumer->settings = DatumGetJsonbPCopy(row.values[STREAM_SETTINGS]);
		consumer->takes_changes = progress.frontier.snapshot != NULL && progress.side_tables_valid &&
			strcmp(catalog_text(&row, STREAM_REFRESH_MODE), "FULL") != 0;
	}
	catalog_end(&row);
	return consumer->settings != NULL && read_plan(consumer) ? consumer : NULL;
}

NamedTable *
consumer_named_table(const Consumer *consumer, const Input *input)
{
	ListCell   *cell;

	foreach(cell, consumer->named)
		if (strcmp(((NamedTable *) lfirst(cell))->store, input->store) == 0)
			return lfirst(cell);
	return NULL;
}

static Input *
input_for(const NamedTable *named, Oid table)
{
	Input	   *input = palloc(sizeof(Input));

	*input = (Input) {table, named->store, palloc(list_length(named->columns) * sizeof(int16)), list_length(named->columns)};
	for (int i = 0; i < input->count; i++)
		input->attnums[i] = get_attnum(table, list_nth(named->columns, i));
	return input;
}

List *
consumer_wanted_inputs(const Consumer *consumer)
{
	List	   *wanted = NIL;
	ListCell   *cell;
	ListCell   *table;

	foreach(cell, consumer->named)
	{
		NamedTable *named = lfirst(cell);
		List	   *tables = named->inherit ? find_all_inheritors(named->relation, NoLock, NULL) : list_make1_oid(named->relation);

		foreach(table, tables)
			if (get_rel_relkind(lfirst_oid(table)) == RELKIND_RELATION || get_rel_relkind(lfirst_oid(table)) == RELKIND_MATVIEW)
				wanted = lappend(wanted, input_for(named, lfirst_oid(table)));
	}
	return wanted;
}

void
consumer_add_input(Consumer *consumer, Input *input)
{
	Datum		values[] = {ObjectIdGetDatum(consumer->relid), ObjectIdGetDatum(input->source), CStringGetTextDatum(input->store), input_attnums(input)};
	bool		nulls[lengthof(values)] = {0};

	catalog_insert("input", values, nulls);
	consumer->inputs = lappend(consumer->inputs, input);
	CommandCounterIncrement();
}

/* Another transaction may be deleting the row too, since dropping a stream table locks none of its sources. */
void
consumer_remove_input(Consumer *consumer, Input *input)
{
	CatalogScan row;
	TM_FailureData failure;

	catalog_begin(&row, "input", "input_source", input->source, NULL, RowExclusiveLock);
	while (catalog_next(&row))
		if (DatumGetObjectId(row.values[INPUT_RELID]) == consumer->relid && strcmp(catalog_text(&row, INPUT_STORE), input->store) == 0)
			(void) table_tuple_delete(row.table, &row.tuple->t_self, GetCurrentCommandId(true), SnapshotAny, InvalidSnapshot, true, &failure, false);
	catalog_end(&row);
	consumer->inputs = list_delete_ptr(consumer->inputs, input);
	notify_writers(input->source);
	CommandCounterIncrement();
}
