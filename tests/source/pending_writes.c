/* Write-behind: what it takes to accept a write, and what reads give until it is flushed. */
#include "writing.h"

static l1_source *open_writer(fixture *t)
{
    use_write_behind(t);
    return open_source(t);
}

/* Leaves a put of "changed" and a delete of "deleted" pending, over older rows. */
static void leave_two_pending(fixture *t)
{
    open_writer(t);
    load_into_l1(t, "changed", "old");
    load_into_l1(t, "deleted", "old");
    l1_source *writer = open_writer(t);
    assert_ok(put(writer, "changed", "new"));
    assert_ok(put(writer, "deleted", ABSENT));
}

static void assert_both_are_read(fixture *t)
{
    sync_fleet(t);
    for (size_t i = 0; i < t->source_count; i++) {
        assert_read(t->sources[i], "changed", "new");
        assert_read(t->sources[i], "deleted", ABSENT);
    }
}

static void assert_both_survived(fixture *t)
{
    assert_both_are_read(t);
    assert_row(t, "changed", "old");
    assert_int_equal(backlog_of(t->source).pending, 2);
    assert_flushes(t->source);
    assert_row(t, "changed", "new");
    assert_row(t, "deleted", ABSENT);
    assert_both_are_read(t);
}

CASE(a_write_returns_once_redis_has_it_and_before_the_origin_does)
{
    leave_two_pending(t);
    assert_stored(t, "changed", "new");
    assert_stored(t, "deleted", NOTHING);
    assert_ttl(t, l1_str("changed"), HOUR_MS);
    assert_int_equal(t->origin.batches, 0);
    assert_int_equal(source_stats(t->sources[1]).writes, 2);
    assert_both_are_read(t);
    await_hit(t, "changed", "new");
    assert_both_survived(t);
    assert_int_equal(backlog_of(t->source).pending, 0);
}

CASE_ON(ON_UNSHARDED, a_put_is_one_round_trip)
{
    use_proxy(t);
    assert_ok(put(open_writer(t), "k", "v1"));
    proxy_hold(t->proxy, TRACKING_REPLIES | COMMAND_REPLIES);
    call *writing = start_put(t->source, "k", "v2");
    await_stored(t, "k", "v2");
    assert_false(call_has_ended(writing));
    proxy_hold(t->proxy, COMMAND_REQUESTS);
    proxy_release(t->proxy, COMMAND_REPLIES);
    assert_outcome(writing, SUCCEEDED);
}

CASE(the_writer_reads_its_write_without_waiting_for_the_push)
{
    use_proxy(t);
    open_writer(t);
    load_into_l1(t, "k", "1");
    proxy_hold(t->proxy, TRACKING_REPLIES);
    assert_ok(put(t->source, "k", "2"));
    call *reader = start_read(t->source, "k");
    proxy_release(t->proxy, TRACKING_REPLIES);
    assert_outcome(reader, "2");

    await_hit(t, "k", "2");
    proxy_hold(t->proxy, TRACKING_REPLIES);
    assert_increment(t->source, "k", 1, "3");
    reader = start_read(t->source, "k");
    proxy_release(t->proxy, TRACKING_REPLIES);
    assert_outcome(reader, "3");
}

CASE(a_pending_write_does_not_expire)
{
    t->source_options.ttl_ms = 20;
    t->source_options.negative_ttl_ms = 20;
    origin_put(&t->origin, "changed", "old");
    origin_put(&t->origin, "deleted", "old");
    assert_ok(put(open_writer(t), "changed", "new"));
    assert_ok(put(t->source, "deleted", ABSENT));
    wait_out(now_ms(), 20);
    assert_stored(t, "changed", NOTHING);
    assert_both_survived(t);
}

CASE(a_pending_write_cannot_be_invalidated_or_deleted_away)
{
    leave_two_pending(t);
    l1_bytes keys[] = {l1_str("changed"), l1_str("deleted")};
    assert_ok(l1_source_invalidate(t->source, keys, COUNT_OF(keys)));
    assert_both_are_read(t);
    assert_ok(l1_mdel(t->cache, keys, COUNT_OF(keys), NULL, NULL));
    assert_both_are_read(t);
    client_run(t->other, "DEL changed deleted");
    assert_both_survived(t);
}

CASE(no_prefix_reaches_a_pending_write)
{
    leave_two_pending(t);
    t->source_options.name = "another";
    t->source_options.flags &= ~(uint32_t)L1_WRITE_BEHIND;
    l1_source *another = open_source(t);
    static const char *const prefixes[] = {"changed", "d", "l", "l1cache:test:", "{"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        assert_ok(l1_source_invalidate_prefix(t->source, l1_str(prefixes[i]), 0));
        assert_ok(l1_source_invalidate_prefix(another, l1_str(prefixes[i]), 0));
    }
    close_source(t, another);
    assert_both_survived(t);
}

