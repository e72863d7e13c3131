/* Calls that go to Redis, against the same work on blocking hiredis connections. */
#include "scenarios/call_race.h"
#include "scenarios/scenario.h"

#include "common/progress.h"
#include "harness/cache.h"
#include "harness/commands.h"
#include "harness/target.h"

static void mset_cached(const struct call *call)
{
    l1_bytes keys[BATCH_KEYS];
    l1_bytes values[BATCH_KEYS];
    for (size_t i = 0; i < call->count; i++) {
        keys[i] = keyset_key(call->keys, call->first + i);
        values[i] = call->value;
    }
    l1_write_options how = L1_WRITE_OPTIONS_INIT;
    how.ttl_ms = call->ttl_ms;
    cache_require(l1_mset(call->cache, keys, values, call->count, &how, NULL), "l1_mset");
}

static void mdel_cached(const struct call *call)
{
    l1_bytes keys[BATCH_KEYS];
    for (size_t i = 0; i < call->count; i++)
        keys[i] = keyset_key(call->keys, call->first + i);
    cache_require(l1_mdel(call->cache, keys, call->count, NULL, NULL), "l1_mdel");
}

static void get_bare(const struct call *call)
{
    freeReplyObject(command_get(call->redis, keyset_key(call->keys, call->first)));
}

/* What a client must send to cache these keys safely. It keeps none of the values. */
static void get_tracked(const struct call *call)
{
    redisContext *redis = call->redis;
    for (size_t i = 0; i < call->count; i++)
        command_append_tracked_get(redis, keyset_key(call->keys, call->first + i));
    command_discard_replies(redis, TRACKED_GET_REPLIES * call->count);
}

/* `paired` adds what any client must send to revoke a lease: a DEL of a second, absent key. */
static void write_by_hand(const struct call *call, bool deleting, bool paired)
{
    for (size_t i = 0; i < call->count; i++) {
        l1_bytes key = keyset_key(call->keys, call->first + i);
        if (paired)
            command_append(call->redis, (l1_bytes[]){l1_str("DEL"), {key.data, key.len - 1}}, 2);
        if (deleting)
            command_append(call->redis, (l1_bytes[]){l1_str("DEL"), key}, 2);
        else
            command_append_set(call->redis, key, call->value, call->ttl_ms, false);
    }
    command_discard_replies(call->redis, (paired ? 2 : 1) * call->count);
}

static void set_bare(const struct call *call)
{
    write_by_hand(call, false, false);
}

static void set_paired(const struct call *call)
{
    write_by_hand(call, false, true);
}

static void del_bare(const struct call *call)
{
    write_by_hand(call, true, false);
}

static void del_paired(const struct call *call)
{
    write_by_hand(call, true, true);
}

static const struct client cached_reader = {"libl1cache", call_get, .kind = LIBRARY};
static const struct client cached_writer = {"libl1cache", call_set, .kind = LIBRARY};
static const struct client batch_writer = {"libl1cache", mset_cached, .kind = LIBRARY};
static const struct client batch_deleter = {"libl1cache", mdel_cached, .kind = LIBRARY};
static const struct client bare_reader = {"bare", get_bare, .kind = BARE_HIREDIS};
static const struct client tracked_reader = {"tracked", get_tracked, .kind = TRACKED_HIREDIS};
static const struct client bare_writer = {"bare", set_bare, .kind = BARE_HIREDIS};
static const struct client paired_writer = {"paired", set_paired, .kind = BARE_HIREDIS};
static const struct client bare_deleter = {"bare", del_bare, .kind = BARE_HIREDIS};
static const struct client paired_deleter = {"paired", del_paired, .kind = BARE_HIREDIS};

/* Writes come first: later, each key's first write would also have Redis forget its readers. */
static const struct call_case cases[] = {
    {"set", 1, &cached_writer, .peers = {&bare_writer}},
    {"mset", BATCH_KEYS, &batch_writer, .peers = {&bare_writer, &paired_writer}},
    {"mdel", BATCH_KEYS, &batch_deleter, {&bare_deleter, &paired_deleter}, .deletes = true},
    {"get", 1, &cached_reader, .peers = {&bare_reader, &tracked_reader}},
    {"crowd", 1, &cached_reader, {&bare_reader, &tracked_reader}, .crowded = true},
    {"mget", BATCH_KEYS, &cached_reader, .peers = {&tracked_reader}},
};

static const char *run_misses(const struct settings *settings, report *results)
{
    struct keyset keys = target_keyset(settings->keys, settings->value_size);
    progress_stage("misses");
    target_load(&keys);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        call_race_run(&cases[i], &keys, settings, results);
    target_unload();
    keyset_free(&keys);
    call_race_finish(results);
    report_note(results, "bare: only GET, SET or DEL, pipelined for a batch. paired: with a DEL of "
                         "a second key, as for a lease.");
    report_note(results, "tracked: CLIENT CACHING, GET and PTTL, pipelined. No peer keeps values.");
    return NULL;
}

const struct scenario misses_scenario = {
    .name = "misses",
    .summary = "misses and writes against blocking hiredis connections",
    .method =
        "A lone caller's l1_set and l1_get miss; its l1_mset, l1_mget and l1_mdel of 100 keys;\n"
        "and misses from a crowd of threads, each of which has its own connection on the peer's\n"
        "side. Every turn starts with an empty cache and uses no key twice. With a private Redis,\n"
        "a lone caller and the I/O thread are pinned to the server's core, and then to another.\n",
    .options = "url prefix case peer threads keys value-size rounds round-time",
    .cases = "set-same-core set-other-core mset-same-core mset-other-core get-same-core "
             "get-other-core crowd mget-same-core mget-other-core mdel-same-core mdel-other-core",
    .peers = "bare tracked paired",
    .defaults = {.threads = 64,
                 .keys = 200000,
                 .value_size = DEFAULT_VALUE_SIZE,
                 .rounds = DEFAULT_ROUNDS,
                 .round_time = 0.2},
    .run = run_misses};
