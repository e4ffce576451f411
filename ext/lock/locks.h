/*
 * The extension's own locks. All are object locks, so they conflict with nothing
 * that readers, writers or VACUUM take, and they last until the transaction ends.
 */
#ifndef PGT_LOCKS_H
#define PGT_LOCKS_H

#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lmgr.h"

#include "ext/common/compat.h"
#include "ext/lock/deadlock.h"

#define REFRESH_LOCK 1
#define CAPTURE_LOCK 2
#define ON_COMMIT_SWITCH_LOCK 3
#define CHILDREN_LOCK 4

/* One refresh of a stream table at a time. */
static inline void
lock_refresh(Oid relid)
{
	LOCKTAG		tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId, relid, REFRESH_LOCK);
	lock_ahead_of_ddl(&tag, ExclusiveLock);
}

static inline bool
try_lock_refresh(Oid relid)
{
	return ConditionalLockDatabaseObject(RelationRelationId, relid, REFRESH_LOCK, ExclusiveLock);
}

/*
 * Held by a transaction that is about to give a stream table its first
 * frontier over this source. Others cannot see that table yet, so they must neither
 * delete the source's changes nor end its capture, and they capture all its columns.
 */
static inline void
lock_source_adding_consumer(Oid source)
{
	LockDatabaseObject(RelationRelationId, source, CAPTURE_LOCK, ShareLock);
}

/* Whether this transaction still holds that lock, which the rollback of a savepoint can release. */
static inline bool
is_adding_consumer(Oid source)
{
	LOCKTAG		tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId, source, CAPTURE_LOCK);
	return compat_lock_held_by_me(&tag, ShareLock);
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

static inline bool
source_has_new_consumer(Oid source)
{
	if (!try_lock_source_consumers(source))
		return true;
	unlock_source_consumers(source);
	return false;
}

/* Held by a transaction that drops the source's capture triggers. */
static inline bool
try_lock_source_ending(Oid source)
{
	return ConditionalLockDatabaseObject(RelationRelationId, source, CAPTURE_LOCK, ExclusiveLock);
}

/*
 * A transaction that makes a table 'on_commit' takes this in ShareLock mode as it
 * commits. Writers to a source with a new consumer take it in RowExclusiveLock mode as
 * they commit. So each writer either commits first, or knows of the new table.
 */
static inline LOCKTAG
on_commit_switch_lock(void)
{
	LOCKTAG		tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId, InvalidOid, ON_COMMIT_SWITCH_LOCK);
	return tag;
}

static inline bool
try_lock_on_commit_switch(void)
{
	return ConditionalLockDatabaseObject(RelationRelationId, InvalidOid, ON_COMMIT_SWITCH_LOCK, RowExclusiveLock);
}

/*
 * A transaction that gives the table a child takes this in RowExclusiveLock mode. One that
 * makes its children the inputs of a stream table takes it in ShareLock mode. PostgreSQL's
 * locks let those two run at once, and neither would see the other's catalog rows.
 */
static inline LOCKTAG
children_lock(Oid parent)
{
	LOCKTAG		tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId, parent, CHILDREN_LOCK);
	return tag;
}

#endif
