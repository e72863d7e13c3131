/*
 * A read goes in rounds. Each asks L1, then Redis, for the keys that are still open; loads those
 * that nobody else is loading; and waits for one of the rest. Waiters then start again, and so see
 * whatever overtook that load.
 */
#include "source/resolve.h"

#include "base/value.h"
#include "cache/arguments.h"
#include "cache/miss.h"
#include "source/admission.h"
#include "source/invalidate.h"
#include "source/loading.h"
#include "source/outage.h"
#include "source/refresher.h"
#include "source/vigil.h"
#include "store/search.h"

/* ---- L1 ---- */

/* With the source's lock held. Returns the key's load, which the caller has no reference to yet. */
static l1_load *refresh_in_background(struct call *call, const struct want *want, uint64_t now)
{
    l1_source *source = call->source;
    l1_load *load = load_find(source, want->key);
    if (load == NULL && source->options.refresh_threads != 0 && call->ticket == NULL &&
        !guard_is_tripped(source, now))
        load = refresher_add(source, want->key, want->due_before);
    return load;
}

/* For an old value that may be served: serves it, unless this reader has to refresh it first. */
static void consider_refresh(struct call *call, struct want *want, uint64_t now)
{
    l1_source *source = call->source;
    bool left_to_others = want->leased_until > now;
    if (!left_to_others) {
        pthread_mutex_lock(&source->lock);
        left_to_others = refresh_in_background(call, want, now) != NULL ||
                         guard_is_tripped(source, now) ||
                         (source->options.refresh_threads != 0 && call->ticket == NULL);
        pthread_mutex_unlock(&source->lock);
    }
    if (left_to_others)
        want_serve(call, want, now);
}

/* The margin tells this value, read again a moment later, from one that has replaced it. */
static void draw_early_refresh(struct call *call, struct want *want, uint64_t now)
{
    uint64_t time_left = excess_u64(want->fresh_until, now);
    /* A load that outlasts the old value is fenced, since that looks the same as a delete. */
    uint64_t load_time = atomic_load_explicit(&call->source->load_time, memory_order_relaxed);
    bool can_end_in_time = max_u64(want->servable_until, want->error_until) > now + load_time;
    if (time_left != 0 && can_end_in_time && standing_draw_early(call->source, time_left))
        want->due_before = want->fresh_until + time_left / 2 + 2 * MILLISECOND;
}

static void judge_value(struct call *call, struct want *want, uint64_t now)
{
    if (want->fresh_until > max_u64(want->due_before, now))
        want_serve(call, want, now);
    else if (want_is_servable(want, now))
        consider_refresh(call, want, now);
}

/* Otherwise it is one that arrived just now. */
static bool is_unconfirmed(const struct search *search, struct store *store, struct reader *reader,
                           const struct entry *entry)
{
    (void)search;
    (void)reader;
    return clock_now() - store->clock_lag >=
           generation_deadline(&store->generations, entry_generation(entry));
}

/* Under stale_if_down_ms. An entry needs the grace only while Redis is down or silent. */
static void serve_last_known(struct call *call, struct want *want)
{
    l1_cache *cache = call->source->cache;
    if (cache->stale_if_down == 0 || want_has_old_value(want) ||
        invalidation_is_pending(call->source, want->key))
        return;
    struct search search = {.key = want->key,
                            .hash = store_hash(&cache->store, want->key),
                            .kind = LOOKUP_NOTED,
                            .grace = cache->stale_if_down,
                            .note = &(struct entry_note){0},
                            .expiry = &(uint64_t){0},
                            .is_valid = is_unconfirmed};
    want->done = store_search(&cache->store, &search, want->value) != L1_NOT_CACHED;
    if (want->done) {
        want->value->stale = true;
        miss_count_stale(cache, want->value);
        source_count(call->source, COUNT_STALE_SERVES, 1);
    }
}

static void look_in_l1(struct call *call, struct want *want, bool first_round)
{
    struct store *store = &call->source->cache->store;
    struct entry_note note;
    uint64_t early_from = 0;
    l1_value value;
    l1_status status =
        store_get_noted(store, want->key, store_hash(store, want->key), &value, &note, &early_from);
    if (status == L1_NOT_FOUND)
        want_end(call, want, status);
    if (status == L1_NOT_CACHED && first_round)
        serve_last_known(call, want);
    if (status != L1_OK)
        return;
    value_release(want->value);
    *want->value = value;
    want->fresh_until = note.fresh_until;
    want->leased_until = note.leased_until;
    want->servable_until = want->error_until = note.kept_until;
    /* It was still kept when the store looked, a moment ago. */
    uint64_t now = min_u64(clock_now(), note.kept_until - 1);
    if (first_round && now >= early_from)
        draw_early_refresh(call, want, now);
    judge_value(call, want, now);
}

static void ask_l1(struct call *call, struct want *want, bool first_round)
{
    look_in_l1(call, want, first_round);
    source_count_hits(call->source, want->done);
}

/* ---- Redis ---- */

static void drop_snapshot(struct want *want)
{
    if (want->snapshot != NULL)
        request_release(&want->snapshot->request);
    want->snapshot = NULL;
}

