/* Whether time and memory grow faster than the job: each job at one size and at ten times that. */
#include "scenarios/scenario.h"

#include "common/fatal.h"
#include "common/meters.h"
#include "common/progress.h"
#include "harness/cache.h"
#include "harness/commands.h"
#include "harness/target.h"

#include <malloc.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MIB = 1024 * 1024,
    TIMES = 10,
    TIMEOUT_MS = 600 * 1000,
    KEY_ROUND_TRIPS = 200,
    BURST_KEY_DIGITS = 68 /* a push is then about 100 bytes */
};

/* What a job works with. None of it counts towards its cost. */
struct job {
    size_t size;
    redisContext *redis;
    l1_cache *cache;
    l1_source *source;
    struct keyset names;
    l1_bytes *keys;
    l1_value *values;
    char *bytes;
};

static void *touched(size_t count, size_t size)
{
    return memset(must_allocate(count, size), 1, count * size);
}

static void release_values(l1_value *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        cache_require(values[i].status, "a read in a batch");
        l1_release(&values[i]);
    }
}

/* ---- One key ---- */

static void make_bytes(struct job *job)
{
    job->bytes = touched(job->size, 1);
}

static void set_and_get(struct job *job, l1_bytes key, l1_bytes value)
{
    l1_value read;
    cache_require(l1_set(job->cache, key, value, 0), "l1_set");
    cache_require(l1_get(job->cache, key, &read), "l1_get");
    if (read.len != value.len)
        fatal("wrote %zu bytes, and read %zu", value.len, read.len);
    l1_release(&read);
}

static void use_long_key(struct job *job)
{
    for (int i = 0; i < KEY_ROUND_TRIPS; i++)
        set_and_get(job, (l1_bytes){job->bytes, job->size}, l1_str("value"));
}

static void use_large_value(struct job *job)
{
    set_and_get(job, l1_str("key"), (l1_bytes){job->bytes, job->size});
}

static void make_list(struct job *job)
{
    freeReplyObject(command_reply(job->redis, "EVAL %s 1 list %llu",
                                  "for i = 1, ARGV[1] do redis.call('RPUSH', KEYS[1], i) end",
                                  (unsigned long long)job->size));
}

static void read_list(struct job *job)
{
    l1_value list;
    cache_require(l1_lrange(job->cache, l1_str("list"), 0, -1, &list), "l1_lrange");
    if (l1_reply_count(l1_reply_of(&list)) != job->size)
        fatal("the list did not arrive whole");
    l1_release(&list);
}

/* ---- Batches ---- */

static void name_keys_with(struct job *job, size_t digits)
{
    job->names = keyset_make(target_prefix(), digits, job->size, DEFAULT_VALUE_SIZE);
    job->keys = must_allocate(job->size, sizeof *job->keys);
    job->values = touched(job->size, sizeof *job->values);
    for (size_t i = 0; i < job->size; i++)
        job->keys[i] = keyset_key(&job->names, i);
}

static void name_keys(struct job *job)
{
    name_keys_with(job, KEY_DIGITS);
}

static void mset(struct job *job)
{
    cache_require(l1_mset(job->cache, job->keys, job->keys, job->size, NULL, NULL), "l1_mset");
}

static void store_keys(struct job *job)
{
    name_keys(job);
    mset(job);
}

static void mget(struct job *job)
{
    cache_require(l1_mget(job->cache, job->keys, job->size, job->values), "l1_mget");
    release_values(job->values, job->size);
}

static void on_loop_mget(void *context, const l1_result *result)
{
    (void)context;
    release_values(result->values, result->count);
}

static void loop_mget(struct job *job)
{
    l1_loop_options options = {
        .size = sizeof options, .max_pending = (uint32_t)job->size + 1, .max_memory = SIZE_MAX};
    l1_loop *loop;
    cache_require(l1_loop_open(job->cache, &options, &loop), "l1_loop_open");
    l1_call call = L1_CALL_INIT(on_loop_mget, NULL);
    if (l1_loop_mget(loop, job->keys, job->size, NULL, job->values, &call) != L1_PENDING)
        fatal("l1_loop_mget: %s", l1_last_error());
    while (l1_loop_pending(loop) != 0) {
        poll(&(struct pollfd){.fd = l1_loop_fd(loop), .events = POLLIN}, 1, -1);
        l1_loop_run(loop);
    }
    l1_loop_close(loop);
}

