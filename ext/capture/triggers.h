/* Putting the capture triggers on a table, and taking them off. */
#ifndef PGT_TRIGGERS_H
#define PGT_TRIGGERS_H

#include "utils/rel.h"

extern bool is_capture_trigger(const Trigger *trigger);

#endif
