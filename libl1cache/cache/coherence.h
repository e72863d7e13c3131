/* Applies what is known about changes in Redis to the store and to the fills in flight. */
#ifndef L1_CACHE_COHERENCE_H
#define L1_CACHE_COHERENCE_H

#include "cache/cache.h"

struct node_listener coherence_listener(l1_cache *cache);

/* After this cache wrote the key: no later read may see what it had before (G3). */
void coherence_forget(l1_cache *cache, l1_bytes key);

/* Opens when the key or its companion may have changed. */
struct watch {
    struct watch *prev, *next;
    uint64_t hash;
    struct holding *holding;
    uint64_t confirmations; /* the holding's */
    unsigned fork_depth;
    struct latch changed;
};

void watch_begin(l1_cache *cache, struct watch *watch, l1_bytes key);
void watch_end(l1_cache *cache, struct watch *watch);

/*
 * Keeps an item that did not come from Redis, unless the watch has opened. Nothing will announce a
 * change to it, so it goes as soon as Redis is heard from, and after max_staleness at the latest.
 */
void coherence_keep_private(l1_cache *cache, struct watch *watch, struct store_item item);

#endif
