/* Against an avalanche: jitter, the limits on rate and concurrency, and the breaker. */
#include "sources.h"

static l1_status load_for_an_hour(void *context, l1_bytes key, l1_load *load)
{
    l1_load_set_ttl(load, HOUR_MS);
    return origin_load(context, key, load);
}

/* Loads 300 keys, which must end up with TTLs all over the last 15% of an hour. */
static void assert_jitter(fixture *t, const char *name, bool absent)
{
    t->source_options.flags = 0;
    key_set set = keys_name(name, 300);
    uint64_t start_ms = now_ms();
    assert_int_equal(count_rows_read(open_source(t), &set), absent ? 0 : set.count);
    size_t thirds[3] = {0};
    for (size_t i = 0; i < set.count; i++) {
        l1_bytes key = absent ? find_companion(t, set.keys[i].data) : set.keys[i];
        long long cut_ms = HOUR_MS - client_integer(t->other, "PTTL %b", key.data, key.len);
        assert_in_range(cut_ms, 0, 9 * MINUTE_MS + (now_ms() - start_ms) + 2);
        thirds[(cut_ms > 3 * MINUTE_MS) + (cut_ms > 6 * MINUTE_MS)]++;
    }
    assert_true(thirds[0] > 30 && thirds[1] > 30 && thirds[2] > 30);
}

CASE(jitter_shortens_a_ttl_by_up_to_15_percent)
{
    assert_jitter(t, "row", false);
}

CASE(jitter_applies_to_an_absence)
{
    t->source_options.negative_ttl_ms = HOUR_MS;
    assert_jitter(t, "none", true);
}

CASE(jitter_applies_to_a_loaders_own_ttl)
{
    t->source_options.ttl_ms = MINUTE_MS;
    t->source_options.load = load_for_an_hour;
    t->source_options.load_many = NULL;
    assert_jitter(t, "row", false);
}

static void read_ten_rows(void *context, size_t index)
{
    fixture *t = context;
    for (int i = 0; i < 10; i++)
        source_text(t->sources[index % t->source_count], formatted("row:%zu:%d", index, i));
}

/* At 200 a second, all but a burst of 20 loads are 5 ms apart. */
static void assert_paced(fixture *t, uint64_t start_ms, size_t loads)
{
    assert_int_equal(t->origin.loads, loads);
    assert_true(now_ms() - start_ms >= (loads - 20 - 2) * 5);
}

CASE(the_rate_is_shared_by_the_fleet)
{
    t->source_options.max_loads_per_second = 200;
    for (int i = 0; i < 3; i++)
        open_source(t);
    uint64_t start_ms = now_ms();
    run_threads(6, read_ten_rows, t);
    assert_paced(t, start_ms, 60);
}

CASE(each_key_of_a_batch_counts_towards_the_rate)
{
    t->source_options.max_loads_per_second = 200;
    key_set rows = keys_name("row", 60);
    uint64_t start_ms = now_ms();
    assert_int_equal(count_rows_read(open_source(t), &rows), rows.count);
    assert_read(t->source, "row:next", "row:next");
    assert_paced(t, start_ms, 61);
}

static void pace_while_redis_is_down(fixture *t)
{
    open_source(t);
    kill_server(t);
    uint64_t start_ms = now_ms();
    run_threads(6, read_ten_rows, t);
    assert_paced(t, start_ms, 60);
}

CASE(the_rate_holds_while_redis_is_down)
{
    t->source_options.max_loads_per_second = 200;
    pace_while_redis_is_down(t);
}

CASE(a_process_can_have_its_own_rate_while_redis_is_down)
{
    t->source_options.offline_loads_per_second = 200;
    pace_while_redis_is_down(t);
}

/* Reads new keys until the limit refuses one. */
static void exhaust_the_rate(l1_source *source, uint32_t flags, uint64_t timeout_ms)
{
    static int row;
    WAIT_UNTIL(strcmp(source_text_with(source, formatted("row:%d", row++), flags, timeout_ms),
                      LIMITED) == 0);
}

CASE_ON(ON_PLAIN, a_load_over_the_rate_is_refused_while_redis_is_down_too)
{
    t->source_options.offline_loads_per_second = 1;
    t->options.flags |= L1_FAIL_FAST;
    open_source(t);
    kill_server(t);
    exhaust_the_rate(t->source, L1_BUSY_FAIL, 0);
    assert_true(mentions(l1_last_error(), "offline_loads_per_second"));
}

CASE(a_load_over_the_rate_is_refused_by_choice_or_at_its_timeout)
{
    t->source_options.max_loads_per_second = 1;
    open_source(t);
    load_into_l1(t, "k", "v1");
    exhaust_the_rate(t->source, L1_BUSY_FAIL, 0);
    exhaust_the_rate(t->source, 0, BRIEF_MS);
    assert_int_equal(source_stats(t->source).refusals, 2);
    assert_read(t->source, "k", "v1");
}

