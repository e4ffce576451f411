#include "postgres.h"

#include "access/xact.h"
#include "commands/trigger.h"
#include "utils/array.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "ext/capture/commit_work.h"
#include "ext/capture/capture.h"
#include "ext/capture/chunk.h"
#include "ext/capture/invalidation.h"
#include "ext/capture/staging.h"
#include "ext/catalog/catalog.h"
#include "ext/common/reasons.h"
#include "ext/lock/locks.h"

/*
 * What a backend remembers of a source. Whoever changes its consumers sends a
 * relcache invalidation for it.
 */
typedef struct Source
{
	Oid			relid;
	bool		valid;
	bool		has_new_consumer;	/* then all columns are captured, and this is valid for one transaction */
	FullTransactionId transaction;
	List	   *readers;		/* each a Bitmapset of the columns that some consumers read */
	List	   *on_commit;
	ChunkLayout *layout;		/* built on first use */
} Source;

static HTAB *sources;
static uint64 invalidations_seen;

static void
invalidate_source(Datum arg, Oid relid)
{
	HASH_SEQ_STATUS all;
	Source	   *source;

	invalidations_seen++;
	if (OidIsValid(relid))
	{
		if ((source = hash_search(sources, &relid, HASH_FIND, NULL)) != NULL)
			source->valid = false;
		return;
	}
	hash_seq_init(&all, sources);
	while ((source = hash_seq_search(&all)) != NULL)
		source->valid = false;
}

void
capture_init(void)
{
	HASHCTL		options = {.keysize = sizeof(Oid),.entrysize = sizeof(Source)};

	sources = hash_create("pg_trickle sources", 16, &options, HASH_ELEM | HASH_BLOBS);
	CacheRegisterRelcacheCallback(invalidate_source, (Datum) 0);
}

static Bitmapset *
attnums_in(Datum array)
{
	ArrayType  *columns = DatumGetArrayTypeP(array);
	Bitmapset  *attnums = NULL;

	for (int i = 0; i < ArrayGetNItems(ARR_NDIM(columns), ARR_DIMS(columns)); i++)
		attnums = bms_add_member(attnums, ((int16 *) ARR_DATA_PTR(columns))[i]);
	return attnums;
}

static List *
add_reader(List *readers, Bitmapset *attnums)
{
	ListCell   *cell;

	foreach(cell, readers)
		if (bms_equal(lfirst(cell), attnums))
			return readers;
	return lappend(readers, attnums);
}

static List *
read_consumers(Oid source, List **readers)
{
	CatalogScan inputs;
	List	   *consumers = NIL;

	/* The transaction may have dropped the extension since it wrote. */
	if (!OidIsValid(catalog_relid("input")))
		return NIL;
	catalog_begin(&inputs, "input", "input_source", source, NULL, AccessShareLock);
	while (catalog_next(&inputs))
	{
		consumers = lappend_oid(consumers, DatumGetObjectId(inputs.values[INPUT_RELID]));
		if (readers != NULL)
			*readers = add_reader(*readers, attnums_in(inputs.values[INPUT_ATTNUMS]));
	}
	catalog_end(&inputs);
	list_sort(consumers, list_oid_cmp);
	list_deduplicate_oid(consumers);
	return consumers;
}

bool
is_maintained_on_commit(Oid relid)
{
	CatalogScan stream;
	bool		result;

	if (!OidIsValid(catalog_relid("stream")))
		return false;
	catalog_begin(&stream, "stream", "stream_pkey", relid, NULL, AccessShareLock);
	result = catalog_next(&stream) && !DatumGetBool(stream.values[STREAM_PAUSED]) &&
		strcmp(catalog_text(&stream, STREAM_TARGET_KIND), "on_commit") == 0;
	catalog_end(&stream);
	return result;
}

static void
load_source(Source *source)
{
	uint64		seen = invalidations_seen;

	/* A transaction that adds a consumer lets go of its lock after it has committed, so it is looked for before the catalog is read. */
	bool		has_new_consumer = source_has_new_consumer(source->relid);
	List	   *readers = NIL;
	List	   *consumers = read_consumers(source->relid, &readers);
	List	   *on_commit = NIL;
	MemoryContext caller;
	ListCell   *cell;

	foreach(cell, consumers)
		if (is_maintained_on_commit(lfirst_oid(cell)))
			on_commit = lappend_oid(on_commit, lfirst_oid(cell));

	foreach(cell, source->readers)
		bms_free(lfirst(cell));
	list_free(source->readers);
	list_free(source->on_commit);
	if (source->layout)
		pfree(source->layout);
	*source = (Source) {.relid = source->relid,.has_new_consumer = has_new_consumer,.transaction = GetTopFullTransactionIdIfAny()};

	caller = MemoryContextSwitchTo(CacheMemoryContext);
	foreach(cell, readers)
		source->readers = lappend(source->readers, bms_copy(lfirst(cell)));
	source->on_commit = list_copy(on_commit);
	MemoryContextSwitchTo(caller);
	/* Reading the catalog takes in invalidations, and one may have been for this source. */
	source->valid = seen == invalidations_seen;
}

