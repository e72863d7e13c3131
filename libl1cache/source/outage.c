#include "source/outage.h"

#include "cache/coherence.h"
#include "source/source.h"

void outage_note_silence(l1_source *source, bool of_reads)
{
    atomic_store_explicit(of_reads ? &source->reads_silent_at : &source->writes_silent_at,
                          clock_now(), memory_order_relaxed);
}

/* A heartbeat ends it, so after l1_sync reads go to Redis again (G4). */
static bool reads_are_silent(l1_source *source, const struct node *node)
{
    uint64_t since = atomic_load_explicit(&source->reads_silent_at, memory_order_relaxed);
    return since != 0 && coherence_confirmed(source->cache, node) < since;
}

/* Heartbeats say nothing about paused writes. It lasts while outage_review keeps noting it. */
static bool writes_are_silent(l1_source *source)
{
    uint64_t since = atomic_load_explicit(&source->writes_silent_at, memory_order_relaxed);
    return since != 0 && clock_now() < since + 2 * OUTAGE_REVIEW_INTERVAL;
}

bool outage_stops_reads(l1_source *source, l1_bytes key)
{
    struct node *node =
        topology_owner(source->cache->topology, topology_slot(source->cache->topology, key));
    return connection_is_unavailable(&node->tracking) || reads_are_silent(source, node);
}

bool outage_stops_writes(l1_source *source, l1_bytes key)
{
    struct node *node =
        topology_owner(source->cache->topology, topology_slot(source->cache->topology, key));
    return connection_is_unavailable(&node->commands) || writes_are_silent(source);
}

uint64_t outage_deadline(const l1_source *source, uint64_t deadline)
{
    return min_u64(deadline, time_after(clock_now(), source->cache->settings.timeout));
}

l1_status outage_await(l1_source *source, struct request *request, uint64_t deadline)
{
    const struct node *node = topology_owner(source->cache->topology, request->slot);
    bool is_read = request->type->repeatable;
    bool waits = !latch_is_open(&request->done) &&
                 !(is_read ? reads_are_silent(source, node) : writes_are_silent(source));
    /* From when it was made, since the caller may have been reading the connection until now. */
    l1_status status = request_await(request, waits ? min_u64(deadline, request->deadline) : 0);
    if (latch_is_open(&request->done))
        return status;
    if (waits && request->deadline <= deadline)
        outage_note_silence(source, is_read);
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
        outage_note_silence(source, request->type->repeatable);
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
