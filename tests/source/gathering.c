/* l1_source_increment_later: sums wait in the process, and none counts twice. */
#include "child.h"
#include "writing.h"

static l1_source *open_gatherer(fixture *t, uint64_t gather_ms)
{
    use_write_behind(t);
    t->source_options.gather_ms = gather_ms;
    t->source_options.close_timeout_ms = PATIENCE_MS;
    origin_put(&t->origin, "n", "40");
    return open_source(t);
}

static l1_status add(l1_source *source, const char *key, int64_t delta)
{
    return l1_source_increment_later(source, l1_str(key), delta);
}

CASE(increments_wait_in_the_process_and_are_flushed_as_one_write)
{
    open_gatherer(t, L1_FOREVER);
    for (int i = 0; i < 1000; i++)
        assert_ok(add(t->source, "n", 2));
    assert_ok(add(t->source, "new", -3));
    assert_int_equal(source_stats(t->source).gathered_sums, 2);
    assert_int_equal(backlog_of(t->source).pending, 0);
    assert_read(t->source, "n", "40");

    assert_flushes(t->source);
    assert_row(t, "n", "2040");
    assert_row(t, "new", "-3");
    assert_read(t->source, "n", "2040");
    assert_int_equal(source_stats(t->source).writes, 2);
    assert_int_equal(source_stats(t->source).gathered_sums, 0);
}

CASE(sums_are_sent_unasked_and_on_closing)
{
    assert_ok(add(open_gatherer(t, 10), "n", 1));
    await_read(t->source, "n", "41");
    l1_source *patient = open_gatherer(t, HOUR_MS);
    assert_ok(add(patient, "n", 1));
    close_source(t, patient);
    assert_row(t, "n", "42");
}

CASE_ON(ON_PLAIN, sums_are_sent_side_by_side_and_a_flush_waits_for_the_last)
{
    t->source_options.gather_threads = 3;
    open_gatherer(t, L1_FOREVER);
    for (int i = 0; i < 50; i++)
        assert_ok(add(t->source, formatted("k%d", i), i));
    origin_hold(&t->origin);
    call *flushing = start_flush(t->source);
    WAIT_UNTIL(t->origin.held[AFTER_READ] == 3);
    assert_ok(add(t->source, "k0", 100));
    origin_release(&t->origin);
    assert_outcome(flushing, SUCCEEDED);
    assert_int_equal(t->origin.most_at_once, 3);
    for (int i = 1; i < 50; i++)
        assert_row(t, formatted("k%d", i), formatted("%d", i));
    assert_flushes(t->source);
    assert_row(t, "k0", "100");
}

CASE_ON(ON_PLAIN, a_close_that_may_not_wait_says_what_it_loses)
{
    use_write_behind(t);
    t->source_options.gather_ms = L1_FOREVER;
    assert_ok(add(open_source(t), "n", 1));
    close_source(t, t->source);
    WAIT_UNTIL(log_count(&t->log, "1 sums of gathered increments that never reached") == 1);
}

CASE_ON(ON_PLAIN, sums_outlast_an_outage_of_redis)
{
    use_proxy(t);
    open_gatherer(t, L1_FOREVER);
    cut_off(t);
    assert_ok(add(t->source, "n", 2));
    assert_fails(l1_source_flush(t->source, BRIEF_MS), L1_ERR_TIMEOUT, "gathered");
    assert_ok(add(t->source, "n", 3));
    reconnect_fleet(t);
    assert_flushes(t->source);
    assert_row(t, "n", "45");
    assert_int_equal(source_stats(t->source).lost_sums, 0);
}

CASE_ON(ON_PLAIN, a_sum_whose_reply_is_lost_is_reported_and_not_sent_again)
{
    open_gatherer(t, L1_FOREVER);
    use_proxy(t);
    l1_source *source = open_source(t);
    assert_ok(add(source, "n", 100));
    proxy_hold(t->proxy, COMMAND_LINK);
    call *flushing = start_flush(source);
    step_until(t, flushing, is_write_pending);
    proxy_cut(t->proxy, COMMAND_LINK);
    proxy_release(t->proxy, COMMAND_LINK);
    assert_outcome(flushing, UNAVAILABLE);
    assert_int_equal(source_stats(source).lost_sums, 1);
    assert_flushes(source);
    assert_row(t, "n", "140");
}

