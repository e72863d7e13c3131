/* While Redis is down, silent or full, reads go to the origin and their results are short-lived. */
#include "sources.h"

/* So many that waiting out a brief timeout for each would exhaust the test's patience. */
static void read_many_rows(fixture *t)
{
    const size_t count = 2 * PATIENCE_MS / BRIEF_MS;
    uint64_t start_ms = now_ms();
    key_set rows = keys_name("row", count);
    for (size_t i = 0; i < count; i++) {
        assert_read(t->source, rows.keys[i].data, rows.keys[i].data);
        assert_true(now_ms() - start_ms < PATIENCE_MS);
    }
    assert_int_equal(source_stats(t->source).offline_loads, count);
}

/* Reads new keys until one is stored again. */
static void await_recovery(fixture *t)
{
    int row = 0;
    WAIT_UNTIL(source_text(t->source, formatted("row:later:%d", ++row)) &&
               client_integer(t->other, "EXISTS row:later:%d", row) == 1);
}

CASE(reads_do_not_each_wait_for_a_dead_redis)
{
    open_source(t);
    kill_server(t);
    read_many_rows(t);
    restart_server(t);
    await_recovery(t);
}

CASE(reads_do_not_each_wait_for_a_silent_redis)
{
    open_impatient_cache(t);
    assert_ok(try_open_source(t, t->cache));
    pause_server(t);
    read_many_rows(t);
    resume_server(t);
    await_recovery(t);
}

CASE(reads_do_not_each_wait_for_claims_that_go_unanswered)
{
    use_proxy(t);
    open_impatient_cache(t);
    assert_ok(try_open_source(t, t->cache));
    proxy_hold(t->proxy, COMMAND_REQUESTS);
    read_many_rows(t);
    proxy_release(t->proxy, COMMAND_REQUESTS);
    await_recovery(t);
}

static void open_without_redis(fixture *t)
{
    kill_server(t);
    t->options.flags |= L1_OPEN_OFFLINE;
    open_source(t);
}

CASE(every_outcome_is_given_and_answers_are_kept)
{
    t->source_options.filter_keys = 1000;
    open_without_redis(t);
    for (int round = 0; round < 2; round++) {
        assert_read(t->source, "row:1", "row:1");
        assert_read(t->source, "none", ABSENT);
        assert_read(t->source, "bad:1", FAILED);
    }
    assert_int_equal(t->origin.loads, 4);
    /* What the origin said is not what Redis holds. */
    assert_peek(t->cache, "row:1", NOT_CACHED);
}

CASE(a_process_still_loads_a_key_once)
{
    open_without_redis(t);
    call *load = start_held_load(t, t->source, "row:1");
    call *waiter = start_waiter(t->source, "row:1");
    origin_release(&t->origin);
    assert_outcome(load, "row:1");
    assert_outcome(waiter, "row:1");
    assert_int_equal(t->origin.loads, 1);
}

static void outlive_an_offline_result(fixture *t)
{
    origin_put(&t->origin, "k", CALL_NUMBER);
    open_without_redis(t);
    assert_read(t->source, "k", "1");
    wait_out(now_ms(), BRIEF_MS);
    assert_read(t->source, "k", "2");
}

CASE(a_result_lasts_no_longer_than_the_staleness_limit)
{
    t->options.max_staleness_ms = BRIEF_MS;
    outlive_an_offline_result(t);
}

CASE(a_result_lasts_no_longer_than_its_ttl)
{
    t->source_options.ttl_ms = BRIEF_MS;
    outlive_an_offline_result(t);
}

CASE(an_invalidation_that_cannot_land_still_fences_an_offline_load)
{
    t->options.flags |= L1_FAIL_FAST;
    open_without_redis(t);
    origin_put(&t->origin, "k", "v1");
    call *slow = start_held_load(t, t->source, "k");
    origin_put(&t->origin, "k", "v2");
    assert_status(invalidate(t->source, "k"), L1_ERR_UNAVAILABLE);
    origin_release(&t->origin);
    assert_outcome(slow, "v1");
    assert_read(t->source, "k", "v2");
}

CASE(a_result_ends_at_a_sync_once_redis_is_back)
{
    open_without_redis(t);
    assert_read(t->source, "row:1", "row:1");
    restart_server(t);
    client_run(t->other, "SET row:1 v2");
    sync_fleet(t);
    assert_read(t->source, "row:1", "v2");
}

CASE(redis_is_still_read_while_only_writes_cannot_reach_it)
{
    t->options.flags |= L1_FAIL_FAST;
    use_proxy(t);
    open_source(t);
    proxy_turn_away(t->proxy, true);
    proxy_cut(t->proxy, COMMAND_LINK);
    WAIT_UNTIL(l1_del(t->cache, l1_str("unused")) < 0 && proxy_count_connections(t->proxy) > 3);
    assert_read(t->source, "row:1", "row:1");
    client_run(t->other, "SET row:1 v2");
    sync_fleet(t);
    assert_read(t->source, "row:1", "v2");
}

CASE(a_full_redis_means_an_offline_load_that_ends_at_a_sync)
{
    origin_put(&t->origin, "k", CALL_NUMBER);
    open_source(t);
    client_run(t->other, "CONFIG SET maxmemory 1");
    assert_read(t->source, "k", "1");
    assert_int_equal(source_stats(t->source).offline_loads, 1);
    sync_fleet(t);
    assert_read(t->source, "k", "2");
    client_run(t->other, "CONFIG SET maxmemory 0");
    await_recovery(t);
}

CASE(readers_get_a_value_when_redis_dies_during_the_load)
{
    t->options.flags |= L1_FAIL_FAST;
    call *load = start_held_load(t, open_source(t), "row:1");
    call *local = start_waiter(t->source, "row:1");
    call *remote = start_waiter(open_source(t), "row:1");
    kill_server(t);
    origin_release(&t->origin);
    assert_outcome(load, "row:1");
    assert_outcome(local, "row:1");
    assert_outcome(remote, "row:1");
}

CASE(silence_is_noticed_even_if_every_reader_gives_up_first)
{
    use_proxy(t);
    open_impatient_cache(t);
    assert_ok(try_open_source(t, t->cache));
    proxy_hold(t->proxy, COMMAND_REQUESTS);
    WAIT_UNTIL(strcmp(source_text_with(t->source, "row:1", 0, BRIEF_MS / 3), "row:1") == 0);
}

CASE(waiters_share_an_offline_load_while_heartbeats_go_on)
{
    open_source(t);
    client_run(t->other, "CONFIG SET maxmemory 1");
    call *load = start_held_load(t, t->source, "row:1");
    call *waiter = start_waiter(t->source, "row:1");
    sync_fleet(t);
    origin_release(&t->origin);
    assert_outcome(load, "row:1");
    assert_outcome(waiter, "row:1");
    assert_int_equal(t->origin.loads, 1);
}

CASE(a_full_redis_does_not_keep_a_reload_from_the_origin)
{
    t->source_options.stale_if_error_ms = HOUR_MS;
    t->source_options.refresh_threads = 1;
    open_source(t);
    load_into_l1(t, "k", "v1");
    origin_put(&t->origin, "k", "v2");
    leave_ttl(t, "k", MINUTE_MS);
    client_run(t->other, "CONFIG SET maxmemory 1");
    assert_read(t->source, "k", "v2");
}
