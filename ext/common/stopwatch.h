/* Elapsed time, on a clock that never steps. */
#ifndef PGT_STOPWATCH_H
#define PGT_STOPWATCH_H

#include "portability/instr_time.h"

typedef instr_time Stopwatch;

static inline Stopwatch
stopwatch_start(void)
{
	Stopwatch	watch;

	INSTR_TIME_SET_CURRENT(watch);
	return watch;
}

/* The time since the start, or since the last lap. */
static inline double
stopwatch_lap_ms(Stopwatch *watch)
{
	Stopwatch	now = stopwatch_start();
	Stopwatch	lap = now;

	INSTR_TIME_SUBTRACT(lap, *watch);
	*watch = now;
	return INSTR_TIME_GET_MILLISEC(lap);
}

#endif
