#include "source/outage.h"

#include "cache/coherence.h"
#include "source/source.h"

void outage_note_silence(l1_source *source)
{
    atomic_store_explicit(&source->redis_silent_at, clock_now(), memory_order_relaxed);
}

/* Heartbeats end it, but not at once: they are answered even while writes are paused. */
static bool is_silent(l1_source *source, const struct node *node)
{
    uint64_t since = atomic_load_explicit(&source->redis_silent_at, memory_order_relaxed);
    return since != 0 && (clock_now() < time_after(since, source->cache->settings.timeout) ||
                          coherence_confirmed(source->cache, node) < since);
}

bool outage_is_on(l1_source *source, l1_bytes key)
{
    struct node *node = topology_route(source->cache->topology, key);
    return connection_is_unavailable(&node->tracking) ||
           connection_is_unavailable(&node->commands) || is_silent(source, node);
}

uint64_t outage_deadline(const l1_source *source, uint64_t deadline)
{
    return min_u64(deadline, time_after(clock_now(), source->cache->settings.timeout));
}

l1_status outage_await(l1_source *source, struct request *request, const struct node *node,
                       uint64_t deadline)
{
    if (latch_is_open(&request->done) || is_silent(source, node))
        return request_await(request, 0, node->name);
    /* From when it was made, since the caller may have been reading the connection until now. */
    uint64_t until = min_u64(deadline, request->deadline);
    l1_status status = request_await(request, until, node->name);
    if (status == L1_ERR_TIMEOUT && until < deadline)
        outage_note_silence(source);
    return status;
}

l1_status outage_await_and_release(l1_source *source, struct change *change, uint64_t deadline)
{
    if (change == NULL)
        return error_no_memory();
    l1_status status = outage_await(source, &change->request, change->node, deadline);
    request_release(&change->request);
    return status;
}
