/* Putting the rows of a partition that comes or goes into the change buffer. */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "ext/capture/commit_work.h"
#include "ext/capture/partition_rows.h"
#include "ext/capture/partition_rows_recipient.h"
#include "ext/capture/staging.h"
#include "ext/common/compat.h"

static PartitionRowsRecipient *
recipient_of(const PartitionChange *partition, PartitionRowsKind kind)
{
	const Input *input = partition->input;
	Size		size = offsetof(PartitionRowsRecipient, attnums) + input->count * sizeof(int16);
	PartitionRowsRecipient *recipient = palloc0(size);

	SET_VARSIZE(recipient, size);
	recipient->relid = partition->relid;
	recipient->source = input->source;
	recipient->kind = kind;
	recipient->count = input->count;
	namestrcpy(&recipient->store, input->store);
	for (int i = 0; i < input->count; i++)
	{
		recipient->attnums[i] = input->attnums[i];
		recipient->types = hash_combine(recipient->types, TupleDescAttr(RelationGetDescr(partition->table), input->attnums[i] - 1)->atttypid);
	}
	return recipient;
}

/* A chunk lists its columns in the table's order. */
static ChunkLayout *
layout_of(const PartitionChange *partition)
{
	TupleDesc	desc = RelationGetDescr(partition->table);
	ChunkLayout *layout = palloc0(chunk_layout_size(partition->input->count));
	Bitmapset  *attnums = NULL;

	for (int i = 0; i < partition->input->count; i++)
		attnums = bms_add_member(attnums, partition->input->attnums[i]);
	layout->negated_version = -CHUNK_VERSION;
	for (int attnum = -1; (attnum = bms_next_member(attnums, attnum)) >= 0;)
		layout->columns[layout->count++] = (ChunkColumn) {attnum, TupleDescAttr(desc, attnum - 1)->attlen, TupleDescAttr(desc, attnum - 1)->attbyval};
	return layout;
}

static void
write_chunk(BufferRow *row, StringInfo data, bool inserts)
{
	SET_VARSIZE(data->data, data->len);
	row->data = (bytea *) data->data;
	row->seq = staging_next_number();
	row->growth = inserts ? row->changes : -row->changes;
	buffer_insert(row);
	row->changes = 0;
}

bool
partition_rows_add_rows(const PartitionChange *partition, bool inserts)
{
	ChunkLayout *layout = layout_of(partition);
	BufferRow	row = {.source = PARTITION_ROWS_KEY,.origins = (bytea *) recipient_of(partition, PARTITION_ROWS_CHUNK)};
	TableScanDesc scan = table_beginscan(partition->table, partition->snapshot, 0, NULL);
	TupleTableSlot *slot = table_slot_create(partition->table, NULL);
	bool		all_fit = true;
	StringInfoData change;
	StringInfoData data;
	int			empty;

	initStringInfo(&change);
	initStringInfo(&data);
	data.len = VARHDRSZ;
	appendBinaryStringInfoNT(&data, (const char *) layout, chunk_layout_size(layout->count));
	empty = data.len;
	while (all_fit && table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		CHECK_FOR_INTERRUPTS();
		change.len = 0;
		all_fit = chunk_encode(&change, layout, NIL, inserts ? NULL : slot, inserts ? slot : NULL) == CHUNK_ENCODED;
		if (row.changes > 0 && data.len + change.len > CHUNK_BYTES)
		{
			write_chunk(&row, &data, inserts);
			data.len = empty;
		}
		appendBinaryStringInfoNT(&data, change.data, change.len);
		row.changes++;
	}
	if (all_fit && row.changes > 0)
		write_chunk(&row, &data, inserts);
	ExecDropSingleTupleTableSlot(slot);
	table_endscan(scan);
	pfree(change.data);
	pfree(data.data);
	return all_fit;
}

typedef struct KeepPendingContext
{
	const PartitionChange *partition;
	PartitionRowsRecipient *recipient;
	Pending		earlier;		/* the rows of partitions that came or went earlier */
} KeepPendingContext;

/* The copy keeps its transaction and number. So if a refresh is consuming the original now, its frontier will cover both. */
static bool
keep_row(void *arg, const BufferRow *row)
{
	KeepPendingContext *context = arg;
	BufferRow	copy = *row;

	if (partition_rows_precedes_arrival(&context->earlier, context->partition->input, row))
		return false;
	copy.source = PARTITION_ROWS_KEY;
	copy.origins = (bytea *) context->recipient;
	copy.data = DatumGetByteaP(PointerGetDatum(row->data));
	buffer_insert(&copy);
	return false;
}

void
partition_rows_keep_pending(const PartitionChange *partition, const Frontier *frontier)
{
	KeepPendingContext context = {partition, recipient_of(partition, PARTITION_ROWS_CHUNK), {.commits = samples_create()}};

	partition_rows_measure(partition->relid, &context.earlier, frontier, partition->snapshot);
	buffer_scan(partition->input->source, frontier, partition->snapshot, keep_row, &context);
}

void
partition_rows_add_note(const PartitionChange *partition, bool arrives, bool left_out_frozen_rows)
{
	PartitionRowsRecipient *recipient = recipient_of(partition, arrives ? PARTITION_ROWS_ARRIVAL : PARTITION_ROWS_NOTE);
	BufferRow	row = {
		.source = PARTITION_ROWS_KEY,.seq = staging_next_number(),.committed_at = GetCurrentTimestamp(),.origins = (bytea *) recipient,
		.data = arrives ? (bytea *) snapshot_store(partition->snapshot) : cstring_to_text("")
	};

	recipient->left_out_frozen_rows = left_out_frozen_rows;
	buffer_insert(&row);
	commit_work.changed_partitions = true;
}
