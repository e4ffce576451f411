/*
 * What the body of a SQL or PL/pgSQL function calls and reads. PostgreSQL
 * records nothing about a body that is a string, so its own parsers read it here.
 */
#ifndef PGT_BODY_H
#define PGT_BODY_H

#include "access/htup.h"
#include "catalog/pg_proc.h"
#include "nodes/params.h"
#include "nodes/primnodes.h"
#include "parser/parser.h"

#include "ext/common/role.h"

typedef struct Body
{
	List	   *trees;			/* the statements that could be analysed */
	List	   *functions;		/* what it may call besides, with unknown arguments */
	List	   *types;			/* the types that it uses besides */
	List	   *values;			/* the SQLValueFunctions that it uses besides */
	List	   *names;			/* a RangeVar for each relation that a string names */
	List	   *missing;		/* of those, the ones that are not found, or are temporary */
	List	   *unanalysed;		/* of those found, the ones in statements that are not among the trees */
	List	   *time_literals;	/* the strings that it reads as dates or times without a time zone */
	List	   *zoned_literals; /* those that it reads as times with a time zone */
	bool		may_lock;		/* statements that name a relation are analysed, which locks it for a moment */
	bool		polymorphic;
	bool		stored;			/* it is kept as a tree, whose names were resolved at creation */
	bool		incomplete;		/* some statement is not among the trees */
	bool		uncertain_types;	/* a variable's type depends on the path taken, so a call may be of any overload */
	bool		opaque;			/* it is in a language that we cannot read */
	bool		writes;			/* it runs a command other than SELECT, or locks rows */
	bool		clock_literal;	/* it has a literal such as 'now', which is read as a time when it is parsed */
	bool		catches_errors; /* it has an EXCEPTION clause */
	bool		builds_sql;		/* it runs SQL whose text is known only at run time */
} Body;

/*
 * Take on the role and the settings under which a function's body resolves its
 * names. A search_path that leaves out pg_temp would have it searched first, and
 * the result must not depend on this session's temporary objects. If the function
 * sets the path, temp_first is set to whether pg_temp would come before any schema.
 */
extern RoleScope body_enter(HeapTuple function, bool *temp_first);

extern bool is_polymorphic(Form_pg_proc function);
extern bool may_execute(Oid function, Oid role);

/* Its SET clauses, as DefElems with string values. */
extern List *function_set_clauses(HeapTuple function);

/*
 * Read the body of a row of pg_proc, resolving names as the current user under
 * the current search_path. A body that does not parse or resolve is no error.
 * The call, which may be NULL, gives a polymorphic function its types.
 */
extern Body body_read(HeapTuple function, FuncExpr *call, bool may_lock);

/*
 * For the readers of each language: add the statements in a string. The hook
 * resolves their parameters. Without a hook, only their names are resolved.
 */
extern void body_add_sql(Body *body, const char *sql, RawParseMode mode, ParserSetupHook hook, void *hook_arg);

/* A value is cast as it is returned or stored. Add the casts that take the statements' results to a type. */
extern void body_add_result_casts(Body *body, Oid target);

/* The relation that a name stands for, or InvalidOid. It takes no lock. */
extern Oid	body_find_relation(RangeVar *name);

/* In body_plpgsql.c. The function is untyped if it is polymorphic and there is no call. */
extern void body_add_plpgsql(Body *body, Oid function, FuncExpr *call, bool untyped);

#endif
