/* The order of a wide join that has a store among its inputs. */
#ifndef PGT_JOIN_ORDER_H
#define PGT_JOIN_ORDER_H

#include "nodes/plannodes.h"
#include "nodes/parsenodes.h"
#include "utils/queryenvironment.h"

extern void join_order_init(void);

/* pg_plan_query, with such joins grown outward from the store, and with the estimates of estimates.h. */
extern PlannedStmt *plan_from_changes(Query *query, const char *sql, QueryEnvironment *stores, int options);

#endif
