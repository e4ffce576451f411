/*
 * The triggers are internal, like a foreign key's: pg_dump and DISABLE TRIGGER
 * USER pass over them. They go on leaf tables, and fire ALWAYS, so they also
 * see writes straight to a partition and those of logical replication.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "capture.h"
#include "catalog.h"
#include "invalidation.h"
#include "locks.h"
#include "triggers.h"

static Oid
capture_function(void)
{
	return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("capture"),
						   PointerGetDatum(buildoidvector(NULL, 0)),
						   ObjectIdGetDatum(get_namespace_oid(INTERNAL_SCHEMA, false)));
}

bool
is_capture_trigger(const Trigger *trigger)
{
	return trigger->tgisinternal && trigger->tgfoid == capture_function();
}

/* The OIDs of a table's capture triggers. Says whether both are there, and enabled. */
static bool
find_triggers(Oid source, List **found)
{
	Relation	table = try_relation_open(source, AccessShareLock);
	int			enabled = 0;

	*found = NIL;
	if (table == NULL)
		return false;
	for (int i = 0; table->trigdesc != NULL && i < table->trigdesc->numtriggers; i++)
	{
		Trigger    *trigger = &table->trigdesc->triggers[i];

		if (!is_capture_trigger(trigger))
			continue;
		*found = lappend_oid(*found, trigger->tgoid);
		enabled += trigger->tgenabled == TRIGGER_FIRES_ALWAYS;
	}
	relation_close(table, NoLock);
	return enabled == 2;
}

static void
create_trigger(Oid source, const char *name, bool row, int16 events)
{
	CreateTrigStmt *statement = makeNode(CreateTrigStmt);

	statement->trigname = pstrdup(name);
	statement->row = row;
	statement->timing = TRIGGER_TYPE_AFTER;
	statement->events = events;
	CreateTriggerFiringOn(statement, NULL, source, InvalidOid, InvalidOid, InvalidOid, capture_function(),
						  InvalidOid, NULL, true, false, TRIGGER_FIRES_ALWAYS);
	CommandCounterIncrement();
}

static void
drop_triggers(Oid source)
{
	List	   *triggers;
	ListCell   *cell;

	find_triggers(source, &triggers);
	foreach(cell, triggers)
		performDeletion(&(ObjectAddress) {TriggerRelationId, lfirst_oid(cell)}, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
	CommandCounterIncrement();
}

/* A statement that is under way would not fire a new trigger. */
static void
check_not_being_written(Oid source)
{
	Relation	table = relation_open(source, NoLock);

	if (table->rd_refcnt > 1 && CheckRelationLockedByMe(table, RowExclusiveLock, false))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_IN_USE),
				 errmsg("cannot start to capture changes from inside a statement that changes \"%s\"", RelationGetRelationName(table)),
				 errhint("Create the stream table in a statement of its own.")));
	relation_close(table, NoLock);
}

/* is_captured(source oid) → boolean */
PG_FUNCTION_INFO_V1(pgt_is_captured);
Datum
pgt_is_captured(PG_FUNCTION_ARGS)
{
	List	   *triggers;

	PG_RETURN_BOOL(find_triggers(PG_GETARG_OID(0), &triggers));
}

/*
 * start_capture(source oid, attnums smallint[], block_writers boolean), before
 * the input row is added. Writers are waited for, and held up until commit, only
 * if those under way are not already capturing these columns. If they are, the
 * joining lock keeps their changes in the buffer, and the triggers in place.
 */
PG_FUNCTION_INFO_V1(pgt_start_capture);
Datum
pgt_start_capture(PG_FUNCTION_ARGS)
{
	Oid			source = PG_GETARG_OID(0);
	List	   *triggers;

	lock_source_joining(source);
	if (PG_GETARG_BOOL(2) || !find_triggers(source, &triggers) || !capture_covers(source, PG_GETARG_DATUM(1)))
		LockRelationOid(source, ShareRowExclusiveLock);
	/* Whoever had that lock before may have created them. */
	if (!find_triggers(source, &triggers))
	{
		check_not_being_written(source);

		/*
		 * pg_upgrade keeps a table's consumers and not its triggers, so they may
		 * have missed writes. Each may hold its refresh lock while it waits for us.
		 */
		invalidate_consumers(source, "CAPTURE_DISABLED", REFILL_BY_WORKER);
		drop_triggers(source);
		create_trigger(source, "pgtrickle_capture", true, TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE);
		create_trigger(source, "pgtrickle_capture_truncate", false, TRIGGER_TYPE_TRUNCATE);
	}
	CacheInvalidateRelcacheByRelid(source);
	PG_RETURN_VOID();
}

/*
 * stop_capture(source oid, wait boolean), after an input row is deleted. Dropping
 * a trigger has to wait for readers. One with no consumers does nothing, and can stay.
 */
PG_FUNCTION_INFO_V1(pgt_stop_capture);
Datum
pgt_stop_capture(PG_FUNCTION_ARGS)
{
	Oid			source = PG_GETARG_OID(0);

	lock_source_leaving(source);
	if (!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(source)))
		PG_RETURN_VOID();
	CacheInvalidateRelcacheByRelid(source);
	if (capture_consumers(source) == NIL && (PG_GETARG_BOOL(1) || ConditionalLockRelationOid(source, AccessExclusiveLock)))
		drop_triggers(source);
	PG_RETURN_VOID();
}

/* leaves(relation oid, inherit boolean, columns text[]) → SETOF source oid, attnums smallint[] */
PG_FUNCTION_INFO_V1(pgt_leaves);
Datum
pgt_leaves(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Oid			relation = PG_GETARG_OID(0);
	List	   *members = PG_GETARG_BOOL(1) ? find_all_inheritors(relation, NoLock, NULL) : list_make1_oid(relation);
	ListCell   *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, members)
	{
		List	   *attnums = attnums_named(lfirst_oid(cell), PG_GETARG_DATUM(2));
		Datum	   *numbers = palloc(list_length(attnums) * sizeof(Datum));
		Datum		values[2] = {ObjectIdGetDatum(lfirst_oid(cell))};
		bool		nulls[2] = {0};

		if (get_rel_relkind(lfirst_oid(cell)) != RELKIND_RELATION)
			continue;
		for (int i = 0; i < list_length(attnums); i++)
			numbers[i] = Int16GetDatum(list_nth_int(attnums, i));
		values[1] = PointerGetDatum(construct_array(numbers, list_length(attnums), INT2OID, 2, true, TYPALIGN_SHORT));
		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}
