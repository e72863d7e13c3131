#include "harness/topologies.h"

#include "common/fatal.h"
#include "common/progress.h"
#include "harness/cache.h"
#include "harness/target.h"

#include <stdlib.h>

static struct {
    const char *name;
    deployment_plan plan;
    deployment *running;
} kinds[TOPOLOGY_COUNT] = {[TARGET] = {.name = "target"},
                           [PLAIN] = {"plain", .plan = {.shape = SHAPE_SINGLE}},
                           [TLS] = {"tls", .plan = {.shape = SHAPE_SINGLE, .tls = true}},
                           [CLUSTER] = {"cluster", .plan = {.shape = SHAPE_CLUSTER}},
                           [SENTINEL] = {"sentinel", .plan = {.shape = SHAPE_SENTINEL}}};

const char *topology_name(enum topology topology)
{
    return kinds[topology].name;
}

void topology_require(const deployment *servers, bool succeeded)
{
    exit_if_interrupted();
    if (!succeeded)
        fatal("%s", servers->error);
}

deployment *topology_start(enum topology topology)
{
    progress_detail("starting %s", kinds[topology].name);
    deployment *servers = must_allocate(1, sizeof *servers);
    deployment_plan plan = kinds[topology].plan;
    plan.node_arguments = target_server_arguments;
    bool started = deployment_start(servers, plan);
    kinds[topology].running = started ? servers : NULL;
    topology_require(servers, started);
    return servers;
}

deployment *topology_running(enum topology topology)
{
    return kinds[topology].running;
}

void topologies_stop(void)
{
    for (size_t i = 0; i < TOPOLOGY_COUNT; i++) {
        deployment *servers = kinds[i].running;
        kinds[i].running = NULL;
        if (servers)
            deployment_stop(servers);
        free(servers);
    }
}

l1_cache *topology_open_cache(enum topology topology, size_t max_memory)
{
    l1_options options = target_cache_options(max_memory, 0);
    if (topology != TARGET)
        options.url = kinds[topology].running->url;
    return cache_open(&options);
}

void topology_store_keys(enum topology topology, const struct keyset *keys, size_t count)
{
    l1_cache *cache = topology_open_cache(topology, 0);
    cache_store_keys(cache, keys, count);
    l1_close(cache);
}
