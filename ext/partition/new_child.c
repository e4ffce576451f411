#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "fmgr.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

#include "ext/catalog/names.h"
#include "ext/lock/backoff_lock.h"
#include "ext/lock/locks.h"
#include "ext/partition/new_child.h"

/* The names of the tables that the command gives a child. */
static List *
new_parents(Node *command)
{
	List	   *parents = NIL;
	ListCell   *cell;

	if (IsA(command, CreateStmt) || IsA(command, CreateForeignTableStmt))
		return ((CreateStmt *) command)->inhRelations;
	foreach(cell, IsA(command, AlterTableStmt) ? ((AlterTableStmt *) command)->cmds : NIL)
	{
		AlterTableCmd *action = lfirst(cell);

		if (action->subtype == AT_AttachPartition)
			parents = lappend(parents, ((AlterTableStmt *) command)->relation);
		else if (action->subtype == AT_AddInherit)
			parents = lappend(parents, action->def);
	}
	return parents;
}

void
lock_new_parents(Node *command)
{
	List	   *parents = new_parents(command);
	ListCell   *cell;

	foreach(cell, parents)
	{
		Oid			parent = RangeVarGetRelid(lfirst(cell), NoLock, true);
		LOCKTAG		tag = children_lock(parent);

		/* PostgreSQL will refuse any other role, which must therefore lock nothing. */
		if (role_owns(GetUserId(), parent))
			(void) LockAcquire(&tag, RowExclusiveLock, false, false);
	}
}

/* The members of a hierarchy that can have children, which a leaf partition cannot. */
static List *
possible_parents(Oid root)
{
	List	   *members = find_all_inheritors(root, NoLock, NULL);
	ListCell   *cell;

	foreach(cell, members)
		if (get_rel_relispartition(lfirst_oid(cell)) && get_rel_relkind(lfirst_oid(cell)) != RELKIND_PARTITIONED_TABLE)
			members = foreach_delete_current(members, cell);
	return members;
}

/* lock_hierarchy(root oid) waits for the transactions that are adding a table under it, and holds up later ones. */
PG_FUNCTION_INFO_V1(pgt_lock_hierarchy);
Datum
pgt_lock_hierarchy(PG_FUNCTION_ARGS)
{
	List	   *locked = NIL;
	List	   *to_lock;
	ListCell   *cell;

	while ((to_lock = list_difference_oid(possible_parents(PG_GETARG_OID(0)), locked)) != NIL)
	{
		foreach(cell, to_lock)
			lock_tag_with_backoff(children_lock(lfirst_oid(cell)), ShareLock);
		locked = list_concat(locked, to_lock);
		AcceptInvalidationMessages();
	}
	PG_RETURN_VOID();
}
