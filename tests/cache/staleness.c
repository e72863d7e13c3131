/* G2: no read returns a value that Redis replaced more than max_staleness_ms earlier. */
#include "child.h"

#include <signal.h>

IN_EVERY_MODE;

static void open_with_v1_in_l1(fixture *t)
{
    t->options.max_staleness_ms = BRIEF_MS;
    open_through_proxy(t);
    put_in_l1(t, "k", "v1");
}

static void replace_and_wait_out_staleness(fixture *t)
{
    client_run(t->other, "SET k v2");
    wait_out(now_ms(), BRIEF_MS);
}

CASE(a_silent_connection_stops_hits)
{
    open_with_v1_in_l1(t);
    put_in_l1(t, "missing", ABSENT);
    proxy_silence(t->proxy, ALL_LANES);
    replace_and_wait_out_staleness(t);

    assert_peek(t->cache, "k", NOT_CACHED);
    assert_peek(t->cache, "missing", NOT_CACHED);
    l1_read_options how = {.size = sizeof how, .timeout_us = 20000};
    l1_value value;
    assert_status(l1_get_with(t->cache, l1_str("k"), &how, &value), L1_ERR_TIMEOUT);
    l1_bytes key = l1_str("k");
    assert_status(l1_mget_with(t->cache, &key, 1, &how, &value), L1_ERR_TIMEOUT);
    proxy_cut(t->proxy, ALL_LANES);
}

CASE_ON(ON_UNSHARDED, a_working_command_connection_does_not_vouch_for_l1)
{
    open_with_v1_in_l1(t);
    proxy_hold(t->proxy, TRACKING_REPLIES);
    replace_and_wait_out_staleness(t);
    assert_ok(set_text(t->cache, "unrelated", "x"));
    assert_peek(t->cache, "k", NOT_CACHED);
}

CASE_ON(ON_UNSHARDED, a_late_heartbeat_counts_from_when_it_was_sent)
{
    open_with_v1_in_l1(t);
    put_in_l1(t, "marker", "v1");
    uint64_t announced = stats_of(t->cache).invalidations;
    proxy_hold(t->proxy, TRACKING_REPLIES);
    proxy_await_held(t->proxy, TRACKING_REPLIES, "PONG");
    client_run(t->other, "SET marker v2");
    replace_and_wait_out_staleness(t);

    /* The marker's push shows that the reply to the heartbeat, just before it, has been read. */
    proxy_pass_through(t->proxy, TRACKING_REPLIES, "marker\r\n");
    WAIT_UNTIL(stats_of(t->cache).invalidations > announced);
    assert_peek(t->cache, "k", NOT_CACHED);
}

/* In BCAST, a push can trail the reply to a heartbeat that was sent after its write. */
CASE_ON(ON_UNSHARDED, in_bcast_a_heartbeat_counts_only_once_the_next_is_answered)
{
    open_with_v1_in_l1(t);
    proxy_hold(t->proxy, TRACKING_REPLIES);
    proxy_await_held(t->proxy, TRACKING_REPLIES, "PONG");
    wait_out(now_ms(), BRIEF_MS);
    /* One old heartbeat and one recent are answered. The third shows that both were read. */
    proxy_pass_through(t->proxy, TRACKING_REPLIES, "PONG\r\n");
    proxy_pass_through(t->proxy, TRACKING_REPLIES, "PONG\r\n");
    proxy_await_held(t->proxy, TRACKING_REPLIES, "PONG");
    if (is_bcast(t))
        assert_peek(t->cache, "k", NOT_CACHED);

    proxy_release(t->proxy, TRACKING_REPLIES);
    await_peek(t->cache, "k", "v1");
}

CASE(a_read_does_not_join_a_fetch_that_is_too_old)
{
    client_run(t->other, "SET k v1");
    t->options.max_staleness_ms = BRIEF_MS;
    open_through_proxy(t);
    proxy_hold(t->proxy, TRACKING_REPLIES);
    call *early = start_get(t->cache, "k");
    proxy_await_held(t->proxy, TRACKING_REPLIES, "v1");
    replace_and_wait_out_staleness(t);

    call *late = start_get(t->cache, "k");
    proxy_release(t->proxy, TRACKING_REPLIES);
    assert_outcome(early, "v1");
    assert_outcome(late, "v2");
}

