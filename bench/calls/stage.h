/* What the rows of one shape run on: the servers, one cache, the peers and the keys. */
#ifndef BENCH_STAGE_H
#define BENCH_STAGE_H

#include "calls/peer.h"
#include "harness/topologies.h"

struct shape {
    const char *name;
    enum trait trait;
    enum topology topology;
    size_t key_len, value_len; /* a value is a whole number of stamps */
    size_t keys, batch, threads;
    size_t entries; /* more keys, which are in Redis and L1 throughout */
};

struct family {
    struct keyset names;
    l1_bytes *keys;
    uint32_t *numbers;
    size_t count;
};

struct stage {
    struct shape shape;
    deployment *servers;
    l1_options options;
    struct use common;
    struct peer **peers; /* by thread */
    struct family families[DATA_KINDS], sample_of_entries;
    l1_bytes *values;
    double fill_ns; /* for each of the shape's entries */
};

/* Threads that it starts run where the calling thread may. */
void stage_open(struct stage *stage, const struct shape *shape, deployment *servers);

/* Returns how long l1_close took. */
double stage_close(struct stage *stage);

/* All the keys that a row may use, with their values. The first use of a kind stores it. */
struct use stage_keys(struct stage *stage, enum data data);

/* Takes the keys out of L1, and stores or deletes them. */
void stage_reset(const struct use *use, enum data data, bool stored);

/* So many of a use's keys, from that one on. */
static inline struct use use_slice(struct use use, size_t first, size_t count)
{
    use.keys += first;
    use.numbers += first;
    use.values = use.values ? use.values + first : NULL;
    use.count = count;
    return use;
}

#endif
