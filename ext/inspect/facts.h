/*
 * The facts about a defining query that analysis/facts.go describes, as JSON.
 * Nothing here judges them. They must come out the same in every session,
 * since a change in them has the query compiled again.
 */
#ifndef PGT_FACTS_H
#define PGT_FACTS_H

#include "access/htup.h"
#include "nodes/parsenodes.h"

#include "ext/inspect/body.h"

/* A unit of code: the query with its views, or a function, its default arguments or a table's policies. The lists hold JSON. */
typedef struct CodeUnit
{
	int			number;
	char	   *key;			/* tells it from a reading of the same object under other settings */
	char	   *head;			/* the members that say what it is */
	List	   *calls;
	List	   *builtins;
	List	   *traits;
	List	   *reads;
	List	   *views;			/* the OIDs of those already walked */
} CodeUnit;

extern char *json_string(const char *text);
extern char *json_list(List *items);

/* Add a JSON value to a list that does not have it yet. */
extern List *json_add(List *items, char *item);

extern void unit_add_trait(CodeUnit *unit, const char *kind, const char *detail);

/* Only a function that is not IMMUTABLE is added. The call may be NULL. */
extern void unit_add_builtin(CodeUnit *unit, Oid function, FuncExpr *call);

extern char *unit_json(const CodeUnit *unit);

/* The head of a function's unit. The owner is the stream table's. With print, it has the text of a body that is one SELECT. */
extern char *function_facts(HeapTuple function, const Body *body, Oid owner, bool print);

/* SQL that means the same under any settings. The relation is that of the expression's columns, if it has any. */
extern char *print_expression(Node *expression, Oid relation);

/* In inspect.c: the views' queries, printed likewise, as a text[]. */
extern Datum print_views(List *views);

/* In tables.c. None of these takes a lock on a table. */

extern char *qualified_name(Oid relid);

/* The numbers of the columns in a set from a range table entry, with the whole row spelled out. */
extern List *columns_in(Oid relid, Bitmapset *columns);
extern char *column_names(Oid relid, List *attnums);

/* An element of CodeUnit.reads. The view, if valid, is the one that names the table. */
extern char *table_facts(Oid relid, bool inherit, List *attnums, Oid view, Oid owner);

/* The condition that row-level security puts on a role's SELECT from the table, or NULL if it puts none. */
extern Node *policy_condition(Oid relid, Oid role);

/* The role whose rights, and whose policies, apply to what a view reads. */
extern Oid	role_behind_view(Oid view);

#endif
