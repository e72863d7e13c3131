#include "source/loading.h"

#include "base/random.h"
#include "cache/arguments.h"
#include "source/invalidate.h"
#include "source/outage.h"

#define JITTER_PERCENT 15
#define LOAD_TIME_WEIGHT 4

/* The loaders that this thread is inside, innermost first. */
static _Thread_local const struct frame {
    const l1_source *source;
    const struct frame *outer;
} * frames;

static bool is_inside_loader(const l1_source *source)
{
    const struct frame *frame = frames;
    while (frame != NULL && frame->source != source)
        frame = frame->outer;
    return frame != NULL;
}

bool loading_is_own(l1_source *source, l1_bytes key)
{
    if (!is_inside_loader(source))
        return false;
    pthread_mutex_lock(&source->lock);
    const l1_load *load = load_find(source, key);
    bool own = load != NULL && load->runner == &frames;
    pthread_mutex_unlock(&source->lock);
    return own;
}

void loading_wait(l1_source *source, struct latch *latch, uint64_t until)
{
    bool lends = is_inside_loader(source);
    if (lends) {
        pthread_mutex_lock(&source->lock);
        guard_return_permit(&source->guard);
        pthread_mutex_unlock(&source->lock);
    }
    latch_wait(latch, until);
    if (lends) {
        pthread_mutex_lock(&source->lock);
        source->guard.permits_out++;
        pthread_mutex_unlock(&source->lock);
    }
}

/* ---- Beginning ---- */

static bool is_offline(const l1_load *load)
{
    return load->snapshot == NULL;
}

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
        if (!is_offline(loads[i]) && outage_stops_writes(source, loads[i]->key))
            go_offline(loads[i]);
        if (!is_offline(loads[i]))
            loads[i]->change = lease_claim(loads[i], &batch);
    }
    batch_send(&batch, outage_deadline(source, loads[0]->deadline));
    for (size_t i = 0; i < count; i++)
        granted[i] = is_offline(loads[i]) || take_claim(loads[i], &batch);
    batch_send(&batch, DO_NOT_READ);
}

/* Moves those that may go ahead to the front, and returns how many. */
static size_t claim_all(l1_load **loads, size_t count)
{
    size_t kept = 0;
    for (size_t first = 0; first < count; first += REQUESTS_AT_ONCE) {
        bool granted[REQUESTS_AT_ONCE];
        size_t size = min_u64(count - first, REQUESTS_AT_ONCE);
        claim_window(loads + first, size, granted);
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
        if (!is_offline(loads[i]))
            lease_release(loads[i], &batch);
    }
    batch_send(&batch, DO_NOT_READ);
}

size_t loading_begin(l1_source *source, l1_load **loads, size_t count, uint64_t wait_until)
{
    /* A loader that reads other keys has passed the breaker, and holds a permit already. */
    bool wants_permit = !is_inside_loader(source);
    pthread_mutex_lock(&source->lock);
    bool entered = !wants_permit || guard_enter(source, wait_until) == L1_OK;
    pthread_mutex_unlock(&source->lock);
    if (!entered)
        refuse(source, loads, count, false);

    size_t granted = entered ? claim_all(loads, count) : 0;
    if (granted != 0 && guard_pace(source, granted, is_offline(loads[0]), wait_until,
                                   loads[0]->deadline) != L1_OK) {
        refuse(source, loads, granted, true);
        granted = 0;
    }
    /* The permit goes back when the first load ends, which is after the loader has returned. */
    pthread_mutex_lock(&source->lock);
    loads[0]->has_permit = entered && wants_permit;
    pthread_mutex_unlock(&source->lock);
    for (size_t i = granted; i < count; i++)
        load_end(loads[i]);

    for (size_t i = 0; i < granted; i++) {
        if (is_offline(loads[i]))
            watch_begin(source->cache, &loads[i]->watch, loads[i]->key);
        source_count(source, COUNT_OFFLINE_LOADS, is_offline(loads[i]));
        source_count(source, COUNT_REFRESHES, loads[i]->is_refresh);
        loads[i]->began = clock_now();
    }
    source_count(source, COUNT_LOADS, granted);
    return granted;
}

/* ---- Ending ---- */

/* 0 for an absence that is not to be remembered. */
static uint64_t ttl_for(const l1_load *load)
{
    const l1_source *source = load->source;
    bool absent = load->outcome == L1_NOT_FOUND;
    if (absent && load->ttl_ms == L1_OFF)
        return 0;
    uint64_t ttl =
        duration_option(load->ttl_ms, MILLISECOND, absent ? source->negative_ttl : source->ttl);
    if (ttl != NEVER && (source->options.flags & L1_NO_JITTER) == 0)
        ttl -= thread_random_up_to(ttl / MILLISECOND * JITTER_PERCENT / 100) * MILLISECOND;
    return ttl;
}

static bool is_to_be_stored(const l1_load *load)
{
    return (load->outcome == L1_OK || load->outcome == L1_NOT_FOUND) && !load->do_not_store;
}

