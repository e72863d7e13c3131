/* A loop runs one l1_sync at a time, which answers every call that was made before it began. */
#include <utlist.h>

#include "loop/task.h"

struct sync {
    struct task task;
    struct sync *prev, *next;
};

static void work(struct job *job)
{
    struct syncs *syncs = CONTAINER_OF(job, struct syncs, job);
    if (l1_sync(syncs->cache) != L1_OK)
        syncs->outcome = *error_of_thread();
    else
        syncs->outcome.status = L1_OK;
}

static void finish(struct job *job);

static void run_if_wanted(l1_loop *loop)
{
    struct syncs *syncs = &loop->syncs;
    if (syncs->is_running || syncs->waiting == NULL)
        return;
    syncs->is_running = true;
    syncs->cache = loop->cache;
    syncs->job = (struct job){.work = work, .finish = finish};
    job_submit(&syncs->job, &loop->crew, &loop->sync_lane);
}

/* After a timeout, each goes on until its own. */
static void finish(struct job *job)
{
    l1_loop *loop = CONTAINER_OF(job, l1_loop, syncs.job);
    struct syncs *syncs = &loop->syncs;
    while (syncs->outcome.status != L1_ERR_TIMEOUT && syncs->waiting != NULL &&
           syncs->waiting->task.began < job->started_at)
        task_end(&syncs->waiting->task, error_raise(&syncs->outcome));
    syncs->is_running = false;
    run_if_wanted(loop);
}

static void start(struct task *task, uint64_t now, struct batch *batch)
{
    (void)now;
    (void)batch;
    struct sync *sync = CONTAINER_OF(task, struct sync, task);
    DL_APPEND(task->loop->syncs.waiting, sync);
    run_if_wanted(task->loop);
}

static void expire(struct task *task)
{
    task_end(task, error_set(L1_ERR_TIMEOUT, "timed out catching up with Redis; check the server "
                                             "and the network, or raise the timeout"));
}

static void withdraw(struct task *task)
{
    struct sync *sync = CONTAINER_OF(task, struct sync, task);
    if (sync->prev != NULL)
        DL_DELETE(task->loop->syncs.waiting, sync);
}

l1_status l1_loop_sync(l1_loop *loop, l1_call *call)
{
    static const struct task_type type = {
        .size = sizeof(struct sync), .start = start, .expire = expire, .withdraw = withdraw};
    if (loop_use(loop) != L1_OK || crew_prepare(&loop->crew) != L1_OK)
        return error_status();
    struct task *task = task_new(
        loop, call, &(struct task_plan){.type = &type, .timeout = loop->cache->settings.timeout});
    if (task == NULL)
        return error_status();
    task_schedule(task);
    return L1_PENDING;
}
