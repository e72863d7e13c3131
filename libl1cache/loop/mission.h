/* A task that makes one blocking call on a thread of the crew. */
#ifndef L1_LOOP_MISSION_H
#define L1_LOOP_MISSION_H

#include "loop/task.h"

struct mission {
    struct task task;
    struct job job;
    struct lane *lane;
    /* It may read the task's inputs and deadline, and use the fields below. */
    l1_status (*run)(struct mission *mission);

    l1_cache *cache;
    l1_source *source;
    union {
        l1_put_options put;
        l1_read_options read;
        l1_command_options command;
        int64_t delta;
    } how;
    l1_result result; /* its status is ignored, and its values are from malloc */
    l1_value value;
    struct error outcome;
};

extern const struct task_type mission_type, mission_with_value_type, inevitable_mission_type;

/* As task_new, for a plan with one of those types. */
struct mission *mission_new(l1_loop *loop, l1_call *call, const struct task_plan *plan,
                            struct lane *lane, l1_status (*run)(struct mission *mission));

#endif
