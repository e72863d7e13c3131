/* G3 and G6 for writes by command. */
#include "commands.h"
#include "sources.h"

#include <stdlib.h>

IN_EVERY_MODE;

/* Each is a write, a read of one key that it changes, and that read's reply before and after. */
static const char *const changes[][4] = {
    {"HSET h f v2", "HGET h f", "v1", "v2"},
    {"hincrby h n 2", "HGET h n", ABSENT, "2"},
    {"APPEND k +", "STRLEN k", ":2", ":3"},
    {"MSET x 1 k long", "STRLEN k", ":2", ":4"},
    {"GETDEL k", "EXISTS k", ":1", ":0"},
    {"GETEX k PXAT 1", "EXISTS k", ":1", ":0"},
    {"PEXPIREAT h 1", "HLEN h", ":1", ":0"},
    {"DEL x h", "HLEN h", ":1", ":0"},
    {"UNLINK x h", "HLEN h", ":1", ":0"},
    {"RENAME h new", "HLEN h", ":1", ":0"},
    {"RENAME h new", "HLEN new", ":0", ":1"},
    {"COPY h new", "HLEN new", ":0", ":1"},
    {"MOVE h 1", "HLEN h", ":1", ":0"},
    {"BITOP OR new k", "STRLEN new", ":0", ":2"},
    {"SMOVE s new m", "SCARD s", ":1", ":0"},
    {"SMOVE s new m", "SCARD new", ":0", ":1"},
    {"SPOP s", "SCARD s", ":1", ":0"},
    {"SUNIONSTORE new s x", "SCARD new", ":0", ":1"},
    {"LMOVE l new LEFT LEFT", "LLEN new", ":0", ":1"},
    {"RPOPLPUSH l new", "LLEN l", ":1", ":0"},
    {"ZUNIONSTORE new 2 z s", "ZCARD new", ":0", ":1"},
    {"ZRANGESTORE new z 0 -1", "ZCARD new", ":0", ":1"},
    {"ZPOPMIN z", "ZCARD z", ":1", ":0"},
    {"XADD new * f v", "XLEN new", ":0", ":1"},
    {"PFMERGE new x", "EXISTS new", ":0", ":1"},
};

/* The library may catch up with Redis for these, in place of knowing their keys. */
static const char *const opaque_changes[][4] = {
    {"SORT l ALPHA STORE new", "LLEN new", ":0", ":1"},
    {"GEORADIUS z 0 0 30000 km STORE new", "ZCARD new", ":0", ":1"},
    {"XGROUP CREATE new g $ MKSTREAM", "TYPE new", "none", "stream"},
    {"EVAL return(redis.call('HSET',KEYS[1],'f','v2')) 1 h", "HGET h f", "v1", "v2"},
    {"EVAL return(redis.call('HSET','h','f','v2')) 0", "HGET h f", "v1", "v2"},
    {"EVAL return(redis.call('HSET','h','f','v2')) 1 k", "HGET h f", "v1", "v2"},
    {"EVAL redis.call('DEL','h');error('late') 0", "HGET h f", "v1", ABSENT},
    {"FLUSHALL", "HGET h f", "v1", ABSENT},
    {"flushdb ASYNC", "HGET h f", "v1", ABSENT},
};

static void create_keys(fixture *t)
{
    static const char *const writes[] = {"FLUSHALL", "HSET h f v1", "SET k v1",
                                         "SADD s m", "RPUSH l m",   "ZADD z 1 m"};
    for (size_t i = 0; i < COUNT_OF(writes); i++)
        client_run(t->other, writes[i]);
}

CASE_ON(ON_PLAIN, a_write_drops_its_keys_results_without_waiting_for_the_push)
{
    open_through_proxy(t);
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        create_keys(t);
        cache_reply(t, changes[i][1], changes[i][2]);
        proxy_hold(t->proxy, TRACKING_REPLIES);
        if (run_command(t->cache, changes[i][0]) != L1_OK)
            fail_msg("%s: %s", changes[i][0], l1_last_error());
        call *read = start_command(t->cache, changes[i][1]);
        proxy_release(t->proxy, TRACKING_REPLIES);
        if (strcmp(call_outcome(read), changes[i][3]) != 0)
            fail_msg("after %s, %s gave %s", changes[i][0], changes[i][1], call_outcome(read));
    }
}

typedef struct write_then_read {
    l1_cache *cache;
    const char *const *change;
} write_then_read;

static const char *do_write_then_read(void *context)
{
    const write_then_read *self = context;
    run_command(self->cache, self->change[0]);
    return command_text(self->cache, self->change[1]);
}

