/* How a pending call ends when no answer comes, a loop's limits, closing and fork. */
#include "child.h"
#include "loops.h"
#include "writing.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    KINDS = 10
};

static l1_loop *open_stalled_loop(fixture *t, const l1_loop_options *options)
{
    use_proxy(t);
    use_write_through(t);
    open_source(t);
    put_in_l1(t, "hot", "v1");
    proxy_hold(t->proxy, TRACKING_REPLIES | COMMAND_REPLIES);
    return open_loop_with(t->cache, options);
}

static void start_each_kind(fixture *t, l1_loop *loop, answer *calls[KINDS])
{
    calls[0] = loop_get(loop, "a");
    calls[1] = loop_mget(loop, NULL, "hot b c");
    calls[2] = loop_set(loop, "d", "v1");
    calls[3] = loop_sync(loop);
    calls[4] = loop_read(loop, t->source, "row:1");
    calls[5] = loop_mget(loop, t->source, "row:2 row:3");
    calls[6] = loop_put(loop, t->source, "e", "v1");
    calls[7] = loop_invalidate(loop, t->source, "f");
    calls[8] = loop_hget(loop, "g", "field");
    calls[9] = loop_command(loop, "INCR h");
}

/* ---- Cancelling and deadlines ---- */

CASE_ON(ON_PLAIN, any_call_can_be_cancelled_before_or_after_it_is_sent)
{
    l1_loop *loop = open_stalled_loop(t, NULL);
    for (int is_sent = 0; is_sent < 2; is_sent++) {
        answer *calls[KINDS];
        start_each_kind(t, loop, calls);
        if (is_sent)
            run_loop(loop);
        for (size_t i = 0; i < KINDS; i++) {
            assert_true(l1_loop_cancel(loop, calls[i]->call.id));
            assert_false(l1_loop_cancel(loop, calls[i]->call.id));
            assert_int_equal(calls[i]->callbacks, 0);
        }
        for (size_t i = 0; i < KINDS; i++)
            assert_answer_fails(calls[i], L1_ERR_CANCELLED, "cancelled");
        assert_answer(calls[1], "v1," CANCELLED "," CANCELLED);
        run_loop(loop);
        assert_int_equal(l1_loop_pending(loop), 0);
    }
    proxy_release(t->proxy, ALL_LANES);
    assert_answer(loop_get(loop, "a"), ABSENT);
}

CASE_ON(ON_PLAIN, a_stale_or_foreign_id_cancels_nothing)
{
    l1_loop *loop = open_loop(open_cache(t));
    answer *old = loop_get(loop, "a");
    assert_answer(old, ABSENT);
    answer *foreign = loop_get(open_loop(t->cache), "b");
    answer *current = loop_get(loop, "c");
    const uint64_t ids[] = {old->call.id, foreign->call.id, 0, UINT64_MAX};
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        assert_false(l1_loop_cancel(loop, ids[i]));
    assert_answer(current, ABSENT);
}

CASE_ON(ON_PLAIN, deadlines_wake_the_loop_in_their_order_and_never_early)
{
    l1_loop *loop = open_stalled_loop(t, NULL);
    answer *patient = loop_get(loop, "k");
    run_loop(loop);
    answer *reads[200];
    uint64_t earliest[COUNT_OF(reads)];
    uint64_t latest[COUNT_OF(reads)];
    unsigned seed = 7;
    for (size_t i = 0; i < COUNT_OF(reads); i++) {
        uint64_t timeout_ms = 1 + (unsigned)rand_r(&seed) % BRIEF_MS;
        earliest[i] = now_ms() + timeout_ms;
        reads[i] = loop_get_with(loop, "k", 0, timeout_ms);
        latest[i] = now_ms() + timeout_ms;
    }
    for (size_t i = 0; i < COUNT_OF(reads); i += 2)
        assert_true(l1_loop_cancel(loop, reads[i]->call.id));
    for (size_t i = 1; i < COUNT_OF(reads); i += 2) {
        assert_answer_fails(reads[i], L1_ERR_TIMEOUT, "timed out");
        assert_true(now_ms() >= earliest[i]);
        for (size_t j = 1; j < i; j += 2)
            assert_true(reads[i]->rank < reads[j]->rank ? earliest[i] <= latest[j]
                                                        : earliest[j] <= latest[i]);
    }
    proxy_release(t->proxy, ALL_LANES);
    assert_answer(patient, ABSENT);
}

