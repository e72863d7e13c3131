/* G5: L1 never serves a value past its Redis TTL or max_age_ms, and needs no push to know. */
#include "fixture.h"

/* Sets k with a brief TTL and reads it into L1. Returns a time by which the TTL had begun. */
static uint64_t put_expiring_key_in_l1(fixture *t)
{
    uint64_t set_at_ms;
    uint64_t start_ms = now_ms();
    do {
        assert_true(keep_waiting(start_ms));
        client_run(t->other, "SET k v1 PX %d", BRIEF_MS);
        set_at_ms = now_ms();
        assert_ok(l1_sync(t->cache));
    } while (!is_read_into_l1(t->cache, "k", "v1"));
    return set_at_ms;
}

CASE(a_copy_ends_with_its_ttl_though_no_push_comes)
{
    client_run(t->other, "DEBUG SET-ACTIVE-EXPIRE 0");
    t->options.max_age_ms = 60000;
    open_cache(t);
    uint64_t set_at_ms = put_expiring_key_in_l1(t);
    uint64_t announced = stats_of(t->cache).invalidations;

    wait_out(set_at_ms, BRIEF_MS);
    assert_peek(t->cache, "k", NOT_CACHED);
    assert_int_equal(stats_of(t->cache).invalidations, announced);
    assert_get(t->cache, "k", ABSENT);
}

CASE(a_ttl_holds_when_max_age_is_lifted)
{
    client_run(t->other, "DEBUG SET-ACTIVE-EXPIRE 0");
    t->options.max_age_ms = L1_FOREVER;
    open_cache(t);
    wait_out(put_expiring_key_in_l1(t), BRIEF_MS);
    l1_bytes key = l1_str("k");
    l1_value value;
    assert_ok(l1_mget(t->cache, &key, 1, &value));
    assert_status(value.status, L1_NOT_FOUND);
}

/* Starts a read of k whose answer, "expired", the proxy holds until its TTL has run out. */
static call *start_fill_that_outlasts_its_ttl(fixture *t)
{
    use_mock(t);
    open_through_proxy(t);
    mock_reply_once(t->mock, "GET", "$7\r\nexpired\r\n");
    mock_reply_once(t->mock, "PTTL", formatted(":%d\r\n", BRIEF_MS));
    proxy_hold(t->proxy, TRACKING_REPLIES);
    call *fill = start_get(t->cache, "k");
    proxy_await_held(t->proxy, TRACKING_REPLIES, "expired");
    wait_out(now_ms(), BRIEF_MS);
    return fill;
}

CASE_ON(ON_PLAIN, a_ttl_counts_from_before_a_slow_reply)
{
    call *fill = start_fill_that_outlasts_its_ttl(t);
    proxy_release(t->proxy, TRACKING_REPLIES);
    assert_outcome(fill, "expired");
    assert_peek(t->cache, "k", NOT_CACHED);
}

CASE_ON(ON_PLAIN, a_read_that_began_after_the_ttl_does_not_share_an_earlier_answer)
{
    start_fill_that_outlasts_its_ttl(t);
    call *late = start_get(t->cache, "k");
    proxy_release(t->proxy, TRACKING_REPLIES);
    assert_outcome(late, "mock");
}

CASE(max_age_ends_copies_that_redis_would_keep)
{
    static const char *const reads[][2] = {{"lasting", "v"}, {"hour", "v"}, {"missing", ABSENT}};
    client_run(t->other, "SET lasting v");
    client_run(t->other, "SET hour v EX 3600");
    t->options.max_age_ms = BRIEF_MS;
    open_cache(t);
    for (size_t i = 0; i < COUNT_OF(reads); i++)
        WAIT_UNTIL(is_read_into_l1(t->cache, reads[i][0], reads[i][1]));
    long long gets = client_count_calls(t->other, "get");

    wait_out(now_ms(), BRIEF_MS);
    for (size_t i = 0; i < COUNT_OF(reads); i++) {
        assert_peek(t->cache, reads[i][0], NOT_CACHED);
        assert_get(t->cache, reads[i][0], reads[i][1]);
    }
    assert_int_equal(client_count_calls(t->other, "get"), gets + 3);
}

CASE_ON(ON_UNSHARDED, max_age_bounds_a_swapdb_that_redis_never_announces)
{
    t->options.max_age_ms = BRIEF_MS;
    open_cache(t);
    put_in_l1(t, "k", "v1");
    client_run(t->other, "SWAPDB 0 1");
    wait_out(now_ms(), BRIEF_MS);
    assert_get(t->cache, "k", ABSENT);
}

CASE(a_very_long_ttl_does_not_wrap_around)
{
    static const char *const ttls_ms[] = {"4294967296", "18446744073710", "4611686018427387904"};
    t->options.max_age_ms = L1_FOREVER;
    for (size_t i = 0; i < COUNT_OF(ttls_ms); i++)
        client_run(t->other, "SET %s v PX %s", ttls_ms[i], ttls_ms[i]);
    open_cache(t);
    for (size_t i = 0; i < COUNT_OF(ttls_ms); i++) {
        assert_get(t->cache, ttls_ms[i], "v");
        wait_out(now_ms(), 1);
        assert_peek(t->cache, ttls_ms[i], "v");
    }
}

CASE_ON(ON_PLAIN, a_key_at_the_very_end_of_its_ttl_is_returned_but_not_served_again)
{
    use_mock(t);
    open_cache(t);
    mock_reply(t->mock, "PTTL", ":0\r\n");
    assert_get(t->cache, "k", "mock");
    assert_peek(t->cache, "k", NOT_CACHED);
}
