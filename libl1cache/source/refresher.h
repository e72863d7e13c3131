/* The bounded queue of refreshes, and the threads that work it off. */
#ifndef L1_SOURCE_REFRESHER_H
#define L1_SOURCE_REFRESHER_H

#include "source/load.h"

/* ---- With the source's lock held ---- */

/* For a key that has no load. Returns the queue's own reference, or NULL if it is full. */
l1_load *refresher_add(l1_source *source, l1_bytes key, uint64_t due_before);

/* Takes a queued load out, together with the queue's reference. */
void refresher_take(l1_load *load);

/* ---- Without it ---- */

/* A refresh thread's whole life. */
void *refresher_run(void *source);

/* After the threads have ended. */
void refresher_drop_all(l1_source *source);

#endif
