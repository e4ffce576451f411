/* Planning and running a plan's SELECT statements, under the active snapshot. */
#ifndef PGT_STATEMENT_H
#define PGT_STATEMENT_H

#include "nodes/parsenodes.h"
#include "utils/queryenvironment.h"

/* One statement, and the query plans kept for it. */
typedef struct Statement
{
	char	   *sql;
	Oid			view;			/* if valid, its query is run instead */
	uint64		undo;			/* which term of its step it is */
	uint64		old;
	MemoryContext memory;		/* where to keep query plans, or NULL */
	List	   *plans;
	Bitmapset  *stores;			/* those that it reads; with any, it belongs to an incremental plan, and starts from few rows */
	const bool *stale;			/* points to the flag that says that those must not be used */
	const struct FrozenSpec *frozen;	/* if set, the view's query passes over frozen rows of its source */
} Statement;

/* Where a statement's rows go, each with weight 1. */
typedef struct RowSink
{
	TupleDesc	desc;
	bool		parallel;		/* receive writes to no table, so the reading can be parallel */
	void		(*receive) (void *arg, Datum *values, bool *nulls, int64 weight);
	void	   *arg;
} RowSink;

/* The one SELECT that the text holds, analysed, with names looked up in pg_catalog alone. */
extern Query *statement_analyze(const char *sql, QueryEnvironment *stores);

/*
 * Run it, given the row counts of the stores that it reads. Its query plan is kept for
 * the next run with about the same counts. Returns the parallel workers launched.
 */
extern int	statement_run(Statement *statement, QueryEnvironment *stores, List *sizes, RowSink sink);

#endif
