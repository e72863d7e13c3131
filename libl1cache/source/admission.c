#include "source/admission.h"

#include "source/delivery.h"
#include "source/loading.h"
#include "source/outage.h"

/* ---- Leases ---- */

static void go_offline(l1_load *load)
{
    request_release(&load->snapshot->request);
    load->snapshot = NULL;
}

/* Returns whether the load may go ahead. */
static bool take_claim(l1_load *load, struct batch *releases)
{
    l1_source *source = load->source;
    struct change *claim = load->change;
    l1_status status =
        claim != NULL ? outage_await(source, &claim->request, load->deadline) : error_no_memory();
    if (claim != NULL && status == L1_OK) {
        memcpy(load->lease.digest, claim->text, sizeof claim->text);
        pthread_mutex_lock(&source->lock);
        load->renewed_at = clock_now();
        pthread_mutex_unlock(&source->lock);
    }
    if (claim != NULL)
        request_release(&claim->request);
    if (status >= 0)
        return status == L1_OK;

    /* A claim that is only late is followed, on the same connection, by its release. */
    bool out_of_time = status == L1_ERR_TIMEOUT && clock_now() >= load->deadline;
    if (status == L1_ERR_AUTH || status == L1_ERR_NO_MEMORY || out_of_time)
        load_take_error(load);
    else
        go_offline(load);
    if (status == L1_ERR_TIMEOUT)
        lease_release(load, releases);
    /* The old value will do until Redis is back. */
    return load->outcome >= 0 && !load->is_refresh;
}

static void claim_window(l1_load **loads, size_t count, bool *granted)
{
    l1_source *source = loads[0]->source;
    struct batch batch = BATCH_INIT(batch);
    for (size_t i = 0; i < count; i++) {
        if (!load_is_offline(loads[i]) && outage_stops_writes(source, loads[i]->key))
            go_offline(loads[i]);
        if (!load_is_offline(loads[i]))
            loads[i]->change = lease_claim(loads[i], &batch);
    }
    batch_send(&batch, outage_deadline(source, loads[0]->deadline));
    for (size_t i = 0; i < count; i++)
        granted[i] = load_is_offline(loads[i]) || take_claim(loads[i], &batch);
    batch_send(&batch, DO_NOT_READ);
}

/* ---- Pending writes ---- */

static void take_pending_write(l1_load *load, l1_bytes record)
{
    l1_write write = backlog_decode(load->key, record);
    if (write.deleted)
        load->outcome = L1_NOT_FOUND;
    else if (l1_load_set_value(load, write.value) == L1_OK)
        load->outcome = L1_OK;
    source_count(load->source, COUNT_REDIS_HITS, 1);
    /* Only the loader knows its tags, or what the origin will make of it. */
    load->do_not_store = source_has(load->source, L1_USE_TAGS | L1_DELETE_ON_PUT);
}

/* Returns whether the origin is to be asked. */
static bool take_finding(l1_load *load, bool was_sent)
{
    l1_source *source = load->source;
    l1_status status = was_sent ? L1_ERR_NO_MEMORY : source_is_down(source);
    if (load->query != NULL)
        status = outage_await(source, &load->query->request, load->deadline);
    else if (was_sent)
        error_no_memory();
    if (load->query != NULL && status == L1_OK)
        take_pending_write(load, query_text(load->query, 0));
    query_release(load->query);
    load->query = NULL;
    if (status >= 0)
        return status == L1_NOT_STORED;
    if (status_is_outage(status) && source_has(source, L1_STALE_WHEN_DOWN) && !load->is_refresh &&
        clock_now() < load->deadline) {
        load->may_be_outdated = true;
        return true;
    }
    error_set(status, "\"%.64s\" may have a pending write, so the origin cannot answer for it: %s",
              printable(load->key).text, error_last());
    load_take_error(load);
    return false;
}

/*
 * After the claim: a write that is accepted later revokes the lease, and one that has left the
 * backlog by now is in the origin.
 */
