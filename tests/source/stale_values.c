/* Logical expiry: when a value past its freshness is served, and when it must not be. */
#include "sources.h"

/* Leaves v1 past its freshness and with `left_ms` to live, and `next` in the origin. */
static void let_v1_age(fixture *t, int left_ms, const char *next)
{
    open_source(t);
    load_into_l1(t, "k", "v1");
    origin_put(&t->origin, "k", next);
    leave_ttl(t, "k", left_ms);
}

CASE(redis_keeps_a_value_through_the_longer_window)
{
    t->source_options.stale_ms = HOUR_MS;
    t->source_options.stale_if_error_ms = 2 * HOUR_MS;
    open_source(t);
    load_into_l1(t, "k", "v1");
    assert_stored(t, "k", "v1");
    assert_ttl(t, l1_str("k"), 3 * HOUR_MS);
}

CASE(one_reader_refreshes_while_the_rest_take_the_stale_value)
{
    t->source_options.stale_ms = HOUR_MS;
    let_v1_age(t, MINUTE_MS, "v2");
    call *refresh = start_held_load(t, t->source, "k");
    assert_read(t->source, "k", STALE("v1"));
    assert_read(t->source, "k", STALE("v1"));
    assert_read(open_source(t), "k", STALE("v1"));
    assert_get(t->cache, "k", "v1");
    origin_release(&t->origin);
    assert_outcome(refresh, "v2");
    await_hit(t, "k", "v2");
    await_read(t->sources[1], "k", "v2");

    l1_source_stats stats = source_stats(t->source);
    assert_int_equal(t->origin.loads, 2);
    assert_int_equal(stats.refreshes, 1);
    assert_int_equal(stats.stale_serves, 2);
    assert_int_equal(stats.waits, 0);
}

CASE(a_failed_refresh_leaves_the_value_stale_until_one_succeeds)
{
    t->source_options.stale_ms = HOUR_MS;
    let_v1_age(t, MINUTE_MS, FAILED);
    assert_read(t->source, "k", STALE("v1"));
    assert_read(open_source(t), "k", STALE("v1"));
    assert_ttl(t, l1_str("k"), MINUTE_MS);
    origin_put(&t->origin, "k", "v2");
    await_read(t->source, "k", "v2");
}

CASE(a_refresh_that_finds_the_row_gone_removes_the_value)
{
    t->source_options.stale_ms = HOUR_MS;
    let_v1_age(t, MINUTE_MS, ABSENT);
    assert_read(t->source, "k", ABSENT);
    assert_stored(t, "k", NOTHING);
    assert_read(open_source(t), "k", ABSENT);
    assert_int_equal(t->origin.loads, 2);
}

CASE(freshness_ends_by_the_clock_and_the_value_can_stay_for_ever)
{
    t->source_options.ttl_ms = BRIEF_MS;
    t->source_options.stale_ms = L1_FOREVER;
    assert_read(open_source(t), "row:1", "row:1");
    origin_put(&t->origin, "row:1", FAILED);
    wait_out(now_ms(), BRIEF_MS);
    assert_read(t->source, "row:1", STALE("row:1"));
    long long left_ms = client_integer(t->other, "PTTL row:1");
    assert_true(left_ms == -1 || left_ms > 10LL * 365 * 24 * HOUR_MS);
}

CASE(a_running_refresh_does_not_keep_a_value_past_its_window)
{
    client_run(t->other, "DEBUG SET-ACTIVE-EXPIRE 0");
    t->source_options.stale_ms = HOUR_MS;
    let_v1_age(t, MINUTE_MS, "v2");
    call *refresh = start_held_load(t, t->source, "k");
    origin_admit(&t->origin);
    assert_read(t->source, "k", STALE("v1"));

    leave_ttl(t, "k", BRIEF_MS);
    uint64_t start_ms = now_ms();
    source_text_with(t->source, "k", L1_BUSY_FAIL, 0);
    wait_out(start_ms, BRIEF_MS);
    const char *late = source_text_with(t->source, "k", L1_BUSY_STALE | L1_BUSY_FAIL, 0);
    assert_true(strcmp(late, LIMITED) == 0 || strcmp(late, "v2") == 0);
    origin_release(&t->origin);
    assert_outcome(refresh, "v2");
    assert_int_equal(source_stats(t->source).fenced, 1);
}

CASE(a_value_that_someone_else_wrote_is_fresh)
{
    t->source_options.stale_ms = HOUR_MS;
    let_v1_age(t, MINUTE_MS, FAILED);
    client_run(t->other, "SET k foreign KEEPTTL");
    await_hit(t, "k", "foreign");
    assert_ok(l1_set(t->cache, l1_str("k"), l1_str("v1"), MINUTE_MS));
    assert_read(t->source, "k", "v1");
    assert_int_equal(t->origin.loads, 1);
}

