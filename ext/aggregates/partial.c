/*
 * Three aggregates that run another one in stages, as parallel query does:
 *
 *	partial_state(NULL::state, aggregate, weight, arguments...) → state
 *	combined_state(state, aggregate) → state
 *	final_value(NULL::result, aggregate, state) → result
 *
 * A state of type internal is stored as an internal_state, which holds the
 * aggregate's OID and the output of its serial function. A deserial function
 * trusts its input, so that type has no way to be read from text.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/expandeddatum.h"
#include "utils/memutils.h"
#include "utils/regproc.h"

#include "ext/aggregates/wrapped.h"
#include "ext/common/compat.h"

typedef struct State
{
	NullableDatum datum;
	MemoryContext memory;
	bool		unset;			/* under a strict function, the first input that is not NULL is still to become the state */
	bool		combined;		/* a partial state has been added to this one */
} State;

/* fcinfo->args[0] is the transition state, so the aggregate's argument n is at n + 1. */
#define own_argument(position) (fcinfo->args[(position) + 1])

static const NullableDatum null_datum = {.isnull = true};

static NullableDatum
invoke(FunctionCallInfo fcinfo, WrappedAggregate *aggregate, FmgrInfo *function, NullableDatum first, NullableDatum *more, int count)
{
	LOCAL_FCINFO(call, FUNC_MAX_ARGS);
	Datum		result;

	if (function->fn_strict && first.isnull)
		return null_datum;
	InitFunctionCallInfoData(*call, function, count + 1, aggregate->collation, fcinfo->context, NULL);
	call->args[0] = first;
	for (int i = 0; i < count; i++)
		call->args[i + 1] = more[i];
	result = FunctionCallInvoke(call);
	return (NullableDatum) {result, call->isnull};
}

/*
 * Store a value as the new state. A value passed by reference is copied to the aggregate's memory so that
 * it outlives the input row, and the old state is freed.
 */
static void
keep(WrappedAggregate *aggregate, State *state, NullableDatum value)
{
	NullableDatum old = state->datum;

	if (!aggregate->state_by_value && (value.isnull || old.isnull || value.value != old.value))
	{
		MemoryContext caller = MemoryContextSwitchTo(state->memory);

		if (!value.isnull && !(DatumIsReadWriteExpandedObject(value.value, false, aggregate->state_length) &&
							   MemoryContextGetParent(DatumGetEOHP(value.value)->eoh_context) == state->memory))
			value.value = datumCopy(value.value, false, aggregate->state_length);
		MemoryContextSwitchTo(caller);
		if (DatumIsReadWriteExpandedObject(old.value, old.isnull, aggregate->state_length))
			DeleteExpandedObject(old.value);
		else if (!old.isnull)
			pfree(DatumGetPointer(old.value));
	}
	state->datum = value;
	state->unset = false;
}

static State *
state_of(FunctionCallInfo fcinfo, WrappedAggregate *aggregate)
{
	MemoryContext memory;
	State	   *state;

	if (!PG_ARGISNULL(0))
		return (State *) PG_GETARG_POINTER(0);
	AggCheckCallContext(fcinfo, &memory);
	state = MemoryContextAlloc(memory, sizeof(State));
	*state = (State) {null_datum, memory};
	keep(aggregate, state, aggregate->initial);
	state->unset = aggregate->initial.isnull;
	return state;
}

/* Calls the transition or the combine function, by PostgreSQL's rules for a strict one. */
static void
advance(FunctionCallInfo fcinfo, WrappedAggregate *aggregate, State *state, NullableDatum *arguments, int count)
{
	for (int i = 0; aggregate->advance.fn_strict && i < count; i++)
		if (arguments[i].isnull)
			return;
	if (aggregate->advance.fn_strict && state->unset)
		keep(aggregate, state, arguments[0]);
	else
		keep(aggregate, state, invoke(fcinfo, aggregate, &aggregate->advance, state->datum, arguments, count));
}

/* A row counts as many times as its weight says, and not at all if that is negative. */
PG_FUNCTION_INFO_V1(pgt_add_to_partial_state);
Datum
pgt_add_to_partial_state(PG_FUNCTION_ARGS)
{
	WrappedAggregate *aggregate = wrapped_aggregate(fcinfo, ROWS_TO_STATE);
	State	   *state = state_of(fcinfo, aggregate);
	NullableDatum weight = own_argument(WEIGHT_ARGUMENT);

	for (int64 times = weight.isnull ? 0 : DatumGetInt64(weight.value); times > 0; times--)
	{
		CHECK_FOR_INTERRUPTS();
		advance(fcinfo, aggregate, state, &own_argument(FIRST_ROW_ARGUMENT), PG_NARGS() - 1 - FIRST_ROW_ARGUMENT);
	}
	PG_RETURN_POINTER(state);
}

