/* stale_if_down_ms: while Redis is down or silent, reads get what L1 last had. */
#include "commands.h"
#include "writing.h"

#include <stdatomic.h>

static void open_with_v1_in_l1(fixture *t, uint64_t stale_if_down_ms)
{
    t->options.stale_if_down_ms = stale_if_down_ms;
    t->options.flags |= L1_FAIL_FAST;
    client_run(t->other, "HSET h f v1");
    open_through_proxy(t);
    put_in_l1(t, "k", "v1");
    cache_reply(t, "HVALS h", "[v1]");
    assert_hget(t->cache, "h", "f", "v1");
    assert_get(t->cache, "missing", ABSENT);
}

static void begin_outage(fixture *t)
{
    uint64_t flushes = stats_of(t->cache).flushes;
    cut_off(t);
    WAIT_UNTIL(stats_of(t->cache).flushes >= flushes + t->shard_count);
}

static void assert_every_read_is_stale(fixture *t)
{
    uint64_t served = stats_of(t->cache).stale_serves;
    assert_get(t->cache, "k", STALE("v1"));
    assert_peek(t->cache, "k", STALE("v1"));
    assert_hget(t->cache, "h", "f", STALE("v1"));
    assert_command(t->cache, "HVALS h", STALE("[v1]"));

    l1_bytes keys[] = {l1_str("k"), l1_str("missing")};
    l1_value values[2];
    assert_ok(l1_mget(t->cache, keys, 2, values));
    assert_string_equal(value_text(&values[0]), STALE("v1"));
    assert_true(values[1].status == L1_NOT_FOUND && values[1].stale);
    release_all(values, 2);
    assert_int_equal(stats_of(t->cache).stale_serves, served + 6);
}

CASE_ON(ON_PLAIN, nothing_stale_is_served_unless_asked_for)
{
    open_with_v1_in_l1(t, 0);
    begin_outage(t);
    assert_get(t->cache, "k", UNAVAILABLE);
    assert_command(t->cache, "HVALS h", UNAVAILABLE);
    assert_int_equal(stats_of(t->cache).stale_serves, 0);
}

CASE(while_redis_is_down_reads_get_what_l1_had_and_afterwards_what_redis_has)
{
    open_with_v1_in_l1(t, HOUR_MS);
    assert_get(t->cache, "k", "v1");
    begin_outage(t);
    client_run(t->other, "SET k v2");
    client_run(t->other, "HSET h f v2");
    assert_every_read_is_stale(t);

    proxy_turn_away(t->proxy, false);
    await_reconnects(t, t->shard_count);
    assert_get(t->cache, "k", "v2");
    assert_hget(t->cache, "h", "f", "v2");
    assert_command(t->cache, "HVALS h", "[v2]");
}

CASE_ON(ON_PLAIN, while_redis_is_silent_reads_get_what_l1_had_without_waiting)
{
    t->options.max_staleness_ms = BRIEF_MS;
    open_with_v1_in_l1(t, L1_FOREVER);
    proxy_hold(t->proxy, ALL_LANES);
    wait_out(now_ms(), BRIEF_MS);
    assert_every_read_is_stale(t);
    proxy_release(t->proxy, ALL_LANES);
    await_peek(t->cache, "k", "v1");
}

CASE_ON(ON_PLAIN, what_l1_lacks_and_what_bypasses_it_still_fails)
{
    open_with_v1_in_l1(t, HOUR_MS);
    begin_outage(t);
    assert_get(t->cache, "unread", UNAVAILABLE);
    assert_command(t->cache, "HKEYS h", UNAVAILABLE);
    l1_read_options how = {.size = sizeof how, .flags = L1_READ_BYPASS};
    l1_value value;
    assert_status(l1_get_with(t->cache, l1_str("k"), &how, &value), L1_ERR_UNAVAILABLE);
    assert_status(l1_sync(t->cache), L1_ERR_UNAVAILABLE);
}

CASE_ONCE(stale_serving_ends_on_time_after_a_loss)
{
    open_with_v1_in_l1(t, BRIEF_MS);
    begin_outage(t);
    wait_out(now_ms(), BRIEF_MS);
    assert_get(t->cache, "k", UNAVAILABLE);
    assert_hget(t->cache, "h", "f", UNAVAILABLE);
}

CASE_ONCE(a_loss_that_follows_silence_does_not_start_the_time_again)
{
    t->options.max_staleness_ms = BRIEF_MS;
    open_with_v1_in_l1(t, BRIEF_MS);
    proxy_hold(t->proxy, ALL_LANES);
    wait_out(now_ms(), 2 * BRIEF_MS);
    assert_peek(t->cache, "k", NOT_CACHED);
    begin_outage(t);
    assert_peek(t->cache, "k", NOT_CACHED);
}

