/* l1_mset and l1_mdel. */
#include "sources.h"

#include <stdlib.h>

static l1_write_options write_options(uint32_t flags, uint64_t ttl_ms)
{
    return (l1_write_options){.size = sizeof(l1_write_options), .flags = flags, .ttl_ms = ttl_ms};
}

CASE(thousands_of_keys_are_set_and_deleted_in_one_call)
{
    key_set set = keys_name("k", 3000);
    l1_write_options how = write_options(0, HOUR_MS);
    assert_ok(l1_mset(open_cache(t), set.keys, set.keys, set.count, &how, NULL));
    assert_int_equal(client_integer(t->other, "DBSIZE"), set.count);
    assert_stored(t, "k:2999", "k:2999");
    assert_ttl(t, set.keys[0], HOUR_MS);
    assert_ok(l1_mdel(t->cache, set.keys + 1, set.count - 1, NULL, NULL));
    assert_int_equal(client_integer(t->other, "DBSIZE"), 1);
}

CASE(no_key_waits_for_anothers_reply_and_own_writes_need_no_push)
{
    key_set set = keys_name("k", 50);
    use_proxy(t);
    open_cache(t);
    assert_ok(l1_mset(t->cache, set.keys, set.keys, set.count, NULL, NULL));
    put_in_l1(t, "k:7", "old");
    proxy_hold(t->proxy, TRACKING_REPLIES);
    assert_ok(l1_mset(t->cache, set.keys, set.keys, set.count, NULL, NULL));
    assert_string_not_equal(peek_text(t->cache, "k:7"), "old");
    proxy_release(t->proxy, TRACKING_REPLIES);

    put_in_l1(t, "k:7", "old");
    proxy_hold(t->proxy, TRACKING_REPLIES | COMMAND_REPLIES);
    l1_status outcomes[50];
    assert_status(l1_mdel(t->cache, set.keys, set.count, BRIEF_WRITE, outcomes), L1_ERR_TIMEOUT);
    for (size_t i = 0; i < set.count; i++)
        assert_status(outcomes[i], L1_ERR_TIMEOUT);
    WAIT_UNTIL(client_integer(t->other, "DBSIZE") == 0);
}

CASE(any_bytes_will_do_and_the_last_value_of_a_key_stays)
{
    l1_bytes keys[] = {BYTES("k"), BYTES("{a}\0b"), BYTES(""), BYTES("{a}\0c"), BYTES("k")};
    l1_bytes values[] = {BYTES("first"), BYTES("\0\r\n"), BYTES("v"), {NULL, 0}, BYTES("last")};
    assert_ok(l1_mset(open_cache(t), keys, values, COUNT_OF(keys), NULL, NULL));
    for (size_t i = 1; i < COUNT_OF(keys); i++) {
        l1_value value;
        assert_ok(l1_get(t->cache, keys[i], &value));
        assert_bytes(((l1_bytes){value.data, value.len}), values[i]);
        l1_release(&value);
    }
    assert_int_equal(client_integer(t->other, "PTTL k"), -1);
    assert_ok(l1_mdel(t->cache, keys, COUNT_OF(keys), NULL, NULL));
    assert_get(t->cache, "k", ABSENT);
    assert_int_equal(client_integer(t->other, "DBSIZE"), 0);
}

/* A connection sends the start of a request from its buffer of 64 KiB, and the rest directly. */
CASE(values_that_overflow_the_send_buffer_arrive_whole)
{
    static const size_t lens[] = {1, 65300, 200, 65536, 1, 3 * MIB + 1, 2, 330000};
    key_set set = keys_name("k", COUNT_OF(lens));
    char *bytes = allocate(4, MIB);
    for (size_t i = 0; i < 4 * MIB; i++)
        bytes[i] = (char)(i % 251);
    l1_bytes values[COUNT_OF(lens)];
    for (size_t i = 0; i < set.count; i++)
        values[i] = (l1_bytes){bytes + i, lens[i]};
    assert_ok(l1_mset(open_cache(t), set.keys, values, set.count, NULL, NULL));
    for (size_t i = 0; i < set.count; i++) {
        l1_value value;
        assert_ok(l1_get(t->cache, set.keys[i], &value));
        assert_bytes(((l1_bytes){value.data, value.len}), values[i]);
        l1_release(&value);
    }
    free(bytes);
}

