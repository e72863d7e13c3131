/* Takes entries out of the store, and finds room for new ones by evicting and moving others. */
#ifndef L1_STORE_ROOM_H
#define L1_STORE_ROOM_H

#include "store/store.h"

/* The bytes that entries may take. The rest of the heap is slack for gaps and for limbo. */
size_t room_capacity(const struct store *store);

void room_discard(struct store *store, heap_ref ref, uint64_t hash, bool evicted);

/* Discards entries of ended generations from some buckets. Returns whether it found any. */
bool room_sweep(struct store *store, size_t buckets);

/* Removes at least one entry, or returns false if there are none. */
bool room_evict(struct store *store);

void room_reclaim(struct store *store);

/* Reclaims only if enough has been discarded to be worth a fence. */
void room_reclaim_if_due(struct store *store);

/* Returns a block of `size`, or 0 if held values are in the way or it would take too long. */
heap_ref room_take(struct store *store, size_t size);

#endif
