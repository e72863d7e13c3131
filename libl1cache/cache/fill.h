/*
 * A read from Redis. While it is listed in the cache, others may join it, and its result enters L1.
 * Cancelling takes it off the list; it still answers the callers that it has.
 */
#ifndef L1_CACHE_FILL_H
#define L1_CACHE_FILL_H

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "cache/cache.h"

struct fill {
    struct request request;
    l1_cache *cache;
    struct node *node;
    l1_bytes key;
    uint64_t hash;
    uint64_t sent_at; /* never later than it really was */

    /* Under the cache's lock. */
    UT_hash_handle hh;
    bool listed;

    /* The connection's reader's, until the fill is complete. */
    unsigned get_command;
    bool has_read;   /* GET has been answered */
    bool refused;    /* the value came untracked, or without its TTL */
    uint64_t expiry; /* in Redis, at the earliest */
    char *value;
    size_t value_len;
};

enum fill_kind {
    FILL_SHARED,  /* join one in flight if that is safe */
    FILL_OWN,     /* send a new one */
    FILL_UNCACHED /* send a plain read, and leave L1 alone */
};

/* Returns a reference, or NULL with the error set. If *is_new, the caller must submit it. */
struct fill *fill_start(l1_cache *cache, l1_bytes key, enum fill_kind kind, uint64_t now,
                        uint64_t deadline, bool *is_new);

/* Whether a complete fill that was joined at `now` has a value whose TTL may have run out by then.
 */
bool fill_was_too_old(const struct fill *fill, uint64_t now);

/* Turns the reference to a fill that found its key into a value. */
l1_status fill_lend(struct fill *fill, l1_value *value);

/* ---- With the cache's lock held ---- */

struct fill *fill_find(l1_cache *cache, l1_bytes key, uint64_t hash);
void fill_cancel(struct fill *fill);

#endif
