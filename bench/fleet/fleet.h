/* Several processes, each with a cache of its own, that read one origin through a private Redis. */
#ifndef BENCH_FLEET_H
#define BENCH_FLEET_H

#include "common/report.h"
#include "fleet/origin.h"
#include "fleet/reader.h"

#include <sys/types.h>

struct fleet_plan {
    const char *name;
    size_t processes, threads; /* threads in each */
    const struct keyset *keys;
    l1_source_options source;
    bool plain;    /* cache-aside without a source; only source.ttl_ms counts */
    void *context; /* each process has its own copy of what is not in shared memory */
    /* Both run on every reader. Nothing is counted until all have warmed up, which may be NULL. */
    void (*warm_up)(struct reader *reader);
    void (*work)(struct reader *reader);
    double kill_redis_after; /* seconds from the start of the work; 0 for never */
};

struct fleet_outcome {
    struct tally tally;
    struct origin_load origin;
    uint64_t waits, fenced; /* from the sources' statistics */
    report_fields *row;
};

/*
 * Runs the plan, and adds a row with its reads, queries and latency to the table "cases". For the
 * main thread, with no cache and no connection to the origin open. The outcome lasts until the
 * next run.
 */
const struct fleet_outcome *fleet_run(const struct fleet_plan *plan, report *results);

/* Like fork, under the conditions of fleet_run. The child dies with its parent. */
pid_t fleet_fork(void);

/* Leaves Redis running and empty for the next case. */
void fleet_reset_redis(void);

/* Returns once every reader of every process has called it. */
void fleet_meet(void);

#define PLAIN_NOTE "plain: cache-aside without a source, by l1_get, a query and l1_set."

#endif
