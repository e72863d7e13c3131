/* Read-through: L1, then Redis, then the origin, and what a loader can say about its result. */
#include "sources.h"

CASE(a_miss_is_loaded_once_and_stored_as_the_origin_gave_it)
{
    open_source(t);
    load_into_l1(t, "k", "v1");
    assert_stored(t, "k", "v1");
    assert_ttl(t, l1_str("k"), HOUR_MS);
    assert_int_equal(client_integer(t->other, "DBSIZE"), 1);
    assert_get(t->cache, "k", "v1");
    assert_read(open_source(t), "k", "v1");
    assert_int_equal(t->origin.loads, 1);
}

CASE(a_hit_asks_nothing_of_redis)
{
    open_source(t);
    load_into_l1(t, "k", "v1");
    long long reads = client_count_calls(t->other, "get");
    for (int i = 0; i < 100; i++)
        assert_read(t->source, "k", "v1");
    assert_int_equal(client_count_calls(t->other, "get"), reads);
}

CASE(a_value_in_redis_is_used_and_followed)
{
    client_run(t->other, "SET k v1");
    open_source(t);
    await_hit(t, "k", "v1");
    client_run(t->other, "SET k v2");
    await_read(t->source, "k", "v2");
    assert_int_equal(t->origin.loads, 0);
}

CASE(a_value_is_loaded_again_after_its_ttl)
{
    client_run(t->other, "DEBUG SET-ACTIVE-EXPIRE 0");
    t->source_options.ttl_ms = BRIEF_MS;
    origin_put(&t->origin, "k", CALL_NUMBER);
    assert_read(open_source(t), "k", "1");
    wait_out(now_ms(), BRIEF_MS);
    assert_read(t->source, "k", "2");
}

CASE(a_value_can_last_for_ever)
{
    t->source_options.ttl_ms = L1_FOREVER;
    t->source_options.flags = 0;
    open_source(t);
    load_into_l1(t, "k", "v1");
    assert_int_equal(client_integer(t->other, "PTTL k"), -1);
}

CASE(a_key_outside_the_prefixes_is_loaded_once_and_then_read_from_redis)
{
    use_prefix(t, "other:");
    assert_read(open_source(t), "row:1", "row:1");
    assert_read(t->source, "row:1", "row:1");
    client_run(t->other, "SET row:1 v2");
    assert_read(t->source, "row:1", "v2");
    assert_int_equal(t->origin.loads, 1);
}

CASE(a_key_of_another_type_is_an_error_and_is_left_alone)
{
    client_run(t->other, "RPUSH row:1 item");
    assert_read(open_source(t), "row:1", "L1_ERR_SERVER");
    assert_true(mentions(l1_last_error(), "WRONGTYPE"));
    assert_int_equal(client_integer(t->other, "LLEN row:1"), 1);
    assert_int_equal(t->origin.loads, 0);
}

CASE(a_failure_has_its_reason_and_is_not_remembered)
{
    origin_put(&t->origin, "k", FAILED);
    assert_read(open_source(t), "k", FAILED);
    assert_true(mentions(l1_last_error(), FAILURE_REASON));
    origin_put(&t->origin, "k", "v1");
    assert_read(open_source(t), "k", "v1");
    assert_read(t->source, "k", "v1");
    assert_int_equal(source_stats(t->source).loads, 1);
    assert_int_equal(source_stats(t->source).load_failures, 1);
}

static l1_status fail_without_a_reason(void *context, l1_bytes key, l1_load *load)
{
    (void)context;
    l1_load_set_value(load, key);
    return L1_ERR_TIMEOUT;
}

CASE(any_failure_of_the_loader_is_the_origins_and_discards_its_value)
{
    use_loader(t, fail_without_a_reason);
    assert_read(open_source(t), "k", FAILED);
    assert_stored(t, "k", NOTHING);
}

static l1_status ignore_a_refused_value(void *context, l1_bytes key, l1_load *load)
{
    (void)context;
    l1_load_set_value(load, (l1_bytes){key.data, L1_MAX_LEN + 1});
    return L1_OK;
}

CASE(a_refused_value_fails_the_load_even_if_the_loader_takes_no_notice)
{
    use_loader(t, ignore_a_refused_value);
    l1_value value;
    assert_true(l1_source_get(open_source(t), l1_str("k"), &value) < 0);
    assert_stored(t, "k", NOTHING);
}

