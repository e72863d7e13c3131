/*
 * G2, G3 and G4 under a seeded random workload: readers check every read against the history of
 * writes, while the cache is too small and its tracking connection stalls and breaks.
 *
 * Each key has one writer, the cache for even keys and the other client for odd ones, so its
 * versions reach Redis in order. The environment variable TEST_SEED picks another workload.
 */
#include "fixture.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    KEYS = 400,
    HOT_KEYS = 16,
    MAX_VERSIONS = 4096,
    MAX_VALUE_WORDS = 1000,
    STALENESS_MS = 40,
    DISTURBANCES = 6,
    READS_PER_CALM = 600
};

/* The threads, by index. A stall soon blocks the readers, but the peeker goes on through it. */
enum {
    OWN_WRITER,
    OTHER_WRITER,
    DISTURBER,
    PEEKER,
    FIRST_READER,
    THREADS = FIRST_READER + 3
};

typedef struct history {
    atomic_uint acknowledged;
    uint64_t acknowledged_at_ms[MAX_VERSIONS];
} history;

typedef struct workload {
    fixture *t;
    key_set set;
    unsigned seed;
    history histories[KEYS];
    atomic_size_t blocking_reads;
    atomic_bool over;
    atomic_flag failed;
    char failure[256];
} workload;

static void report(workload *run, size_t key, const char *what)
{
    if (!atomic_flag_test_and_set(&run->failed))
        snprintf(run->failure, sizeof run->failure, "seed %u, key %zu: %s", run->seed, key, what);
    run->over = true;
}

static size_t pick_key(unsigned *random)
{
    size_t range = rand_r(random) % 2 ? HOT_KEYS : KEYS;
    return (size_t)rand_r(random) % range;
}

/* A value repeats one word, which holds its key and version. Its length depends on both. */
static size_t make_value(size_t key, unsigned version, uint32_t words[MAX_VALUE_WORDS])
{
    size_t count = 1 + (key * 31 + version * 17) % MAX_VALUE_WORDS;
    for (size_t i = 0; i < count; i++)
        words[i] = (uint32_t)key * MAX_VERSIONS + version;
    return count * sizeof words[0];
}

static bool is_own(size_t key)
{
    return key % 2 == OWN_WRITER;
}

static void write_next_version(workload *run, size_t key)
{
    history *past = &run->histories[key];
    unsigned version = past->acknowledged + 1;
    if (version == MAX_VERSIONS)
        return;
    uint32_t words[MAX_VALUE_WORDS];
    l1_bytes value = {words, make_value(key, version, words)};
    l1_bytes name = run->set.keys[key];
    if (is_own(key) ? l1_set(run->t->cache, name, value, 0) != L1_OK
                    : !client_try(run->t->other, "SET %s %b", name.data, value.data, value.len))
        report(run, key, "a write failed");
    past->acknowledged_at_ms[version] = now_ms();
    past->acknowledged = version;
}

/* Version 0 is the key's absence. */
static unsigned version_of(workload *run, size_t key, const l1_value *value)
{
    if (value->status != L1_OK)
        return 0;
    unsigned version = *(const uint32_t *)value->data % MAX_VERSIONS;
    uint32_t words[MAX_VALUE_WORDS];
    if (value->len != make_value(key, version, words) ||
        memcmp(value->data, words, value->len) != 0)
        report(run, key, "the value is corrupt, or another key's");
    return version;
}

static void read_and_check(workload *run, unsigned *random, bool may_block)
{
    l1_cache *cache = run->t->cache;
    size_t key = pick_key(random);
    const history *past = &run->histories[key];
    unsigned latest = past->acknowledged;
    int choice = rand_r(random) % 10;
    bool synced = may_block && choice == 0 && l1_sync(cache) == L1_OK;

    uint64_t start_ms = now_ms();
    l1_value value;
    if (!may_block)
        l1_peek(cache, run->set.keys[key], &value);
    else if (choice % 2 == 0)
        l1_get(cache, run->set.keys[key], &value);
    else
        l1_mget(cache, &run->set.keys[key], 1, &value);
    /* Lest the peeker starve the other threads of a small machine. */
    if (!may_block && choice == 0)
        usleep(1);
    if (value.status < 0 && value.status != L1_ERR_UNAVAILABLE)
        report(run, key, l1_last_error());
    if (value.status < 0 || value.status == L1_NOT_CACHED)
        return;

    unsigned version = version_of(run, key, &value);
    l1_release(&value);
    run->blocking_reads += may_block;
    if (version >= latest)
        return;
    if (is_own(key))
        report(run, key, "G3: an own write was not read");
    else if (synced)
        report(run, key, "G4: a write before the sync was not read");
    else if (past->acknowledged_at_ms[version + 1] + STALENESS_MS < start_ms)
        report(run, key, "G2: the value was too stale");
}

static void disturb(workload *run)
{
    proxy *link = run->t->proxy;
    for (int round = 0; round < DISTURBANCES && !run->over; round++) {
        size_t goal = run->blocking_reads + READS_PER_CALM;
        for (uint64_t start_ms = now_ms(); run->blocking_reads < goal && !run->over;) {
            if (!keep_waiting(start_ms))
                report(run, 0, "reads stopped");
        }
        proxy_hold(link, TRACKING_REPLIES);
        wait_out(now_ms(), 2 * STALENESS_MS);
        if (round % 3 == 1)
            proxy_cut(link, TRACKING_LINK);
        proxy_release(link, TRACKING_REPLIES);
    }
    run->over = true;
}

static void play_role(void *context, size_t role)
{
    workload *run = context;
    unsigned random = run->seed * 101 + (unsigned)role;
    if (role == DISTURBER)
        disturb(run);
    while (!run->over) {
        if (role == OWN_WRITER || role == OTHER_WRITER)
            write_next_version(run, pick_key(&random) / 2 * 2 + role);
        else
            read_and_check(run, &random, role != PEEKER);
    }
}

CASE(no_read_breaks_a_guarantee)
{
    static workload run;
    memset(&run, 0, sizeof run);
    const char *seed = getenv("TEST_SEED");
    run.seed = seed ? (unsigned)strtoul(seed, NULL, 10) : 1;
    run.t = t;
    run.set = keys_name("k", KEYS);
    t->options.max_memory = 64 * KIB;
    t->options.max_staleness_ms = STALENESS_MS;
    open_through_proxy(t);

    run_threads(THREADS, play_role, &run);
    assert_string_equal(run.failure, "");
    l1_stats stats = stats_of(t->cache);
    assert_true(stats.hits > 0);
    assert_true(stats.evictions > 0);
    assert_true(stats.invalidations > 0);
    assert_true(stats.reconnects > 0);
    assert_in_range(stats.memory_used, 1, 64 * KIB);
}
