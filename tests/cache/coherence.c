/* G1: once an invalidation has been received, no later read returns the older value. */
#include "fixture.h"

IN_EVERY_MODE;

#define PTTL_REPLY ":-1\r\n"

CASE(another_clients_write_removes_the_entry)
{
    open_cache(t);
    put_in_l1(t, "k", "v1");
    put_in_l1(t, "untouched", "v1");
    uint64_t announced = stats_of(t->cache).invalidations;

    client_run(t->other, "SET k v2");
    await_peek(t->cache, "k", NOT_CACHED);
    WAIT_UNTIL(stats_of(t->cache).invalidations == announced + 1);
    assert_get(t->cache, "k", "v2");
    assert_peek(t->cache, "untouched", "v1");
}

CASE(every_kind_of_change_is_seen)
{
    static const char *const changes[][2] = {
        {"APPEND k +", "v1+"},      {"SETRANGE k 0 w", "w1"},
        {"MSET {k}x 1 k v2", "v2"}, {"DEL k", ABSENT},
        {"UNLINK k", ABSENT},       {"GETDEL k", ABSENT},
        {"PEXPIREAT k 1", ABSENT},  {"RENAME k {k}y", ABSENT},
        {"RENAME {k}x k", "1"},     {"EVAL redis.call('SET',KEYS[1],'v3') 1 k", "v3"},
        {"MOVE k 1", ABSENT},
    };
    open_cache(t);
    /* A cluster has no other database to move a key to. */
    for (size_t i = 0; i < COUNT_OF(changes) - (t->shard_count > 1); i++) {
        put_in_l1(t, "k", "v1");
        client_run(t->other, changes[i][0]);
        await_peek(t->cache, "k", NOT_CACHED);
        assert_get(t->cache, "k", changes[i][1]);
    }
}

CASE(creating_a_key_ends_its_remembered_absence)
{
    open_cache(t);
    put_in_l1(t, "k", ABSENT);
    client_run(t->other, "SET k v1");
    await_peek(t->cache, "k", NOT_CACHED);
    assert_get(t->cache, "k", "v1");
}

CASE(one_command_invalidates_thousands_of_keys)
{
    key_set set = keys_create(t->other, "k", 5000, 8);
    open_cache(t);
    assert_reads_all(t->cache, &set);
    assert_int_equal(keys_count_cached(&set, t->cache), set.count);

    set = keys_create(t->other, "k", 5000, 9);
    WAIT_UNTIL(keys_count_cached(&set, t->cache) == 0);
    assert_reads_all(t->cache, &set);
}

CASE(a_flush_empties_l1)
{
    static const char *const flushes[] = {"FLUSHDB", "FLUSHALL", "FLUSHALL ASYNC"};
    open_cache(t);
    for (size_t i = 0; i < COUNT_OF(flushes); i++) {
        put_in_l1(t, "k", "v1");
        put_in_l1(t, "missing", ABSENT);
        client_run(t->other, flushes[i]);
        WAIT_UNTIL(stats_of(t->cache).flushes == (i + 1) * t->shard_count &&
                   stats_of(t->cache).entries == 0);
        assert_peek(t->cache, "k", NOT_CACHED);
        assert_peek(t->cache, "missing", NOT_CACHED);
        assert_get(t->cache, "k", ABSENT);
    }
    assert_int_equal(stats_of(t->cache).reconnects, 0);
}

CASE(keys_that_redis_stops_tracking_do_not_go_stale)
{
    client_run(t->other, "CONFIG SET tracking-table-max-keys 10");
    key_set set = keys_create(t->other, "k", 500, 8);
    open_cache(t);
    assert_reads_all(t->cache, &set);
    set = keys_create(t->other, "k", 500, 9);
    assert_ok(l1_sync(t->cache));
    assert_reads_all(t->cache, &set);
}

/* Leaves a read of k in flight: Redis has answered it with v1, and the proxy holds the answer. */
static call *start_held_fill(fixture *t)
{
    client_run(t->other, "SET k v1");
    open_through_proxy(t);
    proxy_hold(t->proxy, TRACKING_REPLIES);
    call *fill = start_get(t->cache, "k");
    proxy_await_held(t->proxy, TRACKING_REPLIES, PTTL_REPLY);
    return fill;
}

