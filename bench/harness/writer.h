/* Another client, which rewrites keys at a steady rate from a thread and a connection of its own.
 */
#ifndef BENCH_WRITER_H
#define BENCH_WRITER_H

#include "common/trace.h"
#include "harness/keyset.h"
#include "harness/staleness.h"

struct writer_plan {
    const struct keyset *keys;
    const struct trace *order; /* the keys to rewrite, looped */
    size_t stride;             /* 1 takes them in order */
    size_t per_second;
    struct ledger *ledger; /* the writer's, but for its readers, until writer_stop */
};

struct writer *writer_start(const struct writer_plan *plan);

/* Returns the writes per second that Redis acknowledged. */
double writer_stop(struct writer *writer);

#endif
