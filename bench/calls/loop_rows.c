/* The calls of loop.h. Those for one key are made for a whole batch, and then awaited together. */
#include "calls/origin.h"
#include "calls/peer.h"

#include <poll.h>

/* ---- Callbacks, whose context is the place of the call's first key in the batch ---- */

static const struct use *current;

static void on_values(void *key, const l1_result *result)
{
    struct use part = *current;
    part.numbers += (const l1_bytes *)key - current->keys;
    part.count = result->count;
    row_take(&part, result->status, result->values);
}

static void on_success(void *key, const l1_result *result)
{
    (void)key;
    row_expect(result->status, L1_OK);
    l1_release(result->count ? result->values : NULL);
}

static void on_cancelled(void *key, const l1_result *result)
{
    (void)key;
    row_expect(result->status, L1_ERR_CANCELLED);
}

typedef l1_status start_fn(const struct use *use, size_t i, l1_call *call);

static void run(const struct use *use, size_t calls, start_fn *start, l1_done_fn done)
{
    current = use;
    for (size_t i = 0; i < calls; i++) {
        l1_call call = L1_CALL_INIT(done, (void *)&use->keys[i]);
        row_expect(start(use, i, &call), L1_PENDING);
    }
    while (l1_loop_pending(use->loop) > 0) {
        poll(&(struct pollfd){.fd = l1_loop_fd(use->loop), .events = POLLIN}, 1, -1);
        l1_loop_run(use->loop);
    }
}

