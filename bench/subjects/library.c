/* libl1cache itself, through the shared library and with every guarantee on. */
#include "subjects/subject.h"

#include "harness/cache.h"
#include "harness/target.h"
#include "harness/topologies.h"

#include <stdlib.h>

static void *open_cache(const struct keyset *keys, size_t threads)
{
    (void)threads;
    return cache_open_full(keys);
}

HIT_FUNCTION hit(void *cache, l1_bytes key)
{
    l1_value value;
    return first_byte_and_release(l1_get(cache, key, &value), &value);
}

static uint64_t read_singly(void *cache, size_t thread, const char *keys, size_t key_len,
                            size_t count)
{
    (void)thread;
    return hit_loop(hit, cache, keys, key_len, count);
}

/* Building the array of keys is part of what a caller pays, so it is timed. */
static uint64_t read_batches(void *cache, size_t thread, const char *keys, size_t key_len,
                             size_t count)
{
    (void)thread;
    uint64_t sum = 0;
    for (size_t done = 0; done < count; done += MGET_KEYS) {
        l1_bytes batch[MGET_KEYS];
        l1_value values[MGET_KEYS];
        for (size_t i = 0; i < MGET_KEYS; i++, keys += key_len)
            batch[i] = (l1_bytes){keys, key_len};
        l1_mget(cache, batch, MGET_KEYS, values);
        for (size_t i = 0; i < MGET_KEYS; i++)
            sum += first_byte_and_release(values[i].status, &values[i]);
    }
    return sum;
}

static uint64_t count_misses(void *cache)
{
    return cache_stats(cache).misses;
}

static void close_cache(void *cache)
{
    l1_close(cache);
}

const struct subject l1_get_subject = {.name = "libl1cache",
                                       .configuration = "l1_get",
                                       .keys_per_step = HITS_PER_STEP,
                                       .open = open_cache,
                                       .read = read_singly,
                                       .misses = count_misses,
                                       .close = close_cache};

const struct subject l1_mget_subject = {.name = "libl1cache",
                                        .configuration = "l1_mget",
                                        .keys_per_step = HITS_PER_STEP,
                                        .open = open_cache,
                                        .read = read_batches,
                                        .misses = count_misses,
                                        .close = close_cache};

static void *open_on(enum topology topology, const struct keyset *keys)
{
    topology_store_keys(topology, keys, keys->count);
    return cache_fill(topology_open_cache(topology, cache_budget_for(keys)), keys);
}

/* l1_get_subject, on a deployment that is running. */
#define SUBJECT_ON(topology, word)                                                                 \
    static void *open_##word(const struct keyset *keys, size_t threads)                            \
    {                                                                                              \
        (void)threads;                                                                             \
        return open_on(topology, keys);                                                            \
    }                                                                                              \
    const struct subject l1_##word##_subject = {.name = #word,                                     \
                                                .configuration = "l1_get",                         \
                                                .keys_per_step = HITS_PER_STEP,                    \
                                                .open = open_##word,                               \
                                                .read = read_singly,                               \
                                                .misses = count_misses,                            \
                                                .close = close_cache}

SUBJECT_ON(TLS, tls);
SUBJECT_ON(CLUSTER, cluster);
SUBJECT_ON(SENTINEL, sentinel);

struct looped {
    l1_cache *cache;
    size_t threads;
    l1_loop *loops[];
};

static void *open_loops(const struct keyset *keys, size_t threads)
{
    struct looped *state = must_allocate(1, sizeof *state + threads * sizeof(l1_loop *));
    state->cache = cache_open_full(keys);
    for (; state->threads < threads; state->threads++)
        cache_require(l1_loop_open(state->cache, NULL, &state->loops[state->threads]),
                      "l1_loop_open");
    return state;
}

static void take_value(void *value, const l1_result *result)
{
    *(l1_value *)value = *result->values;
}

/* The miss is counted, and so voids the turn. */
static __attribute__((noinline)) l1_status await_value(l1_loop *loop, const l1_value *value)
{
    while (l1_loop_pending(loop) > 0)
        l1_loop_run(loop);
    return value->status;
}

/* Filling in the l1_call is part of what a caller pays, so it is timed. */
HIT_FUNCTION loop_hit(void *loop, l1_bytes key)
{
    l1_value value;
    l1_call call = L1_CALL_INIT(take_value, &value);
    l1_status status = l1_loop_get(loop, key, NULL, &value, &call);
    if (__builtin_expect(status == L1_PENDING, 0))
        status = await_value(loop, &value);
    return first_byte_and_release(status, &value);
}

static uint64_t read_on_loop(void *state, size_t thread, const char *keys, size_t key_len,
                             size_t count)
{
    return hit_loop(loop_hit, ((struct looped *)state)->loops[thread], keys, key_len, count);
}

static uint64_t count_loop_misses(void *state)
{
    return count_misses(((struct looped *)state)->cache);
}

static void close_loops(void *state)
{
    struct looped *looped = state;
    for (size_t i = 0; i < looped->threads; i++)
        l1_loop_close(looped->loops[i]);
    l1_close(looped->cache);
    free(looped);
}

const struct subject l1_loop_get_subject = {.name = "l1_loop_get",
                                            .configuration = "defaults",
                                            .keys_per_step = HITS_PER_STEP,
                                            .open = open_loops,
                                            .read = read_on_loop,
                                            .misses = count_loop_misses,
                                            .close = close_loops};

struct sourced {
    l1_cache *cache;
    l1_source *source;
};

static l1_status refuse_to_load(void *context, l1_bytes key, l1_load *load)
{
    (void)context;
    (void)key;
    return l1_load_fail(load, "every key should be in Redis");
}

static void *open_source(const struct keyset *keys, size_t threads)
{
    (void)threads;
    l1_source_options options = L1_SOURCE_OPTIONS_INIT;
    options.name = "hits";
    options.load = refuse_to_load;
    options.ttl_ms = target_ttl_ms();
    struct sourced *state = must_allocate(1, sizeof *state);
    state->cache = target_open_cache(cache_budget_for(keys), 0);
    state->source = cache_open_source(state->cache, &options);
    cache_warm_source(state->source, keys);
    return state;
}

HIT_FUNCTION source_hit(void *source, l1_bytes key)
{
    l1_value value;
    return first_byte_and_release(l1_source_get(source, key, &value), &value);
}

static uint64_t read_source(void *state, size_t thread, const char *keys, size_t key_len,
                            size_t count)
{
    (void)thread;
    return hit_loop(source_hit, ((struct sourced *)state)->source, keys, key_len, count);
}

static uint64_t count_source_misses(void *state)
{
    return count_misses(((struct sourced *)state)->cache);
}

static void close_source(void *state)
{
    struct sourced *sourced = state;
    l1_source_close(sourced->source);
    l1_close(sourced->cache);
    free(sourced);
}

const struct subject l1_source_get_subject = {.name = "l1_source_get",
                                              .configuration = "defaults",
                                              .keys_per_step = HITS_PER_STEP,
                                              .open = open_source,
                                              .read = read_source,
                                              .misses = count_source_misses,
                                              .close = close_source};
