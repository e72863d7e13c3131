#include "cache/coherence.h"

#include "base/clock.h"
#include "cache/fill.h"

static void forget(l1_cache *cache, l1_bytes key, bool announced)
{
    uint64_t hash = store_hash(&cache->store, key);
    pthread_mutex_lock(&cache->lock);
    cache->invalidations += announced;
    store_remove(&cache->store, key, hash);
    /*
     * An announcement shares its stream with the fill's replies. If it comes before GET's, the GET
     * ran after the change and is tracked anew. A write's reply comes on another connection, which
     * tells nothing about the order.
     */
    struct fill *fill = fill_find(cache, key, hash);
    if (fill != NULL && (!announced || fill->has_read))
        fill_cancel(fill);
    pthread_mutex_unlock(&cache->lock);
}

void coherence_forget(l1_cache *cache, l1_bytes key)
{
    forget(cache, key, false);
}

static void on_invalidate(void *context, l1_bytes key)
{
    forget(context, key, true);
}

static void renew(l1_cache *cache, const struct node *node)
{
    store_renew_generation(&cache->store, node->generation,
                           time_after(node->confirmed, cache->settings.max_staleness));
}

static void on_confirm(void *context, struct node *node, uint64_t instant)
{
    l1_cache *cache = context;
    pthread_mutex_lock(&cache->lock);
    if (node->generation == 0)
        node->generation = store_begin_generation(&cache->store);
    node->confirmed = max_u64(node->confirmed, instant);
    renew(cache, node);
    pthread_mutex_unlock(&cache->lock);
}

static void on_reset(void *context, struct node *node, bool connection_lost)
{
    l1_cache *cache = context;
    pthread_mutex_lock(&cache->lock);
    cache->flushes++;
    if (node->generation != 0)
        store_end_generation(&cache->store, node->generation);
    node->generation = store_begin_generation(&cache->store);
    renew(cache, node);
    /* After a lost connection they start over on the next, and nothing that they read is kept. */
    while (!connection_lost && cache->fills != NULL)
        fill_cancel(cache->fills);
    pthread_mutex_unlock(&cache->lock);
}

static bool on_idle(void *context)
{
    l1_cache *cache = context;
    pthread_mutex_lock(&cache->lock);
    bool more = store_tidy(&cache->store);
    pthread_mutex_unlock(&cache->lock);
    return more;
}

struct node_listener coherence_listener(l1_cache *cache)
{
    return (struct node_listener){on_invalidate, on_reset, on_confirm, on_idle, cache};
}
