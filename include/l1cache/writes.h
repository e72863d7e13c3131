/*
 * Writing through a source, so that the cache and the origin agree (G7): write-through,
 * write-behind, and invalidation by prefix and by tag. <l1cache.h> includes this file. The options
 * are in l1_source_options, and docs/patterns.md says which pattern to use when.
 */
#include <l1cache.h>

#ifndef L1CACHE_WRITES_H
#define L1CACHE_WRITES_H

#ifdef __cplusplus
extern "C" {
#endif

/* ---- What a store callback is given ---- */

/* One write for the origin. */
typedef struct l1_write {
    l1_bytes key;   /* in write-behind a NUL follows it; otherwise it is as l1_source_put got it */
    l1_bytes value; /* likewise; a delete's is empty */
    bool deleted;   /* the key is to be deleted */
    /*
     * Write-behind: grows with every write to the key, across deletes and restarts of Redis, and is
     * below 2^53. A write can arrive twice, or late from a flusher that was paused, so the origin
     * should apply it only if the row's version is lower, and keep the version of a deleted row.
     * Write-through: 0.
     */
    uint64_t version;
} l1_write;

/* A batch has at least one write, and no key twice. It lasts until the callback returns. */
L1_API size_t l1_batch_count(const l1_batch *batch);

/* One of its writes, or NULL past the end. */
L1_API const l1_write *l1_batch_get(const l1_batch *batch, size_t index);

/*
 * The origin will never take this write, so no retry will help. The reason is copied. A
 * write-through call fails with it, and a write-behind write is set aside.
 */
L1_API void l1_batch_reject(l1_batch *batch, size_t index, const char *reason);

/* Fails the whole batch, with a reason, which is copied. Returns L1_ERR_ORIGIN. */
L1_API l1_status l1_batch_fail(l1_batch *batch, const char *reason);

/* ---- Writing ---- */

/*
 * Writes a key, which needs a store callback. After L1_OK, every thread that reads through this
 * source gets this write or a later one, and the key is in the filter. With the cache's
 * L1_KEEP_OWN_WRITES it then reads a value that it cached back into L1, within timeout_ms more.
 *
 * Write-through: calls the store callback on this thread, and then caches the value. If another
 * write or a load of the key overlapped, it deletes the key instead. If the callback fails, the key
 * is invalidated and the result is L1_ERR_ORIGIN. If only Redis fails, the result is L1_OK; that is
 * logged and counted, and the key is retried as by l1_source_invalidate. Where even that is not
 * possible, the result is L1_ERR_NO_MEMORY or L1_ERR_LIMITED: invalidate the key later. Blocks for
 * the callback, and for up to the cache's timeout_ms both before and after it.
 *
 * Write-behind: returns once Redis has the value and the record that it is pending, within the
 * cache's timeout_ms. That is one round trip, and more in a cluster or with a filter, tags or
 * min_replicas. Errors: L1_ERR_LIMITED (the backlog is full), L1_ERR_SERVER (Redis is full, or its
 * policy could evict the write), L1_ERR_AUTH, and L1_ERR_TIMEOUT or L1_ERR_UNAVAILABLE, after which
 * the write may or may not take effect. Too few replicas give L1_ERR_TIMEOUT.
 *
 * Both: L1_ERR_INVALID, L1_ERR_TOO_LARGE, L1_ERR_NO_MEMORY.
 */
L1_API l1_status l1_source_put(l1_source *source, l1_bytes key, l1_bytes value);

/* Choices for one put. */
typedef struct l1_put_options {
    size_t size;
    uint64_t ttl_ms; /* default: the source's. Jitter still applies */
    /*
     * All the tags that the loader would give this value. With L1_USE_TAGS, a put that has none
     * deletes the key from the cache, so that the loader attaches them.
     */
    const l1_bytes *tags;
    size_t tag_count; /* at most L1_MAX_TAGS */
} l1_put_options;

#define L1_PUT_OPTIONS_INIT L1_SIZED_(l1_put_options)

/* l1_source_put with choices for this call. `how` may be NULL. */
L1_API l1_status l1_source_put_with(l1_source *source, l1_bytes key, l1_bytes value,
                                    const l1_put_options *how);

/* Deletes a key from the origin and the cache, and is otherwise like l1_source_put. */
L1_API l1_status l1_source_delete_from_origin(l1_source *source, l1_bytes key);

/* ---- Write-behind ---- */

/*
 * Adds to a counter, which is a 64-bit signed number in decimal, as for Redis's INCRBY. It starts
 * from the key's pending write, or else from the origin's value, or else from 0, and is flushed as
 * a total. So it needs a loader, and may block for as long as a read. `total` may be NULL. Its load
 * is fenced like any other (G6), but a total that is pending, or was flushed less than
 * double_delete_ms ago, overwrites whatever the origin was given directly. Reset it by a put.
 *
 * Errors are those of l1_source_put and l1_source_get, with L1_ERR_INVALID for a source that is not
 * write-behind, a value that is no such number, and an overflow. After L1_OK it counts exactly
 * once. After L1_ERR_TIMEOUT or L1_ERR_UNAVAILABLE it counts once or not at all.
 */
L1_API l1_status l1_source_increment(l1_source *source, l1_bytes key, int64_t delta,
                                     int64_t *total);

/*
 * Adds to a counter without waiting, for paths that cannot afford a round trip. It needs gather_ms.
 * The process keeps a sum for each key, and the source's gather threads give each sum to
 * l1_source_increment: every gather_ms, and for a flush or a close. Only then do reads see it and
 * G7 cover it, so A PROCESS THAT IS KILLED LOSES ITS SUMS. After fork they stay the parent's.
 *
 * Nothing counts twice. A sum waits while Redis or the origin is down. One that is in doubt, such
 * as any in flight when Redis fails, or that its counter cannot take, is logged and dropped.
 *
 * Errors: L1_ERR_LIMITED (max_pending_writes keys, or 256 MiB, are waiting), L1_ERR_INVALID (also
 * an overflow of the sum), L1_ERR_TOO_LARGE, L1_ERR_NO_MEMORY.
 */
L1_API l1_status l1_source_increment_later(l1_source *source, l1_bytes key, int64_t delta);

/*
 * Returns L1_OK once every write that any process accepted before the call, or a newer one for its
 * key, is in the origin. The store callback runs on the flush thread meanwhile. A `timeout_ms` of 0
 * is the source's. A write-through source has nothing to flush. This process's gathered increments
 * are sent first, and if a sum is dropped meanwhile, the call fails with the cause.
 *
 * Errors: L1_ERR_ORIGIN (all that is left has been set aside), L1_ERR_TIMEOUT, L1_ERR_UNAVAILABLE,
 * L1_ERR_AUTH, L1_ERR_SERVER, L1_ERR_NO_MEMORY, and L1_ERR_INVALID, also inside the store callback.
 * None of them loses a write.
 */
L1_API l1_status l1_source_flush(l1_source *source, uint64_t timeout_ms);

/* The pending writes of the whole fleet. */
typedef struct l1_backlog {
    size_t size;
    uint64_t pending;   /* keys whose latest write is not known to be in the origin */
    uint64_t set_aside; /* of those */
    uint64_t oldest_ms; /* how long the oldest of the others has waited */
} l1_backlog;

#define L1_BACKLOG_INIT L1_SIZED_(l1_backlog)

/* Asks Redis, for up to the cache's timeout_ms. L1_ERR_INVALID unless it is write-behind. */
L1_API l1_status l1_source_get_backlog(l1_source *source, l1_backlog *backlog);

/*
 * A write is set aside when the store callback rejects it, or has failed max_store_attempts times
 * with that write alone. It stays in Redis, is still what reads return, counts towards
 * max_pending_writes and holds up no other key. A newer write to its key replaces it. One that only
 * failed is also tried again once a minute, in case the origin was merely down.
 *
 * The callback borrows its arguments, and returns whether to go on.
 */
typedef bool (*l1_set_aside_fn)(void *context, const l1_write *write, const char *reason);

/* Lists them in the order of their keys, on this thread. Errors are those of l1_get. */
L1_API l1_status l1_source_list_set_aside(l1_source *source, l1_set_aside_fn visit, void *context);

/* Queues the writes of these keys again, or all if `keys` is NULL. Other keys are ignored. */
L1_API l1_status l1_source_retry_set_aside(l1_source *source, const l1_bytes *keys, size_t count);

/* ---- Invalidating groups of keys ---- */

#define L1_MAX_TAGS 64      /* for one value */
#define L1_MAX_TAG_LEN 1024 /* bytes, of any kind */

/*
 * Attaches a tag to a load's result, be it a value or an absence. The tag is copied. Errors, which
 * also fail the load: L1_ERR_INVALID (no L1_USE_TAGS, or past a limit), L1_ERR_NO_MEMORY.
 */
L1_API l1_status l1_load_add_tag(l1_load *load, l1_bytes tag);

/*
 * l1_source_invalidate for the keys that have a tag, in steps that hold Redis up for about a
 * millisecond each. Loads and puts that are under way are not cached, and pending writes stay. It
 * blocks for up to `timeout_ms`; 0 is the source's. After a failure some keys may be left and
 * nothing is retried, so repeat the call. Errors are those of l1_del.
 *
 * A tag takes time in proportion to its keys. Redis must not evict its record: see l1_check_server.
 */
L1_API l1_status l1_source_invalidate_tag(l1_source *source, l1_bytes tag, uint64_t timeout_ms);

/*
 * Like l1_source_invalidate_tag, for every string key that starts with a prefix, whoever wrote it.
 * That is plain bytes, not a pattern, and may not be empty. It takes time in proportion to all the
 * keys in Redis.
 */
L1_API l1_status l1_source_invalidate_prefix(l1_source *source, l1_bytes prefix,
                                             uint64_t timeout_ms);

#ifdef __cplusplus
}
#endif

#endif
