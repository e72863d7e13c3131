/* One Redis server, and our connections to it. A node that is retired may serve another. */
#ifndef L1_REDIS_NODE_H
#define L1_REDIS_NODE_H

#include "redis/heartbeat.h"

/* What the nodes tell the cache, with no lock held. A node's announcements are in stream order. */
struct node_listener {
    void (*invalidate)(void *context, struct node *node, l1_bytes key);
    /* Nothing that was read from the node can be trusted any longer. */
    void (*reset)(void *context, struct node *node, bool connection_lost);
    /* Nor can what was read from it in these slots, some of which now have another owner. */
    void (*disown)(void *context, struct node *node, unsigned first_slot, unsigned last_slot);
    /* Every write that was made to the node's slots before `instant` has been announced. */
    void (*confirm)(void *context, struct node *node, uint64_t instant);
    /* It can be read from, for the first time or after a loss. */
    void (*ready)(void *context, struct node *node, bool is_reconnection);
    /* Not tied to a node: time for background work. Returns whether there is more. */
    bool (*idle)(void *context);
    void *context;
    size_t holding_size;
};

struct node {
    const struct node_listener *listener;
    atomic_bool has_field_ttls;
    _Atomic unsigned slot_count;
    /* For callers: when a request on each connection was last overdue, or 0. */
    _Atomic uint64_t reads_silent_at, writes_silent_at;

    /* The I/O thread's. */
    uint16_t number;
    bool retired;
    bool is_successor;     /* its next tracking connection replaces an earlier one */
    uint64_t wanted_until; /* even without slots */
    uint64_t keepalive_due;

    /* Of the tracking connection and, if there is one for reads, of that too. */
    struct heartbeat heartbeats[2];
    size_t heartbeat_count;
    /* Invalidations, heartbeats and reads, so that one stream puts them all in order. */
    struct connection tracking;
    /* Writes, so that one that is huge or paused holds no invalidation up. */
    struct connection commands;
    /* With L1_TRACK_REDIRECT it takes the reads over. */
    struct connection reads;

    _Alignas(uint64_t) char holding[]; /* the listener's own, zeroed at first */
};

static inline struct connection *node_connection(struct node *node, bool tracked)
{
    return tracked ? node->heartbeats[node->heartbeat_count - 1].connection : &node->commands;
}

static inline bool node_has_field_ttls(const struct node *node)
{
    /* Relaxed: a reply comes after the handshake that set it, and before that it is a guess. */
    return atomic_load_explicit(&node->has_field_ttls, memory_order_relaxed);
}

static inline void node_note_no_field_ttls(struct node *node)
{
    atomic_store_explicit(&node->has_field_ttls, false, memory_order_relaxed);
}

/* Of one of a node's connections. */
struct node *node_of(struct connection *connection);

/* Up to when every write to the node's slots has been announced. */
uint64_t node_confirmed(struct node *node);

/* ---- For the I/O thread ---- */

/* It starts out retired. NULL if memory ran out. */
struct node *node_new(struct hub *hub, const struct node_listener *listener);

/* Completes its requests. It stays readable, for the completions of others, until it is freed. */
void node_destroy(struct node *node);

/* Puts a retired node to work. False while it is still closing. */
bool node_aim(struct node *node, const struct address *address);

/* Tells the listener of node_confirmed. */
void node_confirm(struct node *node);

/* Retires it once nothing needs it. Returns when to call this again. */
uint64_t node_tick(struct node *node, uint64_t now);

#endif
