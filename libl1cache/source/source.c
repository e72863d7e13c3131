/* The public calls on a source as a whole, and the thread that renews and retries for it. */
#include "source/source.h"

#include <math.h>
#include <stdio.h>

#include "cache/arguments.h"
#include "source/invalidate.h"
#include "source/loading.h"
#include "source/outage.h"
#include "source/refresher.h"

#define SOURCE_FLAGS (L1_EXCLUSIVE_KEYS | L1_NO_JITTER | L1_NO_EARLY_REFRESH)
#define MIN_LEASE_MS 10
#define MAX_LEASE_MS (UINT64_C(24) * 60 * 60 * 1000)
#define MAX_REFRESH_THREADS 1024

/* A lease is then renewed at half its length, at the latest. */
#define CHECKS_PER_LEASE 4

#define DEFAULT(field, value) ((field) = (field) != 0 ? (field) : (value))

static void fill_in_defaults(l1_source_options *options)
{
    DEFAULT(options->slow_ms, 1000);
    DEFAULT(options->negative_ttl_ms, 30000);
    DEFAULT(options->early_refresh_beta, 1);
    DEFAULT(options->timeout_ms, 10000);
    DEFAULT(options->lease_ms, 3000);
    DEFAULT(options->offline_loads_per_second, options->max_loads_per_second);
    DEFAULT(options->max_concurrent_loads, 64);
    DEFAULT(options->breaker_failures, 10);
    DEFAULT(options->breaker_ms, 1000);
    DEFAULT(options->max_queued_refreshes, 1024);
    DEFAULT(options->filter_error_rate, 0.01);
}

static const char *fault_in(const l1_source_options *options)
{
    if (options->name == NULL || *options->name == '\0')
        return "name is required";
    if (options->ttl_ms == 0)
        return "ttl_ms is required; L1_FOREVER means that values never expire";
    if (options->lease_ms < MIN_LEASE_MS || options->lease_ms > MAX_LEASE_MS)
        return "lease_ms must be from 10 ms to a day";
    if (!(options->early_refresh_beta > 0) || isinf(options->early_refresh_beta))
        return "early_refresh_beta must be a positive number; L1_NO_EARLY_REFRESH turns it off";
    if (options->refresh_threads > MAX_REFRESH_THREADS)
        return "refresh_threads must be at most 1024";
    if (options->refresh_threads != 0 && options->load == NULL && options->load_many == NULL)
        return "refresh_threads needs a loader";
    return NULL;
}

/* For the durations where L1_OFF means none at all. */
static uint64_t window_option(uint64_t ms)
{
    return ms == L1_OFF ? 0 : duration_of(ms, MILLISECOND);
}

static char *joined(const char *first, const char *second, const char *third)
{
    char *text = NULL;
    return asprintf(&text, "%s%s%s", first, second, third) >= 0 ? text : NULL;
}

static l1_status configure(l1_source *source)
{
    l1_source_options *options = &source->options;
    source->ttl = duration_of(options->ttl_ms, MILLISECOND);
    source->stale = window_option(options->stale_ms);
    source->stale_if_error = window_option(options->stale_if_error_ms);
    source->negative_ttl = window_option(options->negative_ttl_ms);
    source->slow = duration_of(options->slow_ms, MILLISECOND);
    source->timeout = duration_of(options->timeout_ms, MILLISECOND);
    source->lease = duration_of(options->lease_ms, MILLISECOND);

    source->name = strdup(printable(l1_str(options->name)).text);
    source->key_prefix = options->key_prefix != NULL ? strdup(options->key_prefix)
                                                     : joined("l1cache:", options->name, ":");
    source->rate_key = source->key_prefix != NULL ? joined(source->key_prefix, "rate", "") : NULL;
    source->threads = calloc(1 + (size_t)options->refresh_threads, sizeof *source->threads);
    options->name = options->key_prefix = NULL;
    if (source->name == NULL || source->rate_key == NULL || source->threads == NULL)
        return error_no_memory();
    return filter_init(source);
}

static void *keep_house(void *argument)
{
    l1_source *source = argument;
    uint64_t age = source->lease / CHECKS_PER_LEASE;
    uint64_t interval = min_u64(age, OUTAGE_REVIEW_INTERVAL);
    for (uint64_t next = clock_now() + interval; !latch_wait(&source->refreshes_over, next);) {
        loading_renew(source, age);
        outage_review(source, false);
        next = invalidations_retry(source) ? 0 : clock_now() + interval;
    }
    return NULL;
}

