/* l1_source_mget: one call of the loader for all that is missing, and an outcome for each key. */
#include "commands.h"
#include "sources.h"

/* Reads the keys in `names`, and gives the call's status and each outcome. Spaces part them. */
static const char *batch_text(l1_source *source, const char *names, uint32_t flags)
{
    word_list keys = split_words(names);
    size_t count = keys.count;
    l1_value values[MAX_COMMAND_WORDS];
    l1_read_options how = read_options(flags, 0);
    const char *text = l1_status_name(l1_source_mget_with(source, keys.words, count, &how, values));
    for (size_t i = 0; i < count; i++)
        text = formatted("%s %s", text, value_text(&values[i]));
    release_all(values, count);
    return text;
}

#define assert_batch(source, names, expected)                                                      \
    assert_string_equal(batch_text(source, names, 0), expected)

CASE(only_missing_keys_reach_the_loader_and_in_one_call)
{
    open_source(t);
    load_into_l1(t, "l1", "a");
    client_run(t->other, "SET redis b");
    origin_put(&t->origin, "empty", "");
    for (int round = 0; round < 2; round++) {
        assert_batch(t->source, "row:1 l1 none empty redis row:2",
                     "L1_OK row:1 a L1_NOT_FOUND  b row:2");
        assert_int_equal(t->origin.calls, 1 + 1);
        assert_int_equal(t->origin.loads, 1 + 4);
    }
    assert_int_equal(source_stats(t->source).loads, 1 + 4);
}

CASE(a_repeated_key_is_loaded_once)
{
    assert_batch(open_source(t), "row:1 none row:1 bad:1 none bad:1",
                 "L1_ERR_ORIGIN row:1 L1_NOT_FOUND row:1 L1_ERR_ORIGIN L1_NOT_FOUND L1_ERR_ORIGIN");
    assert_int_equal(t->origin.calls, 1);
    assert_int_equal(t->origin.loads, 3);
}

CASE(one_keys_failure_spares_the_others)
{
    client_run(t->other, "RPUSH list item");
    assert_batch(open_source(t), "row:1 bad:1 list row:2",
                 "L1_ERR_ORIGIN row:1 L1_ERR_ORIGIN L1_ERR_SERVER row:2");
    assert_true(mentions(l1_last_error(), FAILURE_REASON));
    assert_stored(t, "row:2", "row:2");
    assert_int_equal(source_stats(t->source).load_failures, 1);
}

static l1_status fail_at_the_end(void *context, const l1_bytes *keys, l1_load *const *loads,
                                 size_t count)
{
    origin_load_many(context, keys, loads, count);
    return L1_ERR_UNAVAILABLE;
}

CASE(a_failed_call_fails_every_key_and_stores_nothing)
{
    t->source_options.load_many = fail_at_the_end;
    assert_batch(open_source(t), "row:1 none", "L1_ERR_ORIGIN L1_ERR_ORIGIN L1_ERR_ORIGIN");
    WAIT_UNTIL(client_integer(t->other, "DBSIZE") == 0);
}

CASE(the_single_loader_serves_batches)
{
    t->source_options.load_many = NULL;
    assert_batch(open_source(t), "row:1 bad:1 none",
                 "L1_ERR_ORIGIN row:1 L1_ERR_ORIGIN L1_NOT_FOUND");
    assert_int_equal(t->origin.calls, 3);
}

CASE(the_batch_loader_serves_single_reads)
{
    t->source_options.load = NULL;
    assert_read(open_source(t), "row:1", "row:1");
    assert_read(t->source, "none", ABSENT);
    assert_read(t->source, "bad:1", FAILED);
}

CASE(an_empty_batch_calls_no_loader)
{
    assert_ok(l1_source_mget(open_source(t), NULL, 0, NULL));
    assert_int_equal(t->origin.calls, 0);
}

CASE(five_thousand_keys_take_one_call)
{
    key_set rows = keys_name("row", 5000);
    assert_int_equal(count_rows_read(open_source(t), &rows), rows.count);
    assert_int_equal(count_rows_read(open_source(t), &rows), rows.count);
    assert_int_equal(t->origin.calls, 1);
    assert_int_equal(client_integer(t->other, "DBSIZE"), rows.count);
}

static const char *read_batch(void *source, const char *names)
{
    return batch_text(source, names, 0);
}

CASE(a_batch_loads_its_own_keys_before_it_waits_for_others)
{
    l1_load *local = take_ticket(open_source(t), "a");
    l1_load *remote = take_ticket(open_source(t), "b");
    call *batch = start_keyed_call(read_batch, t->source, "a row:1 b");
    await_get(t->cache, "row:1", "row:1");
    assert_ok(fill_ticket(local, "v1"));
    assert_ok(fill_ticket(remote, "v2"));
    assert_outcome(batch, "L1_OK v1 row:1 v2");
    assert_int_equal(t->origin.loads, 1);
}

CASE(a_waiters_choice_applies_to_the_busy_keys_alone)
{
    l1_load *ticket = take_ticket(open_source(t), "busy");
    assert_string_equal(batch_text(t->source, "busy row:1", L1_BUSY_DEFAULT),
                        "L1_OK " STALE(DEFAULT_VALUE) " row:1");
    assert_string_equal(batch_text(t->source, "busy row:2", L1_BUSY_FAIL),
                        "L1_ERR_LIMITED L1_ERR_LIMITED row:2");
    l1_ticket_abandon(ticket);
}

typedef struct crossing {
    fixture *t;
    atomic_size_t wrong;
} crossing;

static void read_in_either_order(void *context, size_t index)
{
    crossing *shared = context;
    const char *names = index % 2 ? "row:1 row:2 row:3" : "row:3 row:2 row:1";
    const char *text = batch_text(shared->t->sources[index / 4], names, 0);
    shared->wrong += strcmp(text, formatted("L1_OK %s", names)) != 0;
}

CASE(overlapping_batches_neither_deadlock_nor_load_twice)
{
    crossing shared = {.t = t};
    open_source(t);
    open_source(t);
    for (size_t round = 1; round <= 20; round++) {
        run_threads(8, read_in_either_order, &shared);
        assert_int_equal(shared.wrong, 0);
        assert_int_equal(t->origin.loads, 3 * round);
        client_run(t->other, "FLUSHALL");
        sync_fleet(t);
    }
}

static l1_status echo_key(void *context, l1_bytes key, l1_load *load)
{
    (void)context;
    return l1_load_set_value(load, l1_str(key.data));
}

CASE(a_loader_may_take_its_key_as_a_string)
{
    use_loader(t, echo_key);
    const l1_bytes keys[] = {{"onetwo", 3}, {NULL, 0}};
    l1_value values[2];
    assert_ok(l1_source_mget(open_source(t), keys, 2, values));
    assert_string_equal(values[0].data, "one");
    assert_string_equal(values[1].data, "");
    release_all(values, 2);
}
