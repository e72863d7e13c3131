/* l1_source_invalidate: it removes what is cached, and does not give up when Redis is away. */
#include "sources.h"

CASE(values_and_absences_leave_redis_and_every_l1)
{
    open_source(t);
    load_into_l1(t, "changed", "v1");
    load_into_l1(t, "created", ABSENT);
    load_into_l1(t, "untouched", "v1");
    origin_put(&t->origin, "changed", "v2");
    origin_put(&t->origin, "created", "v2");
    origin_put(&t->origin, "untouched", "v2");

    l1_bytes keys[] = {l1_str("changed"), l1_str("created"), l1_str("unknown"), l1_str("changed")};
    assert_ok(l1_source_invalidate(open_source(t), keys, COUNT_OF(keys)));
    assert_int_equal(client_integer(t->other, "DBSIZE"), 1);
    sync_fleet(t);
    assert_read(t->source, "changed", "v2");
    assert_read(t->source, "created", "v2");
    assert_read(t->source, "untouched", "v1");
}

CASE(the_callers_l1_is_cleared_without_waiting_for_the_push)
{
    use_proxy(t);
    open_source(t);
    load_into_l1(t, "k", "v1");
    proxy_hold(t->proxy, TRACKING_REPLIES);
    origin_put(&t->origin, "k", "v2");
    assert_ok(invalidate(t->source, "k"));
    call *reader = start_read(t->source, "k");
    proxy_release(t->proxy, TRACKING_REPLIES);
    assert_outcome(reader, "v2");
}

CASE_ON(ON_ONE_SERVER, a_key_that_is_refused_does_not_keep_the_others)
{
    client_run(t->other, "MSET mine:1 v1 theirs v1 mine:2 v1");
    client_run(t->other, "ACL SETUSER app on >secret ~mine:* +@all");
    t->options.url = login_url(t, "app:secret");
    l1_bytes keys[] = {BYTES("mine:1"), BYTES("theirs"), BYTES("mine:2")};
    assert_fails(l1_source_invalidate(open_source(t), keys, 3), L1_ERR_AUTH, "NOPERM");
    assert_int_equal(client_integer(t->other, "DBSIZE"), 1);
}

CASE(thousands_of_keys_go_in_one_call)
{
    key_set keys = keys_create(t->other, "k", 5000, 8);
    assert_ok(l1_source_invalidate(open_source(t), keys.keys, keys.count));
    assert_int_equal(client_integer(t->other, "DBSIZE"), 0);
}

/* Leaves v1 in Redis and v2 in the origin, with the invalidation unable to land. */
static void invalidate_while_cut_off(fixture *t, unsigned lanes)
{
    t->options.flags |= L1_FAIL_FAST;
    use_proxy(t);
    open_source(t);
    load_into_l1(t, "k", "v1");
    proxy_turn_away(t->proxy, true);
    proxy_cut(t->proxy, lanes);
    origin_put(&t->origin, "k", "v2");
    assert_status(invalidate(t->source, "k"), L1_ERR_UNAVAILABLE);
    assert_int_equal(source_stats(t->source).pending_invalidations, 1);
    assert_stored(t, "k", "v1");
}

static void read_the_origin_until_it_lands(fixture *t)
{
    assert_read(t->source, "k", "v2");
    origin_put(&t->origin, "k", "v3");
    assert_status(invalidate(t->source, "k"), L1_ERR_UNAVAILABLE);
    assert_read(t->source, "k", "v3");

    proxy_turn_away(t->proxy, false);
    assert_read(t->source, "k", "v3");
    WAIT_UNTIL(source_stats(t->source).pending_invalidations == 0);
    assert_read(open_source(t), "k", "v3");
}

CASE(it_is_retried_while_redis_is_unreachable)
{
    invalidate_while_cut_off(t, ALL_LANES);
    read_the_origin_until_it_lands(t);
}

CASE(it_is_retried_while_redis_can_be_read_but_not_written)
{
    invalidate_while_cut_off(t, COMMAND_LINK);
    assert_get(t->cache, "k", "v1");
    read_the_origin_until_it_lands(t);
}

CASE(closing_gives_up_on_a_redis_that_stays_away)
{
    invalidate_while_cut_off(t, ALL_LANES);
    close_caches(t);
    assert_stored(t, "k", "v1");
}

static void invalidate_while_refused(fixture *t)
{
    open_source(t);
    load_into_l1(t, "k", "v1");
    origin_put(&t->origin, "k", "v2");
    client_run(t->other, "CONFIG SET min-replicas-to-write 2");
    assert_fails(invalidate(t->source, "k"), L1_ERR_SERVER, "NOREPLICAS");
    assert_read(t->source, "k", "v2");
    client_run(t->other, "CONFIG SET min-replicas-to-write 0");
}

CASE(it_is_retried_after_a_refusal)
{
    invalidate_while_refused(t);
    WAIT_UNTIL(source_stats(t->source).pending_invalidations == 0);
    assert_read(open_source(t), "k", "v2");
}

CASE(closing_tries_once_more)
{
    invalidate_while_refused(t);
    close_caches(t);
    assert_read(open_source(t), "k", "v2");
}