CASE(a_sum_waits_for_a_failing_origin_and_holds_up_no_other)
{
    open_gatherer(t, 10);
    origin_put(&t->origin, "n", FAILED);
    assert_ok(add(t->source, "n", 2));
    assert_ok(add(t->source, "other", 7));
    await_read(t->source, "other", "7");
    origin_put(&t->origin, "n", "40");
    assert_flushes(t->source);
    assert_row(t, "n", "42");
}

CASE(a_sum_for_a_value_that_is_no_number_is_reported_and_dropped)
{
    assert_ok(add(open_gatherer(t, L1_FOREVER), "row:1", 1));
    assert_fails(l1_source_flush(t->source, 0), L1_ERR_INVALID, "integer");
    assert_int_equal(source_stats(t->source).lost_sums, 1);
    assert_flushes(t->source);
    assert_row(t, "row:1", "row:1");
}

CASE_ON(ON_PLAIN, what_cannot_be_gathered_is_refused_and_changes_nothing)
{
    t->source_options.max_pending_writes = 2;
    open_gatherer(t, L1_FOREVER);
    assert_ok(add(t->source, "a", INT64_MAX));
    assert_fails(add(t->source, "a", 1), L1_ERR_INVALID, "overflow");
    assert_ok(add(t->source, "n", 1));
    assert_fails(add(t->source, "third", 1), L1_ERR_LIMITED, "max_pending_writes");
    assert_ok(add(t->source, "n", 1));
    assert_invalid(add(NULL, "n", 1));
    assert_invalid(l1_source_increment_later(t->source, (l1_bytes){NULL, 1}, 1));
    assert_flushes(t->source);
    assert_row(t, "a", "9223372036854775807");
    assert_row(t, "n", "42");

    assert_refuses(t, gather_threads, 1025);
    t->source_options.gather_ms = 0;
    assert_fails(add(open_source(t), "n", 1), L1_ERR_INVALID, "gather_ms");
    t->source_options.flags &= ~(uint32_t)L1_WRITE_BEHIND;
    assert_refuses(t, gather_ms, 10);
}

static l1_status flush_and_load(void *context, l1_bytes key, l1_load *load)
{
    (void)key;
    fixture *t = context;
    bool is_refused = l1_source_flush(t->source, 0) == L1_ERR_INVALID;
    return l1_load_set_value(load, l1_str(is_refused ? "1" : "9"));
}

static l1_status store_in_origin(void *context, l1_batch *batch)
{
    return origin_store(&((fixture *)context)->origin, batch);
}

CASE_ON(ON_PLAIN, a_loader_on_the_gather_thread_cannot_wait_for_it)
{
    use_write_behind(t);
    use_loader(t, flush_and_load);
    t->source_options.store = store_in_origin;
    t->source_options.gather_ms = L1_FOREVER;
    assert_ok(add(open_source(t), "n", 1));
    assert_flushes(t->source);
    assert_row(t, "n", "2");
}

static void count_in_child(fixture *t)
{
    assert_int_equal(source_stats(t->source).gathered_sums, 0);
    assert_ok(add(t->source, "n", 100));
    assert_flushes(t->source);
    assert_read(t->source, "n", "140");
}

CASE_ON(ON_PLAIN, sums_stay_the_parents_after_fork)
{
    assert_ok(add(open_gatherer(t, L1_FOREVER), "n", 1));
    run_in_child(t, count_in_child);
    assert_int_equal(source_stats(t->source).gathered_sums, 1);
}

enum {
    THREADS = 6,
    ROUNDS = 3000
};

static void count_and_flush(void *context, size_t index)
{
    fixture *t = context;
    l1_source *source = t->sources[index % t->source_count];
    for (size_t round = 0; round < ROUNDS; round++) {
        add(source, round % 2 == 0 ? "n" : "m", 1);
        if (round % 1000 == index)
            l1_source_flush(source, 0);
    }
}

CASE(a_fleet_counts_exactly_while_sums_are_sent)
{
    open_gatherer(t, 1);
    l1_source *second = open_source(t);
    run_threads(THREADS, count_and_flush, t);
    assert_flushes(second);
    assert_flushes(t->source);
    assert_row(t, "n", formatted("%d", 40 + THREADS * ROUNDS / 2));
    assert_row(t, "m", formatted("%d", THREADS * ROUNDS / 2));
}
