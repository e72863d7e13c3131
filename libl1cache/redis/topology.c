#include "redis/topology.h"

#include <stdlib.h>

#include "base/clock.h"

/* Between slices of background work, so that callers who need the same lock get their turn. */
#define IDLE_SLICES_PER_PAUSE 8

struct topology {
    const struct node_listener *listener;
    struct poller poller;
    pthread_t thread;
    atomic_bool stopping;
    struct node node;
};

/* Returns when to continue. */
static uint64_t work_while_idle(const struct node_listener *listener)
{
    for (int slice = 0; slice < IDLE_SLICES_PER_PAUSE; slice++) {
        if (!listener->idle(listener->context))
            return NEVER;
    }
    return clock_now() + MILLISECOND;
}

static void *serve(void *argument)
{
    struct topology *topology = argument;
    uint64_t next_tick = 0;
    /* Relaxed: the flag carries no data, and the poller's wake-up comes after it. */
    while (!atomic_load_explicit(&topology->stopping, memory_order_relaxed)) {
        uint64_t now = clock_now();
        if (now >= next_tick) {
            next_tick = node_tick(&topology->node, now);
            next_tick = min_u64(next_tick, work_while_idle(topology->listener));
        }
        struct poller_event events[POLLER_MAX_EVENTS];
        size_t count = poller_wait(&topology->poller, next_tick, events);
        for (size_t i = 0; i < count; i++) {
            if (events[i].owner != NULL)
                connection_serve(events[i].owner, events[i].input);
            else
                next_tick = 0;
        }
    }
    return NULL;
}

static void destroy(struct topology *topology)
{
    node_destroy(&topology->node);
    poller_close(&topology->poller);
    free(topology);
}

l1_status topology_open(const struct redis_settings *settings, const struct node_listener *listener,
                        struct topology **topology)
{
    struct topology *opened = calloc(1, sizeof *opened);
    if (opened == NULL)
        return error_no_memory();
    l1_status status = poller_open(&opened->poller);
    if (status != L1_OK) {
        free(opened);
        return status;
    }
    opened->listener = listener;
    node_init(&opened->node, settings, listener, &opened->poller);
    status = thread_start(&opened->thread, "l1cache-io", serve, opened);
    if (status == L1_OK)
        *topology = opened;
    else
        destroy(opened);
    return status;
}

void topology_close(struct topology *topology)
{
    if (topology == NULL)
        return;
    atomic_store_explicit(&topology->stopping, true, memory_order_relaxed);
    poller_wake(&topology->poller);
    pthread_join(topology->thread, NULL);
    destroy(topology);
}

static l1_status await_ready(struct connection *connection, uint64_t deadline)
{
    if (connection_is_ready(connection))
        return L1_OK;
    struct request *ping = ping_new(deadline);
    if (ping == NULL)
        return L1_ERR_NO_MEMORY;
    connection_submit_one(connection, ping, DO_NOT_READ);
    l1_status status = request_await(ping, deadline);
    request_release(ping);
    return status;
}

l1_status topology_await_ready(struct topology *topology, uint64_t deadline)
{
    l1_status status = await_ready(&topology->node.tracking, deadline);
    return status == L1_OK ? await_ready(&topology->node.commands, deadline) : status;
}

unsigned topology_slot(const struct topology *topology, l1_bytes key)
{
    (void)topology;
    (void)key;
    return 0;
}

struct node *topology_owner(struct topology *topology, unsigned slot)
{
    (void)slot;
    return &topology->node;
}

void topology_submit(struct topology *topology, struct request_list *requests, uint64_t read_until)
{
    struct request_list lanes[2] = {CK_STAILQ_HEAD_INITIALIZER(lanes[0]),
                                    CK_STAILQ_HEAD_INITIALIZER(lanes[1])};
    for (struct request *request; (request = CK_STAILQ_FIRST(requests)) != NULL;) {
        CK_STAILQ_REMOVE_HEAD(requests, link);
        CK_STAILQ_INSERT_TAIL(&lanes[request->type->tracked], request, link);
    }
    connection_submit(&topology->node.commands, &lanes[0],
                      CK_STAILQ_EMPTY(&lanes[1]) ? read_until : DO_NOT_READ);
    connection_submit(&topology->node.tracking, &lanes[1], read_until);
}

l1_status topology_shards(struct topology *topology, uint64_t deadline, struct shards *shards)
{
    l1_status status = await_ready(&topology->node.commands, deadline);
    *shards = (struct shards){.version = topology_version(topology), .count = 1};
    return status;
}

uint64_t topology_version(const struct topology *topology)
{
    return node_reconnects(&topology->node);
}

struct phrase topology_server(struct topology *topology, unsigned slot)
{
    return printable(l1_str(topology_owner(topology, slot)->name));
}

l1_status topology_sync(struct topology *topology, uint64_t deadline)
{
    return heartbeat_barrier(&topology->node.heartbeat, deadline);
}

uint64_t topology_reconnects(const struct topology *topology)
{
    return node_reconnects(&topology->node);
}
