#include "fixture.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

fixture *fixture_create(uint32_t tracking_mode)
{
    fixture *t = allocate(1, sizeof *t);
    if (!redis_server_start(&t->server, NULL))
        fail_msg("%s", t->server.error);
    t->other = client_connect(&t->server);
    t->log = LOG_RECORDER_INIT;
    t->options = (l1_options){.size = sizeof(l1_options),
                              .url = t->server.url,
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
    finish_calls();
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
    redis_server_stop(&t->server);
    free(t);
}

bool is_bcast(const fixture *t)
{
    return (t->options.flags & L1_TRACK_BCAST) != 0;
}

void use_proxy(fixture *t)
{
    t->proxy = proxy_start(t->mock ? mock_port(t->mock) : t->server.port);
    t->options.url = proxy_url(t->proxy);
}

void use_mock(fixture *t)
{
    if (t->mock)
        mock_stop(t->mock);
    t->mock = mock_start();
    t->options.url = mock_url(t->mock);
}

void restart_server(fixture *t)
{
    if (!redis_server_restart(&t->server))
        fail_msg("%s", t->server.error);
    assert_int_equal(redisReconnect(t->other), REDIS_OK);
}

l1_status try_open(fixture *t)
{
    /* Without a URL the cache would reach for a Redis that is not the test's. */
    assert_non_null(t->options.url);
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

void pause_server(fixture *t)
{
    kill(t->server.pid, SIGSTOP);
    assert_int_equal(waitpid(t->server.pid, NULL, WUNTRACED), t->server.pid);
}

void resume_server(fixture *t)
{
    kill(t->server.pid, SIGCONT);
}
