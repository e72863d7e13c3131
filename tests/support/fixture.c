#include "fixture.h"

#include "loops.h"
#include "workload.h"

#include <stdlib.h>

static void start_servers(fixture *t, unsigned setting)
{
    if (setting == ON_PLAIN) {
        if (!redis_server_start(&t->server, NULL))
            fail_msg("%s", t->server.error);
        t->other = client_connect(&t->server);
        t->url = t->server.url;
    } else {
        t->deployment = setting_acquire(setting);
        t->other = client_route(t->deployment);
        t->url = t->deployment->url;
    }
    t->shard_count = setting & (ON_CLUSTER | ON_TLS_CLUSTER) ? SHARD_COUNT : 1;
}

fixture *fixture_create(uint32_t tracking_mode, unsigned setting)
{
    fixture *t = allocate(1, sizeof *t);
    start_servers(t, setting);
    t->log = LOG_RECORDER_INIT;
    t->options = (l1_options){.size = sizeof(l1_options),
                              .url = t->url,
                              .flags = tracking_mode,
                              .timeout_ms = PATIENCE_MS,
                              .max_staleness_ms = 10 * PATIENCE_MS,
                              .log = log_record,
                              .log_context = &t->log};
    t->origin = ORIGIN_INIT;
    t->source_options = (l1_source_options){.size = sizeof(l1_source_options),
                                            .name = "test",
                                            .flags = L1_NO_JITTER | L1_NO_EARLY_REFRESH,
                                            .load = origin_load,
                                            .load_many = origin_load_many,
                                            .context = &t->origin,
                                            .ttl_ms = HOUR_MS,
                                            .slow_ms = HOUR_MS,
                                            .timeout_ms = PATIENCE_MS,
                                            .lease_ms = HOUR_MS};
    return t;
}

void close_caches(fixture *t)
{
    origin_release(&t->origin);
    workload_stop();
    finish_calls();
    close_loops();
    while (t->source_count > 0)
        l1_source_close(t->sources[--t->source_count]);
    t->source = NULL;
    while (t->cache_count > 0)
        l1_close(t->caches[--t->cache_count]);
    t->cache = NULL;
}

void close_all_but_server(fixture *t)
{
    /* A case that failed may have left calls blocked behind the proxy. */
    if (t->proxy)
        proxy_release(t->proxy, ALL_LANES);
    close_caches(t);
#ifdef HAVE_OPENSSL
    if (t->tls_front)
        tls_front_stop(t->tls_front);
#endif
    if (t->proxy)
        proxy_stop(t->proxy);
    if (t->mock)
        mock_stop(t->mock);
    keys_free_all();
    origin_free(&t->origin);
    buffer_free(&t->log.lines);
}

void fixture_destroy(fixture *t)
{
    close_all_but_server(t);
    redisFree(t->other);
    if (t->deployment)
        setting_release(t->deployment);
    redis_server_stop(&t->server);
    free(t);
}

bool is_bcast(const fixture *t)
{
    return (t->options.flags & L1_TRACK_BCAST) != 0;
}

bool is_redirected(const fixture *t)
{
    return (t->options.flags & L1_TRACK_REDIRECT) != 0;
}

static void proxy_the_deployment(fixture *t)
{
    const deployment *servers = t->deployment;
    int port = 0;
    for (size_t i = 0; i < servers->sentinel_count; i++)
        proxy_add_server(t->proxy, &servers->sentinels[i]);
    for (size_t i = 0; i < servers->node_count; i++)
        port = proxy_add_server(t->proxy, &servers->nodes[i]);
    memcpy(t->proxy_url, servers->url, sizeof t->proxy_url);
    proxy_translate(t->proxy, t->proxy_url);
    if (!servers->plan.tls)
        return;
    assert_int_equal(servers->plan.shape, SHAPE_SINGLE);
#ifdef HAVE_OPENSSL
    t->tls_front = tls_front_start(&servers->certificates.server, port);
    port = tls_front_port(t->tls_front);
#endif
    snprintf(t->proxy_url, sizeof t->proxy_url, "rediss://127.0.0.1:%d?ca_file=%s", port,
             servers->certificates.ca_file);
}

