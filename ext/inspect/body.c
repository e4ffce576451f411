#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_cast.h"
#include "catalog/pg_class.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/proclang.h"
#include "executor/functions.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "parser/parse_coerce.h"
#include "parser/parse_type.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "ext/inspect/attempt.h"
#include "ext/inspect/body.h"
#include "ext/inspect/calls.h"
#include "ext/inspect/query.h"

/* A string of SQL on its way through the parser. Each step on it can fail. */
typedef struct SqlParseContext
{
	Body	   *body;
	const char *sql;
	RawParseMode mode;
	ParserSetupHook hook;
	void	   *hook_arg;
	List	   *statements;
	RawStmt    *statement;		/* the one being read */
	List	   *names;			/* the relations that it names */
	List	   *strings;		/* an A_Const for each of its string literals */
	bool		writes;
} SqlParseContext;

static void
add_function(Body *body, Oid function)
{
	if (OidIsValid(function))
		body->functions = list_append_unique_oid(body->functions, function);
}

static bool
takes_arguments(Oid function, int count)
{
	HeapTuple	tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
	Form_pg_proc form = tuple ? (Form_pg_proc) GETSTRUCT(tuple) : NULL;

	return form != NULL && count >= form->pronargs - form->pronargdefaults &&
		(count <= form->pronargs || OidIsValid(form->provariadic) || form->prokind == PROKIND_PROCEDURE);
}

static void
add_overloads(Body *body, FuncCall *call)
{
	int			count = list_length(call->args) + (call->agg_within_group ? list_length(call->agg_order) : 0);

	for (FuncCandidateList each = FuncnameGetCandidates(call->funcname, -1, NIL, false, false, false, true);
		 each != NULL; each = each->next)
		if (takes_arguments(each->oid, count))
			add_function(body, each->oid);
}

static void
add_operators(Body *body, List *name)
{
	for (FuncCandidateList each = OpernameGetCandidates(name, '\0', true); each != NULL; each = each->next)
		add_function(body, get_opcode(each->oid));
}

static void
add_casts_to(Body *body, Oid type)
{
	Relation	casts = table_open(CastRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(casts, InvalidOid, false, NULL, 0, NULL);
	HeapTuple	tuple;

	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_cast cast = (Form_pg_cast) GETSTRUCT(tuple);

		if (cast->casttarget == type && cast->castfunc >= FirstNormalObjectId)
			add_function(body, cast->castfunc);
	}
	systable_endscan(scan);
	table_close(casts, AccessShareLock);
	if (OidIsValid(type))
		body->types = list_append_unique_oid(body->types, type);
}

/* Without the types of its arguments, a name stands for every overload that the search_path shows. */
static bool
add_names(Node *node, Body *body)
{
	if (node == NULL)
		return false;
	if (IsA(node, FuncCall))
		add_overloads(body, (FuncCall *) node);
	else if (IsA(node, A_Expr))
		add_operators(body, ((A_Expr *) node)->name);
	else if (IsA(node, SubLink) && ((SubLink *) node)->operName != NIL)
		add_operators(body, ((SubLink *) node)->operName);
	else if (IsA(node, SQLValueFunction))
		body->values = lappend(body->values, node);
	else if (IsA(node, TypeCast))
		add_casts_to(body, LookupTypeNameOid(NULL, ((TypeCast *) node)->typeName, true));
	return raw_expression_tree_walker(node, add_names, body);
}

static void
parse(void *arg)
{
	SqlParseContext *context = arg;

	context->statements = raw_parser(context->sql, context->mode);
}

static Node *
raw_tree(SqlParseContext *context)
{
	Node	   *statement = context->statement->stmt;

	return IsA(statement, CallStmt) ? (Node *) ((CallStmt *) statement)->funccall : statement;
}

static bool
scan(Node *node, SqlParseContext *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, A_Const) && IsA(&((A_Const *) node)->val, String))
		context->strings = lappend(context->strings, node);
	context->writes |= IsA(node, InsertStmt) || IsA(node, UpdateStmt) || IsA(node, DeleteStmt) || IsA(node, MergeStmt) ||
		IsA(node, IntoClause) || IsA(node, LockingClause);
	return raw_expression_tree_walker(node, scan, context);
}

/* PostgreSQL's walker raises an error for a utility statement. */
static void
scan_statement(void *arg)
{
	scan(raw_tree(arg), arg);
	((SqlParseContext *) arg)->names = statement_relations(raw_tree(arg));
}

typedef struct Lookup
{
	RangeVar   *name;
	Oid			relid;
} Lookup;

static void
look_up(void *arg)
{
	((Lookup *) arg)->relid = RangeVarGetRelid(((Lookup *) arg)->name, NoLock, true);
}

