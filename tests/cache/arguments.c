/* Bad options and arguments are refused with their cause; structs of other sizes are understood. */
#include "fixture.h"

static l1_status open_with_flags(fixture *t, uint32_t flags)
{
    t->options.flags = flags;
    return try_open(t);
}

CASE_ON(ON_PLAIN, contradictory_unknown_and_misplaced_flags_are_refused)
{
    uint32_t mode = t->options.flags;
    assert_fails(open_with_flags(t, L1_TRACK_OPTIN | L1_TRACK_BCAST), L1_ERR_INVALID,
                 "L1_TRACK_BCAST");
    assert_fails(open_with_flags(t, mode | 1U << 30), L1_ERR_INVALID, "flag");
    assert_fails(open_with_flags(t, mode | L1_READ_BYPASS), L1_ERR_INVALID, "flag");
    assert_fails(open_with_flags(t, mode | L1_SET_NX), L1_ERR_INVALID, "flag");

    assert_ok(open_with_flags(t, mode));
    l1_read_options how = {.size = sizeof how, .flags = L1_SET_NX};
    l1_bytes key = l1_str("k");
    l1_value value;
    assert_fails(l1_get_with(t->cache, key, &how, &value), L1_ERR_INVALID, "flag");
    assert_status(value.status, L1_ERR_INVALID);
    memset(&value, 0xff, sizeof value);
    assert_fails(l1_mget_with(t->cache, &key, 1, &how, &value), L1_ERR_INVALID, "flag");
    assert_status(value.status, L1_ERR_INVALID);
    l1_release(&value);
}

CASE(the_flags_choose_the_tracking_mode_and_optin_is_the_default)
{
    bool bcast = is_bcast(t);
    assert_ok(open_with_flags(t, bcast ? L1_TRACK_BCAST : 0));
    assert_get(t->cache, "k", ABSENT);
    assert_int_equal(client_info(t->other, "tracking_total_keys"), !bcast);
    assert_int_equal(client_info(t->other, "tracking_total_prefixes"), bcast * t->shard_count);
}

CASE_ON(ON_PLAIN, a_budget_out_of_range_is_refused)
{
    static const size_t budgets[] = {1, 64 * KIB - 1, (size_t)32 * KIB * MIB + 1, SIZE_MAX};
    for (size_t i = 0; i < COUNT_OF(budgets); i++) {
        t->options.max_memory = budgets[i];
        assert_fails(try_open(t), L1_ERR_INVALID, "max_memory");
    }
}

CASE_ON(ON_PLAIN, missing_prefixes_are_refused)
{
    static const char *const with_a_hole[] = {"a", NULL};
    t->options.prefix_count = COUNT_OF(with_a_hole);
    assert_fails(try_open(t), L1_ERR_INVALID, "prefix");
    t->options.prefixes = with_a_hole;
    assert_fails(try_open(t), L1_ERR_INVALID, "prefix");
}

CASE(durations_too_long_to_count_mean_no_limit)
{
    static const uint64_t durations[] = {L1_FOREVER, L1_OFF, UINT64_MAX / 2,
                                         UINT64_MAX / 1000000 + 1};
    for (size_t i = 0; i < COUNT_OF(durations); i++) {
        t->options.timeout_ms = t->options.max_staleness_ms = t->options.max_age_ms = durations[i];
        open_cache(t);
        put_in_l1(t, "k", "v");
        close_caches(t);
    }
}

CASE_ON(ON_PLAIN, null_arguments_are_refused)
{
    l1_cache *cache = open_cache(t);
    l1_bytes valid = l1_str("k");
    l1_bytes nowhere = {NULL, 3};
    l1_value value;
    assert_fails(l1_open(&t->options, NULL), L1_ERR_INVALID, "NULL");
    assert_fails(l1_get(NULL, valid, &value), L1_ERR_INVALID, "NULL");
    assert_status(value.status, L1_ERR_INVALID);
    assert_fails(l1_get(cache, valid, NULL), L1_ERR_INVALID, "NULL");
    assert_fails(l1_get(cache, nowhere, &value), L1_ERR_INVALID, "NULL");
    assert_fails(l1_peek(NULL, valid, &value), L1_ERR_INVALID, "NULL");
    assert_fails(l1_peek(cache, valid, NULL), L1_ERR_INVALID, "NULL");
    assert_fails(l1_peek(cache, nowhere, &value), L1_ERR_INVALID, "NULL");
    assert_fails(l1_mget(NULL, &valid, 1, &value), L1_ERR_INVALID, "NULL");
    assert_fails(l1_mget(cache, NULL, 1, &value), L1_ERR_INVALID, "NULL");
    assert_fails(l1_mget(cache, &valid, 1, NULL), L1_ERR_INVALID, "NULL");
    assert_fails(l1_mget(cache, &nowhere, 1, &value), L1_ERR_INVALID, "NULL");
    assert_fails(l1_set(NULL, valid, valid, 0), L1_ERR_INVALID, "NULL");
    assert_fails(l1_set(cache, nowhere, valid, 0), L1_ERR_INVALID, "NULL");
    assert_fails(l1_set(cache, l1_str("k"), nowhere, 0), L1_ERR_INVALID, "NULL");
    assert_fails(l1_del(NULL, valid), L1_ERR_INVALID, "NULL");
    assert_fails(l1_del(cache, nowhere), L1_ERR_INVALID, "NULL");
    assert_fails(l1_mpeek(NULL, &valid, 1, &value), L1_ERR_INVALID, "NULL");
    l1_get_stats(cache, NULL);
    assert_int_equal(stats_of(NULL).hits, 0);
    assert_fails(l1_sync(NULL), L1_ERR_INVALID, "NULL");
    l1_close(NULL);
}

