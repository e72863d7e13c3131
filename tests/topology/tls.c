/* Whom a cache trusts over TLS, and how it proves who it is. */
#include "mock_nodes.h"

#include <stdlib.h>

static certificates *authority(fixture *t)
{
    return &t->deployment->certificates;
}

static identity issue(certificates *signer, const char *names, int days)
{
    identity issued;
    assert_true(certificates_issue(signer, names, days, &issued));
    return issued;
}

/* An authority that has nothing to do with the servers. */
static certificates stranger;

__attribute__((constructor)) static void make_stranger(void)
{
    certificates_make(&stranger);
}

__attribute__((destructor)) static void remove_stranger(void)
{
    certificates_remove(&stranger);
}

/* Puts another certificate before the server, and points options.url at `host` there. */
static void show(fixture *t, identity shown, const char *host)
{
    close_caches(t);
    if (t->tls_front)
        tls_front_stop(t->tls_front);
    if (!t->proxy)
        t->proxy = proxy_start(false);
    t->tls_front = tls_front_start(&shown, proxy_add_server(t->proxy, t->deployment->nodes));
    use_url(t, formatted("rediss://:hunter2@%s:%d", host, tls_front_port(t->tls_front)));
}

static void assert_refused(fixture *t, const char *cause)
{
    assert_fails(try_open(t), L1_ERR_AUTH, cause);
    assert_int_equal(proxy_count_seen(t->proxy, ALL_LANES, "hunter2"), 0);
}

static void assert_accepted(fixture *t)
{
    open_cache(t);
    assert_coherent(t, "k");
    close_caches(t);
}

CASE_ON(ON_TLS, a_certificate_from_another_authority_is_refused_even_when_opening_offline)
{
    show(t, stranger.server, "127.0.0.1");
    assert_refused(t, "certificate");
    t->options.flags |= L1_OPEN_OFFLINE;
    assert_refused(t, "certificate");
    t->options.ca_file = stranger.ca_file;
    assert_accepted(t);
}

CASE_ON(ON_TLS, without_ca_file_the_systems_authorities_decide)
{
    t->options.url = formatted("rediss://127.0.0.1:%d", t->deployment->nodes[0].port);
    assert_fails(try_open(t), L1_ERR_AUTH, "ca_file");
    setenv("SSL_CERT_FILE", authority(t)->ca_file, 1);
    l1_status status = try_open(t);
    unsetenv("SSL_CERT_FILE");
    assert_ok(status);
}

CASE_ON(ON_TLS, a_certificate_for_another_name_is_refused)
{
    static const char *const mismatches[][2] = {{"DNS:cache.test,IP:127.0.0.2", "127.0.0.1"},
                                                {"DNS:localhost", "127.0.0.1"},
                                                {"IP:127.0.0.1,DNS:localhost.test", "localhost"}};
    for (size_t i = 0; i < COUNT_OF(mismatches); i++) {
        show(t, issue(authority(t), mismatches[i][0], 1), mismatches[i][1]);
        assert_refused(t, mismatches[i][1]);
    }
}

CASE_ON(ON_TLS, an_expired_certificate_is_refused)
{
    show(t, issue(authority(t), "IP:127.0.0.1", -1), "127.0.0.1");
    assert_refused(t, "expired");
}

CASE_ON(ON_TLS, verify_none_accepts_any_certificate)
{
    show(t, issue(&stranger, "DNS:cache.test", -1), "127.0.0.1");
    add_parameter(t, "verify=none");
    assert_accepted(t);
}

CASE_ON(ON_TLS, sni_carries_the_hosts_name_but_no_address)
{
    static const char *const hosts[][2] = {{"localhost", "localhost"}, {"127.0.0.1", ""}};
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        show(t, authority(t)->server, hosts[i][0]);
        assert_accepted(t);
        assert_int_equal(tls_front_count_asked(t->tls_front, hosts[i][1]), 2);
    }
}

CASE_ON(ON_TLS, server_name_replaces_the_host_in_sni_and_in_the_check)
{
    show(t, issue(authority(t), "DNS:*.cache.test,IP:127.0.0.1", 1), "127.0.0.1");
    add_parameter(t, "server_name=too.deep.cache.test");
    assert_refused(t, "too.deep.cache.test");
    t->options.server_name = "no name";
    assert_fails(try_open(t), L1_ERR_INVALID, "server_name");
    t->options.server_name = "one.cache.test";
    assert_accepted(t);
    assert_int_equal(tls_front_count_asked(t->tls_front, "one.cache.test"), 2);
}

