/* The rules that every fetch follows, of a string or of a command's reply, on its way into L1. */
#ifndef L1_CACHE_KEEPING_H
#define L1_CACHE_KEEPING_H

#include "cache/cache.h"

#define PTTL_NO_EXPIRY (-1)
#define PTTL_NO_KEY (-2)

/* When a key ends at the earliest, from what PTTL said to a request that was sent at `sent_at`. */
uint64_t keeping_expiry(uint64_t sent_at, long long ttl_ms);

/* Logs, though not often, that a refusal keeps reads out of L1. */
void keeping_warn(l1_cache *cache, const struct reply_part *reply, const char *command);

/* Turns a reference to a request into a value, of bytes that the request owns. */
l1_status keeping_lend(struct request *request, l1_bytes bytes, l1_value *value);

/* ---- With the cache's lock held ---- */

/*
 * An older one could break G2. G4 needs no test: a fetch that was sent before a sync's PING is
 * complete before the sync returns.
 */
bool keeping_may_join(l1_cache *cache, uint64_t sent_at, uint64_t now);

/* For the statistics, when any fetch is complete. */
void keeping_count(l1_cache *cache, const struct request *request, uint64_t sent_at);

/* Shortens an expiry in Redis to what L1 allows. `lacks_key`: a key that was read is absent. */
uint64_t keeping_limit(l1_cache *cache, uint64_t sent_at, uint64_t expiry, bool lacks_key);

/*
 * The generation for an entry that is kept until `limit` at most, or 0 if it cannot be, as when
 * the request's `expected` node no longer owns its slot.
 */
unsigned keeping_generation(l1_cache *cache, const struct request *request, bool lacks_key,
                            uint64_t limit);

#endif