CASE(entries_count_again_when_heartbeats_resume)
{
    open_with_v1_in_l1(t);
    put_in_l1(t, "unchanged", "v1");
    uint64_t fetches = stats_of(t->cache).fetches;
    proxy_hold(t->proxy, TRACKING_LINK);
    replace_and_wait_out_staleness(t);
    assert_peek(t->cache, "unchanged", NOT_CACHED);

    proxy_release(t->proxy, TRACKING_LINK);
    await_peek(t->cache, "unchanged", "v1");
    assert_peek(t->cache, "k", NOT_CACHED);
    assert_int_equal(stats_of(t->cache).fetches, fetches);
    assert_int_equal(stats_of(t->cache).reconnects, 0);
}

CASE(heartbeats_keep_an_idle_cache_fresh)
{
    open_with_v1_in_l1(t);
    wait_out(now_ms(), 2 * BRIEF_MS);
    await_peek(t->cache, "k", "v1");
}

CASE_ON(ON_PLAIN, an_error_reply_is_no_heartbeat)
{
    t->options.max_staleness_ms = BRIEF_MS;
    use_mock(t);
    open_cache(t);
    assert_get(t->cache, "k", "mock");
    await_peek(t->cache, "k", "mock");
    mock_reply(t->mock, "PING", "-BUSY a script is running\r\n");
    wait_out(now_ms(), BRIEF_MS);
    assert_peek(t->cache, "k", NOT_CACHED);
}

CASE(a_stopped_server_stops_hits)
{
    open_with_v1_in_l1(t);
    pause_server(t);
    wait_out(now_ms(), BRIEF_MS);
    assert_peek(t->cache, "k", NOT_CACHED);
    resume_server(t);
    await_peek(t->cache, "k", "v1");
}

CASE(client_pause_all_stops_hits)
{
    open_with_v1_in_l1(t);
    client_run(t->other, "CLIENT PAUSE %d ALL", 10 * PATIENCE_MS);
    wait_out(now_ms(), BRIEF_MS);
    assert_peek(t->cache, "k", NOT_CACHED);
}

CASE(a_paused_write_holds_up_neither_heartbeats_nor_reads)
{
    open_with_v1_in_l1(t);
    client_run(t->other, "CLIENT PAUSE %d WRITE", PATIENCE_MS);
    call *write = start_set(t->cache, "written", "x");
    wait_out(now_ms(), BRIEF_MS);
    await_peek(t->cache, "k", "v1");
    assert_get(t->cache, "missing", ABSENT);
    assert_false(call_has_ended(write));

    client_run(t->other, "CLIENT UNPAUSE");
    assert_outcome(write, SUCCEEDED);
}

static void stop_with_v1_in_l1(fixture *t)
{
    open_with_v1_in_l1(t);
    /* With the push held, only the clock can tell that time has passed. */
    proxy_hold(t->proxy, TRACKING_REPLIES);
    raise(SIGSTOP);
    assert_peek(t->cache, "k", NOT_CACHED);
    proxy_release(t->proxy, TRACKING_REPLIES);
    assert_get(t->cache, "k", "v2");
    close_all_but_server(t);
}

CASE(a_process_that_was_paused_serves_nothing_stale)
{
    pid_t child = child_start(t, stop_with_v1_in_l1);
    child_await_signal(child, SIGSTOP);
    replace_and_wait_out_staleness(t);
    child_resume_and_finish(child);
}

CASE(the_limit_can_be_lifted)
{
    t->options.max_staleness_ms = L1_OFF;
    open_cache(t);
    put_in_l1(t, "k", "v1");
    client_run(t->other, "SET k v2");
    await_get(t->cache, "k", "v2");
}