CASE_ON(ON_PLAIN, every_kind_of_call_has_a_deadline)
{
    l1_loop *loop = open_stalled_loop(t, NULL);
    answer *calls[5];
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        calls[i] = expect(loop, 20);
    l1_bytes keys[] = {l1_str("hot"), l1_str("k")};
    l1_value values[2];
    returned(calls[0], l1_loop_mget(loop, keys, 2, NULL, values, &calls[0]->call), values, 2);
    returned(calls[1], l1_loop_del(loop, l1_str("a"), &calls[1]->call), NULL, 0);
    returned(calls[2], l1_loop_sync(loop, &calls[2]->call), NULL, 0);
    returned(calls[3], l1_loop_source_put(loop, t->source, keys[1], keys[1], NULL, &calls[3]->call),
             NULL, 0);
    returned(calls[4],
             l1_loop_source_get(loop, t->source, l1_str("row:1"), NULL, values, &calls[4]->call),
             values, 1);
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        assert_answer_fails(calls[i], L1_ERR_TIMEOUT, "timed out");
    assert_answer(calls[0], "v1," TIMED_OUT);
}

CASE_ON(ON_PLAIN, a_lost_server_fails_calls_with_the_cause)
{
    t->options.flags |= L1_FAIL_FAST;
    l1_loop *loop = open_loop(open_cache(t));
    kill_server(t);
    WAIT_UNTIL(l1_sync(t->cache) == L1_ERR_UNAVAILABLE);
    assert_answer_fails(loop_get(loop, "k"), L1_ERR_UNAVAILABLE, "127.0.0.1");
    assert_answer_fails(loop_set(loop, "k", "v1"), L1_ERR_UNAVAILABLE, "127.0.0.1");
    assert_answer_fails(loop_sync(loop), L1_ERR_UNAVAILABLE, "127.0.0.1");
}

/* ---- Limits ---- */

CASE_ON(ON_PLAIN, past_max_pending_only_hits_are_served)
{
    l1_loop_options options = {.size = sizeof options, .max_pending = 3};
    l1_loop *loop = open_stalled_loop(t, &options);
    answer *batch = loop_mget(loop, NULL, "a hot b c");
    assert_answer_fails(loop_get(loop, "d"), L1_ERR_LIMITED, "max_pending");
    assert_inline(loop_set(loop, "d", "v1"), LIMITED);
    assert_inline(loop_mget(loop, NULL, "hot d"), "v1," LIMITED);
    assert_inline(loop_get(loop, "hot"), "v1");
    proxy_release(t->proxy, ALL_LANES);
    assert_answer(batch, ABSENT ",v1," ABSENT "," LIMITED);
    assert_answer(loop_get(loop, "d"), ABSENT);
}

CASE_ON(ON_PLAIN, calls_that_were_given_up_count_against_max_memory_until_redis_answers)
{
    l1_loop_options options = {.size = sizeof options, .max_memory = 4 * KIB};
    l1_loop *loop = open_stalled_loop(t, &options);
    answer *read = NULL;
    for (size_t made = 0; (read = loop_get(loop, "k"))->was_pending; made++) {
        assert_true(made < 100);
        run_loop(loop);
        l1_loop_cancel(loop, read->call.id);
        assert_answer(read, CANCELLED);
    }
    assert_answer_fails(read, L1_ERR_LIMITED, "max_memory");
    proxy_release(t->proxy, ALL_LANES);

    static char large[5 * KIB];
    memset(large, 'x', sizeof large - 1);
    answer *write = NULL;
    RUN_UNTIL(loop, (write = loop_set(loop, "k", large))->was_pending);
    assert_answer(write, SUCCEEDED);
}

/* ---- The descriptor ---- */

static void ask_and_cancel(answer *self)
{
    answer *next = loop_get(self->loop, "k");
    l1_loop_cancel(self->loop, next->call.id);
    next->context = self->context;
    if (--*(size_t *)self->context > 0)
        next->then = ask_and_cancel;
}

CASE_ON(ON_PLAIN, callbacks_that_keep_making_work_yield_and_raise_a_new_edge)
{
    l1_loop *loop = open_loop(open_cache(t));
    int poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    assert_int_equal(epoll_ctl(poller, EPOLL_CTL_ADD, l1_loop_fd(loop), &event), 0);
    assert_false(is_readable(loop, 0));
    size_t left = 20;
    ask_and_cancel(&(answer){.loop = loop, .context = &left});
    size_t runs = 0;
    for (; l1_loop_pending(loop) > 0 && epoll_wait(poller, &event, 1, PATIENCE_MS) == 1; runs++)
        l1_loop_run(loop);
    close(poller);
    assert_int_equal(runs, 20);
    assert_false(is_readable(loop, 0));
}

/* ---- Closing ---- */

static void read_again(answer *self)
{
    self->context = loop_get(self->loop, "z");
}

static void release_replies(answer *self)
{
    proxy_release(self->context, ALL_LANES);
}

