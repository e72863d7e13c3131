/* Deletes many keys and their companions with one command, for half the work of a change each. */
#ifndef L1_CACHE_PURGE_H
#define L1_CACHE_PURGE_H

#include "cache/cache.h"
#include "redis/batch.h"

#define PURGE_MAX_KEYS 512

/* The status of one that Redis refused. It deleted nothing, and may be to blame on a single key. */
#define PURGE_REFUSED L1_NOT_STORED

/*
 * Adds a request to the batch, which takes the keys out of L1 as a change does, and returns a
 * reference. NULL, and no error, if each key needs a change of its own.
 */
struct request *purge_start(l1_cache *cache, const l1_bytes *keys, size_t count, uint64_t deadline,
                            struct batch *batch);

#endif
