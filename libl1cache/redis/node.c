#include "redis/node.h"

#include <stdlib.h>

#include "base/clock.h"

/* Keeps the command connection from being closed as idle, and finds it dead before a write does. */
#define KEEPALIVE_INTERVAL (5 * SECOND)

uint64_t node_confirmed(struct node *node)
{
    return min_u64(node->proven, node->tracking.hub->vouched);
}

/*
 * A heartbeat and a census may end at once, on two threads. Each stores its own time and then loads
 * the other's, so only sequential consistency makes sure that one of them sees both.
 */
void node_confirm(struct node *node)
{
    node->listener->confirm(node->listener->context, node, node_confirmed(node));
}

static void prove(struct node *node, uint64_t instant)
{
    /* Only the tracking connection's reader stores it. */
    node->proven = max_u64(node->proven, instant);
    node_confirm(node);
}

static void on_heartbeat(struct heartbeat *heartbeat, uint64_t instant)
{
    prove(CONTAINER_OF(heartbeat, struct node, heartbeat), instant);
}

static void on_ready(struct connection *connection)
{
    struct node *node = CONTAINER_OF(connection, struct node, tracking);
    if (node->is_successor)
        node->listener->reconnected(node->listener->context);
    node->is_successor = true;
    /* No read has been sent yet, so every entry will be younger than this. */
    prove(node, clock_now());
}

static void on_lost(struct connection *connection)
{
    struct node *node = CONTAINER_OF(connection, struct node, tracking);
    node->listener->reset(node->listener->context, node, true);
}

static void on_invalidate(struct connection *connection, const l1_bytes *key)
{
    struct node *node = CONTAINER_OF(connection, struct node, tracking);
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
    heartbeat_init(&node->heartbeat, &node->tracking, on_heartbeat);
    return node;
}

void node_free(struct node *node)
{
    connection_destroy(&node->commands);
    connection_destroy(&node->tracking);
    heartbeat_destroy(&node->heartbeat);
    free(node);
}

bool node_aim(struct node *node, const struct address *address)
{
    if (connection_state(&node->tracking) != CONNECTION_CLOSED ||
        connection_state(&node->commands) != CONNECTION_CLOSED)
        return false;
    node->retired = false;
    node->is_successor = false;
    node->reads_silent_at = 0;
    node->writes_silent_at = 0;
    node->keepalive_due = clock_now() + KEEPALIVE_INTERVAL;
    return connection_aim(&node->tracking, address) && connection_aim(&node->commands, address);
}

/* Writes that are under way get their replies first, so that their outcome is known. */
static void retire_if_unneeded(struct node *node, uint64_t now)
{
    if (node->slot_count != 0 || now < node->wanted_until || connection_is_busy(&node->commands))
        return;
    node->retired = true;
    connection_close(&node->tracking);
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
    uint64_t next = connection_tick(&node->tracking, now);
    next = min_u64(next, connection_tick(&node->commands, now));
    if (node->retired)
        return next;
    keep_alive(node, now);
    return min_u64(next, heartbeat_tick(&node->heartbeat, now));
}
