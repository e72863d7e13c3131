/* The Bloom filter: it turns unknown keys away, and never a key that was added. */
#include "sources.h"

#define PARTS "l1cache:test:filter:{???}"

enum {
    ROW_COUNT = 2000,
    PART_COUNT = 1024
};

static l1_rebuild *begin_with(l1_source *source, const key_set *set)
{
    l1_rebuild *rebuild = NULL;
    assert_ok(l1_rebuild_begin(source, &rebuild));
    for (size_t i = 0; i < set->count; i++)
        assert_ok(l1_rebuild_add(rebuild, set->keys[i]));
    return rebuild;
}

static void build(fixture *t, l1_source *source, const key_set *set)
{
    assert_ok(l1_rebuild_commit(begin_with(source, set)));
    sync_fleet(t);
}

static l1_source *open_filtered(fixture *t, uint64_t capacity)
{
    t->source_options.filter_keys = capacity;
    return open_source(t);
}

/* Opens t->source with a filter that holds these rows, and has room to spare. */
static key_set open_built(fixture *t)
{
    key_set rows = keys_name("row", ROW_COUNT);
    build(t, open_filtered(t, 10 * ROW_COUNT), &rows);
    return rows;
}

static size_t count_passing(l1_source *source, const key_set *set)
{
    size_t passing = 0;
    for (size_t i = 0; i < set->count; i++)
        passing += l1_source_may_exist(source, set->keys[i]);
    return passing;
}

#define assert_all_pass(source, set) assert_int_equal(count_passing(source, set), (set)->count)
#define assert_few_pass(source, set) assert_true(count_passing(source, set) <= (set)->count / 20)

/* Runs the command on each key that matches, and returns their number. */
static long long on_keys(fixture *t, const char *command, const char *pattern)
{
    static const char script[] = "local keys = redis.call('KEYS', ARGV[2]) "
                                 "for _, key in ipairs(keys) do redis.call(ARGV[1], key) end "
                                 "return #keys";
    long long count = client_integer(t->other, "EVAL %s 0 %s %s", script, command, pattern);
    sync_fleet(t);
    return count;
}

CASE(a_filter_that_redis_has_lost_shows_in_the_statistics)
{
    key_set rows = open_built(t);
    assert_read(t->source, "unknown", ABSENT);
    assert_int_equal(source_stats(t->source).filter_gaps, 0);
    on_keys(t, "DEL", PARTS);
    assert_read(t->source, "another", ABSENT);
    assert_int_equal(source_stats(t->source).filter_gaps, 1);
    build(t, t->source, &rows);
    assert_read(t->source, "a third", ABSENT);
    assert_int_equal(source_stats(t->source).filter_gaps, 1);
}

CASE(nothing_is_denied_without_a_filter_or_before_it_is_built)
{
    key_set unknown = keys_name("row:new", 100);
    key_set added = keys_name("row", 100);
    assert_all_pass(open_source(t), &unknown);
    l1_source *source = open_filtered(t, ROW_COUNT);
    assert_ok(l1_source_filter_add(source, added.keys, added.count));
    assert_int_equal(client_integer(t->other, "DBSIZE"), 0);

    l1_rebuild *half_built = begin_with(source, &added);
    sync_fleet(t);
    assert_all_pass(source, &unknown);
    l1_rebuild_abandon(half_built);
    sync_fleet(t);
    assert_int_equal(count_rows_read(source, &unknown), unknown.count);
}

CASE(a_denied_key_reaches_neither_redis_nor_the_origin)
{
    key_set rows = open_built(t);
    assert_int_equal(on_keys(t, "STRLEN", PARTS), PART_COUNT);
    assert_int_equal(client_integer(t->other, "DBSIZE"), PART_COUNT);
    assert_false(l1_source_may_exist(t->source, l1_str("row:new")));

    long long reads = client_count_calls(t->other, "get");
    l1_bytes key = l1_str("row:new");
    l1_value value;
    l1_load *ticket = NULL;
    assert_read(t->source, "row:new", ABSENT);
    assert_int_equal(count_rows_read(t->source, &(key_set){.keys = &key, .count = 1}), 0);
    assert_status(l1_source_get_or_ticket(t->source, key, NULL, &value, &ticket), L1_NOT_FOUND);
    assert_int_equal(client_count_calls(t->other, "get"), reads);
    assert_int_equal(source_stats(t->source).filtered, 3);
    assert_int_equal(t->origin.loads, 0);
    assert_int_equal(count_rows_read(t->source, &rows), rows.count);
}

