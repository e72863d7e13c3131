/* What the threads of the traffic share. Its atomics are sequentially consistent. */
#ifndef BENCH_TRAFFIC_STATE_H
#define BENCH_TRAFFIC_STATE_H

#include "harness/staleness.h"
#include "traffic/router.h"
#include "traffic/traffic.h"

#include <pthread.h>

enum {
    MAX_TRAFFIC_THREADS = 8
};

struct traffic {
    struct traffic_plan plan;
    l1_cache *cache;
    pthread_t threads[MAX_TRAFFIC_THREADS];
    size_t thread_count;
    atomic_bool stopping, heir_named, heir_agreed;

    struct keyset foreign_keys;
    struct router *foreign_router;
    struct ledger *ledger;
    _Atomic uint32_t *sent, *acknowledged; /* the newest such version of each foreign key */

    struct keyset own_keys;
    bool *own_key_is_victims;

    struct keyset steady_keys;
    bool *steady_key_is_victims;

    _Atomic uint64_t calls, failed, checked[GUARANTEE_COUNT], broken[GUARANTEE_COUNT];
    _Atomic uint64_t served_ns;
    /* Each is written by one thread, and read once that has ended. */
    uint64_t lost_by_redis;
    double longest_write_ns, longest_gap_ns;
    char first_failure[256];
};

/* Counts a call, and returns whether it was answered. */
bool traffic_count_call(struct traffic *traffic, l1_status status);

void traffic_count_check(struct traffic *traffic, enum guarantee guarantee, bool held);

/* Waits until the next call of a thread that makes `per_second`. False once it should stop. */
bool traffic_keep_pace(const struct traffic *traffic, uint64_t *due_ns, size_t per_second);

/* The threads, which take the traffic: foreign_writes.c has the first four. */
void *write_foreign_keys(void *argument);
void *get_foreign_keys(void *argument);
void *peek_at_foreign_keys(void *argument);
void *sync_and_peek(void *argument);
void *write_own_keys(void *argument);
void *watch_steady_keys(void *argument);

#endif
