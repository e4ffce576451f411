/*
 * Finds the functions, types, text search objects and settings that a defining
 * query uses, through its views, its functions' bodies and its tables' policies.
 * Other roles' DDL asks this too, so it raises no error for a missing privilege,
 * and locks no table unless it is told that it may.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_cast.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_language.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_agg.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "ext/common/role.h"
#include "ext/inspect/calls.h"
#include "ext/inspect/determinism.h"
#include "ext/inspect/usage.h"

static CodeUnit *visit_function(Usage *usage, Oid function, FuncExpr *call);
static bool note_function(Oid function, void *usage);
static void call_function(Usage *usage, Oid function, FuncExpr *call);

bool
usage_enter_unit(Usage *usage, char *key)
{
	ListCell   *cell;

	foreach(cell, usage->units)
		if (strcmp((usage->at.unit = lfirst(cell))->key, key) == 0)
			return false;
	usage->at.unit = palloc(sizeof(CodeUnit));
	*usage->at.unit = (CodeUnit) {list_length(usage->units), key, "\"kind\": \"query\""};
	usage->units = lappend(usage->units, usage->at.unit);
	return true;
}

/* A plain call is printed with its function's name, and gives its parameters the default collation. */
void
usage_link(CodeUnit *caller, CodeUnit *callee, FuncExpr *call)
{
	bool		plain = call != NULL && call->funcformat == COERCE_EXPLICIT_CALL && !call->funcvariadic &&
		(!OidIsValid(call->inputcollid) || call->inputcollid == DEFAULT_COLLATION_OID);

	caller->calls = json_add(caller->calls, psprintf("{\"unit\": %d, \"plain\": %s}", callee->number, plain ? "true" : "false"));
}

/* The rows of a catalog whose first index column, or first two, have these OIDs. */
static List *
catalog_rows(Oid catalog, Oid index, AttrNumber column, int count, const Oid *values)
{
	Relation	table = table_open(catalog, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple	tuple;
	List	   *rows = NIL;

	for (int i = 0; i < count; i++)
		ScanKeyInit(&keys[i], column + i, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(values[i]));
	scan = systable_beginscan(table, index, true, NULL, count, keys);
	while ((tuple = systable_getnext(scan)) != NULL)
		rows = lappend(rows, heap_copytuple(tuple));
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	return rows;
}

List *
domain_constraint_rows(Oid domain)
{
	return catalog_rows(ConstraintRelationId, ConstraintTypidIndexId, Anum_pg_constraint_contypid, 1, &domain);
}

void
usage_walk_stored(Usage *usage, int cache, HeapTuple row, AttrNumber column)
{
	bool		isnull = true;
	Datum		tree = row ? SysCacheGetAttr(cache, row, column, &isnull) : (Datum) 0;

	if (!isnull)
		usage_walk(stringToNode(TextDatumGetCString(tree)), usage);
}

/* For a function that PostgreSQL calls with no node in the tree. Extensions' types have many, in C, which nobody replaces. */
static void
note_hidden_function(Usage *usage, Oid function)
{
	HeapTuple	tuple = function >= FirstNormalObjectId ? SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function)) : NULL;
	Oid			language = tuple ? ((Form_pg_proc) GETSTRUCT(tuple))->prolang : INTERNALlanguageId;

	if (language != INTERNALlanguageId && language != ClanguageId)
		note_function(function, usage);
}

static void
note_type(Usage *usage, Oid type)
{
	if (type >= FirstNormalObjectId)
		usage->types = list_append_unique_oid(usage->types, type);
}

static void
note_constraints(Usage *usage, Oid type)
{
	WalkPosition outer = usage->at;
	ListCell   *domain;
	ListCell   *cell;

	/* Nothing calls this unit, so its facts are not judged. */
	usage_enter_unit(usage, "constraints");
	usage->at.unit->head = "\"kind\": \"constraints\"";
	usage->at.in_constraint = true;
	foreach(domain, add_types_within(NIL, type))
		if (lfirst_oid(domain) >= FirstNormalObjectId)
			foreach(cell, domain_constraint_rows(lfirst_oid(domain)))
				usage_walk_stored(usage, CONSTROID, lfirst(cell), Anum_pg_constraint_conbin);
	usage->at = outer;
}

