/* L1_REFILL_HOT_KEYS: a key that was hit comes back by itself, at a bounded rate. */
#include "fixture.h"

IN_EVERY_MODE;

static void open_with_refills(fixture *t)
{
    t->options.flags |= L1_REFILL_HOT_KEYS;
    open_cache(t);
}

static void make_hot(fixture *t, const char *key)
{
    put_in_l1(t, key, "v1");
    assert_get(t->cache, key, "v1");
}

/* The first sync brings the pushes, and the second the replies to any reads that they set off. */
static void settle(fixture *t)
{
    assert_ok(l1_sync(t->cache));
    assert_ok(l1_sync(t->cache));
}

CASE_ON(ON_PLAIN, a_hot_key_comes_back_after_each_change)
{
    open_with_refills(t);
    make_hot(t, "k");
    for (int round = 0; round < 3; round++) {
        client_run(t->other, "SET k %d", round);
        await_peek(t->cache, "k", formatted("%d", round));
        assert_get(t->cache, "k", formatted("%d", round));
    }
    client_run(t->other, "DEL k");
    await_peek(t->cache, "k", ABSENT);
    assert_int_equal(stats_of(t->cache).refills, 4);
}

CASE_ON(ON_PLAIN, nothing_is_refilled_unless_asked_for)
{
    open_cache(t);
    make_hot(t, "k");
    client_run(t->other, "SET k v2");
    settle(t);
    assert_peek(t->cache, "k", NOT_CACHED);
    assert_int_equal(stats_of(t->cache).refills + stats_of(t->cache).skipped_refills, 0);
}

CASE_ON(ON_PLAIN, a_key_that_was_never_hit_is_left_alone)
{
    open_with_refills(t);
    assert_get(t->cache, "once", ABSENT);
    client_run(t->other, "MSET once v unread v");
    settle(t);
    assert_int_equal(client_count_calls(t->other, "get"), 1);
}

CASE_ON(ON_PLAIN, a_key_that_is_no_longer_read_stops_being_refilled)
{
    open_with_refills(t);
    make_hot(t, "k");
    for (int round = 0; round < 20; round++) {
        client_run(t->other, "SET k %d", round);
        settle(t);
    }
    assert_in_range(stats_of(t->cache).refills, 1, 4);
}

CASE_ON(ON_PLAIN, a_hot_key_comes_back_after_an_own_write)
{
    open_with_refills(t);
    make_hot(t, "k");
    assert_ok(set_text(t->cache, "k", "v2"));
    await_peek(t->cache, "k", "v2");
}

CASE_ON(ON_PLAIN, a_refill_that_is_overtaken_leaves_nothing_stale)
{
    use_proxy(t);
    open_with_refills(t);
    make_hot(t, "k");
    proxy_hold(t->proxy, READ_REQUESTS);
    client_run(t->other, "SET k v2");
    proxy_await_held(t->proxy, READ_REQUESTS, "PTTL");
    proxy_hold(t->proxy, READ_REPLIES);
    proxy_release(t->proxy, READ_REQUESTS);
    proxy_await_held(t->proxy, READ_REPLIES, "v2");
    client_run(t->other, "SET k v3");
    proxy_release(t->proxy, READ_REPLIES);
    assert_ok(l1_sync(t->cache));
    assert_get(t->cache, "k", "v3");
}

CASE_ON(ON_PLAIN, refills_keep_to_their_rate_and_the_rest_are_dropped_as_usual)
{
    enum {
        RATE = 20
    };
    key_set set = keys_create(t->other, "k", 2000, 8);
    t->options.max_refills_per_second = RATE;
    open_with_refills(t);
    assert_reads_all(t->cache, &set);
    assert_reads_all(t->cache, &set);

    uint64_t start_ms = now_ms();
    set = keys_create(t->other, "k", set.count, 9);
    settle(t);
    l1_stats stats = stats_of(t->cache);
    assert_in_range(stats.refills, 1, RATE * (2 + (now_ms() - start_ms) / 1000));
    assert_int_equal(stats.refills + stats.skipped_refills, set.count);
    WAIT_UNTIL(keys_count_cached(&set, t->cache) == stats.refills);
    assert_reads_all(t->cache, &set);
}
