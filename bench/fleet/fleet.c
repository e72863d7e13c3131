#include "fleet/fleet.h"

#include "common/fatal.h"
#include "common/meters.h"
#include "common/progress.h"
#include "fleet/shared.h"
#include "harness/cache.h"
#include "harness/target.h"
#include "harness/timed_run.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define WATCH_INTERVAL_NS (10 * NS_PER_MILLISECOND)

struct board {
    pthread_barrier_t meeting;
    _Atomic uint64_t start_ns, waits, fenced;
    struct tally tallies[]; /* by reader */
};

static const struct fleet_plan *running_plan;
static struct board *board;

void fleet_meet(void)
{
    pthread_barrier_wait(&board->meeting);
}

/* One reader speaks for each process. Without a source, every count is 0. */
static l1_source_stats process_stats(const struct reader *reader)
{
    l1_source_stats stats = L1_SOURCE_STATS_INIT;
    if (reader->source && reader->number % running_plan->threads == 0)
        l1_source_get_stats(reader->source, &stats);
    return stats;
}

static void *run_reader(void *argument)
{
    struct reader *reader = argument;
    origin_connect();
    fleet_meet();
    if (running_plan->warm_up)
        running_plan->warm_up(reader);
    memset(reader->tally, 0, sizeof *reader->tally);
    fleet_meet();
    l1_source_stats before = process_stats(reader);
    if (reader->number == 0) {
        origin_reset_meter();
        board->start_ns = now_ns();
    }
    fleet_meet();
    reader->start_ns = board->start_ns;
    running_plan->work(reader);
    /* Closing down takes CPU time from those who are still being timed. */
    fleet_meet();
    l1_source_stats after = process_stats(reader);
    board->waits += after.waits - before.waits;
    board->fenced += after.fenced - before.fenced;
    origin_disconnect();
    return NULL;
}

static void run_process(const struct fleet_plan *plan, size_t process)
{
    l1_cache *cache = target_open_cache(0, 0);
    l1_source *source = plan->plain ? NULL : cache_open_source(cache, &plan->source);
    struct reader *readers = must_allocate(plan->threads, sizeof *readers);
    pthread_t *threads = must_allocate(plan->threads, sizeof *threads);
    for (size_t i = 0; i < plan->threads; i++) {
        size_t number = process * plan->threads + i;
        readers[i] = (struct reader){.number = number,
                                     .count = plan->processes * plan->threads,
                                     .keys = plan->keys,
                                     .cache = cache,
                                     .source = source,
                                     .ttl_ms = plan->source.ttl_ms,
                                     .context = plan->context,
                                     .tally = &board->tallies[number]};
        threads[i] = start_thread(run_reader, &readers[i]);
    }
    for (size_t i = 0; i < plan->threads; i++)
        pthread_join(threads[i], NULL);
    free(threads);
    free(readers);
    l1_source_close(source);
    l1_close(cache);
}

pid_t fleet_fork(void)
{
    pid_t parent = getpid();
    pid_t child = fork();
    if (child < 0)
        fatal("cannot start a process: %s", strerror(errno));
    if (child > 0)
        return child;
    /* The server and its files are the parent's to remove. */
    on_early_exit(NULL);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        _exit(EXIT_FAILURE);
    return 0;
}

static pid_t start_process(const struct fleet_plan *plan, size_t process)
{
    pid_t child = fleet_fork();
    if (child > 0)
        return child;
    run_process(plan, process);
    _exit(EXIT_SUCCESS);
}

/* Returns whether all ended well. After a failure the rest would wait for ever, and are killed. */
static bool watch(const struct fleet_plan *plan, pid_t *children)
{
    bool well = true;
    for (size_t left = plan->processes; left > 0;) {
        sleep_until(now_ns() + WATCH_INTERVAL_NS);
        uint64_t start_ns = board->start_ns;
        if (plan->kill_redis_after > 0 && start_ns &&
            now_ns() >= start_ns + to_ns(plan->kill_redis_after))
            redis_server_kill(target_private_server());
        for (size_t i = 0; i < plan->processes; i++) {
            int status;
            if (children[i] && (!well || interrupted()))
                kill(children[i], SIGKILL);
            if (children[i] && waitpid(children[i], &status, WNOHANG) == children[i]) {
                well = well && status == 0;
                children[i] = 0;
                left--;
            }
        }
    }
    return well;
}

static void add_up(struct fleet_outcome *outcome, size_t readers)
{
    memset(outcome, 0, sizeof *outcome);
    for (const struct tally *part = board->tallies; part < board->tallies + readers; part++) {
        histogram_merge(&outcome->tally.latency, &part->latency);
        histogram_merge(&outcome->tally.extra, &part->extra);
        outcome->tally.failures += part->failures;
        outcome->tally.own_loads += part->own_loads;
    }
    outcome->origin = origin_read_meter();
    outcome->waits = board->waits;
    outcome->fenced = board->fenced;
}

static report_fields *add_row(report *results, const char *name, const struct fleet_outcome *seen)
{
    report_fields *row = report_row(results, "cases");
    report_text(row, "case", name);
    report_number(row, "reads", (double)seen->tally.latency.count);
    report_number(row, "failed", (double)seen->tally.failures);
    report_number(row, "queries", (double)seen->origin.queries);
    report_latency(row, &seen->tally.latency);
    return row;
}

const struct fleet_outcome *fleet_run(const struct fleet_plan *plan, report *results)
{
    static struct fleet_outcome outcome;
    progress_stage("%s", plan->name);
    size_t readers = plan->processes * plan->threads;
    size_t board_size = sizeof *board + readers * sizeof *board->tallies;
    running_plan = plan;
    board = shared_allocate(board_size);
    pthread_barrierattr_t across_processes;
    pthread_barrierattr_init(&across_processes);
    pthread_barrierattr_setpshared(&across_processes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&board->meeting, &across_processes, (unsigned)readers);
    pthread_barrierattr_destroy(&across_processes);

    pid_t *children = must_allocate(plan->processes, sizeof *children);
    for (size_t i = 0; i < plan->processes; i++)
        children[i] = start_process(plan, i);
    bool well = watch(plan, children);
    free(children);
    exit_if_interrupted();
    if (!well)
        fatal("a process failed in the case %s", plan->name);

    add_up(&outcome, readers);
    outcome.row = add_row(results, plan->name, &outcome);
    shared_free(board, board_size);
    running_plan = NULL;
    return &outcome;
}

void fleet_reset_redis(void)
{
    redis_server *server = target_private_server();
    if (!redis_server_restart(server))
        fatal("%s", server->error);
}
