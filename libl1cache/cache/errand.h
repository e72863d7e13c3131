/* Runs a command that is not cached, and keeps L1 right about whatever it wrote. */
#ifndef L1_CACHE_ERRAND_H
#define L1_CACHE_ERRAND_H

#include "cache/cache.h"
#include "cache/catalog.h"

/* `route` is as in l1_command_options. Blocks, and fills in *reply. */
l1_status errand_run(l1_cache *cache, struct command command, const struct command_facts *facts,
                     l1_bytes route, uint64_t deadline, l1_value *reply);

#endif
