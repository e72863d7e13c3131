/* The reply tree, for every shape that RESP3 allows, and for replies that claim too much. */
#include "commands.h"

#include <math.h>

/* A module's read is cached, so each reply is checked as fetched and as stored. */
#define READ "JSON.GET k"

static void open_on_mock(fixture *t)
{
    use_mock(t);
    open_cache(t);
}

static void answer_with(fixture *t, const char *reply)
{
    mock_reply(t->mock, "JSON.GET", reply);
    assert_ok(l1_del(t->cache, l1_str("k")));
}

CASE_ON(ON_PLAIN, each_type_of_reply_is_kept_as_it_came)
{
    static const char *const replies[][2] = {
        {"$7\r\n{\"a\":1}\r\n", "{\"a\":1}"},
        {"$0\r\n\r\n", ""},
        {"+fine\r\n", "fine"},
        {"=9\r\ntxt:words\r\n", "words"},
        {"(12345678901234567890123\r\n", "12345678901234567890123"},
        {":-9223372036854775808\r\n", ":-9223372036854775808"},
        {",-inf\r\n", ",-inf"},
        {"#t\r\n", "#1"},
        {"#f\r\n", "#0"},
        {"_\r\n", ABSENT},
        {"*-1\r\n", ABSENT},
        {"*0\r\n", "[]"},
        {"*3\r\n*0\r\n%0\r\n~0\r\n", "[[] {} <>]"},
        {"*4\r\n_\r\n-ERR inner\r\n,0.25\r\n$-1\r\n", "[_ -ERR inner ,0.25 _]"},
        {"%2\r\n*1\r\n:1\r\n~2\r\n+a\r\n*1\r\n+b\r\n:2\r\n%1\r\n+c\r\n_\r\n",
         "{[:1] <a [b]> :2 {c _}}"}};
    open_on_mock(t);
    for (size_t i = 0; i < COUNT_OF(replies); i++) {
        answer_with(t, replies[i][0]);
        assert_command(t->cache, READ, replies[i][1]);
        assert_hit(t->cache, READ, replies[i][1]);
    }
}

CASE_ON(ON_PLAIN, a_module_read_is_cached_by_its_path_until_its_key_changes)
{
    open_on_mock(t);
    mock_reply(t->mock, "JSON.GET k $.a", "$3\r\n[1]\r\n");
    mock_reply(t->mock, "JSON.GET k $.b", "$3\r\n[2]\r\n");
    cache_reply(t, "JSON.GET k $.a", "[1]");
    cache_reply(t, "json.get k $.a", "[1]");
    cache_reply(t, "JSON.GET k $.b", "[2]");

    mock_reply(t->mock, "JSON.GET k $.a", "$3\r\n[3]\r\n");
    mock_reply_once(t->mock, "PING", PUSH_FOR("k") "+PONG\r\n");
    cache_reply(t, "JSON.GET k $.a", "[3]");

    mock_reply(t->mock, "JSON.GET k $.a", "$3\r\n[4]\r\n");
    assert_command(t->cache, "JSON.SET k $.a 4", "OK");
    assert_command(t->cache, "JSON.GET k $.a", "[4]");
}

CASE_ON(ON_PLAIN, the_accessors_take_any_reply_and_can_be_chained)
{
    open_on_mock(t);
    answer_with(t, "%3\r\n+a\r\n+b\r\n+b\r\n*2\r\n:7\r\n,nan\r\n+\r\n#t\r\n");
    l1_value value;
    assert_ok(send_line(t->cache, READ, NULL, &value));
    const l1_reply *map = l1_reply_of(&value);
    const l1_reply *array = l1_reply_find(map, l1_str("b"));
    assert_int_equal(l1_reply_count(map), 6);
    assert_int_equal(l1_reply_integer(l1_reply_at(array, 0)), 7);
    assert_true(l1_reply_double(l1_reply_at(array, 0)) == 7);
    assert_true(isnan(l1_reply_double(l1_reply_at(array, 1))));
    assert_int_equal(l1_reply_integer(l1_reply_find(map, (l1_bytes){NULL, 0})), 1);

    const l1_reply *text = l1_reply_at(map, 0);
    assert_null(l1_reply_at(array, 2));
    assert_null(l1_reply_at(array, SIZE_MAX));
    assert_null(l1_reply_at(text, 0));
    assert_null(l1_reply_find(map, l1_str("c")));
    assert_null(l1_reply_find(array, l1_str("b")));
    assert_null(l1_reply_find(l1_reply_at(NULL, 0), l1_str("b")));
    assert_int_equal(l1_reply_type_of(NULL), L1_REPLY_NULL);
    assert_int_equal(l1_reply_count(text) + l1_reply_count(NULL), 0);
    assert_int_equal(l1_reply_bytes(array).len + l1_reply_bytes(NULL).len, 0);
    assert_true(l1_reply_integer(text) == 0 && l1_reply_integer(l1_reply_at(array, 1)) == 0);
    assert_true(l1_reply_double(map) == 0 && l1_reply_double(NULL) == 0);
    l1_release(&value);
    assert_null(l1_reply_of(&value));
    assert_null(l1_reply_of(NULL));
}

