#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "catalog.h"

Oid
catalog_relid(const char *name)
{
	return get_relname_relid(name, get_namespace_oid(INTERNAL_SCHEMA, true));
}

void
catalog_begin(CatalogScan *scan, const char *table, const char *index,
			  Oid key, Snapshot snapshot, LOCKMODE lockmode)
{
	ScanKeyData equal;

	scan->table = table_open(catalog_relid(table), lockmode);
	ScanKeyInit(&equal, strcmp(index, "input_source") == 0 ? INPUT_SOURCE + 1 : 1,
				BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(key));
	scan->scan = systable_beginscan(scan->table, catalog_relid(index), true, snapshot, 1, &equal);
}

static bool
take_tuple(CatalogScan *scan, HeapTuple tuple)
{
	scan->tuple = tuple;
	if (scan->tuple == NULL)
		return false;
	heap_deform_tuple(scan->tuple, RelationGetDescr(scan->table), scan->values, scan->nulls);
	return true;
}

bool
catalog_next(CatalogScan *scan)
{
	return take_tuple(scan, systable_getnext(scan->scan));
}

bool
catalog_previous(CatalogScan *scan)
{
	return take_tuple(scan, systable_getnext_ordered(scan->scan, BackwardScanDirection));
}

void
catalog_end(CatalogScan *scan)
{
	systable_endscan(scan->scan);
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

List *
oid_array_to_list(Datum array)
{
	Datum	   *items;
	int			count;
	List	   *oids = NIL;

	deconstruct_array(DatumGetArrayTypeP(array), OIDOID, sizeof(Oid), true, TYPALIGN_INT,
					  &items, NULL, &count);
	for (int i = 0; i < count; i++)
		oids = lappend_oid(oids, DatumGetObjectId(items[i]));
	return oids;
}

Datum
oid_list_to_array(List *oids)
{
	Datum	   *items = palloc(list_length(oids) * sizeof(Datum));

	for (int i = 0; i < list_length(oids); i++)
		items[i] = ObjectIdGetDatum(list_nth_oid(oids, i));
	return PointerGetDatum(construct_array(items, list_length(oids), OIDOID,
										   sizeof(Oid), true, TYPALIGN_INT));
}

List *
attnums_named(Oid relid, Datum names)
{
	Datum	   *items;
	int			count;
	List	   *attnums = NIL;

	deconstruct_array(DatumGetArrayTypeP(names), TEXTOID, -1, false, TYPALIGN_INT, &items, NULL, &count);
	for (int i = 0; i < count; i++)
		attnums = lappend_int(attnums, get_attnum(relid, TextDatumGetCString(items[i])));
	return attnums;
}
