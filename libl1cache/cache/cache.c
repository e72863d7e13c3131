/* The public calls on a cache as a whole. */
#include "cache/cache.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/random.h"
#include "cache/arguments.h"
#include "cache/coherence.h"

#define DEFAULT_URL "redis://127.0.0.1:6379"
#define DEFAULT_MEMORY (64 * MIB)
#define DEFAULT_TIMEOUT SECOND
#define DEFAULT_STALENESS SECOND
#define DEFAULT_AGE (600 * SECOND)

#define TRACKING_FLAGS (L1_TRACK_OPTIN | L1_TRACK_BCAST)
#define OPEN_FLAGS                                                                                 \
    (TRACKING_FLAGS | L1_OPEN_OFFLINE | L1_FAIL_FAST | L1_PREFAULT | L1_NO_HUGE_PAGES)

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

static l1_status configure(l1_cache *cache, const l1_options *options)
{
    struct redis_settings *settings = &cache->settings;
    settings->broadcast = (options->flags & L1_TRACK_BCAST) != 0;
    settings->fail_fast = (options->flags & L1_FAIL_FAST) != 0;
    settings->timeout = duration_option(options->timeout_ms, MILLISECOND, DEFAULT_TIMEOUT);
    settings->max_staleness =
        duration_option(options->max_staleness_ms, MILLISECOND, DEFAULT_STALENESS);
    cache->max_age = duration_option(options->max_age_ms, MILLISECOND, DEFAULT_AGE);
    cache->random = random_seed();
    cache->listener = coherence_listener(cache);

    l1_status status = redis_url_parse(options->url, &settings->url);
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
    return status == L1_OK ? log_open(options->log, options->log_context, &settings->log) : status;
}

static l1_status connect_cache(l1_cache *cache, bool may_be_offline)
{
    uint64_t deadline = call_deadline(cache, clock_now(), 0);
    l1_status status = topology_open(&cache->settings, &cache->listener, &cache->topology);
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
    /* The callback may be using the cache, so it ends first. */
    log_stop(cache->settings.log);
    topology_close(cache->topology);
    log_free(cache->settings.log);
    store_destroy(&cache->store);
    prefixes_destroy(&cache->settings.prefixes);
    redis_url_free(&cache->settings.url);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

l1_status l1_sync(l1_cache *cache)
{
    if (cache == NULL)
        return refuse_null("cache");
    return topology_sync(cache->topology, call_deadline(cache, clock_now(), 0));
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
        pthread_mutex_unlock(&cache->lock);
        all.reconnects = topology_reconnects(cache->topology);
    }
    memcpy(stats, &all, min_u64(stats->size, sizeof all));
}
