/*
 * Each backend's cache of stream tables. An invalidation that may concern one
 * only marks it, since a refresh may be using it. The next stream_open() reads
 * it again, and the end of the transaction frees it.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "ext/capture/commit_work.h"
#include "ext/capture/pending.h"
#include "ext/catalog/catalog.h"
#include "ext/catalog/privileged.h"
#include "ext/common/arrays.h"
#include "ext/common/settings.h"
#include "ext/lock/retry.h"
#include "ext/stream/errors.h"
#include "ext/stream/stream.h"

#define MAX_READS 20

/* A backend may keep thousands of stream tables, and the unused end of each one's last block adds up. */
#define STREAM_MEMORY_SIZES 0, 1024, 2048

const char *const refresh_mode_names[] = {"AUTO", "FULL", "DIFFERENTIAL", "NO_CHANGES"};

uint64		streams_prepared;

static HTAB *streams;

/*
 * Until a stream table has been read, nothing says which invalidations concern
 * it. So those that arrive meanwhile are kept, and then played again.
 */
static bool reading;
static List *missed_relations;	/* both in TopTransactionContext */
static List *missed_types;
static bool missed_function;

static bool any_expired;

/* The invalidation that is being sent is stream_discard_function_plans()'s, and no function has changed. */
static bool discarding_plans;

static void
expire(Stream *stream)
{
	stream->valid = false;
	stream->plan->stale = true;
	any_expired = true;
}

void
stream_end_transaction(void)
{
	HASH_SEQ_STATUS all;
	Stream	   *stream;

	reading = false;
	if (!any_expired)
		return;
	any_expired = false;
	hash_seq_init(&all, streams);
	while ((stream = hash_seq_search(&all)) != NULL)
	{
		if (stream->valid)
			continue;
		if (stream->memory != NULL)
			MemoryContextDelete(stream->memory);
		hash_search(streams, &stream->relid, HASH_REMOVE, NULL);
	}
}

/* InvalidOid stands for all. */
static void
relation_changed(Datum arg, Oid relid)
{
	HASH_SEQ_STATUS all;
	Stream	   *stream;

	if (reading)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

		missed_relations = lappend_oid(missed_relations, relid);
		MemoryContextSwitchTo(caller);
	}
	hash_seq_init(&all, streams);
	while ((stream = hash_seq_search(&all)) != NULL)
		if (stream->valid && (!OidIsValid(relid) || relid == stream->relid || list_member_oid(stream->relations, relid)))
			expire(stream);
}

static void
object_changed(Datum arg, int cache, uint32 hash)
{
	relation_changed(arg, InvalidOid);
}

/* Functions are created all the time, and only a query that uses some user-defined object can depend on one. */
static void
function_changed(Datum arg, int cache, uint32 hash)
{
	HASH_SEQ_STATUS all;
	Stream	   *stream;

	if (discarding_plans)
		return;
	missed_function |= reading;
	hash_seq_init(&all, streams);
	while ((stream = hash_seq_search(&all)) != NULL)
		if (stream->valid && stream->calls_user_code)
			expire(stream);
}

/* The plan cache has no other way to discard only the plans that depend on one function. */
void
stream_discard_function_plans(const Stream *stream)
{
	ListCell   *cell;

	foreach(cell, stream->plan->replan_calls_of)
	{
		uint32		hash = GetSysCacheHashValue1(PROCOID, ObjectIdGetDatum((Oid) lfirst_int(cell)));

		discarding_plans = true;
		PG_TRY();
		{
			CallSyscacheCallbacks(PROCOID, hash);
		}
		PG_FINALLY();
		{
			discarding_plans = false;
		}
		PG_END_TRY();
	}
}

/* Every new table has a type, so only the types that a query uses count. */
static void
type_changed(Datum arg, int cache, uint32 hash)
{
	HASH_SEQ_STATUS all;
	Stream	   *stream;

	if (reading)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

		missed_types = lappend_int(missed_types, (int) hash);
		MemoryContextSwitchTo(caller);
	}
	hash_seq_init(&all, streams);
	while ((stream = hash_seq_search(&all)) != NULL)
		if (stream->valid && (hash == 0 || list_member_int(stream->type_hashes, (int) hash)))
			expire(stream);
}

