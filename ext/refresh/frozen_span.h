/* Working out the span of time that a refresh of a table with frozen rows covers. See ext/execute/freezing.h. */
#ifndef PGT_FROZEN_SPAN_H
#define PGT_FROZEN_SPAN_H

#include "ext/catalog/progress.h"
#include "ext/execute/execute.h"

/* The first and the last of some events. Both are 0 if there were none. */
typedef struct Times
{
	TimestampTz first;
	TimestampTz last;
} Times;

/* What a stream table has not taken in yet. */
typedef struct UnappliedChanges
{
	TimestampTz now;
	HTAB	   *commit_times;
	Times		changes;
	Times		invalidations;	/* those that force a FULL refresh */
	bool		has_updates;
	bool		left_out_rows;	/* of a partition that was frozen as it came or went */
	bool		only_truncations;	/* among the invalidations */
	bool		overflowed;
	bool		unseen;			/* changes may have gone uncaptured since the last refresh */
	bool		starts_over;	/* nothing is known of the rows that the table holds */
} UnappliedChanges;

extern UnappliedChanges unapplied_read(const Progress *progress, Snapshot snapshot, TimestampTz now);

/* After a differential refresh has taken them. */
extern void unapplied_clear_changes(UnappliedChanges *unapplied);

/* A row that was frozen at this time is out of reach of all that is pending. The caller has entered the owner's role. */
extern TimestampTz unapplied_frozen_before_pending(const UnappliedChanges *unapplied, const Progress *progress, Expr *condition);

/* These set the execution's freezing, for a differential refresh and for a FULL one. */
extern void span_of_delta(Execution *execution, const UnappliedChanges *unapplied, const Progress *progress);
extern void span_of_fill(Execution *execution, const UnappliedChanges *unapplied, const Progress *progress, bool from_query);

/* For a comparison with the query, just after a refresh. */
extern void span_of_comparison(Execution *execution, TimestampTz now);

#endif
