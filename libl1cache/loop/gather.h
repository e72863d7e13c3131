/* A read of many keys, as a task that makes one call for each key that L1 lacks. */
#ifndef L1_LOOP_GATHER_H
#define L1_LOOP_GATHER_H

#include "loop/task.h"

struct gather_plan {
    struct station *station; /* for a source */
    l1_read_options how;
    uint64_t timeout; /* unless the call has its own */
    /* Reads one key, and returns as the public calls do. */
    l1_status (*read)(l1_loop *loop, const struct gather_plan *plan, l1_bytes key, l1_value *value,
                      l1_call *call);
    /* Optional. Reads at once all the keys for which that ended in L1_NOT_CACHED. */
    l1_status (*read_rest)(l1_loop *loop, const struct gather_plan *plan, const l1_bytes *keys,
                           size_t count, l1_call *call);
};

/* Answers each value whose status is L1_NOT_CACHED, and returns as the public calls do. */
l1_status gather(l1_loop *loop, const struct gather_plan *plan, const l1_bytes *keys, size_t count,
                 l1_value *values, l1_call *call);

#endif
