/* The public calls on a source as a whole, and its way across fork. */
#include "source/source.h"

#include "source/invalidate.h"
#include "source/options.h"
#include "source/outage.h"
#include "source/refresher.h"
#include "source/workers.h"

#define WARNING_INTERVAL SECOND

static void for_each_condition(l1_source *source, void (*apply)(pthread_cond_t *condition))
{
    apply(&source->refresh_queued);
    apply(&source->guard.permit_returned);
    apply(&source->second_deletes.changed);
    apply(&source->flusher.woken);
    apply(&source->flusher.progressed);
    apply(&source->gather.wanted);
    apply(&source->gather.round_ended);
    apply(&source->replicas.round_ended);
}

static void wake_all(pthread_cond_t *condition)
{
    pthread_cond_broadcast(condition);
}

static void destroy_condition(pthread_cond_t *condition)
{
    pthread_cond_destroy(condition);
}

/* ---- fork ---- */

/* The conditions still count the parent's waiters. */
static void disown(struct heirloom *heirloom)
{
    for_each_condition(CONTAINER_OF(heirloom, l1_source, heirloom), condition_init);
}

/* Loads and requests are also held by threads that the child lacks, so they are never freed. */
static void forget_parents_work(l1_source *source)
{
    if (source->depth == fork_depth())
        return;
    pthread_mutex_lock(&source->lock);
    source->depth = fork_depth();
    source->workers_started = 0;
    fork_abandon(source->loads);
    fork_abandon(source->unanswered);
    fork_abandon(source->flusher.taken);
    source->loads = source->next_renewal = source->refreshes = NULL;
    source->refresh_count = 0;
    source->unanswered = NULL;
    source->flusher.taken = NULL;
    source->flusher.urgent_version = 0;
    source->guard.permits_out = 0;
    source->replicas.in_round = false;
    /* So that the first write waits until the child knows its servers. */
    source->backlog.server_is_safe = false;
    invalidations_drop(source);
    second_deletes_drop(&source->second_deletes);
    gather_drop(&source->gather);
    pthread_mutex_unlock(&source->lock);
}

static l1_status revive(struct heirloom *heirloom)
{
    l1_source *source = CONTAINER_OF(heirloom, l1_source, heirloom);
    forget_parents_work(source);
    return workers_start(source);
}

/* ---- Opening and closing ---- */

static l1_status start(l1_source *source)
{
    l1_status status = stats_init(source, source->options.name);
    if (status == L1_OK)
        status = options_apply(source);
    if (status == L1_OK)
        status = filter_init(source);
    if (status == L1_OK)
        status = tags_init(source);
    if (status == L1_OK)
        status = backlog_init(source);
    if (status == L1_OK)
        status = workers_plan(source);
    if (status == L1_OK)
        status = heirloom_enrol(&source->heirloom);
    return status == L1_OK ? workers_start(source) : status;
}

static void destroy(l1_source *source)
{
    pthread_mutex_lock(&source->lock);
    latch_open(&source->closing);
    for_each_condition(source, wake_all);
    pthread_mutex_unlock(&source->lock);
    workers_stop(source);
    gather_close(source);
    refresher_drop_all(source);
    invalidations_close(source);
    outage_review(source, true);

    heirloom_withdraw(&source->heirloom);
    stats_destroy(source);
    backlog_destroy(&source->backlog);
    tags_destroy(&source->tags);
    filter_destroy(&source->filter);
    for_each_condition(source, destroy_condition);
    pthread_mutex_destroy(&source->lock);
    free(source->workers);
    free(source->rate_key);
    free(source->key_prefix);
    free(source->name);
    free(source);
}

l1_status l1_source_open(l1_cache *cache, const l1_source_options *options, l1_source **source)
{
    if (source == NULL)
        return refuse_null("source");
    *source = NULL;
    l1_source_options checked;
    l1_status status = check_cache(cache);
    if (status == L1_OK)
        status = options_read(options, &checked);
    if (status != L1_OK)
        return status;

    l1_source *opened = aligned_alloc(_Alignof(l1_source), sizeof *opened);
    if (opened == NULL)
        return error_no_memory();
    memset(opened, 0, sizeof *opened);
    opened->cache = cache;
    opened->options = checked;
    opened->depth = fork_depth();
    opened->heirloom.lock = &opened->lock;
    opened->heirloom.disown = disown;
    opened->heirloom.revive = revive;
    mutex_init(&opened->lock);
    for_each_condition(opened, condition_init);
    status = start(opened);
    if (status != L1_OK) {
        destroy(opened);
        return status;
    }
    stats_list(opened);
    *source = opened;
    return L1_OK;
}

void l1_source_close(l1_source *source)
{
    if (source == NULL)
        return;
    forget_parents_work(source);
    uint64_t patience = duration_of(source->options.close_timeout_ms, MILLISECOND);
    source->close_by = time_after(clock_now(), patience);
    if (patience != 0)
        gather_drain(source, source->close_by); /* gather_close reports what is left */
    if (source_has(source, L1_WRITE_BEHIND) && !heirloom_is_dormant(&source->heirloom) &&
        patience != 0 && flusher_drain(source, source->close_by, true) != L1_OK)
        log_line(source->cache->settings.log, L1_LOG_WARNING,
                 "source \"%s\" closes, and leaves any pending writes in Redis: %s", source->name,
                 error_last());
    destroy(source);
}

/* ---- Reporting ---- */

void source_warn(l1_source *source, const char *what)
{
    uint64_t now = clock_now();
    pthread_mutex_lock(&source->lock);
    bool due = now >= source->next_warning_at;
    if (due)
        source->next_warning_at = now + WARNING_INTERVAL;
    pthread_mutex_unlock(&source->lock);
    if (due)
        log_line(source->cache->settings.log, L1_LOG_WARNING, "source \"%s\": %s: %s", source->name,
                 what, error_last());
}

void source_note_cache_failure(l1_source *source)
{
    source_count(source, COUNT_CACHE_WRITE_FAILURES, 1);
    source_warn(source, "a write was accepted, but the cache could not follow it");
}
