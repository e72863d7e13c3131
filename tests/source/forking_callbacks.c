/* A callback forks, and both processes return from it into the library. */
#include "child.h"
#include "loops.h"
#include "writing.h"

EVERY_CASE_FORKS;

/* 0 in the child. */
static pid_t child;

static l1_status load_and_fork(void *context, l1_bytes key, l1_load *load)
{
    (void)key;
    child = child_fork(context);
    return l1_load_set_value(load, l1_str(child != 0 ? "parent" : "child"));
}

CASE_ONCE(only_the_parent_stores_what_a_loader_gave)
{
    use_loader(t, load_and_fork);
    const char *outcome = source_text(open_source(t), "k");
    if (child == 0) {
        assert_string_equal(outcome, "child");
        await_read(t->source, "k", "parent");
        child_exit(t);
    }
    assert_string_equal(outcome, "parent");
    child_finish(child);
    assert_stored(t, "k", "parent");
}

static l1_status store_and_fork(void *context, l1_batch *batch)
{
    fixture *t = context;
    l1_status status = origin_store(&t->origin, batch);
    child = child_fork(t);
    return status;
}

CASE_ONCE(both_finish_a_put_and_leave_no_old_value)
{
    use_loader(t, NULL);
    t->source_options.store = store_and_fork;
    client_run(t->other, "SET k old");
    assert_ok(put(open_source(t), "k", "new"));
    if (child == 0)
        child_exit(t);
    child_finish(child);
    assert_string_not_equal(client_text(t->other, "GET k"), "old");
    assert_row(t, "k", "new");
}

static void fork_in_callback(answer *first)
{
    child = child_fork(first->context);
}

static void assert_only_the_parent_goes_on(fixture *t, void (*run)(l1_loop *loop))
{
    l1_loop *loop = open_loop(open_cache(t));
    answer *calls[] = {loop_get(loop, "a"), loop_get(loop, "b")};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        assert_true(l1_loop_cancel(loop, calls[i]->call.id));
    calls[0]->then = fork_in_callback;
    calls[0]->context = t;
    run(loop);
    assert_int_equal(calls[1]->callbacks, child != 0);
    if (child == 0)
        child_exit(t);
    child_finish(child);
}

CASE_ONCE(a_loop_runs_its_other_callbacks_only_in_the_parent)
{
    assert_only_the_parent_goes_on(t, l1_loop_run);
}

CASE_ONCE(so_does_one_that_is_closing)
{
    assert_only_the_parent_goes_on(t, close_loop);
}
