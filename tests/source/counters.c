/* l1_source_increment: where a counter starts, and that each increment counts once. */
#include "writing.h"

static l1_source *open_counter(fixture *t, const char *row)
{
    use_write_behind(t);
    origin_put(&t->origin, "n", row);
    return open_source(t);
}

CASE(a_counter_starts_from_the_origins_value_and_is_flushed_as_a_total)
{
    assert_increment(open_counter(t, "40"), "n", 5, "45");
    assert_increment(open_source(t), "n", -3, "42");
    assert_increment(t->source, "n", 0, "42");
    assert_ok(l1_source_increment(t->source, l1_str("n"), -50, NULL));
    assert_read(t->source, "n", "-8");
    assert_int_equal(t->origin.loads, 1);
    assert_row(t, "n", "40");

    assert_flushes(t->source);
    assert_row(t, "n", "-8");
    assert_int_equal(t->origin.commits, 1);
    assert_increment(t->source, "n", 1, "-7");
}

CASE(it_starts_from_a_pending_write_and_from_zero_where_there_is_nothing)
{
    assert_increment(open_counter(t, "40"), "new", 2, "2");
    load_into_l1(t, "remembered", ABSENT);
    assert_increment(t->source, "remembered", 2, "2");
    assert_read(t->source, "remembered", "2");

    size_t loads = t->origin.loads;
    assert_ok(put(t->source, "n", "100"));
    assert_ok(invalidate(t->source, "n"));
    assert_increment(t->source, "n", 1, "101");
    assert_ok(put(t->source, "n", ABSENT));
    assert_increment(t->source, "n", 1, "1");
    assert_ok(set_text(t->cache, "n", "500"));
    assert_increment(t->source, "n", 1, "2");
    assert_int_equal(t->origin.loads, loads);
}

CASE(it_does_not_start_from_a_stale_value)
{
    t->source_options.stale_ms = HOUR_MS;
    t->source_options.stale_if_error_ms = HOUR_MS;
    t->source_options.refresh_threads = 1;
    assert_read(open_counter(t, "1"), "n", "1");
    leave_ttl(t, "n", MINUTE_MS);
    origin_put(&t->origin, "n", FAILED);
    assert_fails(l1_source_increment(t->source, l1_str("n"), 1, NULL), L1_ERR_ORIGIN,
                 FAILURE_REASON);
    assert_int_equal(backlog_of(t->source).pending, 0);
    origin_put(&t->origin, "n", "10");
    assert_increment(t->source, "n", 1, "11");
}

CASE(it_does_not_start_from_an_l1_that_has_yet_to_hear_of_a_change)
{
    l1_source *rival = open_counter(t, "1");
    use_proxy(t);
    t->source = open_source(t);
    t->cache = t->caches[1];
    load_into_l1(t, "n", "1");
    proxy_hold(t->proxy, TRACKING_REPLIES);
    assert_increment(rival, "n", 10, "11");
    assert_flushes(rival);
    call *counting = start_increment(t->source, "n");
    wait_out(now_ms(), BRIEF_MS / 10);
    proxy_release(t->proxy, TRACKING_REPLIES);
    assert_outcome(counting, "12");
}

CASE(all_64_bits_count_and_an_overflow_changes_nothing)
{
    assert_increment(open_counter(t, "9007199254740992"), "n", 1, "9007199254740993");
    assert_increment(t->source, "up", INT64_MAX - 1, "9223372036854775806");
    assert_increment(t->source, "up", 1, "9223372036854775807");
    assert_fails(l1_source_increment(t->source, l1_str("up"), 1, NULL), L1_ERR_INVALID, "overflow");
    assert_read(t->source, "up", "9223372036854775807");
    assert_increment(t->source, "down", INT64_MIN, "-9223372036854775808");
    assert_increment(t->source, "down", -1, "L1_ERR_INVALID");
    assert_flushes(t->source);
    assert_row(t, "n", "9007199254740993");
    assert_row(t, "up", "9223372036854775807");
    assert_row(t, "down", "-9223372036854775808");
}

CASE(a_value_that_is_no_number_is_refused_and_left_as_it_was)
{
    static const char *const values[] = {"",    "abc",  "1.5",   " 1",
                                         "1e3", "0x10", "12abc", "9223372036854775808"};
    open_counter(t, ABSENT);
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        origin_put(&t->origin, "n", values[i]);
        assert_ok(invalidate(t->source, "n"));
        assert_fails(l1_source_increment(t->source, l1_str("n"), 1, NULL), L1_ERR_INVALID,
                     "integer");
        assert_ok(put(t->source, "pending", values[i]));
        assert_increment(t->source, "pending", 1, "L1_ERR_INVALID");
        assert_read(t->source, "pending", values[i]);
        assert_read(t->source, "n", values[i]);
    }
    assert_int_equal(backlog_of(t->source).pending, 1);
}

/* Holds an increment that has read 10 from the origin, and returns another process's source. */
static l1_source *hold_a_start(fixture *t, call **slow)
{
    use_proxy(t);
    open_counter(t, "10");
    origin_hold(&t->origin);
    *slow = start_increment(t->source, "n");
    WAIT_UNTIL(t->origin.calls == 1);
    origin_admit(&t->origin);
    t->options.url = t->url;
    return open_source(t);
}

