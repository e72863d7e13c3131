/* Fills that no caller asked to see: prefetches, refills, and the reading back of own writes. */
#ifndef L1_CACHE_PREFETCH_H
#define L1_CACHE_PREFETCH_H

#include "cache/fill.h"

/* With the cache's lock held, after a key in use has left L1: whether to call prefetch_refill. */
bool prefetch_books_refill(l1_cache *cache);
void prefetch_refill(l1_cache *cache, l1_bytes key);

/*
 * For L1_KEEP_OWN_WRITES, after a write: waits until the keys are in L1 again, as far as that works
 * by the deadline. Without the flag it does nothing.
 */
void prefetch_read_back(l1_cache *cache, const l1_bytes *keys, size_t count, uint64_t deadline);

#endif
