/* Redis refuses, or never answers, one step of a source's work, while the others succeed. */
#include "writing.h"

/* The user may touch the rows and their companions, and none of the source's own keys. */
static void open_for_rows_only(fixture *t)
{
    client_run(t->other, "ACL SETUSER app on >secret ~row:* +@all");
    t->options.url = login_url(t, "app:secret");
    open_source(t);
}

static void refuse_writes(fixture *t, bool refuses)
{
    client_run(t->other, "CONFIG SET min-replicas-to-write %d", refuses);
    if (refuses && client_try(t->other, "EVAL %s 0", "return redis.call('DEL', 'nothing')"))
        skip(); /* before Redis 7, the setting does not stop scripts */
    client_run(t->other, "CONFIG RESETSTAT");
}

CASE_ONCE(a_rate_that_cannot_be_booked_for_lack_of_permission_stops_the_load)
{
    t->source_options.max_loads_per_second = 1000;
    open_for_rows_only(t);
    assert_read(t->source, "row:1", "L1_ERR_AUTH");
    assert_int_equal(t->origin.loads, 0);
    WAIT_UNTIL(find_companion(t, "row:1").len == 0);
}

static void assert_tagged_values_stay_uncached(fixture *t, const char *forbidden,
                                               const char *warning)
{
    use_tags(t);
    use_write_through(t);
    origin_put(&t->origin, "row:1", "v1#tag");
    open_source(t);
    client_run(t->other, "ACL SETUSER default -%s", forbidden);
    assert_read(t->source, "row:1", "v1#tag");
    assert_stored(t, "row:1", NOTHING);
    assert_ok(put(t->source, "row:1", "v2#tag"));
    assert_stored(t, "row:1", NOTHING);
    WAIT_UNTIL(log_count(&t->log, warning) > 0);
}

CASE_ONCE(a_value_whose_tags_cannot_be_watched_is_not_cached_and_that_is_logged)
{
    assert_tagged_values_stay_uncached(t, "zrange", "values with tags are not cached");
}

CASE_ONCE(so_it_is_when_they_cannot_be_recorded)
{
    assert_tagged_values_stay_uncached(t, "zcount", "tags could not be recorded");
}

CASE_ONCE(a_backlog_that_may_not_be_read_keeps_the_origin_from_answering)
{
    use_write_behind(t);
    t->source_options.flags |= L1_STALE_WHEN_DOWN;
    open_for_rows_only(t);
    assert_read(t->source, "row:1", "L1_ERR_AUTH");
    assert_true(mentions(l1_last_error(), "may have a pending write"));
    assert_int_equal(t->origin.loads, 0);
}

CASE_ONCE(a_write_whose_replicas_cannot_be_asked_is_not_reported_as_refused)
{
    use_write_behind(t);
    t->source_options.min_replicas = 1;
    client_run(t->other, "ACL SETUSER default -wait");
    assert_fails(put(open_source(t), "k", "v1"), L1_ERR_UNAVAILABLE, "the primary has the write");
    assert_flushes(t->source);
    assert_row(t, "k", "v1");
}

CASE_ONCE(writers_that_share_a_wait_for_replicas_each_time_out_with_the_cause)
{
    use_write_behind(t);
    t->source_options.min_replicas = 1;
    t->options.timeout_ms = 4 * BRIEF_MS;
    WAIT_UNTIL(try_open(t) == L1_OK);
    assert_ok(try_open_source(t, t->cache));
    call *other = start_put(t->source, "a", "v1");
    assert_status(put(t->source, "b", "v1"), L1_ERR_TIMEOUT);
    assert_outcome(other, TIMED_OUT);
}

CASE_ONCE(write_behind_needs_the_policy_or_the_promise_that_nothing_is_evicted)
{
    use_mock(t);
    mock_reply_text(t->mock, "INFO", "# Memory\r\nused_memory:1\r\n");
    use_write_behind(t);
    assert_fails(try_open_source(t, open_cache(t)), L1_ERR_SERVER, "L1_ASSUME_NO_EVICTION");
    t->source_options.flags |= L1_ASSUME_NO_EVICTION;
    assert_ok(try_open_source(t, t->cache));
}

CASE_ONCE(a_rebuild_that_is_refused_says_why_and_leaves_the_filter_as_it_was)
{
    t->source_options.filter_keys = 1000;
    open_source(t);
    l1_rebuild *rebuild = NULL;
    refuse_writes(t, true);
    assert_fails(l1_rebuild_begin(t->source, &rebuild), L1_ERR_SERVER, "NOREPLICAS");
    assert_null(rebuild);
    refuse_writes(t, false);
    assert_ok(l1_rebuild_begin(t->source, &rebuild));
    refuse_writes(t, true);
    assert_fails(l1_rebuild_commit(rebuild), L1_ERR_SERVER, "NOREPLICAS");
    sync_fleet(t);
    assert_true(l1_source_may_exist(t->source, l1_str("never added")));
}

