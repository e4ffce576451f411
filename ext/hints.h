/*
 * Hints tell the worker when to look. They give timing, never correctness.
 */
#ifndef PGT_HINTS_H
#define PGT_HINTS_H

#include "datatype/timestamp.h"

extern void hints_init(void);

/* If this transaction commits, report that it changed so many rows of source. */
extern void hints_note_write(Oid source, int64 rows);

/* If this transaction commits, have the worker read this database's catalog again. */
extern void hints_note_catalog(void);

/* When shared memory was last set up: at the server's start, or after a crash. */
extern TimestampTz hints_epoch(void);

#endif
