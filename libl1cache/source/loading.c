#include "source/loading.h"

#include "source/delivery.h"
#include "source/outage.h"

#define LOAD_TIME_WEIGHT 4

/* The loaders that this thread is inside, innermost first. */
static _Thread_local const struct frame {
    const l1_source *source;
    const struct frame *outer;
} * frames;

bool loading_is_nested(const l1_source *source)
{
    const struct frame *frame = frames;
    while (frame != NULL && frame->source != source)
        frame = frame->outer;
    return frame != NULL;
}

bool loading_is_own(l1_source *source, l1_bytes key)
{
    if (!loading_is_nested(source))
        return false;
    pthread_mutex_lock(&source->lock);
    const l1_load *load = load_find(source, key);
    bool own = load != NULL && load->runner == &frames;
    pthread_mutex_unlock(&source->lock);
    return own;
}

void loading_wait(l1_source *source, struct latch *latch, uint64_t until)
{
    bool lends = loading_is_nested(source);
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
    stats_time_load(source, took);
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
    /* If the loader forked, the child's reader takes the results, and may go on to other keys. */
    if (load_is_inherited(loads[0]))
        source_use(source);
    else
        deliver(source, loads, count);
    return took;
}

/* ---- Tickets ---- */

/* From here on the housekeeper leaves its deadline alone. */
static void end_ticket(l1_load *ticket)
{
    if (load_is_inherited(ticket))
        return;
    pthread_mutex_lock(&ticket->source->lock);
    ticket->is_ticket = false;
    pthread_mutex_unlock(&ticket->source->lock);
    ticket->ran_out_of_time = l1_load_time_left_ms(ticket) <= 1;
    ticket->deadline = NEVER;
    deliver(ticket->source, &ticket, 1);
}

l1_status l1_ticket_finish(l1_load *ticket, l1_status outcome)
{
    if (ticket == NULL)
        return refuse_null("ticket");
    if (!load_is_inherited(ticket)) {
        take_outcome(ticket, outcome, false);
        account(ticket->source, &ticket, 1, clock_now() - ticket->began);
    }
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

/*
 * Renewals that came faster than Redis answers them would fill the queue, and keep out the very
 * results that end their leases. So a full window is awaited.
 */
bool loading_renew(l1_source *source, uint64_t age)
{
    struct batch batch = BATCH_INIT(batch);
    struct change *last = NULL;
    uint64_t now = clock_now();
    pthread_mutex_lock(&source->lock);
    l1_load *next = source->next_renewal != NULL ? source->next_renewal : source->loads;
    for (size_t renewed = 0; next != NULL && renewed < REQUESTS_AT_ONCE;) {
        l1_load *load = next;
        next = load->hh.next;
        if (load->is_ticket && now >= load->deadline) {
            if (load->renewed_at != 0)
                lease_release(load, &batch);
            load_unlist(load);
        }
        if (load->renewed_at == 0 || now < load->renewed_at + age)
            continue;
        load->renewed_at = now;
        if (last != NULL)
            request_release(&last->request);
        last = lease_renew(load, &batch);
        renewed++;
    }
    source->next_renewal = next;
    pthread_mutex_unlock(&source->lock);
    batch_send(&batch, DO_NOT_READ);
    if (next != NULL)
        outage_await_and_release(source, last, NEVER);
    else if (last != NULL)
        request_release(&last->request);
    return next != NULL;
}