/* Pushes are held until the thread has ended, or itself waits for that connection. */
static void assert_read_back(fixture *t, const char *const *change)
{
    static write_then_read steps;
    steps = (write_then_read){t->cache, change};
    cache_reply(t, change[1], change[2]);
    proxy_hold(t->proxy, TRACKING_REPLIES);
    size_t sent = proxy_count_seen(t->proxy, TRACKING_REQUESTS, "*");
    call *both = start_call(do_write_then_read, &steps);
    WAIT_UNTIL(call_has_ended(both) || proxy_count_seen(t->proxy, TRACKING_REQUESTS, "*") > sent);
    proxy_release(t->proxy, TRACKING_REPLIES);
    if (strcmp(call_outcome(both), change[3]) != 0)
        fail_msg("after %s, %s gave %s", change[0], change[1], call_outcome(both));
}

CASE_ON(ON_PLAIN, what_a_script_or_a_flush_wrote_is_read_back_while_pushes_lag)
{
    open_through_proxy(t);
    for (size_t i = 0; i < COUNT_OF(opaque_changes); i++) {
        create_keys(t);
        assert_read_back(t, opaque_changes[i]);
    }
}

CASE_ON(ON_PLAIN, so_is_what_a_command_unknown_to_the_library_wrote)
{
    static const char *const renamed[] = {"--rename-command", "HSET", "VENDOR.PUT", NULL};
    static const char *const change[] = {"VENDOR.PUT h f v2", "HGET h f", ABSENT, "v2"};
    t->server.extra_arguments = renamed;
    restart_server(t);
    open_through_proxy(t);
    assert_read_back(t, change);
}

CASE_ON(ON_PLAIN, so_is_a_swap_of_databases_which_redis_never_announces)
{
    create_keys(t);
    open_cache(t);
    cache_reply(t, "HGET h f", "v1");
    bool is_refused = run_command(t->cache, "SWAPDB 0 1") == L1_ERR_INVALID;
    assert_command(t->cache, "HGET h f", is_refused ? "v1" : ABSENT);
}

CASE_ON(ON_PLAIN, commands_and_the_string_calls_see_each_others_writes)
{
    open_through_proxy(t);
    put_in_l1(t, "k", "v1");
    cache_reply(t, "STRLEN set", ":0");
    client_run(t->other, "HSET deleted f v");
    cache_reply(t, "HLEN deleted", ":1");
    proxy_hold(t->proxy, TRACKING_REPLIES);

    assert_command(t->cache, "SET k v2", "OK");
    assert_ok(set_text(t->cache, "set", "abc"));
    assert_ok(l1_del(t->cache, l1_str("deleted")));
    assert_peek(t->cache, "k", NOT_CACHED);
    call *length = start_command(t->cache, "STRLEN set");
    call *fields = start_command(t->cache, "HLEN deleted");
    proxy_release(t->proxy, TRACKING_REPLIES);
    assert_outcome(length, ":3");
    assert_outcome(fields, ":0");
}

CASE_ON(ON_PLAIN, a_fill_that_a_write_overtook_takes_no_more_readers_and_is_not_stored)
{
    create_keys(t);
    open_through_proxy(t);
    proxy_hold(t->proxy, TRACKING_REPLIES);
    call *early = start_command(t->cache, "HVALS h");
    proxy_await_held(t->proxy, READ_REPLIES, "v1\r\n");
    assert_ok(run_command(t->cache, "HSET h f v2"));
    call *joiner = start_command(t->cache, "HVALS h");
    proxy_pass_through(t->proxy, READ_REPLIES, "v1\r\n");
    call *late = start_command(t->cache, "HVALS h");
    proxy_release(t->proxy, TRACKING_REPLIES);
    assert_outcome(early, "[v1]");
    assert_outcome(joiner, "[v2]");
    assert_outcome(late, "[v2]");
}

CASE_ON(ON_PLAIN, a_result_cached_while_the_write_was_on_its_way_is_dropped)
{
    create_keys(t);
    open_through_proxy(t);
    proxy_hold(t->proxy, COMMAND_REQUESTS);
    call *write = start_command(t->cache, "HSET h f v2");
    proxy_await_held(t->proxy, COMMAND_REQUESTS, "v2");
    cache_reply(t, "HGET h f", "v1");

    proxy_hold(t->proxy, TRACKING_REPLIES);
    proxy_release(t->proxy, COMMAND_REQUESTS);
    assert_outcome(write, ":0");
    call *read = start_command(t->cache, "HGET h f");
    proxy_release(t->proxy, TRACKING_REPLIES);
    assert_outcome(read, "v2");
}

CASE_ON(ON_PLAIN, a_write_whose_reply_is_lost_is_not_sent_again)
{
    static const char *const writes[] = {"HINCRBY h n 1",
                                         "EVAL return(redis.call('HINCRBY','h','n',1)) 0"};
    open_through_proxy(t);
    for (size_t i = 0; i < COUNT_OF(writes); i++) {
        WAIT_UNTIL(l1_del(t->cache, l1_str("unused")) == L1_OK);
        proxy_hold(t->proxy, COMMAND_REPLIES);
        call *write = start_command(t->cache, writes[i]);
        WAIT_UNTIL(client_count_calls(t->other, "hincrby") == (long long)i + 1);
        proxy_cut(t->proxy, COMMAND_LINK);
        proxy_release(t->proxy, COMMAND_REPLIES);
        assert_outcome(write, UNAVAILABLE);
    }
    await_command(t->cache, "HGET h n", "2");
}

