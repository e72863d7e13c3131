/*
 * Each key has one writer, t->cache for even keys and a second cache for odd ones, so its versions
 * reach Redis in order.
 */
#include "workload.h"

#include "chance.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    KEYS = 400,
    MAX_VERSIONS = 4096,
    MAX_VALUE_WORDS = 1000
};

/* The threads, by index. A stall soon blocks the readers, but the peeker goes on through it. */
enum {
    OWN_WRITER,
    OTHER_WRITER,
    PEEKER,
    FIRST_READER,
    THREADS = FIRST_READER + 3
};

typedef struct history {
    unsigned attempted;
    atomic_uint acknowledged;
    uint64_t replaced_at_ms[MAX_VERSIONS]; /* for versions below the acknowledged one */
} history;

typedef struct workload {
    l1_cache *caches[2]; /* by writer */
    key_set set;
    unsigned seed;
    unsigned rest_us;
    uint64_t staleness_ms;
    pid_t process; /* a child of it has none of the threads */
    pthread_t conductor;
    history histories[KEYS];
    atomic_uint excuses;
    atomic_size_t blocking_reads;
    atomic_size_t writes;
    atomic_bool over;
    atomic_flag failed;
    char failure[512];
} workload;

static workload *current;

static void report(workload *run, size_t key, const char *what)
{
    if (!atomic_flag_test_and_set(&run->failed))
        snprintf(run->failure, sizeof run->failure, "seed %u, key %zu: %s", run->seed, key, what);
    run->over = true;
}

static size_t pick_key(unsigned *random)
{
    return draw(random, draw(random, 2) ? WORKLOAD_HOT_KEYS : KEYS);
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
    if (past->attempted + 1 == MAX_VERSIONS)
        return;
    unsigned version = ++past->attempted;
    uint32_t words[MAX_VALUE_WORDS];
    l1_bytes value = {words, make_value(key, version, words)};
    unsigned excuses = run->excuses;
    l1_status status = l1_set(run->caches[key % 2], run->set.keys[key], value, 0);
    bool in_doubt = (excuses | run->excuses) & EXCUSE_FAILOVER;
    if (status != L1_OK && !(in_doubt && status == L1_ERR_UNAVAILABLE))
        report(run, key, l1_last_error());
    run->writes += status == L1_OK;
    if (status != L1_OK || in_doubt)
        return;
    for (unsigned replaced = past->acknowledged; replaced < version; replaced++)
        past->replaced_at_ms[replaced] = now_ms();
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

/* Whether the read or sync succeeded. */
static bool check(workload *run, size_t key, l1_status status, unsigned earlier_excuses)
{
    if (status < 0 && !(status == L1_ERR_UNAVAILABLE && (earlier_excuses | run->excuses)))
        report(run, key, l1_last_error());
    return status >= 0;
}

static void read_and_check(workload *run, unsigned *random, bool may_block)
{
    l1_cache *cache = run->caches[OWN_WRITER];
    size_t key = pick_key(random);
    const history *past = &run->histories[key];
    unsigned latest = past->acknowledged;
    unsigned choice = draw(random, 10);
    unsigned excuses = run->excuses;
    bool synced = may_block && choice == 0 && check(run, key, l1_sync(cache), excuses);

    uint64_t start_ms = now_ms();
    l1_value value;
    if (!may_block)
        l1_peek(cache, run->set.keys[key], &value);
    else if (choice % 2 == 0)
        l1_get(cache, run->set.keys[key], &value);
    else
        l1_mget(cache, &run->set.keys[key], 1, &value);
    if (!check(run, key, value.status, excuses) || value.status == L1_NOT_CACHED)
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
    else if (past->replaced_at_ms[version] + run->staleness_ms < start_ms)
        report(run, key, "G2: the value was too stale");
}

static void play_role(void *context, size_t role)
{
    workload *run = context;
    unsigned random = run->seed * 101 + (unsigned)role;
    while (!run->over) {
        if (role == OWN_WRITER || role == OTHER_WRITER)
            write_next_version(run, pick_key(&random) / 2 * 2 + role);
        else
            read_and_check(run, &random, role != PEEKER);
        /* A peek is quick, so it takes several to stand a chance in a race. */
        if (role != PEEKER || draw(&random, 10) == 0)
            usleep(run->rest_us);
    }
}

static void *conduct(void *run)
{
    run_threads(THREADS, play_role, run);
    return NULL;
}

void workload_start(fixture *t, unsigned rest_us)
{
    l1_options chosen = t->options;
    t->options.url = t->url;
    t->options.max_staleness_ms = PATIENCE_MS;
    l1_cache *other = open_cache(t);
    t->options = chosen;

    workload *run = current = allocate(1, sizeof *run);
    run->seed = test_seed();
    run->caches[OWN_WRITER] = t->cache;
    run->caches[OTHER_WRITER] = other;
    run->set = keys_name("k", KEYS);
    run->rest_us = rest_us;
    run->process = getpid();
    run->staleness_ms = chosen.max_staleness_ms;
    if (pthread_create(&run->conductor, NULL, conduct, run) != 0)
        abort();
}

void workload_excuse(unsigned excuses)
{
    current->excuses = excuses;
}

void workload_await_progress(size_t reads, size_t writes)
{
    reads += current->blocking_reads;
    writes += current->writes;
    /* One at a time, so that only a standstill fails, and a slow machine does not. */
    for (size_t seen; (seen = current->blocking_reads) < reads && !current->over;)
        WAIT_UNTIL(current->over || current->blocking_reads > seen);
    for (size_t seen; (seen = current->writes) < writes && !current->over;)
        WAIT_UNTIL(current->over || current->writes > seen);
    if (current->over)
        fail_msg("%s", workload_stop());
}

const char *workload_stop(void)
{
    if (!current || current->process != getpid())
        return "";
    current->over = true;
    pthread_join(current->conductor, NULL);
    const char *failure = formatted("%s", current->failure);
    free(current);
    current = NULL;
    return failure;
}