CASE_ON(ON_ONE_SERVER, a_volatile_policy_evicts_the_value_but_not_the_pending_write)
{
    client_run(t->other, "CONFIG SET maxmemory-policy volatile-random");
    leave_two_pending(t);
    client_run(t->other, "CONFIG SET maxmemory 1");
    WAIT_UNTIL(client_integer(t->other, "EXISTS changed") == 0);
    client_run(t->other, "CONFIG SET maxmemory 0");
    assert_both_survived(t);
}

CASE(batch_reads_tickets_and_refreshes_all_see_a_pending_write)
{
    t->source_options.stale_ms = HOUR_MS;
    leave_two_pending(t);
    leave_ttl(t, "changed", MINUTE_MS);
    await_read(t->source, "changed", "new");

    l1_bytes keys[] = {l1_str("changed"), l1_str("deleted"), l1_str("row:1")};
    l1_value values[COUNT_OF(keys)];
    assert_ok(l1_source_invalidate(t->source, keys, COUNT_OF(keys)));
    assert_ok(l1_source_mget(t->source, keys, COUNT_OF(keys), values));
    assert_string_equal(value_text(&values[0]), "new");
    assert_string_equal(value_text(&values[1]), ABSENT);
    assert_string_equal(value_text(&values[2]), "row:1");
    release_all(values, COUNT_OF(keys));

    assert_ok(l1_source_invalidate(t->source, keys, COUNT_OF(keys)));
    for (size_t i = 0; i < 2; i++) {
        l1_load *ticket = NULL;
        l1_status status = l1_source_get_or_ticket(t->source, keys[i], NULL, values, &ticket);
        l1_ticket_abandon(ticket);
        assert_string_equal(consume_value(status, values), i == 0 ? "new" : ABSENT);
    }
    assert_int_equal(t->origin.loads, 3);
}

CASE_ON(ON_ONE_SERVER, a_pending_write_is_read_while_loads_are_refused_or_redis_is_full)
{
    t->source_options.max_concurrent_loads = 1;
    leave_two_pending(t);
    l1_load *ticket = take_ticket(t->source, "row:1");
    assert_ok(invalidate(t->source, "changed"));
    const char *while_limited = source_text_with(t->source, "changed", L1_BUSY_FAIL, 0);
    l1_ticket_abandon(ticket);
    assert_string_equal(while_limited, "new");

    assert_ok(invalidate(t->source, "changed"));
    assert_ok(invalidate(t->source, "deleted"));
    client_run(t->other, "CONFIG SET maxmemory 1");
    assert_both_are_read(t);
}

CASE(a_load_of_the_older_row_is_not_stored_even_after_the_flush)
{
    open_writer(t);
    l1_source *writer = open_writer(t);
    origin_put(&t->origin, "k", "old");
    call *reader = start_held_load(t, t->source, "k");
    origin_admit(&t->origin);
    assert_ok(put(writer, "k", "new"));
    assert_flushes(writer);
    client_run(t->other, "DEL k");
    origin_release(&t->origin);
    call_outcome(reader);
    assert_tiers_agree(t, "k");
}

CASE(a_write_that_is_being_flushed_is_still_read)
{
    leave_two_pending(t);
    call *flushing = start_held_flush(t, t->source, BEFORE_COMMIT);
    assert_ok(invalidate(t->source, "changed"));
    assert_ok(invalidate(t->source, "deleted"));
    assert_both_are_read(t);
    origin_release(&t->origin);
    assert_outcome(flushing, SUCCEEDED);
    assert_both_are_read(t);
}

CASE(with_delete_on_put_the_origins_own_form_is_read_after_the_flush)
{
    t->source_options.flags |= L1_DELETE_ON_PUT;
    assert_ok(put(open_writer(t), "k", "as given"));
    assert_stored(t, "k", NOTHING);
    assert_read(t->source, "k", "as given");
    call *flushing = start_held_flush(t, t->source, AFTER_COMMIT);
    origin_put(&t->origin, "k", "AS ALTERED");
    origin_release(&t->origin);
    assert_outcome(flushing, SUCCEEDED);
    assert_tiers_agree(t, "k");
}

static void lose_redis_with_a_write_pending(fixture *t)
{
    t->options.flags |= L1_FAIL_FAST;
    use_proxy(t);
    origin_put(&t->origin, "k", "old");
    assert_ok(put(open_writer(t), "k", "new"));
    cut_off(t);
}

