/* A hit allocates nothing, however large the reply. */
#include "allocations.h"
#include "commands.h"

static void read_in_every_form(l1_cache *cache)
{
    static char long_field[2000];
    l1_value values[5];
    double score;
    assert_ok(l1_hgetall(cache, l1_str("h"), &values[0]));
    assert_non_null(l1_reply_find(l1_reply_of(&values[0]), l1_str("10000")));
    assert_ok(l1_hget(cache, l1_str("h"), l1_str("1"), &values[1]));
    assert_status(
        l1_hget(cache, l1_str("h"), (l1_bytes){long_field, sizeof long_field}, &values[2]),
        L1_NOT_FOUND);
    assert_ok(send_line(cache, "hmget h 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20", NULL,
                        &values[3]));
    assert_ok(l1_lrange(cache, l1_str("missing"), 0, -1, &values[4]));
    assert_status(l1_sismember(cache, l1_str("missing"), l1_str("m")), L1_NOT_FOUND);
    assert_status(l1_zscore(cache, l1_str("missing"), l1_str("m"), &score), L1_NOT_FOUND);
    release_all(values, COUNT_OF(values));
}

CASE_ON(ON_PLAIN, a_hit_allocates_nothing)
{
    if (!CAN_COUNT_ALLOCATIONS)
        skip();
    client_run(t->other, "EVAL %s 1 h",
               "for i = 1, 10000 do redis.call('HSET', KEYS[1], i, i) end");
    open_cache(t);
    size_t before_misses = count_allocations();
    read_in_every_form(t->cache);
    read_in_every_form(t->cache);
    assert_true(count_allocations() > before_misses);

    size_t before_hits = count_allocations();
    read_in_every_form(t->cache);
    assert_int_equal(count_allocations(), before_hits);
}