Oid
body_find_relation(RangeVar *name)
{
	Lookup		lookup = {name};

	attempt(look_up, &lookup);
	return OidIsValid(lookup.relid) && get_rel_persistence(lookup.relid) != RELPERSISTENCE_TEMP ? lookup.relid : InvalidOid;
}

static void
add_time_literal(SqlParseContext *context, Const *value)
{
	Body	   *body = context->body;
	ListCell   *cell;

	foreach(cell, context->strings)
	{
		A_Const    *literal = lfirst(cell);

		if (literal->location != value->location)
			continue;
		if (is_clock_word(strVal(&literal->val)))
			body->clock_literal = true;
		else if (value->consttype == TIMESTAMPTZOID || value->consttype == TIMETZOID)
			body->zoned_literals = lappend(body->zoned_literals, strVal(&literal->val));
		else
			body->time_literals = lappend(body->time_literals, strVal(&literal->val));
	}
}

static bool
add_time_literals(Node *node, SqlParseContext *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, add_time_literals, context, 0);
	if (IsA(node, Const) && TypeCategory(((Const *) node)->consttype) == TYPCATEGORY_DATETIME)
		add_time_literal(context, (Const *) node);
	return expression_tree_walker(node, add_time_literals, context);
}

static void
analyse(void *arg)
{
	SqlParseContext *context = arg;
	Query	   *query = parse_analyze_withcb(copyObject(context->statement), context->sql, context->hook, context->hook_arg, NULL);
	Node	   *tree = query->utilityStmt != NULL ? (Node *) castNode(CallStmt, query->utilityStmt)->funcexpr : (Node *) query;

	context->body->trees = lappend(context->body->trees, tree);
	add_time_literals(tree, context);
}

static void
resolve_names(void *arg)
{
	add_names(raw_tree(arg), ((SqlParseContext *) arg)->body);
}

/*
 * A statement that writes is not analysed, since that would take a writer's
 * locks. Analysis also fails where a type is known only at run time, as that of
 * a row from a cursor that the caller opened is. Such a statement still tells what it names.
 */
static void
add_statement(SqlParseContext *context)
{
	Body	   *body = context->body;
	List	   *found = NIL;
	ListCell   *cell;

	context->names = context->strings = NIL;
	context->writes = false;
	context->writes = !attempt(scan_statement, context) || context->writes;
	body->writes |= context->writes;
	foreach(cell, context->writes ? NIL : context->names)
	{
		body->names = lappend(body->names, lfirst(cell));
		if (OidIsValid(body_find_relation(lfirst(cell))))
			found = lappend(found, lfirst(cell));
		else
			body->missing = lappend(body->missing, lfirst(cell));
	}
	if (!context->writes && list_length(found) == list_length(context->names) && (found == NIL || body->may_lock) &&
		context->hook != NULL && attempt(analyse, context))
	{
		if (body->uncertain_types)
			attempt(resolve_names, context);
		return;
	}
	body->incomplete = true;
	body->unanalysed = list_concat(body->unanalysed, found);
	attempt(resolve_names, context);
}

void
body_add_sql(Body *body, const char *sql, RawParseMode mode, ParserSetupHook hook, void *hook_arg)
{
	SqlParseContext context = {body, sql, mode, hook, hook_arg};
	ListCell   *cell;

	body->incomplete |= !attempt(parse, &context);
	foreach(cell, context.statements)
	{
		context.statement = lfirst(cell);
		add_statement(&context);
	}
}

static bool
has_write(Node *node, void *unused)
{
	Query	   *query = (Query *) node;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query->commandType != CMD_SELECT || query->rowMarks != NIL || query_tree_walker(query, has_write, unused, 0);
	return expression_tree_walker(node, has_write, unused);
}

bool
is_polymorphic(Form_pg_proc function)
{
	for (int i = 0; i < function->pronargs; i++)
		if (IsPolymorphicType(function->proargtypes.values[i]))
			return true;
	return false;
}

/* Whether the call has every argument, in the order of the function's parameters. */
static bool
is_positional(FuncExpr *call, Form_pg_proc function)
{
	return call != NULL && list_length(call->args) == function->pronargs && !IsA(llast(call->args), NamedArgExpr);
}

