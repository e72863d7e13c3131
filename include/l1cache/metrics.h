/* Statistics as text for Prometheus. <l1cache.h> includes this file, and its rules hold here. */
#ifndef L1CACHE_METRICS_H
#define L1CACHE_METRICS_H

#include <l1cache.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Renders the statistics of `count` caches and of their open sources in Prometheus's text format,
 * labelled with their names. Release the text like any value. Never waits for Redis.
 *
 * Errors: L1_ERR_NO_MEMORY, and L1_ERR_INVALID, also for two caches of one name.
 */
L1_API l1_status l1_render_metrics(l1_cache *const *caches, size_t count, l1_value *text);

#ifdef __cplusplus
}
#endif

#endif
