/* Module entry point. */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"

#include "ext/adopt/adoption.h"
#include "ext/capture/capture.h"
#include "ext/catalog/catalog.h"
#include "ext/catalog/context.h"
#include "ext/common/settings.h"
#include "ext/ddl/own_tables.h"
#include "ext/ddl/retype.h"
#include "ext/ddl/utility.h"
#include "ext/execute/estimates.h"
#include "ext/execute/join_order.h"
#include "ext/execute/user_code.h"
#include "ext/lock/deadlock.h"
#include "ext/refresh/commit.h"
#include "ext/refresh/on_read.h"
#include "ext/refresh/pinned.h"
#include "ext/stream/stream.h"
#include "ext/worker/board.h"
#include "ext/worker/launcher.h"
#include "ext/worker/vacate.h"
#include "ext/worker/wakeups.h"

PG_MODULE_MAGIC;

void		_PG_init(void);

void
_PG_init(void)
{
	if (!process_shared_preload_libraries_in_progress)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("pg_trickle must be loaded at server start"),
				 errhint("Add pg_trickle to shared_preload_libraries in postgresql.conf and restart the server.")));

	settings_init();
	catalog_init();
	wakeups_init();
	capture_init();
	stream_init();
	estimates_init();
	join_order_init();
	user_code_init();
	pinned_init();
	deadlock_init();
	commit_init();
	on_read_init();
	adoption_init();
	retype_init();
	utility_init();
	context_init();
	own_tables_init();
	board_init();
	vacate_init();
	launcher_init();
}
