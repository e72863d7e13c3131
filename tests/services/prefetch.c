/* l1_prefetch and l1_mpeek, which never wait. */
#include "fixture.h"

static l1_status prefetch_one(l1_cache *cache, const char *name)
{
    l1_bytes key = l1_str(name);
    return l1_prefetch(cache, &key, 1);
}

CASE_ON(ON_PLAIN, a_prefetch_returns_at_once_and_fills_l1_later)
{
    key_set set = keys_create(t->other, "k", 300, 20);
    open_through_proxy(t);
    proxy_hold(t->proxy, ALL_LANES);
    assert_ok(l1_prefetch(t->cache, set.keys, set.count));
    assert_ok(prefetch_one(t->cache, "missing"));
    assert_int_equal(keys_count_cached(&set, t->cache), 0);

    proxy_release(t->proxy, ALL_LANES);
    WAIT_UNTIL(keys_count_cached(&set, t->cache) == set.count);
    await_peek(t->cache, "missing", ABSENT);
    assert_reads_all(t->cache, &set);
    client_run(t->other, "SET k:0 v2");
    await_get(t->cache, "k:0", "v2");
}

CASE_ON(ON_PLAIN, a_key_is_fetched_once_however_often_it_is_prefetched_and_read)
{
    client_run(t->other, "SET k v");
    open_through_proxy(t);
    proxy_hold(t->proxy, TRACKING_REPLIES);
    char borrowed[] = "k";
    l1_bytes twice[] = {l1_str(borrowed), l1_str(borrowed)};
    assert_ok(l1_prefetch(t->cache, twice, 2));
    borrowed[0] = '?';
    assert_ok(prefetch_one(t->cache, "k"));
    call *read = start_get(t->cache, "k");
    proxy_release(t->proxy, TRACKING_REPLIES);
    assert_outcome(read, "v");

    assert_ok(prefetch_one(t->cache, "k"));
    assert_ok(l1_sync(t->cache));
    assert_int_equal(client_count_calls(t->other, "get"), 1);
}

CASE_ON(ON_PLAIN, a_prefetch_that_a_write_overtook_is_not_stored)
{
    client_run(t->other, "SET k v1");
    open_through_proxy(t);
    proxy_hold(t->proxy, TRACKING_REPLIES);
    assert_ok(prefetch_one(t->cache, "k"));
    assert_ok(prefetch_one(t->cache, "marker"));
    proxy_await_held(t->proxy, READ_REPLIES, ":-2\r\n");
    assert_ok(set_text(t->cache, "k", "v2"));
    proxy_pass_through(t->proxy, READ_REPLIES, ":-2\r\n");
    await_peek(t->cache, "marker", ABSENT);
    assert_peek(t->cache, "k", NOT_CACHED);
}

CASE_ON(ON_PLAIN, keys_that_cannot_enter_l1_are_passed_over)
{
    static const char *const excluded[] = {"out:"};
    t->options.excluded_prefixes = excluded;
    t->options.excluded_prefix_count = 1;
    client_run(t->other, "HSET hash f v");
    open_cache(t);
    l1_bytes keys[] = {l1_str("out:1"), l1_str("hash"), l1_str("k")};
    assert_ok(l1_prefetch(t->cache, keys, COUNT_OF(keys)));
    await_peek(t->cache, "k", ABSENT);
    assert_int_equal(stats_of(t->cache).entries, 1);
    assert_int_equal(client_count_calls(t->other, "get"), 2);
}

CASE_ON(ON_PLAIN, prefetches_in_flight_are_bounded_and_end_with_the_cache)
{
    enum {
        LIMIT = 65536
    };
    key_set set = keys_name("k", LIMIT + 1);
    open_cache(t);
    pause_server(t);
    assert_fails(l1_prefetch(t->cache, set.keys, set.count), L1_ERR_LIMITED, "prefetch");
    assert_status(prefetch_one(t->cache, "another"), L1_ERR_LIMITED);
    close_caches(t);
}

CASE_ON(ON_PLAIN, prefetches_that_fail_make_room_for_others)
{
    key_set set = keys_name("k", 40000);
    open_impatient_cache(t);
    kill_server(t);
    assert_ok(l1_prefetch(t->cache, set.keys, set.count));
    WAIT_UNTIL(stats_of(t->cache).fetch_failures >= set.count);
    assert_ok(l1_prefetch(t->cache, set.keys, set.count));
}

CASE_ON(ON_PLAIN, a_batch_peek_gives_each_keys_outcome_and_asks_nothing)
{
    static const char *const expected[] = {"v", ABSENT, NOT_CACHED, "v"};
    l1_bytes keys[] = {l1_str("k"), l1_str("missing"), l1_str("unread"), l1_str("k")};
    l1_value values[COUNT_OF(keys)];
    client_run(t->other, "SET unread v");
    open_cache(t);
    put_in_l1(t, "k", "v");
    put_in_l1(t, "missing", ABSENT);
    l1_stats before = stats_of(t->cache);
    pause_server(t);

    assert_ok(l1_mpeek(t->cache, keys, COUNT_OF(keys), values));
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        assert_string_equal(value_text(&values[i]), expected[i]);
    release_all(values, COUNT_OF(keys));
    l1_stats after = stats_of(t->cache);
    assert_int_equal(after.hits - before.hits, 3);
    assert_int_equal(after.misses - before.misses, 1);
    assert_int_equal(after.fetches, before.fetches);
}

CASE_ON(ON_PLAIN, bad_arguments_are_refused)
{
    open_cache(t);
    put_in_l1(t, "k", "v");
    l1_bytes keys[] = {l1_str("k"), {NULL, 1}, {"x", L1_MAX_LEN + 1}};
    l1_value values[2];
    assert_ok(l1_prefetch(t->cache, NULL, 0));
    assert_status(l1_prefetch(NULL, keys, 1), L1_ERR_INVALID);
    assert_status(l1_prefetch(t->cache, NULL, 1), L1_ERR_INVALID);
    assert_status(l1_prefetch(t->cache, keys, 2), L1_ERR_INVALID);
    assert_status(l1_prefetch(t->cache, keys + 2, 1), L1_ERR_TOO_LARGE);

    assert_ok(l1_mpeek(t->cache, NULL, 0, NULL));
    assert_status(l1_mpeek(t->cache, keys, 1, NULL), L1_ERR_INVALID);
    assert_status(l1_mpeek(NULL, keys, 1, values), L1_ERR_INVALID);
    assert_status(values[0].status, L1_ERR_INVALID);
    assert_status(l1_mpeek(t->cache, NULL, 1, values), L1_ERR_INVALID);
    assert_status(l1_mpeek(t->cache, keys, 2, values), L1_ERR_INVALID);
    assert_status(values[1].status, L1_ERR_INVALID);
    release_all(values, 2);
}
