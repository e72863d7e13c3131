/* double_delete_ms: what a reader took from a lagging replica of the origin does not stay. */
#include "writing.h"

static void open_with_delay(fixture *t, uint64_t delay_ms)
{
    t->source_options.double_delete_ms = delay_ms;
    open_source(t);
}

/* As a reader in another process would, having asked a replica. */
static void cache_the_old_row(fixture *t, const char *key)
{
    client_run(t->other, "SET %s old", key);
}

/* A stalled machine can let the second delete come before the old row, hence the attempts. */
static void assert_deleted_again(fixture *t, l1_status (*change)(l1_source *, const char *key))
{
    uint64_t delay_ms = t->source_options.double_delete_ms;
    uint64_t start_ms = 0;
    do {
        WAIT_UNTIL(source_stats(t->source).pending_second_deletes == 0);
        start_ms = now_ms();
        assert_ok(change(t->source, "k"));
        assert_ok(l1_del(t->cache, l1_str("k")));
        assert_read(t->source, "k", origin_text(&t->origin, "k"));
        cache_the_old_row(t, "k");
    } while (now_ms() - start_ms >= delay_ms - 1);
    await_stored(t, "k", NOTHING);
    assert_true(now_ms() - start_ms >= delay_ms - 1);
}

static l1_status put_new(l1_source *source, const char *key)
{
    return put(source, key, "new");
}

static l1_status delete_row(l1_source *source, const char *key)
{
    return put(source, key, ABSENT);
}

static l1_status fail_to_put(l1_source *source, const char *key)
{
    return put(source, key, POISON) == L1_ERR_ORIGIN ? L1_OK : L1_ERR_INVALID;
}

CASE(invalidations_and_writes_delete_again_after_the_delay)
{
    use_write_through(t);
    open_with_delay(t, BRIEF_MS / 3);
    assert_deleted_again(t, invalidate);
    assert_deleted_again(t, put_new);
    assert_deleted_again(t, delete_row);
    assert_deleted_again(t, fail_to_put);
}

static l1_status invalidate_as_tag(l1_source *source, const char *key)
{
    return l1_source_invalidate_tag(source, l1_str(key), 0);
}

static l1_status invalidate_as_prefix(l1_source *source, const char *key)
{
    return l1_source_invalidate_prefix(source, l1_str(key), 0);
}

CASE(so_do_invalidations_by_tag_and_by_prefix)
{
    use_tags(t);
    origin_put(&t->origin, "k", "v1#k");
    open_with_delay(t, BRIEF_MS / 2);
    assert_deleted_again(t, invalidate_as_tag);
    assert_deleted_again(t, invalidate_as_prefix);
}

CASE(the_caller_does_not_wait_and_close_carries_out_what_is_still_due)
{
    key_set keys = keys_create(t->other, "k", 1500, 8);
    t->source_options.close_timeout_ms = BRIEF_MS / 5;
    open_with_delay(t, HOUR_MS);
    assert_ok(l1_source_invalidate(t->source, keys.keys, keys.count));
    assert_int_equal(client_integer(t->other, "DBSIZE"), 0);
    assert_int_equal(source_stats(t->source).pending_second_deletes, keys.count);

    /* Meanwhile the keys are cached as usual. */
    load_into_l1(t, "k:0", "old");
    keys_create(t->other, "k", keys.count, 8);
    close_caches(t);
    assert_int_equal(client_integer(t->other, "DBSIZE"), 0);
}

CASE(close_waits_for_one_that_falls_due_in_time)
{
    open_with_delay(t, BRIEF_MS / 2);
    uint64_t start_ms = now_ms();
    assert_ok(invalidate(t->source, "k"));
    close_caches(t);
    assert_true(now_ms() - start_ms >= BRIEF_MS / 2 - 1);
}

CASE(a_second_change_gets_a_full_delay_of_its_own)
{
    open_with_delay(t, BRIEF_MS / 2);
    assert_ok(invalidate(t->source, "k"));
    wait_out(now_ms(), BRIEF_MS / 4);
    uint64_t start_ms = now_ms();
    assert_ok(invalidate(t->source, "k"));
    WAIT_UNTIL(source_stats(t->source).pending_second_deletes == 0);
    assert_true(now_ms() - start_ms >= BRIEF_MS / 2 - 1);
}

