/* A source's reads and writes on an event loop, with callbacks that block. */
#include "loops.h"
#include "writing.h"

static l1_loop *open_source_and_loop(fixture *t, uint32_t max_threads)
{
    open_source(t);
    return open_loop_with(
        t->cache, &(l1_loop_options){.size = sizeof(l1_loop_options), .max_threads = max_threads});
}

/* Returns once the loader is blocked. */
static answer *start_held_read(fixture *t, l1_loop *loop, const char *key)
{
    size_t held = t->origin.held[AFTER_READ];
    origin_hold(&t->origin);
    answer *read = loop_read(loop, t->source, key);
    RUN_UNTIL(loop, t->origin.held[AFTER_READ] > held);
    return read;
}

/* Returns once it waits for the loop's load of the key. */
static answer *start_waiting_read(fixture *t, l1_loop *loop, const char *key)
{
    uint64_t waits = source_stats(t->source).waits;
    answer *read = loop_read(loop, t->source, key);
    RUN_UNTIL(loop, source_stats(t->source).waits > waits);
    return read;
}

/* ---- Reading ---- */

CASE(a_read_goes_through_to_the_origin_and_then_hits)
{
    l1_loop *loop = open_source_and_loop(t, 0);
    assert_answer(loop_read(loop, t->source, "row:1"), "row:1");
    assert_stored(t, "row:1", "row:1");
    assert_answer(loop_read(loop, t->source, "nothing"), ABSENT);
    assert_answer_fails(loop_read(loop, t->source, "bad:1"), L1_ERR_ORIGIN, FAILURE_REASON);
    await_hit(t, "row:1", "row:1");
    await_hit(t, "nothing", ABSENT);
    uint64_t hits = source_stats(t->source).l1_hits;
    assert_inline(loop_read(loop, t->source, "row:1"), "row:1");
    assert_inline(loop_mget(loop, t->source, "nothing row:1"), ABSENT ",row:1");
    assert_int_equal(source_stats(t->source).l1_hits - hits, 3);
    assert_int_equal(t->origin.loads, 3);
}

CASE(a_batch_makes_one_call_of_load_many_for_what_redis_lacks)
{
    l1_loop *loop = open_source_and_loop(t, 0);
    load_into_l1(t, "a", "1");
    client_run(t->other, "SET b 2");
    answer *batch = loop_mget(loop, t->source, "row:1 a b bad:1 nothing row:2");
    assert_answer(batch, "row:1,1,2," FAILED "," ABSENT ",row:2");
    assert_answer_fails(batch, L1_ERR_ORIGIN, FAILURE_REASON);
    assert_int_equal(t->origin.calls, 2);
    assert_int_equal(t->origin.loads, 5);
}

CASE_ON(ON_PLAIN, without_load_many_the_keys_of_a_batch_load_side_by_side)
{
    t->source_options.load_many = NULL;
    l1_loop *loop = open_source_and_loop(t, 0);
    origin_hold(&t->origin);
    answer *batch = loop_mget(loop, t->source, "row:1 row:2 row:1 row:3");
    RUN_UNTIL(loop, t->origin.held[AFTER_READ] == 3);
    origin_release(&t->origin);
    assert_answer(batch, "row:1,row:2,row:1,row:3");
    assert_int_equal(t->origin.loads, 3);
}

CASE(a_stampede_takes_one_load_and_one_thread)
{
    l1_loop *loop = open_source_and_loop(t, 2);
    answer *reads[300] = {start_held_read(t, loop, "row:1")};
    origin_admit(&t->origin);
    for (size_t i = 1; i < COUNT_OF(reads); i++)
        reads[i] = loop_read(loop, t->source, "row:1");
    RUN_UNTIL(loop, source_stats(t->source).waits == COUNT_OF(reads) - 1);
    assert_answer(loop_read(loop, t->source, "row:2"), "row:2");
    origin_release(&t->origin);
    for (size_t i = 0; i < COUNT_OF(reads); i++)
        assert_answer(reads[i], "row:1");
    assert_int_equal(t->origin.loads, 2);
}

