/* A cache's servers, and the I/O thread that serves them. Every command is routed here. */
#ifndef L1_REDIS_TOPOLOGY_H
#define L1_REDIS_TOPOLOGY_H

#include "redis/node.h"

struct topology;

/* Starts connecting. The settings and the listener must outlive the topology. */
l1_status topology_open(const struct redis_settings *settings, const struct node_listener *listener,
                        struct topology **topology);

/* Completes every request. No other call may be under way. NULL is ignored. */
void topology_close(struct topology *topology);

/* Waits until every connection has worked once, or one has failed. */
l1_status topology_await_ready(struct topology *topology, uint64_t deadline);

/* The node that owns a key. */
struct node *topology_route(struct topology *topology, l1_bytes key);

/* Returns L1_OK once the listener has been told of every write acknowledged before the call. */
l1_status topology_sync(struct topology *topology, uint64_t deadline);

uint64_t topology_reconnects(const struct topology *topology);

#endif
