/* The steps of one key's l1_set or l1_del, which blocking writers and event loops share. */
#ifndef L1_CACHE_WRITE_H
#define L1_CACHE_WRITE_H

#include "cache/change.h"

/* Copies and checks them. `how` may be NULL. */
l1_status write_read_options(const l1_write_options *how, bool deletes, l1_write_options *options);

/* As change_by_command. A NULL `value` deletes the key. */
struct change *write_start(l1_cache *cache, l1_bytes key, const l1_bytes *value,
                           const l1_write_options *options, uint64_t deadline, struct batch *batch);

/* Adds to the batch whatever has to follow a write that ended so. Nobody waits for it. */
void write_follow_up(l1_cache *cache, l1_bytes key, const l1_write_options *options,
                     l1_status outcome, struct batch *batch);

#endif
