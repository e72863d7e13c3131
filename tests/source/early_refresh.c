/* A key in use is reloaded shortly before it expires, while its value is still fresh. */
#include "sources.h"

/* With this beta, a refresh is all but certain as soon as half of the TTL has gone. */
static void load_v1_eagerly(fixture *t, uint32_t flags, int left_ms, const char *next)
{
    t->source_options.flags = flags;
    t->source_options.early_refresh_beta = 1e9;
    t->origin.delay_ms = 2;
    open_source(t);
    load_into_l1(t, "k", "v1");
    origin_put(&t->origin, "k", next);
    leave_ttl(t, "k", left_ms);
}

static void assert_v1_stays(fixture *t, size_t loads)
{
    for (int i = 0; i < 1000; i++)
        assert_read(t->source, "k", "v1");
    assert_int_equal(t->origin.loads, loads);
}

static const char *read_until_changed(void *source, const char *key)
{
    uint64_t start_ms = now_ms();
    const char *text = source_text(source, key);
    while (strcmp(text, "v1") == 0 && keep_waiting(start_ms))
        text = source_text(source, key);
    return text;
}

CASE(one_reader_refreshes_while_the_rest_take_the_fresh_value)
{
    load_v1_eagerly(t, 0, MINUTE_MS, "v2");
    origin_hold(&t->origin);
    call *refresher = start_keyed_call(read_until_changed, t->source, "k");
    WAIT_UNTIL(t->origin.loads == 2);
    assert_v1_stays(t, 2);
    assert_read(open_source(t), "k", "v1");
    origin_release(&t->origin);
    assert_outcome(refresher, "v2");
    assert_true(client_integer(t->other, "PTTL k") > HOUR_MS / 2);
    assert_int_equal(source_stats(t->source).refreshes, 1);
    assert_int_equal(source_stats(t->source).stale_serves, 0);
}

static size_t count_loads_after_reading_v1(fixture *t)
{
    assert_read(t->source, "k", "v1");
    return t->origin.loads;
}

CASE(a_failed_refresh_goes_unnoticed)
{
    load_v1_eagerly(t, 0, MINUTE_MS, FAILED);
    WAIT_UNTIL(count_loads_after_reading_v1(t) > 1);
    assert_read(t->source, "k", "v1");
    assert_stored(t, "k", "v1");
}

CASE(it_can_be_turned_off)
{
    load_v1_eagerly(t, L1_NO_EARLY_REFRESH, MINUTE_MS, "v2");
    assert_v1_stays(t, 1);
}

CASE(it_never_starts_in_the_first_half_of_the_ttl)
{
    load_v1_eagerly(t, 0, HOUR_MS / 2 + MINUTE_MS, "v2");
    assert_v1_stays(t, 1);
}

CASE(by_default_a_quick_load_is_not_repeated_long_before_expiry)
{
    t->source_options.flags = 0;
    open_source(t);
    load_into_l1(t, "k", "v1");
    leave_ttl(t, "k", 10 * MINUTE_MS);
    assert_v1_stays(t, 1);
}

CASE(by_default_a_hot_key_is_refreshed_before_it_expires)
{
    t->source_options.flags = 0;
    t->source_options.ttl_ms = BRIEF_MS;
    t->origin.delay_ms = 20;
    open_source(t);
    WAIT_UNTIL(strcmp(source_text(t->source, "row:1"), "row:1") == 0 &&
               source_stats(t->source).refreshes > 0);
}

CASE(a_refresh_thread_spares_every_reader)
{
    t->source_options.refresh_threads = 1;
    load_v1_eagerly(t, 0, MINUTE_MS, "v2");
    origin_hold(&t->origin);
    call *reader = start_keyed_call(read_until_changed, t->source, "k");
    WAIT_UNTIL(t->origin.loads == 2);
    uint64_t hits = stats_of(t->cache).hits;
    WAIT_UNTIL(stats_of(t->cache).hits > hits + 10);
    origin_release(&t->origin);
    assert_outcome(reader, "v2");
    assert_int_equal(source_stats(t->source).waits, 0);
}
