/*
 * PINGs on a tracking connection, one at a time. Redis sends a write's invalidation before its
 * reply to any later PING, so a reply proves that we have heard of every write made before the PING
 * was sent. In BCAST, invalidations follow the replies of their event-loop pass, so the proof
 * comes only with the reply to the next PING.
 *
 * A server that is made a replica tells nobody, and goes on answering however far it lags. Where
 * there is no cluster or Sentinel to ask, each beat therefore asks the server for its role.
 */
#ifndef L1_REDIS_HEARTBEAT_H
#define L1_REDIS_HEARTBEAT_H

#include "redis/connection.h"

struct heartbeat {
    struct connection *connection;
    /* Every write before this has been announced. Only the connection's reader stores it. */
    _Atomic uint64_t proven;
    void (*confirm)(struct connection *connection); /* after that, in stream order */
    uint64_t interval;

    pthread_mutex_t lock;
    bool in_flight;
    uint64_t due;
    uint64_t previous_sent_at; /* of the latest that was answered */
    struct request *next;      /* awaited by callers who came too late for the one in flight */
};

void heartbeat_init(struct heartbeat *heartbeat, struct connection *connection,
                    void (*confirm)(struct connection *connection));

/* For the connection's reader. */
void heartbeat_prove(struct heartbeat *heartbeat, uint64_t instant);

/* After the connection is destroyed. */
void heartbeat_destroy(struct heartbeat *heartbeat);

/* Returns when to call it again. */
uint64_t heartbeat_tick(struct heartbeat *heartbeat, uint64_t now);

/*
 * A reference to a beat that is sent after this call, or NULL with the error set. `read_until` is
 * as for connection_submit.
 */
struct request *heartbeat_next(struct heartbeat *heartbeat, uint64_t deadline, uint64_t read_until);

/* A PING that proves nothing but that the connection works. */
struct request *ping_new(uint64_t deadline);

#endif
