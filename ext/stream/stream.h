/* A stream table as the executor knows it, remembered by each backend. */
#ifndef PGT_STREAM_H
#define PGT_STREAM_H

#include "ext/stream/plan.h"

typedef enum RefreshMode
{
	MODE_AUTO, MODE_FULL, MODE_DIFFERENTIAL, MODE_NO_CHANGES
} RefreshMode;

extern const char *const refresh_mode_names[];

typedef struct Stream
{
	Oid			relid;
	bool		valid;			/* no invalidation has concerned it since it was read */
	MemoryContext memory;

	Oid			view;
	Oid			owner;
	Jsonb	   *settings;
	RefreshMode override;		/* its refresh_mode option */
	int			batch_size;		/* these two are 0 unless overridden */
	int			concurrency;
	bool		paused;
	bool		scheduled;		/* it has an interval target, and is not paused */
	bool		on_commit;

	RefreshPlan *plan;
	char	   *reason;			/* why the plan is not incremental */
	bool		on_clock;
	List	   *inputs;			/* of Input */
	List	   *sources;		/* the tables whose changes are captured */
	List	   *tables;			/* the tables that the query names */
	List	   *named;			/* those and the views */
	List	   *relations;		/* those, their partitions and children, and the side tables */
	List	   *type_hashes;	/* syscache keys of the user-defined types it uses */
	bool		calls_user_code;	/* it may, through a function, a type or a row policy */
	bool		calls_volatile_code;	/* a user-defined function that it reaches is VOLATILE */
} Stream;

/* How many times this backend has had to compile a plan or set up capture. */
extern uint64 streams_prepared;

extern void stream_init(void);
extern void stream_end_transaction(void);
/*
 * The stream table with its plan in order, compiled again if need be, and the
 * relations that its query names locked against DDL. NULL if it is not a stream table,
 * or is a materialized view without data.
 * What it points to lasts until the next call for the same table.
 */
extern Stream *stream_open(Oid relid);

/* Take only those locks. This needs no refresh lock, as compiling does. */
extern void stream_lock_inputs(Oid relid);

/* Whether its refresh_mode is FULL and nothing may override that, so that it keeps no side tables. */
extern bool stream_always_recomputes(const Stream *stream);

/* Make this session plan again the statements in which the result of one of its functions may have become a constant. */
extern void stream_discard_function_plans(const Stream *stream);

/* Whether its query still means what it did when it was opened. */
extern bool stream_is_unchanged(Stream *stream);

#endif
