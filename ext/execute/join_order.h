/* The order of a wide join that has a store among its inputs. */
#ifndef PGT_JOIN_ORDER_H
#define PGT_JOIN_ORDER_H

#include "nodes/plannodes.h"
#include "nodes/parsenodes.h"

extern void join_order_init(void);

/* pg_plan_query, with such joins grown outward from the store. */
extern PlannedStmt *plan_from_changes(Query *query, const char *sql, int options);

#endif
