/*
 * The extension's two kinds of lock. Both are object locks on a table's OID, so
 * they conflict with nothing that readers, writers or VACUUM take, and they
 * last until the transaction ends.
 */
#ifndef PGT_LOCKS_H
#define PGT_LOCKS_H

#include "catalog/pg_class.h"
#include "storage/lmgr.h"

#define REFRESH_LOCK 1
#define CAPTURE_LOCK 2

/* One refresh of a stream table at a time. */
static inline void
lock_refresh(Oid relid)
{
	LockDatabaseObject(RelationRelationId, relid, REFRESH_LOCK, ExclusiveLock);
}

static inline bool
try_lock_refresh(Oid relid)
{
	return ConditionalLockDatabaseObject(RelationRelationId, relid, REFRESH_LOCK, ExclusiveLock);
}

/*
 * Held by a transaction that is about to give a stream table its first
 * frontier over this source. Others cannot see that frontier yet, so they must
 * neither delete the source's changes nor end its capture.
 */
static inline void
lock_source_joining(Oid source)
{
	LockDatabaseObject(RelationRelationId, source, CAPTURE_LOCK, ShareLock);
}

/*
 * Held while acting on the present list of a source's consumers. One who joins
 * later takes a later snapshot, and so needs none of the committed changes that
 * the holder sees. For its own changes, the holder must keep this until it ends.
 */
static inline void
lock_source_consumers(Oid source)
{
	LockDatabaseObject(RelationRelationId, source, CAPTURE_LOCK, RowExclusiveLock);
}

static inline bool
try_lock_source_consumers(Oid source)
{
	return ConditionalLockDatabaseObject(RelationRelationId, source, CAPTURE_LOCK, RowExclusiveLock);
}

static inline void
unlock_source_consumers(Oid source)
{
	UnlockDatabaseObject(RelationRelationId, source, CAPTURE_LOCK, RowExclusiveLock);
}

/* Held by a transaction that takes a consumer away from this source. */
static inline void
lock_source_leaving(Oid source)
{
	LockDatabaseObject(RelationRelationId, source, CAPTURE_LOCK, ExclusiveLock);
}

#endif
