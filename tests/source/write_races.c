/* G6 and G7: whatever overlaps a write-through put, the older value does not stay cached. */
#include "writing.h"

#include "child.h"

#include <signal.h>
#include <stdlib.h>

static void open_two(fixture *t)
{
    use_write_through(t);
    open_source(t);
    open_source(t);
}

/* ---- Writers that move one step at a time: begin, commit, return ---- */

enum {
    MAX_WRITERS = 3,
    STEPS = 3
};

typedef struct writer {
    const char *value;
    call *running;
    atomic_int allowed, taken;
} writer;

static writer writers[MAX_WRITERS];

static void finish_step(writer *self, int step)
{
    self->taken = step;
    BLOCK_WHILE(self->allowed == step);
}

static l1_status store_in_steps(void *context, l1_batch *batch)
{
    const l1_write *write = l1_batch_get(batch, 0);
    /* Only the first writer ever deletes. */
    writer *self = &writers[write->deleted ? 0 : *(const char *)write->value.data - 'a'];
    finish_step(self, 1);
    l1_status status = origin_store(context, batch);
    finish_step(self, 2);
    return status;
}

/* Each letter of the schedule is the next step of that writer. */
static void play(fixture *t, const char *schedule, bool first_deletes)
{
    static const char *const values[MAX_WRITERS] = {"a", "b", "c"};
    for (size_t i = 0; i < MAX_WRITERS; i++)
        writers[i] = (writer){.value = i == 0 && first_deletes ? ABSENT : values[i]};
    for (const char *letter = schedule; *letter; letter++) {
        size_t index = (size_t)(*letter - 'a');
        writer *next = &writers[index];
        int step = ++next->allowed;
        if (step == 1)
            next->running = start_put(t->sources[index % t->source_count], "k", next->value);
        if (step < STEPS)
            WAIT_UNTIL(next->taken == step);
        else
            assert_outcome(next->running, SUCCEEDED);
    }
    finish_calls();
    assert_tiers_agree(t, "k");
}

static void play_every_order_of_two(fixture *t, size_t processes, bool first_deletes)
{
    t->source_options.store = store_in_steps;
    for (size_t i = 0; i < processes; i++)
        open_source(t);
    for (unsigned turns = 0; turns < 1U << (2 * STEPS); turns++) {
        char schedule[2 * STEPS + 1] = "";
        for (size_t i = 0; i + 1 < sizeof schedule; i++)
            schedule[i] = turns >> i & 1 ? 'b' : 'a';
        /* Between two puts, it makes no difference which is called the first. */
        if (__builtin_popcount(turns) == STEPS && (first_deletes || schedule[0] == 'a'))
            play(t, schedule, first_deletes);
    }
}

CASE(two_puts_in_one_process_in_every_order)
{
    play_every_order_of_two(t, 1, false);
}

CASE(two_puts_in_two_processes_in_every_order)
{
    play_every_order_of_two(t, 2, false);
}

CASE(a_put_and_a_delete_in_every_order)
{
    play_every_order_of_two(t, 2, true);
}

CASE(a_third_writer_is_not_misled_by_a_second_that_came_and_went)
{
    static const char *const schedules[] = {"abbbccaac", "abbbcaacc", "aabbbccca", "abbbcccaa",
                                            "abaaccbbc", "abbbccaca", "abccbaabc"};
    t->source_options.store = store_in_steps;
    for (size_t i = 0; i < MAX_WRITERS; i++)
        open_source(t);
    for (size_t i = 0; i < COUNT_OF(schedules); i++)
        play(t, schedules[i], false);

    /* Once the crowd has gone, puts are cached again. */
    play(t, "bbb", false);
    assert_stored(t, "k", "b");
}

/* ---- Loads ---- */

CASE(a_load_that_began_before_a_put_is_not_stored)
{
    open_two(t);
    origin_put(&t->origin, "k", "v1");
    static const char *const values[] = {"v2", ABSENT, "v3"};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        assert_ok(invalidate(t->source, "k"));
        call *reader = start_held_load(t, t->source, "k");
        origin_admit(&t->origin);
        assert_ok(put(t->sources[i % 2], "k", values[i]));
        origin_release(&t->origin);
        call_outcome(reader);
        assert_tiers_agree(t, "k");
    }
}

CASE(a_load_inside_a_put_neither_waits_for_it_nor_outlives_it)
{
    open_two(t);
    origin_put(&t->origin, "k", "v1");
    call *writing = start_held_put(t, t->sources[1], BEFORE_COMMIT, "k", "v2");
    assert_read(t->source, "k", "v1");
    origin_release(&t->origin);
    assert_outcome(writing, SUCCEEDED);
    assert_tiers_agree(t, "k");
}