CASE(a_full_filter_keeps_to_its_error_rate)
{
    key_set rows = keys_name("row", 50000);
    key_set unknown = keys_name("none", 100000);
    build(t, open_filtered(t, rows.count), &rows);
    assert_all_pass(t->source, &rows);
    assert_in_range(count_passing(t->source, &unknown), 1, 1200);

    t->source_options.filter_error_rate = 0.001;
    build(t, open_source(t), &rows);
    assert_true(count_passing(t->source, &unknown) <= 150);
}

CASE(an_addition_is_seen_at_once_here_and_after_a_sync_elsewhere)
{
    open_built(t);
    l1_source *elsewhere = open_source(t);
    key_set added = keys_name("row:added", 100);
    key_set invalidated = keys_name("row:invalidated", 100);
    for (size_t member = 0; member < 2; member++) {
        assert_few_pass(t->sources[member], &added);
        assert_int_equal(count_rows_read(t->sources[member], &invalidated), 0);
    }
    assert_ok(l1_source_filter_add(t->source, added.keys, added.count));
    assert_all_pass(t->source, &added);
    assert_ok(l1_source_invalidate(t->source, invalidated.keys, invalidated.count));
    assert_all_pass(t->source, &invalidated);
    sync_fleet(t);
    assert_int_equal(count_rows_read(elsewhere, &added), added.count);
    assert_int_equal(count_rows_read(elsewhere, &invalidated), invalidated.count);
}

CASE(an_addition_that_redis_refuses_counts_here_and_is_retried)
{
    open_built(t);
    l1_bytes key = l1_str("row:new");
    assert_false(l1_source_may_exist(t->source, key));
    client_run(t->other, "CONFIG SET maxmemory 1");
    assert_status(l1_source_filter_add(t->source, &key, 1), L1_ERR_SERVER);
    assert_read(t->source, "row:new", "row:new");
    client_run(t->other, "CONFIG SET maxmemory 0");
    l1_source *elsewhere = open_source(t);
    WAIT_UNTIL(l1_source_may_exist(elsewhere, key));
}

CASE(a_lost_part_denies_nothing_and_an_addition_does_not_recreate_it)
{
    key_set rows = open_built(t);
    key_set unknown = keys_name("row:new", 200);
    assert_few_pass(t->source, &unknown);
    assert_int_equal(on_keys(t, "DEL", "l1cache:test:filter:{[01]??}"), PART_COUNT / 2);
    assert_in_range(count_passing(t->source, &unknown), 50, 150);
    assert_ok(l1_source_filter_add(t->source, rows.keys, rows.count));
    assert_int_equal(on_keys(t, "DEL", PARTS), PART_COUNT / 2);
    assert_int_equal(count_rows_read(t->source, &unknown), unknown.count);
}

CASE(a_part_that_cannot_be_understood_denies_nothing)
{
    static const char *const damage[] = {"SET %s x", "SETRANGE %s 1000 x", "SADD %s member"};
    key_set rows = keys_name("row", 50);
    open_filtered(t, ROW_COUNT);
    for (size_t i = 0; i < COUNT_OF(damage); i++) {
        client_run(t->other, "FLUSHALL");
        for (int part = 0; part < PART_COUNT; part++)
            client_run(t->other, damage[i], formatted("l1cache:test:filter:{%03x}", part));
        sync_fleet(t);
        assert_all_pass(t->source, &rows);
    }
}

CASE(a_filter_that_redis_no_longer_vouches_for_denies_nothing)
{
    open_built(t);
    assert_read(t->source, "row:new", ABSENT);
    kill_server(t);
    await_read(t->source, "row:new", "row:new");
}

CASE_ON(ON_PLAIN, nor_does_one_that_l1_serves_stale)
{
    t->options.stale_if_down_ms = HOUR_MS;
    open_built(t);
    assert_false(l1_source_may_exist(t->source, l1_str("row:new")));
    kill_server(t);
    WAIT_UNTIL(l1_source_may_exist(t->source, l1_str("row:new")));
    assert_true(stats_of(t->cache).stale_serves > 0);
}

