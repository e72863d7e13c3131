/* The log callback. */
#include "fixture.h"

#include <stdatomic.h>

CASE_ON(ON_PLAIN, a_connections_life_is_logged_in_order)
{
    open_through_proxy(t);
    WAIT_UNTIL(log_count(&t->log, "info: ") == 2);
    assert_int_equal(log_count(&t->log, "\n"), 2);

    proxy_cut(t->proxy, TRACKING_LINK);
    await_reconnects(t, 1);
    close_caches(t);
    const char *loss = strstr(t->log.lines.data, "warning: ");
    assert_true(loss && mentions(loss, "tracking") && mentions(loss, "\ninfo: "));
    assert_true(mentions(t->log.lines.data, t->options.url + strlen("redis://")));
}

CASE_ON(ON_PLAIN, what_a_server_says_is_logged_as_one_printable_line)
{
    use_mock(t);
    open_through_proxy(t);
    mock_reply(t->mock, "HELLO", "-WRONGPASS \x1b[2J\a\t%s%n\r\n");
    proxy_cut(t->proxy, ALL_LANES);
    WAIT_UNTIL(log_count(&t->log, "error: ") > 0);
    close_caches(t);
    assert_null(strpbrk(t->log.lines.data, "\x1b\a\t\r"));
    assert_true(mentions(t->log.lines.data, "%s%n"));
}

typedef struct callback_state {
    _Atomic(l1_cache *) cache;
    atomic_bool blocked;
    atomic_size_t calls;
    atomic_bool used_the_library;
} callback_state;

static void use_the_library(void *context, l1_log_level level, const char *message)
{
    (void)message;
    callback_state *state = context;
    l1_cache *cache = state->cache;
    if (cache && level == L1_LOG_WARNING)
        state->used_the_library =
            set_text(cache, "logged", "v") == L1_OK && l1_sync(cache) == L1_OK &&
            is_read_into_l1(cache, "logged", "v") && stats_of(cache).reconnects >= 1;
}

static callback_state *open_with_callback(fixture *t, l1_log_fn callback)
{
    static callback_state state;
    state = (callback_state){.blocked = true};
    t->options.log = callback;
    t->options.log_context = &state;
    open_through_proxy(t);
    state.cache = t->cache;
    return &state;
}

CASE(the_callback_may_call_the_library)
{
    callback_state *state = open_with_callback(t, use_the_library);
    proxy_cut(t->proxy, TRACKING_LINK);
    WAIT_UNTIL(state->used_the_library);
}

static void block_until_told(void *context, l1_log_level level, const char *message)
{
    (void)level;
    (void)message;
    callback_state *state = context;
    BLOCK_WHILE(state->blocked);
    state->calls++;
}

CASE(a_blocked_callback_holds_up_nothing_and_close_waits_for_it)
{
    callback_state *state = open_with_callback(t, block_until_told);
    proxy_cut(t->proxy, TRACKING_LINK);
    await_reconnects(t, 1);
    put_in_l1(t, "k", "v1");
    put_in_l1(t, "k", "v2");
    assert_int_equal(state->calls, 0);

    state->blocked = false;
    close_caches(t);
    assert_true(state->calls >= 4);
}
