/*
 * A read from Redis. While it is listed in the cache, others may join it, and its result enters L1.
 * Cancelling takes it off the list; it still answers the callers that it has.
 */
#ifndef L1_CACHE_FILL_H
#define L1_CACHE_FILL_H

#include "base/keyed.h"
#include "cache/cache.h"
#include "cache/companion.h"
#include "cache/keeping.h"
#include "redis/batch.h"

enum fill_kind {
    FILL_SHARED,  /* join one in flight if that is safe */
    FILL_OWN,     /* send a new one */
    FILL_UNCACHED /* leave L1 alone */
};

/* From the flags of a read or a command. */
static inline enum fill_kind fill_kind_for(uint32_t flags)
{
    return (flags & L1_READ_BYPASS) != 0 ? FILL_UNCACHED : FILL_SHARED;
}

struct fill;

/* Without `keep` it is a plain read. With it, the key's companion is read too. */
struct fill_plan {
    enum fill_kind kind;
    /* Says whether L1 gets the result, and may amend the item. The cache's lock is held. */
    bool (*keep)(const struct fill *fill, struct store_item *item, struct entry_note *note);
    /* For `keep`, whose owner may be gone by then. */
    uint64_t early, stale;
    bool endless;
    bool unawaited; /* it counts in the cache's `unawaited` */
};

#define FILL_MAX_COMMANDS 6

struct fill {
    struct request request; /* `expected` is the node, and is under the cache's lock */
    l1_cache *cache;
    struct fill_plan plan;
    l1_bytes key;
    uint64_t hash;
    uint64_t sent_at; /* never later than it really was */
    uint8_t steps[FILL_MAX_COMMANDS];

    /* Under the cache's lock. */
    UT_hash_handle hh;
    bool listed;

    /* The connection's reader's, until the fill is complete. */
    bool strayed;    /* its commands may have gone to different nodes */
    bool has_read;   /* a GET has been answered */
    bool untracked;  /* no change to the key will be announced, or its TTL is unknown */
    bool has_marker; /* the key exists, but only as a placeholder for a load */
    uint64_t expiry; /* in Redis, at the earliest */
    char *value;
    size_t value_len;
    long long ttl_ms, companion_ttl_ms; /* as PTTL gave them */
    char companion[COMPANION_MAX_LEN + 1];
};

/* Returns a reference, or NULL with the error set. A new fill goes out with the batch. */
struct fill *fill_start(l1_cache *cache, l1_bytes key, const struct fill_plan *plan, uint64_t now,
                        uint64_t deadline, struct batch *batch);

/* Whether the TTL of a complete fill's value may have run out before it was joined at `now`. */
bool fill_was_too_old(const struct fill *fill, uint64_t now);

/* Turns the reference to a fill that found its key into a value. */
l1_status fill_lend(struct fill *fill, l1_value *value);

/* ---- With the cache's lock held ---- */

struct fill *fill_find(l1_cache *cache, l1_bytes key, uint64_t hash);
void fill_cancel(struct fill *fill);

#endif
