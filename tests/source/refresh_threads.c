/* Refresh threads: what runs on them, their hooks, and the bound on their queue. */
#include "sources.h"

#include <stdlib.h>

static _Thread_local bool is_hooked;
static atomic_int starts, stops;

static void start_hook(void *context)
{
    const fixture *t = context;
    is_hooked = t->source_options.context == t;
    starts++;
}

static void stop_hook(void *context)
{
    (void)context;
    stops += is_hooked;
    is_hooked = false;
}

static l1_status name_the_thread(void *context, l1_bytes key, l1_load *load)
{
    (void)context;
    (void)key;
    return l1_load_set_value(load, l1_str(is_hooked ? "refresher" : "reader"));
}

static void use_threads(fixture *t, uint32_t count)
{
    t->source_options.refresh_threads = count;
    t->source_options.stale_ms = HOUR_MS;
}

CASE(misses_load_on_the_reader_and_refreshes_between_the_hooks)
{
    starts = stops = 0;
    use_threads(t, 3);
    use_loader(t, name_the_thread);
    t->source_options.thread_start = start_hook;
    t->source_options.thread_stop = stop_hook;
    assert_read(open_source(t), "k", "reader");
    leave_ttl(t, "k", MINUTE_MS);
    assert_read(t->source, "k", STALE("reader"));
    await_read(t->source, "k", "refresher");
    assert_int_equal(stops, 0);
    close_caches(t);
    assert_int_equal(starts, 3);
    assert_int_equal(stops, 3);
}

CASE(a_reader_waits_for_a_reload_in_the_error_window_only_until_it_is_slow)
{
    t->source_options.refresh_threads = 1;
    t->source_options.stale_if_error_ms = HOUR_MS;
    open_source(t);
    load_into_l1(t, "k", "v1");
    origin_put(&t->origin, "k", "v2");
    leave_ttl(t, "k", MINUTE_MS);
    assert_read(t->source, "k", "v2");

    t->source_options.slow_ms = BRIEF_MS / 2;
    origin_put(&t->origin, "k", "v3");
    leave_ttl(t, "k", MINUTE_MS);
    assert_outcome(start_held_load(t, open_source(t), "k"), STALE("v2"));
    origin_release(&t->origin);
    await_get(t->cache, "k", "v3");
}

CASE(refreshes_slower_than_the_ttl_take_turns_and_each_one_counts)
{
    use_threads(t, 2);
    t->source_options.ttl_ms = 10;
    t->origin.delay_ms = 50;
    origin_put(&t->origin, "k", CALL_NUMBER);
    open_source(t);
    open_source(t);
    long seen[2] = {0};
    for (uint64_t start_ms = now_ms(); seen[0] < 5 || seen[1] < 5;) {
        for (size_t member = 0; member < 2; member++) {
            long number = strtol(source_text(t->sources[member], "k"), NULL, 10);
            assert_true(number >= seen[member] && number > 0);
            seen[member] = number;
        }
        assert_true(keep_waiting(start_ms));
    }
    assert_int_equal(t->origin.most_at_once, 1);
    assert_int_equal(source_stats(t->sources[0]).fenced + source_stats(t->sources[1]).fenced, 0);
}

enum {
    QUEUE_SIZE = 8,
    ROW_COUNT = 2000
};

/* Reads more stale keys than L1 or the queue has room for, while the one thread is held. */
static void flood_the_queue(fixture *t)
{
    static const char age_all[] =
        "for _, key in ipairs(redis.call('KEYS', 'row:*')) do "
        "  if not key:find('~l1~') then redis.call('PEXPIRE', key, 600000) end "
        "end";
    use_threads(t, 1);
    t->source_options.max_queued_refreshes = QUEUE_SIZE;
    t->options.max_entries = 100;
    key_set rows = keys_name("row", ROW_COUNT);
    assert_int_equal(count_rows_read(open_source(t), &rows), ROW_COUNT);
    client_run(t->other, "EVAL %s 0", age_all);
    sync_fleet(t);
    assert_outcome(start_held_load(t, t->source, "row:0"), STALE("row:0"));
    assert_int_equal(count_rows_read(t->source, &rows), ROW_COUNT);
    assert_int_equal(source_stats(t->source).queued_refreshes, QUEUE_SIZE);
}

CASE(the_queue_is_bounded_and_drains_and_then_loads_stop)
{
    flood_the_queue(t);
    origin_release(&t->origin);
    WAIT_UNTIL(t->origin.loads >= ROW_COUNT + 1 + QUEUE_SIZE);
    wait_out(now_ms(), BRIEF_MS / 2);
    assert_int_equal(t->origin.loads, ROW_COUNT + 1 + QUEUE_SIZE);
    assert_int_equal(source_stats(t->source).queued_refreshes, 0);

    /* One that found the queue full was only put off. */
    await_read(t->source, "row:1999", "row:1999");
}

CASE(closing_waits_for_the_running_refresh_and_drops_the_queued)
{
    flood_the_queue(t);
    call *closing = start_close(t, t->source);
    assert_false(call_has_ended(closing));
    origin_release(&t->origin);
    assert_outcome(closing, SUCCEEDED);
    assert_int_equal(t->origin.loads, ROW_COUNT + 1);

    /* The dropped ones left no lease behind. */
    t->source_options.refresh_threads = 0;
    assert_read(open_source(t), "row:1", "row:1");
}

CASE_ON(ON_PLAIN, a_reader_that_takes_tickets_gets_the_refresh_and_no_thread_does)
{
    t->source_options.stale_ms = HOUR_MS;
    t->source_options.refresh_threads = 1;
    open_source(t);
    load_into_l1(t, "k", "v1");
    leave_ttl(t, "k", MINUTE_MS);
    l1_value value;
    l1_load *ticket = NULL;
    l1_status status = l1_source_get_or_ticket(t->source, l1_str("k"), NULL, &value, &ticket);
    assert_string_equal(consume_value(status, &value), STALE("v1"));
    assert_ok(fill_ticket(ticket, "v2"));
    assert_read(t->source, "k", "v2");
    assert_int_equal(t->origin.loads, 1);
}
