#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "commands/event_trigger.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "ext/adopt/options.h"
#include "ext/adopt/refresh_view.h"
#include "ext/capture/invalidation.h"
#include "ext/catalog/catalog.h"
#include "ext/catalog/privileged.h"
#include "ext/common/compat.h"
#include "ext/common/reasons.h"
#include "ext/common/role.h"
#include "ext/lock/locks.h"
#include "ext/refresh/manual.h"

static bool
is_adopted(Oid relid)
{
	return get_rel_relkind(relid) == RELKIND_MATVIEW && adoption_is_supported() && stream_exists(relid);
}

/* A stream table that is being created over the view would see neither the new rows nor the invalidation, so it is waited for. */
static void
after_plain_refresh(const RefreshMatViewStmt *statement, const char *reason)
{
	Oid			relid = RangeVarGetRelid(statement->relation, NoLock, false);

	lock_source_consumers(relid);
	invalidate_consumers(relid, REASON_SOURCE_REFRESHED, REFILL_AT_COMMIT);

	if (!is_adopted(relid))
		return;

	/* The view is locked against refreshes, so an invalidation that it has already will stay. */
	if (statement->skipData)
		call_for_user("stop_maintenance", relid, NULL);
	else if (invalidations_read(relid, NULL, NULL, false) == NULL)
		call_for_user("invalidate_contents", relid, reason);
}

/*
 * Applications often refresh a view from a trigger on its source. The changes
 * may not all be captured by then, so PostgreSQL recomputes the view as it did
 * before adoption. With CONCURRENTLY it reads the view, which must not refresh it.
 */
static void
refresh_inside_write(Command *command, Oid relid)
{
	int			level = NewGUCNestLevel();

	/* Two writers that kept this lock while PostgreSQL asked for a stronger one would deadlock. */
	UnlockRelationOid(relid, AccessShareLock);
	setting_force("pg_trickle.refresh_on_read", "off");
	command->context = PROCESS_UTILITY_SUBCOMMAND;	/* the caller fires the event triggers */
	pass_on(command);
	AtEOXact_GUC(false, level);
	after_plain_refresh((RefreshMatViewStmt *) command->statement->utilityStmt, REASON_REFRESHED_IN_WRITE);
}

/* Users' event triggers, such as one that notes when each view was refreshed, fire as for PostgreSQL's own command. */
static void
refresh_with_events(Command *command, RefreshMatViewStmt *statement)
{
	bool		tracking = EventTriggerBeginCompleteQuery();

	PG_TRY();
	{
		ObjectAddress view = {RelationRelationId};

		EventTriggerDDLCommandStart((Node *) statement);
		view.objectId = RangeVarGetRelidExtended(statement->relation, AccessShareLock, 0, compat_may_refresh, NULL);
		if (refresh_adopted_view(view.objectId))
			EventTriggerCollectSimpleCommand(view, InvalidObjectAddress, (Node *) statement);
		else
			refresh_inside_write(command, view.objectId);
		EventTriggerDDLCommandEnd((Node *) statement);
	}
	PG_FINALLY();
	{
		if (tracking)
			EventTriggerEndCompleteQuery();
	}
	PG_END_TRY();
}

void
refresh_view(Command *command)
{
	RefreshMatViewStmt *statement = (RefreshMatViewStmt *) command->statement->utilityStmt;

	if (!statement->skipData && is_adopted(RangeVarGetRelid(statement->relation, NoLock, true)))
	{
		PreventCommandIfReadOnly("REFRESH MATERIALIZED VIEW");
		refresh_with_events(command, statement);
		return;
	}
	pass_on(command);

	/* The view may have been adopted while PostgreSQL waited for its lock. */
	if (adoption_is_supported())
		after_plain_refresh(statement, REASON_STATE_MISSING);
}
