#include "source/stats.h"

#include <utlist.h>

#include "base/histogram.h"
#include "source/label.h"
#include "source/source.h"

l1_status stats_init(l1_source *source, const char *name)
{
    source->listing.label = label_of(name);
    size_t size = THREAD_NUMBER_LIMIT * sizeof(struct reader) / HIT_COUNTER_SHRINK;
    return source->listing.label != NULL && pages_reserve(&source->hit_counters, size)
               ? L1_OK
               : error_no_memory();
}

static bool is_copy_taken(const l1_source *source, unsigned copy)
{
    for (const l1_source *other = source->cache->sources; other != NULL;
         other = other->listing.next) {
        if (other->listing.copy == copy && strcmp(other->listing.label, source->listing.label) == 0)
            return true;
    }
    return false;
}

void stats_list(l1_source *source)
{
    pthread_mutex_lock(&source->cache->lock);
    unsigned copy = 1;
    while (is_copy_taken(source, copy))
        copy++;
    source->listing.copy = copy;
    DL_APPEND2(source->cache->sources, source, listing.prev, listing.next);
    pthread_mutex_unlock(&source->cache->lock);
}

void stats_destroy(l1_source *source)
{
    pthread_mutex_lock(&source->cache->lock);
    if (source->listing.prev != NULL)
        DL_DELETE2(source->cache->sources, source, listing.prev, listing.next);
    pthread_mutex_unlock(&source->cache->lock);
    pages_unreserve(&source->hit_counters);
    free(source->listing.label);
}

void stats_time_load(l1_source *source, uint64_t duration)
{
    pthread_mutex_lock(&source->cache->lock);
    histogram_add(&source->listing.load_latency, duration);
    pthread_mutex_unlock(&source->cache->lock);
}

static uint64_t total(const l1_source *source, enum source_count kind)
{
    uint64_t sum = 0;
    for (size_t stripe = 0; stripe < COUNT_STRIPES; stripe++)
        sum += counter_get(&source->stripes[stripe].counts[kind]);
    return sum;
}

static uint64_t total_hits(const l1_source *source)
{
    uint64_t sum = total(source, COUNT_L1_HITS);
    uint32_t end = thread_number_end();
    for (uint32_t number = 1; number < end; number++)
        sum += counter_get(hit_counter(&source->hit_counters, number * sizeof(struct reader)));
    return sum;
}

l1_source_stats stats_of_source(const l1_source *source)
{
    l1_source_stats stats = {
        .l1_hits = total_hits(source),
        .redis_hits = total(source, COUNT_REDIS_HITS),
        .loads = total(source, COUNT_LOADS),
        .load_failures = total(source, COUNT_LOAD_FAILURES),
        .refreshes = total(source, COUNT_REFRESHES),
        .offline_loads = total(source, COUNT_OFFLINE_LOADS),
        .fenced = total(source, COUNT_FENCED),
        .waits = total(source, COUNT_WAITS),
        .stale_serves = total(source, COUNT_STALE_SERVES),
        .refusals = total(source, COUNT_REFUSALS),
        .filtered = total(source, COUNT_FILTERED),
        .filter_gaps = total(source, COUNT_FILTER_GAPS),
        .writes = total(source, COUNT_WRITES),
        .cache_write_failures = total(source, COUNT_CACHE_WRITE_FAILURES),
        .stores = total(source, COUNT_STORES),
        .store_failures = total(source, COUNT_STORE_FAILURES),
        .store_batches = total(source, COUNT_STORE_BATCHES),
        .set_aside = total(source, COUNT_SET_ASIDE),
        .lost_sums = total(source, COUNT_LOST_SUMS),
        .backlog = counter_get(&source->backlog.seen_pending),
        .backlog_set_aside = counter_get(&source->backlog.seen_set_aside),
        .backlog_age_ms = counter_get(&source->backlog.seen_age_ms),
        .breaker_open = source->guard.is_failing,
        .load_latency = source->listing.load_latency,
    };
    /* What a child finds waiting is its parent's. */
    if (!heirloom_is_dormant(&source->heirloom)) {
        stats.queued_refreshes = source->refresh_count;
        stats.pending_invalidations = source->pending_count;
        stats.pending_second_deletes = source->second_deletes.count;
        stats.gathered_sums = source->gather.count;
    }
    return stats;
}

void l1_source_get_stats(l1_source *source, l1_source_stats *stats)
{
    if (stats == NULL || stats->size < sizeof stats->size)
        return;
    l1_source_stats all = {0};
    if (source != NULL) {
        pthread_mutex_lock(&source->cache->lock);
        all = stats_of_source(source);
        pthread_mutex_unlock(&source->cache->lock);
    }
    all.size = stats->size;
    memcpy(stats, &all, min_u64(stats->size, sizeof all));
}
