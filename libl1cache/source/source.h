/* The source handle, which every file of this layer shares. */
#ifndef L1_SOURCE_SOURCE_H
#define L1_SOURCE_SOURCE_H

#include "base/clock.h"
#include "cache/fill.h"
#include "source/filter.h"
#include "source/guard.h"
#include "store/readers.h"

enum source_count {
    COUNT_LOADS,
    COUNT_LOAD_FAILURES,
    COUNT_REFRESHES,
    COUNT_OFFLINE_LOADS,
    COUNT_FENCED,
    COUNT_WAITS,
    COUNT_STALE_SERVES,
    COUNT_REFUSALS,
    COUNT_FILTERED,
    COUNT_KINDS
};

#define COUNT_STRIPES 16

struct count_stripe {
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t counts[COUNT_KINDS];
};

struct pending_key;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps hits off busy lines. */
struct l1_source {
    l1_cache *cache;
    l1_source_options options; /* with the defaults filled in, and without the strings */
    char *name;                /* escaped, for messages */
    char *key_prefix, *rate_key;
    uint64_t ttl, stale, stale_if_error, slow, negative_ttl, timeout, lease;
    struct filter filter;

    /* Relaxed: each is a hint that any recent value serves. */
    _Atomic uint64_t load_time; /* a moving mean */
    _Atomic uint64_t ignores_silence_until;

    struct latch closing, refreshes_over;
    pthread_t *threads; /* the housekeeper, then the refresh threads */
    size_t thread_count;

    /* Guards what follows, and the marked fields of loads. Taken before the cache's lock. */
    _Alignas(CACHE_LINE) pthread_mutex_t lock;
    l1_load *loads; /* by key */
    l1_load *refreshes;
    size_t refresh_count;
    pthread_cond_t refresh_queued;
    struct guard guard;
    struct request *unanswered;  /* one that its caller gave up on */
    struct pending_key *pending; /* by key: invalidations that have not landed */
    struct pending_key *next_retry;
    size_t pending_bytes;
    _Atomic size_t pending_count;

    struct count_stripe stripes[COUNT_STRIPES];
};

static inline void source_count(l1_source *source, enum source_count kind, uint64_t amount)
{
    size_t stripe = reader_offset / sizeof(struct reader) % COUNT_STRIPES;
    /* Relaxed: it is only a statistic. */
    atomic_fetch_add_explicit(&source->stripes[stripe].counts[kind], amount, memory_order_relaxed);
}

/* uthash passes keys to memcmp, which takes no NULL. */
static inline const void *key_data(l1_bytes key)
{
    return key.len != 0 ? key.data : "";
}

#endif
