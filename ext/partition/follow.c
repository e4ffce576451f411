#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "ext/capture/capture.h"
#include "ext/capture/invalidation.h"
#include "ext/capture/partition_rows.h"
#include "ext/capture/staging.h"
#include "ext/capture/triggers.h"
#include "ext/common/reasons.h"
#include "ext/lock/backoff_lock.h"
#include "ext/partition/exclusion.h"
#include "ext/partition/follow.h"

typedef enum Event
{
	ARRIVES, LEAVES, IS_EMPTIED
} Event;

static bool
has_rows(const PartitionChange *partition)
{
	TableScanDesc scan = table_beginscan(partition->table, partition->snapshot, 0, NULL);
	TupleTableSlot *slot = table_slot_create(partition->table, NULL);
	bool		found = table_scan_getnextslot(scan, ForwardScanDirection, slot);

	ExecDropSingleTupleTableSlot(slot);
	table_endscan(scan);
	return found;
}

/* Returns the reason why the next refresh must be FULL after all, or NULL. */
static const char *
copy_rows(const PartitionChange *partition, const Consumer *consumer, Event event)
{
	/* The rows of a statement that is under way are visible before they are captured. */
	bool		being_written = partition->table->rd_refcnt > 1 || AfterTriggerPendingOnRel(partition->input->source);

	if (consumer->takes_changes && !being_written)
		return partition_rows_add_rows(partition, event == ARRIVES) ? NULL : REASON_ROW_TOO_WIDE;
	if (!being_written && !has_rows(partition))
		return NULL;
	return event == IS_EMPTIED ? REASON_SOURCE_TRUNCATED : REASON_SCHEMA_CHANGED;
}

/*
 * A plan relies on a parent's keys and NOT NULL constraints only while it has no
 * child, and may do so for its earlier rows too. So the first child and the last cost a FULL refresh.
 */
static bool
changes_constraints(const Consumer *consumer, const NamedTable *named, Event event)
{
	int			tables = event == ARRIVES;
	bool		not_null = false;
	ListCell   *cell;

	foreach(cell, consumer->inputs)
		tables += strcmp(((Input *) lfirst(cell))->store, named->store) == 0;
	if (event == IS_EMPTIED || tables != 2 || get_rel_relkind(named->relation) != RELKIND_RELATION)
		return false;
	foreach(cell, named->columns)
	{
		HeapTuple	column = SearchSysCacheCopyAttName(named->relation, lfirst(cell));

		not_null |= column == NULL || ((Form_pg_attribute) GETSTRUCT(column))->attnotnull;
	}
	return not_null;
}

static void
record_event(Consumer *consumer, Input *input, Event event)
{
	NamedTable *named = consumer_named_table(consumer, input);
	PartitionChange partition = {consumer->relid, input, table_open(input->source, NoLock)};
	Exclusion	excluded = NOT_EXCLUDED;
	const char *reason = NULL;

	staging_flush();
	CommandCounterIncrement();
	partition.snapshot = RegisterSnapshot(GetLatestSnapshot());
	PushActiveSnapshot(partition.snapshot);
	if (changes_constraints(consumer, named, event) || (named->needs_origin && (event != ARRIVES || RelationGetNumberOfBlocks(partition.table) > 0)) ||
		(event != ARRIVES && (consumer->frontier.snapshot == NULL || !is_captured(input->source))))
		reason = event == IS_EMPTIED ? REASON_SOURCE_TRUNCATED : REASON_SCHEMA_CHANGED;
	else if (RelationGetNumberOfBlocks(partition.table) > 0 && (excluded = exclusion_of(partition.table, consumer, named)) == NOT_EXCLUDED)
		reason = copy_rows(&partition, consumer, event);
	if (event == LEAVES && consumer->frontier.snapshot != NULL)
		partition_rows_keep_pending(&partition, &consumer->frontier);
	partition_rows_add_note(&partition, event == ARRIVES, excluded == EXCLUDED_AS_FROZEN);
	invalidate_stream_table(consumer->relid, reason);
	PopActiveSnapshot();
	UnregisterSnapshot(partition.snapshot);
	table_close(partition.table, NoLock);

	if (event == ARRIVES)
		consumer_add_input(consumer, input);
	else if (event == LEAVES)
		consumer_remove_input(consumer, input);
}