CASE_ON(ON_PLAIN, closing_cancels_every_kind_of_call_and_refuses_new_ones)
{
    l1_loop *loop = open_stalled_loop(t, NULL);
    answer *calls[2 * KINDS];
    start_each_kind(t, loop, calls);
    run_loop(loop);
    start_each_kind(t, loop, calls + KINDS);
    calls[0]->then = read_again;
    /* Or the close would wait for the calls on the loop's threads to time out. */
    calls[2]->then = release_replies;
    calls[2]->context = t->proxy;
    close_loop(loop);
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        assert_int_equal(calls[i]->callbacks, 1);
        assert_status(calls[i]->status, L1_ERR_CANCELLED);
    }
    assert_true(mentions(calls[0]->error, "closed"));
    assert_inline(calls[0]->context, CANCELLED);
}

CASE_ON(ON_PLAIN, closing_waits_for_no_plain_read_or_write)
{
    l1_loop *loop = open_stalled_loop(t, NULL);
    loop_get(loop, "a");
    loop_set(loop, "b", "v1");
    run_loop(loop);
    int fd = l1_loop_fd(loop);
    close_loop(loop);
    assert_int_equal(fcntl(fd, F_GETFD), -1);
    proxy_release(t->proxy, ALL_LANES);
    assert_ok(l1_sync(t->cache));
    assert_peek(t->cache, "a", ABSENT);
}

static void close_own_loop(answer *self)
{
    close_loop(self->loop);
}

CASE_ON(ON_PLAIN, a_callback_may_close_its_loop)
{
    l1_loop *loop = open_stalled_loop(t, NULL);
    answer *reads[] = {loop_get_with(loop, "a", 0, 1), loop_get(loop, "b")};
    reads[0]->then = reads[1]->then = close_own_loop;
    assert_answer(reads[0], TIMED_OUT);
    assert_int_equal(reads[1]->callbacks, 1);
    assert_answer(reads[1], CANCELLED);
}

CASE_ON(ON_PLAIN, the_last_callback_may_close_a_loop_whose_thread_is_still_loading)
{
    open_source(t);
    l1_loop *loop = open_loop(t->cache);
    t->origin.delay_ms = 50;
    answer *read = loop_read(loop, t->source, "row:1");
    RUN_UNTIL(loop, t->origin.calls == 1);
    read->then = close_own_loop;
    if (l1_loop_cancel(loop, read->call.id))
        l1_loop_run(loop);
    assert_stored(t, "row:1", "row:1");
}

/* ---- Fork ---- */

static answer *parents_read;
static int parents_fd;

static void use_parents_loop(fixture *t)
{
    l1_loop *loop = parents_read->loop;
    int reused[2];
    assert_int_equal(pipe(reused), 0);
    assert_int_equal(dup2(reused[0], parents_fd), parents_fd);
    assert_int_equal(l1_loop_fd(loop), -1);
    assert_answer_fails(loop_get(loop, "k"), L1_ERR_INVALID, "fork");
    assert_answer_fails(loop_sync(loop), L1_ERR_INVALID, "fork");
    assert_answer_fails(loop_read(loop, t->source, "row:1"), L1_ERR_INVALID, "fork");
    assert_false(l1_loop_cancel(loop, parents_read->call.id));
    l1_loop_run(loop);
    close_loop(loop);
    assert_int_equal(parents_read->callbacks, 0);
    assert_int_not_equal(fcntl(parents_fd, F_GETFD), -1);

    loop = open_loop(t->cache);
    assert_answer(loop_get(loop, "k"), "v1");
    assert_answer(loop_read(loop, t->source, "row:2"), "row:2");
}

CASE_ON(ON_PLAIN, a_loop_and_its_calls_stay_with_the_parent)
{
    client_run(t->other, "SET k v1");
    open_source(t);
    l1_loop *loop = open_loop(t->cache);
    assert_answer(loop_read(loop, t->source, "row:1"), "row:1");
    parents_read = loop_get(loop, "k");
    parents_fd = l1_loop_fd(loop);
    run_in_child(t, use_parents_loop);
    assert_answer(parents_read, "v1");
}

/* ---- Threads and arguments ---- */

static void count_loop_threads(void *count, const char *name)
{
    *(atomic_size_t *)count += strcmp(name, "l1cache-loop") == 0;
}

CASE_ON(ON_PLAIN, threads_start_only_when_needed_and_through_the_hook)
{
    static atomic_size_t started;
    started = 0;
    t->options.thread_start = count_loop_threads;
    t->options.thread_context = &started;
    l1_loop *loop = open_loop(open_cache(t));
    assert_answer(loop_set(loop, "k", "v1"), SUCCEEDED);
    assert_answer(loop_get(loop, "k"), "v1");
    assert_answer(loop_command(loop, "APPEND k 2"), "3");
    assert_int_equal(started, 0);
    assert_answer(loop_sync(loop), SUCCEEDED);
    assert_answer(loop_sync(loop), SUCCEEDED);
    assert_int_equal(started, 1);
}
