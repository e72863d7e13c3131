/* Cached commands: hits on fields, and a key with very many results. */
#include "scenarios/hit_race.h"
#include "scenarios/scenario.h"

#include "common/meters.h"
#include "common/progress.h"
#include "harness/cache.h"
#include "harness/commands.h"
#include "harness/rounds.h"
#include "harness/target.h"
#include "harness/timed_run.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    FILLING_THREADS = 64, /* commands have no batch form, so a crowd does the pipelining */
    STORES_PER_BATCH = 1000
};

/* ---- A keyset's values as fields of hashes, which go when the private server is flushed ---- */

struct field {
    l1_bytes hash, name;
};

typedef struct field field_fn(l1_bytes key);

/* The key itself may hold the string that l1_get reads. */
static inline struct field in_own_hash(l1_bytes key)
{
    return (struct field){{(const char *)key.data + 1, key.len - 1}, l1_str("value")};
}

static inline struct field in_one_hash(l1_bytes key)
{
    return (struct field){l1_str("everyone"), key};
}

static void store_fields(const struct keyset *keys, size_t count, field_fn *field_of)
{
    redisContext *redis = target_connect();
    char *value = must_allocate(keys->value_len, 1);
    for (size_t i = 0; i < count; i++) {
        struct field field = field_of(keyset_key(keys, i));
        subject_value(keys, i, value);
        command_append(
            redis, (l1_bytes[]){l1_str("HSET"), field.hash, field.name, {value, keys->value_len}},
            4);
        if (i % STORES_PER_BATCH == STORES_PER_BATCH - 1 || i == count - 1)
            command_discard_replies(redis, i % STORES_PER_BATCH + 1);
    }
    free(value);
    redisFree(redis);
}

HIT_FUNCTION read_field(l1_cache *cache, struct field field)
{
    l1_value value;
    return first_byte_and_release(l1_hget(cache, field.hash, field.name, &value), &value);
}

struct filling {
    l1_cache *cache;
    const struct keyset *keys;
    size_t count;
    field_fn *field_of;
    atomic_size_t next;
};

static size_t fill_step(void *context, size_t thread)
{
    (void)thread;
    struct filling *filling = context;
    size_t number = filling->next++;
    if (number >= filling->count)
        return 0;
    read_field(filling->cache, filling->field_of(keyset_key(filling->keys, number)));
    return 1;
}

/* Stores the first `count` values, and opens a cache that holds them. */
static l1_cache *open_with_fields(const struct keyset *keys, size_t count, field_fn *field_of)
{
    store_fields(keys, count, field_of);
    struct filling filling = {target_open_cache(2 * cache_budget_for(keys), 0), keys, count,
                              field_of, 0};
    struct timed_run run = {fill_step, &filling, .threads = FILLING_THREADS};
    while (filling.next < count) {
        progress_detail("filling the cache, %zu%%", filling.next * 100 / count);
        run_for(&run, 1);
    }
    if (cache_stats(filling.cache).evictions > 0)
        fatal("the cache did not keep all %zu fields; raise --memory", count);
    return filling.cache;
}

/* ---- l1_hget against l1_get ---- */