static void judge_snapshot(struct call *call, struct want *want, uint64_t now, bool first_round)
{
    l1_source *source = call->source;
    struct standing standing = standing_of(want->snapshot);
    bool draws = first_round && !want_has_old_value(want);
    value_release(want->value);
    value_set_status(want->value, L1_NOT_CACHED);
    want->leased_until = standing.leased_until;
    if (standing.expiry <= now)
        return;
    if (standing.answer == L1_NOT_FOUND) {
        want_end(call, want, L1_NOT_FOUND);
        return;
    }
    request_retain(&want->snapshot->request);
    fill_lend(want->snapshot, want->value);
    want->fresh_until = standing.fresh_until;
    want->servable_until = standing_stale_until(&standing, source->stale);
    want->error_until = standing_stale_until(&standing, source->stale_if_error);
    if (draws)
        draw_early_refresh(call, want, now);
    judge_value(call, want, now);
}

static void take_snapshot(struct call *call, struct want *want, uint64_t now, uint64_t wait_until,
                          bool first_round)
{
    struct fill *fill = want->snapshot;
    l1_status status = outage_await(call->source, &fill->request, wait_until);
    if (status >= 0) {
        judge_snapshot(call, want, now, first_round);
        source_count(call->source, COUNT_REDIS_HITS, want->done);
        return;
    }
    drop_snapshot(want);
    bool is_outage = status == L1_ERR_UNAVAILABLE || status == L1_ERR_LIMITED ||
                     (status == L1_ERR_TIMEOUT && clock_now() < call->deadline);
    if (!is_outage)
        want_give_up(call, want);
}

static void ask_redis(struct call *call, struct want *wants, size_t count, bool first_round)
{
    l1_source *source = call->source;
    struct batch batch = BATCH_INIT(batch);
    uint64_t now = clock_now();
    for (struct want *want = wants; want < wants + count; want++) {
        want->leased_until = 0;
        if (!want->done && !outage_stops_reads(source, want->key))
            want->snapshot = invalidation_fetch_unless_pending(source, want->key, now, &batch);
    }
    batch_send(&batch, outage_deadline(source, call->deadline));
    for (struct want *want = wants; want < wants + count; want++) {
        if (want->snapshot != NULL)
            take_snapshot(call, want, now, call->deadline, first_round);
    }
}

/* ---- The origin ---- */

/* Joins the key's load in this process, or else leads a new one, unless another process has it. */
static void take_on(struct call *call, struct want *want, uint64_t now)
{
    l1_source *source = call->source;
    if (want->done)
        return;
    bool leased = want->leased_until > now;
    if (!leased)
        want->leased_until = 0;
    /* With something to fall back on, a slow origin is better left to a refresh thread. */
    bool can_wait_less = !leased && want_has_old_value(want) && now < want->error_until &&
                         want->snapshot != NULL && !want->waited;
    pthread_mutex_lock(&source->lock);
    want->load =
        can_wait_less ? refresh_in_background(call, want, now) : load_find(source, want->key);
    want->leads = !leased && (want->load == NULL || (want->load->queued && !can_wait_less));
    if (want->leads && want->load == NULL)
        want->load = load_new(source, want->key);
    else if (want->leads)
        refresher_take(want->load);
    else if (want->load != NULL && want->load->queued && leased)
        want->load = NULL;
    else if (want->load != NULL)
        want->load->references++;
    pthread_mutex_unlock(&source->lock);

    if (want->leads && want->load == NULL) {
        want->leads = false;
        want_give_up(call, want);
    } else if (want->leads) {
        want->load->snapshot = want->snapshot;
        want->load->deadline = call->deadline;
        want->load->needs_verdict = (call->how->flags & READ_FENCED) != 0;
        want->load->is_refresh = want_is_servable(want, now);
        want->snapshot = NULL;
        /* Without a claim, nothing else would notice a load that has ended since we asked L1. */
        if (want->load->snapshot == NULL && !want_has_old_value(want))
            ask_l1(call, want, false);
    }
}

static void drop_load(struct want *want)
{
    if (want->load != NULL)
        load_release(want->load);
    want->load = NULL;
    want->leads = false;
}

/* Its own reader gets a result even if it was overtaken: the read began before that write. */
static void take_result(struct call *call, struct want *want)
{
    want_take_result(call, want, want->load);
    uint64_t now = clock_now();
    if (!want->done && want_is_servable(want, now))
        want_serve(call, want, now);
    drop_load(want);
}

static void hand_out_ticket(struct call *call, struct want *want, uint64_t now)
{
    pthread_mutex_lock(&call->source->lock);
    want->load->is_ticket = true;
    pthread_mutex_unlock(&call->source->lock);
    *call->ticket = want->load;
    if (want->load->is_refresh)
        want_serve(call, want, now);
    else
        want_end(call, want, L1_NOT_CACHED);
    want->value->stale = want->value->stale || want->load->may_be_outdated;
    want->load = NULL;
    want->leads = false;
}

