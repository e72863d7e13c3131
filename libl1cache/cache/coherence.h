/* Applies what is known about changes in Redis to the store and to the fills in flight. */
#ifndef L1_CACHE_COHERENCE_H
#define L1_CACHE_COHERENCE_H

#include "cache/cache.h"

struct node_listener coherence_listener(l1_cache *cache);

/* After this cache wrote the key: no later read may see what it had before (G3). */
void coherence_forget(l1_cache *cache, l1_bytes key);

#endif
