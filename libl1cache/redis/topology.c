#include "redis/topology.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/fork.h"
#include "redis/barrier.h"
#include "redis/dispatch.h"
#include "redis/logins.h"

/* Between slices of background work, so that callers who need the same lock get their turn. */
#define IDLE_SLICES_PER_PAUSE 8

struct topology {
    struct hub hub;
    unsigned fork_depth;
    uint64_t opened_at;
    pthread_t thread;
    atomic_bool stopping;
    struct dispatch dispatch;
    struct census census;
    struct roster roster;
};

/* ---- The I/O thread ---- */

/* Returns when to continue. */
static uint64_t work_while_idle(const struct node_listener *listener)
{
    for (int slice = 0; slice < IDLE_SLICES_PER_PAUSE; slice++) {
        if (!listener->idle(listener->context))
            return NEVER;
    }
    return clock_now() + MILLISECOND;
}

static uint64_t take_census(struct topology *topology, uint64_t now)
{
    struct census *census = &topology->census;
    if (topology->hub.deployment <= DEPLOYMENT_STANDALONE)
        return NEVER;
    if (census->scouts.count == 0) {
        /* The URL's host, if it was taken for the owner, is only one node of a cluster. */
        roster_assign(&topology->roster, 0, 0, NULL);
        if (scouts_init(&census->scouts, &topology->hub) != L1_OK)
            return now + SECOND;
    }
    return census_tick(census, now, !CK_STAILQ_EMPTY(&topology->dispatch.waiting));
}

/* Each step may give the next something to do. */
static uint64_t tick(struct topology *topology, uint64_t now)
{
    uint64_t next = take_census(topology, now);
    next = min_u64(next, dispatch_tick(&topology->dispatch, now));
    next = min_u64(next, roster_tick(&topology->roster, now));
    return min_u64(next, work_while_idle(topology->roster.listener));
}

static void *serve(void *argument)
{
    struct topology *topology = argument;
    uint64_t next_tick = 0;
    /* Relaxed: the flag carries no data, and the poller's wake-up comes after it. */
    while (!atomic_load_explicit(&topology->stopping, memory_order_relaxed)) {
        uint64_t now = clock_now();
        if (now >= next_tick)
            next_tick = tick(topology, now);
        struct poller_event events[POLLER_MAX_EVENTS];
        size_t count = poller_wait(&topology->hub.poller, next_tick, events);
        for (size_t i = 0; i < count; i++) {
            if (events[i].owner != NULL)
                connection_serve(events[i].owner, events[i].input);
            else
                next_tick = 0;
        }
    }
    return NULL;
}

/* ---- Opening and closing ---- */

static void destroy(struct topology *topology)
{
    logins_close(topology->hub.logins);
    roster_hang_up(&topology->roster);
    dispatch_destroy(&topology->dispatch);
    census_destroy(&topology->census);
    roster_free(&topology->roster);
    poller_close(&topology->hub.poller);
    free(topology);
}

static l1_status begin(struct topology *topology)
{
    const struct redis_url *url = &topology->hub.settings->url;
    if (url->service != NULL || url->host_count > 1) {
        topology->hub.deployment = url->service != NULL ? DEPLOYMENT_SENTINEL : DEPLOYMENT_CLUSTER;
        return L1_OK;
    }
    struct node *node = roster_engage(&topology->roster, url->hosts);
    roster_assign(&topology->roster, 0, 0, node);
    return node != NULL ? L1_OK : error_no_memory();
}

l1_status topology_open(const struct redis_settings *settings, const struct node_listener *listener,
                        struct topology **topology)
{
    struct topology *opened = calloc(1, sizeof *opened);
    if (opened == NULL)
        return error_no_memory();
    l1_status status = poller_open(&opened->hub.poller);
    if (status != L1_OK) {
        free(opened);
        return status;
    }
    opened->hub.settings = settings;
    opened->opened_at = clock_now();
    opened->fork_depth = fork_depth();
    opened->roster.hub = &opened->hub;
    opened->roster.listener = listener;
    census_init(&opened->census, &opened->hub, &opened->roster);
    dispatch_init(&opened->dispatch, &opened->census);
    /* Before the thread starts, whose listener may look for it. */
    *topology = opened;
    status = logins_open(&opened->hub);
    if (status == L1_OK)
        status = begin(opened);
    if (status == L1_OK)
        status = thread_start(&settings->thread_hook, &opened->thread, "l1cache-io", serve, opened);
    if (status != L1_OK) {
        destroy(opened);
        *topology = NULL;
    }
    return status;
}

void topology_close(struct topology *topology)
{
    if (topology == NULL)
        return;
    atomic_store_explicit(&topology->stopping, true, memory_order_relaxed);
    poller_wake(&topology->hub.poller);
    pthread_join(topology->thread, NULL);
    destroy(topology);
}

/* ---- Routing ---- */

