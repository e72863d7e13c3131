/* l1_get, l1_peek and l1_mget. */
#include "fixture.h"

CASE(only_the_first_read_reaches_redis)
{
    client_run(t->other, "SET k v");
    open_cache(t);
    for (int i = 0; i < 10; i++) {
        assert_get(t->cache, "k", "v");
        assert_get(t->cache, "missing", ABSENT);
    }
    assert_int_equal(client_count_calls(t->other, "get"), 2);
}

CASE(peek_never_asks_redis)
{
    client_run(t->other, "SET k v");
    open_cache(t);
    assert_peek(t->cache, "k", NOT_CACHED);
    assert_ok(l1_sync(t->cache));
    assert_int_equal(client_count_calls(t->other, "get"), 0);

    assert_get(t->cache, "k", "v");
    assert_get(t->cache, "missing", ABSENT);
    pause_server(t);
    assert_peek(t->cache, "k", "v");
    assert_peek(t->cache, "missing", ABSENT);
    assert_peek(t->cache, "unread", NOT_CACHED);
}

static void assert_holds(const l1_value *value, l1_bytes expected)
{
    assert_ok(value->status);
    assert_int_equal(value->len, expected.len);
    assert_non_null(value->data);
    if (expected.len > 0)
        assert_memory_equal(value->data, expected.data, expected.len);
    assert_int_equal(((const char *)value->data)[value->len], '\0');
    assert_int_equal((uintptr_t)value->data % 8, 0);
    assert_false(value->stale);
}

/* Reads it from Redis and then again, and returns whether L1 kept it. */
static bool round_trip(l1_cache *cache, l1_bytes key, l1_bytes expected)
{
    assert_ok(l1_set(cache, key, expected, 0));
    assert_ok(l1_sync(cache));
    l1_value value;
    for (int read = 0; read < 2; read++) {
        assert_ok(l1_get(cache, key, &value));
        assert_holds(&value, expected);
        l1_release(&value);
    }
    bool kept = l1_peek(cache, key, &value) == L1_OK;
    l1_release(&value);
    return kept;
}

CASE(keys_and_values_are_any_bytes)
{
    unsigned char every_byte[256];
    for (size_t i = 0; i < sizeof every_byte; i++)
        every_byte[i] = (unsigned char)i;
    const l1_bytes samples[] = {{NULL, 0},
                                {"", 0},
                                {"\0", 1},
                                {"%s %b *", 7},
                                l1_str("\r\n*1\r\n$8\r\nFLUSHALL\r\n"),
                                {every_byte, sizeof every_byte}};
    open_cache(t);
    for (size_t key = 0; key < COUNT_OF(samples); key++) {
        for (size_t value = 0; value < COUNT_OF(samples); value++)
            assert_true(round_trip(t->cache, samples[key], samples[value]));
    }
}

CASE(keys_that_differ_after_a_nul_are_cached_and_invalidated_apart)
{
    l1_bytes changed = {"k\0a", 3};
    l1_bytes unchanged = {"k\0b", 3};
    open_cache(t);
    assert_true(round_trip(t->cache, changed, l1_str("a")));
    assert_true(round_trip(t->cache, unchanged, l1_str("b")));
    assert_get(t->cache, "k", ABSENT);

    client_run(t->other, "DEL %b", changed.data, changed.len);
    assert_ok(l1_sync(t->cache));
    l1_value value;
    assert_status(l1_peek(t->cache, changed, &value), L1_NOT_CACHED);
    l1_peek(t->cache, unchanged, &value);
    assert_holds(&value, l1_str("b"));
    l1_release(&value);
}

CASE(values_are_aligned_and_terminated_at_every_length)
{
    char bytes[150];
    memset(bytes, 'x', sizeof bytes);
    open_cache(t);
    for (size_t len = 0; len < sizeof bytes; len++)
        assert_true(round_trip(t->cache, (l1_bytes){bytes, len * 7 % 67}, (l1_bytes){bytes, len}));
}

CASE(a_key_longer_than_65535_bytes_is_read_but_not_kept)
{
    static const char key[65536];
    open_cache(t);
    assert_true(round_trip(t->cache, (l1_bytes){key, 65535}, l1_str("kept")));
    assert_false(round_trip(t->cache, (l1_bytes){key, 65536}, l1_str("passed on")));
    assert_get(t->cache, "", ABSENT);
}