CASE(a_reader_never_takes_a_load_that_a_write_overtook_before_it_began)
{
    l1_loop *loop = open_source_and_loop(t, 0);
    origin_put(&t->origin, "k", "old");
    answer *early = start_held_read(t, loop, "k");
    origin_put(&t->origin, "k", "new");
    assert_answer(loop_invalidate(loop, t->source, "k"), SUCCEEDED);
    answer *late = start_waiting_read(t, loop, "k");
    origin_release(&t->origin);
    assert_answer(early, "old");
    assert_answer(late, "new");
}

CASE_ON(ON_PLAIN, waiting_readers_share_the_failure_of_a_load)
{
    l1_loop *loop = open_source_and_loop(t, 0);
    answer *reads[] = {start_held_read(t, loop, "bad:1"), start_waiting_read(t, loop, "bad:1")};
    origin_release(&t->origin);
    assert_answer_fails(reads[0], L1_ERR_ORIGIN, FAILURE_REASON);
    assert_answer_fails(reads[1], L1_ERR_ORIGIN, FAILURE_REASON);
    assert_int_equal(t->origin.loads, 1);
}

CASE_ON(ON_PLAIN, a_load_outlasts_the_readers_that_give_up_and_a_queued_one_does_not)
{
    l1_loop *loop = open_source_and_loop(t, 1);
    answer *leader = start_held_read(t, loop, "row:1");
    answer *patient = start_waiting_read(t, loop, "row:1");
    assert_true(l1_loop_cancel(loop, leader->call.id));
    assert_answer(loop_read_with(loop, t->source, "row:1", 0, 20), TIMED_OUT);
    assert_answer(loop_read_with(loop, t->source, "row:2", 0, 20), TIMED_OUT);
    origin_release(&t->origin);
    assert_answer(patient, "row:1");
    assert_answer(loop_read(loop, t->source, "row:3"), "row:3");
    assert_int_equal(t->origin.loads, 2);
}

CASE_ON(ON_PLAIN, a_reader_may_decline_to_wait_for_a_load_or_a_limit)
{
    t->source_options.max_concurrent_loads = 1;
    l1_loop *loop = open_source_and_loop(t, 0);
    assert_answer(loop_read_with(loop, t->source, "row:0", L1_BUSY_FAIL, 0), "row:0");
    start_held_read(t, loop, "row:1");
    assert_answer(loop_read_with(loop, t->source, "row:1", L1_BUSY_FAIL, 0), LIMITED);
    assert_answer(loop_read_with(loop, t->source, "row:2", L1_BUSY_DEFAULT, 0),
                  STALE(DEFAULT_VALUE));
}

CASE(a_reader_waits_for_the_load_of_another_process)
{
    l1_loop *loop = open_source_and_loop(t, 0);
    l1_load *ticket = take_ticket(open_source(t), "row:1");
    answer *read = start_waiting_read(t, loop, "row:1");
    assert_ok(fill_ticket(ticket, "theirs"));
    assert_answer(read, "theirs");
    assert_int_equal(t->origin.loads, 0);
}

CASE(a_stale_value_is_served_at_once_while_one_refresh_runs)
{
    t->source_options.stale_ms = HOUR_MS;
    l1_loop *loop = open_source_and_loop(t, 0);
    load_into_l1(t, "k", "v1");
    origin_put(&t->origin, "k", "v2");
    origin_hold(&t->origin);
    leave_ttl(t, "k", MINUTE_MS);
    assert_answer(loop_read(loop, t->source, "k"), STALE("v1"));
    RUN_UNTIL(loop, t->origin.held[AFTER_READ] == 1);
    RUN_UNTIL(loop, strcmp(inline_outcome(loop_read(loop, t->source, "k")), STALE("v1")) == 0);
    origin_release(&t->origin);
    WAIT_UNTIL(strcmp(await_answer(loop_read(loop, t->source, "k")), "v2") == 0);
    assert_int_equal(t->origin.loads, 2);
}

