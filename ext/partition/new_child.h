/* Keeping a table from gaining a child while a stream table begins to read it. See children_lock(). */
#ifndef PGT_NEW_CHILD_H
#define PGT_NEW_CHILD_H

#include "nodes/nodes.h"

/* Call this before any utility command. */
extern void lock_new_parents(Node *command);

#endif
