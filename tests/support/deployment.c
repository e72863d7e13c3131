#include "shapes.h"

#include <string.h>
#include <unistd.h>

enum {
    REST_US = 5000,
    MAX_ROUNDS = 6000
};

bool deployment_fail(deployment *self, const char *cause)
{
    snprintf(self->error, sizeof self->error, "%s", cause);
    return false;
}

bool deployment_blame(deployment *self, const redis_server *server)
{
    char cause[sizeof server->error];
    memcpy(cause, server->error, sizeof cause);
    return deployment_fail(self, cause);
}

bool deployment_keep_waiting(deployment *self, unsigned *rounds, const char *awaited)
{
    usleep(REST_US);
    if (++*rounds < MAX_ROUNDS)
        return true;
    snprintf(self->error, sizeof self->error, "gave up waiting until %s", awaited);
    return false;
}

redis_server *deployment_prepare(deployment *self, server_mode mode)
{
    bool is_node = mode != MODE_SENTINEL;
    if (is_node && self->node_count == MAX_NODES) {
        deployment_fail(self, "too many nodes");
        return NULL;
    }
    redis_server *server =
        is_node ? &self->nodes[self->node_count++] : &self->sentinels[self->sentinel_count++];
    if (!redis_server_prepare(server, mode)) {
        deployment_blame(self, server);
        return NULL;
    }
    server->tls = self->plan.tls ? &self->certificates : NULL;
    server->extra_arguments = is_node ? self->plan.node_arguments : NULL;
    return server;
}

bool deployment_run(deployment *self, redis_server *server)
{
    if (!server)
        return false;
    if (!redis_server_restart(server))
        return deployment_blame(self, server);
    /* A replica may take over however long ago it last heard from its primary. */
    return server->mode != MODE_CLUSTER_NODE ||
           (ORDER(self, server, "CONFIG SET cluster-replica-validity-factor 0") &&
            ORDER(self, server, "CONFIG SET cluster-node-timeout %u", self->failure_ms));
}

redis_server *deployment_node_at(deployment *self, long long port)
{
    for (size_t i = 0; i < self->node_count; i++) {
        if (self->nodes[i].port == port && self->nodes[i].directory[0] != '\0')
            return &self->nodes[i];
    }
    deployment_fail(self, "no node is named as the primary");
    return NULL;
}

void make_node_id(const redis_server *server, char id[NODE_ID_SIZE])
{
    snprintf(id, NODE_ID_SIZE, "%040d", server->port);
}

bool replicate(deployment *self, redis_server *replica, const redis_server *primary)
{
    return primary && ORDER(self, replica, "REPLICAOF 127.0.0.1 %d", primary->port);
}

static void write_url(deployment *self)
{
    bool has_sentinels = self->sentinel_count > 0;
    const redis_server *seeds = has_sentinels ? self->sentinels : self->nodes;
    size_t count = self->plan.shape == SHAPE_CLUSTER ? SHARD_COUNT : self->sentinel_count;
    FILE *url = fmemopen(self->url, sizeof self->url, "w");
    fprintf(url, "redis%s%s://127.0.0.1:%d", self->plan.tls ? "s" : "",
            has_sentinels ? "+sentinel" : "", seeds[0].port);
    for (size_t i = 1; i < count; i++)
        fprintf(url, ",127.0.0.1:%d", seeds[i].port);
    if (has_sentinels)
        fprintf(url, "/" SERVICE_NAME);
    if (self->plan.tls)
        fprintf(url, "?ca_file=%s", self->certificates.ca_file);
    fclose(url);
}

static bool launch_servers(deployment *self)
{
    if (self->plan.tls && !certificates_make(&self->certificates))
        return deployment_fail(self, "cannot make certificates, which takes OpenSSL");
    if (self->plan.shape == SHAPE_SINGLE)
        return deployment_run(self, deployment_prepare(self, MODE_STANDALONE));
    return self->plan.shape == SHAPE_CLUSTER ? cluster_launch(self) : sentinels_launch(self);
}

bool deployment_launch(deployment *self, deployment_plan plan)
{
    *self = (deployment){.plan = plan, .failure_ms = CALM_FAILURE_MS};
    if (!launch_servers(self)) {
        deployment_stop(self);
        return false;
    }
    write_url(self);
    return true;
}

bool deployment_start(deployment *self, deployment_plan plan)
{
    if (deployment_launch(self, plan) && deployment_settle(self))
        return true;
    deployment_stop(self);
    return false;
}

bool deployment_restart(deployment *self)
{
    for (size_t i = 0; i < self->node_count; i++)
        redis_server_kill(&self->nodes[i]);
    for (size_t i = 0; i < self->node_count; i++) {
        if (!deployment_run(self, &self->nodes[i]))
            return false;
    }
    return (self->plan.shape != SHAPE_SENTINEL || replicate(self, &self->nodes[1], self->nodes)) &&
           deployment_settle(self);
}