/* to_json() and its like print a user-defined type through its cast to json, if there is one. */
static void
note_json_casts(Usage *usage, const Call *call)
{
	ListCell   *argument;
	ListCell   *type;

	foreach(argument, call->arguments)
		foreach(type, add_types_within(NIL, exprType(lfirst(argument))))
		{
			HeapTuple	cast = SearchSysCacheCopy2(CASTSOURCETARGET, ObjectIdGetDatum(lfirst_oid(type)), ObjectIdGetDatum(JSONOID));

			if (cast != NULL)
				note_hidden_function(usage, ((Form_pg_cast) GETSTRUCT(cast))->castfunc);
		}
}

static void
note_call(Usage *usage, Call call)
{
	CallSite   *site = palloc(sizeof(CallSite));

	if (OidIsValid(call.function) && !SearchSysCacheExists1(PROCOID, ObjectIdGetDatum(call.function)))
		return;
	*site = (CallSite) {call, usage->at.unit};
	if (!usage->at.in_constraint)
		usage->sites = lappend(usage->sites, site);
	if (OidIsValid(call.function))
		usage->any_text_search |= !call_add_text_search(&call, &usage->text_search);
	if (call_converts(&call) && (call.result == JSONOID || call.result == JSONBOID))
		note_json_casts(usage, &call);
}

/* A call that is not written with its function's name. Its arguments only give their types. */
static FuncExpr *
implied_call(Oid function, Oid result, List *arguments)
{
	return makeFuncExpr(function, result, arguments, InvalidOid, InvalidOid, COERCE_SQL_SYNTAX);
}

/*
 * The call that an aggregate makes of its transition, combining or final function.
 * It is NULL for the other parts, and where the aggregate's own call is not known.
 */
static FuncExpr *
call_of_part(Oid part, FuncExpr *call)
{
	HeapTuple	tuple = call ? SearchSysCacheCopy1(AGGFNOID, ObjectIdGetDatum(call->funcid)) : NULL;
	Form_pg_aggregate aggregate = tuple ? (Form_pg_aggregate) GETSTRUCT(tuple) : NULL;
	Oid			types[FUNC_MAX_ARGS];
	Oid			state_type;
	Node	   *state;
	ListCell   *cell;

	if (aggregate == NULL || aggregate->aggkind != AGGKIND_NORMAL)
		return NULL;
	foreach(cell, call->args)
		types[foreach_current_index(cell)] = exprType(lfirst(cell));
	state_type = resolve_aggregate_transtype(call->funcid, aggregate->aggtranstype, types, list_length(call->args));
	state = (Node *) makeNullConst(state_type, -1, InvalidOid);
	if (part == aggregate->aggtransfn)
		return implied_call(part, state_type, lcons(state, list_copy(call->args)));
	if (part == aggregate->aggcombinefn)
		return implied_call(part, state_type, list_make2(state, state));
	if (part == aggregate->aggfinalfn)
		return implied_call(part, call->funcresulttype, lcons(state, aggregate->aggfinalextra ? list_copy(call->args) : NIL));
	return NULL;
}

static void
read_function(Usage *usage, HeapTuple tuple, FuncExpr *call)
{
	Form_pg_proc form = (Form_pg_proc) GETSTRUCT(tuple);
	Body		body = body_read(tuple, call, usage->may_lock && !usage->at.in_constraint);
	Oid		   *types;
	char	  **names;
	char	   *modes;
	int			count = get_func_arg_info(tuple, &types, &names, &modes);
	ListCell   *cell;

	usage->at.unit->head = function_facts(tuple, &body, usage->owner, body.may_lock);
	if (body.writes)
		unit_add_trait(usage->at.unit, "writes", NULL);
	if (body.clock_literal)
		unit_add_trait(usage->at.unit, "clock_word", NULL);
	foreach(cell, body.time_literals)
		unit_add_trait(usage->at.unit, "time_literal", lfirst(cell));
	foreach(cell, body.zoned_literals)
		unit_add_trait(usage->at.unit, "zoned_literal", lfirst(cell));
	usage->any_setting |= (body.opaque || body.incomplete) && form->provolatile != PROVOLATILE_IMMUTABLE;
	usage->catches_errors |= body.catches_errors;
	usage_walk((Node *) body.trees, usage);
	usage_walk((Node *) body.values, usage);
	reads_of_body(usage, &body);
	bindings_of_body(usage, &body);
	foreach(cell, body.functions)
	{
		note_call(usage, (Call) {lfirst_oid(cell)});
		note_function(lfirst_oid(cell), usage);
	}
	for (int i = 0; i < count; i++)
		body.types = lappend_oid(body.types, types[i]);
	foreach(cell, lappend_oid(body.types, form->prorettype))
	{
		note_type(usage, lfirst_oid(cell));
		note_constraints(usage, lfirst_oid(cell));
	}
	foreach(cell, aggregate_parts(form->oid))
		call_function(usage, lfirst_oid(cell), call_of_part(lfirst_oid(cell), call));
	/* This finds an aggregate's other parts. Any other function only depends on what is found here, such as its support function. */
	foreach(cell, catalog_rows(DependRelationId, DependDependerIndexId, Anum_pg_depend_classid, 2, (Oid[]) {ProcedureRelationId, form->oid}))
	{
		Form_pg_depend link = (Form_pg_depend) GETSTRUCT((HeapTuple) lfirst(cell));
		Oid			part = link->refclassid == OperatorRelationId ? get_opcode(link->refobjid) : link->refobjid;

		if (link->refclassid != ProcedureRelationId && link->refclassid != OperatorRelationId)
			continue;
		if (form->prokind == PROKIND_AGGREGATE)
			call_function(usage, part, call_of_part(part, call));
		else
			visit_function(usage, part, NULL);
	}
}

