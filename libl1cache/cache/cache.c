/* The public calls on a cache as a whole. */
#include "cache/cache.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/random.h"
#include "cache/arguments.h"
#include "cache/coherence.h"
#include "cache/holding.h"
#include "cache/listener.h"
#include "cache/options.h"

/* ---- Threads and connections, which a child of fork needs anew ---- */

static void stop(l1_cache *cache)
{
    /* The callbacks may be using the cache, so they end first. */
    listener_stop(cache->listener);
    log_stop(cache->settings.log);
    if (cache->topology != NULL) {
        /* The writes that closing fails must not start refills. */
        pthread_mutex_lock(&cache->lock);
        cache->refill_interval = 0;
        pthread_mutex_unlock(&cache->lock);
    }
    topology_close(cache->topology);
    listener_free(cache->listener);
    log_free(cache->settings.log);
    cache->listener = NULL;
    cache->settings.log = NULL;
}

static l1_status start(l1_cache *cache)
{
    cache->random = random_seed();
    cache->node_listener = coherence_listener(cache);
    const struct thread_hook *hook = &cache->settings.thread_hook;
    l1_status status = log_open(hook, cache->log, cache->log_context, &cache->settings.log);
    if (status == L1_OK)
        status = listener_open(hook, cache->listen, cache->listen_context, &cache->listener);
    if (status == L1_OK)
        status = topology_open(&cache->settings, &cache->node_listener, &cache->topology);
    if (status != L1_OK)
        stop(cache);
    return status;
}

static void disown(struct heirloom *heirloom)
{
    l1_cache *cache = CONTAINER_OF(heirloom, l1_cache, heirloom);
    store_end_all_generations(&cache->store);
    *cache->unowned = (struct holding){0};
    cache->holdings = NULL;
    fork_abandon(cache->watches.many);
    cache->watches = (struct watches){0};
}

static void abandon_inheritance(l1_cache *cache)
{
    fork_abandon(cache->topology);
    fork_abandon(cache->settings.log);
    fork_abandon(cache->listener);
    fork_abandon(cache->fills);
    fork_abandon(cache->inquiries);
    cache->listener = NULL;
    cache->inquiries = NULL;
    cache->unawaited = 0;
    cache->topology = NULL;
    cache->settings.log = NULL;
    cache->fills = NULL;
}

static l1_status revive(struct heirloom *heirloom)
{
    l1_cache *cache = CONTAINER_OF(heirloom, l1_cache, heirloom);
    abandon_inheritance(cache);
    l1_status status = start(cache);
    /* What the child derived from its parent's L1 is tracked no longer. */
    if (status == L1_OK)
        listener_tell(cache->listener, NULL);
    return status;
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
    l1_status status = cache_options_read(options, &checked);
    if (status != L1_OK)
        return status;

    clock_init();
    l1_cache *opened = aligned_alloc(_Alignof(l1_cache), sizeof *opened);
    if (opened == NULL)
        return error_no_memory();
    memset(opened, 0, sizeof *opened);
    mutex_init(&opened->lock);
    status = cache_options_apply(opened, &checked);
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
    stop(cache);
    heirloom_withdraw(&cache->heirloom);
    cache_options_release(cache);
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
    l1_stats all = {0};
    if (cache != NULL) {
        pthread_mutex_lock(&cache->lock);
        all = cache->stats;
        store_get_stats(&cache->store, &all);
        pthread_mutex_unlock(&cache->lock);
        /* Relaxed: it is only a statistic. */
        all.stale_serves = atomic_load_explicit(&cache->stale_serves, memory_order_relaxed);
        if (!heirloom_is_dormant(&cache->heirloom))
            topology_get_stats(cache->topology, &all);
    }
    all.size = stats->size;
    memcpy(stats, &all, min_u64(stats->size, sizeof all));
}