/* A plan that is out of date can name a column that has been renamed or dropped. */
static bool
fits_plan(const Consumer *consumer, const Input *input)
{
	for (int i = 0; i < input->count; i++)
		if (input->attnums[i] <= 0 || !OidIsValid(get_atttype(input->source, input->attnums[i])))
			return false;
	return consumer_named_table(consumer, input) != NULL && SearchSysCacheExists1(RELOID, ObjectIdGetDatum(input->source));
}

static List *
inputs_lacking_in(List *inputs, List *others)
{
	List	   *lacking = NIL;
	ListCell   *cell;
	ListCell   *other;

	foreach(cell, inputs)
	{
		Input	   *input = lfirst(cell);

		foreach(other, others)
			if (((Input *) lfirst(other))->source == input->source && strcmp(((Input *) lfirst(other))->store, input->store) == 0)
				break;
		if (other == NULL)
			lacking = lappend(lacking, input);
	}
	return lacking;
}

typedef struct Difference
{
	Consumer   *consumer;
	List	   *arriving;
	List	   *leaving;
} Difference;

/* It is empty if the table must be prepared again anyway. */
static Difference
find_difference(Oid relid)
{
	Difference	found = {consumer_read(relid)};
	List	   *wanted;
	List	   *both;
	ListCell   *cell;

	if (found.consumer == NULL)
		return found;

	/* A partition that is being detached concurrently is a member or not according to the active snapshot. */
	PushActiveSnapshot(GetLatestSnapshot());
	wanted = consumer_wanted_inputs(found.consumer);
	PopActiveSnapshot();
	found.arriving = inputs_lacking_in(wanted, found.consumer->inputs);
	found.leaving = inputs_lacking_in(found.consumer->inputs, wanted);
	both = list_concat_copy(found.arriving, found.leaving);
	foreach(cell, both)
		if (!fits_plan(found.consumer, lfirst(cell)) || consumer_named_table(found.consumer, lfirst(cell))->relation == ((Input *) lfirst(cell))->source)
			return (Difference) {0};
	return found;
}

/* Whoever else attaches or detaches a table takes the same lock on it. So a difference that remains under the locks is ours to record. */
void
follow_hierarchy(Oid relid)
{
	List	   *locked = NIL;
	List	   *to_lock;
	Difference	found;
	ListCell   *cell;

	do
	{
		found = find_difference(relid);
		to_lock = list_difference_oid(inputs_sources(list_concat_copy(found.arriving, found.leaving)), locked);
		lock_relations_with_backoff(to_lock, ShareRowExclusiveLock);
		locked = list_concat(locked, to_lock);
	} while (to_lock != NIL);

	foreach(cell, found.arriving)
	{
		capture_start(((Input *) lfirst(cell))->source, input_attnums(lfirst(cell)), true);
		record_event(found.consumer, lfirst(cell), ARRIVES);
	}
	foreach(cell, found.leaving)
		record_event(found.consumer, lfirst(cell), LEAVES);
}

/* follow_hierarchy(relid oid) */
PG_FUNCTION_INFO_V1(pgt_follow_hierarchy);
Datum
pgt_follow_hierarchy(PG_FUNCTION_ARGS)
{
	follow_hierarchy(PG_GETARG_OID(0));
	PG_RETURN_VOID();
}

/* If a table that the query names is itself among the tables, it keeps its members. And if it is emptied, a FULL refresh is the cheaper. */
static void
follow_for(Oid relid, List *tables, Event event)
{
	Consumer   *consumer = consumer_read(relid);
	List	   *inputs = consumer != NULL ? list_copy(consumer->inputs) : NIL;
	bool		followed = consumer != NULL;
	ListCell   *cell;

	foreach(cell, inputs)
	{
		Input	   *input = lfirst(cell);

		if (!list_member_oid(tables, input->source))
			continue;
		if (fits_plan(consumer, input) && !list_member_oid(tables, consumer_named_table(consumer, input)->relation))
			record_event(consumer, input, event);
		else
			followed = false;
	}
	if (!followed && event == IS_EMPTIED)
		invalidate_stream_table(relid, REASON_SOURCE_TRUNCATED);
}

static void
follow_for_all(List *tables, Event event)
{
	List	   *consumers = NIL;
	ListCell   *cell;

	foreach(cell, tables)
		consumers = list_concat_unique_oid(consumers, capture_consumers(lfirst_oid(cell)));
	foreach(cell, consumers)
		follow_for(lfirst_oid(cell), tables, event);
}

void
follow_removal(List *tables)
{
	follow_for_all(tables, LEAVES);
}

void
follow_truncation(List *tables)
{
	follow_for_all(tables, IS_EMPTIED);
}
