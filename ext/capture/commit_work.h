/* The work that the current transaction has left for its commit. */
#ifndef PGT_COMMIT_WORK_H
#define PGT_COMMIT_WORK_H

#include "nodes/pg_list.h"

/* The lists hold relations' OIDs, and last until the transaction ends. */
typedef struct CommitWork
{
	List	   *to_refresh;		/* refresh these, if they are 'on_commit' */
	List	   *invalidated;	/* invalidated before the commit began, and not left to the worker */
	List	   *becoming_on_commit;	/* writers must maintain these from this transaction's commit on */
	List	   *released;		/* these are no longer stream tables, and may have left triggers or an index */
	List	   *announced;		/* sources that gain a consumer, and whose writers all know of it */
	List	   *truncating;		/* sources whose coming TRUNCATE is already recorded */
	SubTransactionId truncating_in;	/* that list holds only in this subtransaction */
	bool		saw_new_consumer;	/* an uncommitted transaction adds a consumer to a source that this one changed */
	bool		committing;		/* the work is under way */
	bool		detaching;		/* it is the first transaction of DETACH PARTITION CONCURRENTLY */
	bool		changed_partitions;	/* it has attached, detached, dropped or truncated a partition or a child */
} CommitWork;

extern CommitWork commit_work;

/* Set the function that does the work. */
extern void commit_work_init(void (*before_commit) (void));

/* Make sure that the function is called before this transaction commits. */
extern void commit_work_schedule(void);

/* Add a table to one of the lists, and schedule the work. */
extern void commit_work_add(List **list, Oid relid);

/*
 * Cancel the scheduled call, and return whether there was one. The call is a portal's cleanup function, so
 * CLOSE ALL would run it too early. The caller must schedule it again, or do the work itself.
 */
extern bool commit_work_cancel(void);

extern void commit_work_end_transaction(void);

#endif