static void search_window(l1_load **loads, size_t count, bool *needs_origin)
{
    l1_source *source = loads[0]->source;
    struct batch batch = BATCH_INIT(batch);
    bool sends = !outage_stops_writes(source, source->backlog.keys[BACKLOG_RECORDS]);
    for (size_t i = 0; sends && i < count; i++)
        loads[i]->query = backlog_find(source, loads[i]->key, &batch);
    batch_send(&batch, outage_deadline(source, loads[0]->deadline));
    for (size_t i = 0; i < count; i++)
        needs_origin[i] = take_finding(loads[i], sends);
}

/* ---- The whole ---- */

/* Moves those that may go ahead to the front, and returns how many. */
static size_t sift(l1_load **loads, size_t count,
                   void (*try_window)(l1_load **loads, size_t count, bool *granted))
{
    size_t kept = 0;
    for (size_t first = 0; first < count; first += REQUESTS_AT_ONCE) {
        bool granted[REQUESTS_AT_ONCE];
        size_t size = min_u64(count - first, REQUESTS_AT_ONCE);
        try_window(loads + first, size, granted);
        for (size_t i = 0; i < size; i++) {
            l1_load *load = loads[first + i];
            if (granted[i]) {
                loads[first + i] = loads[kept];
                loads[kept++] = load;
            }
        }
    }
    return kept;
}

static void refuse(l1_source *source, l1_load **loads, size_t count, bool claimed)
{
    struct batch batch = BATCH_INIT(batch);
    source_count(source, COUNT_REFUSALS, count);
    for (size_t i = 0; i < count; i++)
        load_take_error(loads[i]);
    for (size_t i = 0; claimed && i < count; i++) {
        if (!load_is_offline(loads[i]))
            lease_release(loads[i], &batch);
    }
    batch_send(&batch, DO_NOT_READ);
}

static void note_start(l1_source *source, l1_load **loads, size_t count)
{
    uint64_t tag_stamp = 0;
    if (count != 0 && source_has(source, L1_USE_TAGS))
        tag_stamp = tags_watch(source, loads[0]->deadline);
    for (size_t i = 0; i < count; i++) {
        if (load_is_watched(loads[i]))
            watch_begin(source->cache, &loads[i]->watch, loads[i]->key);
        source_count(source, COUNT_OFFLINE_LOADS, load_is_offline(loads[i]));
        source_count(source, COUNT_REFRESHES, loads[i]->is_refresh);
        loads[i]->tag_stamp = tag_stamp;
        loads[i]->began = clock_now();
    }
    source_count(source, COUNT_LOADS, count);
}

size_t admit(l1_source *source, l1_load **loads, size_t count, uint64_t wait_until)
{
    /* The limits protect the origin, and must not hide a pending write when that is down. */
    bool claims_first = source_has(source, L1_WRITE_BEHIND);
    size_t open = count;
    if (claims_first) {
        size_t claimed = sift(loads, count, claim_window);
        open = sift(loads, claimed, search_window);
        deliver(source, loads + open, claimed - open);
    }

    /* A loader that reads other keys has passed the breaker, and holds a permit already. */
    bool wants_permit = open != 0 && !loading_is_nested(source);
    pthread_mutex_lock(&source->lock);
    bool entered = !wants_permit || guard_enter(source, wait_until) == L1_OK;
    pthread_mutex_unlock(&source->lock);
    if (!entered) {
        refuse(source, loads, open, claims_first);
        open = 0;
    }
    if (!claims_first)
        open = sift(loads, open, claim_window);
    if (open != 0 && guard_pace(source, open, load_is_offline(loads[0]), wait_until,
                                loads[0]->deadline) != L1_OK) {
        refuse(source, loads, open, true);
        open = 0;
    }
    /* The permit goes back when the first load ends, which is after the loader has returned. */
    pthread_mutex_lock(&source->lock);
    loads[0]->has_permit = entered && wants_permit;
    pthread_mutex_unlock(&source->lock);
    for (size_t i = open; i < count; i++)
        load_end(loads[i]);
    note_start(source, loads, open);
    return open;
}
