#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "utils/tuplestore.h"

#include "ext/execute/stores.h"

struct Stores
{
	const RefreshPlan *plan;
	QueryEnvironment *scope;
	MemoryContext memory;
	int			memory_kb;
	int			count;
	EphemeralNamedRelationData *relations;
};

Stores *
stores_create(const RefreshPlan *plan, int memory_kb)
{
	Stores	   *stores = palloc(sizeof(Stores));

	stores->plan = plan;
	stores->scope = create_queryEnv();
	stores->memory = CurrentMemoryContext;
	stores->memory_kb = memory_kb;
	stores->count = list_length(plan->stores);
	stores->relations = palloc0(stores->count * sizeof(EphemeralNamedRelationData));
	for (int i = 0; i < stores->count; i++)
	{
		StoreSpec  *spec = list_nth(plan->stores, i);
		EphemeralNamedRelation relation = &stores->relations[i];

		relation->md.name = spec->name;
		relation->md.tupdesc = spec->desc;
		relation->md.enrtype = ENR_NAMED_TUPLESTORE;
		relation->reldata = tuplestore_begin_heap(false, false, memory_kb);
		register_ENR(stores->scope, relation);
	}
	return stores;
}

void
stores_destroy(Stores *stores)
{
	for (int i = 0; i < stores->count; i++)
		tuplestore_end(stores->relations[i].reldata);
}

int64
store_rows(const Stores *stores, int store)
{
	return tuplestore_tuple_count(stores->relations[store].reldata);
}

/*
 * Each scan of a tuplestore adds a read pointer to it, which tuplestore_clear
 * keeps. A loop would gather them without bound, so the tuplestore is replaced.
 */
void
store_clear(Stores *stores, int store)
{
	MemoryContext caller = MemoryContextSwitchTo(stores->memory);

	tuplestore_end(stores->relations[store].reldata);
	stores->relations[store].reldata = tuplestore_begin_heap(false, false, stores->memory_kb);
	MemoryContextSwitchTo(caller);
}

static void
append_row(void *arg, Datum *values, bool *nulls, int64 weight)
{
	EphemeralNamedRelation relation = arg;

	tuplestore_putvalues(relation->reldata, relation->md.tupdesc, values, nulls);
}

RowSink
store_sink(Stores *stores, int store)
{
	return (RowSink) {stores->relations[store].md.tupdesc, true, append_row, &stores->relations[store]};
}

void
store_read(Stores *stores, int store, Netting *netting)
{
	Tuplestorestate *rows = stores->relations[store].reldata;
	TupleDesc	desc = stores->relations[store].md.tupdesc;
	TupleTableSlot *slot = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);

	if (desc->natts == 0 || TupleDescAttr(desc, desc->natts - 1)->atttypid != INT8OID)
		elog(ERROR, "store \"%s\" has no weight", stores->relations[store].md.name);
	tuplestore_select_read_pointer(rows, 0);
	tuplestore_rescan(rows);
	while (tuplestore_gettupleslot(rows, true, false, slot))
	{
		slot_getallattrs(slot);
		netting_add_weighted(netting, slot->tts_values, slot->tts_isnull, 1);
	}
	ExecDropSingleTupleTableSlot(slot);
}

void
store_replace(Stores *stores, int store, Netting *netting)
{
	EphemeralNamedRelation relation = &stores->relations[store];
	int			weight = relation->md.tupdesc->natts - 1;
	Datum	   *values = palloc((weight + 1) * sizeof(Datum));
	bool	   *nulls = palloc0((weight + 1) * sizeof(bool));
	NetRow		row;

	store_clear(stores, store);
	while (netting_next(netting, &row))
	{
		memcpy(values, row.values, weight * sizeof(Datum));
		memcpy(nulls, row.nulls, weight * sizeof(bool));
		values[weight] = Int64GetDatum(row.weight);
		append_row(relation, values, nulls, row.weight);
	}
	netting_end(netting);
}

/* The name delta_1 also occurs in delta_12. */
static bool
mentions(const char *sql, const char *name)
{
	for (const char *at = sql; (at = strstr(at, name)) != NULL;)
		if (!isdigit((unsigned char) *(at += strlen(name))))
			return true;
	return false;
}

int
stores_run(Stores *stores, Statement *statement, RowSink sink)
{
	List	   *sizes = NIL;
	int			i = -1;

	if (statement->stores == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(statement->memory ? statement->memory : CurrentMemoryContext);

		for (int store = 0; store < stores->count; store++)
			if (mentions(statement->sql, stores->relations[store].md.name))
				statement->stores = bms_add_member(statement->stores, store);
		MemoryContextSwitchTo(caller);
	}
	while ((i = bms_next_member(statement->stores, i)) >= 0)
	{
		stores->relations[i].md.enrtuples = store_rows(stores, i);
		sizes = lappend_int(sizes, Min(store_rows(stores, i), PG_INT32_MAX));
	}
	statement->stale = &stores->plan->stale;
	return statement_run(statement, stores->scope, sizes, sink);
}
