/*
 * A machine's speed drifts by more than the differences being measured. So the library and its
 * peers take turns, each round gives a ratio of neighbouring turns, and the median ratio counts.
 */
#ifndef BENCH_ROUNDS_H
#define BENCH_ROUNDS_H

#include "common/report.h"
#include "common/statistics.h"

/* Of a turn's time: enough to win back the CPU's caches from the previous contender. */
#define WARM_UP_SHARE 0.25

enum {
    MAX_CONTENDERS = 8
};

struct standing {
    double ns;             /* the median cost of an operation */
    struct spread speedup; /* this contender's cost over the library's, by round */
};

/* Runs one contender once, and returns its cost per operation in ns. The library is number 0. */
typedef double take_turn_fn(void *context, size_t contender, size_t round);

void play_rounds(take_turn_fn *take_turn, void *context, size_t contenders, size_t rounds,
                 struct standing *standings);

/* Adds the peer, both costs and the speedup to a row. Without a peer, `name` and `peer` are NULL.
 */
void report_standing(report_fields *row, const struct standing *library, const char *name,
                     const struct standing *peer);

#define SPEEDUP_NOTE                                                                               \
    "speedup: the median over the rounds of peer_ns / l1_ns, then the lowest and highest round."

#endif