CASE_ONCE(a_filter_on_a_silent_redis_denies_nothing_and_is_not_waited_for_twice)
{
    t->source_options.filter_keys = 1000;
    use_proxy(t);
    open_impatient_cache(t);
    assert_ok(try_open_source(t, t->cache));
    proxy_hold(t->proxy, ALL_LANES);
    assert_true(l1_source_may_exist(t->source, l1_str("row:1")));
    uint64_t fetches = stats_of(t->cache).fetches;
    assert_read(t->source, "row:2", "row:2");
    assert_int_equal(stats_of(t->cache).fetches, fetches);
}

/* More than are sent at once. */
static void invalidate_many_while_refused(fixture *t)
{
    key_set set = keys_create(t->other, "k", 1200, 8);
    open_source(t);
    refuse_writes(t, true);
    assert_fails(l1_source_invalidate(t->source, set.keys, set.count), L1_ERR_SERVER, "NOREPLICAS");
    assert_int_equal(source_stats(t->source).pending_invalidations, set.count);
    refuse_writes(t, false);
}

CASE_ONCE(every_one_of_many_refused_invalidations_lands_in_the_background)
{
    invalidate_many_while_refused(t);
    WAIT_UNTIL(source_stats(t->source).pending_invalidations == 0);
    assert_int_equal(client_integer(t->other, "DBSIZE"), 0);
}

CASE_ONCE(or_else_when_the_source_closes)
{
    invalidate_many_while_refused(t);
    close_caches(t);
    assert_int_equal(client_integer(t->other, "DBSIZE"), 0);
}

CASE_ONCE(of_a_batch_only_the_keys_that_were_refused_are_retried)
{
    l1_bytes keys[] = {l1_str("row:1"), l1_str("forbidden")};
    client_run(t->other, "SET row:1 old");
    open_for_rows_only(t);
    assert_status(l1_source_invalidate(t->source, keys, COUNT_OF(keys)), L1_ERR_AUTH);
    assert_stored(t, "row:1", NOTHING);
    assert_int_equal(source_stats(t->source).pending_invalidations, 1);
}

CASE_ONCE(a_counter_whose_old_value_cannot_be_removed_does_not_start_from_it)
{
    use_write_behind(t);
    origin_put(&t->origin, "n", "10");
    open_source(t);
    client_run(t->other, "SET n 99");
    client_run(t->other, "ACL SETUSER default -del");
    assert_increment(t->source, "n", 1, "L1_ERR_AUTH");
    client_run(t->other, "ACL SETUSER default +del");
    assert_int_equal(backlog_of(t->source).pending, 0);
}

CASE_ONCE(a_load_is_not_stored_while_an_invalidation_that_overtook_it_awaits_its_retry)
{
    origin_put(&t->origin, "k", "v1");
    call *slow = start_held_load(t, open_source(t), "k");
    origin_put(&t->origin, "k", "v2");
    client_run(t->other, "ACL SETUSER default -del");
    assert_status(invalidate(t->source, "k"), L1_ERR_AUTH);
    origin_release(&t->origin);
    assert_outcome(slow, "v1");
    assert_int_equal(source_stats(t->source).fenced, 1);
    assert_stored(t, "k", NOTHING);
    assert_read(t->source, "k", "v2");
}

CASE_ONCE(a_scan_that_never_ends_stops_at_its_timeout)
{
    use_mock(t);
    mock_reply(t->mock, "SCAN", "*2\r\n$1\r\n7\r\n*0\r\n");
    assert_status(l1_source_invalidate_prefix(open_source(t), l1_str("row:"), BRIEF_MS),
                  L1_ERR_TIMEOUT);
}

CASE_ONCE(a_refresh_thread_leaves_the_origin_alone_while_redis_takes_no_writes)
{
    t->source_options.stale_ms = HOUR_MS;
    t->source_options.refresh_threads = 1;
    open_source(t);
    load_into_l1(t, "k", "v1");
    origin_put(&t->origin, "k", "v2");
    leave_ttl(t, "k", MINUTE_MS);
    refuse_writes(t, true);
    WAIT_UNTIL(strcmp(source_text(t->source, "k"), STALE("v1")) != 0 ||
               client_info(t->other, "total_error_replies") > 2);
    assert_int_equal(t->origin.loads, 1);
    refuse_writes(t, false);
    await_read(t->source, "k", "v2");
}
