/* Turning netted rows into the fewest writes to a table. */
#ifndef PGT_APPLY_H
#define PGT_APPLY_H

#include "netting.h"
#include "writer.h"

typedef struct Applier Applier;

/* The rows must come from this netting, keyed by writer_key, in its order. */
extern Applier *apply_begin(Writer *writer, Netting *netting, TupleDesc desc, int memory_kb);
extern void apply_row(Applier *applier, const NetRow *row);
extern void apply_end(Applier *applier);

#endif