CASE_ON(ON_PLAIN, a_script_that_cannot_catch_up_does_not_succeed_over_stale_results)
{
    create_keys(t);
    open_through_proxy(t);
    cache_reply(t, "HGET h f", "v1");
    proxy_hold(t->proxy, TRACKING_REPLIES);
    l1_command_options how = {.size = sizeof how, .timeout_us = BRIEF_MS * 1000};
    const char *script = "EVAL return(redis.call('HSET','h','f','v2')) 0";
    bool timed_out = strcmp(command_text_with(t->cache, script, &how), TIMED_OUT) == 0;
    assert_true(timed_out || strcmp(command_text_with(t->cache, "HGET h f", &how), TIMED_OUT) == 0);
}

CASE_ON(ON_PLAIN, a_delete_by_command_fences_a_load)
{
    static const char *const deletes[] = {"DEL k", "UNLINK other k", "GETDEL k"};
    open_source(t);
    l1_cache *elsewhere = open_cache(t);
    for (size_t i = 0; i < 2 * COUNT_OF(deletes); i++) {
        client_run(t->other, "FLUSHALL");
        sync_fleet(t);
        origin_put(&t->origin, "k", "v1");
        call *slow = start_held_load(t, t->source, "k");
        origin_put(&t->origin, "k", "v2");
        assert_true(run_command(i % 2 ? elsewhere : t->cache, deletes[i / 2]) >= L1_OK);
        origin_release(&t->origin);
        assert_outcome(slow, "v1");
        assert_stored(t, "k", NOTHING);
        assert_read(t->source, "k", "v2");
    }
}

CASE_ON(ON_PLAIN, a_write_by_command_ends_a_sources_remembered_absence)
{
    t->source_options.negative_ttl_ms = HOUR_MS;
    open_source(t);
    load_into_l1(t, "k", ABSENT);
    origin_put(&t->origin, "k", "v1");
    assert_command(t->cache, "DEL k", ":0");
    assert_read(t->source, "k", "v1");
}

static const char *send_with_keys(fixture *t, const char *name, const key_set *set)
{
    l1_bytes *words = allocate(1 + set->count, sizeof *words);
    words[0] = l1_str(name);
    memcpy(words + 1, set->keys, set->count * sizeof *words);
    l1_value reply;
    l1_status status = l1_command(t->cache, words, 1 + set->count, &reply);
    free(words);
    return consume_reply(status, &reply);
}

CASE_ON(ON_PLAIN, a_command_may_have_thousands_of_keys)
{
    static const size_t counts[] = {1024, 1025, 3000};
    open_through_proxy(t);
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        key_set set = keys_create(t->other, "k", counts[i], 8);
        assert_ok(l1_sync(t->cache));
        assert_reads_all(t->cache, &set);
        for (int pass = 0; pass < 2; pass++)
            assert_string_equal(send_with_keys(t, "EXISTS", &set), formatted(":%zu", set.count));
        proxy_hold(t->proxy, TRACKING_REPLIES);
        assert_string_equal(send_with_keys(t, "DEL", &set), formatted(":%zu", set.count));
        assert_int_equal(keys_count_cached(&set, t->cache), 0);
        proxy_release(t->proxy, TRACKING_REPLIES);
        assert_string_equal(send_with_keys(t, "EXISTS", &set), ":0");
    }
}

CASE_ON(ON_PLAIN, a_read_by_command_does_not_show_the_marker_of_a_load)
{
    t->source_options.flags |= L1_EXCLUSIVE_KEYS;
    open_source(t);
    start_held_load(t, t->source, "k");
    assert_int_equal(client_integer(t->other, "EXISTS k"), 1);
    assert_command(t->cache, "GET k", ABSENT);
    assert_command(t->cache, "MGET missing k", "[_ _]");
}

CASE_ON(ON_PLAIN, a_set_if_absent_by_command_that_finds_a_value_leaves_it_stale)
{
    t->source_options.stale_ms = HOUR_MS;
    open_source(t);
    load_into_l1(t, "k", "v1");
    const char *record = companion_text(t, "k");
    assert_string_not_equal(record, NOTHING);
    assert_command(t->cache, "SET k v2 EX 100 nx", ABSENT);
    assert_string_equal(companion_text(t, "k"), record);
    assert_command(t->cache, "SET k v2 EX 100", "OK");
    assert_string_not_equal(companion_text(t, "k"), record);
}
