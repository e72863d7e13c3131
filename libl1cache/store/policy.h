/*
 * Chooses what to evict: S3-FIFO (Yang et al., SOSP 2023), weighed in bytes, with a small queue
 * whose share adapts. New keys pass through the small queue, and only those that are hit there, or
 * that come back soon after leaving it, reach the main one. So a scan displaces little.
 */
#ifndef L1_STORE_POLICY_H
#define L1_STORE_POLICY_H

#include "store/ghost.h"
#include "store/queue.h"

struct policy {
    struct queue queues[PLACE_MAIN + 1];
    struct ghost ghost;
    size_t capacity;       /* the bytes of entries in a full cache; the store keeps it current */
    struct tally admitted; /* since the store last reset it */
    double small_share;
    bool full; /* something was evicted since the cache was last empty */
};

void policy_init(struct policy *policy);

/* Of all the entries on its queues. */
size_t policy_bytes(const struct policy *policy);

void policy_admit(struct policy *policy, const struct heap *heap, heap_ref ref, uint64_t hash);

/* The entry to evict next, which stays on its queue. There must be one. */
heap_ref policy_victim(struct policy *policy, const struct heap *heap, uint64_t now);

/* Takes an entry off its queue. Unless it is evicted, its key keeps its standing for a refill. */
void policy_remove(struct policy *policy, const struct heap *heap, heap_ref ref, uint64_t hash,
                   bool evicted);

void policy_replace(struct policy *policy, const struct heap *heap, heap_ref ref, heap_ref copy);

#endif
