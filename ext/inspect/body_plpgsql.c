/*
 * Reads a PL/pgSQL body. PL/pgSQL's own compiler splits it into statements, and
 * each piece of SQL in them is then analysed with the variables in its scope.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_func.h"
#include "plpgsql.h"

#include "ext/common/role.h"
#include "ext/inspect/attempt.h"
#include "ext/inspect/body.h"

#if PG_VERSION_NUM >= 180000
#define use_count_of(function) ((function)->cfunc.use_count)
#else
#define use_count_of(function) ((function)->use_count)
#endif

#define PLPGSQL_LIBRARY "$libdir/plpgsql"

typedef struct Reader
{
	Body	   *body;
	Oid			oid;
	FuncExpr   *call;
	bool		untyped;
	PLpgSQL_function *function;
	PLpgSQL_expr *expression;	/* the one being analysed */
	Node	  **stand_ins;		/* by number, for the variables that take their type from what is stored in them */
	PLpgSQL_expr **cursors;		/* by number, the query that a cursor variable was last opened for */
	List	   *parameters;		/* the types of the USING clause of the EXECUTE being analysed */
} Reader;

static __typeof__(plpgsql_compile) * compile_function;
static __typeof__(plpgsql_ns_lookup) * look_up_name;

static void add_statements(Reader *reader, List *statements);

/* PL/pgSQL compiles a polymorphic function without a call only as its validator does, with stand-in types. */
static void
compile(void *arg)
{
	Reader	   *reader = arg;
	FmgrInfo	info = {.fn_oid = reader->oid,.fn_mcxt = CurrentMemoryContext,.fn_expr = (Node *) reader->call};
	FunctionCallInfo call = palloc0(SizeForFunctionCallInfo(0));

	if (look_up_name == NULL)
	{
		compile_function = (void *) load_external_function(PLPGSQL_LIBRARY, "plpgsql_compile", true, NULL);
		look_up_name = (void *) load_external_function(PLPGSQL_LIBRARY, "plpgsql_ns_lookup", true, NULL);
	}
	setting_force("plpgsql.extra_errors", "none");
	call->flinfo = &info;
	reader->function = compile_function(call, reader->untyped);
}

/* InvalidOid unless it is a variable. */
static Oid
type_of(PLpgSQL_datum *datum)
{
	if (datum->dtype == PLPGSQL_DTYPE_VAR || datum->dtype == PLPGSQL_DTYPE_PROMISE)
		return ((PLpgSQL_var *) datum)->datatype->typoid;
	return datum->dtype == PLPGSQL_DTYPE_REC ? ((PLpgSQL_rec *) datum)->rectypeid : InvalidOid;
}

/* A parameter of the variable's type, with any fields selected from it. NULL if the names are no variable's. */
static Node *
variable_named(ParseState *state, List *names)
{
	Reader	   *reader = state->p_ref_hook_state;
	const char *parts[3] = {0};
	PLpgSQL_nsitem *item;
	int			used;
	Param	   *variable = makeNode(Param);
	Node	   *value;

	for (int i = 0; i < Min(list_length(names), lengthof(parts)); i++)
		parts[i] = IsA(list_nth(names, i), String) ? strVal(list_nth(names, i)) : "*";
	item = look_up_name(reader->expression->ns, false, parts[0], parts[1], parts[2], &used);
	if (item == NULL)
		return NULL;
	variable->paramkind = PARAM_EXTERN;
	variable->paramid = item->itemno + 1;
	variable->paramtype = type_of(reader->function->datums[item->itemno]);
	variable->paramtypmod = -1;
	variable->location = -1;
	value = reader->stand_ins[item->itemno] ? copyObject(reader->stand_ins[item->itemno]) : (Node *) variable;
	for (int i = used; value != NULL && i < list_length(names) && IsA(list_nth(names, i), String); i++)
		value = ParseFuncOrColumn(state, list_make1(list_nth(names, i)), list_make1(value), state->p_last_srf, NULL, false, -1);
	return value;
}

static Node *
before_column(ParseState *state, ColumnRef *reference)
{
	Reader	   *reader = state->p_ref_hook_state;

	return reader->function->resolve_option == PLPGSQL_RESOLVE_VARIABLE ? variable_named(state, reference->fields) : NULL;
}

static Node *
after_column(ParseState *state, ColumnRef *reference, Node *column)
{
	return column == NULL ? variable_named(state, reference->fields) : NULL;
}

static Node *
numbered_parameter(ParseState *state, ParamRef *reference)
{
	return variable_named(state, list_make1(makeString(psprintf("$%d", reference->number))));
}

