/* Names are looked up off the I/O thread, and afresh for each connection. */
#include "nodes.h"

#include <dlfcn.h>
#include <netdb.h>
#include <stdatomic.h>

#define NAME "cache.test"

/* The name leads to these ports on 127.0.0.1, whichever was asked for. With none it is unknown. */
static atomic_int ports[2];
static atomic_bool blocked;
static atomic_int lookups_under_way;

static int parse_address(const char *host, const char *port, struct addrinfo hints,
                         struct addrinfo **found)
{
    int (*real)(const char *, const char *, const struct addrinfo *, struct addrinfo **);
    void *symbol = dlsym(RTLD_NEXT, "getaddrinfo");
    memcpy(&real, &symbol, sizeof real);
    hints.ai_flags |= AI_NUMERICHOST;
    return real(host, port, &hints, found);
}

/* Takes the place of the C library's in this program, so that no name server is ever asked. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                struct addrinfo **found)
{
    if (strcmp(host, NAME) != 0 || (hints->ai_flags & AI_NUMERICHOST))
        return parse_address(host, port, *hints, found);
    lookups_under_way++;
    BLOCK_WHILE(blocked);
    int failure = EAI_NONAME;
    for (size_t i = 0; i < COUNT_OF(ports) && ports[i] != 0; i++) {
        failure = parse_address("127.0.0.1", formatted("%d", ports[i]), *hints, found);
        found = &(*found)->ai_next;
    }
    lookups_under_way--;
    return failure;
}

static void point_name_at(fixture *t, int first_port, int second_port)
{
    blocked = false;
    ports[0] = first_port;
    ports[1] = second_port;
    t->options.url = "redis://" NAME;
}

static void unblock(void)
{
    assert_true(lookups_under_way > 0);
    blocked = false;
    WAIT_UNTIL(lookups_under_way == 0);
}

CASE_ON(ON_PLAIN, open_and_close_do_not_wait_for_a_slow_lookup)
{
    point_name_at(t, t->server.port, 0);
    blocked = true;
    t->options.timeout_ms = BRIEF_MS;
    assert_status(try_open(t), L1_ERR_TIMEOUT);
    t->options.flags |= L1_OPEN_OFFLINE;
    assert_true(set_text(open_cache(t), "k", "v") < 0);
    WAIT_UNTIL(lookups_under_way > 0);
    close_caches(t);
    unblock();
}

CASE_ON(ON_PLAIN, a_slow_lookup_delays_neither_invalidations_nor_deadlines)
{
    point_name_at(t, t->server.port, 0);
    open_cache(t);
    put_in_l1(t, "k", "v1");
    blocked = true;
    client_run(t->other, "CLIENT KILL ID %lld", client_find_id(t->other, "l1cache-commands"));
    WAIT_UNTIL(lookups_under_way > 0);

    client_run(t->other, "SET k v2");
    await_peek(t->cache, "k", NOT_CACHED);
    assert_get(t->cache, "k", "v2");
    assert_true(l1_set_with(t->cache, l1_str("k"), l1_str("v3"), BRIEF_WRITE) < 0);
    unblock();
    WAIT_UNTIL(set_text(t->cache, "k", "v3") == L1_OK);
}

CASE_ON(ON_PLAIN, a_reconnect_follows_the_name_to_its_new_address)
{
    use_mock(t);
    use_proxy(t);
    point_name_at(t, proxy_add_port(t->proxy, mock_port(t->mock)), 0);
    assert_get(open_cache(t), "k", "mock");
    ports[0] = t->server.port;
    proxy_cut(t->proxy, ALL_LANES);
    await_get(t->cache, "k", ABSENT);
    WAIT_UNTIL(set_text(t->cache, "k", "v") == L1_OK);
    assert_coherent(t, "k");
}

/* The deployment only lends a second server. */
CASE_ON(ON_SENTINEL, reads_follow_writes_when_only_the_command_connection_finds_the_name_moved)
{
    assert_true(redis_server_start(&t->server, NULL));
    point_name_at(t, t->server.port, 0);
    client_run(direct(&t->server), "SET k old");
    assert_true(is_read_into_l1(open_cache(t), "k", "old"));

    ports[0] = owner_of(t, "k")->port;
    redisContext *former = direct(&t->server);
    client_run(former, "CLIENT KILL ID %lld", client_find_id(former, "l1cache-commands"));
    WAIT_UNTIL(set_text(t->cache, "k", "new") == L1_OK);
    assert_get(t->cache, "k", "new");
}

/* As in a hosted failover. As a replica of itself, the old one never catches up. */
CASE_ON(ON_SENTINEL, reads_and_writes_leave_a_lone_primary_that_becomes_a_replica)
{
    assert_true(redis_server_start(&t->server, NULL));
    point_name_at(t, t->server.port, 0);
    t->options.max_staleness_ms = BRIEF_MS;
    client_run(direct(&t->server), "SET k old");
    open_cache(t);
    WAIT_UNTIL(is_read_into_l1(t->cache, "k", "old"));

    ports[0] = owner_of(t, "k")->port;
    client_run(t->other, "SET k new");
    client_run(direct(&t->server), "REPLICAOF 127.0.0.1 %d", t->server.port);
    await_get(t->cache, "k", "new");
    assert_status(set_text(t->cache, "k", "newer"), L1_OK);
    assert_stored(t, "k", "newer");
}

CASE_ON(ON_PLAIN, each_address_of_a_name_is_tried)
{
    use_mock(t);
    kill_server(t);
    point_name_at(t, t->server.port, mock_port(t->mock));
    assert_get(open_cache(t), "k", "mock");
}

CASE_ON(ON_PLAIN, an_unknown_name_is_reported_and_looked_up_until_it_exists)
{
    point_name_at(t, 0, 0);
    assert_fails(try_open(t), L1_ERR_UNAVAILABLE, NAME);
    t->options.flags |= L1_OPEN_OFFLINE;
    open_cache(t);
    ports[0] = t->server.port;
    put_in_l1(t, "k", "v1");
}

CASE_ON(ON_SENTINEL | ON_CLUSTER, a_slow_name_in_the_url_does_not_hold_up_the_other_hosts)
{
    point_name_at(t, 0, 0);
    blocked = true;
    t->options.max_staleness_ms = BRIEF_MS;
    const char *hosts = strstr(t->url, "//") + 2;
    use_url(t, formatted("%.*s" NAME ",%s", (int)(hosts - t->url), t->url, hosts));
    open_cache(t);
    assert_coherent(t, "k");
    unblock();
}
