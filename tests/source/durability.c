/* G7: an accepted write reaches the origin through crashes, pauses, restarts and eviction. */
#include "writing.h"

#include "child.h"

#include <signal.h>

enum {
    SHORT_LEASE_MS = 40,
    LEASE_MS = 400 /* renewed in time even on a busy machine */
};

static void write_and_die(fixture *t)
{
    assert_ok(put(open_source(t), "k", "v1"));
    assert_increment(t->source, "n", 7, "7");
    raise(SIGKILL);
}

CASE(the_writes_of_a_killed_process_are_flushed_by_the_next)
{
    use_write_behind(t);
    child_await_signal(child_start(t, write_and_die), SIGKILL);
    t->source_options.flush_interval_ms = 10;
    open_source(t);
    await_row(t, "k", "v1");
    await_row(t, "n", "7");
}

/* In a cluster, or with tags, recording a write and caching it are separate steps. */
CASE(a_writer_that_stops_half_way_leaves_no_old_value_after_the_flush)
{
    static const char *const values[] = {"v2#red", "v2", ABSENT};
    use_write_behind(t);
    use_tags(t);
    open_source(t);
    use_proxy(t);
    l1_source *writer = open_source(t);
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        const char *key = values[i];
        load_into_l1(t, key, "v1");
        proxy_hold(t->proxy, COMMAND_LINK);
        call *writing = start_put(writer, key, values[i]);
        step_until(t, writing, is_write_pending);
        assert_flushes(t->source);
        assert_ok(l1_sync(t->cache));
        assert_read(t->source, key, values[i]);

        /* Nor does it bring its own value back when it wakes. */
        assert_ok(put(t->source, key, "v3#red"));
        assert_flushes(t->source);
        proxy_release(t->proxy, COMMAND_LINK);
        assert_outcome(writing, SUCCEEDED);
        assert_tiers_agree(t, key);
    }
}

static void die_while_flushing(fixture *t)
{
    t->source_options.lease_ms = SHORT_LEASE_MS;
    assert_ok(put(open_source(t), "k", "v1"));
    start_held_flush(t, t->source, BEFORE_COMMIT);
    raise(SIGKILL);
}

CASE(a_killed_flushers_batch_is_taken_over_unasked)
{
    use_write_behind(t);
    child_await_signal(child_start(t, die_while_flushing), SIGKILL);
    t->source_options.flush_interval_ms = 10;
    open_source(t);
    await_row(t, "k", "v1");
    WAIT_UNTIL(backlog_of(t->source).pending == 0);
}

CASE(a_slow_flusher_that_is_alive_keeps_its_batch)
{
    use_write_behind(t);
    t->source_options.lease_ms = LEASE_MS;
    assert_ok(put(open_source(t), "k", "v1"));
    call *flushing = start_held_flush(t, t->source, BEFORE_COMMIT);
    assert_status(l1_source_flush(open_source(t), LEASE_MS + BRIEF_MS / 2), L1_ERR_TIMEOUT);
    origin_release(&t->origin);
    assert_outcome(flushing, SUCCEEDED);
    assert_int_equal(t->origin.batches, 1);
}

/* Holds t->source's flush of v1 and its renewals, until another has flushed v2 and queued v3. */
static call *overtake_a_paused_flusher(fixture *t, const char *first_value)
{
    use_write_behind(t);
    t->origin.checks_versions = true;
    t->source_options.lease_ms = SHORT_LEASE_MS;
    use_proxy(t);
    assert_ok(put(open_source(t), "k", first_value));
    call *paused = start_held_flush(t, t->source, BEFORE_COMMIT);
    proxy_hold(t->proxy, COMMAND_REQUESTS);

    t->options.url = t->url;
    l1_source *successor = open_source(t);
    assert_ok(put(successor, "k", "v2"));
    assert_flushes(successor);
    assert_row(t, "k", "v2");
    assert_ok(put(successor, "k", "v3"));
    proxy_release(t->proxy, COMMAND_REQUESTS);
    origin_release(&t->origin);
    return paused;
}