/* PL/pgSQL's own hooks need a running function, and write to the compiled one. */
static void
set_up_parser(ParseState *state, void *reader)
{
	state->p_pre_columnref_hook = before_column;
	state->p_post_columnref_hook = after_column;
	state->p_paramref_hook = numbered_parameter;
	state->p_ref_hook_state = reader;
}

static Node *
using_parameter(ParseState *state, ParamRef *reference)
{
	List	   *types = ((Reader *) state->p_ref_hook_state)->parameters;

	if (reference->number < 1 || reference->number > list_length(types))
		return NULL;
	return (Node *) makeNullConst(list_nth_oid(types, reference->number - 1), -1, InvalidOid);
}

/* The command of EXECUTE sees no variables. */
static void
set_up_dynamic_parser(ParseState *state, void *reader)
{
	state->p_paramref_hook = using_parameter;
	state->p_ref_hook_state = reader;
}

static void
add_expression(Reader *reader, PLpgSQL_expr *expression)
{
	reader->expression = expression;
	if (expression != NULL)
		body_add_sql(reader->body, expression->query, expression->parseMode, reader->untyped ? NULL : set_up_parser, reader);
}

/* The output columns of the statement that was added to a body of this many trees. NIL if it could not be analysed. */
static List *
columns_added(Reader *reader, int before)
{
	List	   *trees = reader->body->trees;

	return list_length(trees) > before && IsA(llast(trees), Query) ? llast_node(Query, trees)->targetList : NIL;
}

static Node *
first_value(List *columns)
{
	return (Node *) linitial_node(TargetEntry, columns)->expr;
}

/* Whether the two rows have a field of one name and different types. The first may be NULL. */
static bool
fields_conflict(RowExpr *one, RowExpr *other)
{
	for (int i = 0; one != NULL && i < list_length(one->args); i++)
		for (int j = 0; j < list_length(other->args); j++)
			if (equal(list_nth(one->colnames, i), list_nth(other->colnames, j)) && !equal(list_nth(one->args, i), list_nth(other->args, j)))
				return true;
	return false;
}

/* A record variable takes the fields of the row that is stored in it. */
static void
store_row(Reader *reader, PLpgSQL_datum *target, TupleDesc fields)
{
	RowExpr    *row = makeNode(RowExpr);

	if (target == NULL || fields == NULL || type_of(target) != RECORDOID)
		return;
	row->row_typeid = RECORDOID;
	for (int i = 0; i < fields->natts; i++)
	{
		Form_pg_attribute field = TupleDescAttr(fields, i);

		if (field->attisdropped)
			continue;
		row->args = lappend(row->args, makeNullConst(field->atttypid, -1, InvalidOid));
		row->colnames = lappend(row->colnames, makeString(pstrdup(NameStr(field->attname))));
	}
	reader->body->uncertain_types |= fields_conflict((RowExpr *) reader->stand_ins[target->dno], row);
	reader->stand_ins[target->dno] = (Node *) row;
}

static void
store_columns(Reader *reader, PLpgSQL_datum *target, List *columns)
{
	if (columns != NIL)
		store_row(reader, target, ExecCleanTypeFromTL(columns));
}

/* Returns the output columns, as columns_added() does. */
static List *
add_query(Reader *reader, PLpgSQL_expr *query)
{
	int			before = list_length(reader->body->trees);

	add_expression(reader, query);
	return columns_added(reader, before);
}

static void
add_assignment(Reader *reader, PLpgSQL_expr *value, PLpgSQL_datum *target)
{
	List	   *columns = add_query(reader, value);

	if (columns != NIL && type_of(target) == RECORDOID)
		store_row(reader, target, get_expr_result_tupdesc(first_value(columns), true));
}

/* The hidden variable of CASE takes the type of its expression. */
static void
add_case_value(Reader *reader, PLpgSQL_stmt_case *statement)
{
	List	   *columns = add_query(reader, statement->t_expr);

	if (columns != NIL)
		reader->stand_ins[statement->t_varno] = (Node *) makeNullConst(exprType(first_value(columns)), -1, InvalidOid);
}

static void
add_cursor_row(Reader *reader, int cursor, PLpgSQL_variable *target)
{
	PLpgSQL_expr *bound = ((PLpgSQL_var *) reader->function->datums[cursor])->cursor_explicit_expr;

	store_columns(reader, (PLpgSQL_datum *) target, add_query(reader, bound ? bound : reader->cursors[cursor]));
}

