/* Keeps the index and the ghost table in proportion to the entries, within the budget. */
#ifndef L1_STORE_SIZING_H
#define L1_STORE_SIZING_H

#include "store/store.h"

bool sizing_init(struct store *store, bool huge_pages);

/* How many entries the index can take now. */
size_t sizing_entry_limit(const struct store *store);

/* Advances a resize by as much as `puts` insertions pay for. Returns whether one is under way. */
bool sizing_step(struct store *store, size_t puts);

#endif
