/* G8 for cached commands, and keys with very many results. */
#include "commands.h"

#include <stdatomic.h>

static void create_hash(fixture *t, const char *key, int fields, const char *value)
{
    static const char script[] = "for i = 1, ARGV[1] do "
                                 "  redis.call('HSET', KEYS[1], i, ARGV[2] .. i) "
                                 "end";
    client_run(t->other, "EVAL %s 1 %s %d %s", script, key, fields, value);
}

static bool has_field(l1_cache *cache, const char *key, int field, const char *value)
{
    return strcmp(hget_text(cache, key, formatted("%d", field)), formatted("%s%d", value, field)) ==
           0;
}

CASE_ONCE(results_stay_within_the_budget)
{
    create_hash(t, "h", 2000, "v");
    t->options.max_memory = 64 * KIB;
    open_cache(t);
    for (int field = 1; field <= 2000; field++) {
        assert_true(has_field(t->cache, "h", field, "v"));
        assert_command(t->cache, formatted("SCARD missing%d", field), ":0");
    }
    assert_in_range(stats_of(t->cache).memory_used, 32 * KIB, 64 * KIB);
    assert_true(stats_of(t->cache).evictions > 0);
    cache_reply(t, "HGET h 2000", "v2000");
}

CASE_ON(ON_PLAIN, a_result_never_outlives_what_ties_it_to_its_key)
{
    for (size_t limit = 1; limit <= 6; limit++) {
        t->options.max_entries = limit;
        open_cache(t);
        for (int round = 0; round < 12; round++) {
            client_run(t->other, "HSET h f %d", round);
            assert_ok(l1_sync(t->cache));
            for (int filler = 0; filler <= round % 6; filler++) {
                assert_get(t->cache, formatted("filler%d", round + filler), ABSENT);
                assert_hget(t->cache, "h", "f", formatted("%d", round));
            }
        }
        assert_in_range(stats_of(t->cache).entries, 0, limit);
        close_caches(t);
    }
}

CASE_ON(ON_PLAIN, a_field_that_is_read_often_survives_a_scan)
{
    key_set scan = keys_create(t->other, "scan", 3000, 1000);
    create_hash(t, "h", 1, "v");
    t->options.max_memory = MIB;
    open_cache(t);
    for (size_t first = 0; first < scan.count; first += 50) {
        for (int pass = 0; pass < 3; pass++)
            assert_true(has_field(t->cache, "h", 1, "v"));
        key_set part = {scan.keys + first, 50, scan.value_size};
        assert_reads_all(t->cache, &part);
    }
    assert_true(stats_of(t->cache).evictions > 1000);
    assert_int_equal(client_count_calls(t->other, "hget"), 1);
}

CASE_ON(ON_PLAIN, outdated_results_give_way_to_new_ones)
{
    t->options.max_memory = 256 * KIB;
    open_cache(t);
    for (int round = 0; round < 20; round++) {
        const char value[] = {(char)('a' + round), '\0'};
        create_hash(t, "h", 500, value);
        assert_ok(l1_sync(t->cache));
        l1_value all;
        assert_ok(l1_hgetall(t->cache, l1_str("h"), &all));
        assert_string_equal(reply_text(l1_reply_find(l1_reply_of(&all), l1_str("500"))),
                            formatted("%s500", value));
        l1_release(&all);
    }
    cache_reply(t, "HLEN h", ":500");
    assert_in_range(stats_of(t->cache).memory_used, 1, 256 * KIB);
}

CASE_ON(ON_PLAIN, an_oversized_reply_is_returned_and_evicts_nothing)
{
    create_hash(t, "h", 10000, "a value of some length ");
    t->options.max_memory = 64 * KIB;
    open_cache(t);
    cache_reply(t, "HEXISTS h 1", ":1");
    for (int pass = 0; pass < 2; pass++) {
        l1_value all;
        assert_ok(l1_hgetall(t->cache, l1_str("h"), &all));
        assert_int_equal(l1_reply_count(l1_reply_of(&all)), 20000);
        l1_release(&all);
    }
    assert_int_equal(client_count_calls(t->other, "hgetall"), 2);
    assert_hit(t->cache, "HEXISTS h 1", ":1");
}

CASE_ON(ON_PLAIN, a_held_reply_stays_intact_whatever_happens_to_its_key)
{
    key_set churn = keys_create(t->other, "churn", 500, 1000);
    create_hash(t, "h", 2, "v");
    t->options.max_memory = 64 * KIB;
    open_cache(t);
    l1_value held[40];
    for (size_t i = 0; i < COUNT_OF(held); i++)
        assert_ok(l1_hgetall(t->cache, l1_str("h"), &held[i]));
    create_hash(t, "h", 2, "w");
    cache_reply(t, "HGETALL h", "{1 w1 2 w2}");
    assert_reads_all(t->cache, &churn);
    assert_ok(run_command(t->cache, "FLUSHALL"));

    for (size_t i = 0; i < COUNT_OF(held); i++) {
        l1_value moved = held[i];
        memset(&held[i], 0xff, sizeof held[i]);
        assert_string_equal(consume_reply(L1_OK, &moved), "{1 v1 2 v2}");
    }
}

enum {
    READERS = 50
};

typedef struct sweep {
    l1_cache *cache;
    int fields;
    atomic_size_t wrong;
} sweep;

static void read_share_of_fields(void *context, size_t index)
{
    sweep *shared = context;
    for (int field = 1 + (int)index; field <= shared->fields; field += READERS)
        shared->wrong += !has_field(shared->cache, "h", field, "old");
}

CASE_ONCE(one_write_drops_a_hundred_thousand_results)
{
    const int fields = UNDER_SANITIZER ? 5000 : 100000;
    create_hash(t, "h", fields, "old");
    sweep shared = {.cache = open_cache(t), .fields = fields};
    run_threads(READERS, read_share_of_fields, &shared);
    run_threads(READERS, read_share_of_fields, &shared);
    assert_int_equal(shared.wrong, 0);
    assert_int_equal(stats_of(t->cache).hits, fields);

    client_run(t->other, "DEL h");
    assert_ok(l1_sync(t->cache));
    for (int field = 1; field <= fields; field += 97)
        assert_hget(t->cache, "h", formatted("%d", field), ABSENT);
}
