/* The change buffer: the rows of pgtrickle_internal.change. */
#ifndef PGT_BUFFER_H
#define PGT_BUFFER_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "storage/itemptr.h"

#include "ext/catalog/frontier.h"

/* About the bytes that a row and its index entry take besides the data. For a small commit, that is most of them. */
#define BUFFER_ROW_OVERHEAD 112

typedef struct BufferRow
{
	Oid			source;
	uint64		xid;
	int64		seq;
	int32		changes;
	int32		growth;
	TimestampTz committed_at;	/* or 0 */
	bytea	   *origins;		/* or NULL */
	bytea	   *data;			/* perhaps toasted */

	/* A scan sets these. See shared_row.h. */
	List	   *sources;		/* all whose changes would be deleted with this row */
	int			others_bytes;	/* what the others among them take */
} BufferRow;

/* Add a row. If its xid is 0, it is the current transaction's. */
extern void buffer_insert(const BufferRow *row);

/* Returns true to have the row deleted. Its memory context is reset after each call. */
typedef bool (*BufferCallback) (void *arg, const BufferRow *row);

/*
 * Visit the rows of a source that the snapshot sees and the frontier does not cover. A row is filed
 * under the source's OID or under the key of a set of sources. Returns those under which it found rows.
 */
extern List *buffer_scan(Oid source, const Frontier *frontier, Snapshot snapshot,
						 BufferCallback callback, void *arg);

/* Visit the same rows again, given the keys that buffer_scan() returned. */
extern void buffer_rescan(Oid source, List *keys, const Frontier *frontier, Snapshot snapshot,
						  BufferCallback callback, void *arg);

/* Visit the whole rows that are filed under a key, of the transactions before xid. */
extern void buffer_scan_before(Oid key, uint64 xid, Snapshot snapshot,
							   BufferCallback callback, void *arg);

/* The least key after the given one that has rows, or InvalidOid. It also gives the sources of one such row. */
extern Oid	buffer_next_key(Oid after, Snapshot snapshot, List **sources);

#endif
