#include "loop/mission.h"

#include "base/value.h"

static void work(struct job *job)
{
    struct mission *mission = CONTAINER_OF(job, struct mission, job);
    l1_status status = mission->run(mission);
    mission->outcome = *error_of_thread();
    mission->outcome.status = status;
}

static void finish(struct job *job)
{
    struct mission *mission = CONTAINER_OF(job, struct mission, job);
    struct task *task = &mission->task;
    if (task->has_ended) {
        for (size_t i = 0; i < mission->result.count; i++)
            value_release(&mission->result.values[i]);
        free(mission->result.values);
        value_release(&mission->value);
    } else if (task->type->has_value) {
        task->value = mission->value;
    } else {
        task->result = mission->result;
    }
    task_end(task, error_raise(&mission->outcome));
    task_release(task);
}

static void start(struct task *task, uint64_t now, struct batch *batch)
{
    (void)now;
    (void)batch;
    struct mission *mission = CONTAINER_OF(task, struct mission, task);
    task->holds++;
    job_submit(&mission->job, &task->loop->crew, mission->lane);
}

static void expire(struct task *task)
{
    if (CONTAINER_OF(task, struct mission, task)->job.place.is_admitted)
        error_set(L1_ERR_TIMEOUT,
                  "timed out waiting for Redis or the origin; a write may still take effect");
    task_end(task, L1_ERR_TIMEOUT);
}

static void withdraw(struct task *task)
{
    if (job_recall(&CONTAINER_OF(task, struct mission, task)->job))
        task_release(task);
}

#define MISSION .size = sizeof(struct mission), .start = start, .expire = expire

const struct task_type mission_type = {MISSION, .withdraw = withdraw};
const struct task_type mission_with_value_type = {MISSION, .withdraw = withdraw, .has_value = true};
const struct task_type inevitable_mission_type = {MISSION, .is_inevitable = true};

struct mission *mission_new(l1_loop *loop, l1_call *call, const struct task_plan *plan,
                            struct lane *lane, l1_status (*run)(struct mission *mission))
{
    if (loop_use(loop) != L1_OK || crew_prepare(&loop->crew) != L1_OK)
        return NULL;
    struct mission *mission = task_new(loop, call, plan);
    if (mission != NULL) {
        mission->job = (struct job){.work = work, .finish = finish};
        mission->lane = lane;
        mission->run = run;
        mission->cache = loop->cache;
    }
    return mission;
}
