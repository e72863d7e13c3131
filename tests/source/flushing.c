/* Write-behind: when writes go to the origin, in what batches and order, and on close. */
#include "writing.h"

#include <stdlib.h>

static l1_source *open_writer(fixture *t, uint32_t batch_size)
{
    use_write_behind(t);
    t->source_options.flush_batch_size = batch_size;
    return open_source(t);
}

CASE(writes_to_one_key_are_coalesced)
{
    open_writer(t, 2);
    assert_ok(put(t->source, "k", "A"));
    assert_ok(put(t->source, "k", "B"));
    assert_ok(put(t->source, "k", ABSENT));
    origin_put(&t->origin, "k", "old");
    assert_int_equal(backlog_of(t->source).pending, 1);
    assert_flushes(t->source);
    assert_row(t, "k", ABSENT);

    assert_ok(put(t->source, "k", ABSENT));
    assert_ok(put(t->source, "k", "C"));
    assert_flushes(t->source);
    assert_flushes(t->source);
    assert_row(t, "k", "C");
    assert_int_equal(t->origin.commits, 2);

    l1_source_stats stats = source_stats(t->source);
    assert_int_equal(stats.writes, 5);
    assert_int_equal(stats.stores, 2);
    assert_int_equal(stats.store_batches, 2);
}

CASE(a_full_batch_is_flushed_unasked)
{
    key_set keys = keys_name("k", 8);
    put_all(open_writer(t, 8), &keys);
    WAIT_UNTIL(count_rows_written(t, &keys) == keys.count);
    assert_int_equal(t->origin.batches, 1);
}

CASE(a_lone_write_is_flushed_once_the_interval_has_passed)
{
    use_write_behind(t);
    t->source_options.flush_interval_ms = BRIEF_MS / 3;
    open_source(t);
    for (int round = 0; round < 2; round++) {
        uint64_t start_ms = now_ms();
        assert_ok(put(t->source, "k", round ? "v2" : "v1"));
        await_row(t, "k", round ? "v2" : "v1");
        /* Half allows for rounding, and for the server's clock. */
        assert_true(now_ms() - start_ms >= BRIEF_MS / 6);
        WAIT_UNTIL(backlog_of(t->source).pending == 0);
    }
}

CASE(a_key_that_is_written_all_the_time_is_flushed_too)
{
    use_write_behind(t);
    t->source_options.flush_interval_ms = 20;
    open_source(t);
    WAIT_UNTIL(put(t->source, "k", "busy") == L1_OK && t->origin.commits >= 2);
}

CASE(any_process_with_the_source_open_flushes)
{
    l1_source *writer = open_writer(t, 0);
    t->source_options.flush_interval_ms = 20;
    open_source(t);
    assert_ok(put(writer, "k", "v1"));
    await_row(t, "k", "v1");
    assert_int_equal(source_stats(writer).stores, 0);
}

CASE(a_backlog_goes_in_batches_of_the_given_size_and_each_write_once)
{
    key_set keys = keys_name("k", 200);
    put_all(open_writer(t, 1000), &keys);
    close_source(t, t->source);
    call *first = start_flush(open_writer(t, 16));
    call *second = start_flush(open_writer(t, 16));
    assert_outcome(first, SUCCEEDED);
    assert_int_equal(count_rows_written(t, &keys), keys.count);
    assert_outcome(second, SUCCEEDED);
    assert_int_equal(t->origin.commits, keys.count);
    assert_int_equal(t->origin.largest_batch, 16);
}

CASE(a_batch_ends_at_four_mebibytes_but_takes_a_larger_value_alone)
{
    static const size_t sizes[] = {(size_t)5 * MIB, (size_t)4 * MIB};
    key_set keys = keys_name("k", COUNT_OF(sizes));
    char *zeroes = test_calloc(1, sizes[0]);
    open_writer(t, 0);
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        assert_ok(l1_source_put(t->source, keys.keys[i], (l1_bytes){zeroes, sizes[i]}));
    test_free(zeroes);
    assert_flushes(t->source);
    assert_int_equal(t->origin.largest_batch, 1);
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        assert_int_equal(origin_bytes(&t->origin, keys.keys[i]).len, sizes[i]);
}

CASE(a_write_during_its_keys_flush_stays_pending_and_waits_its_turn)
{
    assert_ok(put(open_writer(t, 0), "k", "A"));
    l1_source *rival = open_writer(t, 0);
    call *first = start_held_flush(t, t->source, BEFORE_COMMIT);
    assert_ok(put(rival, "k", "B"));
    call *second = start_flush(rival);
    wait_out(now_ms(), BRIEF_MS / 5);
    origin_release(&t->origin);
    assert_outcome(first, SUCCEEDED);
    assert_outcome(second, SUCCEEDED);
    assert_row(t, "k", "B");
    assert_int_equal(t->origin.outdated, 0);
}

/* The write of A is about to fail, with B queued behind it. */
static call *queue_b_behind_a_failure(fixture *t)
{
    use_write_behind(t);
    t->source_options.flush_batch_size = 2;
    t->source_options.close_timeout_ms = PATIENCE_MS;
    assert_ok(put(open_source(t), "k", "A"));
    t->origin.failures_left = 1;
    call *flushing = start_held_flush(t, t->source, AFTER_COMMIT);
    assert_ok(put(t->source, "k", "B"));
    return flushing;
}

CASE(a_write_queued_before_a_retry_wins)
{
    call *flushing = queue_b_behind_a_failure(t);
    origin_release(&t->origin);
    assert_outcome(flushing, SUCCEEDED);
    assert_flushes(t->source);
    assert_row(t, "k", "B");
    assert_int_equal(source_stats(t->source).store_failures, 1);
}

