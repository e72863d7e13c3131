/* Statistics in Prometheus's text format. Numbers are printed as integers, whatever the locale. */
#include <inttypes.h>
#include <stdio.h>

#include "base/histogram.h"
#include "base/value.h"
#include "source/label.h"
#include "source/source.h"

#define MICROSECONDS_PER_SECOND (SECOND / MICROSECOND)

enum metric_kind {
    COUNTER,
    GAUGE,
    GAUGE_OF_MS,
    HISTOGRAM
};

struct metric {
    size_t offset;
    enum metric_kind kind;
    const char *name, *help;
};

#define OF_CACHE(field, kind, name, help)                                                          \
    {                                                                                              \
        offsetof(l1_stats, field), kind, "l1cache_" name, help                                     \
    }
#define OF_SOURCE(field, kind, name, help)                                                         \
    {                                                                                              \
        offsetof(l1_source_stats, field), kind, "l1cache_source_" name, help                       \
    }
#define CACHE_COUNTER(field, help) OF_CACHE(field, COUNTER, #field "_total", help)
#define CACHE_GAUGE(field, help) OF_CACHE(field, GAUGE, #field, help)
#define SOURCE_COUNTER(field, help) OF_SOURCE(field, COUNTER, #field "_total", help)
#define SOURCE_GAUGE(field, help) OF_SOURCE(field, GAUGE, #field, help)

static const struct metric cache_metrics[] = {
    CACHE_COUNTER(hits, "Keys answered from L1."),
    CACHE_COUNTER(misses, "Keys that L1 could not answer."),
    CACHE_COUNTER(fetches, "Reads sent to Redis."),
    CACHE_COUNTER(redis_hits, "Fetches that found their key."),
    CACHE_COUNTER(fetch_failures, "Fetches that ended in an error."),
    CACHE_COUNTER(wasted_fills, "Fetches whose key changed before any hit."),
    CACHE_COUNTER(stale_serves, "Values served stale while Redis was down."),
    CACHE_COUNTER(invalidations, "Keys that Redis announced as changed."),
    CACHE_COUNTER(flushes, "Times that a server's entries were dropped."),
    CACHE_COUNTER(evictions, "Entries removed to make room."),
    CACHE_COUNTER(evictions_for_memory, "Evictions for max_memory."),
    CACHE_COUNTER(evictions_for_count, "Evictions for max_entries."),
    CACHE_COUNTER(evictions_of_expired, "Evictions of entries that had expired."),
    CACHE_COUNTER(refills, "Hot keys read again after an invalidation."),
    CACHE_COUNTER(skipped_refills, "Refills that were over the rate."),
    CACHE_COUNTER(listener_overflows, "Times that the listener fell behind."),
    CACHE_COUNTER(reconnects, "Times that a tracking connection came back."),
    CACHE_GAUGE(entries, "Entries in L1."),
    OF_CACHE(memory_used, GAUGE, "memory_used_bytes", "The part of max_memory in use."),
    CACHE_GAUGE(queued_requests, "Requests waiting for Redis."),
    CACHE_GAUGE(primaries, "Primaries that are known."),
    CACHE_GAUGE(connected_primaries, "Primaries that are connected."),
    OF_CACHE(heartbeat_age_ms, GAUGE_OF_MS, "heartbeat_age_seconds", "How far L1 may lag."),
    OF_CACHE(miss_latency, HISTOGRAM, "miss_latency_seconds", "How long fetches took."),
};

