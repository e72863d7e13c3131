#include "source/guard.h"

#include "cache/arguments.h"
#include "source/outage.h"
#include "source/scripts.h"
#include "source/source.h"

#define BURST_PART 10
#define LATENESS_PART 50

/* Lua's numbers are doubles. */
#define LONGEST_WAIT_US (UINT64_C(1) << 40)

/* ---- The breaker ---- */

static bool has_failed_often(const l1_source *source)
{
    return source->options.breaker_ms != L1_OFF &&
           source->guard.failures_in_a_row >= source->options.breaker_failures;
}

static void block(l1_source *source, uint64_t now)
{
    source->guard.blocked_until =
        time_after(now, duration_of(source->options.breaker_ms, MILLISECOND));
}

bool guard_is_tripped(const l1_source *source, uint64_t now)
{
    return has_failed_often(source) && now < source->guard.blocked_until;
}

void guard_report(l1_source *source, const struct error *failure)
{
    struct guard *guard = &source->guard;
    pthread_mutex_lock(&source->lock);
    bool was_failing = has_failed_often(source);
    if (failure == NULL) {
        guard->failures_in_a_row = 0;
    } else {
        guard->failures_in_a_row += guard->failures_in_a_row != UINT32_MAX;
        guard->last_failure = *failure;
        block(source, clock_now());
    }
    bool is_failing = has_failed_often(source);
    guard->is_failing = is_failing;
    if (is_failing && !was_failing)
        pthread_cond_broadcast(&guard->permit_returned);
    pthread_mutex_unlock(&source->lock);

    struct log *log = source->cache->settings.log;
    if (failure != NULL && is_failing && !was_failing)
        log_line(log, L1_LOG_WARNING, "the breaker stops loads: %s", failure->message);
    else if (was_failing && !is_failing)
        log_line(log, L1_LOG_INFO, "the origin of source \"%s\" answers again", source->name);
}

/* ---- Concurrency ---- */

l1_status guard_enter(l1_source *source, uint64_t wait_until)
{
    struct guard *guard = &source->guard;
    for (;;) {
        uint64_t now = clock_now();
        if (guard_is_tripped(source, now))
            return error_set(L1_ERR_LIMITED, "the breaker stops loads for now, because %s",
                             guard->last_failure.message);
        if (guard->permits_out < source->options.max_concurrent_loads) {
            /* This load is the trial. Others wait for its success, or for the next period. */
            if (has_failed_often(source))
                block(source, now);
            guard->permits_out++;
            return L1_OK;
        }
        if (now >= wait_until || latch_is_open(&source->closing))
            return error_set(L1_ERR_LIMITED,
                             "source \"%s\" is at its limit of %u concurrent loads; try again, or "
                             "raise max_concurrent_loads",
                             source->name, source->options.max_concurrent_loads);
        condition_wait(&guard->permit_returned, &source->lock, wait_until);
    }
}

void guard_return_permit(struct guard *guard)
{
    guard->permits_out--;
    pthread_cond_signal(&guard->permit_returned);
}

/* ---- Rate ---- */

/* A load books `interval` on a schedule, which may run `tolerance` ahead of the clock. */
struct pace {
    uint64_t interval_us, tolerance_us;
};

/*
 * So that no second has more than the limit, the steady rate leaves room for the burst, and for
 * loads that wake late for their turn and slip into the next second.
 */
static struct pace pace_of(uint32_t limit)
{
    uint32_t burst = limit / BURST_PART;
    uint32_t steady = limit - burst - limit / LATENESS_PART;
    uint64_t interval_us = (SECOND / MICROSECOND + steady - 1) / steady;
    return (struct pace){interval_us, max_u64(burst, 1) * interval_us};
}

/* These give the wait in microseconds, or L1_NOT_STORED if it would be too long. */
static l1_status book_in_redis(l1_source *source, size_t count, uint64_t patience_us,
                               uint64_t deadline, uint64_t *wait_us)
{
    struct pace pace = pace_of(source->options.max_loads_per_second);
    struct decimal numbers[3];
    struct batch batch = BATCH_INIT(batch);
    struct change *change = change_by_script(source->cache,
                                             EVAL(RATE_LUA, 1, l1_str(source->rate_key),
                                                  decimal_of(count * pace.interval_us, &numbers[0]),
                                                  decimal_of(pace.tolerance_us, &numbers[1]),
                                                  decimal_of(patience_us, &numbers[2])),
                                             outage_deadline(source, NEVER), &batch);
    if (change == NULL)
        return L1_ERR_NO_MEMORY;
    batch_send(&batch, outage_deadline(source, deadline));
    l1_status status = outage_await(source, &change->request, deadline);
    if (status == L1_OK)
        *wait_us = (uint64_t)change->integer;
    request_release(&change->request);
    return status;
}

static l1_status book_here(l1_source *source, size_t count, uint64_t patience_us, uint64_t *wait_us)
{
    if (source->options.offline_loads_per_second == 0)
        return L1_OK;
    struct pace pace = pace_of(source->options.offline_loads_per_second);
    uint64_t now_us = clock_now() / MICROSECOND;
    pthread_mutex_lock(&source->lock);
    uint64_t booked = max_u64(source->guard.booked_until, now_us) + count * pace.interval_us;
    *wait_us = excess_u64(booked, now_us + pace.tolerance_us);
    if (*wait_us <= patience_us)
        source->guard.booked_until = booked;
    pthread_mutex_unlock(&source->lock);
    return *wait_us <= patience_us ? L1_OK : L1_NOT_STORED;
}

static uint64_t patience_until(uint64_t wait_until)
{
    return min_u64(excess_u64(wait_until, clock_now()) / MICROSECOND, LONGEST_WAIT_US);
}

l1_status guard_pace(l1_source *source, size_t count, bool offline, uint64_t wait_until,
                     uint64_t deadline)
{
    uint64_t wait_us = 0;
    l1_status status = L1_OK;
    if (!offline && source->options.max_loads_per_second != 0)
        status = book_in_redis(source, count, patience_until(wait_until), deadline, &wait_us);
    if (status == L1_ERR_AUTH || (status == L1_ERR_TIMEOUT && clock_now() >= deadline))
        return status;
    if (offline || status < 0)
        status = book_here(source, count, patience_until(wait_until), &wait_us);
    if (status == L1_OK &&
        (wait_us == 0 || !latch_wait(&source->closing, clock_now() + wait_us * MICROSECOND)))
        return L1_OK;
    return error_set(L1_ERR_LIMITED,
                     "source \"%s\" is at its rate limit; try again, or raise %s_loads_per_second",
                     source->name, offline ? "offline" : "max");
}
