/* Runs the walk of usage.c, and returns what it found. */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "ext/common/arrays.h"
#include "ext/common/json.h"
#include "ext/inspect/attempt.h"
#include "ext/inspect/usage.h"

static void
examine_site(Usage *usage, CallSite *site)
{
	ListCell   *cell;

	usage->settings = list_concat(usage->settings, call_settings(&site->call, usage->field_types));
	if (call_uses_client_encoding(&site->call))
		unit_add_trait(site->caller, "client_encoding", get_func_name(site->call.function));
	foreach(cell, call_converts_names(&site->call, usage->field_types))
	{
		unit_add_trait(site->caller, "converts_name", format_type_be(lfirst_oid(cell)));
		usage->any_text_search |= lfirst_oid(cell) == REGCONFIGOID || lfirst_oid(cell) == REGDICTIONARYOID;
	}
}

/* The calls are examined last, once the types that records can hold are known. */
static void
collect_usage(void *arg)
{
	Usage	   *usage = arg;
	ListCell   *cell;

	usage_enter_unit(usage, "query");
	reads_walk_view(usage, usage->defining_view);
	if (usage->any_setting)
		usage->settings = call_settings(&(Call) {F_CURRENT_SETTING_TEXT}, NIL);
	foreach(cell, usage->sites)
		examine_site(usage, lfirst(cell));
	if (usage->catches_errors)
		add_causes_of_errors(usage);
}

static Datum
json_of(List *items)
{
	return DirectFunctionCall1(jsonb_in, CStringGetDatum(json_list(items)));
}

static Datum
json_of_units(List *units)
{
	List	   *items = NIL;
	ListCell   *cell;

	foreach(cell, units)
		items = lappend(items, makeString(unit_json(lfirst(cell))));
	return json_of(items);
}

/*
 * usage(view oid, owner oid, settings jsonb, may_lock boolean)
 * → functions, types, text_search, any_text_search, invalid_setting, units,
 *   and of functions and policies: views, definitions, relations, calls, reads, semantics
 *
 * There are no units if the walk failed.
 */
PG_FUNCTION_INFO_V1(pgt_usage);
Datum
pgt_usage(PG_FUNCTION_ARGS)
{
	Jsonb	   *saved = PG_GETARG_JSONB_P(2);
	RoleScope	scope = role_enter_owner(PG_GETARG_OID(1), saved);
	Usage		usage = {PG_GETARG_OID(0), PG_GETARG_OID(1), PG_GETARG_BOOL(3)};
	char	   *invalid = NULL;
	Datum		definitions;
	ListCell   *cell;
	TupleDesc	desc;

	initStringInfo(&usage.semantics);
	/* Nothing in one owner's functions may fail a writer's commit, or another role's DDL. */
	if (!attempt(collect_usage, &usage))
		usage.units = NIL;
	foreach(cell, usage.settings)
		if (json_text(&saved->root, lfirst(cell)) != NULL && !setting_try(lfirst(cell), json_text(&saved->root, lfirst(cell))))
			invalid = lfirst(cell);
	definitions = print_views(usage.may_lock ? usage.inner_views : NIL);
	role_leave(scope);
	get_call_result_type(fcinfo, NULL, &desc);
	{
		Datum		values[] = {
			oid_list_to_array(usage.functions), oid_list_to_array(usage.types), oid_list_to_array(usage.text_search),
			BoolGetDatum(usage.any_text_search), CStringGetTextDatum(invalid ? invalid : ""), json_of_units(usage.units),
			oid_list_to_array(usage.inner_views), definitions, oid_list_to_array(usage.inner_relations),
			oid_list_to_array(usage.inner_functions), json_of(usage.inner_reads), CStringGetTextDatum(usage.semantics.data)
		};
		bool		nulls[lengthof(values)] = {[4] = invalid == NULL};

		PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(desc, values, nulls)));
	}
}
