/* What a loop's calls make of bad arguments, and of the choices in `how`. */
#include "loops.h"
#include "writing.h"

CASE_ON(ON_PLAIN, bad_arguments_are_refused_at_once)
{
    use_write_through(t);
    open_source(t);
    l1_loop *loop = (l1_loop *)t;
    l1_loop_options options = {.size = sizeof options, .max_pending = UINT32_MAX};
    assert_fails(l1_loop_open(t->cache, &options, &loop), L1_ERR_INVALID, "max_pending");
    assert_null(loop);
    assert_fails(l1_loop_open(NULL, NULL, &loop), L1_ERR_INVALID, "cache");
    assert_fails(l1_loop_open(t->cache, NULL, NULL), L1_ERR_INVALID, "loop");

    loop = open_loop(t->cache);
    l1_call *good = &expect(loop, 0)->call;
    l1_bytes key = l1_str("k");
    l1_bytes bad = {NULL, 1};
    l1_value value;
    assert_fails(l1_loop_get(NULL, key, NULL, &value, good), L1_ERR_INVALID, "loop");
    assert_fails(l1_loop_get(loop, bad, NULL, &value, good), L1_ERR_INVALID, "key");
    assert_fails(l1_loop_get(loop, key, NULL, NULL, good), L1_ERR_INVALID, "value");
    assert_fails(l1_loop_get(loop, key, NULL, &value, NULL), L1_ERR_INVALID, "call");
    assert_fails(l1_loop_sync(loop, &(l1_call)L1_CALL_INIT(NULL, t)), L1_ERR_INVALID, "callback");
    assert_fails(l1_loop_sync(loop, &(l1_call){.done = good->done}), L1_ERR_INVALID, "size");
    assert_fails(l1_loop_mget(loop, &bad, 1, NULL, &value, good), L1_ERR_INVALID, "key");
    assert_fails(l1_loop_mget(loop, NULL, 1, NULL, &value, good), L1_ERR_INVALID, "keys");
    assert_answer_fails(loop_get_with(loop, "k", L1_SET_NX, 0), L1_ERR_INVALID, "flags");
    assert_fails(l1_loop_set(loop, key, (l1_bytes){"", L1_MAX_LEN + 1}, NULL, good),
                 L1_ERR_TOO_LARGE, "value");
    assert_fails(l1_loop_hget(loop, key, bad, NULL, &value, good), L1_ERR_INVALID, "field");
    assert_fails(l1_loop_command(loop, &bad, 1, NULL, &value, good), L1_ERR_INVALID, "NULL");
    assert_fails(l1_loop_del(NULL, key, good), L1_ERR_INVALID, "loop");
    assert_fails(l1_loop_source_get(loop, NULL, key, NULL, &value, good), L1_ERR_INVALID, "source");
    assert_fails(l1_loop_source_mget(loop, t->source, &bad, 1, NULL, &value, good), L1_ERR_INVALID,
                 "key");
    assert_answer_fails(loop_read(loop, open_source(t), "k"), L1_ERR_INVALID, "another cache");
    assert_fails(l1_loop_source_put(loop, t->source, key, bad, NULL, good), L1_ERR_INVALID,
                 "value");
    assert_fails(l1_loop_source_invalidate(loop, t->source, NULL, 1, good), L1_ERR_INVALID, "keys");
    assert_fails(l1_loop_set_loader(loop, t->source, NULL, t), L1_ERR_INVALID, "begin");
    l1_load *ticket = take_ticket(t->source, "k");
    assert_fails(l1_load_finish(ticket, L1_OK), L1_ERR_INVALID, "l1_ticket_finish");
    l1_ticket_abandon(ticket);
    assert_int_equal(l1_loop_pending(loop), 0);
    assert_int_equal(l1_loop_fd(NULL), -1);
    assert_false(l1_loop_cancel(NULL, 1));
    l1_loop_run(NULL);
    l1_loop_close(NULL);
}

static void begin_nothing(void *context, l1_bytes key, l1_load *load)
{
    (void)context;
    (void)key;
    l1_load_finish(load, L1_NOT_FOUND);
}

