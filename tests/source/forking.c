/* A source works in a child, on threads of its own, and what was under way stays the parent's. */
#include "writing.h"

#include "child.h"

#include <signal.h>

EVERY_CASE_FORKS;

static void do_nothing(fixture *t)
{
    (void)t;
}

static void load_a_row(fixture *t)
{
    assert_read(t->source, "row:child", "row:child");
}

/* One child closes the source without ever using it, and one after starting it up. */
static void let_children_come_and_go(fixture *t)
{
    run_in_child(t, do_nothing);
    run_in_child(t, load_a_row);
}

/* ---- The child's own work ---- */

static void read_and_write(fixture *t)
{
    client_run(t->other, "SET changed v2");
    assert_read(t->source, "changed", "v2");
    assert_read(t->source, "row:1", "row:1");
    await_hit(t, "row:1", "row:1");
    assert_ok(put(t->source, "k", "v2"));
    assert_row(t, "k", "v2");
}

CASE(a_child_reads_loads_and_writes_and_serves_nothing_inherited)
{
    use_write_through(t);
    open_source(t);
    load_into_l1(t, "changed", "v1");
    load_into_l1(t, "k", "v1");
    run_in_child(t, read_and_write);
    sync_fleet(t);
    assert_read(t->source, "k", "v2");
    assert_read(t->source, "row:1", "row:1");
    assert_int_equal(t->origin.loads, 2);
    assert_int_equal(stats_of(t->cache).reconnects, 0);
}

static void read_the_changed_row(fixture *t)
{
    origin_put(&t->origin, "k", "v2");
    assert_read(t->source, "k", "v2");
}

CASE(a_child_does_not_serve_what_the_parent_loaded_without_redis)
{
    t->options.flags |= L1_FAIL_FAST;
    use_proxy(t);
    open_source(t);
    cut_off(t);
    origin_put(&t->origin, "k", "v1");
    assert_read(t->source, "k", "v1");
    assert_read(t->source, "k", "v1");
    run_in_child(t, read_the_changed_row);
}

static void watch_a_renewal(fixture *t)
{
    l1_load *ticket = take_ticket(t->source, "k");
    l1_bytes lease = find_companion(t, "k");
    client_run(t->other, "PEXPIRE %b %d", lease.data, lease.len, HOUR_MS);
    WAIT_UNTIL(client_integer(t->other, "PTTL %b", lease.data, lease.len) < MINUTE_MS);
    l1_ticket_abandon(ticket);
}

CASE(a_child_renews_its_own_leases)
{
    t->source_options.lease_ms = 4 * BRIEF_MS;
    open_source(t);
    load_a_row(t);
    run_in_child(t, watch_a_renewal);
}

static void take_a_lease_that_the_parent_gets(fixture *t)
{
    l1_load *ticket = take_ticket(t->source, "k");
    raise(SIGSTOP);
    assert_status(fill_ticket(ticket, "child"), L1_NOT_STORED);
}

CASE(a_child_draws_tokens_of_its_own)
{
    open_source(t);
    load_a_row(t);
    pid_t children[2];
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        children[i] = child_start(t, take_a_lease_that_the_parent_gets);
        child_await_signal(children[i], SIGSTOP);
        assert_string_not_equal(companion_text(t, "k"), NOTHING);
        l1_bytes lease = find_companion(t, "k");
        client_run(t->other, "DEL %b", lease.data, lease.len);
    }
    l1_load *ticket = take_ticket(t->source, "k");
    for (size_t i = 0; i < COUNT_OF(children); i++)
        child_resume_and_finish(children[i]);
    assert_ok(fill_ticket(ticket, "parent"));
}

/* ---- The parent's loads ---- */

static l1_load *tickets[3];
static l1_rebuild *rebuilds[2];

static void end_what_was_inherited(fixture *t)
{
    assert_status(fill_ticket(tickets[0], "child"), L1_NOT_STORED);
    load_a_row(t);
    assert_status(fill_ticket(tickets[1], "child"), L1_NOT_STORED);
    l1_ticket_abandon(tickets[2]);
    assert_read(t->source, "row:later", "row:later");
}

CASE(tickets_stay_the_parents_and_take_none_of_the_childs_room)
{
    t->source_options.max_concurrent_loads = COUNT_OF(tickets);
    t->source_options.flags |= L1_EXCLUSIVE_KEYS;
    open_source(t);
    for (size_t i = 0; i < COUNT_OF(tickets); i++)
        tickets[i] = take_ticket(t->source, formatted("k%zu", i));
    run_in_child(t, end_what_was_inherited);
    for (size_t i = 0; i < COUNT_OF(tickets); i++)
        assert_ok(fill_ticket(tickets[i], "parent"));
}

