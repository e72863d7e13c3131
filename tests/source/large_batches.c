/* What a batch of very many keys holds while it loads must not get in its own way. */
#include "sources.h"

enum {
    KEYS = 1500,
    AT_ONCE = 512
};

static key_set rows;

static const char *read_rows(void *source)
{
    return count_rows_read(source, &rows) == rows.count ? SUCCEEDED : "some rows were wrong";
}

static call *start_held_batch(fixture *t)
{
    rows = keys_name("row", KEYS);
    origin_hold(&t->origin);
    call *batch = start_call(read_rows, t->source);
    WAIT_UNTIL(t->origin.held[AFTER_READ] == 1);
    return batch;
}

CASE_ONCE(renewals_wait_for_a_slow_redis_and_then_reach_every_key)
{
    t->source_options.lease_ms = BRIEF_MS;
    use_proxy(t);
    open_source(t);
    call *batch = start_held_batch(t);
    proxy_hold(t->proxy, COMMAND_REPLIES);
    WAIT_UNTIL(stats_of(t->cache).queued_requests > 0);
    wait_out(now_ms(), 2 * BRIEF_MS);
    assert_in_range(stats_of(t->cache).queued_requests, 1, 2 * AT_ONCE + 1);

    size_t first = proxy_count_seen(t->proxy, COMMAND_REQUESTS, "row:0\r\n");
    size_t last = proxy_count_seen(t->proxy, COMMAND_REQUESTS, "row:1499\r\n");
    proxy_release(t->proxy, COMMAND_REPLIES);
    WAIT_UNTIL(proxy_count_seen(t->proxy, COMMAND_REQUESTS, "row:0\r\n") > first);
    WAIT_UNTIL(proxy_count_seen(t->proxy, COMMAND_REQUESTS, "row:1499\r\n") > last);
    origin_release(&t->origin);
    assert_outcome(batch, SUCCEEDED);
}

CASE_ONCE(without_redis_a_write_fences_its_own_key_of_a_batch_and_no_other)
{
    t->options.flags |= L1_OPEN_OFFLINE | L1_FAIL_FAST;
    kill_server(t);
    open_source(t);
    call *batch = start_held_batch(t);
    assert_status(l1_del(t->cache, rows.keys[0]), L1_ERR_UNAVAILABLE);
    assert_status(l1_del(t->cache, rows.keys[KEYS - 1]), L1_ERR_UNAVAILABLE);
    origin_release(&t->origin);
    assert_outcome(batch, SUCCEEDED);
    assert_int_equal(count_rows_read(t->source, &rows), KEYS);
    assert_int_equal(t->origin.loads, KEYS + 2);
}
