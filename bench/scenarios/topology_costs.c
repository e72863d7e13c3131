/* Hits in Cluster, under Sentinel and over TLS, against one plain server. */
#include "scenarios/hit_race.h"
#include "scenarios/scenario.h"

#include "common/progress.h"
#include "harness/topologies.h"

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
