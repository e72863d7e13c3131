/* Calls on a loop that wait for a thread, for another call, or for another process. */
#include "commands.h"
#include "loops.h"
#include "writing.h"

static l1_loop *open_with_one_thread(fixture *t)
{
    use_write_through(t);
    open_source(t);
    return open_loop_with(t->cache, &(l1_loop_options){sizeof(l1_loop_options), .max_threads = 1});
}

static answer *start_held_write(fixture *t, l1_loop *loop, const char *key)
{
    origin_hold_at(&t->origin, BEFORE_COMMIT);
    answer *write = loop_put(loop, t->source, key, "v1");
    RUN_UNTIL(loop, t->origin.held[BEFORE_COMMIT] == 1);
    return write;
}

CASE_ONCE(a_write_that_times_out_waiting_for_a_thread_never_takes_effect)
{
    l1_loop *loop = open_with_one_thread(t);
    answer *held = start_held_write(t, loop, "a");
    answer *queued = expect(loop, 1);
    returned(queued,
             l1_loop_source_put(loop, t->source, l1_str("b"), l1_str("v1"), NULL, &queued->call),
             NULL, 0);
    assert_answer_fails(queued, L1_ERR_TIMEOUT, "timed out");
    assert_null(strstr(queued->error, "may still"));
    origin_release(&t->origin);
    assert_answer(held, SUCCEEDED);
    close_loop(loop);
    assert_row(t, "b", ABSENT);
}

CASE_ONCE(a_command_waits_for_the_earlier_writes_of_all_its_keys_even_one_named_twice)
{
    l1_loop *loop = open_with_one_thread(t);
    start_held_write(t, loop, "a");
    answer *other = loop_set(loop, "b", "v1");
    answer *command = loop_command(loop, "DEL a b a");
    assert_answer(other, SUCCEEDED);
    assert_answer(loop_sync(loop), SUCCEEDED);
    assert_stored(t, "b", "v1");
    origin_release(&t->origin);
    assert_answer(command, "2");
}

CASE_ONCE(a_sync_outlasts_the_caches_timeout_if_its_own_is_longer)
{
    use_proxy(t);
    open_impatient_cache(t);
    l1_loop *loop = open_loop(t->cache);
    proxy_hold(t->proxy, TRACKING_REPLIES);
    answer *patient = expect(loop, PATIENCE_MS);
    returned(patient, l1_loop_sync(loop, &patient->call), NULL, 0);
    for (int turn = 0; turn < 2; turn++)
        assert_answer(loop_sync(loop), TIMED_OUT);
    assert_int_equal(patient->callbacks, 0);
    proxy_release(t->proxy, ALL_LANES);
    assert_answer(patient, SUCCEEDED);
}

CASE_ONCE(a_reader_may_decline_to_wait_for_another_process)
{
    l1_loop *loop = open_with_one_thread(t);
    l1_load *ticket = take_ticket(open_source(t), "row:1");
    assert_answer_fails(loop_read_with(loop, t->source, "row:1", L1_BUSY_FAIL, 0), L1_ERR_LIMITED,
                        "busy");
    answer *batch = loop_mget(loop, t->source, "row:1 row:2");
    RUN_UNTIL(loop, source_stats(t->source).waits > 0);
    assert_ok(fill_ticket(ticket, "theirs"));
    assert_answer(batch, "theirs,row:2");
}

CASE_ONCE(a_reader_that_gives_up_on_the_load_of_another_process_leaves_the_rest_waiting)
{
    l1_loop *loop = open_with_one_thread(t);
    l1_load *ticket = take_ticket(open_source(t), "k");
    answer *hasty = loop_read_with(loop, t->source, "k", 0, BRIEF_MS);
    answer *patient = loop_read(loop, t->source, "k");
    assert_answer(hasty, TIMED_OUT);
    assert_ok(fill_ticket(ticket, "theirs"));
    assert_answer(patient, "theirs");
}

CASE_ONCE(a_refresh_that_finds_no_thread_is_left_for_a_later_read)
{
    t->source_options.stale_ms = HOUR_MS;
    l1_loop *loop = open_with_one_thread(t);
    load_into_l1(t, "k", "v1");
    origin_put(&t->origin, "k", "v2");
    leave_ttl(t, "k", MINUTE_MS);
    origin_hold(&t->origin);
    answer *held = loop_read(loop, t->source, "row:1");
    RUN_UNTIL(loop, t->origin.held[AFTER_READ] == 1);
    assert_answer(loop_read(loop, t->source, "k"), STALE("v1"));
    origin_release(&t->origin);
    assert_answer(held, "row:1");
    assert_int_equal(t->origin.loads, 2);
    WAIT_UNTIL(strcmp(await_answer(loop_read(loop, t->source, "k")), "v2") == 0);
}

CASE_ONCE(each_source_on_a_loop_has_threads_of_its_own)
{
    l1_loop *loop = open_with_one_thread(t);
    t->source_options.name = "other";
    assert_ok(try_open_source(t, t->cache));
    answer *held = start_held_write(t, loop, "a");
    origin_admit(&t->origin);
    assert_answer(loop_put(loop, t->sources[1], "b", "v1"), SUCCEEDED);
    assert_answer(loop_read(loop, t->source, "b"), "v1");
    origin_release(&t->origin);
    assert_answer(held, SUCCEEDED);
}

CASE_ONCE(a_shared_command_whose_key_has_expired_is_sent_again)
{
    open_through_proxy(t);
    l1_loop *loop = open_loop(t->cache);
    proxy_hold(t->proxy, TRACKING_REPLIES);
    client_run(t->other, "HSET h f v1");
    client_run(t->other, "PEXPIRE h %d", BRIEF_MS);
    uint64_t set_at = now_ms();
    loop_hget(loop, "h", "f");
    run_loop(loop);
    wait_out(set_at, BRIEF_MS + 1);
    answer *later = loop_hget(loop, "h", "f");
    run_loop(loop);
    call *blocking = start_command(t->cache, "HGET h f");
    proxy_release(t->proxy, ALL_LANES);
    assert_answer(later, ABSENT);
    assert_outcome(blocking, ABSENT);
}
