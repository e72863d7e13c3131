/* What comes before the loader: the limits, the lease, and the search for a pending write. */
#ifndef L1_SOURCE_ADMISSION_H
#define L1_SOURCE_ADMISSION_H

#include "source/load.h"

/*
 * The loads that may go on to the origin move to the front, and it returns how many. The others
 * have ended: failed, answered by a pending write, or with no outcome if Redis has moved on.
 */
size_t admit(l1_source *source, l1_load **loads, size_t count, uint64_t wait_until);

#endif
