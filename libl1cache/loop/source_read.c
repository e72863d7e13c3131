/* The reads of a source. The loop asks L1 and Redis itself, and leaves the origin to a flight. */
#include "loop/flight.h"
#include "loop/gather.h"
#include "loop/mission.h"
#include "source/invalidate.h"
#include "source/outage.h"
#include "source/read.h"
#include "source/resolve.h"

#define COUNT_HIT(loop) source_count_quick_hits((loop)->source, 1)
#include "cache/quick_get.h"

static struct reading *reading_of(struct task *task)
{
    return CONTAINER_OF(task, struct reading, task);
}

/* Where a blocking reader would refresh the value itself, this one serves it meanwhile. */
static bool is_answered(struct station *station, struct call *call, struct want *want)
{
    if (want->done)
        return true;
    uint64_t now = clock_now();
    if (want_is_servable(want, now)) {
        flight_refresh(station, want);
        want_serve(call, want, now);
    }
    return want->done;
}

/* ---- Past L1 ---- */

static void go_past_redis(struct reading *reading)
{
    if (is_answered(reading->station, &reading->call, &reading->want))
        reading_end(reading);
    else if (reading->stops_at_redis && !flight_would_wait(reading))
        task_end(&reading->task, L1_NOT_CACHED);
    else
        flight_board(reading);
}

static void start(struct task *task, uint64_t now, struct batch *batch)
{
    struct reading *reading = reading_of(task);
    struct want *want = &reading->want;
    l1_source *source = reading->call.source;
    if (reading->asked_at != 0)
        resolve_in_l1(&reading->call, want);
    reading->asked_at = now;
    want->leased_until = 0;
    if (!is_answered(reading->station, &reading->call, want) && !task->is_awaiting &&
        !outage_stops_reads(source, want->key))
        want->snapshot = invalidation_fetch_unless_pending(source, want->key, now, batch);
    if (want->snapshot == NULL) {
        go_past_redis(reading);
        return;
    }
    task_await(task, request_retain(&want->snapshot->request));
    /* After the cache's timeout, the origin is asked instead. */
    task_set_timer(task, min_u64(task->deadline, want->snapshot->request.deadline));
}

static void resume(struct task *task)
{
    struct reading *reading = reading_of(task);
    if (reading->want.snapshot == NULL)
        return;
    resolve_by_snapshot(&reading->call, &reading->want, reading->asked_at);
    go_past_redis(reading);
}

static void expire(struct task *task)
{
    struct reading *reading = reading_of(task);
    if (reading->want.snapshot != NULL) {
        resume(task);
        return;
    }
    error_set(L1_ERR_TIMEOUT, "timed out waiting for the load of \"%.64s\" of source \"%s\"",
              printable(reading->want.key).text, reading->call.source->name);
    want_give_up(&reading->call, &reading->want);
    reading_end(reading);
}

static void withdraw(struct task *task)
{
    struct reading *reading = reading_of(task);
    if (reading->want.snapshot != NULL)
        request_release(&reading->want.snapshot->request);
    flight_leave(reading);
}

/* Takes the want over, with any old value that it has. */
static l1_status defer(struct station *station, const struct call *begun, const struct want *want,
                       bool stops_at_redis, l1_call *call)
{
    static const struct task_type type = {.size = sizeof(struct reading),
                                          .has_value = true,
                                          .start = start,
                                          .resume = resume,
                                          .expire = expire,
                                          .withdraw = withdraw};
    struct task_plan plan = {
        .type = &type,
        .timeout = duration_option(begun->how->timeout_us, MICROSECOND, station->source->timeout),
        .inputs = (l1_bytes[]){want->key, begun->how->default_value},
        .input_count = 2};
    struct reading *reading = task_new(station->loop, call, &plan);
    if (reading == NULL) {
        value_release(want->value);
        return error_status();
    }
    flight_lend_permit(station);
    reading->station = station;
    reading->stops_at_redis = stops_at_redis;
    reading->how = *begun->how;
    reading->how.default_value = reading->task.inputs[1];
    resolve_begin(&reading->call, station->source, &reading->how,
                  begun->ticket != NULL ? &reading->no_ticket : NULL);
    reading->call.deadline = reading->task.deadline;
    reading->task.value = *want->value;
    reading->want = *want;
    reading->want.key = reading->task.inputs[0];
    reading->want.value = &reading->task.value;
    task_schedule(&reading->task);
    return L1_PENDING;
}

/* ---- One key ---- */

