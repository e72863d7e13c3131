/* When Redis cannot be used, the error names the cause, and never the password. */
#include "commands.h"

#define PASSWORD "hunter2"

static void sign_in_as(fixture *t, const char *user)
{
    t->options.url = login_url(t, formatted("%s:" PASSWORD, user));
}

/* Signs in as a user who may do everything, except as `rule` says. */
static void sign_in_with_rule(fixture *t, const char *rule)
{
    client_run(t->other, "ACL SETUSER app reset on >" PASSWORD " ~* +@all %s", rule);
    sign_in_as(t, "app");
}

#define assert_open_fails(t, status, cause)                                                        \
    do {                                                                                           \
        assert_fails(try_open(t), status, cause);                                                  \
        assert_null(strstr(l1_last_error(), PASSWORD));                                            \
        assert_int_equal(log_count(&(t)->log, PASSWORD), 0);                                       \
    } while (0)

CASE_ON(ON_PLAIN, a_refused_connection_names_the_address)
{
    redis_server_kill(&t->server);
    sign_in_as(t, "");
    assert_open_fails(t, L1_ERR_UNAVAILABLE, "refused");
    assert_true(mentions(l1_last_error(), formatted("127.0.0.1:%d", t->server.port)));

    t->options.url = formatted("unix://%s/none", t->server.directory);
    assert_open_fails(t, L1_ERR_UNAVAILABLE, "no such file");
    assert_true(mentions(l1_last_error(), t->server.directory));
}

CASE_ON(ON_PLAIN, a_wrong_or_missing_password_is_named_even_when_opening_offline)
{
    client_run(t->other, "CONFIG SET requirepass another");
    for (int pass = 0; pass < 2; pass++) {
        t->options.url = t->server.url;
        assert_open_fails(t, L1_ERR_AUTH, "password");
        sign_in_as(t, "");
        assert_open_fails(t, L1_ERR_AUTH, "password");
        sign_in_as(t, "nobody");
        assert_open_fails(t, L1_ERR_AUTH, "user");
        t->options.flags |= L1_OPEN_OFFLINE;
    }
}

CASE_ON(ON_PLAIN, a_database_that_does_not_exist_is_named)
{
    t->options.url = formatted("%s/16", t->server.url);
    assert_open_fails(t, L1_ERR_SERVER, "database");
}

CASE(a_permission_that_tracking_needs_is_named)
{
    sign_in_with_rule(t, "-client");
    assert_open_fails(t, L1_ERR_AUTH, "CLIENT TRACKING: NOPERM");
    sign_in_with_rule(t, "-ping");
    assert_open_fails(t, L1_ERR_AUTH, "ping");
}

CASE(a_permission_that_a_call_needs_is_named)
{
    l1_value value;
    sign_in_with_rule(t, "-get");
    assert_fails(l1_get(open_cache(t), l1_str("k"), &value), L1_ERR_AUTH, "'get'");
    assert_peek(t->cache, "k", NOT_CACHED);
    close_caches(t);
    sign_in_with_rule(t, "-set");
    assert_fails(set_text(open_cache(t), "k", "v"), L1_ERR_AUTH, "'set'");
}

static void assert_read_but_not_kept(fixture *t, const char *refused_command)
{
    assert_get(t->cache, "k", "mock");
    assert_peek(t->cache, "k", NOT_CACHED);
    WAIT_UNTIL(log_count(&t->log, "warning: ") > 0 && log_count(&t->log, refused_command) > 0);
}

CASE_ON(ON_PLAIN, a_value_whose_ttl_is_refused_is_returned_but_not_kept)
{
    use_mock(t);
    open_cache(t);
    mock_reply(t->mock, "PTTL", "-NOPERM no permission to run 'pttl'\r\n");
    assert_read_but_not_kept(t, "pttl");
}

CASE_ON(ON_PLAIN, a_value_that_redis_refused_to_track_is_returned_but_not_kept)
{
    use_mock(t);
    open_cache(t);
    mock_reply(t->mock, "CLIENT CACHING", "-NOPERM no permission to run 'client|caching'\r\n");
    if (is_bcast(t))
        assert_true(is_read_into_l1(t->cache, "k", "mock"));
    else
        assert_read_but_not_kept(t, "client|caching");
}

