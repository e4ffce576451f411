/*
 * PostgreSQL's searches take seconds on a join of a dozen tables, and a refresh
 * plans one for each term. But the right place to start is known: the changes.
 * From there it is enough to add, each time, the input that is cheapest to add.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/geqo.h"
#include "optimizer/joininfo.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "tcop/tcopprot.h"

#include "ext/execute/estimates.h"
#include "ext/execute/join_order.h"

/* Up to this many inputs, the exhaustive search is quick. */
#define EXHAUSTIVE_INPUTS 8

static join_search_hook_type next_join_search;
static bool planning;

static RelOptInfo *
smallest_store(List *inputs)
{
	RelOptInfo *smallest = NULL;
	ListCell   *cell;

	foreach(cell, inputs)
	{
		RelOptInfo *input = lfirst(cell);

		if (input->rtekind == RTE_NAMEDTUPLESTORE && (smallest == NULL || input->rows < smallest->rows))
			smallest = input;
	}
	return smallest;
}

/* What it costs, and what its rows will cost the joins that follow. */
static double
burden(const RelOptInfo *join)
{
	return join->cheapest_total_path->total_cost + join->rows * random_page_cost;
}

/* Join the best of the inputs, and take it off the list. NULL if none can be joined. */
static RelOptInfo *
add_cheapest(PlannerInfo *root, RelOptInfo *joined, List **inputs, bool connected_only)
{
	RelOptInfo *best = NULL;
	RelOptInfo *added = NULL;
	ListCell   *cell;

	foreach(cell, *inputs)
	{
		RelOptInfo *input = lfirst(cell);
		RelOptInfo *join;

		CHECK_FOR_INTERRUPTS();
		if (connected_only && !have_relevant_joinclause(root, joined, input) && !have_join_order_restriction(root, joined, input))
			continue;
		if ((join = make_join_rel(root, joined, input)) == NULL)
			continue;
		generate_partitionwise_join_paths(root, join);
		set_cheapest(join);
		if (best == NULL || burden(join) < burden(best))
		{
			best = join;
			added = input;
		}
	}
	*inputs = list_delete_ptr(*inputs, added);
	return best;
}

/* NULL if outer joins or lateral references rule out every next step. */
static RelOptInfo *
grow_from(PlannerInfo *root, RelOptInfo *store, List *inputs)
{
	List	   *left = list_delete_ptr(list_copy(inputs), store);
	int			known_joins = list_length(root->join_rel_list);
	RelOptInfo *joined = store;

	while (joined != NULL && left != NIL)
	{
		RelOptInfo *next = add_cheapest(root, joined, &left, true);

		joined = next != NULL ? next : add_cheapest(root, joined, &left, false);
	}
	if (joined == NULL)
	{
		/* Another search must not find these half built. */
		root->join_rel_list = list_truncate(root->join_rel_list, known_joins);
		root->join_rel_hash = NULL;
	}
	return joined;
}

static RelOptInfo *
search(PlannerInfo *root, int count, List *inputs)
{
	RelOptInfo *store = planning && count > EXHAUSTIVE_INPUTS ? smallest_store(inputs) : NULL;
	RelOptInfo *joined = store != NULL ? grow_from(root, store, inputs) : NULL;

	if (joined != NULL)
		return joined;
	if (next_join_search != NULL)
		return next_join_search(root, count, inputs);
	return enable_geqo && count >= geqo_threshold ? geqo(root, count, inputs) : standard_join_search(root, count, inputs);
}

void
join_order_init(void)
{
	next_join_search = join_search_hook;
	join_search_hook = search;
}

PlannedStmt *
plan_from_changes(Query *query, const char *sql, QueryEnvironment *stores, int options)
{
	PlannedStmt *plan;

	estimates_begin(stores);
	planning = true;
	PG_TRY();
	{
		plan = pg_plan_query(query, sql, options, NULL);
	}
	PG_FINALLY();
	{
		planning = false;
		estimates_end();
	}
	PG_END_TRY();
	return plan;
}
