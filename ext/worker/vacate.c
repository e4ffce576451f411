/*
 * Utility commands that concern the worker.
 *
 * Dropping, renaming, moving or copying a database fails while anyone else is
 * connected to it. So a backend about to do that claims the database until its
 * transaction ends, and the launcher leaves claimed databases off the list that
 * it gives the worker.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "commands/dbcommands.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "board.h"
#include "hints.h"
#include "launcher.h"
#include "shared.h"

#define MAX_CLAIMS 256
#define LEAVE_TIMEOUT_MS 2000

static pg_atomic_uint32 *claims;	/* database OIDs; InvalidOid where free */
static List *my_claims;			/* positions in claims */
static bool changed_databases;
static bool changed_roles;
static ProcessUtility_hook_type next_utility_hook;

bool
vacate_wanted(Oid database)
{
	for (int i = 0; i < MAX_CLAIMS; i++)
		if (pg_atomic_read_u32(&claims[i]) == database)
			return true;
	return false;
}

/* Keeps those who cannot run the command from sending the worker away. */
static bool
may_claim(Oid database)
{
	HeapTuple	tuple = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(database));
	Form_pg_database form;
	bool		allowed;

	if (!HeapTupleIsValid(tuple))
		return false;
	form = (Form_pg_database) GETSTRUCT(tuple);
	allowed = has_privs_of_role(GetUserId(), form->datdba) || form->datistemplate;
	ReleaseSysCache(tuple);
	return allowed;
}

static void
claim(Oid database)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	for (int i = 0; i < MAX_CLAIMS; i++)
	{
		uint32		unclaimed = InvalidOid;

		if (pg_atomic_compare_exchange_u32(&claims[i], &unclaimed, database))
		{
			my_claims = lappend_int(my_claims, i);
			break;
		}
	}
	MemoryContextSwitchTo(caller);
}

/*
 * The worker takes its note about a database down once its sessions there have
 * ended. Wait for that: DROP DATABASE WITH (FORCE) does not wait by itself, and
 * an ordinary owner may not terminate a superuser's session.
 */
static void
vacate(const char *name)
{
	Oid			database = get_database_oid(name, true);

	changed_databases = true;
	if (!may_claim(database))
		return;
	claim(database);
	hints_give(HINT_DATABASES, InvalidOid, InvalidOid);
	for (int ms = 0; ms < LEAVE_TIMEOUT_MS && board_read(database, InvalidOid) != NULL; ms++)
	{
		CHECK_FOR_INTERRUPTS();
		pg_usleep(1000);
	}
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
	if (IsA(command, CreatedbStmt))
	{
		DefElem    *template = find_option(((CreatedbStmt *) command)->options, "template");

		vacate(template && template->arg ? defGetString(template) : "template1");
	}
	else if (IsA(command, DropdbStmt))
		vacate(((DropdbStmt *) command)->dbname);
	else if (IsA(command, RenameStmt) && ((RenameStmt *) command)->renameType == OBJECT_DATABASE)
		vacate(((RenameStmt *) command)->subname);
	else if (IsA(command, RenameStmt) && ((RenameStmt *) command)->renameType == OBJECT_ROLE)
		changed_databases = true;
	else if (IsA(command, AlterRoleStmt) || IsA(command, GrantRoleStmt) || IsA(command, ReassignOwnedStmt))
		changed_roles = true;
	else if (IsA(command, AlterDatabaseStmt))
	{
		changed_databases = true;
		if (find_option(((AlterDatabaseStmt *) command)->options, "tablespace"))
			vacate(((AlterDatabaseStmt *) command)->dbname);
	}
	else if (IsA(command, CreateExtensionStmt) || IsA(command, DropOwnedStmt) ||
			 (IsA(command, DropStmt) && ((DropStmt *) command)->removeType == OBJECT_EXTENSION))
		hints_note_catalog();
}

static void
process_utility(PlannedStmt *statement, const char *text, bool read_only_tree, ProcessUtilityContext context,
				ParamListInfo params, QueryEnvironment *environment, DestReceiver *dest, QueryCompletion *completion)
{
	Node	   *command = statement->utilityStmt;
	bool		commits_prepared = IsA(command, TransactionStmt) &&
		((TransactionStmt *) command)->kind == TRANS_STMT_COMMIT_PREPARED;

	before_command(command);
	(next_utility_hook ? next_utility_hook : standard_ProcessUtility)
		(statement, text, read_only_tree, context, params, environment, dest, completion);

	/* Nothing remembers what the prepared transaction wrote. */
	if (commits_prepared)
		hints_give(HINT_MISSED, MyDatabaseId, InvalidOid);
}

static void
at_transaction_end(XactEvent event, void *arg)
{
	ListCell   *cell;

	if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE)
		return;
	if (changed_roles)
		hints_give(HINT_ROLES, InvalidOid, InvalidOid);
	changed_roles = false;
	if (!changed_databases)
		return;
	foreach(cell, my_claims)
		pg_atomic_write_u32(&claims[lfirst_int(cell)], InvalidOid);
	my_claims = NIL;
	changed_databases = false;
	hints_give(HINT_DATABASES, InvalidOid, InvalidOid);
}

static void
initialize_shared(void)
{
	for (int i = 0; i < MAX_CLAIMS; i++)
		pg_atomic_init_u32(&claims[i], InvalidOid);
}

void
vacate_init(void)
{
	shared_reserve("pg_trickle claims", MAX_CLAIMS * sizeof(pg_atomic_uint32), (void **) &claims, initialize_shared);
	RegisterXactCallback(at_transaction_end, NULL);
	next_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
}