CASE_ON(ON_PLAIN, every_call_names_a_missing_handle_or_place_for_its_value)
{
    use_write_behind(t);
    l1_source *source = open_source(t);
    l1_loop *loop = open_loop(t->cache);
    l1_call *good = &expect(loop, 0)->call;
    l1_bytes key = l1_str("k");
    l1_bytes ping = l1_str("PING");
    l1_value value;
    assert_fails(l1_loop_hget(NULL, key, key, NULL, &value, good), L1_ERR_INVALID, "loop");
    assert_fails(l1_loop_hget(loop, key, key, NULL, NULL, good), L1_ERR_INVALID, "value");
    assert_fails(l1_loop_command(NULL, &ping, 1, NULL, &value, good), L1_ERR_INVALID, "loop");
    assert_fails(l1_loop_command(loop, &ping, 1, NULL, NULL, good), L1_ERR_INVALID, "reply");
    assert_fails(l1_loop_command(loop, &ping, 1, NULL, &value, NULL), L1_ERR_INVALID, "call");
    assert_fails(l1_loop_source_get(NULL, source, key, NULL, &value, good), L1_ERR_INVALID, "loop");
    assert_fails(l1_loop_source_get(loop, source, key, NULL, NULL, good), L1_ERR_INVALID, "value");
    assert_fails(l1_loop_source_mget(loop, NULL, &key, 1, NULL, &value, good), L1_ERR_INVALID,
                 "source");
    assert_invalid(value.status);
    assert_fails(l1_loop_source_put(loop, NULL, key, key, NULL, good), L1_ERR_INVALID, "source");
    assert_fails(l1_loop_source_increment(NULL, source, key, 1, good), L1_ERR_INVALID, "loop");
    assert_fails(l1_loop_set_loader(loop, NULL, begin_nothing, t), L1_ERR_INVALID, "source");
    assert_fails(l1_load_finish(NULL, L1_OK), L1_ERR_INVALID, "load");
    assert_int_equal(l1_loop_pending(loop), 0);
}

CASE_ON(ON_PLAIN, bad_choices_are_refused_at_once)
{
    use_write_through(t);
    l1_source *source = open_source(t);
    l1_loop *loop = NULL;
    assert_fails(l1_loop_open(t->cache, &(l1_loop_options){0}, &loop), L1_ERR_INVALID, "_INIT");
    loop = open_loop(t->cache);
    l1_call *good = &expect(loop, 0)->call;
    l1_bytes key = l1_str("k");
    l1_value value;
    l1_read_options unsized = {0};
    assert_fails(l1_loop_get(loop, key, &unsized, &value, good), L1_ERR_INVALID, "_INIT");
    assert_fails(l1_loop_mget(loop, &key, 1, &unsized, &value, good), L1_ERR_INVALID, "_INIT");
    assert_fails(l1_loop_hget(loop, key, key, &unsized, &value, good), L1_ERR_INVALID, "_INIT");
    assert_fails(l1_loop_command(loop, &key, 1, &(l1_command_options){0}, &value, good),
                 L1_ERR_INVALID, "_INIT");
    assert_fails(l1_loop_source_put(loop, source, key, key, &(l1_put_options){0}, good),
                 L1_ERR_INVALID, "_INIT");
    l1_put_options tagged = {.size = sizeof tagged, .tag_count = 1};
    assert_fails(l1_loop_source_put(loop, source, key, key, &tagged, good), L1_ERR_INVALID, "tags");
    tagged.tags = &key;
    assert_fails(l1_loop_source_put(loop, source, key, key, &tagged, good), L1_ERR_INVALID,
                 "L1_USE_TAGS");
    assert_int_equal(l1_loop_pending(loop), 0);
}

CASE_ON(ON_PLAIN, a_field_or_a_batch_may_bypass_l1)
{
    client_run(t->other, "HSET h f v1");
    l1_loop *loop = open_loop(open_cache(t));
    put_in_l1(t, "k", "v2");
    assert_answer(loop_hget(loop, "h", "f"), "v1");
    uint64_t fetches = stats_of(t->cache).fetches;
    l1_read_options how = read_options(L1_READ_BYPASS, 0);
    l1_bytes key = l1_str("k");
    l1_value value;
    answer *field = expect(loop, 0);
    returned(field, l1_loop_hget(loop, l1_str("h"), l1_str("f"), &how, &value, &field->call),
             &value, 1);
    answer *batch = expect(loop, 0);
    returned(batch, l1_loop_mget(loop, &key, 1, &how, &value, &batch->call), &value, 1);
    assert_answer(field, "v1");
    assert_answer(batch, "v2");
    assert_int_equal(stats_of(t->cache).fetches, fetches + 2);
}
