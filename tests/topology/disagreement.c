/* Cluster nodes and Sentinels that tell different stories. Mocks play them, so each is certain. */
#include "nodes.h"

/* Another name for 127.0.0.1, which takes no name server to look up. */
#define ALIAS "127.1"
#define GREETING(mode) "%1\r\n+mode\r\n+" mode "\r\n"

/* The key "k" is in slot 7629, so of the three shards it belongs to the middle one. */
#define SLOT_OF_K "7629"
#define FIRST_SLOTS "0-4999"
#define MIDDLE_SLOTS "5000-9999"
#define LAST_SLOTS "10000-16383"

enum role {
    FIRST,
    MIDDLE,
    LAST,
    HEIR, /* to the middle shard */
    ROLE_COUNT
};

/* Enough for every pair of nodes to have had its turn as witnesses. */
enum {
    ROUNDS = 2 * ROLE_COUNT
};

static const char *const names[ROLE_COUNT] = {"first", "middle", "last", "heir"};
static mock *servers[ROLE_COUNT];

/* The epoch of each shard's primary, and who has the middle one. */
typedef struct story {
    enum role middle;
    int middle_epoch, last_epoch;
} story;

static const story at_first = {MIDDLE, 2, 3};

static int port_of(enum role role)
{
    return mock_port(servers[role]);
}

static const char *bulk(const char *text)
{
    return formatted("$%zu\r\n%s\r\n", strlen(text), text);
}

static void stop_servers(void)
{
    for (enum role role = 0; role < ROLE_COUNT && servers[role]; role++) {
        mock_stop(servers[role]);
        servers[role] = NULL;
    }
}

/* Every key on a server holds the server's name. They last until the next case's replace them. */
static void start_servers(void)
{
    stop_servers();
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        servers[role] = mock_start();
        mock_reply(servers[role], "GET", bulk(names[role]));
    }
}

__attribute__((destructor)) static void stop_the_last_servers(void)
{
    stop_servers();
}

/* ---- Clusters ---- */

static void append_node(buffer *text, enum role role, bool is_teller, int epoch, const char *slots)
{
    buffer_append_text(
        text, formatted("%s 127.0.0.1:%d@1," ALIAS " %smaster - 0 0 %d connected %s\n", names[role],
                        port_of(role), is_teller ? "myself," : "", epoch, slots));
}

/* `teller` answers CLUSTER NODES with the story, in which it takes itself for `self`. */
static void tell_as(enum role teller, enum role self, story story)
{
    buffer text = {0};
    append_node(&text, FIRST, self == FIRST, 1, FIRST_SLOTS);
    append_node(&text, story.middle, self == story.middle, story.middle_epoch, MIDDLE_SLOTS);
    append_node(&text, LAST, self == LAST, story.last_epoch, LAST_SLOTS);
    mock_reply(servers[teller], "CLUSTER NODES", bulk(text.data));
    buffer_free(&text);
}

static void tell(enum role teller, story story)
{
    tell_as(teller, teller, story);
}

static void keep_quiet(enum role role)
{
    mock_reply(servers[role], "CLUSTER NODES", "-LOADING Redis is loading the dataset\r\n");
}

static void start_cluster(fixture *t, const char *seed_host, story story)
{
    start_servers();
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        mock_reply(servers[role], "HELLO", GREETING("cluster"));
        tell(role, story);
    }
    use_url(t, formatted("redis://%s:%d", seed_host, port_of(FIRST)));
}

/* A sync takes a round of its own, and a change of owner would cost the entry. */
static void assert_settles_on(fixture *t, enum role owner)
{
    assert_ok(l1_sync(t->cache));
    assert_get(t->cache, "k", names[owner]);
    WAIT_UNTIL(is_read_into_l1(t->cache, "k", names[owner]));
    for (int round = 0; round < ROUNDS; round++) {
        assert_ok(l1_sync(t->cache));
        assert_peek(t->cache, "k", names[owner]);
    }
}

