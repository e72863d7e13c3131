/* Reads, writes, commands and syncs on an event loop. */
#include "loops.h"

#include <stdio.h>

CASE(a_miss_ends_in_its_callback_and_a_hit_at_once)
{
    client_run(t->other, "SET k v1");
    l1_loop *loop = open_loop(open_cache(t));
    answer *found = loop_get(loop, "k");
    answer *missing = loop_get(loop, "nothing");
    assert_inline(found, "L1_PENDING");
    assert_int_equal(l1_loop_pending(loop), 2);
    assert_answer(found, "v1");
    assert_answer(missing, ABSENT);
    assert_int_equal(l1_loop_pending(loop), 0);
    assert_inline(loop_get(loop, "k"), "v1");
    assert_inline(loop_get(loop, "nothing"), ABSENT);
    assert_inline(loop_get(open_loop(t->cache), "k"), "v1");
    assert_int_equal(stats_of(t->cache).fetches, 2);
}

CASE_ON(ON_PLAIN, a_bypass_asks_redis_and_leaves_l1_alone)
{
    l1_loop *loop = open_loop(open_cache(t));
    client_run(t->other, "SET other v2");
    put_in_l1(t, "k", "v1");
    answer *read = loop_get_with(loop, "k", L1_READ_BYPASS, 0);
    assert_inline(read, "L1_PENDING");
    assert_answer(read, "v1");
    assert_answer(loop_get_with(loop, "other", L1_READ_BYPASS, 0), "v2");
    assert_peek(t->cache, "other", NOT_CACHED);
}

CASE(a_batch_gives_hits_misses_and_failures_in_the_order_of_its_keys)
{
    l1_loop *loop = open_loop(open_cache(t));
    client_run(t->other, "SET b 2");
    client_run(t->other, "LPUSH list x");
    put_in_l1(t, "a", "1");
    answer *mixed = loop_mget(loop, NULL, "a b list c b");
    assert_inline(mixed, "L1_PENDING");
    assert_answer(mixed, "1,2,L1_ERR_SERVER," ABSENT ",2");
    assert_answer_fails(mixed, L1_ERR_SERVER, "WRONGTYPE");
    assert_inline(loop_mget(loop, NULL, "b a c"), "2,1," ABSENT);
    assert_inline(loop_mget(loop, NULL, ""), SUCCEEDED);
}

CASE_ON(ON_PLAIN, loops_and_blocking_readers_share_one_fetch)
{
    client_run(t->other, "SET k v1");
    open_through_proxy(t);
    proxy_hold(t->proxy, TRACKING_REPLIES);
    answer *reads[] = {loop_get(open_loop(t->cache), "k"), loop_get(open_loop(t->cache), "k")};
    run_loop(reads[0]->loop);
    run_loop(reads[1]->loop);
    call *blocking = start_get(t->cache, "k");
    proxy_release(t->proxy, ALL_LANES);
    assert_answer(reads[0], "v1");
    assert_answer(reads[1], "v1");
    assert_outcome(blocking, "v1");
    assert_int_equal(client_count_calls(t->other, "get"), 1);
}

CASE_ON(ON_PLAIN, a_blocking_reader_never_waits_for_a_loop_to_run)
{
    client_run(t->other, "SET k v1");
    answer *read = loop_get(open_loop(open_cache(t)), "k");
    assert_get(t->cache, "k", "v1");
    assert_answer(read, "v1");
}

CASE_ON(ON_PLAIN, a_shared_fetch_whose_value_has_expired_is_made_again)
{
    open_through_proxy(t);
    l1_loop *loop = open_loop(t->cache);
    proxy_hold(t->proxy, TRACKING_REPLIES);
    client_run(t->other, "SET k v1 PX %d", BRIEF_MS);
    uint64_t set_at = now_ms();
    loop_get(loop, "k");
    run_loop(loop);
    wait_out(set_at, BRIEF_MS + 1);
    answer *later = loop_get(loop, "k");
    run_loop(loop);
    proxy_release(t->proxy, ALL_LANES);
    assert_answer(later, ABSENT);
}

CASE_ON(ON_PLAIN, the_misses_of_one_turn_share_packets)
{
    key_set set = keys_create(t->other, "k", 256, 16);
    l1_loop *loop = open_loop(open_cache(t));
    long long reads = client_info(t->other, "total_reads_processed");
    answer *last = NULL;
    for (size_t i = 0; i < set.count; i++)
        last = loop_get(loop, set.keys[i].data);
    await_answer(last);
    assert_in_range(client_info(t->other, "total_reads_processed") - reads, 1, 32);
    assert_int_equal(keys_count_cached(&set, t->cache), set.count);
}