static void end_the_rebuilds(fixture *t)
{
    l1_rebuild_abandon(rebuilds[0]);
    assert_status(l1_rebuild_commit(rebuilds[1]), L1_NOT_STORED);
    assert_true(l1_source_may_exist(t->source, l1_str("unknown")));
}

CASE(a_rebuild_stays_the_parents)
{
    t->source_options.filter_keys = 1000;
    open_source(t);
    for (size_t i = 0; i < COUNT_OF(rebuilds); i++)
        assert_ok(l1_rebuild_begin(t->source, &rebuilds[i]));
    run_in_child(t, end_the_rebuilds);
    assert_ok(l1_rebuild_commit(rebuilds[1]));
    l1_rebuild_abandon(rebuilds[0]);
    assert_false(l1_source_may_exist(t->source, l1_str("unknown")));
}

static void wait_for_the_parents_load(fixture *t)
{
    call *waiter = start_waiter(t->source, "row:1");
    raise(SIGSTOP);
    assert_outcome(waiter, "row:1");
    assert_int_equal(t->origin.loads, 1);
}

CASE(a_child_waits_for_the_parents_load_as_any_other_process_would)
{
    call *loader = start_held_load(t, open_source(t), "row:1");
    call *waiter = start_waiter(t->source, "row:1");
    pid_t child = child_start(t, wait_for_the_parents_load);
    child_await_signal(child, SIGSTOP);
    origin_release(&t->origin);
    assert_outcome(loader, "row:1");
    assert_outcome(waiter, "row:1");
    child_resume_and_finish(child);
    assert_int_equal(source_stats(t->source).fenced, 0);
}

/* ---- Refresh threads ---- */

static atomic_int starts, stops;

static void count_start(void *context)
{
    (void)context;
    starts++;
}

static void count_stop(void *context)
{
    (void)context;
    stops++;
}

static void close_without_a_thread(fixture *t)
{
    close_caches(t);
    assert_int_equal(starts, 1);
    assert_int_equal(stops, 0);
}

static void refresh_on_a_new_thread(fixture *t)
{
    size_t loads = t->origin.loads;
    assert_read(t->source, "third", STALE("v1"));
    await_read(t->source, "third", "v2");
    assert_int_equal(source_stats(t->source).queued_refreshes, 0);
    close_caches(t);
    assert_int_equal(t->origin.loads, loads + 1);
    assert_int_equal(starts, 2);
    assert_int_equal(stops, 1);
}

CASE(a_child_starts_refresh_threads_when_used_and_runs_none_of_the_parents_refreshes)
{
    static const char *const keys[] = {"running", "queued", "third"};
    starts = stops = 0;
    t->source_options.refresh_threads = 1;
    t->source_options.stale_ms = HOUR_MS;
    t->source_options.thread_start = count_start;
    t->source_options.thread_stop = count_stop;
    open_source(t);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        load_into_l1(t, keys[i], "v1");
        origin_put(&t->origin, keys[i], "v2");
        leave_ttl(t, keys[i], MINUTE_MS);
    }
    assert_outcome(start_held_load(t, t->source, "running"), STALE("v1"));
    assert_read(t->source, "queued", STALE("v1"));
    run_in_child(t, close_without_a_thread);
    run_in_child(t, refresh_on_a_new_thread);
    origin_release(&t->origin);
    await_get(t->cache, "running", "v2");
    await_get(t->cache, "queued", "v2");
    assert_int_equal(source_stats(t->source).fenced, 0);
}

/* ---- Retries and second deletes ---- */

static void retry_only_its_own(fixture *t)
{
    assert_status(invalidate(t->source, "childs"), L1_ERR_SERVER);
    assert_int_equal(source_stats(t->source).pending_invalidations, 1);
    raise(SIGSTOP);
    WAIT_UNTIL(source_stats(t->source).pending_invalidations == 0);
}

CASE_ON(ON_ONE_SERVER, each_process_retries_its_own_invalidations)
{
    client_run(t->other, "MSET parents v1 childs v1");
    open_source(t);
    client_run(t->other, "CONFIG SET min-replicas-to-write 9");
    assert_status(invalidate(t->source, "parents"), L1_ERR_SERVER);
    pid_t child = child_start(t, retry_only_its_own);
    child_await_signal(child, SIGSTOP);
    client_run(t->other, "CONFIG SET min-replicas-to-write 0");
    WAIT_UNTIL(source_stats(t->source).pending_invalidations == 0);
    assert_stored(t, "parents", NOTHING);
    client_run(t->other, "SET parents v2");
    child_resume_and_finish(child);
    assert_stored(t, "childs", NOTHING);
    assert_stored(t, "parents", "v2");
}

