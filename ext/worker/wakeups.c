/*
 * Wakeups travel from committing backends to the launcher through shared memory.
 *
 * Wakeups with the same kind, database and table merge into one, which keeps
 * the times of the first and the last. So the space that they need does not
 * grow with the commit rate.
 *
 * There are two hash tables, and backends fill one while the launcher empties
 * the other. A committing backend only probes a few slots under a spinlock.
 *
 * Only the first write after a quiet period sets the launcher's latch. While
 * writes keep coming, the launcher collects the wakeups on its own timer.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "storage/spin.h"
#include "utils/resowner.h"
#include "utils/timestamp.h"

#include "ext/common/shared.h"
#include "ext/worker/wakeups.h"

#define SLOTS 4096
#define MAX_PROBES 16
#define MAX_SOURCES_PER_TRANSACTION 128

typedef struct WakeupTable
{
	int			count;
	uint16		used[SLOTS];
	Wakeup		slots[SLOTS];	/* kind is 0 where free */
	Wakeup		overflow;		/* replaces the wakeups that found no slot */
} WakeupTable;

typedef struct Wakeups
{
	TimestampTz epoch;

	/* Protects what follows, except the table that the launcher is emptying. */
	slock_t		mutex;
	Latch	   *listener;		/* the launcher's latch, or NULL */
	bool		asleep;			/* the listener has no timer running */
	bool		urgent;			/* some wakeup must not wait for that timer */
	int			filling;		/* the index of the table that backends fill */
	WakeupTable tables[2];
} Wakeups;

static Wakeups *shared;

/* What this transaction will report if it commits. */
static struct
{
	Oid			source;
	int64		rows;
}			writes[MAX_SOURCES_PER_TRANSACTION];
static int	write_count;
static bits32 noted;			/* a bit for each WakeupKind */
static bits32 committed;		/* the same, from the commit until they are sent */

static Wakeup *
find_slot(WakeupTable *table, WakeupKind kind, Oid database, Oid relid)
{
	uint32		hash = murmurhash32(hash_combine(database + kind, relid));

	for (int probe = 0; probe < MAX_PROBES; probe++)
	{
		int			index = (hash + probe) % SLOTS;
		Wakeup	   *slot = &table->slots[index];

		if (slot->kind == 0)
		{
			*slot = (Wakeup) {.kind = kind, .database = database, .relid = relid};
			table->used[table->count++] = index;
		}
		if (slot->kind == kind && slot->database == database && slot->relid == relid)
			return slot;
	}
	table->overflow.kind = WAKEUP_MISSED;
	return &table->overflow;
}

static void
add_wakeup(WakeupKind kind, Oid database, Oid relid, int64 rows, TimestampTz now)
{
	bool		urgent = kind != WAKEUP_WRITE && kind != WAKEUP_MISSED;
	Latch	   *wake = NULL;
	Wakeup	   *slot;

	SpinLockAcquire(&shared->mutex);
	slot = find_slot(&shared->tables[shared->filling], kind, database, relid);
	if (slot->first == 0 || now < slot->first)
		slot->first = now;
	slot->last = Max(slot->last, now);
	slot->rows += rows;
	if (urgent || shared->asleep)
		wake = shared->listener;
	shared->urgent |= urgent;
	shared->asleep = false;
	SpinLockRelease(&shared->mutex);

	if (wake != NULL)
		SetLatch(wake);
}

void
wakeups_send(WakeupKind kind, Oid database, Oid relid)
{
	add_wakeup(kind, database, relid, 0, GetCurrentTimestamp());
}

/*
 * The commit is already visible to others when this runs. So a snapshot taken
 * after a wakeup's time includes the commit that sent it.
 */
static void
report_writes(void)
{
	TimestampTz now = GetCurrentTimestamp();

	for (int i = 0; i < write_count; i++)
		add_wakeup(WAKEUP_WRITE, MyDatabaseId, writes[i].source, writes[i].rows, now);
}

/*
 * PostgreSQL sends a commit's cache invalidations after the transaction callbacks, and
 * before it releases the locks. A worker that was woken sooner could check its plans
 * against the old catalog entries in its sessions' caches, and would not look again.
 */
