/* The calls of l1cache.h, metrics.h and server_check.h. */
#include "calls/peer.h"

/* ---- Reading ---- */

static const l1_read_options patiently = {sizeof patiently, .timeout_us = 10000000};
static const l1_read_options bypassing = {sizeof bypassing, .flags = L1_READ_BYPASS};

static void get(const struct use *use)
{
    row_take(use, l1_get(use->cache, *use->keys, use->results), use->results);
}

static void get_patiently(const struct use *use)
{
    row_take(use, l1_get_with(use->cache, *use->keys, &patiently, use->results), use->results);
}

static void get_bypassing(const struct use *use)
{
    row_take(use, l1_get_with(use->cache, *use->keys, &bypassing, use->results), use->results);
}

static void get_absent(const struct use *use)
{
    row_expect(l1_get(use->cache, *use->keys, use->results), L1_NOT_FOUND);
}

static void peek(const struct use *use)
{
    row_take(use, l1_peek(use->cache, *use->keys, use->results), use->results);
}

static void mget(const struct use *use)
{
    row_take(use, l1_mget(use->cache, use->keys, use->count, use->results), use->results);
}

static void mget_bypassing(const struct use *use)
{
    row_take(use, l1_mget_with(use->cache, use->keys, use->count, &bypassing, use->results),
             use->results);
}

static void mpeek(const struct use *use)
{
    row_take(use, l1_mpeek(use->cache, use->keys, use->count, use->results), use->results);
}

static void prefetch_and_mget(const struct use *use)
{
    row_expect(l1_prefetch(use->cache, use->keys, use->count), L1_OK);
    mget(use);
}

/* ---- Writing ---- */

static void set(const struct use *use)
{
    row_expect(l1_set(use->cache, *use->keys, *use->values, use->ttl_ms), L1_OK);
}

static void set_if_absent(const struct use *use)
{
    l1_write_options how = {sizeof how, L1_SET_NX, .ttl_ms = use->ttl_ms};
    row_expect(l1_set_with(use->cache, *use->keys, *use->values, &how), L1_OK);
}

static void del(const struct use *use)
{
    row_expect(l1_del(use->cache, *use->keys), L1_OK);
}

static void mset(const struct use *use)
{
    l1_write_options how = {sizeof how, .ttl_ms = use->ttl_ms};
    row_expect(l1_mset(use->cache, use->keys, use->values, use->count, &how, NULL), L1_OK);
}

static void mdel(const struct use *use)
{
    row_expect(l1_mdel(use->cache, use->keys, use->count, NULL, NULL), L1_OK);
}

static void catch_up(const struct use *use)
{
    row_expect(l1_sync(use->cache), L1_OK);
}

/* ---- The cache as a whole ---- */

static l1_status log_in(void *context, l1_login *login)
{
    (void)context;
    return l1_login_set(login, "default", l1_str("any"), 0);
}

static void open_with(const struct use *use, l1_login_fn login)
{
    l1_options options = {sizeof options, use->options->url, .login = login,
                          .timeout_ms = use->options->timeout_ms};
    l1_cache *cache;
    row_expect(l1_open(&options, &cache), L1_OK);
    l1_close(cache);
}

static void open_plainly(const struct use *use)
{
    open_with(use, NULL);
}

static void open_and_log_in(const struct use *use)
{
    open_with(use, log_in);
}

static void connect_by_hand(const struct use *use)
{
    struct peer *peer = peer_clone(use->peer);
    peer_tell_all(peer, "HELLO 3 AUTH default any");
    peer_close(peer);
}

static void ask_for_info(const struct use *use)
{
    peer_tell_all(use->peer, "INFO");
}

static void get_stats(const struct use *use)
{
    l1_stats stats = L1_STATS_INIT;
    l1_get_stats(use->cache, &stats);
    row_require(stats.connected_primaries > 0, "a connected primary");
}

