/* Concurrent misses are pipelined, and those on one key share one fetch. */
#include "fixture.h"

enum {
    CALLERS = 16
};

static void assert_one_fetch_answers_all(fixture *t, const char *key, const char *outcome)
{
    call *readers[CALLERS];
    uint64_t fetches = stats_of(t->cache).fetches;
    proxy_hold(t->proxy, TRACKING_REPLIES);
    for (size_t i = 0; i < CALLERS; i++)
        readers[i] = start_get(t->cache, key);
    proxy_release(t->proxy, TRACKING_REPLIES);
    for (size_t i = 0; i < CALLERS; i++)
        assert_outcome(readers[i], outcome);
    assert_int_equal(stats_of(t->cache).fetches, fetches + 1);
}

CASE(misses_on_one_key_share_one_fetch)
{
    client_run(t->other, "SET k v");
    client_run(t->other, "RPUSH list item");
    keys_create(t->other, "oversized", 1, 32 * KIB);
    t->options.max_memory = 64 * KIB;
    open_through_proxy(t);
    assert_one_fetch_answers_all(t, "k", "v");
    assert_one_fetch_answers_all(t, "missing", ABSENT);
    assert_one_fetch_answers_all(t, "list", "L1_ERR_SERVER");
    assert_one_fetch_answers_all(t, "oversized:0", "oversized:0");
    assert_int_equal(client_count_calls(t->other, "get"), 4);
}

CASE(a_fetch_outlives_the_caller_that_began_it)
{
    client_run(t->other, "SET k v");
    open_through_proxy(t);
    proxy_hold(t->proxy, TRACKING_REPLIES);
    l1_value value;
    assert_status(l1_get_with(t->cache, l1_str("k"), BRIEF_READ, &value), L1_ERR_TIMEOUT);

    call *joiner = start_get(t->cache, "k");
    assert_status(l1_get_with(t->cache, l1_str("k"), BRIEF_READ, &value), L1_ERR_TIMEOUT);
    proxy_release(t->proxy, TRACKING_REPLIES);
    assert_outcome(joiner, "v");
    assert_int_equal(client_count_calls(t->other, "get"), 1);
}

CASE_ON(ON_ONE_SERVER, calls_from_many_threads_are_pipelined)
{
    key_set set = keys_create(t->other, "k", CALLERS, 8);
    key_set written = keys_name("written", CALLERS);
    call *readers[CALLERS];
    call *writers[CALLERS];
    open_through_proxy(t);
    proxy_hold(t->proxy, TRACKING_REPLIES | COMMAND_REPLIES);
    for (size_t i = 0; i < CALLERS; i++) {
        readers[i] = start_get(t->cache, set.keys[i].data);
        writers[i] = start_set(t->cache, written.keys[i].data, "v");
    }
    /* Several go out with no reply at all, and the rest need no more than one. */
    WAIT_UNTIL(client_count_calls(t->other, "get") > 1 &&
               client_integer(t->other, "DBSIZE") > CALLERS + 1);
    proxy_pass_through(t->proxy, TRACKING_REPLIES, ":-1\r\n");
    proxy_pass_through(t->proxy, COMMAND_REPLIES, "+OK\r\n");
    WAIT_UNTIL(client_count_calls(t->other, "get") == CALLERS &&
               client_integer(t->other, "DBSIZE") == 2 * CALLERS);

    proxy_release(t->proxy, ALL_LANES);
    for (size_t i = 0; i < CALLERS; i++) {
        assert_outcome(readers[i], set.keys[i].data);
        assert_outcome(writers[i], SUCCEEDED);
    }
    assert_int_equal(proxy_count_connections(t->proxy), 2);
}

static const char *read_one_batch(void *context)
{
    fixture *t = context;
    key_set set = keys_name("k", 100);
    set.value_size = 8;
    return keys_count_wrong(&set, t->cache) == 0 ? SUCCEEDED : "wrong values";
}

CASE(the_misses_of_a_batch_are_pipelined_and_shared)
{
    keys_create(t->other, "k", 100, 8);
    open_through_proxy(t);
    proxy_hold(t->proxy, TRACKING_REPLIES);
    call *before = start_get(t->cache, "k:1");
    call *batch = start_call(read_one_batch, t);
    WAIT_UNTIL(client_count_calls(t->other, "get") >= 100);
    call *after = start_get(t->cache, "k:2");

    proxy_release(t->proxy, TRACKING_REPLIES);
    assert_outcome(before, "k:1");
    assert_outcome(batch, SUCCEEDED);
    assert_outcome(after, "k:2");
    assert_int_equal(client_count_calls(t->other, "get"), 100);
}

static const char *bypass_l1(void *cache)
{
    l1_read_options how = {.size = sizeof how, .flags = L1_READ_BYPASS};
    l1_value value;
    return l1_status_name(l1_get_with(cache, l1_str("k"), &how, &value));
}

CASE(bypass_does_not_join_an_earlier_fetch)
{
    client_run(t->other, "SET k v1");
    open_through_proxy(t);
    proxy_hold(t->proxy, TRACKING_REPLIES);
    start_get(t->cache, "k");
    proxy_await_held(t->proxy, TRACKING_REPLIES, "v1");
    client_run(t->other, "DEL k");
    call *direct = start_call(bypass_l1, t->cache);
    proxy_release(t->proxy, TRACKING_REPLIES);
    assert_outcome(direct, ABSENT);
}
