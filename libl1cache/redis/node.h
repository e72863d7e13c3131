/* One Redis server, and our two connections to it. */
#ifndef L1_REDIS_NODE_H
#define L1_REDIS_NODE_H

#include "redis/heartbeat.h"

struct node;

/* What a node's tracking connection tells the cache: in stream order, with no lock held. */
struct node_listener {
    void (*invalidate)(void *context, l1_bytes key);
    /* Nothing that was read from the node can be trusted any longer. */
    void (*reset)(void *context, struct node *node, bool connection_lost);
    /* Every write that the node took before `instant` has been announced. */
    void (*confirm)(void *context, struct node *node, uint64_t instant);
    /* Not tied to a node: time for background work. Returns whether there is more. */
    bool (*idle)(void *context);
    void *context;
};

struct node {
    const struct node_listener *listener;
    char name[280];
    /* The listener's own, for the entries that came from here. */
    unsigned generation;
    uint64_t confirmed;

    _Atomic uint64_t times_ready;
    uint64_t keepalive_due;
    struct heartbeat heartbeat;
    /* Invalidations, heartbeats and reads, so that one stream puts them all in order. */
    struct connection tracking;
    /* Writes, so that one that is huge or paused holds no invalidation up. */
    struct connection commands;
};

/* *node is zeroed. */
void node_init(struct node *node, const struct redis_settings *settings,
               const struct node_listener *listener, struct poller *poller);
void node_destroy(struct node *node);

/* For the I/O thread. Returns when to call it again. */
uint64_t node_tick(struct node *node, uint64_t now);

uint64_t node_reconnects(const struct node *node);

#endif
