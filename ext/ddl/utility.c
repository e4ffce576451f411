/*
 * The commands that no event trigger of ours would see: COPY, those on roles and
 * databases, and those that bring or take away the extension itself. This runs
 * in every database, with the extension or without.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/inval.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "ext/capture/commit_work.h"
#include "ext/capture/invalidation.h"
#include "ext/catalog/catalog.h"
#include "ext/catalog/privileged.h"
#include "ext/ddl/utility.h"
#include "ext/lock/deadlock.h"
#include "ext/partition/commands.h"
#include "ext/refresh/on_read.h"
#include "ext/stream/stream.h"
#include "ext/worker/vacate.h"
#include "ext/worker/wakeups.h"

static ProcessUtility_hook_type next_hook;

/* Counts the invalidations of roles that this backend has taken in. */
static uint64 role_changes;

static void
before_copy(CopyStmt *copy)
{
	Oid			relid = copy->is_from && !XactReadOnly ? RangeVarGetRelid(copy->relation, NoLock, true) : InvalidOid;

	if (OidIsValid(relid) && OidIsValid(get_extension_oid("pg_trickle", true)) && stream_exists(relid) &&
		pg_class_aclcheck(relid, GetUserId(), ACL_DELETE) == ACLCHECK_OK)
		system_select("SELECT " INTERNAL_SCHEMA ".empty_for_load($1)", relid, 0, 0);
}

/* COPY reads a table without the executor. pg_dump's transaction is read-only, and takes the table as it is. */
static bool
refresh_before_copy(CopyStmt *copy)
{
	return !copy->is_from && copy->relation != NULL && !XactReadOnly && refresh_for_reading(RangeVarGetRelid(copy->relation, NoLock, true));
}

/*
 * DETACH CONCURRENTLY hides the partition when its first transaction commits, and
 * may never get to its second. So that first one follows it, as it commits. If
 * the command is refused, all of this is rolled back with it.
 */
static void
before_alter_table(AlterTableStmt *statement)
{
	AlterTableCmd *command = linitial(statement->cmds);
	PartitionCmd *detach = command->subtype == AT_DetachPartition ? (PartitionCmd *) command->def : NULL;
	Oid			partition = detach && detach->concurrent && !XactReadOnly ? RangeVarGetRelid(detach->name, NoLock, true) : InvalidOid;
	List	   *tables = OidIsValid(partition) && !IsTransactionBlock() ? find_all_inheritors(partition, NoLock, NULL) : NIL;
	ListCell   *cell;

	commit_work.detaching |= tables != NIL;
	foreach(cell, tables)
		invalidate_consumers(lfirst_oid(cell), NULL, REFILL_AT_COMMIT);
}

static DefElem *
find_option(List *options, const char *name)
{
	ListCell   *cell;

	foreach(cell, options)
		if (strcmp(lfirst_node(DefElem, cell)->defname, name) == 0)
			return lfirst(cell);
	return NULL;
}

static void
before_command(Node *command)
{
	DefElem    *template;

	switch (nodeTag(command))
	{
		case T_CopyStmt:
			before_copy((CopyStmt *) command);
			break;
		case T_AlterTableStmt:
			before_alter_table((AlterTableStmt *) command);
			break;
		case T_CreatedbStmt:
			template = find_option(((CreatedbStmt *) command)->options, "template");
			vacate(template && template->arg ? defGetString(template) : "template1");
			break;
		case T_DropdbStmt:
			vacate(((DropdbStmt *) command)->dbname);
			break;
		case T_AlterDatabaseStmt:
			wakeups_note(WAKEUP_DATABASES);
			if (find_option(((AlterDatabaseStmt *) command)->options, "tablespace"))
				vacate(((AlterDatabaseStmt *) command)->dbname);
			break;
		case T_RenameStmt:
			if (((RenameStmt *) command)->renameType == OBJECT_DATABASE)
				vacate(((RenameStmt *) command)->subname);
			/* The name of the worker's role travels with the list of databases. */
			if (((RenameStmt *) command)->renameType == OBJECT_ROLE)
				wakeups_note(WAKEUP_DATABASES);
			break;
		case T_CreateExtensionStmt:
		case T_AlterExtensionStmt:
		case T_DropOwnedStmt:
			wakeups_note(WAKEUP_CATALOG);
			break;
		case T_DropStmt:
			if (((DropStmt *) command)->removeType == OBJECT_EXTENSION)
				wakeups_note(WAKEUP_CATALOG);
			break;
		default:
			break;
	}
}

/*
 * Whether the command can change what a query returns to some role that exists. Memberships and
 * a few attributes decide which row policies apply, and current_user is a role's name. A
 * database's owner is a member of pg_database_owner.
 */
