/* Write-through: the origin first and then Redis, and what is left when either one fails. */
#include "writing.h"

static l1_source *open_writer(fixture *t)
{
    use_write_through(t);
    return open_source(t);
}

CASE(the_origin_is_written_first_and_then_the_value_is_cached)
{
    open_writer(t);
    l1_source *writer = open_writer(t);
    load_into_l1(t, "k", "v1");
    call *writing = start_held_put(t, writer, BEFORE_COMMIT, "k", "v2");
    assert_string_not_equal(client_text(t->other, "GET k"), "v2");
    origin_release(&t->origin);
    assert_outcome(writing, SUCCEEDED);

    assert_row(t, "k", "v2");
    assert_int_equal(origin_version(&t->origin, "k"), 0);
    assert_stored(t, "k", "v2");
    assert_ttl(t, l1_str("k"), HOUR_MS);
    assert_tiers_agree(t, "k");
    assert_int_equal(t->origin.loads, 1);
    assert_flushes(writer);

    l1_source_stats stats = source_stats(writer);
    assert_int_equal(stats.writes, 1);
    assert_int_equal(stats.stores, 1);
    assert_int_equal(stats.store_batches, 1);
    assert_int_equal(stats.store_failures + stats.cache_write_failures, 0);
}

CASE(a_put_ends_an_absence_and_a_delete_ends_a_value)
{
    open_writer(t);
    l1_source *writer = open_writer(t);
    load_into_l1(t, "k", ABSENT);
    static const char *const values[] = {"v1", "", ABSENT, ABSENT, "v2"};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        assert_ok(put(writer, "k", values[i]));
        assert_row(t, "k", values[i]);
        assert_tiers_agree(t, "k");
    }
    assert_stored(t, "k", "v2");
}

CASE(the_writer_reads_its_write_without_waiting_for_the_push)
{
    use_proxy(t);
    open_writer(t);
    static const char *const values[] = {"v1", "v2", ABSENT};
    load_into_l1(t, "k", ABSENT);
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        proxy_hold(t->proxy, TRACKING_REPLIES);
        assert_ok(put(t->source, "k", values[i]));
        call *reader = start_read(t->source, "k");
        proxy_release(t->proxy, TRACKING_REPLIES);
        assert_outcome(reader, values[i]);
        await_hit(t, "k", values[i]);
    }
}

CASE(a_put_takes_its_own_ttl_and_the_sources_stale_window)
{
    t->source_options.stale_ms = HOUR_MS;
    l1_put_options how = {.size = sizeof how, .ttl_ms = MINUTE_MS};
    assert_ok(l1_source_put_with(open_writer(t), l1_str("k"), l1_str("v1"), &how));
    assert_ttl(t, l1_str("k"), MINUTE_MS + HOUR_MS);
    assert_read(t->source, "k", "v1");
    assert_int_equal(t->origin.loads, 0);

    leave_ttl(t, "k", MINUTE_MS);
    origin_put(&t->origin, "k", "v2");
    await_read(t->source, "k", "v2");

    how.ttl_ms = L1_FOREVER;
    assert_ok(l1_source_put_with(t->source, l1_str("k"), l1_str("v3"), &how));
    assert_int_equal(client_integer(t->other, "PTTL k"), -1);
}

CASE(an_option_deletes_instead_of_updating)
{
    t->source_options.flags |= L1_DELETE_ON_PUT;
    open_writer(t);
    load_into_l1(t, "k", "v1");
    assert_ok(put(t->source, "k", "v2"));
    assert_row(t, "k", "v2");
    assert_stored(t, "k", NOTHING);
    origin_put(&t->origin, "k", "V2");
    assert_read(t->source, "k", "V2");
}

CASE(a_failed_callback_invalidates_since_the_origin_may_have_committed)
{
    open_writer(t);
    l1_source *writer = open_writer(t);
    load_into_l1(t, "k", "v1");
    t->origin.fails_after_commit = true;
    static const char *const values[] = {"v2", ABSENT, "v3"};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        assert_fails(put(writer, "k", values[i]), L1_ERR_ORIGIN, FAILURE_REASON);
        assert_stored(t, "k", NOTHING);
        assert_row(t, "k", values[i]);
        assert_tiers_agree(t, "k");
    }
    assert_int_equal(t->origin.batches, 3);
    assert_int_equal(source_stats(writer).store_failures, 3);
    assert_int_equal(source_stats(writer).writes, 0);
}

static l1_status answer_not_found(void *context, l1_batch *batch)
{
    (void)context;
    (void)batch;
    return L1_NOT_FOUND;
}

