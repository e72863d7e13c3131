#include "scenarios/call_race.h"

#include "common/fatal.h"
#include "common/progress.h"
#include "harness/cache.h"
#include "harness/commands.h"
#include "harness/placement.h"
#include "harness/target.h"
#include "harness/timed_run.h"
#include "harness/topologies.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

struct turn {
    const struct settings *settings;
    const struct call_case *current;
    size_t threads;
    const struct client *clients[1 + MAX_PEERS];
    const struct client *client;
    struct call common;
    redisContext **connections;
    atomic_size_t next_key;
};

void call_get(const struct call *call)
{
    if (call->count > 1) {
        cache_read_keys(call->cache, call->keys, call->first, call->count);
        return;
    }
    l1_value value;
    cache_require(l1_get(call->cache, keyset_key(call->keys, call->first), &value), "l1_get");
    l1_release(&value);
}

void call_set(const struct call *call)
{
    cache_require(
        l1_set(call->cache, keyset_key(call->keys, call->first), call->value, call->ttl_ms),
        "l1_set");
}

/* A turn ends early if the keys run out. */
static size_t step(void *context, size_t thread)
{
    struct turn *turn = context;
    struct call call = turn->common;
    call.first = atomic_fetch_add(&turn->next_key, turn->current->keys_per_call);
    if (call.first >= call.keys->count)
        return 0;
    call.count = MIN(turn->current->keys_per_call, call.keys->count - call.first);
    call.redis = turn->connections[thread];
    turn->client->call(&call);
    return call.count;
}

static redisContext *connect_client(const struct client *client)
{
    redisContext *redis = target_connect();
    if (client->kind == TRACKED_HIREDIS) {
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
    const struct client *client = turn->client = turn->clients[contender];
    turn->next_key = 0;
    l1_cache *cache = NULL;
    if (client->kind == LIBRARY)
        cache = target_open_cache(cache_budget_for(turn->common.keys), 0);
    turn->common.cache = cache;
    turn->common.source = client->source ? cache_open_source(cache, client->source) : NULL;
    turn->connections = must_allocate(turn->threads, sizeof(redisContext *));
    for (size_t i = 0; !cache && i < turn->threads; i++)
        turn->connections[i] = connect_client(client);

    struct timed_run run = {step, turn, .threads = turn->threads};
    struct pace pace = run_for(&run, turn->settings->round_time);
    if (client->call == call_get && cache_stats(cache).fetches < pace.operations)
        fatal("reads that should have missed were not sent to Redis");

    for (size_t i = 0; i < turn->threads; i++)
        redisFree(turn->connections[i]);
    free(turn->connections);
    l1_source_close(turn->common.source);
    l1_close(cache);
    if (turn->current->deletes)
        topology_store_keys(TARGET, turn->common.keys, pace.operations);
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
void call_race_run(const struct call_case *current, const struct keyset *keys,
                   const struct settings *settings, report *results)
{
    static const char *const suffixes[] = {
        [UNPINNED] = "", [SAME_CORE] = "-same-core", [OTHER_CORE] = "-other-core"};
    char *value = must_allocate(keys->value_len, 1);
    struct turn turn = {
        .settings = settings,
        .current = current,
        .threads = current->crowded ? settings->threads : 1,
        .common = {.keys = keys, .value = {value, keys->value_len}, .ttl_ms = target_ttl_ms()}};
    bool pinned = !current->crowded && placement_is_possible(SAME_CORE);
    for (enum placement placement = UNPINNED; placement <= OTHER_CORE; placement++) {
        char name[32];
        snprintf(name, sizeof name, "%s%s", current->name, suffixes[placement]);
        if (pinned == (placement != UNPINNED) && placement_is_possible(placement) &&
            is_selected(settings->only_case, name))
            compare(&turn, name, placement, results);
    }
    free(value);
}

void call_race_finish(report *results)
{
    report_note(results, "l1_ns, peer_ns: elapsed time per key, over all threads.");
    report_note(results, SPEEDUP_NOTE);
}
