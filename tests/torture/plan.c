#include "plan.h"

#include "unit.h"

#include <inttypes.h>
#include <l1cache.h>

const topology topologies[TOPOLOGY_COUNT] = {
    {"single", SHAPE_SINGLE, false},      {"cluster", SHAPE_CLUSTER, false},
    {"sentinel", SHAPE_SENTINEL, false},  {"tls", SHAPE_SINGLE, true},
    {"tls-cluster", SHAPE_CLUSTER, true}, {"tls-sentinel", SHAPE_SENTINEL, true},
};

typedef struct named_flag {
    uint32_t flag;
    const char *name;
} named_flag;

static const named_flag flag_names[] = {
    {L1_TRACK_OPTIN, "OPTIN"},
    {L1_TRACK_BCAST, "BCAST"},
    {L1_TRACK_ALL, "ALL"},
    {L1_TRACK_OPTOUT, "OPTOUT"},
    {L1_TRACK_REDIRECT, "REDIRECT"},
    {L1_KEEP_OWN_WRITES, "KEEP_OWN_WRITES"},
    {L1_REFILL_HOT_KEYS, "REFILL_HOT_KEYS"},
    {L1_FAIL_FAST, "FAIL_FAST"},
    {L1_EXCLUSIVE_KEYS, "EXCLUSIVE_KEYS"},
    {L1_DELETE_ON_PUT, "DELETE_ON_PUT"},
    {L1_USE_TAGS, "USE_TAGS"},
};

/* SplitMix64, which is good from any seed. */
unsigned draw(uint64_t *state, unsigned bound)
{
    uint64_t mixed = *state += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return (unsigned)(((mixed ^ (mixed >> 31)) >> 32) * bound >> 32);
}

static uint32_t sometimes(uint64_t *state, uint32_t flag)
{
    return draw(state, 4) == 0 ? flag : 0;
}

round_plan plan_round(uint64_t seed, unsigned chosen_topology)
{
    static const uint64_t staleness_ms[] = {100, 200, 400};
    static const unsigned reads_per_write[] = {10, 300, 3000};
    uint64_t state = seed;
    round_plan plan = {.seed = seed, .topology = chosen_topology};
    if (chosen_topology == TOPOLOGY_COUNT)
        plan.topology = (unsigned)(seed / ROUNDS_PER_TOPOLOGY % TOPOLOGY_COUNT);
    plan.cache_flags = flag_names[seed % 4].flag | (seed & 4 ? L1_TRACK_REDIRECT : 0U);
    plan.cache_flags |= sometimes(&state, L1_KEEP_OWN_WRITES);
    plan.cache_flags |= sometimes(&state, L1_REFILL_HOT_KEYS);
    plan.cache_flags |= sometimes(&state, L1_FAIL_FAST);
    plan.source_flags = sometimes(&state, L1_EXCLUSIVE_KEYS);
    plan.source_flags |= sometimes(&state, L1_DELETE_ON_PUT);
    plan.source_flags |= sometimes(&state, L1_USE_TAGS);
    plan.max_memory = draw(&state, 4) == 0 ? 64 << 10 : 4 << 20;
    plan.staleness_ms = staleness_ms[draw(&state, COUNT_OF(staleness_ms))];
    plan.timeout_ms = draw(&state, 2) ? 100 : 500;
    plan.source_ttl_ms = draw(&state, 4) == 0 ? 150 : 60000;
    plan.reads_per_write = reads_per_write[draw(&state, COUNT_OF(reads_per_write))];
    plan.wipes = draw(&state, 3) == 0;
    return plan;
}

round_plan plan_soak(uint64_t seed, unsigned chosen_topology)
{
    round_plan plan = plan_round(seed, chosen_topology);
    plan.cache_flags |= L1_KEEP_OWN_WRITES | L1_REFILL_HOT_KEYS;
    plan.source_flags = 0;
    plan.max_memory = 256 << 10;
    plan.wipes = plan.soaks = true;
    return plan;
}

void plan_print(const round_plan *plan)
{
    printf("seed %" PRIu64 ": %s", plan->seed, topologies[plan->topology].name);
    for (size_t i = 0; i < COUNT_OF(flag_names); i++) {
        if ((plan->cache_flags | plan->source_flags) & flag_names[i].flag)
            printf(" %s", flag_names[i].name);
    }
    printf(", staleness %" PRIu64 " ms, timeout %" PRIu64 " ms, TTL %" PRIu64 " ms, %zu KiB\n",
           plan->staleness_ms, plan->timeout_ms, plan->source_ttl_ms, plan->max_memory >> 10);
}
