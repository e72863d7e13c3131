#include "redis/node.h"

#include <stdio.h>

#include "base/clock.h"

/* Keeps the command connection from being closed as idle, and finds it dead before a write does. */
#define KEEPALIVE_INTERVAL (5 * SECOND)

static void confirm(struct node *node, uint64_t instant)
{
    node->listener->confirm(node->listener->context, node, instant);
}

static void on_heartbeat(struct heartbeat *heartbeat, uint64_t instant)
{
    confirm(CONTAINER_OF(heartbeat, struct node, heartbeat), instant);
}

static void on_ready(struct connection *connection)
{
    struct node *node = CONTAINER_OF(connection, struct node, tracking);
    /* Relaxed: it is only a statistic. */
    atomic_fetch_add_explicit(&node->times_ready, 1, memory_order_relaxed);
    /* No read has been sent yet, so every entry will be younger than this. */
    confirm(node, clock_now());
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
        node->listener->invalidate(node->listener->context, *key);
    else
        node->listener->reset(node->listener->context, node, false);
}

static void name_after(struct node *node, const struct redis_url *url)
{
    if (url->socket_path != NULL) {
        (void)snprintf(node->name, sizeof node->name, "%s",
                       printable(l1_str(url->socket_path)).text);
        return;
    }
    bool ipv6 = strchr(url->host, ':') != NULL;
    (void)snprintf(node->name, sizeof node->name, "%s%s%s:%u", ipv6 ? "[" : "", url->host,
                   ipv6 ? "]" : "", (unsigned)url->port);
}

void node_init(struct node *node, const struct redis_settings *settings,
               const struct node_listener *listener, struct poller *poller)
{
    static const struct connection_hooks hooks = {on_ready, on_lost, on_invalidate};
    node->listener = listener;
    node->keepalive_due = clock_now() + KEEPALIVE_INTERVAL;
    name_after(node, &settings->url);
    connection_init(&node->tracking, settings, &hooks, node->name, poller);
    connection_init(&node->commands, settings, NULL, node->name, poller);
    heartbeat_init(&node->heartbeat, &node->tracking, on_heartbeat);
}

void node_destroy(struct node *node)
{
    connection_destroy(&node->commands);
    connection_destroy(&node->tracking);
    heartbeat_destroy(&node->heartbeat);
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
    uint64_t next = connection_tick(&node->tracking, now);
    next = min_u64(next, connection_tick(&node->commands, now));
    keep_alive(node, now);
    return min_u64(next, heartbeat_tick(&node->heartbeat, now));
}

uint64_t node_reconnects(const struct node *node)
{
    return excess_u64(atomic_load_explicit(&node->times_ready, memory_order_relaxed), 1);
}
