/* A source's threads. */
#ifndef L1_SOURCE_WORKERS_H
#define L1_SOURCE_WORKERS_H

#include <l1cache.h>

/* Lists those that the options call for. */
l1_status workers_plan(l1_source *source);

/* Starts those that are not running yet. */
l1_status workers_start(l1_source *source);

/* Once the source is closing. */
void workers_stop(l1_source *source);

#endif
