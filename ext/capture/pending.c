#include "postgres.h"

#include "access/detoast.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "ext/capture/buffer.h"
#include "ext/capture/invalidation.h"
#include "ext/capture/partition_rows.h"
#include "ext/capture/pending.h"
#include "ext/catalog/catalog.h"
#include "ext/catalog/progress.h"
#include "ext/common/reasons.h"

List *
inputs_read(Oid relid)
{
	CatalogScan scan;
	List	   *inputs = NIL;

	catalog_begin(&scan, "input", "input_pkey", relid, NULL, AccessShareLock);
	while (catalog_next(&scan))
	{
		ArrayType  *attnums = DatumGetArrayTypePCopy(scan.values[INPUT_ATTNUMS]);
		Input	   *input = palloc(sizeof(Input));

		input->source = DatumGetObjectId(scan.values[INPUT_SOURCE]);
		input->store = catalog_text(&scan, INPUT_STORE);
		input->attnums = (int16 *) ARR_DATA_PTR(attnums);
		input->count = ArrayGetNItems(ARR_NDIM(attnums), ARR_DIMS(attnums));
		inputs = lappend(inputs, input);
	}
	catalog_end(&scan);
	return inputs;
}

List *
inputs_sources(List *inputs)
{
	List	   *sources = NIL;
	ListCell   *cell;

	foreach(cell, inputs)
		sources = lappend_oid(sources, ((Input *) lfirst(cell))->source);
	list_sort(sources, list_oid_cmp);
	list_deduplicate_oid(sources);
	return sources;
}

Datum
input_attnums(const Input *input)
{
	Datum	   *numbers = palloc(input->count * sizeof(Datum));

	for (int i = 0; i < input->count; i++)
		numbers[i] = Int16GetDatum(input->attnums[i]);
	return PointerGetDatum(construct_array(numbers, input->count, INT2OID, sizeof(int16), true, TYPALIGN_SHORT));
}

typedef struct MeasureContext
{
	Pending		pending;
	uint64		own_xid;
} MeasureContext;

static bool
measure_row(void *arg, const BufferRow *row)
{
	MeasureContext *measure = arg;
	Pending    *pending = &measure->pending;

	pending->buffer_rows++;
	pending->changes += row->changes;
	pending->growth += row->growth;
	pending->overhead_bytes += BUFFER_ROW_OVERHEAD + row->others_bytes;
	pending->bytes += toast_raw_datum_size(PointerGetDatum(row->data));

	/* A transaction that refreshed after its last write left only its time. */
	if (row->committed_at == 0 || (row->xid == measure->own_xid && row->changes == 0))
		return false;
	if (row->origins != NULL)
		samples_add_packed(pending->commits, DatumGetByteaPP(PointerGetDatum(row->origins)));
	else
		samples_add(pending->commits, row->committed_at, 1);
	return false;
}

Pending
pending_measure(Oid relid, List *sources, const Frontier *frontier, Snapshot snapshot)
{
	MeasureContext measure = {.pending.commits = samples_create(),.own_xid = frontier->own_xid};
	ListCell   *cell;

	foreach(cell, sources)
	{
		int64		rows_before = measure.pending.buffer_rows;
		List	   *keys = buffer_scan(lfirst_oid(cell), frontier, snapshot, measure_row, &measure);

		if (measure.pending.buffer_rows == rows_before)
			continue;
		measure.pending.sources = lappend_oid(measure.pending.sources, lfirst_oid(cell));
		measure.pending.keys = lappend(measure.pending.keys, keys);
	}
	partition_rows_measure(relid, &measure.pending, frontier, snapshot);
	return measure.pending;
}

void
pending_scan(const Pending *pending, Oid source, const Frontier *frontier, Snapshot snapshot, BufferCallback callback, void *arg)
{
	for (int i = 0; i < list_length(pending->sources); i++)
		if (list_nth_oid(pending->sources, i) == source)
			buffer_rescan(source, list_nth(pending->keys, i), frontier, snapshot, callback, arg);
}

/* pending(relid) → changes, bytes, oldest, sample_count, sample_at, invalid */
PG_FUNCTION_INFO_V1(pgt_pending);
Datum
pgt_pending(PG_FUNCTION_ARGS)
{
	Oid			relid = PG_GETARG_OID(0);
	Snapshot	snapshot = GetActiveSnapshot();
	Progress	progress = {0};
	bool		started = progress_read(relid, snapshot, &progress) && progress.frontier.snapshot != NULL;
	Pending		pending = started ? pending_measure(relid, inputs_sources(inputs_read(relid)), &progress.frontier, snapshot) :
		(Pending) {.commits = samples_create()};
	const char *invalid = invalidations_read(relid, snapshot, pending.commits, false);
	Quantiles	commits = samples_quantiles(pending.commits);
	Datum		times[SAMPLE_QUANTILES];
	Datum		values[6];
	bool		nulls[6] = {0};
	TupleDesc	desc;

	if (progress.data_as_of == 0)
		invalid = REASON_FIRST_REFRESH;
	/* Changes that carry no time are no older than the last refresh. */
	if (commits.count == 0 && (pending.changes > 0 || invalid != NULL))
		commits.oldest = progress.data_as_of != 0 ? progress.data_as_of : GetCurrentTimestamp();
	for (int i = 0; i < commits.count; i++)
		times[i] = TimestampTzGetDatum(commits.at[i]);

	values[0] = Int64GetDatum(pending.changes);
	values[1] = Int64GetDatum(pending.bytes + pending.overhead_bytes);
	values[2] = TimestampTzGetDatum(commits.oldest);
	nulls[2] = commits.oldest == DT_NOEND;
	values[3] = Int64GetDatum(commits.commits);
	values[4] = PointerGetDatum(construct_array(times, commits.count, TIMESTAMPTZOID, 8, FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
	values[5] = invalid ? CStringGetTextDatum(invalid) : (Datum) 0;
	nulls[5] = invalid == NULL;
	get_call_result_type(fcinfo, NULL, &desc);
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(desc, values, nulls)));
}
