/*
 * Hints tell the worker when to look. They give timing, never correctness.
 */
#ifndef PGT_HINTS_H
#define PGT_HINTS_H

#include "datatype/timestamp.h"
#include "storage/latch.h"

/* worker/link knows these by number. */
typedef enum HintKind
{
	HINT_WRITE = 1,				/* commits changed relid */
	HINT_CATALOG = 2,			/* the database's stream tables changed */
	HINT_REQUEST = 3,			/* someone is waiting for relid */
	HINT_MISSED = 4,			/* anything may have happened in the database, or
								 * in all of them if that is InvalidOid */
	HINT_ROLES = 5,				/* some role's rights changed, in all databases */
	HINT_DATABASES = 6			/* the list of databases changed */
} HintKind;

/* All the hints about one thing since the launcher last took them. */
typedef struct Hint
{
	HintKind	kind;
	Oid			database;
	Oid			relid;
	int64		rows;
	TimestampTz first;
	TimestampTz last;
} Hint;

extern void hints_init(void);

/* If this transaction commits, report that it changed so many rows of source. */
extern void hints_note_write(Oid source, int64 rows);

/* If this transaction commits, give a hint that is about no one table. */
extern void hints_note(HintKind kind);

/* Give a hint now, whatever becomes of this transaction. */
extern void hints_give(HintKind kind, Oid database, Oid relid);

/* For the launcher. */
extern void hints_listen(Latch *latch);
extern bool hints_urgent(void);
extern int	hints_take(Hint **hints);

#endif
