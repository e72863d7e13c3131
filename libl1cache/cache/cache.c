/* The public calls on a cache as a whole. */
#include "cache/cache.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/random.h"
#include "cache/arguments.h"
#include "cache/coherence.h"
#include "cache/holding.h"

#define DEFAULT_URL "redis://127.0.0.1:6379"
#define DEFAULT_MEMORY (64 * MIB)
#define DEFAULT_TIMEOUT SECOND
#define DEFAULT_STALENESS SECOND
#define DEFAULT_AGE (600 * SECOND)

#define TRACKING_FLAGS (L1_TRACK_OPTIN | L1_TRACK_BCAST)
#define OPEN_FLAGS                                                                                 \
    (TRACKING_FLAGS | L1_OPEN_OFFLINE | L1_FAIL_FAST | L1_PREFAULT | L1_NO_HUGE_PAGES |            \
     L1_TRUST_LAST_PRIMARY)

static l1_status read_options(const l1_options *given, l1_options *options)
{
    l1_status status = copy_sized(options, sizeof *options, given, "l1_options");
    if (status != L1_OK)
        return status;
    if ((options->flags & TRACKING_FLAGS) == TRACKING_FLAGS)
        return error_set(L1_ERR_INVALID,
                         "L1_TRACK_OPTIN and L1_TRACK_BCAST contradict each other; choose one");
    if (options->url == NULL)
        options->url = DEFAULT_URL;
    if (options->max_memory == 0)
        options->max_memory = DEFAULT_MEMORY;
    if (options->max_memory < STORE_MIN_MEMORY || options->max_memory > STORE_MAX_MEMORY)
        return error_set(L1_ERR_INVALID,
                         "max_memory is %zu; it counts bytes, and must be from 64 KiB to 32 GiB",
                         options->max_memory);
    return check_flags(options->flags, OPEN_FLAGS, "l1_options");
}

static const char *either(const char *first, const char *second)
{
    return first != NULL ? first : second;
}

static l1_status configure_security(struct redis_settings *settings, const l1_options *options)
{
    const struct redis_url *url = &settings->url;
    if (options->login != NULL && url->login.password != NULL)
        return error_set(L1_ERR_INVALID,
                         "both the URL and the login callback give credentials; choose one");
    settings->login = options->login;
    settings->login_context = options->login_context;
    struct tls_options tls = url->tls_options;
    tls.ca_file = either(options->ca_file, tls.ca_file);
    tls.cert_file = either(options->cert_file, tls.cert_file);
    tls.key_file = either(options->key_file, tls.key_file);
    tls.server_name = either(options->server_name, tls.server_name);
    if (url->tls || url->sentinel_tls)
        return tls_context_open(url, &tls, &settings->tls);
    /* Or a slip in the scheme would send the password in the clear. */
    if (either(either(tls.ca_file, tls.server_name), either(tls.cert_file, tls.key_file)) != NULL)
        return error_set(
            L1_ERR_INVALID,
            "there are options for TLS, but the URL does not ask for it; write rediss://");
    return L1_OK;
}

static l1_status configure(l1_cache *cache, const l1_options *options)
{
    struct redis_settings *settings = &cache->settings;
    settings->broadcast = (options->flags & L1_TRACK_BCAST) != 0;
    settings->fail_fast = (options->flags & L1_FAIL_FAST) != 0;
    settings->trusts_last_primary = (options->flags & L1_TRUST_LAST_PRIMARY) != 0;
    settings->timeout = duration_option(options->timeout_ms, MILLISECOND, DEFAULT_TIMEOUT);
    settings->max_staleness =
        duration_option(options->max_staleness_ms, MILLISECOND, DEFAULT_STALENESS);
    cache->max_age = duration_option(options->max_age_ms, MILLISECOND, DEFAULT_AGE);
    settings->thread_hook = (struct thread_hook){options->thread_start, options->thread_context};
    cache->log = options->log;
    cache->log_context = options->log_context;
    cache->listener = coherence_listener(cache);
    cache->unowned = calloc(1, sizeof *cache->unowned);
    if (cache->unowned == NULL)
        return error_no_memory();

    l1_status status = redis_url_parse(options->url, &settings->url);
    if (status == L1_OK)
        status = configure_security(settings, options);
    if (status == L1_OK)
        status = prefixes_init(&settings->prefixes, options->prefixes, options->prefix_count);
    if (status == L1_OK)
        status =
            store_init(&cache->store, &(struct store_options){
                                          .max_memory = options->max_memory,
                                          .max_entries = options->max_entries,
                                          .prefault = (options->flags & L1_PREFAULT) != 0,
                                          .huge_pages = (options->flags & L1_NO_HUGE_PAGES) == 0,
                                      });
    return status;
}