CASE(a_condition_holds_or_not_for_each_key)
{
    l1_bytes keys[] = {BYTES("old"), BYTES("new")};
    l1_status outcomes[2];
    client_run(t->other, "SET old v1 PX %d", HOUR_MS);
    l1_write_options how = write_options(L1_SET_XX | L1_SET_KEEPTTL, 0);
    assert_ok(l1_mset(open_cache(t), keys, keys, 2, &how, outcomes));
    assert_ok(outcomes[0]);
    assert_status(outcomes[1], L1_NOT_STORED);
    assert_ttl(t, keys[0], HOUR_MS);

    how = write_options(L1_SET_NX, 0);
    l1_bytes values[] = {BYTES("v2"), BYTES("v2")};
    assert_ok(l1_mset(t->cache, keys, values, 2, &how, outcomes));
    assert_status(outcomes[0], L1_NOT_STORED);
    assert_ok(outcomes[1]);
    assert_get(t->cache, "old", "old");
    assert_get(t->cache, "new", "v2");
}

CASE_ON(ON_ONE_SERVER, a_key_that_fails_does_not_stop_the_others)
{
    client_run(t->other, "ACL SETUSER app on >secret ~mine:* +@all");
    t->options.url = login_url(t, "app:secret");
    l1_bytes keys[] = {BYTES("mine:1"), BYTES("theirs"), BYTES("mine:2")};
    l1_status outcomes[3];
    assert_fails(l1_mset(open_cache(t), keys, keys, 3, NULL, outcomes), L1_ERR_AUTH, "NOPERM");
    assert_ok(outcomes[0]);
    assert_status(outcomes[1], L1_ERR_AUTH);
    assert_ok(outcomes[2]);
    assert_int_equal(client_integer(t->other, "DBSIZE"), 2);
    assert_status(l1_mdel(t->cache, keys, 3, NULL, outcomes), L1_ERR_AUTH);
    assert_ok(outcomes[2]);
    assert_int_equal(client_integer(t->other, "DBSIZE"), 0);
}

CASE(they_fence_loads_and_end_remembered_absences)
{
    open_source(t);
    l1_cache *writer = open_cache(t);
    l1_bytes keys[] = {BYTES("loading"), BYTES("absent")};
    load_into_l1(t, "absent", ABSENT);
    origin_put(&t->origin, "absent", "v1");
    l1_load *ticket = take_ticket(t->source, "loading");
    assert_ok(l1_mdel(writer, keys, 2, NULL, NULL));
    assert_status(fill_ticket(ticket, "old"), L1_NOT_STORED);
    sync_fleet(t);
    assert_read(t->source, "absent", "v1");

    /* The key is as the load found it, so only the lease can tell. */
    ticket = take_ticket(t->source, "loading");
    assert_ok(l1_mset(writer, keys, keys, 2, NULL, NULL));
    client_run(t->other, "DEL loading");
    assert_status(fill_ticket(ticket, "old"), L1_NOT_STORED);
}

CASE(bad_arguments_are_refused_and_write_nothing)
{
    l1_bytes key = l1_str("k");
    assert_ok(l1_mset(open_cache(t), NULL, NULL, 0, NULL, NULL));
    assert_ok(l1_mdel(t->cache, NULL, 0, NULL, NULL));
    assert_invalid(l1_mset(NULL, &key, &key, 1, NULL, NULL));
    assert_invalid(l1_mset(t->cache, NULL, &key, 1, NULL, NULL));
    assert_invalid(l1_mset(t->cache, &key, NULL, 1, NULL, NULL));
    assert_invalid(l1_mdel(NULL, &key, 1, NULL, NULL));
    assert_invalid(l1_mdel(t->cache, NULL, 1, NULL, NULL));

    l1_status outcome = L1_OK;
    l1_write_options how = write_options(L1_SET_NX | L1_SET_XX, 0);
    assert_invalid(l1_mset(t->cache, &key, &key, 1, &how, &outcome));
    assert_invalid(outcome);
    l1_bytes huge = {"k", L1_MAX_LEN + 1};
    assert_status(l1_mset(t->cache, &key, &huge, 1, NULL, &outcome), L1_ERR_TOO_LARGE);
    assert_status(outcome, L1_ERR_TOO_LARGE);
    assert_status(l1_mdel(t->cache, &huge, 1, NULL, NULL), L1_ERR_TOO_LARGE);
    assert_int_equal(client_integer(t->other, "DBSIZE"), 0);

    /* A delete has no conditions, so it must not go ahead as if this one held. */
    client_run(t->other, "SET k v1");
    how = write_options(L1_SET_NX, 0);
    assert_invalid(l1_mdel(t->cache, &key, 1, &how, NULL));
    assert_stored(t, "k", "v1");
}