static const struct metric source_metrics[] = {
    SOURCE_COUNTER(l1_hits, "Keys answered from L1."),
    SOURCE_COUNTER(redis_hits, "Keys answered from Redis."),
    SOURCE_COUNTER(loads, "Keys asked of the origin."),
    SOURCE_COUNTER(load_failures, "Loads that failed."),
    SOURCE_COUNTER(refreshes, "Loads begun while an old value could be served."),
    SOURCE_COUNTER(offline_loads, "Loads without a lease."),
    SOURCE_COUNTER(fenced, "Loads that were overtaken, and so not stored."),
    SOURCE_COUNTER(waits, "Times that a reader waited for someone else's load."),
    SOURCE_COUNTER(stale_serves, "Answers that were marked stale."),
    SOURCE_COUNTER(refusals, "Loads refused by a limit or the breaker."),
    SOURCE_COUNTER(filtered, "Reads that the filter turned away."),
    SOURCE_COUNTER(filter_gaps, "Checks for which Redis lacked a part of the filter."),
    SOURCE_COUNTER(writes, "Puts, deletes and increments that succeeded."),
    SOURCE_COUNTER(cache_write_failures, "Writes that the cache could not follow."),
    SOURCE_COUNTER(stores, "Writes given to the store callback."),
    SOURCE_COUNTER(store_failures, "Stores that failed or were rejected."),
    SOURCE_COUNTER(store_batches, "Calls of the store callback."),
    SOURCE_COUNTER(set_aside, "Writes that this process set aside."),
    SOURCE_COUNTER(lost_sums, "Sums of gathered increments that may not have counted."),
    SOURCE_GAUGE(gathered_sums, "Counters with increments that wait in this process."),
    SOURCE_GAUGE(queued_refreshes, "Refreshes waiting for a thread."),
    SOURCE_GAUGE(pending_invalidations, "Invalidations waiting for Redis."),
    SOURCE_GAUGE(pending_second_deletes, "Second deletes that are not due yet."),
    SOURCE_GAUGE(backlog, "Pending writes of the whole fleet."),
    SOURCE_GAUGE(backlog_set_aside, "Pending writes that are set aside."),
    OF_SOURCE(backlog_age_ms, GAUGE_OF_MS, "backlog_age_seconds", "The oldest write's wait."),
    SOURCE_GAUGE(breaker_open, "1 while the breaker stops loads."),
    OF_SOURCE(load_latency, HISTOGRAM, "load_latency_seconds", "How long loader calls took."),
};

/* Each struct has its size, one histogram, and numbers. */
#define IS_COVERED(type, metrics)                                                                  \
    (sizeof(type) == COUNT_OF(metrics) * sizeof(uint64_t) + sizeof(l1_histogram))
_Static_assert(IS_COVERED(l1_stats, cache_metrics), "every statistic has a metric");
_Static_assert(IS_COVERED(l1_source_stats, source_metrics), "every statistic has a metric");

/* ---- Gathering ---- */

struct subject {
    struct subject *next;
    char *labels;
    union {
        l1_stats of_cache;
        l1_source_stats of_source;
    } stats;
};

struct subjects {
    struct subject *first, **end;
};

/* NULL if memory ran out. `source` may be NULL. */
static struct subject *add(struct subjects *subjects, const char *cache_label,
                           const struct listing *source)
{
    struct subject *subject = calloc(1, sizeof *subject);
    if (subject == NULL)
        return NULL;
    char copy[sizeof ",copy=\"4294967295\""] = "";
    if (source != NULL && source->copy > 1)
        (void)snprintf(copy, sizeof copy, ",copy=\"%u\"", source->copy);
    int len = source != NULL ? asprintf(&subject->labels, "cache=\"%s\",source=\"%s\"%s",
                                        cache_label, source->label, copy)
                             : asprintf(&subject->labels, "cache=\"%s\"", cache_label);
    if (len < 0) {
        free(subject);
        return NULL;
    }
    *subjects->end = subject;
    subjects->end = &subject->next;
    return subject;
}

static void free_all(struct subject *subject)
{
    while (subject != NULL) {
        struct subject *next = subject->next;
        free(subject->labels);
        free(subject);
        subject = next;
    }
}

static l1_status gather(l1_cache *cache, struct subjects *caches, struct subjects *sources)
{
    if (cache == NULL)
        return refuse_null("a cache");
    char *label = label_of(cache->name);
    struct subject *own = label != NULL ? add(caches, label, NULL) : NULL;
    if (own == NULL) {
        free(label);
        return error_no_memory();
    }
    own->stats.of_cache.size = sizeof own->stats.of_cache;
    l1_get_stats(cache, &own->stats.of_cache);

    l1_status status = L1_OK;
    pthread_mutex_lock(&cache->lock);
    for (const l1_source *source = cache->sources; source != NULL && status == L1_OK;
         source = source->listing.next) {
        struct subject *subject = add(sources, label, &source->listing);
        if (subject != NULL)
            subject->stats.of_source = stats_of_source(source);
        else
            status = error_no_memory();
    }
    pthread_mutex_unlock(&cache->lock);
    free(label);
    for (const struct subject *earlier = caches->first; earlier != own; earlier = earlier->next) {
        if (strcmp(earlier->labels, own->labels) == 0)
            return error_set(L1_ERR_INVALID, "two caches are called \"%s\"; give each its own name",
                             printable(l1_str(cache->name)).text);
    }
    return status;
}

