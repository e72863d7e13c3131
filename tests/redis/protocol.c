/* Whatever bytes arrive, in whatever pieces, replies stay with their requests or the link ends. */
#include "fixture.h"

#include <stdlib.h>

#define VALUE_REPLY "$5\r\nvalue\r\n"

CASE_ON(ON_PLAIN, replies_and_pushes_may_arrive_a_byte_at_a_time)
{
    key_set set = keys_create(t->other, "k", 5, 30);
    use_proxy(t);
    proxy_fragment(t->proxy, 1);
    open_cache(t);
    assert_reads_all(t->cache, &set);
    assert_get(t->cache, "missing", ABSENT);
    assert_ok(set_text(t->cache, "written", "v"));

    client_run(t->other, "DEL k:0 k:1");
    WAIT_UNTIL(keys_count_cached(&set, t->cache) == 3);
    client_run(t->other, "FLUSHALL");
    WAIT_UNTIL(keys_count_cached(&set, t->cache) == 0);
    assert_int_equal(stats_of(t->cache).reconnects, 0);
}

static void open_on_mock(fixture *t)
{
    use_mock(t);
    open_cache(t);
    mock_reply(t->mock, "GET missing", "_\r\n");
    mock_reply(t->mock, "PTTL missing", ":-2\r\n");
}

CASE_ON(ON_PLAIN, a_flush_may_come_before_between_or_after_the_replies_in_one_packet)
{
    static const char *const placements[][2] = {
        {"GET a", FLUSH_PUSH "$1\r\nA\r\n"}, {"GET a", "$1\r\nA\r\n" FLUSH_PUSH},
        {"PTTL a", ":-1\r\n" FLUSH_PUSH},    {"GET b", "$1\r\nB\r\n" FLUSH_PUSH},
        {"PTTL b", ":-1\r\n" FLUSH_PUSH},
    };
    l1_bytes keys[] = {l1_str("a"), l1_str("b")};
    for (size_t i = 0; i < COUNT_OF(placements); i++) {
        open_on_mock(t);
        mock_reply(t->mock, "GET a", "$1\r\nA\r\n");
        mock_reply(t->mock, "GET b", "$1\r\nB\r\n");
        assert_true(is_read_into_l1(t->cache, "k", "mock"));
        assert_true(is_read_into_l1(t->cache, "missing", ABSENT));

        mock_reply_once(t->mock, placements[i][0], placements[i][1]);
        l1_value values[2];
        assert_ok(l1_mget(t->cache, keys, 2, values));
        assert_string_equal(value_text(&values[0]), "A");
        assert_string_equal(value_text(&values[1]), "B");
        release_all(values, 2);
        assert_ok(l1_sync(t->cache));
        assert_peek(t->cache, "k", NOT_CACHED);
        assert_peek(t->cache, "missing", NOT_CACHED);
        assert_int_equal(stats_of(t->cache).reconnects, 0);
        close_caches(t);
    }
}

static void assert_passed_over(fixture *t, const char *reply)
{
    open_on_mock(t);
    assert_get(t->cache, "k", "mock");
    mock_reply_once(t->mock, "GET a", reply);
    assert_get(t->cache, "a", "value");
    assert_get(t->cache, "missing", ABSENT);
    assert_peek(t->cache, "k", "mock");
    assert_int_equal(stats_of(t->cache).reconnects, 0);
}

CASE_ON(ON_PLAIN, a_push_of_another_kind_is_passed_over)
{
    assert_passed_over(t, ">3\r\n$7\r\nmessage\r\n$1\r\nk\r\n$1\r\nk\r\n" VALUE_REPLY);
}

CASE_ON(ON_PLAIN, an_attribute_before_a_reply_is_passed_over)
{
    if (HIREDIS_MAJOR == 1 && HIREDIS_MINOR < 3)
        skip(); /* its reader calls an attribute a protocol error */
    assert_passed_over(t, "|1\r\n+popularity\r\n*2\r\n$1\r\nk\r\n,0.5\r\n" VALUE_REPLY);
}

/* After the fault, no invalidation can be trusted to have arrived, so L1 must start again. */
static void assert_ends_the_connection(fixture *t, const char *reply)
{
    open_on_mock(t);
    assert_true(is_read_into_l1(t->cache, "k", "mock"));
    mock_reply_once(t->mock, "PTTL a", reply);
    const char *outcome = get_text(t->cache, "a");
    assert_one_of(outcome, "mock", "L1_ERR_SERVER", "L1_ERR_TOO_LARGE", UNAVAILABLE);

    await_reconnects(t, 1);
    assert_peek(t->cache, "k", NOT_CACHED);
    assert_get(t->cache, "missing", ABSENT);
    assert_true(is_read_into_l1(t->cache, "k", "mock"));
    WAIT_UNTIL(log_count(&t->log, "warning: ") + log_count(&t->log, "error: ") > 0);
    close_caches(t);
}

CASE_ON(ON_PLAIN, a_push_nested_in_a_reply_ends_the_connection)
{
    assert_ends_the_connection(t, "*2\r\n" PUSH_FOR("k") VALUE_REPLY);
}