CASE(second_deletes_stay_the_parents)
{
    t->source_options.double_delete_ms = HOUR_MS;
    t->source_options.close_timeout_ms = L1_OFF;
    assert_ok(invalidate(open_source(t), "k"));
    client_run(t->other, "SET k old");
    let_children_come_and_go(t);
    assert_stored(t, "k", "old");
    close_caches(t);
    assert_stored(t, "k", NOTHING);
}

/* ---- Writes ---- */

CASE(a_put_that_is_under_way_stays_the_parents)
{
    use_write_through(t);
    call *writing = start_held_put(t, open_source(t), AFTER_COMMIT, "k", "v1");
    let_children_come_and_go(t);
    origin_release(&t->origin);
    assert_outcome(writing, SUCCEEDED);
    assert_stored(t, "k", "v1");
}

CASE(a_child_that_only_closes_flushes_none_of_the_parents_writes)
{
    use_write_behind(t);
    t->source_options.close_timeout_ms = PATIENCE_MS;
    assert_ok(put(open_source(t), "k", "v1"));
    run_in_child(t, do_nothing);
    assert_int_equal(backlog_of(t->source).pending, 1);
    assert_flushes(t->source);
    assert_row(t, "k", "v1");
}

static void write_and_flush_unasked(fixture *t)
{
    raise(SIGSTOP);
    assert_increment(t->source, "n", 1, "2");
    assert_ok(put(t->source, "k", "v1"));
    await_row(t, "n", "2");
    await_row(t, "k", "v1");
}

CASE(a_child_counts_on_and_flushes_after_its_parent_has_closed)
{
    use_write_behind(t);
    t->source_options.flush_batch_size = 2;
    assert_increment(open_source(t), "n", 1, "1");
    pid_t child = child_start(t, write_and_flush_unasked);
    child_await_signal(child, SIGSTOP);
    close_caches(t);
    child_resume_and_finish(child);
}

static void write_once(fixture *t)
{
    assert_ok(put(t->source, "k", "v1"));
}

/* On one server, no flusher would mend the cache after a writer that died between steps. */
CASE_ON(ON_PLAIN, a_childs_first_write_behind_is_one_step_too)
{
    use_write_behind(t);
    use_proxy(t);
    open_source(t);
    run_in_child(t, write_once);
    assert_int_equal(proxy_count_seen(t->proxy, COMMAND_REQUESTS, "l1v1 write"), 0);
}

static void fail_to_take_the_parents_batch(fixture *t)
{
    assert_read(t->source, "k", "v1");
    assert_status(l1_source_flush(t->source, BRIEF_MS / 3), L1_ERR_TIMEOUT);
    close_caches(t);
    assert_int_equal(t->origin.batches, 1);
}

CASE(a_batch_that_the_parent_is_flushing_stays_the_parents)
{
    use_write_behind(t);
    assert_ok(put(open_source(t), "k", "v1"));
    call *flushing = start_held_flush(t, t->source, BEFORE_COMMIT);
    run_in_child(t, do_nothing);
    run_in_child(t, fail_to_take_the_parents_batch);
    assert_int_equal(backlog_of(t->source).pending, 1);
    origin_release(&t->origin);
    assert_outcome(flushing, SUCCEEDED);
    assert_int_equal(t->origin.batches, 1);
}

/* ---- At any moment ---- */

static atomic_bool is_forking;

static const char *keep_busy(void *source, const char *key)
{
    for (uint64_t start_ms = now_ms(); is_forking && now_ms() - start_ms < PATIENCE_MS;) {
        if (put(source, key, "v1") != L1_OK || invalidate(source, key) != L1_OK ||
            strcmp(source_text(source, key), "v1") != 0)
            return "failed";
    }
    return SUCCEEDED;
}

static void use_everything(fixture *t)
{
    assert_ok(put(t->source, "k", "v1"));
    assert_ok(invalidate(t->source, "row:child"));
    load_a_row(t);
    assert_read(t->source, "busy", "v1");
}

CASE(children_of_a_busy_parent_find_no_lock_held)
{
    use_write_through(t);
    t->source_options.double_delete_ms = 1;
    t->source_options.lease_ms = BRIEF_MS;
    assert_ok(put(open_source(t), "busy", "v1"));
    is_forking = true;
    call *workers[] = {start_keyed_call(keep_busy, t->source, "busy"),
                       start_keyed_call(keep_busy, t->source, "busy")};
    for (int i = 0; i < 10; i++)
        run_in_child(t, use_everything);
    is_forking = false;
    assert_outcome(workers[0], SUCCEEDED);
    assert_outcome(workers[1], SUCCEEDED);
}
