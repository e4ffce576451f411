#include "postgres.h"

#include "access/xact.h"
#include "replication/origin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "ext/capture/commit_work.h"
#include "ext/capture/buffer.h"
#include "ext/capture/staging.h"
#include "ext/capture/unwritten.h"
#include "ext/common/compat.h"
#include "ext/worker/wakeups.h"

/* One source's unwritten changes. */
typedef struct StagedChanges
{
	StringInfoData data;		/* room for a varlena header, then a chunk */
	int32		changes;
	int32		growth;
	int64		recent_changes;	/* since the last staging_flush_at_commit(), written or not */
	bytea	   *origins;
} StagedChanges;

/*
 * How things stood when a subtransaction first touched them. If it aborts, the
 * rows it wrote vanish, and this brings back what they held of its parents'.
 */
typedef struct Savepoint
{
	SubTransactionId id;
	StagedChanges before;
	struct Savepoint *outer;
} Savepoint;

typedef struct StagedSource
{
	Oid			source;
	StagedChanges now;
	Savepoint  *savepoint;
} StagedSource;

/* These live in TopTransactionContext. */
static List *staged_sources;
static StagedSource *latest;
static int64 last_seq;

static StagedSource *
find_staged(Oid source)
{
	MemoryContext caller;
	ListCell   *cell;

	if (latest != NULL && latest->source == source)
		return latest;
	foreach(cell, staged_sources)
		if (((StagedSource *) lfirst(cell))->source == source)
			return latest = lfirst(cell);

	caller = MemoryContextSwitchTo(TopTransactionContext);
	latest = palloc0(sizeof(StagedSource));
	latest->source = source;
	initStringInfo(&latest->now.data);
	latest->now.data.len = VARHDRSZ;
	staged_sources = lappend(staged_sources, latest);
	MemoryContextSwitchTo(caller);
	return latest;
}

/* Call before changing what is staged for a source. */
static void
touch(StagedSource *staged)
{
	SubTransactionId id = GetCurrentSubTransactionId();
	Savepoint  *savepoint;
	StringInfo	data = &staged->now.data;

	if (id == TopSubTransactionId || (staged->savepoint != NULL && staged->savepoint->id == id))
		return;
	savepoint = MemoryContextAlloc(TopTransactionContext, sizeof(Savepoint));
	*savepoint = (Savepoint) {id, staged->now, staged->savepoint};
	savepoint->before.data.maxlen = data->len + 1;
	savepoint->before.data.data = memcpy(MemoryContextAlloc(TopTransactionContext, data->len + 1),
										 data->data, data->len);
	staged->savepoint = savepoint;
}

static void
write_staged(StagedSource *staged, int64 seq, TimestampTz committed_at)
{
	StagedChanges *now = &staged->now;
	BufferRow	row = {
		.source = staged->source,.seq = seq,.changes = now->changes,.growth = now->growth,
		.committed_at = committed_at,.origins = committed_at ? now->origins : NULL,
		.data = (bytea *) now->data.data
	};

	touch(staged);
	SET_VARSIZE(row.data, now->data.len);
	buffer_insert(&row);
	now->data.len = VARHDRSZ;
	now->changes = now->growth = 0;
}

void
staging_add(Oid source, const ChunkLayout *layout, StringInfo change, int growth)
{
	StagedSource *staged = find_staged(source);
	StagedChanges *now = &staged->now;
	int			layout_size = chunk_layout_size(layout->count);
	bool		fits = now->data.len + change->len <= CHUNK_BYTES;
	bool		same_layout = now->data.len >= VARHDRSZ + layout_size &&
		memcmp(now->data.data + VARHDRSZ, layout, layout_size) == 0;

	commit_work_schedule();
	touch(staged);
	if (now->changes > 0 && !(fits && same_layout))
		write_staged(staged, ++last_seq, 0);
	if (now->changes == 0)
		appendBinaryStringInfoNT(&now->data, (const char *) layout, layout_size);
	appendBinaryStringInfoNT(&now->data, change->data, change->len);
	now->changes++;
	now->growth += growth;
	now->recent_changes++;
	if (now->data.len > CHUNK_BYTES)
		write_staged(staged, ++last_seq, 0);
}

void
staging_set_origins(Oid source, const Quantiles *origins)
{
	ListCell   *cell;

	foreach(cell, staged_sources)
	{
		StagedSource *staged = lfirst(cell);
		MemoryContext caller;

		if (staged->source != source || staged->now.origins != NULL)
			continue;
		touch(staged);
		caller = MemoryContextSwitchTo(TopTransactionContext);
		staged->now.origins = quantiles_pack(origins);
		MemoryContextSwitchTo(caller);
	}
}

bool
staging_has_written(Oid source)
{
	ListCell   *cell;

	foreach(cell, staged_sources)
		if (((StagedSource *) lfirst(cell))->source == source)
			return ((StagedSource *) lfirst(cell))->now.recent_changes > 0;
	return false;
}

/* written_by_transaction(source oid) → boolean */
PG_FUNCTION_INFO_V1(pgt_written_by_transaction);
Datum
pgt_written_by_transaction(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(staging_has_written(PG_GETARG_OID(0)));
}

int64
staging_next_number(void)
{
	return ++last_seq;
}

int64
staging_flush(void)
{
	ListCell   *cell;

	foreach(cell, staged_sources)
		if (((StagedSource *) lfirst(cell))->now.changes > 0)
			write_staged(lfirst(cell), ++last_seq, 0);
	return last_seq;
}

/*
 * A transaction that replays another server's, as a subscription's apply worker
 * does, counts from the commit there. That server's clock may be ahead of ours.
 */
static TimestampTz
commit_time(void)
{
	TimestampTz now = GetCurrentTimestamp();

	if (replorigin_session_origin == InvalidRepOriginId || replorigin_session_origin_timestamp == 0)
		return now;
	return Min(now, replorigin_session_origin_timestamp);
}

List *
staging_flush_at_commit(void)
{
	List	   *changed = NIL;
	TimestampTz now = commit_time();
	int64		seq = ++last_seq;
	ListCell   *cell;

	foreach(cell, staged_sources)
	{
		StagedSource *staged = lfirst(cell);

		if (staged->now.recent_changes == 0)
			continue;

		/* With no changes left, the row only gives the commit's time to consumers that have yet to take the earlier rows. */
		if (staged->now.changes > 0 || unwritten_changes_consumed(staged->source) < staged->now.recent_changes)
			write_staged(staged, seq, now);
		wakeups_note_write(staged->source, staged->now.recent_changes);
		staged->now.recent_changes = 0;
		changed = lappend_oid(changed, staged->source);
	}
	return changed;
}

void
staging_end_subtransaction(SubTransactionId id, SubTransactionId parent, bool commit)
{
	ListCell   *cell;

	foreach(cell, staged_sources)
	{
		StagedSource *staged = lfirst(cell);
		Savepoint  *savepoint = staged->savepoint;

		if (savepoint == NULL || savepoint->id != id)
			continue;
		/* A parent that has saved nothing yet takes this over, in case it aborts in turn. */
		if (commit && parent != TopSubTransactionId &&
			(savepoint->outer == NULL || savepoint->outer->id != parent))
		{
			savepoint->id = parent;
			continue;
		}
		pfree(commit ? savepoint->before.data.data : staged->now.data.data);
		if (!commit)
			staged->now = savepoint->before;
		staged->savepoint = savepoint->outer;
		pfree(savepoint);
	}
}

void
staging_end_transaction(void)
{
	staged_sources = NIL;
	latest = NULL;
	last_seq = 0;
}
