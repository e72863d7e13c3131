#include "harness/cache.h"

#include "common/fatal.h"
#include "common/progress.h"
#include "harness/staleness.h"
#include "harness/target.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    ENTRY_OVERHEAD_ALLOWANCE = 48,
    SMALLEST_BUDGET = 64 << 20, /* the library's default */
    KEYS_PER_PROGRESS_STEP = 40 * CACHE_BATCH
};

void cache_require(l1_status status, const char *call)
{
    if (status != L1_OK)
        fatal("%s returned %s%s%s", call, l1_status_name(status), status < 0 ? ": " : "",
              status < 0 ? l1_last_error() : "");
}

l1_cache *cache_open(const l1_options *options)
{
    l1_cache *cache;
    if (l1_open(options, &cache) != L1_OK)
        fatal("l1_open: %s", l1_last_error());
    return cache;
}

l1_stats cache_stats(l1_cache *cache)
{
    l1_stats stats = L1_STATS_INIT;
    l1_get_stats(cache, &stats);
    return stats;
}

size_t cache_budget_for(const struct keyset *keys)
{
    size_t needed = keys->count * (keys->key_len + keys->value_len + ENTRY_OVERHEAD_ALLOWANCE);
    return MAX(needed + needed / 2, MAX(SMALLEST_BUDGET, 16 * keys->value_len));
}

/* Through the source, if there is one. */
static void read_keys(l1_cache *cache, l1_source *source, const struct keyset *keys, size_t first,
                      size_t count)
{
    for (size_t done = 0; done < count; done += CACHE_BATCH) {
        l1_bytes batch[CACHE_BATCH];
        l1_value values[CACHE_BATCH];
        size_t size = MIN(count - done, CACHE_BATCH);
        for (size_t i = 0; i < size; i++)
            batch[i] = keyset_key(keys, first + done + i);
        cache_require(source ? l1_source_mget(source, batch, size, values)
                             : l1_mget(cache, batch, size, values),
                      "a batch read");
        for (size_t i = 0; i < size; i++) {
            cache_require(values[i].status, "a batch read, for a key that was stored,");
            l1_release(&values[i]);
        }
    }
}

void cache_read_keys(l1_cache *cache, const struct keyset *keys, size_t first, size_t count)
{
    read_keys(cache, NULL, keys, first, count);
}

void cache_store_keys(l1_cache *cache, const struct keyset *keys, size_t count)
{
    l1_write_options how = L1_WRITE_OPTIONS_INIT;
    how.ttl_ms = target_ttl_ms();
    char *bytes = must_allocate(MIN(count, CACHE_BATCH), keys->value_len);
    for (size_t done = 0; done < count; done += CACHE_BATCH) {
        l1_bytes batch[CACHE_BATCH];
        l1_bytes values[CACHE_BATCH];
        size_t size = MIN(count - done, CACHE_BATCH);
        for (size_t i = 0; i < size; i++) {
            char *value = bytes + i * keys->value_len;
            stamp_value(value, keys->value_len, (uint32_t)(done + i), 0);
            batch[i] = keyset_key(keys, done + i);
            values[i] = (l1_bytes){value, keys->value_len};
        }
        cache_require(l1_mset(cache, batch, values, size, &how, NULL), "l1_mset");
    }
    free(bytes);
}

static void warm(l1_cache *cache, l1_source *source, const struct keyset *keys)
{
    for (size_t first = 0; first < keys->count; first += KEYS_PER_PROGRESS_STEP) {
        exit_if_interrupted();
        progress_detail("filling the cache, %zu%%", first * 100 / keys->count);
        read_keys(cache, source, keys, first, MIN(keys->count - first, KEYS_PER_PROGRESS_STEP));
    }
}

void cache_warm(l1_cache *cache, const struct keyset *keys)
{
    warm(cache, NULL, keys);
}

void cache_warm_source(l1_source *source, const struct keyset *keys)
{
    warm(NULL, source, keys);
}

l1_source *cache_open_source(l1_cache *cache, const l1_source_options *options)
{
    l1_source *source;
    cache_require(l1_source_open(cache, options, &source), "l1_source_open");
    return source;
}

l1_cache *cache_fill(l1_cache *cache, const struct keyset *keys)
{
    cache_warm(cache, keys);
    uint64_t entries = cache_stats(cache).entries;
    if (entries != keys->count)
        fatal("the cache kept %" PRIu64 " of %zu keys; raise --memory", entries, keys->count);
    return cache;
}

l1_cache *cache_open_full(const struct keyset *keys)
{
    return cache_fill(target_open_cache(cache_budget_for(keys), 0), keys);
}
