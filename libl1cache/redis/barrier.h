/* Waits for every primary at once. */
#ifndef L1_REDIS_BARRIER_H
#define L1_REDIS_BARRIER_H

#include "redis/census.h"

/* As topology_await_ready and topology_sync. */
l1_status barrier_await_ready(struct census *census, uint64_t deadline);
l1_status barrier_sync(struct census *census, uint64_t deadline);

/* Until the node has announced every write before the call. It sets no error. */
l1_status barrier_sync_node(struct node *node, uint64_t deadline);

/* Until the roster is as it was at the call or later, and its servers are connected or down. */
l1_status barrier_await_owners(struct census *census, uint64_t deadline);

#endif