static l1_status read_key(struct station *station, l1_bytes key, const l1_read_options *options,
                          bool stops_at_redis, l1_value *value, l1_call *call)
{
    l1_status status = check_bytes(key, "key");
    if (value_set_status(value, status == L1_OK ? L1_NOT_CACHED : status) < 0)
        return status;
    struct call begun;
    struct want want = {.key = key, .value = value};
    /* With a place for a ticket, no refresh is left to the source's own threads and loader. */
    l1_load *no_ticket = NULL;
    resolve_begin(&begun, station->source, options,
                  station->begin_load != NULL ? &no_ticket : NULL);
    resolve_in_l1(&begun, &want);
    if (is_answered(station, &begun, &want))
        return value->status;
    return value_set_status(value, defer(station, &begun, &want, stops_at_redis, call));
}

/* NULL with the error set. */
static struct station *prepare(l1_loop *loop, l1_source *source, const l1_read_options *how,
                               l1_read_options *options)
{
    struct station *station = station_of(loop, source);
    if (station == NULL ||
        source_read_options(source, how, station->begin_load == NULL, options) != L1_OK)
        return NULL;
    options->size = sizeof *options;
    return station;
}

static NEVER_INLINE l1_status get_slowly(l1_loop *loop, l1_bytes key, l1_value *value,
                                         const l1_read_options *how)
{
    if (value == NULL)
        return refuse_null("value");
    if (loop == NULL)
        return value_set_status(value, refuse_null("loop"));
    l1_read_options options;
    struct station *station = prepare(loop, loop->source, how, &options);
    return station != NULL ? read_key(station, key, &options, false, value, loop->call)
                           : value_set_status(value, error_status());
}

typedef l1_loop read_handle;
#define LOOKUP_KIND LOOKUP_NOTED

DEFINE_GET()

l1_status l1_loop_source_get(l1_loop *loop, l1_source *source, l1_bytes key,
                             const l1_read_options *how, l1_value *value, l1_call *call)
{
    if (UNLIKELY(loop == NULL))
        return get_slowly(NULL, key, value, how);
    loop->source = source;
    loop->call = call;
    if (LIKELY(source != NULL && source->cache == loop->cache && source_read_is_ordinary(how)))
        return get(loop, key, value, how);
    return get_slowly(loop, key, value, how);
}

/* ---- Batches ---- */

static l1_status read_part(l1_loop *loop, const struct gather_plan *plan, l1_bytes key,
                           l1_value *value, l1_call *call)
{
    (void)loop;
    return read_key(plan->station, key, &plan->how, plan->read_rest != NULL, value, call);
}

static l1_status get_many(struct mission *mission)
{
    size_t count = mission->task.input_count - 1;
    mission->result.values = reallocarray(NULL, count, sizeof(l1_value));
    if (mission->result.values == NULL)
        return error_no_memory();
    mission->result.count = count;
    mission->how.read.default_value = mission->task.inputs[count];
    mission->how.read.timeout_us = timeout_until(mission->task.deadline, clock_now());
    return l1_source_mget_with(mission->source, mission->task.inputs, count, &mission->how.read,
                               mission->result.values);
}

/* So that they make one call of load_many. */
static l1_status read_together(l1_loop *loop, const struct gather_plan *plan, const l1_bytes *keys,
                               size_t count, l1_call *call)
{
    struct task_plan task_plan = {.type = &mission_type,
                                  .inputs = keys,
                                  .input_count = count,
                                  .more_inputs = &plan->how.default_value,
                                  .more_count = 1};
    struct mission *mission = mission_new(loop, call, &task_plan, &plan->station->loads, get_many);
    if (mission == NULL)
        return error_status();
    mission->source = plan->station->source;
    mission->how.read = plan->how;
    task_schedule(&mission->task);
    return L1_PENDING;
}

l1_status l1_loop_source_mget(l1_loop *loop, l1_source *source, const l1_bytes *keys, size_t count,
                              const l1_read_options *how, l1_value *values, l1_call *call)
{
    struct gather_plan plan = {.read = read_part};
    plan.station = prepare(loop, source, how, &plan.how);
    if (check_batch(plan.station != NULL ? L1_OK : error_status(), keys, count, values) != L1_OK ||
        plan.station == NULL)
        return error_status();
    size_t missed = store_get_many(store_of(loop), keys, count, LOOKUP_NOTED, values);
    source_count_hits(source, excess_u64(count, missed));
    if (missed == 0)
        return L1_OK;
    for (size_t i = 0; missed == STORE_ODD_KEY && i < count; i++)
        value_set_status(&values[i], L1_NOT_CACHED);
    plan.timeout = duration_option(plan.how.timeout_us, MICROSECOND, source->timeout);
    if (source->options.load_many != NULL && plan.station->begin_load == NULL)
        plan.read_rest = read_together;
    return gather(loop, &plan, keys, count, values, call);
}
