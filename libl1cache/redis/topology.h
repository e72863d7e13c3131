/* A cache's servers, and the I/O thread that serves them. Every command is routed here. */
#ifndef L1_REDIS_TOPOLOGY_H
#define L1_REDIS_TOPOLOGY_H

#include "redis/node.h"
#include "redis/view.h"

struct topology;

/* Starts connecting. The settings and the listener must outlive the topology. */
l1_status topology_open(const struct redis_settings *settings, const struct node_listener *listener,
                        struct topology **topology);

/* Completes every request. No other call may be under way. NULL is ignored. */
void topology_close(struct topology *topology);

/* Waits until each primary has worked once or failed. One must work, and none refuse us. */
l1_status topology_await_ready(struct topology *topology, uint64_t deadline);

/* Whether it is a cluster, or may turn out to be one. */
bool topology_has_slots(const struct topology *topology);

/* What requests for a key are routed by. Outside a cluster, every slot leads to the primary. */
unsigned topology_slot(const struct topology *topology, l1_bytes key);

/* Neither holds until the first server has answered. */
bool topology_is_standalone(const struct topology *topology);
bool topology_is_cluster(const struct topology *topology);

/* NULL if none is known. A node lasts as long as the topology. */
struct node *topology_owner(struct topology *topology, unsigned slot);

/* When the owners were last known to be right. NEVER for a standalone server. */
uint64_t topology_vouched(const struct topology *topology);

/* Whether the slot is known to have no server that works, for one of its two connections. */
bool topology_is_unavailable(struct topology *topology, unsigned slot, bool tracked);

/*
 * As connection_submit, but each request goes to the owner of its slot, and follows redirections
 * and failovers until its deadline.
 */
void topology_submit(struct topology *topology, struct request_list *requests, uint64_t read_until);

/* One slot of each primary, by which a command without keys can be sent to them all. */
struct shards {
    uint64_t version;
    size_t count;
    uint16_t slots[MAX_PRIMARIES];
};

/* Waits until the primaries are known. */
l1_status topology_shards(struct topology *topology, uint64_t deadline, struct shards *shards);

/* Changes when a slot changes owner, or a server may have restarted. */
uint64_t topology_version(const struct topology *topology);

/* The address of the slot's owner, for messages. */
struct phrase topology_server(struct topology *topology, unsigned slot);

/* Returns L1_OK once the listener has been told of every write acknowledged before the call. */
l1_status topology_sync(struct topology *topology, uint64_t deadline);

/*
 * A sync of just the server that answered a request on its command connection. If that fails, the
 * listener is told to trust nothing from it. The thread's error stays as it is.
 */
void topology_catch_up(const struct request *request, uint64_t deadline);

/* Lets the invalidations from these keys' servers arrive, as far as that works by the deadline. */
void topology_sync_owners(struct topology *topology, const l1_bytes *keys, size_t count,
                          uint64_t deadline);

/* Fills in queued_requests, primaries, connected_primaries and heartbeat_age_ms. */
void topology_get_stats(struct topology *topology, l1_stats *stats);

#endif
