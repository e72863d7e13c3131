/* Runs a command that is not cached, and keeps L1 right about whatever it wrote. */
#ifndef L1_CACHE_ERRAND_H
#define L1_CACHE_ERRAND_H

#include "cache/cache.h"
#include "cache/catalog.h"
#include "redis/batch.h"

/* `route` is as in l1_command_options. Blocks, and fills in *reply. */
l1_status errand_run(l1_cache *cache, struct command command, const struct command_facts *facts,
                     l1_bytes route, uint64_t deadline, l1_value *reply);

/* ---- The same without blocking, for a command that needs only one round trip ---- */

bool errand_is_one_step(const l1_cache *cache, const struct command_facts *facts);

/* Adds it to the batch, and returns a reference, or NULL with the error set. */
struct request *errand_start(l1_cache *cache, struct command command,
                             const struct command_facts *facts, l1_bytes route, uint64_t deadline,
                             struct batch *batch);

/* Turns the reference to one that ended with L1_OK into a value. */
l1_status errand_lend(struct request *request, l1_value *reply);

#endif
