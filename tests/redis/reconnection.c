/* Losing Redis, doing without it, and getting it back. */
#include "fixture.h"

CASE_ON(ON_UNSHARDED, a_restart_empties_l1_and_tracking_resumes)
{
    open_cache(t);
    put_in_l1(t, "k", "v1");
    put_in_l1(t, "missing", ABSENT);
    restart_server(t);
    await_reconnects(t, 1);
    assert_peek(t->cache, "k", NOT_CACHED);
    assert_peek(t->cache, "missing", NOT_CACHED);
    assert_int_equal(stats_of(t->cache).reconnects, 1);
    assert_int_equal(stats_of(t->cache).flushes, 1);

    WAIT_UNTIL(set_text(t->cache, "k", "v2") == L1_OK);
    put_in_l1(t, "k", "v3");
    put_in_l1(t, "k", "v4");
}

CASE_ON(ON_ONE_SERVER, nothing_is_served_while_redis_is_down)
{
    open_cache(t);
    put_in_l1(t, "k", "v1");
    kill_server(t);
    await_peek(t->cache, "k", NOT_CACHED);
    WAIT_UNTIL(log_count(&t->log, "refused") >= 2);

    l1_value value;
    assert_fails(l1_get(t->cache, l1_str("k"), &value), L1_ERR_UNAVAILABLE, "refused");
    assert_fails(set_text(t->cache, "k", "v2"), L1_ERR_UNAVAILABLE, "refused");
    assert_fails(l1_sync(t->cache), L1_ERR_UNAVAILABLE, "refused");
}

CASE_ON(ON_PLAIN, a_sync_never_vouches_for_a_primary_that_has_become_a_replica)
{
    open_cache(t);
    put_in_l1(t, "k", "v1");
    client_run(t->other, "REPLICAOF 127.0.0.1 %d", t->server.port);
    assert_true(l1_sync(t->cache) < 0);
    assert_non_null(strstr(l1_last_error(), "replica"));
    await_peek(t->cache, "k", NOT_CACHED);

    client_run(t->other, "REPLICAOF NO ONE");
    WAIT_UNTIL(l1_sync(t->cache) == L1_OK);
    put_in_l1(t, "k", "v2");
}

CASE_ON(ON_PLAIN, a_reconnect_signs_in_and_selects_the_database_again)
{
    client_run(t->other, "ACL SETUSER app on >secret ~* +@all");
    t->options.url = formatted("redis://app:secret@127.0.0.1:%d/5", t->server.port);
    open_cache(t);
    client_run(t->other, "SELECT 5");
    for (uint64_t losses = 1; losses <= 2; losses++) {
        assert_int_equal(client_integer(t->other, "CLIENT KILL USER app"), 2);
        await_reconnects(t, losses);
        WAIT_UNTIL(set_text(t->cache, "k", "written") == L1_OK);
        assert_stored(t, "k", "written");
        put_in_l1(t, "k", "read");
    }
}

CASE_ON(ON_UNSHARDED, losing_the_command_connection_leaves_l1_alone)
{
    open_cache(t);
    put_in_l1(t, "k", "v1");
    long long lost = client_find_id(t->other, "l1cache-commands");
    client_run(t->other, "CLIENT KILL ID %lld", lost);
    WAIT_UNTIL(set_text(t->cache, "written", "v") == L1_OK);
    assert_true(client_find_id(t->other, "l1cache-commands") > lost);
    assert_peek(t->cache, "k", "v1");
    assert_int_equal(stats_of(t->cache).reconnects, 0);
}

CASE(a_read_is_sent_again_after_a_reconnect)
{
    key_set large = keys_create(t->other, "k", 1, 100 * KIB);
    open_through_proxy(t);
    proxy_hold(t->proxy, TRACKING_REPLIES);
    call *read = start_get(t->cache, "k:0");
    /* The old connection ends in the middle of the value. */
    proxy_pass_through(t->proxy, TRACKING_REPLIES, "k:0");
    proxy_cut(t->proxy, TRACKING_LINK);
    proxy_release(t->proxy, TRACKING_REPLIES);
    assert_outcome(read, "k:0");
    assert_reads_all(t->cache, &large);

    /* What the second attempt left in L1 is tracked on the new connection. */
    put_in_l1(t, "k:0", "changed");
}

CASE(a_write_is_never_sent_twice)
{
    open_through_proxy(t);
    proxy_hold(t->proxy, COMMAND_REPLIES);
    call *write = start_set(t->cache, "k", "once");
    proxy_await_held(t->proxy, COMMAND_REPLIES, "OK");
    proxy_cut(t->proxy, COMMAND_LINK);
    proxy_release(t->proxy, COMMAND_REPLIES);
    assert_outcome(write, UNAVAILABLE);

    /* In a cluster, another shard's connection may not have been found dead yet. */
    WAIT_UNTIL(set_text(t->cache, "next", "v") == L1_OK);
    assert_int_equal(proxy_count_seen(t->proxy, ALL_LANES, "once"), 1);
}

