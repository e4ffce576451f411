/*
 * The planner knows how many rows a store has, and nothing about their values. It then
 * tends to expect one row from a join of changes, and to put that join outside a nested
 * loop that reads another store whole. The cost of such a plan is the square of the change.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "commands/vacuum.h"
#include "executor/tuptable.h"
#include "optimizer/paths.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/rel.h"
#include "utils/selfuncs.h"
#include "utils/syscache.h"
#include "utils/tuplestore.h"

#include "ext/common/compat.h"
#include "ext/execute/estimates.h"

#define SAMPLE_ROWS 300
#define SAMPLE_BYTES (64 * 1024)
#define STATISTICS_TARGET 10

/*
 * The planner multiplies the selectivities of a join's conditions, which is far too low
 * when the columns are correlated. So a join of changes on several conditions is expected to
 * return a few rows at least. If it returns none, the plan has wasted a few index lookups.
 */
#define LEAST_JOINED_ROWS 4

typedef struct ColumnStatistics
{
	EphemeralNamedRelation store;
	AttrNumber	attnum;
	HeapTuple	tuple;			/* as in pg_statistic */
} ColumnStatistics;

typedef struct Estimates
{
	QueryEnvironment *stores;
	MemoryContext memory;
	List	   *columns;
} Estimates;

/* NULL unless one of our statements is being planned. */
static Estimates *current;

static get_relation_stats_hook_type next_relation_stats;
static set_join_pathlist_hook_type next_join_pathlist;

static Datum
sampled_value(VacAttrStats *stats, int row, bool *isnull)
{
	*isnull = stats->exprnulls[row];
	return stats->exprvals[row];
}

/* Returns how many of the store's first rows it took. */
static int
take_sample(VacAttrStats *stats, EphemeralNamedRelation store, AttrNumber attnum)
{
	TupleTableSlot *slot = MakeSingleTupleTableSlot(store->md.tupdesc, &TTSOpsMinimalTuple);
	int			rows = 0;

	stats->exprvals = palloc(SAMPLE_ROWS * sizeof(Datum));
	stats->exprnulls = palloc(SAMPLE_ROWS * sizeof(bool));
	tuplestore_select_read_pointer(store->reldata, 0);
	tuplestore_rescan(store->reldata);
	for (Size bytes = 0; rows < SAMPLE_ROWS && bytes < SAMPLE_BYTES && tuplestore_gettupleslot(store->reldata, true, false, slot); rows++)
	{
		Datum		value = slot_getattr(slot, attnum, &stats->exprnulls[rows]);

		if (stats->exprnulls[rows])
			continue;
		stats->exprvals[rows] = datumCopy(value, stats->attrtype->typbyval, stats->attrtype->typlen);
		bytes += datumGetSize(value, stats->attrtype->typbyval, stats->attrtype->typlen);
	}
	ExecDropSingleTupleTableSlot(slot);
	return rows;
}

static HeapTuple
as_catalog_tuple(const VacAttrStats *stats)
{
	Relation	catalog = table_open(StatisticRelationId, AccessShareLock);
	Form_pg_type type = stats->attrtype;
	Datum		values[Natts_pg_statistic] = {
		[Anum_pg_statistic_stanullfrac - 1] = Float4GetDatum(stats->stanullfrac),
		[Anum_pg_statistic_stadistinct - 1] = Float4GetDatum(stats->stadistinct)
	};
	bool		nulls[Natts_pg_statistic] = {0};
	HeapTuple	tuple;

	for (int k = 0; k < STATISTIC_NUM_SLOTS; k++)
	{
		Datum		numbers[STATISTICS_TARGET];

		for (int i = 0; i < stats->numnumbers[k]; i++)
			numbers[i] = Float4GetDatum(stats->stanumbers[k][i]);
		values[Anum_pg_statistic_stakind1 - 1 + k] = Int16GetDatum(stats->stakind[k]);
		values[Anum_pg_statistic_staop1 - 1 + k] = ObjectIdGetDatum(stats->staop[k]);
		values[Anum_pg_statistic_stacoll1 - 1 + k] = ObjectIdGetDatum(stats->stacoll[k]);
		values[Anum_pg_statistic_stanumbers1 - 1 + k] =
			PointerGetDatum(construct_array(numbers, stats->numnumbers[k], FLOAT4OID, sizeof(float4), true, TYPALIGN_INT));
		values[Anum_pg_statistic_stavalues1 - 1 + k] =
			PointerGetDatum(construct_array(stats->stavalues[k], stats->numvalues[k], type->oid, type->typlen, type->typbyval, type->typalign));
	}
	tuple = heap_form_tuple(RelationGetDescr(catalog), values, nulls);
	table_close(catalog, AccessShareLock);
	return tuple;
}

