/* G6: one load for the fleet, under a lease that outlives neither its load nor its holder. */
#include "sources.h"

#include "child.h"

#include <signal.h>

enum {
    LEASE_MS = 600 /* renewed in time even on a busy machine */
};

typedef struct herd {
    fixture *t;
    atomic_size_t served;
} herd;

static void read_the_hot_key(void *context, size_t index)
{
    herd *shared = context;
    l1_source *source = shared->t->sources[index % shared->t->source_count];
    shared->served += strcmp(source_text(source, "row:1"), "row:1") == 0;
}

static void stampede(fixture *t, size_t members)
{
    herd shared = {.t = t};
    for (size_t i = 0; i < members; i++)
        open_source(t);
    for (size_t round = 1; round <= 10; round++) {
        t->origin.delay_ms = round % 2 ? 0 : 5;
        run_threads(16, read_the_hot_key, &shared);
        assert_int_equal(shared.served, 16 * round);
        assert_int_equal(t->origin.loads, round);
        client_run(t->other, "DEL row:1");
        sync_fleet(t);
    }
}

CASE(a_process_loads_a_hot_key_once)
{
    stampede(t, 1);
}

CASE(a_fleet_loads_a_hot_key_once)
{
    stampede(t, 4);
}

CASE(a_lease_is_renewed_for_a_load_or_a_refresh_that_outlasts_it)
{
    t->source_options.lease_ms = LEASE_MS;
    t->source_options.stale_ms = HOUR_MS;
    t->source_options.flags |= L1_EXCLUSIVE_KEYS;
    open_source(t);
    l1_source *rival = open_source(t);
    load_into_l1(t, "old", "v1");
    origin_put(&t->origin, "old", "v2");
    leave_ttl(t, "old", MINUTE_MS);
    call *refresh = start_held_load(t, t->source, "old");
    call *load = start_held_load(t, t->source, "row:1");
    origin_admit(&t->origin);
    call *waiter = start_waiter(rival, "row:1");

    wait_out(now_ms(), LEASE_MS + BRIEF_MS);
    assert_read(rival, "old", STALE("v1"));
    l1_bytes lease = find_companion(t, "row:1");
    assert_in_range(client_integer(t->other, "PTTL %b", lease.data, lease.len), 1, LEASE_MS);
    origin_release(&t->origin);
    assert_outcome(refresh, "v2");
    assert_outcome(load, "row:1");
    assert_outcome(waiter, "row:1");
    assert_stored(t, "old", "v2");
    assert_int_equal(t->origin.loads, 3);
}

static void load_for_ever(fixture *t)
{
    t->source_options.lease_ms = LEASE_MS;
    origin_hold(&t->origin);
    source_text(open_source(t), "row:1");
}

static void take_over_from_a_killed_holder(fixture *t)
{
    /* Redis then announces nothing, so the waiter has only its own timer. */
    client_run(t->other, "DEBUG SET-ACTIVE-EXPIRE 0");
    pid_t holder = child_start(t, load_for_ever);
    WAIT_UNTIL(find_companion(t, "row:1").len > 0);
    call *waiter = start_waiter(open_source(t), "row:1");
    kill(holder, SIGKILL);
    child_await_signal(holder, SIGKILL);
    assert_outcome(waiter, "row:1");
    assert_stored(t, "row:1", "row:1");
    assert_int_equal(t->origin.loads, 1);
}

CASE(a_waiter_takes_over_from_a_killed_holder)
{
    take_over_from_a_killed_holder(t);
}

CASE(a_killed_holders_marker_does_not_block_the_takeover)
{
    t->source_options.flags |= L1_EXCLUSIVE_KEYS;
    take_over_from_a_killed_holder(t);
}

