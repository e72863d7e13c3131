/* Loaders that begin on the loop's thread and finish later, on any. */
#include "loops.h"
#include "sources.h"

#include <stdio.h>

/* The loads that have begun. */
static struct {
    l1_load *loads[128];
    char keys[128][16];
    size_t count;
    pthread_t thread;
} begun;

static void begin(void *context, l1_bytes key, l1_load *load)
{
    assert_ptr_equal(context, &begun);
    assert_true(pthread_equal(begun.thread, pthread_self()));
    assert_true(begun.count < COUNT_OF(begun.loads));
    snprintf(begun.keys[begun.count], sizeof *begun.keys, "%.*s", (int)key.len,
             (const char *)key.data);
    begun.loads[begun.count++] = load;
}

static l1_loop *open_with_loader(fixture *t)
{
    begun.count = 0;
    begun.thread = pthread_self();
    use_loader(t, NULL);
    open_source(t);
    l1_loop *loop =
        open_loop_with(t->cache, &(l1_loop_options){sizeof(l1_loop_options), .max_threads = 2});
    assert_answer_fails(loop_read(loop, t->source, "k"), L1_ERR_INVALID, "no loader");
    assert_ok(l1_loop_set_loader(loop, t->source, begin, &begun));
    return loop;
}

static l1_load *await_load(l1_loop *loop, size_t number)
{
    RUN_UNTIL(loop, begun.count > number);
    return begun.loads[number];
}

static const char *finish(void *load, const char *value)
{
    return l1_status_name(l1_load_finish(load, l1_load_set_value(load, l1_str(value))));
}

CASE_ON(ON_UNSHARDED, a_load_that_another_thread_finishes_answers_every_reader)
{
    l1_loop *loop = open_with_loader(t);
    answer *reads[] = {loop_read(loop, t->source, "k"), loop_mget(loop, t->source, "k k")};
    l1_load *load = await_load(loop, 0);
    assert_string_equal(begun.keys[0], "k");
    t->source_options.load = origin_load;
    t->source_options.context = &t->origin;
    call *remote = start_waiter(open_source(t), "k");
    assert_outcome(start_keyed_call(finish, load, "v1"), SUCCEEDED);
    assert_answer(reads[0], "v1");
    assert_answer(reads[1], "v1,v1");
    assert_outcome(remote, "v1");
    assert_int_equal(begun.count + t->origin.loads, 1);
}

CASE_ON(ON_PLAIN, loads_need_no_thread_each_and_keep_to_the_sources_limit)
{
    t->source_options.max_concurrent_loads = 100;
    l1_loop *loop = open_with_loader(t);
    answer *reads[101];
    for (size_t i = 0; i < COUNT_OF(reads); i++)
        reads[i] = loop_read(loop, t->source, formatted("k%zu", i));
    await_load(loop, 99);
    assert_answer(loop_sync(loop), SUCCEEDED);
    assert_int_equal(begun.count, 100);
    for (size_t i = 0; i < COUNT_OF(reads); i++)
        finish(await_load(loop, i), begun.keys[i]);
    for (size_t i = 0; i < COUNT_OF(reads); i++) {
        /* First, since the callbacks that it runs reuse the buffers of formatted(). */
        const char *outcome = await_answer(reads[i]);
        assert_string_equal(outcome, formatted("k%zu", i));
    }
}

static void deny_at_once(void *context, l1_bytes key, l1_load *load)
{
    (void)context;
    (void)key;
    l1_load_finish(load, L1_NOT_FOUND);
}

CASE_ON(ON_PLAIN, a_loader_may_fail_or_finish_before_it_returns)
{
    l1_loop *loop = open_with_loader(t);
    answer *read = loop_read(loop, t->source, "k");
    l1_load *load = await_load(loop, 0);
    assert_ok(l1_load_finish(load, l1_load_fail(load, "no database")));
    assert_answer_fails(read, L1_ERR_ORIGIN, "no database");
    assert_ok(l1_loop_set_loader(loop, t->source, deny_at_once, NULL));
    assert_answer(loop_read(loop, t->source, "k"), ABSENT);
}

CASE_ON(ON_PLAIN, a_load_that_is_overtaken_is_not_stored)
{
    l1_loop *loop = open_with_loader(t);
    answer *read = loop_read(loop, t->source, "k");
    l1_load *load = await_load(loop, 0);
    assert_answer(loop_set(loop, "k", "new"), SUCCEEDED);
    finish(load, "old");
    assert_answer(read, "old");
    assert_answer(loop_read(loop, t->source, "k"), "new");
}

