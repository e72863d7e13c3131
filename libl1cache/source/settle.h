/* Tells Redis what the origin made of a batch of pending writes. */
#ifndef L1_SOURCE_SETTLE_H
#define L1_SOURCE_SETTLE_H

#include "source/origin_batch.h"

/* `stamp` is the one that the batch was taken with. */
l1_status settle(const l1_batch *batch, uint64_t stamp);

#endif
