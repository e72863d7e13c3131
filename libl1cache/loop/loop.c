/* The public calls on a loop as a whole. */
#include "loop/loop.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/random.h"
#include "loop/flight.h"
#include "loop/task.h"

#define DEFAULT_PENDING 16384
#define DEFAULT_MEMORY (64 * MIB)
#define DEFAULT_THREADS 64

static bool is_inherited(const l1_loop *loop)
{
    return loop->depth != fork_depth();
}

static l1_status closed(void)
{
    return error_set(L1_ERR_CANCELLED, "the loop was closed");
}

l1_status loop_use(const l1_loop *loop)
{
    if (loop == NULL)
        return refuse_null("loop");
    if (is_inherited(loop))
        return error_set(L1_ERR_INVALID,
                         "the loop was opened before fork, and is the parent's; open another");
    return loop->closing ? closed() : L1_OK;
}

static l1_status read_options(const l1_loop_options *given, l1_loop_options *options)
{
    l1_status status = copy_sized(options, sizeof *options, given, "l1_loop_options");
    if (status == L1_OK && options->max_pending > MAX_QUEUED)
        return error_set(L1_ERR_INVALID, "max_pending is %u, and may be at most %u",
                         (unsigned)options->max_pending, (unsigned)MAX_QUEUED);
    if (options->max_pending == 0)
        options->max_pending = DEFAULT_PENDING;
    if (options->max_memory == 0)
        options->max_memory = DEFAULT_MEMORY;
    if (options->max_threads == 0)
        options->max_threads = DEFAULT_THREADS;
    return status;
}

l1_status l1_loop_open(l1_cache *cache, const l1_loop_options *options, l1_loop **loop)
{
    if (loop == NULL)
        return refuse_null("loop");
    *loop = NULL;
    l1_loop_options checked;
    l1_status status = check_cache(cache);
    if (status == L1_OK)
        status = read_options(options, &checked);
    if (status != L1_OK)
        return status;
    l1_loop *opened = malloc(sizeof *opened);
    if (opened == NULL)
        return error_no_memory();
    *opened = (l1_loop){.cache = cache,
                        .options = checked,
                        .depth = fork_depth(),
                        .mailbox = mailbox_open(),
                        .alarm_at = NEVER,
                        .serial = random_seed(), /* so another loop's id names nothing here */
                        .chores.room = checked.max_threads,
                        .endings.room = checked.max_threads,
                        .sync_lane.room = 1};
    if (opened->mailbox == NULL) {
        free(opened);
        return L1_ERR_NO_MEMORY;
    }
    crew_init(&opened->crew, &cache->settings.thread_hook, opened->mailbox);
    *loop = opened;
    return L1_OK;
}

int l1_loop_fd(const l1_loop *loop)
{
    return loop != NULL && !is_inherited(loop) ? alarm_fd(mailbox_alarm(loop->mailbox)) : -1;
}

size_t l1_loop_pending(const l1_loop *loop)
{
    return loop != NULL && !is_inherited(loop) ? loop->pending : 0;
}

/* ---- Running ---- */

/* False once a callback has forked or closed the loop. */
static bool may_go_on(const l1_loop *loop)
{
    return !is_inherited(loop) && loop->mailbox != NULL;
}

static bool has_work(const l1_loop *loop)
{
    return loop->starting != NULL || loop->ended != NULL || loop->to_load != NULL;
}

/* An alarm that is early costs one idle turn, and moving it for every call would cost more. */
static void set_alarm(l1_loop *loop, uint64_t now)
{
    uint64_t next = timers_next(&loop->timers);
    if (next < loop->alarm_at || loop->alarm_at <= now) {
        loop->alarm_at = next;
        alarm_set(mailbox_alarm(loop->mailbox), next);
    }
}

/* Only this calls the program, and at points where the loop's state is whole. */
static void take_turn(l1_loop *loop)
{
    /* An answer that has come counts, even if the program comes for it after the deadline. */
    uint64_t now = clock_now();
    mailbox_collect(loop->mailbox);
    timers_fire(&loop->timers, now);
    tasks_start(loop);
    while (may_go_on(loop) && loop->to_load != NULL)
        flights_call_loader(loop);
    /* Those that end meanwhile wait a turn, so that callbacks cannot starve the program's loop. */
    for (size_t due = loop->ended_count; due > 0 && may_go_on(loop) && loop->ended != NULL; due--) {
        tasks_report_one(loop);
        if (may_go_on(loop) && loop->starting_count >= TASKS_PER_PACKET)
            tasks_start(loop);
    }
    if (!may_go_on(loop))
        return;
    tasks_start(loop);
    set_alarm(loop, now);
    mailbox_rest(loop->mailbox, has_work(loop));
}

/* The handle lasts while any run is on the stack. */
static void leave(l1_loop *loop)
{
    if (--loop->runs == 0 && loop->mailbox == NULL)
        free(loop);
}

void l1_loop_run(l1_loop *loop)
{
    if (loop == NULL || !may_go_on(loop))
        return;
    loop->runs++;
    take_turn(loop);
    leave(loop);
}

void l1_loop_close(l1_loop *loop)
{
    if (loop != NULL && is_inherited(loop))
        fork_abandon(loop);
    if (loop == NULL || is_inherited(loop) || loop->closing)
        return;
    loop->closing = true;
    loop->runs++;
    closed();
    tasks_abandon_all(loop);
    flights_abandon_all(loop);
    /* A turn comes first: until one ends, the letters for a callback that closes wake nobody. */
    for (take_turn(loop); !is_inherited(loop) && (has_work(loop) || loop->crew.jobs_out != 0);
         take_turn(loop))
        alarm_await(mailbox_alarm(loop->mailbox));
    if (is_inherited(loop))
        return;
    crew_destroy(&loop->crew);
    mailbox_close(loop->mailbox);
    loop->mailbox = NULL;
    stations_free(loop);
    free(loop->slots);
    leave(loop);
}
