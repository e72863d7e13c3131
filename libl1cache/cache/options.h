/* Turns l1_options into a cache's settings. */
#ifndef L1_CACHE_OPTIONS_H
#define L1_CACHE_OPTIONS_H

#include "cache/cache.h"

/* Copies and checks them, and fills in some defaults. */
l1_status cache_options_read(const l1_options *given, l1_options *options);

/* Sets up a zeroed cache, all but its threads. After a failure, too, cache_options_release is
 * needed. */
l1_status cache_options_apply(l1_cache *cache, const l1_options *options);
void cache_options_release(l1_cache *cache);

#endif
