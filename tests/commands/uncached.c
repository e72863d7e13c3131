/* Commands that always go to Redis, and those that never do. */
#include "commands.h"

static long long count_commands(fixture *t)
{
    return client_info(t->other, "total_commands_processed");
}

CASE_ON(ON_PLAIN, a_reply_that_can_change_without_a_write_is_never_cached)
{
    static const char *const commands[] = {"SRANDMEMBER s",
                                           "HRANDFIELD h",
                                           "ZRANDMEMBER z",
                                           "RANDOMKEY",
                                           "TTL h",
                                           "PTTL h",
                                           "TIME",
                                           "OBJECT IDLETIME h",
                                           "MEMORY USAGE h",
                                           "TOUCH h",
                                           "SCAN 0",
                                           "HSCAN h 0",
                                           "SSCAN s 0",
                                           "ZSCAN z 0",
                                           "KEYS *",
                                           "DBSIZE",
                                           "XPENDING x g",
                                           "XINFO GROUPS x",
                                           "XINFO STREAM x",
                                           "XREAD STREAMS x 0",
                                           "SORT s BY w_*",
                                           "PING",
                                           "ECHO h",
                                           "INFO server",
                                           "PUBLISH h news",
                                           "CONFIG GET hz",
                                           "EVAL return(1) 1 h",
                                           "GETEX k"};
    static const char *const writes[] = {"SADD s 1", "HSET h f v",     "ZADD z 1 m",
                                         "SET k v",  "XADD x 1-1 f v", "XGROUP CREATE x g 0"};
    for (size_t i = 0; i < COUNT_OF(writes); i++)
        client_run(t->other, writes[i]);
    open_cache(t);
    for (size_t turn = 0; turn < 2 * COUNT_OF(commands); turn++) {
        const char *command = commands[turn / 2];
        long long before = count_commands(t);
        if (run_command(t->cache, command) != L1_OK)
            fail_msg("%s: %s", command, l1_last_error());
        /* INFO counts too. */
        if (count_commands(t) < before + 2 || stats_of(t->cache).entries > 0)
            fail_msg("%s was cached", command);
    }
}

CASE_ON(ON_PLAIN, a_sort_by_other_keys_sees_them_change)
{
    static const char *const sorts[] = {"SORT l GET w_*", "SORT_RO l GET w_*"};
    client_run(t->other, "RPUSH l 1");
    open_cache(t);
    size_t count = client_try(t->other, sorts[1]) ? 2 : 1;
    for (size_t turn = 0; turn < 2 * count; turn++) {
        client_run(t->other, "SET w_1 %d", (int)turn);
        assert_ok(l1_sync(t->cache));
        assert_command(t->cache, sorts[turn / 2], formatted("[%zu]", turn));
    }
}

CASE_ON(ON_PLAIN, an_unknown_command_is_sent_each_time)
{
    static const char *const commands[] = {"VENDOR.GET k", "HGETX k f", "HGE k f", "HGET\r\n k f"};
    use_mock(t);
    open_cache(t);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        mock_reply_once(t->mock, commands[i], ":1\r\n");
        mock_reply_once(t->mock, commands[i], ":2\r\n");
        assert_command(t->cache, commands[i], ":1");
        assert_command(t->cache, commands[i], ":2");
    }
}

static void assert_refused(fixture *t, const char *const *commands, size_t count, const char *why)
{
    open_cache(t);
    put_in_l1(t, "k", "v1");
    long long before = count_commands(t);
    l1_command_options how = {.size = sizeof how, .timeout_us = BRIEF_MS * 1000};
    for (size_t i = 0; i < count; i++) {
        if (strcmp(command_text_with(t->cache, commands[i], &how), "L1_ERR_INVALID") != 0)
            fail_msg("%s was not refused", commands[i]);
        assert_true(mentions(l1_last_error(), why));
        assert_true(mentions(l1_last_error(),
                             formatted("%.*s", (int)strcspn(commands[i], " "), commands[i])));
    }
    assert_int_equal(count_commands(t), before + 1);
    assert_peek(t->cache, "k", "v1");
}

