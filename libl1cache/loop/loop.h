/* The loop handle, which every file of this layer shares. It is all the loop's own thread's. */
#ifndef L1_LOOP_LOOP_H
#define L1_LOOP_LOOP_H

#include "cache/arguments.h"
#include "loop/crew.h"
#include "loop/timers.h"

struct flight;
struct line;
struct station;
struct sync;
struct task;

/* Finds a task by the number in its id. */
struct task_slot {
    struct task *task;
    uint32_t next_free;
};

struct syncs {
    struct sync *waiting; /* in the order of the calls */
    struct job job;
    l1_cache *cache;
    bool is_running;
    struct error outcome;
};

struct l1_loop {
    l1_cache *cache;
    /* The arguments of a read that its quick path has no registers for. */
    l1_call *call;
    l1_source *source;

    l1_loop_options options; /* with the defaults filled in */
    unsigned depth;          /* the fork_depth of its process */
    unsigned runs;           /* calls of l1_loop_run that are under way */
    bool closing;
    struct mailbox *mailbox; /* NULL once it is closed */
    struct timers timers;
    uint64_t alarm_at;

    struct task_slot *slots;
    uint32_t slot_count, first_free; /* that is slot_count if none is */
    uint64_t serial;
    size_t pending, memory;
    struct task *starting, *ended;
    size_t starting_count, ended_count;

    struct crew crew;
    struct lane chores, sync_lane;
    struct lane endings; /* of tickets, and invalidations, which no slow command may hold up */
    struct syncs syncs;
    struct line *lines; /* of writes, by key */
    struct station *stations;
    struct flight *to_load; /* their loaders are still to be called */
    struct flight *loading;
    struct flight *beginning; /* its loader is being called */
};

ALWAYS_INLINE struct store *store_of(l1_loop *loop)
{
    return &loop->cache->store;
}

/* As a duration. A `timeout_us` of 0 is the cache's. */
static inline uint64_t loop_timeout(const l1_loop *loop, uint64_t timeout_us)
{
    return call_deadline(loop->cache, 0, timeout_us);
}

/* Comes first in every call that is not a hit. */
l1_status loop_use(const l1_loop *loop);

/* For after a function that returned NULL with the error set. */
static inline l1_status error_status(void)
{
    return error_of_thread()->status;
}

#endif