static Source *
find_source(Oid relid)
{
	bool		found;
	Source	   *source = hash_search(sources, &relid, HASH_ENTER, &found);

	if (!found)
		*source = (Source) {.relid = relid};

	/* No invalidation is sent if the new consumer's transaction aborts. */
	if (!source->valid || (source->has_new_consumer && !FullTransactionIdEquals(source->transaction, GetTopFullTransactionIdIfAny())))
		load_source(source);
	commit_work.saw_new_consumer |= source->has_new_consumer;
	return source;
}

List *
capture_consumers(Oid source)
{
	return read_consumers(source, NULL);
}

bool
capture_covers(Oid source, Datum attnums)
{
	Bitmapset  *wanted = attnums_in(attnums);
	List	   *readers = NIL;
	ListCell   *cell;

	read_consumers(source, &readers);
	foreach(cell, readers)
		if (bms_is_subset(wanted, lfirst(cell)))
			return true;
	return false;
}

List *
capture_on_commit_consumers(Oid source)
{
	return list_copy(find_source(source)->on_commit);
}

void
notify_writers(Oid source)
{
	if (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(source)))
		CacheInvalidateRelcacheByRelid(source);
}

/* notify_writers(source oid) */
PG_FUNCTION_INFO_V1(pgt_notify_writers);
Datum
pgt_notify_writers(PG_FUNCTION_ARGS)
{
	notify_writers(PG_GETARG_OID(0));
	PG_RETURN_VOID();
}

static ChunkLayout *
build_layout(const Source *source, TupleDesc desc)
{
	ChunkLayout *layout = MemoryContextAllocZero(CacheMemoryContext, chunk_layout_size(desc->natts));
	Bitmapset  *attnums = source->has_new_consumer ? bms_add_range(NULL, 1, desc->natts) : NULL;
	ListCell   *cell;

	foreach(cell, source->readers)
		attnums = bms_add_members(attnums, lfirst(cell));
	layout->negated_version = -CHUNK_VERSION;
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		if (bms_is_member(column->attnum, attnums) && !column->attisdropped)
			layout->columns[layout->count++] = (ChunkColumn) {column->attnum, column->attlen, column->attbyval};
	}
	return layout;
}

void
capture_change(Relation table, TupleTableSlot *old_row, TupleTableSlot *new_row)
{
	Source	   *source = find_source(RelationGetRelid(table));
	StringInfoData change;

	if (source->readers == NIL && !source->has_new_consumer)
		return;
	if (source->layout == NULL)
		source->layout = build_layout(source, RelationGetDescr(table));

	initStringInfo(&change);
	switch (chunk_encode(&change, source->layout, source->has_new_consumer ? NIL : source->readers, old_row, new_row))
	{
		case CHUNK_ENCODED:
			staging_add(source->relid, source->layout, &change, (new_row != NULL) - (old_row != NULL));
			break;
		case CHUNK_TOO_WIDE:
			/* A table that is being created would see neither this change nor the invalidation. */
			lock_source_consumers(source->relid);
			invalidate_consumers(source->relid, REASON_ROW_TOO_WIDE, REFILL_AT_COMMIT);
			break;
		case CHUNK_UNCHANGED:
			break;
	}
}

void
capture_expect_truncation(List *relids)
{
	ListCell   *cell;

	if (commit_work.truncating_in != GetCurrentSubTransactionId())
		commit_work.truncating = NIL;
	commit_work.truncating_in = GetCurrentSubTransactionId();
	foreach(cell, relids)
		commit_work_add(&commit_work.truncating, lfirst_oid(cell));
}

bool
capture_take_expected_truncation(Oid source)
{
	bool		expected = commit_work.truncating_in == GetCurrentSubTransactionId() && list_member_oid(commit_work.truncating, source);

	commit_work.truncating = list_delete_oid(commit_work.truncating, source);
	return expected;
}

/* AFTER each row's INSERT, UPDATE or DELETE, and AFTER TRUNCATE. */
PG_FUNCTION_INFO_V1(pgt_capture);
Datum
pgt_capture(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) || !trigger->tg_trigger->tgisinternal)
		ereport(ERROR,
				(errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				 errmsg("changes are captured only by the triggers that pg_trickle installs")));

	if (TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event))
	{
		if (!capture_take_expected_truncation(RelationGetRelid(trigger->tg_relation)))
			invalidate_consumers(RelationGetRelid(trigger->tg_relation), REASON_SOURCE_TRUNCATED, REFILL_AT_COMMIT);
	}
	else if (TRIGGER_FIRED_BY_INSERT(trigger->tg_event))
		capture_change(trigger->tg_relation, NULL, trigger->tg_trigslot);
	else
		capture_change(trigger->tg_relation, trigger->tg_trigslot, TRIGGER_FIRED_BY_UPDATE(trigger->tg_event) ? trigger->tg_newslot : NULL);
	return PointerGetDatum(NULL);
}