/* All that can change what a function's body means. */
static char *
key_of_visit(Usage *usage, Form_pg_proc function, FuncExpr *call)
{
	char	   *key = psprintf("%u %u %d %d %s %s", function->oid, GetUserId(), usage->at.in_constraint, usage->at.temp_first,
							   GetConfigOption("default_text_search_config", false, false), GetConfigOption("search_path", false, false));
	ListCell   *cell;

	foreach(cell, call != NULL && is_polymorphic(function) ? call->args : NIL)
		key = psprintf("%u %s", exprType(lfirst(cell)), key);
	return key;
}

/* Returns its unit, or NULL if it is built in. The call is NULL where the types of the arguments are not known. */
static CodeUnit *
visit_function(Usage *usage, Oid function, FuncExpr *call)
{
	HeapTuple	tuple = function >= FirstNormalObjectId ? SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function)) : NULL;
	Form_pg_proc form = tuple ? (Form_pg_proc) GETSTRUCT(tuple) : NULL;
	WalkPosition outer = usage->at;
	RoleScope	scope;
	CodeUnit   *unit;

	if (form == NULL || (usage->at.in_constraint && form->prolang == ClanguageId))
		return NULL;
	check_stack_depth();
	/* A polymorphic body takes its types from the arguments in the order of its parameters, defaults included. */
	if (call != NULL && is_polymorphic(form) && form->prokind == PROKIND_FUNCTION && call->funcformat == COERCE_EXPLICIT_CALL)
	{
		call = copyObject(call);
		call->args = expand_function_arguments(call->args, false, call->funcresulttype, tuple);
	}
	if (!may_execute(function, GetUserId()))
		usage->refused_functions = list_append_unique_oid(usage->refused_functions, function);
	scope = body_enter(tuple, &usage->at.temp_first);
	if (usage_enter_unit(usage, key_of_visit(usage, form, call)))
	{
		usage->functions = list_append_unique_oid(usage->functions, function);
		usage->at.view = InvalidOid;
		usage->at.role = GetUserId();
		read_function(usage, tuple, call);
	}
	role_leave(scope);
	unit = usage->at.unit;
	usage->at = outer;
	return unit;
}

/* Default arguments are not in the caller's tree. They have a unit of their own, which a call that passes every argument does not use. */
static CodeUnit *
visit_defaults(Usage *usage, HeapTuple function, CodeUnit *callee)
{
	WalkPosition outer = usage->at;
	CodeUnit   *unit;

	if (usage_enter_unit(usage, psprintf("defaults %d", callee->number)))
	{
		usage->at.unit->head = psprintf("\"kind\": \"defaults\", \"of\": %d", callee->number);
		usage_walk_stored(usage, PROCOID, function, Anum_pg_proc_proargdefaults);
	}
	unit = usage->at.unit;
	usage->at = outer;
	return unit;
}

static void
call_function(Usage *usage, Oid function, FuncExpr *call)
{
	CodeUnit   *callee = visit_function(usage, function, call);
	HeapTuple	tuple = callee ? SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function)) : NULL;
	Form_pg_proc form = tuple ? (Form_pg_proc) GETSTRUCT(tuple) : NULL;
	CodeUnit   *defaults = form != NULL && form->pronargdefaults > 0 ? visit_defaults(usage, tuple, callee) : NULL;

	if (usage->at.unit->number > 0 && OidIsValid(function))
		usage->inner_functions = list_append_unique_oid(usage->inner_functions, function);
	if (function < FirstNormalObjectId)
		unit_add_builtin(usage->at.unit, function, call);
	if (callee != NULL)
		usage_link(usage->at.unit, callee, call);
	if (defaults != NULL && (call == NULL || list_length(call->args) < form->pronargs))
		usage_link(usage->at.unit, defaults, call);
}

