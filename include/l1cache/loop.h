/*
 * Calls that never block, for event loops. docs/event-loops.md shows how to use them. <l1cache.h>
 * includes this file, and its rules hold here, with these:
 *
 * Threads    A loop is for one thread at a time. Any number of loops and threads share a cache.
 * Outcomes   A call either returns its outcome, as its blocking form would, or returns L1_PENDING.
 *            Then its callback runs exactly once, inside l1_loop_run or l1_loop_close. A hit is
 *            never pending. A failure can come either way.
 * Order      A loop's writes to one key take effect in the order of the calls. A read or a sync is
 *            sure to see a write once that write's callback has run.
 * Fork       A loop and its pending calls stay the parent's. In the child it has no descriptor,
 *            runs no callback and refuses every call that is not a hit. Close it, and open another.
 */
#include <l1cache.h>

#ifndef L1CACHE_LOOP_H
#define L1CACHE_LOOP_H

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Opening, running and closing ---- */

/* One event loop's pending calls on a cache. */
typedef struct l1_loop l1_loop;

/* For l1_loop_open. A call that would pass either of the first two limits gets L1_ERR_LIMITED. */
typedef struct l1_loop_options {
    size_t size;
    /* A batch counts once, and once for each key that L1 lacks. Default 16,384; at most 262,144. */
    uint32_t max_pending;
    /* Bytes for pending calls and their inputs; default 64 MiB. A lone call may be larger. */
    size_t max_memory;
    /*
     * Work of many steps runs on "l1cache-loop" threads, which start as needed and stay. So many
     * may work on each source's loads, as many on its writes, and as many on the rest. Default 64.
     */
    uint32_t max_threads;
    uint32_t padding_; /* ignored */
} l1_loop_options;

#define L1_LOOP_OPTIONS_INIT L1_SIZED_(l1_loop_options)

/*
 * `options` may be NULL. On failure *loop is NULL. Close the loop before its cache, and before any
 * source that it was used with.
 *
 * Errors: L1_ERR_INVALID, L1_ERR_NO_MEMORY.
 */
L1_API l1_status l1_loop_open(l1_cache *cache, const l1_loop_options *options, l1_loop **loop);

/* Readable whenever l1_loop_run has work, deadlines included. Only poll it. -1 for NULL. */
L1_API int l1_loop_fd(const l1_loop *loop);

/*
 * Sends the calls that were made since it last ran, and runs the callbacks that are due. It may be
 * called at any time, and leaves the descriptor readable if it leaves work. NULL is ignored.
 */
L1_API void l1_loop_run(l1_loop *loop);

/* The calls whose callbacks have yet to run, counted as for max_pending. */
L1_API size_t l1_loop_pending(const l1_loop *loop);

/*
 * Cancels the pending calls and runs their callbacks, in which new calls get L1_ERR_CANCELLED. This
 * one call may block: it carries out the invalidations, and waits for whatever has begun on the
 * loop's threads. Stop polling the descriptor first. A callback may call it. The callbacks that it
 * runs itself must not close a source or the cache. NULL is ignored.
 */
L1_API void l1_loop_close(l1_loop *loop);

/* ---- Calls ---- */

/* The outcome of a call that was pending. */
typedef struct l1_result {
    l1_status status; /* what the blocking form returns; l1_last_error has a failure's cause */
    /*
     * Of a read or a command: one for each key, or the reply, whatever the status. The array lasts
     * until the callback returns. The values are the callback's, to release or to move elsewhere.
     */
    l1_value *values;
    size_t count;  /* of `values` */
    int64_t total; /* of l1_loop_source_increment */
} l1_result;

/* It may make any call, also on the loop. */
typedef void (*l1_done_fn)(void *context, const l1_result *result);

/* What to do if a call cannot end at once. Like every input, it is only borrowed. */
typedef struct l1_call {
    size_t size;
    l1_done_fn done; /* required */
    void *context;   /* for `done` */
    /*
     * The callback is due by then, with L1_ERR_TIMEOUT if need be, even while a loader or a store
     * callback runs. Default: that of `how`, or else the source's, or else the cache's.
     */
    uint64_t timeout_us;
    uint64_t id; /* for l1_loop_cancel; set with L1_PENDING, and never to 0 */
} l1_call;

/* Initialises an l1_call with its callback and context. */
#define L1_CALL_INIT(callback, argument)                                                           \
    {                                                                                              \
        sizeof(l1_call), (callback), (argument), 0, 0                                              \
    }

