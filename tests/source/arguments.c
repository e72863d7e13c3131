/* Bad options and arguments are refused with their cause, and before the origin is asked. */
#include "sources.h"

#include <math.h>

CASE(a_bad_option_is_named)
{
    open_cache(t);
    t->source_options.filter_keys = 1000;
    assert_refuses(t, size, 0);
    assert_refuses(t, name, NULL);
    assert_refuses(t, name, "");
    assert_refuses(t, flags, L1_TRACK_BCAST);
    assert_refuses(t, ttl_ms, 0);
    assert_refuses(t, lease_ms, 9);
    assert_refuses(t, lease_ms, 25 * HOUR_MS);
    assert_refuses(t, early_refresh_beta, -1);
    assert_refuses(t, early_refresh_beta, INFINITY);
    assert_refuses(t, early_refresh_beta, NAN);
    assert_refuses(t, refresh_threads, 1025);
    assert_refuses(t, filter_keys, UINT64_MAX);
    assert_refuses(t, filter_error_rate, -0.5);
    assert_refuses(t, filter_error_rate, 1);
    assert_refuses(t, filter_error_rate, NAN);
    assert_refuses(t, min_replicas, 1);
    assert_ok(try_open_source(t, t->cache));
    t->source_options.flags |= L1_STALE_WHEN_DOWN;
    assert_fails(try_open_source(t, t->cache), L1_ERR_INVALID, "need L1_WRITE_BEHIND");
}

CASE(a_name_a_ttl_and_a_loader_are_enough)
{
    t->source_options = (l1_source_options)L1_SOURCE_OPTIONS_INIT;
    t->source_options.name = "test";
    t->source_options.ttl_ms = HOUR_MS;
    t->source_options.load = origin_load;
    t->source_options.context = &t->origin;
    l1_load *ticket = take_ticket(open_source(t), "k");
    assert_true(l1_load_time_left_ms(ticket) <= 10000);
    l1_bytes lease = find_companion(t, "k");
    assert_in_range(client_integer(t->other, "PTTL %b", lease.data, lease.len), 1, 3000);
    l1_ticket_abandon(ticket);
    load_into_l1(t, "k", "v1");
}

CASE(a_filter_must_be_within_the_caches_prefixes)
{
    use_prefix(t, "row:");
    t->source_options.filter_keys = 1000;
    assert_fails(try_open_source(t, open_cache(t)), L1_ERR_INVALID, "prefix");

    char prefix[] = "row:meta:";
    t->source_options.key_prefix = prefix;
    assert_ok(try_open_source(t, t->cache));
    memset(prefix, 'x', strlen(prefix));
    l1_rebuild *rebuild = NULL;
    assert_ok(l1_rebuild_begin(t->source, &rebuild));
    assert_ok(l1_rebuild_commit(rebuild));
    assert_int_equal(client_integer(t->other, "EXISTS row:meta:filter:{000}"), 1);
    assert_read(t->source, "row:1", ABSENT);
}

CASE(null_is_refused_or_ignored)
{
    l1_source *source = open_source(t);
    l1_bytes key = l1_str("k");
    l1_value value;
    assert_invalid(try_open_source(t, NULL));
    assert_invalid(l1_source_open(t->cache, &t->source_options, NULL));
    assert_invalid(l1_source_get(NULL, key, &value));
    assert_invalid(value.status);
    assert_invalid(l1_source_get(source, key, NULL));
    assert_invalid(l1_source_mget(source, NULL, 1, &value));
    assert_invalid(l1_source_mget(source, &key, 1, NULL));
    assert_invalid(l1_source_get_or_ticket(source, key, NULL, &value, NULL));
    l1_load *ticket = NULL;
    assert_invalid(l1_source_get_or_ticket(source, key, NULL, NULL, &ticket));
    assert_invalid(l1_source_get_or_ticket(NULL, key, NULL, &value, &ticket));
    assert_invalid(l1_source_mget(NULL, &key, 1, &value));
    assert_invalid(l1_source_filter_add(NULL, &key, 1));
    assert_invalid(l1_load_set_value(NULL, key));
    assert_invalid(l1_rebuild_begin(source, NULL));
    assert_invalid(l1_rebuild_begin(NULL, &(l1_rebuild *){NULL}));
    assert_invalid(l1_load_fail(NULL, "why"));
    assert_invalid(l1_batch_fail(NULL, "why"));
    assert_int_equal(l1_load_time_left_ms(NULL), 0);
    assert_int_equal(l1_batch_count(NULL), 0);
    assert_true(l1_source_may_exist(NULL, key));
    assert_ok(l1_source_invalidate(source, NULL, 0));
    l1_load_set_ttl(NULL, 1);
    l1_load_do_not_store(NULL);
    l1_source_get_stats(source, NULL);
    assert_int_equal(source_stats(NULL).loads, 0);
    assert_invalid(l1_source_invalidate(NULL, &key, 1));
    assert_invalid(l1_source_invalidate(source, NULL, 1));
    assert_invalid(l1_ticket_finish(NULL, L1_OK));
    assert_invalid(l1_rebuild_add(NULL, key));
    assert_invalid(l1_rebuild_commit(NULL));
    assert_invalid(l1_source_open(t->cache, NULL, &source));
    assert_null(source);
    l1_source_close(NULL);
    l1_ticket_abandon(NULL);
    l1_rebuild_abandon(NULL);
    assert_int_equal(t->origin.loads, 0);
}

