#include "source/options.h"

#include <math.h>
#include <stdio.h>

#include "source/source.h"

#define MIN_LEASE_MS 10
#define DAY_MS (UINT64_C(24) * 60 * 60 * 1000)
#define MAX_THREADS 1024
#define MAX_FLUSH_BATCH 10000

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
    DEFAULT(options->close_timeout_ms, 5000);
    DEFAULT(options->flush_batch_size, 256);
    DEFAULT(options->flush_interval_ms, 1000);
    DEFAULT(options->max_pending_writes, 100000);
    DEFAULT(options->max_store_attempts, 30);
    DEFAULT(options->gather_threads, 8);
}

static const char *fault_in(const l1_source_options *options)
{
    if (options->name == NULL || *options->name == '\0')
        return "name is required";
    if (options->ttl_ms == 0)
        return "ttl_ms is required; L1_FOREVER means that values never expire";
    if (options->lease_ms < MIN_LEASE_MS || options->lease_ms > DAY_MS)
        return "lease_ms must be from 10 ms to a day";
    if (!(options->early_refresh_beta > 0) || isinf(options->early_refresh_beta))
        return "early_refresh_beta must be a positive number; L1_NO_EARLY_REFRESH turns it off";
    if (options->refresh_threads > MAX_THREADS || options->gather_threads > MAX_THREADS)
        return "refresh_threads and gather_threads must each be at most 1024";
    bool has_loader = options->load != NULL || options->load_many != NULL;
    if (options->refresh_threads != 0 && !has_loader)
        return "refresh_threads needs a loader";
    if (options->double_delete_ms > DAY_MS && options->double_delete_ms != L1_OFF)
        return "double_delete_ms must be at most a day";
    if (options->flush_batch_size > MAX_FLUSH_BATCH)
        return "flush_batch_size must be at most 10,000";
    bool gathers = options->gather_ms != 0 && options->gather_ms != L1_OFF;
    if (gathers && ((options->flags & L1_WRITE_BEHIND) == 0 || !has_loader))
        return "gather_ms needs L1_WRITE_BEHIND and a loader";
    if ((options->flags & L1_WRITE_BEHIND) != 0)
        return options->store == NULL ? "L1_WRITE_BEHIND needs a store callback" : NULL;
    if ((options->flags & (L1_STALE_WHEN_DOWN | L1_ASSUME_NO_EVICTION)) != 0 ||
        options->min_replicas != 0)
        return "min_replicas, L1_STALE_WHEN_DOWN and L1_ASSUME_NO_EVICTION need L1_WRITE_BEHIND";
    return NULL;
}

l1_status options_read(const l1_source_options *given, l1_source_options *options)
{
    if (given == NULL)
        return refuse_null("options");
    l1_status status = copy_sized(options, sizeof *options, given, "l1_source_options");
    if (status == L1_OK)
        status = check_flags(options->flags, SOURCE_FLAGS, "l1_source_options");
    if (status != L1_OK)
        return status;
    fill_in_defaults(options);
    const char *fault = fault_in(options);
    return fault == NULL ? L1_OK : error_set(L1_ERR_INVALID, "in l1_source_options, %s", fault);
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

l1_status options_apply(l1_source *source)
{
    l1_source_options *options = &source->options;
    source->ttl = duration_of(options->ttl_ms, MILLISECOND);
    source->stale = window_option(options->stale_ms);
    source->stale_if_error = window_option(options->stale_if_error_ms);
    source->negative_ttl = window_option(options->negative_ttl_ms);
    source->slow = duration_of(options->slow_ms, MILLISECOND);
    source->timeout = duration_of(options->timeout_ms, MILLISECOND);
    source->lease = duration_of(options->lease_ms, MILLISECOND);
    source->origin_lag = window_option(options->double_delete_ms);
    source->gather_interval = window_option(options->gather_ms);
    if (options->close_timeout_ms == L1_OFF)
        options->close_timeout_ms = 0;

    source->name = strdup(printable(l1_str(options->name)).text);
    source->key_prefix = options->key_prefix != NULL ? strdup(options->key_prefix)
                                                     : joined("l1cache:", options->name, ":");
    source->rate_key = source->key_prefix != NULL ? joined(source->key_prefix, "rate", "") : NULL;
    options->name = options->key_prefix = NULL;
    if (source->name == NULL || source->rate_key == NULL)
        return error_no_memory();
    return L1_OK;
}
