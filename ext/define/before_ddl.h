#ifndef PGT_BEFORE_DDL_H
#define PGT_BEFORE_DDL_H

extern void before_ddl_init(void);

#endif
