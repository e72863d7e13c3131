/*
 * Seeded random reads and writes on threads of their own, with every read checked against the
 * history of writes for G2, G3 and G4. The environment variable TEST_SEED picks another workload.
 */
#ifndef SUPPORT_WORKLOAD_H
#define SUPPORT_WORKLOAD_H

#include "fixture.h"

/* The keys are k:0, k:1 and so on. Half of all calls are on the first few. */
enum {
    WORKLOAD_HOT_KEYS = 16
};

/* What is no fault. */
enum {
    EXCUSE_NOTHING = 0,
    EXCUSE_FAILED_READS = 1 << 0, /* with L1_ERR_UNAVAILABLE */
    EXCUSE_FAILOVER = 1 << 1      /* writes may fail likewise, and Redis may lose any of them */
};

/* On t->cache, whose options must still be t->options. Each thread rests between its calls. */
void workload_start(fixture *t, unsigned rest_us);

/* For calls that begin or end from now on. */
void workload_excuse(unsigned excuses);

/* Waits until so many more reads and writes have succeeded. */
void workload_await_progress(size_t reads, size_t writes);

/* Ends the workload, if there is one, and returns its first fault or "". */
const char *workload_stop(void);

#endif
