/* The writes of one call of the store callback, and what it made of them. */
#ifndef L1_SOURCE_ORIGIN_BATCH_H
#define L1_SOURCE_ORIGIN_BATCH_H

#include "base/error.h"

struct batch_entry {
    l1_write write;
    bool rejected;
    bool is_postponed; /* it stays pending, since the cache may still disagree with it */
    struct phrase reason;
};

struct l1_batch {
    l1_source *source;
    struct batch_entry *entries;
    size_t count;
    bool failed;
    struct phrase reason;
};

void origin_batch_store(l1_batch *batch);

/* Afterwards: why a write is not in the origin, or NULL if it is. */
const char *origin_batch_fault(const l1_batch *batch, size_t index);

/* Makes that the thread's error. */
l1_status origin_batch_error(const l1_batch *batch, size_t index);

#endif
