/* Every thread of every process misses the same key at the same moment. */
#include "scenarios/scenario.h"

#include "common/meters.h"
#include "fleet/fleet.h"
#include "harness/target.h"

static void miss_together(struct reader *reader)
{
    for (size_t key = 0; key < reader->keys->count; key++) {
        fleet_meet();
        uint64_t own_loads = reader->tally->own_loads;
        int64_t version = reader_read(reader, key);
        uint64_t answered_ns = origin_last_answer_ns();
        if (reader->source && version != NO_VERSION && reader->tally->own_loads == own_loads)
            histogram_add(&reader->tally->extra, now_ns() - answered_ns);
    }
}

static const char *run_stampede(const struct settings *settings, report *results)
{
    struct keyset keys = target_keyset(settings->rounds, DEFAULT_VALUE_SIZE);
    origin_create(&keys, keys.count, settings->load_time);
    for (int defended = 0; defended <= 1; defended++) {
        struct fleet_plan plan = {.name = defended ? "source" : "plain",
                                  .processes = settings->processes,
                                  .threads = settings->threads,
                                  .keys = &keys,
                                  .source = reader_source_options(target_ttl_ms()),
                                  .plain = !defended,
                                  .work = miss_together};
        if (!is_selected(settings->only_case, plan.name))
            continue;
        const struct fleet_outcome *seen = fleet_run(&plan, results);
        report_number(seen->row, "per_key", (double)seen->origin.queries / (double)keys.count);
        report_number(seen->row, "woken_p50_ns", histogram_percentile(&seen->tally.extra, 50));
        report_number(seen->row, "woken_max_ns", histogram_percentile(&seen->tally.extra, 100));
        fleet_reset_redis();
    }
    origin_destroy();
    keyset_free(&keys);
    report_note(results, PLAIN_NOTE);
    report_note(results, "woken: from the origin's answer until a waiter has the value, so it "
                         "includes storing it.");
    return NULL;
}

const struct scenario stampede_scenario = {
    .name = "stampede",
    .summary = "origin queries when many processes miss one key at once",
    .method = "In each round, all threads of all processes leave a barrier and read one key that\n"
              "only SQLite has: by plain cache-aside, and through a source with its defaults.\n",
    .options = "case processes threads load-time rounds",
    .cases = "plain source",
    .defaults = {.processes = 8, .threads = 32, .load_time = 0.2, .rounds = DEFAULT_ROUNDS},
    .run = run_stampede};
