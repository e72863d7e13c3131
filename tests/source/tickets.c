/* Cache-aside: a miss hands out a ticket, and the caller asks the origin itself. */
#include "sources.h"

static l1_source *open_without_loaders(fixture *t)
{
    use_loader(t, NULL);
    return open_source(t);
}

/* Reads k, which must not be missing, and gives the ticket if one came with it. */
static l1_load *read_k(fixture *t, uint32_t flags, const char *expected)
{
    l1_read_options how = read_options(flags, 0);
    l1_value value;
    l1_load *ticket = (l1_load *)t;
    l1_status status = l1_source_get_or_ticket(t->source, l1_str("k"), &how, &value, &ticket);
    assert_string_equal(consume_value(status, &value), expected);
    return ticket;
}

CASE(a_filled_ticket_is_stored_and_ends_the_misses)
{
    l1_load *ticket = take_ticket(open_without_loaders(t), "k");
    assert_in_range(l1_load_time_left_ms(ticket), 1, PATIENCE_MS);
    l1_load_set_ttl(ticket, 2 * HOUR_MS);
    assert_ok(fill_ticket(ticket, "v1"));
    assert_stored(t, "k", "v1");
    assert_ttl(t, l1_str("k"), 2 * HOUR_MS);
    assert_null(read_k(t, 0, "v1"));
    assert_int_equal(source_stats(t->source).loads, 1);
}

CASE(a_ticket_can_record_an_absence)
{
    assert_ok(l1_ticket_finish(take_ticket(open_without_loaders(t), "k"), L1_NOT_FOUND));
    assert_null(read_k(t, 0, ABSENT));
}

CASE(a_ticket_that_stores_nothing_leaves_the_key_to_the_next_reader)
{
    l1_load *ticket = take_ticket(open_source(t), "k");
    assert_fails(l1_ticket_finish(ticket, l1_load_fail(ticket, "no database")), L1_ERR_ORIGIN,
                 "no database");
    ticket = take_ticket(t->source, "k");
    l1_load_do_not_store(ticket);
    assert_status(fill_ticket(ticket, "v1"), L1_NOT_STORED);
    l1_ticket_abandon(take_ticket(t->source, "k"));
    assert_ok(fill_ticket(take_ticket(open_source(t), "k"), "v2"));
    assert_int_equal(source_stats(t->source).load_failures, 1);
    assert_int_equal(t->origin.loads, 0);
}

static const char *fill_elsewhere(void *ticket, const char *value)
{
    return l1_status_name(fill_ticket(ticket, value));
}

CASE(readers_wait_for_a_ticket_that_another_thread_ends)
{
    l1_load *ticket = take_ticket(open_source(t), "k");
    call *local = start_waiter(t->source, "k");
    call *remote = start_waiter(open_source(t), "k");
    assert_null(read_k(t, L1_BUSY_FAIL, LIMITED));
    assert_outcome(start_keyed_call(fill_elsewhere, ticket, "v1"), SUCCEEDED);
    assert_outcome(local, "v1");
    assert_outcome(remote, "v1");
    assert_int_equal(t->origin.loads, 0);
}

CASE(one_of_ten_waiters_takes_over_an_abandoned_ticket)
{
    l1_load *ticket = take_ticket(open_source(t), "row:1");
    open_source(t);
    call *waiters[10];
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        waiters[i] = start_waiter(t->sources[i % 2], "row:1");
    l1_ticket_abandon(ticket);
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        assert_outcome(waiters[i], "row:1");
    assert_int_equal(t->origin.loads, 1);
}

static void outwait_a_forgotten_ticket(fixture *t, size_t reader)
{
    t->source_options.lease_ms = BRIEF_MS;
    open_source(t);
    open_source(t);
    l1_read_options how = read_options(0, BRIEF_MS);
    l1_value value;
    l1_load *ticket = NULL;
    WAIT_UNTIL(l1_source_get_or_ticket(t->source, l1_str("row:1"), &how, &value, &ticket) ==
               L1_NOT_CACHED);
    const char *outcome = source_text(t->sources[reader], "row:1");
    assert_status(fill_ticket(ticket, "late"), L1_NOT_STORED);
    assert_string_equal(outcome, "row:1");
    assert_stored(t, "row:1", "row:1");
}

CASE(its_own_process_stops_waiting_for_a_ticket_after_its_timeout)
{
    outwait_a_forgotten_ticket(t, 0);
}

CASE(the_fleet_stops_waiting_for_a_ticket_after_its_timeout)
{
    outwait_a_forgotten_ticket(t, 1);
}

CASE(a_stale_value_comes_with_one_ticket_for_its_refresh)
{
    t->source_options.stale_ms = HOUR_MS;
    assert_ok(fill_ticket(take_ticket(open_without_loaders(t), "k"), "v1"));
    leave_ttl(t, "k", MINUTE_MS);
    l1_load *ticket = read_k(t, 0, STALE("v1"));
    assert_non_null(ticket);
    assert_null(read_k(t, 0, STALE("v1")));
    assert_ok(fill_ticket(ticket, "v2"));
    assert_null(read_k(t, 0, "v2"));
}

CASE(a_ticket_is_not_stored_once_redis_is_down)
{
    t->options.flags |= L1_FAIL_FAST;
    l1_load *leased = take_ticket(open_without_loaders(t), "a");
    kill_server(t);
    assert_status(fill_ticket(leased, "v1"), L1_NOT_STORED);
    assert_status(fill_ticket(take_ticket(t->source, "b"), "v1"), L1_NOT_STORED);
    assert_int_equal(source_stats(t->source).offline_loads, 1);
}
