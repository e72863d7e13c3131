/* The source handle, which every file of this layer shares. */
#ifndef L1_SOURCE_SOURCE_H
#define L1_SOURCE_SOURCE_H

#include "base/clock.h"
#include "cache/arguments.h"
#include "cache/fill.h"
#include "source/backlog.h"
#include "source/filter.h"
#include "source/flusher.h"
#include "source/gather.h"
#include "source/guard.h"
#include "source/replicas.h"
#include "source/second_delete.h"
#include "source/stats.h"
#include "source/tags.h"

#define SOURCE_FLAGS                                                                               \
    (L1_WRITE_BEHIND | L1_EXCLUSIVE_KEYS | L1_NO_JITTER | L1_NO_EARLY_REFRESH | L1_DELETE_ON_PUT | \
     L1_STALE_WHEN_DOWN | L1_ASSUME_NO_EVICTION | L1_USE_TAGS)

enum source_count {
    COUNT_L1_HITS, /* of threads without a counter of their own */
    COUNT_REDIS_HITS,
    COUNT_LOADS,
    COUNT_LOAD_FAILURES,
    COUNT_REFRESHES,
    COUNT_OFFLINE_LOADS,
    COUNT_FENCED,
    COUNT_WAITS,
    COUNT_STALE_SERVES,
    COUNT_REFUSALS,
    COUNT_FILTERED,
    COUNT_FILTER_GAPS,
    COUNT_WRITES,
    COUNT_CACHE_WRITE_FAILURES,
    COUNT_STORES,
    COUNT_STORE_FAILURES,
    COUNT_STORE_BATCHES,
    COUNT_SET_ASIDE,
    COUNT_LOST_SUMS,
    COUNT_KINDS
};

#define COUNT_STRIPES 16

struct count_stripe {
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t counts[COUNT_KINDS];
};

struct pending_key;
struct worker;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps hits off busy lines. */
struct l1_source {
    l1_cache *cache;
    struct pages hit_counters;
    l1_source_options options; /* with the defaults filled in, and without the strings */
    char *name;                /* escaped, for messages */
    char *key_prefix, *rate_key;
    uint64_t ttl, stale, stale_if_error, slow, negative_ttl, timeout, lease, origin_lag;
    uint64_t gather_interval;
    struct filter filter;
    struct heirloom heirloom;
    unsigned depth; /* the fork_depth of the process whose work it holds */

    /* Relaxed: each is a hint that any recent value serves. */
    _Atomic uint64_t load_time; /* a moving mean */
    _Atomic uint64_t ignores_silence_until;

    struct latch closing, others_ended;
    uint64_t close_by; /* set before the threads are told to stop */
    struct worker *workers;
    size_t worker_count, workers_started;

    /* Guards what follows, and the marked fields of loads. Taken before the cache's lock. */
    _Alignas(CACHE_LINE) pthread_mutex_t lock;
    l1_load *loads; /* by key */
    l1_load *next_renewal;
    l1_load *refreshes;
    _Atomic size_t refresh_count; /* for statistics too, like the other atomics here */
    pthread_cond_t refresh_queued;
    struct guard guard;
    struct request *unanswered;  /* one that its caller gave up on */
    struct pending_key *pending; /* by key: invalidations that have not landed */
    struct pending_key *next_retry;
    size_t pending_bytes;
    _Atomic size_t pending_count;
    uint64_t next_warning_at;
    struct second_deletes second_deletes;
    struct flusher flusher;
    struct gather gather;
    struct replicas replicas;
    struct tags tags;

    struct backlog backlog;
    struct listing listing;

    struct count_stripe stripes[COUNT_STRIPES];
};

static inline void source_count(l1_source *source, enum source_count kind, uint64_t amount)
{
    size_t stripe = reader_offset / sizeof(struct reader) % COUNT_STRIPES;
    /* Relaxed: it is only a statistic. */
    atomic_fetch_add_explicit(&source->stripes[stripe].counts[kind], amount, memory_order_relaxed);
}

/* For hits on the store's quick path, which only a thread with a reader_offset can have. */
ALWAYS_INLINE void source_count_quick_hits(l1_source *source, uint64_t hits)
{
    _Atomic uint64_t *counter = hit_counter(&source->hit_counters, reader_offset);
    counter_set(counter, counter_get(counter) + hits);
}

static inline void source_count_hits(l1_source *source, uint64_t hits)
{
    if (LIKELY(reader_offset != 0))
        source_count_quick_hits(source, hits);
    else
        source_count(source, COUNT_L1_HITS, hits);
}

static inline bool source_has(const l1_source *source, uint32_t flag)
{
    return (source->options.flags & flag) != 0;
}

static inline bool source_has_loader(const l1_source *source)
{
    return source->options.load != NULL || source->options.load_many != NULL;
}

/* Comes first in every call that is not a hit, with no lock held. */
static inline l1_status source_use(l1_source *source)
{
    if (source == NULL)
        return refuse_null("source");
    l1_status status = check_cache(source->cache);
    return status == L1_OK ? heirloom_use(&source->heirloom) : status;
}

/* A `timeout_ms` of 0 is the source's. */
static inline uint64_t source_deadline(const l1_source *source, uint64_t timeout_ms)
{
    return time_after(clock_now(), duration_option(timeout_ms, MILLISECOND, source->timeout));
}

/* When work in the background has to stop. NEVER until the source closes. */
static inline uint64_t source_last_moment(l1_source *source)
{
    return latch_is_open(&source->closing)
               ? time_after(source->close_by, source->cache->settings.timeout)
               : NEVER;
}

/* Whether Redis gave no answer, as opposed to a refusal. */
static inline bool status_is_outage(l1_status status)
{
    return status == L1_ERR_UNAVAILABLE || status == L1_ERR_TIMEOUT || status == L1_ERR_LIMITED;
}

/* For a request that is not sent, because its server is known to be down or silent. */
static inline l1_status source_is_down(const l1_source *source)
{
    return error_set(L1_ERR_UNAVAILABLE, "Redis is down or slow for source \"%s\"", source->name);
}

/* Logs what happened and the thread's error, at most once a second. */
void source_warn(l1_source *source, const char *what);

/* Counts and logs that a write has left the cache behind. */
void source_note_cache_failure(l1_source *source);

/* Runs `work` between the application's thread_start and thread_stop. */
void source_host_callbacks(l1_source *source, void (*work)(l1_source *source));

/* The reason that a callback gave for a failure. */
static inline struct phrase reason_phrase(const char *reason)
{
    return printable(l1_str(reason != NULL ? reason : "no reason given"));
}

#endif