/* A Sentinel that the URL knows as ALIAS tells of the server as `host`. */
static void discover_as(fixture *t, const char *host)
{
    start_mock_nodes();
    name_primary(FIRST, MIDDLE, 1);
    mock_reply(mock_node(FIRST), "SENTINEL GET-MASTER-ADDR-BY-NAME",
               formatted("*2\r\n+%s\r\n+%d\r\n", host, tls_front_port(t->tls_front)));
    use_url(t, formatted("rediss+sentinel://:hunter2@" ALIAS ":%d/" SERVICE_NAME "?sentinel_tls=no",
                         port_of(FIRST)));
}

CASE_ON(ON_TLS, a_certificate_for_the_urls_host_stands_only_for_a_server_known_by_a_bare_ip)
{
    static const char third_name[] = "127.0.1";
    show(t, issue(authority(t), "DNS:" ALIAS, 1), ALIAS);
    discover_as(t, third_name);
    assert_refused(t, third_name);
    discover_as(t, "127.0.0.1");
    assert_accepted(t);
    assert_int_equal(tls_front_count_asked(t->tls_front, ALIAS), 2);
}

static const char *join_files(fixture *t, const identity *parts)
{
    static char path[PEM_PATH_SIZE];
    snprintf(path, sizeof path, "%s/joined.pem", authority(t)->directory);
    FILE *joined = fopen(path, "we");
    const char *names[] = {parts->cert_file, parts->key_file};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char text[4096];
        FILE *part = fopen(names[i], "re");
        assert_true(part && joined);
        fwrite(text, 1, fread(text, 1, sizeof text, part), joined);
        fclose(part);
    }
    fclose(joined);
    return path;
}

CASE_ON(ON_TLS, a_client_certificate_is_shown_and_its_refusal_named)
{
    client_run(t->other, "CONFIG SET tls-auth-clients yes");
    assert_fails(try_open(t), L1_ERR_AUTH, "certificate");
    t->options.cert_file = stranger.server.cert_file;
    t->options.key_file = stranger.server.key_file;
    assert_fails(try_open(t), L1_ERR_AUTH, "certificate");

    identity client = issue(authority(t), "DNS:client.test", 1);
    t->options.cert_file = join_files(t, &client);
    t->options.key_file = NULL;
    assert_accepted(t);
    t->options.cert_file = NULL;
    add_parameter(t, formatted("cert_file=%s&key_file=%s", client.cert_file, client.key_file));
    assert_accepted(t);
}

CASE_ON(ON_TLS, a_file_that_is_missing_or_wrong_is_named)
{
    const identity *own = &authority(t)->server;
    identity other = issue(authority(t), "DNS:client.test", 1);
    char missing[PEM_PATH_SIZE];
    snprintf(missing, sizeof missing, "%s/missing", authority(t)->directory);
    const char *const mistakes[][4] = {
        {missing, NULL, NULL, missing},
        {own->key_file, NULL, NULL, "ca_file"},
        {authority(t)->directory, NULL, NULL, "ca_file"},
        {NULL, missing, own->key_file, missing},
        {NULL, own->cert_file, missing, missing},
        {NULL, own->cert_file, other.key_file, "key"},
        {NULL, own->cert_file, NULL, "key"},
        {NULL, NULL, own->key_file, "cert_file"},
    };
    t->options.flags |= L1_OPEN_OFFLINE;
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        t->options.ca_file = mistakes[i][0];
        t->options.cert_file = mistakes[i][1];
        t->options.key_file = mistakes[i][2];
        assert_fails(try_open(t), L1_ERR_INVALID, mistakes[i][3]);
    }
}

CASE_ON(ON_TLS, the_files_are_not_needed_after_open)
{
    identity client = issue(authority(t), "DNS:client.test", 1);
    client_run(t->other, "CONFIG SET tls-auth-clients yes");
    t->options.cert_file = client.cert_file;
    t->options.key_file = client.key_file;
    open_cache(t);
    assert_int_equal(remove(client.cert_file) | remove(client.key_file), 0);
    client_run(t->other, "CLIENT KILL TYPE normal");
    await_reconnects(t, 1);
    put_in_l1(t, "k", "v1");
}

