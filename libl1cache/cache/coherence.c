#include "cache/coherence.h"

#include <stdlib.h>
#include <utlist.h>

#include "base/clock.h"
#include "cache/fill.h"
#include "cache/holding.h"
#include "cache/listener.h"
#include "cache/prefetch.h"
#include "redis/slot.h"

/* ---- Watches ---- */

static size_t list_count(const struct watches *watches)
{
    return (size_t)FEW_WATCH_LISTS << watches->doublings;
}

static struct watch **list_for(struct watches *watches, uint64_t hash)
{
    return &(watches->many != NULL ? watches->many
                                   : watches->few)[hash & (list_count(watches) - 1)];
}

/* Without the memory, the lists only get longer. */
static void double_lists(struct watches *watches)
{
    struct watches larger = {.count = watches->count, .doublings = watches->doublings + 1};
    larger.many = calloc(list_count(&larger), sizeof(struct watch *));
    if (larger.many == NULL)
        return;
    for (size_t list = 0; list < list_count(watches); list++) {
        for (struct watch *watch = *list_for(watches, list), *next; watch != NULL; watch = next) {
            next = watch->next;
            DL_APPEND(*list_for(&larger, watch->hash), watch);
        }
    }
    free(watches->many);
    *watches = larger;
}

void watch_begin(l1_cache *cache, struct watch *watch, l1_bytes key)
{
    *watch = (struct watch){.hash = store_hash(&cache->store, key), .fork_depth = fork_depth()};
    unsigned slot = topology_slot(cache->topology, key);
    pthread_mutex_lock(&cache->lock);
    watch->holding = holding_of(cache, topology_owner(cache->topology, slot));
    watch->confirmations = watch->holding->confirmations;
    if (++cache->watches.count > 2 * list_count(&cache->watches))
        double_lists(&cache->watches);
    DL_APPEND(*list_for(&cache->watches, watch->hash), watch);
    pthread_mutex_unlock(&cache->lock);
}

void watch_end(l1_cache *cache, struct watch *watch)
{
    if (watch->fork_depth != fork_depth())
        return;
    pthread_mutex_lock(&cache->lock);
    DL_DELETE(*list_for(&cache->watches, watch->hash), watch);
    if (--cache->watches.count == 0 && cache->watches.many != NULL) {
        free(cache->watches.many);
        cache->watches = (struct watches){0};
    }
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
    if (!latch_is_open(&watch->changed) && watch->fork_depth == fork_depth() &&
        watch->confirmations == watch->holding->confirmations &&
        prefixes_cover(&cache->settings.prefixes, item.key)) {
        item.generation = holding_for_private(cache, watch->holding);
        if (item.generation != 0)
            store_put(&cache->store, &item);
    }
    pthread_mutex_unlock(&cache->lock);
}

/* ---- News from Redis ---- */

/* With the lock held, so that the listener hears of a change only once L1 has acted on it. */
static void tell(l1_cache *cache, const l1_bytes *key)
{
    cache->stats.listener_overflows += !listener_tell(cache->listener, key);
}

/*
 * An announcement from the fill's node shares its stream with the replies. If it comes before
 * GET's, the GET ran after the change and is tracked anew. Anything on another connection tells
 * nothing about the order.
 */
static bool overtakes(const l1_cache *cache, const struct node *announcer, const struct fill *fill)
{
    return announcer == NULL || announcer != fill->request.expected || cache->settings.redirects ||
           fill->has_read;
}

static void forget(l1_cache *cache, l1_bytes key, const struct node *announcer, bool counts)
{
    uint64_t hash = store_hash(&cache->store, key);
    l1_bytes stem = key;
    pthread_mutex_lock(&cache->lock);
    cache->stats.invalidations += counts;
    open_watches(*list_for(&cache->watches, hash), &hash);
    struct removal removal = store_remove(&cache->store, key, hash);
    struct fill *fill = fill_find(cache, key, hash);
    bool cancels = fill != NULL && overtakes(cache, announcer, fill);
    /* An own write comes here twice, and the second time it ends the refill from the first. */
    bool wants_refill = removal.was_hit || (removal.was_wanted && announcer == NULL) ||
                        (cancels && fill->plan.unawaited);
    if (cancels)
        fill_cancel(fill);
    cache->stats.wasted_fills += removal.was_wasted || cancels;
    bool refills = wants_refill && prefetch_books_refill(cache);
    /* Redis announces own writes too, and a listener that writes must not feed itself. */
    if (cache->listener != NULL && announcer != NULL && !companion_to_key(&stem))
        tell(cache, &key);
    pthread_mutex_unlock(&cache->lock);
    if (refills)
        prefetch_refill(cache, key);
}

void coherence_forget(l1_cache *cache, l1_bytes key)
{
    forget(cache, key, NULL, false);
}

static void on_invalidate(void *context, struct node *node, l1_bytes key)
{
    forget(context, key, node, true);
    if (companion_to_key(&key))
        forget(context, key, node, false);
}

static void on_confirm(void *context, struct node *node, uint64_t instant)
{
    l1_cache *cache = context;
    pthread_mutex_lock(&cache->lock);
    holding_confirm(cache, holding_of(cache, node), instant);
    pthread_mutex_unlock(&cache->lock);
}

static void tell_everyone(l1_cache *cache)
{
    for (size_t list = 0; list < list_count(&cache->watches); list++)
        open_watches(*list_for(&cache->watches, list), NULL);
    tell(cache, NULL);
}

static void drop(l1_cache *cache, struct node *node, unsigned first_slot, unsigned last_slot)
{
    holding_drop(cache, holding_of(cache, node), first_slot, last_slot);
    for (struct fill *fill = cache->fills, *next; fill != NULL; fill = next) {
        next = fill->hh.next;
        if (fill->request.expected == node)
            fill_cancel(fill);
    }
    tell_everyone(cache);
}

static void on_reset(void *context, struct node *node, bool connection_lost)
{
    l1_cache *cache = context;
    struct holding *holding = holding_of(cache, node);
    pthread_mutex_lock(&cache->lock);
    bool matters = node->slot_count != 0 && !(connection_lost && holding->is_lost);
    cache->stats.flushes += matters;
    /* After a loss the fills start over, and nothing that they have read is kept. */
    if (connection_lost)
        holding_lose(cache, holding);
    if (matters && connection_lost)
        tell_everyone(cache);
    else if (matters)
        drop(cache, node, 0, SLOTS - 1);
    pthread_mutex_unlock(&cache->lock);
}

static void on_disown(void *context, struct node *node, unsigned first_slot, unsigned last_slot)
{
    l1_cache *cache = context;
    pthread_mutex_lock(&cache->lock);
    drop(cache, node, first_slot, last_slot);
    pthread_mutex_unlock(&cache->lock);
}

static void on_ready(void *context, struct node *node, bool is_reconnection)
{
    l1_cache *cache = context;
    struct holding *holding = holding_of(cache, node);
    pthread_mutex_lock(&cache->lock);
    cache->stats.reconnects += is_reconnection;
    bool had_stale_entries = holding->is_lost && cache->stale_if_down != 0;
    holding_regain(cache, holding);
    /* Data may have been derived from them, and nobody was there to announce their changes. */
    if (had_stale_entries)
        tell(cache, NULL);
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
    return (struct node_listener){.invalidate = on_invalidate,
                                  .reset = on_reset,
                                  .disown = on_disown,
                                  .confirm = on_confirm,
                                  .ready = on_ready,
                                  .idle = on_idle,
                                  .context = cache,
                                  .holding_size = sizeof(struct holding)};
}
