/* The default scenario: a service's reads, with and without the cache, while keys are rewritten. */
#include "scenarios/scenario.h"

#include "common/fatal.h"
#include "common/meters.h"
#include "common/progress.h"
#include "harness/cache.h"
#include "harness/commands.h"
#include "harness/sequence.h"
#include "harness/target.h"
#include "harness/timed_run.h"
#include "harness/writer.h"

#include <math.h>
#include <stdlib.h>

#define LONGEST_PLAIN_RUN_S 5.0

enum {
    /* Primes, so that neither falls into step with a loop in the requests. */
    READS_PER_SAMPLE = 251,
    WRITER_STRIDE = 7919
};

struct reader {
    redisContext *redis;
    size_t position;
    uint64_t verdicts[VERDICT_COUNT];
    struct histogram latency; /* also keeps the readers' counters on separate cache lines */
};

struct workload {
    const struct settings *settings;
    struct trace order;
    struct keyset keys;
    char *sequence;
    struct ledger *ledger;
    l1_cache *cache;
    struct reader *readers;
};

struct outcome {
    struct pace pace;
    double writes_per_second;
    uint64_t verdicts[VERDICT_COUNT];
    struct histogram latency;
};

struct request {
    l1_bytes key;
    struct stamp expected;
};

static inline struct request next_request(const struct workload *load, struct reader *reader)
{
    size_t position = reader->position;
    reader->position = position + 1 == load->order.length ? 0 : position + 1;
    return (struct request){{load->sequence + position * load->keys.key_len, load->keys.key_len},
                            ledger_expect(load->ledger, load->order.requests[position])};
}

static inline __attribute__((always_inline)) void read_cached(const struct workload *load,
                                                              struct reader *reader, bool timed)
{
    struct request request = next_request(load, reader);
    l1_value value;
    uint64_t start_ns = timed ? now_ns() : 0;
    l1_status status = l1_get(load->cache, request.key, &value);
    if (timed)
        histogram_add(&reader->latency, now_ns() - start_ns);
    if (status < 0)
        cache_require(status, "l1_get");
    l1_bytes found = {value.data, value.len};
    reader->verdicts[judge_read(found, load->keys.value_len, request.expected)]++;
    l1_release(&value);
}

static size_t cached_step(void *context, size_t thread)
{
    const struct workload *load = context;
    struct reader *reader = &load->readers[thread];
    read_cached(load, reader, true);
    for (int i = 1; i < READS_PER_SAMPLE; i++)
        read_cached(load, reader, false);
    return READS_PER_SAMPLE;
}

static size_t plain_step(void *context, size_t thread)
{
    const struct workload *load = context;
    struct reader *reader = &load->readers[thread];
    struct request request = next_request(load, reader);
    uint64_t start_ns = now_ns();
    redisReply *reply = command_get(reader->redis, request.key);
    histogram_add(&reader->latency, now_ns() - start_ns);
    l1_bytes found = {reply->str, reply->len};
    reader->verdicts[judge_read(found, load->keys.value_len, request.expected)]++;
    freeReplyObject(reply);
    return 1;
}

/* Reads through the cache if there is one, and otherwise on a connection for each thread. */
static void measure(struct workload *load, double seconds, struct outcome *outcome)
{
    size_t threads = load->settings->threads;
    load->readers = must_allocate(threads, sizeof *load->readers);
    for (size_t i = 0; i < threads; i++) {
        load->readers[i].position = load->order.length * i / threads;
        load->readers[i].redis = load->cache ? NULL : target_connect();
    }
    struct writer *writer = writer_start(&(struct writer_plan){
        &load->keys, &load->order, WRITER_STRIDE, load->settings->write_rate, load->ledger});
    struct timed_run run = {load->cache ? cached_step : plain_step, load, .threads = threads};
    outcome->pace = run_for(&run, seconds);
    outcome->writes_per_second = writer_stop(writer);
    for (size_t i = 0; i < threads; i++) {
        for (int verdict = 0; verdict < VERDICT_COUNT; verdict++)
            outcome->verdicts[verdict] += load->readers[i].verdicts[verdict];
        histogram_merge(&outcome->latency, &load->readers[i].latency);
        redisFree(load->readers[i].redis);
    }
    free(load->readers);
}

static void prepare_keys(struct workload *load)
{
    const struct settings *settings = load->settings;
    if (settings->trace) {
        progress_stage("reading the trace");
        const char *problem = trace_read(settings->trace, &load->order);
        if (problem)
            fatal_usage("cannot use the trace %s: %s", settings->trace, problem);
    } else {
        load->order = sequence_draw(settings->distribution, settings->keys,
                                    strlen(target_prefix()) + KEY_DIGITS);
    }
    load->keys = target_keyset(load->order.distinct_keys, settings->value_size);
    load->sequence = sequence_spell(&load->order, &load->keys);
    load->ledger = ledger_new(load->keys.count, settings->max_staleness_ms * NS_PER_MILLISECOND);
}

