/* One long-lived process that makes every kind of call on ever-new keys, and must not grow. */
#ifndef TORTURE_SOAK_H
#define TORTURE_SOAK_H

#include "worker.h"

/* The whole life of that process. */
void run_soak_client(void);

l1_source *open_soaked_source(l1_cache *cache, const char *name, uint32_t flags);
void make_soak_call(worker *self);

typedef enum gauge {
    RESIDENT_KIB,
    HEAP_KIB,
    THREADS,
    DESCRIPTORS,
    GAUGE_COUNT
} gauge;

typedef struct footprint {
    size_t of[GAUGE_COUNT];
} footprint;

footprint measure_footprint(void);

/* Prints each quarter's medians. The first is warm-up; the last must be level with the second. */
void judge_growth(const footprint *samples, size_t count);

#endif
