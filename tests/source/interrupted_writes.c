/*
 * A write-through write takes several steps, and so does a write-behind one in a cluster. The cache
 * recovers from a stop at any.
 */
#include "nodes.h"
#include "writing.h"

/* Returns a source behind the proxy. t->source is not. */
static l1_source *open_pair(fixture *t)
{
    use_write_behind(t);
    open_source(t);
    use_proxy(t);
    return open_source(t);
}

static call *stop_once_pending(fixture *t, l1_source *writer, const char *key, const char *value)
{
    proxy_hold(t->proxy, COMMAND_LINK);
    call *writing = start_put(writer, key, value);
    step_until(t, writing, is_write_pending);
    return writing;
}

CASE_ON(ON_CLUSTER, a_write_whose_outcome_is_unknown_does_not_leave_the_old_value_cached)
{
    l1_source *writer = open_pair(t);
    load_into_l1(t, "k", "v1");
    call *writing = stop_once_pending(t, writer, "k", "v2");
    proxy_cut(t->proxy, COMMAND_LINK);
    proxy_release(t->proxy, COMMAND_LINK);
    call_outcome(writing);
    await_read(t->source, "k", "v2");
    assert_row(t, "k", "v1");
}

/* The value that it is about to cache could be older than a dead writer's. */
CASE_ON(ON_CLUSTER, a_flush_fences_a_writer_under_way_even_if_the_cached_value_is_right)
{
    l1_source *writer = open_pair(t);
    load_into_l1(t, "k", "v1");
    call *writing = stop_once_pending(t, writer, "k", "v1");
    assert_flushes(t->source);
    proxy_release(t->proxy, COMMAND_LINK);
    assert_outcome(writing, SUCCEEDED);
    assert_stored(t, "k", NOTHING);
}

static const char *key_away_from_the_backlog(fixture *t)
{
    assert_ok(put(t->source, "first", "v1"));
    assert_flushes(t->source);
    for (size_t i = 0; i < SHARD_COUNT; i++) {
        redis_server *primary = &t->deployment->nodes[i];
        if (client_integer(direct(primary), "EVAL %s 0",
                           "return #redis.call('KEYS', '*records')") == 0)
            return key_on(t, primary, "k");
    }
    fail_msg("every primary has a backlog");
    return "";
}

CASE_ON(ON_CLUSTER, a_write_stays_pending_until_a_flusher_has_seen_to_its_cached_value)
{
    t->source_options.lease_ms = 50;
    use_write_behind(t);
    open_source(t);
    use_proxy(t);
    /* Until it knows that the key's primary is down, it waits for its whole timeout. */
    t->options.timeout_ms = BRIEF_MS;
    t->options.flags |= L1_OPEN_OFFLINE;
    l1_source *flusher = open_source(t);
    const char *key = key_away_from_the_backlog(t);
    assert_ok(put(t->source, key, "v2"));
    client_run(t->other, "SET %s v1", key);

    proxy_focus(t->proxy, owner_of(t, key));
    cut_off(t);
    size_t batches = t->origin.batches;
    call *flushing = start_flush(flusher);
    WAIT_UNTIL(t->origin.batches >= batches + 2);
    assert_row(t, key, "v2");
    proxy_turn_away(t->proxy, false);
    assert_outcome(flushing, SUCCEEDED);
    assert_stored(t, key, NOTHING);
}

/* Redis is as it would stay if the writer died now. */
static void assert_ends_within(fixture *t, const char *key, long long least_ms, long long most_ms)
{
    assert_in_range(client_integer(t->other, "PTTL %s", key), least_ms, most_ms);
}

CASE(an_old_value_has_a_minute_left_once_the_origin_has_a_write)
{
    use_write_through(t);
    t->source_options.ttl_ms = L1_FOREVER;
    open_source(t);
    const char *const keys[] = {"k0", "k1"};
    const char *const writes[] = {"v2", ABSENT};
    for (size_t i = 0; i < COUNT_OF(writes); i++) {
        const char *key = keys[i];
        load_into_l1(t, key, "v1");
        call *writing = start_held_put(t, t->source, AFTER_COMMIT, key, writes[i]);
        assert_ends_within(t, key, 1, MINUTE_MS);
        origin_release(&t->origin);
        assert_outcome(writing, SUCCEEDED);
    }
    assert_int_equal(client_integer(t->other, "PTTL k0"), -1);
}

CASE(a_write_under_way_leaves_the_old_value_its_stale_window)
{
    use_write_through(t);
    t->source_options.ttl_ms = t->source_options.stale_ms = HOUR_MS;
    open_source(t);
    load_into_l1(t, "k", "v1");
    call *writing = start_held_put(t, t->source, AFTER_COMMIT, "k", "v2");
    assert_ends_within(t, "k", HOUR_MS, HOUR_MS + MINUTE_MS);
    origin_release(&t->origin);
    assert_outcome(writing, SUCCEEDED);
}

CASE(a_row_that_is_loaded_under_a_write_has_a_minute_left)
{
    use_write_through(t);
    t->source_options.ttl_ms = HOUR_MS;
    open_source(t);
    call *writing = start_held_put(t, t->source, BEFORE_COMMIT, "row:1", "v2");
    await_read(t->source, "row:1", "row:1");
    assert_ends_within(t, "row:1", 1, MINUTE_MS);
    origin_release(&t->origin);
    assert_outcome(writing, SUCCEEDED);
    assert_tiers_agree(t, "row:1");
}