static void
add_expressions(Reader *reader, List *expressions)
{
	ListCell   *cell;

	foreach(cell, expressions)
		add_expression(reader, lfirst(cell));
}

/* Replaces an expression by the string that it is, or by NULL if it is not one literal. */
static void
take_literal(void *arg)
{
	char	  **text = arg;
	SelectStmt *select = (SelectStmt *) linitial_node(RawStmt, raw_parser(*text, RAW_PARSE_PLPGSQL_EXPR))->stmt;
	Node	   *value = list_length(select->targetList) == 1 ? linitial_node(ResTarget, select->targetList)->val : NULL;

	*text = value != NULL && IsA(value, A_Const) && IsA(&((A_Const *) value)->val, String) ? strVal(&((A_Const *) value)->val) : NULL;
}

/* Returns the command's output columns, as columns_added() does. */
static List *
add_dynamic(Reader *reader, PLpgSQL_expr *command, List *parameters)
{
	char	   *text = command ? command->query : NULL;
	bool		typed = true;
	int			before;
	ListCell   *cell;

	if (command == NULL)
		return NIL;
	add_expression(reader, command);
	reader->parameters = NIL;
	foreach(cell, parameters)
	{
		List	   *columns = add_query(reader, lfirst(cell));

		if ((typed &= columns != NIL))
			reader->parameters = lappend_oid(reader->parameters, exprType(first_value(columns)));
	}
	before = list_length(reader->body->trees);
	if (attempt(take_literal, &text) && text != NULL)
		body_add_sql(reader->body, text, RAW_PARSE_DEFAULT, set_up_dynamic_parser, reader);
	else
		reader->body->builds_sql = true;
	return columns_added(reader, before);
}

static void
add_step(Reader *reader, PLpgSQL_expr *expression, List *statements)
{
	add_expression(reader, expression);
	add_statements(reader, statements);
}

#define AS(kind) ((PLpgSQL_stmt_##kind *) statement)

