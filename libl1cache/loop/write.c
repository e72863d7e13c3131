/* The plain writes: the same requests as a blocking writer's, but no thread waits for them. */
#include "cache/write.h"

#include "cache/fill.h"
#include "loop/order.h"

/* Its inputs are the key and, unless it deletes, the value. */
struct writing {
    struct task task;
    l1_write_options options;
    bool reads_back; /* it is written, with this outcome */
    l1_status outcome;
};

static struct writing *writing_of(struct task *task)
{
    return CONTAINER_OF(task, struct writing, task);
}

static void start(struct task *task, uint64_t now, struct batch *batch)
{
    l1_cache *cache = task->loop->cache;
    struct writing *writing = writing_of(task);
    if (!writing->reads_back) {
        struct change *change =
            write_start(cache, task->inputs[0], task->input_count > 1 ? &task->inputs[1] : NULL,
                        &writing->options, task->deadline, batch);
        task_await(task, change != NULL ? &change->request : NULL);
        return;
    }
    static const struct fill_plan plan = {.kind = FILL_SHARED};
    struct fill *fill = fill_start(cache, task->inputs[0], &plan, now, task->deadline, batch);
    if (fill != NULL)
        task_await(task, &fill->request);
    else
        task_end(task, writing->outcome);
}

/* Also for one that was given up. It comes before the callback, and before the key's next write. */
static void follow_up(struct task *task)
{
    if (task->request == NULL || writing_of(task)->reads_back)
        return;
    struct batch batch = BATCH_INIT(batch);
    write_follow_up(task->loop->cache, task->inputs[0], &writing_of(task)->options,
                    task->is_awaiting ? L1_ERR_TIMEOUT : task->request->status, &batch);
    batch_send(&batch, DO_NOT_READ);
}

static void on_synced(void *context, const l1_result *result)
{
    struct writing *writing = context;
    if (result->status == L1_OK)
        task_schedule(&writing->task);
    else
        task_end(&writing->task, writing->outcome);
    task_release(&writing->task);
}

/* The steps of prefetch_read_back. However they end, the write has succeeded. */
static void read_back(struct writing *writing, l1_status outcome)
{
    struct task *task = &writing->task;
    follow_up(task);
    writing->reads_back = true;
    writing->outcome = outcome;
    l1_call call = L1_CALL_INIT(on_synced, writing);
    if (!task->loop->cache->settings.redirects)
        task_schedule(task);
    else if (l1_loop_sync(task->loop, &call) == L1_PENDING)
        task->holds++;
    else
        task_end(task, outcome);
}

static void resume(struct task *task)
{
    const l1_cache *cache = task->loop->cache;
    struct writing *writing = writing_of(task);
    l1_status status = writing->reads_back ? writing->outcome : request_await(task->request, 0);
    if (status >= 0 && !writing->reads_back && cache->keeps_own_writes &&
        prefixes_cover(&cache->settings.prefixes, task->inputs[0]))
        read_back(writing, status);
    else
        task_end(task, status);
}

static void expire(struct task *task)
{
    task_end(task, writing_of(task)->reads_back ? writing_of(task)->outcome : L1_ERR_TIMEOUT);
}

static l1_status run(l1_loop *loop, const l1_bytes *inputs, size_t count,
                     const l1_write_options *how, l1_call *call)
{
    static const struct task_type type = {.size = sizeof(struct writing),
                                          .start = start,
                                          .resume = resume,
                                          .expire = expire,
                                          .destroy = follow_up};
    l1_write_options options;
    l1_status status = loop_use(loop);
    if (status == L1_OK)
        status = write_read_options(how, count == 1, &options);
    for (size_t i = 0; i < count && status == L1_OK; i++)
        status = check_bytes(inputs[i], i == 0 ? "key" : "value");
    if (status != L1_OK)
        return status;
    struct task_plan plan = {.type = &type,
                             .timeout = loop_timeout(loop, options.timeout_us),
                             .inputs = inputs,
                             .input_count = count};
    struct writing *writing = task_new(loop, call, &plan);
    if (writing == NULL)
        return error_status();
    writing->options = options;
    return order_enter(&writing->task, writing->task.inputs, 1, 1);
}

l1_status l1_loop_set(l1_loop *loop, l1_bytes key, l1_bytes value, const l1_write_options *how,
                      l1_call *call)
{
    return run(loop, (l1_bytes[]){key, value}, 2, how, call);
}

l1_status l1_loop_del(l1_loop *loop, l1_bytes key, l1_call *call)
{
    return run(loop, &key, 1, NULL, call);
}