static NullableDatum
deserialize(FunctionCallInfo fcinfo, WrappedAggregate *aggregate, Datum stored)
{
	bytea	   *whole = DatumGetByteaPP(stored);
	NullableDatum serialized = {PointerGetDatum(DatumGetByteaPSlice(PointerGetDatum(whole), sizeof(Oid), -1))};
	NullableDatum unused = {0};

	if (memcmp(VARDATA_ANY(whole), &aggregate->oid, sizeof(Oid)) != 0)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("the state is not one of aggregate %s", format_procedure(aggregate->oid))));
	return invoke(fcinfo, aggregate, &aggregate->deserial, serialized, &unused, 1);
}

static Datum
add_state(FunctionCallInfo fcinfo, AggregateStage stage)
{
	WrappedAggregate *aggregate = wrapped_aggregate(fcinfo, stage);
	State	   *state = state_of(fcinfo, aggregate);
	NullableDatum other = own_argument(state_argument(stage));

	if (aggregate->internal)
	{
		if (!other.isnull)
			other = deserialize(fcinfo, aggregate, other.value);
		if (!other.isnull)
			advance(fcinfo, aggregate, state, &other, 1);
	}
	/*
	 * The first partial state is taken as it is. So is a NULL one, if the combine function is strict and the
	 * initial value is not NULL. Such a NULL was returned by the transition function, and does not mean that
	 * there were no rows. It must make the whole state NULL, but advance() would skip it.
	 */
	else if (!state->combined || (other.isnull && aggregate->advance.fn_strict && !aggregate->initial.isnull))
	{
		keep(aggregate, state, other);
		state->unset = other.isnull && aggregate->initial.isnull;
	}
	else
		advance(fcinfo, aggregate, state, &other, 1);
	state->combined = true;
	PG_RETURN_POINTER(state);
}

PG_FUNCTION_INFO_V1(pgt_add_to_combined_state);
Datum
pgt_add_to_combined_state(PG_FUNCTION_ARGS)
{
	return add_state(fcinfo, STATES_TO_STATE);
}

PG_FUNCTION_INFO_V1(pgt_add_to_final_value);
Datum
pgt_add_to_final_value(PG_FUNCTION_ARGS)
{
	return add_state(fcinfo, STATES_TO_RESULT);
}

static Datum
finish(FunctionCallInfo fcinfo, AggregateStage stage)
{
	WrappedAggregate *aggregate = wrapped_aggregate(fcinfo, stage);
	NullableDatum result = state_of(fcinfo, aggregate)->datum;

	result.value = MakeExpandedObjectReadOnly(result.value, result.isnull, aggregate->state_length);
	if (stage == STATES_TO_RESULT || (aggregate->internal && !result.isnull))
		result = invoke(fcinfo, aggregate, &aggregate->finish, result, NULL, 0);
	if (stage != STATES_TO_RESULT && aggregate->internal && !result.isnull)
	{
		bytea	   *serialized = DatumGetByteaPP(result.value);
		Size		size = VARHDRSZ + sizeof(Oid) + VARSIZE_ANY_EXHDR(serialized);
		bytea	   *stored = palloc(size);

		SET_VARSIZE(stored, size);
		memcpy(VARDATA(stored), &aggregate->oid, sizeof(Oid));
		memcpy(VARDATA(stored) + sizeof(Oid), VARDATA_ANY(serialized), VARSIZE_ANY_EXHDR(serialized));
		result.value = PointerGetDatum(stored);
	}
	fcinfo->isnull = result.isnull;
	return result.value;
}

PG_FUNCTION_INFO_V1(pgt_finish_partial_state);
Datum
pgt_finish_partial_state(PG_FUNCTION_ARGS)
{
	return finish(fcinfo, ROWS_TO_STATE);
}

PG_FUNCTION_INFO_V1(pgt_finish_combined_state);
Datum
pgt_finish_combined_state(PG_FUNCTION_ARGS)
{
	return finish(fcinfo, STATES_TO_STATE);
}

PG_FUNCTION_INFO_V1(pgt_finish_final_value);
Datum
pgt_finish_final_value(PG_FUNCTION_ARGS)
{
	return finish(fcinfo, STATES_TO_RESULT);
}

PG_FUNCTION_INFO_V1(pgt_internal_state_in);
Datum
pgt_internal_state_in(PG_FUNCTION_ARGS)
{
	ereport(ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("cannot accept a value of type %s", "internal_state")));
}
