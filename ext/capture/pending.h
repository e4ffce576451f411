/* A stream table's share of the change buffer. */
#ifndef PGT_PENDING_H
#define PGT_PENDING_H

#include "nodes/pg_list.h"

#include "ext/capture/buffer.h"
#include "ext/capture/samples.h"
#include "ext/catalog/frontier.h"

/* A row of pgtrickle_internal.input. */
typedef struct Input
{
	Oid			source;
	char	   *store;
	int16	   *attnums;
	int			count;
} Input;

typedef struct Pending
{
	int64		changes;
	int64		growth;			/* inserts less deletes */
	int64		bytes;			/* of the changes alone */
	int64		overhead_bytes; /* what else their rows keep on disk */
	int64		buffer_rows;
	List	   *sources;		/* those with buffer rows */
	List	   *keys;			/* for each of those, what buffer_scan() returned */
	Samples    *commits;

	/* See partition_rows.h. */
	bool		has_partition_rows;
	bool		left_out_frozen_rows;
	List	   *arrivals;
} Pending;

extern List *inputs_read(Oid relid);
extern List *inputs_sources(List *inputs);

/* Its columns, as a smallint array. */
extern Datum input_attnums(const Input *input);

/* Sum up what the snapshot sees and the frontier does not cover. */
extern Pending pending_measure(Oid relid, List *sources, const Frontier *frontier, Snapshot snapshot);

/* Visit a source's rows among those, given the same frontier and snapshot. */
extern void pending_scan(const Pending *pending, Oid source, const Frontier *frontier, Snapshot snapshot,
						 BufferCallback callback, void *arg);

/* Delete those of the same rows that the stream table now has, and no other needs. See delete_consumed.c. */
extern void pending_release(Oid relid, const Pending *pending, const Frontier *before, Frontier *after,
							Snapshot snapshot);

#endif