static void
report_catalog_changes(ResourceReleasePhase phase, bool is_commit, bool is_top_level, void *arg)
{
	if (committed == 0 || phase != RESOURCE_RELEASE_AFTER_LOCKS)
		return;
	for (WakeupKind kind = WAKEUP_CATALOG; committed >> kind != 0; kind++)
		if (committed & (1 << kind))
			wakeups_send(kind, kind == WAKEUP_ROLES || kind == WAKEUP_DATABASES ? InvalidOid : MyDatabaseId, InvalidOid);
	committed = 0;
}

static void
at_transaction_end(XactEvent event, void *arg)
{
	if (write_count == 0 && noted == 0)
		return;
	if (event == XACT_EVENT_COMMIT)
	{
		report_writes();
		committed = noted;
	}
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
	{
		write_count = 0;
		noted = 0;
	}
}

void
wakeups_note_write(Oid source, int64 rows)
{
	int			i = 0;

	while (i < write_count && writes[i].source != source)
		i++;
	if (i < write_count)
		writes[i].rows += rows;
	else if (i < MAX_SOURCES_PER_TRANSACTION)
	{
		writes[i].source = source;
		writes[i].rows = rows;
		write_count++;
	}
	else
		wakeups_note(WAKEUP_MISSED);
}

void
wakeups_note(WakeupKind kind)
{
	noted |= 1 << kind;
}

/* Name the latch that wakeups set, or NULL for none. */
void
wakeups_listen(Latch *latch)
{
	SpinLockAcquire(&shared->mutex);
	shared->listener = latch;
	SpinLockRelease(&shared->mutex);
}

/* Is there a wakeup that should not wait for the launcher's timer? */
bool
wakeups_urgent(void)
{
	bool		urgent;

	SpinLockAcquire(&shared->mutex);
	urgent = shared->urgent;
	SpinLockRelease(&shared->mutex);
	return urgent;
}

/*
 * Remove all wakeups, return them as a palloc'd array, and return their number.
 * If there are none, the next wakeup sets the latch. Otherwise wakeups about
 * writes do not set it, so the caller must call again after a while.
 */
int
wakeups_take(Wakeup **wakeups)
{
	WakeupTable *table;
	int			count = 0;

	SpinLockAcquire(&shared->mutex);
	table = &shared->tables[shared->filling];
	shared->filling = 1 - shared->filling;
	shared->asleep = table->count == 0;
	shared->urgent = false;
	SpinLockRelease(&shared->mutex);

	*wakeups = palloc((table->count + 1) * sizeof(Wakeup));
	for (; count < table->count; count++)
	{
		(*wakeups)[count] = table->slots[table->used[count]];
		table->slots[table->used[count]].kind = 0;
	}
	if (table->overflow.kind != 0)
		(*wakeups)[count++] = table->overflow;
	table->count = 0;
	memset(&table->overflow, 0, sizeof(Wakeup));
	return count;
}

/* request_refresh(relid oid) */
PG_FUNCTION_INFO_V1(pgt_request_refresh);
Datum
pgt_request_refresh(PG_FUNCTION_ARGS)
{
	wakeups_send(WAKEUP_REQUEST, MyDatabaseId, PG_GETARG_OID(0));
	PG_RETURN_VOID();
}

/* wake_worker(): have the worker read the catalog again, if this transaction commits. */
PG_FUNCTION_INFO_V1(pgt_wake_worker);
Datum
pgt_wake_worker(PG_FUNCTION_ARGS)
{
	wakeups_note(WAKEUP_CATALOG);
	PG_RETURN_VOID();
}

/* shared_memory_epoch() → when shared memory was set up: at the server's start, or after a crash */
PG_FUNCTION_INFO_V1(pgt_shared_memory_epoch);
Datum
pgt_shared_memory_epoch(PG_FUNCTION_ARGS)
{
	PG_RETURN_TIMESTAMPTZ(shared->epoch);
}

static void
initialize_shared(void)
{
	SpinLockInit(&shared->mutex);
	shared->epoch = GetCurrentTimestamp();
}

void
wakeups_init(void)
{
	shared_reserve("pg_trickle wakeups", sizeof(Wakeups), (void **) &shared, initialize_shared);
	RegisterXactCallback(at_transaction_end, NULL);
	RegisterResourceReleaseCallback(report_catalog_changes, NULL);
}