CASE(a_paused_flusher_wakes_with_a_lower_version_and_clears_no_newer_write)
{
    assert_outcome(overtake_a_paused_flusher(t, "v1"), SUCCEEDED);
    WAIT_UNTIL(t->origin.outdated == 1);
    close_source(t, t->source);
    assert_string_not_equal(origin_text(&t->origin, "k"), "v1");
    assert_flushes(t->source);
    assert_row(t, "k", "v3");
}

CASE(a_paused_flushers_rejection_sets_no_newer_write_aside)
{
    call_outcome(overtake_a_paused_flusher(t, ILLEGAL));
    close_source(t, t->source);
    assert_flushes(t->source);
    assert_row(t, "k", "v3");
}

CASE(a_batch_whose_acknowledgement_is_lost_is_not_left_pending)
{
    use_write_behind(t);
    t->options.flags |= L1_FAIL_FAST;
    t->source_options.lease_ms = SHORT_LEASE_MS;
    t->origin.checks_versions = true;
    use_proxy(t);
    assert_ok(put(open_source(t), "k", "v1"));
    call *flushing = start_held_flush(t, t->source, AFTER_COMMIT);
    cut_off(t);
    origin_release(&t->origin);
    WAIT_UNTIL(log_count(&t->log, "flush failed") > 0);
    reconnect_fleet(t);
    call_outcome(flushing);
    assert_flushes(t->source);
    assert_int_equal(backlog_of(t->source).pending, 0);
    assert_int_equal(t->origin.commits, 1);
}

/* ---- Versions and restarts ---- */

static void assert_version_grows(fixture *t, const char *value)
{
    uint64_t before = origin_version(&t->origin, "k");
    WAIT_UNTIL(put(t->source, "k", value) == L1_OK);
    WAIT_UNTIL(l1_source_flush(t->source, 0) == L1_OK);
    assert_row(t, "k", value);
    assert_true(origin_version(&t->origin, "k") > before);
}

CASE(versions_grow_across_deletes_processes_flushall_and_restarts)
{
    use_write_behind(t);
    open_source(t);
    assert_version_grows(t, "v1");
    assert_version_grows(t, ABSENT);
    assert_version_grows(t, "v2");
    close_caches(t);
    open_source(t);
    for (int i = 0; i < 100; i++)
        assert_ok(put(t->source, "k", "busy"));
    assert_version_grows(t, "v3");
    client_run(t->other, "FLUSHALL");
    assert_version_grows(t, "v4");
    restart_server(t);
    assert_version_grows(t, "v5");
}

CASE_ON(ON_ONE_SERVER, a_flush_from_before_a_restart_clears_no_write_from_after_it)
{
    use_write_behind(t);
    assert_ok(put(open_source(t), "k", "v1"));
    call *flushing = start_held_flush(t, t->source, AFTER_COMMIT);
    restart_server(t);
    WAIT_UNTIL(put(t->source, "k", "v2") == L1_OK);
    origin_release(&t->origin);
    call_outcome(flushing);
    WAIT_UNTIL(l1_source_flush(t->source, 0) == L1_OK);
    assert_row(t, "k", "v2");
}

CASE_ON(ON_PLAIN, with_an_append_only_file_writes_outlive_a_crash_of_redis)
{
    static const char *const persistent[] = {"--appendonly", "yes", "--appendfsync", "always",
                                             NULL};
    t->server.extra_arguments = persistent;
    restart_server(t);
    use_write_behind(t);
    assert_ok(put(open_source(t), "k", "v1"));
    restart_server(t);
    WAIT_UNTIL(l1_source_flush(t->source, 0) == L1_OK);
    assert_row(t, "k", "v1");
}

/* ---- Eviction ---- */

