/* The statistics that show why L1 misses, and how Redis is doing. */
#include "commands.h"
#include "writing.h"

CASE_ON(ON_PLAIN, evictions_are_counted_by_cause)
{
    key_set set = keys_create(t->other, "k", 300, 1000);
    t->options.max_memory = 64 * KIB;
    l1_cache *small = open_cache(t);
    t->options.max_memory = 0;
    t->options.max_entries = 100;
    l1_cache *few = open_cache(t);
    assert_reads_all(small, &set);
    assert_reads_all(few, &set);

    l1_stats stats = stats_of(small);
    assert_int_equal(stats.evictions, set.count - stats.entries);
    assert_int_equal(stats.evictions_for_memory, stats.evictions);
    assert_int_equal(stats.evictions_for_count + stats.evictions_of_expired, 0);
    stats = stats_of(few);
    assert_int_equal(stats.evictions, 200);
    assert_int_equal(stats.evictions_for_count, 200);
    assert_int_equal(stats.evictions_for_memory + stats.evictions_of_expired, 0);
}

CASE_ONCE(an_entry_that_had_expired_counts_as_that_alone)
{
    key_set old = keys_create(t->other, "old", 50, 8);
    key_set new = keys_create(t->other, "new", 50, 8);
    t->options.max_entries = 50;
    t->options.max_age_ms = BRIEF_MS;
    open_cache(t);
    WAIT_UNTIL(keys_count_wrong(&old, t->cache) == 0 && stats_of(t->cache).entries == 50);
    wait_out(now_ms(), BRIEF_MS);
    WAIT_UNTIL(keys_count_wrong(&new, t->cache) == 0 && stats_of(t->cache).evictions > 0);
    l1_stats stats = stats_of(t->cache);
    assert_true(stats.evictions_of_expired > 0);
    assert_int_equal(stats.evictions, stats.evictions_of_expired + stats.evictions_for_count);
}

CASE_ON(ON_PLAIN, fetches_are_counted_by_outcome)
{
    client_run(t->other, "SET k v");
    client_run(t->other, "HSET h f v");
    open_cache(t);
    for (int pass = 0; pass < 2; pass++) {
        assert_get(t->cache, "k", "v");
        assert_get(t->cache, "missing", ABSENT);
        assert_get(t->cache, "h", "L1_ERR_SERVER");
        assert_hget(t->cache, "h", "f", "v");
        assert_hget(t->cache, "missing", "f", ABSENT);
        assert_hget(t->cache, "k", "f", "L1_ERR_SERVER");
    }
    l1_stats stats = stats_of(t->cache);
    assert_int_equal(stats.hits, 4);
    assert_int_equal(stats.fetches, 8);
    assert_int_equal(stats.redis_hits, 2);
    assert_int_equal(stats.fetch_failures, 4);
}

CASE_ON(ON_PLAIN, a_fill_is_wasted_if_its_key_changes_before_any_hit)
{
    open_through_proxy(t);
    assert_get(t->cache, "wasted", ABSENT);
    assert_get(t->cache, "useful", ABSENT);
    assert_get(t->cache, "useful", ABSENT);
    client_run(t->other, "MSET wasted v useful v unread v");
    assert_ok(l1_sync(t->cache));
    assert_int_equal(stats_of(t->cache).wasted_fills, 1);

    proxy_hold(t->proxy, TRACKING_REPLIES);
    call *overtaken = start_get(t->cache, "overtaken");
    proxy_await_held(t->proxy, READ_REPLIES, ":-2\r\n");
    assert_ok(set_text(t->cache, "overtaken", "v"));
    proxy_release(t->proxy, TRACKING_REPLIES);
    assert_outcome(overtaken, ABSENT);
    assert_ok(l1_sync(t->cache));
    assert_int_equal(stats_of(t->cache).wasted_fills, 2);
}

CASE_ON(ON_PLAIN, so_is_a_commands_fill)
{
    open_cache(t);
    assert_hget(t->cache, "wasted", "f", ABSENT);
    assert_hget(t->cache, "useful", "f", ABSENT);
    assert_hget(t->cache, "useful", "f", ABSENT);
    client_run(t->other, "MSET wasted v useful v");
    assert_ok(l1_sync(t->cache));
    assert_int_equal(stats_of(t->cache).wasted_fills, 1);
}

