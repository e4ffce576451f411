/*
 * PostgreSQL has not yet checked the command, nor locked its tables. So this takes
 * the locks that it is about to take, in its order, and only for a role that has the
 * right to them. If the command then fails, what is recorded here is rolled back with it.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/heap.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/reltrigger.h"

#include "ext/capture/capture.h"
#include "ext/capture/invalidation.h"
#include "ext/catalog/catalog.h"
#include "ext/catalog/names.h"
#include "ext/common/reasons.h"
#include "ext/partition/commands.h"
#include "ext/partition/follow.h"
#include "ext/partition/new_child.h"

static bool
is_table(Oid relid)
{
	return get_rel_relkind(relid) == RELKIND_RELATION || get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE;
}

/* Whether the table has a parent, and some stream table consumes it or one of its descendants. This takes no lock. */
static bool
is_consumed_child(Oid relid)
{
	List	   *tables = is_table(relid) && has_superclass(relid) && catalog_version() >= 2 ? find_all_inheritors(relid, NoLock, NULL) : NIL;
	ListCell   *cell;

	foreach(cell, tables)
		if (capture_consumers(lfirst_oid(cell)) != NIL)
			return true;
	return false;
}

/* Returns whether the name still stands for the table once that is locked. */
static bool
lock_named(RangeVar *name, Oid relid)
{
	LockRelationOid(relid, AccessExclusiveLock);
	return RangeVarGetRelid(name, NoLock, true) == relid;
}

static Oid
partition_parent(Oid relid)
{
	List	   *ancestors = get_rel_relispartition(relid) ? get_partition_ancestors(relid) : NIL;

	return ancestors != NIL ? linitial_oid(ancestors) : InvalidOid;
}

static void
before_drop(DropStmt *statement)
{
	ListCell   *cell;

	foreach(cell, statement->objects)
	{
		RangeVar   *name = makeRangeVarFromNameList(lfirst(cell));
		Oid			relid = RangeVarGetRelid(name, NoLock, true);
		Oid			parent;

		if (!is_consumed_child(relid) || !role_owns(GetUserId(), relid))
			continue;
		if (OidIsValid(parent = partition_parent(relid)))
			LockRelationOid(parent, AccessExclusiveLock);
		if (lock_named(name, relid))
			follow_removal(find_all_inheritors(relid, AccessExclusiveLock, NULL));
	}
}

/* DETACH CONCURRENTLY is followed as its first transaction commits. */
static void
before_alter_table(AlterTableStmt *statement)
{
	AlterTableCmd *command = linitial(statement->cmds);
	PartitionCmd *detach = command->subtype == AT_DetachPartition ? (PartitionCmd *) command->def : NULL;
	Oid			parent = detach != NULL && !detach->concurrent ? RangeVarGetRelid(statement->relation, NoLock, true) : InvalidOid;
	Oid			relid = OidIsValid(parent) && role_owns(GetUserId(), parent) ? RangeVarGetRelid(detach->name, NoLock, true) : InvalidOid;

	if (is_consumed_child(relid) && lock_named(statement->relation, parent) && partition_parent(relid) == parent && lock_named(detach->name, relid))
		follow_removal(find_all_inheritors(relid, AccessExclusiveLock, NULL));
}

/* A BEFORE trigger could write to the tables after their rows have been read, and so could one on a table that CASCADE adds. */
static bool
may_run_triggers_first(const TruncateStmt *statement, List *tables)
{
	bool		found = statement->behavior == DROP_CASCADE && heap_truncate_find_FKs(tables) != NIL;
	ListCell   *cell;

	foreach(cell, tables)
	{
		Relation	table = table_open(lfirst_oid(cell), NoLock);

		found |= table->trigdesc != NULL && table->trigdesc->trig_truncate_before_statement;
		table_close(table, NoLock);
	}
	return found;
}

static List *
before_truncate(TruncateStmt *statement)
{
	List	   *tables = NIL;
	bool		concerned = false;
	ListCell   *cell;

	foreach(cell, statement->relations)
		concerned |= is_consumed_child(RangeVarGetRelid(lfirst(cell), NoLock, true));
	foreach(cell, concerned ? statement->relations : NIL)
	{
		RangeVar   *name = lfirst(cell);
		Oid			relid = RangeVarGetRelid(name, NoLock, true);

		if (!is_table(relid) || pg_class_aclcheck(relid, GetUserId(), ACL_TRUNCATE) != ACLCHECK_OK || !lock_named(name, relid))
			return NIL;
		tables = list_concat_unique_oid(tables, name->inh ? find_all_inheritors(relid, AccessExclusiveLock, NULL) : list_make1_oid(relid));
	}
	if (tables == NIL || may_run_triggers_first(statement, tables))
		return NIL;
	follow_truncation(tables);
	foreach(cell, tables)
		if (capture_consumers(lfirst_oid(cell)) == NIL)
			tables = foreach_delete_current(tables, cell);
	capture_expect_truncation(tables);
	return tables;
}

List *
partitions_before_command(Node *command)
{
	if (XactReadOnly || IsInParallelMode())
		return NIL;
	lock_new_parents(command);
	if (IsA(command, TruncateStmt))
		return before_truncate((TruncateStmt *) command);
	if (IsA(command, DropStmt) && ((DropStmt *) command)->removeType == OBJECT_TABLE)
		before_drop((DropStmt *) command);
	else if (IsA(command, AlterTableStmt))
		before_alter_table((AlterTableStmt *) command);
	return NIL;
}

/* PostgreSQL looks the names up again, and may have found a table that was created meanwhile. */
void
partitions_after_command(List *truncated)
{
	ListCell   *cell;

	foreach(cell, truncated)
		if (capture_take_expected_truncation(lfirst_oid(cell)))
			invalidate_consumers(lfirst_oid(cell), REASON_SOURCE_TRUNCATED, REFILL_AT_COMMIT);
}
