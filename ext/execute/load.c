#include "postgres.h"

#include "fmgr.h"
#include "utils/snapmgr.h"

#include "ext/capture/chunk.h"
#include "ext/capture/partition_rows.h"
#include "ext/execute/frozen_changes.h"
#include "ext/execute/load.h"

typedef struct Loader
{
	Run		   *run;
	const Pending *pending;
	const StoreSpec *store;
	MemoryContext memory;
	Input	   *input;			/* the one that is being read */
	Netting    *netting;		/* begun at the first chunk */
	ChangeFilter *frozen;
} Loader;

static void
add_with_table_oid(void *arg, Datum *values, bool *nulls, int64 weight)
{
	Loader	   *loader = arg;
	int			count = loader->input->count;
	Datum		all_values[MaxHeapAttributeNumber + 1];
	bool		all_nulls[MaxHeapAttributeNumber + 1];

	memcpy(all_values, values, count * sizeof(Datum));
	memcpy(all_nulls, nulls, count * sizeof(bool));
	all_values[count] = ObjectIdGetDatum(loader->input->source);
	all_nulls[count] = false;
	netting_add(loader->netting, all_values, all_nulls, weight);
}

static void
load_chunk(void *arg, const Input *input, const BufferRow *row)
{
	Loader	   *loader = arg;
	TupleDesc	desc = loader->store->desc;
	bytea	   *chunk;

	if (row->changes == 0)
		return;
	if (input->count + loader->store->table_oid != desc->natts - 1)
		elog(ERROR, "store \"%s\" does not have its source's columns", loader->store->name);
	if (loader->netting == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(loader->memory);

		loader->netting = netting_begin(desc, desc->natts - 1, NULL, loader->run->work_kb);
		loader->frozen = frozen_changes_begin(loader->run, loader->store, loader->netting);
		MemoryContextSwitchTo(caller);
	}
	chunk = DatumGetByteaPP(PointerGetDatum(row->data));
	if (loader->frozen != NULL)
		frozen_changes_add(loader->frozen, input, row);
	else if (loader->store->table_oid)
		chunk_decode(chunk, input->attnums, input->count, add_with_table_oid, loader);
	else
		chunk_decode(chunk, input->attnums, input->count, netting_add, loader->netting);
}

static bool
load_captured_chunk(void *arg, const BufferRow *row)
{
	Loader	   *loader = arg;

	if (!partition_rows_precedes_arrival(loader->pending, loader->input, row))
		load_chunk(loader, loader->input, row);
	return false;
}

/* A store's changes come from one table, or from its partitions. */
static void
load_store(Run *run, int store, const Pending *pending, const Frontier *frontier)
{
	Stream	   *stream = run->execution->stream;
	Loader		loader = {run, pending, list_nth(stream->plan->stores, store), CurrentMemoryContext};
	ListCell   *cell;

	foreach(cell, stream->inputs)
	{
		loader.input = lfirst(cell);
		if (strcmp(loader.input->store, loader.store->name) == 0)
			pending_scan(pending, loader.input->source, frontier, GetActiveSnapshot(), load_captured_chunk, &loader);
	}
	if (pending->has_partition_rows && loader.store->is_source && !loader.store->table_oid)
		partition_rows_scan(stream->relid, loader.store->name, loader.store->desc, frontier, GetActiveSnapshot(), load_chunk, &loader);
	if (loader.netting != NULL)
		store_replace(run->stores, store, loader.netting);
}

void
load_changes(Run *run, const Pending *pending, const Frontier *frontier)
{
	for (int store = 0; store < list_length(run->execution->stream->plan->stores); store++)
		load_store(run, store, pending, frontier);
}