/* ---- Sources ---- */

static l1_status load_many(void *tag, const l1_bytes *keys, l1_load *const *loads, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        l1_load_set_value(loads[i], keys[i]);
        if (tag)
            l1_load_add_tag(loads[i], l1_str(tag));
    }
    return L1_OK;
}

static void open_source_with(struct job *job, char *tag)
{
    name_keys(job);
    job->source = cache_open_source(job->cache, &(l1_source_options){
                                                    .size = sizeof(l1_source_options),
                                                    .name = "growth",
                                                    .flags = tag ? L1_USE_TAGS : 0,
                                                    .ttl_ms = TIMEOUT_MS,
                                                    .timeout_ms = TIMEOUT_MS,
                                                    .load_many = load_many,
                                                    .context = tag,
                                                });
}

static void open_source(struct job *job)
{
    open_source_with(job, NULL);
}

static void source_mget(struct job *job)
{
    cache_require(l1_source_mget(job->source, job->keys, job->size, job->values), "l1_source_mget");
    release_values(job->values, job->size);
}

static void require_none_left(struct job *job)
{
    cache_require(l1_sync(job->cache), "l1_sync");
    for (size_t i = 0; i < job->size; i++) {
        l1_value value;
        if (l1_peek(job->cache, job->keys[i], &value) == L1_OK)
            fatal("a key outlived its invalidation");
    }
}

static void fill_source(struct job *job)
{
    open_source(job);
    cache_warm_source(job->source, &job->names);
}

static void invalidate(struct job *job)
{
    cache_require(l1_source_invalidate(job->source, job->keys, job->size), "l1_source_invalidate");
    require_none_left(job);
}

static void fill_tag(struct job *job)
{
    static char tag[] = "all";
    open_source_with(job, tag);
    cache_warm_source(job->source, &job->names);
}

static void invalidate_tag(struct job *job)
{
    cache_require(l1_source_invalidate_tag(job->source, l1_str("all"), TIMEOUT_MS),
                  "l1_source_invalidate_tag");
    require_none_left(job);
}

/* ---- Pushes ---- */

static void cache_keys(struct job *job)
{
    name_keys_with(job, BURST_KEY_DIGITS);
    mset(job);
    mget(job);
}

/* Redis sends nothing until the script has ended, and then all of it. */
static void receive_burst(struct job *job)
{
    uint64_t flushes = cache_stats(job->cache).flushes;
    freeReplyObject(command_reply(job->redis, "EVAL %s 0",
                                  "for _, k in ipairs(redis.call('KEYS', '*')) do "
                                  "redis.call('DEL', k) end"));
    require_none_left(job);
    if (cache_stats(job->cache).flushes != flushes)
        fatal("L1 was flushed during the burst, so its pushes were not measured");
}

/* ---- Measuring ---- */

static const struct kind {
    const char *name, *unit;
    double size_per_key; /* of --keys */
    void (*prepare)(struct job *job);
    void (*run)(struct job *job);
} kinds[] = {
    {"key", "bytes", 0.5, make_bytes, use_long_key},
    {"value", "bytes", 400, make_bytes, use_large_value},
    {"reply", "elements", 10, make_list, read_list},
    {"mset", "keys", 1, name_keys, mset},
    {"mget", "keys", 1, store_keys, mget},
    {"loop-mget", "keys", 1, store_keys, loop_mget},
    {"source-mget", "keys", 1, open_source, source_mget},
    {"invalidate", "keys", 1, fill_source, invalidate},
    {"tag", "keys", 1, fill_tag, invalidate_tag},
    {"burst", "keys", 4, cache_keys, receive_burst},
};

enum cost {
    CPU_MS,
    WALL_MS,
    PEAK_MIB,
    COSTS
};

static double peak_mib(void)
{
    char *kib = system_file_field("/proc/self/status", "VmHWM");
    double mib = kib ? strtod(kib, NULL) / 1024 : 0;
    free(kib);
    return mib;
}