/* Run ANALYZE's own computation on a column of a store that has rows. Returns NULL if it cannot be analysed. */
static HeapTuple
analyze_column(EphemeralNamedRelation store, AttrNumber attnum)
{
	Form_pg_attribute column = TupleDescAttr(store->md.tupdesc, attnum - 1);
	VacAttrStats stats = {
		.attrtypid = column->atttypid,
		.attrtype = (Form_pg_type) GETSTRUCT(SearchSysCacheCopy1(TYPEOID, ObjectIdGetDatum(column->atttypid))),
		.attrcollid = column->attcollation,
		.anl_context = CurrentMemoryContext
	};

	/* Comparing anonymous records can raise an error, and so can comparing text that has no collation. */
	if (stats.attrtype->typtype == TYPTYPE_PSEUDO || OidIsValid(stats.attrtype->typcollation) != OidIsValid(column->attcollation))
		return NULL;
	compat_set_statistics_target(&stats, STATISTICS_TARGET);
	std_typanalyze(&stats);
	stats.compute_stats(&stats, sampled_value, take_sample(&stats, store, attnum), tuplestore_tuple_count(store->reldata));
	return stats.stats_valid ? as_catalog_tuple(&stats) : NULL;
}

static HeapTuple
column_statistics(EphemeralNamedRelation store, AttrNumber attnum)
{
	MemoryContext caller;
	ColumnStatistics *column;
	ListCell   *cell;

	foreach(cell, current->columns)
	{
		column = lfirst(cell);
		if (column->store == store && column->attnum == attnum)
			return column->tuple;
	}
	caller = MemoryContextSwitchTo(current->memory);
	column = palloc(sizeof(ColumnStatistics));
	*column = (ColumnStatistics) {store, attnum, analyze_column(store, attnum)};
	current->columns = lappend(current->columns, column);
	MemoryContextSwitchTo(caller);
	return column->tuple;
}

static void
keep_tuple(HeapTuple tuple)
{
}

/* A function that the planner calls may plan a query of its own, with a transition table. That has a relid, and a store has none. */
static bool
is_store(const RangeTblEntry *entry)
{
	return current != NULL && entry != NULL && entry->rtekind == RTE_NAMEDTUPLESTORE && !OidIsValid(entry->relid);
}

static bool
relation_stats(PlannerInfo *root, RangeTblEntry *entry, AttrNumber attnum, VariableStatData *data)
{
	EphemeralNamedRelation store = is_store(entry) ? get_ENR(current->stores, entry->enrname) : NULL;

	if (store == NULL || attnum <= 0 || attnum > store->md.tupdesc->natts || tuplestore_tuple_count(store->reldata) == 0)
		return next_relation_stats != NULL && next_relation_stats(root, entry, attnum, data);
	data->statsTuple = column_statistics(store, attnum);
	data->freefunc = keep_tuple;

	/* A store can hold rows that a policy hides from the owner, so only leakproof operators may see its values. */
	data->acl_ok = false;
	return true;
}

static double
largest_store(PlannerInfo *root, Relids relids)
{
	double		rows = 0;

	for (int i = -1; (i = bms_next_member(relids, i)) >= 0;)
		if (is_store(root->simple_rte_array[i]))
			rows = Max(rows, root->simple_rte_array[i]->enrtuples);
	return rows;
}

static void
join_pathlist(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer, RelOptInfo *inner, JoinType type, JoinPathExtraData *extra)
{
	ListCell   *cell;

	if (next_join_pathlist != NULL)
		next_join_pathlist(root, join, outer, inner, type, extra);
	if (current == NULL || join->rows >= LEAST_JOINED_ROWS || list_length(extra->restrictlist) < 2)
		return;
	join->rows = Max(join->rows, Min(largest_store(root, join->relids), LEAST_JOINED_ROWS));
	foreach(cell, join->pathlist)
		if (((Path *) lfirst(cell))->param_info == NULL)
			((Path *) lfirst(cell))->rows = join->rows;
}

void
estimates_init(void)
{
	next_relation_stats = get_relation_stats_hook;
	get_relation_stats_hook = relation_stats;
	next_join_pathlist = set_join_pathlist_hook;
	set_join_pathlist_hook = join_pathlist;
}

void
estimates_begin(QueryEnvironment *stores)
{
	Estimates  *estimates = palloc(sizeof(Estimates));

	*estimates = (Estimates) {stores, CurrentMemoryContext};
	current = estimates;
}

void
estimates_end(void)
{
	current = NULL;
}