/* Returns the hit ratio. */
static double measure_cached(struct workload *load, struct outcome *outcome)
{
    progress_stage("libl1cache");
    target_load(&load->keys);
    load->cache = target_open_cache(0, 0);
    if (!load->settings->cold)
        cache_warm(load->cache, &load->keys);
    uint64_t hits_before = cache_stats(load->cache).hits;
    measure(load, load->settings->duration, outcome);
    uint64_t hits = cache_stats(load->cache).hits - hits_before;
    l1_close(load->cache);
    load->cache = NULL;
    return (double)hits / (double)outcome->pace.operations;
}

static void report_outcome(report *results, const char *client, const struct outcome *outcome,
                           double hit_ratio, const struct outcome *plain)
{
    static const char *const verdict_names[VERDICT_COUNT] = {"correct", "stale", "wrong_key",
                                                             "torn", "absent"};
    report_fields *row = report_row(results, "speed");
    report_text(row, "client", client);
    report_number(row, "reads_per_s", outcome->pace.per_second);
    report_number(row, "speedup", outcome->pace.per_second / plain->pace.per_second);
    /* Rounded down, so that 100 means no miss at all; the other share shows the finer digits. */
    report_number(row, "hit_percent", floor(10000 * hit_ratio) / 100);
    report_number(row, "miss_percent", 100 * (1 - hit_ratio));
    report_latency(row, &outcome->latency);

    row = report_row(results, "checks");
    report_text(row, "client", client);
    report_number(row, "writes_per_s", outcome->writes_per_second);
    for (int verdict = 0; verdict < VERDICT_COUNT; verdict++)
        report_number(row, verdict_names[verdict], (double)outcome->verdicts[verdict]);
}

static bool all_correct(const struct outcome *outcome)
{
    return outcome->verdicts[READ_CORRECT] == outcome->pace.operations;
}

static const char *run_workload(const struct settings *settings, report *results)
{
    struct workload load = {.settings = settings};
    struct outcome *cached = must_allocate(1, sizeof *cached);
    struct outcome *plain = must_allocate(1, sizeof *plain);
    prepare_keys(&load);
    if (settings->trace) {
        report_number(report_setup(results), "requests", (double)load.order.length);
        report_number(report_setup(results), "keys", (double)load.keys.count);
    }
    double hit_ratio = measure_cached(&load, cached);
    double writes_enforced = (double)load.ledger->overdue.count;
    double overdue_ns = histogram_percentile(&load.ledger->overdue, 99);
    progress_stage("plain hiredis");
    measure(&load, fmin(settings->duration, LONGEST_PLAIN_RUN_S), plain);
    target_unload();

    report_outcome(results, "libl1cache", cached, hit_ratio, plain);
    report_outcome(results, "hiredis", plain, NAN, plain);
    report_fields *strictness = report_row(results, "staleness_check");
    report_number(strictness, "window_ms", (double)settings->max_staleness_ms);
    report_number(strictness, "writes_enforced", writes_enforced);
    report_number(strictness, "overdue_p99_ms", overdue_ns / (double)NS_PER_MILLISECOND);
    report_note(results, "reads_per_s includes the check of every read.");
    report_note(results,
                "Latency is of one l1_get in 251 and of every GET, with one reading of the clock.");
    report_note(
        results,
        "A write is enforced once its window has passed; overdue is how much later that began.");
    if (writes_enforced == 0)
        report_note(
            results,
            "No write was enforced: use a --write-rate, and a --duration well above the window.");
    const char *fault = !all_correct(plain)    ? "Redis itself returned wrong values: is another "
                                                 "client changing these keys, or are they evicted?"
                        : !all_correct(cached) ? "the cache returned wrong values"
                                               : NULL;
    free(plain);
    free(cached);
    ledger_free(load.ledger);
    free(load.sequence);
    keyset_free(&load.keys);
    trace_free(&load.order);
    return fault;
}

const struct scenario workload_scenario = {
    .name = "workload",
    .summary = "the default, described above",
    .method =
        "Measures libl1cache in front of a Redis. Threads read keys through one cache while\n"
        "another connection rewrites them, and then for up to 5 s with a plain hiredis\n"
        "connection each. Every read is checked: it is wrong if it is torn, absent or another\n"
        "key's, or if a newer value was acknowledged more than max_staleness_ms before it\n"
        "began. Only one l1_get in 251 is timed, because reading the clock can cost more than a\n"
        "hit.\n",
    .options = "url prefix tracking threads keys distribution trace value-size write-rate memory "
               "no-huge-pages max-staleness-ms duration cold",
    .defaults = {.tracking = "optin",
                 .distribution = "zipf",
                 .threads = 2,
                 .keys = 100000,
                 .value_size = DEFAULT_VALUE_SIZE,
                 .write_rate = 1000,
                 .memory = 64 << 20,
                 .max_staleness_ms = 1000,
                 .duration = 5},
    .run = run_workload};
