#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/dependency.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

#include "ext/inspect/facts.h"

#define JSON_BOOL(value) ((value) ? "true" : "false")

char *
json_string(const char *text)
{
	StringInfoData json;

	initStringInfo(&json);
	escape_json(&json, text ? text : "");
	return json.data;
}

char *
json_list(List *items)
{
	StringInfoData json;
	ListCell   *cell;

	initStringInfo(&json);
	appendStringInfoChar(&json, '[');
	foreach(cell, items)
		appendStringInfo(&json, "%s%s", json.len > 1 ? "," : "", strVal(lfirst(cell)));
	appendStringInfoChar(&json, ']');
	return json.data;
}

List *
json_add(List *items, char *item)
{
	return list_append_unique(items, makeString(item));
}

void
unit_add_trait(CodeUnit *unit, const char *kind, const char *detail)
{
	unit->traits = json_add(unit->traits, psprintf("{\"kind\": \"%s\", \"detail\": %s}", kind, json_string(detail)));
}

void
unit_add_builtin(CodeUnit *unit, Oid function, FuncExpr *call)
{
	Const	   *first = call != NULL && call->args != NIL ? linitial(call->args) : NULL;
	bool		names_setting = (function == F_CURRENT_SETTING_TEXT || function == F_CURRENT_SETTING_TEXT_BOOL) &&
		first != NULL && IsA(first, Const) && !first->constisnull;

	if (!OidIsValid(function) || func_volatile(function) == PROVOLATILE_IMMUTABLE)
		return;
	unit->builtins = json_add(unit->builtins, psprintf(
		"{\"signature\": %s, \"name\": %s, \"label\": \"%c\", \"result\": %u, \"setting\": %s}",
		json_string(format_procedure_qualified(function)), json_string(get_func_name(function)), func_volatile(function),
		get_func_rettype(function), json_string(names_setting ? TextDatumGetCString(first->constvalue) : NULL)));
}

char *
unit_json(const CodeUnit *unit)
{
	return psprintf("{%s, \"calls\": %s, \"builtins\": %s, \"traits\": %s, \"reads\": %s}", unit->head,
					json_list(unit->calls), json_list(unit->builtins), json_list(unit->traits), json_list(unit->reads));
}

static int
enter_printing(void)
{
	int			level = settings_enter_exact_sql();

	setting_force("search_path", "");
	return level;
}

char *
print_expression(Node *expression, Oid relation)
{
	int			level = enter_printing();
	char	   *sql = deparse_expression(expression, OidIsValid(relation) ? deparse_context_for(get_rel_name(relation), relation) : NIL,
										 false, false);

	AtEOXact_GUC(false, level);
	return sql;
}

static char *
print_query(Query *query)
{
	int			level = enter_printing();
	Query	   *select = copyObject(query);
	char	   *sql;

	select->isReturn = false;
	sql = pg_get_querydef(select, false);
	AtEOXact_GUC(false, level);
	return sql;
}

/* NULL unless the body is one SELECT, whose text would be the same in every session and for every call. */
static Query *
only_select(Form_pg_proc function, const Body *body)
{
	Node	   *tree = (Node *) body->trees;

	while (tree != NULL && IsA(tree, List) && list_length((List *) tree) == 1)
		tree = linitial((List *) tree);
	if (function->prolang != SQLlanguageId || body->polymorphic || body->incomplete || body->writes || body->clock_literal ||
		tree == NULL || !IsA(tree, Query) || ((Query *) tree)->commandType != CMD_SELECT)
		return NULL;
	return (Query *) tree;
}