CASE_ON(ON_PLAIN, a_command_that_would_block_is_refused)
{
    static const char *const commands[] = {"BLPOP l 0",
                                           "brpop l 0",
                                           "BRPOPLPUSH l m 0",
                                           "BLMOVE l m LEFT LEFT 0",
                                           "BLMPOP 0 1 l LEFT",
                                           "BZPOPMIN z 0",
                                           "BZPOPMAX z 0",
                                           "BZMPOP 0 1 z MIN",
                                           "WAIT 1 0",
                                           "WAITAOF 1 0 0",
                                           "XREAD BLOCK 0 STREAMS x $",
                                           "XREAD COUNT 1 block 0 STREAMS x $",
                                           "XREADGROUP GROUP g c BLOCK 0 STREAMS x >",
                                           "XREADGROUP GROUP streams streams BLOCK 0 STREAMS x >"};
    assert_refused(t, commands, COUNT_OF(commands), "block");
}

CASE_ON(ON_PLAIN, a_command_that_would_change_a_shared_connection_is_refused)
{
    static const char *const commands[] = {"MULTI",
                                           "EXEC",
                                           "DISCARD",
                                           "WATCH k",
                                           "UNWATCH",
                                           "SELECT 1",
                                           "hello 2",
                                           "AUTH secret",
                                           "RESET",
                                           "QUIT",
                                           "SUBSCRIBE c",
                                           "PSUBSCRIBE *",
                                           "SSUBSCRIBE c",
                                           "UNSUBSCRIBE",
                                           "PUNSUBSCRIBE",
                                           "SUNSUBSCRIBE",
                                           "MONITOR",
                                           "SYNC",
                                           "PSYNC ? -1",
                                           "REPLCONF ACK 0",
                                           "READONLY",
                                           "READWRITE",
                                           "ASKING",
                                           "SCRIPT DEBUG YES",
                                           "CLIENT REPLY OFF",
                                           "client tracking on",
                                           "CLIENT CACHING YES",
                                           "CLIENT SETNAME x",
                                           "CLIENT NO-TOUCH ON"};
    assert_refused(t, commands, COUNT_OF(commands), "connection");
}

CASE_ON(ON_PLAIN, a_key_named_like_an_option_is_only_a_key)
{
    client_run(t->other, "XADD BLOCK 1-1 f v");
    client_run(t->other, "XGROUP CREATE BLOCK BLOCK 0");
    open_cache(t);
    assert_command(t->cache, "XREAD STREAMS BLOCK 0", "{BLOCK [[1-1 [f v]]]}");
    assert_command(t->cache, "XREADGROUP GROUP BLOCK BLOCK STREAMS BLOCK >",
                   "{BLOCK [[1-1 [f v]]]}");
    assert_command(t->cache, "LLEN MULTI", ":0");
}

CASE_ON(ON_PLAIN, a_command_returns_by_its_timeout_and_its_late_reply_goes_to_no_other)
{
    static const char *const commands[] = {"LLEN l", "TTL l", "RPUSH l x", "EVAL return(7) 0"};
    open_through_proxy(t);
    proxy_hold(t->proxy, ALL_LANES);
    l1_command_options how = {.size = sizeof how, .timeout_us = 5000};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        assert_string_equal(command_text_with(t->cache, commands[i], &how), TIMED_OUT);
    proxy_release(t->proxy, ALL_LANES);
    assert_command(t->cache, "ECHO mine", "mine");
    assert_command(t->cache, "TYPE other", "none");
}

CASE_ON(ON_PLAIN, a_name_that_no_command_could_have_is_left_to_redis)
{
    static const l1_bytes names[] = {{"", 0},
                                     {"GET\0", 4},
                                     {"SCRIPT|DEBUG", 12},
                                     {"GETGETGETGETGETGETGETGETGETGETGETGETGET", 39}};
    open_cache(t);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        l1_value reply;
        l1_bytes words[] = {names[i], l1_str("k")};
        assert_status(l1_command(t->cache, words, 2, &reply), L1_ERR_SERVER);
    }
    assert_fails(run_command(t->cache, "XREAD COUNT 1"), L1_ERR_SERVER, "XREAD");
    assert_fails(run_command(t->cache, "CONFIG"), L1_ERR_SERVER, "CONFIG");
}
