/*
 * Waits for replicas to have the backlog's writes. A WAIT holds up the connection that it is on, so
 * there is one at a time, which is short and serves all the writes before it.
 */
#ifndef L1_SOURCE_REPLICAS_H
#define L1_SOURCE_REPLICAS_H

#include "base/thread.h"

/* Under the source's lock. */
struct replicas {
    pthread_cond_t round_ended;
    bool in_round;
    uint64_t rounds;
    /* Of the latest round that enough replicas answered. */
    uint64_t confirmed_round, session;
};

/* For a write that was accepted in this session. */
l1_status replicas_confirm(l1_source *source, uint64_t session, uint64_t deadline);

#endif