static bool
note_function(Oid function, void *usage)
{
	call_function(usage, function, NULL);
	return false;
}

static void
note_value(Usage *usage, SQLValueFunction *value)
{
	if (value->op == SVFOP_CURRENT_ROLE || value->op == SVFOP_CURRENT_USER || value->op == SVFOP_USER)
	{
		unit_add_trait(usage->at.unit, "current_user", NULL);
		if (!usage->at.in_constraint)
			appendStringInfo(&usage->semantics, "%s ", GetUserNameFromId(GetUserId(), false));
		return;
	}
	if (value->op == SVFOP_SESSION_USER || value->op == SVFOP_CURRENT_CATALOG || value->op == SVFOP_CURRENT_SCHEMA)
	{
		unit_add_trait(usage->at.unit, "session", NULL);
		return;
	}
	unit_add_trait(usage->at.unit, "clock", NULL);
	/* CURRENT_DATE and its like convert the present instant. */
	if (value->op != SVFOP_CURRENT_TIMESTAMP && value->op != SVFOP_CURRENT_TIMESTAMP_N)
		note_call(usage, (Call) {InvalidOid, NIL, TIMESTAMPTZOID});
}

static void
note_fields(Usage *usage, List *values)
{
	ListCell   *cell;

	foreach(cell, values)
		usage->field_types = add_types_within(usage->field_types, exprType(lfirst(cell)));
}

bool
usage_walk(Node *node, Usage *usage)
{
	Call		call;

	if (node == NULL)
		return false;
	CHECK_FOR_INTERRUPTS();
	switch (nodeTag(node))
	{
		case T_Query:
			reads_of_query(usage, (Query *) node);
			return query_tree_walker((Query *) node, usage_walk, usage, QTW_EXAMINE_SORTGROUP | QTW_IGNORE_JOINALIASES);
		case T_SortGroupClause:
			note_hidden_function(usage, get_opcode(((SortGroupClause *) node)->eqop));
			note_hidden_function(usage, get_opcode(((SortGroupClause *) node)->sortop));
			return false;
		case T_TargetEntry:
			note_fields(usage, list_make1(((TargetEntry *) node)->expr));
			break;
		case T_RowExpr:
			note_fields(usage, ((RowExpr *) node)->args);
			note_type(usage, exprType(node));
			break;
		case T_Const:
			if (!((Const *) node)->constisnull && (exprType(node) == REGCONFIGOID || exprType(node) == REGDICTIONARYOID))
				usage->text_search = list_append_unique_oid(usage->text_search, DatumGetObjectId(((Const *) node)->constvalue));
			note_type(usage, exprType(node));
			break;
		case T_CoerceToDomain:
			if (!usage->at.in_constraint)
				note_constraints(usage, exprType(node));
			note_type(usage, exprType(node));
			break;
		case T_Var:
			note_fields(usage, list_make1(node));
			note_type(usage, exprType(node));
			break;
		case T_ArrayExpr:
		case T_RelabelType:
			note_type(usage, exprType(node));
			break;
		case T_SQLValueFunction:
			note_value(usage, (SQLValueFunction *) node);
			break;
		case T_CoerceViaIO:
			if (reads_clock_through_text((CoerceViaIO *) node))
				unit_add_trait(usage->at.unit, "clock_word", IsA(((CoerceViaIO *) node)->arg, Const) ?
							   TextDatumGetCString(((Const *) ((CoerceViaIO *) node)->arg)->constvalue) : NULL);
			break;
		default:
			break;
	}
	if (call_of(node, &call))
	{
		note_type(usage, call.result);
		note_call(usage, call);
	}
	if (IsA(node, FuncExpr))
		call_function(usage, call.function, (FuncExpr *) node);
	else if (IsA(node, OpExpr) || IsA(node, Aggref) || IsA(node, WindowFunc))
		call_function(usage, call.function, implied_call(call.function, call.result, call.arguments));
	else
		check_functions_in_node(node, note_function, usage);
	return expression_tree_walker(node, usage_walk, usage);
}
