/* A cluster: its start, and moving slots and nodes. */
#include "shapes.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_NODES = 2 * SHARD_COUNT
};

/* The first node that is up after `previous`, or from the start if that is NULL. */
static redis_server *next_up(deployment *self, redis_server *previous)
{
    redis_server *node = previous ? previous + 1 : self->nodes;
    while (node < self->nodes + self->node_count && !redis_server_is_up(node))
        node++;
    return node < self->nodes + self->node_count ? node : NULL;
}

static void describe(FILE *file, const redis_server *node, const redis_server *reader,
                     const redis_server *primary)
{
    char id[NODE_ID_SIZE];
    char primary_id[NODE_ID_SIZE] = "-";
    make_node_id(node, id);
    if (primary)
        make_node_id(primary, primary_id);
    fprintf(file, "%s 127.0.0.1:%d@%d %s%s %s 0 0", id, node->port, node->port + CLUSTER_BUS_OFFSET,
            node == reader ? "myself," : "", primary ? "slave" : "master", primary_id);
}

/* A node that is added later starts out knowing only itself. */
static bool configure(deployment *self, const redis_server *reader)
{
    FILE *file = scratch_create(reader->directory, "nodes.conf");
    if (!file)
        return deployment_fail(self, "cannot write nodes.conf");
    bool is_added = reader >= self->nodes + FIRST_NODES;
    if (is_added) {
        describe(file, reader, reader, NULL);
        fprintf(file, " 0 connected\n");
    }
    for (int shard = 0; shard < SHARD_COUNT && !is_added; shard++) {
        describe(file, &self->nodes[shard], reader, NULL);
        fprintf(file, " %d connected %d-%d\n", shard + 1, shard * SLOT_COUNT / SHARD_COUNT,
                (shard + 1) * SLOT_COUNT / SHARD_COUNT - 1);
        describe(file, &self->nodes[SHARD_COUNT + shard], reader, &self->nodes[shard]);
        fprintf(file, " %d connected\n", shard + 1);
    }
    fprintf(file, "vars currentEpoch %d lastVoteEpoch 0\n", SHARD_COUNT);
    return fclose(file) == 0 || deployment_fail(self, "cannot write nodes.conf");
}

bool cluster_launch(deployment *self)
{
    for (size_t i = 0; i < FIRST_NODES; i++) {
        if (!deployment_prepare(self, MODE_CLUSTER_NODE))
            return false;
    }
    for (size_t i = 0; i < FIRST_NODES; i++) {
        if (!configure(self, &self->nodes[i]) || !deployment_run(self, &self->nodes[i]))
            return false;
    }
    return true;
}

/* The port of each slot's primary, as that node sees it. */
static bool read_map(redis_server *node, unsigned short ports[SLOT_COUNT])
{
    memset(ports, 0, SLOT_COUNT * sizeof ports[0]);
    redisReply *ranges = admin_reply(node, "CLUSTER SLOTS");
    if (!ranges)
        return false;
    for (size_t i = 0; i < ranges->elements; i++) {
        redisReply **range = ranges->element[i]->element;
        /* From the ID, since over the Unix socket some servers do not give their TLS port. */
        unsigned short port = (unsigned short)strtoul(range[2]->element[2]->str, NULL, 10);
        for (long long slot = range[0]->integer; slot <= range[1]->integer; slot++)
            ports[slot] = port;
    }
    freeReplyObject(ranges);
    return true;
}

bool cluster_agrees(deployment *self)
{
    unsigned short maps[2][SLOT_COUNT];
    size_t asked = 0;
    for (redis_server *node = next_up(self, NULL); node; node = next_up(self, node)) {
        if (!admin_says(node, "cluster_state:ok", "CLUSTER INFO") ||
            !read_map(node, maps[asked % 2]) ||
            (++asked > 1 && memcmp(maps[0], maps[1], sizeof maps[0]) != 0))
            return false;
    }
    return asked > 0;
}

/* Primaries are told of a move, while replicas hear of it later. */
redis_server *cluster_owner(deployment *self, unsigned slot)
{
    unsigned short ports[SLOT_COUNT];
    for (redis_server *node = next_up(self, NULL); node; node = next_up(self, node)) {
        if (slot < SLOT_COUNT && admin_says(node, "master", "ROLE") && read_map(node, ports))
            return deployment_node_at(self, ports[slot]);
    }
    return deployment_node_at(self, 0);
}

unsigned cluster_slot_of(deployment *self, const char *key)
{
    redis_server *node = next_up(self, NULL);
    redisReply *reply = node ? admin_reply(node, "CLUSTER KEYSLOT %s", key) : NULL;
    unsigned slot = reply ? (unsigned)reply->integer : SLOT_COUNT;
    freeReplyObject(reply);
    return slot;
}

static bool knows(redis_server *asked, const redis_server *subject)
{
    char id[NODE_ID_SIZE];
    make_node_id(subject, id);
    return admin_says(asked, id, "CLUSTER NODES");
}

static bool introduce(deployment *self, redis_server *added)
{
    for (redis_server *node = next_up(self, NULL); node; node = next_up(self, node)) {
        if (node != added && !(ORDER(self, node, "CLUSTER MEET 127.0.0.1 %d", added->port) &&
                               ORDER(self, added, "CLUSTER MEET 127.0.0.1 %d", node->port)))
            return false;
    }
    for (redis_server *node = next_up(self, NULL); node; node = next_up(self, node)) {
        AWAIT(self, knows(node, added) && knows(added, node));
    }
    return deployment_settle(self);
}

redis_server *cluster_add_node(deployment *self)
{
    self->altered = true;
    redis_server *added = deployment_prepare(self, MODE_CLUSTER_NODE);
    return added && configure(self, added) && deployment_run(self, added) && introduce(self, added)
               ? added
               : NULL;
}