static void overtake_fill(fixture *t, const char *change, const char *outcome)
{
    call *fill = start_held_fill(t);
    client_run(t->other, change);
    proxy_await_held(t->proxy, TRACKING_REPLIES, "invalidate");
    proxy_release(t->proxy, TRACKING_REPLIES);

    WAIT_UNTIL(stats_of(t->cache).invalidations + stats_of(t->cache).flushes > 0);
    /* The push is counted and applied at slightly different moments. */
    assert_ok(l1_sync(t->cache));
    assert_outcome(fill, "v1");
    assert_get(t->cache, "k", outcome);
}

CASE(a_fill_overtaken_by_a_write_is_not_served_again)
{
    overtake_fill(t, "SET k v2", "v2");
}

CASE(a_fill_overtaken_by_a_flush_is_not_served_again)
{
    overtake_fill(t, "FLUSHALL", ABSENT);
}

CASE(a_fill_overtaken_by_a_reconnect_is_not_served_again)
{
    call *fill = start_held_fill(t);
    client_run(t->other, "SET k v2");
    proxy_pass_through(t->proxy, TRACKING_REPLIES, "v1\r\n");
    call *joiner = start_get(t->cache, "k");
    proxy_cut(t->proxy, TRACKING_LINK);
    proxy_release(t->proxy, TRACKING_REPLIES);

    await_reconnects(t, 1);
    assert_get(t->cache, "k", "v2");
    assert_one_of(call_outcome(fill), "v1", "v2");
    assert_one_of(call_outcome(joiner), "v1", "v2");
    assert_get(t->cache, "k", "v2");
}

CASE_ON(ON_PLAIN, a_push_between_get_and_pttl_cancels_the_fill)
{
    static const char *const replies[] = {PUSH_FOR("k") PTTL_REPLY, FLUSH_PUSH PTTL_REPLY};
    use_mock(t);
    open_cache(t);
    for (size_t i = 0; i < COUNT_OF(replies); i++) {
        mock_reply_once(t->mock, "PTTL k", replies[i]);
        assert_get(t->cache, "k", "mock");
        assert_peek(t->cache, "k", NOT_CACHED);
    }
    mock_reply_once(t->mock, "GET k", "_\r\n");
    mock_reply_once(t->mock, "PTTL k", PUSH_FOR("k") ":-2\r\n");
    assert_get(t->cache, "k", ABSENT);
    assert_peek(t->cache, "k", NOT_CACHED);
}

CASE_ON(ON_PLAIN | NO_REDIRECT, a_push_that_cannot_concern_the_fill_does_not_cancel_it)
{
    use_mock(t);
    open_cache(t);
    mock_reply_once(t->mock, "GET k", PUSH_FOR("k") "$5\r\nnewer\r\n" PUSH_FOR("x"));
    assert_get(t->cache, "k", "newer");
    assert_peek(t->cache, "k", "newer");
}

CASE_ON(ON_PLAIN, a_read_after_the_push_does_not_join_the_cancelled_fill)
{
    use_mock(t);
    open_through_proxy(t);
    mock_reply_once(t->mock, "GET k", "$5\r\nolder\r\n" PUSH_FOR("k") PUSH_FOR("x"));
    proxy_hold(t->proxy, TRACKING_REPLIES);
    call *early = start_get(t->cache, "k");
    proxy_pass_through(t->proxy, TRACKING_REPLIES, PUSH_FOR("x"));
    WAIT_UNTIL(stats_of(t->cache).invalidations == 2);

    call *late = start_get(t->cache, "k");
    proxy_release(t->proxy, TRACKING_REPLIES);
    assert_outcome(early, "older");
    assert_outcome(late, "mock");
}

CASE_ON(ON_PLAIN, a_pttl_that_contradicts_get_cancels_the_fill)
{
    use_mock(t);
    open_cache(t);
    mock_reply_once(t->mock, "PTTL gone", ":-2\r\n");
    assert_get(t->cache, "gone", "mock");
    assert_peek(t->cache, "gone", NOT_CACHED);

    mock_reply_once(t->mock, "GET created", "_\r\n");
    assert_get(t->cache, "created", ABSENT);
    assert_peek(t->cache, "created", NOT_CACHED);
}