CASE_ON(ON_PLAIN, a_key_or_value_over_the_limit_is_refused_unread)
{
    l1_cache *cache = open_cache(t);
    l1_bytes small = l1_str("k");
    l1_bytes huge = {"only this much is there", L1_MAX_LEN + 1};
    l1_value value;
    assert_fails(l1_get(cache, huge, &value), L1_ERR_TOO_LARGE, "key");
    assert_fails(l1_mget(cache, &huge, 1, &value), L1_ERR_TOO_LARGE, "key");
    assert_fails(l1_set(cache, huge, small, 0), L1_ERR_TOO_LARGE, "key");
    assert_fails(l1_set(cache, small, huge, 0), L1_ERR_TOO_LARGE, "value");
    assert_fails(l1_del(cache, huge), L1_ERR_TOO_LARGE, "key");
}

CASE_ON(ON_PLAIN, a_ttl_that_redis_cannot_take_or_that_a_delete_has_is_refused)
{
    l1_bytes key = l1_str("k");
    assert_fails(l1_set(open_cache(t), key, key, L1_OFF - 1), L1_ERR_INVALID, "ttl_ms");
    l1_write_options how = {.size = sizeof how, .ttl_ms = 1};
    assert_fails(l1_mdel(t->cache, &key, 1, &how, NULL), L1_ERR_INVALID, "ttl_ms");
}

CASE_ON(ON_PLAIN, a_struct_without_its_size_is_refused)
{
    l1_cache *cache = open_cache(t);
    l1_bytes key = l1_str("k");
    l1_value value;
    assert_fails(l1_get_with(cache, key, &(l1_read_options){0}, &value), L1_ERR_INVALID, "_INIT");
    assert_fails(l1_set_with(cache, key, key, &(l1_write_options){0}), L1_ERR_INVALID, "_INIT");
    assert_fails(l1_hget_with(cache, key, key, &(l1_read_options){0}, &value), L1_ERR_INVALID,
                 "_INIT");
    assert_fails(l1_command_with(cache, &key, 1, &(l1_command_options){0}, &value), L1_ERR_INVALID,
                 "_INIT");
    assert_fails(l1_get_with(cache, key, &(l1_read_options){.size = SIZE_MAX}, &value),
                 L1_ERR_INVALID, "_INIT");
    l1_stats untouched = {.hits = 7};
    l1_get_stats(cache, &untouched);
    assert_int_equal(untouched.hits, 7);
    /* Should the size go unchecked, a budget that is also wrong keeps this from connecting. */
    t->options.size = 0;
    t->options.max_memory = 1;
    assert_fails(try_open(t), L1_ERR_INVALID, "_INIT");
}

CASE(a_shorter_struct_from_an_older_program_gets_defaults)
{
    t->options.size = offsetof(l1_options, max_memory);
    t->options.max_memory = 1;
    WAIT_UNTIL(try_open(t) == L1_OK);

    l1_write_options how = {
        .size = offsetof(l1_write_options, ttl_ms), .timeout_us = L1_FOREVER, .ttl_ms = 100000};
    assert_ok(l1_set_with(t->cache, l1_str("k"), l1_str("v"), &how));
    assert_int_equal(client_integer(t->other, "PTTL k"), -1);
}

CASE_ON(ON_PLAIN, a_longer_struct_from_a_newer_program_passes_if_the_rest_is_zero)
{
    struct {
        l1_options known;
        uint64_t unknown;
    } newer = {t->options, 1};
    newer.known.size = sizeof newer;
    l1_cache *cache;
    assert_fails(l1_open(&newer.known, &cache), L1_ERR_INVALID, "l1_options");
    newer.unknown = 0;
    assert_ok(l1_open(&newer.known, &cache));
    l1_close(cache);
}

static const char *fail_on_another_thread(void *unused)
{
    (void)unused;
    l1_sync(NULL);
    return l1_last_error();
}

CASE_ON(ON_PLAIN, the_last_error_is_the_threads_own_and_outlasts_successes)
{
    client_run(t->other, "RPUSH list item");
    open_cache(t);
    assert_get(t->cache, "list", "L1_ERR_SERVER");
    assert_true(mentions(call_outcome(start_call(fail_on_another_thread, NULL)), "NULL"));
    put_in_l1(t, "k", "v");
    assert_get(t->cache, "missing", ABSENT);
    assert_true(mentions(l1_last_error(), "WRONGTYPE"));
}

#define assert_named(status) assert_string_equal(l1_status_name(status), #status)

CASE_ON(ON_PLAIN, statuses_are_named_as_they_are_spelled)
{
    (void)t;
    assert_named(L1_OK);
    assert_named(L1_NOT_FOUND);
    assert_named(L1_NOT_CACHED);
    assert_named(L1_NOT_STORED);
    assert_named(L1_ERR_INVALID);
    assert_named(L1_ERR_NO_MEMORY);
    assert_named(L1_ERR_TIMEOUT);
    assert_named(L1_ERR_UNAVAILABLE);
    assert_named(L1_ERR_AUTH);
    assert_named(L1_ERR_SERVER);
    assert_named(L1_ERR_TOO_LARGE);
    assert_named(L1_ERR_ORIGIN);
    assert_named(L1_ERR_LIMITED);
    assert_non_null(l1_status_name((l1_status)1000));
}