CASE_ON(ON_PLAIN, a_value_in_use_is_refreshed_early)
{
    t->source_options.flags = L1_NO_JITTER;
    t->source_options.early_refresh_beta = 1e12;
    l1_loop *loop = open_source_and_loop(t, 0);
    origin_put(&t->origin, "k", CALL_NUMBER);
    assert_answer(loop_read(loop, t->source, "k"), "1");
    leave_ttl(t, "k", MINUTE_MS);
    assert_answer(loop_read(loop, t->source, "k"), "1");
    RUN_UNTIL(loop, strcmp(client_text(t->other, "GET k"), "2") == 0);
}

CASE_ON(ON_PLAIN, an_old_value_stands_in_for_a_slow_origin)
{
    t->source_options.stale_if_error_ms = HOUR_MS;
    t->source_options.slow_ms = 20;
    l1_loop *loop = open_source_and_loop(t, 0);
    load_into_l1(t, "k", "v1");
    leave_ttl(t, "k", MINUTE_MS);
    origin_hold(&t->origin);
    assert_answer(loop_read(loop, t->source, "k"), STALE("v1"));
}

CASE_ON(ON_PLAIN, the_filter_turns_unknown_keys_away_at_once)
{
    t->source_options.filter_keys = 1000;
    l1_loop *loop = open_source_and_loop(t, 0);
    l1_rebuild *rebuild = NULL;
    assert_ok(l1_rebuild_begin(t->source, &rebuild));
    assert_ok(l1_rebuild_commit(rebuild));
    assert_ok(l1_sync(t->cache));
    assert_answer(loop_read(loop, t->source, "row:1"), ABSENT);
    assert_inline(loop_read(loop, t->source, "row:1"), ABSENT);
    assert_int_equal(t->origin.loads, 0);
}

CASE_ON(ON_PLAIN, the_origin_answers_while_redis_is_silent)
{
    use_proxy(t);
    open_impatient_cache(t);
    assert_ok(try_open_source(t, t->cache));
    l1_loop *loop = open_loop(t->cache);
    proxy_hold(t->proxy, ALL_LANES);
    answer *reads[20];
    for (size_t i = 0; i < COUNT_OF(reads); i++)
        reads[i] = loop_read(loop, t->source, "row:1");
    for (size_t i = 0; i < COUNT_OF(reads); i++)
        assert_answer(reads[i], "row:1");
    assert_int_equal(source_stats(t->source).offline_loads, 1);
}

/* ---- Writing ---- */

CASE(puts_deletes_and_sets_of_one_key_take_effect_in_order)
{
    use_write_through(t);
    l1_loop *loop = open_source_and_loop(t, 0);
    origin_hold_at(&t->origin, BEFORE_COMMIT);
    loop_put(loop, t->source, "k", "v1");
    RUN_UNTIL(loop, t->origin.held[BEFORE_COMMIT] == 1);
    origin_admit(&t->origin);
    loop_put(loop, t->source, "k", ABSENT);
    loop_put(loop, t->source, "k", "v2");
    client_run(t->other, "SET a old");
    assert_answer(loop_invalidate(loop, t->source, "a k k"), SUCCEEDED);
    assert_int_equal(client_integer(t->other, "EXISTS a"), 0);
    answer *last = loop_set(loop, "k", "only in Redis");
    assert_answer(loop_put(loop, t->source, "b", "v1"), SUCCEEDED);
    assert_int_equal(l1_loop_pending(loop), 4);
    origin_release(&t->origin);
    assert_answer(last, SUCCEEDED);
    assert_row(t, "k", "v2");
    assert_stored(t, "k", "only in Redis");
    assert_answer_fails(loop_put(loop, t->source, "k", ILLEGAL), L1_ERR_ORIGIN, REJECTION_REASON);
}

