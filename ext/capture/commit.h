/* What happens as a transaction that wrote to a source ends. */
#ifndef PGT_COMMIT_H
#define PGT_COMMIT_H

extern void commit_init(void);

/* If this stream table is maintained at commit, refresh it then. */
extern void commit_note_invalidated(Oid relid);

#endif
