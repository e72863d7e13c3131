/* Asking Sentinels for the primary, and what happens when they cannot be asked. */
#include "nodes.h"

static void cut_off_sentinels(fixture *t)
{
    proxy_hold(t->proxy, SENTINEL_LINK);
    proxy_cut(t->proxy, SENTINEL_LINK);
}

static void assert_serves_from_the_named_primary(fixture *t, const char *value)
{
    assert_get(t->cache, "k", value);
    assert_ok(set_text(t->cache, "written", value));
    assert_stored(t, "written", value);
}

CASE_ON(ON_SENTINEL, a_failover_that_was_missed_is_found_and_so_is_the_way_back)
{
    static const char *const values[] = {"v2", "v3"};
    t->options.max_staleness_ms = BRIEF_MS;
    open_through_proxy(t);
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        put_in_l1(t, "k", "v1");
        cut_off_sentinels(t);
        redis_server *former = fail_over(t, "k");
        proxy_cut(t->proxy, SENTINEL_LINK);
        proxy_release(t->proxy, SENTINEL_LINK);
        client_run(t->other, "SET k %s", values[i]);
        wait_out(now_ms(), BRIEF_MS);
        assert_serves_from_the_named_primary(t, values[i]);
        assert_done(t, deployment_rejoin(t->deployment, former));
    }
}

/* With so long a staleness limit the cache asks only every five seconds, and a sync has just. */
CASE_ON(ON_SENTINEL, an_announced_failover_is_followed_before_it_is_time_to_ask)
{
    open_cache(t);
    put_in_l1(t, "k", "v1");
    fail_over(t, "k");
    uint64_t announced_at_ms = now_ms();
    client_run(t->other, "SET k v2");
    await_get(t->cache, "k", "v2");
    assert_in_range(now_ms() - announced_at_ms, 0, 2500);
    assert_serves_from_the_named_primary(t, "v2");
}

static void set_sentinels_up_anew(fixture *t, const redis_server *primary)
{
    for (size_t i = 0; i < SENTINEL_COUNT; i++) {
        redisContext *sentinel = direct(&t->deployment->sentinels[i]);
        client_run(sentinel, "SENTINEL REMOVE " SERVICE_NAME);
        client_run(sentinel, "SENTINEL MONITOR " SERVICE_NAME " 127.0.0.1 %d 2", primary->port);
    }
}

CASE_ON(ON_SENTINEL, a_new_primary_that_nobody_announces_is_found_by_asking)
{
    redis_server *successor = replica_for(t, "k");
    t->options.max_staleness_ms = BRIEF_MS;
    open_cache(t);
    put_in_l1(t, "k", "v1");
    client_run(alter(t, successor), "REPLICAOF NO ONE");
    set_sentinels_up_anew(t, successor);
    client_run(t->other, "SET k v2");
    wait_out(now_ms(), BRIEF_MS);
    assert_serves_from_the_named_primary(t, "v2");
}

CASE_ON(ON_SENTINEL, a_late_answer_does_not_bring_the_old_primary_back)
{
    t->options.max_staleness_ms = BRIEF_MS;
    open_through_proxy(t);
    put_in_l1(t, "k", "v1");
    proxy_focus(t->proxy, &t->deployment->sentinels[2]);
    proxy_hold(t->proxy, SENTINEL_REPLIES);
    proxy_await_held(t->proxy, SENTINEL_REPLIES, "config-epoch");
    fail_over(t, "k");
    client_run(t->other, "SET k v2");
    await_get(t->cache, "k", "v2");

    /* Only as far as the announcement, which would set things right again. */
    proxy_pass_through(t->proxy, SENTINEL_REPLIES, "message\r\n");
    for (uint64_t start_ms = now_ms(); now_ms() - start_ms < 2 * BRIEF_MS; keep_waiting(start_ms))
        assert_serves_from_the_named_primary(t, "v2");
}

/* The Sentinels go on naming it until they take it for down, and then no cache can do better. */
CASE_ON(ON_SENTINEL, a_named_primary_that_is_a_replica_is_refused_only_while_that_lasts)
{
    redis_server *nodes = t->deployment->nodes;
    t->options.flags |= L1_FAIL_FAST;
    t->options.max_staleness_ms = BRIEF_MS;
    open_cache(t);
    for (size_t successor = 0; successor < 2; successor++) {
        client_run(alter(t, &nodes[0]), "REPLICAOF 127.0.0.1 %d", nodes[1].port);
        client_run(direct(&nodes[0]), "CLIENT KILL TYPE normal");
        WAIT_UNTIL(l1_sync(t->cache) < 0 && mentions(l1_last_error(), "it is a replica now"));
        client_run(direct(&nodes[successor]), "REPLICAOF NO ONE");
        client_run(direct(&nodes[successor]), "SET k v%d", (int)successor);
        if (successor != 0)
            set_sentinels_up_anew(t, &nodes[successor]);
        WAIT_UNTIL(is_read_into_l1(t->cache, "k", formatted("v%zu", successor)));
    }
}