static bool
may_change_roles(Node *command)
{
	List	   *options;

	switch (nodeTag(command))
	{
		case T_CreateRoleStmt:
			options = ((CreateRoleStmt *) command)->options;
			return find_option(options, "addroleto") != NULL;
		case T_AlterRoleStmt:
			options = ((AlterRoleStmt *) command)->options;
			return find_option(options, "bypassrls") || find_option(options, "superuser") ||
				find_option(options, "inherit") || find_option(options, "rolemembers");
		case T_RenameStmt:
			return ((RenameStmt *) command)->renameType == OBJECT_ROLE;
		case T_AlterOwnerStmt:
			return ((AlterOwnerStmt *) command)->objectType == OBJECT_DATABASE;
		case T_DropOwnedStmt:
		case T_DropRoleStmt:
		case T_GrantRoleStmt:
		case T_ReassignOwnedStmt:
			return true;
		default:
			return false;
	}
}

/*
 * Once this transaction has committed, the worker checks every table. The invalidation
 * makes each backend read its stream tables again, and it outlasts PREPARE TRANSACTION.
 */
static void
check_all_after_commit(void)
{
	wakeups_note(WAKEUP_ROLES);
	CacheInvalidateCatalog(AuthIdRelationId);
}

static void
after_command(Node *command)
{
	/* A function that catches errors can tell a new label only after the commit, so no refresh before then follows it. */
	if (IsA(command, AlterEnumStmt) && ((AlterEnumStmt *) command)->oldVal == NULL && OidIsValid(catalog_relid("stream")))
		check_all_after_commit();
	if (!may_change_roles(command))
		return;
	check_all_after_commit();
	if (OidIsValid(get_extension_oid("pg_trickle", true)) && catalog_version() >= 2)
	{
		CommandCounterIncrement();
		system_select("SELECT " INTERNAL_SCHEMA ".warn_of_role_change()", InvalidOid, 0, 0);
	}
}

/* Whether the command can take a lock that a writer's commit waits for. */
static bool
may_block_commits(Node *command)
{
	switch (nodeTag(command))
	{
		case T_CreateStmt:
			return ((CreateStmt *) command)->inhRelations != NIL;
		case T_AlterTableStmt:
		case T_AlterObjectSchemaStmt:
		case T_AlterPolicyStmt:
		case T_ClusterStmt:
		case T_CreatePolicyStmt:
		case T_CreateTrigStmt:
		case T_DropOwnedStmt:
		case T_DropStmt:
		case T_IndexStmt:
		case T_LockStmt:
		case T_ReassignOwnedStmt:
		case T_RefreshMatViewStmt:
		case T_ReindexStmt:
		case T_RenameStmt:
		case T_RuleStmt:
		case T_TruncateStmt:
		case T_VacuumStmt:
		case T_ViewStmt:
			return OidIsValid(catalog_relid("stream"));
		default:
			return false;
	}
}

/* These close every portal, and so would run the work that is scheduled for the commit. */
static bool
closes_all_portals(Node *command)
{
	return (IsA(command, ClosePortalStmt) && ((ClosePortalStmt *) command)->portalname == NULL) || IsA(command, DiscardStmt);
}

static void
count_role_change(Datum arg, int cache, uint32 hash)
{
	role_changes++;
}

/* Nothing remembers what a prepared transaction did. Its invalidations show whether all tables must be checked. */
static void
after_commit_prepared(uint64 role_changes_before)
{
	wakeups_send(WAKEUP_MISSED, MyDatabaseId, InvalidOid);
	AcceptInvalidationMessages();
	if (role_changes != role_changes_before)
		wakeups_send(WAKEUP_ROLES, InvalidOid, InvalidOid);
}

static void
process_utility(PlannedStmt *statement, const char *text, bool read_only_tree, ProcessUtilityContext context,
				ParamListInfo params, QueryEnvironment *environment, DestReceiver *dest, QueryCompletion *completion)
{
	Node	   *command = statement->utilityStmt;
	bool		commits_prepared = IsA(command, TransactionStmt) &&
		((TransactionStmt *) command)->kind == TRANS_STMT_COMMIT_PREPARED;
	uint64		role_changes_before = role_changes;
	bool		yields = may_block_commits(command);
	bool		refreshed = false;
	bool		reschedule;

	before_command(command);
	if (IsA(command, CopyStmt))
		refreshed = refresh_before_copy((CopyStmt *) command);
	if (refreshed)
		PushActiveSnapshot(GetTransactionSnapshot());
	reschedule = closes_all_portals(command) && commit_work_cancel();

	/* An error stops all timers, so after ROLLBACK TO SAVEPOINT ours is started again. */
	if (yields)
		deadlock_begin_command();
	else if (deadlock_is_yielding())
		deadlock_yield();
	PG_TRY();
	{
		List	   *truncated = yields ? partitions_before_command(command) : NIL;

		next_hook(statement, text, read_only_tree, context, params, environment, dest, completion);
		partitions_after_command(truncated);
	}
	PG_FINALLY();
	{
		if (yields)
			deadlock_end_command();
		if (reschedule)
			commit_work_schedule();
	}
	PG_END_TRY();

	if (refreshed)
		PopActiveSnapshot();
	after_command(command);
	if (commits_prepared)
		after_commit_prepared(role_changes_before);
}

void
utility_init(void)
{
	next_hook = ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = process_utility;
	CacheRegisterSyscacheCallback(AUTHOID, count_role_change, (Datum) 0);
}
