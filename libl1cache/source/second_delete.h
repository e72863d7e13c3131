/* The delayed half of a double delete: a bounded queue, and the thread that works it off. */
#ifndef L1_SOURCE_SECOND_DELETE_H
#define L1_SOURCE_SECOND_DELETE_H

#include "base/thread.h"
#include "source/groups.h"

struct second_delete;

/* Under the source's lock. */
struct second_deletes {
    struct second_delete *queue; /* the earliest first */
    _Atomic size_t count;
    size_t bytes;
    bool stopping;
    pthread_cond_t changed;
};

/* Does nothing without double_delete_ms. */
l1_status second_deletes_add(l1_source *source, enum target target, const l1_bytes *names,
                             size_t count);

/* The thread's whole life, and what ends it once the queue is empty. */
void *second_deletes_run(void *source);
void second_deletes_stop(l1_source *source);

/* While there is no thread. */
void second_deletes_drop(struct second_deletes *deletes);

#endif
