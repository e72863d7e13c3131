/* Statistics as text for Prometheus. <l1cache.h> includes this file, and its rules hold here. */
#include <l1cache.h>

#ifndef L1CACHE_METRICS_H
#define L1CACHE_METRICS_H

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Renders the statistics of `count` caches and of their open sources in Prometheus's text format.
 * Release the text like any value. Never waits for Redis.
 *
 * A field of l1_stats is l1cache_FIELD, and one of l1_source_stats is l1cache_source_FIELD, ending
 * in _total, _bytes or _seconds as Prometheus expects. The labels are `cache` and `source`, and
 * `copy`, from 2, for further sources of one name. A byte that is not UTF-8 reads as \xNN.
 *
 * Errors: L1_ERR_NO_MEMORY, and L1_ERR_INVALID, also for two caches of one name.
 */
L1_API l1_status l1_render_metrics(l1_cache *const *caches, size_t count, l1_value *text);

#ifdef __cplusplus
}
#endif

#endif
