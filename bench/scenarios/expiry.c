/* One key expires again and again while the whole fleet reads it. */
#include "scenarios/scenario.h"

#include "fleet/fleet.h"
#include "harness/target.h"

static const struct defence {
    const char *name;
    bool plain, early, stale;
} defences[] = {{"plain", .plain = true},
                {"lease", .plain = false},
                {"early-refresh", .early = true},
                {"logical-expiry", .stale = true}};

static void read_once(struct reader *reader)
{
    reader_read(reader, 0);
}

static void keep_reading(struct reader *reader)
{
    const struct settings *settings = reader->context;
    struct trace hot = {.requests = (uint32_t[]){0}, .length = 1, .distinct_keys = 1};
    /* Half a TTL more, so that the last expiry is not on the finishing line. */
    reader_keep_pace(reader, &hot, settings->read_rate,
                     ((double)settings->rounds + 0.5) * settings->ttl);
}

static void run_case(struct settings settings, const struct keyset *keys,
                     const struct defence *defence, report *results)
{
    l1_source_options source = reader_source_options((uint64_t)(settings.ttl * 1000));
    source.flags = L1_NO_JITTER | (defence->early ? 0 : L1_NO_EARLY_REFRESH);
    source.stale_ms = defence->stale ? source.ttl_ms : 0;
    source.refresh_threads = defence->early || defence->stale;
    struct fleet_plan plan = {.name = defence->name,
                              .processes = settings.processes,
                              .threads = settings.threads,
                              .keys = keys,
                              .source = source,
                              .plain = defence->plain,
                              .context = &settings,
                              .warm_up = read_once,
                              .work = keep_reading};
    const struct fleet_outcome *seen = fleet_run(&plan, results);
    report_number(seen->row, "max_ns", histogram_percentile(&seen->tally.latency, 100));
    report_number(seen->row, "per_expiry", (double)seen->origin.queries / (double)settings.rounds);
    report_number(seen->row, "waited", (double)(seen->waits + seen->tally.own_loads));
    fleet_reset_redis();
}

static const char *run_expiry(const struct settings *settings, report *results)
{
    struct keyset keys = target_keyset(1, DEFAULT_VALUE_SIZE);
    origin_create(&keys, 1, settings->load_time);
    for (size_t i = 0; i < sizeof defences / sizeof *defences; i++) {
        if (is_selected(settings->only_case, defences[i].name))
            run_case(*settings, &keys, &defences[i], results);
    }
    origin_destroy();
    keyset_free(&keys);
    report_note(results, PLAIN_NOTE);
    report_note(results, "lease: a source that neither refreshes early nor serves stale values.");
    report_note(results, "waited: times that a reader ran a load or waited for one, after the "
                         "first load.");
    report_note(results, PACE_NOTE);
    return NULL;
}

const struct scenario expiry_scenario = {
    .name = "expiry",
    .summary = "origin queries and waiting readers while a hot key keeps expiring",
    .method =
        "Several processes read one key at a steady rate, for as many TTLs as --rounds says,\n"
        "without jitter. Early refresh and logical expiry have a refresh thread in each\n"
        "process, and the stale window is one TTL. The first load is not counted.\n",
    .options = "case processes threads read-rate load-time ttl rounds",
    .cases = "plain lease early-refresh logical-expiry",
    .defaults = {.processes = 4,
                 .threads = 4,
                 .read_rate = 4000,
                 .load_time = 0.01,
                 .ttl = 0.3,
                 .rounds = 20},
    .run = run_expiry};
