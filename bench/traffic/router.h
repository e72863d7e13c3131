/*
 * Another program's view of a deployment: blocking hiredis connections that follow MOVED and ASK.
 * It shares no code with the library, and so can judge it. For one thread.
 */
#ifndef BENCH_ROUTER_H
#define BENCH_ROUTER_H

#include "harness/keyset.h"

#include <hiredis.h>

/* A key is first asked of the server at `port`, and again whenever its own server is gone. */
struct router *router_new(const struct keyset *keys, int port);
void router_free(struct router *router);

/* Sends VERB KEY, and the value if it has data. NULL if the command failed, or may have. */
redisReply *router_send(struct router *router, const char *verb, size_t key, l1_bytes value);

/* The port of the server that last answered for the key. */
int router_port_of(const struct router *router, size_t key);

/* Whether a replica of that server confirms all that this router has written there. */
bool router_is_replicated(struct router *router, int port);

/* Sends to `new_port` whatever went to `old_port`. */
void router_replace(struct router *router, int old_port, int new_port);

#endif