CASE_ON(ON_PLAIN, a_put_carries_its_ttl_and_tags)
{
    use_write_through(t);
    use_tags(t);
    l1_loop *loop = open_source_and_loop(t, 0);
    char tag[] = "red";
    l1_put_options how = {sizeof how, 2 * HOUR_MS, &(l1_bytes){tag, strlen(tag)}, 1};
    answer *write = expect(loop, 0);
    returned(write,
             l1_loop_source_put(loop, t->source, l1_str("k"), l1_str("v1"), &how, &write->call),
             NULL, 0);
    tag[0] = '?';
    assert_answer(write, SUCCEEDED);
    assert_ttl(t, l1_str("k"), 2 * HOUR_MS);
    assert_ok(l1_source_invalidate_tag(t->source, l1_str("red"), 0));
    assert_stored(t, "k", NOTHING);
}

CASE(increments_give_their_totals_in_order)
{
    use_write_behind(t);
    l1_loop *loop = open_source_and_loop(t, 0);
    origin_put(&t->origin, "n", "100");
    answer *steps[10];
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        steps[i] = expect(loop, 0);
        returned(steps[i],
                 l1_loop_source_increment(loop, t->source, l1_str("n"), -3, &steps[i]->call), NULL,
                 0);
    }
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        assert_answer(steps[i], SUCCEEDED);
        assert_int_equal(steps[i]->total, 97 - 3 * i);
    }
    assert_answer(loop_read(loop, t->source, "n"), "70");
}

CASE_ON(ON_PLAIN, a_stuck_origin_holds_up_only_the_calls_that_need_it)
{
    use_write_through(t);
    l1_loop *loop = open_source_and_loop(t, 1);
    start_held_read(t, loop, "row:1");
    answer *queued_read = loop_read(loop, t->source, "row:2");
    assert_answer(loop_put(loop, t->source, "a", "v1"), SUCCEEDED);
    origin_hold_at(&t->origin, BEFORE_COMMIT);
    loop_put(loop, t->source, "b", "v1");
    answer *queued_put = loop_put(loop, t->source, "c", "v1");
    RUN_UNTIL(loop, t->origin.held[BEFORE_COMMIT] == 1);

    client_run(t->other, "SET d v1");
    assert_answer(loop_sync(loop), SUCCEEDED);
    assert_answer(loop_read(loop, t->source, "d"), "v1");
    assert_answer(loop_invalidate(loop, t->source, "d"), SUCCEEDED);
    assert_int_equal(t->origin.held[AFTER_READ] + t->origin.held[BEFORE_COMMIT], 2);
    assert_true(l1_loop_cancel(loop, queued_put->call.id));
    origin_release(&t->origin);
    assert_answer(queued_read, "row:2");
    close_loop(loop);
    assert_row(t, "c", ABSENT);
}

CASE_ON(ON_PLAIN, batches_of_a_key_that_is_being_loaded_take_no_thread)
{
    t->source_options.load_many = origin_load_many;
    l1_loop *loop = open_source_and_loop(t, 3);
    origin_hold(&t->origin);
    answer *reads[5] = {loop_mget(loop, t->source, "row:1")};
    RUN_UNTIL(loop, t->origin.held[AFTER_READ] == 1);
    origin_admit(&t->origin);
    for (size_t i = 1; i < COUNT_OF(reads); i++)
        reads[i] = loop_mget(loop, t->source, "row:1");
    assert_answer(loop_mget(loop, t->source, "row:2"), "row:2");
    origin_release(&t->origin);
    for (size_t i = 0; i < COUNT_OF(reads); i++)
        assert_answer(reads[i], "row:1");
}

CASE_ON(ON_PLAIN, neither_a_cancel_nor_a_close_loses_an_invalidation)
{
    l1_loop *loop = open_source_and_loop(t, 1);
    client_run(t->other, "MSET a old b old c old");
    answer *cancelled = loop_invalidate(loop, t->source, "a");
    assert_true(l1_loop_cancel(loop, cancelled->call.id));
    RUN_UNTIL(loop, client_integer(t->other, "EXISTS a") == 0);
    loop_invalidate(loop, t->source, "b");
    loop_set(loop, "c", "never sent");
    loop_invalidate(loop, t->source, "c");
    close_loop(loop);
    assert_int_equal(client_integer(t->other, "EXISTS b c"), 0);
}
