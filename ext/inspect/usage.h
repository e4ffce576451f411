/* The state of a walk through all that a defining query uses. usage.c walks expressions, and reads.c what they read. */
#ifndef PGT_USAGE_H
#define PGT_USAGE_H

#include "lib/stringinfo.h"

#include "ext/inspect/calls.h"
#include "ext/inspect/facts.h"

/* A call, and the unit that makes it. */
typedef struct CallSite
{
	Call		call;
	CodeUnit   *caller;
} CallSite;

/* Where the walk is. */
typedef struct WalkPosition
{
	CodeUnit   *unit;
	Oid			view;			/* the one being walked, if any */
	Oid			role;			/* whose policies apply to the tables named here */
	bool		temp_first;		/* the search_path would find a temporary table before another */
	bool		in_constraint;	/* a domain's constraint can raise an error, and cannot change a value */
} WalkPosition;

typedef struct Usage
{
	Oid			defining_view;
	Oid			owner;
	bool		may_lock;		/* without it, the facts are not complete */
	WalkPosition at;
	List	   *units;			/* the first is the query's */
	List	   *functions;		/* the user-defined ones */
	List	   *types;
	List	   *field_types;	/* those of columns and of ROW() fields, which a record can hold */
	List	   *sites;
	List	   *text_search;
	bool		any_text_search;
	List	   *settings;		/* the names of those that it reads, among the ones that can become invalid */
	bool		any_setting;
	bool		catches_errors; /* some function has an EXCEPTION clause */
	List	   *refused_functions;	/* those that their caller lacks the privilege to execute */

	/* What functions and policies use. walk_view() in inspect.c finds the same for the query itself. */
	List	   *inner_views;
	List	   *inner_relations;
	List	   *inner_functions;
	List	   *inner_reads;
	StringInfoData semantics;	/* the rest of what the query's result depends on */
} Usage;

extern bool usage_walk(Node *node, Usage *usage);

/* Makes the unit with this key the present one. Returns whether it is new, and so has yet to be walked. */
extern bool usage_enter_unit(Usage *usage, char *key);

/* Record that a unit calls another. The call is NULL unless it is written as one. */
extern void usage_link(CodeUnit *caller, CodeUnit *callee, FuncExpr *call);

/* Walk the tree in a column of a catalog's row, which may be NULL. */
extern void usage_walk_stored(Usage *usage, int cache, HeapTuple row, AttrNumber column);

/* A domain's rows in pg_constraint. */
extern List *domain_constraint_rows(Oid domain);

extern void reads_walk_view(Usage *usage, Oid view);
extern void reads_of_query(Usage *usage, Query *query);

/* The relations that a body names in strings. */
extern void reads_of_body(Usage *usage, const Body *body);

/* Add to usage->semantics what the names in a body stand for. */
extern void bindings_of_body(Usage *usage, const Body *body);

/* Add to usage->semantics what decides whether the errors that a function catches are raised. */
extern void add_causes_of_errors(Usage *usage);

#endif
