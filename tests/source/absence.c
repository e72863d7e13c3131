/* Keys that the origin does not have: remembered for the fleet, and mistaken for nothing else. */
#include "sources.h"

CASE(an_absence_is_remembered_in_l1_and_shared_by_the_fleet)
{
    open_source(t);
    load_into_l1(t, "k", ABSENT);
    assert_read(open_source(t), "k", ABSENT);
    assert_int_equal(t->origin.loads, 1);
    assert_int_equal(source_stats(t->source).load_failures, 0);
    assert_stored(t, "k", NOTHING);
    assert_ttl(t, find_companion(t, "k"), 30 * 1000);
}

CASE(an_absence_ends_at_its_own_ttl_without_a_push)
{
    client_run(t->other, "DEBUG SET-ACTIVE-EXPIRE 0");
    t->source_options.negative_ttl_ms = BRIEF_MS;
    t->source_options.stale_ms = HOUR_MS;
    open_source(t);
    load_into_l1(t, "k", ABSENT);
    origin_put(&t->origin, "k", "v1");
    wait_out(now_ms(), BRIEF_MS);
    assert_read(t->source, "k", "v1");
}

CASE(remembering_can_be_turned_off)
{
    t->source_options.negative_ttl_ms = L1_OFF;
    assert_read(open_source(t), "k", ABSENT);
    assert_read(t->source, "k", ABSENT);
    assert_int_equal(t->origin.loads, 2);
    WAIT_UNTIL(client_integer(t->other, "DBSIZE") == 0);
}

CASE(an_empty_value_is_not_an_absence)
{
    open_source(t);
    load_into_l1(t, "k", "");
    assert_stored(t, "k", "");
    assert_read(open_source(t), "k", "");
    assert_int_equal(t->origin.loads, 1);
}

CASE(a_value_that_looks_like_a_record_is_only_a_value)
{
    open_source(t);
    load_into_l1(t, "k", "l1v1 absent");
    assert_read(open_source(t), "k", "l1v1 absent");
}

CASE(absent_in_redis_is_not_absent_in_the_origin)
{
    open_source(t);
    put_in_l1(t, "row:1", ABSENT);
    assert_read(t->source, "row:1", "row:1");
    assert_get(t->cache, "row:1", "row:1");
}

CASE(a_write_by_anyone_ends_an_absence)
{
    open_source(t);
    load_into_l1(t, "own", ABSENT);
    load_into_l1(t, "foreign", ABSENT);
    assert_get(t->cache, "own", ABSENT);
    assert_ok(set_text(t->cache, "own", "v1"));
    assert_read(t->source, "own", "v1");
    client_run(t->other, "SET foreign v1");
    sync_fleet(t);
    assert_read(t->source, "foreign", "v1");
}

CASE(a_delete_in_another_cache_or_a_flush_ends_an_absence)
{
    open_source(t);
    load_into_l1(t, "deleted", ABSENT);
    load_into_l1(t, "flushed", ABSENT);
    origin_put(&t->origin, "deleted", "v1");
    origin_put(&t->origin, "flushed", "v1");
    assert_ok(l1_del(open_cache(t), l1_str("deleted")));
    sync_fleet(t);
    assert_read(t->source, "deleted", "v1");
    assert_read(t->source, "flushed", ABSENT);
    client_run(t->other, "FLUSHALL");
    sync_fleet(t);
    assert_read(t->source, "flushed", "v1");
}