CASE_ON(ON_PLAIN, a_ticket_that_is_taken_while_redis_is_down_warns_of_a_pending_write)
{
    t->source_options.flags |= L1_STALE_WHEN_DOWN;
    lose_redis_with_a_write_pending(t);
    l1_value value;
    l1_load *ticket = NULL;
    assert_status(l1_source_get_or_ticket(t->source, l1_str("k"), NULL, &value, &ticket),
                  L1_NOT_CACHED);
    assert_true(value.stale);
    assert_status(fill_ticket(ticket, "old"), L1_NOT_STORED);
}

CASE(while_redis_is_down_reads_and_writes_fail)
{
    lose_redis_with_a_write_pending(t);
    assert_read(t->source, "k", UNAVAILABLE);
    assert_read(t->source, "k", UNAVAILABLE);
    assert_status(put(t->source, "k", "newer"), L1_ERR_UNAVAILABLE);
    assert_status(put(t->source, "k", ABSENT), L1_ERR_UNAVAILABLE);
    assert_increment(t->source, "n", 1, UNAVAILABLE);
    assert_int_equal(t->origin.loads + t->origin.batches, 0);

    reconnect_fleet(t);
    await_read(t->source, "k", "new");
    assert_flushes(t->source);
    assert_row(t, "k", "new");
}

CASE(or_else_reads_are_marked_stale)
{
    t->source_options.flags |= L1_STALE_WHEN_DOWN;
    lose_redis_with_a_write_pending(t);
    assert_read(t->source, "k", STALE("old"));
    assert_read(t->source, "k", STALE("old"));
    assert_increment(t->source, "n", 1, UNAVAILABLE);
    reconnect_fleet(t);
    await_read(t->source, "k", "new");
}

CASE(a_read_that_can_only_see_that_the_key_is_missing_does_not_take_the_older_row)
{
    t->options.flags |= L1_FAIL_FAST;
    use_proxy(t);
    origin_put(&t->origin, "k", "old");
    assert_ok(put(open_writer(t), "k", "new"));
    assert_ok(invalidate(t->source, "k"));
    proxy_turn_away(t->proxy, true);
    proxy_cut(t->proxy, COMMAND_LINK);
    assert_string_not_equal(source_text(t->source, "k"), "old");
}

CASE_ON(ON_ONE_SERVER, an_invalidation_that_has_not_landed_does_not_uncover_the_older_row)
{
    leave_two_pending(t);
    client_run(t->other, "CONFIG SET min-replicas-to-write 9");
    assert_status(invalidate(t->source, "changed"), L1_ERR_SERVER);
    assert_string_not_equal(source_text(t->source, "changed"), "old");
    client_run(t->other, "CONFIG SET min-replicas-to-write 0");
    WAIT_UNTIL(source_stats(t->source).pending_invalidations == 0);
    assert_both_survived(t);
}

CASE(a_full_backlog_refuses_new_keys_and_changes_nothing)
{
    t->source_options.max_pending_writes = 2;
    leave_two_pending(t);
    load_into_l1(t, "k", "1");
    assert_fails(put(t->source, "k", "2"), L1_ERR_LIMITED, "max_pending_writes");
    assert_status(put(t->source, "k", ABSENT), L1_ERR_LIMITED);
    assert_increment(t->source, "k", 1, LIMITED);
    assert_tiers_agree(t, "k");

    /* A key that is already pending takes no more room. */
    assert_ok(put(t->source, "changed", "new"));
    assert_flushes(t->source);
    assert_row(t, "k", "1");
    assert_ok(put(t->source, "k", "2"));
}

CASE(sources_of_different_names_keep_their_writes_apart)
{
    assert_ok(put(open_writer(t), "mine", "v1"));
    t->source_options.name = "another";
    l1_source *another = open_writer(t);
    assert_int_equal(backlog_of(another).pending, 0);
    assert_ok(put(another, "theirs", "v1"));
    assert_flushes(another);
    assert_row(t, "theirs", "v1");
    assert_row(t, "mine", ABSENT);
}

CASE(a_full_redis_refuses_writes_and_can_still_be_drained)
{
    leave_two_pending(t);
    load_into_l1(t, "k", "v1");
    client_run(t->other, "CONFIG SET maxmemory 1");
    assert_fails(put(t->source, "k", "v2"), L1_ERR_SERVER, "OOM");
    assert_read(t->source, "k", "v1");
    assert_both_survived(t);
    assert_row(t, "k", "v1");
    assert_int_equal(backlog_of(t->source).pending, 0);
}