CASE_ON(ON_PLAIN, what_l1_last_had_is_served_at_once_while_redis_is_silent)
{
    t->options.max_staleness_ms = BRIEF_MS;
    t->options.stale_if_down_ms = HOUR_MS;
    open_through_proxy(t);
    l1_loop *loop = open_loop(t->cache);
    client_run(t->other, "HSET h f v2");
    put_in_l1(t, "k", "v1");
    assert_answer(loop_hget(loop, "h", "f"), "v2");
    proxy_hold(t->proxy, ALL_LANES);
    await_peek(t->cache, "k", STALE("v1"));
    assert_inline(loop_get(loop, "k"), STALE("v1"));
    assert_inline(loop_mget(loop, NULL, "k k"), STALE("v1") "," STALE("v1"));
    assert_inline(loop_hget(loop, "h", "f"), STALE("v2"));
    assert_int_equal(l1_loop_pending(loop), 0);
}

/* ---- Writes and syncs ---- */

static void read_k(answer *write)
{
    write->context = loop_get(write->loop, "k");
}

CASE(the_callback_of_a_write_reads_that_write)
{
    l1_loop *loop = open_loop(open_cache(t));
    put_in_l1(t, "k", "v1");
    const char *const values[] = {"v2", ABSENT};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        answer *write = loop_set(loop, "k", values[i]);
        write->then = read_k;
        assert_answer(write, SUCCEEDED);
        assert_answer(write->context, values[i]);
    }
}

static answer *set_with(l1_loop *loop, const char *value, uint32_t flags, uint64_t timeout_ms)
{
    answer *write = expect(loop, timeout_ms);
    l1_write_options how = {.size = sizeof how, .flags = flags, .ttl_ms = HOUR_MS};
    return returned(write, l1_loop_set(loop, l1_str("k"), l1_str(value), &how, &write->call), NULL,
                    0);
}

CASE(writes_to_one_key_take_effect_in_order)
{
    l1_loop *loop = open_loop(open_cache(t));
    answer *rounds[10][5];
    for (size_t i = 0; i < COUNT_OF(rounds); i++) {
        rounds[i][0] = loop_set(loop, "k", ABSENT);
        rounds[i][1] = set_with(loop, "never", L1_SET_XX, 0);
        rounds[i][2] = set_with(loop, "first", L1_SET_NX, 0);
        rounds[i][3] = set_with(loop, "never", L1_SET_NX, 0);
        rounds[i][4] = set_with(loop, formatted("v%zu", i), L1_SET_XX, 0);
    }
    for (size_t i = 0; i < COUNT_OF(rounds); i++) {
        for (size_t step = 0; step < COUNT_OF(rounds[i]); step++)
            assert_answer(rounds[i][step], step % 2 ? "L1_NOT_STORED" : SUCCEEDED);
    }
    assert_stored(t, "k", "v9");
    assert_in_range(client_integer(t->other, "PTTL k"), MINUTE_MS, HOUR_MS);
}

CASE_ON(ON_PLAIN, a_write_that_is_given_up_keeps_its_place_if_it_was_sent)
{
    open_through_proxy(t);
    l1_loop *loop = open_loop(t->cache);
    proxy_hold(t->proxy, COMMAND_REQUESTS);
    answer *sent = loop_set(loop, "k", "sent");
    run_loop(loop);
    answer *cancelled = loop_set(loop, "k", "cancelled");
    answer *late = set_with(loop, "overdue", 0, 1);
    answer *last = set_with(loop, "last", L1_SET_XX, 0);
    assert_true(l1_loop_cancel(loop, sent->call.id) && l1_loop_cancel(loop, cancelled->call.id));
    assert_answer(sent, CANCELLED);
    assert_answer_fails(late, L1_ERR_TIMEOUT, "nothing was sent");
    loop_set(loop, "another", "unhindered");
    RUN_UNTIL(loop, proxy_count_seen(t->proxy, COMMAND_REQUESTS, "unhindered") == 1);
    assert_int_equal(proxy_count_seen(t->proxy, COMMAND_REQUESTS, "last"), 0);
    proxy_release(t->proxy, ALL_LANES);
    assert_answer(last, SUCCEEDED);
    assert_int_equal(proxy_count_seen(t->proxy, COMMAND_REQUESTS, "cancelled"), 0);
    assert_int_equal(proxy_count_seen(t->proxy, COMMAND_REQUESTS, "overdue"), 0);
}

