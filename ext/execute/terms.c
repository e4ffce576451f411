/*
 * The change of a product of inputs is Π new − Π (new − Δ).
 *
 * Multiplied out, that has a term for each non-empty set of changed inputs, in
 * which they read as their changes and the others as they are now. Every term
 * is a plain join, which the planner estimates well and runs through indexes.
 *
 * There are 2^k − 1 such terms, so only the inputs with the most changes are
 * multiplied out. The rest are taken in turn, each reading as its changes once
 * and as its old state from then on. An old state is a union with the changes,
 * which a nested loop rereads for each row: cheap only while they are few.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "ext/execute/terms.h"

#define MULTIPLIED_OUT 4
#define MAX_INPUTS 64
#define MAX_SELF_JOINS 10
#define MAX_KEPT_STATEMENTS 256

#define BIT(input) (UINT64CONST(1) << (input))

static char *
term_sql(const Step *step, uint64 undo, uint64 old)
{
	StringInfoData sql;
	ListCell   *cell;

	initStringInfo(&sql);
	foreach(cell, step->sql)
	{
		Fragment   *fragment = lfirst(cell);
		uint64		bit = fragment->input > 0 ? BIT(fragment->input - 1) : 0;
		char	   *text = (undo & bit) ? fragment->undo : (old & bit) ? fragment->old : fragment->text;

		appendStringInfoString(&sql, text ? text : "");
	}
	return sql.data;
}

static Statement *
term(Step *step, uint64 undo, uint64 old, MemoryContext memory)
{
	bool		keep = memory != NULL && list_length(step->statements) < MAX_KEPT_STATEMENTS;
	MemoryContext caller;
	Statement  *statement;
	char	   *sql;
	ListCell   *cell;

	foreach(cell, step->statements)
	{
		statement = lfirst(cell);
		if (statement->undo == undo && statement->old == old)
			return statement;
	}
	sql = term_sql(step, undo, old);
	caller = MemoryContextSwitchTo(keep ? memory : CurrentMemoryContext);
	statement = palloc(sizeof(Statement));
	*statement = (Statement) {.sql = pstrdup(sql),.view = step->view,.undo = undo,.old = old,.memory = keep ? memory : NULL};
	if (keep)
		step->statements = lappend(step->statements, statement);
	MemoryContextSwitchTo(caller);
	return statement;
}

static int
smallest_input(const Step *step, const Stores *stores, uint64 among)
{
	int			smallest = -1;

	for (int i = 0; i < list_length(step->inputs); i++)
		if ((among & BIT(i)) &&
			(smallest < 0 || store_rows(stores, list_nth_int(step->inputs, i)) <
			 store_rows(stores, list_nth_int(step->inputs, smallest))))
			smallest = i;
	return smallest;
}

/* Each reference to a changed row triples the rows of a term. The refresh then falls back to FULL. */
static void
check_self_joins(const Step *step, int store)
{
	int			references = 0;
	ListCell   *cell;

	foreach(cell, step->inputs)
		references += lfirst_int(cell) == store;
	if (references > MAX_SELF_JOINS)
		ereport(ERROR,
				(errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
				 errmsg("a table that changed is joined more than %d times", MAX_SELF_JOINS)));
}

List *
step_statements(Step *step, const Stores *stores, MemoryContext memory)
{
	List	   *statements = NIL;
	uint64		changed = 0;
	uint64		old = 0;
	int			count = 0;

	if (step->inputs == NIL)
		return list_make1(term(step, 0, 0, memory));
	if (list_length(step->inputs) > MAX_INPUTS)
		elog(ERROR, "plan has a step with more than %d inputs", MAX_INPUTS);

	for (int i = 0; i < list_length(step->inputs); i++)
		if (store_rows(stores, list_nth_int(step->inputs, i)) > 0)
		{
			check_self_joins(step, list_nth_int(step->inputs, i));
			changed |= BIT(i);
			count++;
		}
	for (; count > MULTIPLIED_OUT; count--)
	{
		uint64		bit = BIT(smallest_input(step, stores, changed));

		statements = lappend(statements, term(step, bit, old, memory));
		old |= bit;
		changed &= ~bit;
	}
	for (uint64 subset = changed; subset != 0; subset = (subset - 1) & changed)
		statements = lappend(statements, term(step, subset, old, memory));
	return statements;
}
