#include "calls/stage.h"

#include "common/fatal.h"
#include "common/meters.h"
#include "common/progress.h"
#include "harness/cache.h"
#include "harness/commands.h"
#include "harness/sequence.h"
#include "harness/target.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    BUDGET = 1 << 30,
    REST_NS_PER_ENTRY = 100,
    RESTING_CPU_MS = 50,
    MOST_SAMPLED = 1 << 21,
    SCATTER = 7368787 /* a prime */
};

static void list_keys(struct family *family, const char *names)
{
    size_t len = family->names.key_len;
    family->keys = must_allocate(family->count, sizeof *family->keys);
    for (size_t i = 0; i < family->count; i++)
        family->keys[i] = (l1_bytes){names + i * len, len};
}

static struct keyset make_names(const struct shape *shape, char initial, size_t count)
{
    return keyset_make((char[]){initial, ':', '\0'}, shape->key_len - 2, count, shape->value_len);
}

static void run_script(const char *text, const struct use *use)
{
    struct script *script = script_parse(text);
    for (size_t first = 0; first < use->count; first += CACHE_BATCH) {
        struct use slice = use_slice(*use, first, MIN(CACHE_BATCH, use->count - first));
        peer_run(script, &slice);
    }
    free(script);
}

static void store_collection(const struct use *use, enum data data, l1_bytes key)
{
    redisContext *redis = peer_link_for(use->peer, key);
    for (size_t i = 0; i < use->elements; i++) {
        char text[32];
        snprintf(text, sizeof text, "element:%08zu", i);
        l1_bytes name = l1_str(text);
        if (data == HASHES)
            command_append(redis, (l1_bytes[]){l1_str("HSET"), key, name, use->values[i]}, 4);
        else if (data == SORTED_SETS)
            command_append(redis, (l1_bytes[]){l1_str("ZADD"), key, l1_str("1"), name}, 4);
        else
            command_append(redis, (l1_bytes[]){l1_str(data == SETS ? "SADD" : "RPUSH"), key, name},
                           3);
    }
    command_discard_replies(redis, use->elements);
}

struct use stage_keys(struct stage *stage, enum data data)
{
    struct family *family = &stage->families[data];
    bool is_new = family->count == 0;
    bool is_collection = data >= HASHES && data <= SORTED_SETS;
    if (is_new) {
        family->count = stage->shape.keys / (is_collection ? stage->shape.batch : 1);
        family->names = make_names(&stage->shape, (char)('a' + data), family->count);
        list_keys(family, family->names.names);
    }
    struct use use = stage->common;
    use.keys = family->keys;
    use.count = family->count;
    if (is_new && data == FIELDS)
        run_script("HSET key " FIRST_ELEMENT " value", &use);
    for (size_t i = 0; is_new && is_collection && i < use.count; i++)
        store_collection(&use, data, use.keys[i]);
    return use;
}

void stage_reset(const struct use *use, enum data data, bool stored)
{
    l1_write_options how = {sizeof how, .ttl_ms = use->ttl_ms};
    if (data == STRINGS && stored)
        row_expect(l1_mset(use->cache, use->keys, use->values, use->count, &how, NULL), L1_OK);
    else if (data == STRINGS || data == NOTHING)
        row_expect(l1_mdel(use->cache, use->keys, use->count, NULL, NULL), L1_OK);
    else
        run_script("PEXPIRE key ttl =1", use);
    row_expect(l1_sync(use->cache), L1_OK);
}

/* The I/O thread may still be resizing the index, which slows hits for as long as it lasts. */
static void await_rest(size_t entries)
{
    for (uint64_t busy_ns = UINT64_MAX; busy_ns > RESTING_CPU_MS * NS_PER_MILLISECOND;) {
        uint64_t before = read_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        sleep_until(now_ns() + entries * REST_NS_PER_ENTRY);
        busy_ns = read_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - before;
    }
}

/* Hits go to a sample that is scattered over all of them, and is read from its own copy. */
static void fill(struct stage *stage)
{
    struct family *sample = &stage->sample_of_entries;
    struct keyset all = make_names(&stage->shape, 'z', stage->shape.entries);
    progress_detail("storing %zu keys", all.count);
    cache_store_keys(stage->common.cache, &all, all.count);
    uint64_t began = now_ns();
    cache_fill(stage->common.cache, &all);
    stage->fill_ns = (double)(now_ns() - began) / (double)all.count;
    await_rest(all.count);

    sample->count = MIN(all.count, MOST_SAMPLED);
    sample->numbers = must_allocate(sample->count, sizeof *sample->numbers);
    for (size_t i = 0; i < sample->count; i++)
        sample->numbers[i] = (uint32_t)(i * SCATTER % all.count);
    sample->names = all;
    sample->names.names =
        sequence_spell(&(struct trace){sample->numbers, .length = sample->count}, &all);
    list_keys(sample, sample->names.names);
    keyset_free(&all);
}

void stage_open(struct stage *stage, const struct shape *shape, deployment *servers)
{
    *stage = (struct stage){.shape = *shape, .servers = servers};
    struct keyset entries = {NULL, shape->entries, shape->key_len, shape->value_len};
    stage->options = target_cache_options(MAX(BUDGET, cache_budget_for(&entries)), 0);
    stage->options.url = servers->url;
    stage->peers = must_allocate(shape->threads, sizeof(struct peer *));
    for (size_t i = 0; i < shape->threads; i++)
        stage->peers[i] = i == 0 ? peer_open(servers) : peer_clone(stage->peers[0]);

    uint32_t *numbers = stage->families[STRINGS].numbers =
        must_allocate(shape->keys, sizeof *numbers);
    char *bytes = must_allocate(shape->keys, shape->value_len);
    stage->values = must_allocate(shape->keys, sizeof *stage->values);
    for (size_t i = 0; i < shape->keys; i++, bytes += shape->value_len) {
        numbers[i] = (uint32_t)i;
        stamp_value(bytes, shape->value_len, numbers[i], 0);
        stage->values[i] = (l1_bytes){bytes, shape->value_len};
    }
    stage->common = (struct use){.values = stage->values,
                                 .numbers = numbers,
                                 .value_len = shape->value_len,
                                 .elements = shape->batch,
                                 .ttl_ms = target_ttl_ms(),
                                 .options = &stage->options,
                                 .cache = cache_open(&stage->options),
                                 .peer = stage->peers[0]};
    if (shape->entries)
        fill(stage);
}

static void free_family(struct family *family)
{
    keyset_free(&family->names);
    free(family->keys);
    free(family->numbers);
}

double stage_close(struct stage *stage)
{
    uint64_t began = now_ns();
    l1_close(stage->common.cache);
    double close_ns = (double)(now_ns() - began);
    for (size_t i = 0; i < stage->shape.threads; i++)
        peer_close(stage->peers[i]);
    for (size_t i = 0; i < DATA_KINDS; i++)
        free_family(&stage->families[i]);
    free_family(&stage->sample_of_entries);
    free((void *)stage->values[0].data);
    free(stage->values);
    free(stage->peers);
    return close_ns;
}
