/* The times of a set of commits, summarised in bounded memory. */
#ifndef PGT_SAMPLES_H
#define PGT_SAMPLES_H

#include "datatype/timestamp.h"

#define SAMPLE_QUANTILES 32

typedef struct Samples Samples;

/* Stored as it is in pgtrickle_internal.change.origins, up to the last time in use. */
typedef struct Quantiles
{
	int64		commits;
	TimestampTz oldest;
	int64		count;
	TimestampTz at[SAMPLE_QUANTILES];	/* evenly spaced by rank, oldest first */
} Quantiles;

extern Samples *samples_create(void);

/* Samples with the same time are one commit seen twice, and count once. */
extern void samples_add(Samples *samples, TimestampTz at, double commits);
extern void samples_add_packed(Samples *samples, bytea *quantiles);

extern Quantiles samples_quantiles(Samples *samples);
extern bytea *quantiles_pack(const Quantiles *quantiles);

#endif
