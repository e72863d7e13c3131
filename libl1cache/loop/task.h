/*
 * A pending call. It starts in the loop's next turn, so that a turn's requests share packets, and
 * so that no blocking reader can join a fill that waits for the loop. It ends once, and is then
 * reported. Its memory lasts until its request or job is back, too.
 */
#ifndef L1_LOOP_TASK_H
#define L1_LOOP_TASK_H

#include "base/clock.h"
#include "loop/loop.h"
#include "redis/batch.h"

/* Few enough that Redis works on one packet while the callbacks fill the next. */
#define TASKS_PER_PACKET 64

/* The task is the first member of a struct of `size` bytes. Each function is optional. */
struct task_type {
    size_t size;
    bool has_value;     /* its result is the task's own; otherwise result.values is from malloc */
    bool is_inevitable; /* it starts even if it has ended */
    void (*start)(struct task *task, uint64_t now, struct batch *batch);
    /* The request that it awaited is done. */
    void (*resume)(struct task *task);
    /* Its timer has fired, and the thread's error says why. Without this, that ends it. */
    void (*expire)(struct task *task);
    /* It has just ended, for whatever reason, and leaves what it was waiting for. */
    void (*withdraw)(struct task *task);
    /* The last call, with task->request still held if there is one. */
    void (*destroy)(struct task *task);
};

struct task {
    l1_loop *loop;
    const struct task_type *type;
    uint64_t id;
    size_t memory;
    unsigned holds; /* one each until it is reported, while it is to start, and for each wait */
    bool has_ended, is_awaiting, writes_origin;
    struct task *next_starting, *prev_starting, *next_ended, *prev_ended;

    l1_done_fn done;
    void *context;
    uint64_t began, deadline;
    struct timer timer;
    l1_bytes *inputs; /* copies */
    size_t input_count;

    struct request *request; /* the latest that it awaited */
    struct waiter waiter;
    struct letter letter;
    struct claim *claims;
    size_t claim_count, claims_behind;

    l1_result result;
    l1_value value;
    struct error *error; /* the cause of a failure, unless memory ran out */
};

struct task_plan {
    const struct task_type *type;
    uint64_t timeout; /* unless the call has its own */
    /* The inputs to copy, which have been checked, in two runs. */
    const l1_bytes *inputs, *more_inputs;
    size_t input_count, more_count;
    size_t extra_size;   /* for an array at the end of the struct */
    size_t other_memory; /* that it keeps elsewhere, and that counts against the limit */
};

/*
 * Returns a zeroed struct whose timer is set to its deadline, or NULL with the error set. Nothing
 * may fail from here on, since the callback is due. Follow it with task_schedule or order_enter.
 */
void *task_new(l1_loop *loop, l1_call *call, const struct task_plan *plan);

/* Undoes task_new, and no callback runs. */
void task_discard(struct task *task);

/* Has its `start` run in this turn or the next, for the first time or again. */
void task_schedule(struct task *task);

static inline void task_set_timer(struct task *task, uint64_t at)
{
    timer_set(&task->loop->timers, &task->timer, at);
}

/* Takes the reference. NULL, with the error set, fails the task. */
void task_await(struct task *task, struct request *request);

/* Does nothing if it has ended. A failure's cause is the thread's error. */
void task_end(struct task *task, l1_status status);

void task_release(struct task *task);

/* A deadline as a timeout_us. */
static inline uint64_t timeout_until(uint64_t deadline, uint64_t now)
{
    return deadline == NEVER ? L1_FOREVER : excess_u64(deadline, now) / MICROSECOND + 1;
}

/* ---- For the loop ---- */

void tasks_start(l1_loop *loop);

/* Runs the callback of the one that ended first. */
void tasks_report_one(l1_loop *loop);

/* Ends them with the thread's error, and has none wait for Redis any longer. */
void tasks_abandon_all(l1_loop *loop);

#endif
