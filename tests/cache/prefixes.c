/* Only keys under the given prefixes enter L1. */
#include "fixture.h"

static void open_with_prefixes(fixture *t, const char *const *prefixes, size_t count)
{
    t->options.prefixes = prefixes;
    t->options.prefix_count = count;
    open_cache(t);
}

static void assert_cached_and_tracked(fixture *t, const char *key)
{
    put_in_l1(t, key, "v1");
    client_run(t->other, "SET %s v2", key);
    assert_ok(l1_sync(t->cache));
    assert_get(t->cache, key, "v2");
}

static void assert_never_cached(fixture *t, const char *key)
{
    assert_get(t->cache, key, ABSENT);
    assert_peek(t->cache, key, NOT_CACHED);
    client_run(t->other, "SET %s v", key);
    assert_get(t->cache, key, "v");
    assert_peek(t->cache, key, NOT_CACHED);
}

CASE(keys_outside_the_prefixes_are_read_from_redis_each_time)
{
    static const char *const prefixes[] = {"user:", "item:"};
    static const char *const outside[] = {"order:1", "user", "", "User:1", "xuser:1", "zzz"};
    open_with_prefixes(t, prefixes, COUNT_OF(prefixes));
    for (size_t i = 0; i < COUNT_OF(outside); i++)
        assert_never_cached(t, outside[i]);
    assert_ok(l1_sync(t->cache));
    assert_int_equal(stats_of(t->cache).invalidations, 0);
    assert_int_equal(stats_of(t->cache).entries, 0);

    assert_cached_and_tracked(t, "user:1");
    assert_cached_and_tracked(t, "item:");
}

CASE(overlapping_and_repeated_prefixes_are_collapsed)
{
    static const char *const prefixes[] = {"x", "abc", "a", "ab", "x", "xy", "bc", "bd"};
    static const char *const inside[] = {"a", "abc1", "az", "x1", "xy1", "bc", "bd1"};
    open_with_prefixes(t, prefixes, COUNT_OF(prefixes));
    for (size_t i = 0; i < COUNT_OF(inside); i++)
        assert_cached_and_tracked(t, inside[i]);
    assert_never_cached(t, "b");
    assert_never_cached(t, "be");
    assert_int_equal(client_info(t->other, "tracking_total_prefixes"),
                     is_bcast(t) ? 4 * t->shard_count : 0);
}

CASE(an_empty_prefix_covers_every_key)
{
    static const char *const prefixes[] = {"a", ""};
    open_with_prefixes(t, prefixes, COUNT_OF(prefixes));
    assert_cached_and_tracked(t, "a1");
    assert_cached_and_tracked(t, "z1");
    assert_cached_and_tracked(t, "");
}

CASE(prefixes_are_literal)
{
    static const char *const prefixes[] = {"user:*", "two words", "\xc3\xa9"};
    open_with_prefixes(t, prefixes, COUNT_OF(prefixes));
    assert_never_cached(t, "user:1");
    assert_never_cached(t, "two");
    assert_cached_and_tracked(t, "user:*1");
    assert_cached_and_tracked(t, "two words more");
    assert_cached_and_tracked(t, "\xc3\xa9t\xc3\xa9");
}

CASE(hundreds_of_prefixes_work)
{
    const char *prefixes[300];
    key_set names = keys_name("tenant", COUNT_OF(prefixes) + 100);
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        prefixes[i] = names.keys[i + 100].data;
    open_with_prefixes(t, prefixes, COUNT_OF(prefixes));
    assert_cached_and_tracked(t, "tenant:100:a");
    assert_cached_and_tracked(t, "tenant:399:a");
    assert_never_cached(t, "tenant:400:a");
}

CASE(a_batch_may_mix_keys_inside_and_outside)
{
    static const char *const prefixes[] = {"k:1"};
    key_set set = keys_create(t->other, "k", 30, 8);
    open_with_prefixes(t, prefixes, 1);
    assert_reads_all(t->cache, &set);
    assert_int_equal(keys_count_cached(&set, t->cache), 11);
}

CASE(the_options_are_only_borrowed_yet_apply_after_a_reconnect)
{
    static char prefix[8];
    static char url[URL_SIZE];
    const char *prefixes[] = {memcpy(prefix, "in:", sizeof "in:")};
    t->options.url = memcpy(url, t->url, strlen(t->url) + 1);
    open_with_prefixes(t, prefixes, 1);
    prefix[0] = url[0] = '?';

    restart_server(t);
    await_reconnects(t, 1);
    assert_cached_and_tracked(t, "in:1");
    assert_never_cached(t, "?n:1");
}