/* Leaves Redis with neither a value nor a pending write, as when the held load began. */
static void assert_goes_on_from_15(fixture *t, l1_source *rival, call *slow)
{
    assert_flushes(rival);
    assert_ok(invalidate(rival, "n"));
    proxy_release(t->proxy, ALL_LANES);
    origin_release(&t->origin);
    assert_outcome(slow, "16");
}

CASE(a_starting_value_that_a_put_overtook_is_not_used)
{
    call *slow = NULL;
    l1_source *rival = hold_a_start(t, &slow);
    assert_ok(put(rival, "n", "15"));
    assert_goes_on_from_15(t, rival, slow);
}

CASE(nor_is_one_that_an_invalidation_overtook)
{
    call *slow = NULL;
    l1_source *rival = hold_a_start(t, &slow);
    origin_put(&t->origin, "n", "15");
    assert_goes_on_from_15(t, rival, slow);
}

CASE(nor_one_that_an_invalidation_by_prefix_overtook)
{
    call *slow = NULL;
    l1_source *rival = hold_a_start(t, &slow);
    origin_put(&t->origin, "n", "15");
    assert_ok(l1_source_invalidate_prefix(rival, l1_str("n"), 0));
    origin_release(&t->origin);
    assert_outcome(slow, "16");
}

CASE(nor_one_that_a_plain_delete_overtook)
{
    call *slow = NULL;
    hold_a_start(t, &slow);
    origin_put(&t->origin, "n", "15");
    assert_ok(l1_del(t->caches[1], l1_str("n")));
    origin_release(&t->origin);
    assert_outcome(slow, "16");
}

static l1_status load_for_this_reader_alone(void *context, l1_bytes key, l1_load *load)
{
    l1_load_do_not_store(load);
    return origin_load(context, key, load);
}

CASE(a_start_that_is_not_to_be_cached_is_fenced_all_the_same)
{
    t->source_options.load = load_for_this_reader_alone;
    call *slow = NULL;
    l1_source *rival = hold_a_start(t, &slow);
    origin_put(&t->origin, "n", "15");
    assert_goes_on_from_15(t, rival, slow);
    assert_int_equal(t->origin.loads, 2);
}

CASE_ON(ON_PLAIN, an_increment_that_times_out_waiting_for_the_start_does_not_count)
{
    call *slow = NULL;
    hold_a_start(t, &slow);
    t->source_options.timeout_ms = BRIEF_MS;
    assert_increment(open_source(t), "n", 5, TIMED_OUT);
    origin_release(&t->origin);
    assert_outcome(slow, "11");
}

CASE(a_process_that_stalls_while_it_loads_the_start_is_overtaken)
{
    t->source_options.lease_ms = 30;
    call *slow = NULL;
    l1_source *rival = hold_a_start(t, &slow);
    proxy_hold(t->proxy, COMMAND_REQUESTS);
    assert_increment(rival, "n", 5, "15");
    assert_goes_on_from_15(t, rival, slow);
}

CASE(a_flushed_total_gives_way_to_a_change_that_was_made_in_the_origin)
{
    assert_increment(open_counter(t, "10"), "n", 1, "11");
    assert_flushes(t->source);
    origin_put(&t->origin, "n", "0");
    assert_ok(invalidate(t->source, "n"));
    assert_increment(t->source, "n", 1, "1");
}

CASE(increments_during_a_flush_and_a_repeated_flush_count_once)
{
    assert_increment(open_counter(t, "10"), "n", 1, "11");
    t->origin.fails_after_commit = true;
    call *flushing = start_held_flush(t, t->source, AFTER_COMMIT);
    t->origin.fails_after_commit = false;
    assert_ok(invalidate(t->source, "n"));
    assert_increment(t->source, "n", 1, "12");
    origin_release(&t->origin);
    assert_outcome(flushing, SUCCEEDED);
    assert_flushes(t->source);
    assert_row(t, "n", "12");
}

CASE(an_increment_whose_reply_is_lost_is_not_sent_again)
{
    open_counter(t, "10");
    use_proxy(t);
    l1_source *unlucky = open_source(t);
    proxy_hold(t->proxy, COMMAND_LINK);
    call *counting = start_increment(unlucky, "n");
    step_until(t, counting, is_write_pending);
    proxy_cut(t->proxy, COMMAND_LINK);
    proxy_release(t->proxy, COMMAND_LINK);
    call_outcome(counting);
    reconnect_fleet(t);
    assert_increment(unlucky, "n", 1, "12");
}

enum {
    THREADS = 6,
    ROUNDS = 60
};

static void count_and_disturb(void *context, size_t index)
{
    fixture *t = context;
    l1_source *source = t->sources[index % t->source_count];
    for (size_t round = 0; round < ROUNDS; round++) {
        l1_source_increment(source, l1_str("n"), 1, NULL);
        if (round % 10 == index) {
            l1_source_flush(source, 0);
            invalidate(source, "n");
        }
    }
}

CASE(a_fleet_counts_exactly_among_flushes_and_invalidations)
{
    t->source_options.flush_batch_size = 1;
    open_counter(t, "1000");
    open_source(t);
    open_source(t);
    run_threads(THREADS, count_and_disturb, t);
    assert_flushes(t->source);
    assert_row(t, "n", formatted("%d", 1000 + THREADS * ROUNDS));
    assert_tiers_agree(t, "n");
}
