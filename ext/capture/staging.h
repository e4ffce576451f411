/*
 * A transaction's captured changes on their way to the buffer. They gather in
 * memory and are written a page at a time, so a small transaction inserts one
 * buffer row for each source, as it commits.
 */
#ifndef PGT_STAGING_H
#define PGT_STAGING_H

#include "ext/capture/chunk.h"
#include "ext/capture/samples.h"

extern void staging_add(Oid source, const ChunkLayout *layout, StringInfo change, int growth);

/* This transaction's changes to source stem from these earlier commits. */
extern void staging_set_origins(Oid source, const Quantiles *origins);

/* Whether this transaction has captured a change to the source that is not rolled back. */
extern bool staging_has_written(Oid source);

/* A number for a buffer row of this transaction that is not staged. */
extern int64 staging_next_number(void);

/* Write out all that has gathered. Returns the number of the last row written. */
extern int64 staging_flush(void);

/*
 * The same as the transaction commits: each source's last row gets the time.
 * Returns the sources that have changed since the previous call.
 */
extern List *staging_flush_at_commit(void);

extern void staging_end_subtransaction(SubTransactionId id, SubTransactionId parent, bool commit);
extern void staging_end_transaction(void);

#endif