void
stream_init(void)
{
	static const int caches[] = {
		COLLOID, TSCONFIGOID, TSDICTOID, NAMESPACEOID, AUTHOID, AUTHMEMROLEMEM
	};
	HASHCTL		options = {.keysize = sizeof(Oid),.entrysize = sizeof(Stream)};

	streams = hash_create("pg_trickle stream tables", 8, &options, HASH_ELEM | HASH_BLOBS);
	CacheRegisterRelcacheCallback(relation_changed, (Datum) 0);
	CacheRegisterSyscacheCallback(TYPEOID, type_changed, (Datum) 0);
	CacheRegisterSyscacheCallback(PROCOID, function_changed, (Datum) 0);
	CacheRegisterSyscacheCallback(OPEROID, function_changed, (Datum) 0);
	for (int i = 0; i < lengthof(caches); i++)
		CacheRegisterSyscacheCallback(caches[i], object_changed, (Datum) 0);
}

static void
read_options(Stream *stream)
{
	CatalogScan row;
	char	   *kind;

	catalog_begin(&row, "stream", "stream_pkey", stream->relid, NULL, AccessShareLock);
	if (!catalog_next(&row))
		elog(ERROR, "stream table %u has no options", stream->relid);
	kind = catalog_text(&row, STREAM_TARGET_KIND);
	stream->view = DatumGetObjectId(row.values[STREAM_VIEW_OID]);
	stream->settings = DatumGetJsonbPCopy(row.values[STREAM_SETTINGS]);
	stream->batch_size = DatumGetInt32(row.values[STREAM_BATCH_SIZE]);
	stream->concurrency = DatumGetInt32(row.values[STREAM_CONCURRENCY]);
	stream->paused = DatumGetBool(row.values[STREAM_PAUSED]);
	stream->scheduled = !stream->paused && strcmp(kind, "interval") == 0;
	stream->on_commit = !stream->paused && strcmp(kind, "on_commit") == 0;
	for (RefreshMode mode = MODE_AUTO; mode <= MODE_DIFFERENTIAL; mode++)
		if (strcmp(catalog_text(&row, STREAM_REFRESH_MODE), refresh_mode_names[mode]) == 0)
			stream->override = mode;
	catalog_end(&row);
}

/* A function that only another's body names can be dropped at any time. */
static bool
is_volatile(Oid function)
{
	return SearchSysCacheExists1(PROCOID, ObjectIdGetDatum(function)) && func_volatile(function) == PROVOLATILE_VOLATILE;
}

static void
read_plan(Stream *stream)
{
	Relation	view = relation_open(stream->view, AccessShareLock);
	Relation	table = relation_open(stream->relid, AccessShareLock);
	CatalogScan row;
	Jsonb	   *json;
	List	   *types;
	List	   *functions;
	ListCell   *cell;

	catalog_begin(&row, "plan", "plan_pkey", stream->relid, NULL, AccessShareLock);
	if (!catalog_next(&row))
		elog(ERROR, "stream table %u has no plan", stream->relid);
	stream->owner = table->rd_rel->relowner;
	json = DatumGetJsonbPCopy(row.values[PLAN_PLAN]);
	stream->plan = plan_load(json, stream->relid, CreateTupleDescCopy(RelationGetDescr(view)));
	pfree(json);
	stream->reason = catalog_text(&row, PLAN_REASON);
	stream->on_clock = DatumGetBool(row.values[PLAN_ON_CLOCK]);
	stream->tables = oid_array_to_list(row.values[PLAN_SOURCES]);
	stream->named = oid_array_to_list(row.values[PLAN_RELATIONS]);
	types = oid_array_to_list(row.values[PLAN_TYPES]);
	foreach(cell, types)
		stream->type_hashes = lappend_int(stream->type_hashes, GetSysCacheHashValue1(TYPEOID, ObjectIdGetDatum(lfirst_oid(cell))));
	functions = oid_array_to_list(row.values[PLAN_FUNCTIONS]);
	stream->calls_user_code = types != NIL || stream->on_clock;
	foreach(cell, functions)
		if (lfirst_oid(cell) >= FirstNormalObjectId)
		{
			stream->calls_user_code = true;
			stream->calls_volatile_code |= is_volatile(lfirst_oid(cell));
		}
	catalog_end(&row);
	relation_close(table, NoLock);
	relation_close(view, NoLock);

	stream->inputs = inputs_read(stream->relid);
	stream->sources = inputs_sources(stream->inputs);
	stream->relations = list_concat_copy(stream->named, stream->sources);
	foreach(cell, stream->tables)
		if (has_subclass(lfirst_oid(cell)))
			stream->relations = list_concat(stream->relations, find_all_inheritors(lfirst_oid(cell), NoLock, NULL));
	list_sort(stream->relations, list_oid_cmp);
	list_deduplicate_oid(stream->relations);
	foreach(cell, stream->plan->side_tables)
		stream->relations = lappend_oid(stream->relations, ((TableSpec *) lfirst(cell))->relid);
}

