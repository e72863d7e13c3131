/* l1_command and the typed reads: what they return, and what they are cached by. */
#include "commands.h"

#include <math.h>
#include <stdlib.h>

static void open_with_a_hash(fixture *t)
{
    client_run(t->other, "HSET h f1 A f2 B");
    open_cache(t);
}

CASE_ON(ON_PLAIN, a_field_is_fetched_once_and_so_is_its_absence)
{
    open_with_a_hash(t);
    client_run(t->other, "HSET other empty %s", "");
    assert_ok(l1_sync(t->cache));
    for (int pass = 0; pass < 3; pass++) {
        assert_hget(t->cache, "h", "f1", "A");
        assert_hget(t->cache, "h", "f2", "B");
        assert_hget(t->cache, "h", "missing", ABSENT);
        assert_hget(t->cache, "missing", "f1", ABSENT);
        assert_hget(t->cache, "other", "empty", "");
    }
    assert_int_equal(client_count_calls(t->other, "hget"), 5);
    l1_stats stats = stats_of(t->cache);
    assert_int_equal(stats.misses, 5);
    assert_int_equal(stats.fetches, 5);
    assert_int_equal(stats.hits, 10);
}

CASE_ON(ON_PLAIN, a_field_is_a_value_like_any_other)
{
    static const char binary[] = "a\0b\r\n\xff";
    client_run(t->other, "HSET h f %b", binary, sizeof binary - 1);
    open_cache(t);
    for (int pass = 0; pass < 2; pass++) {
        l1_value value;
        assert_ok(l1_hget(t->cache, l1_str("h"), l1_str("f"), &value));
        assert_int_equal(value.len, sizeof binary - 1);
        assert_memory_equal(value.data, binary, sizeof binary);
        assert_int_equal((uintptr_t)value.data % 8, 0);
        l1_release(&value);
    }
}

CASE_ON(ON_PLAIN, each_typed_read_gives_its_commands_reply_and_is_cached)
{
    client_run(t->other, "SADD s m");
    client_run(t->other, "RPUSH l a b c");
    client_run(t->other, "ZADD z 1.5 a -inf b 0 c");
    open_with_a_hash(t);
    l1_cache *cache = t->cache;
    l1_value reply;
    for (int pass = 0; pass < 2; pass++) {
        assert_string_equal(consume_reply(l1_hgetall(cache, l1_str("h"), &reply), &reply),
                            "{f1 A f2 B}");
        assert_string_equal(consume_reply(l1_hgetall(cache, l1_str("no"), &reply), &reply), "{}");
        assert_string_equal(consume_reply(l1_smembers(cache, l1_str("s"), &reply), &reply), "<m>");
        assert_string_equal(consume_reply(l1_lrange(cache, l1_str("l"), -2, -1, &reply), &reply),
                            "[b c]");
        assert_string_equal(
            consume_reply(l1_zrange(cache, l1_str("z"), INT64_MIN, INT64_MAX, &reply), &reply),
            "[b c a]");
        assert_ok(l1_sismember(cache, l1_str("s"), l1_str("m")));
        assert_status(l1_sismember(cache, l1_str("s"), l1_str("no")), L1_NOT_FOUND);

        double score = 0;
        assert_ok(l1_zscore(cache, l1_str("z"), l1_str("a"), &score));
        assert_true(score == 1.5);
        assert_ok(l1_zscore(cache, l1_str("z"), l1_str("b"), &score));
        assert_true(score == -INFINITY);
        assert_status(l1_zscore(cache, l1_str("z"), l1_str("no"), &score), L1_NOT_FOUND);
        assert_int_equal(stats_of(cache).fetches, 10);
    }
}

CASE_ON(ON_PLAIN, one_read_may_be_asked_for_in_several_forms)
{
    client_run(t->other, "SET k v");
    open_with_a_hash(t);
    for (int pass = 0; pass < 2; pass++) {
        assert_hget(t->cache, "h", "f1", "A");
        assert_command(t->cache, "HGET h f1", "A");
        assert_command(t->cache, "hGeT h f1", "A");
        assert_command(t->cache, "HGET h F1", ABSENT);
        assert_get(t->cache, "k", "v");
        assert_command(t->cache, "GET k", "v");
    }
    assert_hit(t->cache, "hget h f1", "A");
}

