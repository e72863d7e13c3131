/* L1_KEEP_OWN_WRITES: the read after an own write is a hit, and the key is still tracked. */
#include "writing.h"

IN_EVERY_MODE;

static void open_keeping(fixture *t)
{
    t->options.flags |= L1_KEEP_OWN_WRITES;
    open_cache(t);
}

CASE_ON(ON_PLAIN, a_write_stays_in_l1_once_its_own_push_has_come)
{
    open_keeping(t);
    for (int round = 0; round < 100; round++) {
        assert_ok(set_text(t->cache, "k", formatted("%d", round)));
        assert_peek(t->cache, "k", formatted("%d", round));
    }
    assert_ok(l1_sync(t->cache));
    assert_peek(t->cache, "k", "99");
    assert_ok(l1_del(t->cache, l1_str("k")));
    assert_ok(l1_sync(t->cache));
    assert_peek(t->cache, "k", ABSENT);
}

CASE_ON(ON_PLAIN, a_write_stays_in_l1_even_if_its_own_push_is_late)
{
    use_proxy(t);
    open_keeping(t);
    put_in_l1(t, "k", "v1");
    proxy_delay(t->proxy, PUSH_REPLIES, 10);
    assert_ok(set_text(t->cache, "k", "v2"));
    assert_ok(l1_sync(t->cache));
    assert_peek(t->cache, "k", "v2");
}

CASE_ON(ON_PLAIN, batches_are_kept_too)
{
    key_set set = keys_name("k", 200);
    open_keeping(t);
    assert_ok(l1_mset(t->cache, set.keys, set.keys, set.count, NULL, NULL));
    assert_ok(l1_sync(t->cache));
    for (size_t i = 0; i < set.count; i++)
        assert_peek(t->cache, set.keys[i].data, set.keys[i].data);
    assert_ok(l1_mdel(t->cache, set.keys, set.count, NULL, NULL));
    for (size_t i = 0; i < set.count; i++)
        assert_peek(t->cache, set.keys[i].data, ABSENT);
}

CASE_ON(ON_PLAIN, the_next_write_of_another_client_is_seen)
{
    open_keeping(t);
    for (int round = 0; round < 3; round++) {
        assert_ok(set_text(t->cache, "k", "mine"));
        client_run(t->other, "SET k theirs");
        assert_ok(l1_sync(t->cache));
        assert_get(t->cache, "k", "theirs");
    }
}

CASE_ON(ON_PLAIN, what_is_kept_is_what_redis_holds_and_not_what_was_sent)
{
    use_proxy(t);
    open_keeping(t);
    proxy_hold(t->proxy, COMMAND_REPLIES);
    call *write = start_set(t->cache, "k", "mine");
    await_stored(t, "k", "mine");
    client_run(t->other, "SET k theirs");
    proxy_release(t->proxy, COMMAND_REPLIES);
    assert_outcome(write, SUCCEEDED);
    assert_peek(t->cache, "k", "theirs");

    l1_write_options how = {.size = sizeof how, .flags = L1_SET_NX};
    assert_status(l1_set_with(t->cache, l1_str("k"), l1_str("refused"), &how), L1_NOT_STORED);
    assert_get(t->cache, "k", "theirs");
}

CASE_ON(ON_PLAIN, a_kept_write_ends_with_its_ttl)
{
    client_run(t->other, "DEBUG SET-ACTIVE-EXPIRE 0");
    open_keeping(t);
    assert_ok(l1_set(t->cache, l1_str("k"), l1_str("v"), BRIEF_MS / 3));
    wait_out(now_ms(), BRIEF_MS / 3);
    assert_peek(t->cache, "k", NOT_CACHED);
}

CASE_ON(ON_PLAIN, a_write_succeeds_though_it_cannot_be_read_back)
{
    use_proxy(t);
    open_keeping(t);
    put_in_l1(t, "k", "v1");
    proxy_hold(t->proxy, TRACKING_REPLIES);
    WAIT_UNTIL(l1_set_with(t->cache, l1_str("k"), l1_str("v2"), BRIEF_WRITE) == L1_OK);
    assert_peek(t->cache, "k", NOT_CACHED);
}

CASE_ON(ON_PLAIN, a_key_that_cannot_enter_l1_is_not_read_back)
{
    use_prefix(t, "in:");
    open_keeping(t);
    assert_ok(set_text(t->cache, "out", "v"));
    assert_int_equal(stats_of(t->cache).fetches, 0);
}

CASE_ON(ON_PLAIN, a_put_through_a_source_is_kept_too)
{
    t->options.flags |= L1_KEEP_OWN_WRITES;
    use_write_through(t);
    l1_source *through = open_source(t);
    use_write_behind(t);
    l1_source *sources[] = {through, open_source(t)};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        const char *key = i ? "behind" : "through";
        assert_ok(put(sources[i], key, "v1"));
        sync_fleet(t);
        assert_read(sources[i], key, "v1");
        assert_int_equal(source_stats(sources[i]).l1_hits, 1);
    }
}

CASE_ON(ON_PLAIN, a_put_that_l1_cannot_keep_is_not_read_back)
{
    t->options.flags |= L1_KEEP_OWN_WRITES;
    use_prefix(t, "row:");
    use_write_through(t);
    assert_ok(put(open_source(t), "outside", "v1"));
    assert_ok(put(t->source, "row:1", ABSENT));
    assert_int_equal(stats_of(t->cache).fetches, 0);
}

CASE_ON(ON_PLAIN, a_put_is_kept_when_its_push_comes_on_another_connection)
{
    t->options.flags |= L1_KEEP_OWN_WRITES | L1_TRACK_REDIRECT;
    use_write_through(t);
    assert_ok(put(open_source(t), "k", "v1"));
    sync_fleet(t);
    assert_read(t->source, "k", "v1");
    assert_int_equal(source_stats(t->source).l1_hits, 1);
}