/* Defines `name` to make `calls` calls, in which `use`, `i` and `call` stand for themselves. */
#define PENDING(name, calls, done, expression)                                                     \
    static l1_status start_##name(const struct use *use, size_t i, l1_call *call)                  \
    {                                                                                              \
        (void)i;                                                                                   \
        return expression;                                                                         \
    }                                                                                              \
    static void name(const struct use *use)                                                        \
    {                                                                                              \
        run(use, calls, start_##name, done);                                                       \
    }

PENDING(get, use->count, on_values, l1_loop_get(use->loop, use->keys[i], NULL, use->results, call))
PENDING(mget, 1, on_values,
        l1_loop_mget(use->loop, use->keys, use->count, NULL, use->results, call))
PENDING(hget, use->count, on_values,
        l1_loop_hget(use->loop, use->keys[i], ELEMENT, NULL, use->results, call))
PENDING(hset, use->count, on_success,
        l1_loop_command(use->loop,
                        (l1_bytes[]){l1_str("HSET"), use->keys[i], ELEMENT, use->values[i]}, 4,
                        NULL, use->results, call))
PENDING(set, use->count, on_success,
        l1_loop_set(use->loop, use->keys[i], use->values[i],
                    &(l1_write_options){sizeof(l1_write_options), .ttl_ms = use->ttl_ms}, call))
PENDING(del, use->count, on_success, l1_loop_del(use->loop, use->keys[i], call))
PENDING(catch_up, 1, on_success, l1_loop_sync(use->loop, call))
PENDING(source_get, use->count, on_values,
        l1_loop_source_get(use->loop, use->source, use->keys[i], NULL, use->results, call))
PENDING(source_mget, 1, on_values,
        l1_loop_source_mget(use->loop, use->source, use->keys, use->count, NULL, use->results,
                            call))
PENDING(put, use->count, on_success,
        l1_loop_source_put(use->loop, use->source, use->keys[i], use->values[i], NULL, call))
PENDING(delete_from_origin, use->count, on_success,
        l1_loop_source_delete_from_origin(use->loop, use->source, use->keys[i], call))
PENDING(increment, use->count, on_success,
        l1_loop_source_increment(use->loop, use->source, use->keys[i], 1, call))
PENDING(invalidate, 1, on_success,
        l1_loop_source_invalidate(use->loop, use->source, use->keys, use->count, call))

static l1_status start_and_cancel(const struct use *use, size_t i, l1_call *call)
{
    l1_status status = start_get(use, i, call);
    row_require(l1_loop_cancel(use->loop, call->id), "a call that can be cancelled");
    return status;
}

static void cancel(const struct use *use)
{
    run(use, use->count, start_and_cancel, on_cancelled);
}

static void begin_load(void *context, l1_bytes key, l1_load *load)
{
    (void)context;
    row_expect(l1_load_finish(load, origin_load(key, load)), L1_OK);
}

static void set_loader(const struct use *use)
{
    row_expect(l1_loop_set_loader(use->loop, use->source, begin_load, NULL), L1_OK);
}

/* ---- Calls that end at once ---- */

static void hit(const struct use *use)
{
    l1_call call = L1_CALL_INIT(on_cancelled, NULL);
    row_take(use, l1_loop_get(use->loop, *use->keys, NULL, use->results, &call), use->results);
}

static void hit_many(const struct use *use)
{
    l1_call call = L1_CALL_INIT(on_cancelled, NULL);
    row_take(use, l1_loop_mget(use->loop, use->keys, use->count, NULL, use->results, &call),
             use->results);
}

static void hit_field(const struct use *use)
{
    l1_call call = L1_CALL_INIT(on_cancelled, NULL);
    row_take(use, l1_loop_hget(use->loop, *use->keys, ELEMENT, NULL, use->results, &call),
             use->results);
}

static void hit_source(const struct use *use)
{
    l1_call call = L1_CALL_INIT(on_cancelled, NULL);
    row_take(use, l1_loop_source_get(use->loop, use->source, *use->keys, NULL, use->results, &call),
             use->results);
}

static void open_and_close(const struct use *use)
{
    l1_loop *loop;
    row_expect(l1_loop_open(use->cache, NULL, &loop), L1_OK);
    l1_loop_close(loop);
}

#define ANY (KEYS | VALUES | BATCHES | SERVERS)

const struct row loop_rows[] = {
    {"l1_loop_get/hit", hit, GET, .traits = KEYS},
    {"l1_loop_mget/hit", hit_many, MGET, BATCHES, .pace = EACH_BATCH},
    {"l1_loop_hget/hit", hit_field, HGET, .data = FIELDS},
    {"l1_loop_source_get/hit", hit_source, GET, .origin = PLAIN_SOURCE},
    {"l1_loop_get/miss", get, GET, ANY, IN_REDIS, EACH_BATCH,
     .with = "l1_loop_run l1_loop_fd l1_loop_pending"},
    {"l1_loop_mget/miss", mget, MGET, ANY, IN_REDIS, .pace = EACH_BATCH},
    {"l1_loop_hget/miss", hget, HGET, BATCHES, IN_REDIS, EACH_BATCH, .data = FIELDS},
    {"l1_loop_cancel", cancel, GET, BATCHES, IN_REDIS, .pace = EACH_BATCH},
    {"l1_loop_command/write", hset, "HSET key " FIRST_ELEMENT " value =1", ANY, NOWHERE, EACH_BATCH,
     .then = HGET},
    {"l1_loop_set", set, SET_WITH_TTL, ANY, NOWHERE, EACH_BATCH, .then = IS_STORED},
    {"l1_loop_del", del, "DEL key =1", BATCHES, IN_REDIS, EACH_BATCH, .then = IS_GONE},
    {"l1_loop_sync", catch_up, "PING", SERVERS, NOWHERE, .by_hand = peer_ping},
    {"l1_loop_source_get/miss", source_get, GET, BATCHES, IN_REDIS, EACH_BATCH,
     .origin = PLAIN_SOURCE},
    {"l1_loop_source_get/load", source_get, CACHE_ASIDE, BATCHES, NOWHERE, EACH_BATCH, PLAIN_SOURCE,
     .then = IS_STORED},
    {"l1_load_finish", source_get, CACHE_ASIDE, BATCHES, NOWHERE, EACH_BATCH, PLAIN_SOURCE,
     .then = IS_STORED, .with = "l1_loop_set_loader", .prepare = set_loader},
    {"l1_loop_source_mget/load", source_mget, "MGET keys =nil | " SET_WITH_TTL, ANY, NOWHERE,
     EACH_BATCH, PLAIN_SOURCE, .then = IS_STORED},
    {"l1_loop_source_put", put, SET_WITH_TTL, BATCHES, NOWHERE, EACH_BATCH, PLAIN_SOURCE,
     .then = IS_STORED},
    {"l1_loop_source_delete_from_origin", delete_from_origin, "DEL key =1", 0, IN_REDIS, EACH_BATCH,
     PLAIN_SOURCE, .then = IS_GONE},
    {"l1_loop_source_increment", increment, "INCR key", 0, IN_L1, EACH_BATCH, COUNTERS_BEHIND,
     .data = NOTHING, .is_remote = true, .prepare = increment},
    {"l1_loop_source_invalidate", invalidate, "DEL keys", BATCHES, IN_REDIS, EACH_BATCH,
     PLAIN_SOURCE, .then = IS_GONE},
    {"l1_loop_open", open_and_close, NULL, 0, NOWHERE, .with = "l1_loop_close"},
    {0}};
