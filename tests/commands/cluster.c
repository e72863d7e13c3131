/* Where commands go in a cluster. The keys a, b and c are on three different primaries. */
#include "commands.h"
#include "nodes.h"

static const char *const keys[] = {"a", "b", "c"};

static const char *routed_text(fixture *t, const char *line, const char *key)
{
    l1_command_options how = {.size = sizeof how, .route = l1_str(key)};
    return command_text_with(t->cache, line, &how);
}

CASE_ON(ON_CLUSTER, a_command_goes_straight_to_its_keys_primary)
{
    /* Each has its key in place of the @. */
    static const char *const commands[] = {"HSET @ f v",
                                           "HGETALL @",
                                           "TTL @",
                                           "OBJECT ENCODING @",
                                           "MEMORY USAGE @",
                                           "EVAL return(redis.call('HLEN',KEYS[1])) 1 @",
                                           "RENAME @ {@}2",
                                           "ZUNION 2 @ {@}3",
                                           "BITOP OR @ {@}3",
                                           "XADD @ 1-1 f v",
                                           "XREAD STREAMS @ 0",
                                           "XGROUP CREATE @ g 0",
                                           "XINFO GROUPS @",
                                           "XREADGROUP GROUP g c STREAMS @ >",
                                           "MSET @ 1 {@}3 2",
                                           "MGET @ {@}3",
                                           "DEL @ {@}2 {@}3"};
    open_cache(t);
    for (size_t turn = 0; turn < COUNT_OF(keys) * COUNT_OF(commands); turn++) {
        char line[128];
        snprintf(line, sizeof line, "%s", commands[turn % COUNT_OF(commands)]);
        for (char *blank = line; (blank = strchr(blank, '@'));)
            *blank = keys[turn / COUNT_OF(commands)][0];
        if (run_command(t->cache, line) != L1_OK)
            fail_msg("%s: %s", line, l1_last_error());
        if (strstr(client_text(t->other, "INFO errorstats"), "MOVED"))
            fail_msg("%s was redirected", line);
    }
}

CASE_ON(ON_CLUSTER, keys_of_different_slots_in_one_command_are_refused)
{
    open_cache(t);
    assert_fails(run_command(t->cache, "RENAME a b"), L1_ERR_SERVER, "slot");
    assert_fails(run_command(t->cache, "SUNION a b"), L1_ERR_SERVER, "slot");
}

CASE_ON(ON_CLUSTER, a_command_about_one_servers_keys_needs_a_route)
{
    static const char *const commands[] = {"KEYS *", "SCAN 0", "DBSIZE", "RANDOMKEY"};
    client_run(t->other, "MSET a 1 b 1 c 1");
    open_cache(t);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        assert_fails(run_command(t->cache, commands[i]), L1_ERR_INVALID, "route");
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        assert_string_equal(routed_text(t, "RANDOMKEY", keys[i]), keys[i]);
        assert_string_equal(routed_text(t, "DBSIZE", keys[i]), ":1");
    }
    assert_command(t->cache, "ECHO anywhere", "anywhere");
}

CASE_ON(ON_CLUSTER, a_flush_and_a_loaded_script_reach_every_primary)
{
    client_run(t->other, "MSET a 1 b 1 c 1");
    open_cache(t);
    char digest[64];
    snprintf(digest, sizeof digest, "%s",
             command_text(t->cache, "SCRIPT LOAD return(redis.call('APPEND',KEYS[1],'+'))"));
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        cache_reply(t, formatted("STRLEN %s", keys[i]), ":1");
        assert_command(t->cache, formatted("EVALSHA %s 1 %s", digest, keys[i]), ":2");
        assert_command(t->cache, formatted("STRLEN %s", keys[i]), ":2");
    }
    assert_command(t->cache, "FLUSHALL", "OK");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        assert_command(t->cache, formatted("STRLEN %s", keys[i]), ":0");
    assert_int_equal(client_integer(t->other, "DBSIZE"), 0);
}

CASE_ON(ON_CLUSTER, a_command_unknown_to_the_library_finds_its_primary)
{
    open_cache(t);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        client_run(t->other, "PFADD %s m", keys[i]);
        assert_command(t->cache, formatted("PFDEBUG ENCODING %s", keys[i]), "sparse");
    }
}

static void assert_cached_and_tracked(fixture *t)
{
    for (int round = 0; round < 2; round++) {
        client_run(t->other, "HSET a f %d", round);
        cache_reply(t, "HGET a f", formatted("%d", round));
    }
}

