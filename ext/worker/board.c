/*
 * The board lives in shared memory, so posting writes no WAL and works in any
 * database. Only the launcher writes it. It is for looking at and nothing
 * depends on it, so a note that does not fit is left out.
 */
#include "postgres.h"

#include "fmgr.h"
#include "mb/pg_wchar.h"
#include "storage/lwlock.h"
#include "utils/builtins.h"

#include "board.h"
#include "shared.h"

#define BOARD_NAME "pg_trickle board"
#define MAX_NOTES 4096
#define NOTE_SIZE 1536

typedef struct Board
{
	LWLock	   *lock;
	int			count;
	uint64		keys[MAX_NOTES];
	char		notes[MAX_NOTES][NOTE_SIZE];
} Board;

static Board *board;

static uint64
key_of(Oid database, Oid relid)
{
	return (uint64) database << 32 | relid;
}

/* The note's position, or board->count if there is none. The launcher, as the only writer, needs no lock for this. */
static int
find(Oid database, Oid relid)
{
	uint64		key = key_of(database, relid);
	int			i = 0;

	while (i < board->count && board->keys[i] != key)
		i++;
	return i;
}

void
board_post(Oid database, Oid relid, const char *json)
{
	int			i = find(database, relid);

	if (i == MAX_NOTES || strlen(json) >= NOTE_SIZE)
	{
		board_remove(database, relid);
		return;
	}
	LWLockAcquire(board->lock, LW_EXCLUSIVE);
	board->keys[i] = key_of(database, relid);
	strcpy(board->notes[i], json);
	board->count = Max(board->count, i + 1);
	LWLockRelease(board->lock);
}

void
board_remove(Oid database, Oid relid)
{
	int			i = find(database, relid);

	if (i == board->count)
		return;
	LWLockAcquire(board->lock, LW_EXCLUSIVE);
	board->count--;
	board->keys[i] = board->keys[board->count];
	memmove(board->notes[i], board->notes[board->count], NOTE_SIZE);
	LWLockRelease(board->lock);
}

void
board_clear(void)
{
	LWLockAcquire(board->lock, LW_EXCLUSIVE);
	board->count = 0;
	LWLockRelease(board->lock);
}

/* A palloc'd copy of a note, or NULL. */
char *
board_read(Oid database, Oid relid)
{
	char	   *note = NULL;
	int			i;

	LWLockAcquire(board->lock, LW_SHARED);
	i = find(database, relid);
	if (i < board->count)
		note = pstrdup(board->notes[i]);
	LWLockRelease(board->lock);
	return note;
}

/* board_note(database oid, relid oid) → jsonb, or NULL */
PG_FUNCTION_INFO_V1(pgt_board_note);
Datum
pgt_board_note(PG_FUNCTION_ARGS)
{
	char	   *note = board_read(PG_GETARG_OID(0), PG_GETARG_OID(1));

	if (note == NULL)
		PG_RETURN_NULL();
	return DirectFunctionCall1(jsonb_in, CStringGetDatum(pg_any_to_server(note, strlen(note), PG_UTF8)));
}

static void
initialize_shared(void)
{
	board->lock = &GetNamedLWLockTranche(BOARD_NAME)->lock;
}

void
board_init(void)
{
	shared_reserve(BOARD_NAME, sizeof(Board), (void **) &board, initialize_shared);
}
