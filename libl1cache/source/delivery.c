#include "source/delivery.h"

#include "source/invalidate.h"
#include "source/outage.h"

static bool is_to_be_stored(const l1_load *load)
{
    return (load->outcome == L1_OK || load->outcome == L1_NOT_FOUND) && !load->do_not_store &&
           !load->may_be_outdated;
}

static void end_offline(l1_load *load)
{
    bool absent = load->outcome == L1_NOT_FOUND;
    uint64_t ttl = is_to_be_stored(load) ? ttl_for(load->source, load->ttl_ms, absent) : 0;
    /* Any write that a reader who began before now has to see has opened the watch by now. */
    uint64_t now = clock_now();
    if (ttl != 0 && !latch_is_open(&load->watch.changed))
        load->shareable_until =
            min_u64(now, time_after(load->began, load->source->cache->settings.max_staleness));
    if (ttl != 0)
        coherence_keep_private(
            load->source->cache, &load->watch,
            (struct store_item){.key = load->key,
                                .value = {load->value, absent ? 0 : load->value_len},
                                .absent = absent,
                                .expiry = time_after(now, ttl)});
    watch_end(load->source->cache, &load->watch);
}

static struct terms terms_of(const l1_load *load)
{
    bool absent = load->outcome == L1_NOT_FOUND;
    uint64_t ttl = ttl_for(load->source, load->ttl_ms, absent);
    /* The writer will remove this, unless it dies. For write-behind, a flusher sees to that. */
    if (!load_is_offline(load) && !source_has(load->source, L1_WRITE_BEHIND) &&
        standing_of(load->snapshot).is_being_written)
        ttl = min_u64(ttl, INTENT_LIFE);
    if (!absent)
        return terms_of_value(load->source, (l1_bytes){load->value, load->value_len}, ttl);
    return ttl != 0 ? (struct terms){ms_of_ttl(ttl), {ABSENCE_RECORD}} : (struct terms){.ms = 1};
}

static bool needs_verdict(const l1_load *load)
{
    return is_to_be_stored(load) ||
           (load->needs_verdict && (load->outcome == L1_OK || load->outcome == L1_NOT_FOUND));
}

static bool needs_tagging(const l1_load *load)
{
    return load->tag_count != 0 && needs_verdict(load) && !load_is_offline(load);
}

static void send_tags(l1_load *load, struct batch *batch)
{
    if (needs_verdict(load))
        load->terms = terms_of(load);
    if (needs_tagging(load))
        load->query = tags_attach(load->source,
                                  &(struct tagging){load->key, load->tags, load->tag_count,
                                                    load->tag_stamp, load->terms.ms},
                                  batch);
}

static void send_result(l1_load *load, uint64_t tagging_began, struct batch *batch)
{
    l1_source *source = load->source;
    load->change = NULL;
    /* It is marked stale, so it may as well spare the origin the waiters' loads. */
    if (load->may_be_outdated && !load->do_not_store)
        load->shareable_until = clock_now();
    if (load_is_watched(load))
        end_offline(load);
    if (load_is_offline(load))
        return;
    bool overtaken =
        (needs_tagging(load) && !tags_await(source, load->query, tagging_began, load->deadline)) ||
        invalidation_is_pending(source, load->key);
    source_count(source, COUNT_FENCED, overtaken && is_to_be_stored(load));
    if (needs_verdict(load) && !overtaken)
        load->change = is_to_be_stored(load) ? lease_store(load, batch) : lease_return(load, batch);
    if (load->change == NULL)
        lease_release(load, batch);
}

static void take_receipt(l1_load *load, struct batch *batch)
{
    l1_source *source = load->source;
    struct change *change = load->change;
    if (change == NULL)
        return;
    l1_status status = outage_await(source, &change->request, load->deadline);
    load->was_current = status == L1_OK && change->integer != 0;
    load->stored = load->was_current && is_to_be_stored(load);
    source_count(source, COUNT_FENCED, status == L1_OK && !load->was_current);
    request_release(&change->request);
    if (status < 0 && status != L1_ERR_TIMEOUT)
        lease_release(load, batch);
    /* Only what was read back is tracked. Nobody waits for it, but the waiters will join it. */
    if (load->stored && prefixes_cover(&source->cache->settings.prefixes, load->key)) {
        struct fill *fill =
            invalidation_fetch_unless_pending(source, load->key, clock_now(), batch);
        if (fill != NULL)
            request_release(&fill->request);
    }
}

void deliver(l1_source *source, l1_load **loads, size_t count)
{
    for (size_t first = 0; first < count; first += REQUESTS_AT_ONCE) {
        size_t end = min_u64(count, first + REQUESTS_AT_ONCE);
        struct batch batch = BATCH_INIT(batch);
        uint64_t began = clock_now();
        for (size_t i = first; i < end; i++)
            send_tags(loads[i], &batch);
        batch_send(&batch, outage_deadline(source, loads[first]->deadline));
        for (size_t i = first; i < end; i++)
            send_result(loads[i], began, &batch);
        batch_send(&batch, outage_deadline(source, loads[first]->deadline));
        for (size_t i = first; i < end; i++)
            take_receipt(loads[i], &batch);
        batch_send(&batch, DO_NOT_READ);
        for (size_t i = first; i < end; i++)
            load_end(loads[i]);
    }
}
