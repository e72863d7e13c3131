/* The writes of a source, each of which is its blocking form on a mission. */
#include "loop/mission.h"
#include "loop/order.h"
#include "loop/station.h"
#include "source/source.h"

/* The first `key_count` inputs are the keys. NULL with the error set. */
static struct mission *prepare(l1_loop *loop, l1_source *source, l1_call *call,
                               struct task_plan plan, size_t key_count,
                               l1_status (*run)(struct mission *mission))
{
    struct station *station = station_of(loop, source);
    l1_status status = station != NULL ? L1_OK : error_status();
    for (size_t i = 0; i < plan.input_count && status == L1_OK; i++)
        status = check_bytes(plan.inputs[i], i < key_count ? "key" : "value");
    for (size_t i = 0; i < plan.more_count && status == L1_OK; i++)
        status = tags_check(source, plan.more_inputs[i], plan.more_count);
    if (station == NULL || status != L1_OK)
        return NULL;
    plan.timeout = source->timeout;
    /* An invalidation calls no store callback, and should not wait for those that do. */
    struct lane *lane = plan.type->is_inevitable ? &loop->endings : &station->writes;
    struct mission *mission = mission_new(loop, call, &plan, lane, run);
    if (mission != NULL) {
        mission->source = source;
        mission->task.writes_origin = !plan.type->is_inevitable;
    }
    return mission;
}

static struct mission *prepare_for_key(l1_loop *loop, l1_source *source, l1_bytes key,
                                       l1_call *call, l1_status (*run)(struct mission *mission))
{
    struct task_plan plan = {.type = &mission_type, .inputs = &key, .input_count = 1};
    return prepare(loop, source, call, plan, 1, run);
}

static l1_status line_up(struct mission *mission, size_t key_count)
{
    return mission != NULL ? order_enter(&mission->task, mission->task.inputs, key_count, 1)
                           : error_status();
}

static l1_status put(struct mission *mission)
{
    const l1_bytes *inputs = mission->task.inputs;
    mission->how.put.tags = inputs + 2;
    return l1_source_put_with(mission->source, inputs[0], inputs[1], &mission->how.put);
}

l1_status l1_loop_source_put(l1_loop *loop, l1_source *source, l1_bytes key, l1_bytes value,
                             const l1_put_options *how, l1_call *call)
{
    l1_put_options options;
    l1_status status = copy_sized(&options, sizeof options, how, "l1_put_options");
    if (status != L1_OK)
        return status;
    if (options.tags == NULL && options.tag_count != 0)
        return refuse_null("tags");
    options.size = sizeof options;
    struct task_plan plan = {.type = &mission_type,
                             .inputs = (l1_bytes[]){key, value},
                             .input_count = 2,
                             .more_inputs = options.tags,
                             .more_count = options.tag_count};
    struct mission *mission = prepare(loop, source, call, plan, 1, put);
    if (mission != NULL)
        mission->how.put = options;
    return line_up(mission, 1);
}

static l1_status delete_from_origin(struct mission *mission)
{
    return l1_source_delete_from_origin(mission->source, mission->task.inputs[0]);
}

l1_status l1_loop_source_delete_from_origin(l1_loop *loop, l1_source *source, l1_bytes key,
                                            l1_call *call)
{
    return line_up(prepare_for_key(loop, source, key, call, delete_from_origin), 1);
}

static l1_status increment(struct mission *mission)
{
    return l1_source_increment(mission->source, mission->task.inputs[0], mission->how.delta,
                               &mission->result.total);
}

l1_status l1_loop_source_increment(l1_loop *loop, l1_source *source, l1_bytes key, int64_t delta,
                                   l1_call *call)
{
    struct mission *mission = prepare_for_key(loop, source, key, call, increment);
    if (mission != NULL)
        mission->how.delta = delta;
    return line_up(mission, 1);
}

static l1_status invalidate(struct mission *mission)
{
    return l1_source_invalidate(mission->source, mission->task.inputs, mission->task.input_count);
}

l1_status l1_loop_source_invalidate(l1_loop *loop, l1_source *source, const l1_bytes *keys,
                                    size_t count, l1_call *call)
{
    if (check_key_count(keys, count) != L1_OK)
        return error_status();
    struct task_plan plan = {
        .type = &inevitable_mission_type, .inputs = keys, .input_count = count};
    return line_up(prepare(loop, source, call, plan, count, invalidate), count);
}
