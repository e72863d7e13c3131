/* Every public call, in every shape of input that bears on it, against plain hiredis. */
#include "calls/origin.h"
#include "calls/stage.h"

#include "common/fatal.h"
#include "common/meters.h"
#include "common/progress.h"
#include "harness/cache.h"
#include "harness/placement.h"
#include "harness/rounds.h"
#include "harness/server_load.h"
#include "harness/timed_run.h"
#include "scenarios/scenario.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    HOT_KEYS = 1000,
    KEYS_PER_HIT_STEP = 256, /* to dwarf a reading of the clock */
    CROWD_SLOWDOWN = 3       /* of a turn, so that starting the threads counts little */
};

static const struct shape shapes[] = {
    {"small", 0, PLAIN, 16, 64, 10000, 100, 1, 0},
    {"long-keys", KEYS, PLAIN, 1024, 64, 10000, 100, 1, 0},
    {"large-values", VALUES, PLAIN, 16, 1 << 20, 32, 8, 1, 0},
    {"batches", BATCHES, PLAIN, 16, 64, 20000, 10000, 1, 0},
    {"threads", THREADS, PLAIN, 16, 64, 30000, 10, 256, 0},
    {"entries", ENTRIES, PLAIN, 16, 64, 10000, 100, 1, 10000000},
    {"tls", SERVERS, TLS, 16, 64, 10000, 100, 1, 0},
    {"cluster", SERVERS, CLUSTER, 16, 64, 10000, 100, 1, 0},
    {"sentinel", SERVERS, SENTINEL, 16, 64, 10000, 100, 1, 0},
};

static const char *running_row;

void row_fail(const char *expected, l1_status status)
{
    fatal("%s: expected %s%s%s%s%s", running_row, expected, status ? ", but got " : "",
          status ? l1_status_name(status) : "", status < 0 ? ": " : "",
          status < 0 ? l1_last_error() : "");
}

/* ---- Turns ---- */

struct race {
    struct stage *stage;
    const struct row *row;
    const struct settings *settings;
    struct script *peer, *then;
    struct use all;
    size_t keys_per_call;
    bool is_peers_turn;
    atomic_size_t next_key;
    size_t used; /* keys, by the latest turn */
    double client_cpu_ns[2], server_cpu_ns[2], operations[2];
};

/* Keys that are in L1 are used over and over. Otherwise the turn ends when they run out. */
static size_t step(void *context, size_t thread)
{
    struct race *race = context;
    bool repeats = race->row->start == IN_L1;
    bool is_quick = repeats && !race->is_peers_turn && !race->row->is_remote;
    size_t size = race->keys_per_call;
    size_t calls = is_quick ? MAX(KEYS_PER_HIT_STEP / size, 1) : 1;
    size_t first = atomic_fetch_add(&race->next_key, calls * size);
    if (!repeats && first >= race->all.count)
        return 0;
    struct use use = race->all;
    use.count = size;
    use.peer = race->stage->peers[thread];
    use.results += thread * MAX(size, CACHE_LINE_PAIR);
    first %= race->all.count;
    for (size_t i = 0; i < calls; i++) {
        use.keys = race->all.keys + first;
        use.numbers = race->all.numbers + first;
        use.values = race->all.values ? race->all.values + first : NULL;
        if (!race->is_peers_turn)
            race->row->call(&use);
        else if (race->row->by_hand)
            race->row->by_hand(&use);
        else
            peer_run(race->peer, &use);
        first = first + size < race->all.count ? first + size : 0;
    }
    return calls * size;
}

/* Deletes are all that an origin which rejects writes takes, and they replace those writes. */
static void settle_writes(const struct race *race)
{
    const struct use *all = &race->all;
    for (size_t i = 0; race->row->origin == REJECTS_BEHIND && i < all->count; i++)
        row_expect(l1_source_delete_from_origin(all->source, all->keys[i]), L1_OK);
    if (all->source)
        row_expect(l1_source_flush(all->source, 0), L1_OK);
}