bool topology_is_standalone(const struct topology *topology)
{
    return topology->hub.deployment == DEPLOYMENT_STANDALONE;
}

bool topology_is_cluster(const struct topology *topology)
{
    return topology->hub.deployment == DEPLOYMENT_CLUSTER;
}

bool topology_has_slots(const struct topology *topology)
{
    enum deployment deployment = topology->hub.deployment;
    return deployment == DEPLOYMENT_CLUSTER || deployment == DEPLOYMENT_UNKNOWN;
}

unsigned topology_slot(const struct topology *topology, l1_bytes key)
{
    return topology_has_slots(topology) ? slot_of(key) : 0;
}

struct node *topology_owner(struct topology *topology, unsigned slot)
{
    return roster_owner(&topology->roster, slot);
}

uint64_t topology_vouched(const struct topology *topology)
{
    return topology->hub.deployment == DEPLOYMENT_UNKNOWN ? NEVER : topology->hub.vouched;
}

bool topology_is_unavailable(struct topology *topology, unsigned slot, bool tracked)
{
    struct node *node = topology_owner(topology, slot);
    if (topology->census.troubled && !dispatch_is_open(&topology->dispatch, clock_now())) {
        struct error cause;
        return census_trouble(&topology->census, &cause) == L1_ERR_UNAVAILABLE;
    }
    if (node == NULL)
        return topology->hub.vouched != 0;
    return connection_attempt(node_connection(node, tracked), NULL) == L1_ERR_UNAVAILABLE;
}

void topology_submit(struct topology *topology, struct request_list *requests, uint64_t read_until)
{
    if (LIKELY(topology->fork_depth == fork_depth())) {
        dispatch_submit(&topology->dispatch, requests, read_until);
        return;
    }
    /* Only a call whose callback forked gets here. Its descriptors' numbers may be anyone's. */
    static const struct error cause = {L1_ERR_UNAVAILABLE, "the call began before fork"};
    for (struct request *request = CK_STAILQ_FIRST(requests); request != NULL;
         request = CK_STAILQ_NEXT(request, link))
        request_fail(request, &cause);
    requests_complete(requests);
}

/* ---- All servers at once ---- */

l1_status topology_await_ready(struct topology *topology, uint64_t deadline)
{
    return barrier_await_ready(&topology->census, deadline);
}

l1_status topology_sync(struct topology *topology, uint64_t deadline)
{
    return barrier_sync(&topology->census, deadline);
}

void topology_catch_up(const struct request *request, uint64_t deadline)
{
    struct node *node = node_of(request->via);
    if (barrier_sync_node(node, deadline) != L1_OK)
        node->listener->reset(node->listener->context, node, false);
}

void topology_sync_owners(struct topology *topology, const l1_bytes *keys, size_t count,
                          uint64_t deadline)
{
    bool synced[MAX_NODES + 1] = {false};
    for (size_t i = 0; i < count; i++) {
        struct node *node = topology_owner(topology, topology_slot(topology, keys[i]));
        if (node != NULL && !synced[node->number]) {
            synced[node->number] = true;
            barrier_sync_node(node, deadline);
        }
    }
}

void topology_get_stats(struct topology *topology, l1_stats *stats)
{
    uint64_t confirmed = NEVER;
    for (size_t i = 0; i < topology->roster.count; i++) {
        struct node *node = topology->roster.nodes[i];
        struct connection *reads = node_connection(node, true);
        stats->queued_requests += connection_backlog(reads) + connection_backlog(&node->commands);
        if (node->slot_count == 0)
            continue;
        stats->primaries++;
        stats->connected_primaries +=
            connection_is_ready(reads) && connection_is_ready(&node->commands);
        confirmed = min_u64(confirmed, node_confirmed(node));
    }
    stats->queued_requests += dispatch_backlog(&topology->dispatch);
    if (confirmed == NEVER || confirmed == 0)
        confirmed = topology->opened_at;
    stats->heartbeat_age_ms = excess_u64(clock_now(), confirmed) / MILLISECOND;
}

l1_status topology_shards(struct topology *topology, uint64_t deadline, struct shards *shards)
{
    l1_status status = barrier_await_owners(&topology->census, deadline);
    *shards = (struct shards){.version = topology_version(topology)};
    bool listed[MAX_NODES + 1] = {true};
    for (unsigned slot = 0; slot < (topology_is_cluster(topology) ? SLOTS : 1); slot++) {
        unsigned number = topology->roster.owners[slot];
        if (!listed[number] && shards->count < MAX_PRIMARIES)
            shards->slots[shards->count++] = (uint16_t)slot;
        listed[number] = true;
    }
    return status;
}

uint64_t topology_version(const struct topology *topology)
{
    return topology->hub.version;
}

struct phrase topology_server(struct topology *topology, unsigned slot)
{
    struct node *node = topology_owner(topology, slot);
    return node != NULL ? connection_server(&node->commands) : (struct phrase){"no server"};
}
