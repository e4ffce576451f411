/* Events that force a FULL refresh: the rows of pgtrickle_internal.invalidation. */
#ifndef PGT_INVALIDATION_H
#define PGT_INVALIDATION_H

#include "utils/snapshot.h"

#include "samples.h"

extern void invalidate_consumers(Oid source, const char *reason);

/* The same, but 'on_commit' tables are not refreshed as this transaction commits. */
extern void invalidate_consumers_for_worker(Oid source, const char *reason);

/*
 * The first reason among the rows that the snapshot sees, or NULL. Their times
 * are added to the samples, if any are given.
 */
extern char *invalidations_read(Oid relid, Snapshot snapshot, Samples *samples, bool consume);

#endif
