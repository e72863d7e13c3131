/* Readers that find someone else loading: how they wake, and what they may do instead of waiting.
 */
#include "sources.h"

/* Returns the load of k in t->source, with a second source open beside it. */
static call *hold_a_load(fixture *t, const char *result)
{
    open_source(t);
    open_source(t);
    origin_put(&t->origin, "k", result);
    call *load = start_held_load(t, t->source, "k");
    origin_admit(&t->origin);
    return load;
}

static long long count_reads_and_scripts(fixture *t)
{
    return client_count_calls(t->other, "get") + client_count_calls(t->other, "eval");
}

/* The lease lasts an hour, so no timer can be what wakes them. */
CASE(waiters_sleep_until_the_value_is_announced)
{
    hold_a_load(t, "v1");
    call *waiters[8];
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        waiters[i] = start_waiter(t->sources[i % 2], "k");
    sync_fleet(t);
    long long commands = count_reads_and_scripts(t);
    wait_out(now_ms(), 2 * BRIEF_MS);
    /* Each may not yet have taken its last look at the key and its companion. */
    assert_in_range(count_reads_and_scripts(t) - commands, 0, 2 * COUNT_OF(waiters));

    origin_release(&t->origin);
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        assert_outcome(waiters[i], "v1");
    assert_int_equal(t->origin.loads, 1);
}

CASE(an_absence_wakes_waiters_too)
{
    hold_a_load(t, ABSENT);
    call *local = start_waiter(t->sources[0], "k");
    call *remote = start_waiter(t->sources[1], "k");
    origin_release(&t->origin);
    assert_outcome(local, ABSENT);
    assert_outcome(remote, ABSENT);
    assert_int_equal(t->origin.loads, 1);
}

static const char *read_error(void *source, const char *key)
{
    return strcmp(source_text(source, key), FAILED) == 0 ? l1_last_error() : "no failure";
}

CASE(a_failure_is_shared_in_the_process_and_retried_outside_it)
{
    call *load = hold_a_load(t, FAILED);
    call *local = start_keyed_call(read_error, t->source, "k");
    WAIT_UNTIL(source_stats(t->source).waits == 1);
    call *remote = start_waiter(t->sources[1], "k");
    origin_put(&t->origin, "k", "v1");
    origin_release(&t->origin);
    assert_outcome(load, FAILED);
    assert_true(mentions(call_outcome(local), FAILURE_REASON));
    assert_outcome(remote, "v1");
    assert_int_equal(t->origin.loads, 2);
}

CASE(another_programs_write_wakes_a_waiter)
{
    hold_a_load(t, "v1");
    call *waiter = start_waiter(t->sources[1], "k");
    client_run(t->other, "SET k v2");
    assert_outcome(waiter, "v2");
}

CASE(a_waiter_whose_connection_was_cut_still_gets_the_value)
{
    l1_load *ticket = take_ticket(open_source(t), "k");
    origin_put(&t->origin, "k", "v1");
    use_proxy(t);
    call *waiter = start_waiter(open_source(t), "k");
    proxy_hold(t->proxy, TRACKING_REPLIES);
    assert_ok(fill_ticket(ticket, "v1"));
    proxy_cut(t->proxy, TRACKING_LINK);
    proxy_release(t->proxy, TRACKING_REPLIES);
    assert_outcome(waiter, "v1");
}

CASE(a_waiter_for_a_key_outside_the_prefixes_gets_the_value)
{
    use_prefix(t, "other:");
    hold_a_load(t, "v1");
    call *waiter = start_waiter(t->sources[1], "k");
    origin_release(&t->origin);
    assert_outcome(waiter, "v1");
    assert_int_equal(t->origin.loads, 1);
}

CASE(a_waiter_that_times_out_affects_no_one_else)
{
    call *load = hold_a_load(t, "v1");
    call *waiters[2];
    for (size_t member = 0; member < 2; member++) {
        waiters[member] = start_waiter(t->sources[member], "k");
        uint64_t start_ms = now_ms();
        assert_string_equal(source_text_with(t->sources[member], "k", 0, BRIEF_MS), TIMED_OUT);
        assert_true(now_ms() - start_ms >= BRIEF_MS / 2);
    }
    origin_release(&t->origin);
    assert_outcome(load, "v1");
    assert_outcome(waiters[0], "v1");
    assert_outcome(waiters[1], "v1");
    assert_int_equal(t->origin.loads, 1);
}

CASE(a_waiter_may_take_a_default_or_fail_at_once)
{
    call *load = hold_a_load(t, "v1");
    for (size_t member = 0; member < 2; member++) {
        l1_source *source = t->sources[member];
        assert_read_with(source, "k", L1_BUSY_DEFAULT, STALE(DEFAULT_VALUE));
        assert_read_with(source, "k", L1_BUSY_STALE | L1_BUSY_DEFAULT, STALE(DEFAULT_VALUE));
        assert_read_with(source, "k", L1_BUSY_FAIL, LIMITED);
        assert_int_equal(source_stats(source).waits, 0);
    }
    origin_release(&t->origin);
    assert_outcome(load, "v1");
    sync_fleet(t);
    assert_read_with(t->sources[1], "k", L1_BUSY_DEFAULT, "v1");
}

CASE(a_waiter_may_take_the_old_value)
{
    t->source_options.stale_if_error_ms = HOUR_MS;
    open_source(t);
    open_source(t);
    load_into_l1(t, "k", "v1");
    leave_ttl(t, "k", MINUTE_MS);
    start_held_load(t, t->source, "k");
    for (size_t member = 0; member < 2; member++) {
        assert_read_with(t->sources[member], "k", L1_BUSY_STALE, STALE("v1"));
        assert_read_with(t->sources[member], "k", L1_BUSY_STALE | L1_BUSY_DEFAULT, STALE("v1"));
        assert_read_with(t->sources[member], "k", L1_BUSY_STALE | L1_BUSY_FAIL, STALE("v1"));
    }
}

CASE(a_choice_changes_nothing_when_no_one_else_is_loading)
{
    assert_read_with(open_source(t), "row:1", L1_BUSY_FAIL, "row:1");
    assert_read_with(t->source, "none", L1_BUSY_DEFAULT, ABSENT);
    assert_read_with(t->source, "bad:1", L1_BUSY_DEFAULT, FAILED);
}
