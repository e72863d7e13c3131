/*
 * Connections that only ask who is primary: one to each Sentinel or, while a cluster's primaries
 * are not enough, a few to its other nodes and to the URL's hosts. All for the I/O thread.
 */
#ifndef L1_REDIS_SCOUTS_H
#define L1_REDIS_SCOUTS_H

#include "redis/roster.h"

struct scouts {
    struct connection *connections;
    size_t count;
    size_t next_candidate;
};

l1_status scouts_init(struct scouts *scouts, struct hub *hub);

/* Harmless on a zeroed struct. */
void scouts_destroy(struct scouts *scouts);

/* In a cluster: gives a server to each scout that has none, or whose server failed. */
void scouts_send_out(struct scouts *scouts, const struct roster *roster, const struct view *view);
void scouts_recall(struct scouts *scouts);

/* Returns when to call it again. */
uint64_t scouts_tick(struct scouts *scouts, uint64_t now);

#endif