CASE_ON(ON_PLAIN, one_write_drops_every_result_of_its_key_and_no_other)
{
    static const char *const reads[][3] = {{"HGET h f1", "A", "C"},
                                           {"HGET h f3", ABSENT, "D"},
                                           {"HLEN h", ":2", ":3"},
                                           {"HMGET h f3 f2", "[_ B]", "[D B]"}};
    client_run(t->other, "HSET other f1 A");
    open_with_a_hash(t);
    cache_reply(t, "HGET other f1", "A");
    for (size_t i = 0; i < COUNT_OF(reads); i++)
        cache_reply(t, reads[i][0], reads[i][1]);

    client_run(t->other, "HSET h f1 C f3 D");
    assert_ok(l1_sync(t->cache));
    /* The first of these must not revive the others. */
    for (size_t i = 0; i < COUNT_OF(reads); i++)
        assert_command(t->cache, reads[i][0], reads[i][2]);
    assert_hit(t->cache, "HGET other f1", "A");
}

CASE_ON(ON_PLAIN, keys_and_fields_that_run_together_stay_apart)
{
    static const l1_bytes pairs[][2] = {
        {BYTES("ab"), BYTES("c")},   {BYTES("a"), BYTES("bc")},    {BYTES("abc"), BYTES("")},
        {BYTES(""), BYTES("abc")},   {BYTES(""), BYTES("")},       {BYTES("a\0b"), BYTES("c")},
        {BYTES("a\0c"), BYTES("c")}, {BYTES("a"), BYTES("b\0c")},  {BYTES("a"), BYTES("b\0d")},
        {BYTES("a b"), BYTES("c")},  {BYTES("a"), BYTES("b c")},   {BYTES("a\1"), BYTES("b")},
        {BYTES("a"), BYTES("\1b")},  {BYTES("a\r\n"), BYTES("b")}, {BYTES("c"), BYTES("ab")}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        client_run(t->other, "HSET %b %b %d", pairs[i][0].data, pairs[i][0].len, pairs[i][1].data,
                   pairs[i][1].len, (int)i);
    open_cache(t);
    for (size_t turn = 0; turn < 2 * COUNT_OF(pairs); turn++) {
        size_t i = turn % COUNT_OF(pairs);
        l1_value value;
        assert_string_equal(
            consume_value(l1_hget(t->cache, pairs[i][0], pairs[i][1], &value), &value),
            formatted("%zu", i));
        l1_bytes words[] = {l1_str("HMGET"), pairs[i][0], pairs[i][1]};
        assert_string_equal(consume_reply(l1_command(t->cache, words, 3, &value), &value),
                            formatted("[%zu]", i));
    }
    assert_int_equal(stats_of(t->cache).fetches, 2 * COUNT_OF(pairs));
}

CASE_ON(ON_PLAIN, commands_and_arguments_that_run_together_stay_apart)
{
    static const char *const reads[][2] = {
        {"HMGET h ab c", "[1 2]"}, {"HMGET h a bc", "[3 4]"}, {"HMGET h abc", "[_]"},
        {"HMGET h abc ", "[_ _]"}, {"HMGET h  abc", "[_ _]"}, {"HMGET h a", "[3]"},
        {"HGET h a", "3"},         {"HSTRLEN h a", ":1"},     {"HGET h ALL", ABSENT},
        {"HEXISTS h abc", ":0"},   {"HLEN h", ":4"},          {"TYPE h", "hash"}};
    client_run(t->other, "HSET h ab 1 c 2 a 3 bc 4");
    open_cache(t);
    for (size_t i = 0; i < COUNT_OF(reads); i++)
        assert_command(t->cache, reads[i][0], reads[i][1]);
    for (size_t i = 0; i < COUNT_OF(reads); i++)
        assert_hit(t->cache, reads[i][0], reads[i][1]);
    assert_fails(run_command(t->cache, "GET h"), L1_ERR_SERVER, "WRONGTYPE");
    assert_get(t->cache, "h", "L1_ERR_SERVER");
    assert_peek(t->cache, "h", NOT_CACHED);
}

CASE_ON(ON_PLAIN, one_name_in_two_databases_stays_apart)
{
    open_with_a_hash(t);
    client_run(t->other, "SELECT 1");
    client_run(t->other, "HSET h f1 elsewhere");
    t->options.url = formatted("%s/1", t->url);
    l1_cache *second = open_cache(t);
    for (int pass = 0; pass < 2; pass++) {
        assert_hget(t->cache, "h", "f1", "A");
        assert_hget(second, "h", "f1", "elsewhere");
    }
    assert_command(second, "HDEL h f1", ":1");
    assert_command(t->cache, "HLEN h", ":2");
}

CASE_ON(ON_PLAIN, long_keys_and_fields_that_differ_in_their_last_byte_stay_apart)
{
    static const size_t lengths[] = {127, 128, 256, 1000, 65500, 65535, 65536, 70000};
    static char word[70000];
    memset(word, 'x', sizeof word);
    open_cache(t);
    for (size_t turn = 0; turn < 4 * COUNT_OF(lengths); turn++) {
        l1_bytes long_word = {word, lengths[turn / 4]};
        l1_bytes key = turn % 4 < 2 ? long_word : l1_str("h");
        l1_bytes field = turn % 4 < 2 ? l1_str("f") : long_word;
        word[long_word.len - 1] = (char)('a' + turn % 2);
        l1_value value;
        assert_status(l1_hget(t->cache, key, field, &value), L1_NOT_FOUND);
        client_run(t->other, "HSET %b %b %d", key.data, key.len, field.data, field.len, (int)turn);
        assert_ok(l1_sync(t->cache));
        for (int pass = 0; pass < 2; pass++)
            assert_string_equal(consume_value(l1_hget(t->cache, key, field, &value), &value),
                                formatted("%zu", turn));
    }
}

CASE_ON(ON_PLAIN, an_error_reply_is_reported_and_not_remembered)
{
    open_with_a_hash(t);
    l1_value reply;
    double score;
    assert_fails(l1_smembers(t->cache, l1_str("h"), &reply), L1_ERR_SERVER, "WRONGTYPE");
    assert_null(l1_reply_of(&reply));
    assert_fails(l1_sismember(t->cache, l1_str("h"), l1_str("m")), L1_ERR_SERVER, "WRONGTYPE");
    assert_fails(l1_zscore(t->cache, l1_str("h"), l1_str("m"), &score), L1_ERR_SERVER, "WRONGTYPE");
    assert_fails(run_command(t->cache, "LRANGE l one two"), L1_ERR_SERVER, "not an integer");
    static const char *const too_short[] = {"HGET",           "HGET h",      "HGETALL",
                                            "SINTERCARD 9 s", "DEL",         "EVAL x",
                                            "MSET k",         "ZUNION -1 z", "RENAME k"};
    for (size_t i = 0; i < COUNT_OF(too_short); i++)
        assert_one_of(command_text(t->cache, too_short[i]), "L1_ERR_SERVER", "L1_ERR_INVALID");

    client_run(t->other, "ACL SETUSER default -hget");
    assert_fails(l1_hget(t->cache, l1_str("h"), l1_str("f1"), &reply), L1_ERR_AUTH, "NOPERM");
    client_run(t->other, "ACL SETUSER default +hget");
    assert_hget(t->cache, "h", "f1", "A");
    assert_int_equal(stats_of(t->cache).reconnects, 0);
}

CASE_ON(ON_PLAIN, a_bypass_asks_redis_and_leaves_l1_as_it_is)
{
    client_run(t->other, "HSET h f1 A f2 B");
    open_cache(t);
    cache_reply(t, "HGET h f1", "A");
    assert_hget(t->cache, "h", "f1", "A");
    l1_stats before = stats_of(t->cache);
    long long calls = client_count_calls(t->other, "hget");

    l1_command_options command = {.size = sizeof command, .flags = L1_READ_BYPASS};
    l1_read_options read = {.size = sizeof read, .flags = L1_READ_BYPASS};
    assert_string_equal(command_text_with(t->cache, "HGET h f1", &command), "A");
    assert_string_equal(command_text_with(t->cache, "HGET h f2", &command), "B");
    l1_value value;
    assert_string_equal(
        consume_value(l1_hget_with(t->cache, l1_str("h"), l1_str("f1"), &read, &value), &value),
        "A");
    assert_int_equal(client_count_calls(t->other, "hget"), calls + 3);
    assert_int_equal(stats_of(t->cache).entries, before.entries);
    assert_hit(t->cache, "HGET h f1", "A");
}

CASE_ON(ON_PLAIN, prefixes_apply_to_every_key_of_a_command)
{
    static const char *const prefixes[] = {"in:"};
    static const char *const excluded[] = {"in:not:"};
    static const char *const outside[] = {"out", "in:not:1"};
    t->options.prefixes = prefixes;
    t->options.excluded_prefixes = excluded;
    t->options.prefix_count = t->options.excluded_prefix_count = 1;
    open_cache(t);
    cache_reply(t, "SCARD in:1", ":0");
    for (size_t i = 0; i < COUNT_OF(outside); i++) {
        assert_command(t->cache, formatted("SCARD %s", outside[i]), ":0");
        assert_command(t->cache, formatted("SUNION in:1 %s", outside[i]), "<>");
        assert_false(is_hit(t->cache, formatted("SCARD %s", outside[i]), ":0"));
        client_run(t->other, "SADD %s m", outside[i]);
        assert_command(t->cache, formatted("SCARD %s", outside[i]), ":1");
        assert_command(t->cache, formatted("SUNION in:1 %s", outside[i]), "<m>");
    }
}

CASE_ON(ON_PLAIN, concurrent_misses_share_a_fetch_only_for_the_same_command)
{
    static const char *const reads[][2] = {
        {"HGET h f1", "A"}, {"HGET h f2", "B"}, {"HVALS h", "[A B]"}};
    client_run(t->other, "HSET h f1 A f2 B");
    open_through_proxy(t);
    proxy_hold(t->proxy, TRACKING_REPLIES);
    call *calls[3 * COUNT_OF(reads)];
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        calls[i] = start_command(t->cache, reads[i % COUNT_OF(reads)][0]);
    WAIT_UNTIL(stats_of(t->cache).misses == COUNT_OF(calls));
    proxy_release(t->proxy, TRACKING_REPLIES);

    for (size_t i = 0; i < COUNT_OF(calls); i++)
        assert_outcome(calls[i], reads[i % COUNT_OF(reads)][1]);
    assert_int_equal(stats_of(t->cache).fetches, COUNT_OF(reads));
    for (size_t i = 0; i < COUNT_OF(reads); i++)
        assert_hit(t->cache, reads[i][0], reads[i][1]);
}

CASE_ON(ON_PLAIN, bad_arguments_are_refused)
{
    open_with_a_hash(t);
    l1_cache *cache = t->cache;
    l1_bytes key = l1_str("h");
    l1_bytes no_data = {NULL, 1};
    l1_bytes too_long = {"x", L1_MAX_LEN + 1};
    l1_bytes words[] = {l1_str("HGET"), key, no_data};
    l1_value reply;
    assert_status(l1_command(NULL, words, 2, &reply), L1_ERR_INVALID);
    assert_status(reply.status, L1_ERR_INVALID);
    assert_status(l1_command(cache, NULL, 2, &reply), L1_ERR_INVALID);
    assert_status(l1_command(cache, words, 0, &reply), L1_ERR_INVALID);
    assert_status(l1_command(cache, words, 2, NULL), L1_ERR_INVALID);
    assert_status(l1_command(cache, words, 3, &reply), L1_ERR_INVALID);
    words[2] = too_long;
    assert_status(l1_command(cache, words, 3, &reply), L1_ERR_TOO_LARGE);

    assert_status(l1_hget(NULL, key, key, &reply), L1_ERR_INVALID);
    assert_status(l1_hget(cache, key, key, NULL), L1_ERR_INVALID);
    assert_status(l1_hget(cache, no_data, l1_str("f"), &reply), L1_ERR_INVALID);
    assert_status(l1_hget(cache, key, no_data, &reply), L1_ERR_INVALID);
    assert_status(l1_hget(cache, key, too_long, &reply), L1_ERR_TOO_LARGE);
    assert_status(l1_hget(cache, key, (l1_bytes){NULL, 0}, &reply), L1_NOT_FOUND);
    assert_status(l1_hgetall(cache, no_data, &reply), L1_ERR_INVALID);
    assert_status(l1_zscore(cache, l1_str("z"), key, NULL), L1_ERR_INVALID);

    l1_command_options how = {.size = sizeof how, .flags = L1_SET_NX};
    assert_fails(send_line(cache, "HLEN h", &how, &reply), L1_ERR_INVALID, "flag");
    how = (l1_command_options){0};
    assert_fails(send_line(cache, "HLEN h", &how, &reply), L1_ERR_INVALID, "size");
    how = (l1_command_options){.size = sizeof how, .route = no_data};
    assert_status(send_line(cache, "PING", &how, &reply), L1_ERR_INVALID);
}

CASE_ON(ON_PLAIN, the_path_of_a_module_read_of_several_keys_is_no_key)
{
    use_mock(t);
    mock_reply(t->mock, "JSON.MGET", "*2\r\n:1\r\n:2\r\n");
    open_cache(t);
    cache_reply(t, "JSON.MGET a b p", "[:1 :2]");
    mock_reply(t->mock, "JSON.MGET", "*2\r\n:1\r\n:3\r\n");
    mock_reply_once(t->mock, "PING", PUSH_FOR("p") "+PONG\r\n");
    cache_reply(t, "JSON.MGET a b p", "[:1 :2]");
    mock_reply_once(t->mock, "PING", PUSH_FOR("b") "+PONG\r\n");
    cache_reply(t, "JSON.MGET a b p", "[:1 :3]");
}