static bool
ask_about(Oid relid, const char *function)
{
	return DatumGetBool(system_select(psprintf("SELECT " INTERNAL_SCHEMA ".%s($1)", function), relid, 0, 0).values[0]);
}

static void
lock_all(List *relids)
{
	ListCell   *cell;

	foreach(cell, relids)
		lock_or_retry(lfirst_oid(cell), AccessShareLock);
}

/* Checking a plan opens the relations that its query names, and would otherwise wait for them. */
static void
lock_relations_in_plan(Oid relid)
{
	CatalogScan row;
	List	   *named;

	catalog_begin(&row, "plan", "plan_pkey", relid, NULL, AccessShareLock);
	named = catalog_next(&row) ? oid_array_to_list(row.values[PLAN_RELATIONS]) : NIL;
	catalog_end(&row);
	lock_all(named);
}

/* Returns false if the table must be prepared first. Leaves it invalid if it changed while it was read. */
static bool
read_stream(Stream *stream)
{
	MemoryContext caller;
	ListCell   *cell;

	if (stream->memory != NULL)
		MemoryContextDelete(stream->memory);
	*stream = (Stream) {.relid = stream->relid};

	lock_relations_in_plan(stream->relid);
	reading = true;
	missed_relations = missed_types = NIL;
	missed_function = false;
	if (ask_about(stream->relid, "outdated"))
		return reading = false;
	stream->memory = AllocSetContextCreate(CacheMemoryContext, "pg_trickle stream table", STREAM_MEMORY_SIZES);
	caller = MemoryContextSwitchTo(stream->memory);
	read_options(stream);
	read_plan(stream);
	MemoryContextSwitchTo(caller);
	reading = false;

	stream->valid = true;
	foreach(cell, missed_relations)
		relation_changed((Datum) 0, lfirst_oid(cell));
	foreach(cell, missed_types)
		type_changed((Datum) 0, TYPEOID, (uint32) lfirst_int(cell));
	if (missed_function)
		function_changed((Datum) 0, PROCOID, 0);
	return true;
}

/*
 * Setting up capture waits for a source's writers, who may be waiting to commit
 * just as this transaction is. So unless its own DDL is the cause, that is left to the worker.
 */
static bool
can_prepare(Oid relid)
{
	return !commit_work.committing || list_member_oid(commit_work.invalidated, relid) || !ask_about(relid, "capture_lost");
}

/*
 * Taking a lock takes in the invalidations of the DDL that it waited for. So a
 * stream table that is still valid under all its locks stays so, but for DDL that
 * they do not hold up, which stream_is_unchanged() looks for afterwards.
 */
static Stream *
open_stream(Oid relid, bool prepare)
{
	blame_refresh_of(relid, false);
	lock_or_retry(relid, AccessShareLock);
	AcceptInvalidationMessages();
	for (int reads = 0; reads < MAX_READS; reads++)
	{
		bool		found;
		Stream	   *stream = hash_search(streams, &relid, HASH_ENTER, &found);

		if (!found)
			*stream = (Stream) {.relid = relid};
		if (!stream->valid && !(stream_exists(relid) && relation_is_populated(relid)))
			return NULL;
		if (!stream->valid && !read_stream(stream))
		{
			if (!prepare || !can_prepare(relid))
				return NULL;
			system_select("SELECT " INTERNAL_SCHEMA ".prepare($1)", relid, 0, 0);
			streams_prepared++;
		}
		lock_all(stream->named);
		if (stream->valid)
			return stream;
	}
	retry_after_error();
	ereport(ERROR,
			(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			 errmsg("could not settle the plan of stream table \"%s\"", get_rel_name(relid)),
			 errdetail("The objects that its query uses keep changing."),
			 errhint("Retry the transaction.")));
}

Stream *
stream_open(Oid relid)
{
	return open_stream(relid, true);
}

void
stream_lock_inputs(Oid relid)
{
	(void) open_stream(relid, false);
}

bool
stream_always_recomputes(const Stream *stream)
{
	return stream->override == MODE_FULL && !pgt_planner_aggressive;
}

bool
stream_is_unchanged(Stream *stream)
{
	/* A new partition becomes an input without the refresh lock, and before its invalidations are sent. */
	if (!equal(stream->sources, inputs_sources(inputs_read(stream->relid))))
	{
		expire(stream);
		return false;
	}
	AcceptInvalidationMessages();
	return stream->valid || !ask_about(stream->relid, "meaning_changed");
}
