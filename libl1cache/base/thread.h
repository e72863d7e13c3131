/* Threads: starting our own, numbering the callers', and waiting for one another. */
#ifndef L1_BASE_THREAD_H
#define L1_BASE_THREAD_H

#include <l1cache.h>
#include <pthread.h>
#include <stdatomic.h>

struct thread_hook {
    l1_thread_fn call; /* may be NULL */
    void *context;
};

/* Starts a named thread that blocks every signal. It returns once the hook has run on it. */
l1_status thread_start(const struct thread_hook *hook, pthread_t *thread, const char *name,
                       void *(*run)(void *), void *argument);

/* A mutex for short sections, which spins a little before it sleeps. */
void mutex_init(pthread_mutex_t *mutex);

void condition_init(pthread_cond_t *condition);

/* False if the deadline came first. */
bool condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t deadline);

#define THREAD_NUMBER_LIMIT 65536

/*
 * A small number that no other living thread has, or 0 if there is none left. When the thread
 * exits, `forget` runs on it and the number is reused; all callers pass the same function.
 */
uint32_t thread_number(void (*forget)(void));

/* One more than the highest number given out so far. */
uint32_t thread_number_end(void);

/* Whether this process may call threads_barrier. */
bool threads_barrier_enable(void);

/* Has the effect of a full fence, at some point during the call, in every thread of ours. */
bool threads_barrier(void);

/* Opens once; any number of threads may wait for that. Zero is closed. */
struct latch {
    _Atomic uint32_t state;
};

/* What the opener wrote before is visible to whoever finds the latch open. */
void latch_open(struct latch *latch);
bool latch_is_open(struct latch *latch);

/* False if the deadline came first. */
bool latch_wait(struct latch *latch, uint64_t deadline);

#endif
