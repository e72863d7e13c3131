/* L1_TRACK_REDIRECT: reads on one connection, and their invalidations on another. */
#include "commands.h"

static void open_with_v1_in_l1(fixture *t)
{
    t->options.flags |= L1_TRACK_REDIRECT;
    open_through_proxy(t);
    put_in_l1(t, "k", "v1");
}

CASE_ON(ON_PLAIN, a_large_value_on_its_way_delays_no_invalidation)
{
    client_run(t->other, "SETRANGE large %d !", MIB);
    open_with_v1_in_l1(t);
    proxy_hold(t->proxy, READ_REPLIES);
    call *large = start_command(t->cache, "GETRANGE large 0 -1");
    proxy_pass_through(t->proxy, READ_REPLIES, formatted("$%d\r\n", MIB + 1));
    client_run(t->other, "SET k v2");
    await_peek(t->cache, "k", NOT_CACHED);
    assert_false(call_has_ended(large));
}

/* The push passes the reply that it outdates, which one connection would never let happen. */
static void overtake_replies(fixture *t, const char *change)
{
    client_run(t->other, "SET slow v1");
    open_with_v1_in_l1(t);
    assert_ok(l1_sync(t->cache));
    l1_stats before = stats_of(t->cache);
    proxy_hold(t->proxy, READ_REPLIES);
    call *value = start_get(t->cache, "slow");
    call *length = start_command(t->cache, "STRLEN slow");
    proxy_await_held(t->proxy, READ_REPLIES, ":2\r\n");
    client_run(t->other, change);
    WAIT_UNTIL(stats_of(t->cache).invalidations + stats_of(t->cache).flushes >
               before.invalidations + before.flushes);

    call *late = start_get(t->cache, "slow");
    proxy_release(t->proxy, READ_REPLIES);
    assert_one_of(call_outcome(value), "v1", ABSENT);
    assert_one_of(call_outcome(length), ":2", ":0");
    assert_outcome(late, ABSENT);
    assert_get(t->cache, "slow", ABSENT);
    assert_command(t->cache, "STRLEN slow", ":0");
}

CASE_ON(ON_PLAIN, a_reply_that_its_invalidation_overtook_is_not_stored)
{
    overtake_replies(t, "DEL slow");
}

CASE_ON(ON_PLAIN, a_reply_that_a_flush_overtook_is_not_stored)
{
    overtake_replies(t, "FLUSHALL");
}

static void lose(fixture *t, unsigned link)
{
    open_with_v1_in_l1(t);
    for (uint64_t round = 1; round <= 2; round++) {
        proxy_hold(t->proxy, PUSH_REPLIES);
        client_run(t->other, "SET k v2");
        proxy_cut(t->proxy, link);
        await_peek(t->cache, "k", NOT_CACHED);
        proxy_release(t->proxy, PUSH_REPLIES);
        await_reconnects(t, round * t->shard_count);
        assert_true(is_read_into_l1(t->cache, "k", "v2"));
        /* Invalidations must now be redirected to the new connection. */
        put_in_l1(t, "k", "v1");
    }
}

CASE(losing_the_connection_for_invalidations_drops_the_entries)
{
    lose(t, PUSH_LINK);
}

CASE(losing_the_connection_for_reads_drops_the_entries)
{
    lose(t, READ_LINK);
}

CASE_ON(ON_PLAIN, a_reply_on_its_way_when_invalidations_are_lost_is_not_stored)
{
    client_run(t->other, "SET slow v1");
    open_with_v1_in_l1(t);
    proxy_hold(t->proxy, READ_REPLIES);
    call *slow = start_get(t->cache, "slow");
    proxy_await_held(t->proxy, READ_REPLIES, ":-1\r\n");
    proxy_cut(t->proxy, PUSH_LINK);
    await_peek(t->cache, "k", NOT_CACHED);
    client_run(t->other, "SET slow v2");
    proxy_release(t->proxy, READ_REPLIES);
    assert_one_of(call_outcome(slow), "v1", "v2");
    await_reconnects(t, 1);
    assert_get(t->cache, "slow", "v2");
}

static void hold_back(fixture *t, unsigned link)
{
    t->options.max_staleness_ms = BRIEF_MS;
    open_with_v1_in_l1(t);
    proxy_hold(t->proxy, link);
    wait_out(now_ms(), BRIEF_MS);
    assert_peek(t->cache, "k", NOT_CACHED);
    proxy_release(t->proxy, link);
    await_peek(t->cache, "k", "v1");
}

CASE_ON(ON_PLAIN, freshness_needs_heartbeats_on_the_connection_for_invalidations)
{
    hold_back(t, PUSH_LINK);
}

CASE_ON(ON_PLAIN, freshness_needs_heartbeats_on_the_connection_for_reads)
{
    hold_back(t, READ_LINK);
}

/* Redis has closed the connection for reads, so it announces nothing, and the library cannot tell.
 */
CASE_ON(ON_PLAIN, a_sync_is_not_fooled_by_registrations_that_died_unnoticed)
{
    open_with_v1_in_l1(t);
    proxy_silence(t->proxy, READ_LINK);
    client_run(t->other, "CLIENT KILL ID %lld", client_find_id(t->other, "l1cache-reads"));
    client_run(t->other, "SET k v2");
    call *sync = start_sync(t->cache);
    wait_out(now_ms(), BRIEF_MS / 3);
    assert_false(call_has_ended(sync));
    proxy_cut(t->proxy, READ_LINK);
    assert_outcome(sync, SUCCEEDED);
    assert_get(t->cache, "k", "v2");
}

CASE_ON(ON_PLAIN, reads_recover_when_the_connection_for_invalidations_died_unnoticed)
{
    open_with_v1_in_l1(t);
    proxy_silence(t->proxy, PUSH_LINK);
    client_run(t->other, "CLIENT KILL ID %lld", client_find_id(t->other, "l1cache-tracking"));
    client_run(t->other, "SET k v2");
    proxy_cut(t->proxy, READ_LINK);
    await_peek(t->cache, "k", NOT_CACHED);
    assert_get(t->cache, "k", "v2");
    put_in_l1(t, "k", "v3");
    assert_int_equal(log_count(&t->log, "error: "), 0);
}

CASE_ONCE(a_connection_for_reads_that_stays_silent_is_replaced)
{
    t->options.flags |= L1_TRACK_REDIRECT;
    t->options.max_staleness_ms = BRIEF_MS / 3;
    use_proxy(t);
    open_impatient_cache(t);
    put_in_l1(t, "k", "v1");
    uint64_t reconnects = stats_of(t->cache).reconnects;
    proxy_silence(t->proxy, READ_LINK);
    await_reconnects(t, reconnects + 1);
    put_in_l1(t, "k", "v2");
}
