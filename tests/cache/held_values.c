/* A value stays intact until it is released, whatever happens to its key, thread or server. */
#include "fixture.h"

#include <stdatomic.h>

CASE(a_held_value_survives_whatever_happens_to_its_key)
{
    key_set churn = keys_create(t->other, "churn", 2000, 100);
    client_run(t->other, "SET k original");
    t->options.max_memory = 64 * KIB;
    open_cache(t);
    l1_value held[3];
    assert_ok(l1_get(t->cache, l1_str("k"), &held[0]));
    assert_ok(l1_get(t->cache, l1_str("k"), &held[1]));
    assert_ok(l1_peek(t->cache, l1_str("k"), &held[2]));

    put_in_l1(t, "k", "replaced");
    assert_reads_all(t->cache, &churn);
    client_run(t->other, "FLUSHALL");
    restart_server(t);
    await_reconnects(t, 1);
    /* Each release frees no more than its own claim on the bytes. */
    for (size_t i = 0; i < COUNT_OF(held); i++) {
        churn = keys_create(t->other, "c", 2000, strlen("original"));
        assert_reads_all(t->cache, &churn);
        assert_string_equal(value_text(&held[i]), "original");
        l1_release(&held[i]);
    }
}

CASE(release_clears_a_value_and_is_harmless_to_repeat)
{
    open_cache(t);
    put_in_l1(t, "k", "v");
    l1_value value;
    l1_value other;
    assert_ok(l1_get(t->cache, l1_str("k"), &value));
    l1_release(&value);
    assert_null(value.data);
    assert_int_equal(value.len, 0);
    assert_ok(value.status);

    assert_ok(l1_get(t->cache, l1_str("k"), &other));
    l1_release(&value);
    l1_release(&(l1_value){0});
    l1_release(NULL);
    assert_status(l1_get(t->cache, l1_str("missing"), &value), L1_NOT_FOUND);
    l1_release(&value);
    assert_status(value.status, L1_NOT_FOUND);

    for (int round = 0; round < 200; round++) {
        assert_ok(set_text(t->cache, "k", "w"));
        assert_get(t->cache, "k", "w");
    }
    assert_string_equal(value_text(&other), "v");
    l1_release(&other);
}

CASE_ON(ON_PLAIN, one_thread_holds_a_hundred_thousand_values)
{
    static l1_value held[100000];
    key_set set = keys_create(t->other, "k", 1000, 20);
    t->options.max_memory = 256 * KIB;
    open_cache(t);
    for (size_t i = 0; i < COUNT_OF(held); i++)
        assert_ok(l1_get(t->cache, set.keys[i % set.count], &held[i]));

    client_run(t->other, "FLUSHALL");
    key_set churn = keys_create(t->other, "c", 10000, 20);
    assert_reads_all(t->cache, &churn);
    for (size_t i = 0; i < COUNT_OF(held); i++)
        assert_true(keys_match(&set, i % set.count, &held[i]));
    release_all(held, COUNT_OF(held));
}

enum {
    THREADS = 256
};

typedef struct handover {
    l1_cache *cache;
    key_set set;
    l1_value values[THREADS];
    atomic_size_t wrong;
} handover;

static void read_and_leave_held(void *context, size_t index)
{
    handover *shared = context;
    l1_get(shared->cache, shared->set.keys[index], &shared->values[index]);
}

static void check_and_release_anothers(void *context, size_t index)
{
    handover *shared = context;
    size_t theirs = THREADS - 1 - index;
    /* This thread may be given what the reader left behind when it ended. */
    get_text(shared->cache, shared->set.keys[index].data);
    l1_value moved = shared->values[theirs];
    shared->wrong += !keys_match(&shared->set, theirs, &moved);
    l1_release(&moved);
}

CASE_ON(ON_PLAIN, values_outlive_the_hundreds_of_threads_that_come_and_go)
{
    static handover shared;
    shared.cache = open_cache(t);
    for (size_t round = 0; round < 2; round++) {
        shared.set = keys_create(t->other, "k", THREADS, 30 + round);
        assert_ok(l1_sync(t->cache));
        assert_reads_all(t->cache, &shared.set);
        run_threads(THREADS, read_and_leave_held, &shared);
        keys_create(t->other, "k", THREADS, 29);
        assert_ok(l1_sync(t->cache));
        run_threads(THREADS, check_and_release_anothers, &shared);
    }
    assert_int_equal(shared.wrong, 0);
}

CASE_ON(ON_PLAIN, one_thread_uses_several_caches)
{
    l1_value held[8];
    for (size_t i = 0; i < COUNT_OF(held); i++) {
        t->options.url = formatted("%s/%zu", t->server.url, i);
        assert_ok(set_text(open_cache(t), "k", formatted("in %zu", i)));
    }
    for (int pass = 0; pass < 3; pass++) {
        for (size_t i = 0; i < COUNT_OF(held); i++)
            assert_ok(l1_get(t->caches[i], l1_str("k"), &held[i]));
        for (size_t i = 0; i < COUNT_OF(held); i++)
            assert_string_equal(value_text(&held[i]), formatted("in %zu", i));
        release_all(held, COUNT_OF(held));
    }
}

CASE(a_thread_carries_nothing_over_from_a_closed_cache)
{
    for (int round = 0; round < 20; round++) {
        open_cache(t);
        assert_peek(t->cache, "k", NOT_CACHED);
        put_in_l1(t, "k", round % 2 ? "odd" : "even");
        close_caches(t);
    }
}

typedef struct lingerer {
    l1_cache *cache;
    pthread_barrier_t steps;
} lingerer;

static const char *read_then_linger(void *context)
{
    lingerer *shared = context;
    const char *outcome = get_text(shared->cache, "k");
    pthread_barrier_wait(&shared->steps);
    pthread_barrier_wait(&shared->steps);
    return outcome;
}

CASE(a_thread_may_end_after_the_cache_that_it_used_was_closed)
{
    static lingerer shared;
    client_run(t->other, "SET k v");
    assert_ok(l1_open(&t->options, &shared.cache));
    assert_get(shared.cache, "k", "v");
    pthread_barrier_init(&shared.steps, NULL, 2);
    call *reader = start_call(read_then_linger, &shared);
    pthread_barrier_wait(&shared.steps);
    l1_close(shared.cache);
    pthread_barrier_wait(&shared.steps);
    assert_outcome(reader, "v");
    pthread_barrier_destroy(&shared.steps);
}