void use_proxy(fixture *t)
{
    t->proxy = proxy_start(is_redirected(t));
    if (t->deployment)
        proxy_the_deployment(t);
    else
        snprintf(t->proxy_url, sizeof t->proxy_url, "redis://127.0.0.1:%d",
                 proxy_add_port(t->proxy, t->mock ? mock_port(t->mock) : t->server.port));
    t->options.url = t->proxy_url;
}

void use_mock(fixture *t)
{
    assert_true(!t->deployment && "a case with a mock is ON_PLAIN");
    if (t->mock)
        mock_stop(t->mock);
    t->mock = mock_start();
    t->options.url = mock_url(t->mock);
}

void cut_off(fixture *t)
{
    proxy_turn_away(t->proxy, true);
    proxy_cut(t->proxy, ALL_LANES);
}

void use_prefix(fixture *t, const char *prefix)
{
    t->prefix = prefix;
    t->options.prefixes = &t->prefix;
    t->options.prefix_count = 1;
}

const char *login_url(const fixture *t, const char *login)
{
    const char *direct = t->mock ? mock_url(t->mock) : t->url;
    const char *url = t->proxy ? t->proxy_url : direct;
    int scheme_len = (int)(strcspn(url, ":") + strlen("://"));
    return formatted("%.*s%s@%s", scheme_len, url, login, url + scheme_len);
}

static void for_each_node(fixture *t, void (*action)(redis_server *))
{
    if (!t->deployment)
        action(&t->server);
    for (size_t i = 0; t->deployment && i < t->deployment->node_count; i++)
        action(&t->deployment->nodes[i]);
}

void kill_server(fixture *t)
{
    for_each_node(t, redis_server_kill);
}

void pause_server(fixture *t)
{
    for_each_node(t, redis_server_pause);
}

void resume_server(fixture *t)
{
    for_each_node(t, redis_server_resume);
}

void restart_server(fixture *t)
{
    if (t->deployment) {
        if (!deployment_restart(t->deployment))
            fail_msg("%s", t->deployment->error);
        return;
    }
    if (!redis_server_restart(&t->server))
        fail_msg("%s", t->server.error);
    assert_int_equal(redisReconnect(t->other), REDIS_OK);
}

l1_status try_open(fixture *t)
{
    /* Without a URL the cache would reach for a Redis that is not the test's. */
    assert_true(t->options.url && t->options.url[0] != '\0');
    assert_true(t->cache_count < MAX_CACHES);
    l1_cache *cache = (l1_cache *)t;
    l1_status status = l1_open(&t->options, &cache);
    if (status != L1_OK) {
        assert_null(cache);
        return status;
    }
    t->caches[t->cache_count++] = cache;
    t->cache = t->caches[0];
    return status;
}

l1_cache *open_cache(fixture *t)
{
    assert_ok(try_open(t));
    return t->caches[t->cache_count - 1];
}

void open_through_proxy(fixture *t)
{
    use_proxy(t);
    open_cache(t);
}

void open_impatient_cache(fixture *t)
{
    t->options.timeout_ms = BRIEF_MS;
    t->options.flags |= L1_OPEN_OFFLINE;
    l1_cache *cache = open_cache(t);
    WAIT_UNTIL(l1_sync(cache) == L1_OK && l1_del(cache, l1_str("unused")) == L1_OK);
}

/* With brief limits a stalled machine can spoil any one attempt, hence the waits. */
void put_in_l1(fixture *t, const char *key, const char *value)
{
    if (strcmp(value, ABSENT) == 0)
        client_run(t->other, "DEL %s", key);
    else
        client_run(t->other, "SET %s %s", key, value);
    WAIT_UNTIL(l1_sync(t->cache) == L1_OK);
    WAIT_UNTIL(is_read_into_l1(t->cache, key, value));
}

void await_reconnects(fixture *t, uint64_t count)
{
    WAIT_UNTIL(stats_of(t->cache).reconnects >= count && l1_sync(t->cache) == L1_OK);
}

void assert_ttl(fixture *t, l1_bytes key, uint64_t ttl_ms)
{
    assert_in_range(client_integer(t->other, "PTTL %b", key.data, key.len), ttl_ms - PATIENCE_MS,
                    ttl_ms);
}