/* Memory that malloc kept from earlier work would otherwise be reused without being counted. */
static void reset_peak(void)
{
    malloc_trim(0);
    FILE *file = fopen("/proc/self/clear_refs", "we");
    if (!file || fputs("5", file) < 0 || fclose(file) != 0)
        fatal("cannot reset the peak of resident memory through /proc/self/clear_refs");
}

static void measure(const struct kind *kind, size_t size, double costs[COSTS])
{
    struct job job = {.size = size, .redis = target_connect()};
    freeReplyObject(command_reply(job.redis, "FLUSHALL"));
    /* The scripts that make a list or a burst may run for long. */
    freeReplyObject(command_reply(job.redis, "CONFIG SET lua-time-limit %d", TIMEOUT_MS));
    redisSetTimeout(job.redis, (struct timeval){.tv_sec = TIMEOUT_MS / 1000});
    /* Huge pages would round each peak up. A server that is busy with a burst has not died. */
    l1_options options = target_cache_options(1024UL * MIB, L1_NO_HUGE_PAGES);
    options.timeout_ms = options.max_staleness_ms = TIMEOUT_MS;
    job.cache = cache_open(&options);
    kind->prepare(&job);
    cache_require(l1_sync(job.cache), "l1_sync");

    reset_peak();
    double memory = peak_mib();
    uint64_t began = now_ns();
    uint64_t cpu = read_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    kind->run(&job);
    costs[CPU_MS] = 1000 * to_seconds(read_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu);
    costs[WALL_MS] = 1000 * to_seconds(now_ns() - began);
    costs[PEAK_MIB] = peak_mib() - memory;

    l1_source_close(job.source);
    l1_close(job.cache);
    redisFree(job.redis);
    keyset_free(&job.names);
    free(job.keys);
    free(job.values);
    free(job.bytes);
}

static void measure_medians(const struct kind *kind, size_t size, size_t rounds,
                            double medians[COSTS])
{
    progress_stage("%s, %zu %s", kind->name, size, kind->unit);
    double *samples = must_allocate(COSTS * rounds, sizeof *samples);
    for (size_t round = 0; round < rounds; round++) {
        exit_if_interrupted();
        measure(kind, size, medians);
        for (size_t cost = 0; cost < COSTS; cost++)
            samples[cost * rounds + round] = medians[cost];
    }
    for (size_t cost = 0; cost < COSTS; cost++)
        medians[cost] = spread_of(samples + cost * rounds, rounds).median;
    free(samples);
}

static const char *run_growth(const struct settings *settings, report *results)
{
    for (const struct kind *kind = kinds; kind < kinds + sizeof kinds / sizeof *kinds; kind++) {
        if (!is_selected(settings->only_case, kind->name))
            continue;
        size_t size = 1 + (size_t)(kind->size_per_key * (double)settings->keys - 0.5);
        double usual[COSTS];
        double large[COSTS];
        measure_medians(kind, size, settings->rounds, usual);
        measure_medians(kind, TIMES * size, settings->rounds, large);
        report_fields *row = report_row(results, "growth");
        report_text(row, "case", kind->name);
        report_number(row, "size", (double)size);
        report_text(row, "unit", kind->unit);
        report_number(row, "cpu_ms", usual[CPU_MS]);
        report_number(row, "cpu_ms_10x", large[CPU_MS]);
        report_number(row, "cpu_ratio", large[CPU_MS] / usual[CPU_MS]);
        report_number(row, "wall_ratio", large[WALL_MS] / usual[WALL_MS]);
        report_number(row, "peak_mib", usual[PEAK_MIB]);
        report_number(row, "peak_mib_10x", large[PEAK_MIB]);
    }
    report_note(results,
                "A ratio of 10 is linear. CPU is this process's; wall time has Redis's too.");
    return NULL;
}

const struct scenario growth_scenario = {
    .name = "growth",
    .summary = "CPU time and peak memory at a usual size, and at ten times that",
    .method =
        "Runs each job on a new cache of 1 GiB, at a size that follows --keys and at ten\n"
        "times that. Gives the medians of its CPU time, and of how far it raised the peak of\n"
        "resident memory, with what it put into L1.\n",
    .options = "tracking case keys memory rounds",
    .cases = "key value reply mset mget loop-mget source-mget invalidate tag burst",
    .defaults = {.tracking = "optin", .keys = 10000, .rounds = 5},
    .run = run_growth};
