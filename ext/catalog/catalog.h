/*
 * Direct access to the tables of sql/catalog/tables.sql, which needs no rights, no
 * planning, and no particular isolation level.
 */
#ifndef PGT_CATALOG_H
#define PGT_CATALOG_H

#include "access/genam.h"
#include "access/htup_details.h"
#include "executor/tuptable.h"
#include "nodes/parsenodes.h"
#include "utils/rel.h"

#define INTERNAL_SCHEMA "pgtrickle_internal"
#define STORE_SCHEMA "pgtrickle_store"

/* Column positions, from 0. */
enum
{
	STREAM_RELID, STREAM_VIEW_OID, STREAM_TARGET_KIND, STREAM_TARGET, STREAM_REFRESH_MODE,
	STREAM_REFRESH_INTERVAL, STREAM_BATCH_SIZE, STREAM_CONCURRENCY, STREAM_PAUSED, STREAM_SETTINGS
};
enum
{
	PLAN_RELID, PLAN_PLAN, PLAN_INCREMENTAL, PLAN_REASON, PLAN_ON_CLOCK, PLAN_SOURCES, PLAN_RELATIONS, PLAN_TYPES,
	PLAN_FUNCTIONS
};
enum
{
	INPUT_RELID, INPUT_SOURCE, INPUT_STORE, INPUT_ATTNUMS
};
enum
{
	INVALIDATION_RELID, INVALIDATION_REASON, INVALIDATION_NOTED_AT, INVALIDATION_COLUMNS
};

#define CATALOG_MAX_COLUMNS 24

/* A scan of the rows whose first index column has a given OID. */
typedef struct CatalogScan
{
	Relation	table;
	HeapTuple	tuple;			/* the current row, and its columns */
	Datum		values[CATALOG_MAX_COLUMNS];
	bool		nulls[CATALOG_MAX_COLUMNS];

	Relation	index;
	IndexScanDesc scan;
	TupleTableSlot *slot;
	Snapshot	latest;			/* registered, if the caller gave no snapshot */
} CatalogScan;

extern void catalog_init(void);

/* The name must be a string constant. Returns InvalidOid when the extension is not installed. */
extern Oid	catalog_relid(const char *name);

/* The OID of a function in pgtrickle_internal that has no arguments, or InvalidOid. */
extern Oid	catalog_function(const char *name);

/*
 * The version of this database's catalog, which is 1 for release 0.1.0. It is
 * older than the library's from a restart until ALTER EXTENSION UPDATE.
 */
extern int	catalog_version(void);

/* A NULL snapshot stands for the latest. */
extern void catalog_begin(CatalogScan *scan, const char *table, const char *index,
						  Oid key, Snapshot snapshot, LOCKMODE lockmode);

/* Scan the latest rows whose second index column, a bigint, is at least the given value. */
extern void catalog_begin_from(CatalogScan *scan, const char *table, const char *index, Oid key, int64 least);
extern bool catalog_next(CatalogScan *scan);

/* From the end, where a row's newest version is, however many old ones are kept. */
extern bool catalog_previous(CatalogScan *scan);
extern void catalog_end(CatalogScan *scan);
extern char *catalog_text(const CatalogScan *scan, int column);

extern void catalog_insert(const char *table, Datum *values, bool *nulls);

/* Delete a row unless another transaction is doing so. */
extern void catalog_try_delete(Relation table, ItemPointer tid, Snapshot snapshot);

/* A boolean column of the row with this key, or false if there is no such row. */
extern bool catalog_flag(const char *table, const char *index, Oid key, int column);

extern bool stream_exists(Oid relid);
extern bool stream_is_paused(Oid relid);

/* The query of a view or a materialized view. It belongs to the relation cache. */
extern Query *view_query(Relation view);

/* False only for a materialized view that has no data. */
extern bool relation_is_populated(Oid relid);

/* InvalidOid if there is no such relation. */
extern Oid	relation_owner(Oid relid);

#endif