CASE(a_rebuild_drops_deleted_keys_and_keeps_those_added_meanwhile)
{
    key_set deleted = open_built(t);
    key_set kept = keys_name("kept", 200);
    key_set added = keys_name("added", 200);
    l1_rebuild *rebuild = begin_with(t->source, &kept);
    assert_ok(l1_source_filter_add(open_source(t), added.keys, added.count));
    sync_fleet(t);
    assert_all_pass(t->source, &deleted);
    assert_all_pass(t->source, &added);

    assert_ok(l1_rebuild_commit(rebuild));
    sync_fleet(t);
    assert_all_pass(t->source, &kept);
    assert_all_pass(t->source, &added);
    assert_few_pass(t->source, &deleted);
    assert_int_equal(client_integer(t->other, "DBSIZE"), PART_COUNT);
}

typedef struct user {
    l1_source *source;
    key_set rows;
    key_set added;
    atomic_bool stop;
} user;

/* Keeps adding keys, and checking the old ones. */
static const char *use_the_filter(void *context)
{
    user *self = context;
    uint64_t start_ms = now_ms();
    for (size_t i = 0; !self->stop && keep_waiting(start_ms); i++) {
        const l1_bytes *key = &self->added.keys[i % self->added.count];
        if (l1_source_filter_add(self->source, key, 1) != L1_OK)
            return l1_last_error();
        if (!l1_source_may_exist(self->source, self->rows.keys[i % self->rows.count]))
            return "an old key was denied";
    }
    return SUCCEEDED;
}

CASE(a_filter_can_be_resized_while_in_use)
{
    static user shared;
    shared = (user){.rows = open_built(t), .added = keys_name("busy", 100)};
    shared.source = t->source;
    long long size = client_integer(t->other, "STRLEN l1cache:test:filter:{3ff}");
    call *use = start_call(use_the_filter, &shared);
    key_set meanwhile = keys_name("meanwhile", 100);
    l1_rebuild *rebuild = begin_with(open_filtered(t, 200 * ROW_COUNT), &shared.rows);
    assert_ok(l1_source_filter_add(t->source, meanwhile.keys, meanwhile.count));
    assert_ok(l1_rebuild_commit(rebuild));
    shared.stop = true;
    assert_outcome(use, SUCCEEDED);
    assert_true(client_integer(t->other, "STRLEN l1cache:test:filter:{3ff}") > size);

    /* The first source still has the old size in its options. */
    key_set afterwards = keys_name("afterwards", 100);
    assert_ok(l1_source_filter_add(t->source, afterwards.keys, afterwards.count));
    sync_fleet(t);
    for (size_t member = 0; member < 2; member++) {
        assert_all_pass(t->sources[member], &shared.rows);
        assert_all_pass(t->sources[member], &meanwhile);
        assert_all_pass(t->sources[member], &afterwards);
    }
}

CASE(the_later_of_two_rebuilds_wins)
{
    key_set rows = open_built(t);
    key_set none = {0};
    key_set added = keys_name("added", 100);
    l1_rebuild *abandoned = begin_with(t->source, &none);
    l1_rebuild *earlier = begin_with(t->source, &none);
    l1_rebuild *later = begin_with(open_source(t), &rows);
    assert_ok(l1_source_filter_add(t->source, added.keys, added.count));
    l1_rebuild_abandon(abandoned);
    assert_status(l1_rebuild_commit(earlier), L1_NOT_STORED);
    sync_fleet(t);
    assert_all_pass(t->source, &rows);
    assert_ok(l1_rebuild_commit(later));
    sync_fleet(t);
    assert_all_pass(t->source, &rows);
    assert_all_pass(t->source, &added);
}

CASE(a_rebuild_that_lost_parts_denies_no_key_that_was_added)
{
    key_set rows = open_built(t);
    key_set added = keys_name("added", 200);
    l1_rebuild *rebuild = begin_with(t->source, &rows);
    assert_ttl(t, l1_str("l1cache:test:filter:{000}:next"), 24 * HOUR_MS);
    assert_ok(l1_source_filter_add(t->source, added.keys, 100));
    assert_int_equal(on_keys(t, "DEL", "l1cache:test:filter:{[01]??}:next"), PART_COUNT / 2);
    assert_ok(l1_source_filter_add(t->source, added.keys + 100, 100));
    assert_status(l1_rebuild_commit(rebuild), L1_NOT_STORED);
    sync_fleet(t);
    assert_all_pass(t->source, &rows);
    assert_all_pass(t->source, &added);
    assert_int_equal(client_integer(t->other, "PTTL l1cache:test:filter:{3ff}"), -1);
}
