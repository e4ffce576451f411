/*
 * A body that is a string looks its names up as it runs. After a rename it can
 * use the same tables, columns and functions as before, each in another's place,
 * or use another type, or return a column under another name. So what its names
 * stand for, in their order, goes into the semantics digest.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"

#include "ext/inspect/usage.h"

typedef struct Bindings
{
	StringInfo	text;
	bool		columns;		/* the body names a relation */
} Bindings;

static void
add_object(const char *kind, Oid object, Bindings *bindings)
{
	if (object >= FirstNormalObjectId)
		appendStringInfo(bindings->text, "%s %u ", kind, object);
}

static bool
add_function(Oid function, void *bindings)
{
	add_object("function", function, bindings);
	return false;
}

/* An operator counts apart from its function, which may be built in. */
static void
add_operators(Node *node, Bindings *bindings)
{
	ListCell   *cell;

	if (IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, NullIfExpr))
		add_object("operator", ((OpExpr *) node)->opno, bindings);
	if (IsA(node, ScalarArrayOpExpr))
		add_object("operator", ((ScalarArrayOpExpr *) node)->opno, bindings);
	foreach(cell, IsA(node, RowCompareExpr) ? ((RowCompareExpr *) node)->opnos : NIL)
		add_object("operator", lfirst_oid(cell), bindings);
	if (IsA(node, SortGroupClause))
	{
		add_object("operator", ((SortGroupClause *) node)->eqop, bindings);
		add_object("operator", ((SortGroupClause *) node)->sortop, bindings);
	}
}

static bool
names_object(const Const *value)
{
	return !value->constisnull && (value->consttype == REGCONFIGOID || value->consttype == REGDICTIONARYOID ||
								   value->consttype == REGCLASSOID || value->consttype == REGTYPEOID);
}

static bool
add_node(Node *node, Bindings *bindings)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, add_node, bindings, QTW_EXAMINE_RTES_BEFORE | QTW_EXAMINE_SORTGROUP | QTW_IGNORE_JOINALIASES);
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
		add_object("type", exprType(node), bindings);
	if (IsA(node, Const) && names_object((Const *) node))
		add_object("object", DatumGetObjectId(((Const *) node)->constvalue), bindings);
	if (IsA(node, CollateExpr))
		add_object("collation", ((CollateExpr *) node)->collOid, bindings);
	add_operators(node, bindings);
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
		add_object("type", lfirst_oid(cell), &bindings);
	foreach(cell, body->unanalysed)
		appendStringInfo(bindings.text, "relation %u ", body_find_relation(lfirst(cell)));
}
