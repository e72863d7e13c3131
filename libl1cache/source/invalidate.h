/* Invalidations and filter additions, and the retrying of those that Redis has not taken yet. */
#ifndef L1_SOURCE_INVALIDATE_H
#define L1_SOURCE_INVALIDATE_H

#include "source/source.h"

/* While it is, what Redis has for the key is not to be trusted. */
bool invalidation_is_pending(l1_source *source, l1_bytes key);

/* standing_fetch, or NULL if the key is pending or memory ran out. */
struct fill *invalidation_fetch_unless_pending(l1_source *source, l1_bytes key, uint64_t now,
                                               struct batch *batch);

/* Tries some pending keys again, and returns whether they all landed. For one thread at a time. */
bool invalidations_retry(l1_source *source);

/* Makes a last attempt, and frees what is left. */
void invalidations_close(l1_source *source);

#endif
