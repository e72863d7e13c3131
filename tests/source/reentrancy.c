/* Loaders that call the library. */
#include "sources.h"

/* A key's value is the outcome of reading the key that this gives for it. */
static const char *(*next_key)(char key);

static l1_status load_through_the_source(void *context, l1_bytes key, l1_load *load)
{
    fixture *t = context;
    origin_load(&t->origin, key, load);
    const char *next = next_key(*(const char *)key.data);
    return l1_load_set_value(load, l1_str(next ? source_text(t->source, next) : "end"));
}

static const char *along_a_chain(char key)
{
    return key < 'd' ? formatted("%c", key + 1) : NULL;
}

static const char *itself(char key)
{
    return formatted("%c", key);
}

static const char *the_other(char key)
{
    return key == 'a' ? "b" : "a";
}

static void open_nesting(fixture *t, const char *(*rule)(char key))
{
    next_key = rule;
    use_loader(t, load_through_the_source);
    open_source(t);
}

CASE(a_loader_reads_other_keys_without_a_second_permit)
{
    t->source_options.max_concurrent_loads = 1;
    open_nesting(t, along_a_chain);
    assert_read(t->source, "a", "end");
    assert_int_equal(client_integer(t->other, "EXISTS a b c d"), 4);
}

CASE(a_loader_that_reads_its_own_key_gets_an_error)
{
    open_nesting(t, itself);
    assert_read(t->source, "a", "L1_ERR_INVALID");
    assert_int_equal(t->origin.loads, 1);
}

CASE(so_does_one_that_reaches_it_through_another_key)
{
    open_nesting(t, the_other);
    assert_read(t->source, "a", "L1_ERR_INVALID");
    assert_int_equal(t->origin.loads, 2);
}

CASE(so_does_one_that_runs_while_redis_is_down)
{
    open_nesting(t, itself);
    kill_server(t);
    assert_read(t->source, "a", "L1_ERR_INVALID");
}

CASE(two_threads_whose_loads_need_each_other_do_not_hang)
{
    t->source_options.timeout_ms = 4 * BRIEF_MS;
    open_nesting(t, the_other);
    call *first = start_held_load(t, t->source, "a");
    call *second = start_held_load(t, t->source, "b");
    origin_release(&t->origin);
    assert_true(mentions(call_outcome(first), "L1_ERR_"));
    assert_true(mentions(call_outcome(second), "L1_ERR_"));
}

static l1_status read_the_last_key(void *context, const l1_bytes *keys, l1_load *const *loads,
                                   size_t count)
{
    fixture *t = context;
    l1_value value;
    l1_status status = l1_source_get(t->source, keys[count - 1], &value);
    return l1_load_set_value(loads[0], l1_str(consume_value(status, &value)));
}

CASE(every_key_of_a_batch_is_the_loaders_own)
{
    use_loader(t, NULL);
    t->source_options.load_many = read_the_last_key;
    l1_bytes keys[] = {l1_str("a"), l1_str("b")};
    l1_value values[2];
    l1_status status = l1_source_mget(open_source(t), keys, 2, values);
    assert_string_equal(consume_value(status, &values[0]), "L1_ERR_INVALID");
}

static l1_status use_the_cache(void *context, l1_bytes key, l1_load *load)
{
    fixture *t = context;
    bool worked = l1_sync(t->cache) == L1_OK && strcmp(get_text(t->cache, "k"), ABSENT) == 0 &&
                  set_text(t->cache, "side", "effect") == L1_OK &&
                  source_stats(t->source).waits == 0 &&
                  l1_source_invalidate(t->source, &key, 1) == L1_OK;
    return worked ? l1_load_set_value(load, l1_str("v1")) : L1_ERR_ORIGIN;
}

CASE(a_loader_may_use_the_cache_and_even_fence_itself)
{
    use_loader(t, use_the_cache);
    assert_read(open_source(t), "k", "v1");
    assert_stored(t, "side", "effect");
    assert_stored(t, "k", NOTHING);
}

CASE(a_loader_that_waits_for_another_load_lends_it_its_permit)
{
    t->source_options.max_concurrent_loads = 1;
    open_nesting(t, along_a_chain);
    call *outer = start_held_load(t, t->source, "c");
    call *inner = start_read(t->source, "d");
    origin_release(&t->origin);
    assert_outcome(inner, "end");
    assert_outcome(outer, "end");
}

CASE(the_breakers_trial_may_read_other_keys)
{
    t->source_options.breaker_failures = 1;
    t->source_options.breaker_ms = BRIEF_MS;
    open_nesting(t, along_a_chain);
    assert_status(l1_ticket_finish(take_ticket(t->source, "x"), L1_ERR_ORIGIN), L1_ERR_ORIGIN);
    wait_out(now_ms(), BRIEF_MS);
    assert_read(t->source, "a", "end");
}