static char *
select_facts(HeapTuple tuple, Query *query)
{
	Form_pg_proc form = (Form_pg_proc) GETSTRUCT(tuple);
	bool		no_names;
	bool		no_modes;
	bool		no_defaults;
	Datum		all_names = SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_proargnames, &no_names);
	Datum		modes = SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_proargmodes, &no_modes);
	Datum		stored_defaults = SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_proargdefaults, &no_defaults);
	List	   *defaults = no_defaults ? NIL : stringToNode(TextDatumGetCString(stored_defaults));
	char	  **names;
	int			named = get_func_input_arg_names(no_names ? (Datum) 0 : all_names, no_modes ? (Datum) 0 : modes, &names);
	List	   *parameters = NIL;
	List	   *columns = NIL;
	ListCell   *cell;

	for (int i = 0; i < form->pronargs; i++)
	{
		int			position = i - (form->pronargs - list_length(defaults));

		parameters = lappend(parameters, makeString(psprintf("{\"name\": %s, \"default\": %s}", json_string(i < named ? names[i] : NULL),
			json_string(position >= 0 ? print_expression(list_nth(defaults, position), InvalidOid) : NULL))));
	}
	foreach(cell, query->targetList)
		if (!lfirst_node(TargetEntry, cell)->resjunk)
			columns = lappend(columns, makeString(psprintf("{\"type\": %u, \"collation\": %u}",
				exprType((Node *) lfirst_node(TargetEntry, cell)->expr), exprCollation((Node *) lfirst_node(TargetEntry, cell)->expr))));
	return psprintf("{\"text\": %s, \"stored\": %s, \"parameters\": %s, \"columns\": %s}", json_string(print_query(query)),
					json_string(nodeToString(list_make2(query, defaults))), json_list(parameters), json_list(columns));
}

static char *
names_of_set_clauses(HeapTuple tuple)
{
	List	   *names = NIL;
	ListCell   *cell;

	foreach(cell, function_set_clauses(tuple))
		names = json_add(names, json_string(lfirst_node(DefElem, cell)->defname));
	return json_list(names);
}

static bool
may_call(Form_pg_proc function, Oid role)
{
	return may_execute(function->oid, role) &&
		DatumGetBool(OidFunctionCall3(F_HAS_SCHEMA_PRIVILEGE_OID_OID_TEXT, ObjectIdGetDatum(role),
									  ObjectIdGetDatum(function->pronamespace), CStringGetTextDatum("USAGE")));
}

char *
function_facts(HeapTuple tuple, const Body *body, Oid owner, bool print)
{
	Form_pg_proc form = (Form_pg_proc) GETSTRUCT(tuple);
	Oid			extension = getExtensionOfObject(ProcedureRelationId, form->oid);
	Query	   *select = print ? only_select(form, body) : NULL;

	return psprintf("\"kind\": \"function\", \"function\": {\"oid\": %u, \"signature\": %s, \"schema\": %s, \"name\": %s, \"extension\": %s, "
					"\"label\": \"%c\", \"aggregate\": %s, \"strict\": %s, \"returns_set\": %s, \"result\": %u, \"result_name\": %s, "
					"\"arguments\": %d, \"defaults\": %d, \"variadic\": %s, \"other_role\": %s, \"may_call\": %s, \"sets\": %s, "
					"\"other_language\": %s, \"builds_sql\": %s, \"incomplete\": %s, \"select\": %s}",
					form->oid, json_string(format_procedure_qualified(form->oid)), json_string(get_namespace_name(form->pronamespace)),
					json_string(NameStr(form->proname)), json_string(OidIsValid(extension) ? get_extension_name(extension) : NULL),
					form->provolatile, JSON_BOOL(form->prokind == PROKIND_AGGREGATE), JSON_BOOL(form->proisstrict),
					JSON_BOOL(form->proretset), form->prorettype,
					json_string(format_type_extended(form->prorettype, -1, FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY)),
					form->pronargs, form->pronargdefaults, JSON_BOOL(OidIsValid(form->provariadic)),
					JSON_BOOL(form->prosecdef && form->proowner != owner), JSON_BOOL(may_call(form, owner)), names_of_set_clauses(tuple),
					JSON_BOOL(body->opaque), JSON_BOOL(body->builds_sql), JSON_BOOL(body->incomplete),
					select ? select_facts(tuple, select) : "null");
}