/* ---- Threads and connections, which a child of fork needs anew ---- */

static l1_status start(l1_cache *cache)
{
    cache->random = random_seed();
    l1_status status = log_open(&cache->settings.thread_hook, cache->log, cache->log_context,
                                &cache->settings.log);
    if (status == L1_OK)
        status = topology_open(&cache->settings, &cache->listener, &cache->topology);
    if (status != L1_OK) {
        log_stop(cache->settings.log);
        log_free(cache->settings.log);
        cache->settings.log = NULL;
    }
    return status;
}

static void disown(struct heirloom *heirloom)
{
    l1_cache *cache = CONTAINER_OF(heirloom, l1_cache, heirloom);
    store_end_all_generations(&cache->store);
    *cache->unowned = (struct holding){0};
    cache->holdings = NULL;
    memset(cache->watches, 0, sizeof cache->watches);
}

static void abandon_inheritance(l1_cache *cache)
{
    fork_abandon(cache->topology);
    fork_abandon(cache->settings.log);
    fork_abandon(cache->fills);
    cache->topology = NULL;
    cache->settings.log = NULL;
    cache->fills = NULL;
}

static l1_status revive(struct heirloom *heirloom)
{
    l1_cache *cache = CONTAINER_OF(heirloom, l1_cache, heirloom);
    abandon_inheritance(cache);
    return start(cache);
}

/* ---- The calls ---- */

static l1_status connect_cache(l1_cache *cache, bool may_be_offline)
{
    uint64_t deadline = call_deadline(cache, clock_now(), 0);
    cache->heirloom = (struct heirloom){.lock = &cache->lock, .disown = disown, .revive = revive};
    l1_status status = heirloom_enrol(&cache->heirloom);
    if (status == L1_OK)
        status = start(cache);
    if (status == L1_OK)
        status = topology_await_ready(cache->topology, deadline);
    return may_be_offline && (status == L1_ERR_UNAVAILABLE || status == L1_ERR_TIMEOUT) ? L1_OK
                                                                                        : status;
}

l1_status l1_open(const l1_options *options, l1_cache **cache)
{
    if (cache == NULL)
        return refuse_null("cache");
    *cache = NULL;
    l1_options checked;
    l1_status status = read_options(options, &checked);
    if (status != L1_OK)
        return status;

    clock_init();
    l1_cache *opened = aligned_alloc(_Alignof(l1_cache), sizeof *opened);
    if (opened == NULL)
        return error_no_memory();
    memset(opened, 0, sizeof *opened);
    mutex_init(&opened->lock);
    status = configure(opened, &checked);
    if (status == L1_OK)
        status = connect_cache(opened, (checked.flags & L1_OPEN_OFFLINE) != 0);
    if (status == L1_OK)
        *cache = opened;
    else
        l1_close(opened);
    return status;
}

void l1_close(l1_cache *cache)
{
    if (cache == NULL)
        return;
    if (heirloom_is_dormant(&cache->heirloom))
        abandon_inheritance(cache);
    /* The callback may be using the cache, so it ends first. */
    log_stop(cache->settings.log);
    topology_close(cache->topology);
    heirloom_withdraw(&cache->heirloom);
    log_free(cache->settings.log);
    store_destroy(&cache->store);
    free(cache->unowned);
    tls_context_close(cache->settings.tls);
    prefixes_destroy(&cache->settings.prefixes);
    redis_url_free(&cache->settings.url);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

l1_status l1_sync(l1_cache *cache)
{
    l1_status status = check_cache(cache);
    if (status == L1_OK)
        status = topology_sync(cache->topology, call_deadline(cache, clock_now(), 0));
    if (status == L1_OK && topology_is_cluster(cache->topology)) {
        pthread_mutex_lock(&cache->lock);
        holdings_end_absences(cache);
        pthread_mutex_unlock(&cache->lock);
    }
    return status;
}

void l1_get_stats(l1_cache *cache, l1_stats *stats)
{
    if (stats == NULL || stats->size < sizeof stats->size)
        return;
    l1_stats all = {.size = stats->size};
    if (cache != NULL) {
        pthread_mutex_lock(&cache->lock);
        store_get_stats(&cache->store, &all);
        all.invalidations = cache->invalidations;
        all.fetches = cache->fetches;
        all.flushes = cache->flushes;
        all.reconnects = cache->reconnects;
        pthread_mutex_unlock(&cache->lock);
    }
    memcpy(stats, &all, min_u64(stats->size, sizeof all));
}
