/* Calls that go to Redis, against the same work on blocking hiredis connections. */
#include "scenarios/scenario.h"

#include "common/fatal.h"
#include "common/progress.h"
#include "harness/cache.h"
#include "harness/commands.h"
#include "harness/placement.h"
#include "harness/rounds.h"
#include "harness/target.h"
#include "harness/timed_run.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    BATCH_KEYS = 100,
    MAX_PEERS = 2
};

struct turn;

struct client {
    const char *name;
    bool tracked;
    /* Reads or writes `count` keys from number `first` on. The library has no `redis`. */
    void (*call)(const struct turn *turn, redisContext *redis, size_t first, size_t count);
};

struct miss_case {
    const char *name;
    bool crowded;
    size_t keys_per_call;
    const struct client *library;
    const struct client *peers[MAX_PEERS];
};

struct turn {
    const struct settings *settings;
    const struct keyset *keys;
    l1_bytes value;
    uint64_t ttl_ms;
    const struct miss_case *current;
    size_t threads;
    const struct client *clients[1 + MAX_PEERS];
    const struct client *client;
    l1_cache *cache;
    redisContext **connections;
    atomic_size_t next_key;
};

static void get_cached(const struct turn *turn, redisContext *redis, size_t first, size_t count)
{
    (void)redis;
    if (count > 1) {
        cache_read_keys(turn->cache, turn->keys, first, count);
        return;
    }
    l1_value value;
    cache_require(l1_get(turn->cache, keyset_key(turn->keys, first), &value), "l1_get");
    l1_release(&value);
}

static void set_cached(const struct turn *turn, redisContext *redis, size_t first, size_t count)
{
    (void)redis;
    (void)count;
    cache_require(l1_set(turn->cache, keyset_key(turn->keys, first), turn->value, turn->ttl_ms),
                  "l1_set");
}

static void get_bare(const struct turn *turn, redisContext *redis, size_t first, size_t count)
{
    (void)count;
    freeReplyObject(command_get(redis, keyset_key(turn->keys, first)));
}

/* What a client must send to cache these keys safely. It keeps none of the values. */
static void get_tracked(const struct turn *turn, redisContext *redis, size_t first, size_t count)
{
    for (size_t number = first; number < first + count; number++) {
        l1_bytes key = keyset_key(turn->keys, number);
        command_append(redis, (l1_bytes[]){l1_str("CLIENT"), l1_str("CACHING"), l1_str("YES")}, 3);
        command_append(redis, (l1_bytes[]){l1_str("GET"), key}, 2);
        command_append(redis, (l1_bytes[]){l1_str("PTTL"), key}, 2);
    }
    command_discard_replies(redis, 3 * count);
}

static void set_bare(const struct turn *turn, redisContext *redis, size_t first, size_t count)
{
    (void)count;
    command_append_set(redis, keyset_key(turn->keys, first), turn->value, turn->ttl_ms, false);
    command_discard_replies(redis, 1);
}

static const struct client cached_reader = {"libl1cache", false, get_cached};
static const struct client cached_writer = {"libl1cache", false, set_cached};
static const struct client bare_reader = {"bare", false, get_bare};
static const struct client tracked_reader = {"tracked", true, get_tracked};
static const struct client bare_writer = {"bare", false, set_bare};

/* Writes come first: later, each key's first write would also have Redis forget its readers. */
static const struct miss_case cases[] = {
    {"set", false, 1, &cached_writer, {&bare_writer}},
    {"get", false, 1, &cached_reader, {&bare_reader, &tracked_reader}},
    {"crowd", true, 1, &cached_reader, {&bare_reader, &tracked_reader}},
    {"mget", false, BATCH_KEYS, &cached_reader, {&tracked_reader}},
};

/* No key is used twice in a turn, which ends early if they run out. */
static size_t step(void *context, size_t thread)
{
    struct turn *turn = context;
    size_t first = atomic_fetch_add(&turn->next_key, turn->current->keys_per_call);
    if (first >= turn->keys->count)
        return 0;
    size_t count = MIN(turn->current->keys_per_call, turn->keys->count - first);
    turn->client->call(turn, turn->connections[thread], first, count);
    return count;
}

static redisContext *connect_client(const struct client *client)
{
    redisContext *redis = target_connect();
    if (client->tracked) {
        freeReplyObject(command_reply(redis, "HELLO 3"));
        freeReplyObject(command_reply(redis, "CLIENT TRACKING ON OPTIN"));
    }
    return redis;
}

