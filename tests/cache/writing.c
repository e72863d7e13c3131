/* l1_set, l1_set_with and l1_del. */
#include "fixture.h"

#include <stdlib.h>

static l1_status set_with(fixture *t, const char *value, uint32_t flags, uint64_t ttl_ms)
{
    l1_write_options how = {.size = sizeof how, .flags = flags, .ttl_ms = ttl_ms};
    return l1_set_with(t->cache, l1_str("k"), l1_str(value), &how);
}

CASE(set_stores_the_bytes_and_the_ttl_in_redis)
{
    open_cache(t);
    assert_ok(l1_set(t->cache, l1_str("k"), l1_str("v1"), HOUR_MS));
    assert_stored(t, "k", "v1");
    assert_ttl(t, l1_str("k"), HOUR_MS);

    assert_ok(l1_set_with(t->cache, l1_str("k"), l1_str("v2"), NULL));
    assert_stored(t, "k", "v2");
    assert_int_equal(client_integer(t->other, "PTTL k"), -1);
}

CASE(a_ttl_of_forever_means_none)
{
    open_cache(t);
    assert_ok(l1_set(t->cache, l1_str("k"), l1_str("v"), L1_FOREVER));
    assert_int_equal(client_integer(t->other, "PTTL k"), -1);
}

CASE(nx_stores_only_a_new_key)
{
    open_cache(t);
    assert_ok(set_with(t, "first", L1_SET_NX, HOUR_MS));
    assert_status(set_with(t, "second", L1_SET_NX, 0), L1_NOT_STORED);
    assert_get(t->cache, "k", "first");
    assert_ttl(t, l1_str("k"), HOUR_MS);
}

CASE(xx_stores_only_over_an_existing_key)
{
    open_cache(t);
    assert_status(set_with(t, "first", L1_SET_XX, 0), L1_NOT_STORED);
    assert_get(t->cache, "k", ABSENT);
    put_in_l1(t, "k", "existing");
    assert_ok(set_with(t, "second", L1_SET_XX, 0));
    assert_get(t->cache, "k", "second");
}

CASE(keepttl_keeps_the_ttl)
{
    client_run(t->other, "SET k v1 PX %d", HOUR_MS);
    open_cache(t);
    assert_ok(set_with(t, "v2", L1_SET_KEEPTTL, 0));
    assert_ok(set_with(t, "v3", L1_SET_KEEPTTL | L1_SET_XX, 0));
    assert_get(t->cache, "k", "v3");
    assert_ttl(t, l1_str("k"), HOUR_MS);
}

CASE(contradictory_or_unknown_choices_are_refused_and_write_nothing)
{
    open_cache(t);
    assert_fails(set_with(t, "v", L1_SET_NX | L1_SET_XX, 0), L1_ERR_INVALID, "L1_SET_XX");
    assert_fails(set_with(t, "v", L1_SET_KEEPTTL, 1000), L1_ERR_INVALID, "L1_SET_KEEPTTL");
    assert_fails(set_with(t, "v", L1_READ_BYPASS, 0), L1_ERR_INVALID, "flag");
    assert_fails(set_with(t, "v", 1U << 31, 0), L1_ERR_INVALID, "flag");
    assert_int_equal(client_integer(t->other, "DBSIZE"), 0);
}

CASE(del_removes_a_key_of_any_type_or_none)
{
    client_run(t->other, "RPUSH k item");
    open_cache(t);
    assert_ok(l1_del(t->cache, l1_str("k")));
    assert_int_equal(client_integer(t->other, "EXISTS k"), 0);
    assert_ok(l1_del(t->cache, l1_str("k")));
}

CASE(the_callers_buffers_are_only_borrowed)
{
    open_cache(t);
    char *key = strdup("k");
    char *bytes = strdup("original");
    l1_status status = set_text(t->cache, key, bytes);
    l1_sync(t->cache);
    get_text(t->cache, key);
    key[0] = bytes[0] = '!';
    free(key);
    free(bytes);
    assert_ok(status);
    assert_peek(t->cache, "k", "original");
}

CASE(a_refused_write_names_the_refusal)
{
    open_cache(t);
    put_in_l1(t, "k", "v1");
    client_run(t->other, "CONFIG SET maxmemory 1");
    assert_fails(set_text(t->cache, "k", "v2"), L1_ERR_SERVER, "OOM");
    assert_get(t->cache, "k", "v1");
}

CASE_ON(ON_PLAIN, a_refused_delete_names_the_refusal)
{
    use_mock(t);
    mock_reply(t->mock, "DEL", "-READONLY this is a replica\r\n");
    assert_fails(l1_del(open_cache(t), l1_str("k")), L1_ERR_SERVER, "READONLY");
}
