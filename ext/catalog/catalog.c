#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "ext/catalog/catalog.h"
#include "ext/common/compat.h"

/* A small refresh opens our tables and indexes some thirty times, so their OIDs are cached, by the address of the name. */
static struct
{
	const char *name;
	Oid			relid;
}			cached[64];
static int	cached_count;
static uint64 invalidations;

static void
clear_cache(Datum arg, int cache, uint32 hash)
{
	cached_count = 0;
	invalidations++;
}

void
catalog_init(void)
{
	CacheRegisterSyscacheCallback(RELNAMENSP, clear_cache, (Datum) 0);
	CacheRegisterSyscacheCallback(NAMESPACENAME, clear_cache, (Datum) 0);
}

Oid
catalog_relid(const char *name)
{
	uint64		invalidations_before = invalidations;
	Oid			relid;

	for (int i = 0; i < cached_count; i++)
		if (cached[i].name == name)
			return cached[i].relid;

	/* The lookup can itself take in an invalidation, which may concern its result. */
	relid = get_relname_relid(name, get_namespace_oid(INTERNAL_SCHEMA, true));
	if (invalidations == invalidations_before && cached_count < lengthof(cached))
	{
		cached[cached_count].name = name;
		cached[cached_count++].relid = relid;
	}
	return relid;
}

Oid
catalog_function(const char *name)
{
	return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
						   PointerGetDatum(buildoidvector(NULL, 0)),
						   ObjectIdGetDatum(get_namespace_oid(INTERNAL_SCHEMA, true)));
}

int
catalog_version(void)
{
	Oid			function = catalog_function("catalog_version");

	return OidIsValid(function) ? DatumGetInt32(OidFunctionCall0(function)) : 1;
}

/* Not systable_beginscan: under ignore_system_indexes that reads the heap, and only forward. */
static void
begin_scan(CatalogScan *scan, const char *table, const char *index, ScanKey keys, int nkeys, Snapshot snapshot, LOCKMODE lockmode)
{
	scan->table = table_open(catalog_relid(table), lockmode);
	scan->index = index_open(catalog_relid(index), AccessShareLock);
	scan->slot = table_slot_create(scan->table, NULL);
	scan->latest = snapshot ? NULL : RegisterSnapshot(GetCatalogSnapshot(RelationGetRelid(scan->table)));
	scan->scan = compat_index_beginscan(scan->table, scan->index, snapshot ? snapshot : scan->latest, nkeys);
	index_rescan(scan->scan, keys, nkeys, NULL, 0);
}

void
catalog_begin(CatalogScan *scan, const char *table, const char *index,
			  Oid key, Snapshot snapshot, LOCKMODE lockmode)
{
	ScanKeyData equal;

	ScanKeyInit(&equal, 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(key));
	begin_scan(scan, table, index, &equal, 1, snapshot, lockmode);
}

void
catalog_begin_from(CatalogScan *scan, const char *table, const char *index, Oid key, int64 least)
{
	ScanKeyData keys[2];

	ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(key));
	ScanKeyInit(&keys[1], 2, BTGreaterEqualStrategyNumber, F_INT8GE, Int64GetDatum(least));
	begin_scan(scan, table, index, keys, lengthof(keys), NULL, AccessShareLock);
}

static bool
step(CatalogScan *scan, ScanDirection direction)
{
	if (!index_getnext_slot(scan->scan, direction, scan->slot))
		return false;
	scan->tuple = ExecFetchSlotHeapTuple(scan->slot, false, NULL);
	heap_deform_tuple(scan->tuple, RelationGetDescr(scan->table), scan->values, scan->nulls);
	return true;
}

bool
catalog_next(CatalogScan *scan)
{
	return step(scan, ForwardScanDirection);
}

bool
catalog_previous(CatalogScan *scan)
{
	return step(scan, BackwardScanDirection);
}

void
catalog_end(CatalogScan *scan)
{
	ExecDropSingleTupleTableSlot(scan->slot);
	index_endscan(scan->scan);
	UnregisterSnapshot(scan->latest);
	index_close(scan->index, AccessShareLock);
	table_close(scan->table, NoLock);
}

char *
catalog_text(const CatalogScan *scan, int column)
{
	return scan->nulls[column] ? NULL : TextDatumGetCString(scan->values[column]);
}

void
catalog_insert(const char *table, Datum *values, bool *nulls)
{
	Relation	rel = table_open(catalog_relid(table), RowExclusiveLock);

	CatalogTupleInsert(rel, heap_form_tuple(RelationGetDescr(rel), values, nulls));
	table_close(rel, NoLock);
}

void
catalog_try_delete(Relation table, ItemPointer tid, Snapshot snapshot)
{
	TM_FailureData failure;

	(void) table_tuple_delete(table, tid, GetCurrentCommandId(true), snapshot,
							  InvalidSnapshot, false, &failure, false);
}

bool
relation_is_populated(Oid relid)
{
	HeapTuple	row = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	bool		populated = row == NULL || ((Form_pg_class) GETSTRUCT(row))->relispopulated;

	if (row != NULL)
		ReleaseSysCache(row);
	return populated;
}

Oid
relation_owner(Oid relid)
{
	return GetSysCacheOid1(RELOID, Anum_pg_class_relowner, ObjectIdGetDatum(relid));
}

bool
stream_exists(Oid relid)
{
	CatalogScan row;
	bool		found;

	catalog_begin(&row, "stream", "stream_pkey", relid, NULL, AccessShareLock);
	found = catalog_next(&row);
	catalog_end(&row);
	return found;
}

bool
catalog_flag(const char *table, const char *index, Oid key, int column)
{
	CatalogScan row;
	bool		set;

	catalog_begin(&row, table, index, key, NULL, AccessShareLock);
	set = catalog_next(&row) && DatumGetBool(row.values[column]);
	catalog_end(&row);
	return set;
}

bool
stream_is_paused(Oid relid)
{
	return catalog_flag("stream", "stream_pkey", relid, STREAM_PAUSED);
}

Query *
view_query(Relation view)
{
	for (int i = 0; view->rd_rules != NULL && i < view->rd_rules->numLocks; i++)
		if (view->rd_rules->rules[i]->event == CMD_SELECT)
			return linitial_node(Query, view->rd_rules->rules[i]->actions);
	elog(ERROR, "\"%s\" has no query", RelationGetRelationName(view));
}
