/* Write-behind: a write that the origin refuses blocks no other, and is never dropped. */
#include "writing.h"

#include <stdio.h>

typedef struct listing {
    size_t count, limit;
    char text[256]; /* "KEY=VALUE (REASON) " for each, as far as there is room */
    char last_key[32];
    bool disordered;
} listing;

static bool note(void *context, const l1_write *write, const char *reason)
{
    listing *list = context;
    const char *key = write->key.data;
    size_t used = strlen(list->text);
    snprintf(list->text + used, sizeof list->text - used, "%s=%s (%s) ", key,
             write->deleted ? ABSENT : (const char *)write->value.data, reason);
    list->disordered |= strcmp(list->last_key, key) >= 0 || write->version == 0;
    snprintf(list->last_key, sizeof list->last_key, "%s", key);
    return ++list->count != list->limit;
}

static listing list_up_to(l1_source *source, size_t limit)
{
    listing list = {.limit = limit};
    assert_ok(l1_source_list_set_aside(source, note, &list));
    assert_false(list.disordered);
    return list;
}

static void assert_listed(l1_source *source, const char *expected)
{
    listing list = list_up_to(source, SIZE_MAX);
    assert_string_equal(list.text, expected);
}

#define REJECTED(key) key "=" ILLEGAL " (" REJECTION_REASON ") "

static void set_k_aside(fixture *t)
{
    use_write_behind(t);
    origin_put(&t->origin, "k", "old");
    assert_ok(put(open_source(t), "k", ILLEGAL));
    assert_status(l1_source_flush(t->source, 0), L1_ERR_ORIGIN);
}

CASE(a_rejected_write_is_set_aside_at_once_and_the_rest_of_its_batch_is_done)
{
    use_write_behind(t);
    assert_listed(open_source(t), "");
    assert_ok(put(t->source, "a", "v1"));
    assert_ok(put(t->source, "k", ILLEGAL));
    assert_ok(put(t->source, "z", "v1"));
    assert_fails(l1_source_flush(t->source, 0), L1_ERR_ORIGIN, "set aside");
    assert_int_equal(t->origin.commits, 2);
    assert_listed(open_source(t), REJECTED("k"));
    WAIT_UNTIL(log_count(&t->log, REJECTION_REASON) > 0);

    l1_source_stats stats = source_stats(t->source);
    assert_int_equal(stats.stores, 3);
    assert_int_equal(stats.store_failures, 1);
    assert_int_equal(stats.set_aside, 1);
    l1_backlog backlog = backlog_of(t->source);
    assert_int_equal(backlog.pending, 1);
    assert_int_equal(backlog.set_aside, 1);
    assert_int_equal(backlog.oldest_ms, 0);
}

CASE(a_write_that_fails_every_batch_is_singled_out)
{
    use_write_behind(t);
    t->source_options.max_store_attempts = 2;
    key_set keys = keys_name("k", 4);
    assert_ok(put(open_source(t), "a", POISON));
    put_all(t->source, &keys);
    assert_status(l1_source_flush(t->source, 0), L1_ERR_ORIGIN);
    assert_int_equal(count_rows_written(t, &keys), keys.count);
    assert_listed(t->source, "a=" POISON " (" FAILURE_REASON ") ");
}

CASE(a_write_gets_as_many_attempts_as_were_asked_for)
{
    use_write_behind(t);
    t->source_options.max_store_attempts = 2;
    t->origin.failures_left = 1;
    assert_ok(put(open_source(t), "k", "v1"));
    assert_flushes(t->source);

    t->origin.failures_left = 2;
    assert_ok(put(t->source, "k", ABSENT));
    assert_status(l1_source_flush(t->source, 0), L1_ERR_ORIGIN);
    assert_int_equal(t->origin.batches, 4);
    assert_listed(t->source, "k=" ABSENT " (" FAILURE_REASON ") ");
}

CASE(a_write_that_is_still_being_retried_holds_up_no_other)
{
    use_write_behind(t);
    t->source_options.max_store_attempts = UINT32_MAX;
    t->source_options.flush_interval_ms = 1;
    assert_ok(put(open_source(t), "a", POISON));
    WAIT_UNTIL(t->origin.batches > 0);
    assert_ok(put(t->source, "b", "v1"));
    await_row(t, "b", "v1");
}

CASE(it_is_still_read_takes_room_and_outlives_invalidation_and_its_process)
{
    t->source_options.max_pending_writes = 2;
    set_k_aside(t);
    assert_ok(invalidate(t->source, "k"));
    close_caches(t);
    assert_read(open_source(t), "k", ILLEGAL);
    assert_ok(put(t->source, "a", "v1"));
    assert_status(put(t->source, "b", "v1"), L1_ERR_LIMITED);
    assert_status(l1_source_flush(t->source, 0), L1_ERR_ORIGIN);
    assert_row(t, "a", "v1");
    assert_int_equal(source_stats(t->source).stores, 1);
    assert_listed(t->source, REJECTED("k"));
}

