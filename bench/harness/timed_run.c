#include "harness/timed_run.h"

#include "common/fatal.h"
#include "common/meters.h"
#include "common/progress.h"
#include "harness/placement.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct start {
    pthread_barrier_t ready;
    _Atomic uint64_t time_ns;
};

struct worker {
    const struct timed_run *run;
    struct start *start;
    size_t index;
    uint64_t duration_ns;
    pthread_t thread;
    uint64_t operations, end_ns;
};

pthread_t start_thread(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    int error = pthread_create(&thread, NULL, body, argument);
    if (error)
        fatal("cannot start a thread: %s", strerror(error));
    return thread;
}

void wait_until(uint64_t deadline_ns)
{
    for (uint64_t now = now_ns(); now < deadline_ns && !interrupted(); now = now_ns()) {
        if (deadline_ns - now > NS_PER_SECOND / 2)
            progress_detail("%.0f s left", to_seconds(deadline_ns - now));
        sleep_until(MIN(deadline_ns, now + NS_PER_SECOND));
    }
}

/* The first worker past the barrier starts the clock, so a late one does not run on alone. */
static uint64_t common_start(_Atomic uint64_t *start_ns)
{
    uint64_t unset = 0;
    atomic_compare_exchange_strong(start_ns, &unset, now_ns());
    return *start_ns;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    const struct timed_run *run = worker->run;
    if (run->core_each && run->threads > 1 && run->threads <= core_count())
        pin_to_core(worker->index);
    pthread_barrier_wait(&worker->start->ready);
    uint64_t deadline_ns = common_start(&worker->start->time_ns) + worker->duration_ns;
    uint64_t operations = 0;
    uint64_t now;
    size_t done;
    do {
        done = run->step(run->context, worker->index);
        operations += done;
        now = now_ns();
    } while (done > 0 && now < deadline_ns && !interrupted());
    worker->operations = operations;
    worker->end_ns = now;
    return NULL;
}

struct pace run_for(const struct timed_run *run, double seconds)
{
    struct start start = {.time_ns = 0};
    pthread_barrier_init(&start.ready, NULL, (unsigned)run->threads);
    struct worker *workers = must_allocate(run->threads, sizeof *workers);
    for (size_t i = 0; i < run->threads; i++) {
        workers[i] =
            (struct worker){.run = run, .start = &start, .index = i, .duration_ns = to_ns(seconds)};
        workers[i].thread = start_thread(work, &workers[i]);
    }
    /* A shorter run has no need of a countdown, which would only disturb it. */
    if (seconds > 1)
        wait_until(now_ns() + to_ns(seconds));
    struct pace pace = {0};
    uint64_t end_ns = 0;
    for (size_t i = 0; i < run->threads; i++) {
        pthread_join(workers[i].thread, NULL);
        pace.operations += workers[i].operations;
        end_ns = MAX(end_ns, workers[i].end_ns);
    }
    free(workers);
    pthread_barrier_destroy(&start.ready);
    exit_if_interrupted();
    pace.per_second = (double)pace.operations / to_seconds(end_ns - start.time_ns);
    pace.ns_each = (double)run->threads * (double)NS_PER_SECOND / pace.per_second;
    return pace;
}