CASE(the_second_delete_fences_a_load_from_the_replica)
{
    l1_source *reader = open_source(t);
    t->source_options.close_timeout_ms = L1_OFF;
    open_with_delay(t, HOUR_MS);
    assert_ok(invalidate(t->sources[1], "k"));
    l1_load *ticket = take_ticket(reader, "k");
    close_source(t, t->sources[1]);
    assert_status(fill_ticket(ticket, "old"), L1_NOT_STORED);
}

static void assert_retried_when_redis_is_back(fixture *t,
                                              l1_status (*change)(l1_source *, const char *key))
{
    t->options.flags |= L1_FAIL_FAST;
    use_proxy(t);
    open_with_delay(t, BRIEF_MS / 2);
    uint64_t start_ms = 0;
    do {
        reconnect_fleet(t);
        start_ms = now_ms();
        assert_ok(change(t->source, "k"));
        cut_off(t);
    } while (now_ms() - start_ms >= BRIEF_MS / 2 - 1);
    cache_the_old_row(t, "k");
    wait_out(start_ms, BRIEF_MS / 2 + 10);
    reconnect_fleet(t);
    await_stored(t, "k", NOTHING);
}

CASE(a_second_delete_that_finds_redis_away_is_retried)
{
    assert_retried_when_redis_is_back(t, invalidate);
}

CASE_ON(ON_PLAIN, so_is_that_of_a_prefix)
{
    assert_retried_when_redis_is_back(t, invalidate_as_prefix);
}

CASE(a_flushed_write_answers_reads_while_replicas_may_lag)
{
    use_write_behind(t);
    open_with_delay(t, HOUR_MS);
    assert_ok(put(t->source, "n", "10"));
    assert_ok(put(t->source, "deleted", ABSENT));
    assert_flushes(t->source);
    assert_int_equal(backlog_of(t->source).pending, 0);

    origin_put(&t->origin, "n", "1");
    origin_put(&t->origin, "deleted", "old");
    client_run(t->other, "DEL n deleted");
    assert_read(open_source(t), "n", "10");
    assert_read(t->sources[1], "deleted", ABSENT);
    assert_increment(t->source, "n", 1, "11");
}

CASE_ON(ON_PLAIN, even_if_redis_evicts_every_key_that_has_a_ttl)
{
    static const char evict[] =
        "for _, name in ipairs(redis.call('KEYS', '*')) do "
        "  if redis.call('PTTL', name) > 0 then redis.call('DEL', name) end "
        "end";
    use_write_behind(t);
    origin_put(&t->origin, "n", "1");
    open_with_delay(t, HOUR_MS);
    assert_increment(t->source, "n", 9, "10");
    assert_flushes(t->source);
    origin_put(&t->origin, "n", "1");
    client_run(t->other, "EVAL %s 0", evict);
    assert_read(open_source(t), "n", "10");
    client_run(t->other, "EVAL %s 0", evict);
    assert_increment(t->source, "n", 1, "11");
}

CASE_ON(ON_PLAIN, it_leaves_redis_once_the_replicas_have_it)
{
    use_write_behind(t);
    t->source_options.flush_interval_ms = 10;
    open_with_delay(t, 20);
    assert_ok(put(t->source, "k", ABSENT));
    assert_flushes(t->source);
    WAIT_UNTIL(client_integer(t->other, "DBSIZE") == 1);
}

CASE(and_then_gives_way_to_the_origin)
{
    use_write_behind(t);
    open_with_delay(t, 20);
    assert_ok(put(t->source, "k", "v1"));
    assert_ok(put(t->source, "rewritten", "v1"));
    assert_flushes(t->source);
    assert_ok(put(t->source, "rewritten", "v2"));
    origin_put(&t->origin, "k", "v2");
    WAIT_UNTIL(invalidate(t->source, "k") == L1_OK &&
               strcmp(source_text(t->source, "k"), "v2") == 0);

    /* The end of the first write's stay is not the end of the second's. */
    wait_out(now_ms(), 20);
    assert_flushes(t->source);
    assert_row(t, "rewritten", "v2");
}
