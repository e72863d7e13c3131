#include "source/outage.h"

#include "source/source.h"

/* Relaxed throughout: a silence is a hint, and any recent one serves. */

void outage_note_silence(l1_source *source, unsigned slot, bool of_reads)
{
    struct node *node = topology_owner(source->cache->topology, slot);
    if (node != NULL)
        atomic_store_explicit(of_reads ? &node->reads_silent_at : &node->writes_silent_at,
                              clock_now(), memory_order_relaxed);
}

/*
 * A heartbeat ends that of reads, so after l1_sync they go to Redis again (G4). Heartbeats say
 * nothing about paused writes, whose silence lasts while outage_review keeps noting it.
 */
static bool is_silent(l1_source *source, unsigned slot, bool of_reads)
{
    struct node *node = topology_owner(source->cache->topology, slot);
    if (node == NULL)
        return false;
    uint64_t since = atomic_load_explicit(
        of_reads ? &node->reads_silent_at : &node->writes_silent_at, memory_order_relaxed);
    if (since <= atomic_load_explicit(&source->ignores_silence_until, memory_order_relaxed))
        return false;
    return (of_reads ? node_confirmed(node) < since
                     : clock_now() < since + 2 * OUTAGE_REVIEW_INTERVAL);
}

void outage_try_anyway(l1_source *source)
{
    atomic_store_explicit(&source->ignores_silence_until, clock_now(), memory_order_relaxed);
}

static bool stops(l1_source *source, l1_bytes key, bool reads)
{
    struct topology *topology = source->cache->topology;
    unsigned slot = topology_slot(topology, key);
    return topology_is_unavailable(topology, slot, reads) || is_silent(source, slot, reads);
}

bool outage_stops_reads(l1_source *source, l1_bytes key)
{
    return stops(source, key, true);
}

bool outage_stops_writes(l1_source *source, l1_bytes key)
{
    return stops(source, key, false);
}

uint64_t outage_deadline(const l1_source *source, uint64_t deadline)
{
    return min_u64(deadline, time_after(clock_now(), source->cache->settings.timeout));
}

l1_status outage_await(l1_source *source, struct request *request, uint64_t deadline)
{
    bool is_read = request->type->tracked;
    bool waits = !latch_is_open(&request->done) && !is_silent(source, request->slot, is_read);
    /* From when it was made, since the caller may have been reading the connection until now. */
    l1_status status = request_await(request, waits ? min_u64(deadline, request->deadline) : 0);
    if (latch_is_open(&request->done))
        return status;
    if (waits && request->deadline <= deadline)
        outage_note_silence(source, request->slot, is_read);
    pthread_mutex_lock(&source->lock);
    if (source->unanswered == NULL)
        source->unanswered = request_retain(request);
    pthread_mutex_unlock(&source->lock);
    return status;
}

void outage_review(l1_source *source, bool last_time)
{
    pthread_mutex_lock(&source->lock);
    struct request *request = source->unanswered;
    if (request != NULL && (last_time || latch_is_open(&request->done))) {
        request_release(request);
        source->unanswered = NULL;
    } else if (request != NULL && clock_now() >= request->deadline) {
        outage_note_silence(source, request->slot, request->type->tracked);
    }
    pthread_mutex_unlock(&source->lock);
}

l1_status outage_await_and_release(l1_source *source, struct change *change, uint64_t deadline)
{
    if (change == NULL)
        return error_no_memory();
    l1_status status = outage_await(source, &change->request, deadline);
    request_release(&change->request);
    return status;
}
