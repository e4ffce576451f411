/* The part of the walk in usage.c that follows views, and notes tables and their row policies. */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_class.h"
#include "catalog/pg_rewrite.h"
#include "optimizer/optimizer.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteSupport.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "ext/common/compat.h"
#include "ext/inspect/usage.h"

#define WHOLE_ROW bms_make_singleton(0 - FirstLowInvalidHeapAttributeNumber)

void
reads_walk_view(Usage *usage, Oid view)
{
	WalkPosition outer = usage->at;

	if (list_member_oid(outer.unit->views, view))
		return;
	outer.unit->views = lappend_oid(outer.unit->views, view);
	if (outer.unit->number > 0)
		usage->inner_views = list_append_unique_oid(usage->inner_views, view);
	usage->at.view = view;
	usage->at.role = role_behind_view(view);
	usage_walk_stored(usage, RULERELNAME, SearchSysCacheCopy2(RULERELNAME, ObjectIdGetDatum(view), CStringGetDatum(ViewSelectRuleName)),
					  Anum_pg_rewrite_ev_action);
	usage->at = outer;
}

/* These have the form of the reads that walk_view() returns. */
static void
add_inner_read(Usage *usage, Oid relid, bool inherit, Bitmapset *columns)
{
	const char *start = psprintf("{\"relation\": %u, \"inherit\": %s, \"attnum\":", relid, inherit ? "true" : "false");

	usage->inner_relations = list_append_unique_oid(usage->inner_relations, relid);
	usage->inner_reads = json_add(usage->inner_reads, psprintf("%s null}", start));
	for (int member = -1; (member = bms_next_member(columns, member)) >= 0;)
		usage->inner_reads = json_add(usage->inner_reads, psprintf("%s %d}", start, member + FirstLowInvalidHeapAttributeNumber));
}

static void
note_policy(Usage *usage, Oid relid, bool inherit, Node *condition)
{
	WalkPosition outer = usage->at;
	Bitmapset  *columns = NULL;
	ListCell   *cell;

	foreach(cell, pull_vars_of_level(condition, 0))
		columns = bms_add_member(columns, lfirst_node(Var, cell)->varattno - FirstLowInvalidHeapAttributeNumber);
	add_inner_read(usage, relid, inherit, columns);
	if (usage_enter_unit(usage, psprintf("policy %u %u", relid, outer.role)))
	{
		usage->at.unit->head = psprintf(
			"\"kind\": \"policy\", \"policy\": {\"relation\": %u, \"name\": %s, \"alias\": %s, %s, \"whole_row\": %s, \"text\": %s, \"stored\": %s}",
			relid, json_string(qualified_name(relid)), json_string(get_rel_name(relid)), column_names(relid, columns_in(relid, columns)),
			bms_overlap(columns, WHOLE_ROW) ? "true" : "false",
			json_string(usage->may_lock ? print_expression(condition, relid) : NULL), json_string(nodeToString(condition)));
		appendStringInfo(&usage->semantics, "%u %s", relid, nodeToString(condition));
		usage->at.view = InvalidOid;
		usage_walk(condition, usage);
	}
	usage_link(outer.unit, usage->at.unit, NULL);
	usage->at = outer;
}

static void
note_relation(Usage *usage, Oid relid, bool inherit, Bitmapset *columns)
{
	CodeUnit   *unit = usage->at.unit;
	Node	   *condition;

	if (get_rel_relkind(relid) == RELKIND_VIEW)
		reads_walk_view(usage, relid);
	if (get_rel_relkind(relid) == RELKIND_VIEW || get_rel_name(relid) == NULL || usage->at.in_constraint)
		return;
	unit->reads = json_add(unit->reads, table_facts(relid, inherit, columns_in(relid, columns),
													usage->at.view == usage->defining_view ? InvalidOid : usage->at.view, usage->owner));
	if (unit->number > 0)
		add_inner_read(usage, relid, inherit, columns);

	/* A plan reads the table as the owner, and so under the owner's policies. */
	condition = policy_condition(relid, usage->at.role);
	if (usage->at.role != usage->owner && !equal(condition, policy_condition(relid, usage->owner)))
		unit_add_trait(unit, "other_policies", qualified_name(relid));
	if (condition != NULL)
		note_policy(usage, relid, inherit, condition);
}

void
reads_of_query(Usage *usage, Query *query)
{
	ListCell   *cell;

	foreach(cell, query->rowMarks)
		unit_add_trait(usage->at.unit, lfirst_node(RowMarkClause, cell)->waitPolicy == LockWaitSkip ? "skips_locked" : "locks_rows", NULL);
	foreach(cell, query->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);

		/* Before PostgreSQL 16, a view's rule names the view itself. */
		if (entry->rtekind != RTE_RELATION || entry->relid == usage->at.view)
			continue;
		note_relation(usage, entry->relid, entry->inh, compat_selected_columns(query, entry));
		if (entry->tablesample != NULL)
			unit_add_trait(usage->at.unit, "sample", NULL);
	}
}

void
reads_of_body(Usage *usage, const Body *body)
{
	ListCell   *cell;

	foreach(cell, body->names)
	{
		RangeVar   *name = lfirst(cell);

		unit_add_trait(usage->at.unit, "names_relation", name->relname);
		if (list_member_ptr(body->missing, name))
			unit_add_trait(usage->at.unit, "missing_relation", quote_qualified_identifier(name->schemaname, name->relname));
		else if (name->schemaname == NULL && usage->at.temp_first)
			unit_add_trait(usage->at.unit, "shadowable_relation", quote_identifier(name->relname));
	}
	foreach(cell, body->unanalysed)
		note_relation(usage, body_find_relation(lfirst(cell)), lfirst_node(RangeVar, cell)->inh, WHOLE_ROW);
}