/* `loads` has room for `count`. They make one call of the loader. */
static void ask_origin(struct call *call, struct want *wants, size_t count, l1_load **loads)
{
    uint64_t now = clock_now();
    uint64_t wait_until = 0;
    size_t led = 0;
    for (struct want *want = wants; want < wants + count; want++) {
        take_on(call, want, now);
        if (want->leads && want->done) {
            load_end(want->load);
        } else if (want->leads) {
            loads[led++] = want->load;
            wait_until = max_u64(wait_until, want_patience(call, want, now));
        }
    }
    size_t begun = led != 0 ? admit(call->source, loads, led, wait_until) : 0;
    if (begun != 0 && call->ticket != NULL)
        hand_out_ticket(call, wants, now);
    else if (begun != 0)
        call->deadline = time_after(call->deadline, loading_run(call->source, loads, begun));
    for (struct want *want = wants; want < wants + count; want++) {
        if (want->leads)
            take_result(call, want);
    }
}

/* ---- Rounds ---- */

/* Returns whether the key is still open. */
static bool end_round(struct want *want)
{
    drop_load(want);
    drop_snapshot(want);
    return !want->done;
}

static void run_rounds(struct call *call, struct want *wants, size_t count, l1_load **loads)
{
    size_t together = call->source->options.load_many != NULL ? count : 1;
    struct vigil vigil = {.on = NULL};
    for (bool first_round = true, open = true; open; first_round = false) {
        for (size_t i = 0; !first_round && i < count; i++) {
            if (!wants[i].done)
                ask_l1(call, &wants[i], false);
        }
        for (size_t i = 0; i < count; i += REQUESTS_AT_ONCE)
            ask_redis(call, wants + i, min_u64(count - i, REQUESTS_AT_ONCE), first_round);
        for (size_t i = 0; i < count; i += together)
            ask_origin(call, wants + i, together, loads);
        vigil_await(call, wants, count, &vigil);
        open = false;
        for (size_t i = 0; i < count; i++)
            open = end_round(&wants[i]) || open;
    }
    vigil_end(call, &vigil);
}

static bool is_filtered(l1_source *source, l1_bytes key, uint64_t wait_until)
{
    if (filter_may_have(source, key, wait_until))
        return false;
    source_count(source, COUNT_FILTERED, 1);
    return true;
}

bool resolve_by_filter(l1_source *source, l1_bytes key)
{
    return source->filter.names != NULL && source_use(source) == L1_OK &&
           !loading_is_nested(source) && is_filtered(source, key, 0);
}

/* What needs no round. */
static void try_locally(struct call *call, struct want *want, uint64_t wait_until)
{
    l1_source *source = call->source;
    if (loading_is_own(source, want->key)) {
        want_end(call, want,
                 error_set(L1_ERR_INVALID,
                           "the loader of \"%.64s\" reads its own key, and would wait for itself",
                           printable(want->key).text));
    } else if (is_filtered(source, want->key, wait_until)) {
        want_end(call, want, L1_NOT_FOUND);
    } else {
        ask_l1(call, want, true);
    }
}

void resolve_begin(struct call *call, l1_source *source, const l1_read_options *how,
                   l1_load **ticket)
{
    uint64_t now = clock_now();
    call->source = source;
    call->how = how;
    call->ticket = ticket;
    call->began = now;
    call->slow_at = time_after(now, source->slow);
    call->deadline =
        time_after(now, duration_option(how->timeout_us, MICROSECOND, source->timeout));
    call->first_failed = NULL;
}

void resolve_in_l1(struct call *call, struct want *want)
{
    try_locally(call, want, 0);
}

void resolve_by_snapshot(struct call *call, struct want *want, uint64_t asked_at)
{
    take_snapshot(call, want, asked_at, min_u64(clock_now(), call->deadline), true);
    drop_snapshot(want);
}

void resolve_in_full(struct call *call, struct want *want)
{
    l1_load *load = NULL;
    try_locally(call, want, call->deadline);
    if (!want->done)
        run_rounds(call, want, 1, &load);
}

l1_status resolve(l1_source *source, const l1_bytes *keys, size_t count, const l1_read_options *how,
                  l1_value *values, l1_load **ticket)
{
    struct call call;
    resolve_begin(&call, source, how, ticket);

    struct want one_want;
    l1_load *one_load = NULL;
    struct want *wants = count > 1 ? calloc(count, sizeof *wants + sizeof(l1_load *)) : &one_want;
    l1_status status = wants != NULL ? source_use(source) : error_no_memory();
    size_t open = 0;
    for (size_t i = 0; i < count; i++) {
        if (values[i].status != L1_NOT_CACHED)
            continue;
        struct want *want = wants != NULL ? &wants[open] : &one_want;
        *want = (struct want){.key = keys[i], .value = &values[i]};
        if (status == L1_OK)
            try_locally(&call, want, call.deadline);
        else
            want_end(&call, want, status);
        open += !want->done;
    }
    if (open != 0)
        run_rounds(&call, wants, open, count > 1 ? (void *)(wants + count) : &one_load);
    if (count > 1)
        free(wants);
    return call.first_failed == NULL ? L1_OK : error_raise(&call.failure);
}
