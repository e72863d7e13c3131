#include "scenarios/filter_cost.h"

#include "harness/cache.h"
#include "harness/rounds.h"
#include "harness/sequence.h"
#include "harness/target.h"
#include "harness/timed_run.h"
#include "subjects/subject.h"

#include <stdlib.h>

enum call {
    HIT,
    CHECK_KNOWN,
    CHECK_UNKNOWN,
    DENIED_GET,
    CALL_COUNT
};

static const char *const call_names[CALL_COUNT] = {"l1_get, a hit", "l1_source_may_exist, true",
                                                   "l1_source_may_exist, false",
                                                   "l1_source_get, denied"};

struct contest {
    l1_cache *cache;
    l1_source *source;
    double round_time;
    char *known, *denied; /* two sequences in the same order */
    size_t key_len, length, position;
    enum call running;
};

HIT_FUNCTION check(void *source, l1_bytes key)
{
    return l1_source_may_exist(source, key);
}

HIT_FUNCTION get_denied(void *source, l1_bytes key)
{
    l1_value value;
    return l1_source_get(source, key, &value) != L1_NOT_FOUND;
}

static size_t call_step(void *context, size_t thread)
{
    struct contest *contest = context;
    size_t len = contest->key_len;
    bool known = contest->running == HIT || contest->running == CHECK_KNOWN;
    const char *keys = (known ? contest->known : contest->denied) + contest->position * len;
    contest->position = (contest->position + HITS_PER_STEP) & (contest->length - 1);
    if (contest->running == HIT) {
        l1_get_subject.read(contest->cache, thread, keys, len, HITS_PER_STEP);
        return HITS_PER_STEP;
    }
    uint64_t passed = contest->running == DENIED_GET
                          ? hit_loop(get_denied, contest->source, keys, len, HITS_PER_STEP)
                          : hit_loop(check, contest->source, keys, len, HITS_PER_STEP);
    if (passed != (known ? HITS_PER_STEP : 0))
        fatal("the filter %s", known ? "denied a key that was added" : "changed its answer");
    return HITS_PER_STEP;
}

static double time_call(void *context, size_t call, size_t round)
{
    (void)round;
    struct contest *contest = context;
    struct timed_run run = {call_step, contest, .threads = 1};
    contest->running = (enum call)call;
    run_for(&run, WARM_UP_SHARE * contest->round_time);
    return run_for(&run, contest->round_time).ns_each;
}

/* As many as there are rows. The few unknown keys that pass would time a load instead. */
static struct keyset find_denied(l1_source *source, const struct keyset *keys,
                                 const struct keyset *rows)
{
    struct keyset denied = *rows;
    denied.names = must_allocate(rows->count, rows->key_len);
    for (size_t found = 0, next = rows->count; found < rows->count; next++) {
        if (next == keys->count)
            fatal("the filter denies too few unknown keys to time it");
        l1_bytes key = keyset_key(keys, next);
        if (!l1_source_may_exist(source, key))
            memcpy(denied.names + found++ * key.len, key.data, key.len);
    }
    return denied;
}

void filter_cost_run(const struct settings *settings, const l1_source_options *options,
                     const struct keyset *keys, const struct keyset *rows, report *results)
{
    static const char *const distributions[] = {"hot", "uniform"};
    target_load(rows);
    struct contest contest = {.cache = cache_open_full(rows),
                              .round_time = settings->round_time,
                              .key_len = keys->key_len};
    contest.source = cache_open_source(contest.cache, options);
    struct keyset denied = find_denied(contest.source, keys, rows);
    for (size_t i = 0; i < sizeof distributions / sizeof *distributions; i++) {
        struct trace order = sequence_draw(distributions[i], rows->count, rows->key_len);
        contest.known = sequence_spell(&order, rows);
        contest.denied = sequence_spell(&order, &denied);
        contest.length = order.length;
        contest.position = 0;
        struct standing standings[CALL_COUNT];
        play_rounds(time_call, &contest, CALL_COUNT, settings->rounds, standings);
        for (size_t call = 0; call < CALL_COUNT; call++) {
            report_fields *row = report_row(results, "cost");
            report_text(row, "keys", distributions[i]);
            report_text(row, "call", call_names[call]);
            report_number(row, "ns", standings[call].ns);
            report_number(row, "in_hits", standings[call].speedup.median);
        }
        free(contest.known);
        free(contest.denied);
        trace_free(&order);
    }
    keyset_free(&denied);
    l1_source_close(contest.source);
    l1_close(contest.cache);
    target_unload();
    report_note(results, "in_hits: the median ratio to a hit, on one key or on as many as there "
                         "are rows.");
}
