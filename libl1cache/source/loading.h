/* Loads from admission to delivery: while the loader runs, or the ticket is out. */
#ifndef L1_SOURCE_LOADING_H
#define L1_SOURCE_LOADING_H

#include "source/load.h"

/* Runs the loader for loads that were admitted, and ends them. Returns the time spent in it. */
uint64_t loading_run(l1_source *source, l1_load **loads, size_t count);

/* Whether the calling thread is inside this source's loader: at all, and for the key. */
bool loading_is_nested(const l1_source *source);
bool loading_is_own(l1_source *source, l1_bytes key);

/* Waits for another load. A loader lends its permit meanwhile, since that load may need it. */
void loading_wait(l1_source *source, struct latch *latch, uint64_t until);

/*
 * For the housekeeper: renews some leases that are `age` old, and gives up on overdue tickets.
 * Returns whether there are more to look at.
 */
bool loading_renew(l1_source *source, uint64_t age);

#endif
