#include "redis/node.h"

#include <stdlib.h>

#include "base/clock.h"

/* Keeps the command connection from being closed as idle, and finds it dead before a write does. */
#define KEEPALIVE_INTERVAL (5 * SECOND)

uint64_t node_confirmed(struct node *node)
{
    uint64_t confirmed = node->tracking.hub->vouched;
    /* Redis drops a dead connection's registrations without telling their target, so both count. */
    for (size_t i = 0; i < node->heartbeat_count; i++)
        confirmed = min_u64(confirmed, node->heartbeats[i].proven);
    return confirmed;
}

/*
 * A heartbeat and a census may end at once, on two threads. Each stores its own time and then loads
 * the other's, so only sequential consistency makes sure that one of them sees both.
 */
void node_confirm(struct node *node)
{
    node->listener->confirm(node->listener->context, node, node_confirmed(node));
}

struct node *node_of(struct connection *connection)
{
    if (connection->purpose == FOR_COMMANDS)
        return CONTAINER_OF(connection, struct node, commands);
    return connection->purpose == FOR_READS ? CONTAINER_OF(connection, struct node, reads)
                                            : CONTAINER_OF(connection, struct node, tracking);
}

static void on_heartbeat(struct connection *connection)
{
    node_confirm(node_of(connection));
}

static void on_ready(struct connection *connection)
{
    struct node *node = node_of(connection);
    if (connection == node_connection(node, true)) {
        atomic_store_explicit(&node->has_field_ttls, connection->server.has_field_ttls,
                              memory_order_relaxed);
        node->listener->ready(node->listener->context, node, node->is_successor);
        node->is_successor = true;
    }
    /* No read has been sent yet, so every entry will be younger than this. */
    heartbeat_prove(&node->heartbeats[connection->purpose == FOR_READS], clock_now());
}

static void on_lost(struct connection *connection)
{
    struct node *node = node_of(connection);
    if (connection == &node->tracking)
        connection_restart(&node->reads, "the connection for its invalidations was lost");
    node->listener->reset(node->listener->context, node, true);
}

static void on_invalidate(struct connection *connection, const l1_bytes *key)
{
    struct node *node = node_of(connection);
    if (key != NULL)
        node->listener->invalidate(node->listener->context, node, *key);
    else
        node->listener->reset(node->listener->context, node, false);
}

struct node *node_new(struct hub *hub, const struct node_listener *listener)
{
    static const struct connection_hooks hooks = {on_ready, on_lost, on_invalidate};
    struct node *node = calloc(1, sizeof *node + listener->holding_size);
    if (node == NULL)
        return NULL;
    node->listener = listener;
    node->retired = true;
    connection_init(&node->tracking, hub, FOR_TRACKING, &hooks);
    connection_init(&node->commands, hub, FOR_COMMANDS, NULL);
    connection_init(&node->reads, hub, FOR_READS, &hooks);
    node->tracking.partner = &node->commands;
    node->commands.partner = &node->tracking;
    node->reads.target = &node->tracking;
    node->heartbeat_count = hub->settings->redirects ? 2 : 1;
    for (size_t i = 0; i < node->heartbeat_count; i++)
        heartbeat_init(&node->heartbeats[i], i == 0 ? &node->tracking : &node->reads, on_heartbeat);
    return node;
}

void node_destroy(struct node *node)
{
    connection_destroy(&node->commands);
    connection_destroy(&node->tracking);
    connection_destroy(&node->reads);
    for (size_t i = 0; i < node->heartbeat_count; i++)
        heartbeat_destroy(&node->heartbeats[i]);
}

bool node_aim(struct node *node, const struct address *address)
{
    if (connection_state(&node->tracking) != CONNECTION_CLOSED ||
        connection_state(&node->commands) != CONNECTION_CLOSED ||
        connection_state(&node->reads) != CONNECTION_CLOSED)
        return false;
    node->retired = false;
    node->is_successor = false;
    node->reads_silent_at = 0;
    node->writes_silent_at = 0;
    node->keepalive_due = clock_now() + KEEPALIVE_INTERVAL;
    for (size_t i = 0; i < node->heartbeat_count; i++)
        connection_aim(node->heartbeats[i].connection, address);
    return connection_aim(&node->commands, address);
}

/* Writes that are under way get their replies first, so that their outcome is known. */
static void retire_if_unneeded(struct node *node, uint64_t now)
{
    if (node->slot_count != 0 || now < node->wanted_until || connection_is_busy(&node->commands))
        return;
    node->retired = true;
    connection_close(&node->tracking);
    connection_close(&node->reads);
    connection_close(&node->commands);
}

static void keep_alive(struct node *node, uint64_t now)
{
    if (now < node->keepalive_due)
        return;
    node->keepalive_due = now + KEEPALIVE_INTERVAL;
    struct request *ping = connection_is_ready(&node->commands) ? ping_new(NEVER) : NULL;
    if (ping != NULL) {
        connection_submit_one(&node->commands, ping, DO_NOT_READ);
        request_release(ping);
    }
}

uint64_t node_tick(struct node *node, uint64_t now)
{
    if (!node->retired)
        retire_if_unneeded(node, now);
    uint64_t next = NEVER;
    for (size_t i = 0; i < node->heartbeat_count; i++)
        next = min_u64(next, connection_tick(node->heartbeats[i].connection, now));
    next = min_u64(next, connection_tick(&node->commands, now));
    if (node->retired)
        return next;
    keep_alive(node, now);
    for (size_t i = 0; i < node->heartbeat_count; i++)
        next = min_u64(next, heartbeat_tick(&node->heartbeats[i], now));
    return next;
}
