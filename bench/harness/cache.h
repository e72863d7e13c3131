/* What several scenarios do with a cache. Any failure is fatal. */
#ifndef BENCH_CACHE_H
#define BENCH_CACHE_H

#include "harness/keyset.h"

/* Ends the run, with the library's reason, unless the status is L1_OK. */
void cache_require(l1_status status, const char *call);

l1_cache *cache_open(const l1_options *options);

l1_stats cache_stats(l1_cache *cache);

/* Whether L1 can answer for the key. Inline, since timed loops spin on it. */
static inline bool cache_holds(l1_cache *cache, l1_bytes key)
{
    l1_value value;
    l1_status status = l1_peek(cache, key, &value);
    l1_release(&value);
    return status != L1_NOT_CACHED;
}

/* A max_memory that holds all the keys with room to spare. */
size_t cache_budget_for(const struct keyset *keys);

/* Reads `count` keys, from number `first` on, with one l1_mget for each CACHE_BATCH of them. */
void cache_read_keys(l1_cache *cache, const struct keyset *keys, size_t first, size_t count);

/* Stores version 0 of the first `count` keys, with l1_mset. */
void cache_store_keys(l1_cache *cache, const struct keyset *keys, size_t count);

/* Reads every key once, showing progress. For the main thread. */
void cache_warm(l1_cache *cache, const struct keyset *keys);

/* Warms the cache, which must then hold every key, and returns it. */
l1_cache *cache_fill(l1_cache *cache, const struct keyset *keys);

/* Opens a cache that holds every key of the loaded keyset. */
l1_cache *cache_open_full(const struct keyset *keys);

l1_source *cache_open_source(l1_cache *cache, const l1_source_options *options);

/* Like cache_warm, with l1_source_mget. */
void cache_warm_source(l1_source *source, const struct keyset *keys);

enum {
    CACHE_BATCH = 250
};

#endif
