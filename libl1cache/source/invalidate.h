/* Invalidations and filter additions, and the retrying of those that Redis has not taken yet. */
#ifndef L1_SOURCE_INVALIDATE_H
#define L1_SOURCE_INVALIDATE_H

#include "source/source.h"

enum {
    INVALIDATE_KEYS = 1 << 0,  /* delete them, and their companions */
    INVALIDATE_FILTER = 1 << 1 /* add them to the filter, if there is one */
};

/* Returns the first failure, after which the keys that did not land are pending. */
l1_status invalidate_until_landed(l1_source *source, const l1_bytes *keys, size_t count,
                                  unsigned steps, uint64_t deadline);

/* Deletes at most REQUESTS_AT_ONCE keys, and retries none. */
l1_status invalidate_once(l1_source *source, const l1_bytes *keys, size_t count, uint64_t deadline);

/* While it is, what Redis has for the key is not to be trusted. */
bool invalidation_is_pending(l1_source *source, l1_bytes key);

/* standing_fetch, or NULL if the key is pending or memory ran out. */
struct fill *invalidation_fetch_unless_pending(l1_source *source, l1_bytes key, uint64_t now,
                                               struct batch *batch);

/* Tries some pending keys again, and returns whether any landed. For one thread at a time. */
bool invalidations_retry(l1_source *source);

/* Makes a last attempt, and frees what is left. */
void invalidations_close(l1_source *source);

/* Frees them without one. */
void invalidations_drop(l1_source *source);

#endif
