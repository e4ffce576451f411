/*
 * Much DDL only decides whether an expression raises an error, and so cannot change the
 * rows of a query that works. It can if a function catches the error and returns a value,
 * as one that casts text to an enum or a domain "safely" does. So for a query that reaches
 * such a function, what decides those errors goes into the semantics digest.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_type.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "ext/inspect/usage.h"

/* A label cannot be used until the transaction that adds it has committed. */
static void
add_labels(StringInfo text, Oid type)
{
	CatCList   *labels = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));
	int			usable = 0;

	for (int i = 0; i < labels->n_members; i++)
		usable += !EnumUncommitted(((Form_pg_enum) GETSTRUCT(&labels->members[i]->tuple))->oid);
	ReleaseSysCacheList(labels);
	appendStringInfo(text, "labels %d ", usable);
}

static void
add_constraints(StringInfo text, Oid domain)
{
	HeapTuple	type = SearchSysCacheCopy1(TYPEOID, ObjectIdGetDatum(domain));
	ListCell   *cell;

	if (type != NULL && ((Form_pg_type) GETSTRUCT(type))->typnotnull)
		appendStringInfo(text, "not null %u ", domain);
	foreach(cell, domain_constraint_rows(domain))
		appendStringInfo(text, "constraint %u ", ((Form_pg_constraint) GETSTRUCT((HeapTuple) lfirst(cell)))->oid);
}

void
add_causes_of_errors(Usage *usage)
{
	List	   *types = NIL;
	ListCell   *cell;

	foreach(cell, usage->types)
		types = add_types_within(types, lfirst_oid(cell));
	foreach(cell, types)
		if (get_typtype(lfirst_oid(cell)) == TYPTYPE_ENUM)
			add_labels(&usage->semantics, lfirst_oid(cell));
		else if (get_typtype(lfirst_oid(cell)) == TYPTYPE_DOMAIN && lfirst_oid(cell) >= FirstNormalObjectId)
			add_constraints(&usage->semantics, lfirst_oid(cell));
	foreach(cell, usage->refused_functions)
		appendStringInfo(&usage->semantics, "refused %u ", lfirst_oid(cell));
}
