/*
 * Another aggregate's support functions, called from within one of our own
 * aggregates. SQL has no way to stop an aggregate before its final function, or
 * to start it from a stored state, though parallel query does both.
 */
#ifndef PGT_WRAPPED_H
#define PGT_WRAPPED_H

#include "fmgr.h"

/* What one of our aggregates takes, and returns. */
typedef enum AggregateStage
{
	ROWS_TO_STATE,
	STATES_TO_STATE,
	STATES_TO_RESULT
} AggregateStage;

typedef struct WrappedAggregate
{
	Oid			oid;
	Oid			collation;
	bool		internal;		/* its state is of type internal */
	int16		state_length;
	bool		state_by_value;
	NullableDatum initial;
	/* The transition function for ROWS_TO_STATE, and otherwise the combine function. */
	FmgrInfo	advance;
	/* The final function for STATES_TO_RESULT, and otherwise the serial function if the state is internal. */
	FmgrInfo	finish;
	FmgrInfo	deserial;
} WrappedAggregate;

/* The first two arguments of our aggregates are a value of the result's type and the other aggregate's OID. */
#define OID_ARGUMENT 1
/* For ROWS_TO_STATE, a weight follows, and then the other aggregate's arguments. */
#define WEIGHT_ARGUMENT 2
#define FIRST_ROW_ARGUMENT 3
/* For STATES_TO_RESULT, the state follows. */
#define state_argument(stage) ((stage) == STATES_TO_RESULT ? 2 : 0)

/* Finds the aggregate that the present call names, and checks the types and the caller's rights. */
extern WrappedAggregate *wrapped_aggregate(FunctionCallInfo fcinfo, AggregateStage stage);

#endif
