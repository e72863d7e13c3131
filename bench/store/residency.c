/*
 * Measures the store's resident memory while ten times its budget passes through, value sizes go
 * from tens of bytes to tens of KiB and back, and a caller holds a value from each phase.
 */
#include <stdlib.h>

#include "bare_store.h"
#include "base/random.h"
#include "common/fatal.h"
#include "common/meters.h"
#include "common/report.h"

#define USAGE "usage: residency [--json] BUDGET_IN_MIB..."

#define TURNOVERS 10
#define SAMPLES_PER_TURNOVER 64
#define WORKING_SET_PERCENT 60
#define WORKING_SET_VALUE_LEN 64
#define WORKING_SET_PASSES 4
#define HOT_KEYS 64

struct phase {
    size_t least, most;
};

static const struct phase phases[] = {{10, 90}, {10 * KIB, 60 * KIB}, {10, 90}};

struct run {
    struct bare_store bare;
    size_t budget, baseline, peak;
    uint64_t random, next_key, longest_put_ns, puts, total_ns;
};

static void sample(struct run *run)
{
    run->peak = max_u64(run->peak, excess_u64(resident_bytes(), run->baseline));
}

static void pass_through(struct run *run, struct phase phase, size_t bytes)
{
    size_t sampled = 0;
    for (size_t passed = 0; passed < bytes;) {
        size_t len = phase.least + random_up_to(&run->random, phase.most - phase.least);
        uint64_t began = now_ns();
        bare_store_read(&run->bare, run->next_key++, len);
        uint64_t took = now_ns() - began;
        run->longest_put_ns = max_u64(run->longest_put_ns, took);
        run->total_ns += took;
        run->puts++;
        /* Some small entries stay in use throughout, and have to be moved out of the way. */
        bare_store_read(&run->bare, run->puts % HOT_KEYS, WORKING_SET_VALUE_LEN);
        passed += BARE_KEY_LEN + len;
        if (passed - sampled >= run->budget / SAMPLES_PER_TURNOVER) {
            sample(run);
            sampled = passed;
        }
    }
}

/* Keys and values alone make up its share of the budget. Returns the last pass's hit ratio. */
static double read_working_set(struct run *run)
{
    size_t keys = run->budget / 100 * WORKING_SET_PERCENT / (BARE_KEY_LEN + WORKING_SET_VALUE_LEN);
    size_t hits = 0;
    for (int pass = 0; pass < WORKING_SET_PASSES; pass++) {
        hits = 0;
        for (size_t key = 0; key < keys; key++)
            hits += bare_store_read(&run->bare, run->next_key + key, WORKING_SET_VALUE_LEN);
        sample(run);
    }
    return (double)hits / (double)keys;
}

static void measure(report *results, size_t budget)
{
    static struct run run;
    run = (struct run){.budget = budget, .baseline = resident_bytes(), .next_key = HOT_KEYS};
    bare_store_open(&run.bare, budget, 0);
    l1_value held[COUNT_OF(phases)];
    for (size_t i = 0; i < COUNT_OF(phases); i++) {
        pass_through(&run, phases[i], budget * TURNOVERS / COUNT_OF(phases) + 1);
        if (!bare_store_get(&run.bare, run.next_key - 1, &held[i]))
            fatal("the store declined the latest value");
    }
    for (size_t i = 0; i < COUNT_OF(phases); i++)
        value_release(&held[i]);
    double hit_ratio = read_working_set(&run);
    store_destroy(&run.bare.store);

    report_fields *row = report_row(results, "budgets");
    report_number(row, "budget_mib", (double)budget / MIB);
    report_number(row, "peak_growth_mib", (double)run.peak / MIB);
    report_number(row, "of_budget", (double)run.peak / (double)budget);
    report_number(row, "working_set_hit_%", 100 * hit_ratio);
    report_number(row, "mean_fill_ns", (double)run.total_ns / (double)run.puts);
    report_number(row, "longest_fill_ms", (double)run.longest_put_ns / NS_PER_MILLISECOND);
}

int main(int argc, char **argv)
{
    bool json = argc > 1 && strcmp(argv[1], "--json") == 0;
    report *results = report_new("residency");
    for (int i = json ? 2 : 1; i < argc; i++) {
        char *end = NULL;
        size_t mib = strtoul(argv[i], &end, 10);
        if (*end != '\0' || mib == 0 || mib > STORE_MAX_MEMORY / MIB)
            fatal_usage(USAGE);
        measure(results, mib * MIB);
    }
    if (report_is_empty(results))
        fatal_usage(USAGE);
    report_finish(results, json);
    return 0;
}