bool cluster_remove_node(deployment *self, redis_server *node)
{
    char id[NODE_ID_SIZE];
    make_node_id(node, id);
    if (!deployment_settle(self))
        return false;
    /* Its replica refuses until it has gone over to whoever took the slots. */
    for (redis_server *other = next_up(self, NULL); other; other = next_up(self, other)) {
        AWAIT(self,
              other == node || admin_run(other, "CLUSTER FORGET %s", id) || !knows(other, node));
    }
    redis_server_stop(node);
    return true;
}

static bool knows_as_replica(redis_server *node, const redis_server *other)
{
    redisReply *list = admin_reply(node, "CLUSTER NODES");
    char id[NODE_ID_SIZE];
    make_node_id(other, id);
    char start[sizeof id + sizeof "127.0.0.1"];
    snprintf(start, sizeof start, "%s 127.0.0.1", id);
    const char *line = list ? strstr(list->str, start) : NULL;
    bool known = line && memmem(line, strcspn(line, "\n"), "slave", strlen("slave"));
    freeReplyObject(list);
    return known;
}

/* Nobody votes for a node that it still takes for a primary. A meeting spreads the news at once. */
bool cluster_promote(deployment *self, redis_server *replica)
{
    for (redis_server *node = next_up(self, NULL); node; node = next_up(self, node)) {
        if (!knows_as_replica(node, replica) &&
            !ORDER(self, replica, "CLUSTER MEET 127.0.0.1 %d", node->port))
            return false;
        AWAIT(self, knows_as_replica(node, replica));
    }
    /* It refuses while its link to the primary is being set up. */
    AWAIT(self, admin_run(replica, "CLUSTER FAILOVER"));
    return true;
}

static bool set_slot(deployment *self, redis_server *node, unsigned slot, const char *state,
                     const redis_server *other)
{
    char id[NODE_ID_SIZE];
    make_node_id(other, id);
    return ORDER(self, node, "CLUSTER SETSLOT %u %s %s", slot, state, id);
}

bool cluster_begin_move(deployment *self, unsigned slot, redis_server *target)
{
    redis_server *owner = cluster_owner(self, slot);
    return owner && set_slot(self, target, slot, "IMPORTING", owner) &&
           set_slot(self, owner, slot, "MIGRATING", target);
}

static bool migrate(deployment *self, redis_server *owner, const char *key, size_t len,
                    const redis_server *target)
{
    return ORDER(self, owner, "MIGRATE 127.0.0.1 %d %s 0 20000 KEYS %b", target->port, "", key,
                 len);
}

bool cluster_move_key(deployment *self, const char *key, redis_server *target)
{
    redis_server *owner = cluster_owner(self, cluster_slot_of(self, key));
    return owner && migrate(self, owner, key, strlen(key), target);
}

static bool drain(deployment *self, redis_server *owner, unsigned slot, const redis_server *target)
{
    for (size_t moved = 1; moved > 0;) {
        redisReply *keys = admin_reply(owner, "CLUSTER GETKEYSINSLOT %u 100", slot);
        if (!keys)
            return deployment_blame(self, owner);
        moved = 0;
        while (moved < keys->elements &&
               migrate(self, owner, keys->element[moved]->str, keys->element[moved]->len, target))
            moved++;
        bool failed = moved < keys->elements;
        freeReplyObject(keys);
        if (failed)
            return false;
    }
    return true;
}

static long long epoch_of(redis_server *node)
{
    static const char label[] = "cluster_current_epoch:";
    redisReply *info = admin_reply(node, "CLUSTER INFO");
    const char *found = info ? strstr(info->str, label) : NULL;
    long long epoch = found ? strtoll(found + strlen(label), NULL, 10) : -1;
    freeReplyObject(info);
    return epoch;
}

/*
 * Ending an import raises the node's epoch above all that it has heard of. Had it missed one, its
 * claim could lose to gossip that is still on its way, and leave the slot with no owner.
 */
static bool claim(deployment *self, unsigned slot, redis_server *target)
{
    for (redis_server *node = next_up(self, NULL); node; node = next_up(self, node)) {
        long long epoch = epoch_of(node);
        AWAIT(self, epoch_of(target) >= epoch);
    }
    return set_slot(self, target, slot, "NODE", target);
}

/* A primary that gives up its last slot can turn into a replica, which refuses SETSLOT. */
static bool tell_owner(deployment *self, redis_server *node, unsigned slot,
                       const redis_server *target)
{
    return set_slot(self, node, slot, "NODE", target) || !admin_says(node, "master", "ROLE");
}

bool cluster_finish_move(deployment *self, unsigned slot, redis_server *target)
{
    redis_server *owner = cluster_owner(self, slot);
    if (!owner || !drain(self, owner, slot, target) || !claim(self, slot, target) ||
        !tell_owner(self, owner, slot, target))
        return false;
    for (redis_server *node = next_up(self, NULL); node; node = next_up(self, node)) {
        if (node != owner && node != target && !tell_owner(self, node, slot, target))
            return false;
    }
    return true;
}

bool cluster_move_slots(deployment *self, unsigned first, unsigned count, redis_server *target)
{
    for (unsigned slot = first; slot < first + count; slot++) {
        if (cluster_owner(self, slot) != target &&
            !(cluster_begin_move(self, slot, target) && cluster_finish_move(self, slot, target)))
            return false;
    }
    return true;
}

bool cluster_seize_slot(deployment *self, unsigned slot, redis_server *target)
{
    const redis_server *owner = cluster_owner(self, slot);
    return owner && set_slot(self, target, slot, "IMPORTING", owner) && claim(self, slot, target) &&
           deployment_settle(self);
}