CASE(one_that_only_failed_is_tried_again_later_but_a_rejected_one_is_not)
{
    static const char pass_time[] =
        "for _, name in ipairs(redis.call('KEYS', 'l1cache:*:timers')) do "
        "  for _, key in ipairs(redis.call('ZRANGE', name, 0, -1)) do "
        "    redis.call('ZINCRBY', name, -60000000, key) "
        "  end "
        "end";
    t->source_options.max_store_attempts = 1;
    set_k_aside(t);
    assert_ok(put(t->source, "failed", POISON));
    assert_status(l1_source_flush(t->source, 0), L1_ERR_ORIGIN);
    close_caches(t);
    t->origin.lenient = true;
    client_run(t->other, "EVAL %s 0", pass_time);
    open_source(t);
    WAIT_UNTIL(backlog_of(t->source).pending < 2);
    assert_row(t, "failed", POISON);
    assert_listed(t->source, REJECTED("k"));
}

CASE(a_newer_write_replaces_it)
{
    set_k_aside(t);
    assert_ok(put(t->source, "k", "v2"));
    assert_listed(t->source, "");
    assert_int_equal(backlog_of(t->source).set_aside, 0);
    assert_flushes(t->source);
    assert_ok(l1_source_retry_set_aside(t->source, NULL, 0));
    assert_flushes(t->source);
    assert_row(t, "k", "v2");
    assert_int_equal(t->origin.batches, 2);
}

CASE(a_rejection_does_not_set_aside_the_write_that_came_meanwhile)
{
    use_write_behind(t);
    assert_ok(put(open_source(t), "k", ILLEGAL));
    call *flushing = start_held_flush(t, t->source, AFTER_COMMIT);
    assert_ok(put(t->source, "k", "v2"));
    origin_release(&t->origin);
    assert_outcome(flushing, SUCCEEDED);
    assert_row(t, "k", "v2");
    assert_listed(t->source, "");
}

CASE(chosen_writes_can_be_retried_and_may_be_set_aside_again)
{
    set_k_aside(t);
    assert_ok(put(t->source, "other", ILLEGAL));
    l1_bytes keys[] = {l1_str("unknown"), l1_str("k"), l1_str("k")};
    assert_ok(l1_source_retry_set_aside(t->source, keys, COUNT_OF(keys)));
    assert_status(l1_source_flush(t->source, 0), L1_ERR_ORIGIN);
    assert_int_equal(source_stats(t->source).stores, 3);
    assert_ok(l1_source_retry_set_aside(t->source, keys, 0));
    assert_listed(t->source, REJECTED("k") REJECTED("other"));

    t->origin.lenient = true;
    assert_ok(l1_source_retry_set_aside(t->source, keys, COUNT_OF(keys)));
    assert_status(l1_source_flush(t->source, 0), L1_ERR_ORIGIN);
    assert_row(t, "k", ILLEGAL);
    assert_listed(t->source, REJECTED("other"));
    assert_int_equal(backlog_of(t->source).pending, 1);
}

CASE(many_are_listed_in_order_and_retried_together)
{
    use_write_behind(t);
    key_set keys = keys_name("k", 600);
    open_source(t);
    for (size_t i = 0; i < keys.count; i++)
        assert_ok(put(t->source, keys.keys[i].data, ILLEGAL));
    assert_status(l1_source_flush(t->source, 0), L1_ERR_ORIGIN);
    assert_int_equal(list_up_to(t->source, SIZE_MAX).count, keys.count);
    assert_int_equal(list_up_to(t->source, 3).count, 3);

    t->origin.lenient = true;
    assert_ok(l1_source_retry_set_aside(t->source, NULL, 0));
    assert_flushes(t->source);
    assert_int_equal(t->origin.commits, keys.count);
}

static bool repair(void *source, const l1_write *write, const char *reason)
{
    return put(source, write->key.data, reason) == L1_OK;
}

CASE(the_visitor_may_repair_each_write)
{
    set_k_aside(t);
    assert_ok(put(t->source, "other", ILLEGAL));
    assert_status(l1_source_flush(t->source, 0), L1_ERR_ORIGIN);
    assert_ok(l1_source_list_set_aside(t->source, repair, t->source));
    assert_flushes(t->source);
    assert_row(t, "k", REJECTION_REASON);
    assert_row(t, "other", REJECTION_REASON);
}
