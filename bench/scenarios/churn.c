/* Whether work on the I/O thread shows in the latency of hits. */
#include "scenarios/scenario.h"

#include "common/fatal.h"
#include "common/meters.h"
#include "common/progress.h"
#include "harness/cache.h"
#include "harness/commands.h"
#include "harness/placement.h"
#include "harness/rounds.h"
#include "harness/sequence.h"
#include "harness/target.h"
#include "harness/timed_run.h"
#include "harness/writer.h"

#include <stdlib.h>

enum disturbance {
    QUIET,
    INVALIDATIONS,
    FLUSH,
    DISTURBANCE_COUNT
};

static const char *const disturbance_names[] = {"quiet", "invalidations", "flush"};

/* Over all the turns of one case. */
struct tally {
    enum disturbance disturbance;
    struct histogram latency, latency_from_due;
    uint64_t reads, invalidations, flushes;
    double seconds;
};

struct churn {
    const struct settings *settings;
    struct keyset keys; /* those that are read, then those that are rewritten */
    struct trace reads, rewrites;
    char *sequence;
    struct ledger *ledger;
    l1_cache *cache;
    struct tally *tallies;

    /* The reader writes what follows, so it must not share a line with what other threads read. */
    char padding[CACHE_LINE_PAIR];
    struct tally *tally;
    struct histogram *turn_latency;
    size_t position;
    uint64_t due_ns;
};

/* l1_peek takes the path of an l1_get hit, and tells which calls were not hits. */
static size_t paced_read(void *context, size_t thread)
{
    (void)thread;
    struct churn *churn = context;
    l1_bytes key = {churn->sequence + churn->position * churn->keys.key_len, churn->keys.key_len};
    churn->position = (churn->position + 1) % churn->reads.length;
    if (churn->due_ns == 0) {
        pin_to_core(0);
        churn->due_ns = now_ns();
    }
    uint64_t start_ns;
    do
        start_ns = now_ns();
    while (start_ns < churn->due_ns);

    l1_value value;
    bool hit = l1_peek(churn->cache, key, &value) == L1_OK;
    if (hit)
        (void)*(const volatile char *)value.data;
    l1_release(&value);
    uint64_t end_ns = now_ns();
    if (hit) {
        histogram_add(churn->turn_latency, end_ns - start_ns);
        histogram_add(&churn->tally->latency_from_due, end_ns - churn->due_ns);
    }
    churn->due_ns += NS_PER_SECOND / churn->settings->read_rate;
    return 1;
}

/* Flushing an empty database empties the cache just the same, and leaves the keys to refill it. */
static void *flush_and_refill(void *argument)
{
    const struct churn *churn = argument;
    uint64_t flush_ns = now_ns() + to_ns(churn->settings->round_time / 4);
    redisContext *redis = target_connect();
    freeReplyObject(command_reply(redis, "SELECT 1"));
    sleep_until(flush_ns);
    freeReplyObject(command_reply(redis, "FLUSHDB ASYNC"));
    redisFree(redis);
    cache_require(l1_sync(churn->cache), "l1_sync");
    cache_read_keys(churn->cache, &churn->keys, 0, churn->settings->keys);
    return NULL;
}

static struct pace read_while_disturbed(struct churn *churn)
{
    struct timed_run run = {paced_read, churn, .threads = 1};
    bool flushing = churn->tally->disturbance == FLUSH;
    size_t rate = churn->tally->disturbance == INVALIDATIONS ? churn->settings->write_rate : 0;
    struct writer *writer =
        writer_start(&(struct writer_plan){&churn->keys, &churn->rewrites, 1, rate, churn->ledger});
    pthread_t flusher = flushing ? start_thread(flush_and_refill, churn) : pthread_self();
    churn->due_ns = 0;
    struct pace pace = run_for(&run, churn->settings->round_time);
    if (flushing)
        pthread_join(flusher, NULL);
    writer_stop(writer);
    return pace;
}

/* Returns the turn's p99.9. */
static double take_turn(void *context, size_t contender, size_t round)
{
    (void)round;
    struct churn *churn = context;
    struct tally *tally = churn->tally = &churn->tallies[contender];
    /* Redis announces only keys that are cached, so the rewritten ones are read again first. */
    cache_require(l1_sync(churn->cache), "l1_sync");
    cache_read_keys(churn->cache, &churn->keys, 0, churn->keys.count);
    memset(churn->turn_latency, 0, sizeof *churn->turn_latency);

    l1_stats before = cache_stats(churn->cache);
    struct pace pace = read_while_disturbed(churn);
    l1_stats after = cache_stats(churn->cache);
    tally->reads += pace.operations;
    tally->seconds += (double)pace.operations / pace.per_second;
    tally->invalidations += after.invalidations - before.invalidations;
    tally->flushes += after.flushes - before.flushes;
    histogram_merge(&tally->latency, churn->turn_latency);
    return histogram_percentile(churn->turn_latency, 99.9);
}

