/*
 * A wakeup tells the worker that something has happened, such as a commit that
 * changed a source. It only decides when the worker looks. What a refresh does
 * comes from the change buffer, so a lost wakeup can delay a refresh but cannot
 * make it wrong.
 */
#ifndef PGT_WAKEUPS_H
#define PGT_WAKEUPS_H

#include "datatype/timestamp.h"
#include "storage/latch.h"

/* worker/link/messages.go has the same numbers. */
typedef enum WakeupKind
{
	WAKEUP_WRITE = 1,				/* commits changed relid */
	WAKEUP_CATALOG = 2,			/* the database's stream tables changed */
	WAKEUP_REQUEST = 3,			/* someone is waiting for relid */
	WAKEUP_MISSED = 4,			/* anything may have happened in the database, or
								 * in all of them if that is InvalidOid */
	WAKEUP_ROLES = 5,				/* check every table in all databases, as after a
								 * change to a role */
	WAKEUP_DATABASES = 6			/* the list of databases changed */
} WakeupKind;

/* All the wakeups about one thing since the launcher last took them. */
typedef struct Wakeup
{
	WakeupKind	kind;
	Oid			database;
	Oid			relid;
	int64		rows;
	TimestampTz first;
	TimestampTz last;
} Wakeup;

extern void wakeups_init(void);

/* If this transaction commits, report that it changed so many rows of source. */
extern void wakeups_note_write(Oid source, int64 rows);

/* If this transaction commits, send a wakeup that names no table. */
extern void wakeups_note(WakeupKind kind);

/* Send a wakeup now, whether or not this transaction commits. */
extern void wakeups_send(WakeupKind kind, Oid database, Oid relid);

/* For the launcher. */
extern void wakeups_listen(Latch *latch);
extern bool wakeups_urgent(void);
extern int	wakeups_take(Wakeup **wakeups);

#endif