void deployment_stop(deployment *self)
{
    for (size_t i = 0; i < self->sentinel_count; i++)
        redis_server_stop(&self->sentinels[i]);
    for (size_t i = 0; i < self->node_count; i++)
        redis_server_stop(&self->nodes[i]);
    certificates_remove(&self->certificates);
}

/* NULL unless the node is up and a replica. */
static redis_server *followed_by(deployment *self, redis_server *node)
{
    redisReply *role = admin_reply(node, "ROLE");
    redis_server *primary = role && strcmp(role->element[0]->str, "master") != 0
                                ? deployment_node_at(self, role->element[2]->integer)
                                : NULL;
    freeReplyObject(role);
    return primary;
}

static bool replicas_are_attached(deployment *self)
{
    for (redis_server *node = self->nodes; node < self->nodes + self->node_count; node++) {
        redis_server *primary = followed_by(self, node);
        if (primary && redis_server_is_up(primary) &&
            !admin_says(node, "master_link_status:up", "INFO replication"))
            return false;
    }
    return true;
}

bool deployment_settle(deployment *self)
{
    if (self->plan.shape == SHAPE_CLUSTER) {
        AWAIT(self, cluster_agrees(self));
    } else {
        AWAIT(self, sentinels_agree(self));
    }
    AWAIT(self, replicas_are_attached(self));
    return true;
}

/* The last one if none is up, which then fails whatever it is asked. */
static redis_server *first_sentinel_up(deployment *self)
{
    size_t i = 0;
    while (i + 1 < self->sentinel_count && !redis_server_is_up(&self->sentinels[i]))
        i++;
    return &self->sentinels[i];
}

redis_server *deployment_primary(deployment *self, unsigned slot)
{
    if (self->plan.shape == SHAPE_SINGLE)
        return &self->nodes[0];
    return self->plan.shape == SHAPE_CLUSTER ? cluster_owner(self, slot)
                                             : sentinel_names(self, first_sentinel_up(self));
}

redis_server *deployment_replica(deployment *self, const redis_server *primary)
{
    for (size_t i = 0; i < self->node_count; i++) {
        if (followed_by(self, &self->nodes[i]) == primary)
            return &self->nodes[i];
    }
    deployment_fail(self, "the primary has no replica");
    return NULL;
}

bool deployment_detect_failures(deployment *self, unsigned within_ms)
{
    self->failure_ms = within_ms;
    self->altered = true;
    bool is_cluster = self->plan.shape == SHAPE_CLUSTER;
    redis_server *watchers = is_cluster ? self->nodes : self->sentinels;
    const char *command = is_cluster ? "CONFIG SET cluster-node-timeout %u"
                                     : "SENTINEL SET " SERVICE_NAME " down-after-milliseconds %u";
    for (size_t i = 0; i < (is_cluster ? self->node_count : self->sentinel_count); i++) {
        if (redis_server_is_up(&watchers[i]) && !ORDER(self, &watchers[i], command, within_ms))
            return false;
    }
    return true;
}

/* A primary's is in second place, and a replica's last. */
static long long offset_of(redis_server *node, size_t place)
{
    redisReply *role = node ? admin_reply(node, "ROLE") : NULL;
    long long offset = role && place < role->elements ? role->element[place]->integer : -1;
    freeReplyObject(role);
    return offset;
}

bool deployment_await_replication(deployment *self, redis_server *replica)
{
    long long written = offset_of(followed_by(self, replica), 1);
    AWAIT(self, offset_of(replica, 4) >= written);
    return true;
}

bool deployment_promote(deployment *self, redis_server *replica)
{
    self->altered = true;
    /* On Redis 6.2, a primary that has just stepped down replicates nothing for ten seconds. */
    if (!deployment_await_replication(self, replica))
        return false;
    if (self->plan.shape == SHAPE_CLUSTER)
        return cluster_promote(self, replica);
    /* It refuses until it has heard from the replica. */
    AWAIT(self, admin_run(first_sentinel_up(self), "SENTINEL FAILOVER " SERVICE_NAME));
    return true;
}

static bool is_promoted(deployment *self, redis_server *replica)
{
    for (size_t i = 0; i < self->sentinel_count; i++) {
        if (sentinel_names(self, &self->sentinels[i]) == replica)
            return true;
    }
    return self->plan.shape == SHAPE_CLUSTER && admin_says(replica, "master", "ROLE");
}

bool deployment_await_promotion(deployment *self, redis_server *replica)
{
    AWAIT(self, is_promoted(self, replica));
    return true;
}

bool deployment_rejoin(deployment *self, redis_server *former_primary)
{
    if (!deployment_settle(self))
        return false;
    redis_server_resume(former_primary);
    if (former_primary->pid == 0 && !deployment_run(self, former_primary))
        return false;
    /* The Sentinels would do this too, but only some ten seconds later. */
    if (self->plan.shape == SHAPE_SENTINEL &&
        !replicate(self, former_primary, deployment_primary(self, 0)))
        return false;
    AWAIT(self, followed_by(self, former_primary));
    return deployment_settle(self);
}
