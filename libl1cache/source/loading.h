/* The steps of the loads that a thread leads. Loaders and tickets go through the same ones. */
#ifndef L1_SOURCE_LOADING_H
#define L1_SOURCE_LOADING_H

#include "source/load.h"

/*
 * Gets the loads past the limits and claims their leases. Those that may go ahead move to the
 * front, and it returns how many. The others have ended: failed, or with no outcome if Redis has
 * moved on.
 */
size_t loading_begin(l1_source *source, l1_load **loads, size_t count, uint64_t wait_until);

/* Runs the loader for loads that have begun, and ends them. Returns the time spent in it. */
uint64_t loading_run(l1_source *source, l1_load **loads, size_t count);

/* Whether the calling thread is inside this source's loader for the key. */
bool loading_is_own(l1_source *source, l1_bytes key);

/* Waits for another load. A loader lends its permit meanwhile, since that load may need it. */
void loading_wait(l1_source *source, struct latch *latch, uint64_t until);

/* For the housekeeper: renews the leases that are `age` old, and gives up on overdue tickets. */
void loading_renew(l1_source *source, uint64_t age);

#endif