CASE_ON(ON_PLAIN, requests_count_as_queued_until_they_are_answered)
{
    open_through_proxy(t);
    WAIT_UNTIL(stats_of(t->cache).queued_requests == 0);
    proxy_hold(t->proxy, ALL_LANES);
    start_get(t->cache, "k");
    start_set(t->cache, "written", "v");
    start_command(t->cache, "HLEN h");
    WAIT_UNTIL(stats_of(t->cache).queued_requests >= 3);
    proxy_release(t->proxy, ALL_LANES);
    WAIT_UNTIL(stats_of(t->cache).queued_requests == 0);
}

CASE_ON(ON_PLAIN | ON_CLUSTER, primaries_count_as_connected_while_they_are)
{
    open_through_proxy(t);
    WAIT_UNTIL(stats_of(t->cache).connected_primaries == t->shard_count);
    proxy_focus(t->proxy, t->deployment ? &t->deployment->nodes[1] : NULL);
    cut_off(t);
    WAIT_UNTIL(stats_of(t->cache).connected_primaries == t->shard_count - 1);
    assert_int_equal(stats_of(t->cache).primaries, t->shard_count);

    /* The worst primary's heartbeat goes on ageing while it is down. */
    wait_out(now_ms(), BRIEF_MS / 3);
    assert_true(stats_of(t->cache).heartbeat_age_ms >= BRIEF_MS / 3);
    proxy_turn_away(t->proxy, false);
    WAIT_UNTIL(stats_of(t->cache).connected_primaries == t->shard_count);
}

static void watch_the_heartbeat_age(fixture *t)
{
    uint64_t start_ms = now_ms();
    open_through_proxy(t);
    proxy_hold(t->proxy, TRACKING_REPLIES);
    wait_out(now_ms(), BRIEF_MS);
    uint64_t age_ms = stats_of(t->cache).heartbeat_age_ms;
    assert_in_range(age_ms, BRIEF_MS, now_ms() - start_ms + BRIEF_MS / 3);
    proxy_release(t->proxy, TRACKING_REPLIES);
    WAIT_UNTIL(l1_sync(t->cache) == L1_OK && stats_of(t->cache).heartbeat_age_ms < BRIEF_MS);
}

CASE_ON(ON_PLAIN, the_heartbeat_ages_while_redis_is_silent)
{
    /* The age must not depend on there being a limit to it. */
    if (is_bcast(t))
        t->options.max_staleness_ms = L1_OFF;
    watch_the_heartbeat_age(t);
}

/* Of the times that are above `limit_us`, which is a bucket's upper bound. */
static uint64_t count_above(const l1_histogram *histogram, uint64_t limit_us)
{
    uint64_t count = histogram->count;
    for (size_t i = 0; i < L1_HISTOGRAM_BUCKETS && UINT64_C(16) << i <= limit_us; i++)
        count -= histogram->buckets[i];
    return count;
}

CASE_ON(ON_PLAIN, each_fetch_falls_in_the_bucket_of_its_latency)
{
    open_through_proxy(t);
    proxy_hold(t->proxy, TRACKING_REPLIES);
    uint64_t start_ms = now_ms();
    call *slow = start_get(t->cache, "k");
    proxy_await_held(t->proxy, READ_REPLIES, ":-2\r\n");
    wait_out(now_ms(), 40);
    proxy_release(t->proxy, TRACKING_REPLIES);
    assert_outcome(slow, ABSENT);
    assert_get(t->cache, "k", ABSENT);

    l1_histogram latency = stats_of(t->cache).miss_latency;
    assert_int_equal(latency.count, 1);
    assert_in_range(latency.sum_us, 40000, (now_ms() - start_ms + 1) * 1000);
    for (uint64_t limit_us = 16; limit_us <= UINT64_C(16) << 21; limit_us *= 2)
        assert_int_equal(count_above(&latency, limit_us), latency.sum_us > limit_us);

    assert_hget(t->cache, "h", "f", ABSENT);
    assert_int_equal(stats_of(t->cache).miss_latency.count, 2);
}