CASE_ON(ON_PLAIN, an_own_write_is_kept_if_the_cache_asks_for_that)
{
    t->options.flags |= L1_KEEP_OWN_WRITES;
    for (int redirects = 0; redirects < 2; redirects++, t->options.flags |= L1_TRACK_REDIRECT) {
        l1_loop *loop = open_loop(open_cache(t));
        const char *const values[] = {"v1", "v2", ABSENT};
        for (size_t i = 0; i < COUNT_OF(values); i++) {
            assert_answer(loop_set(loop, "k", values[i]), SUCCEEDED);
            assert_inline(loop_get(loop, "k"), values[i]);
        }
    }
}

CASE_ON(ON_PLAIN, a_write_succeeds_though_it_cannot_be_read_back_in_time)
{
    t->options.flags |= L1_KEEP_OWN_WRITES;
    open_through_proxy(t);
    l1_loop *loop = open_loop(t->cache);
    proxy_hold(t->proxy, TRACKING_REPLIES);
    WAIT_UNTIL(strcmp(await_answer(set_with(loop, "v1", 0, 50)), SUCCEEDED) == 0);
}

CASE(a_sync_waits_for_the_invalidations_of_earlier_writes)
{
    open_through_proxy(t);
    l1_loop *loop = open_loop(t->cache);
    put_in_l1(t, "k", "v1");
    proxy_hold(t->proxy, TRACKING_REPLIES);
    client_run(t->other, "SET k v2");
    answer *syncs[100];
    for (size_t i = 0; i < COUNT_OF(syncs); i++)
        syncs[i] = loop_sync(loop);
    syncs[0]->then = read_k;
    run_loop(loop);
    assert_inline(loop_get(loop, "k"), "v1");
    assert_int_equal(syncs[0]->callbacks, 0);
    size_t pings = proxy_count_seen(t->proxy, TRACKING_REQUESTS, "PING");
    proxy_release(t->proxy, ALL_LANES);
    for (size_t i = 0; i < COUNT_OF(syncs); i++)
        assert_answer(syncs[i], SUCCEEDED);
    assert_answer(syncs[0]->context, "v2");
    assert_in_range(proxy_count_seen(t->proxy, TRACKING_REQUESTS, "PING") - pings, 0, 20);
}

CASE_ON(ON_PLAIN, a_sync_shares_none_that_began_before_it)
{
    t->options.flags = L1_TRACK_OPTIN;
    open_through_proxy(t);
    l1_loop *loop = open_loop(t->cache);
    put_in_l1(t, "k", "v1");
    proxy_hold(t->proxy, TRACKING_REPLIES);
    answer *first = loop_sync(loop);
    run_loop(loop);
    proxy_await_held(t->proxy, TRACKING_REPLIES, "PONG\r\n");
    client_run(t->other, "SET k v2");
    answer *second = loop_sync(loop);
    run_loop(loop);
    proxy_pass_through(t->proxy, TRACKING_REPLIES, "PONG\r\n");
    assert_answer(first, SUCCEEDED);
    run_loop(loop);
    assert_int_equal(second->callbacks, 0);
    proxy_release(t->proxy, ALL_LANES);
    assert_answer(second, SUCCEEDED);
    assert_answer(loop_get(loop, "k"), "v2");
}

/* ---- Commands ---- */

CASE(cached_commands_miss_once_and_see_the_loops_own_writes)
{
    l1_loop *loop = open_loop(open_cache(t));
    assert_answer(loop_command(loop, "HSET h f v1"), "1");
    assert_ok(l1_sync(t->cache));
    answer *reads[] = {loop_hget(loop, "h", "f"), loop_hget(loop, "h", "g"),
                       loop_command(loop, "HLEN h")};
    assert_inline(reads[0], "L1_PENDING");
    assert_answer(reads[0], "v1");
    assert_answer(reads[1], ABSENT);
    assert_answer(reads[2], "1");
    assert_inline(loop_hget(loop, "h", "f"), "v1");
    assert_inline(loop_command(loop, "HLEN h"), "1");
    assert_answer(loop_command(loop, "HSET h g v2"), "1");
    assert_answer(loop_hget(loop, "h", "g"), "v2");
    assert_answer_fails(loop_command(loop, "LLEN h"), L1_ERR_SERVER, "WRONGTYPE");
    assert_answer_fails(loop_command(loop, "INCR h"), L1_ERR_SERVER, "WRONGTYPE");
    assert_answer_fails(loop_command(loop, "BLPOP list 0"), L1_ERR_INVALID, "block");
    assert_answer(loop_command(loop, "LPOP list"), ABSENT);
}