CASE(a_load_that_begins_inside_a_put_and_ends_after_it_is_not_stored)
{
    t->source_options.flags |= L1_EXCLUSIVE_KEYS;
    open_two(t);
    origin_put(&t->origin, "k", "v1");
    call *writing = start_held_put(t, t->sources[1], BEFORE_COMMIT, "k", "v2");
    call *reader = start_held_load(t, t->source, "k");
    origin_release_at(&t->origin, BEFORE_COMMIT);
    assert_outcome(writing, SUCCEEDED);
    origin_release(&t->origin);
    call_outcome(reader);
    assert_tiers_agree(t, "k");
}

/* ---- A put of v1 that has committed, and is slow to tell Redis ---- */

static call *start_slow_put(fixture *t)
{
    open_two(t);
    return start_held_put(t, t->source, AFTER_COMMIT, "k", "v1");
}

static void assert_overtaken(fixture *t, call *slow)
{
    origin_release(&t->origin);
    assert_outcome(slow, SUCCEEDED);
    assert_row(t, "k", "v2");
    WAIT_UNTIL(source_stats(t->source).pending_invalidations == 0);
    assert_tiers_agree(t, "k");
}

CASE(an_invalidation_fences_a_put)
{
    call *slow = start_slow_put(t);
    origin_put(&t->origin, "k", "v2");
    assert_ok(invalidate(t->sources[1], "k"));
    assert_overtaken(t, slow);
}

CASE(a_plain_set_fences_a_put)
{
    call *slow = start_slow_put(t);
    origin_put(&t->origin, "k", "v2");
    assert_ok(set_text(t->caches[1], "k", "v2"));
    assert_overtaken(t, slow);
}

CASE(a_put_that_outlasts_the_lease_is_fenced)
{
    t->source_options.lease_ms = 20;
    call *slow = start_slow_put(t);
    wait_out(now_ms(), 40);
    assert_ok(put(t->sources[1], "k", "v2"));
    assert_overtaken(t, slow);
}

CASE_ON(ON_ONE_SERVER, a_put_is_fenced_across_a_restart_of_redis)
{
    call *slow = start_slow_put(t);
    restart_server(t);
    assert_ok(put(open_source(t), "k", "v2"));
    WAIT_UNTIL(l1_sync(t->caches[0]) == L1_OK && l1_sync(t->caches[1]) == L1_OK);
    assert_overtaken(t, slow);
}

CASE(a_put_that_began_without_redis_is_fenced)
{
    use_write_through(t);
    t->options.flags |= L1_FAIL_FAST;
    use_proxy(t);
    open_source(t);
    cut_off(t);
    call *slow = start_held_put(t, t->source, AFTER_COMMIT, "k", "v1");
    t->options.url = t->url;
    assert_ok(put(open_source(t), "k", "v2"));
    reconnect_fleet(t);
    assert_overtaken(t, slow);
}

CASE(a_cache_write_that_the_network_delays_is_fenced)
{
    use_write_through(t);
    use_proxy(t);
    open_source(t);
    call *slow = start_held_put(t, t->source, AFTER_COMMIT, "k", "v1");
    proxy_hold(t->proxy, COMMAND_REQUESTS);
    origin_release(&t->origin);
    proxy_await_held(t->proxy, COMMAND_REQUESTS, "v1");
    t->options.url = t->url;
    assert_ok(put(open_source(t), "k", "v2"));
    proxy_release(t->proxy, COMMAND_REQUESTS);
    assert_overtaken(t, slow);
}

static void die_in_a_put(fixture *t)
{
    start_held_put(t, open_source(t), BEFORE_COMMIT, "k", "v1");
    raise(SIGKILL);
}

CASE(a_writer_that_was_killed_blocks_neither_readers_nor_writers)
{
    use_write_through(t);
    child_await_signal(child_start(t, die_in_a_put), SIGKILL);
    assert_read(open_source(t), "k", ABSENT);
    assert_ok(put(t->source, "k", "v2"));
    assert_tiers_agree(t, "k");
}

static void put_and_read(void *context, size_t index)
{
    fixture *t = context;
    l1_source *source = t->sources[index % t->source_count];
    for (size_t round = 0; round < 5; round++) {
        put(source, "k", index == 0 ? ABSENT : formatted("%zu.%zu", index, round));
        source_text(source, "k");
    }
}

CASE(racing_threads_leave_every_tier_in_agreement)
{
    open_two(t);
    for (size_t burst = 1; burst <= 10; burst++) {
        run_threads(4, put_and_read, t);
        assert_int_equal(t->origin.commits, 20 * burst);
        assert_tiers_agree(t, "k");
    }
}
