#include "source/workers.h"

#include "source/invalidate.h"
#include "source/loading.h"
#include "source/outage.h"
#include "source/refresher.h"

/* A lease is then renewed at half its length, at the latest. */
#define CHECKS_PER_LEASE 4

#define MAX_SINGLE_WORKERS 3

struct worker {
    const char *name;
    void *(*run)(void *source);
    void (*stop)(l1_source *source); /* for one that outlasts the start of a close */
    pthread_t thread;
};

static void *keep_house(void *argument)
{
    l1_source *source = argument;
    uint64_t age = source->lease / CHECKS_PER_LEASE;
    uint64_t interval = min_u64(age, OUTAGE_REVIEW_INTERVAL);
    struct backlog_survey survey = {.query = NULL};
    for (uint64_t next = clock_now() + interval; !latch_wait(&source->others_ended, next);) {
        bool has_more = loading_renew(source, age);
        flusher_renew(source, age);
        backlog_survey(source, &survey);
        outage_review(source, false);
        next = clock_now() + interval;
        if (invalidations_retry(source) || has_more)
            next = 0;
        else
            tags_prune(source, clock_now() + interval / 4);
    }
    query_release(survey.query);
    return NULL;
}

static void stop_keeping_house(l1_source *source)
{
    latch_open(&source->others_ended);
}

static void plan(l1_source *source, bool wanted, struct worker worker)
{
    if (wanted)
        source->workers[source->worker_count++] = worker;
}

/* They end in reverse, since callbacks need their leases renewed and may ask for second deletes. */
l1_status workers_plan(l1_source *source)
{
    size_t gatherers = source->gather_interval != 0 ? source->options.gather_threads : 0;
    source->workers = calloc(MAX_SINGLE_WORKERS + gatherers + source->options.refresh_threads,
                             sizeof *source->workers);
    if (source->workers == NULL)
        return error_no_memory();
    plan(source, true,
         (struct worker){.name = "l1cache-source", .run = keep_house, .stop = stop_keeping_house});
    plan(source, source->origin_lag != 0,
         (struct worker){
             .name = "l1cache-delete", .run = second_deletes_run, .stop = second_deletes_stop});
    plan(source, source_has(source, L1_WRITE_BEHIND),
         (struct worker){.name = "l1cache-flush", .run = flusher_run});
    for (size_t i = 0; i < gatherers; i++)
        plan(source, true, (struct worker){.name = "l1cache-gather", .run = gather_run});
    for (size_t i = 0; i < source->options.refresh_threads; i++)
        plan(source, true, (struct worker){.name = "l1cache-refresh", .run = refresher_run});
    return L1_OK;
}

l1_status workers_start(l1_source *source)
{
    for (; source->workers_started < source->worker_count; source->workers_started++) {
        struct worker *worker = &source->workers[source->workers_started];
        l1_status status = thread_start(&source->cache->settings.thread_hook, &worker->thread,
                                        worker->name, worker->run, source);
        if (status != L1_OK)
            return status;
    }
    return L1_OK;
}

void workers_stop(l1_source *source)
{
    while (source->workers_started != 0) {
        const struct worker *worker = &source->workers[--source->workers_started];
        if (worker->stop != NULL)
            worker->stop(source);
        pthread_join(worker->thread, NULL);
    }
}

void source_host_callbacks(l1_source *source, void (*work)(l1_source *source))
{
    const l1_source_options *options = &source->options;
    if (options->thread_start != NULL)
        options->thread_start(options->context);
    work(source);
    if (options->thread_stop != NULL)
        options->thread_stop(options->context);
}
