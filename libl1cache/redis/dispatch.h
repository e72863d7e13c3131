/* Sends each request towards the owner of its slot, and looks after those that are held up. */
#ifndef L1_REDIS_DISPATCH_H
#define L1_REDIS_DISPATCH_H

#include "redis/census.h"
#include "redis/journey.h"

CK_STAILQ_HEAD(journey_list, journey);

struct dispatch {
    struct hub *hub;
    struct roster *roster;
    struct census *census;

    pthread_mutex_t lock;
    struct journey_list halted;
    size_t held, held_bytes; /* both lists */

    /* The I/O thread's. */
    struct journey_list waiting;
    uint64_t review_at, reviewed_for;
};

/* *dispatch is zeroed. */
void dispatch_init(struct dispatch *dispatch, struct census *census);

/* After the connections are destroyed. Fails what is left. */
void dispatch_destroy(struct dispatch *dispatch);

/* As topology_submit. */
void dispatch_submit(struct dispatch *dispatch, struct request_list *requests, uint64_t read_until);

/* Whether a call that began at this time may rely on the roster (G2). */
bool dispatch_is_open(struct dispatch *dispatch, uint64_t began);

/* The requests that are held up. */
size_t dispatch_backlog(struct dispatch *dispatch);

/* For the I/O thread. Returns when to call it again. */
uint64_t dispatch_tick(struct dispatch *dispatch, uint64_t now);

#endif