CASE(a_value_of_many_megabytes_makes_the_round_trip)
{
    static uint32_t words[3 * MIB];
    for (uint32_t i = 0; i < COUNT_OF(words); i += 100)
        words[i] = i;
    open_cache(t);
    assert_false(round_trip(t->cache, l1_str("k"), (l1_bytes){words, sizeof words}));
}

CASE(a_key_of_another_type_is_an_error_that_is_not_remembered)
{
    client_run(t->other, "HSET k field v");
    open_cache(t);
    l1_value value;
    memset(&value, 0xff, sizeof value);
    assert_fails(l1_get(t->cache, l1_str("k"), &value), L1_ERR_SERVER, "WRONGTYPE");
    assert_status(value.status, L1_ERR_SERVER);
    assert_null(value.data);
    l1_release(&value);
    assert_peek(t->cache, "k", NOT_CACHED);

    client_run(t->other, "SET k v");
    assert_get(t->cache, "k", "v");
}

CASE_ON(ON_PLAIN, bypass_reads_redis_and_leaves_l1_as_it_is)
{
    use_mock(t);
    open_cache(t);
    assert_get(t->cache, "cached", "mock");
    mock_reply(t->mock, "GET", "$5\r\nnewer\r\n");

    l1_read_options how = {.size = sizeof how, .flags = L1_READ_BYPASS};
    l1_bytes keys[] = {l1_str("cached"), l1_str("unread")};
    l1_value values[3];
    assert_ok(l1_mget_with(t->cache, keys, 2, &how, values));
    assert_ok(l1_get_with(t->cache, keys[0], &how, &values[2]));
    for (size_t i = 0; i < COUNT_OF(values); i++)
        assert_holds(&values[i], l1_str("newer"));
    release_all(values, COUNT_OF(values));
    assert_peek(t->cache, "cached", "mock");
    assert_peek(t->cache, "unread", NOT_CACHED);
}

CASE(bypass_makes_redis_track_nothing)
{
    open_cache(t);
    l1_read_options how = {.size = sizeof how, .flags = L1_READ_BYPASS};
    l1_value value;
    assert_status(l1_get_with(t->cache, l1_str("k"), &how, &value), L1_NOT_FOUND);
    assert_int_equal(client_info(t->other, "tracking_total_keys"), 0);
}

CASE(mget_gives_each_key_its_own_outcome)
{
    static const char *const reads[][2] = {
        {"hit", "h"},  {"miss", "m"}, {"missing", ABSENT}, {"list", "L1_ERR_SERVER"},
        {"miss", "m"}, {"hit", "h"},  {"gone", ABSENT},    {"missing", ABSENT},
        {"empty", ""}};
    client_run(t->other, "MSET miss m empty %s", "");
    client_run(t->other, "RPUSH list item");
    open_cache(t);
    put_in_l1(t, "hit", "h");
    put_in_l1(t, "gone", ABSENT);
    long long gets = client_count_calls(t->other, "get");

    l1_bytes keys[COUNT_OF(reads)];
    l1_value values[COUNT_OF(reads)];
    for (size_t i = 0; i < COUNT_OF(reads); i++)
        keys[i] = l1_str(reads[i][0]);
    assert_fails(l1_mget(t->cache, keys, COUNT_OF(keys), values), L1_ERR_SERVER, "WRONGTYPE");
    for (size_t i = 0; i < COUNT_OF(reads); i++) {
        assert_string_equal(value_text(&values[i]), reads[i][1]);
        l1_release(&values[i]);
    }
    assert_int_equal(client_count_calls(t->other, "get"), gets + 4);
    assert_peek(t->cache, "miss", "m");

    assert_ok(l1_mget_with(t->cache, keys, 3, NULL, values));
    release_all(values, 3);
}

CASE(mget_of_no_keys_succeeds)
{
    assert_ok(l1_mget(open_cache(t), NULL, 0, NULL));
}

CASE(mget_reads_ten_thousand_keys)
{
    static l1_value values[10000];
    key_set set = keys_create(t->other, "k", COUNT_OF(values), 50);
    open_cache(t);
    for (int pass = 0; pass < 2; pass++) {
        assert_ok(l1_mget(t->cache, set.keys, set.count, values));
        for (size_t i = 0; i < set.count; i++)
            assert_true(keys_match(&set, i, &values[i]));
        release_all(values, set.count);
    }
    assert_int_equal(client_count_calls(t->other, "get"), set.count);
}