CASE_ON(ON_TLS, speaking_plain_to_tls_or_the_reverse_fails_with_a_hint)
{
    t->options.url = t->deployment->nodes[0].url;
    assert_fails(try_open(t), L1_ERR_UNAVAILABLE, "rediss");

    /* Redis may wait for the rest of what it takes for a command. */
    assert_true(redis_server_start(&t->server, NULL));
    use_url(t, formatted("rediss://127.0.0.1:%d", t->server.port));
    t->options.timeout_ms = 4 * BRIEF_MS;
    assert_true(try_open(t) < 0);
    assert_true(mentions(l1_last_error(), "TLS"));
}

/* Whoever names an authority believes that the password is encrypted. */
CASE_ON(ON_TLS, tls_settings_on_a_plain_url_are_refused)
{
    use_url(t, t->deployment->nodes[0].url);
    assert_fails(try_open(t), L1_ERR_INVALID, "rediss");
    t->options.url = t->deployment->nodes[0].url;
    t->options.ca_file = authority(t)->ca_file;
    assert_fails(try_open(t), L1_ERR_INVALID, "rediss");
}

CASE_ON(ON_TLS, values_of_every_length_around_a_record_arrive_whole)
{
    open_cache(t);
    for (size_t records = 1; records <= 4; records++) {
        for (size_t size = records * 16 * KIB - 48; size < records * 16 * KIB + 8; size += 3) {
            key_set set = keys_create(t->other, "k", 1, size);
            assert_ok(l1_sync(t->cache));
            assert_reads_all(t->cache, &set);
        }
    }
}

static void write_and_read_large_values(void *cache, size_t index)
{
    enum {
        SIZE = 3 * MIB
    };
    char *bytes = allocate(1, SIZE);
    memset(bytes, 'a' + (int)index, SIZE);
    l1_bytes key = {bytes, 1};
    l1_value value = {0};
    if (l1_set(cache, key, (l1_bytes){bytes, SIZE}, 0) == L1_OK &&
        l1_get(cache, key, &value) == L1_OK && value.len == SIZE &&
        memcmp(value.data, bytes, SIZE) == 0)
        l1_set(cache, key, l1_str("whole"), 0);
    l1_release(&value);
    free(bytes);
}

CASE_ON(ON_TLS, large_values_travel_both_ways_at_once)
{
    run_threads(3, write_and_read_large_values, open_cache(t));
    assert_get(t->cache, "a", "whole");
    assert_get(t->cache, "b", "whole");
    assert_get(t->cache, "c", "whole");
    assert_int_equal(stats_of(t->cache).reconnects, 0);
}

CASE_ON(ON_TLS_SENTINEL | ON_TLS_CLUSTER, sentinels_and_cluster_nodes_are_verified_too)
{
    t->options.ca_file = stranger.ca_file;
    assert_fails(try_open(t), L1_ERR_AUTH, "certificate");
    t->options.ca_file = NULL;
    assert_accepted(t);
}

CASE_ON(ON_TLS_SENTINEL, plain_sentinels_can_name_a_primary_that_speaks_tls)
{
    t->proxy = proxy_start(false);
    int port = proxy_add_server(t->proxy, t->deployment->sentinels);
    use_url(t, formatted("rediss+sentinel://127.0.0.1:%d/" SERVICE_NAME "?sentinel_tls=no", port));
    assert_accepted(t);
    t->options.ca_file = stranger.ca_file;
    assert_fails(try_open(t), L1_ERR_AUTH, "certificate");
}

CASE_ON(ON_SENTINEL, sentinels_that_speak_tls_can_name_a_plain_primary)
{
    t->deployment->altered = true;
    assert_true(certificates_make(authority(t)));
    t->tls_front = tls_front_start(&authority(t)->server, t->deployment->sentinels[0].port);
    use_url(t, formatted("redis+sentinel://127.0.0.1:%d/" SERVICE_NAME "?sentinel_tls=yes",
                         tls_front_port(t->tls_front)));
    t->options.ca_file = authority(t)->ca_file;
    assert_accepted(t);
}