CASE_ON(ON_PLAIN, a_result_that_is_not_to_be_stored_goes_to_one_reader)
{
    l1_loop *loop = open_with_loader(t);
    answer *reads[] = {loop_read(loop, t->source, "k"), loop_read(loop, t->source, "k")};
    for (size_t i = 0; i < COUNT_OF(reads); i++) {
        l1_load_do_not_store(await_load(loop, i));
        finish(begun.loads[i], formatted("for %zu", i));
        RUN_UNTIL(loop, reads[0]->callbacks + reads[1]->callbacks > i);
    }
    assert_string_not_equal(reads[0]->outcome, reads[1]->outcome);
}

/* Redis then has k as v1, past its freshness. */
static void outdate_k(fixture *t, l1_loop *loop)
{
    answer *read = loop_read(loop, t->source, "k");
    finish(await_load(loop, 0), "v1");
    assert_answer(read, "v1");
    leave_ttl(t, "k", MINUTE_MS);
}

CASE_ON(ON_PLAIN, an_old_value_stands_in_for_a_failed_load)
{
    t->source_options.stale_if_error_ms = HOUR_MS;
    l1_loop *loop = open_with_loader(t);
    outdate_k(t, loop);
    answer *read = loop_read(loop, t->source, "k");
    l1_load_finish(await_load(loop, 1), L1_ERR_TIMEOUT);
    assert_answer(read, STALE("v1"));
}

CASE_ON(ON_PLAIN, it_also_runs_refreshes)
{
    t->source_options.stale_ms = HOUR_MS;
    l1_loop *loop = open_with_loader(t);
    outdate_k(t, loop);
    assert_answer(loop_read(loop, t->source, "k"), STALE("v1"));
    finish(await_load(loop, 1), "v2");
    RUN_UNTIL(loop, strcmp(client_text(t->other, "GET k"), "v2") == 0);
}

CASE_ON(ON_PLAIN, readers_stop_waiting_for_a_forgotten_load)
{
    t->source_options.timeout_ms = t->source_options.lease_ms = BRIEF_MS;
    t->source_options.max_concurrent_loads = 1;
    l1_loop *loop = open_with_loader(t);
    while (begun.count == 0)
        assert_answer(loop_read(loop, t->source, "k"), TIMED_OUT);
    answer *patient = loop_read_with(loop, t->source, "k", 0, PATIENCE_MS);
    finish(await_load(loop, 1), "v2");
    finish(begun.loads[0], "late");
    assert_answer(patient, "v2");
    close_loop(loop);
    assert_stored(t, "k", "v2");
}

CASE_ON(ON_PLAIN, a_load_may_finish_after_its_loop_has_closed)
{
    l1_loop *loop = open_with_loader(t);
    answer *read = loop_read(loop, t->source, "k");
    l1_load *load = await_load(loop, 0);
    close_loop(loop);
    assert_answer(read, CANCELLED);
    assert_outcome(start_keyed_call(finish, load, "v1"), SUCCEEDED);
    assert_stored(t, "k", "v1");
}

CASE_ON(ON_PLAIN, a_close_gives_up_the_lease_of_a_load_that_has_not_begun)
{
    use_proxy(t);
    l1_loop *loop = open_with_loader(t);
    proxy_hold(t->proxy, COMMAND_REPLIES);
    loop_read(loop, t->source, "k");
    RUN_UNTIL(loop, find_companion(t, "k").len != 0);
    proxy_release(t->proxy, ALL_LANES);
    close_loop(loop);
    assert_int_equal(begun.count, 0);
    l1_ticket_abandon(take_ticket(t->source, "k"));
}

CASE_ON(ON_PLAIN, waiting_for_another_process_takes_no_place_under_the_limit)
{
    t->source_options.max_concurrent_loads = 1;
    l1_loop *loop = open_with_loader(t);
    l1_load *ticket = take_ticket(open_source(t), "theirs");
    answer *theirs = loop_read(loop, t->source, "theirs");
    answer *ours = loop_read(loop, t->source, "ours");
    finish(await_load(loop, 0), "v1");
    assert_answer(ours, "v1");
    assert_ok(fill_ticket(ticket, "v2"));
    assert_answer(theirs, "v2");
}

static struct {
    l1_loop *loop;
    l1_source *source;
    answer *part;
} nested;

static void begin_with_a_part(void *context, l1_bytes key, l1_load *load)
{
    begin(context, key, load);
    if (begun.count == 1)
        nested.part = loop_read(nested.loop, nested.source, "part");
}

CASE_ON(ON_PLAIN, a_loader_may_read_another_key_at_the_limit)
{
    t->source_options.max_concurrent_loads = 1;
    l1_loop *loop = nested.loop = open_with_loader(t);
    nested.source = t->source;
    assert_ok(l1_loop_set_loader(loop, t->source, begin_with_a_part, &begun));
    answer *whole = loop_read(loop, t->source, "whole");
    finish(await_load(loop, 1), "v1");
    assert_answer(nested.part, "v1");
    finish(begun.loads[0], "v2");
    assert_answer(whole, "v2");
}