static void render_metrics(const struct use *use)
{
    row_expect(l1_render_metrics(&use->cache, 1, use->results), L1_OK);
    row_require(strstr(use->results->data, "l1cache_hits_total"), "a count of hits");
    l1_release(use->results);
}

static void count_finding(void *count, const l1_finding *finding)
{
    *(size_t *)count += finding->kind == L1_FINDING_NO_MAXMEMORY;
}

static void check_server(const struct use *use)
{
    size_t count = 0;
    row_expect(l1_check_server(use->cache, 0, count_finding, &count), L1_OK);
    row_require(count > 0, "the finding that maxmemory is not set");
}

static void explain_failure(const struct use *use)
{
    l1_status status = l1_get(use->cache, (l1_bytes){NULL, 1}, use->results);
    row_require(!strcmp(l1_status_name(status), "L1_ERR_INVALID") && *l1_last_error(), "a cause");
}

#define ANY (KEYS | VALUES | ENTRIES | THREADS | SERVERS)
#define ANY_BATCH (KEYS | VALUES | BATCHES | ENTRIES | SERVERS)

const struct row cache_rows[] = {
    {"l1_get/hit", get, GET, ANY, .with = "l1_release"},
    {"l1_get/absent", get_absent, "GET key =nil", KEYS, .data = NOTHING},
    {"l1_get_with/hit", get_patiently, GET, .traits = KEYS},
    {"l1_peek", peek, GET, .traits = KEYS},
    {"l1_mget/hit", mget, MGET, ANY_BATCH | THREADS, .pace = EACH_BATCH},
    {"l1_mpeek", mpeek, MGET, KEYS | BATCHES, .pace = EACH_BATCH},
    {"l1_get/miss", get, GET, ANY, .start = IN_REDIS},
    {"l1_get_with/bypass", get_bypassing, GET, VALUES | THREADS, .start = IN_REDIS},
    {"l1_mget/miss", mget, MGET, ANY_BATCH | THREADS, IN_REDIS, .pace = EACH_BATCH},
    {"l1_mget_with/bypass", mget_bypassing, MGET, BATCHES, IN_REDIS, .pace = EACH_BATCH},
    {"l1_prefetch", prefetch_and_mget, MGET, BATCHES, IN_REDIS, .pace = EACH_BATCH},
    {"l1_set", set, SET_WITH_TTL, ANY, NOWHERE, .then = IS_STORED},
    {"l1_set_with/nx", set_if_absent, SET_WITH_TTL " NX", KEYS, NOWHERE, .then = IS_STORED},
    {"l1_del", del, "DEL key =1", ANY & ~VALUES, IN_REDIS, .then = IS_GONE},
    {"l1_mset", mset, SET_WITH_TTL, ANY_BATCH, NOWHERE, EACH_BATCH, .then = IS_STORED},
    {"l1_mdel", mdel, "DEL keys", ANY_BATCH & ~VALUES, IN_REDIS, EACH_BATCH, .then = IS_GONE},
    {"l1_sync", catch_up, "PING", ENTRIES | THREADS | SERVERS, .data = NOTHING, .is_remote = true,
     .by_hand = peer_ping},
    {"l1_open", open_plainly, "HELLO", SERVERS, NOWHERE, .with = "l1_close",
     .by_hand = connect_by_hand},
    {"l1_login_set", open_and_log_in, "HELLO", 0, NOWHERE, .by_hand = connect_by_hand},
    {"l1_get_stats", get_stats, NULL, ENTRIES | THREADS | SERVERS, .data = NOTHING},
    {"l1_render_metrics", render_metrics, NULL, ENTRIES | THREADS, .start = NOWHERE},
    {"l1_check_server", check_server, "INFO", SERVERS, NOWHERE, .by_hand = ask_for_info},
    {"l1_last_error", explain_failure, NULL, .data = NOTHING, .with = "l1_status_name"},
    {0}};
