/* Hits, misses and writes in Cluster, under Sentinel and over TLS, against one plain server. */
#include "scenarios/call_race.h"
#include "scenarios/hit_race.h"
#include "scenarios/scenario.h"

#include "common/progress.h"
#include "harness/cache.h"
#include "harness/target.h"

static void start_peers(const struct settings *settings)
{
    progress_stage("topologies");
    for (enum topology peer = TLS; peer <= SENTINEL; peer++) {
        if (is_selected(settings->only_peer, topology_name(peer)))
            topology_start(peer);
    }
}

static const char *run_topology_hits(const struct settings *settings, report *results)
{
    static const struct subject *const peers[] = {&l1_tls_subject, &l1_cluster_subject,
                                                  &l1_sentinel_subject, NULL};
    start_peers(settings);
    hit_race_standard_keys(
        (struct hit_race){settings, results, &l1_get_subject, peers, .peers_are_ours = true});
    topologies_stop();
    return NULL;
}

static const char *run_topology_misses(const struct settings *settings, report *results)
{
    struct keyset keys =
        keyset_make(target_prefix(), KEY_DIGITS, settings->keys, settings->value_size);
    start_peers(settings);
    for (enum topology topology = TARGET; topology < TOPOLOGY_COUNT; topology++) {
        if (topology == TARGET || topology_running(topology))
            topology_store_keys(topology, &keys, keys.count);
    }
    /* Writes come first, as in `misses`. */
    for (int reading = 0; reading <= 1; reading++) {
        struct client clients[TOPOLOGY_COUNT];
        for (enum topology topology = TARGET; topology < TOPOLOGY_COUNT; topology++)
            clients[topology] = (struct client){
                topology_name(topology), reading ? call_get : call_set, .topology = topology};
        struct call_case race = {reading ? "get" : "set", 1, &clients[TARGET],
                                 .peers = {&clients[TLS], &clients[CLUSTER], &clients[SENTINEL]}};
        call_race_run(&race, &keys, settings, results);
    }
    topologies_stop();
    keyset_free(&keys);
    call_race_finish(results);
    return NULL;
}

const struct scenario topology_hits_scenario = {
    .name = "topology-hits",
    .summary = "hits in Cluster, under Sentinel and over TLS against one plain server",
    .method = "The cases of `hits`, where each peer is a cache on another kind of deployment. So\n"
              "`speedup` is what a hit costs there, in hits on one plain server.\n",
    .options = "tracking case peer threads keys value-size memory no-huge-pages rounds round-time",
    .cases = "hot zipf uniform",
    .peers = "tls cluster sentinel",
    .defaults = {.tracking = "optin",
                 .keys = 100000,
                 .value_size = DEFAULT_VALUE_SIZE,
                 .rounds = 2 * DEFAULT_ROUNDS + 1,
                 .round_time = 0.05},
    .run = run_topology_hits};

const struct scenario topology_misses_scenario = {
    .name = "topology-misses",
    .summary = "a lone miss and a lone write there, likewise",
    .method =
        "The lone l1_set and l1_get of `misses`, where each peer is a cache on another kind of\n"
        "deployment. So `speedup` is what the call costs there, in calls to one plain server. All\n"
        "servers share a core, and in Cluster and under Sentinel each write is also replicated.\n",
    .options = "tracking case peer keys value-size rounds round-time",
    .cases = "set-same-core set-other-core get-same-core get-other-core",
    .peers = "tls cluster sentinel",
    .defaults = {.tracking = "optin",
                 .keys = 20000,
                 .value_size = DEFAULT_VALUE_SIZE,
                 .rounds = DEFAULT_ROUNDS,
                 .round_time = 0.2},
    .run = run_topology_misses};