CASE(opening_fails_where_the_policy_could_evict_and_says_how_to_fix_it)
{
    use_write_behind(t);
    open_cache(t);
    client_run(t->other, "CONFIG SET maxmemory 1gb");
    static const char *const evicting[] = {"allkeys-lru", "allkeys-lfu", "allkeys-random"};
    for (size_t i = 0; i < COUNT_OF(evicting); i++) {
        client_run(t->other, "CONFIG SET maxmemory-policy %s", evicting[i]);
        assert_fails(try_open_source(t, t->cache), L1_ERR_SERVER, evicting[i]);
        assert_true(mentions(l1_last_error(), "noeviction"));
        assert_true(mentions(l1_last_error(), "second cache"));
    }
    t->source_options.flags |= L1_ASSUME_NO_EVICTION;
    assert_ok(put(open_source(t), "k", "v1"));

    t->source_options.flags &= ~(uint32_t)L1_ASSUME_NO_EVICTION;
    static const char *const safe[] = {"noeviction", "volatile-lru", "volatile-ttl"};
    for (size_t i = 0; i < COUNT_OF(safe); i++) {
        client_run(t->other, "CONFIG SET maxmemory-policy %s", safe[i]);
        assert_ok(try_open_source(t, t->cache));
    }
}

CASE_ON(ON_ONE_SERVER, a_source_that_opened_without_redis_checks_before_its_first_write)
{
    use_write_behind(t);
    t->options.flags |= L1_OPEN_OFFLINE | L1_FAIL_FAST;
    client_run(t->other, "CONFIG SET maxmemory 1gb");
    client_run(t->other, "CONFIG SET maxmemory-policy allkeys-lru");
    use_proxy(t);
    cut_off(t);
    open_source(t);
    reconnect_fleet(t);
    assert_fails(put(t->source, "k", "v1"), L1_ERR_SERVER, "allkeys-lru");
    assert_increment(t->source, "n", 1, "L1_ERR_SERVER");
    assert_int_equal(backlog_of(t->source).pending, 0);
}

/* The check comes round only every few seconds, and does not depend on the tracking mode. */
CASE_ONCE(writes_are_refused_once_the_policy_has_changed_and_the_rest_still_drain)
{
    use_write_behind(t);
    assert_ok(put(open_source(t), "k", "v1"));
    client_run(t->other, "CONFIG SET maxmemory 1gb");
    client_run(t->other, "CONFIG SET maxmemory-policy allkeys-lru");
    WAIT_UNTIL(put(t->source, "k", "v1") == L1_ERR_SERVER);
    assert_flushes(t->source);
    assert_row(t, "k", "v1");
}

CASE_ON(ON_ONE_SERVER, the_policy_is_read_without_config_and_a_forbidden_info_is_named)
{
    use_write_behind(t);
    client_run(t->other, "ACL SETUSER app on >secret ~* +@all -config");
    t->options.url = login_url(t, "app:secret");
    assert_ok(put(open_source(t), "k", "v1"));
    client_run(t->other, "ACL SETUSER app -info");
    assert_fails(try_open_source(t, t->cache), L1_ERR_AUTH, "INFO");
    t->source_options.flags |= L1_ASSUME_NO_EVICTION;
    assert_ok(try_open_source(t, t->cache));
    assert_flushes(t->sources[1]);
    assert_row(t, "k", "v1");
}

/* ---- Replicas ---- */

CASE(too_few_replicas_time_the_write_out_and_hold_up_no_later_call)
{
    use_write_behind(t);
    t->source_options.min_replicas = 9;
    open_impatient_cache(t);
    assert_ok(try_open_source(t, t->cache));
    assert_status(put(t->source, "k", "v1"), L1_ERR_TIMEOUT);
    WAIT_UNTIL(set_text(t->cache, "k", "v2") == L1_OK);
}

static redis_server replica;

CASE_ON(ON_PLAIN, a_write_returns_only_once_a_replica_has_it)
{
    use_write_behind(t);
    t->source_options.min_replicas = 1;
    client_run(t->other, "CONFIG SET repl-diskless-sync no");
    assert_true(redis_server_start(&replica, NULL));
    redisContext *observer = client_connect(&replica);
    client_run(observer, "REPLICAOF 127.0.0.1 %d", t->server.port);
    assert_ok(put(open_source(t), "n", "1"));
    assert_string_equal(client_text(observer, "GET n"), "1");

    redis_server_pause(&replica);
    call *counting = start_increment(t->source, "n");
    WAIT_UNTIL(client_info(t->other, "blocked_clients") == 1);
    assert_false(call_has_ended(counting));
    redis_server_resume(&replica);
    assert_outcome(counting, "2");
    assert_string_equal(client_text(observer, "GET n"), "2");
    redisFree(observer);
    redis_server_stop(&replica);
}
