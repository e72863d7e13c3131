/*
 * Keeps a loop's writes to one key in order. Neither threads nor redirected requests keep theirs,
 * so each key has a line, and a task starts when it is first in the lines of all its keys.
 */
#ifndef L1_LOOP_ORDER_H
#define L1_LOOP_ORDER_H

#include "loop/task.h"

/*
 * Schedules the task, now or in its turn, and returns L1_PENDING. The keys are among its inputs,
 * `step` apart. If memory runs out, it discards the task.
 */
l1_status order_enter(struct task *task, const l1_bytes *keys, size_t count, size_t step);

/* When nothing of the task can still be on its way to Redis or the origin. */
void order_leave(struct task *task);

#endif
