/*
 * A body that is a string looks its names up as it runs. After a rename it can
 * use the same tables, columns and functions as before, each in another's place,
 * or use another type, or return a column under another name. So what its names
 * stand for, in their order, goes into the semantics digest.
 */
#include "postgres.h"

#include "access/transam.h"
#include "nodes/nodeFuncs.h"

#include "ext/inspect/usage.h"

typedef struct Bindings
{
	StringInfo	text;
	bool		columns;		/* the body names a relation */
} Bindings;

static bool
add_function(Oid function, void *bindings)
{
	if (function >= FirstNormalObjectId)
		appendStringInfo(((Bindings *) bindings)->text, "function %u ", function);
	return false;
}

static void
add_type(Oid type, Bindings *bindings)
{
	if (type >= FirstNormalObjectId)
		appendStringInfo(bindings->text, "type %u ", type);
}

static bool
add_node(Node *node, Bindings *bindings)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, add_node, bindings, QTW_EXAMINE_RTES_BEFORE | QTW_IGNORE_JOINALIASES);
	if (IsA(node, RangeTblEntry))
	{
		if (((RangeTblEntry *) node)->rtekind == RTE_RELATION)
			appendStringInfo(bindings->text, "relation %u ", ((RangeTblEntry *) node)->relid);
		return false;
	}
	if (IsA(node, Var) && bindings->columns)
		appendStringInfo(bindings->text, "column %d.%d ", ((Var *) node)->varno, ((Var *) node)->varattno);
	if (IsA(node, TargetEntry) && bindings->columns && ((TargetEntry *) node)->resname != NULL)
		appendStringInfo(bindings->text, "as %s ", ((TargetEntry *) node)->resname);
	if (IsA(node, Const) || IsA(node, CoerceViaIO) || IsA(node, CoerceToDomain) || IsA(node, ArrayCoerceExpr) || IsA(node, RowExpr))
		add_type(exprType(node), bindings);
	check_functions_in_node(node, add_function, bindings);
	return expression_tree_walker(node, add_node, bindings);
}

void
bindings_of_body(Usage *usage, const Body *body)
{
	Bindings	bindings = {&usage->semantics, body->names != NIL};
	ListCell   *cell;

	if (body->stored || usage->at.in_constraint)
		return;
	add_node((Node *) body->trees, &bindings);
	foreach(cell, body->functions)
		add_function(lfirst_oid(cell), &bindings);
	foreach(cell, body->types)
		add_type(lfirst_oid(cell), &bindings);
	foreach(cell, body->unanalysed)
		appendStringInfo(bindings.text, "relation %u ", body_find_relation(lfirst(cell)));
}