static double take_turn(void *context, size_t contender, size_t round)
{
    (void)round;
    struct race *race = context;
    const struct row *row = race->row;
    const struct stage *stage = race->stage;
    struct use used = use_slice(race->all, 0, race->used);
    if (row->start != IN_L1)
        stage_reset(&used, row->data, row->start == IN_REDIS);
    if (row->prepare && contender == 0)
        row->prepare(&race->all);
    race->is_peers_turn = contender != 0;
    race->next_key = row->start == IN_L1 ? race->next_key : 0;

    size_t threads = stage->shape.threads;
    uint64_t fetches = cache_stats(used.cache).fetches;
    double server_ns = server_cpu_ns(stage->servers->nodes, stage->servers->node_count);
    uint64_t client_ns = read_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    struct pace pace = run_for(&(struct timed_run){step, race, .threads = threads},
                               race->settings->round_time * (threads > 1 ? CROWD_SLOWDOWN : 1));
    race->client_cpu_ns[contender] += (double)(read_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - client_ns);
    race->server_cpu_ns[contender] +=
        server_cpu_ns(stage->servers->nodes, stage->servers->node_count) - server_ns;
    race->operations[contender] += (double)pace.operations;
    if (contender == 0 && strstr(row->name, "/miss"))
        row_require(cache_stats(used.cache).fetches - fetches >= pace.operations, "only misses");

    used.count = race->used = MIN(pace.operations, race->all.count);
    if (race->then)
        peer_run(race->then, &used);
    if (row->origin != REJECTS_BEHIND)
        settle_writes(race);
    return pace.ns_each / (double)threads;
}

/* ---- Rows ---- */

static void choose_keys(struct race *race)
{
    struct stage *stage = race->stage;
    const struct row *row = race->row;
    struct use *all = &race->all;
    size_t size = race->keys_per_call = row->pace == EACH_KEY ? 1 : stage->shape.batch;
    *all = stage_keys(stage, row->data);
    if (row->start == IN_L1 && row->data == STRINGS && stage->shape.entries) {
        all->keys = stage->sample_of_entries.keys;
        all->numbers = stage->sample_of_entries.numbers;
        all->values = NULL;
        all->count = stage->sample_of_entries.count;
    } else if (row->start == IN_L1 || row->pace == ONE_BATCH) {
        all->count = MIN(all->count, row->pace == ONE_BATCH ? size : MAX(size, HOT_KEYS));
    }
    all->count -= all->count % size;
    race->used = all->count;
    all->results = must_allocate(stage->shape.threads * MAX(size, CACHE_LINE_PAIR) + all->count,
                                 sizeof *all->results);
}

static void warm(struct race *race)
{
    struct use *all = &race->all;
    stage_reset(all, race->row->data, true);
    for (size_t i = 0; i < all->count; i++) {
        l1_value value = {0};
        if (race->row->data == STRINGS && all->source)
            l1_source_get(all->source, all->keys[i], &value);
        else if (race->row->data == STRINGS)
            l1_get(all->cache, all->keys[i], &value);
        else if (race->row->data == FIELDS)
            l1_hget(all->cache, all->keys[i], l1_str(FIRST_ELEMENT), &value);
        l1_release(&value);
    }
    while (race->next_key < all->count)
        step(race, 0);
}

static void report_race(const struct race *race, const struct standing *standings, report *results)
{
    report_fields *fields = report_row(results, "calls");
    report_text(fields, "call", race->row->name);
    report_text(fields, "shape", race->stage->shape.name);
    report_standing(fields, &standings[0], race->peer ? script_summary(race->peer) : NULL,
                    race->peer ? &standings[1] : NULL);
    static const char *const headings[2][2] = {{"l1_cpu_ns", "its_redis_ns"},
                                               {"peer_cpu_ns", "peers_redis_ns"}};
    for (size_t side = 0; side < 2; side++) {
        double operations = race->operations[side] > 0 ? race->operations[side] : NAN;
        report_number(fields, headings[side][0], race->client_cpu_ns[side] / operations);
        report_number(fields, headings[side][1], race->server_cpu_ns[side] / operations);
    }
    report_text(fields, "with", race->row->with ? race->row->with : "");
}