/*
 * Has the call end with L1_ERR_CANCELLED in the next l1_loop_run. False, and nothing changes, if
 * its outcome is settled or its callback has run.
 *
 * After this or a timeout, a write that has begun may still take effect, and one that has not never
 * will. A load that has begun is still stored, and an invalidation is always carried out.
 */
L1_API bool l1_loop_cancel(l1_loop *loop, uint64_t id);

/*
 * l1_get_with on a loop. Here and in the calls below, `how` may be NULL, and with L1_PENDING,
 * `value` and `values` hold nothing and are not used again.
 */
L1_API l1_status l1_loop_get(l1_loop *loop, l1_bytes key, const l1_read_options *how,
                             l1_value *value, l1_call *call);

/* l1_mget_with on a loop. */
L1_API l1_status l1_loop_mget(l1_loop *loop, const l1_bytes *keys, size_t count,
                              const l1_read_options *how, l1_value *values, l1_call *call);

/* l1_hget_with on a loop. */
L1_API l1_status l1_loop_hget(l1_loop *loop, l1_bytes key, l1_bytes field,
                              const l1_read_options *how, l1_value *value, l1_call *call);

/*
 * l1_command_with on a loop. One that may write takes its place in the order of each key that it
 * names. A flush has none.
 */
L1_API l1_status l1_loop_command(l1_loop *loop, const l1_bytes *words, size_t count,
                                 const l1_command_options *how, l1_value *reply, l1_call *call);

/* l1_set_with on a loop. */
L1_API l1_status l1_loop_set(l1_loop *loop, l1_bytes key, l1_bytes value,
                             const l1_write_options *how, l1_call *call);

/* l1_del on a loop. */
L1_API l1_status l1_loop_del(l1_loop *loop, l1_bytes key, l1_call *call);

/* l1_sync on a loop. */
L1_API l1_status l1_loop_sync(l1_loop *loop, l1_call *call);

/* ---- Sources, which must be on the loop's cache ---- */

/*
 * l1_source_get_with on a loop. A value that is due for a refresh is returned at once, and
 * refreshed in the background. Loaders and store callbacks run on the loop's threads, where they
 * may block but must not use the loop.
 */
L1_API l1_status l1_loop_source_get(l1_loop *loop, l1_source *source, l1_bytes key,
                                    const l1_read_options *how, l1_value *value, l1_call *call);

/* l1_source_mget_with on a loop. */
L1_API l1_status l1_loop_source_mget(l1_loop *loop, l1_source *source, const l1_bytes *keys,
                                     size_t count, const l1_read_options *how, l1_value *values,
                                     l1_call *call);

/* l1_source_put_with on a loop. */
L1_API l1_status l1_loop_source_put(l1_loop *loop, l1_source *source, l1_bytes key, l1_bytes value,
                                    const l1_put_options *how, l1_call *call);

/* l1_source_delete_from_origin on a loop. */
L1_API l1_status l1_loop_source_delete_from_origin(l1_loop *loop, l1_source *source, l1_bytes key,
                                                   l1_call *call);

/* l1_source_increment on a loop. */
L1_API l1_status l1_loop_source_increment(l1_loop *loop, l1_source *source, l1_bytes key,
                                          int64_t delta, l1_call *call);

/* l1_source_invalidate on a loop. */
L1_API l1_status l1_loop_source_invalidate(l1_loop *loop, l1_source *source, const l1_bytes *keys,
                                           size_t count, l1_call *call);

/* ---- Loaders that finish later ---- */

/*
 * Begins to read one key from the origin, and returns without waiting. It runs inside l1_loop_run,
 * and may make any call. The key lasts until l1_load_finish. No thread waits meanwhile. If
 * it reads other keys of the source, it should start to before it returns, which gives up its place
 * under max_concurrent_loads.
 */
typedef void (*l1_begin_load_fn)(void *context, l1_bytes key, l1_load *load);

/*
 * This loop's reads of the source use `begin` from now on, and the source needs no loader of its
 * own for them. It replaces an earlier one.
 *
 * Errors: L1_ERR_INVALID, L1_ERR_NO_MEMORY.
 */
L1_API l1_status l1_loop_set_loader(l1_loop *loop, l1_source *source, l1_begin_load_fn begin,
                                    void *context);

/*
 * Ends such a load with what a loader would return, after the same l1_load_ calls. Call it once, on
 * any thread, before the source closes. It does not block, unless the loop has closed, when it is
 * l1_ticket_finish. A result that comes after l1_load_time_left_ms may no longer be stored.
 *
 * Errors: L1_ERR_INVALID, for a load that no l1_begin_load_fn was given.
 */
L1_API l1_status l1_load_finish(l1_load *load, l1_status outcome);

#ifdef __cplusplus
}
#endif

#endif
