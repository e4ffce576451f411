/* Sending the worker out of a database. */
#ifndef PGT_VACATE_H
#define PGT_VACATE_H

extern void vacate_init(void);

/* Have the worker leave this database, and stay out until the transaction ends. */
extern void vacate(const char *name);

/* For the launcher: whether some transaction wants that. */
extern bool vacate_wanted(Oid database);

#endif
