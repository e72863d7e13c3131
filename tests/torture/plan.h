/* What one round does, all of which follows from its seed. */
#ifndef TORTURE_PLAN_H
#define TORTURE_PLAN_H

#include "deployment.h"

#include <stdint.h>

enum {
    TOPOLOGY_COUNT = 6,
    ROUNDS_PER_TOPOLOGY = 8 /* four tracking modes, with and without REDIRECT */
};

typedef struct topology {
    const char *name;
    deployment_shape shape;
    bool tls;
} topology;

extern const topology topologies[TOPOLOGY_COUNT];

typedef struct round_plan {
    uint64_t seed;
    unsigned topology;
    uint32_t cache_flags;
    uint32_t source_flags;
    size_t max_memory;
    uint64_t staleness_ms;
    uint64_t timeout_ms;
    uint64_t source_ttl_ms;
    unsigned reads_per_write;
    bool wipes; /* Redis may be flushed or restarted */
    bool soaks; /* one client that is never killed, and is watched for growth */
} round_plan;

/* A `chosen_topology` of TOPOLOGY_COUNT leaves that to the seed as well. */
round_plan plan_round(uint64_t seed, unsigned chosen_topology);

round_plan plan_soak(uint64_t seed, unsigned chosen_topology);

void plan_print(const round_plan *plan);

/* The next number below `bound` in the sequence that *state seeds. */
unsigned draw(uint64_t *state, unsigned bound);

#endif