static void read_a_hundred_times(void *source, size_t index)
{
    (void)index;
    for (int i = 0; i < 100; i++)
        source_text(source, "row:1");
}

CASE_ON(ON_PLAIN, a_source_counts_its_own_reads_by_the_tier_that_answered)
{
    l1_source *loader = open_source(t);
    assert_read(loader, "row:1", "row:1");
    assert_read(loader, "missing", ABSENT);
    l1_source *reader = open_source(t);
    assert_ok(try_open_source(t, t->caches[1]));
    for (int pass = 0; pass < 2; pass++) {
        assert_read(reader, "row:1", "row:1");
        assert_read(reader, "missing", ABSENT);
    }
    run_threads(4, read_a_hundred_times, reader);
    assert_get(t->caches[1], "row:1", "row:1");

    l1_source_stats stats = source_stats(reader);
    assert_int_equal(stats.loads, 0);
    assert_int_equal(stats.redis_hits, 2);
    assert_int_equal(stats.l1_hits, 402);
    stats = source_stats(loader);
    assert_int_equal(stats.loads, 2);
    assert_int_equal(stats.l1_hits + stats.redis_hits, 0);
    assert_int_equal(source_stats(t->sources[2]).l1_hits, 0);
}

CASE_ON(ON_PLAIN, a_new_source_does_not_inherit_the_hits_of_a_closed_one)
{
    open_cache(t);
    for (int round = 0; round < 40; round++) {
        assert_ok(try_open_source(t, t->cache));
        assert_int_equal(source_stats(t->source).l1_hits, 0);
        WAIT_UNTIL(source_text(t->source, "row:1") && source_stats(t->source).l1_hits > 0);
        close_source(t, t->source);
    }
}

CASE_ON(ON_PLAIN, each_call_of_a_loader_and_each_ticket_is_timed)
{
    key_set rows = keys_name("row", 10);
    open_source(t);
    t->origin.delay_ms = 20;
    uint64_t start_ms = now_ms();
    assert_int_equal(count_rows_read(t->source, &rows), rows.count);
    assert_read(t->source, "bad:1", FAILED);
    l1_load *ticket = take_ticket(t->source, "k");
    wait_out(now_ms(), 20);
    assert_ok(fill_ticket(ticket, "v"));

    l1_histogram latency = source_stats(t->source).load_latency;
    assert_int_equal(latency.count, 3);
    assert_int_equal(count_above(&latency, 16384), 3);
    assert_in_range(latency.sum_us, 60000, (now_ms() - start_ms + 1) * 1000);
}

CASE_ON(ON_PLAIN, the_breaker_shows_as_open_until_a_load_succeeds)
{
    t->source_options.breaker_failures = 2;
    t->source_options.breaker_ms = 20;
    open_source(t);
    assert_read(t->source, "bad:1", FAILED);
    assert_int_equal(source_stats(t->source).breaker_open, 0);
    assert_read(t->source, "bad:2", FAILED);
    assert_int_equal(source_stats(t->source).breaker_open, 1);
    await_read(t->source, "row:1", "row:1");
    assert_int_equal(source_stats(t->source).breaker_open, 0);
}

CASE_ONCE(a_source_shows_the_backlog_of_the_whole_fleet)
{
    use_write_behind(t);
    l1_source *writer = open_source(t);
    l1_source *watcher = open_source(t);
    assert_ok(put(writer, "rejected", ILLEGAL));
    assert_status(l1_source_flush(writer, 0), L1_ERR_ORIGIN);
    uint64_t start_ms = now_ms();
    assert_ok(put(writer, "pending", "v"));
    WAIT_UNTIL(source_stats(watcher).backlog == 2 && source_stats(watcher).backlog_age_ms > 0);
    l1_source_stats stats = source_stats(watcher);
    assert_int_equal(stats.backlog_set_aside, 1);
    assert_in_range(stats.backlog_age_ms, 1, now_ms() - start_ms + 2);
}
