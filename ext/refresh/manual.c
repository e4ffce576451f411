/* refresh_stream_table(): a refresh in the caller's transaction. */
#include "postgres.h"

#include "access/xact.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "ext/catalog/catalog.h"
#include "ext/catalog/names.h"
#include "ext/common/reasons.h"
#include "ext/execute/compare.h"
#include "ext/lock/deadlock.h"
#include "ext/lock/retry.h"
#include "ext/refresh/manual.h"
#include "ext/refresh/populate.h"
#include "ext/stream/errors.h"

/* Which of the stream tables that a table reads, at any depth, are refreshed before it. Paused ones never are. */
typedef enum Upstream
{
	UPSTREAM_NONE,
	UPSTREAM_AUTOMATIC,			/* all but the manual ones */
	UPSTREAM_ALL				/* this also fills materialized views that have no data */
} Upstream;

static List *add_upstream(List *order, Oid relid, Upstream which);

/* An on_commit table is behind only what this transaction does, and its lock holds up writers. */
static List *
add_table(List *order, Stream *stream, Upstream which)
{
	Oid			relid = stream->relid;
	bool		current = stream->on_commit && !TransactionIdIsValid(GetTopTransactionIdIfAny()) && has_frontier(stream);

	order = add_upstream(order, relid, which);
	return current && order == NIL ? order : lappend_oid(order, relid);
}

/*
 * Add a table's upstream tables, each after its own. Refreshing one holds up its
 * writers, so it takes the right to capture it, or to refresh it by name.
 */
static List *
add_upstream(List *order, Oid relid, Upstream which)
{
	Stream	   *stream = which != UPSTREAM_NONE ? stream_open(relid) : NULL;
	List	   *tables = stream ? list_copy(stream->tables) : NIL;
	Oid			owner = stream ? stream->owner : InvalidOid;
	ListCell   *cell;

	check_stack_depth();
	foreach(cell, tables)
	{
		Oid			table = lfirst_oid(cell);
		Stream	   *upstream;

		if (list_member_oid(order, table) || !stream_exists(table) ||
			(pg_class_aclcheck(table, owner, ACL_TRIGGER) != ACLCHECK_OK && !(which == UPSTREAM_ALL && role_owns(GetUserId(), table))))
			continue;
		if (which == UPSTREAM_ALL && !stream_is_paused(table))
			populate(table);
		upstream = stream_open(table);
		if (upstream != NULL && !upstream->paused && (which == UPSTREAM_ALL || upstream->scheduled || upstream->on_commit))
			order = add_table(order, upstream, which);
	}
	return order;
}

static Oid
owned_stream_table(FunctionCallInfo fcinfo)
{
	Oid			relid = stream_table_named(PG_ARGISNULL(0) ? NULL : PG_GETARG_TEXT_PP(0), false);

	require_owner(relid, GetUserId());
	PreventCommandIfReadOnly("refresh of a stream table");
	refresh_check_not_nested();
	return relid;
}

static RefreshMode
requested_mode(FunctionCallInfo fcinfo)
{
	char	   *name = PG_ARGISNULL(1) ? "AUTO" : text_to_cstring(PG_GETARG_TEXT_PP(1));

	for (RefreshMode mode = MODE_AUTO; mode <= MODE_DIFFERENTIAL; mode++)
		if (pg_strcasecmp(name, refresh_mode_names[mode]) == 0)
			return mode;
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("invalid refresh_mode \"%s\"", name),
			 errhint("Use 'AUTO', 'FULL' or 'DIFFERENTIAL'.")));
}

typedef struct ManualRefresh
{
	Oid			relid;
	RefreshMode mode;			/* as asked for, and then as done */
	Upstream	upstream;		/* only with UPSTREAM_ALL does REPEATABLE READ keep its own snapshot */
	ResourceOwner owner;		/* the caller's, with which the moment's snapshot is left registered */
	Stream	   *stream;
	Moment		moment;
} ManualRefresh;

static void
compare(Execution *execution, void *found)
{
	*(Comparison *) found = execute_compare(execution);
}

/* The plan has filled the table. A user who asks for FULL must get the query's rows even if the plan is wrong. */
static void
check_against_query(Stream *stream, const Moment *moment)
{
	RefreshRequest request = {.mode = MODE_FULL,.repair = true,.from_query = true};
	Comparison	found;

	refresh_examine(stream, moment, compare, &found);
	if (found.missing == 0 && found.extra == 0)
		return;
	if (found.doubt == NULL)
	{
		request.reason = REASON_PLAN_MISMATCH;
		ereport(WARNING,
				(errcode(ERRCODE_DATA_EXCEPTION),
				 errmsg("the plan of stream table \"%s\" gives other rows than its query", get_rel_name(stream->relid)),
				 errdetail("The table now holds the query's rows, and will be recomputed from the query in each refresh."),
				 errhint("Check that the functions it calls are as deterministic as their labels say, and that its sources' "
						 "constraints hold. Then refresh it in FULL again.")));
	}
	refresh_stream(stream, moment, request);
}

