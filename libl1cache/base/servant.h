/* A thread that runs a program's callback for others, and the lock by which they give it work. */
#ifndef L1_BASE_SERVANT_H
#define L1_BASE_SERVANT_H

#include "base/thread.h"

struct servant {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    atomic_bool stopping; /* set under the lock; outside it, only a hint to cut work short */
};

/* After a failure there is nothing to destroy. */
l1_status servant_start(struct servant *servant, const struct thread_hook *hook, const char *name,
                        void *(*run)(void *), void *argument);

/* Sets `stopping`, and waits for the thread to end. The lock can still be taken afterwards. */
void servant_stop(struct servant *servant);
void servant_destroy(struct servant *servant);

#endif