CASE_ON(ON_CLUSTER, reads_and_writes_follow_a_key_that_moves)
{
    client_run(t->other, "HSET a f v1");
    open_cache(t);
    cache_reply(t, "HGETALL a", "{f v1}");
    /* Nothing announces a key that is created in a moving slot. */
    static const char *const absences[][3] = {
        {"HGET {a}new f", ABSENT, "v"}, {"HLEN {a}new", ":0", ":1"}, {"HVALS {a}new", "[]", "[v]"}};
    for (size_t i = 0; i < COUNT_OF(absences); i++)
        assert_command(t->cache, absences[i][0], absences[i][1]);
    unsigned slot = slot_for(t, "a");
    redis_server *source = owner_of(t, "a");
    redis_server *target = stranger_to(t, "a");
    assert_done(t, cluster_begin_move(t->deployment, slot, target));
    client_run(t->other, "HSET {a}new f v");
    assert_ok(l1_sync(t->cache));
    for (size_t i = 0; i < COUNT_OF(absences); i++)
        assert_command(t->cache, absences[i][0], absences[i][2]);

    assert_done(t, cluster_move_key(t->deployment, "a", target));
    assert_ok(l1_sync(t->cache));
    assert_command(t->cache, "HGETALL a", "{f v1}");
    assert_hget(t->cache, "a", "f", "v1");
    client_run(t->other, "HSET a f v2");
    assert_ok(l1_sync(t->cache));
    assert_command(t->cache, "HGETALL a", "{f v2}");
    assert_hget(t->cache, "a", "f", "v2");
    assert_command(t->cache, "HINCRBY a n 1", ":1");
    assert_command(t->cache, "EVAL return(redis.call('HINCRBY',KEYS[1],'n',1)) 1 a", ":2");
    assert_command(t->cache, "TTL a", ":-1");

    assert_done(t, cluster_finish_move(t->deployment, slot, target));
    assert_cached_and_tracked(t);
    assert_done(t, cluster_move_slots(t->deployment, slot, 1, source));
    assert_cached_and_tracked(t);
}

CASE_ON(ON_CLUSTER, a_reply_cut_short_after_a_redirection_does_not_pass_for_whole)
{
    client_run(t->other, "RPUSH a first second");
    open_through_proxy(t);
    unsigned slot = slot_for(t, "a");
    redis_server *source = owner_of(t, "a");
    redis_server *target = stranger_to(t, "a");
    assert_done(t, cluster_begin_move(t->deployment, slot, target));
    assert_done(t, cluster_move_key(t->deployment, "a", target));

    const unsigned replies = TRACKING_REPLIES | COMMAND_REPLIES;
    proxy_focus(t->proxy, target);
    proxy_hold(t->proxy, replies);
    call *read = start_command(t->cache, "LRANGE a 0 -1");
    proxy_pass_through(t->proxy, replies, "first\r\n");
    proxy_await_passed(t->proxy, replies);
    /* The target stays away for a few attempts, so the read cannot simply be sent again. */
    size_t connections = proxy_count_connections(t->proxy);
    cut_off(t);
    proxy_release(t->proxy, replies);
    WAIT_UNTIL(proxy_count_connections(t->proxy) >= connections + 4);
    proxy_turn_away(t->proxy, false);
    if (strcmp(call_outcome(read), UNAVAILABLE) != 0)
        assert_outcome(read, "[first second]");

    assert_done(t, cluster_finish_move(t->deployment, slot, target));
    assert_done(t, cluster_move_slots(t->deployment, slot, 1, source));
}

CASE_ON(ON_CLUSTER, a_script_whose_own_error_sounds_like_the_clusters_runs_once)
{
    static const char *const errors[] = {"TRYAGAIN", "CLUSTERDOWN", "MOVED", "ASK"};
    const char *script = "redis.call('INCR',KEYS[1]);return{err=ARGV[1]..string.char(32)..'busy'}";
    open_cache(t);
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        assert_fails(run_command(t->cache, formatted("EVAL %s 1 a %s", script, errors[i])),
                     L1_ERR_SERVER, errors[i]);
        assert_get(t->cache, "a", formatted("%zu", i + 1));
    }
}

/* AddressSanitizer sees it if the read's end touches a node that closing has freed. */
CASE_ON(ON_CLUSTER, a_cache_closes_with_a_read_that_timed_out_still_unanswered)
{
    open_through_proxy(t);
    assert_ok(l1_sync(t->cache));
    proxy_hold(t->proxy, READ_REPLIES);
    l1_read_options how = {.size = sizeof how, .timeout_us = 20000};
    l1_value value;
    assert_status(l1_hget_with(t->cache, l1_str("a"), l1_str("f"), &how, &value), L1_ERR_TIMEOUT);
    close_caches(t);
}