CASE_ON(ON_PLAIN, an_attribute_nested_in_a_reply_ends_the_connection)
{
    assert_ends_the_connection(t, "*1\r\n|1\r\n+a\r\n+b\r\n" VALUE_REPLY);
}

CASE_ON(ON_PLAIN, a_reply_that_nobody_asked_for_ends_the_connection)
{
    assert_ends_the_connection(t, ":-1\r\n" VALUE_REPLY);
}

CASE_ON(ON_PLAIN, garbage_ends_the_connection)
{
    assert_ends_the_connection(t, "\x01\x02 what\r\n");
    assert_ends_the_connection(t, "$many\r\n");
    assert_ends_the_connection(t, "$-7\r\n");
    assert_ends_the_connection(t, ":99999999999999999999\r\n");
}

CASE_ON(ON_PLAIN, an_invalidation_that_cannot_be_understood_empties_l1)
{
    static const char *const replies[] = {
        ">1\r\n$10\r\ninvalidate\r\n" VALUE_REPLY,
        ">2\r\n$10\r\ninvalidate\r\n:7\r\n" VALUE_REPLY,
        ">2\r\n$10\r\ninvalidate\r\n*1\r\n:7\r\n" VALUE_REPLY,
    };
    open_on_mock(t);
    for (size_t i = 0; i < COUNT_OF(replies); i++) {
        WAIT_UNTIL(is_read_into_l1(t->cache, "k", "mock"));
        mock_reply_once(t->mock, "GET a", replies[i]);
        get_text(t->cache, formatted("a%zu", i));
        WAIT_UNTIL(l1_sync(t->cache) == L1_OK);
        assert_peek(t->cache, "k", NOT_CACHED);
    }
}

CASE_ON(ON_PLAIN, deep_nesting_ends_the_connection)
{
    static const char level[] = {'*', '1', '\r', '\n'};
    static char nested[500000 * sizeof level + sizeof ":1\r\n"];
    char *end = nested + sizeof nested - sizeof ":1\r\n";
    for (char *next = nested; next < end; next += sizeof level)
        memcpy(next, level, sizeof level);
    memcpy(end, ":1\r\n", sizeof ":1\r\n");
    assert_ends_the_connection(t, nested);
}

CASE_ON(ON_PLAIN, a_reply_of_the_wrong_type_is_not_taken_for_a_value)
{
    static const char *const replies[] = {":7\r\n", "*0\r\n", "%1\r\n+a\r\n+b\r\n", "#t\r\n"};
    open_on_mock(t);
    for (size_t i = 0; i < COUNT_OF(replies); i++) {
        mock_reply(t->mock, "GET a", replies[i]);
        assert_get(t->cache, "a", "L1_ERR_SERVER");
        assert_peek(t->cache, "a", NOT_CACHED);
        await_get(t->cache, "missing", ABSENT);
    }
}

CASE_ON(ON_PLAIN, a_server_that_garbles_every_reply_fails_the_read_rather_than_looping)
{
    open_on_mock(t);
    mock_reply(t->mock, "GET a", "garbage\r\n");
    l1_value value;
    assert_true(l1_get_with(t->cache, l1_str("a"), BRIEF_READ, &value) < 0);
    /* The abandoned read must not go on to break each new connection. */
    WAIT_UNTIL(is_read_into_l1(t->cache, "k", "mock"));
}

CASE_ON(ON_PLAIN, garbage_on_the_command_connection_fails_only_the_write)
{
    open_on_mock(t);
    assert_get(t->cache, "k", "mock");
    mock_reply_once(t->mock, "SET", "garbage\r\n");
    assert_true(set_text(t->cache, "a", "v") < 0);
    assert_true(mentions(l1_last_error(), "protocol"));
    WAIT_UNTIL(set_text(t->cache, "a", "v") == L1_OK);
    assert_peek(t->cache, "k", "mock");
}

CASE_ON(ON_PLAIN, no_request_is_lost_behind_one_that_ends_with_the_send_buffer)
{
    enum {
        TWO_BUFFERS = 128 * KIB,
        MORE_THAN_FRAMING = 40
    };
    client_run(t->other, "MSET a first b second");
    open_cache(t);
    char *long_key = allocate(TWO_BUFFERS, 1);
    l1_read_options how = {.size = sizeof how, .flags = L1_READ_BYPASS, .timeout_us = 5000000};
    for (size_t len = TWO_BUFFERS - MORE_THAN_FRAMING; len <= TWO_BUFFERS; len++) {
        l1_bytes keys[] = {{long_key, len}, l1_str("a"), l1_str("b")};
        l1_value values[COUNT_OF(keys)];
        assert_ok(l1_mget_with(t->cache, keys, COUNT_OF(keys), &how, values));
        assert_string_equal(value_text(&values[1]), "first");
        assert_string_equal(value_text(&values[2]), "second");
        release_all(values, COUNT_OF(values));
    }
    free(long_key);
}
