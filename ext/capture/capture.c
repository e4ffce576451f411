#include "postgres.h"

#include "commands/trigger.h"
#include "utils/array.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "capture.h"
#include "catalog.h"
#include "chunk.h"
#include "invalidation.h"
#include "locks.h"
#include "staging.h"

/*
 * What a backend remembers of a source. Whoever changes its consumers sends a
 * relcache invalidation for it.
 */
typedef struct Source
{
	Oid			relid;
	bool		valid;
	bool		consumed;
	Bitmapset  *attnums;		/* the union of the consumers' columns */
	List	   *on_commit;
	ChunkLayout *layout;		/* built on first use */
} Source;

static HTAB *sources;
static uint64 invalidations_seen;

static void
forget_source(Datum arg, Oid relid)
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
	CacheRegisterRelcacheCallback(forget_source, (Datum) 0);
}

static Bitmapset *
add_attnums(Bitmapset *attnums, Datum array)
{
	ArrayType  *columns = DatumGetArrayTypeP(array);

	for (int i = 0; i < ArrayGetNItems(ARR_NDIM(columns), ARR_DIMS(columns)); i++)
		attnums = bms_add_member(attnums, ((int16 *) ARR_DATA_PTR(columns))[i]);
	return attnums;
}

static List *
read_consumers(Oid source, Bitmapset **attnums)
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
		if (attnums != NULL)
			*attnums = add_attnums(*attnums, inputs.values[INPUT_ATTNUMS]);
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
	Bitmapset  *attnums = NULL;
	List	   *consumers = read_consumers(source->relid, &attnums);
	List	   *on_commit = NIL;
	MemoryContext caller;
	ListCell   *cell;

	foreach(cell, consumers)
		if (is_maintained_on_commit(lfirst_oid(cell)))
			on_commit = lappend_oid(on_commit, lfirst_oid(cell));

	bms_free(source->attnums);
	list_free(source->on_commit);
	if (source->layout)
		pfree(source->layout);
	*source = (Source) {.relid = source->relid,.consumed = consumers != NIL};

	caller = MemoryContextSwitchTo(CacheMemoryContext);
	source->attnums = bms_copy(attnums);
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
	if (!source->valid)
		load_source(source);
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
	Bitmapset  *captured = NULL;

	return read_consumers(source, &captured) != NIL && bms_is_subset(add_attnums(NULL, attnums), captured);
}

List *
capture_on_commit_consumers(Oid source)
{
	return list_copy(find_source(source)->on_commit);
}

static ChunkLayout *
build_layout(Bitmapset *attnums, TupleDesc desc)
{
	ChunkLayout *layout = MemoryContextAllocZero(CacheMemoryContext, chunk_layout_size(desc->natts));

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		if (bms_is_member(column->attnum, attnums) && !column->attisdropped)
			layout->columns[layout->count++] = (ChunkColumn) {column->attnum, column->attlen, column->attbyval};
	}
	return layout;
}

static void
capture_row(TriggerData *trigger)
{
	Relation	table = trigger->tg_relation;
	Source	   *source = find_source(RelationGetRelid(table));
	bool		insert = TRIGGER_FIRED_BY_INSERT(trigger->tg_event);
	TupleTableSlot *old_row = insert ? NULL : trigger->tg_trigslot;
	TupleTableSlot *new_row = insert ? trigger->tg_trigslot :
		TRIGGER_FIRED_BY_UPDATE(trigger->tg_event) ? trigger->tg_newslot : NULL;
	StringInfoData change;

	if (!source->consumed)
		return;
	if (source->layout == NULL)
		source->layout = build_layout(source->attnums, RelationGetDescr(table));

	initStringInfo(&change);
	switch (chunk_encode(&change, source->layout, old_row, new_row))
	{
		case CHUNK_ENCODED:
			staging_add(source->relid, source->layout, &change, (new_row != NULL) - (old_row != NULL));
			break;
		case CHUNK_TOO_WIDE:
			/* A table that is being created would see neither this change nor the invalidation. */
			lock_source_consumers(source->relid);
			invalidate_consumers(source->relid, "ROW_TOO_WIDE", REFILL_AT_COMMIT);
			break;
		case CHUNK_UNCHANGED:
			break;
	}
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
		invalidate_consumers(RelationGetRelid(trigger->tg_relation), "SOURCE_TRUNCATED", REFILL_AT_COMMIT);
	else
		capture_row(trigger);
	return PointerGetDatum(NULL);
}
