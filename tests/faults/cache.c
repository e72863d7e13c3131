/* A cache's calls while resources run out. */
#include "sweep.h"

#include <stdio.h>

#define LONG_KEY formatted("%0300d", 7)

static void hear(void *context, const l1_bytes *key)
{
    (void)context;
    (void)key;
}

static const char *in_redis(fixture *t, const char *command, const char *key)
{
    const char *text = client_text(t->other, command, key);
    return strcmp(text, NOTHING) == 0 ? ABSENT : text;
}

/* It is not stale, it fills L1, and it hears of changes. */
static void verify_cache(fixture *t)
{
    if (!t->cache)
        open_cache(t);
    await_recovery(t);
    assert_get(t->cache, "key", in_redis(t, "GET %s", "key"));
    put_in_l1(t, "key", "later");
    client_run(t->other, "SET key latest");
    await_get(t->cache, "key", "latest");
}

static void fill_l1(fixture *t)
{
    open_cache(t);
    put_in_l1(t, "key", "old");
    await_recovery(t);
}

/* ---- Opening ---- */

static void open_and_close(fixture *t)
{
    if (succeeds(try_open(t)))
        assert_gives_or_fails(l1_get(t->cache, l1_str("key"), &value), ABSENT);
}

FAULT_CASE(opening)
{
    sweep(t, (trial){.act = open_and_close, .verify = verify_cache});
}

static l1_status log_in(void *context, l1_login *login)
{
    (void)context;
    return l1_login_set(login, NULL, l1_str("any"), HOUR_MS);
}

CASE_ON(ON_PLAIN, opening_with_every_option)
{
    static const char *const prefixes[] = {"key", "probe"};
    char url[URL_SIZE];
    snprintf(url, sizeof url, "redis://localhost:%d/0", t->server.port);
    t->options.url = url;
    t->options.flags |= L1_TRACK_REDIRECT;
    t->options.prefixes = prefixes;
    t->options.prefix_count = COUNT_OF(prefixes);
    t->options.excluded_prefixes = &prefixes[1];
    t->options.excluded_prefix_count = 1;
    t->options.listen = hear;
    t->options.login = log_in;
    sweep(t, (trial){.act = open_and_close, .verify = verify_cache});
}

/* ---- Reading and writing ---- */

static void read_keys(fixture *t)
{
    client_run(t->other, "SET key new");
    client_run(t->other, "SET other value");
    if (succeeds(l1_sync(t->cache)))
        assert_gives_or_fails(l1_get(t->cache, l1_str("key"), &value), "new");
    assert_gives_or_fails(l1_get(t->cache, l1_str(LONG_KEY), &value), ABSENT);
    l1_read_options bypass = read_options(L1_READ_BYPASS, 0);
    assert_gives_or_fails(l1_get_with(t->cache, l1_str("key"), &bypass, &value), "new");

    l1_bytes keys[] = {BYTES("other"), BYTES("missing"), BYTES("prefetched")};
    succeeds(l1_prefetch(t->cache, &keys[2], 1));
    l1_value values[COUNT_OF(keys)];
    bool answered = succeeds(l1_mget(t->cache, keys, COUNT_OF(keys), values));
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (answered || values[i].status >= 0)
            assert_string_equal(value_text(&values[i]), i == 0 ? "value" : ABSENT);
    }
    release_all(values, COUNT_OF(keys));
}

FAULT_CASE(reading)
{
    t->options.flags |= L1_REFILL_HOT_KEYS;
    t->options.listen = hear;
    sweep(t, (trial){.prepare = fill_l1, .act = read_keys, .verify = verify_cache});
}