CASE(a_value_that_the_origin_did_not_take_is_never_cached)
{
    open_writer(t);
    load_into_l1(t, "k", "v1");
    assert_fails(put(t->source, "k", ILLEGAL), L1_ERR_ORIGIN, REJECTION_REASON);
    assert_read(t->source, "k", "v1");
    assert_fails(put(t->source, "k", POISON), L1_ERR_ORIGIN, FAILURE_REASON);
    assert_read(t->source, "k", "v1");
    t->source_options.store = answer_not_found;
    assert_status(put(open_source(t), "k", "v2"), L1_ERR_ORIGIN);
    assert_tiers_agree(t, "k");
}

static void open_with_v1_behind_a_proxy(fixture *t)
{
    t->options.flags |= L1_FAIL_FAST;
    use_proxy(t);
    open_writer(t);
    load_into_l1(t, "k", "v1");
}

static void assert_retried_until_it_lands(fixture *t)
{
    assert_row(t, "k", "v2");
    assert_int_equal(source_stats(t->source).pending_invalidations, 1);
    assert_read(t->source, "k", "v2");
    reconnect_fleet(t);
    assert_read(t->source, "k", "v2");
    WAIT_UNTIL(source_stats(t->source).pending_invalidations == 0);
    assert_tiers_agree(t, "k");
}

CASE(redis_failing_after_the_origin_accepted_is_logged_counted_and_retried)
{
    open_with_v1_behind_a_proxy(t);
    call *writing = start_held_put(t, t->source, AFTER_COMMIT, "k", "v2");
    cut_off(t);
    origin_release(&t->origin);
    assert_outcome(writing, SUCCEEDED);
    assert_int_equal(source_stats(t->source).cache_write_failures, 1);
    WAIT_UNTIL(log_count(&t->log, "the cache could not follow") > 0);
    assert_retried_until_it_lands(t);
}

CASE(a_put_succeeds_while_redis_is_down)
{
    open_with_v1_behind_a_proxy(t);
    cut_off(t);
    assert_ok(put(t->source, "k", "v3"));
    assert_read(t->source, "k", "v3");
    assert_ok(put(t->source, "k", "v2"));
    assert_int_equal(source_stats(t->source).cache_write_failures, 2);
    assert_retried_until_it_lands(t);
}

CASE(when_both_fail_the_caller_hears_of_the_origin_and_the_key_is_retried)
{
    open_with_v1_behind_a_proxy(t);
    cut_off(t);
    t->origin.fails_after_commit = true;
    assert_fails(put(t->source, "k", "v2"), L1_ERR_ORIGIN, FAILURE_REASON);
    assert_retried_until_it_lands(t);
}

CASE(a_put_replaces_a_key_of_another_type_and_survives_a_script_flush)
{
    assert_ok(put(open_writer(t), "k", "v1"));
    client_run(t->other, "HSET h field value");
    client_run(t->other, "SCRIPT FLUSH");
    assert_ok(put(t->source, "h", "v2"));
    assert_ok(put(t->source, "k", "v2"));
    assert_stored(t, "k", "v2");
    WAIT_UNTIL(source_stats(t->source).pending_invalidations == 0);
    assert_tiers_agree(t, "h");
}

static _Thread_local bool is_the_writer;

/* As an application that keeps an index would. */
static l1_status store_and_write_the_index(void *context, l1_batch *batch)
{
    fixture *t = context;
    const l1_write *write = l1_batch_get(batch, 0);
    if (!is_the_writer)
        return l1_batch_fail(batch, "on another thread");
    if (write->key.len == 1) {
        l1_status status = put(t->source, "index", source_text(t->source, "k"));
        if (status != L1_OK)
            return status;
    }
    return origin_store(&t->origin, batch);
}

static l1_status load_row(void *context, l1_bytes key, l1_load *load)
{
    fixture *t = context;
    return origin_load(&t->origin, key, load);
}

CASE(the_callback_runs_on_the_writers_thread_and_may_read_its_key_and_put_others)
{
    is_the_writer = true;
    use_loader(t, load_row);
    t->source_options.store = store_and_write_the_index;
    origin_put(&t->origin, "k", "v1");
    assert_ok(put(open_source(t), "k", "v2"));
    assert_read(t->source, "index", "v1");
    assert_read(t->source, "k", "v2");
}

CASE(a_full_redis_does_not_keep_the_old_value)
{
    open_writer(t);
    load_into_l1(t, "k1", "v1");
    load_into_l1(t, "k2", "v1");
    call *writing = start_held_put(t, t->source, AFTER_COMMIT, "k1", "v2");
    client_run(t->other, "CONFIG SET maxmemory 1");
    origin_release(&t->origin);
    assert_outcome(writing, SUCCEEDED);
    assert_ok(put(t->source, "k2", "v2"));
    WAIT_UNTIL(source_stats(t->source).pending_invalidations == 0);
    assert_tiers_agree(t, "k1");
    assert_tiers_agree(t, "k2");
}
