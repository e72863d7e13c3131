/* What deployment.c shares with the files for its shapes, cluster.c and sentinels.c. */
#ifndef SUPPORT_SHAPES_H
#define SUPPORT_SHAPES_H

#include "admin.h"
#include "deployment.h"

enum {
    CALM_FAILURE_MS = 60000,
    NODE_ID_SIZE = 41
};

/* Each records why, and returns false. */
bool deployment_fail(deployment *self, const char *cause);
bool deployment_blame(deployment *self, const redis_server *server);

/* Rests for a moment. After too many rounds, fails instead for want of `awaited`. */
bool deployment_keep_waiting(deployment *self, unsigned *rounds, const char *awaited);

/* Returns false from the calling function if the condition does not come true. */
#define AWAIT(self, condition)                                                                     \
    for (unsigned rounds = 0; !(condition);)                                                       \
        if (!deployment_keep_waiting(self, &rounds, #condition))                                   \
    return false

/* admin_run, with a failure recorded in the deployment. */
#define ORDER(self, server, ...) (admin_run(server, __VA_ARGS__) || deployment_blame(self, server))

/* Adds a server, and does not start it yet. */
redis_server *deployment_prepare(deployment *self, server_mode mode);
bool deployment_run(deployment *self, redis_server *server);

redis_server *deployment_node_at(deployment *self, long long port);

/* The port, padded. Configuration files give these out, so no server has to discover another. */
void make_node_id(const redis_server *server, char id[NODE_ID_SIZE]);

bool replicate(deployment *self, redis_server *replica, const redis_server *primary);

bool cluster_launch(deployment *self);
bool cluster_promote(deployment *self, redis_server *replica);
bool cluster_agrees(deployment *self);
redis_server *cluster_owner(deployment *self, unsigned slot);

bool sentinels_launch(deployment *self);
bool sentinels_agree(deployment *self);
redis_server *sentinel_names(deployment *self, redis_server *sentinel);

#endif