static void answer_with_repeats(fixture *t, const char *head, const char *part, size_t count)
{
    buffer reply = {0};
    buffer_append_text(&reply, head);
    for (size_t i = 0; i < count; i++)
        buffer_append_text(&reply, part);
    buffer_append_text(&reply, ":7\r\n");
    answer_with(t, reply.data);
    buffer_free(&reply);
}

CASE_ON(ON_PLAIN, a_reply_as_deep_as_those_of_real_commands_is_kept)
{
    open_on_mock(t);
    answer_with_repeats(t, "", "*1\r\n", 12);
    cache_reply(t, READ, "[[[[[[[[[[[[:7]]]]]]]]]]]]");
}

CASE_ON(ON_PLAIN, a_reply_that_is_too_deep_fails_only_its_own_call)
{
    static const size_t depths[] = {33, 512};
    open_on_mock(t);
    assert_get(t->cache, "other", "mock");
    answer_with_repeats(t, "", "*1\r\n", 32);
    assert_ok(run_command(t->cache, READ));
    for (size_t i = 0; i < COUNT_OF(depths); i++) {
        answer_with_repeats(t, "", "*1\r\n", depths[i]);
        assert_fails(run_command(t->cache, READ), L1_ERR_TOO_LARGE, "deep");
    }
    assert_peek(t->cache, "other", "mock");
    assert_get(t->cache, "next", "mock");
}

CASE_ON(ON_PLAIN, a_reply_of_very_many_small_parts_is_kept)
{
    open_on_mock(t);
    answer_with_repeats(t, "*50001\r\n", "*1\r\n_\r\n", 50000);
    for (int pass = 0; pass < 2; pass++) {
        l1_value value;
        assert_ok(send_line(t->cache, READ, NULL, &value));
        assert_string_equal(reply_text(l1_reply_at(l1_reply_of(&value), 49999)), "[_]");
        assert_string_equal(reply_text(l1_reply_at(l1_reply_of(&value), 50000)), ":7");
        l1_release(&value);
    }
    assert_int_equal(stats_of(t->cache).hits, 1);
}

static void assert_fails_and_recovers(fixture *t)
{
    l1_command_options how = {.size = sizeof how, .timeout_us = BRIEF_MS * 1000 / 3};
    l1_value value;
    assert_true(send_line(t->cache, READ, &how, &value) < L1_OK);
    mock_reply(t->mock, "JSON.GET", "+fine\r\n");
    proxy_cut(t->proxy, ALL_LANES);
    await_command(t->cache, READ, "fine");
    WAIT_UNTIL(l1_del(t->cache, l1_str("k")) == L1_OK);
}

CASE_ON(ON_PLAIN, a_reply_that_is_absurdly_deep_or_claims_absurdly_much_fails)
{
    static const char *const heads[] = {"*4294967295\r\n", "%9223372036854775807\r\n",
                                        "*2\r\n*100000000\r\n*100000000\r\n*100000000\r\n"};
    use_mock(t);
    open_through_proxy(t);
    answer_with_repeats(t, "", "*1\r\n", 100000);
    assert_fails_and_recovers(t);
    for (size_t i = 0; i < COUNT_OF(heads); i++) {
        answer_with_repeats(t, heads[i], "_\r\n", 10);
        assert_fails_and_recovers(t);
    }
}

CASE_ON(ON_PLAIN, a_typed_read_fails_on_a_reply_of_another_type)
{
    open_on_mock(t);
    mock_reply(t->mock, "HGET", "*1\r\n+a\r\n");
    mock_reply(t->mock, "ZSCORE", "*1\r\n+a\r\n");
    double score;
    for (int pass = 0; pass < 2; pass++) {
        assert_hget(t->cache, "h", "f", "L1_ERR_SERVER");
        assert_status(l1_zscore(t->cache, l1_str("z"), l1_str("m"), &score), L1_ERR_SERVER);
    }
}

CASE_ON(ON_PLAIN, a_reply_may_arrive_a_byte_at_a_time)
{
    client_run(t->other, "XADD x 1-1 f v");
    use_proxy(t);
    proxy_fragment(t->proxy, 1);
    open_cache(t);
    cache_reply(t, "XRANGE x - +", "[[1-1 [f v]]]");
    assert_command(t->cache, "EVAL return{1,{'a',{err='E'}}} 0", "[:1 [a -E]]");
}
