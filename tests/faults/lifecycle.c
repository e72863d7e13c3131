/* Opening and closing leave nothing behind. */
#include "sweep.h"

static void repeat(fixture *t, size_t times, case_fn open_and_use)
{
    open_and_use(t);
    close_caches(t);
    holdings before = count_holdings();
    for (size_t i = 0; i < times; i++) {
        open_and_use(t);
        close_caches(t);
    }
    assert_holds_no_more_than(before);
}

static void read_once(fixture *t)
{
    assert_get(open_cache(t), "key", ABSENT);
}

CASE_ON(ON_PLAIN, opening_and_closing_many_times)
{
    t->options.log = NULL;
    repeat(t, runs_in_full() ? 10000 : 30, read_once);
}

/* Prefetches, a refresh, a sum, a flush and second deletes are all under way when it returns. */
static void start_background_work(fixture *t)
{
    static const char *const keys[] = {"row:1", "row:2", "row:3"};
    open_source(t);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        l1_value value;
        assert_ok(l1_source_get(t->source, l1_str(keys[i]), &value));
        l1_release(&value);
    }
    assert_ok(put(t->source, "written", "value"));
    assert_ok(invalidate(t->source, "invalidated"));
    assert_ok(l1_source_increment_later(t->source, l1_str("counter"), 1));
    key_set wanted = keys_name("wanted", 200);
    assert_ok(l1_prefetch(t->cache, wanted.keys, wanted.count));
    keys_free_all();
}

FAULT_CASE(closing_with_work_in_flight)
{
    use_write_behind(t);
    t->origin.delay_ms = 1;
    t->source_options.ttl_ms = 1;
    t->source_options.stale_ms = HOUR_MS;
    t->source_options.refresh_threads = 2;
    t->source_options.flush_batch_size = 1;
    t->source_options.gather_ms = 1;
    t->source_options.double_delete_ms = 2;
    repeat(t, runs_in_full() ? 300 : 3, start_background_work);
}

static void leave_requests_unanswered(fixture *t)
{
    resume_server(t);
    open_cache(t);
    pause_server(t);
    assert_ok(l1_prefetch(t->cache, &(l1_bytes)BYTES("key"), 1));
    l1_write_options hasty = {.size = sizeof hasty, .timeout_us = 100};
    assert_status(l1_set_with(t->cache, l1_str("key"), l1_str("value"), &hasty), L1_ERR_TIMEOUT);
}

FAULT_CASE(closing_while_redis_is_silent)
{
    repeat(t, runs_in_full() ? 300 : 2, leave_requests_unanswered);
    resume_server(t);
}
