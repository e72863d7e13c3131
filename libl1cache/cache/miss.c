#include "cache/miss.h"

#include "base/clock.h"
#include "base/value.h"
#include "cache/arguments.h"

/* Misses in flight for one call, so that a huge batch needs no huge queue. */
#define WINDOW 2048

struct call {
    l1_cache *cache;
    const l1_bytes *keys;
    l1_value *values;
    enum fill_kind kind;
    uint64_t began, deadline;
    struct error failure; /* the first; its status is L1_OK while there is none */
};

static void fail(struct call *call, size_t i, l1_status status)
{
    error_keep_first(&call->failure);
    value_set_status(&call->values[i], status);
}

/* While a key's fill is in flight, its value holds the reference. */
static struct fill *fill_for(const struct call *call, size_t i)
{
    return call->values[i].status == L1_NOT_CACHED ? call->values[i].private_[VALUE_OBJECT] : NULL;
}

/* Starts a window of fills at `first`, and returns where it ends. */
static size_t start_window(struct call *call, size_t first, size_t count, uint64_t now)
{
    struct batch batch = BATCH_INIT(batch);
    struct fill_plan plan = {.kind = call->kind};
    size_t i = first;
    for (size_t started = 0; i < count && started < WINDOW; i++) {
        if (call->values[i].status != L1_NOT_CACHED)
            continue;
        struct fill *fill =
            fill_start(call->cache, call->keys[i], &plan, now, call->deadline, &batch);
        if (fill != NULL)
            call->values[i].private_[VALUE_OBJECT] = fill;
        else
            fail(call, i, L1_ERR_NO_MEMORY);
        started++;
    }
    batch_send(&batch, call->deadline);
    return i;
}

/* Returns whether a key is left to be read again. */
static bool collect_window(struct call *call, size_t first, size_t end)
{
    /* A server replies in order, so waiting for the last one first means waking once. */
    for (size_t i = end; i-- > first;) {
        if (fill_for(call, i) != NULL) {
            latch_wait(&fill_for(call, i)->request.done, call->deadline);
            break;
        }
    }
    bool again = false;
    for (size_t i = first; i < end; i++) {
        struct fill *fill = fill_for(call, i);
        if (fill == NULL)
            continue;
        l1_status status = request_await(&fill->request, call->deadline);
        if (status == L1_OK && !fill_was_too_old(fill, call->began)) {
            fill_lend(fill, &call->values[i]);
            continue;
        }
        request_release(&fill->request);
        again = again || status == L1_OK;
        if (status < 0)
            fail(call, i, status);
        else
            value_set_status(&call->values[i], status == L1_OK ? L1_NOT_CACHED : status);
    }
    return again;
}

static void fail_rest(struct call *call, size_t count, l1_status status)
{
    for (size_t i = 0; i < count; i++) {
        if (call->values[i].status == L1_NOT_CACHED)
            fail(call, i, status);
    }
}

static bool answer_all(struct call *call, size_t count, uint64_t now)
{
    bool again = false;
    for (size_t first = 0;;) {
        size_t end = start_window(call, first, count, now);
        again = collect_window(call, first, end) || again;
        first = end;
        if (first == count)
            return again;
        now = clock_now();
        if (now >= call->deadline) {
            fail_rest(
                call, count,
                error_set(L1_ERR_TIMEOUT,
                          "timed out before every key was read from Redis; raise the timeout"));
            return false;
        }
    }
}

void miss_count_stale(l1_cache *cache, const l1_value *value)
{
    /* Relaxed: it is only a statistic. */
    atomic_fetch_add_explicit(&cache->stale_serves, value->stale, memory_order_relaxed);
}

/* An entry is past its generation's deadline only while Redis is down or silent. */
bool miss_serve_stale(l1_cache *cache, l1_bytes key, l1_value *value)
{
    if (cache->stale_if_down == 0 ||
        store_get_stale(&cache->store, key, cache->stale_if_down, value) == L1_NOT_CACHED)
        return false;
    miss_count_stale(cache, value);
    return true;
}

l1_status misses_answer(l1_cache *cache, const l1_bytes *keys, size_t count, l1_value *values,
                        enum fill_kind kind, uint64_t timeout_us)
{
    for (size_t i = 0; i < count && cache->stale_if_down != 0 && kind != FILL_UNCACHED; i++) {
        if (values[i].status == L1_NOT_CACHED)
            miss_serve_stale(cache, keys[i], &values[i]);
    }
    struct call call;
    call.cache = cache;
    call.keys = keys;
    call.values = values;
    call.kind = kind;
    call.began = clock_now();
    call.deadline = call_deadline(cache, call.began, timeout_us);
    call.failure.status = L1_OK;
    l1_status status = check_cache(cache);
    if (status != L1_OK) {
        fail_rest(&call, count, status);
    } else if (answer_all(&call, count, call.began)) {
        /* A fill that we joined read its value before this call, and the TTL has passed (G5). */
        call.kind = FILL_OWN;
        answer_all(&call, count, clock_now());
    }
    return error_raise_kept(&call.failure, L1_OK);
}
