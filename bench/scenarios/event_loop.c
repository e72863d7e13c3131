/* The calls for event loops: hits against l1_get, and misses against a pipeline on hiredis. */
#include "scenarios/call_race.h"
#include "scenarios/hit_race.h"
#include "scenarios/scenario.h"

#include "common/progress.h"
#include "harness/cache.h"
#include "harness/commands.h"
#include "harness/target.h"

#include <poll.h>
#include <sys/param.h>

enum {
    OUTSTANDING = 256,
    SLICE = OUTSTANDING / 4,
    KEYS_PER_CALL = 32 * OUTSTANDING /* so that filling and draining the pipeline count little */
};

static const char *run_loop_hits(const struct settings *settings, report *results)
{
    static const struct subject *const peers[] = {&l1_loop_get_subject, NULL};
    return hit_race_standard_keys(
        (struct hit_race){settings, results, &l1_get_subject, peers, .peers_are_ours = true});
}

/* ---- Misses ---- */

struct pipeline {
    const struct call *call;
    l1_loop *loop;
    size_t asked;
};

static void ask_next(struct pipeline *pipeline);

static void on_value(void *pipeline, const l1_result *result)
{
    cache_require(result->status, "l1_loop_get");
    l1_release(result->values);
    ask_next(pipeline);
}

static void ask_next(struct pipeline *pipeline)
{
    const struct call *call = pipeline->call;
    if (pipeline->asked == call->count)
        return;
    l1_call pending = L1_CALL_INIT(on_value, pipeline);
    l1_bytes key = keyset_key(call->keys, call->first + pipeline->asked++);
    l1_value value;
    l1_status status = l1_loop_get(pipeline->loop, key, NULL, &value, &pending);
    if (status != L1_PENDING)
        fatal("a read that should have missed gave %s", l1_status_name(status));
}

static void get_on_loop(const struct call *call)
{
    struct pipeline pipeline = {.call = call};
    cache_require(l1_loop_open(call->cache, NULL, &pipeline.loop), "l1_loop_open");
    for (size_t i = 0; i < OUTSTANDING; i++)
        ask_next(&pipeline);
    while (l1_loop_pending(pipeline.loop) > 0) {
        poll(&(struct pollfd){.fd = l1_loop_fd(pipeline.loop), .events = POLLIN}, 1, -1);
        l1_loop_run(pipeline.loop);
    }
    l1_loop_close(pipeline.loop);
}

/* Sends `step` more keys whenever as many have been answered. */
static void get_by_hand(const struct call *call, size_t step)
{
    for (size_t asked = 0, answered = 0; answered < call->count;) {
        for (; asked < MIN(call->count, answered + OUTSTANDING); asked++)
            command_append_tracked_get(call->redis, keyset_key(call->keys, call->first + asked));
        command_flush(call->redis);
        size_t count = MIN(step, asked - answered);
        command_discard_replies(call->redis, TRACKED_GET_REPLIES * count);
        answered += count;
    }
}

static void get_in_batches(const struct call *call)
{
    get_by_hand(call, OUTSTANDING);
}

static void get_in_slices(const struct call *call)
{
    get_by_hand(call, SLICE);
}

static const char *run_loop_misses(const struct settings *settings, report *results)
{
    static const struct client library = {.name = "libl1cache", .call = get_on_loop};
    static const struct client batched = {"batched", get_in_batches, .kind = TRACKED_HIREDIS};
    static const struct client sliding = {"sliding", get_in_slices, .kind = TRACKED_HIREDIS};
    static const struct call_case misses = {"get", KEYS_PER_CALL, &library,
                                            .peers = {&batched, &sliding}};
    struct keyset keys = target_keyset(settings->keys, settings->value_size);
    progress_stage("misses on an event loop");
    target_load(&keys);
    call_race_run(&misses, &keys, settings, results);
    target_unload();
    keyset_free(&keys);
    call_race_finish(results);
    report_note(results, "batched: sends 256 keys and reads their replies. sliding: sends 64 more "
                         "whenever 64 are answered. Neither keeps values.");
    return NULL;
}

const struct scenario loop_hits_scenario = {
    .name = "loop-hits",
    .summary = "l1_loop_get hits against l1_get hits",
    .method = "The cases of `hits`, with a loop on each thread. The speedup is the cost of\n"
              "l1_loop_get over that of l1_get.\n",
    .options = "case threads keys value-size memory no-huge-pages rounds round-time",
    .cases = "hot zipf uniform",
    .defaults = {.value_size = DEFAULT_VALUE_SIZE, .rounds = DEFAULT_ROUNDS, .round_time = 0.1},
    .run = run_loop_hits};

const struct scenario loop_misses_scenario = {
    .name = "loop-misses",
    .summary = "misses from one event loop against a tracked pipeline on hiredis",
    .method = "Each side keeps 256 reads outstanding, as CLIENT CACHING YES, GET and PTTL. Every\n"
              "turn starts with an empty cache and reads no key twice. With a private Redis, the\n"
              "loop and the I/O thread are pinned to the server's core, and then to another.\n",
    .options = "url prefix case peer keys value-size rounds round-time",
    .cases = "get-same-core get-other-core",
    .peers = "batched sliding",
    .defaults = {.keys = 200000,
                 .value_size = DEFAULT_VALUE_SIZE,
                 .rounds = DEFAULT_ROUNDS,
                 .round_time = 0.2},
    .run = run_loop_misses};