static void run_row(struct stage *stage, const struct row *row, const struct settings *settings,
                    report *results)
{
    progress_stage("%s, %s", stage->shape.name, running_row = row->name);
    struct race race = {stage, row, settings, script_parse(row->peer),
                        .then = script_parse(row->then)};
    choose_keys(&race);
    struct use rows = stage_keys(stage, STRINGS);
    if (row->origin != NO_SOURCE)
        race.all.source = origin_open_source(row->origin, &rows);
    row_expect(l1_loop_open(rows.cache, NULL, &race.all.loop), L1_OK);
    if (row->start == IN_L1 && race.all.values)
        warm(&race);

    struct standing standings[2];
    play_rounds(take_turn, &race, race.peer ? 2 : 1, settings->rounds, standings);
    report_race(&race, standings, results);

    l1_loop_close(race.all.loop);
    settle_writes(&race);
    l1_source_close(race.all.source);
    free(race.all.results);
    free(race.then);
    free(race.peer);
}

/* ---- Shapes ---- */

static const struct row *next_row(const struct row *row, const struct shape *shape,
                                  const struct settings *settings)
{
    static const struct row *const tables[] = {cache_rows, command_rows, source_rows, loop_rows,
                                               NULL};
    bool is_past = !row;
    for (const struct row *const *table = tables; *table; table++) {
        for (const struct row *next = *table; next->name; next++) {
            if (is_past && (next->traits & shape->trait) == shape->trait &&
                is_selected(settings->only_call, next->name))
                return next;
            is_past = is_past || next == row;
        }
    }
    return NULL;
}

static void run_shape(struct shape shape, const struct settings *settings, report *results)
{
    if (settings->keys) {
        shape.keys = MIN(shape.keys, settings->keys);
        shape.batch = MIN(shape.batch, shape.keys);
        shape.entries = MIN(shape.entries, settings->keys);
    }
    if (settings->threads && shape.threads > 1)
        shape.threads = settings->threads;
    progress_stage("%s", running_row = shape.name);
    deployment *servers = topology_start(shape.topology);
    place(shape.threads > 1 ? UNPINNED : SAME_CORE);
    struct stage stage;
    stage_open(&stage, &shape, servers);
    for (const struct row *row = NULL; (row = next_row(row, &shape, settings));)
        run_row(&stage, row, settings, results);

    report_fields *fields = report_row(results, "caches");
    report_text(fields, "shape", shape.name);
    report_number(fields, "entries", (double)cache_stats(stage.common.cache).entries);
    report_number(fields, "fill_ns", shape.entries ? stage.fill_ns : NAN);
    report_number(fields, "close_ns", stage_close(&stage));
    place(UNPINNED);
    topologies_stop();
}

static const char *run_calls(const struct settings *settings, report *results)
{
    for (const struct shape *shape = shapes; shape < shapes + sizeof shapes / sizeof *shapes;
         shape++) {
        if (is_selected(settings->only_case, shape->name) && next_row(NULL, shape, settings))
            run_shape(*shape, settings, results);
    }
    report_note(results, "Times are for one key, or one collection, and over all threads. Those "
                         "of the CPU are means, for this process and for the servers.");
    report_note(results, SPEEDUP_NOTE);
    return NULL;
}

const struct scenario calls_scenario = {
    .name = "calls",
    .summary = "every public call against the nearest plain hiredis, on small and large inputs",
    .method =
        "The case `small` has 16-byte keys, 64-byte values, batches and collections of 100,\n"
        "and one thread. Each other case changes one thing, and runs the calls that it bears on:\n"
        "1 KiB keys; 1 MiB values, in batches of 8; batches of 10,000; 256 threads, in batches\n"
        "of 10; 10,000,000 entries, which take 5 GiB with Redis; TLS; a cluster; Sentinel.\n"
        "--keys only lowers their counts. Both sides check their results. Except with `threads`,\n"
        "the callers, the library's threads and the servers all share one core.\n",
    .options = "tracking case call threads keys rounds round-time",
    .cases = "small long-keys large-values batches threads entries tls cluster sentinel",
    .defaults = {.tracking = "optin", .rounds = DEFAULT_ROUNDS, .round_time = 0.025},
    .run = run_calls};
