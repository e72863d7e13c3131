#include "cache/coherence.h"

#include <utlist.h>

#include "base/clock.h"
#include "cache/fill.h"

/* ---- Watches ---- */

void watch_begin(l1_cache *cache, struct watch *watch, l1_bytes key)
{
    *watch = (struct watch){.hash = store_hash(&cache->store, key)};
    pthread_mutex_lock(&cache->lock);
    watch->confirmations = cache->confirmations;
    DL_APPEND(cache->watches[watch->hash % WATCH_LISTS], watch);
    pthread_mutex_unlock(&cache->lock);
}

void watch_end(l1_cache *cache, struct watch *watch)
{
    pthread_mutex_lock(&cache->lock);
    DL_DELETE(cache->watches[watch->hash % WATCH_LISTS], watch);
    pthread_mutex_unlock(&cache->lock);
}

/* A NULL hash means all of them. */
static void open_watches(struct watch *list, const uint64_t *hash)
{
    for (struct watch *watch = list; watch != NULL; watch = watch->next) {
        if (hash == NULL || watch->hash == *hash)
            latch_open(&watch->changed);
    }
}

void coherence_keep_private(l1_cache *cache, struct watch *watch, struct store_item item)
{
    item.expiry =
        min_u64(item.expiry,
                time_after(clock_now(), min_u64(cache->settings.max_staleness, cache->max_age)));
    item.note = &(struct entry_note){.kept_until = item.expiry, .fresh_until = NEVER};
    item.is_private = true;
    item.hash = watch->hash;
    pthread_mutex_lock(&cache->lock);
    if (!latch_is_open(&watch->changed) && watch->confirmations == cache->confirmations &&
        prefixes_cover(&cache->settings.prefixes, item.key)) {
        if (cache->private_generation == 0) {
            cache->private_generation = store_begin_generation(&cache->store);
            store_renew_generation(&cache->store, cache->private_generation, NEVER);
        }
        item.generation = cache->private_generation;
        store_put(&cache->store, &item);
    }
    pthread_mutex_unlock(&cache->lock);
}

/* ---- News from Redis ---- */

static void forget(l1_cache *cache, l1_bytes key, bool announced, bool counts)
{
    uint64_t hash = store_hash(&cache->store, key);
    pthread_mutex_lock(&cache->lock);
    cache->invalidations += counts;
    open_watches(cache->watches[hash % WATCH_LISTS], &hash);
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
    forget(cache, key, false, false);
}

static void on_invalidate(void *context, l1_bytes key)
{
    forget(context, key, true, true);
    if (companion_to_key(&key))
        forget(context, key, true, false);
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
    if (cache->private_generation != 0)
        store_end_generation(&cache->store, cache->private_generation);
    cache->private_generation = 0;
    cache->confirmations++;
    node->confirmed = max_u64(node->confirmed, instant);
    renew(cache, node);
    pthread_mutex_unlock(&cache->lock);
}

uint64_t coherence_confirmed(l1_cache *cache, const struct node *node)
{
    pthread_mutex_lock(&cache->lock);
    uint64_t confirmed = node->confirmed;
    pthread_mutex_unlock(&cache->lock);
    return confirmed;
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
    for (size_t list = 0; list < WATCH_LISTS; list++)
        open_watches(cache->watches[list], NULL);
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