CASE(commands_keep_their_order_with_the_other_writes_of_their_keys)
{
    l1_loop *loop = open_loop(open_cache(t));
    loop_set(loop, "{k}2", "overwritten");
    loop_command(loop, "MSET {k}1 x {k}2 -");
    answer *last = NULL;
    for (int letter = 'a'; letter <= 'z'; letter++)
        last = loop_command(loop, formatted("APPEND {k}2 %c", letter));
    assert_answer(last, "27");
    assert_answer(loop_get(loop, "{k}2"), "-abcdefghijklmnopqrstuvwxyz");
}

CASE(a_command_without_keys_follows_its_route)
{
    l1_loop *loop = open_loop(open_cache(t));
    client_run(t->other, "SET k v1");
    char route[] = "k";
    l1_command_options how = {.size = sizeof how, .route = l1_str(route)};
    answer *size = expect(loop, 0);
    size->is_command = true;
    l1_bytes word = l1_str("DBSIZE");
    l1_value reply;
    returned(size, l1_loop_command(loop, &word, 1, &how, &reply, &size->call), &reply, 1);
    route[0] = 'a';
    assert_answer(size, "1");
}

/* ---- Many loops at once ---- */

enum {
    COUNTERS = 8,
    STEPS = 25
};

/* Writes its key, reads it back, and so on, from its own callbacks. */
struct counter {
    l1_loop *loop;
    pthread_t thread;
    char key[24], value[8];
    size_t steps, faults;
};

static void write_next(struct counter *counter);

static void on_read(void *context, const l1_result *result)
{
    struct counter *counter = context;
    counter->faults += result->status != L1_OK || strcmp(result->values->data, counter->value) != 0;
    l1_release(result->values);
    if (++counter->steps < STEPS)
        write_next(counter);
}

static void on_written(void *context, const l1_result *result)
{
    struct counter *counter = context;
    counter->faults += result->status != L1_OK || !pthread_equal(counter->thread, pthread_self());
    l1_call next = L1_CALL_INIT(on_read, counter);
    l1_value value;
    l1_status status = l1_loop_get(counter->loop, l1_str(counter->key), NULL, &value, &next);
    if (status != L1_PENDING)
        on_read(counter, &(l1_result){.status = status, .values = &value, .count = 1});
}

static void write_next(struct counter *counter)
{
    snprintf(counter->value, sizeof counter->value, "%u", (unsigned)counter->steps % 1000);
    l1_call next = L1_CALL_INIT(on_written, counter);
    l1_loop_set(counter->loop, l1_str(counter->key), l1_str(counter->value), NULL, &next);
}

static void count_on_own_loop(void *context, size_t thread)
{
    struct counter *counters = (struct counter *)context + thread * COUNTERS;
    for (size_t i = 0; i < COUNTERS; i++) {
        counters[i].thread = pthread_self();
        write_next(&counters[i]);
    }
    while (l1_loop_pending(counters->loop) > 0 && is_readable(counters->loop, PATIENCE_MS))
        l1_loop_run(counters->loop);
}

CASE(loops_on_several_threads_each_read_their_own_writes)
{
    static struct counter counters[3 * COUNTERS];
    open_cache(t);
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        counters[i] =
            (struct counter){.loop = i % COUNTERS ? counters[i - 1].loop : open_loop(t->cache)};
        snprintf(counters[i].key, sizeof counters[i].key, "k%zu", i);
    }
    run_threads(COUNT_OF(counters) / COUNTERS, count_on_own_loop, counters);
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        assert_int_equal(counters[i].steps, STEPS);
        assert_int_equal(counters[i].faults, 0);
    }
}

CASE_ON(ON_PLAIN, a_command_keeps_its_order_with_the_keys_that_it_only_reads)
{
    l1_loop *loop = open_loop(open_cache(t));
    client_run(t->other, "SADD a x y");
    answer *copy = loop_command(loop, "SUNIONSTORE d a");
    answer *removal = loop_set(loop, "a", ABSENT);
    assert_answer(copy, "2");
    assert_answer(removal, SUCCEEDED);
}