CASE(bad_bytes_are_refused_as_a_key_or_a_value)
{
    static const struct {
        l1_bytes bytes;
        l1_status status;
    } bad[] = {{{NULL, 1}, L1_ERR_INVALID}, {{"k", L1_MAX_LEN + 1}, L1_ERR_TOO_LARGE}};
    open_source(t);
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        l1_value value;
        assert_status(l1_source_get(t->source, bad[i].bytes, &value), bad[i].status);
        assert_status(l1_source_mget(t->source, &bad[i].bytes, 1, &value), bad[i].status);
        assert_status(l1_source_invalidate(t->source, &bad[i].bytes, 1), bad[i].status);
        assert_true(l1_source_may_exist(t->source, bad[i].bytes));
        l1_load *ticket = take_ticket(t->source, "k");
        assert_status(l1_load_set_value(ticket, bad[i].bytes), bad[i].status);
        assert_true(l1_ticket_finish(ticket, L1_OK) < 0);
    }
    assert_int_equal(source_stats(t->source).pending_invalidations, 0);
    assert_stored(t, "k", NOTHING);
}

CASE_ON(ON_PLAIN, bad_keys_in_a_batch_fail_alone_and_the_first_is_reported)
{
    l1_bytes keys[] = {{NULL, 1}, l1_str("row:1"), {"k", L1_MAX_LEN + 1}};
    l1_value values[COUNT_OF(keys)];
    assert_fails(l1_source_mget(open_source(t), keys, COUNT_OF(keys), values), L1_ERR_INVALID,
                 "NULL");
    assert_string_equal(consume_value(L1_OK, &values[1]), "row:1");
    assert_status(values[2].status, L1_ERR_TOO_LARGE);
}

CASE(misplaced_or_contradictory_flags_are_refused)
{
    assert_read_with(open_source(t), "k", L1_SET_NX, "L1_ERR_INVALID");
    assert_read_with(t->source, "k", L1_BUSY_DEFAULT | L1_BUSY_FAIL, "L1_ERR_INVALID");
    l1_read_options how = read_options(L1_BUSY_FAIL, 0);
    l1_value value;
    assert_invalid(l1_get_with(t->cache, l1_str("k"), &how, &value));
    how.size = 0;
    assert_invalid(l1_source_get_with(t->source, l1_str("k"), &how, &value));
}

CASE(a_call_that_needs_a_loader_or_a_filter_says_so)
{
    use_loader(t, NULL);
    assert_read(open_source(t), "k", "L1_ERR_INVALID");
    assert_true(mentions(l1_last_error(), "load"));
    assert_refuses(t, refresh_threads, 1);
    l1_bytes key = l1_str("k");
    l1_rebuild *rebuild = NULL;
    assert_fails(l1_source_filter_add(t->source, &key, 1), L1_ERR_INVALID, "filter");
    assert_fails(l1_rebuild_begin(t->source, &rebuild), L1_ERR_INVALID, "filter");
}

CASE(statistics_fill_only_the_room_that_they_are_given)
{
    assert_read(open_source(t), "bad:1", FAILED);
    l1_source_stats stats = {.size = offsetof(l1_source_stats, load_failures), .load_failures = 7};
    l1_source_get_stats(t->source, &stats);
    assert_int_equal(stats.loads, 1);
    assert_int_equal(stats.load_failures, 7);
}
