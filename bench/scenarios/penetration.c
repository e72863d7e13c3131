/* Reads of keys that the origin does not have. */
#include "scenarios/filter_cost.h"
#include "scenarios/scenario.h"

#include "common/progress.h"
#include "fleet/fleet.h"
#include "harness/cache.h"
#include "harness/target.h"

#include <sys/param.h>

enum {
    UNKNOWN_KEYS_PER_ROW = 10,
    /* Without the filter each read takes round trips and a query, so there are fewer. */
    UNFILTERED_DIVISOR = 50,
    READS_PER_REPEATED_KEY = 100
};

static const struct defence {
    const char *name;
    bool repeated, negative, filter;
} defences[] = {{"distinct-off", .repeated = false},
                {"distinct-negative", .negative = true},
                {"distinct-filter", .negative = true, .filter = true},
                {"repeated-off", .repeated = true},
                {"repeated-negative", .repeated = true, .negative = true}};

struct flood {
    size_t first_key, distinct_keys, reads;
};

/* Each reader takes a run of its own, so that all processes come upon every repeated key. */
static void read_unknown_keys(struct reader *reader)
{
    const struct flood *flood = reader->context;
    size_t end = flood->reads * (reader->number + 1) / reader->count;
    for (size_t i = flood->reads * reader->number / reader->count; i < end; i++)
        reader_read(reader, flood->first_key + i % flood->distinct_keys);
}

static l1_source_options options_for(const struct defence *defence, size_t rows)
{
    l1_source_options options = reader_source_options(target_ttl_ms());
    options.negative_ttl_ms = defence->negative ? 0 : L1_OFF;
    options.filter_keys = defence->filter ? rows : 0;
    return options;
}

static void build_filter(const l1_source_options *options, const struct keyset *rows)
{
    l1_cache *cache = target_open_cache(0, 0);
    l1_source *source = cache_open_source(cache, options);
    l1_rebuild *rebuild;
    cache_require(l1_rebuild_begin(source, &rebuild), "l1_rebuild_begin");
    for (size_t i = 0; i < rows->count; i++)
        cache_require(l1_rebuild_add(rebuild, keyset_key(rows, i)), "l1_rebuild_add");
    cache_require(l1_rebuild_commit(rebuild), "l1_rebuild_commit");
    l1_source_close(source);
    l1_close(cache);
}

static void run_case(const struct settings *settings, const struct keyset *keys,
                     const struct keyset *rows, const struct defence *defence, report *results)
{
    struct flood flood = {.first_key = rows->count};
    flood.reads = defence->filter ? settings->keys : MAX(1, settings->keys / UNFILTERED_DIVISOR);
    flood.distinct_keys = MAX(1, flood.reads / (defence->repeated ? READS_PER_REPEATED_KEY : 1));
    struct fleet_plan plan = {.name = defence->name,
                              .processes = settings->processes,
                              .threads = settings->threads,
                              .keys = keys,
                              .source = options_for(defence, rows->count),
                              .context = &flood,
                              .work = read_unknown_keys};
    if (defence->filter)
        build_filter(&plan.source, rows);
    const struct fleet_outcome *seen = fleet_run(&plan, results);
    report_number(seen->row, "keys", (double)flood.distinct_keys);
    report_number(seen->row, "origin_percent",
                  100 * (double)seen->origin.queries / (double)flood.reads);
    fleet_reset_redis();
}

static const char *run_penetration(const struct settings *settings, report *results)
{
    size_t row_count = MAX(1, settings->keys / UNKNOWN_KEYS_PER_ROW);
    struct keyset keys = target_keyset(row_count + settings->keys, DEFAULT_VALUE_SIZE);
    struct keyset rows = keys;
    rows.count = row_count;
    origin_create(&keys, row_count, 0);
    for (size_t i = 0; i < sizeof defences / sizeof *defences; i++) {
        if (is_selected(settings->only_case, defences[i].name))
            run_case(settings, &keys, &rows, &defences[i], results);
    }
    report_note(results, "off: a source with neither negative caching nor a filter.");
    report_note(results, "Cases without the filter make a fiftieth of the reads; compare "
                         "origin_percent.");
    if (is_selected(settings->only_case, "cost")) {
        progress_stage("cost");
        l1_source_options options =
            options_for(&(struct defence){"", false, true, true}, row_count);
        build_filter(&options, &rows);
        filter_cost_run(settings, &options, &keys, &rows, results);
    }
    origin_destroy();
    keyset_free(&keys);
    return NULL;
}

const struct scenario penetration_scenario = {
    .name = "penetration",
    .summary = "origin queries for keys that do not exist, and the cost of the Bloom filter",
    .method =
        "Several processes read unknown keys as fast as they can: each key once, or each 100\n"
        "times. SQLite has a tenth as many rows as --keys, and the filter is full, at an error\n"
        "rate of 1%. Then one thread times checks of the filter against l1_get hits.\n",
    .options = "case processes threads keys rounds round-time",
    .cases = "distinct-off distinct-negative distinct-filter repeated-off repeated-negative cost",
    .defaults = {.processes = 4,
                 .threads = 2,
                 .keys = 1000000,
                 .rounds = DEFAULT_ROUNDS,
                 .round_time = 0.05},
    .run = run_penetration};