static void end_offline(l1_load *load)
{
    uint64_t ttl = is_to_be_stored(load) ? ttl_for(load) : 0;
    bool absent = load->outcome == L1_NOT_FOUND;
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

static void send_result(l1_load *load, struct batch *batch)
{
    load->change = NULL;
    if (is_offline(load)) {
        end_offline(load);
        return;
    }
    bool overtaken = invalidation_is_pending(load->source, load->key);
    source_count(load->source, COUNT_FENCED, overtaken && is_to_be_stored(load));
    if (is_to_be_stored(load) && !overtaken)
        load->change = lease_store(load, ttl_for(load), batch);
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
    load->stored = status == L1_OK && change->integer != 0;
    source_count(source, COUNT_FENCED, status == L1_OK && !load->stored);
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

static void end_all(l1_source *source, l1_load **loads, size_t count)
{
    for (size_t first = 0; first < count; first += REQUESTS_AT_ONCE) {
        size_t end = min_u64(count, first + REQUESTS_AT_ONCE);
        struct batch batch = BATCH_INIT(batch);
        for (size_t i = first; i < end; i++)
            send_result(loads[i], &batch);
        batch_send(&batch, outage_deadline(source, loads[first]->deadline));
        for (size_t i = first; i < end; i++)
            take_receipt(loads[i], &batch);
        batch_send(&batch, DO_NOT_READ);
        for (size_t i = first; i < end; i++)
            load_end(loads[i]);
    }
}

/* ---- The origin's answer ---- */

static void take_outcome(l1_load *load, l1_status returned, bool in_batch)
{
    if (load->outcome < 0)
        return;
    if (returned == L1_OK && load->value != NULL)
        load->outcome = L1_OK;
    else if (returned == L1_NOT_FOUND || (returned == L1_OK && in_batch))
        load->outcome = L1_NOT_FOUND;
    else if (returned == L1_OK)
        l1_load_fail(load, "the loader returned L1_OK without calling l1_load_set_value");
    else
        l1_load_fail(load, l1_status_name(returned));
}

/* One answer in a batch shows that the origin works. */
static void account(l1_source *source, l1_load *const *loads, size_t count, uint64_t took)
{
    size_t failures = 0;
    for (size_t i = 0; i < count; i++)
        failures += loads[i]->outcome < 0;
    source_count(source, COUNT_LOAD_FAILURES, failures);
    guard_report(source, failures == count ? &loads[0]->failure : NULL);
    if (failures == count)
        return;
    uint64_t mean = atomic_load_explicit(&source->load_time, memory_order_relaxed);
    mean = mean == 0 ? took : mean - mean / LOAD_TIME_WEIGHT + took / LOAD_TIME_WEIGHT;
    atomic_store_explicit(&source->load_time, mean, memory_order_relaxed);
}

static void set_runner(l1_source *source, l1_load **loads, size_t count, const void *runner)
{
    pthread_mutex_lock(&source->lock);
    for (size_t i = 0; i < count; i++)
        loads[i]->runner = runner;
    pthread_mutex_unlock(&source->lock);
}

static void call_loader(l1_source *source, l1_load **loads, size_t count)
{
    const l1_source_options *options = &source->options;
    if (count == 1 && options->load != NULL) {
        take_outcome(loads[0], options->load(options->context, loads[0]->key, loads[0]), false);
        return;
    }
    l1_bytes *keys = calloc(count, sizeof *keys);
    for (size_t i = 0; keys != NULL && i < count; i++)
        keys[i] = loads[i]->key;
    l1_status returned =
        keys != NULL ? options->load_many(options->context, keys, loads, count) : L1_ERR_NO_MEMORY;
    free(keys);
    for (size_t i = 0; i < count; i++)
        take_outcome(loads[i], returned, true);
}

uint64_t loading_run(l1_source *source, l1_load **loads, size_t count)
{
    struct frame frame = {source, frames};
    frames = &frame;
    set_runner(source, loads, count, (const void *)&frames);
    call_loader(source, loads, count);
    set_runner(source, loads, count, NULL);
    frames = frame.outer;

    uint64_t took = clock_now() - loads[0]->began;
    account(source, loads, count, took);
    for (size_t i = 0; i < count; i++) {
        loads[i]->ran_out_of_time = l1_load_time_left_ms(loads[i]) <= 1;
        loads[i]->deadline = time_after(loads[i]->deadline, took);
    }
    end_all(source, loads, count);
    return took;
}

/* ---- Tickets ---- */

/* From here on the housekeeper leaves its deadline alone. */
static void end_ticket(l1_load *ticket)
{
    pthread_mutex_lock(&ticket->source->lock);
    ticket->is_ticket = false;
    pthread_mutex_unlock(&ticket->source->lock);
    ticket->ran_out_of_time = l1_load_time_left_ms(ticket) <= 1;
    ticket->deadline = NEVER;
    end_all(ticket->source, &ticket, 1);
}

l1_status l1_ticket_finish(l1_load *ticket, l1_status outcome)
{
    if (ticket == NULL)
        return refuse_null("ticket");
    take_outcome(ticket, outcome, false);
    account(ticket->source, &ticket, 1, clock_now() - ticket->began);
    end_ticket(ticket);
    l1_status status = ticket->stored ? L1_OK : L1_NOT_STORED;
    if (ticket->outcome < 0)
        status = error_raise(&ticket->failure);
    load_release(ticket);
    return status;
}

void l1_ticket_abandon(l1_load *ticket)
{
    if (ticket == NULL)
        return;
    ticket->outcome = L1_NOT_CACHED;
    end_ticket(ticket);
    load_release(ticket);
}

void loading_renew(l1_source *source, uint64_t age)
{
    struct batch batch = BATCH_INIT(batch);
    uint64_t now = clock_now();
    pthread_mutex_lock(&source->lock);
    for (l1_load *load = source->loads, *next; load != NULL; load = next) {
        next = load->hh.next;
        if (load->is_ticket && now >= load->deadline) {
            if (load->renewed_at != 0)
                lease_release(load, &batch);
            load_unlist(load);
        }
        if (load->renewed_at == 0 || now < load->renewed_at + age)
            continue;
        load->renewed_at = now;
        struct change *renewal = lease_renew(load, &batch);
        if (renewal != NULL)
            request_release(&renewal->request);
    }
    pthread_mutex_unlock(&source->lock);
    batch_send(&batch, DO_NOT_READ);
}
