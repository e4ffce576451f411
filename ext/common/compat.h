/* What differs between PostgreSQL 15 and 18. */
#ifndef PGT_COMPAT_H
#define PGT_COMPAT_H

/* Earlier minor releases lack ConditionalLockDatabaseObject(). README.md and pgxs/package name the same ones. */
#if PG_VERSION_NUM < 150007 || (PG_VERSION_NUM >= 160000 && PG_VERSION_NUM < 160003)
#error "pg_trickle needs PostgreSQL 15.7, 16.3 or a later release"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#define compat_epq_init(epq, estate) EvalPlanQualInit(epq, estate, NULL, NIL, -1, NIL)
#define compat_check_permissions(query) ExecCheckPermissions((query)->rtable, (query)->rteperminfos, true)
#define compat_selected_columns(query, rte) (getRTEPermissionInfo((query)->rteperminfos, rte)->selectedCols)
#define CompatUpdatedIndexes TU_UpdateIndexes
#define compat_backend_status pgstat_get_local_beentry_by_index
#define compat_function_aclcheck(function, role, mode) object_aclcheck(ProcedureRelationId, function, role, mode)
#define compat_insert_index_tuples(result, slot, estate, update, indexes) \
	ExecInsertIndexTuples(result, slot, estate, update, false, NULL, NIL, (indexes) == TU_Summarizing)
#else
#define CompatUpdatedIndexes bool
#define compat_backend_status pgstat_fetch_stat_local_beentry
#define compat_function_aclcheck pg_proc_aclcheck
#define compat_insert_index_tuples(result, slot, estate, update, indexes) ExecInsertIndexTuples(result, slot, estate, update, false, NULL, NIL)
#define compat_epq_init(epq, estate) EvalPlanQualInit(epq, estate, NULL, NIL, -1)
#define compat_check_permissions(query) ExecCheckRTPerms((query)->rtable, true)
#define compat_selected_columns(query, rte) ((rte)->selectedCols)
#endif

#if PG_VERSION_NUM >= 170000
#define compat_reindex(relid, params) reindex_relation(NULL, relid, REINDEX_REL_CHECK_CONSTRAINTS, params)
#define compat_lock_held_by_me(tag, mode) LockHeldByMe(tag, mode, false)
#define compat_may_refresh RangeVarCallbackMaintainsTable
#define compat_set_statistics_target(stats, target) ((stats)->attstattarget = (target))
#define compat_process_of(vxid) ProcNumberGetProc((vxid).procNumber)
#else
#define compat_reindex(relid, params) reindex_relation(relid, REINDEX_REL_CHECK_CONSTRAINTS, params)
#define compat_lock_held_by_me(tag, mode) LockHeldByMe(tag, mode)
#define compat_may_refresh RangeVarCallbackOwnsTable
#define compat_set_statistics_target(stats, target) (((stats)->attr = palloc0(ATTRIBUTE_FIXED_PART_SIZE))->attstattarget = (target))
#define compat_process_of(vxid) BackendIdGetProc((vxid).backendId)
#endif

#if PG_VERSION_NUM >= 180000
#define compat_executor_run(query) ExecutorRun(query, ForwardScanDirection, 0)
#define compat_form_minimal_tuple(desc, values, nulls) heap_form_minimal_tuple(desc, values, nulls, 0)
#define compat_index_beginscan(heap, index, snapshot, nkeys) index_beginscan(heap, index, snapshot, NULL, nkeys, 0)
#define compat_init_range_table(estate, rtable, perms) ExecInitRangeTable(estate, rtable, perms, bms_make_singleton(1))
#else
#define compat_executor_run(query) ExecutorRun(query, ForwardScanDirection, 0, true)
#define compat_form_minimal_tuple(desc, values, nulls) heap_form_minimal_tuple(desc, values, nulls)
#define compat_index_beginscan(heap, index, snapshot, nkeys) index_beginscan(heap, index, snapshot, nkeys, 0)
#if PG_VERSION_NUM >= 160000
#define compat_init_range_table(estate, rtable, perms) ExecInitRangeTable(estate, rtable, perms)
#else
#define compat_init_range_table(estate, rtable, perms) ((void) (perms), ExecInitRangeTable(estate, rtable))
#endif
#define ATTRIBUTE_GENERATED_VIRTUAL 'v'
#endif

#endif
