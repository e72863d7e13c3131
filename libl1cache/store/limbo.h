/* Entries that have left the index, kept until no reader can be using them. */
#ifndef L1_STORE_LIMBO_H
#define L1_STORE_LIMBO_H

#include "store/queue.h"
#include "store/readers.h"

/* Retired entries share one fence, which interrupts every running thread, up to this many. */
#define LIMBO_BATCH 1024

struct limbo {
    struct queue retired; /* not yet examined */
    struct queue held;    /* in use when last examined */
    uint64_t random;
};

void limbo_retire(struct limbo *limbo, const struct heap *heap, heap_ref ref);

/* Frees what is no longer in use. The work is bounded by what was retired, not by what is held. */
void limbo_reclaim(struct limbo *limbo, struct heap *heap, const struct readers *readers);

#endif