static l1_status echo_from_a_scratch_buffer(void *context, l1_bytes key, l1_load *load)
{
    (void)context;
    buffer scratch = {0};
    buffer_append(&scratch, key.data, key.len);
    l1_load_set_value(load, l1_str("replaced by the next call"));
    l1_status status = l1_load_set_value(load, (l1_bytes){scratch.data, scratch.len});
    memset(scratch.data, 'x', scratch.len);
    buffer_free(&scratch);
    return status;
}

CASE(any_bytes_are_copied_from_the_loader_and_outlast_the_source)
{
    static const char bytes[100 * KIB] = "a\0b\r\n\xff";
    static const size_t sizes[] = {1, 2, 6, sizeof bytes};
    use_loader(t, echo_from_a_scratch_buffer);
    l1_cache *cache = open_cache(t);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        l1_source *source = NULL;
        l1_value value;
        assert_ok(l1_source_open(cache, &t->source_options, &source));
        assert_ok(l1_source_get(source, (l1_bytes){bytes, sizes[i]}, &value));
        l1_source_close(source);
        assert_int_equal(value.len, sizes[i]);
        assert_memory_equal(value.data, bytes, sizes[i]);
        assert_int_equal(((const char *)value.data)[value.len], '\0');
        assert_int_equal(client_integer(t->other, "STRLEN %b", bytes, sizes[i]), sizes[i]);
        l1_release(&value);
    }
}

static l1_status load_for_two_hours(void *context, l1_bytes key, l1_load *load)
{
    fixture *t = context;
    l1_load_set_ttl(load, 2 * HOUR_MS);
    return origin_load(&t->origin, key, load);
}

CASE(a_loader_sets_the_ttl_of_a_value_or_an_absence)
{
    use_loader(t, load_for_two_hours);
    assert_read(open_source(t), "row:1", "row:1");
    assert_ttl(t, l1_str("row:1"), 2 * HOUR_MS);
    assert_read(t->source, "k", ABSENT);
    assert_ttl(t, find_companion(t, "k"), 2 * HOUR_MS);
}

static l1_status load_privately(void *context, l1_bytes key, l1_load *load)
{
    fixture *t = context;
    l1_load_do_not_store(load);
    return origin_load(&t->origin, key, load);
}

CASE(a_result_that_is_not_to_be_stored_reaches_its_own_reader_alone)
{
    use_loader(t, load_privately);
    origin_put(&t->origin, "k", CALL_NUMBER);
    call *first = start_held_load(t, open_source(t), "k");
    call *second = start_waiter(t->source, "k");
    origin_release(&t->origin);
    assert_outcome(first, "1");
    assert_outcome(second, "2");
    assert_read(t->source, "k", "3");
    assert_read(t->source, "missing", ABSENT);
    WAIT_UNTIL(client_integer(t->other, "DBSIZE") == 0);
}

static l1_status report_time_left(void *context, l1_bytes key, l1_load *load)
{
    (void)context;
    if (key.len == strlen("late"))
        wait_out(now_ms(), BRIEF_MS);
    uint64_t left_ms = l1_load_time_left_ms(load);
    if (left_ms == L1_FOREVER)
        return l1_load_set_value(load, l1_str("for ever"));
    /* Rounds up, so that only a deadline that has passed gives 0. */
    int minutes = (int)((left_ms + MINUTE_MS - 1) / MINUTE_MS);
    return l1_load_set_value(load, l1_str(formatted("%d minutes", minutes)));
}

CASE(a_loader_is_told_the_time_left_and_may_overrun_it)
{
    use_loader(t, report_time_left);
    t->source_options.timeout_ms = HOUR_MS;
    assert_read(open_source(t), "a", "60 minutes");
    assert_string_equal(source_text_with(t->source, "b", 0, 5 * MINUTE_MS), "5 minutes");
    WAIT_UNTIL(strcmp(source_text_with(t->source, "late", 0, BRIEF_MS), "0 minutes") == 0);
    t->source_options.timeout_ms = L1_FOREVER;
    assert_read(open_source(t), "c", "for ever");
}

static l1_status forget_the_value(void *context, l1_bytes key, l1_load *load)
{
    (void)context;
    (void)key;
    (void)load;
    return L1_OK;
}

CASE_ON(ON_PLAIN, a_loader_that_succeeds_without_a_value_has_failed)
{
    use_loader(t, forget_the_value);
    assert_read(open_source(t), "k", FAILED);
    assert_true(mentions(l1_last_error(), "l1_load_set_value"));
    assert_stored(t, "k", NOTHING);
}
