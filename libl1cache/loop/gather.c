#include "loop/gather.h"

#include "base/clock.h"
#include "base/value.h"

struct part {
    struct gathering *whole;
    size_t index;
    uint64_t id;
};

/* Its inputs are the key of each part, if the plan has read_rest, and then the default value. */
struct gathering {
    struct task task;
    struct gather_plan plan;
    size_t part_count, calls_out;
    uint64_t rest_id;
    size_t first_failed; /* SIZE_MAX while there is none */
    struct error failure;
    struct part parts[];
};

static l1_value *value_of(const struct part *part)
{
    return &part->whole->task.result.values[part->index];
}

static bool is_open(const struct part *part)
{
    return value_of(part)->status == L1_NOT_CACHED;
}

static void take(const struct part *part, const l1_value *value)
{
    *value_of(part) = *value;
    if (value->status < 0 && part->index < part->whole->first_failed) {
        part->whole->first_failed = part->index;
        part->whole->failure = *error_of_thread();
    }
}

static void fail_open_parts(struct gathering *whole, l1_status status)
{
    for (size_t i = 0; i < whole->part_count; i++) {
        if (is_open(&whole->parts[i]))
            take(&whole->parts[i], &(l1_value){.status = status});
    }
}

static l1_status outcome_of(const struct gathering *whole)
{
    return whole->first_failed != SIZE_MAX ? error_raise(&whole->failure) : L1_OK;
}

static l1_call call_for(const struct gathering *whole, l1_done_fn done, void *context, uint64_t now)
{
    l1_call call = L1_CALL_INIT(done, context);
    call.timeout_us = timeout_until(whole->task.deadline, now);
    return call;
}

static void count_call(struct gathering *whole)
{
    whole->calls_out++;
    whole->task.holds++;
}

/* ---- The keys that are left over ---- */

static void on_rest(void *context, const l1_result *result)
{
    struct gathering *whole = context;
    size_t taken = 0;
    for (size_t i = 0; !whole->task.has_ended && i < whole->part_count; i++) {
        if (taken < result->count && is_open(&whole->parts[i]))
            take(&whole->parts[i], &result->values[taken++]);
    }
    for (; taken < result->count; taken++)
        value_release(&result->values[taken]);
    if (!whole->task.has_ended)
        fail_open_parts(whole, result->status);
    task_end(&whole->task, outcome_of(whole));
    task_release(&whole->task);
}

/* Returns whether a call is out for them. */
static bool read_rest(struct gathering *whole)
{
    l1_bytes *keys = whole->task.inputs;
    size_t count = 0;
    for (size_t i = 0; whole->plan.read_rest != NULL && i < whole->part_count; i++) {
        if (is_open(&whole->parts[i]))
            keys[count++] = keys[i];
    }
    if (count == 0)
        return false;
    l1_call call = call_for(whole, on_rest, whole, clock_now());
    l1_status status = whole->plan.read_rest(whole->task.loop, &whole->plan, keys, count, &call);
    if (status != L1_PENDING) {
        fail_open_parts(whole, status);
        return false;
    }
    whole->rest_id = call.id;
    count_call(whole);
    return true;
}

/* ---- Each key ---- */

static void on_part(void *context, const l1_result *result)
{
    const struct part *part = context;
    struct gathering *whole = part->whole;
    if (whole->task.has_ended) {
        value_release(result->values);
    } else {
        take(part, result->values);
        if (--whole->calls_out == 0 && !read_rest(whole))
            task_end(&whole->task, outcome_of(whole));
    }
    task_release(&whole->task);
}

static void start_part(struct gathering *whole, size_t index, l1_bytes key)
{
    struct part *part = &whole->parts[whole->part_count++];
    *part = (struct part){.whole = whole, .index = index};
    l1_call call = call_for(whole, on_part, part, whole->task.began);
    l1_value value;
    if (whole->plan.read(whole->task.loop, &whole->plan, key, &value, &call) != L1_PENDING) {
        take(part, &value);
        return;
    }
    part->id = call.id;
    count_call(whole);
}

static void withdraw(struct task *task)
{
    struct gathering *whole = CONTAINER_OF(task, struct gathering, task);
    fail_open_parts(whole, task->result.status);
    for (size_t i = 0; i < whole->part_count; i++)
        l1_loop_cancel(task->loop, whole->parts[i].id);
    l1_loop_cancel(task->loop, whole->rest_id);
}

/* NULL with the error set. */
static struct gathering *gathering_new(l1_loop *loop, const struct gather_plan *plan,
                                       const l1_bytes *keys, size_t count, const l1_value *values,
                                       l1_call *call)
{
    static const struct task_type type = {.size = sizeof(struct gathering), .withdraw = withdraw};
    l1_value *own = reallocarray(NULL, count, sizeof *own);
    l1_bytes *missed = reallocarray(NULL, count, sizeof *missed);
    size_t missed_count = 0;
    for (size_t i = 0; missed != NULL && i < count; i++) {
        if (values[i].status == L1_NOT_CACHED)
            missed[missed_count++] = check_bytes(keys[i], "key") == L1_OK ? keys[i] : WORD("");
    }
    struct task_plan task_plan = {.type = &type,
                                  .timeout = plan->timeout,
                                  .inputs = missed,
                                  .input_count = plan->read_rest != NULL ? missed_count : 0,
                                  .more_inputs = &plan->how.default_value,
                                  .more_count = plan->read_rest != NULL,
                                  .extra_size = missed_count * sizeof(struct part),
                                  .other_memory = count * sizeof *own};
    struct gathering *whole = NULL;
    if (own != NULL && missed != NULL)
        whole = task_new(loop, call, &task_plan);
    else
        error_no_memory();
    free(missed);
    if (whole == NULL) {
        free(own);
        return NULL;
    }
    /* The parts keep the deadline, since each may have something better to give than a timeout. */
    timer_stop(&loop->timers, &whole->task.timer);
    whole->task.result =
        (l1_result){.values = memcpy(own, values, count * sizeof *own), .count = count};
    whole->plan = *plan;
    if (plan->read_rest != NULL)
        whole->plan.how.default_value = whole->task.inputs[missed_count];
    whole->first_failed = SIZE_MAX;
    return whole;
}

l1_status gather(l1_loop *loop, const struct gather_plan *plan, const l1_bytes *keys, size_t count,
                 l1_value *values, l1_call *call)
{
    struct gathering *whole = gathering_new(loop, plan, keys, count, values, call);
    for (size_t i = 0; i < count; i++) {
        if (values[i].status == L1_NOT_CACHED && whole != NULL)
            start_part(whole, i, keys[i]);
        if (values[i].status == L1_NOT_CACHED || whole != NULL)
            value_set_status(&values[i], whole != NULL ? L1_PENDING : error_status());
    }
    if (whole == NULL)
        return error_status();
    if (whole->calls_out != 0)
        return L1_PENDING;
    memcpy(values, whole->task.result.values, count * sizeof *values);
    free(whole->task.result.values);
    l1_status status = outcome_of(whole);
    task_discard(&whole->task);
    return status;
}