static l1_status start_threads(l1_source *source)
{
    for (size_t i = 0; i <= source->options.refresh_threads; i++) {
        l1_status status =
            thread_start(&source->threads[i], i == 0 ? "l1cache-source" : "l1cache-refresh",
                         i == 0 ? keep_house : refresher_run, source);
        if (status != L1_OK)
            return status;
        source->thread_count++;
    }
    return L1_OK;
}

l1_status l1_source_open(l1_cache *cache, const l1_source_options *options, l1_source **source)
{
    if (source == NULL)
        return refuse_null("source");
    *source = NULL;
    if (cache == NULL || options == NULL)
        return refuse_null(cache == NULL ? "cache" : "options");
    l1_source_options checked;
    l1_status status = copy_sized(&checked, sizeof checked, options, "l1_source_options");
    if (status == L1_OK)
        status = check_flags(checked.flags, SOURCE_FLAGS, "l1_source_options");
    if (status != L1_OK)
        return status;
    fill_in_defaults(&checked);
    if (fault_in(&checked) != NULL)
        return error_set(L1_ERR_INVALID, "in l1_source_options, %s", fault_in(&checked));

    l1_source *opened = aligned_alloc(_Alignof(l1_source), sizeof *opened);
    if (opened == NULL)
        return error_no_memory();
    memset(opened, 0, sizeof *opened);
    opened->cache = cache;
    opened->options = checked;
    mutex_init(&opened->lock);
    condition_init(&opened->refresh_queued);
    condition_init(&opened->guard.permit_returned);
    status = configure(opened);
    if (status == L1_OK)
        status = start_threads(opened);
    if (status == L1_OK)
        *source = opened;
    else
        l1_source_close(opened);
    return status;
}

void l1_source_close(l1_source *source)
{
    if (source == NULL)
        return;
    pthread_mutex_lock(&source->lock);
    latch_open(&source->closing);
    pthread_cond_broadcast(&source->refresh_queued);
    pthread_cond_broadcast(&source->guard.permit_returned);
    pthread_mutex_unlock(&source->lock);
    /* The housekeeper goes last, since running refreshes need their leases renewed. */
    for (size_t i = source->thread_count; i-- > 0;) {
        if (i == 0)
            latch_open(&source->refreshes_over);
        pthread_join(source->threads[i], NULL);
    }
    refresher_drop_all(source);
    invalidations_close(source);
    outage_review(source, true);

    filter_destroy(&source->filter);
    pthread_cond_destroy(&source->guard.permit_returned);
    pthread_cond_destroy(&source->refresh_queued);
    pthread_mutex_destroy(&source->lock);
    free(source->threads);
    free(source->rate_key);
    free(source->key_prefix);
    free(source->name);
    free(source);
}

static uint64_t total(const l1_source *source, enum source_count kind)
{
    uint64_t sum = 0;
    for (size_t stripe = 0; stripe < COUNT_STRIPES; stripe++)
        sum += counter_get(&source->stripes[stripe].counts[kind]);
    return sum;
}

void l1_source_get_stats(l1_source *source, l1_source_stats *stats)
{
    if (stats == NULL || stats->size < sizeof stats->size)
        return;
    l1_source_stats all = {.size = stats->size};
    if (source != NULL) {
        all.loads = total(source, COUNT_LOADS);
        all.load_failures = total(source, COUNT_LOAD_FAILURES);
        all.refreshes = total(source, COUNT_REFRESHES);
        all.offline_loads = total(source, COUNT_OFFLINE_LOADS);
        all.fenced = total(source, COUNT_FENCED);
        all.waits = total(source, COUNT_WAITS);
        all.stale_serves = total(source, COUNT_STALE_SERVES);
        all.refusals = total(source, COUNT_REFUSALS);
        all.filtered = total(source, COUNT_FILTERED);
        pthread_mutex_lock(&source->lock);
        all.queued_refreshes = source->refresh_count;
        all.pending_invalidations = source->pending_count;
        pthread_mutex_unlock(&source->lock);
    }
    memcpy(stats, &all, min_u64(stats->size, sizeof all));
}
