/* G6: a load that a write, a delete or an invalidation overtook is never stored. */
#include "sources.h"

/* Each changes k in its own way, after the origin has moved on to v2. */
typedef void (*overtake_fn)(fixture *t, size_t member);

static void by_set(fixture *t, size_t member)
{
    assert_ok(set_text(t->caches[member], "k", "v2"));
}

static void by_del(fixture *t, size_t member)
{
    assert_ok(l1_del(t->caches[member], l1_str("k")));
}

static void by_invalidate(fixture *t, size_t member)
{
    assert_ok(invalidate(t->sources[member], "k"));
}

/* Leaves the key as the claim saw it, so that only the revoked lease can tell. */
static void by_set_then_foreign_del(fixture *t, size_t member)
{
    by_set(t, member);
    client_run(t->other, "DEL k");
}

static void by_foreign_set(fixture *t, size_t member)
{
    (void)member;
    client_run(t->other, "SET k v2");
}

static void by_foreign_del(fixture *t, size_t member)
{
    (void)member;
    client_run(t->other, "DEL k");
}

static void by_flush(fixture *t, size_t member)
{
    (void)member;
    client_run(t->other, "FLUSHALL");
}

/* What the slow load is about to store. */
typedef enum slow_load {
    FIRST_VALUE,
    ABSENCE,
    REFRESH
} slow_load;

static call *start_slow_load(fixture *t, slow_load kind)
{
    client_run(t->other, "FLUSHALL");
    sync_fleet(t);
    if (kind == REFRESH) {
        load_into_l1(t, "k", "v0");
        leave_ttl(t, "k", MINUTE_MS);
    }
    origin_put(&t->origin, "k", kind == ABSENCE ? ABSENT : "v1");
    call *slow = start_held_load(t, t->source, "k");
    origin_admit(&t->origin);
    origin_put(&t->origin, "k", "v2");
    return slow;
}

static void race(fixture *t, slow_load kind, overtake_fn overtake, size_t member)
{
    uint64_t fenced = source_stats(t->source).fenced;
    call *slow = start_slow_load(t, kind);
    overtake(t, member);
    origin_release(&t->origin);
    assert_outcome(slow, kind == ABSENCE ? ABSENT : "v1");
    assert_int_equal(source_stats(t->source).fenced, fenced + 1);
    assert_string_not_equal(client_text(t->other, "GET k"), "v1");
    sync_fleet(t);
    assert_read(t->sources[0], "k", "v2");
    assert_read(t->sources[1], "k", "v2");
}

static void open_fleet(fixture *t)
{
    t->source_options.stale_ms = HOUR_MS;
    open_source(t);
    open_source(t);
}

/* Races every kind of load with a change from the loader's own cache, and from another. */
static void assert_fences(fixture *t, overtake_fn overtake)
{
    open_fleet(t);
    for (size_t member = 0; member < 2; member++) {
        race(t, FIRST_VALUE, overtake, member);
        race(t, ABSENCE, overtake, member);
        race(t, REFRESH, overtake, member);
    }
}

CASE(a_set_fences)
{
    assert_fences(t, by_set);
}

CASE(a_delete_fences)
{
    assert_fences(t, by_del);
}

CASE(an_invalidation_fences)
{
    assert_fences(t, by_invalidate);
}

CASE(a_set_fences_even_if_its_value_is_gone_again)
{
    assert_fences(t, by_set_then_foreign_del);
}

CASE(another_programs_set_fences)
{
    assert_fences(t, by_foreign_set);
}

CASE(a_flush_fences)
{
    assert_fences(t, by_flush);
}

CASE(a_bare_del_fences_a_refresh)
{
    open_fleet(t);
    race(t, REFRESH, by_foreign_del, 0);
}

CASE(a_bare_del_fences_every_load_of_exclusive_keys)
{
    t->source_options.flags |= L1_EXCLUSIVE_KEYS;
    assert_fences(t, by_foreign_del);
}

CASE(a_reader_that_comes_after_a_delete_never_gets_the_overtaken_value)
{
    open_fleet(t);
    for (size_t member = 0; member < 2; member++) {
        call *slow = start_slow_load(t, FIRST_VALUE);
        by_del(t, member);
        sync_fleet(t);
        call *second = start_read(t->source, "k");
        origin_release(&t->origin);
        assert_outcome(slow, "v1");
        assert_outcome(second, "v2");
        assert_stored(t, "k", "v2");
        await_hit(t, "k", "v2");
    }
}

CASE(readers_that_joined_an_overtaken_load_start_again)
{
    open_fleet(t);
    call *slow = start_slow_load(t, FIRST_VALUE);
    call *local = start_waiter(t->sources[0], "k");
    call *remote = start_waiter(t->sources[1], "k");
    by_invalidate(t, 1);
    origin_release(&t->origin);
    assert_outcome(slow, "v1");
    assert_outcome(local, "v2");
    assert_outcome(remote, "v2");
    assert_int_equal(t->origin.loads, 2);
}

CASE(the_fence_holds_while_the_loaders_pushes_lag)
{
    open_cache(t);
    use_proxy(t);
    l1_load *ticket = take_ticket(open_source(t), "k");
    proxy_hold(t->proxy, TRACKING_REPLIES);
    by_del(t, 0);
    assert_status(fill_ticket(ticket, "v1"), L1_NOT_STORED);
    assert_stored(t, "k", NOTHING);
}

CASE(the_marker_in_an_exclusive_key_is_never_read_as_a_value)
{
    t->source_options.flags |= L1_EXCLUSIVE_KEYS;
    l1_load *ticket = take_ticket(open_source(t), "k");
    call *waiter = start_waiter(open_source(t), "k");
    assert_true(client_integer(t->other, "PTTL k") > 0);
    for (size_t member = 0; member < 2; member++) {
        assert_get(t->caches[member], "k", ABSENT);
        assert_get(t->caches[member], "k", ABSENT);
        l1_read_options bypass = read_options(L1_READ_BYPASS, 0);
        l1_value value;
        assert_status(l1_get_with(t->caches[member], l1_str("k"), &bypass, &value), L1_NOT_FOUND);
        assert_read_with(t->sources[member], "k", L1_BUSY_STALE | L1_BUSY_FAIL, LIMITED);
    }
    assert_ok(fill_ticket(ticket, "v1"));
    assert_outcome(waiter, "v1");
}

CASE(the_marker_goes_when_no_value_replaces_it)
{
    t->source_options.flags |= L1_EXCLUSIVE_KEYS;
    assert_read(open_source(t), "none", ABSENT);
    assert_read(t->source, "bad:1", FAILED);
    l1_ticket_abandon(take_ticket(t->source, "abandoned"));
    WAIT_UNTIL(client_integer(t->other, "EXISTS none bad:1 abandoned") == 0);
}

CASE(a_set_if_absent_removes_a_remembered_absence)
{
    open_source(t);
    assert_read(t->source, "k", ABSENT);
    l1_write_options if_absent = {.size = sizeof if_absent, .flags = L1_SET_NX};
    assert_ok(l1_set_with(t->cache, l1_str("k"), l1_str("v"), &if_absent));
    WAIT_UNTIL(strcmp(companion_text(t, "k"), NOTHING) == 0);
}
