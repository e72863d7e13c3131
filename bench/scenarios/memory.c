/* What entries cost in resident memory, and what an idle cache costs. */
#include "scenarios/scenario.h"

#include "common/meters.h"
#include "common/progress.h"
#include "harness/cache.h"
#include "harness/target.h"
#include "harness/timed_run.h"
#include "subjects/subject.h"

#include <malloc.h>

/* Memory that malloc kept from earlier work would otherwise be reused without being counted. */
static double resident_baseline(void)
{
    malloc_trim(0);
    return (double)resident_bytes();
}

static void weigh_entries(const struct subject *subject, const struct keyset *keys, report *results)
{
    exit_if_interrupted();
    progress_stage("%s", subject->name);
    double before = resident_baseline();
    void *state = subject->open(keys, 1);
    double growth = (double)resident_bytes() - before;
    subject->close(state);
    report_fields *row = report_row(results, "entries");
    report_text(row, "subject", subject->name);
    report_text(row, "configuration", subject->configuration);
    report_number(row, "payload_bytes", (double)(keys->key_len + keys->value_len));
    report_number(row, "bytes_per_entry", growth / (double)keys->count);
}

static void weigh_subjects(const struct settings *settings, report *results)
{
    struct keyset keys = target_keyset(settings->keys, settings->value_size);
    if (!settings->memory)
        report_number(report_setup(results), "entries-memory", (double)cache_budget_for(&keys));
    progress_stage("memory");
    target_load(&keys);
    weigh_entries(&l1_get_subject, &keys, results);
    for (const struct subject *const *peer = table_peers; *peer; peer++) {
        if (is_selected(settings->only_peer, (*peer)->name))
            weigh_entries(*peer, &keys, results);
    }
    target_unload();
    keyset_free(&keys);
}

static uint64_t other_threads_cpu_ns(void)
{
    uint64_t own = read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    return read_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - own;
}

/* The cache holds an entry, so that it has something to keep fresh. */
static void watch_idle(const struct settings *settings, const struct keyset *one_key,
                       uint32_t flags, report *results)
{
    const char *label = flags ? "L1_PREFAULT" : "none";
    progress_stage("idle, flags %s", label);
    double before = resident_baseline();
    l1_cache *cache = target_open_cache(0, flags);
    double when_open = (double)resident_bytes() - before;
    cache_read_keys(cache, one_key, 0, 1);
    uint64_t start_ns = now_ns();
    double cpu_before = (double)other_threads_cpu_ns();
    wait_until(start_ns + to_ns(settings->duration));
    exit_if_interrupted();
    double cpu_ns = (double)other_threads_cpu_ns() - cpu_before;
    report_fields *row = report_row(results, "idle");
    report_text(row, "flags", label);
    report_number(row, "core_percent", 100 * cpu_ns / (double)(now_ns() - start_ns));
    report_number(row, "empty_kib", when_open / 1024);
    report_number(row, "one_entry_kib", ((double)resident_bytes() - before) / 1024);
    l1_close(cache);
}

static const char *run_memory(const struct settings *settings, report *results)
{
    /* First, while the process has no thread stacks or arenas to reuse. */
    if (is_selected(settings->only_case, "idle")) {
        struct keyset one_key = target_keyset(1, settings->value_size);
        target_load(&one_key);
        watch_idle(settings, &one_key, 0, results);
        watch_idle(settings, &one_key, L1_PREFAULT, results);
        target_unload();
        keyset_free(&one_key);
    }
    if (is_selected(settings->only_case, "entries"))
        weigh_subjects(settings, results);
    report_note(results, "Memory is the growth of the process's anonymous resident pages.");
    return NULL;
}

const struct scenario memory_scenario = {
    .name = "memory",
    .summary = "resident memory per entry, and the cost of an idle cache",
    .method =
        "Fills each subject in turn with 16-byte keys, and divides the growth of resident\n"
        "memory by their number; the library's max_memory is about 1.5 times what it needs. A\n"
        "cache of 64 MiB with one entry is left idle for --duration, without and with\n"
        "L1_PREFAULT.\n",
    .options = "tracking case peer keys value-size memory no-huge-pages max-staleness-ms duration",
    .cases = "entries idle",
    .peers = TABLE_PEER_NAMES " none",
    .defaults = {.tracking = "optin",
                 .keys = 1000000,
                 .value_size = DEFAULT_VALUE_SIZE,
                 .max_staleness_ms = 1000,
                 .duration = 5},
    .run = run_memory};
