/* The plain reads. A miss is a fill, as for a blocking reader, but no thread waits for it. */
#include "cache/miss.h"
#include "cache/quick_get.h"
#include "loop/gather.h"

struct fetch {
    struct task task;
    enum fill_kind kind;
};

static void start(struct task *task, uint64_t now, struct batch *batch)
{
    struct fill_plan plan = {.kind = CONTAINER_OF(task, struct fetch, task)->kind};
    struct fill *fill =
        fill_start(task->loop->cache, task->inputs[0], &plan, now, task->deadline, batch);
    task_await(task, fill != NULL ? &fill->request : NULL);
}

static void resume(struct task *task)
{
    struct fill *fill = CONTAINER_OF(task->request, struct fill, request);
    l1_status status = request_await(task->request, 0);
    if (status == L1_OK && fill_was_too_old(fill, task->began)) {
        CONTAINER_OF(task, struct fetch, task)->kind = FILL_OWN;
        task_schedule(task);
        return;
    }
    if (status == L1_OK) {
        fill_lend(fill, &task->value);
        task->request = NULL;
    }
    task_end(task, status);
}

static bool bypasses(const l1_read_options *options)
{
    return (options->flags & L1_READ_BYPASS) != 0;
}

static l1_status fetch(l1_loop *loop, l1_bytes key, const l1_read_options *options, l1_value *value,
                       l1_call *call)
{
    static const struct task_type type = {
        .size = sizeof(struct fetch), .has_value = true, .start = start, .resume = resume};
    if (!bypasses(options) && miss_serve_stale(loop->cache, key, value))
        return value->status;
    struct task_plan plan = {.type = &type,
                             .timeout = loop_timeout(loop, options->timeout_us),
                             .inputs = &key,
                             .input_count = 1};
    struct fetch *fetch = task_new(loop, call, &plan);
    if (fetch == NULL)
        return value_set_status(value, error_status());
    fetch->kind = fill_kind_for(options->flags);
    task_schedule(&fetch->task);
    return value_set_status(value, L1_PENDING);
}

static l1_status look_up_or_fetch(l1_loop *loop, l1_bytes key, const l1_read_options *options,
                                  l1_value *value, l1_call *call)
{
    struct store *store = &loop->cache->store;
    l1_status status = check_bytes(key, "key");
    if (status != L1_OK)
        return value_set_status(value, status);
    if (!bypasses(options) && store_get(store, key, store_hash(store, key), value) != L1_NOT_CACHED)
        return value->status;
    return fetch(loop, key, options, value, call);
}

static l1_status prepare(const l1_loop *loop, const l1_read_options *how, l1_read_options *options)
{
    return loop != NULL ? check_read_options(how, options) : refuse_null("loop");
}

static NEVER_INLINE l1_status get_slowly(l1_loop *loop, l1_bytes key, l1_value *value,
                                         const l1_read_options *how)
{
    if (value == NULL)
        return refuse_null("value");
    l1_read_options options;
    l1_status status = prepare(loop, how, &options);
    return status == L1_OK ? look_up_or_fetch(loop, key, &options, value, loop->call)
                           : value_set_status(value, status);
}

typedef l1_loop read_handle;
#define LOOKUP_KIND LOOKUP_PLAIN

DEFINE_GET()

l1_status l1_loop_get(l1_loop *loop, l1_bytes key, const l1_read_options *how, l1_value *value,
                      l1_call *call)
{
    if (UNLIKELY(loop == NULL))
        return get_slowly(NULL, key, value, how);
    loop->call = call;
    if (LIKELY(how == NULL) || (how->size == sizeof *how && how->flags == 0))
        return get(loop, key, value, how);
    return get_slowly(loop, key, value, how);
}

/* ---- Batches ---- */

static l1_status fetch_part(l1_loop *loop, const struct gather_plan *plan, l1_bytes key,
                            l1_value *value, l1_call *call)
{
    return fetch(loop, key, &plan->how, value, call);
}

static l1_status read_part(l1_loop *loop, const struct gather_plan *plan, l1_bytes key,
                           l1_value *value, l1_call *call)
{
    return look_up_or_fetch(loop, key, &plan->how, value, call);
}

l1_status l1_loop_mget(l1_loop *loop, const l1_bytes *keys, size_t count,
                       const l1_read_options *how, l1_value *values, l1_call *call)
{
    struct gather_plan plan = {.read = fetch_part};
    l1_status status = prepare(loop, how, &plan.how);
    if (check_batch(status, keys, count, values) != L1_OK || status != L1_OK)
        return error_status();
    size_t missed = bypasses(&plan.how)
                        ? STORE_ODD_KEY
                        : store_get_many(store_of(loop), keys, count, LOOKUP_PLAIN, values);
    if (missed == 0)
        return L1_OK;
    for (size_t i = 0; missed == STORE_ODD_KEY && i < count; i++)
        value_set_status(&values[i], L1_NOT_CACHED);
    if (missed == STORE_ODD_KEY)
        plan.read = read_part;
    plan.timeout = loop_timeout(loop, plan.how.timeout_us);
    return gather(loop, &plan, keys, count, values, call);
}