CASE(it_also_wins_if_close_is_called_straight_away)
{
    use_write_behind(t);
    t->source_options.flush_interval_ms = 1;
    t->source_options.close_timeout_ms = PATIENCE_MS;
    t->origin.failures_left = 1;
    origin_hold_at(&t->origin, AFTER_COMMIT);
    assert_ok(put(open_source(t), "k", "A"));
    WAIT_UNTIL(t->origin.held[AFTER_COMMIT] == 1);
    assert_ok(put(t->source, "k", "B"));
    call *closing = start_close(t, t->source);
    assert_false(call_has_ended(closing));
    origin_release(&t->origin);
    assert_outcome(closing, SUCCEEDED);
    assert_row(t, "k", "B");
}

CASE(retries_back_off_and_a_flush_that_times_out_loses_nothing)
{
    t->source_options.max_store_attempts = UINT32_MAX;
    assert_ok(put(open_writer(t, 0), "k", "v1"));
    t->origin.failures_left = SIZE_MAX;
    uint64_t start_ms = now_ms();
    assert_status(l1_source_flush(t->source, BRIEF_MS), L1_ERR_TIMEOUT);
    WAIT_UNTIL(t->origin.batches >= 2 || l1_source_flush(t->source, 10) == L1_OK);
    assert_in_range(t->origin.batches, 2, 2 + (now_ms() - start_ms) / 15);

    l1_backlog backlog = backlog_of(t->source);
    assert_int_equal(backlog.pending, 1);
    assert_int_equal(backlog.set_aside, 0);
    assert_in_range(backlog.oldest_ms, BRIEF_MS / 2, PATIENCE_MS);
    t->origin.failures_left = 0;
    assert_flushes(t->source);
    assert_row(t, "k", "v1");
    assert_int_equal(backlog_of(t->source).oldest_ms, 0);
}

CASE(a_flush_waits_for_another_process_but_only_until_its_timeout)
{
    assert_ok(put(open_writer(t, 0), "k", "v1"));
    l1_source *rival = open_writer(t, 0);
    call *first = start_held_flush(t, t->source, BEFORE_COMMIT);
    assert_status(l1_source_flush(rival, BRIEF_MS / 5), L1_ERR_TIMEOUT);
    assert_status(l1_source_flush(t->source, BRIEF_MS / 5), L1_ERR_TIMEOUT);
    call *second = start_flush(rival);
    origin_release(&t->origin);
    assert_outcome(first, SUCCEEDED);
    assert_outcome(second, SUCCEEDED);
    assert_int_equal(t->origin.batches, 1);
}

static l1_status flush_from_inside;
static _Thread_local bool is_hooked;
static atomic_int stops;

static void start_hook(void *context)
{
    (void)context;
    is_hooked = true;
}

static void stop_hook(void *context)
{
    (void)context;
    stops += is_hooked;
}

/* So the backlog is never empty. */
static l1_status store_and_put_again(void *context, l1_batch *batch)
{
    fixture *t = context;
    l1_source *source = t->sources[0];
    flush_from_inside = l1_source_flush(source, 0);
    if (!is_hooked || put(source, "k", formatted("%s+", source_text(source, "k"))) != L1_OK)
        return L1_ERR_ORIGIN;
    return origin_store(&t->origin, batch);
}

CASE(the_callback_runs_between_the_hooks_and_its_writes_do_not_prolong_a_flush)
{
    stops = 0;
    use_write_behind(t);
    use_loader(t, NULL);
    t->source_options.store = store_and_put_again;
    t->source_options.thread_start = start_hook;
    t->source_options.thread_stop = stop_hook;
    assert_ok(put(open_source(t), "k", "v"));
    assert_flushes(t->source);
    assert_int_equal(origin_text(&t->origin, "k")[0], 'v');
    assert_int_equal(backlog_of(t->source).pending, 1);
    close_caches(t);
    assert_status(flush_from_inside, L1_ERR_INVALID);
    assert_int_equal(stops, 1);
}

CASE(closing_drains_the_backlog_by_default)
{
    use_write_behind(t);
    t->source_options.close_timeout_ms = 0;
    key_set keys = keys_name("k", 20);
    put_all(open_source(t), &keys);
    close_caches(t);
    assert_int_equal(count_rows_written(t, &keys), keys.count);
    assert_int_equal(backlog_of(open_source(t)).pending, 0);
}

CASE(what_close_cannot_drain_in_time_stays_for_the_next_process)
{
    use_write_behind(t);
    t->source_options.close_timeout_ms = BRIEF_MS / 3;
    t->origin.failures_left = SIZE_MAX;
    assert_ok(put(open_source(t), "k", "v1"));
    close_caches(t);
    t->origin.failures_left = 0;
    assert_read(open_source(t), "k", "v1");
    assert_flushes(t->source);
    assert_row(t, "k", "v1");
}

CASE(flush_and_close_return_while_redis_is_silent)
{
    use_write_behind(t);
    t->source_options.close_timeout_ms = BRIEF_MS / 3;
    assert_ok(put(open_source(t), "k", "v1"));
    pause_server(t);
    uint64_t start_ms = now_ms();
    l1_status flushed = l1_source_flush(t->source, BRIEF_MS / 3);
    close_caches(t);
    resume_server(t);
    assert_status(flushed, L1_ERR_TIMEOUT);
    assert_true(now_ms() - start_ms < PATIENCE_MS / 2);
}

CASE(a_drained_backlog_leaves_no_key_behind_for_each_write)
{
    key_set keys = keys_name("k", 100);
    put_all(open_writer(t, 0), &keys);
    assert_flushes(t->source);
    assert_ok(l1_source_invalidate(t->source, keys.keys, keys.count));
    assert_in_range(client_integer(t->other, "DBSIZE"), 0, keys.count / 5);
}
