/* What a loop keeps for each source that it is used with. */
#ifndef L1_LOOP_STATION_H
#define L1_LOOP_STATION_H

#include "loop/loop.h"

struct station {
    struct station *next;
    l1_loop *loop;
    l1_source *source;
    l1_begin_load_fn begin_load;
    void *context;
    /* As many as max_concurrent_loads, so that no thread waits for what the loop itself holds. */
    struct lane permits;
    struct lane loads, writes;
    struct flight *flights; /* by key */
};

/* Checks both handles. NULL with the error set. */
struct station *station_of(l1_loop *loop, l1_source *source);

void stations_free(l1_loop *loop);

#endif
