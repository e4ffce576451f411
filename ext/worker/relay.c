/*
 * The launcher's conversation with the worker: settings, databases and hints go
 * down; notes for the board and lines for the log come up. worker/link is the
 * other side, and describes the messages.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "board.h"
#include "hints.h"
#include "launcher.h"
#include "settings.h"
#include "vacate.h"

#define UNIX_EPOCH_US ((POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * USECS_PER_DAY)

/* How long to let hints gather while writes keep coming. The worker sets it. */
static int	pace_ms = 1;

static void
send_settings(StringInfo out)
{
	appendStringInfoString(out, "{\"settings\":");
	settings_append_json(out);
	appendStringInfoString(out, "}\n");
}

/* Names in shared catalogs have no known encoding, so they go as hex. */
static void
append_name(StringInfo out, const char *name)
{
	appendStringInfoChar(out, '"');
	for (; *name; name++)
		appendStringInfo(out, "%02x", (unsigned char) *name);
	appendStringInfoChar(out, '"');
}

static void
append_databases(StringInfo out)
{
	Relation	catalog = table_open(DatabaseRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(catalog, 0, NULL);
	const char *separator = "";
	HeapTuple	tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(tuple);

		if (!database->datallowconn || database_is_invalid_form(database) || vacate_wanted(database->oid))
			continue;
		appendStringInfo(out, "%s{\"oid\":%u,\"name\":", separator, database->oid);
		append_name(out, NameStr(database->datname));
		appendStringInfoChar(out, '}');
		separator = ",";
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
}

/* Say which databases the worker may enter, and as whom. */
static void
send_cluster(StringInfo out)
{
	MemoryContext caller = CurrentMemoryContext;

	StartTransactionCommand();
	appendStringInfoString(out, "{\"cluster\":{\"role\":");
	append_name(out, GetUserNameFromId(BOOTSTRAP_SUPERUSERID, false));
	appendStringInfoString(out, ",\"databases\":[");
	append_databases(out);
	appendStringInfoString(out, "]}}\n");
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
}

/* Returns whether there were any. */
static bool
send_hints(StringInfo out)
{
	Hint	   *hints;
	int			count = hints_take(&hints);
	bool		databases_changed = false;

	if (count == 0)
		return false;
	for (int i = 0; i < count; i++)
		databases_changed |= hints[i].kind == HINT_DATABASES || hints[i].kind == HINT_MISSED;
	if (databases_changed)
		send_cluster(out);

	appendStringInfoString(out, "{\"hints\":[");
	for (int i = 0; i < count; i++)
		appendStringInfo(out, "%s{\"kind\":%d,\"database\":%u,\"relid\":%u,\"rows\":" INT64_FORMAT
						 ",\"first\":" INT64_FORMAT ",\"last\":" INT64_FORMAT "}",
						 i > 0 ? "," : "", hints[i].kind, hints[i].database, hints[i].relid, hints[i].rows,
						 hints[i].first + UNIX_EPOCH_US, hints[i].last + UNIX_EPOCH_US);
	appendStringInfoString(out, "]}\n");
	return true;
}

static char *
next_field(char **line)
{
	return *line ? strsep(line, "\t") : "";
}

static void
write_log(int level, char *fields)
{
	char	   *message = next_field(&fields);
	char	   *detail = next_field(&fields);
	char	   *hint = next_field(&fields);

	ereport(level,
			(errmsg_internal("%s", message),
			 *detail ? errdetail_internal("%s", detail) : 0,
			 *hint ? errhint("%s", hint) : 0));
}

static void
obey(char *line)
{
	char	   *verb = next_field(&line);

	if (strcmp(verb, "post") == 0)
	{
		Oid			database = atooid(next_field(&line));
		Oid			relid = atooid(next_field(&line));

		if (line != NULL)
			board_post(database, relid, line);
		else
			board_remove(database, relid);
	}
	else if (strcmp(verb, "pace") == 0)
		pace_ms = atoi(next_field(&line));
	else if (strcmp(verb, "log") == 0)
		write_log(LOG, line);
	else if (strcmp(verb, "warning") == 0)
		write_log(WARNING, line);
}

/*
 * Send hints if it is time, and return how long until it is time again; -1 if
 * the latch will say. Hints stay in shared memory, where they merge, for as
 * long as the worker is not reading.
 */
static long
pass_on_hints(Child *worker, TimestampTz *next)
{
	TimestampTz now = GetCurrentTimestamp();
	long		remaining = TimestampDifferenceMilliseconds(now, *next);

	if (worker->outgoing.len > 0)
		return -1;
	if (remaining > 0 && remaining <= pace_ms && !hints_urgent())
		return remaining;
	*next = 0;
	if (!send_hints(&worker->outgoing))
		return -1;
	*next = TimestampTzPlusMilliseconds(now, pace_ms);
	return pace_ms;
}

/* Serve the worker until it ends or the launcher is told to. */
void
relay(Child *worker)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext round = AllocSetContextCreate(caller, "pg_trickle relay", ALLOCSET_DEFAULT_SIZES);
	TimestampTz next_hints = 0;

	MemoryContextSwitchTo(round);
	send_settings(&worker->outgoing);
	send_cluster(&worker->outgoing);
	while (!ShutdownRequestPending && child_exchange(worker))
	{
		char	   *line;

		while ((line = child_next_line(worker)) != NULL)
			obey(line);
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
			send_settings(&worker->outgoing);
		}
		child_wait(worker, pass_on_hints(worker, &next_hints));
		MemoryContextReset(round);
	}
	MemoryContextSwitchTo(caller);
}
