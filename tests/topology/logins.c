/* Credentials from a callback, which may change while the cache is open. */
#include "nodes.h"

#include <stdatomic.h>

/* Token N is for the user appN. It holds a NUL, as a binary one might. */
#define TOKEN_FORMAT "hunter2%c%d"

static struct {
    atomic_int token;
    atomic_int status;
    atomic_uint valid_ms;
    atomic_bool blocked;
    atomic_size_t calls;
} vault;

static l1_bytes spell_token(int number, char text[32])
{
    return (l1_bytes){text, (size_t)snprintf(text, 32, TOKEN_FORMAT, '\0', number)};
}

static l1_status fetch_token(void *context, l1_login *login)
{
    vault.calls++;
    BLOCK_WHILE(vault.blocked);
    if (context != &vault || vault.status != L1_OK)
        return vault.status;
    int number = vault.token;
    char text[32];
    l1_status status =
        l1_login_set(login, formatted("app%d", number), spell_token(number, text), vault.valid_ms);
    explicit_bzero(text, sizeof text);
    return status;
}

static void issue_token(fixture *t, int number)
{
    char text[32];
    l1_bytes token = spell_token(number, text);
    client_run(t->other, "ACL SETUSER app%d on >%b ~* +@all", number, token.data, token.len);
    vault.token = number;
}

static void use_vault(fixture *t, unsigned valid_ms)
{
    vault.status = L1_OK;
    vault.valid_ms = valid_ms;
    vault.blocked = false;
    issue_token(t, 1);
    t->options.login = fetch_token;
    t->options.login_context = &vault;
}

static unsigned count_connections_of(fixture *t, const char *user)
{
    const char *list = client_text(t->other, "CLIENT LIST");
    buffer text = {.data = (char *)list, .len = strlen(list)};
    return (unsigned)buffer_count(&text, 0, formatted(" user=%s ", user));
}

static void await_all_signed_in_as(fixture *t, const char *user)
{
    WAIT_UNTIL(count_connections_of(t, user) == 2 * t->shard_count);
}

CASE(each_new_connection_gets_the_latest_token)
{
    use_vault(t, 0);
    open_cache(t);
    await_all_signed_in_as(t, "app1");
    assert_coherent(t, "k");

    issue_token(t, 2);
    client_run(t->other, "ACL DELUSER app1");
    await_all_signed_in_as(t, "app2");
    assert_coherent(t, "k");
    assert_int_equal(log_count(&t->log, "hunter2"), 0);
}

CASE(open_connections_renew_a_token_that_expires_and_keep_l1)
{
    use_vault(t, BRIEF_MS);
    open_cache(t);
    put_in_l1(t, "k", "v1");
    for (int number = 2; number <= 3; number++) {
        issue_token(t, number);
        await_all_signed_in_as(t, number == 2 ? "app2" : "app3");
        client_run(t->other, "ACL DELUSER app%d", number - 1);
        assert_ok(l1_sync(t->cache));
        assert_peek(t->cache, "k", "v1");
    }
    assert_coherent(t, "k");
    assert_int_equal(stats_of(t->cache).reconnects, 0);
}

CASE_ON(ON_PLAIN, a_renewal_that_fails_is_logged_and_tried_again)
{
    use_vault(t, BRIEF_MS);
    open_cache(t);
    put_in_l1(t, "k", "v1");
    vault.status = L1_ERR_UNAVAILABLE;
    WAIT_UNTIL(log_count(&t->log, "login") > 0);
    assert_peek(t->cache, "k", "v1");

    issue_token(t, 2);
    vault.status = L1_OK;
    await_all_signed_in_as(t, "app2");
    assert_peek(t->cache, "k", "v1");
}

CASE_ON(ON_PLAIN, a_renewal_that_redis_refuses_is_logged_without_the_token)
{
    use_vault(t, BRIEF_MS);
    open_cache(t);
    vault.token = 7;
    WAIT_UNTIL(log_count(&t->log, "cannot renew the login: Redis refused AUTH") > 0);
    assert_coherent(t, "k");
    assert_int_equal(log_count(&t->log, "hunter2"), 0);
}

static l1_status forget_to_set(void *context, l1_login *login)
{
    (void)context;
    bool refused = l1_login_set(NULL, "app1", l1_str("x"), 0) == L1_ERR_INVALID &&
                   l1_login_set(login, "app1", (l1_bytes){NULL, 1}, 0) == L1_ERR_INVALID;
    return refused ? L1_OK : L1_ERR_INVALID;
}

CASE_ON(ON_UNSHARDED, a_callback_that_fails_or_is_wrong_fails_the_open)
{
    use_vault(t, 0);
    vault.status = L1_ERR_TIMEOUT;
    assert_fails(try_open(t), L1_ERR_AUTH, "callback");
    vault.status = L1_ERR_NO_MEMORY;
    assert_fails(try_open(t), L1_ERR_AUTH, "out of memory");
    vault.status = L1_OK;
    vault.token = 7;
    assert_fails(try_open(t), L1_ERR_AUTH, "password");
    assert_null(strstr(l1_last_error(), "hunter2"));
    t->options.url = login_url(t, "app1:hunter2");
    assert_fails(try_open(t), L1_ERR_INVALID, "callback");
    t->options.url = t->url;
    t->options.login = forget_to_set;
    assert_fails(try_open(t), L1_ERR_AUTH, "l1_login_set");
}

static l1_status give_only_a_password(void *context, l1_login *login)
{
    (void)context;
    return l1_login_set(login, NULL, l1_str("hunter2"), 0);
}

CASE_ON(ON_PLAIN, no_user_means_the_default_one)
{
    client_run(t->other, "CONFIG SET requirepass hunter2");
    t->options.login = give_only_a_password;
    assert_get(open_cache(t), "k", ABSENT);
}

CASE_ON(ON_PLAIN, a_blocked_callback_delays_neither_invalidations_nor_deadlines)
{
    use_vault(t, 0);
    open_cache(t);
    put_in_l1(t, "k", "v1");
    size_t calls = vault.calls;
    vault.blocked = true;
    client_run(t->other, "CLIENT KILL ID %lld", client_find_id(t->other, "l1cache-commands"));
    WAIT_UNTIL(vault.calls > calls);

    put_in_l1(t, "k", "v2");
    assert_true(l1_set_with(t->cache, l1_str("k"), l1_str("v3"), BRIEF_WRITE) < 0);
    assert_int_equal(client_find_id(t->other, "l1cache-commands"), 0);
    vault.blocked = false;
    WAIT_UNTIL(set_text(t->cache, "k", "v3") == L1_OK);
}
