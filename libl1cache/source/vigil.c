#include "source/vigil.h"

#include "source/loading.h"

/* For a key whose changes Redis does not announce. */
#define POLL_INTERVAL (10 * MILLISECOND)

void vigil_end(struct call *call, struct vigil *vigil)
{
    if (vigil->on != NULL)
        watch_end(call->source->cache, &vigil->watch);
    vigil->on = NULL;
}

/* A watch must be older than the snapshot, so a new one leads to another round first. */
static void await_lease(struct call *call, struct want *want, struct vigil *vigil, uint64_t until)
{
    bool untracked = want->snapshot->untracked;
    if (untracked)
        until = min_u64(until, clock_now() + POLL_INTERVAL);
    if (vigil->on == want)
        loading_wait(call->source, &vigil->watch.changed, min_u64(until, want->leased_until));
    vigil_end(call, vigil);
    watch_begin(call->source->cache, &vigil->watch, want->key);
    vigil->on = want;
}

static bool is_blocked(const struct want *want)
{
    return !want->done &&
           (want->load != NULL || (want->leased_until != 0 && want->snapshot != NULL));
}

static void stop_waiting(struct call *call, struct want *want, uint64_t patience)
{
    const char *name = call->source->name;
    if (patience == 0)
        error_set(L1_ERR_LIMITED, "someone else is loading \"%.64s\" of source \"%s\"",
                  printable(want->key).text, name);
    else
        error_set(L1_ERR_TIMEOUT, "timed out waiting for the load of \"%.64s\" of source \"%s\"",
                  printable(want->key).text, name);
    want_give_up(call, want);
}

/* Waits for the first key that is blocked. The others have the same time to make progress. */
static void await_first(struct call *call, struct want *wants, size_t count, struct vigil *vigil)
{
    uint64_t now = clock_now();
    uint64_t until = call->deadline;
    struct want *first = NULL;
    for (struct want *want = wants; want < wants + count; want++) {
        if (want->done || (want->load != NULL && latch_is_open(&want->load->ended) && now < until))
            continue;
        uint64_t patience = is_blocked(want) ? want_patience(call, want, now) : call->deadline;
        if (now >= patience) {
            stop_waiting(call, want, patience);
        } else if (is_blocked(want)) {
            source_count(call->source, COUNT_WAITS, !want->waited);
            want->waited = true;
            until = min_u64(until, patience);
            first = first != NULL ? first : want;
        }
    }
    if (first != NULL && first->load != NULL)
        loading_wait(call->source, &first->load->ended, until);
    else if (first != NULL)
        await_lease(call, first, vigil, until);
}

/*
 * A stored result is read from Redis like any other. A loader that ran out of its own reader's time
 * says nothing about a more patient one.
 */
static bool is_shared(const struct call *call, l1_load *load)
{
    if (!latch_is_open(&load->ended) || !load->finished)
        return false;
    return load->outcome == L1_ERR_ORIGIN ? !load->ran_out_of_time
                                          : call->began < load->shareable_until;
}

void vigil_await(struct call *call, struct want *wants, size_t count, struct vigil *vigil)
{
    await_first(call, wants, count, vigil);
    bool is_late = clock_now() >= call->deadline;
    for (struct want *want = wants; want < wants + count; want++) {
        if (!want->done && want->load != NULL && is_shared(call, want->load))
            want_take_result(call, want, want->load);
        if (!want->done && is_late)
            stop_waiting(call, want, call->deadline);
    }
}
