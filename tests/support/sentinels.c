/* A primary and its replica, under Sentinels. */
#include "shapes.h"

#include <stdlib.h>

static bool configure(deployment *self, const redis_server *sentinel)
{
    FILE *file = scratch_create(sentinel->directory, "sentinel.conf");
    if (!file)
        return deployment_fail(self, "cannot write sentinel.conf");
    /* A vote that is split is repeated after twice the failover's timeout. */
    fprintf(file,
            "sentinel monitor " SERVICE_NAME " 127.0.0.1 %d 2\n"
            "sentinel known-replica " SERVICE_NAME " 127.0.0.1 %d\n"
            "sentinel down-after-milliseconds " SERVICE_NAME " %u\n"
            "sentinel failover-timeout " SERVICE_NAME " 4000\n",
            self->nodes[0].port, self->nodes[1].port, self->failure_ms);
    for (const redis_server *peer = self->sentinels; peer < self->sentinels + SENTINEL_COUNT;
         peer++) {
        char id[NODE_ID_SIZE];
        make_node_id(peer, id);
        if (peer == sentinel)
            fprintf(file, "sentinel myid %s\n", id);
        else
            fprintf(file, "sentinel known-sentinel " SERVICE_NAME " 127.0.0.1 %d %s\n", peer->port,
                    id);
    }
    return fclose(file) == 0 || deployment_fail(self, "cannot write sentinel.conf");
}

bool sentinels_launch(deployment *self)
{
    for (int i = 0; i < 2; i++) {
        if (!deployment_run(self, deployment_prepare(self, MODE_STANDALONE)))
            return false;
    }
    if (!replicate(self, &self->nodes[1], &self->nodes[0]))
        return false;
    for (size_t i = 0; i < SENTINEL_COUNT; i++) {
        if (!deployment_prepare(self, MODE_SENTINEL))
            return false;
    }
    for (size_t i = 0; i < SENTINEL_COUNT; i++) {
        if (!configure(self, &self->sentinels[i]) || !deployment_run(self, &self->sentinels[i]))
            return false;
    }
    return true;
}

redis_server *sentinel_names(deployment *self, redis_server *sentinel)
{
    redisReply *address = admin_reply(sentinel, "SENTINEL GET-MASTER-ADDR-BY-NAME " SERVICE_NAME);
    long port = address && address->elements == 2 ? strtol(address->element[1]->str, NULL, 10) : 0;
    freeReplyObject(address);
    return deployment_node_at(self, port);
}

bool sentinels_agree(deployment *self)
{
    const redis_server *primary = deployment_primary(self, 0);
    for (size_t i = 0; i < self->sentinel_count; i++) {
        redis_server *sentinel = &self->sentinels[i];
        if (redis_server_is_up(sentinel) &&
            (sentinel_names(self, sentinel) != primary ||
             admin_says(sentinel, "failover_in_progress", "SENTINEL MASTER " SERVICE_NAME) ||
             admin_says(sentinel, "disconnected", "SENTINEL MASTER " SERVICE_NAME)))
            return false;
    }
    return primary != NULL;
}
