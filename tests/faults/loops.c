/* The calls for event loops while resources run out. */
#include "sweep.h"

#include <poll.h>

typedef struct expectation {
    const char *text; /* of a read, if it succeeds */
    size_t endings;
    bool succeeded;
} expectation;

static void on_done(void *context, const l1_result *result)
{
    expectation *expected = context;
    expected->endings++;
    expected->succeeded = is_no_failure(result->status, "a callback");
    if (expected->succeeded && expected->text)
        assert_string_equal(value_text(&result->values[0]), expected->text);
    release_all(result->values, result->count);
}

static l1_loop *loop;
static expectation awaited;
static l1_call pending;
static l1_value values[2];

static l1_call *expecting(const char *text)
{
    forget_last_error();
    awaited = (expectation){.text = text};
    memset(values, 0, sizeof values);
    pending = (l1_call)L1_CALL_INIT(on_done, &awaited);
    return &pending;
}

/* Runs the loop only when its descriptor says so, until the call has ended exactly once. */
static bool ends_well(l1_status status)
{
    if (status != L1_PENDING)
        on_done(&awaited, &(l1_result){.status = status, .values = values, .count = 2});
    while (l1_loop_pending(loop) != 0) {
        struct pollfd ready = {.fd = l1_loop_fd(loop), .events = POLLIN};
        assert_int_equal(poll(&ready, 1, 2 * PATIENCE_MS), 1);
        l1_loop_run(loop);
    }
    assert_int_equal(awaited.endings, 1);
    return awaited.succeeded;
}

static l1_bytes keys[] = {BYTES("key"), BYTES("row:1")};

static void prepare(fixture *t)
{
    t->source_options.lease_ms = SHORT_LEASE_MS;
    open_source(t);
}

static void use_cache(fixture *t)
{
    if (!succeeds(l1_loop_open(t->cache, NULL, &loop)))
        return;
    if (ends_well(l1_loop_set(loop, keys[0], l1_str("set"), NULL, expecting(NULL))))
        ends_well(l1_loop_mget(loop, keys, COUNT_OF(keys), NULL, values, expecting("set")));
    if (ends_well(l1_loop_del(loop, keys[0], expecting(NULL))))
        ends_well(l1_loop_get(loop, keys[0], NULL, values, expecting(ABSENT)));
    ends_well(l1_loop_hget(loop, l1_str("hash"), keys[0], NULL, values, expecting(ABSENT)));
    ends_well(l1_loop_sync(loop, expecting(NULL)));
}

static void begin_load(void *context, l1_bytes key, l1_load *load)
{
    l1_load_finish(load, origin_load(context, key, load));
}

static void use_source(fixture *t)
{
    if (!succeeds(l1_loop_open(t->cache, NULL, &loop)))
        return;
    l1_source *source = t->source;
    ends_well(l1_loop_source_get(loop, source, keys[1], NULL, values, expecting("row:1")));
    if (ends_well(l1_loop_source_put(loop, source, keys[0], l1_str("put"), NULL, expecting(NULL))))
        ends_well(l1_loop_source_mget(loop, source, keys, 2, NULL, values, expecting("put")));
    ends_well(l1_loop_source_invalidate(loop, source, &keys[1], 1, expecting(NULL)));
    succeeds(l1_loop_set_loader(loop, source, begin_load, &t->origin));
    ends_well(l1_loop_source_get(loop, source, keys[1], NULL, values, expecting("row:1")));
}

static void verify_loop(fixture *t)
{
    await_recovery(t);
    if (!loop)
        assert_ok(l1_loop_open(t->cache, NULL, &loop));
    l1_bytes key = BYTES("row:2");
    assert_true(
        ends_well(l1_loop_source_get(loop, t->source, key, NULL, values, expecting("row:2"))));
    l1_loop_close(loop);
}

FAULT_CASE(using_a_cache_on_a_loop)
{
    sweep(t, (trial){.prepare = prepare, .act = use_cache, .verify = verify_loop});
}

CASE_ON(ON_PLAIN, using_a_source_on_a_loop)
{
    use_write_through(t);
    sweep(t, (trial){.prepare = prepare, .act = use_source, .verify = verify_loop});
}
