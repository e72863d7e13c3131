/*
 * Real topologies on loopback: one server, a primary and a replica under three Sentinels, or a
 * cluster of three primaries with a replica each. Any of them can speak TLS.
 *
 * A call that returns false or NULL leaves its cause in `error`. Calls are for one thread at a
 * time, and servers end with the thread that started them. Use server.h to kill or pause one.
 */
#ifndef SUPPORT_DEPLOYMENT_H
#define SUPPORT_DEPLOYMENT_H

#include "server.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SERVICE_NAME "main"

enum {
    SLOT_COUNT = 16384,
    SHARD_COUNT = 3,
    SENTINEL_COUNT = 3,
    MAX_NODES = 10,
    URL_SIZE = 320
};

typedef enum deployment_shape {
    SHAPE_SINGLE,
    SHAPE_SENTINEL,
    SHAPE_CLUSTER
} deployment_shape;

typedef struct deployment_plan {
    deployment_shape shape;
    bool tls;
    const char *const *node_arguments; /* as for redis_server_start */
} deployment_plan;

/* It points into itself, so it must not be moved. */
typedef struct deployment {
    deployment_plan plan;
    char url[URL_SIZE]; /* lists the first primaries or the Sentinels, and for TLS the ca_file */
    /* The first primaries and then their replicas, in the same order. Removed ones stay, dead. */
    redis_server nodes[MAX_NODES];
    size_t node_count;
    redis_server sentinels[SENTINEL_COUNT];
    size_t sentinel_count;
    certificates certificates;
    unsigned failure_ms;
    bool altered; /* in its nodes, roles or configuration, since it was started */
    char error[640];
} deployment;

/* Returns once it serves, which takes a cluster 2 s. On failure there is nothing to stop. */
bool deployment_start(deployment *self, deployment_plan plan);

/* Only starts the processes. Call deployment_settle before use. */
bool deployment_launch(deployment *self, deployment_plan plan);

/* Waits until the servers that are up agree on who serves what, and replicas are attached. */
bool deployment_settle(deployment *self);

/* Replaces every node with an empty one, and settles. Roles must be as they were at first. */
bool deployment_restart(deployment *self);

void deployment_stop(deployment *self);

/* The primary that the Sentinels or the cluster name, which may be dead. Outside one, any slot. */
redis_server *deployment_primary(deployment *self, unsigned slot);

/* A node that is up and replicates `primary`. */
redis_server *deployment_replica(deployment *self, const redis_server *primary);

/* How soon a silent server counts as failed. At first that is a minute, so that none ever does. */
bool deployment_detect_failures(deployment *self, unsigned within_ms);

/* Returns once the replica has every write that its primary has acknowledged. */
bool deployment_await_replication(deployment *self, redis_server *replica);

/* Starts a manual failover to the replica. */
bool deployment_promote(deployment *self, redis_server *replica);

/* Returns the moment that a Sentinel, or in a cluster the node itself, names it as a primary. */
bool deployment_await_promotion(deployment *self, redis_server *replica);

/* Makes a killed or superseded primary a replica of its successor, and settles. */
bool deployment_rejoin(deployment *self, redis_server *former_primary);

/* ---- Resharding a cluster ---- */

/* Adds a primary without slots, and returns once every node knows it. */
redis_server *cluster_add_node(deployment *self);

/* Has the others forget a node that has no slots, and stops it. */
bool cluster_remove_node(deployment *self, redis_server *node);

/* Moves slots with their keys, one after the other, as redis-cli does. */
bool cluster_move_slots(deployment *self, unsigned first, unsigned count, redis_server *target);

/* The steps of that: mark the slot as migrating, move a key, then move the rest and hand over. */
bool cluster_begin_move(deployment *self, unsigned slot, redis_server *target);
bool cluster_move_key(deployment *self, const char *key, redis_server *target);
bool cluster_finish_move(deployment *self, unsigned slot, redis_server *target);

/* The target claims the slot without its keys, and the owner learns of it only by gossip. */
bool cluster_seize_slot(deployment *self, unsigned slot, redis_server *target);

/* As the servers compute it. SLOT_COUNT on failure. */
unsigned cluster_slot_of(deployment *self, const char *key);

#ifdef __cplusplus
}
#endif

#endif
