/*
 * A cacheable command on its way to Redis: what a fill is for a string. Its keys' anchors are taken
 * before it is sent, so any invalidation from then on leaves its stamp behind. Nobody joins it
 * after that, and its reply is not kept.
 */
#ifndef L1_CACHE_INQUIRY_H
#define L1_CACHE_INQUIRY_H

#include "cache/reply.h"
#include "cache/topic.h"

struct inquiry {
    struct request request; /* its status is L1_NOT_FOUND for a null reply */
    l1_cache *cache;
    uint64_t sent_at;
    const char *name;
    l1_bytes *keys;
    size_t key_count;
    struct result_header *result_key; /* NULL if it is not for L1 */
    size_t result_key_len;
    bool is_bare, opts_in, needs_field_ttls, asks_field_ttls;

    /* Under the cache's lock. */
    UT_hash_handle hh;
    bool listed;

    /* The connection's reader's, until it is complete. */
    bool lacks_key;
    uint64_t expiry;
    struct reply_builder reply;
};

/* As fill_start. */
struct inquiry *inquiry_start(l1_cache *cache, const struct topic *topic, enum fill_kind kind,
                              uint64_t now, uint64_t deadline, struct batch *batch);

/* As fill_was_too_old: start another with FILL_OWN. */
static inline bool inquiry_was_too_old(const struct inquiry *inquiry, uint64_t now)
{
    return inquiry->sent_at < now && inquiry->expiry <= now;
}

/* Turns the reference to one whose status is L1_OK into a value. */
l1_status inquiry_lend(struct inquiry *inquiry, l1_value *value);

#endif
