/*
 * Sources: reading through L1 and Redis to the origin (a database, a service) behind some keys,
 * without letting a stampede, unknown keys or an outage reach it. <l1cache.h> includes this file,
 * and its rules hold here. writes.h has the calls that write, and docs/patterns.md says which
 * defence to use when.
 *
 * Callbacks run with no lock held, never on the I/O thread, and may make any call but a close.
 *
 * After fork, the child's first call that is not a hit starts threads of its own. Loads, tickets,
 * rebuilds, retries and second deletes that were under way stay the parent's; ending such a ticket
 * or rebuild in the child does nothing, and gives L1_NOT_STORED.
 */
#include <l1cache.h>

#ifndef L1CACHE_SOURCE_H
#define L1CACHE_SOURCE_H

#ifdef __cplusplus
extern "C" {
#endif

/* Some keys of a cache, and the origin behind them. */
typedef struct l1_source l1_source;

/* ---- Loading ---- */

/* One key's load. It belongs to the library, and is for one thread at a time. */
typedef struct l1_load l1_load;

/*
 * Reads one key from the origin. Calls l1_load_set_value and returns L1_OK, or returns
 * L1_NOT_FOUND, or any failure, which readers get as L1_ERR_ORIGIN. It runs on the reader's thread,
 * or for a refresh on a refresh thread if there are any. It may read other keys, but reading its
 * own gives L1_ERR_INVALID. Every kind of loader gets its key with a NUL that `len` does not count.
 */
typedef l1_status (*l1_load_fn)(void *context, l1_bytes key, l1_load *load);

/*
 * An l1_load_fn for `count` distinct keys. It returns L1_OK, and then a key that got neither a
 * value nor l1_load_fail does not exist; or it returns a failure, for them all.
 */
typedef l1_status (*l1_load_many_fn)(void *context, const l1_bytes *keys, l1_load *const *loads,
                                     size_t count);

/* Copies the value. Errors, which also fail the load: L1_ERR_NO_MEMORY, _TOO_LARGE, _INVALID. */
L1_API l1_status l1_load_set_value(l1_load *load, l1_bytes value);

/* Replaces ttl_ms, or negative_ttl_ms, for this result. Jitter still applies. 0 is the default. */
L1_API void l1_load_set_ttl(l1_load *load, uint64_t ttl_ms);

/* The result goes to the reader that loaded it, and nowhere else. */
L1_API void l1_load_do_not_store(l1_load *load);

/* Fails the load, with a reason for l1_last_error, which is copied. Returns L1_ERR_ORIGIN. */
L1_API l1_status l1_load_fail(l1_load *load, const char *reason);

/* Until the reader's timeout, for the origin's own timeout. 0 if it has passed, or L1_FOREVER. */
L1_API uint64_t l1_load_time_left_ms(const l1_load *load);

/* ---- Storing ---- */

/* Writes for the origin, which the l1_batch_ calls in writes.h read. */
typedef struct l1_batch l1_batch;

/*
 * Applies every write that it does not reject and returns L1_OK, or returns any failure. For
 * write-through it gets one write, on the writer's thread. For write-behind it runs on the source's
 * flush thread, and after a failure the writes come again, with backoff and in smaller batches.
 */
typedef l1_status (*l1_store_fn)(void *context, l1_batch *batch);

/* ---- Opening and closing ---- */

/* Flags for l1_source_options. */
enum {
    /*
     * Writes wait in Redis, and reach the origin in batches; otherwise they are write-through.
     * EVERY PROCESS THAT OPENS THE SOURCE MUST SET IT, or it may load a row that is out of date.
     */
    L1_WRITE_BEHIND = 1 << 16,
    /*
     * Only this library reads these keys, so a load may park a marker in an absent one. Then even
     * another program's bare DEL of the key keeps that load from being stored (G6). To
     * L1_SET_NX and L1_SET_XX, a key with a marker exists.
     */
    L1_EXCLUSIVE_KEYS = 1 << 17,
    L1_NO_JITTER = 1 << 18,        /* otherwise each TTL is shortened at random, by up to 15% */
    L1_NO_EARLY_REFRESH = 1 << 19, /* otherwise a key in use is reloaded just before it expires */
    /* A put deletes the key from the cache, for origins that alter what they are given. */
    L1_DELETE_ON_PUT = 1 << 20,
    /*
     * Write-behind: while Redis is down, reads take the origin's row, marked stale, since a newer
     * write may be pending. Otherwise they fail.
     */
    L1_STALE_WHEN_DOWN = 1 << 21,
    /* Write-behind: skips the check of the eviction policy, for servers that hide it. */
    L1_ASSUME_NO_EVICTION = 1 << 22,
    /* Loads and puts may attach tags, for two more round trips. Set it in every process. */
    L1_USE_TAGS = 1 << 23
};

/* For l1_source_open. The strings are borrowed for that call alone. */
typedef struct l1_source_options {
    size_t size;
    const char *name;          /* required, and the same in every process that shares the origin */
    uint32_t flags;            /* L1_WRITE_BEHIND, and the other flags for l1_source_options */
    l1_load_fn load;           /* either loader serves for the other; tickets need neither */
    l1_load_many_fn load_many; /* for l1_source_mget */
    l1_store_fn store;         /* for puts; required with L1_WRITE_BEHIND */
    void *context;             /* for every callback */

    uint64_t ttl_ms;            /* how long a value is fresh; required; may be L1_FOREVER */
    uint64_t stale_ms;          /* after that, served at once, marked stale, while one load runs */
    uint64_t stale_if_error_ms; /* after freshness, served marked stale if the origin fails */
    uint64_t slow_ms;           /* ...or if a wait for it takes this long; default 1000 */
    uint64_t negative_ttl_ms;   /* how long L1_NOT_FOUND is remembered; default 30 s; or L1_OFF */
    double early_refresh_beta;  /* higher refreshes earlier; default 1 */
    uint64_t timeout_ms;        /* for a whole read, apart from its own loader; default 10 s */
    uint64_t lease_ms;          /* to replace a killed loader or flusher; default 3000, least 10 */

    /*
     * Over all processes; default no limit. Each key of a batch counts. A load that is over this
     * limit or the next two waits until its timeout.
     */
    uint32_t max_loads_per_second;
    uint32_t offline_loads_per_second; /* for this process while Redis is down; default the same */
    uint32_t max_concurrent_loads;     /* loader calls and tickets in this process; default 64 */
    uint32_t breaker_failures;         /* so many in a row stop all loads; default 10 */
    uint64_t breaker_ms;               /* for this long, until one is tried; default 1000; L1_OFF */

    uint32_t refresh_threads; /* with any, no reader runs a refresh; default none, at most 1024 */
    uint32_t max_queued_refreshes;       /* default 1024; further ones are left for later */
    void (*thread_start)(void *context); /* first on each refresh, flush and gather thread */
    void (*thread_stop)(void *context);  /* and last */

    /*
     * Turns the Bloom filter on, sized for this many keys. It denies nothing until it has been
     * built; from then on EVERY KEY THAT ENTERS THE ORIGIN MUST BE ADDED, or it is not found.
     */
    uint64_t filter_keys;
    double filter_error_rate; /* the share of unknown keys that pass; default 0.01 */

    /* Starts the names of the source's own keys in Redis; default "l1cache:NAME:". */
    const char *key_prefix;

    /*
     * For an origin that is read through replicas which lag by less than this. Each invalidation
     * and write-through write deletes its keys again after so long, in the background, and a
     * write-behind write answers reads for so long after its flush. Default off; at most a day.
     */
    uint64_t double_delete_ms;
    uint64_t close_timeout_ms; /* for flushing and second deletes; default 5000; L1_OFF: no wait */

    /*
     * Write-behind, like the rest. A flush starts when so many keys wait, or the oldest has waited
     * for flush_interval_ms. Default 256, at most 10,000. A batch also ends at 4 MiB.
     */
    uint32_t flush_batch_size;
    uint64_t flush_interval_ms;  /* default 1000; may be L1_FOREVER */
    uint64_t max_pending_writes; /* keys, over all processes; default 100,000 */
    uint32_t max_store_attempts; /* up to 2 s apart, before a write is set aside; default 30 */
    uint32_t min_replicas;       /* that must have a write before its call returns; default none */
    /* For l1_source_increment_later: how often sums are sent. Default off; may be L1_FOREVER. */
    uint64_t gather_ms;
    uint64_t gather_threads; /* that send them, one sum each at a time; default 8, at most 1024 */
} l1_source_options;

#define L1_SOURCE_OPTIONS_INIT L1_SIZED_(l1_source_options)

/*
 * Starts the source's threads. On failure *source is NULL. Only L1_WRITE_BEHIND waits for Redis,
 * for up to the cache's timeout_ms, to see that its policy cannot evict pending writes. If Redis is
 * down, the first write sees to that. The check is repeated every few seconds, and writes are
 * refused while it fails.
 *
 * Errors: L1_ERR_NO_MEMORY, and L1_ERR_INVALID, also for a filter outside the cache's prefixes.
 * With L1_WRITE_BEHIND, L1_ERR_SERVER (the policy) and L1_ERR_AUTH (INFO is forbidden).
 */
L1_API l1_status l1_source_open(l1_cache *cache, const l1_source_options *options,
                                l1_source **source);

/*
 * Flushes for up to close_timeout_ms. Pending writes that are left stay in Redis, for any process
 * that has the source open; gathered increments that are left are logged and lost. Waits for the
 * second deletes that fall due in that time, and carries out the others early. Drops queued
 * refreshes, waits for running callbacks, and tries once more to land what l1_source_invalidate
 * could not. End all tickets and rebuilds first, and let no call overlap it. Values stay valid.
 * NULL is ignored.
 */
L1_API void l1_source_close(l1_source *source);

/* ---- Reading ---- */

/*
 * Reads a key from L1, or else from Redis, or else from the origin, which is asked once for the
 * whole fleet (G6). While Redis is down it asks the origin, under this process's limits, and keeps
 * the answer for max_staleness_ms at most. Blocks for up to timeout_ms, plus the time in its own
 * loader. Always fills in *value; value->stale marks one that is past its freshness.
 *
 * With L1_WRITE_BEHIND a pending write takes the origin's place, and while Redis is down the result
 * is L1_ERR_UNAVAILABLE or L1_ERR_TIMEOUT, unless there is L1_STALE_WHEN_DOWN. For any source, the
 * cache's stale_if_down_ms comes first: what L1 last had is served, marked stale, with no load.
 *
 * Returns L1_OK, L1_NOT_FOUND (not in the origin), or L1_ERR_ORIGIN, L1_ERR_LIMITED (a limit or the
 * breaker refused the load), L1_ERR_TIMEOUT, L1_ERR_AUTH, L1_ERR_SERVER (WRONGTYPE),
 * L1_ERR_TOO_LARGE, L1_ERR_NO_MEMORY or L1_ERR_INVALID.
 */
L1_API l1_status l1_source_get(l1_source *source, l1_bytes key, l1_value *value);

/* l1_source_get for many keys, with one call of load_many for its loads. Returns as l1_mget. */
L1_API l1_status l1_source_mget(l1_source *source, const l1_bytes *keys, size_t count,
                                l1_value *values);

/*
 * Flags for l1_read_options on a source: what to do instead of waiting for someone else's load or
 * for a limit. L1_BUSY_STALE comes first, and may be combined with either of the others.
 */
enum {
    L1_BUSY_STALE = 1 << 9,    /* take the old value, if Redis still has one */
    L1_BUSY_DEFAULT = 1 << 10, /* take a copy of default_value, marked stale */
    L1_BUSY_FAIL = 1 << 11     /* fail with L1_ERR_LIMITED */
};

/* l1_source_get with choices. `how` may be NULL; its timeout replaces the source's. */
L1_API l1_status l1_source_get_with(l1_source *source, l1_bytes key, const l1_read_options *how,
                                    l1_value *value);

/* l1_source_mget with choices for this call, as for l1_source_get_with. */
L1_API l1_status l1_source_mget_with(l1_source *source, const l1_bytes *keys, size_t count,
                                     const l1_read_options *how, l1_value *values);

/* ---- Cache-aside ---- */

/*
 * Like l1_source_get_with, but where that would call a loader, this returns L1_NOT_CACHED and a
 * ticket. A ticket may also come with L1_OK, when the value is due for a refresh. Otherwise *ticket
 * is NULL. Other readers of the key wait for the ticket, so end it, on any thread, with one of the
 * next two calls. After the timeout they stop waiting for it. With L1_STALE_WHEN_DOWN, value->stale
 * tells the holder that a pending write may be newer than the origin's row.
 */
L1_API l1_status l1_source_get_or_ticket(l1_source *source, l1_bytes key,
                                         const l1_read_options *how, l1_value *value,
                                         l1_load **ticket);

/*
 * Ends a ticket with what a loader would return, after the same l1_load_ calls. Blocks for up to
 * the cache's timeout_ms. Returns L1_OK if Redis stored the result, L1_NOT_STORED if it was
 * overtaken, not meant to be stored or Redis is down, and L1_ERR_ORIGIN for a failed load.
 */
L1_API l1_status l1_ticket_finish(l1_load *ticket, l1_status outcome);

/* Ends a ticket without a result, so that another reader may load. NULL is ignored. */
L1_API void l1_ticket_abandon(l1_load *ticket);

/*
 * Call it after committing a change to the origin. Removes the keys and their remembered absences
 * from Redis and every L1, keeps loads that are under way from being stored (G6), and adds the keys
 * to the filter. Pending writes stay. Blocks for up to the cache's timeout_ms.
 *
 * On an error from Redis the keys are retried in the background until they land or the source is
 * closed, and until then this source reads them from the origin. With L1_ERR_LIMITED (a million
 * keys await a retry or their second delete), L1_ERR_NO_MEMORY or a bad argument, they may not be.
 */
L1_API l1_status l1_source_invalidate(l1_source *source, const l1_bytes *keys, size_t count);

/* ---- The Bloom filter ---- */

/*
 * False only if the key was never added. A source without a filter, and a part of the filter that
 * is missing or cannot be read, say true. Reads ask this by themselves. It blocks only when it has
 * to fetch a part.
 */
L1_API bool l1_source_may_exist(l1_source *source, l1_bytes key);

/*
 * Adds keys. Call it before writing new rows to the origin, and l1_source_invalidate after. It
 * blocks, fails and is retried like that call. L1_ERR_INVALID if the source has no filter.
 */
L1_API l1_status l1_source_filter_add(l1_source *source, const l1_bytes *keys, size_t count);

/*
 * Builds the filter, or rebuilds it without deleted keys or in another size, while it is in use.
 * Begin; only then start reading the origin's keys, and add each; then commit, within a day. A
 * rebuild is for one thread at a time. Begin and commit block, for up to the source's timeout_ms.
 */
typedef struct l1_rebuild l1_rebuild;

/* On failure *rebuild is NULL. L1_ERR_INVALID if the source has no filter. */
L1_API l1_status l1_rebuild_begin(l1_source *source, l1_rebuild **rebuild);

/* Adds a key, in memory, and never blocks. */
L1_API l1_status l1_rebuild_add(l1_rebuild *rebuild, l1_bytes key);

/*
 * Frees the rebuild. After a commit the filter has the keys that the rebuild was given and
 * those added since it began, which is why a writer adds its key again once its row is committed.
 * L1_NOT_STORED if a later rebuild or an eviction took some parts, which then stay as they were.
 */
L1_API l1_status l1_rebuild_commit(l1_rebuild *rebuild);

/* Frees the rebuild, and leaves the filter as it was. NULL is ignored. */
L1_API void l1_rebuild_abandon(l1_rebuild *rebuild);

/* ---- Statistics ---- */

/* A source's counters and gauges. Each counts keys. A hit counts in its thread's own memory. */
typedef struct l1_source_stats {
    size_t size;
    uint64_t loads;            /* asked of the origin, tickets included */
    uint64_t load_failures;    /* of those, failed */
    uint64_t refreshes;        /* of those, begun while an old value could be served */
    uint64_t offline_loads;    /* of those, without a lease, because Redis could not give one */
    uint64_t fenced;           /* of those, overtaken and so not stored */
    uint64_t waits;            /* times that a reader waited for someone else's load */
    uint64_t stale_serves;     /* answers that were marked stale */
    uint64_t refusals;         /* by a limit or the breaker */
    uint64_t filtered;         /* reads that the filter turned away */
    uint64_t queued_refreshes; /* waiting for a thread now */
    uint64_t pending_invalidations; /* waiting for Redis now */

    uint64_t writes;                 /* puts, deletes and increments that returned L1_OK */
    uint64_t cache_write_failures;   /* writes after which Redis could not be brought up to date */
    uint64_t stores;                 /* writes given to the store callback */
    uint64_t store_failures;         /* of those, failed or rejected */
    uint64_t store_batches;          /* calls of it, not keys */
    uint64_t set_aside;              /* by this process */
    uint64_t pending_second_deletes; /* now */
    uint64_t backlog;                /* pending writes of the fleet, asked of Redis once a second */
    uint64_t backlog_set_aside;      /* of those */
    uint64_t backlog_age_ms;         /* how long the oldest of the others has waited */

    uint64_t l1_hits;          /* answered from L1, absences and pending writes included */
    uint64_t redis_hits;       /* likewise from Redis */
    uint64_t breaker_open;     /* 1 from when it trips until a load succeeds */
    l1_histogram load_latency; /* of loader calls and tickets, not keys */

    uint64_t gathered_sums; /* counters with increments that wait in this process now */
    uint64_t lost_sums;     /* of l1_source_increment_later: refused for good, or in doubt */
    uint64_t filter_gaps;   /* checks for which Redis lacked a part of the filter: rebuild it */
} l1_source_stats;

#define L1_SOURCE_STATS_INIT L1_SIZED_(l1_source_stats)

/* l1_get_stats for a source. */
L1_API void l1_source_get_stats(l1_source *source, l1_source_stats *stats);

#ifdef __cplusplus
}
#endif

#include <l1cache/writes.h>

#endif
