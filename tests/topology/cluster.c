/* Finding a cluster's nodes, sending each key to its own, and doing without some of them. */
#include "nodes.h"

static const char *url_of(const fixture *t, const redis_server *seed)
{
    return formatted("redis%s://127.0.0.1:%d", t->deployment->plan.tls ? "s" : "", seed->port);
}

static void assert_every_shard_is_coherent(fixture *t)
{
    for (size_t i = 0; i < SHARD_COUNT; i++)
        assert_coherent(t, key_on(t, &t->deployment->nodes[i], "k"));
}

CASE_ON(ON_CLUSTER | ON_TLS_CLUSTER, any_one_node_leads_to_the_whole_cluster)
{
    const redis_server *seeds[] = {owner_of(t, "k"), replica_for(t, "k")};
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        use_url(t, url_of(t, seeds[i]));
        open_cache(t);
        assert_every_shard_is_coherent(t);
        close_caches(t);
    }
}

CASE_ON(ON_CLUSTER, seeds_that_are_dead_or_silent_are_passed_over)
{
    assert_true(redis_server_start(&t->server, NULL));
    void (*const mishaps[])(redis_server *) = {redis_server_pause, redis_server_kill};
    for (size_t i = 0; i < COUNT_OF(mishaps); i++) {
        mishaps[i](&t->server);
        use_url(t, formatted("%s,127.0.0.1:%d", t->server.url, t->deployment->nodes[1].port));
        open_cache(t);
        assert_every_shard_is_coherent(t);
        close_caches(t);
    }
}

CASE_ON(ON_CLUSTER, each_primary_gets_one_tracking_connection_and_no_replica_any)
{
    use_url(t, url_of(t, replica_for(t, "k")));
    open_cache(t);
    assert_every_shard_is_coherent(t);
    for (size_t i = 0; i < t->deployment->node_count; i++)
        WAIT_UNTIL(client_info(direct(&t->deployment->nodes[i]), "tracking_clients") ==
                   (i < SHARD_COUNT));
}

CASE_ON(ON_CLUSTER, every_key_goes_straight_to_its_node_whatever_its_braces)
{
    static const char *const forms[] = {"%d",     "{%d}",     "a{%d}b",  "{}{%d}", "{%d}{b}",
                                        "{{%d}}", "%d{",      "}%d{",    "%d}{x}", "\xff{%d}",
                                        "%d{}",   "{a{%d}b}", "{%d\r\n}"};
    open_cache(t);
    for (size_t i = 0; i < 10 * COUNT_OF(forms); i++) {
        const char *form = forms[i % COUNT_OF(forms)];
        const char *number = strstr(form, "%d");
        const char *key = formatted("%.*s%zu%s", (int)(number - form), form, i, number + 2);
        assert_ok(set_text(t->cache, key, "v"));
        assert_get(t->cache, key, "v");
        assert_ok(l1_del(t->cache, l1_str(key)));
    }
    for (size_t i = 0; i < t->deployment->node_count; i++)
        assert_int_equal(count_errors(&t->deployment->nodes[i], "MOVED"), 0);
}

static key_set batch;

static const char *read_batch(void *cache)
{
    return keys_count_wrong(&batch, cache) == 0 ? SUCCEEDED : "wrong values";
}

static const char *delete_batch(void *cache)
{
    return l1_status_name(l1_mdel(cache, batch.keys, batch.count, NULL, NULL));
}

CASE_ON(ON_CLUSTER, a_batch_reaches_every_node_before_any_answers)
{

    open_through_proxy(t);
    assert_every_shard_is_coherent(t);
    batch = keys_create(t->other, "batch", 60, 8);
    long long gets = client_count_calls(t->other, "get");
    long long others = client_integer(t->other, "DBSIZE") - (long long)batch.count;

    proxy_hold(t->proxy, TRACKING_REPLIES | COMMAND_REPLIES);
    call *reads = start_call(read_batch, t->cache);
    WAIT_UNTIL(client_count_calls(t->other, "get") == gets + (long long)batch.count);
    call *deletes = start_call(delete_batch, t->cache);
    WAIT_UNTIL(client_integer(t->other, "DBSIZE") == others);
    proxy_release(t->proxy, ALL_LANES);
    assert_outcome(reads, SUCCEEDED);
    assert_outcome(deletes, SUCCEEDED);
}

CASE_ON(ON_CLUSTER, a_silent_node_fails_only_its_own_keys_of_a_batch)
{
    l1_bytes keys[] = {l1_str("k"), l1_str(key_on(t, stranger_to(t, "k"), "near"))};
    l1_value values[2];
    open_cache(t);
    assert_every_shard_is_coherent(t);
    redis_server_pause(owner_of(t, "k"));
    WAIT_UNTIL(l1_mget_with(t->cache, keys, 2, BRIEF_READ, values) == L1_ERR_TIMEOUT &&
               values[0].status == L1_ERR_TIMEOUT && values[1].status == L1_NOT_FOUND);
}