CASE_ON(ON_PLAIN | IN_ONE_MODE,
        a_node_that_came_back_at_a_new_address_is_not_believed_about_its_old_one)
{
    start_cluster(t, "127.0.0.1", at_first);
    assert_get(open_cache(t), "k", "middle");

    story moved = {HEIR, at_first.middle_epoch, at_first.last_epoch};
    keep_quiet(MIDDLE);
    tell_as(HEIR, MIDDLE, at_first);
    tell(FIRST, moved);
    tell(LAST, moved);
    assert_settles_on(t, HEIR);
}

CASE_ON(ON_PLAIN | IN_ONE_MODE, a_redirection_by_a_nodes_other_name_leads_to_the_same_connections)
{
    static const char *const hosts[] = {"127.0.0.1", ALIAS};
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        const char *known_as = hosts[i];
        const char *alias = hosts[1 - i];
        start_cluster(t, known_as, at_first);
        open_cache(t);
        mock_reply(servers[MIDDLE], "GET",
                   formatted("-ASK " SLOT_OF_K " %s:%d\r\n", alias, port_of(LAST)));
        mock_reply(servers[LAST], "HELLO", "-ERR max number of clients reached\r\n");
        assert_get(t->cache, "k", "last");
        WAIT_UNTIL(log_count(&t->log, formatted("%s:%d is ready", known_as, port_of(LAST))) > 0);
        close_caches(t);
    }
}

CASE_ON(ON_PLAIN | IN_ONE_MODE, a_node_that_is_reached_by_two_names_is_only_one_witness)
{
    start_cluster(t, "127.0.0.1", at_first);
    keep_quiet(MIDDLE);
    keep_quiet(LAST);
    use_url(t, formatted("%s," ALIAS ":%d", t->options.url, port_of(FIRST)));
    assert_fails(try_open(t), L1_ERR_UNAVAILABLE, "cannot confirm with the cluster");
    tell(LAST, at_first);
    assert_get(open_cache(t), "k", "middle");
}

/* Another shard's failover has the highest epoch, so that alone does not show who is behind. */
static const story before_failover = {MIDDLE, 2, 5};
static const story after_failover = {HEIR, 4, 5};

CASE_ON(ON_PLAIN | IN_ONE_MODE, of_two_failovers_at_one_epoch_the_second_is_followed_and_not_undone)
{
    /* Whichever of the witnesses lags, the first to answer or the last. */
    static const enum role laggards[] = {FIRST, LAST};
    for (size_t i = 0; i < COUNT_OF(laggards); i++) {
        start_cluster(t, "127.0.0.1", before_failover);
        assert_get(open_cache(t), "k", "middle");
        keep_quiet(MIDDLE);
        tell(HEIR, after_failover);
        tell(laggards[1 - i], after_failover);
        assert_settles_on(t, HEIR);
        close_caches(t);
    }
}

CASE_ON(ON_PLAIN | IN_ONE_MODE,
        an_older_epoch_is_believed_only_once_it_is_all_there_has_been_for_a_while)
{
    start_cluster(t, "127.0.0.1", after_failover);
    assert_get(open_cache(t), "k", "heir");
    keep_quiet(HEIR);
    tell(FIRST, before_failover);
    tell(LAST, before_failover);
    uint64_t start_ms = now_ms();
    assert_ok(l1_sync(t->cache));
    assert_true(now_ms() - start_ms >= 2000);
    assert_get(t->cache, "k", "middle");
}

/* ---- Sentinels ---- */

static void name_primary(enum role sentinel, enum role primary, int epoch)
{
    mock_reply(servers[sentinel], "HELLO", GREETING("sentinel"));
    mock_reply(servers[sentinel], "SENTINEL MASTER",
               formatted("%%1\r\n+config-epoch\r\n+%d\r\n", epoch));
    mock_reply(servers[sentinel], "SENTINEL GET-MASTER-ADDR-BY-NAME",
               formatted("*2\r\n+127.0.0.1\r\n+%d\r\n", port_of(primary)));
}

CASE_ON(ON_PLAIN | IN_ONE_MODE,
        a_sentinel_that_always_answers_too_late_is_still_heard_about_a_failover)
{
    start_servers();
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
