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