static void
refresh_in_order(void *arg)
{
	ManualRefresh *manual = arg;
	List	   *streams;
	Stream	   *stream;
	RefreshRequest request = {.mode = manual->mode,.repair = manual->mode == MODE_FULL};
	RefreshMode done;
	Moment		moment;

	blame_refresh_of(manual->relid, false);
	populate(manual->relid);
	streams = moment_lock(lappend_oid(add_upstream(NIL, manual->relid, manual->upstream), manual->relid));
	stream = streams ? llast(streams) : NULL;
	blame_refresh_of(manual->relid, false);
	if (stream == NULL || stream->relid != manual->relid)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_TABLE),
				 errmsg("stream table was dropped while it waited for its refresh")));
	if (request.mode == MODE_DIFFERENTIAL && !stream->plan->incremental)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("stream table \"%s\" cannot be refreshed differentially: %s", get_rel_name(stream->relid), stream->reason),
				 errhint("Leave refresh_mode out, or use 'FULL'.")));

	moment = moment_take(streams, manual->upstream != UPSTREAM_ALL);
	for (int i = 0; i < list_length(streams) - 1; i++)
		refresh_stream(list_nth(streams, i), &moment, (RefreshRequest) {0});
	done = refresh_stream(stream, &moment, request).mode;
	if (request.repair && stream->plan->incremental && !stream_always_recomputes(stream))
		check_against_query(stream, &moment);

	manual->mode = done;
	manual->stream = stream;
	manual->moment = moment;
	manual->moment.snapshot = RegisterSnapshotOnOwner(moment.snapshot, manual->owner);
	moment_release(&moment);
}

static ErrorData *
try_refresh(ManualRefresh *manual)
{
	PreventCommandIfParallelMode("refresh of a stream table");
	deadlock_yield();
	return retry_until_done(refresh_in_order, manual);
}

/* The caller must release the moment. Errors of upstream tables are shown as far as the role may read them. */
static ManualRefresh
refresh_with_upstream(Oid relid, RefreshMode mode, Upstream upstream, Oid role)
{
	ManualRefresh manual = {relid, mode, upstream, CurrentResourceOwner};
	ErrorData  *error;

	if ((error = try_refresh(&manual)) != NULL)
		raise_refresh_error(error, role, relid);
	return manual;
}

PG_FUNCTION_INFO_V1(pgt_refresh_stream_table);
Datum
pgt_refresh_stream_table(PG_FUNCTION_ARGS)
{
	Oid			relid = owned_stream_table(fcinfo);
	ManualRefresh done = refresh_with_upstream(relid, requested_mode(fcinfo), UPSTREAM_ALL, GetUserId());

	moment_release(&done.moment);
	PG_RETURN_TEXT_P(cstring_to_text(refresh_mode_names[done.mode]));
}

static void
refresh_as_needed(Oid relid, Upstream upstream, Oid role)
{
	ManualRefresh done = refresh_with_upstream(relid, MODE_AUTO, upstream, role);

	moment_release(&done.moment);
}

/* refresh_with_upstream(relid oid) */
PG_FUNCTION_INFO_V1(pgt_refresh_with_upstream);
Datum
pgt_refresh_with_upstream(PG_FUNCTION_ARGS)
{
	refresh_as_needed(PG_GETARG_OID(0), UPSTREAM_AUTOMATIC, relation_owner(PG_GETARG_OID(0)));
	PG_RETURN_VOID();
}

/* refresh_alone(relid oid) */
PG_FUNCTION_INFO_V1(pgt_refresh_alone);
Datum
pgt_refresh_alone(PG_FUNCTION_ARGS)
{
	refresh_as_needed(PG_GETARG_OID(0), UPSTREAM_NONE, relation_owner(PG_GETARG_OID(0)));
	PG_RETURN_VOID();
}

bool
refresh_adopted_view(Oid relid)
{
	ManualRefresh manual = {relid, MODE_AUTO, UPSTREAM_AUTOMATIC, CurrentResourceOwner};
	ErrorData  *error;

	refresh_check_not_nested();
	if ((error = try_refresh(&manual)) == NULL)
		moment_release(&manual.moment);
	else if (error->sqlerrcode != ERRCODE_OBJECT_IN_USE)
		raise_refresh_error(error, GetUserId(), relid);
	return error == NULL;
}

void
refresh_for_caller(Oid relid)
{
	refresh_as_needed(relid, UPSTREAM_ALL, GetUserId());
}

void
refresh_and_examine(FunctionCallInfo fcinfo, Examiner examine, void *arg)
{
	ManualRefresh done = refresh_with_upstream(owned_stream_table(fcinfo), MODE_AUTO, UPSTREAM_ALL, GetUserId());

	refresh_examine(done.stream, &done.moment, examine, arg);
	moment_release(&done.moment);
}