Body
body_read(HeapTuple function, FuncExpr *call, bool may_lock)
{
	Form_pg_proc form = (Form_pg_proc) GETSTRUCT(function);
	Body		body = {.may_lock = may_lock,.polymorphic = is_polymorphic(form)};
	bool		untyped = is_polymorphic(form) && !is_positional(call, form);
	bool		isnull;
	Datum		stored = SysCacheGetAttr(PROCOID, function, Anum_pg_proc_prosqlbody, &isnull);

	if (!isnull)
	{
		body.stored = true;
		body.trees = list_make1(stringToNode(TextDatumGetCString(stored)));
		body.writes = has_write((Node *) body.trees, NULL);
	}
	else if (form->prolang == SQLlanguageId)
	{
		char	   *source = TextDatumGetCString(SysCacheGetAttr(PROCOID, function, Anum_pg_proc_prosrc, &isnull));

		if (untyped)
			body_add_sql(&body, source, RAW_PARSE_DEFAULT, NULL, NULL);
		else
			body_add_sql(&body, source, RAW_PARSE_DEFAULT, (ParserSetupHook) sql_fn_parser_setup,
						 prepare_sql_fn_parse_info(function, (Node *) call, InvalidOid));
	}
	else if (form->prolang == get_language_oid("plpgsql", true))
		body_add_plpgsql(&body, form->oid, is_polymorphic(form) && !untyped ? call : NULL, untyped);
	else
		body.opaque = true;
	if (!body.opaque)
		body_add_result_casts(&body, form->prorettype);
	return body;
}

void
body_add_result_casts(Body *body, Oid target)
{
	ListCell   *tree;
	ListCell   *cell;

	foreach(tree, body->trees)
	{
		if (!IsA(lfirst(tree), Query))
			continue;
		foreach(cell, lfirst_node(Query, tree)->targetList)
		{
			Const	   *value = (Const *) lfirst_node(TargetEntry, cell)->expr;
			Oid			function;

			body->clock_literal |= TypeCategory(target) == TYPCATEGORY_DATETIME && IsA(value, Const) && value->consttype == TEXTOID &&
				!value->constisnull && is_clock_word(TextDatumGetCString(value->constvalue));
			if (find_coercion_pathway(target, exprType((Node *) lfirst_node(TargetEntry, cell)->expr),
									  COERCION_ASSIGNMENT, &function) == COERCION_PATH_FUNC && function >= FirstNormalObjectId)
				add_function(body, function);
		}
	}
}

List *
function_set_clauses(HeapTuple function)
{
	bool		isnull;
	Datum		array = SysCacheGetAttr(PROCOID, function, Anum_pg_proc_proconfig, &isnull);
	Datum	   *options;
	int			count = 0;
	List	   *clauses = NIL;

	if (!isnull)
		deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &options, NULL, &count);
	for (int i = 0; i < count; i++)
	{
		char	   *name;
		char	   *value;

		ParseLongOption(TextDatumGetCString(options[i]), &name, &value);
		clauses = lappend(clauses, makeDefElem(name, (Node *) makeString(value), -1));
	}
	return clauses;
}

/* The path with pg_temp at its end, and nowhere else. */
static char *
with_temp_last(const char *path, bool *temp_first)
{
	List	   *schemas;
	StringInfoData result;
	int			temp = -1;

	initStringInfo(&result);
	if (!SplitIdentifierString(pstrdup(path), ',', &schemas))
		schemas = NIL;
	for (int i = list_length(schemas) - 1; i >= 0; i--)
		temp = strcmp(list_nth(schemas, i), "pg_temp") == 0 ? i : temp;
	for (int i = 0; i < list_length(schemas); i++)
		if (strcmp(list_nth(schemas, i), "pg_temp") != 0)
			appendStringInfo(&result, "%s, ", quote_identifier(list_nth(schemas, i)));
	*temp_first = temp < 0 || temp < list_length(schemas) - 1;
	return psprintf("%spg_temp", result.data);
}

bool
may_execute(Oid function, Oid role)
{
	return DatumGetBool(OidFunctionCall3(F_HAS_FUNCTION_PRIVILEGE_OID_OID_TEXT, ObjectIdGetDatum(role),
										 ObjectIdGetDatum(function), CStringGetTextDatum("EXECUTE")));
}

RoleScope
body_enter(HeapTuple tuple, bool *temp_first)
{
	Form_pg_proc form = (Form_pg_proc) GETSTRUCT(tuple);
	char	   *path = pstrdup(GetConfigOption("search_path", false, false));
	bool		definer = form->prosecdef && may_execute(form->oid, GetUserId());
	RoleScope	scope = role_enter_owner(definer ? form->proowner : GetUserId(), NULL);
	ListCell   *cell;

	foreach(cell, function_set_clauses(tuple))
	{
		char	   *name = lfirst_node(DefElem, cell)->defname;
		char	   *value = strVal(lfirst_node(DefElem, cell)->arg);

		if (strcmp(name, "search_path") == 0)
			path = with_temp_last(value, temp_first);
		else if (strcmp(name, "default_text_search_config") == 0 || strcmp(name, "standard_conforming_strings") == 0)
			setting_try(name, value);
	}
	setting_try("search_path", path);
	return scope;
}
