#include "postgres.h"

#include "access/sysattr.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "ext/catalog/catalog.h"
#include "ext/common/role.h"
#include "ext/common/subtransaction.h"
#include "ext/partition/exclusion.h"
#include "ext/rows/condition.h"
#include "ext/rows/frozen.h"

typedef struct ExclusionProof
{
	Relation	table;
	const Consumer *consumer;
	const NamedTable *named;
	Exclusion	found;
} ExclusionProof;

/* Constants are folded first, since the proofs compare them. What is still not immutable afterwards proves nothing. */
static List *
immutable_conjuncts(Expr *condition)
{
	List	   *conjuncts = make_ands_implicit(canonicalize_qual((Expr *) eval_const_expressions(NULL, (Node *) condition), false));
	ListCell   *cell;

	foreach(cell, conjuncts)
		if (contain_mutable_functions(lfirst(cell)))
			conjuncts = foreach_delete_current(conjuncts, cell);
	return conjuncts;
}

static List *
bounds_of(Relation table)
{
	List	   *bounds = table->rd_rel->relispartition ? RelationGetPartitionQual(table) : NIL;

	return bounds != NIL ? immutable_conjuncts(make_ands_explicit(bounds)) : NIL;
}

/* Each of these is true or null for every row. */
static List *
checks_of(Relation table)
{
	TupleConstr *constraints = RelationGetDescr(table)->constr;
	List	   *checks = NIL;
	ListCell   *cell;

	for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
		if (constraints->check[i].ccvalid)
			checks = list_concat(checks, make_ands_implicit(
															canonicalize_qual((Expr *) eval_const_expressions(NULL, stringToNode(constraints->check[i].ccbin)), true)));
	foreach(cell, checks)
		if (contain_mutable_functions(lfirst(cell)))
			checks = foreach_delete_current(checks, cell);
	return checks;
}

/* A check can be null where one of its columns is, and then it proves nothing of the row. */
static List *
true_checks(List *checks, TupleDesc columns)
{
	List	   *found = NIL;
	ListCell   *cell;

	foreach(cell, checks)
	{
		Bitmapset  *used = NULL;
		bool		not_null = true;

		pull_varattnos(lfirst(cell), 1, &used);
		for (int i = -1; (i = bms_next_member(used, i)) >= 0;)
			not_null &= i + FirstLowInvalidHeapAttributeNumber > 0 && TupleDescAttr(columns, i + FirstLowInvalidHeapAttributeNumber - 1)->attnotnull;
		if (not_null)
			found = lappend(found, lfirst(cell));
	}
	return found;
}

static bool
is_all_frozen(const char *frozen_if, TupleDesc columns, List *facts)
{
	Expr	   *condition = canonicalize_qual(frozen_fold(condition_of_plan(frozen_if, columns), GetCurrentTimestamp()), false);

	return predicate_implied_by(make_ands_implicit(condition), facts, false);
}

static void
prove(void *arg)
{
	ExclusionProof *proof = arg;
	TupleDesc	columns = RelationGetDescr(proof->table);
	RoleScope	scope = role_enter_owner(relation_owner(RelationGetRelid(proof->table)), NULL);
	List	   *bounds = bounds_of(proof->table);
	List	   *checks = checks_of(proof->table);

	role_leave(scope);
	scope = role_enter_owner(relation_owner(proof->consumer->relid), proof->consumer->settings);
	if (proof->named->where != NULL &&
		predicate_refuted_by(list_concat_copy(bounds, checks), immutable_conjuncts(condition_of_plan(proof->named->where, columns)), false))
		proof->found = EXCLUDED_BY_QUERY;
	else if (proof->named->frozen_if != NULL && is_all_frozen(proof->named->frozen_if, columns, list_concat_copy(bounds, true_checks(checks, columns))))
		proof->found = EXCLUDED_AS_FROZEN;
	role_leave(scope);
}

/* Folding constants runs users' functions. An error in one must not fail the DDL, and only leaves the table not excluded. */
Exclusion
exclusion_of(Relation table, const Consumer *consumer, const NamedTable *named)
{
	ExclusionProof proof = {table, consumer, named, NOT_EXCLUDED};
	ErrorData  *error = named->where != NULL || named->frozen_if != NULL ? in_subtransaction(prove, &proof) : NULL;

	if (error != NULL && ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_OPERATOR_INTERVENTION)
		ReThrowError(error);
	return proof.found;
}