CASE_ON(ON_ONE_SERVER, a_write_that_failed_while_redis_was_down_is_not_sent_later)
{
    t->options.flags |= L1_OPEN_OFFLINE;
    use_proxy(t);
    proxy_turn_away(t->proxy, true);
    open_cache(t);
    assert_status(set_text(t->cache, "k", "v"), L1_ERR_UNAVAILABLE);
    l1_write_options hasty = {.size = sizeof hasty, .timeout_us = 1};
    assert_true(l1_set_with(t->cache, l1_str("k"), l1_str("v"), &hasty) < 0);

    proxy_turn_away(t->proxy, false);
    WAIT_UNTIL(set_text(t->cache, "next", "v") == L1_OK);
    assert_int_equal(client_integer(t->other, "EXISTS k"), 0);
}

CASE(a_half_open_connection_is_replaced)
{
    t->options.max_staleness_ms = BRIEF_MS;
    use_proxy(t);
    open_impatient_cache(t);
    put_in_l1(t, "k", "v1");
    proxy_silence(t->proxy, ALL_LANES);
    client_run(t->other, "SET k v2");
    assert_status(set_text(t->cache, "written", "v"), L1_ERR_TIMEOUT);

    await_reconnects(t, 1);
    await_get(t->cache, "k", "v2");
    WAIT_UNTIL(set_text(t->cache, "written", "v") == L1_OK);
}

CASE_ON(ON_ONE_SERVER, attempts_to_reconnect_back_off_however_many_calls_wait)
{
    t->options.flags |= L1_FAIL_FAST;
    open_through_proxy(t);
    proxy_turn_away(t->proxy, true);
    uint64_t start_ms = now_ms();
    proxy_cut(t->proxy, ALL_LANES);
    while (now_ms() - start_ms < 600)
        assert_get(t->cache, "k", UNAVAILABLE);

    /* Without backoff there would be thousands. */
    WAIT_UNTIL(proxy_count_connections(t->proxy) >= 6);
    size_t attempts = proxy_count_connections(t->proxy);
    assert_in_range(attempts, 6, 20 + (now_ms() - start_ms) / 50);
    proxy_turn_away(t->proxy, false);
    await_get(t->cache, "k", ABSENT);
}

CASE_ON(ON_ONE_SERVER, a_cache_opened_offline_connects_when_redis_appears)
{
    kill_server(t);
    t->options.flags |= L1_OPEN_OFFLINE;
    open_cache(t);
    assert_peek(t->cache, "k", NOT_CACHED);
    assert_get(t->cache, "k", UNAVAILABLE);

    restart_server(t);
    WAIT_UNTIL(client_info(t->other, "tracking_clients") == 1);
    put_in_l1(t, "k", "v1");
    put_in_l1(t, "k", "v2");
    assert_int_equal(stats_of(t->cache).reconnects, 0);
}

CASE(opening_offline_survives_a_silent_server)
{
    pause_server(t);
    t->options.flags |= L1_OPEN_OFFLINE;
    t->options.timeout_ms = BRIEF_MS;
    open_cache(t);
    resume_server(t);
    await_get(t->cache, "k", ABSENT);
}

/* Makes an attempt to connect fail, and leaves the next one hanging until the proxy is released. */
static void fail_once_then_hang(fixture *t)
{
    open_through_proxy(t);
    proxy_turn_away(t->proxy, true);
    proxy_cut(t->proxy, TRACKING_LINK);
    assert_get(t->cache, "k", UNAVAILABLE);
    proxy_hold(t->proxy, TRACKING_REPLIES);
    proxy_turn_away(t->proxy, false);
    proxy_await_held(t->proxy, TRACKING_REPLIES, "PONG");
}

CASE_ON(ON_ONE_SERVER, a_call_awaits_the_next_attempt_to_connect)
{
    fail_once_then_hang(t);
    call *read = start_get(t->cache, "k");
    proxy_release(t->proxy, TRACKING_REPLIES);
    assert_outcome(read, ABSENT);
}

CASE_ON(ON_ONE_SERVER, fail_fast_does_not_await_the_next_attempt)
{
    t->options.flags |= L1_FAIL_FAST;
    fail_once_then_hang(t);
    assert_get(t->cache, "k", UNAVAILABLE);
    assert_status(l1_sync(t->cache), L1_ERR_UNAVAILABLE);
    proxy_release(t->proxy, TRACKING_REPLIES);
    await_get(t->cache, "k", ABSENT);
}
