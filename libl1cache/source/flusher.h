/* The thread that moves pending writes to the origin. Every process has one, and they share. */
#ifndef L1_SOURCE_FLUSHER_H
#define L1_SOURCE_FLUSHER_H

#include "source/query.h"

/* Under the source's lock. */
struct flusher {
    pthread_cond_t woken, progressed;
    bool is_woken;
    uint64_t urgent_version; /* writes up to this one do not wait for the interval */
    struct query *taken;     /* the batch that is being stored */
    uint64_t renewed_at;
    struct error last_failure; /* its status is L1_OK after a success */
};

/* The thread's whole life. It ends when the source closes. */
void *flusher_run(void *source);

/* Makes it look at the backlog now. */
void flusher_wake(l1_source *source, uint64_t urgent_version);

/* For the housekeeper: renews the hold on the batch, if that is `age` old. */
void flusher_renew(l1_source *source, uint64_t age);

/* l1_source_flush. If it is impatient, it gives up as soon as Redis is down. */
l1_status flusher_drain(l1_source *source, uint64_t deadline, bool impatient);

#endif
