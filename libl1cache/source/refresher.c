#include "source/refresher.h"

#include <utlist.h>

#include "source/admission.h"
#include "source/invalidate.h"
#include "source/loading.h"
#include "source/outage.h"

l1_load *refresher_add(l1_source *source, l1_bytes key, uint64_t due_before)
{
    if (source->refresh_count >= source->options.max_queued_refreshes)
        return NULL;
    l1_load *load = load_new(source, key);
    if (load == NULL)
        return NULL;
    load->queued = true;
    load->due_before = due_before;
    DL_APPEND(source->refreshes, load);
    source->refresh_count++;
    pthread_cond_signal(&source->refresh_queued);
    return load;
}

void refresher_take(l1_load *load)
{
    DL_DELETE(load->source->refreshes, load);
    load->source->refresh_count--;
    load->queued = false;
}

/* NULL when the source closes. */
static l1_load *await_work(l1_source *source)
{
    pthread_mutex_lock(&source->lock);
    while (source->refreshes == NULL && !latch_is_open(&source->closing))
        pthread_cond_wait(&source->refresh_queued, &source->lock);
    l1_load *load = latch_is_open(&source->closing) ? NULL : source->refreshes;
    if (load != NULL)
        refresher_take(load);
    pthread_mutex_unlock(&source->lock);
    return load;
}

/* Not if someone else has refreshed it or is doing so, nor if it has gone. */
static bool is_still_due(l1_source *source, l1_load *load, uint64_t now)
{
    if (outage_stops_writes(source, load->key))
        return false;
    struct batch batch = BATCH_INIT(batch);
    struct fill *fill = invalidation_fetch_unless_pending(source, load->key, now, &batch);
    load->snapshot = fill;
    batch_send(&batch, outage_deadline(source, load->deadline));
    if (fill == NULL || outage_await(source, &fill->request, load->deadline) != L1_OK)
        return false;
    struct standing standing = standing_of(fill);
    load->is_refresh = now < standing_stale_until(&standing, source->stale);
    return standing.fresh_until <= max_u64(load->due_before, now) && standing.leased_until <= now;
}

static void refresh(l1_source *source, l1_load *load)
{
    uint64_t now = clock_now();
    load->deadline = time_after(now, source->timeout);
    if (!is_still_due(source, load, now))
        load_end(load);
    else if (admit(source, &load, 1, load->deadline) != 0)
        loading_run(source, &load, 1);
    load_release(load);
}

static void refresh_until_closed(l1_source *source)
{
    unsigned depth = fork_depth();
    /* If a loader forks, the child has refresh threads of its own. */
    for (l1_load *load; depth == fork_depth() && (load = await_work(source)) != NULL;)
        refresh(source, load);
}

void *refresher_run(void *source)
{
    source_host_callbacks(source, refresh_until_closed);
    return NULL;
}

void refresher_drop_all(l1_source *source)
{
    while (source->refresh_count != 0) {
        l1_load *load = source->refreshes;
        refresher_take(load);
        load_end(load);
        load_release(load);
    }
}
