/* What stands between loads and the origin: a breaker, a bound on concurrency, and one on rate. */
#ifndef L1_SOURCE_GUARD_H
#define L1_SOURCE_GUARD_H

#include "base/error.h"
#include "base/thread.h"

/* Under the source's lock. */
struct guard {
    pthread_cond_t permit_returned;
    uint32_t permits_out;
    uint32_t failures_in_a_row;
    atomic_bool is_failing; /* for statistics */
    uint64_t blocked_until;
    struct error last_failure;
    uint64_t booked_until; /* the schedule for loads without Redis */
};

/* ---- With the source's lock held ---- */

bool guard_is_tripped(const l1_source *source, uint64_t now);

/* Passes the breaker, and takes a permit. Otherwise L1_ERR_LIMITED. */
l1_status guard_enter(l1_source *source, uint64_t wait_until);
void guard_return_permit(struct guard *guard);

/* ---- Without it ---- */

/* Waits for the turn of `count` loads, or gives L1_ERR_LIMITED if it is after `wait_until`. */
l1_status guard_pace(l1_source *source, size_t count, bool offline, uint64_t wait_until,
                     uint64_t deadline);

/* After the origin was asked. `failure` is NULL if it answered. */
void guard_report(l1_source *source, const struct error *failure);

#endif