#define FIELD_SUBJECT(layout, label)                                                               \
    static void *open_##layout(const struct keyset *keys, size_t threads)                          \
    {                                                                                              \
        (void)threads;                                                                             \
        return open_with_fields(keys, keys->count, layout);                                        \
    }                                                                                              \
    HIT_FUNCTION hit_##layout(void *cache, l1_bytes key)                                           \
    {                                                                                              \
        return read_field(cache, layout(key));                                                     \
    }                                                                                              \
    static uint64_t read_##layout(void *cache, size_t thread, const char *keys, size_t key_len,    \
                                  size_t count)                                                    \
    {                                                                                              \
        (void)thread;                                                                              \
        return hit_loop(hit_##layout, cache, keys, key_len, count);                                \
    }                                                                                              \
    static struct subject subject_##layout(void)                                                   \
    {                                                                                              \
        struct subject subject = l1_get_subject;                                                   \
        subject.name = label;                                                                      \
        subject.configuration = "l1_hget";                                                         \
        subject.open = open_##layout;                                                              \
        subject.read = read_##layout;                                                              \
        return subject;                                                                            \
    }

FIELD_SUBJECT(in_own_hash, "many-hashes")
FIELD_SUBJECT(in_one_hash, "one-hash")

static const char *run_field_hits(const struct settings *settings, report *results)
{
    const struct subject layouts[] = {subject_in_own_hash(), subject_in_one_hash()};
    const struct subject *const peers[] = {&layouts[0], &layouts[1], NULL};
    return hit_race_standard_keys(
        (struct hit_race){settings, results, &l1_get_subject, peers, .peers_are_ours = true});
}

/* ---- The invalidation behind that of a key with very many results ---- */

/* One packet changes the hash and then another key. The clock stops when that one has left L1. */
static double time_next_invalidation(const struct keyset *keys, size_t results)
{
    l1_bytes next = l1_str("next");
    redisContext *redis = target_connect();
    freeReplyObject(command_reply(redis, "SET next 1"));
    l1_cache *cache = open_with_fields(keys, results, in_one_hash);
    while (!cache_holds(cache, next)) {
        l1_value value;
        first_byte_and_release(l1_get(cache, next, &value), &value);
    }
    l1_bytes hash = in_one_hash(next).hash;
    command_append(redis, (l1_bytes[]){l1_str("HSET"), hash, next, next}, 4);
    command_append(redis, (l1_bytes[]){l1_str("DEL"), next}, 2);
    uint64_t start_ns = now_ns();
    command_discard_replies(redis, 2);
    while (cache_holds(cache, next))
        sched_yield();
    double elapsed_ns = (double)(now_ns() - start_ns);
    l1_close(cache);
    redisFree(redis);
    return elapsed_ns;
}

static double take_dropping_turn(void *keys, size_t contender, size_t round)
{
    (void)round;
    return time_next_invalidation(keys, contender ? ((struct keyset *)keys)->count : 1);
}

static const char *run_dropping(const struct settings *settings, report *results)
{
    progress_stage("dropping");
    struct keyset keys = target_keyset(settings->keys, settings->value_size);
    struct standing standings[2];
    play_rounds(take_dropping_turn, &keys, 2, settings->rounds, standings);
    for (size_t i = 0; i < 2; i++) {
        report_fields *row = report_row(results, "dropping");
        report_number(row, "results", i ? (double)keys.count : 1);
        report_number(row, "next_gone_ns", standings[i].ns);
    }
    keyset_free(&keys);
    report_note(results, "next_gone_ns: from sending a write to the hash and then one to another "
                         "key, until that key has left L1.");
    return NULL;
}

const struct scenario field_hits_scenario = {
    .name = "field-hits",
    .summary = "l1_hget hits against l1_get hits",
    .method = "The cases of `hits`, where each peer reads the same values through l1_hget: from a\n"
              "hash for each, or as the fields of one hash. So `speedup` is what a hit through\n"
              "l1_hget costs, in l1_get hits.\n",
    .options = "case peer threads keys value-size memory no-huge-pages rounds round-time",
    .cases = "hot zipf uniform",
    .peers = "many-hashes one-hash",
    .defaults = {.value_size = DEFAULT_VALUE_SIZE, .rounds = DEFAULT_ROUNDS, .round_time = 0.1},
    .run = run_field_hits};

const struct scenario dropping_scenario = {
    .name = "dropping",
    .summary = "the invalidation of a key with very many cached replies",
    .method =
        "How soon the next invalidation lands, behind that of a hash with 1 cached field, or\n"
        "with --keys of them.\n",
    .options = "keys value-size rounds",
    .defaults = {.keys = 100000, .value_size = DEFAULT_VALUE_SIZE, .rounds = DEFAULT_ROUNDS},
    .run = run_dropping};
