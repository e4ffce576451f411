/* Areas of the server's shared memory, each with an LWLock of the same name. */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/memutils.h"

#include "ext/common/shared.h"

typedef struct SharedMemoryArea
{
	const char *name;
	Size		size;
	void	  **pointer;
	void		(*initialize) (void);
} SharedMemoryArea;

static List *areas;
static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

static void
request_areas(void)
{
	ListCell   *cell;

	if (next_request_hook)
		next_request_hook();
	foreach(cell, areas)
	{
		SharedMemoryArea *area = lfirst(cell);

		RequestAddinShmemSpace(area->size);
		RequestNamedLWLockTranche(area->name, 1);
	}
}

/* This runs in the postmaster while it has no children, so it needs no lock. */
static void
create_areas(void)
{
	ListCell   *cell;

	if (next_startup_hook)
		next_startup_hook();
	foreach(cell, areas)
	{
		SharedMemoryArea *area = lfirst(cell);
		bool		found;

		if (area->pointer != NULL)
			*area->pointer = memset(ShmemInitStruct(area->name, area->size, &found), 0, area->size);
		area->initialize();
	}
}

void
shared_reserve(const char *name, Size size, void **pointer, void (*initialize) (void))
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	SharedMemoryArea *area = palloc(sizeof(SharedMemoryArea));

	if (areas == NIL)
	{
		next_request_hook = shmem_request_hook;
		shmem_request_hook = request_areas;
		next_startup_hook = shmem_startup_hook;
		shmem_startup_hook = create_areas;
	}
	*area = (SharedMemoryArea) {name, size, pointer, initialize};
	areas = lappend(areas, area);
	MemoryContextSwitchTo(caller);
}
