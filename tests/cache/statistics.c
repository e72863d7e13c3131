/* l1_get_stats. */
#include "fixture.h"

CASE(each_key_counts_as_one_hit_or_one_miss)
{
    key_set set = keys_create(t->other, "k", 10, 1000);
    open_cache(t);
    l1_stats empty = stats_of(t->cache);
    assert_int_equal(empty.hits + empty.misses + empty.entries + empty.flushes, 0);

    assert_peek(t->cache, "missing", NOT_CACHED);
    for (int pass = 0; pass < 3; pass++) {
        assert_reads_all(t->cache, &set);
        assert_get(t->cache, "missing", ABSENT);
    }
    assert_peek(t->cache, "missing", ABSENT);

    l1_stats stats = stats_of(t->cache);
    assert_int_equal(stats.misses, 1 + 11);
    assert_int_equal(stats.hits, 2 * 11 + 1);
    assert_int_equal(stats.fetches, 11);
    assert_int_equal(stats.entries, 11);
    assert_true(stats.memory_used >= empty.memory_used + 10 * 1000);
    assert_int_equal(stats.invalidations + stats.evictions + stats.reconnects + stats.flushes, 0);
}

CASE(invalidations_count_announced_keys_and_are_no_evictions)
{
    key_set set = keys_create(t->other, "k", 3, 8);
    open_cache(t);
    assert_reads_all(t->cache, &set);
    client_run(t->other, "MSET k:0 x k:1 x unread x");
    assert_ok(l1_sync(t->cache));

    l1_stats stats = stats_of(t->cache);
    assert_int_equal(stats.invalidations, is_bcast(t) ? 3 : 2);
    assert_int_equal(stats.entries, 1);
    assert_int_equal(stats.evictions, 0);
}

static void hit_a_thousand_times(void *cache, size_t index)
{
    (void)index;
    for (int i = 0; i < 1000; i++)
        get_text(cache, "k");
}

CASE(hits_of_threads_that_have_ended_still_count)
{
    open_cache(t);
    put_in_l1(t, "k", "v");
    uint64_t hits = stats_of(t->cache).hits;
    for (int round = 0; round < 3; round++)
        run_threads(8, hit_a_thousand_times, t->cache);
    assert_int_equal(stats_of(t->cache).hits - hits, 3 * 8 * 1000);
}

CASE(only_the_fields_that_both_sides_know_are_written)
{
    open_cache(t);
    assert_get(t->cache, "k", ABSENT);
    l1_stats older = {.size = offsetof(l1_stats, invalidations), .invalidations = 77};
    l1_get_stats(t->cache, &older);
    assert_int_equal(older.size, offsetof(l1_stats, invalidations));
    assert_int_equal(older.misses, 1);
    assert_int_equal(older.invalidations, 77);

    struct {
        l1_stats known;
        uint64_t unknown;
    } newer = {.known.size = sizeof newer};
    l1_get_stats(t->cache, &newer.known);
    assert_int_equal(newer.known.size, sizeof newer);
    assert_int_equal(newer.known.fetches, 1);
    assert_int_equal(newer.unknown, 0);
}