/* ---- Printing ---- */

static struct phrase seconds(uint64_t us)
{
    struct phrase phrase;
    size_t len = (size_t)snprintf(phrase.text, sizeof phrase.text, "%" PRIu64 ".%06" PRIu64,
                                  us / MICROSECONDS_PER_SECOND, us % MICROSECONDS_PER_SECOND);
    while (phrase.text[len - 1] == '0')
        len--;
    phrase.text[len - (phrase.text[len - 1] == '.')] = '\0';
    return phrase;
}

static void print_histogram(FILE *out, const char *name, const char *labels,
                            const l1_histogram *histogram)
{
    uint64_t within = 0;
    for (size_t i = 0; i < L1_HISTOGRAM_BUCKETS; i++) {
        within += histogram->buckets[i];
        fprintf(out, "%s_bucket{%s,le=\"%s\"} %" PRIu64 "\n", name, labels,
                seconds(histogram_bound_us(i)).text, within);
    }
    fprintf(out, "%s_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", name, labels, histogram->count);
    fprintf(out, "%s_sum{%s} %s\n", name, labels, seconds(histogram->sum_us).text);
    fprintf(out, "%s_count{%s} %" PRIu64 "\n", name, labels, histogram->count);
}

static void print_sample(FILE *out, const struct metric *metric, const struct subject *subject)
{
    const void *field = (const char *)&subject->stats + metric->offset;
    uint64_t number = *(const uint64_t *)field;
    if (metric->kind == HISTOGRAM)
        print_histogram(out, metric->name, subject->labels, field);
    else if (metric->kind == GAUGE_OF_MS)
        fprintf(out, "%s{%s} %s\n", metric->name, subject->labels,
                seconds(duration_of(number, MILLISECOND / MICROSECOND)).text);
    else
        fprintf(out, "%s{%s} %" PRIu64 "\n", metric->name, subject->labels, number);
}

/* The format wants all the samples of a metric together. */
static void print_all(FILE *out, const struct metric *metrics, size_t count,
                      const struct subject *subjects)
{
    static const char *const types[] = {[COUNTER] = "counter",
                                        [GAUGE] = "gauge",
                                        [GAUGE_OF_MS] = "gauge",
                                        [HISTOGRAM] = "histogram"};
    for (size_t i = 0; subjects != NULL && i < count; i++) {
        fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", metrics[i].name, metrics[i].help,
                metrics[i].name, types[metrics[i].kind]);
        for (const struct subject *subject = subjects; subject != NULL; subject = subject->next)
            print_sample(out, &metrics[i], subject);
    }
}

static l1_status print(const struct subject *caches, const struct subject *sources, l1_value *text)
{
    char *bytes = NULL;
    size_t len = 0;
    FILE *out = open_memstream(&bytes, &len);
    if (out == NULL)
        return error_no_memory();
    print_all(out, cache_metrics, COUNT_OF(cache_metrics), caches);
    print_all(out, source_metrics, COUNT_OF(source_metrics), sources);
    bool failed = ferror(out) != 0;
    if (fclose(out) == 0 && !failed && bytes != NULL)
        return value_give(text, bytes, len);
    free(bytes);
    return error_no_memory();
}

l1_status l1_render_metrics(l1_cache *const *caches, size_t count, l1_value *text)
{
    if (text == NULL)
        return refuse_null("text");
    struct subjects of_caches = {NULL, &of_caches.first};
    struct subjects of_sources = {NULL, &of_sources.first};
    l1_status status = caches != NULL || count == 0 ? L1_OK : refuse_null("caches");
    for (size_t i = 0; i < count && status == L1_OK; i++)
        status = gather(caches[i], &of_caches, &of_sources);
    if (status == L1_OK)
        status = print(of_caches.first, of_sources.first, text);
    free_all(of_caches.first);
    free_all(of_sources.first);
    return status == L1_OK ? L1_OK : value_set_status(text, status);
}
