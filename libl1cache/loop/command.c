/* Commands. Only one that takes several steps, such as a script, needs a thread. */
#include "base/value.h"
#include "cache/errand.h"
#include "cache/inquiry.h"
#include "loop/mission.h"
#include "loop/order.h"

/* Its inputs are the words. */
struct topic_read {
    struct task task;
    struct topic topic;
    enum fill_kind kind;
};

static struct topic_read *read_of(struct task *task)
{
    return CONTAINER_OF(task, struct topic_read, task);
}

static void start(struct task *task, uint64_t now, struct batch *batch)
{
    struct topic_read *read = read_of(task);
    struct inquiry *inquiry =
        inquiry_start(task->loop->cache, &read->topic, read->kind, now, task->deadline, batch);
    task_await(task, inquiry != NULL ? &inquiry->request : NULL);
}

static void resume(struct task *task)
{
    struct inquiry *inquiry = CONTAINER_OF(task->request, struct inquiry, request);
    l1_status status = request_await(task->request, 0);
    if (status >= 0 && inquiry_was_too_old(inquiry, task->began)) {
        read_of(task)->kind = FILL_OWN;
        task_schedule(task);
        return;
    }
    if (status == L1_OK) {
        inquiry_lend(inquiry, &task->value);
        task->request = NULL;
    }
    task_end(task, status);
}

static l1_status ask(l1_loop *loop, const struct topic *topic, uint32_t flags, uint64_t timeout_us,
                     l1_value *value, l1_call *call)
{
    static const struct task_type type = {
        .size = sizeof(struct topic_read), .has_value = true, .start = start, .resume = resume};
    enum fill_kind kind = fill_kind_for(flags);
    if (kind != FILL_UNCACHED && topic_look_up(loop->cache, topic, value) != L1_NOT_CACHED)
        return value->status;
    struct task_plan plan = {.type = &type,
                             .timeout = loop_timeout(loop, timeout_us),
                             .inputs = topic->words,
                             .input_count = topic->count};
    struct topic_read *read = task_new(loop, call, &plan);
    if (read == NULL)
        return value_set_status(value, error_status());
    read->topic = *topic;
    read->topic.words = read->task.inputs;
    read->kind = kind;
    task_schedule(&read->task);
    return value_set_status(value, L1_PENDING);
}

l1_status l1_loop_hget(l1_loop *loop, l1_bytes key, l1_bytes field, const l1_read_options *how,
                       l1_value *value, l1_call *call)
{
    if (value == NULL || loop == NULL)
        return value == NULL ? refuse_null("value") : value_set_status(value, refuse_null("loop"));
    l1_status status = topic_try_field(loop->cache, key, field, how, value);
    if (status != L1_NOT_CACHED)
        return status;
    l1_read_options options = {0};
    status = how != NULL ? check_read_options(how, &options) : L1_OK;
    if (status == L1_OK &&
        (check_bytes(key, "key") != L1_OK || check_bytes(field, "field") != L1_OK))
        status = error_status();
    if (status != L1_OK)
        return value_set_status(value, status);
    l1_bytes words[3];
    struct topic topic = topic_of_field(key, field, words);
    return ask(loop, &topic, options.flags, options.timeout_us, value, call);
}

/* ---- Commands that are not cached ---- */

/* Their inputs are the words, and then the route. */
static l1_bytes route_of(const struct task *task, bool is_routed)
{
    return is_routed ? task->inputs[task->input_count - 1] : (l1_bytes){NULL, 0};
}

struct sending {
    struct task task;
    struct command_facts facts;
    bool is_routed;
};

static void start_sending(struct task *task, uint64_t now, struct batch *batch)
{
    (void)now;
    const struct sending *sending = CONTAINER_OF(task, struct sending, task);
    struct command command = {task->input_count - 1, task->inputs};
    task_await(task, errand_start(task->loop->cache, command, &sending->facts,
                                  route_of(task, sending->is_routed), task->deadline, batch));
}

static void take_reply(struct task *task)
{
    l1_status status = request_await(task->request, 0);
    if (status == L1_OK) {
        errand_lend(task->request, &task->value);
        task->request = NULL;
    }
    task_end(task, status);
}

static struct task *new_sending(l1_loop *loop, const struct command_facts *facts,
                                const l1_command_options *options, struct task_plan *plan,
                                l1_call *call)
{
    static const struct task_type type = {.size = sizeof(struct sending),
                                          .has_value = true,
                                          .start = start_sending,
                                          .resume = take_reply};
    plan->type = &type;
    struct sending *sending = task_new(loop, call, plan);
    if (sending == NULL)
        return NULL;
    sending->facts = *facts;
    sending->is_routed = options->route.data != NULL;
    return &sending->task;
}

static l1_status run(struct mission *mission)
{
    const struct task *task = &mission->task;
    l1_command_options *how = &mission->how.command;
    how->size = sizeof *how;
    how->timeout_us = timeout_until(task->deadline, clock_now());
    how->route = route_of(task, how->route.data != NULL);
    return l1_command_with(mission->cache, task->inputs, task->input_count - 1, how,
                           &mission->value);
}

static struct task *new_mission(l1_loop *loop, const l1_command_options *options,
                                struct task_plan *plan, l1_call *call)
{
    plan->type = &mission_with_value_type;
    struct mission *mission = mission_new(loop, call, plan, &loop->chores, run);
    if (mission == NULL)
        return NULL;
    mission->how.command = *options;
    return &mission->task;
}

static l1_status dispatch(l1_loop *loop, const struct topic *topic,
                          const l1_command_options *options, l1_call *call)
{
    if (loop_use(loop) != L1_OK)
        return error_status();
    const struct command_facts *facts = &topic->facts;
    struct task_plan plan = {.timeout = loop_timeout(loop, options->timeout_us),
                             .inputs = topic->words,
                             .input_count = topic->count,
                             .more_inputs = &options->route,
                             .more_count = 1};
    struct task *task = errand_is_one_step(loop->cache, facts)
                            ? new_sending(loop, facts, options, &plan, call)
                            : new_mission(loop, options, &plan, call);
    if (task == NULL)
        return error_status();
    size_t key_count = facts->kind >= COMMAND_WRITES ? facts->key_count : 0;
    if (key_count != 0 && facts->has_other_keys)
        key_count = topic->count - facts->first_key;
    return order_enter(task, task->inputs + facts->first_key, key_count, facts->key_step);
}

l1_status l1_loop_command(l1_loop *loop, const l1_bytes *words, size_t count,
                          const l1_command_options *how, l1_value *reply, l1_call *call)
{
    if (reply == NULL)
        return refuse_null("reply");
    if (loop == NULL)
        return value_set_status(reply, refuse_null("loop"));
    l1_status status = topic_try(loop->cache, words, count, how, reply);
    if (status != L1_NOT_CACHED)
        return status;
    l1_command_options options = {0};
    if (check_command(words, count) != L1_OK ||
        (how != NULL && check_command_options(how, &options) != L1_OK))
        return value_set_status(reply, error_status());
    struct topic topic = {.words = words, .count = count, .facts = catalog_look_up(words, count)};
    if (catalog_is_cached(&topic.facts))
        return ask(loop, &topic, options.flags, options.timeout_us, reply, call);
    return value_set_status(reply, dispatch(loop, &topic, &options, call));
}
