/* Cluster nodes and Sentinels that tell different stories. Mocks play them, so each is certain. */
#include "mock_nodes.h"

/* Enough for every pair of nodes to have had its turn as witnesses. */
enum {
    ROUNDS = 2 * ROLE_COUNT
};

/* A sync takes a round of its own, and a change of owner would cost the entry. */
static void assert_settles_on(fixture *t, role owner)
{
    assert_ok(l1_sync(t->cache));
    assert_get(t->cache, "k", name_of(owner));
    WAIT_UNTIL(is_read_into_l1(t->cache, "k", name_of(owner)));
    for (int round = 0; round < ROUNDS; round++) {
        assert_ok(l1_sync(t->cache));
        assert_peek(t->cache, "k", name_of(owner));
    }
}

CASE_ONCE(a_node_that_came_back_at_a_new_address_is_not_believed_about_its_old_one)
{
    start_mock_cluster(t, "127.0.0.1", USUAL_STORY);
    assert_get(open_cache(t), "k", "middle");

    story moved = USUAL_STORY;
    moved.middle = HEIR;
    keep_quiet(MIDDLE);
    tell_as(HEIR, MIDDLE, USUAL_STORY);
    tell(FIRST, moved);
    tell(LAST, moved);
    assert_settles_on(t, HEIR);
}

CASE_ONCE(a_redirection_by_a_nodes_other_name_leads_to_the_same_connections)
{
    static const char *const hosts[] = {"127.0.0.1", ALIAS};
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        const char *known_as = hosts[i];
        const char *alias = hosts[1 - i];
        start_mock_cluster(t, known_as, USUAL_STORY);
        open_cache(t);
        mock_reply(mock_node(MIDDLE), "GET",
                   formatted("-ASK " SLOT_OF_K " %s:%d\r\n", alias, port_of(LAST)));
        mock_reply(mock_node(LAST), "HELLO", "-ERR max number of clients reached\r\n");
        assert_get(t->cache, "k", "last");
        WAIT_UNTIL(log_count(&t->log, formatted("%s:%d is ready", known_as, port_of(LAST))) > 0);
        close_caches(t);
    }
}

CASE_ONCE(a_node_that_is_reached_by_two_names_is_only_one_witness)
{
    start_mock_cluster(t, "127.0.0.1", USUAL_STORY);
    keep_quiet(MIDDLE);
    keep_quiet(LAST);
    use_url(t, formatted("%s," ALIAS ":%d", t->options.url, port_of(FIRST)));
    assert_fails(try_open(t), L1_ERR_UNAVAILABLE, "cannot confirm with the cluster");
    tell(LAST, USUAL_STORY);
    assert_get(open_cache(t), "k", "middle");
}

/* Another shard's failover has the highest epoch, so that alone does not show who is behind. */
static const story before_failover = {MIDDLE, 2, 5, NULL};
static const story after_failover = {HEIR, 4, 5, NULL};

CASE_ONCE(of_two_failovers_at_one_epoch_the_second_is_followed_and_not_undone)
{
    /* Whichever of the witnesses lags, the first to answer or the last. */
    static const role laggards[] = {FIRST, LAST};
    for (size_t i = 0; i < COUNT_OF(laggards); i++) {
        start_mock_cluster(t, "127.0.0.1", before_failover);
        assert_get(open_cache(t), "k", "middle");
        keep_quiet(MIDDLE);
        tell(HEIR, after_failover);
        tell(laggards[1 - i], after_failover);
        assert_settles_on(t, HEIR);
        close_caches(t);
    }
}

CASE_ONCE(an_older_epoch_is_believed_only_once_it_is_all_there_has_been_for_a_while)
{
    start_mock_cluster(t, "127.0.0.1", after_failover);
    assert_get(open_cache(t), "k", "heir");
    keep_quiet(HEIR);
    tell(FIRST, before_failover);
    tell(LAST, before_failover);
    uint64_t start_ms = now_ms();
    assert_ok(l1_sync(t->cache));
    assert_true(now_ms() - start_ms >= 2000);
    assert_get(t->cache, "k", "middle");
}

CASE_ONCE(a_sentinel_that_always_answers_too_late_is_still_heard_about_a_failover)
{
    start_mock_nodes();
    name_primary(FIRST, MIDDLE, 1);
    name_primary(LAST, HEIR, 2);
    redis_server slow = {.port = port_of(LAST), .mode = MODE_SENTINEL};
    use_proxy(t);
    use_url(t, formatted("redis+sentinel://127.0.0.1:%d,127.0.0.1:%d/" SERVICE_NAME, port_of(FIRST),
                         proxy_add_server(t->proxy, &slow)));
    t->options.max_staleness_ms = 4 * BRIEF_MS;
    proxy_hold(t->proxy, SENTINEL_REPLIES);
    assert_get(open_cache(t), "k", "middle");

    proxy_pass_through(t->proxy, SENTINEL_REPLIES, "+PONG\r\n");
    proxy_await_held(t->proxy, SENTINEL_REPLIES, "config-epoch");
    assert_ok(l1_sync(t->cache)); /* which ends the round that asked */
    proxy_pass_through(t->proxy, SENTINEL_REPLIES, formatted("+%d\r\n", port_of(HEIR)));
    WAIT_UNTIL(log_count(&t->log, formatted(":%d has taken over", port_of(HEIR))) > 0);

    proxy_release(t->proxy, SENTINEL_REPLIES);
    assert_ok(l1_sync(t->cache));
    assert_get(t->cache, "k", "heir");
}
