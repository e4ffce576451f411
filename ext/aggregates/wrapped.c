/*
 * Any user can call our aggregates with any arguments, and a support function
 * written in C trusts the types of its own. So every type is checked here.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_agg.h"
#include "parser/parse_coerce.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"

#include "ext/aggregates/wrapped.h"
#include "ext/catalog/catalog.h"

static void
require(bool holds, Oid aggregate, const char *problem)
{
	if (!holds)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("cannot keep the state of aggregate %s", format_procedure(aggregate)),
				 errdetail_internal("%s", problem)));
}

static void
check_may_execute(Oid role, Oid function)
{
	if (!DatumGetBool(DirectFunctionCall3(has_function_privilege_id_id, ObjectIdGetDatum(role), ObjectIdGetDatum(function),
										  CStringGetTextDatum("EXECUTE"))))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, get_func_name(function));
}

/* As in PostgreSQL's executor, it is the aggregate's owner who needs the right to call a support function. */
static void
look_up(FmgrInfo *info, Oid function, Oid owner, Expr *call)
{
	check_may_execute(owner, function);
	fmgr_info(function, info);
	fmgr_info_set_expr((Node *) call, info);
}

static Oid
internal_state_type(void)
{
	return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("internal_state"),
						   ObjectIdGetDatum(GetSysCacheOid1(NAMESPACENAME, Anum_pg_namespace_oid, CStringGetDatum(STORE_SCHEMA))));
}

static NullableDatum
initial_state(HeapTuple aggregate, Oid type)
{
	NullableDatum state;
	Oid			input;
	Oid			parameter;

	state.value = SysCacheGetAttr(AGGFNOID, aggregate, Anum_pg_aggregate_agginitval, &state.isnull);
	if (!state.isnull)
	{
		getTypeInputInfo(type, &input, &parameter);
		state.value = OidInputFunctionCall(input, TextDatumGetCString(state.value), parameter, -1);
	}
	return state;
}

/* Returns the type of the state for these arguments. */
static Oid
check_arguments(Form_pg_proc function, Oid declared_state, Oid *types, int count)
{
	bool		fit = count == function->pronargs && check_generic_type_consistency(types, function->proargtypes.values, count);

	for (int i = 0; fit && i < count; i++)
		fit = IsBinaryCoercible(types[i], function->proargtypes.values[i]);
	require(fit, function->oid, "The arguments have other types than it takes.");
	return resolve_aggregate_transtype(function->oid, declared_state, types, count);
}

static bool
is_polymorphic(Form_pg_proc function)
{
	for (int i = 0; i < function->pronargs; i++)
		if (get_typtype(function->proargtypes.values[i]) == TYPTYPE_PSEUDO)
			return true;
	return false;
}

static WrappedAggregate *
describe(Oid oid, AggregateStage stage, Oid *types, int count, Oid collation)
{
	WrappedAggregate *result = palloc0(sizeof(WrappedAggregate));
	HeapTuple	tuple = SearchSysCacheCopy1(AGGFNOID, ObjectIdGetDatum(oid));
	Form_pg_aggregate aggregate;
	Form_pg_proc function;
	Oid			given = types[state_argument(stage)];
	Oid			state;
	Expr	   *call;

	require(tuple != NULL, oid, "It is not an aggregate.");
	check_may_execute(GetUserId(), oid);
	aggregate = (Form_pg_aggregate) GETSTRUCT(tuple);
	function = (Form_pg_proc) GETSTRUCT(SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(oid)));
	*result = (WrappedAggregate) {oid, OidIsValid(collation) ? collation : DEFAULT_COLLATION_OID, aggregate->aggtranstype == INTERNALOID};
	require(aggregate->aggkind == AGGKIND_NORMAL && OidIsValid(aggregate->aggcombinefn) &&
			(!result->internal || OidIsValid(aggregate->aggserialfn)), oid, "Its states cannot be combined.");

	/* Such a state could depend on the types of the arguments, which the later stages do not know. */
	require(!OidIsValid(aggregate->aggfinalfn) || !is_polymorphic(function), oid, "It is polymorphic, and has a final function.");
	state = IsPolymorphicType(aggregate->aggtranstype) ? given : aggregate->aggtranstype;
	if (stage == ROWS_TO_STATE)
		state = check_arguments(function, aggregate->aggtranstype, types + FIRST_ROW_ARGUMENT, count - FIRST_ROW_ARGUMENT);
	require(given == (result->internal ? internal_state_type() : state) && IsBinaryCoercible(state, aggregate->aggtranstype),
			oid, "Its state has another type.");
	get_typlenbyval(state, &result->state_length, &result->state_by_value);
	result->initial = initial_state(tuple, state);

	if (stage == ROWS_TO_STATE)
		build_aggregate_transfn_expr(types + FIRST_ROW_ARGUMENT, count - FIRST_ROW_ARGUMENT, 0, false, state, result->collation,
									 aggregate->aggtransfn, InvalidOid, &call, NULL);
	else
		build_aggregate_transfn_expr(&state, 1, 0, false, state, result->collation, aggregate->aggcombinefn, InvalidOid, &call, NULL);
	look_up(&result->advance, stage == ROWS_TO_STATE ? aggregate->aggtransfn : aggregate->aggcombinefn, function->proowner, call);

	if (stage == STATES_TO_RESULT)
	{
		require(OidIsValid(aggregate->aggfinalfn) && !aggregate->aggfinalextra && types[0] == function->prorettype,
				oid, "It has no final function of one argument that returns this type.");
		build_aggregate_finalfn_expr(NULL, 1, state, types[0], result->collation, aggregate->aggfinalfn, &call);
		look_up(&result->finish, aggregate->aggfinalfn, function->proowner, call);
	}
	else if (result->internal)
	{
		build_aggregate_serialfn_expr(aggregate->aggserialfn, &call);
		look_up(&result->finish, aggregate->aggserialfn, function->proowner, call);
	}
	if (result->internal && stage != ROWS_TO_STATE)
	{
		build_aggregate_deserialfn_expr(aggregate->aggdeserialfn, &call);
		look_up(&result->deserial, aggregate->aggdeserialfn, function->proowner, call);
	}
	return result;
}

/* The OID is read from the call's expression, since a final function is given no arguments' values. */
WrappedAggregate *
wrapped_aggregate(FunctionCallInfo fcinfo, AggregateStage stage)
{
	if (fcinfo->flinfo->fn_extra == NULL)
	{
		Aggref	   *call = AggGetAggref(fcinfo);
		Const	   *oid = call ? (Const *) list_nth_node(TargetEntry, call->args, OID_ARGUMENT)->expr : NULL;
		Oid			types[FUNC_MAX_ARGS];
		MemoryContext caller;
		int			count;

		if (oid == NULL || !IsA(oid, Const) || oid->constisnull)
			ereport(ERROR,
					(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					 errmsg("the state of an aggregate can be kept only for a constant OID, and not in a window function")));
		count = get_aggregate_argtypes(call, types);
		caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
		fcinfo->flinfo->fn_extra = describe(DatumGetObjectId(oid->constvalue), stage, types, count, PG_GET_COLLATION());
		MemoryContextSwitchTo(caller);
	}
	return fcinfo->flinfo->fn_extra;
}
