/* What a key and its companion, as one fill read them, mean for a source. */
#ifndef L1_SOURCE_STANDING_H
#define L1_SOURCE_STANDING_H

#include "source/source.h"

/* A stale window that never ends is this long in Redis, so that the TTL still marks its start. */
#define ENDLESS_WINDOW_MS (UINT64_C(100) * 365 * 24 * 60 * 60 * 1000)

/* A write that takes longer deletes its key. What it may outdate is fresh no longer than this. */
#define INTENT_LIFE (60 * SECOND)

#define ABSENCE_RECORD "l1v1 absent"

struct record {
    char text[COMPANION_MAX_LEN + 1];
};

/* A value is stale for the last `window_ms` of its TTL, if it has this digest. */
struct freshness {
    uint64_t digest, window_ms;
};

/* Empty if there is no window. */
struct record record_of_value(struct freshness freshness);

/* The lease is held while the companion has more than `rest_ms` to live. */
struct record record_of_lease(uint64_t token, uint64_t rest_ms, struct freshness freshness);

/* The start of the record of a write that is under way. Its script adds the old value's fields. */
struct record record_of_intent(uint64_t token);

/* With jitter, from a `ttl_ms` that may be 0 for the source's. 0 if it is not to be remembered. */
uint64_t ttl_for(const l1_source *source, uint64_t ttl_ms, bool absent);

/* As the scripts take it, for which 0 is no TTL. */
static inline uint64_t ms_of_ttl(uint64_t ttl)
{
    return ttl == NEVER ? 0 : max_u64(ttl / MILLISECOND, 1);
}

/* How Redis keeps a result: its TTL as from ms_of_ttl, and its companion, if any. */
struct terms {
    uint64_t ms;
    struct record record;
};

struct terms terms_of_value(const l1_source *source, l1_bytes value, uint64_t ttl);

struct standing {
    l1_status answer; /* L1_OK, L1_NOT_FOUND (in the origin) or L1_NOT_CACHED */
    struct freshness freshness;
    uint64_t expiry, fresh_until, leased_until;
    bool is_being_written;
    long long claimable_ttl_ms; /* a companion with more to live is leased, or is a newer one */
};

/* Of a complete fill that did not fail. */
struct standing standing_of(const struct fill *fill);

/* The end of a window of this length after the freshness, as far as Redis keeps the value. */
uint64_t standing_stale_until(const struct standing *standing, uint64_t length);

/* Reads the key and its companion, into L1 too if they hold an answer. As fill_start. */
struct fill *standing_fetch(l1_source *source, l1_bytes key, uint64_t now, struct batch *batch);

/* X-Fetch (Vattani et al., VLDB 2015): whether this read should refresh a value that is still
 * fresh. */
bool standing_draw_early(l1_source *source, uint64_t time_left);

#endif