CASE(sources_with_another_name_or_prefix_have_their_own_rate)
{
    t->source_options.max_loads_per_second = 1;
    use_proxy(t);
    assert_read_with(open_source(t), "row:a", L1_BUSY_FAIL, "row:a");
    t->source_options.name = "second";
    assert_read_with(open_source(t), "row:b", L1_BUSY_FAIL, "row:b");
    t->source_options.key_prefix = "mine/";
    assert_read_with(open_source(t), "row:c", L1_BUSY_FAIL, "row:c");
    assert_true(proxy_count_seen(t->proxy, COMMAND_REQUESTS, "\nl1cache:test:rate\r") > 0);
    assert_true(proxy_count_seen(t->proxy, COMMAND_REQUESTS, "\nl1cache:second:rate\r") > 0);
    assert_true(proxy_count_seen(t->proxy, COMMAND_REQUESTS, "\nmine/rate\r") > 0);
}

CASE(concurrent_loads_stay_under_the_limit_with_redis_up_or_down)
{
    t->source_options.max_concurrent_loads = 2;
    t->origin.delay_ms = 1;
    open_source(t);
    run_threads(4, read_ten_rows, t);
    kill_server(t);
    WAIT_UNTIL(stats_of(t->cache).flushes >= stats_of(t->cache).primaries);
    run_threads(4, read_ten_rows, t);
    assert_int_equal(t->origin.loads, 80);
    assert_in_range(t->origin.most_at_once, 1, 2);
}

CASE(a_load_over_the_concurrency_limit_waits_or_takes_its_choice)
{
    t->source_options.max_concurrent_loads = 2;
    open_source(t);
    load_into_l1(t, "k", "v1");
    l1_load *ticket = take_ticket(t->source, "ticket");
    start_held_load(t, t->source, "row:held");
    origin_admit(&t->origin);

    assert_read(t->source, "k", "v1");
    assert_read_with(t->source, "row:1", L1_BUSY_FAIL, LIMITED);
    assert_int_equal(source_stats(t->source).refusals, 1);
    assert_read_with(t->source, "row:1", L1_BUSY_DEFAULT, STALE(DEFAULT_VALUE));
    WAIT_UNTIL(strcmp(source_text_with(t->source, "row:1", 0, BRIEF_MS), LIMITED) == 0);
    /* The limit is this process's, and the refused loads kept no lease. */
    assert_read(open_source(t), "row:1", "row:1");

    call *queued = start_read(t->source, "row:2");
    assert_false(call_has_ended(queued));
    l1_ticket_abandon(ticket);
    assert_outcome(queued, "row:2");
}

static void fail_loads(fixture *t, int count)
{
    for (int i = 0; i < count; i++)
        assert_read(t->source, "bad:1", FAILED);
}

CASE(ten_failures_in_a_row_stop_loads_but_not_reads)
{
    t->source_options.breaker_ms = HOUR_MS;
    open_source(t);
    fail_loads(t, 9);
    assert_read(t->source, "row:1", "row:1");
    fail_loads(t, 9);
    assert_read(t->source, "none", ABSENT);
    fail_loads(t, 10);

    assert_read(t->source, "row:2", LIMITED);
    assert_int_equal(t->origin.loads, 30);
    assert_int_equal(source_stats(t->source).refusals, 1);
    assert_read(t->source, "row:1", "row:1");
    assert_read(open_source(t), "row:2", "row:2");
    await_read(t->source, "row:2", "row:2");
}

static void trip_and_wait_out_the_breaker(fixture *t)
{
    t->source_options.breaker_failures = 2;
    t->source_options.breaker_ms = BRIEF_MS;
    open_source(t);
    fail_loads(t, 2);
    wait_out(now_ms(), BRIEF_MS);
}

CASE(one_load_is_tried_after_the_pause_and_its_success_ends_it)
{
    trip_and_wait_out_the_breaker(t);
    uint64_t start_ms = now_ms();
    call *trial = start_held_load(t, t->source, "row:1");
    origin_admit(&t->origin);
    /* A trial that outlasts another pause is joined by a second. */
    assert_true(strcmp(source_text(t->source, "row:3"), LIMITED) == 0 ||
                now_ms() - start_ms >= BRIEF_MS - 10);
    origin_release(&t->origin);
    assert_outcome(trial, "row:1");
    fail_loads(t, 1);
    assert_read(t->source, "row:2", "row:2");
}

CASE(a_failed_trial_starts_another_pause)
{
    trip_and_wait_out_the_breaker(t);
    uint64_t start_ms = now_ms();
    fail_loads(t, 1);
    await_read(t->source, "row:1", "row:1");
    assert_true(now_ms() - start_ms >= BRIEF_MS - 10);
}

CASE(an_abandoned_trial_does_not_stop_loads_for_good)
{
    trip_and_wait_out_the_breaker(t);
    l1_ticket_abandon(take_ticket(t->source, "k"));
    await_read(t->source, "row:1", "row:1");
}

CASE(the_breaker_can_be_turned_off)
{
    t->source_options.breaker_ms = L1_OFF;
    open_source(t);
    fail_loads(t, 30);
}
