#include "cache/prefetch.h"

#include "base/clock.h"
#include "cache/arguments.h"

#define MAX_UNAWAITED 65536
#define WINDOW 1024

/* Refills may run this far ahead of their rate. */
#define REFILL_BURST (SECOND / 10)

static l1_status start_unawaited(l1_cache *cache, l1_bytes key, uint64_t now, struct batch *batch)
{
    static const struct fill_plan plan = {.kind = FILL_SHARED, .unawaited = true};
    struct fill *fill = fill_start(cache, key, &plan, now, call_deadline(cache, now, 0), batch);
    if (fill == NULL)
        return L1_ERR_NO_MEMORY;
    request_release(&fill->request);
    return L1_OK;
}

static l1_status prefetch(l1_cache *cache, l1_bytes key, uint64_t now, struct batch *batch)
{
    if (!prefixes_cover(&cache->settings.prefixes, key))
        return L1_OK;
    uint64_t hash = store_hash(&cache->store, key);
    pthread_mutex_lock(&cache->lock);
    bool is_there = store_has(&cache->store, key, hash) || fill_find(cache, key, hash) != NULL;
    bool full = cache->unawaited >= MAX_UNAWAITED;
    pthread_mutex_unlock(&cache->lock);
    if (is_there)
        return L1_OK;
    if (full)
        return error_set(L1_ERR_LIMITED,
                         "%d prefetches are in flight already; try again when Redis has caught up",
                         MAX_UNAWAITED);
    return start_unawaited(cache, key, now, batch);
}

l1_status l1_prefetch(l1_cache *cache, const l1_bytes *keys, size_t count)
{
    l1_status status = check_cache(cache);
    if (status == L1_OK)
        status = check_keys(keys, count);
    for (size_t first = 0; first < count && status == L1_OK; first += WINDOW) {
        struct batch batch = BATCH_INIT(batch);
        uint64_t now = clock_now();
        for (size_t i = first; i < min_u64(count, first + WINDOW) && status == L1_OK; i++)
            status = prefetch(cache, keys[i], now, &batch);
        batch_send(&batch, DO_NOT_READ);
    }
    return status;
}

bool prefetch_books_refill(l1_cache *cache)
{
    if (cache->refill_interval == 0)
        return false;
    uint64_t now = clock_now();
    bool books =
        cache->refills_booked_until <= now + REFILL_BURST && cache->unawaited < MAX_UNAWAITED;
    if (books)
        cache->refills_booked_until =
            max_u64(cache->refills_booked_until, now) + cache->refill_interval;
    cache->stats.refills += books;
    cache->stats.skipped_refills += !books;
    return books;
}

void prefetch_refill(l1_cache *cache, l1_bytes key)
{
    struct batch batch = BATCH_INIT(batch);
    start_unawaited(cache, key, clock_now(), &batch);
    batch_send(&batch, DO_NOT_READ);
}

void prefetch_read_back(l1_cache *cache, const l1_bytes *keys, size_t count, uint64_t deadline)
{
    static const struct fill_plan plan = {.kind = FILL_SHARED};
    if (!cache->keeps_own_writes)
        return;
    /* On another connection, the write's own invalidation could follow the value. */
    if (cache->settings.redirects)
        topology_sync_owners(cache->topology, keys, count, deadline);
    for (size_t first = 0; first < count && clock_now() < deadline; first += WINDOW) {
        struct fill *fills[WINDOW];
        struct batch batch = BATCH_INIT(batch);
        size_t size = min_u64(count - first, WINDOW);
        uint64_t now = clock_now();
        for (size_t i = 0; i < size; i++)
            fills[i] = prefixes_cover(&cache->settings.prefixes, keys[first + i])
                           ? fill_start(cache, keys[first + i], &plan, now, deadline, &batch)
                           : NULL;
        batch_send(&batch, deadline);
        for (size_t i = 0; i < size; i++) {
            if (fills[i] != NULL) {
                latch_wait(&fills[i]->request.done, deadline);
                request_release(&fills[i]->request);
            }
        }
    }
}