static void prepare_keys(struct churn *churn)
{
    const struct settings *settings = churn->settings;
    /* With some to spare, so that no key is rewritten twice in a turn. */
    size_t rewritten = (size_t)(1.25 * (double)settings->write_rate * settings->round_time) + 1;
    churn->keys = target_keyset(settings->keys + rewritten, settings->value_size);
    churn->reads = sequence_draw(settings->distribution, settings->keys, churn->keys.key_len);
    churn->sequence = sequence_spell(&churn->reads, &churn->keys);
    churn->rewrites =
        (struct trace){must_allocate(rewritten, sizeof(uint32_t)), rewritten, rewritten};
    for (size_t i = 0; i < rewritten; i++)
        churn->rewrites.requests[i] = (uint32_t)(settings->keys + i);
    churn->ledger = ledger_new(churn->keys.count, 0);
}

static void report_tally(report *results, const struct tally *tally,
                         const struct standing *standing)
{
    report_fields *row = report_row(results, "cases");
    report_text(row, "case", disturbance_names[tally->disturbance]);
    report_latency(row, &tally->latency);
    report_number(row, "over_quiet", standing->speedup.median);
    report_number(row, "max_ns", histogram_percentile(&tally->latency, 100));
    report_number(row, "from_due_p99.9_ns", histogram_percentile(&tally->latency_from_due, 99.9));

    row = report_row(results, "seen");
    report_text(row, "case", disturbance_names[tally->disturbance]);
    report_number(row, "reads_per_s", (double)tally->reads / tally->seconds);
    report_number(row, "hit_percent", 100 * (double)tally->latency.count / (double)tally->reads);
    report_number(row, "invalidations_per_s", (double)tally->invalidations / tally->seconds);
    report_number(row, "flushes", (double)tally->flushes);
}

static const char *run_churn(const struct settings *settings, report *results)
{
    struct churn churn = {.settings = settings,
                          .tallies = must_allocate(DISTURBANCE_COUNT, sizeof(struct tally)),
                          .turn_latency = must_allocate(1, sizeof(struct histogram))};
    size_t count = 1;
    if (is_selected(settings->only_case, disturbance_names[INVALIDATIONS]))
        churn.tallies[count++].disturbance = INVALIDATIONS;
    if (is_selected(settings->only_case, disturbance_names[FLUSH]) && target_private_server())
        churn.tallies[count++].disturbance = FLUSH;
    progress_stage("churn");
    prepare_keys(&churn);
    target_load(&churn.keys);
    /* The reader spins, so it has core 0 to itself and everything else is started on core 1. */
    place_all_but_observer();
    churn.cache = cache_open_full(&churn.keys);

    struct standing standings[DISTURBANCE_COUNT];
    play_rounds(take_turn, &churn, count, settings->rounds, standings);
    for (size_t i = 0; i < count; i++)
        report_tally(results, &churn.tallies[i], &standings[i]);
    report_note(results, "Latency is of hits only, and includes one reading of the clock.");
    report_note(results, "over_quiet: the median over the rounds of p99.9 / the quiet p99.9.");
    report_note(results, "from_due also counts the time that a read was behind its schedule.");
    if (!target_private_server())
        report_note(results, "The flush runs only on a private Redis.");

    l1_close(churn.cache);
    place(UNPINNED);
    target_unload();
    ledger_free(churn.ledger);
    trace_free(&churn.rewrites);
    trace_free(&churn.reads);
    free(churn.sequence);
    keyset_free(&churn.keys);
    free(churn.turn_latency);
    free(churn.tallies);
    return NULL;
}

const struct scenario churn_scenario = {
    .name = "churn",
    .summary = "latency of hits while invalidations or a flush arrive",
    .method =
        "One thread, on a core of its own, issues l1_peek at a fixed rate and times the hits. It\n"
        "does so with nothing else going on, while another connection rewrites other cached keys,\n"
        "and, on a private Redis, across a flush and the refill that follows it.\n",
    .options = "url prefix tracking case keys distribution value-size read-rate write-rate memory "
               "rounds round-time",
    .cases = "invalidations flush",
    .defaults = {.tracking = "optin",
                 .distribution = "zipf",
                 .keys = 100000,
                 .value_size = DEFAULT_VALUE_SIZE,
                 .read_rate = 200000,
                 .write_rate = 20000,
                 .rounds = DEFAULT_ROUNDS,
                 .round_time = 0.5},
    .run = run_churn};
