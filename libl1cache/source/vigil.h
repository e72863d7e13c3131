/* Waiting for someone else's load: in this process by its latch, elsewhere by the invalidation. */
#ifndef L1_SOURCE_VIGIL_H
#define L1_SOURCE_VIGIL_H

#include "source/want.h"

/* Lasts from round to round of one read. */
struct vigil {
    struct watch watch;
    const struct want *on; /* NULL while there is no watch */
};

/* Returns when another round is worth while. Ends the keys that may wait no longer. */
void vigil_await(struct call *call, struct want *wants, size_t count, struct vigil *vigil);

void vigil_end(struct call *call, struct vigil *vigil);

#endif