CASE(the_error_window_is_not_used_while_the_origin_works)
{
    t->source_options.stale_if_error_ms = HOUR_MS;
    let_v1_age(t, MINUTE_MS, "v2");
    call *reload = start_held_load(t, t->source, "k");
    call *local = start_waiter(t->source, "k");
    call *remote = start_waiter(open_source(t), "k");
    origin_release(&t->origin);
    assert_outcome(reload, "v2");
    assert_outcome(local, "v2");
    assert_outcome(remote, "v2");
    assert_int_equal(source_stats(t->source).stale_serves, 0);
}

CASE(the_error_window_covers_a_failure_until_it_ends)
{
    t->source_options.stale_if_error_ms = HOUR_MS;
    let_v1_age(t, MINUTE_MS, FAILED);
    call *reload = start_held_load(t, t->source, "k");
    call *joiner = start_waiter(t->source, "k");
    origin_release(&t->origin);
    assert_outcome(reload, STALE("v1"));
    assert_outcome(joiner, STALE("v1"));
    leave_ttl(t, "k", 1);
    wait_out(now_ms(), 1);
    assert_read(t->source, "k", FAILED);
}

CASE(the_error_window_covers_an_open_breaker)
{
    t->source_options.stale_if_error_ms = HOUR_MS;
    t->source_options.breaker_failures = 1;
    t->source_options.breaker_ms = HOUR_MS;
    let_v1_age(t, MINUTE_MS, "v2");
    assert_read(t->source, "bad:1", FAILED);
    assert_read(t->source, "k", STALE("v1"));
}

CASE(the_error_window_covers_a_slow_load)
{
    t->source_options.stale_if_error_ms = HOUR_MS;
    t->source_options.slow_ms = BRIEF_MS / 2;
    t->source_options.timeout_ms = HOUR_MS;
    let_v1_age(t, MINUTE_MS, "v2");
    call *reload = start_held_load(t, t->source, "k");
    assert_outcome(start_read(t->source, "k"), STALE("v1"));
    assert_outcome(start_read(open_source(t), "k"), STALE("v1"));
    origin_release(&t->origin);
    assert_outcome(reload, "v2");
}

CASE(past_the_stale_window_only_the_error_window_is_left)
{
    t->source_options.stale_ms = 10 * MINUTE_MS;
    t->source_options.stale_if_error_ms = HOUR_MS;
    let_v1_age(t, 55 * MINUTE_MS, "v2");
    start_held_load(t, t->source, "k");
    assert_read_with(t->source, "k", L1_BUSY_FAIL, STALE("v1"));
    origin_release(&t->origin);
    await_read(t->source, "k", "v2");

    origin_put(&t->origin, "k", "v3");
    leave_ttl(t, "k", 45 * MINUTE_MS);
    start_held_load(t, t->source, "k");
    call *waiter = start_waiter(t->source, "k");
    origin_release(&t->origin);
    assert_outcome(waiter, "v3");
}

CASE(a_write_that_stores_nothing_leaves_the_value_stale)
{
    t->source_options.stale_if_error_ms = HOUR_MS;
    open_source(t);
    load_into_l1(t, "k", "v1");
    origin_put(&t->origin, "k", FAILED);
    leave_ttl(t, "k", MINUTE_MS);

    l1_write_options if_absent = {.size = sizeof if_absent, .flags = L1_SET_NX};
    assert_status(l1_set_with(t->cache, l1_str("k"), l1_str("v2"), &if_absent), L1_NOT_STORED);
    client_run(t->other, "CONFIG SET maxmemory 1");
    assert_fails(set_text(t->cache, "k", "v2"), L1_ERR_SERVER, "OOM");
    client_run(t->other, "CONFIG SET maxmemory 0");
    assert_read(t->source, "k", STALE("v1"));
}

CASE(only_an_endless_window_is_recognised_without_its_companion)
{
    t->source_options.stale_ms = L1_FOREVER;
    t->source_options.ttl_ms = 1;
    l1_source *endless = open_source(t);
    assert_read(endless, "row:1", "row:1");
    wait_out(now_ms(), 2);
    l1_bytes companion = find_companion(t, "row:1");
    client_run(t->other, "DEL %b", companion.data, companion.len);
    origin_put(&t->origin, "row:1", FAILED);
    sync_fleet(t);
    assert_read(endless, "row:1", STALE("row:1"));

    client_run(t->other, "SET foreign v EX 3153600000");
    t->source_options.stale_ms = 0;
    assert_read(open_source(t), "foreign", "v");
}

CASE_ON(ON_PLAIN, an_open_breaker_leaves_a_stale_value_unrefreshed_with_or_without_threads)
{
    t->source_options.stale_ms = HOUR_MS;
    t->source_options.breaker_failures = 1;
    t->source_options.breaker_ms = HOUR_MS;
    for (uint32_t threads = 0; threads < 2; threads++) {
        t->source_options.refresh_threads = threads;
        const char *key = threads ? "with" : "without";
        open_source(t);
        load_into_l1(t, key, "v1");
        leave_ttl(t, key, MINUTE_MS);
        assert_read(t->source, "bad:1", FAILED);
        size_t loads = t->origin.loads;
        assert_read(t->source, key, STALE("v1"));
        close_caches(t);
        assert_int_equal(t->origin.loads, loads);
    }
}
