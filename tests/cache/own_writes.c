/* G3: after a write succeeds, every thread using that cache reads it or a later one. */
#include "fixture.h"

#include <stdatomic.h>

IN_EVERY_MODE;

CASE(a_write_evicts_without_waiting_for_its_push)
{
    open_through_proxy(t);
    put_in_l1(t, "set", "v1");
    put_in_l1(t, "deleted", "v1");
    put_in_l1(t, "created", ABSENT);
    proxy_hold(t->proxy, TRACKING_REPLIES);

    assert_ok(set_text(t->cache, "set", "v2"));
    assert_ok(l1_del(t->cache, l1_str("deleted")));
    assert_ok(set_text(t->cache, "created", "v2"));
    assert_peek(t->cache, "set", NOT_CACHED);
    assert_peek(t->cache, "deleted", NOT_CACHED);
    assert_peek(t->cache, "created", NOT_CACHED);
}

CASE(writes_are_read_back_while_pushes_lag)
{
    open_through_proxy(t);
    put_in_l1(t, "k", "v1");
    proxy_delay(t->proxy, TRACKING_REPLIES, 20);
    assert_ok(set_text(t->cache, "k", "v2"));
    assert_get(t->cache, "k", "v2");
    assert_ok(l1_del(t->cache, l1_str("k")));
    assert_get(t->cache, "k", ABSENT);

    assert_ok(set_text(t->cache, "k", "v3"));
    client_run(t->other, "SET k v4");
    assert_get(t->cache, "k", "v4");
}

CASE(a_key_is_still_tracked_after_an_own_write)
{
    open_cache(t);
    put_in_l1(t, "k", "v1");
    assert_ok(set_text(t->cache, "k", "v2"));
    assert_get(t->cache, "k", "v2");
    client_run(t->other, "SET k v3");
    await_get(t->cache, "k", "v3");
}

/* Starts a read that Redis answers with v1, then writes v2 while the proxy holds that answer. */
static call *overtake_a_fill(fixture *t)
{
    client_run(t->other, "SET k v1");
    open_through_proxy(t);
    proxy_hold(t->proxy, TRACKING_REPLIES);
    call *fill = start_get(t->cache, "k");
    proxy_await_held(t->proxy, TRACKING_REPLIES, ":-1\r\n");
    assert_ok(set_text(t->cache, "k", "v2"));
    return fill;
}

CASE(a_fill_that_a_write_overtook_is_not_stored)
{
    call *fill = overtake_a_fill(t);
    proxy_pass_through(t->proxy, TRACKING_REPLIES, ":-1\r\n");
    assert_outcome(fill, "v1");
    assert_peek(t->cache, "k", NOT_CACHED);
}

CASE(a_fill_that_a_write_overtook_takes_no_more_readers)
{
    call *early = overtake_a_fill(t);
    call *late = start_get(t->cache, "k");
    proxy_release(t->proxy, TRACKING_REPLIES);
    assert_outcome(early, "v1");
    assert_outcome(late, "v2");
}

CASE(a_value_cached_while_the_write_was_on_its_way_is_evicted)
{
    open_through_proxy(t);
    proxy_hold(t->proxy, COMMAND_REQUESTS);
    call *write = start_set(t->cache, "k", "v2");
    proxy_await_held(t->proxy, COMMAND_REQUESTS, "v2");
    put_in_l1(t, "k", "v1");

    proxy_hold(t->proxy, TRACKING_REPLIES);
    proxy_release(t->proxy, COMMAND_REQUESTS);
    assert_outcome(write, SUCCEEDED);
    assert_peek(t->cache, "k", NOT_CACHED);
}

CASE(a_write_that_timed_out_and_then_lands_is_seen)
{
    open_through_proxy(t);
    put_in_l1(t, "k", "v1");
    proxy_hold(t->proxy, COMMAND_REQUESTS);
    assert_status(l1_set_with(t->cache, l1_str("k"), l1_str("v2"), BRIEF_WRITE), L1_ERR_TIMEOUT);
    assert_get(t->cache, "k", "v1");

    proxy_release(t->proxy, COMMAND_REQUESTS);
    await_get(t->cache, "k", "v2");
}

typedef struct race {
    l1_cache *cache;
    atomic_size_t stale_reads;
} race;

/* Each thread writes its own key, and keeps its neighbour's key being fetched. */
static void write_and_read_back(void *context, size_t index)
{
    static const char *const keys[] = {"a", "b", "c", "d"};
    race *shared = context;
    for (int round = 0; round < 200; round++) {
        const char *value = formatted("%d", round);
        if (set_text(shared->cache, keys[index], value) != L1_OK ||
            strcmp(get_text(shared->cache, keys[index]), value) != 0)
            shared->stale_reads++;
        get_text(shared->cache, keys[index ^ 1]);
    }
}

CASE(threads_read_their_writes_while_others_fetch_the_same_keys)
{
    race shared = {.cache = open_cache(t)};
    run_threads(4, write_and_read_back, &shared);
    assert_int_equal(shared.stale_reads, 0);
}
