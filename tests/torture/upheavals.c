/* Faults that change which server has a key. */
#include "stage.h"

#include "admin.h"
#include "wait.h"

enum {
    FAILOVER_ATTEMPTS = 2
};

static unsigned index_of(const stage *self, const redis_server *node)
{
    return (unsigned)(node - self->servers->nodes);
}

/* The slot of some of the round's keys, or at times that of its pending writes. */
static unsigned pick_slot(stage *self)
{
    deployment *servers = self->servers;
    unsigned slot = cluster_slot_of(servers, key_name(draw(&self->random, GROUP_COUNT)).data);
    if (draw(&self->random, 4) != 0)
        return slot;
    for (size_t i = 0; i < servers->node_count; i++) {
        redisReply *found = admin_reply(&servers->nodes[i], "KEYS *:records");
        if (found && found->elements > 0)
            slot = cluster_slot_of(servers, found->element[0]->str);
        freeReplyObject(found);
    }
    return slot;
}

static redis_server *pick_other_primary(stage *self, const redis_server *owner)
{
    deployment *servers = self->servers;
    size_t first = draw(&self->random, (unsigned)servers->node_count);
    for (size_t i = 0; i < servers->node_count; i++) {
        redis_server *node = &servers->nodes[(first + i) % servers->node_count];
        if (node != owner && admin_says(node, "master", "ROLE"))
            return node;
    }
    return NULL;
}

/* The slot stays half moved for a while, with some keys apart from their companions. */
bool move_slot(stage *self)
{
    deployment *servers = self->servers;
    unsigned slot = pick_slot(self);
    redis_server *owner = deployment_primary(servers, slot);
    redis_server *target = pick_other_primary(self, owner);
    if (!owner || !target)
        return false;
    past->keys_moved = true;
    past->importer = index_of(self, target);
    if (!cluster_begin_move(servers, slot, target))
        return false;
    redisReply *keys = admin_reply(owner, "CLUSTER GETKEYSINSLOT %u 100", slot);
    for (size_t i = 0; keys && i < keys->elements; i++) {
        const redisReply *key = keys->element[i];
        if (draw(&self->random, 2))
            admin_run(owner, "MIGRATE 127.0.0.1 %d %b 0 20000", target->port, key->str, key->len);
    }
    freeReplyObject(keys);
    linger(self);
    /* A key that both nodes have stops the move. A soak keeps no history, and can drop both. */
    return cluster_finish_move(servers, slot, target) ||
           (past->plan.soaks && tell_primaries(self, "FLUSHALL") &&
            cluster_finish_move(servers, slot, target));
}

/* The old owner drops the slot's keys once it hears of it, and announces nothing. */
bool seize_slot(stage *self)
{
    deployment *servers = self->servers;
    unsigned slot = pick_slot(self);
    redis_server *target = pick_other_primary(self, deployment_primary(servers, slot));
    past->keys_moved = true;
    past->cache_era++;
    past->plain_era++;
    if (!target || !cluster_seize_slot(servers, slot, target))
        return false;
    past->cache_era++;
    past->plain_era++;
    return true;
}

/* What was confirmed so far is on the replica once this returns. Later writes may be lost. */
static bool begin_losses(stage *self, redis_server *replica)
{
    past->lost_tags = true;
    past->cache_era++;
    past->plain_era++;
    return deployment_await_replication(self->servers, replica);
}

static bool await_successor(stage *self, redis_server *replica)
{
    if (!deployment_await_promotion(self->servers, replica) || !deployment_settle(self->servers))
        return false;
    past->primary = index_of(self, replica);
    return true;
}

static redis_server *pick_replica(stage *self, redis_server **primary)
{
    deployment *servers = self->servers;
    past->keys_moved = true;
    if (!deployment_settle(servers))
        return NULL;
    *primary =
        deployment_primary(servers, servers->plan.shape == SHAPE_CLUSTER ? pick_slot(self) : 0);
    return *primary ? deployment_replica(servers, *primary) : NULL;
}

/* Failovers are ordered, since a timeout short enough to wait for would also strike by itself. */
static bool usurp(stage *self, redis_server *replica)
{
    deployment *servers = self->servers;
    /* On a loaded machine a Sentinel may give a failover up. */
    for (unsigned attempt = 0; attempt < FAILOVER_ATTEMPTS; attempt++) {
        bool is_ordered = servers->plan.shape == SHAPE_SENTINEL
                              ? deployment_promote(servers, replica)
                              : admin_run(replica, "CLUSTER FAILOVER TAKEOVER");
        if (is_ordered && await_successor(self, replica))
            return true;
    }
    return false;
}

/* A cluster's nodes will not vote on the same replica again for minutes. */
static bool take_turn_at_election(stage *self, const redis_server *replica)
{
    static int elected_ports[MAX_NODES];
    int *elected = &elected_ports[index_of(self, replica)];
    if (self->servers->plan.shape != SHAPE_CLUSTER || *elected == replica->port)
        return false;
    *elected = replica->port;
    return true;
}

/* An election loses nothing. Otherwise the old primary goes on answering as if it still were one.
 */
bool hand_over(stage *self)
{
    deployment *servers = self->servers;
    redis_server *primary = NULL;
    redis_server *replica = pick_replica(self, &primary);
    if (!replica)
        return false;
    if (take_turn_at_election(self, replica))
        return deployment_promote(servers, replica) && await_successor(self, replica);
    /* A cache that cannot hear of it must stop all the same. */
    if (self->proxy && draw(&self->random, 3) != 0)
        proxy_hold(self->proxy, SENTINEL_LINK);
    if (!begin_losses(self, replica) || !usurp(self, replica))
        return false;
    past->plain_era++;
    wait_out(now_ms(), 2 * past->plan.staleness_ms);
    if (self->proxy)
        proxy_release(self->proxy, SENTINEL_LINK);
    if (!deployment_rejoin(servers, primary))
        return false;
    past->cache_era++;
    return true;
}

bool crash_primary(stage *self)
{
    redis_server *primary = NULL;
    redis_server *replica = pick_replica(self, &primary);
    if (!replica || !begin_losses(self, replica))
        return false;
    redis_server_kill(primary);
    past->cache_era++;
    past->plain_era++;
    if (!usurp(self, replica))
        return false;
    /* It comes back empty, and until then a cache may rightly take it for the primary. */
    wait_out(now_ms(), past->plan.staleness_ms);
    return deployment_rejoin(self->servers, primary);
}
