#include "scenarios/hit_race.h"

#include "common/progress.h"
#include "harness/sequence.h"
#include "harness/target.h"
#include "harness/timed_run.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    TURN_ATTEMPTS = 5,
    /* Redis, the library and the peer each hold a copy. */
    MAX_DATA_BYTES = 256 << 20
};

_Static_assert((int)SHORTEST_DRAW % HITS_PER_STEP == 0, "a step must not pass the sequence's end");

struct score {
    const char *peer;
    double speedup;
};

struct cursor {
    size_t position;
    uint64_t first_bytes;
    char padding[CACHE_LINE_PAIR];
};

/* One keyset and sequence, with every subject loaded. The library is subject 0. */
struct heat {
    const struct settings *settings;
    const char *distribution;
    const struct keyset *keys;
    char *sequence;
    size_t length;
    const struct subject *subjects[MAX_CONTENDERS];
    void *states[MAX_CONTENDERS];
    size_t subject_count;
    size_t threads;
    struct cursor *cursors;
    size_t running;
};

static size_t read_step(void *context, size_t thread)
{
    struct heat *heat = context;
    const struct subject *subject = heat->subjects[heat->running];
    struct cursor *cursor = &heat->cursors[thread];
    size_t key_len = heat->keys->key_len;
    cursor->first_bytes +=
        subject->read(heat->states[heat->running], thread,
                      heat->sequence + cursor->position * key_len, key_len, subject->keys_per_step);
    cursor->position = (cursor->position + subject->keys_per_step) & (heat->length - 1);
    return subject->keys_per_step;
}

/* Threads start far apart, so that none finds its keys freshly fetched by another. */
static void rewind_cursors(struct heat *heat, size_t round)
{
    size_t rounds = heat->settings->rounds;
    size_t steps = heat->length / HITS_PER_STEP;
    for (size_t thread = 0; thread < heat->threads; thread++)
        heat->cursors[thread].position =
            steps * (thread * rounds + round) / (heat->threads * rounds) * HITS_PER_STEP;
}

static uint64_t misses_so_far(const struct heat *heat)
{
    const struct subject *subject = heat->subjects[heat->running];
    return subject->misses ? subject->misses(heat->states[heat->running]) : 0;
}

/* A starved I/O thread lets freshness lapse, and reads then go to Redis: such a turn is void. */
static double take_turn(void *context, size_t contender, size_t round)
{
    struct heat *heat = context;
    struct timed_run run = {read_step, heat, heat->threads, .core_each = true};
    heat->running = contender;
    place(heat->subjects[contender]->placement);
    for (int attempt = 0; attempt < TURN_ATTEMPTS; attempt++) {
        rewind_cursors(heat, round);
        run_for(&run, WARM_UP_SHARE * heat->settings->round_time);
        uint64_t misses = misses_so_far(heat);
        struct pace pace = run_for(&run, heat->settings->round_time);
        if (misses_so_far(heat) == misses) {
            place(UNPINNED);
            return pace.ns_each;
        }
    }
    fatal("timed reads missed the cache in %d turns running", TURN_ATTEMPTS);
}

/* Equal sums show that every subject finds the same values, and that none skips the read. */
static void require_same_values(const struct heat *heat, size_t subject)
{
    uint64_t sums[2];
    const size_t pair[2] = {0, subject};
    for (size_t i = 0; i < 2; i++)
        sums[i] = heat->subjects[pair[i]]->read(heat->states[pair[i]], 0, heat->sequence,
                                                heat->keys->key_len, MGET_KEYS);
    if (sums[0] != sums[1])
        fatal("%s and the library return different values", heat->subjects[subject]->name);
}

static void enter(struct heat *heat, const struct subject *subject, size_t threads)
{
    bool is_peer = heat->subject_count > 0;
    if (is_peer && !(is_selected(heat->settings->only_peer, subject->name) &&
                     placement_is_possible(subject->placement)))
        return;
    exit_if_interrupted();
    progress_detail("filling %s", subject->name);
    heat->subjects[heat->subject_count] = subject;
    heat->states[heat->subject_count] = subject->open(heat->keys, threads);
    require_same_values(heat, heat->subject_count++);
}

static void withdraw_down_to(struct heat *heat, size_t count)
{
    while (heat->subject_count > count) {
        heat->subject_count--;
        heat->subjects[heat->subject_count]->close(heat->states[heat->subject_count]);
    }
}

static bool is_best_configuration(const struct heat *heat, const struct standing *standings,
                                  size_t peer)
{
    for (size_t other = 1; other < heat->subject_count; other++) {
        if (strcmp(heat->subjects[other]->name, heat->subjects[peer]->name) == 0 &&
            standings[other].speedup.median < standings[peer].speedup.median)
            return false;
    }
    return true;
}

static report_fields *case_row(const struct hit_race *race, const struct heat *heat)
{
    report_fields *row = report_row(race->results, "cases");
    report_text(row, "case", heat->distribution);
    report_number(row, "keys", (double)heat->keys->count);
    report_number(row, "key_bytes", (double)heat->keys->key_len);
    report_number(row, "value_bytes", (double)heat->keys->value_len);
    report_number(row, "threads", (double)heat->threads);
    return row;
}