static void open_and_lose_the_sentinels(fixture *t)
{
    t->options.max_staleness_ms = BRIEF_MS;
    open_cache(t);
    put_in_l1(t, "k", "v1");
    for (size_t i = 0; i < SENTINEL_COUNT; i++)
        redis_server_kill(&t->deployment->sentinels[i]);
    wait_out(now_ms(), BRIEF_MS);
    assert_peek(t->cache, "k", NOT_CACHED);
}

CASE_ON(ON_SENTINEL, without_sentinels_hits_stop_and_calls_fail)
{
    open_and_lose_the_sentinels(t);
    l1_value value;
    l1_status status;
    /* A call only times out until the cache has found each Sentinel gone. */
    WAIT_UNTIL((status = l1_get_with(t->cache, l1_str("k"), BRIEF_READ, &value)) != L1_ERR_TIMEOUT);
    assert_fails(status, L1_ERR_UNAVAILABLE, "Sentinel");
    WAIT_UNTIL((status = l1_set_with(t->cache, l1_str("k"), l1_str("v2"), BRIEF_WRITE)) !=
               L1_ERR_TIMEOUT);
    assert_fails(status, L1_ERR_UNAVAILABLE, "Sentinel");

    assert_true(redis_server_restart(&t->deployment->sentinels[1]));
    WAIT_UNTIL(is_read_into_l1(t->cache, "k", "v1"));
}

CASE_ON(ON_SENTINEL, trusting_the_last_primary_lets_calls_go_on_without_l1)
{
    t->options.flags |= L1_TRUST_LAST_PRIMARY;
    open_and_lose_the_sentinels(t);
    assert_get(t->cache, "k", "v1");
    assert_peek(t->cache, "k", NOT_CACHED);
    assert_ok(set_text(t->cache, "k", "v2"));
    assert_string_equal(client_text(direct(t->deployment->nodes), "GET k"), "v2");
}

CASE_ON(ON_SENTINEL | ON_TLS_SENTINEL, one_sentinel_is_enough_whichever_it_is)
{
    redis_server *sentinels = t->deployment->sentinels;
    t->options.max_staleness_ms = BRIEF_MS;
    redis_server_kill(&sentinels[0]);
    open_cache(t);
    put_in_l1(t, "k", "v1");
    redis_server_pause(&sentinels[1]);
    wait_out(now_ms(), BRIEF_MS);
    await_peek(t->cache, "k", "v1");
    assert_coherent(t, "k");
}

CASE_ON(ON_SENTINEL, a_cache_opened_offline_connects_when_a_sentinel_appears)
{
    use_proxy(t);
    proxy_turn_away(t->proxy, true);
    t->options.timeout_ms = BRIEF_MS;
    l1_status refusal = try_open(t);
    assert_true(refusal == L1_ERR_UNAVAILABLE || refusal == L1_ERR_TIMEOUT);
    t->options.flags |= L1_OPEN_OFFLINE;
    open_cache(t);
    proxy_turn_away(t->proxy, false);
    put_in_l1(t, "k", "v1");
}

CASE_ON(ON_SENTINEL, a_wrong_service_or_kind_of_server_is_named)
{
    int sentinel_port = t->deployment->sentinels[0].port;
    use_url(t, formatted("redis+sentinel://127.0.0.1:%d/elsewhere", sentinel_port));
    assert_fails(try_open(t), L1_ERR_SERVER, "elsewhere");
    use_url(t, formatted("redis://127.0.0.1:%d", sentinel_port));
    assert_fails(try_open(t), L1_ERR_SERVER, "sentinel");
    use_url(t, formatted("redis+sentinel://127.0.0.1:%d/" SERVICE_NAME, owner_of(t, "k")->port));
    assert_fails(try_open(t), L1_ERR_SERVER, "sentinel");
}

static void sign_in(fixture *t, const char *login, const char *parameters)
{
    use_url(t, login_url(t, login));
    add_parameter(t, parameters);
}

CASE_ON(ON_SENTINEL, sentinels_and_the_primary_have_credentials_of_their_own)
{
    client_run(t->other, "ACL SETUSER app on >for-data ~* +@all");
    for (size_t i = 0; i < SENTINEL_COUNT; i++) {
        redisContext *sentinel = direct(&t->deployment->sentinels[i]);
        client_run(sentinel, "ACL SETUSER watcher on >for&watching allchannels +@all");
        client_run(sentinel, "ACL SETUSER default >hunter2");
    }
    t->options.url = login_url(t, "app:for-data");
    assert_fails(try_open(t), L1_ERR_AUTH, "sentinel_password");
    sign_in(t, "app:for-data", "sentinel_user=watcher&sentinel_password=hunter2");
    assert_fails(try_open(t), L1_ERR_AUTH, "Sentinel");
    assert_null(strstr(l1_last_error(), "hunter2"));
    sign_in(t, "app:hunter2", "sentinel_password=hunter2");
    assert_fails(try_open(t), L1_ERR_AUTH, "password");

    sign_in(t, "app:for-data", "sentinel_password=hunter2");
    assert_ok(set_text(open_cache(t), "k", "v1"));
    sign_in(t, "app:for-data", "sentinel_user=watcher&sentinel_password=for%26watching");
    assert_get(open_cache(t), "k", "v1");
    assert_true(mentions(client_text(direct(t->deployment->nodes), "CLIENT LIST"), "user=app"));
    assert_int_equal(log_count(&t->log, "hunter2"), 0);
}