CASE_ONCE(nothing_is_served_past_its_ttl)
{
    open_with_v1_in_l1(t, HOUR_MS);
    client_run(t->other, "PEXPIRE k %d", BRIEF_MS);
    client_run(t->other, "PEXPIRE h %d", BRIEF_MS);
    uint64_t set_at_ms = now_ms();
    client_run(t->other, "DEBUG SET-ACTIVE-EXPIRE 0");
    assert_ok(l1_sync(t->cache));
    get_text(t->cache, "k");
    hget_text(t->cache, "h", "f");
    begin_outage(t);
    wait_out(set_at_ms, BRIEF_MS);
    assert_get(t->cache, "k", UNAVAILABLE);
    assert_hget(t->cache, "h", "f", UNAVAILABLE);
}

static void assert_gone_in_an_outage(fixture *t)
{
    begin_outage(t);
    assert_get(t->cache, "k", UNAVAILABLE);
    assert_command(t->cache, "HVALS h", UNAVAILABLE);
}

CASE_ON(ON_PLAIN, nothing_is_served_past_an_invalidation)
{
    open_with_v1_in_l1(t, HOUR_MS);
    client_run(t->other, "DEL k h");
    assert_ok(l1_sync(t->cache));
    assert_gone_in_an_outage(t);
}

CASE_ON(ON_PLAIN, nothing_is_served_past_a_flush)
{
    open_with_v1_in_l1(t, HOUR_MS);
    client_run(t->other, "FLUSHALL");
    assert_ok(l1_sync(t->cache));
    assert_gone_in_an_outage(t);
}

CASE_ON(ON_PLAIN, a_second_outage_does_not_bring_back_what_the_first_one_served)
{
    open_with_v1_in_l1(t, HOUR_MS);
    begin_outage(t);
    proxy_turn_away(t->proxy, false);
    await_reconnects(t, 1);
    assert_gone_in_an_outage(t);
}

CASE_ON(ON_PLAIN, an_own_write_ends_the_stale_copy)
{
    t->options.max_staleness_ms = BRIEF_MS;
    open_with_v1_in_l1(t, HOUR_MS);
    proxy_hold(t->proxy, TRACKING_LINK);
    wait_out(now_ms(), BRIEF_MS);
    assert_peek(t->cache, "k", STALE("v1"));
    assert_ok(set_text(t->cache, "k", "v2"));
    assert_peek(t->cache, "k", NOT_CACHED);
}

CASE_ON(ON_PLAIN, a_source_serves_what_l1_had_and_loads_only_the_rest)
{
    t->options.stale_if_down_ms = HOUR_MS;
    t->options.flags |= L1_FAIL_FAST;
    use_proxy(t);
    open_source(t);
    load_into_l1(t, "k", "v1");
    origin_put(&t->origin, "k", "v2");
    begin_outage(t);
    assert_read(t->source, "k", STALE("v1"));
    assert_read(t->source, "row:1", "row:1");
    assert_int_equal(t->origin.loads, 2);
    assert_int_equal(source_stats(t->source).stale_serves, 1);

    invalidate(t->source, "k");
    assert_read(t->source, "k", "v2");
}

CASE_ON(ON_PLAIN, calls_that_cannot_mark_an_answer_as_stale_give_none)
{
    client_run(t->other, "SADD s m");
    client_run(t->other, "ZADD z 1 m");
    open_with_v1_in_l1(t, HOUR_MS);
    cache_reply(t, "SISMEMBER s m", ":1");
    cache_reply(t, "ZSCORE z m", ",1");
    cache_reply(t, "ZSCORE z no", ABSENT);
    begin_outage(t);
    double score;
    assert_status(l1_sismember(t->cache, l1_str("s"), l1_str("m")), L1_ERR_UNAVAILABLE);
    assert_status(l1_zscore(t->cache, l1_str("z"), l1_str("m"), &score), L1_ERR_UNAVAILABLE);
    assert_status(l1_zscore(t->cache, l1_str("z"), l1_str("no"), &score), L1_ERR_UNAVAILABLE);
}

typedef struct contest {
    l1_cache *cache;
    atomic_size_t faults;
    atomic_bool over;
} contest;

/* A fill that lands between a reader's two looks at L1 is found by the second, which allows stale.
 */
static void write_or_read(void *context, size_t index)
{
    contest *shared = context;
    for (int round = 0; index == 0 && round < 200; round++) {
        shared->faults += set_text(shared->cache, "k", "v1") != L1_OK;
        shared->faults += strcmp(get_text(shared->cache, "k"), "v1") != 0;
    }
    if (index == 0)
        shared->over = true;
    for (unsigned turn = 1; !shared->over; turn++) {
        l1_value value;
        l1_peek(shared->cache, l1_str("k"), &value);
        shared->faults += value.stale;
        l1_release(&value);
        if (turn % 4096 == 0)
            keep_waiting(0);
    }
}

CASE_ONCE(nothing_is_marked_stale_while_redis_is_well)
{
    t->options.stale_if_down_ms = HOUR_MS;
    contest shared = {.cache = open_cache(t)};
    run_threads(3, write_or_read, &shared);
    assert_int_equal(shared.faults, 0);
    assert_int_equal(stats_of(t->cache).stale_serves, 0);
}