static void play_and_report(struct hit_race *race, struct heat *heat)
{
    struct standing standings[MAX_CONTENDERS];
    play_rounds(take_turn, heat, heat->subject_count, race->settings->rounds, standings);
    if (heat->subject_count == 1)
        report_standing(case_row(race, heat), &standings[0], NULL, NULL);
    for (size_t peer = 1; peer < heat->subject_count; peer++) {
        if (!is_best_configuration(heat, standings, peer))
            continue;
        const struct subject *subject = heat->subjects[peer];
        report_fields *row = case_row(race, heat);
        report_standing(row, &standings[0], subject->name, &standings[peer]);
        report_text(row, "configuration", subject->configuration);
        race->scores = must_reallocate(race->scores, race->score_count + 1, sizeof *race->scores);
        race->scores[race->score_count++] =
            (struct score){subject->name, standings[peer].speedup.median};
    }
}

static void race_keys(struct hit_race *race, const char *distribution, const struct keyset *keys)
{
    size_t fewest_threads = race->settings->threads ? race->settings->threads : 1;
    size_t most_threads = race->settings->threads ? race->settings->threads : 2;
    progress_stage("%s, %zu + %zu bytes", distribution, keys->key_len, keys->value_len);
    struct trace order = sequence_draw(distribution, keys->count, keys->key_len);
    struct heat heat = {.settings = race->settings,
                        .distribution = distribution,
                        .keys = keys,
                        .sequence = sequence_spell(&order, keys),
                        .length = order.length,
                        .cursors = must_allocate(most_threads, sizeof *heat.cursors)};
    trace_free(&order);
    target_load(keys);
    enter(&heat, race->library, most_threads);
    for (const struct subject *const *peer = race->peers; *peer; peer++)
        enter(&heat, *peer, most_threads);

    size_t in_process = heat.subject_count;
    for (heat.threads = fewest_threads; heat.threads <= most_threads; heat.threads++) {
        progress_stage("%s, %zu + %zu bytes, %zu thread%s", distribution, keys->key_len,
                       keys->value_len, heat.threads, heat.threads == 1 ? "" : "s");
        if (race->against_redis && heat.threads == 1 && strcmp(distribution, "hot") == 0) {
            enter(&heat, &hiredis_same_core_subject, 1);
            enter(&heat, &hiredis_other_core_subject, 1);
        }
        /* With `--peer none` the library runs alone, for a profiler. */
        const char *only = race->settings->only_peer;
        if (heat.subject_count > 1 || (only && is_selected(only, "none")))
            play_and_report(race, &heat);
        withdraw_down_to(&heat, in_process);
    }
    withdraw_down_to(&heat, 0);
    target_unload();
    free(heat.cursors);
    free(heat.sequence);
}

void hit_race_finish(struct hit_race *race)
{
    double *speedups = must_allocate(race->score_count, sizeof *speedups);
    for (size_t first = 0; first < race->score_count; first++) {
        const char *peer = race->scores[first].peer;
        size_t count = 0;
        for (size_t i = first; peer && i < race->score_count; i++) {
            if (race->scores[i].peer && strcmp(race->scores[i].peer, peer) == 0) {
                speedups[count++] = race->scores[i].speedup;
                race->scores[i].peer = NULL;
            }
        }
        if (count == 0)
            continue;
        struct spread spread = spread_of(speedups, count);
        report_fields *row = report_row(race->results, "summary");
        report_text(row, "peer", peer);
        report_number(row, "cases", (double)count);
        report_number(row, "geometric_mean", spread.geometric_mean);
        report_number(row, "worst_case", spread.lowest);
    }
    free(speedups);
    free(race->scores);
    report_note(race->results, "l1_ns, peer_ns: time per key on each thread, to get it, read its "
                               "first byte and release it.");
    report_note(race->results, SPEEDUP_NOTE);
    if (race->peers_are_ours)
        return;
    report_note(race->results, "The in-process peers do less: none checks a TTL or stays coherent "
                               "with Redis.");
    if (!race->settings->no_huge_pages)
        report_note(race->results, "They use malloc, while the library asks for huge pages; "
                                   "--no-huge-pages evens that out.");
}

void hit_race_run(struct hit_race *race, const char *prefix, struct hit_shape shape)
{
    static const struct {
        const char *name;
        size_t keys;
    } distributions[] = {{"hot", 1}, {"zipf", 100000}, {"uniform", 1000000}};
    const struct settings *settings = race->settings;
    for (size_t i = 0; i < sizeof distributions / sizeof *distributions; i++) {
        bool is_hot = distributions[i].keys == 1;
        if (!is_selected(settings->only_case, distributions[i].name) ||
            (is_hot && race->library == &l1_mget_subject))
            continue;
        size_t fitting = MAX(1, MAX_DATA_BYTES / (shape.key_len + shape.value_len));
        size_t count =
            settings->keys && !is_hot ? settings->keys : MIN(distributions[i].keys, fitting);
        struct keyset keys =
            keyset_make(prefix, shape.key_len - strlen(prefix), count, shape.value_len);
        race_keys(race, distributions[i].name, &keys);
        keyset_free(&keys);
    }
}

const char *hit_race_standard_keys(struct hit_race race)
{
    struct hit_shape shape = {strlen(target_prefix()) + KEY_DIGITS, race.settings->value_size};
    hit_race_run(&race, target_prefix(), shape);
    hit_race_finish(&race);
    return NULL;
}
