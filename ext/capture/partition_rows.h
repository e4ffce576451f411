/*
 * Rows that come or go with a whole partition or inheritance child, and so fire no
 * row trigger. They concern only the stream tables that read the parent, so they
 * are kept in the change buffer under no source, each for one store of one stream
 * table. A PartitionRowsRecipient says which, in the place of a buffer row's origins.
 *
 * Each command also leaves a note for each table that came or went, even if it copied no row.
 */
#ifndef PGT_PARTITION_ROWS_H
#define PGT_PARTITION_ROWS_H

#include "utils/relcache.h"

#include "ext/capture/buffer.h"
#include "ext/capture/pending.h"

#define PARTITION_ROWS_KEY InvalidOid

/* One input of one stream table. The caller has locked out the table's writers. */
typedef struct PartitionChange
{
	Oid			relid;
	const Input *input;
	Relation	table;
	Snapshot	snapshot;		/* sees all that they wrote */
} PartitionChange;

/* Record the table's rows as inserts or as deletes. Returns false if one is too wide. */
extern bool partition_rows_add_rows(const PartitionChange *partition, bool inserts);

/* The table is ceasing to be an input. Keep its changes that the frontier does not cover. */
extern void partition_rows_keep_pending(const PartitionChange *partition, const Frontier *frontier);

/* Leave the note. If the table arrives, its earlier changes in the buffer are for other stream tables. */
extern void partition_rows_add_note(const PartitionChange *partition, bool arrives, bool left_out_frozen_rows);

/* Add the rows of partitions that came or went under a stream table to what it has pending. */
extern void partition_rows_measure(Oid relid, Pending *pending, const Frontier *frontier, Snapshot snapshot);

/* Whether a change to an input was made before that became an input. */
extern bool partition_rows_precedes_arrival(const Pending *pending, const Input *input, const BufferRow *row);

/* The row's data is a chunk, whose columns the input lists. */
typedef void (*PartitionRowsCallback) (void *arg, const Input *input, const BufferRow *row);

/* Visit the chunks for one store, whose last column is a weight. */
extern void partition_rows_scan(Oid relid, const char *store, TupleDesc columns, const Frontier *frontier, Snapshot snapshot,
					   PartitionRowsCallback callback, void *arg);

/* Visit all of a stream table's rows, for their times. A note of frozen rows that were left out counts as one change. */
extern void partition_rows_scan_times(Oid relid, const Frontier *frontier, Snapshot snapshot, PartitionRowsCallback callback, void *arg);

/* Whether another transaction, which the snapshot does not see, has made a partition come or go. */
extern bool partition_rows_since(Oid relid, Snapshot snapshot);

/* Delete the rows that a refresh has just consumed. */
extern void partition_rows_release(Oid relid, const Frontier *before, const Frontier *after, Snapshot snapshot);

/* Delete the rows that no refresh will ask for. */
extern void partition_rows_sweep(Snapshot snapshot);

#endif
