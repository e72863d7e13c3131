/* One subcommand of l1bench. */
#ifndef BENCH_SCENARIO_H
#define BENCH_SCENARIO_H

#include "common/report.h"
#include "harness/settings.h"

struct scenario {
    const char *name;
    const char *summary;
    const char *method; /* lines for --help */
    /* Words with a space between them: the options that it takes, and what two of them accept. */
    const char *options;
    const char *cases;
    const char *peers;
    struct settings defaults;
    /* Runs against the open target. Returns NULL, or what it found wrong with the library. */
    const char *(*run)(const struct settings *settings, report *results);
};

enum {
    DEFAULT_ROUNDS = 7,
    DEFAULT_VALUE_SIZE = 64
};

extern const struct scenario workload_scenario, hits_scenario, sizes_scenario, mget_scenario,
    churn_scenario, misses_scenario, invalidation_scenario, memory_scenario, source_hits_scenario,
    stampede_scenario, expiry_scenario, penetration_scenario, avalanche_scenario, races_scenario,
    write_through_scenario, write_behind_scenario, counters_scenario, groups_scenario,
    resharding_scenario, failover_scenario, topology_hits_scenario, clients_scenario,
    check_scenario, field_hits_scenario, dropping_scenario, loop_hits_scenario,
    loop_misses_scenario, calls_scenario, growth_scenario;

#endif