CASE_ON(ON_PLAIN, a_server_that_quotes_the_password_back_does_not_leak_it)
{
    static const char *const without_hello[] = {"--rename-command", "HELLO", "", NULL};
    t->server.extra_arguments = without_hello;
    restart_server(t);
    sign_in_as(t, "app");
    assert_open_fails(t, L1_ERR_SERVER, "RESP3");
}

CASE_ON(ON_PLAIN, a_command_that_carries_a_password_fails_without_quoting_it)
{
    static const char *const without_config[] = {"--rename-command", "CONFIG", "", NULL};
    static const char *const lines[][2] = {
        {"CONFIG SET requirepass " PASSWORD, "unknown command"},
        {"config set masterauth it's`" PASSWORD, "unknown command"},
        {"ACL SETUSER app <" PASSWORD, "does not exist"},
        {"ACL SETUSER app " PASSWORD, "syntax"},
    };
    t->server.extra_arguments = without_config;
    restart_server(t);
    open_cache(t);
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        assert_fails(run_command(t->cache, lines[i][0]), L1_ERR_SERVER, lines[i][1]);
        assert_null(strstr(l1_last_error(), PASSWORD));
    }
    l1_value reply;
    l1_bytes whole_line = l1_str("AUTH " PASSWORD);
    assert_fails(l1_command(t->cache, &whole_line, 1, &reply), L1_ERR_SERVER, "unknown command");
    assert_null(strstr(l1_last_error(), PASSWORD));
    assert_fails(run_command(t->cache, "AUTH " PASSWORD), L1_ERR_INVALID, "refused");
    assert_null(strstr(l1_last_error(), PASSWORD));
}

CASE_ON(ON_PLAIN, an_unsuitable_server_is_refused_with_the_reason)
{
    static const char *const servers[][3] = {
        {"HELLO", "-NOPROTO unsupported protocol version\r\n", "RESP3"},
        {"HELLO", "*2\r\n$5\r\nproto\r\n:2\r\n", "RESP3"},
        {"HELLO", "+OK\r\n", "RESP3"},
        {"HELLO", "%2\r\n+proto\r\n:3\r\n$4\r\nmode\r\n$8\r\nsentinel\r\n", "sentinel"},
        {"HELLO", "%2\r\n+proto\r\n:3\r\n+role\r\n+replica\r\n", "replica"},
        {"CLIENT TRACKING", "-ERR unknown subcommand\r\n", "tracking"},
    };
    for (size_t i = 0; i < COUNT_OF(servers); i++) {
        use_mock(t);
        mock_reply(t->mock, servers[i][0], servers[i][1]);
        sign_in_as(t, "");
        assert_open_fails(t, L1_ERR_SERVER, servers[i][2]);
    }
}

CASE_ON(ON_PLAIN, a_server_that_is_not_redis_is_refused)
{
    use_mock(t);
    mock_reply(t->mock, "HELLO", "HTTP/1.1 400 Bad Request\r\n\r\n");
    assert_open_fails(t, L1_ERR_SERVER, "protocol");
}

CASE_ON(ON_PLAIN, a_server_that_is_still_loading_is_waited_for_when_opening_offline)
{
    use_mock(t);
    mock_reply(t->mock, "PING", "-LOADING the dataset is being read\r\n");
    assert_open_fails(t, L1_ERR_UNAVAILABLE, "LOADING");

    t->options.flags |= L1_OPEN_OFFLINE;
    open_cache(t);
    mock_reply(t->mock, "PING", "+PONG\r\n");
    await_get(t->cache, "k", "mock");
}

CASE(a_password_that_stops_working_is_reported_until_it_works_again)
{
    sign_in_with_rule(t, "on");
    open_cache(t);
    put_in_l1(t, "k", "v");
    client_run(t->other, "ACL SETUSER app off");
    client_run(t->other, "CLIENT KILL USER app");
    await_get(t->cache, "k", "L1_ERR_AUTH");
    assert_true(mentions(l1_last_error(), "password"));
    WAIT_UNTIL(log_count(&t->log, "error: ") > 0);

    client_run(t->other, "ACL SETUSER app on");
    await_get(t->cache, "k", "v");
    assert_int_equal(log_count(&t->log, PASSWORD), 0);
}
