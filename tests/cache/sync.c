/* G4: after l1_sync, reads see every write that Redis acknowledged before the call. */
#include "fixture.h"

IN_EVERY_MODE;

CASE(sync_waits_for_pushes_that_are_on_their_way)
{
    open_through_proxy(t);
    put_in_l1(t, "k", "v1");
    proxy_hold(t->proxy, TRACKING_REPLIES);
    client_run(t->other, "SET k v2");
    call *sync = start_sync(t->cache);
    proxy_await_held(t->proxy, TRACKING_REPLIES, "PONG");
    assert_false(call_has_ended(sync));
    assert_peek(t->cache, "k", "v1");

    proxy_release(t->proxy, TRACKING_REPLIES);
    assert_outcome(sync, SUCCEEDED);
    assert_get(t->cache, "k", "v2");
}

CASE(each_write_is_seen_after_a_sync)
{
    open_cache(t);
    for (int round = 0; round < 300; round++) {
        client_run(t->other, "SET k %d", round);
        assert_ok(l1_sync(t->cache));
        assert_get(t->cache, "k", formatted("%d", round));
    }
}

CASE(sync_leaves_unchanged_entries_alone)
{
    open_cache(t);
    put_in_l1(t, "k", "v1");
    assert_ok(l1_sync(t->cache));
    assert_peek(t->cache, "k", "v1");
}

CASE_ON(ON_UNSHARDED, sync_does_not_rely_on_a_heartbeat_sent_before_it)
{
    open_through_proxy(t);
    put_in_l1(t, "k", "v1");
    proxy_hold(t->proxy, TRACKING_REPLIES);
    call *early = start_sync(t->cache);
    proxy_await_held(t->proxy, TRACKING_REPLIES, "PONG");
    client_run(t->other, "SET k v2");
    call *late = start_sync(t->cache);

    /* Whatever the early heartbeat's reply sets off, the late call still needs its own. */
    proxy_pass_through(t->proxy, TRACKING_REPLIES, "PONG\r\n");
    proxy_await_held(t->proxy, TRACKING_REPLIES, "PONG");
    assert_false(call_has_ended(late));
    proxy_release(t->proxy, TRACKING_REPLIES);
    assert_outcome(late, SUCCEEDED);
    assert_get(t->cache, "k", "v2");
    assert_outcome(early, SUCCEEDED);
}

/* In BCAST, Redis can answer a PING ahead of the push for a write that it has acknowledged. */
CASE_ON(ON_UNSHARDED | NO_REDIRECT, sync_takes_a_second_round_trip_in_bcast_alone)
{
    open_through_proxy(t);
    proxy_hold(t->proxy, TRACKING_REPLIES);
    call *sync = start_sync(t->cache);
    proxy_pass_through(t->proxy, TRACKING_REPLIES, "PONG\r\n");
    if (is_bcast(t)) {
        proxy_await_held(t->proxy, TRACKING_REPLIES, "PONG");
        assert_false(call_has_ended(sync));
        proxy_pass_through(t->proxy, TRACKING_REPLIES, "PONG\r\n");
    }
    assert_outcome(sync, SUCCEEDED);
}

CASE_ON(ON_UNSHARDED, concurrent_syncs_share_round_trips)
{
    call *syncs[32];
    open_through_proxy(t);
    proxy_hold(t->proxy, TRACKING_REPLIES);
    size_t pings_before = proxy_count_seen(t->proxy, TRACKING_REQUESTS, "PING");
    for (size_t i = 0; i < COUNT_OF(syncs); i++)
        syncs[i] = start_sync(t->cache);
    proxy_release(t->proxy, TRACKING_REPLIES);

    for (size_t i = 0; i < COUNT_OF(syncs); i++)
        assert_outcome(syncs[i], SUCCEEDED);
    size_t pings = proxy_count_seen(t->proxy, TRACKING_REQUESTS, "PING") - pings_before;
    assert_in_range(pings, 2, COUNT_OF(syncs) / 2);
}

CASE(a_sync_that_spans_a_reconnect_still_holds)
{
    open_through_proxy(t);
    put_in_l1(t, "k", "v1");
    proxy_silence(t->proxy, TRACKING_LINK);
    client_run(t->other, "SET k v2");
    call *sync = start_sync(t->cache);
    proxy_cut(t->proxy, TRACKING_LINK);
    assert_outcome(sync, SUCCEEDED);
    assert_get(t->cache, "k", "v2");
}

CASE_ON(ON_PLAIN, sync_fails_when_redis_refuses_the_heartbeat)
{
    use_mock(t);
    open_cache(t);
    mock_reply(t->mock, "PING", "-BUSY a script is running\r\n");
    assert_fails(l1_sync(t->cache), L1_ERR_UNAVAILABLE, "BUSY");
}
