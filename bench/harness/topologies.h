/*
 * Private deployments beside the target, at most one of each kind. They are pinned with the
 * target's server, and stopped however the run ends. For the main thread; any failure is fatal.
 */
#ifndef BENCH_TOPOLOGIES_H
#define BENCH_TOPOLOGIES_H

#include "harness/keyset.h"

#include <deployment.h>

enum topology {
    TARGET, /* not started here, but accepted by the last two calls */
    PLAIN,
    TLS,
    CLUSTER,
    SENTINEL,
    TOPOLOGY_COUNT
};

const char *topology_name(enum topology topology);

deployment *topology_start(enum topology topology);

/* NULL unless it is running. */
deployment *topology_running(enum topology topology);

void topologies_stop(void);

/* Ends the run, with the deployment's error, unless `succeeded`. */
void topology_require(const deployment *servers, bool succeeded);

/* Like target_open_cache. */
l1_cache *topology_open_cache(enum topology topology, size_t max_memory);

/* Stores version 0 of the first `count` keys, through a cache of its own. */
void topology_store_keys(enum topology topology, const struct keyset *keys, size_t count);

#endif