/* Each turn has new connections, and the library an empty cache whose I/O thread is placed too. */
static double take_turn(void *context, size_t contender, size_t round)
{
    (void)round;
    struct turn *turn = context;
    turn->client = turn->clients[contender];
    turn->next_key = 0;
    turn->cache = contender == 0 ? target_open_cache(cache_budget_for(turn->keys), 0) : NULL;
    turn->connections = must_allocate(turn->threads, sizeof(redisContext *));
    for (size_t i = 0; !turn->cache && i < turn->threads; i++)
        turn->connections[i] = connect_client(turn->client);

    struct timed_run run = {step, turn, .threads = turn->threads};
    struct pace pace = run_for(&run, turn->settings->round_time);
    if (turn->client == &cached_reader && cache_stats(turn->cache).fetches < pace.operations)
        fatal("reads that should have missed were not sent to Redis");

    for (size_t i = 0; i < turn->threads; i++)
        redisFree(turn->connections[i]);
    free(turn->connections);
    l1_close(turn->cache);
    return pace.ns_each / (double)turn->threads;
}

static void compare(struct turn *turn, const char *name, enum placement placement, report *results)
{
    size_t count = 0;
    turn->clients[count++] = turn->current->library;
    for (size_t i = 0; i < MAX_PEERS; i++) {
        const struct client *peer = turn->current->peers[i];
        if (peer && is_selected(turn->settings->only_peer, peer->name))
            turn->clients[count++] = peer;
    }
    if (count == 1)
        return;
    progress_stage("%s", name);
    struct standing standings[1 + MAX_PEERS];
    place(placement);
    play_rounds(take_turn, turn, count, turn->settings->rounds, standings);
    place(UNPINNED);
    for (size_t peer = 1; peer < count; peer++) {
        report_fields *row = report_row(results, "cases");
        report_text(row, "case", name);
        report_number(row, "threads", (double)turn->threads);
        report_standing(row, &standings[0], turn->clients[peer]->name, &standings[peer]);
        report_number(row, "l1_per_s", 1e9 / standings[0].ns);
        report_number(row, "peer_per_s", 1e9 / standings[peer].ns);
    }
}

/* A lone caller is pinned both ways where that can be done; a crowd needs every core. */
static void run_case(struct turn *turn, report *results)
{
    static const char *const suffixes[] = {
        [UNPINNED] = "", [SAME_CORE] = "-same-core", [OTHER_CORE] = "-other-core"};
    bool pinned = !turn->current->crowded && placement_is_possible(SAME_CORE);
    turn->threads = turn->current->crowded ? turn->settings->threads : 1;
    for (enum placement placement = UNPINNED; placement <= OTHER_CORE; placement++) {
        char name[32];
        snprintf(name, sizeof name, "%s%s", turn->current->name, suffixes[placement]);
        if (pinned == (placement != UNPINNED) && placement_is_possible(placement) &&
            is_selected(turn->settings->only_case, name))
            compare(turn, name, placement, results);
    }
}

static const char *run_misses(const struct settings *settings, report *results)
{
    struct keyset keys =
        keyset_make(target_prefix(), KEY_DIGITS, settings->keys, settings->value_size);
    char *value = must_allocate(keys.value_len, 1);
    struct turn turn = {settings, &keys, {value, keys.value_len}, .ttl_ms = target_ttl_ms()};
    progress_stage("misses");
    target_load(&keys);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        turn.current = &cases[i];
        run_case(&turn, results);
    }
    target_unload();
    free(value);
    keyset_free(&keys);
    report_note(results, "l1_ns, peer_ns: elapsed time per key, over all threads.");
    report_note(results, SPEEDUP_NOTE);
    report_note(results, "bare: only GET or SET. tracked: CLIENT CACHING, GET and PTTL, pipelined. "
                         "Neither keeps values.");
    return NULL;
}

const struct scenario misses_scenario = {
    .name = "misses",
    .summary = "misses and writes against blocking hiredis connections",
    .method =
        "A lone caller's l1_set, l1_get miss and l1_mget of 100 misses, and misses from a crowd "
        "of\n"
        "threads, each of which has its own connection on the peer's side. Every turn starts with\n"
        "an empty cache and reads no key twice. With a private Redis, a lone caller and the I/O\n"
        "thread are pinned to the server's core, and then to another.\n",
    .options = "url prefix case peer threads keys value-size rounds round-time",
    .cases = "set-same-core set-other-core get-same-core get-other-core crowd mget-same-core "
             "mget-other-core",
    .peers = "bare tracked",
    .defaults = {.threads = 64,
                 .keys = 200000,
                 .value_size = DEFAULT_VALUE_SIZE,
                 .rounds = DEFAULT_ROUNDS,
                 .round_time = 0.2},
    .run = run_misses};
