/*
 * Sums the weights of rows with the same image, in bounded memory. Rows with
 * one key come out together.
 */
#ifndef PGT_NETTING_H
#define PGT_NETTING_H

#include "executor/tuptable.h"

#include "hash.h"

typedef struct Netting Netting;

/* Valid until the next call of netting_next. */
typedef struct NetRow
{
	Datum	   *values;
	bool	   *nulls;
	int64		weight;			/* never zero */
	int64		key_hash;
	int64		row_hash;
} NetRow;

extern bool same_row(TupleDesc desc, const NetRow *a, const NetRow *b);

/* A row is the first count columns of desc. With no key, the whole row is the key. */
extern Netting *netting_begin(TupleDesc desc, int count, Hasher *key, int memory_kb);
extern void netting_add(void *netting, Datum *values, bool *nulls, int64 weight);
extern bool netting_next(Netting *netting, NetRow *row);
extern int64 netting_row_hash(Netting *netting, const Datum *values, const bool *nulls);
extern void netting_end(Netting *netting);

#endif