CASE(a_holder_that_lost_its_lease_leaves_the_next_ones_alone)
{
    l1_load *former[3];
    for (size_t i = 0; i < COUNT_OF(former); i++) {
        former[i] = take_ticket(open_source(t), "k");
        l1_bytes lease = find_companion(t, "k");
        client_run(t->other, "DEL %b", lease.data, lease.len);
    }
    l1_load *present = take_ticket(open_source(t), "k");
    l1_ticket_abandon(former[0]);
    assert_status(l1_ticket_finish(former[1], L1_ERR_ORIGIN), L1_ERR_ORIGIN);
    assert_status(fill_ticket(former[2], "v1"), L1_NOT_STORED);
    /* This follows the release on its connection. */
    assert_ok(l1_del(t->cache, l1_str("unused")));
    assert_ok(fill_ticket(present, "v2"));
    assert_stored(t, "k", "v2");
}

CASE(a_renewal_does_not_bring_a_revoked_lease_back)
{
    t->source_options.lease_ms = BRIEF_MS / 3;
    l1_load *ticket = take_ticket(open_source(t), "k");
    assert_ok(l1_del(open_cache(t), l1_str("k")));
    wait_out(now_ms(), BRIEF_MS / 3);
    assert_string_equal(companion_text(t, "k"), NOTHING);
    assert_status(fill_ticket(ticket, "v1"), L1_NOT_STORED);
}

/* t->source gives up on a read whose claim the proxy still holds. Returns a source with no proxy.
 */
static l1_source *strand_a_claim(fixture *t)
{
    use_proxy(t);
    t->source_options.lease_ms = BRIEF_MS;
    open_source(t);
    assert_ok(l1_del(t->cache, l1_str("unused")));
    proxy_hold(t->proxy, COMMAND_REQUESTS);
    WAIT_UNTIL(source_text_with(t->source, "row:1", 0, BRIEF_MS) &&
               proxy_count_seen(t->proxy, COMMAND_REQUESTS, "EVAL") > 0);
    t->options.url = t->url;
    t->source_options.lease_ms = HOUR_MS;
    return open_source(t);
}

static void deliver_the_claim(fixture *t)
{
    proxy_release(t->proxy, COMMAND_REQUESTS);
    assert_ok(l1_del(t->cache, l1_str("unused")));
}

CASE(a_claim_that_lands_after_its_reader_left_blocks_no_one_for_long)
{
    l1_source *next = strand_a_claim(t);
    deliver_the_claim(t);
    assert_ok(fill_ticket(take_ticket(next, "row:1"), "v2"));
}

CASE(a_late_claim_and_its_release_leave_anothers_lease_alone)
{
    l1_load *ticket = take_ticket(strand_a_claim(t), "row:1");
    deliver_the_claim(t);
    assert_ok(fill_ticket(ticket, "v2"));
}

static const char *read_two_rows(void *source)
{
    key_set set = keys_name("row", 2);
    return formatted("%zu", count_rows_read(source, &set));
}

CASE(a_renewed_lease_is_not_claimed_from_an_old_snapshot)
{
    t->source_options.lease_ms = LEASE_MS;
    t->source_options.load_many = NULL;
    open_source(t);
    l1_load *held = take_ticket(t->source, "row:1");

    /* The rival sees that lease, and gets to the key only after it would have lapsed. */
    origin_hold(&t->origin);
    l1_source *rival = open_source(t);
    call *batch = start_call(read_two_rows, rival);
    WAIT_UNTIL(t->origin.calls == 1);
    wait_out(now_ms(), LEASE_MS + BRIEF_MS);
    origin_release(&t->origin);
    WAIT_UNTIL(source_stats(rival).waits == 1 || call_has_ended(batch));
    assert_ok(fill_ticket(held, "row:1"));
    assert_outcome(batch, "2");
    assert_int_equal(t->origin.loads, 1);
}

CASE(a_value_that_is_about_to_expire_does_not_fence_its_own_reload)
{
    t->source_options.ttl_ms = 20;
    t->origin.delay_ms = 10;
    open_source(t);
    while (t->origin.loads < 20)
        assert_read(t->source, "row:1", "row:1");
    /* It would be every second load. A reply that is a whole TTL late can still cause one. */
    assert_in_range(source_stats(t->source).fenced, 0, 3);
}
