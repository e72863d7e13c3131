/*
 * l1_source_increment_later: a sum for each counter, and the threads that send the sums in rounds.
 * A sum that Redis may have taken is never sent again, so nothing counts twice.
 */
#ifndef L1_SOURCE_GATHER_H
#define L1_SOURCE_GATHER_H

#include "base/error.h"
#include "base/thread.h"

struct sum;

/* Under the source's lock. */
struct gather {
    struct sum *sums;     /* by key, the oldest first */
    struct sum *sending;  /* a list of those that threads have taken from there */
    _Atomic size_t count; /* of both; for statistics too */
    size_t bytes;
    pthread_cond_t wanted, round_ended;

    /* Rounds count from 1. A clean one leaves nothing that was there when it began. */
    uint64_t round, ended_round, clean_round, wanted_round;
    uint64_t next_round_at; /* 0 until a thread has started */
    size_t left_in_round, busy_threads;
    bool round_is_clean;

    size_t drainers;
    uint64_t losses;
    struct error last_setback, last_loss;
};

/* A thread's whole life. It ends when the source closes. */
void *gather_run(void *source);

/* Waits until what has been gathered so far is in Redis. */
l1_status gather_drain(l1_source *source, uint64_t deadline);

/* While there are no threads. The first logs what is lost. */
void gather_close(l1_source *source);
void gather_drop(struct gather *gather);

#endif