CASE_ON(ON_CLUSTER, a_database_other_than_0_is_refused)
{
    use_url(t, formatted("%s/1", t->url));
    assert_fails(try_open(t), L1_ERR_SERVER, "database");
}

CASE_ON(ON_CLUSTER, calls_wait_out_clusterdown)
{
    redis_server *owner = owner_of(t, "k");
    unsigned slot = slot_for(t, "k");
    const char *key = key_on(t, owner, "other");
    open_cache(t);
    assert_coherent(t, key);
    client_run(alter(t, owner), "CLUSTER DELSLOTS %u", slot);
    WAIT_UNTIL(!client_try(direct(owner), "GET %s", key));

    WAIT_UNTIL(l1_set_with(t->cache, l1_str(key), l1_str("v"), BRIEF_WRITE) == L1_ERR_UNAVAILABLE);
    assert_true(mentions(l1_last_error(), "CLUSTERDOWN"));
    call *write = start_set(t->cache, key, "written");
    call *read = start_get(t->cache, "k");
    client_run(direct(owner), "CLUSTER ADDSLOTS %u", slot);
    assert_outcome(write, SUCCEEDED);
    assert_outcome(read, ABSENT);
    assert_get(t->cache, key, "written");
}

CASE_ON(ON_CLUSTER, losing_a_connection_drops_only_that_nodes_entries)
{
    const char *far = key_on(t, stranger_to(t, "k"), "far");
    open_cache(t);
    put_in_l1(t, "k", "v1");
    put_in_l1(t, far, "v1");
    client_run(direct(owner_of(t, "k")), "CLIENT KILL TYPE normal");
    await_reconnects(t, 1);
    assert_peek(t->cache, "k", NOT_CACHED);
    assert_peek(t->cache, far, "v1");
    assert_coherent(t, "k");
}

/* With no replica to take over, the other nodes soon call the whole cluster down. */
CASE_ON(ON_CLUSTER, losing_a_whole_shard_keeps_the_hits_of_the_others)
{
    redis_server *survivor = stranger_to(t, "k");
    redis_server *lost[] = {replica_for(t, "k"), owner_of(t, "k")};
    const char *far = key_on(t, survivor, "far");
    t->options.max_staleness_ms = 2 * BRIEF_MS;
    open_cache(t);
    put_in_l1(t, "k", "v1");
    put_in_l1(t, far, "v1");
    assert_done(t, deployment_detect_failures(t->deployment, FAILURE_MS));
    for (size_t i = 0; i < COUNT_OF(lost); i++)
        redis_server_kill(lost[i]);
    WAIT_UNTIL(strstr(client_text(direct(survivor), "CLUSTER INFO"), "cluster_state:fail"));

    wait_out(now_ms(), t->options.max_staleness_ms);
    assert_peek(t->cache, "k", NOT_CACHED);
    await_peek(t->cache, far, "v1");
    l1_value value;
    assert_status(l1_get_with(t->cache, l1_str("k"), BRIEF_READ, &value), L1_ERR_UNAVAILABLE);
}

CASE_ON(ON_CLUSTER, a_cache_opens_while_a_primary_is_down_and_takes_it_up_later)
{
    const char *far = key_on(t, stranger_to(t, "k"), "far");
    client_run(t->other, "SET %s v1", far);
    redis_server *owner = owner_of(t, "k");
    redis_server_kill(owner);
    open_cache(t);
    WAIT_UNTIL(is_read_into_l1(t->cache, far, "v1"));

    assert_true(redis_server_restart(owner));
    assert_done(t, deployment_settle(t->deployment));
    assert_coherent(t, "k");
}

/* Until it has met another node, it lists itself without an address. */
CASE_ON(ON_CLUSTER, a_cluster_of_one_node_works)
{
    assert_true(redis_server_prepare(&t->server, MODE_CLUSTER_NODE));
    FILE *file = scratch_create(t->server.directory, "nodes.conf");
    assert_non_null(file);
    fprintf(file, "%040d :0@0 myself,master - 0 0 0 connected 0-%d\n", 1, SLOT_COUNT - 1);
    fclose(file);
    assert_true(redis_server_restart(&t->server));
    WAIT_UNTIL(client_try(direct(&t->server), "SET k v1"));

    t->options.url = t->server.url;
    open_cache(t);
    WAIT_UNTIL(is_read_into_l1(t->cache, "k", "v1"));
    client_run(direct(&t->server), "SET k v2");
    await_get(t->cache, "k", "v2");
}

CASE_ON(ON_CLUSTER, a_user_without_transactions_still_writes_and_is_warned_once)
{
    client_run(t->other, "ACL SETUSER app on >secret ~* +@all -multi -exec");
    t->options.url = login_url(t, "app:secret");
    open_cache(t);
    assert_every_shard_is_coherent(t);
    assert_ok(set_text(t->cache, "gone", "v"));
    assert_ok(l1_del(t->cache, l1_str("gone")));
    assert_int_equal(client_integer(t->other, "EXISTS gone"), 0);
    close_caches(t);
    assert_int_equal(log_count(&t->log, "lacks +multi"), 1);
}
