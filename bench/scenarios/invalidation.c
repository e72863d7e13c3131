/* How long an entry outlives another client's write. */
#include "scenarios/scenario.h"

#include "common/fatal.h"
#include "common/meters.h"
#include "common/progress.h"
#include "harness/cache.h"
#include "harness/commands.h"
#include "harness/placement.h"
#include "harness/target.h"
#include "harness/timed_run.h"

#include <sched.h>
#include <stdlib.h>

#define LONGEST_WAIT_NS (10 * NS_PER_SECOND)

struct timings {
    struct histogram removal, round_trip;
};

struct observer {
    const struct keyset *keys;
    l1_bytes value;
    l1_cache *cache;
    redisContext *redis;
    bool has_own_core;
    size_t next_key;
    uint64_t writes, gone_at_once;
    struct timings turn, total;
};

static void time_removal(struct observer *observer, l1_bytes key)
{
    uint64_t sent_ns = now_ns();
    command_append_set(observer->redis, key, observer->value, target_ttl_ms(), true);
    command_discard_replies(observer->redis, 1);
    uint64_t acknowledged_ns = now_ns();
    bool at_once = true;
    for (; cache_holds(observer->cache, key); at_once = false) {
        if (now_ns() - acknowledged_ns > LONGEST_WAIT_NS)
            fatal("an entry was still cached 10 s after another client's write");
        /* The I/O thread may be waiting for this very core. */
        if (!observer->has_own_core)
            sched_yield();
    }
    histogram_add(&observer->turn.removal, now_ns() - acknowledged_ns);
    histogram_add(&observer->turn.round_trip, acknowledged_ns - sent_ns);
    observer->gone_at_once += at_once;
    observer->writes++;
}

/* Keys are cached a batch at a time, so that a write finds the cache idle, not just after a miss.
 */
static size_t write_next_key(void *context, size_t thread)
{
    (void)thread;
    struct observer *observer = context;
    if (observer->next_key == 0) {
        if (observer->has_own_core)
            pin_to_core(0);
        cache_read_keys(observer->cache, observer->keys, 0, observer->keys->count);
    }
    l1_bytes key = keyset_key(observer->keys, observer->next_key);
    observer->next_key = (observer->next_key + 1) % observer->keys->count;
    if (cache_holds(observer->cache, key))
        time_removal(observer, key);
    return 1;
}

/* Returns the median over the rounds of the removal's p50 in round trips. */
static double observe_rounds(struct observer *observer, const struct settings *settings)
{
    double *ratios = must_allocate(settings->rounds, sizeof *ratios);
    for (size_t round = 0; round < settings->rounds; round++) {
        progress_detail("round %zu of %zu", round + 1, settings->rounds);
        observer->next_key = 0;
        memset(&observer->turn, 0, sizeof observer->turn);
        run_for(&(struct timed_run){write_next_key, observer, .threads = 1}, settings->round_time);
        ratios[round] = histogram_percentile(&observer->turn.removal, 50) /
                        histogram_percentile(&observer->turn.round_trip, 50);
        histogram_merge(&observer->total.removal, &observer->turn.removal);
        histogram_merge(&observer->total.round_trip, &observer->turn.round_trip);
    }
    double median = spread_of(ratios, settings->rounds).median;
    free(ratios);
    return median;
}

static void run_case(const struct settings *settings, const struct keyset *keys, bool has_own_core,
                     report *results)
{
    const char *name = has_own_core ? "own-core" : "unpinned";
    if (!is_selected(settings->only_case, name) || (has_own_core && core_count() == 1))
        return;
    progress_stage("%s", name);
    if (has_own_core)
        place_all_but_observer();
    char *value = must_allocate(keys->value_len, 1);
    struct observer *observer = must_allocate(1, sizeof *observer);
    observer->keys = keys;
    observer->value = (l1_bytes){value, keys->value_len};
    observer->cache = cache_open_full(keys);
    observer->redis = target_connect();
    observer->has_own_core = has_own_core;

    double round_trips = observe_rounds(observer, settings);
    cache_require(l1_sync(observer->cache), "l1_sync");
    if (cache_stats(observer->cache).invalidations < observer->writes)
        fatal("entries left the cache for some other reason than an invalidation");
    report_fields *row = report_row(results, "cases");
    report_text(row, "case", name);
    report_number(row, "writes", (double)observer->writes);
    report_number(row, "gone_percent",
                  100 * (double)observer->gone_at_once / (double)observer->writes);
    report_latency(row, &observer->total.removal);
    report_number(row, "trip_p50_ns", histogram_percentile(&observer->total.round_trip, 50));
    report_number(row, "trip_p99_ns", histogram_percentile(&observer->total.round_trip, 99));
    report_number(row, "p50_in_trips", round_trips);

    redisFree(observer->redis);
    l1_close(observer->cache);
    free(observer);
    free(value);
    place(UNPINNED);
}

static const char *run_invalidation(const struct settings *settings, report *results)
{
    struct keyset keys = target_keyset(settings->keys, settings->value_size);
    target_load(&keys);
    run_case(settings, &keys, true, results);
    run_case(settings, &keys, false, results);
    target_unload();
    keyset_free(&keys);
    report_note(results, "Times run from the reply to a SET until l1_peek misses. trip: that SET's "
                         "own round trip.");
    report_note(results, "gone_percent: entries that were already gone when the reply arrived.");
    return NULL;
}

const struct scenario invalidation_scenario = {
    .name = "invalidation",
    .summary = "time from another client's acknowledged write to the entry's removal",
    .method =
        "A thread rewrites a cached key on a plain connection, and from the reply on calls\n"
        "l1_peek until the entry is gone. It spins on a core of its own, with the I/O thread\n"
        "and a private Redis on another; and then, with nothing pinned, it yields between\n"
        "calls.\n",
    .options = "url prefix tracking case keys value-size rounds round-time",
    .cases = "own-core unpinned",
    .defaults = {.tracking = "optin",
                 .keys = 1000,
                 .value_size = DEFAULT_VALUE_SIZE,
                 .rounds = DEFAULT_ROUNDS,
                 .round_time = 0.3},
    .run = run_invalidation};