static void write_keys(fixture *t)
{
    l1_bytes keys[] = {BYTES("key"), BYTES("other")};
    if (succeeds(l1_set(t->cache, keys[0], l1_str("set"), 0)))
        assert_gives_or_fails(l1_get(t->cache, keys[0], &value), "set");
    if (succeeds(l1_del(t->cache, keys[0])))
        assert_gives_or_fails(l1_get(t->cache, keys[0], &value), ABSENT);
    if (succeeds(l1_mset(t->cache, keys, keys, COUNT_OF(keys), NULL, NULL)))
        assert_gives_or_fails(l1_get(t->cache, keys[0], &value), "key");
    if (succeeds(l1_mdel(t->cache, keys, COUNT_OF(keys), NULL, NULL)))
        assert_gives_or_fails(l1_get(t->cache, keys[0], &value), ABSENT);
    l1_write_options if_absent = {.size = sizeof if_absent, .flags = L1_SET_NX};
    if (succeeds(l1_set_with(t->cache, l1_str(LONG_KEY), l1_str("first"), &if_absent)))
        assert_stored(t, LONG_KEY, "first");
}

FAULT_CASE(writing)
{
    t->options.flags |= is_bcast(t) ? L1_KEEP_OWN_WRITES : 0;
    sweep(t, (trial){.prepare = fill_l1, .act = write_keys, .verify = verify_cache});
}

/* ---- Commands ---- */

static void cache_a_field(fixture *t)
{
    client_run(t->other, "HSET hash field old");
    fill_l1(t);
    l1_value value;
    assert_ok(l1_hget(t->cache, l1_str("hash"), l1_str("field"), &value));
    l1_release(&value);
}

static void run_commands(fixture *t)
{
    l1_bytes hset[] = {BYTES("HSET"), BYTES("hash"), BYTES("field"), BYTES("new")};
    l1_value reply;
    if (succeeds(l1_command(t->cache, hset, COUNT_OF(hset), &reply))) {
        l1_release(&reply);
        assert_gives_or_fails(l1_hget(t->cache, hset[1], hset[2], &value), "new");
        if (succeeds(l1_hgetall(t->cache, hset[1], &reply)))
            assert_bytes(l1_reply_bytes(l1_reply_find(l1_reply_of(&reply), hset[2])), hset[3]);
        l1_release(&reply);
    }
    l1_bytes eval[] = {BYTES("EVAL"),
                       BYTES("return {redis.call('HSET', KEYS[1], 'field', 'scripted'), "
                             "string.rep('x', 999)}"),
                       BYTES("1"), BYTES("hash")};
    if (succeeds(l1_command(t->cache, eval, COUNT_OF(eval), &reply))) {
        assert_int_equal(l1_reply_bytes(l1_reply_at(l1_reply_of(&reply), 1)).len, 999);
        l1_release(&reply);
        assert_gives_or_fails(l1_hget(t->cache, hset[1], hset[2], &value), "scripted");
    }
}

static void verify_field(fixture *t)
{
    verify_cache(t);
    l1_value value;
    l1_status status = l1_hget(t->cache, l1_str("hash"), l1_str("field"), &value);
    assert_string_equal(consume_value(status, &value), in_redis(t, "HGET %s field", "hash"));
}

FAULT_CASE(commands)
{
    sweep(t, (trial){.prepare = cache_a_field, .act = run_commands, .verify = verify_field});
}

/* ---- Reconnecting and forking ---- */

static void lose_connections(fixture *t)
{
    client_run(t->other, "CLIENT KILL TYPE normal");
    client_run(t->other, "SET key new");
    await_recovery(t);
}

FAULT_CASE(reconnecting)
{
    sweep(t, (trial){.prepare = fill_l1, .act = lose_connections, .verify = verify_cache});
}

static void read_in_child(fixture *t)
{
    client_run(t->other, "SET key new");
    assert_gives_or_fails(l1_get(t->cache, l1_str("key"), &value), "new");
}

FAULT_CASE(forking)
{
    t->options.listen = hear;
    sweep(t,
          (trial){.prepare = fill_l1, .act = read_in_child, .verify = verify_cache, .forks = true});
}
