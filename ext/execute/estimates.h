/* What the planner is told about stores, which ANALYZE never sees. */
#ifndef PGT_ESTIMATES_H
#define PGT_ESTIMATES_H

#include "utils/queryenvironment.h"

extern void estimates_init(void);

/* The estimates apply to what is planned between these calls. The second must also follow an error. */
extern void estimates_begin(QueryEnvironment *stores);
extern void estimates_end(void);

#endif
