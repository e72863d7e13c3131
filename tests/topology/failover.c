/* A replica takes over from its primary, in a cluster or under Sentinels. */
#include "admin.h"
#include "child.h"
#include "nodes.h"

#include <signal.h>

enum {
    PREFIXES = 100
};

CASE_ON(WITH_REPLICAS, every_prefix_is_tracked_again_after_each_failover)
{
    const char *prefixes[PREFIXES];
    key_set set = keys_name("tenant", 2 * PREFIXES);
    set = (key_set){.keys = set.keys + PREFIXES, .count = PREFIXES};
    for (size_t i = 0; i < PREFIXES; i++)
        prefixes[i] = set.keys[i].data;
    t->options.prefixes = prefixes;
    t->options.prefix_count = PREFIXES;
    open_cache(t);

    /* A cluster does not vote twice in quick succession to replace the same node. */
    const char *shards[] = {"k", "k",
                            t->shard_count > 1 ? key_on(t, stranger_to(t, "k"), "k") : ""};
    for (size_t round = 0; round <= COUNT_OF(shards); round++) {
        /* The first pass finds what the last round cached, and the second what this one did. */
        for (size_t pass = 0; pass < 2; pass++) {
            set.value_size = 20 + 2 * round + pass;
            keys_create(t->other, "tenant", 2 * PREFIXES, set.value_size);
            assert_ok(l1_sync(t->cache));
            assert_reads_all(t->cache, &set);
            WAIT_UNTIL(keys_count_wrong(&set, t->cache) == 0 &&
                       keys_count_cached(&set, t->cache) == PREFIXES);
        }
        if (round < COUNT_OF(shards))
            assert_done(t, deployment_rejoin(t->deployment, fail_over(t, shards[round])));
    }
}

CASE_ON(ON_TLS_SENTINEL | ON_TLS_CLUSTER, a_failover_is_followed_over_tls)
{
    open_cache(t);
    assert_coherent(t, "k");
    fail_over(t, "k");
    client_run(t->other, "SET k v2");
    assert_ok(l1_sync(t->cache));
    assert_get(t->cache, "k", "v2");
    assert_coherent(t, "k");
}

static void sleep_through_a_failover(fixture *t)
{
    t->options.max_staleness_ms = BRIEF_MS;
    open_cache(t);
    put_in_l1(t, "k", "v1");
    raise(SIGSTOP);
    assert_string_not_equal(peek_text(t->cache, "k"), "v1");
    assert_get(t->cache, "k", "v2");
    assert_ok(set_text(t->cache, "k", "v3"));
}

CASE_ON(WITH_REPLICAS, a_process_that_wakes_after_a_failover_uses_only_the_new_primary)
{
    pid_t child = child_start(t, sleep_through_a_failover);
    child_await_signal(child, SIGSTOP);
    fail_over(t, "k");
    client_run(t->other, "SET k v2");
    wait_out(now_ms(), BRIEF_MS);
    child_resume_and_finish(child);
    assert_stored(t, "k", "v3");
}

CASE_ON(WITH_REPLICAS, a_write_that_the_old_primary_may_have_run_is_not_sent_to_the_new_one)
{
    open_through_proxy(t);
    assert_coherent(t, "k");
    proxy_focus(t->proxy, owner_of(t, "k"));
    proxy_hold(t->proxy, COMMAND_REPLIES);
    call *write = start_set(t->cache, "k", "once");
    await_stored(t, "k", "once");
    fail_over(t, "k");
    client_run(t->other, "SET k later");
    proxy_cut(t->proxy, ALL_LANES);
    proxy_release(t->proxy, ALL_LANES);

    assert_outcome(write, UNAVAILABLE);
    assert_ok(l1_sync(t->cache));
    assert_get(t->cache, "k", "later");
    proxy_focus(t->proxy, NULL);
    assert_int_equal(proxy_count_seen(t->proxy, TRACKING_REQUESTS | COMMAND_REQUESTS, "once"), 1);
}

/* As in a partition of the cluster's bus: it goes on serving its slots to whoever asks. */
static void isolate(fixture *t, redis_server *primary)
{
    client_run(alter(t, primary), "CONFIG SET cluster-require-full-coverage no");
    for (size_t i = 0; i < t->deployment->node_count; i++) {
        const redis_server *other = &t->deployment->nodes[i];
        if (other == primary)
            continue;
        const char *id = formatted("%s", client_text(direct(other), "CLUSTER MYID"));
        client_run(direct(primary), "CLUSTER FORGET %s", id);
    }
}

CASE_ON(ON_CLUSTER, a_primary_that_does_not_know_it_was_replaced_is_not_believed)
{
    redis_server *former = owner_of(t, "k");
    redis_server *successor = replica_for(t, "k");
    redis_server *witness = stranger_to(t, "k");
    t->options.max_staleness_ms = BRIEF_MS;
    open_cache(t);
    put_in_l1(t, "k", "v1");
    isolate(t, former);
    client_run(direct(successor), "CLUSTER FAILOVER TAKEOVER");
    WAIT_UNTIL(!admin_run(witness, "GET k") &&
               strstr(witness->error, formatted(":%d", successor->port)));
    client_run(direct(successor), "SET k v2");

    wait_out(now_ms(), BRIEF_MS);
    for (uint64_t start_ms = now_ms(); now_ms() - start_ms < 4 * BRIEF_MS; keep_waiting(start_ms))
        assert_get(t->cache, "k", "v2");
    assert_ok(set_text(t->cache, "k", "v3"));
    assert_string_equal(client_text(direct(successor), "GET k"), "v3");
    assert_string_equal(client_text(direct(former), "GET k"), "v1");
}
