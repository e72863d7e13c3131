/* Many keys expire together, or Redis dies, while the fleet reads at a steady rate. */
#include "scenarios/scenario.h"

#include "common/fatal.h"
#include "common/meters.h"
#include "common/progress.h"
#include "fleet/fleet.h"
#include "harness/cache.h"
#include "harness/commands.h"
#include "harness/sequence.h"
#include "harness/target.h"

#include <math.h>
#include <sys/param.h>

#define LONGEST_JITTER 0.15 /* of a TTL */
#define CALM_SHARE 0.15     /* of the run, before the first key expires */
#define KILL_SHARE 0.5      /* of the run, before Redis is killed */

enum {
    LOADS_AT_ONCE = 4 /* in each process */
};

static const struct trouble {
    const char *name;
    bool expire, kill, jitter, limits;
} troubles[] = {{"expire-off", .expire = true},
                {"expire-jitter", .expire = true, .jitter = true},
                {"expire-limits", .expire = true, .limits = true},
                {"expire-both", .expire = true, .jitter = true, .limits = true},
                {"kill-off", .kill = true},
                {"kill-limits", .kill = true, .limits = true},
                {"all-limits", .expire = true, .kill = true, .limits = true}};

struct run {
    const struct settings *settings;
    const struct keyset *keys;
    const struct trace *order;
    const struct trouble *trouble;
    uint64_t expiry_ns; /* of every key, before jitter */
};

static uint64_t ms_until(uint64_t deadline_ns)
{
    uint64_t now = now_ns();
    return deadline_ns > now ? (deadline_ns - now) / NS_PER_MILLISECOND : 0;
}

/* Filling takes a while, which would spread the expiries by itself if all TTLs were equal. */
static l1_status load_until_expiry(void *context, const l1_bytes *keys, l1_load *const *loads,
                                   size_t count)
{
    const struct run *run = context;
    for (size_t i = 0; i < count; i++) {
        l1_load_set_ttl(loads[i], ms_until(run->expiry_ns) + 1);
        cache_require(l1_load_set_value(loads[i], origin_peek(keys[i])), "l1_load_set_value");
    }
    return L1_OK;
}

static void load_together(struct run *run, l1_source_options options)
{
    progress_stage("%s, filling Redis", run->trouble->name);
    run->expiry_ns = now_ns() + options.ttl_ms * NS_PER_MILLISECOND;
    options.load_many = load_until_expiry;
    options.context = run;
    origin_connect();
    l1_cache *cache = target_open_cache(0, 0);
    l1_source *source = cache_open_source(cache, &options);
    cache_warm_source(source, run->keys);
    l1_source_close(source);
    l1_close(cache);
    origin_disconnect();
}

/* Takes the same time off every key's TTL, instead of waiting for it to pass. */
static void skip_to_first_expiry(struct reader *reader)
{
    static const char script[] =
        "for _, key in ipairs(redis.call('KEYS', ARGV[1] .. '*')) do "
        "redis.call('PEXPIRE', key, redis.call('PTTL', key) - ARGV[2]) end";
    const struct run *run = reader->context;
    if (reader->number > 0 || !run->trouble->expire)
        return;
    double spread = run->trouble->jitter ? LONGEST_JITTER * run->settings->ttl : 0;
    uint64_t lead_ms = (uint64_t)((spread + CALM_SHARE * run->settings->duration) * 1000);
    uint64_t left_ms = ms_until(run->expiry_ns);
    if (left_ms < lead_ms)
        fatal("keys would expire too early in the run; raise --ttl");
    redisContext *redis = target_connect();
    freeReplyObject(command_reply(redis, "EVAL %s 0 %s %llu", script, target_prefix(),
                                  (unsigned long long)(left_ms - lead_ms)));
    redisFree(redis);
}

static void keep_reading(struct reader *reader)
{
    const struct run *run = reader->context;
    reader_keep_pace(reader, run->order, run->settings->read_rate, run->settings->duration);
}

static void run_case(struct run *run, report *results)
{
    const struct settings *settings = run->settings;
    const struct trouble *trouble = run->trouble;
    l1_source_options source = reader_source_options((uint64_t)(settings->ttl * 1000));
    source.flags = L1_NO_EARLY_REFRESH | (trouble->jitter ? 0 : L1_NO_JITTER);
    if (trouble->expire)
        load_together(run, source);
    else
        target_load(run->keys);
    source.max_concurrent_loads = trouble->limits ? LOADS_AT_ONCE : (uint32_t)settings->threads;
    if (trouble->limits) {
        source.max_loads_per_second = (uint32_t)settings->load_limit;
        source.offline_loads_per_second =
            (uint32_t)MAX(1, settings->load_limit / settings->processes);
    }
    struct fleet_plan plan = {.name = trouble->name,
                              .processes = settings->processes,
                              .threads = settings->threads,
                              .keys = run->keys,
                              .source = source,
                              .context = run,
                              .warm_up = skip_to_first_expiry,
                              .work = keep_reading,
                              .kill_redis_after =
                                  trouble->kill ? KILL_SHARE * settings->duration : 0};
    struct origin_load load = fleet_run(&plan, results)->origin;
    report_fields *row = report_row(results, "origin");
    report_text(row, "case", trouble->name);
    report_number(row, "peak_per_s", load.peak_per_second);
    report_number(row, "limit_per_s", trouble->limits ? (double)settings->load_limit : NAN);
    report_number(row, "peak_at_once", (double)load.peak_at_once);
    report_number(row, "limit_at_once",
                  trouble->limits ? (double)(LOADS_AT_ONCE * settings->processes) : NAN);
    fleet_reset_redis();
    target_unload();
}

static const char *run_avalanche(const struct settings *settings, report *results)
{
    struct keyset keys = target_keyset(settings->keys, DEFAULT_VALUE_SIZE);
    struct trace order = sequence_draw(settings->distribution, keys.count, keys.key_len);
    origin_create(&keys, keys.count, settings->load_time);
    for (size_t i = 0; i < sizeof troubles / sizeof *troubles; i++) {
        if (is_selected(settings->only_case, troubles[i].name))
            run_case(&(struct run){settings, &keys, &order, .trouble = &troubles[i]}, results);
    }
    origin_destroy();
    trace_free(&order);
    keyset_free(&keys);
    report_note(results,
                "both: jitter and limits. all: the keys expire, and then Redis is killed.");
    report_note(results, "peak_per_s: the most queries that began in any one second.");
    report_note(results, PACE_NOTE);
    report_note(results,
                "A reader over a limit waits its turn, so fewer reads end within the run.");
    return NULL;
}

const struct scenario avalanche_scenario = {
    .name = "avalanche",
    .summary = "the origin's peak load when all keys expire together, or Redis is killed",
    .method =
        "A source loads every key with one moment of expiry, less any jitter, and the wait for\n"
        "it is cut from all TTLs alike. Several processes then read at a steady rate, without\n"
        "early refresh. Keys expire early in the run; Redis is killed halfway. The limits are\n"
        "--load-limit, split evenly while Redis is down, and 4 loads at once in each process.\n",
    .options =
        "case processes threads keys distribution read-rate load-time load-limit ttl duration",
    .cases = "expire-off expire-jitter expire-limits expire-both kill-off kill-limits all-limits",
    .defaults = {.processes = 4,
                 .threads = 16,
                 .keys = 100000,
                 .distribution = "zipf",
                 .read_rate = 10000,
                 .load_time = 0.002,
                 .load_limit = 2000,
                 .ttl = 30,
                 .duration = 6},
    .run = run_avalanche};
