/* Users' writes to a stream table. Only its owner may write to it, and only to its frozen rows. */
#include "postgres.h"

#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "ext/capture/invalidation.h"
#include "ext/catalog/catalog.h"
#include "ext/catalog/names.h"
#include "ext/common/reasons.h"
#include "ext/common/role.h"
#include "ext/refresh/frozen_span.h"
#include "ext/refresh/refresh.h"

/* The saved settings of a stream table that has a frozen_where, or else NULL. */
static Jsonb *
settings_if_frozen(Oid relid)
{
	CatalogScan row;
	Jsonb	   *settings;

	catalog_begin(&row, "stream", "stream_pkey", relid, NULL, AccessShareLock);
	settings = catalog_next(&row) ? DatumGetJsonbPCopy(row.values[STREAM_SETTINGS]) : NULL;
	catalog_end(&row);
	return settings != NULL && frozen_where(settings) != NULL ? settings : NULL;
}

static bool
has_enabled_trigger(Relation table, const char *function)
{
	Oid			wanted = catalog_function(function);

	for (int i = 0; i < table->trigdesc->numtriggers; i++)
		if (table->trigdesc->triggers[i].tgfoid == wanted && table->trigdesc->triggers[i].tgenabled == TRIGGER_FIRES_ALWAYS)
			return true;
	return false;
}

static TriggerData *
trigger_data(FunctionCallInfo fcinfo)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR,
				(errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				 errmsg("the guard can only be called as a trigger")));
	return (TriggerData *) fcinfo->context;
}

/*
 * The statement trigger on every stream table. A refresh fires no BEFORE
 * statement trigger, so any write that gets here is a user's.
 */
PG_FUNCTION_INFO_V1(pgt_guard);
Datum
pgt_guard(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = trigger_data(fcinfo);
	Relation	table = trigger->tg_relation;
	bool		has_frozen_rows = settings_if_frozen(RelationGetRelid(table)) != NULL;

	if (TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event))
	{
		if (has_frozen_rows)
			ereport(WARNING,
					(errmsg("truncating stream table \"%s\" removes its frozen rows", RelationGetRelationName(table)),
					 errdetail("Its next refresh computes only what its sources still hold.")));
		invalidate_stream_table(RelationGetRelid(table), REASON_TABLE_TRUNCATED);
	}
	else if (!has_frozen_rows || refresh_is_running() || !has_enabled_trigger(table, "guard_frozen_row"))
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("cannot change stream table \"%s\"", RelationGetRelationName(table)),
				 errdetail("A stream table holds the result of its defining query."),
				 errhint("Write to the tables that the query reads.")));
	else
		require_owner(RelationGetRelid(table), GetUserId());
	return PointerGetDatum(NULL);
}

/* What one statement's rows are checked against. */
typedef struct RowGuard
{
	Jsonb	   *settings;		/* NULL if nothing is checked */
	FrozenTest *test;
	TimestampTz frozen_before_pending;
	TimestampTz now;
} RowGuard;

/* While the statement trigger is disabled, any write is allowed, and a FULL refresh follows. */
static RowGuard *
begin_row_guard(Relation table)
{
	RowGuard   *guard = palloc0(sizeof(RowGuard));
	Progress	progress;
	Snapshot	latest;
	UnappliedChanges unapplied;
	RoleScope	scope;
	Expr	   *condition;

	if (!has_enabled_trigger(table, "guard") || !progress_read(RelationGetRelid(table), NULL, &progress) ||
		(guard->settings = settings_if_frozen(RelationGetRelid(table))) == NULL)
		return guard;
	latest = RegisterSnapshot(GetLatestSnapshot());
	unapplied = unapplied_read(&progress, latest, GetCurrentTimestamp());
	UnregisterSnapshot(latest);

	scope = role_enter_owner(table->rd_rel->relowner, guard->settings);
	condition = frozen_analyze(frozen_where(guard->settings), RelationGetDescr(table));
	guard->now = unapplied.now;
	guard->frozen_before_pending = unapplied_frozen_before_pending(&unapplied, &progress, condition);
	guard->test = frozen_test_create(condition, RelationGetDescr(table), guard->frozen_before_pending, guard->now);
	role_leave(scope);
	return guard;
}

static void
require_frozen(const RowGuard *guard, Relation table, TupleTableSlot *row)
{
	slot_getallattrs(row);
	if (frozen_at(guard->test, row->tts_values, row->tts_isnull, guard->frozen_before_pending))
		return;
	if (frozen_at(guard->test, row->tts_values, row->tts_isnull, guard->now))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot yet change this row of stream table \"%s\"", RelationGetRelationName(table)),
				 errdetail("Changes that committed before the row froze are still pending."),
				 errhint("Refresh the table first.")));
	ereport(ERROR,
			(errcode(ERRCODE_WRONG_OBJECT_TYPE),
			 errmsg("cannot change stream table \"%s\" where its rows are not frozen", RelationGetRelationName(table)),
			 errdetail("A row can be inserted, updated or deleted only if this is true of it, before and after: %s", frozen_where(guard->settings)),
			 errhint("Write to the tables that the query reads.")));
}

/* AFTER each row's INSERT, UPDATE or DELETE on a stream table that has a frozen_where. */
PG_FUNCTION_INFO_V1(pgt_guard_frozen_row);
Datum
pgt_guard_frozen_row(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = trigger_data(fcinfo);
	RowGuard   *guard = fcinfo->flinfo->fn_extra;
	RoleScope	scope;

	if (refresh_is_running() || !TRIGGER_FIRED_FOR_ROW(trigger->tg_event))
		return PointerGetDatum(NULL);
	if (guard == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);

		guard = fcinfo->flinfo->fn_extra = begin_row_guard(trigger->tg_relation);
		MemoryContextSwitchTo(caller);
	}
	if (guard->settings == NULL)
		return PointerGetDatum(NULL);
	scope = role_enter_owner(trigger->tg_relation->rd_rel->relowner, guard->settings);
	require_frozen(guard, trigger->tg_relation, trigger->tg_trigslot);
	if (TRIGGER_FIRED_BY_UPDATE(trigger->tg_event))
		require_frozen(guard, trigger->tg_relation, trigger->tg_newslot);
	role_leave(scope);
	return PointerGetDatum(NULL);
}