/* There is no default case, so that the C compiler reports a statement that a new PostgreSQL adds. */
static void
add_statement(Reader *reader, PLpgSQL_stmt *statement)
{
	ListCell   *cell;

	switch (statement->cmd_type)
	{
		case PLPGSQL_STMT_BLOCK:
			add_statements(reader, AS(block)->body);
			reader->body->catches_errors |= AS(block)->exceptions != NULL;
			foreach(cell, AS(block)->exceptions ? AS(block)->exceptions->exc_list : NIL)
				add_statements(reader, ((PLpgSQL_exception *) lfirst(cell))->action);
			break;
		case PLPGSQL_STMT_IF:
			add_step(reader, AS(if)->cond, AS(if)->then_body);
			foreach(cell, AS(if)->elsif_list)
				add_step(reader, ((PLpgSQL_if_elsif *) lfirst(cell))->cond, ((PLpgSQL_if_elsif *) lfirst(cell))->stmts);
			add_statements(reader, AS(if)->else_body);
			break;
		case PLPGSQL_STMT_CASE:
			add_case_value(reader, AS(case));
			add_statements(reader, AS(case)->else_stmts);
			foreach(cell, AS(case)->case_when_list)
				add_step(reader, ((PLpgSQL_case_when *) lfirst(cell))->expr, ((PLpgSQL_case_when *) lfirst(cell))->stmts);
			break;
		case PLPGSQL_STMT_LOOP:
			add_statements(reader, AS(loop)->body);
			break;
		case PLPGSQL_STMT_WHILE:
			add_step(reader, AS(while)->cond, AS(while)->body);
			break;
		case PLPGSQL_STMT_FORI:
			add_expressions(reader, list_make2(AS(fori)->lower, AS(fori)->upper));
			add_step(reader, AS(fori)->step, AS(fori)->body);
			break;
		case PLPGSQL_STMT_FORS:
			store_columns(reader, (PLpgSQL_datum *) AS(fors)->var, add_query(reader, AS(fors)->query));
			add_statements(reader, AS(fors)->body);
			break;
		case PLPGSQL_STMT_FORC:
			add_cursor_row(reader, AS(forc)->curvar, AS(forc)->var);
			add_step(reader, AS(forc)->argquery, AS(forc)->body);
			break;
		case PLPGSQL_STMT_FOREACH_A:
			add_step(reader, AS(foreach_a)->expr, AS(foreach_a)->body);
			break;
		case PLPGSQL_STMT_DYNFORS:
			store_columns(reader, (PLpgSQL_datum *) AS(dynfors)->var, add_dynamic(reader, AS(dynfors)->query, AS(dynfors)->params));
			add_statements(reader, AS(dynfors)->body);
			break;
		case PLPGSQL_STMT_DYNEXECUTE:
			store_columns(reader, (PLpgSQL_datum *) AS(dynexecute)->target, add_dynamic(reader, AS(dynexecute)->query, AS(dynexecute)->params));
			break;
		case PLPGSQL_STMT_RETURN_QUERY:
			add_expression(reader, AS(return_query)->query);
			add_dynamic(reader, AS(return_query)->dynquery, AS(return_query)->params);
			break;
		case PLPGSQL_STMT_OPEN:
			reader->cursors[AS(open)->curvar] = AS(open)->query;
			add_expressions(reader, list_make2(AS(open)->argquery, AS(open)->query));
			add_dynamic(reader, AS(open)->dynquery, AS(open)->params);
			break;
		case PLPGSQL_STMT_RAISE:
			add_expressions(reader, AS(raise)->params);
			foreach(cell, AS(raise)->options)
				add_expression(reader, ((PLpgSQL_raise_option *) lfirst(cell))->expr);
			break;
		case PLPGSQL_STMT_ASSERT:
			add_expressions(reader, list_make2(AS(assert)->cond, AS(assert)->message));
			break;
		case PLPGSQL_STMT_ASSIGN:
			add_assignment(reader, AS(assign)->expr, reader->function->datums[AS(assign)->varno]);
			break;
		case PLPGSQL_STMT_EXIT:
			add_expression(reader, AS(exit)->cond);
			break;
		case PLPGSQL_STMT_RETURN:
			add_expression(reader, AS(return)->expr);
			break;
		case PLPGSQL_STMT_RETURN_NEXT:
			add_expression(reader, AS(return_next)->expr);
			break;
		case PLPGSQL_STMT_EXECSQL:
			store_columns(reader, (PLpgSQL_datum *) AS(execsql)->target, add_query(reader, AS(execsql)->sqlstmt));
			break;
		case PLPGSQL_STMT_FETCH:
			add_expression(reader, AS(fetch)->expr);
			add_cursor_row(reader, AS(fetch)->curvar, AS(fetch)->target);
			break;
		case PLPGSQL_STMT_PERFORM:
			add_expression(reader, AS(perform)->expr);
			break;
		case PLPGSQL_STMT_CALL:
			add_expression(reader, AS(call)->expr);
			break;
		case PLPGSQL_STMT_GETDIAG:
		case PLPGSQL_STMT_CLOSE:
		case PLPGSQL_STMT_COMMIT:
		case PLPGSQL_STMT_ROLLBACK:
			break;
	}
}

static void
add_statements(Reader *reader, List *statements)
{
	ListCell   *cell;

	check_stack_depth();
	foreach(cell, statements)
		add_statement(reader, lfirst(cell));
}

static void
add_function(Reader *reader)
{
	PLpgSQL_function *function = reader->function;
	List	   *types = NIL;
	ListCell   *cell;

	for (int i = 0; i < function->ndatums; i++)
	{
		PLpgSQL_datum *datum = function->datums[i];

		if (!OidIsValid(type_of(datum)))
			continue;
		types = list_append_unique_oid(types, type_of(datum));
		add_assignment(reader, ((PLpgSQL_variable *) datum)->default_val, datum);
		if (datum->dtype == PLPGSQL_DTYPE_VAR)
			add_expression(reader, ((PLpgSQL_var *) datum)->cursor_explicit_expr);
	}
	add_statement(reader, (PLpgSQL_stmt *) function->action);
	foreach(cell, types)
		body_add_result_casts(reader->body, lfirst_oid(cell));
	reader->body->types = list_concat_unique_oid(reader->body->types, types);
}

void
body_add_plpgsql(Body *body, Oid function, FuncExpr *call, bool untyped)
{
	Reader		reader = {body, function, call, untyped};
	PLpgSQL_function *compiled;

	if (!attempt(compile, &reader))
	{
		body->incomplete = true;
		return;
	}
	/* PL/pgSQL frees a replaced function that is not in use. */
	compiled = reader.function;
	reader.stand_ins = palloc0(compiled->ndatums * sizeof(Node *));
	reader.cursors = palloc0(compiled->ndatums * sizeof(PLpgSQL_expr *));
	use_count_of(compiled)++;
	PG_TRY();
	{
		add_function(&reader);
	}
	PG_FINALLY();
	{
		use_count_of(compiled)--;
	}
	PG_END_TRY();
}
