/* What the command line asks for, on top of a scenario's defaults. */
#ifndef BENCH_SETTINGS_H
#define BENCH_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>

/* Where a default is zero or NULL, the scenario chooses, often by running several values. */
struct settings {
    const char *url;
    const char *prefix;
    const char *tracking;
    const char *distribution;
    const char *trace;
    const char *only_case;
    const char *only_call;
    const char *only_peer;
    size_t processes;
    size_t threads;
    size_t clients;
    size_t keys;
    size_t operations;
    size_t slots;
    size_t key_size;
    size_t value_size;
    size_t memory;
    size_t max_staleness_ms;
    size_t read_rate;
    size_t write_rate;
    size_t load_limit;
    size_t rounds;
    double round_time;
    double duration;
    double load_time;
    double ttl;
    double flush_interval;
    double kill_interval;
    bool write_behind;
    bool tags;
    bool no_huge_pages;
    bool cold;
    bool json;
};

/* `only` is a choice from the command line, or NULL. It selects the names that begin with it. */
bool is_selected(const char *only, const char *name);

#endif
